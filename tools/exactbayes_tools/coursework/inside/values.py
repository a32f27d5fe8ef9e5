"""A student's answers as plain JSON, which can be read back without running any of their code."""

import array
import inspect
import numbers
import re
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd
import sympy as sp

import exactbayes as eb

POSTERIOR = "posterior"
_SEQUENCES = {"list": list, "tuple": tuple, "set": set}
_MATHEMATICS = tuple(
    f"sympy.{part}."
    for part in ("concrete", "core", "functions", "integrals", "logic", "matrices", "sets")
)


def encode(value: Any, keep: Callable[[Any], int]) -> Any:
    """Copy data. Anything else, such as a function, is given to ``keep`` and named by number."""

    def each(items: Any) -> list[Any]:
        return [encode(item, keep) for item in items]

    match value:
        case None | bool() | int() | float() | str():
            return value
        case sp.MatrixBase():
            return ["matrix", each(value.tolist())]
        case sp.Poly():
            return encode(value.as_expr(), keep)
        case sp.Basic():
            return ["sympy", _encode_expression(value)]
        case np.bool_() | np.integer():
            return value.item()
        case numbers.Real():
            return float(value)
        case numbers.Complex():
            return ["complex", float(value.real), float(value.imag)]
        case np.ndarray():
            return ["array", encode(value.tolist(), keep)]
        case pd.Series():
            return ["series", each(value), each(value.index)]
        case pd.DataFrame():
            return ["frame", each(value.to_numpy().tolist()), *map(each, value.axes)]
        case dict():
            return ["dict", each(value.items())]
        case list() | range() | deque() | array.array() | pd.Index():
            return ["list", each(value)]
        case tuple():
            return ["tuple", each(value)]
        case set() | frozenset():
            return ["set", each(value)]
        case object(__array__=_) if not isinstance(value, type):
            return encode(np.asarray(value), keep)
        case SupportsFloat() if not isinstance(value, type):
            return float(value)
    return ["object", keep(value), callable(value), _kind(value)]


def _kind(value: Any) -> str:
    """Say what an object is, in words that a student has met."""
    if isinstance(value, eb.Posterior):
        return POSTERIOR
    if isinstance(value, eb.Posteriors):
        return "table of posteriors"
    if inspect.ismethod(value):
        return f"method: .{value.__name__} needs its brackets"
    return type(value).__name__


def decode(data: Any, stand_in: Callable[[int, bool, str], Any]) -> Any:
    """Rebuild what `encode` copied, and ask ``stand_in`` for each object that it kept."""

    def each(items: Any) -> list[Any]:
        return [decode(item, stand_in) for item in items]

    match data:
        case None | bool() | int() | float() | str():
            return data
        case ["matrix", rows]:
            return sp.Matrix([[sp.sympify(x, strict=True) for x in row] for row in each(rows)])
        case ["sympy", tree]:
            return _decode_expression(tree)
        case ["complex", float(real), float(imaginary)]:
            return complex(real, imaginary)
        case ["array", items]:
            return np.array(decode(items, stand_in))
        case ["series", items, index]:
            return pd.Series(each(items), index=each(index))
        case ["frame", rows, index, columns]:
            return pd.DataFrame(each(rows), index=each(index), columns=each(columns))
        case ["dict", pairs]:
            return dict(each(pairs))
        case ["list" | "tuple" | "set" as kind, items]:
            return _SEQUENCES[kind](each(items))
        case ["object", int(number), bool(is_callable), str(kind)]:
            return stand_in(number, is_callable, kind)
    raise ValueError("the answer is of a kind that cannot be marked")


def _encode_expression(node: sp.Basic) -> list[Any]:
    if isinstance(node, sp.Dummy):
        return ["Symbol", f"_{node.name}{node.dummy_index}", node.assumptions0]
    if isinstance(node, sp.Symbol):
        return ["Symbol", node.name, node.assumptions0]
    if isinstance(node, sp.Rational):
        return ["Rational", int(node.p), int(node.q)]
    if isinstance(node, sp.Float):
        return ["Float", float(node)]
    return [type(node).__name__, *map(_encode_expression, node.args)]


def _decode_expression(tree: Any) -> sp.Basic:
    # SymPy evaluates strings as Python, so none reaches it but a symbol's name. That may be
    # pasted into code by lambdify, so it may hold no round bracket, dot or quotation mark.
    match tree:
        case ["Symbol", str(name), dict(facts)] if re.fullmatch(r"[\w\\{}^]+", name):
            return sp.Symbol(name, **{fact: bool(holds) for fact, holds in facts.items()})
        case ["Rational", int(numerator), int(denominator)]:
            return sp.Rational(numerator, denominator)
        case ["Float", float(number)]:
            return sp.Float(number)
        case [str(name), *arguments] if name in _classes():
            node = _classes()[name](*map(_decode_expression, arguments))
            if isinstance(node, sp.Basic):
                return node
    raise ValueError("the expression has a symbol or a function that cannot be marked")


@cache
def _classes() -> dict[str, type[sp.Basic]]:
    found = {}
    unvisited = [sp.Basic]
    while unvisited:
        kind = unvisited.pop()
        unvisited += kind.__subclasses__()
        if str(kind.__module__).startswith(_MATHEMATICS) and not issubclass(kind, sp.Symbol):
            found[kind.__name__] = kind
    return found
