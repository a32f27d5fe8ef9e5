"""The types of array that every layer uses, and two ways to apply a function to one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Booleans = NDArray[np.bool_]
Pair = tuple[Floats, Floats]
Interval = tuple[float, float]
# A source of random numbers, or its seed.
Seed = Generator | int | None
# For a function that works in logarithms or with infinite ends, and deals with what they give.
unwarned = np.errstate(all="ignore")
EPSILON = float(np.finfo(float).eps)


def apply(function: Callable[[Any], Any], x: Floats) -> Floats:
    """Apply a function to an array, even one written for a single number with `if` or `math`."""
    try:
        values = np.broadcast_to(function(x.flatten()), x.size)
    except (TypeError, ValueError, OverflowError):
        values = np.array([_at_one(function, value) for value in x.flat])
    return values.astype(float).reshape(x.shape)


def _at_one(function: Callable[[Any], Any], value: float) -> float:
    # Where NumPy would give these, `math` raises.
    try:
        return function(value)
    except OverflowError:
        return np.inf
    except ValueError:
        return np.nan


def in_pieces(function: Callable, values: Any, cost: int = 50) -> Any:
    """Apply a function to a few values at a time, and join the results along their first axis.

    This is the one way of bounding memory. The function holds ``cost`` numbers for each value, and
    returns an array or a tuple of arrays.
    """
    if len(values) <= (length := at_once(cost)):
        return function(values)
    results = [function(values[start : start + length]) for start in range(0, len(values), length)]
    if isinstance(results[0], tuple):
        return tuple(map(np.concatenate, zip(*results, strict=True)))
    return np.concatenate(results)


def at_once(cost: int) -> int:
    """Return how many things that each hold this many numbers stay in the processor's cache."""
    return 1 + 200_000 // cost
