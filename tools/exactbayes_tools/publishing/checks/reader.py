"""Read one side of a printed formula as a SymPy expression.

General TeX readers guess whether `n(a - b)` is a product or a call, and know nothing of the book's
distributions. This one is told which names are functions, and refuses what it does not know.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import sympy as sp
from sympy.core.alphabets import greeks

from exactbayes_tools.publishing.checks.statements import BRACKETS, Tokens, tokenise

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"exp": sp.exp, "log": sp.log, "det": sp.det, "tr": sp.trace},
}
_INVERSES = {"sin": sp.asin, "cos": sp.acos, "tan": sp.atan, "tanh": sp.atanh}
_ACCENTS = {r"\bar", r"\hat", r"\tilde"}
_GREEK = {*greeks, *(letter.capitalize() for letter in greeks), "ell"}
_ENDS = {"", "+", "-", ",", ";", "&", r"\\", *BRACKETS.values()}
_DIFFERENTIAL = sp.Function("differential")
_DERIVATIVE = tokenise(r"\frac{\mathrm{d}}{\mathrm{d}")


class UnreadableError(ValueError):
    """The TeX is not an expression that the reader knows."""


def plain_name(name: str) -> str:
    """Return one spelling for `S_{xx}` and `Sxx`, or for `\\bar x` and `xbar`."""
    tokens = [token for token in tokenise(name) if token not in {*"{}_,", r"\mathrm"}]
    if tokens and tokens[0] in _ACCENTS:
        tokens[:2] = reversed(tokens[:2])
    return "".join(tokens).replace(r"\text", "").translate(str.maketrans("", "", "\\{} "))


class Reader:
    """Reads tokens by recursive descent.

    ``where`` gives the meaning of pieces of TeX, and ``known`` holds the plain names that the
    derived expression uses for its symbols, with those of its functions followed by a bracket.
    """

    def __init__(self, tokens: Tokens, where: Mapping[str, Any], known: Collection[str]) -> None:
        self._tokens = tokens
        self._at = 0
        self._known = known
        meanings = [(tokenise(tex), meaning) for tex, meaning in where.items()]
        self._meanings = sorted(meanings, key=lambda pair: -len(pair[0]))
        self._in_bars = False
        # The term of a sum or product that is being read, and how many it has.
        self._term: int | None = None
        self._terms = 0

    def read(self) -> Any:
        value = self._sum()
        self._expect("")
        return value

    def _peek(self, ahead: int = 0) -> str:
        return "".join(self._tokens[self._at + ahead : self._at + ahead + 1])

    def _take(self) -> str:
        self._at += 1
        return self._peek(-1)

    def _accept(self, *tokens: str) -> bool:
        found = self._tokens[self._at : self._at + len(tokens)] == list(tokens)
        if found:
            self._at += len(tokens)
        return found

    def _expect(self, token: str) -> None:
        if self._take() != token:
            raise self._stuck()

    def _stuck(self) -> UnreadableError:
        before, after = self._tokens[: self._at - 1], self._tokens[self._at - 1 :]
        return UnreadableError(f"cannot read `{' '.join(after)}` after `{' '.join(before)}`")

    def _sum(self) -> Any:
        self._accept("+")
        total = -self._product() if self._accept("-") else self._product()
        while self._peek() in ("+", "-"):
            total += self._product() if self._take() == "+" else -self._product()
        return total

    def _product(self) -> Any:
        total = self._power()
        while self._peek() not in _ENDS and not (self._in_bars and self._peek() == "|"):
            self._accept(r"\times")
            total = total / self._power() if self._accept("/") else total * self._power()
            if isinstance(total, sp.MatrixBase) and total.shape == (1, 1):
                total = total[0]
        return total

    def _power(self) -> Any:
        value = self._atom()
        if self._accept("^", r"\top") or self._accept("^", "{", r"\top", "}"):
            return value.T
        if self._accept("!"):
            return sp.factorial(value)
        return value ** self._argument() if self._accept("^") else value

    def _argument(self) -> Any:
        """Read what TeX takes as a command's argument: a group, or else a single token."""
        if self._peek() == "{":
            return self._bracketed()[0]
        inner = Reader([self._take()], {}, self._known)
        inner._meanings = self._meanings
        return inner.read()

    def _verbatim(self) -> Tokens:
        """Take a group, or else a single token, without reading it."""
        start = self._at
        depth = 0
        while token := self._take():
            depth += (token == "{") - (token == "}")
            if depth == 0:
                return self._tokens[start : self._at]
        raise self._stuck()

    def _bracketed(self) -> list[Any]:
        if (opening := self._take()) not in BRACKETS:
            raise self._stuck()
        outside = self._in_bars
        self._in_bars = False
        items = [self._sum()]
        while self._accept(",") or self._accept(";"):
            items.append(self._sum())
        self._expect(BRACKETS[opening])
        self._in_bars = outside
        return items

    def _atom(self) -> Any:
        for tokens, meaning in self._meanings:
            if self._peek(len(tokens)) not in ("_", "'") and self._accept(*tokens):
                return self._meaning(meaning)
        token = self._peek()
        if token == r"\begin{pmatrix}":
            return self._matrix()
        if token in BRACKETS:
            value, *others = self._bracketed()
            if others:
                raise self._stuck()
            return value
        if token[:1].isdigit():
            digits = ""
            while self._peek()[:1].isdigit():
                digits += self._take()
            return sp.Rational(digits)
        if self._accept(*_DERIVATIVE):
            variable = self._atom()
            self._expect("}")
            return sp.diff(self._product(), variable)
        if self._accept(r"\mathrm", "{", "d", "}"):
            return _DIFFERENTIAL(self._atom())
        if self._accept("_", "2", "F", "_", "1"):
            a, b, c, x = self._bracketed()
            return sp.hyper([a, b], [c], x)
        return self._command(self._take())

    def _meaning(self, meaning: Any) -> Any:
        """Return what a name in ``where`` stands for. A list has an item for each term of a sum."""
        if not isinstance(meaning, list):
            return sp.sympify(meaning, strict=True)
        if self._term is None:
            raise self._stuck()
        self._terms = len(meaning)
        return sp.sympify(meaning[self._term], strict=True)

    def _command(self, token: str) -> Any:
        match token:
            case r"\frac":
                return self._argument() / self._argument()
            case r"\sqrt":
                return sp.sqrt(self._argument())
            case r"\infty":
                return sp.oo
            case r"\underbrace":
                value = self._argument()
                self._expect("_")
                self._verbatim()
                return value
            case "|":
                self._in_bars = True
                value = self._sum()
                self._expect("|")
                self._in_bars = False
                return abs(value)
            case r"\int":
                return self._integral()
            case r"\sum" | r"\prod":
                first, *rest = self._each_term()
                return sum(rest, first) if token == r"\sum" else sp.prod(rest, first)
            case r"\chi":
                scripts = {self._take(): self._argument() for _ in range(2)}
                return sp.Function("chi2")(scripts["_"]) ** (scripts["^"] / 2)
            case "t" if "t(" in self._known and self._accept("_"):
                return sp.Function("t")(self._argument())
        return self._named(token)

    def _integral(self) -> sp.Integral:
        limits = []
        if self._accept("_"):
            limits.append(self._argument())
            self._expect("^")
            limits.append(self._argument())
        integrand = self._product()
        if len(differentials := integrand.atoms(_DIFFERENTIAL)) != 1:
            raise self._stuck()
        (differential,) = differentials
        return sp.Integral(integrand.subs(differential, 1), (*differential.args, *limits))

    def _each_term(self) -> list[Any]:
        """Read what follows a sum's sign once for each item of the lists that it uses."""
        while self._accept("_") or self._accept("^"):
            self._verbatim()
        outer = (self._term, self._terms)
        start = self._at
        terms: list[Any] = []
        self._terms = 0
        while not terms or len(terms) < self._terms:
            self._at = start
            self._term = len(terms)
            terms.append(self._product())
        if not self._terms:
            raise UnreadableError("a sum or product needs a list in `where` for what it runs over")
        self._term, self._terms = outer
        return terms

    def _matrix(self) -> sp.Matrix:
        self._take()
        rows = [[self._sum()]]
        while not self._accept(r"\end{pmatrix}"):
            if self._accept(r"\\"):
                rows.append([])
            else:
                self._expect("&")
            rows[-1].append(self._sum())
        return sp.Matrix(rows)

    def _named(self, token: str) -> Any:
        tokens = [token]
        if token in _ACCENTS or token == r"\mathrm":
            tokens += self._verbatim()
        elif not (token.isalpha() or token[1:] in {*_GREEK, *_FUNCTIONS} or r"\text{" in token):
            raise self._stuck()
        while self._peek() in ("_", "'"):
            tokens += self._verbatim() if self._take() == "_" else ["'"]
        name = plain_name(" ".join(tokens))
        if name in _FUNCTIONS:
            return self._applied(name)
        if self._peek() in ("(", "[") and f"{name}(" in self._known:
            return sp.Function(name)(*self._bracketed())
        if name == "Gamma" and self._peek() == "(":
            return sp.gamma(*self._bracketed())
        if name in ("pi", "e") and name not in self._known:
            return sp.pi if name == "pi" else sp.E
        return sp.Symbol(name)

    def _applied(self, name: str) -> Any:
        """Read `\\sin^2 4\\theta` and its kin."""
        power = self._argument() if self._accept("^") else 1
        if self._peek() in BRACKETS:
            argument = self._atom()
        else:
            number = self._peek().isdigit() and self._peek(1) not in {*_ENDS, "/", r"\times"}
            argument = (self._atom() if number else 1) * self._power()
        if power == -1 and name in _INVERSES:
            return _INVERSES[name](argument)
        return _FUNCTIONS[name](argument) ** power
