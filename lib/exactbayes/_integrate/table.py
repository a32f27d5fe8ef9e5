"""A distribution function and its inverse, read from the panels of one integral.

On a panel F(u) is the integral of the polynomial through the density's values. A quantile solves
F(u) = q by Newton's method (Chapter 2), which is here too, for every other quantile as well.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from exactbayes._inputs.arrays import Floats, Integers
from exactbayes._integrate.quadrature import (
    FRACTIONS,
    ROW_COST,
    RUNNING,
    WEIGHTS,
    WHOLE_LINE,
    Limits,
    LogDensity,
    Panels,
    QuadratureError,
    RowDensity,
    in_pieces,
    integrate,
)

_BARYCENTRIC = np.resize([1.0, -1.0], len(FRACTIONS))
_BARYCENTRIC[[0, -1]] /= 2
_MOST_STEPS = 300
_STEPS_BEFORE_BISECTING = 12


class _Cumulative:
    """Densities at the points of every panel, and their integral, which each row raises by one."""

    def __init__(self, panels: Panels, log_totals: Any) -> None:
        self.edges = np.append(panels.left, panels.right[-1])
        self._width = panels.right - panels.left
        # Densities are kept per panel width, in which units the running integral is taken.
        self._density = np.exp(panels.logs - log_totals) * self._width[:, None]
        self._running = self._density @ RUNNING
        self._below = np.concatenate([[0], self._running[:, -1].cumsum()])

    def ppf(self, probability: Floats) -> Floats:
        """Return the point below which each fraction of the integral lies."""
        return in_pieces(self._ppf, probability)

    @np.errstate(all="ignore")
    def _ppf(self, probability: Floats) -> Floats:
        panel = self._below[1:-1].searchsorted(probability)
        running = self._running[panel]
        density = self._density[panel]
        target = probability - self._below[panel]
        # The two points on either side of the answer, and a straight line between them to start.
        bracket = (running[:, 1:-1] < target[:, None]).sum(axis=1) + np.array([[0], [1]])
        low, high = FRACTIONS[bracket]
        start, end = self._running[panel, bracket]
        at = np.fmin(np.fmax(low + (high - low) * (target - start) / (end - start), low), high)

        def excess_and_slope(at: Floats) -> tuple:
            basis = _basis(at)
            return np.vecdot(basis, running) - target, np.vecdot(basis, density)

        at = find_roots(excess_and_slope, at, low, high, atol=1e-15)
        return self.edges[panel] + self._width[panel] * at


class Table(_Cumulative):
    """The distribution function of one density, and its inverse."""

    def __init__(
        self,
        log_f: LogDensity,
        edges: Floats,
        tails: Limits,
        noise: LogDensity | None = None,
        limits: Limits = WHOLE_LINE,
    ) -> None:
        panels = integrate(lambda u, _: log_f(u), edges[None], limits, tails=tails, noise=noise)
        self.log_total = float(np.logaddexp.reduce(panels.log_mass))
        if self.log_total == -np.inf:
            raise QuadratureError("The density is zero everywhere that it was evaluated.")
        super().__init__(panels, self.log_total)

    def nodes(self) -> tuple[Floats, Floats]:
        """Return points and weights that average a smooth function over the distribution."""
        points = self.edges[:-1, None] + self._width[:, None] * FRACTIONS
        weights = self._density * WEIGHTS
        return points[weights > 0], weights[weights > 0]

    def cdf(self, u: Floats) -> Floats:
        """Return the fraction of the integral below each point."""
        return in_pieces(self._cdf, u)

    def _cdf(self, u: Floats) -> Floats:
        panel = self.edges[1:-1].searchsorted(u, side="right")
        basis = _basis(np.clip((u - self.edges[panel]) / self._width[panel], 0, 1))
        inside = np.clip(self._below[panel] + np.vecdot(basis, self._running[panel]), 0, 1)
        return np.where(u >= self.edges[-1], 1, np.where(u > self.edges[0], inside, 0))


def quantiles_of_rows(log_f: RowDensity, edges: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """Return central quantiles of a density for each row of ``edges``, and its log integral.

    ``levels`` has a row for each density.
    """

    def of_rows(rows: Integers) -> tuple[Floats, Floats]:
        panels = integrate(lambda u, row: log_f(u, rows[row]), edges[rows], WHOLE_LINE)
        log_totals = panels.log_totals()
        running = _Cumulative(panels, log_totals[panels.row, None])
        targets = np.arange(len(rows))[:, None] + levels[rows]
        return running.ppf(targets.ravel()).reshape(targets.shape), log_totals

    return in_pieces(of_rows, np.arange(len(edges)), ROW_COST)


def _basis(at: Floats) -> Floats:
    """Return the weights that interpolate a panel's values at each fraction of its width."""
    gaps = at[:, None] - FRACTIONS
    gaps[np.abs(gaps) < 1e-300] = 1e-300
    terms = _BARYCENTRIC / gaps
    return terms / terms.sum(axis=1, keepdims=True)


@np.errstate(all="ignore")
def find_roots(
    excess_and_slope: Callable[[Floats], tuple],
    x: Floats,
    low: Any = -np.inf,
    high: Any = np.inf,
    *,
    atol: float = 1e-7,
    rtol: float = 1e-7,
) -> Floats:
    """Return the zero of each of several increasing functions, in a variable of about unit scale.

    Newton's method starts from ``x``. It ends with a step under ``atol + rtol * |x|``, which leaves
    an error of about its square.
    """
    for count in range(_MOST_STEPS):
        excess, slope = excess_and_slope(x)
        step = np.where(excess == 0, 0, excess / slope)
        size = np.abs(x)
        small = np.abs(step) <= atol + rtol * size
        low = np.where(excess < 0, x, low)
        high = np.where(excess > 0, x, high)
        newton = x - step
        solved = small | (high - low < 1e-14 * (1 + size))
        if solved.all():
            return np.where(small, newton, x)
        # Bisect when a step leaves its bracket, and every other time once progress is slow.
        slow = count > _STEPS_BEFORE_BISECTING and count % 2
        sound = (newton > low) & (newton < high) & (not slow)
        longest = 2 + 2 * size
        moved = np.where(sound, newton, (low + high) / 2).clip(x - longest, x + longest)
        # Where rounding roughens a function, as in a far tail, a further step could unsolve it.
        x = np.where(solved, x, moved)
    raise QuadratureError("A quantile could not be found to its tolerance.")


def first_crossing(function: Callable[[Floats], Floats], start: float, end: float) -> float:
    """Return where a function of unknown slope first falls to zero, on the way from start to end.

    That is ``start`` itself if it is not positive there, and ``end`` if it always is.
    """
    for _ in range(3):
        x = np.linspace(start, end, 33)
        values = function(x)
        if not (first := np.argmax(values <= 0)):
            return start if values[0] <= 0 else end
        start, end = x[first - 1 : first + 1]
    return np.interp(0, -values[first - 1 : first + 1], [start, end])
