"""The text of a formula: its response, its fixed terms, and random terms in lme4's notation.

The operators are Wilkinson and Rogers', as R reads them. First each heading is replaced by an alias
that spells it in hexadecimal, so that no heading is ever taken for an operator or for Python.
"""

import ast
import keyword
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

# A term is a product of expressions, each of which is Python in the aliases.
Term = tuple[str, ...]
Terms = list[Term]
INTERCEPT: Term = ()

_ALIAS = re.compile(r"_column_([0-9a-f]*)_")
_LETTER = r"(?:\w|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]*)`|'[^']*'|"[^"]*"|%in%|\^|(?<![\w.)`])\.(?![\w.])|[\d.][\w.]*"""
    rf"|(?P<word>{_LETTER}(?:{_LETTER}|\.)*)(?=(?P<call>\s*(?:\(|=(?!=)))?)"
)
_EVERY_OTHER = "_others_"
_TRANSLATED = {
    "TRUE": "True",
    "FALSE": "False",
    "as.factor": "factor",
    "^": "**",
    ".": _EVERY_OTHER,
}
_SIGNS = r"\+\s*-|[-+]"
_LOOSEST_FIRST = (_SIGNS, r"/|(?<!\*)\*(?!\*)", "%in%", ":", r"\*\*")
_STRING_OR_BRACKET = re.compile(r"""('[^']*'|"[^"]*"|[][(){}])""")


class Bracket(NamedTuple):
    """Terms whose coefficients vary together over the groups that some columns make."""

    terms: Terms
    grouping: list[str]


class Formula(NamedTuple):
    """A formula taken apart, with the columns right of its ~ in the order written."""

    response: str
    fixed: Terms
    random: list[Bracket]
    columns: list[str]


def parse(formula: str, headings: Collection[str]) -> Formula:
    """Take a formula apart, or say what is wrong with it."""
    text = formula if isinstance(formula, str) else ""
    text = _TOKEN.sub(lambda token: _translate(token, headings), " ".join(text.splitlines()))
    sides = [side for _, side in _split(text, "~")]
    if len(sides) != 2:
        raise ValueError(
            "A formula is text with one ~ between the response and the terms, as in "
            f"fit('y ~ x + (1|group)', data), not {str(formula)[:60]!r}."
        )
    # A sign at the end is outside all brackets only if each has been closed.
    if not _outermost(f"{text}+").endswith("+"):
        raise ValueError(f"A bracket in {formula!r} is never closed.")
    left, right = sides
    if not left or re.search("[-+*/:]|^cbind", _outermost(left)):
        raise ValueError(
            f"A formula needs one response before its ~, not {_quoted(left)}. Put arithmetic in "
            f"I(), as in {_quoted(f'I(after - before) ~ {right}')}, and fit several responses one "
            "at a time."
        )
    response = left if is_column(left) else _expression(left)
    right = re.sub(_EVERY_OTHER, lambda _: _every_other(left, right, headings), right)
    fixed, random = _side(right)
    if (response,) in fixed:
        raise ValueError(f"The response {written(left)} is among the terms too. Drop it there.")
    return Formula(response, fixed, random, columns_in(right))


def alias(heading: str) -> str:
    """Return the expression that is this column as it stands."""
    return f"_column_{heading.encode().hex()}_"


def columns_in(text: str) -> list[str]:
    """Return the heading of each alias, once."""
    return [bytes.fromhex(digits).decode() for digits in dict.fromkeys(_ALIAS.findall(text))]


def written(text: str) -> str:
    """Put the headings back."""
    return _ALIAS.sub(lambda found: columns_in(found[0])[0], text)


def is_column(expression: str) -> bool:
    return bool(_ALIAS.fullmatch(expression))


def declared_category(expression: str) -> str | None:
    """Return the heading in C(heading, ...)."""
    found = re.match(rf"(?:C|factor)\(({_ALIAS.pattern})[,)]", expression)
    return written(found[1]) if found else None


def simplest(expression: str) -> str:
    """Return a column for C(column), which is the same thing once it has been read as labels."""
    return re.sub(rf"^(?:C|factor)\(({_ALIAS.pattern})\)$", r"\1", expression)


def as_power(expression: str) -> tuple[str, int]:
    """Return x and k for I(x**k), and anything else as its own first power."""
    found = re.fullmatch(r"(?:I\()?(\w+) \*\* (\d+)\)?", expression)
    return (found[1], int(found[2])) if found else (expression, 1)


def _translate(token: re.Match[str], headings: Collection[str]) -> str:
    """Replace a heading by its alias, and R's words by Python's."""
    word = token["word"]
    if token["quoted"] is not None:
        return alias(token["quoted"])
    if word in headings and not token["call"]:
        return alias(word)
    if not word or word in _TRANSLATED or word.startswith(("np.", "contr.")):
        return _TRANSLATED.get(token[0], token[0])
    owner, dot, method = word.rpartition(".")
    if dot and owner in headings:
        return f"{alias(owner)}.{method}"
    return word if token["call"] or keyword.iskeyword(word) else alias(word)


def _every_other(left: str, right: str, headings: Collection[str]) -> str:
    """Return what a dot stands for: each column that is neither the response nor a grouping."""
    operands = _split(right, _SIGNS)
    used = left + "".join(groups for _, text in operands for _, groups in _about_bar(text)[1:])
    # One that the formula goes on to take away must be there to be taken.
    others = [each for each in map(alias, headings) if each not in used or ("-", each) in operands]
    return f"({' + '.join(others)})"


def _side(text: str) -> tuple[Terms, list[Bracket]]:
    """Return the terms of a sum, lowest order first, and its random terms."""
    terms: Terms = []
    random = []
    intercept = True
    for sign, operand in _split(f"1 + {text}", _SIGNS):
        if operand in ("0", "1"):
            intercept = (operand == "1") != (sign == "-")
        elif sign == "+" and (sides := _about_bar(operand)):
            (_, varying), (bar, groups) = sides
            random += _brackets(varying, bar, groups)
        else:
            terms = _apply(terms, sign, operand)
    return [INTERCEPT] * intercept + sorted(_distinct(terms), key=len), random


def _about_bar(text: str) -> list[tuple[str, str]]:
    """Return the two sides of (x|g), or nothing if this is not a random term."""
    sides = _split(_inside(text), r"\|\|?")
    return sides if len(sides) == 2 else []


def _brackets(varying: str, bar: str, groups: str) -> list[Bracket]:
    terms, nested = _side(varying)
    if nested or not terms:
        raise ValueError(f"Nothing varies in {_quoted(f'({varying}|{groups})')}. Write (1|group).")
    groupings = sorted(_expand(groups), key=len)
    if not all(is_column(simplest(each)) for grouping in groupings for each in grouping):
        raise ValueError(
            "Groups must be columns of the data, as in (1|g), (1|a/b) or (1|a:b), not "
            f"{_quoted(groups)}. Add the groups' labels to the data as a column."
        )
    together = [terms] if bar == "|" else [[term] for term in terms]
    return [Bracket(each, columns_in(str(by))) for by in groupings for each in together]


def _expand(text: str) -> Terms:
    """Apply the operators, each from left to right."""
    if is_column(text):
        return [(text,)]
    for operators in _LOOSEST_FIRST:
        (_, first), *rest = _split(text, operators)
        if rest:
            terms = _expand(first)
            for operator, operand in rest:
                terms = _apply(terms, operator, operand)
            return _distinct(terms)
    inside = _inside(text)
    if inside and not re.search("[<>=]", _outermost(inside)):
        return _expand(inside)
    return [(_expression(text),)]


def _apply(left: Terms, operator: str, operand: str) -> Terms:
    """Return the terms that an operator makes, some of which may be the same."""
    right = left if operator == "**" else _expand(operand)
    if operator == "+":
        return left + right
    if operator == "-":
        for term in right:
            if set(term) not in map(set, left):
                raise ValueError(
                    f"There is no term {_quoted(':'.join(term))} to leave out. Check its spelling, "
                    "and put arithmetic in I()."
                )
        return [term for term in left if set(term) not in map(set, right)]
    if len(left) == len(right) == len(_distinct(left + right)) == 1:
        name = written(":".join(*left))
        raise ValueError(
            f"This formula would cross {name} with itself, which changes nothing. For a power "
            f"write I({name}**2), or poly({name}, 2)."
        )
    match operator:
        case "*":
            return left + right + _crossed(left, right)
        case ":":
            return _crossed(left, right)
        case "/":
            return left + _crossed([sum(left, ())], right)
        case "%in%":
            return _crossed([sum(right, ())], left)
    if not re.fullmatch("[1-9][0-9]*", operand):
        raise ValueError(f"Terms are crossed to a whole order, not {_quoted(operand)}.")
    for _ in right[1 : int(operand)]:
        left = _crossed(left, right)
    return left


def _crossed(left: Terms, right: Terms) -> Terms:
    return _distinct(a + b for a in left for b in right)


def _distinct(terms: Iterable[Term]) -> Terms:
    """Take a:b and b:a for one term, which keeps the order in which it was first written."""
    first: dict[frozenset, Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return [*first.values()]


def _expression(text: str) -> str:
    """Check a column, a call, or Python in brackets, and write it in Python's own way."""
    if not text:
        raise ValueError("A term is missing from the formula, beside one of its operators.")
    if "|" in _outermost(text):
        raise ValueError(
            f"The | in {_quoted(text)} is out of place. Add each random term to the rest in its "
            "own parentheses, as in 'y ~ x + (1|group)'."
        )
    if text.startswith("offset("):
        raise ValueError(
            f"An offset is not a term. Take it from the response: 'I(y - {written(text[6:])}) ~'."
        )
    if columns_in(text) and re.fullmatch(r"[\w.(){} ]+", _outermost(text)):
        with suppress(SyntaxError):
            return ast.unparse(ast.parse(re.sub(r"^\{(.*)\}$", r"(\1)", text)))
    raise ValueError(
        f"{_quoted(text)} is not a term. Put arithmetic in I(), a heading that has spaces or "
        "signs in `backticks`, and 0 or 1 outside all parentheses."
    )


def _quoted(text: str) -> str:
    return repr(written(text.replace(_EVERY_OTHER, ".")))


def _inside(text: str) -> str:
    """Return what one pair of parentheses encloses, if they enclose the whole text."""
    return text[1:-1].strip() if re.fullmatch(r"\( *\)", _outermost(text)) else ""


def _split(text: str, operators: str) -> list[tuple[str, str]]:
    """Return each operand outside brackets, after the operator that precedes it. + - is -."""
    return [
        ("-" if "-" in found[1] else found[1], text[slice(*found.span(2))].strip())
        for found in re.finditer(f"(^|{operators})(.*?)(?={operators}|$)", _outermost(text))
    ]


def _outermost(text: str) -> str:
    """Blank out whatever is in quotes or brackets, keeping the positions of the rest."""
    depth = 0
    kept = ""
    for piece in _STRING_OR_BRACKET.split(text):
        depth -= piece in ")]}"
        kept += " " * len(piece) if depth > 0 or piece.startswith(("'", '"')) else piece
        depth += piece in "([{"
    return kept
