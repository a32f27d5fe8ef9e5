"""Compare a printed formula with a derived one, at random points and to many digits."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from exactbayes_tools.publishing.checks.reader import Reader, plain_name
from exactbayes_tools.publishing.checks.statements import Statement, Tokens, statements, tokenise
from exactbayes_tools.publishing.pages import Display

Point = dict[sp.Symbol, sp.Number]

_DIGITS = 25
_TOLERANCE = 1e-10
_COUNTS = {"k": (5, 9), "m": (6, 12), "n": (6, 12), "N": (40, 60), "nu": (6, 12), "p": (2, 4)}


def law(name: str, *parameters: Any) -> sp.Expr:
    """Stand for a distribution, as in ``law("N", z, 1 / n)`` or ``S / law("chi2", nu)``."""
    return sp.Function(name)(*parameters)


@dataclass(frozen=True)
class Claim:
    """What the code says of a display: for each statement, its sides with their signs between."""

    chains: tuple[tuple[Any, ...], ...]
    where: Mapping[str, Any]
    ranges: Mapping[str, tuple[float, float]]
    up_to: tuple[str, ...]

    def hold_against(self, tex: str) -> None:
        """Raise AssertionError unless the TeX says the same."""
        printed = statements(tex)
        claimed_signs = [list(chain[1::2]) for chain in self.chains]
        if claimed_signs != [statement.signs for statement in printed]:
            listing = "".join(f"\n  {statement.tex}" for statement in printed)
            raise AssertionError(f"the check has the signs {claimed_signs}, but it prints{listing}")
        for statement, chain in zip(printed, self.chains, strict=True):
            self._hold_statement(statement, chain[::2])

    def _hold_statement(self, statement: Statement, sides: tuple[Any, ...]) -> None:
        # A bare expression, such as a kernel, is meant up to a constant if `up_to` is given.
        signs_before = ["=", *statement.signs] if statement.signs else ["∝"]
        for tokens, sign, derived in zip(statement.sides, signs_before, sides, strict=True):
            if isinstance(derived, str):
                if tokens != tokenise(derived):
                    raise _differ(" ".join(tokens), derived)
            elif derived is not ...:
                self._compare(tokens, derived, self.up_to if sign == "∝" else ())

    def _compare(self, tokens: Tokens, derived: Any, varying: tuple[str, ...]) -> None:
        derived = _plain(derived)
        known = {symbol.name for symbol in derived.atoms(sp.Symbol)}
        known |= {f"{call.func}(" for call in derived.atoms(AppliedUndef)}
        printed = _plain(Reader(tokens, self.where, known).read())
        if varying and not known & set(varying):
            raise AssertionError(f"`up_to` names nothing that is in {derived}.")
        if printed.has(sp.Integral) and derived.has(sp.Integral):
            # Integrands are quicker to compare than integrals, and need not converge.
            if _limits(printed) != _limits(derived):
                raise _differ(printed, derived)
            printed, derived = (e.replace(sp.Integral, _integrand) for e in (printed, derived))
        names = sorted(symbol.name for symbol in printed.free_symbols | derived.free_symbols)
        sides = [side.replace(_is_unknown_function, _stand_in) for side in (printed, derived)]
        rng = random.Random(0)
        for _ in range(3):
            point = self._draw(names, rng)
            if varying:
                moved = point | self._draw(varying, rng)
                ours, theirs = (_ratios(side, point, moved) for side in sides)
            else:
                ours, theirs = (_values(side, point) for side in sides)
            if len(ours) != len(theirs) or not all(map(_close, ours, theirs)):
                raise _differ(printed, derived)

    def _draw(self, names: Iterable[str], rng: random.Random) -> Point:
        point = {}
        for name in names:
            low, high = self.ranges.get(name) or _COUNTS.get(name, (0.2, 0.8))
            whole = isinstance(low, int) and isinstance(high, int)
            value = rng.randint(int(low), int(high)) if whole else rng.uniform(low, high)
            point[sp.Symbol(name)] = sp.Integer(value) if whole else sp.Float(value, _DIGITS)
        return point


class Formulas:
    """Displayed formulas, with the claim that confirms each or the reason why none does."""

    def __init__(self, displays: Sequence[Display]) -> None:
        self.displays = displays
        self.claims: dict[Display, Claim] = {}
        self.reasons: dict[Display, str] = {}

    def confirm(
        self,
        formula: str,
        *chains: tuple[Any, ...],
        where: Mapping[str, Any] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        up_to: Iterable[sp.Symbol] = (),
        except_for: str = "",
    ) -> None:
        """Raise AssertionError unless a display, named by its label or its opening, says this.

        docs/writing.md describes the arguments.
        """
        display = self._find(formula)
        claim = Claim(
            chains,
            where or {},
            {plain_name(name): limits for name, limits in (ranges or {}).items()},
            tuple(plain_name(symbol.name) for symbol in up_to),
        )
        try:
            _refuse_idle(chains, except_for)
            claim.hold_against(display.tex)
        except (AssertionError, ValueError, TypeError) as error:
            raise AssertionError(f"{formula}: {error}") from None
        self.claims[display] = claim
        if except_for:
            self.reasons[display] = f"confirmed except for {except_for}"

    def exempt(self, formula: str, reason: str) -> None:
        """Say why a display has no check: it is a definition, say, or is quoted."""
        self.reasons[self._find(formula)] = reason

    def finish(self) -> None:
        """Raise AssertionError if a display is neither confirmed nor exempt."""
        seen = {*self.claims, *self.reasons}
        if missed := [d.label or d.tex for d in self.displays if d not in seen]:
            raise AssertionError("\n  ".join(["Confirm or exempt:", *missed]))

    def _find(self, formula: str) -> Display:
        opening = _words(formula)
        found = [d for d in self.displays if d.label == formula] or [
            d for d in self.displays if not d.label and _words(d.tex)[: len(opening)] == opening
        ]
        if len(found) != 1:
            raise AssertionError(f"{len(found)} displays have the label or opening {formula}.")
        return found[0]


def _refuse_idle(chains: tuple[tuple[Any, ...], ...], except_for: str) -> None:
    """Refuse a claim that would pass over a side unannounced, or only copy the TeX out again."""
    if not all(isinstance(chain, tuple) for chain in chains):
        raise TypeError('give each statement as a tuple, such as ("y", "=", a + b).')
    sides = [side for chain in chains for side in chain[::2]]
    if all(side is ... or isinstance(side, str) for side in sides):
        raise ValueError("no side is an expression, so nothing would be checked.")
    if any(isinstance(side, str) for chain in chains for side in chain[2::2]):
        raise ValueError("only the first side of a statement may be a mere name.")
    if any(side is ... for side in sides) != bool(except_for):
        raise ValueError("a side that is passed over, as ..., goes with a reason in `except_for`.")


def _words(tex: str) -> Tokens:
    return [token for token in tokenise(tex) if token != "&"]


def _plain(expression: Any) -> Any:
    """Give symbols their plain names and no assumptions, so that they match by name."""
    expression = sp.sympify(expression, strict=True)
    symbols = expression.atoms(sp.Symbol)
    return expression.xreplace({s: sp.Symbol(plain_name(s.name)) for s in symbols})


def _differ(printed: Any, derived: Any) -> AssertionError:
    return AssertionError(f"it prints\n  {printed}\nbut the code has\n  {derived}")


def _limits(expression: Any) -> set[sp.Tuple]:
    return {limits for integral in expression.atoms(sp.Integral) for limits in integral.limits}


def _integrand(integrand: sp.Expr, *_: sp.Tuple) -> sp.Expr:
    return integrand * law("integral", 1)


def _values(expression: Any, point: Point) -> list[Any]:
    # `subs` would rebuild the whole expression for each symbol in turn.
    value = expression.xreplace(point).evalf(_DIGITS)
    return list(value) if isinstance(value, sp.MatrixBase) else [value]


def _ratios(expression: Any, point: Point, moved: Point) -> list[Any]:
    pairs = zip(_values(expression, point), _values(expression, moved), strict=True)
    return [here / there for here, there in pairs]


def _is_unknown_function(part: sp.Basic) -> bool:
    return isinstance(part, AppliedUndef)


def _stand_in(call: AppliedUndef) -> sp.Expr:
    """Replace an unknown function by one that depends on its name and on each argument."""
    rng = random.Random(str(call.func))
    return rng.uniform(1, 2) + sum(rng.uniform(1, 2) * sp.asinh(part) for part in call.args)


def _close(a: sp.Expr, b: sp.Expr) -> bool:
    if a == b:
        return a is not sp.nan and a is not sp.zoo
    if not (a.is_finite and b.is_finite):
        return False
    return bool(abs(a - b) <= (_TOLERANCE * abs(b) if a and b else 1e-18))
