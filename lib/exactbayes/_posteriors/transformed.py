"""The law of y = f(x), given nothing but the function.

If f only rises, P(Y ≤ y) = P(X ≤ f⁻¹(y)) and p(y) = p(x)/|f′(x)| (Chapter 7). Bisection gives the
inverse, and differences the slope. An even function, such as the square, is a function of |x|.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Floats, apply, in_pieces, unwarned
from exactbayes._integrate.quadrature import find_roots
from exactbayes._posteriors.distribution import ABOVE, BELOW, Distribution

_LEVELS = special.ndtr(np.linspace(-4.5, 4.5, 91))
_HALF_DECADES = 10 ** (np.arange(1, 201) / 2)
_STEPS = 8.0 ** -np.arange(2, 7)
# Newton's forward differences: seven values give a derivative, and their last term its error.
_TERMS = np.transpose([np.diff(np.eye(7), k, axis=0)[0] / -((-1) ** k * k) for k in range(1, 7)])


class Folded(Distribution):
    """The law of |x|. Near zero its probabilities are differences, and lose their last digits."""

    def __init__(self, law: Distribution) -> None:
        self._law = law
        self.accuracy = max(law.accuracy, 1e-12)

    @property
    def _tail_indices(self) -> Any:
        return np.inf, self._law.tail_index

    def _logpdf(self, x: Floats) -> Floats:
        return np.logaddexp(self._law._logpdf(x), self._law._logpdf(-x))

    def _tail(self, x: Floats, side: int) -> Floats:
        return np.clip(self._law._tail(x, side) - side * self._law._tail(-x, BELOW), 0, 1)

    def _quantile(self, q: Floats, side: int) -> Floats:
        below, above = (q, 1 - q)[::side]
        # The search starts where neither tail of x holds more than half of what lies above.
        lower, upper = (self._law._quantile(above / 2, end) for end in (BELOW, ABOVE))
        start = np.where(below > 0, np.maximum(-lower, upper), 0)
        sought = (above > 0) & (start > 0)

        def excess_and_slope(log_x: Floats) -> tuple:
            x = np.exp(log_x)
            tail = self._tail(x, side)
            return np.where(sought, side * np.log(tail / q), 0), np.exp(self._logpdf(x)) * x / tail

        log_x = find_roots(excess_and_slope, np.log(np.where(sought, start, 1)), atol=1e-12, rtol=0)
        return np.where(sought, np.exp(log_x), start)


class Monotone:
    """A function that only rises or only falls over a law's range, or over that of its size.

    ``rising`` is the function times its ``sign``, at points ``x`` that span the range.
    """

    @unwarned
    def __init__(self, function: Callable, law: Distribution) -> None:
        self._function = function
        name = law.name
        bulk = law._quantile(_LEVELS, BELOW)
        low, high = law.support()
        self.even = low < 0 < high and np.array_equal(apply(function, bulk), apply(function, -bulk))
        if self.even:
            law = Folded(law)
            bulk = law._quantile(_LEVELS, BELOW)
        self._middle, self._width = law._bulk
        outer = [self._towards(*pair) for pair in zip(law.support(), bulk[[0, -1]], strict=True)]
        self.x = np.unique(np.concatenate([law.support(), bulk, *outer]))
        y = apply(function, self.x)
        # As x / (1 + x) shows, a formula may have only a limit at the end of the range.
        y[[0, -1]] = np.where(np.isnan(y[[0, -1]]), y[[1, -2]], y[[0, -1]])
        rises = np.diff(apply(function, bulk[22:69:2]))
        self.sign = 1 if rises.sum() > 0 else -1
        self.rising = np.maximum.accumulate(self.sign * y)
        turns = self.rising - self.sign * y > 1e-12 * (np.abs(y) + abs(rises.sum()))
        if len(undefined := self.x[np.isnan(y)]):
            fault = f"is undefined at {undefined[np.abs(undefined - self._middle).argmin()]:.3g}"
        elif turns.any() or not (self.sign * rises > 0).all():
            fault = "turns or is level"
        else:
            return
        raise ValueError(
            f"transform needs a function that only rises, or only falls, over the whole range of "
            f"{name}, from {low:g} to {high:g}, or one such as the square that ignores the sign. "
            f"This one {fault}. For any other, use expect, or apply it to draws from rvs."
        )

    def __call__(self, x: Floats) -> Floats:
        y = apply(self._function, x)
        limit = self.sign * self.rising[np.where(x < self._middle, 0, -1)]
        return np.where(np.isnan(y), limit, y)

    def inverse(self, y: Floats) -> Floats:
        """Return the x that gives each y, or the end of the range that comes nearest."""
        target = self.sign * y
        right = np.clip(self.rising.searchsorted(target), 1, len(self.x) - 1)
        # Floats are in the order of their bits, so this ends at neighbours whatever their size.
        low, high = _ordered_bits(self.x[[right - 1, right]].view(np.int64))
        while (low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            short = self.sign * self(_ordered_bits(middle).view(float)) < target
            low = np.where(short, middle, low)
            high = np.where(short, high, middle)
        beyond = [target <= self.rising[0], target >= self.rising[-1]]
        return np.select(beyond, self.x[[0, -1]], _ordered_bits(high).view(float))

    def slope(self, x: Floats) -> Floats:
        """Step towards the middle by several amounts, and keep the result with the least error."""
        x = x[:, None]
        reach = self._width + np.abs(x - self._middle)
        # Near an end of the range, the function may change on the scale of the distance to it.
        near = np.minimum(reach, np.abs(x - self.x[[0, -1]]).min(axis=1, keepdims=True))
        steps = np.copysign(np.hstack([reach * _STEPS, near * _STEPS]), self._middle - x)
        # This makes each step one that floating point can take exactly.
        steps = (x + steps) - x
        values = apply(self._function, x[..., None] + steps[..., None] * np.arange(7))
        terms = (values - values[..., :1]) @ _TERMS
        rise = np.abs(terms.sum(axis=2))
        errors = (np.abs(terms[..., -1]) + 30 * EPSILON * np.abs(values[..., 0])) / rise
        best = np.nan_to_num(errors, nan=np.inf, posinf=1e300).argmin(axis=1)
        return (rise / np.abs(steps))[np.arange(len(x)), best]

    def _towards(self, end: float, start: float) -> Floats:
        """Return points that go geometrically from the edge of the bulk to an end of the range."""
        if np.isinf(end):
            return self._middle + (start - self._middle) * _HALF_DECADES
        return end + (self._middle - end) / _HALF_DECADES


@dataclass(frozen=True, repr=False, eq=False)
class Transformed(Distribution):
    """The law of ``function(original)``, of one quantity or of each in a row of them."""

    name: str
    original: Distribution
    function: Monotone

    @cached_property
    def _base(self) -> Distribution:
        return Folded(self.original) if self.function.even else self.original

    @property
    def accuracy(self) -> float:  # type: ignore[override]
        return self._base.accuracy

    def _quantile(self, q: Floats, side: int) -> Floats:
        return self.function(self._base._quantile(q, side * self.function.sign))

    def _tail(self, y: Floats, side: int) -> Floats:
        return self._base._tail(self.function.inverse(y), side * self.function.sign)

    def landmarks(self) -> Floats:
        return self.function(self._base.landmarks())

    def _logpdf(self, y: Floats) -> Floats:
        f = self.function
        first, last = f.rising[[0, -1]]
        # At an end of the range the density is its limit, which the last point that moves gives.
        moving = f.x[(f.rising > first) & (f.rising < last)]
        x = f.inverse(y)
        x = np.select([x == f.x[0], x == f.x[-1]], moving[[0, -1]], x)
        inside = (f.sign * y >= first) & (f.sign * y <= last) & np.isfinite(y)
        return np.where(inside, self._log_density_from(x), -np.inf)

    def _log_density_from(self, x: Floats) -> Floats:
        slope = in_pieces(self.function.slope, x.ravel()).reshape(x.shape)
        return np.fmax(self._base._logpdf(x) - np.log(slope), -np.inf)

    @cached_property
    def _reach(self) -> Floats:
        f = self.function
        # The base may itself be transformed, and then this is its own cached array.
        reach = self._base._reach.copy()
        # A function such as 1 / (1 - x) magnifies the rounding of x near the end of its range.
        for end in (0, -1):
            if np.isinf(f.rising[end]) and 0 < abs(pole := f.x[end]) < np.inf:
                room = self._base._bulk[0] - pole
                near = pole + np.copysign([max(1e-7 * abs(room), 1e-14 * abs(pole))], room)
                odds = self._base._log_tail(near, BELOW) - self._base._log_tail(near, ABOVE)
                reach[end] = odds.clip(*reach).item()
        return f.sign * reach[:: f.sign]

    @cached_property
    @unwarned
    def _tail_indices(self) -> Any:
        return self._tail_index(self.function.sign), self._tail_index(-self.function.sign)

    def _tail_index(self, side: int) -> float:
        """Read the first infinite moment from the two farthest points that do not overflow."""
        x = self.function.x[::side]
        y = self.function.sign * self.function.rising[::side]
        # Closer to a finite end than this, too few digits of the distance are left.
        apart = np.isinf(x[0]) | (np.abs(x - x[0]) > 1e-9 * abs(x[0]))
        far = np.flatnonzero(apart & (np.abs(y) < 1e300) & (x != x[0]))[:2]
        growth = -np.diff(np.log(np.abs(y[far] - self._bulk[0])))[0]
        if not growth > 1e-3:
            return np.inf
        index = self._base._tail_indices[::side][0]
        # Of a quantity with no moments at all, only something as slow as a log can have any.
        if np.isinf(x[0]) and index < np.inf and (index > 0 or growth > 0.1):
            power = growth / np.log(x[far[0]] / x[far[1]])
            # No power law outruns an exponential, which is why exp of a t has no mean.
            return round(float(index / power), 4) if power < 50 else 0.0
        fall = np.diff(self._log_density_from(x[far]))[0]
        return np.inf if np.isnan(fall) else round(float(fall / growth - 1), 4)


def _ordered_bits(values: Any) -> Any:
    """Turn the bits of floats into integers in the same order, or back."""
    return np.where(values < 0, np.iinfo(np.int64).min - values, values)
