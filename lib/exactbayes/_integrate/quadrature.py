"""The one quadrature: adaptive Clenshaw-Curtis panels, in logarithms so that nothing overflows.

It finds log ∫ exp f(u) du, which Chapter 2 first needs. Each panel holds the integrand at 25
Chebyshev points. The last Chebyshev coefficients estimate its error, and a panel whose error is too
large is halved. The range grows until its ends are negligible. The points include a panel's ends,
so a jump cannot hide between two panels. Many integrals are done at once, one to a row.

On a panel F(u) is the integral of the polynomial through the density's values, which makes a table
of the distribution function. A quantile solves F(u) = q by Newton's method.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from exactbayes._inputs.arrays import (
    EPSILON,
    Booleans,
    Floats,
    Integers,
    Interval,
    Pair,
    in_pieces,
    unwarned,
)

LogDensity = Callable[[Floats], Floats]
# The same for several densities, with a column that says which row each panel belongs to.
RowDensity = Callable[[Floats, Integers], Floats]
WHOLE_LINE = (-np.inf, np.inf)

TOLERANCE = 1e-10
# Where rounding in the integrand puts TOLERANCE out of reach, this much of it is borne.
_WORST_NOISE = 1e-7
_MOST_ROUNDS = 150
_MOST_PANELS = 20_000
# About how many numbers one integral holds.
_ROW_COST = 800

_POINTS = chebyshev.chebpts2(25)
_FRACTIONS = (_POINTS + 1) / 2
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))
# Values at the points, times _RUNNING, give the integral up to each point on a panel of width one.
_RUNNING = chebyshev.chebval(_POINTS, chebyshev.chebint(_TO_COEFFICIENTS, lbnd=-1)) / 2
_RUNNING[:, 0] = 0
_WEIGHTS = _RUNNING[:, -1].copy()
_LAST_COEFFICIENTS = _TO_COEFFICIENTS[-3:].T.copy()
# The first edges about a peak, in its standard deviations.
_DEVIATIONS = np.array([-9, -4.5, -2, 0, 2, 4.5, 9])
_BARYCENTRIC = np.resize([1.0, -1.0], len(_FRACTIONS))
_BARYCENTRIC[[0, -1]] /= 2
_MOST_STEPS = 300
_STEPS_BEFORE_BISECTING = 12


class QuadratureError(ValueError):
    """An integral could not be computed to its tolerance."""


class Panels(NamedTuple):
    """Panels in order of row and position, each with the log of its values, mass and error.

    ``log_noise`` is the error from rounding, and a ``settled`` panel is never halved.
    """

    row: Integers
    left: Floats
    right: Floats
    logs: Floats
    log_mass: Floats
    log_error: Floats
    log_noise: Floats
    settled: Booleans

    def log_totals(self) -> Floats:
        """Return the log of each row's integral."""
        return np.logaddexp.reduceat(self.log_mass, _firsts(self.row))

    def replacing(self, gone: Booleans, added: "Panels") -> "Panels":
        """Return these panels with some taken out and others put in, still in order."""
        fields = [np.concatenate([old[~gone], new]) for old, new in zip(self, added, strict=True)]
        row, left = fields[:2]
        order = np.lexsort((left, row))
        return Panels._make(field[order] for field in fields)


def around(centre: Any, width: Any) -> Floats:
    """Return first panel edges for a peak of about this centre and standard deviation."""
    return np.asarray(centre)[..., None] + np.asarray(width)[..., None] * _DEVIATIONS


def log_integral(
    log_f: LogDensity, edges: Floats, limits: Interval = WHOLE_LINE, noise: LogDensity | float = 0
) -> float:
    """Return the log of the integral of ``exp(log_f(u))`` between the limits."""
    return log_integrals(lambda u, _: log_f(u), edges[None], limits, noise).item()


def log_integrals(
    log_f: RowDensity,
    edges: Floats,
    limits: Interval = WHOLE_LINE,
    noise: LogDensity | float = 0,
) -> Floats:
    """Do one integral for each row of ``edges``; ``log_f(u, row)`` gets a column of row numbers."""

    def of_rows(rows: Integers) -> Floats:
        panels = integrate(lambda u, row: log_f(u, rows[row]), edges[rows], limits, noise=noise)
        return panels.log_totals()

    return in_pieces(of_rows, np.arange(len(edges)), _ROW_COST) if len(edges) else np.empty(0)


@unwarned
def integrate(
    log_f: RowDensity,
    edges: Floats,
    limits: Interval,
    *,
    tails: Interval | None = None,
    noise: LogDensity | float = 0,
) -> Panels:
    """Refine panels until each row's integral is right to `TOLERANCE`, or raise.

    With ``tails``, a single row's lower and upper tails keep that relative accuracy down to those
    fractions of the whole. ``noise`` is any rounding in ``log_f`` beyond its last digit, as a
    number or a function of u.
    """
    if limits != WHOLE_LINE:
        # A row of edges that lies outside the limits is copied to the nearer one.
        centre = edges.mean(axis=1, keepdims=True)
        edges = np.hstack([edges, edges + (centre.clip(*limits) - centre)]).clip(*limits)
    edges = np.sort(edges)
    row, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    panels = _measure(log_f, noise, row, edges[row, column], edges[row, column + 1])
    for _ in range(_MOST_ROUNDS):
        row, left, right = panels[:3]
        first = _firsts(row)
        last = np.append(first[1:], len(row)) - 1
        if len(first) < len(edges) or len(row) > _MOST_PANELS + 500 * len(edges):
            break
        log_total = np.logaddexp.reduceat(panels.log_mass, first)
        # A rising tail, as under an improper prior, must be stopped before rounding levels it.
        if log_total.max() > 1e14:
            break
        log_scale = (
            log_total[row]
            if tails is None
            else _tail_mass(panels.log_mass, log_total + np.log(tails))
        )
        allowed = log_scale + np.log(TOLERANCE)
        halve = (panels.log_error > allowed) & ~panels.settled
        # An outer panel gets a neighbour if its end, kept up over the whole span, would matter.
        span = (right[last] - left[first])[row]
        matters = panels.logs[:, [0, -1]] > (allowed - np.log(span))[:, None]
        before = first[matters[first, 0] & (left[first] > limits[0])]
        after = last[matters[last, 1] & (right[last] < limits[1])]
        if not (halve.any() or len(before) or len(after)):
            # A logarithm need not be better than its last digits, unless it is to be tabulated.
            borne = _WORST_NOISE + (0 if tails else 100 * EPSILON * np.abs(log_total))
            if (np.logaddexp.reduceat(panels.log_noise, first) > log_total + np.log(borne)).any():
                raise QuadratureError("Rounding in the density is too great to integrate it.")
            return panels
        middle = (left + right) / 2
        stride = np.minimum(4 * (right - left) + span / 30, span)
        earlier = np.maximum(left - stride, limits[0])
        later = np.minimum(right + stride, limits[1])
        added = _measure(
            log_f,
            noise,
            np.concatenate([row[halve], row[halve], row[before], row[after]]),
            np.concatenate([left[halve], middle[halve], earlier[before], right[after]]),
            np.concatenate([middle[halve], right[halve], left[before], later[after]]),
        )
        panels = panels.replacing(halve, added)
    raise QuadratureError(
        "The density could not be integrated to its tolerance: it is too rough, or its tails do "
        "not fall, as when a prior is improper."
    )


def _firsts(row: Integers) -> Integers:
    """Return the position of each row's first panel."""
    return np.flatnonzero(row != np.append(-1, row[:-1]))


def _tail_mass(log_mass: Floats, log_floors: Floats) -> Floats:
    """Return the log of the smaller of the masses on either side of each panel."""
    below = np.logaddexp.accumulate(np.append(log_floors[0], log_mass[:-1]))
    above = np.logaddexp.accumulate(np.append(log_floors[1], log_mass[:0:-1]))
    return np.minimum(below, above[::-1])


def _measure(
    log_f: RowDensity,
    noise: LogDensity | float,
    row: Integers,
    left: Floats,
    right: Floats,
) -> Panels:
    """Evaluate the integrand on new panels, and estimate the mass and error of each."""
    width = right - left
    u = left[:, None] + width[:, None] * _FRACTIONS
    u[:, -1] = right
    logs = log_f(u, row[:, None])
    peak = logs.max(axis=1)
    if not (peak < np.inf).all():
        raise QuadratureError("The density is infinite or undefined where it must be integrated.")
    height = np.where(peak > -np.inf, peak, 0)
    values = np.exp(logs - height[:, None])
    error = np.abs(values @ _LAST_COEFFICIENTS).sum(axis=1)
    lowest = values.min(axis=1)
    rounding = EPSILON * np.abs(height) + (noise(u).max(axis=1) if callable(noise) else noise)
    # The points themselves are rounded, which tells in a narrow panel far from zero, as at a jump.
    grain = 4 * EPSILON * (np.abs(left) + 1e-6) / width
    floor = TOLERANCE + 8 * rounding + grain
    # Halving cannot help a panel that is right at every point, or as narrow as rounding allows.
    settled = (error <= floor * np.where(lowest > 0.01, lowest, 0)) | (grain > 1)
    log_scale = peak + np.log(width)
    log_mass = log_scale + np.log(values @ _WEIGHTS)
    log_error = log_scale + np.log(error)
    log_noise = np.where(grain > 1, log_error, log_mass + np.log(rounding))
    return Panels(row, left, right, logs, log_mass, log_error, log_noise, settled)


class _Cumulative:
    """Normalised densities at the points of every panel, and their running integral.

    Several rows are laid end to end, so the quantile q of row k is where that reaches k + q.
    """

    def __init__(self, panels: Panels, log_totals: Any) -> None:
        self.edges = np.append(panels.left, panels.right[-1])
        self._width = panels.right - panels.left
        # Densities are kept per panel width, in which units the running integral is taken.
        self._density = np.exp(panels.logs - log_totals) * self._width[:, None]
        self._running = self._density @ _RUNNING
        self._below = np.append(0, self._running[:, -1].cumsum())

    def ppf(self, probability: Floats) -> Floats:
        """Return the point below which each fraction of the integral lies."""
        return in_pieces(self._ppf, probability)

    @unwarned
    def _ppf(self, probability: Floats) -> Floats:
        panel = self._below[1:-1].searchsorted(probability)
        running = self._running[panel]
        density = self._density[panel]
        target = probability - self._below[panel]
        # The two points on either side of the answer, and a straight line between them to start.
        bracket = (running[:, 1:-1] < target[:, None]).sum(axis=1) + np.array([[0], [1]])
        low, high = _FRACTIONS[bracket]
        start, end = self._running[panel, bracket]
        guess = low + (high - low) * (target - start) / (end - start)
        # Unlike clip, these also mend the 0/0 of a stretch where the density is zero.
        at = np.fmin(np.fmax(guess, low), high)

        def excess_and_slope(at: Floats) -> tuple:
            basis = _basis(at)
            return np.vecdot(basis, running) - target, np.vecdot(basis, density)

        at = find_roots(excess_and_slope, at, low, high, atol=1e-15)
        return self.edges[panel] + self._width[panel] * at


class Table(_Cumulative):
    """The distribution function of one density, and its inverse, with `integrate`'s arguments."""

    def __init__(
        self,
        log_f: LogDensity,
        edges: Floats,
        tails: Interval,
        noise: LogDensity | float = 0,
        limits: Interval = WHOLE_LINE,
    ) -> None:
        panels = integrate(lambda u, _: log_f(u), edges[None], limits, tails=tails, noise=noise)
        self.log_total = panels.log_totals().item()
        if self.log_total == -np.inf:
            raise QuadratureError("The density is zero everywhere that it was evaluated.")
        super().__init__(panels, self.log_total)

    def nodes(self) -> Pair:
        """Return points and weights that average a smooth function over the distribution."""
        points = self.edges[:-1, None] + self._width[:, None] * _FRACTIONS
        weights = self._density * _WEIGHTS
        return points[weights > 0], weights[weights > 0]

    def cdf(self, u: Floats) -> Floats:
        """Return the fraction of the integral below each point."""
        return in_pieces(self._cdf, u)

    def _cdf(self, u: Floats) -> Floats:
        panel = self.edges[1:-1].searchsorted(u, side="right")
        basis = _basis(np.clip((u - self.edges[panel]) / self._width[panel], 0, 1))
        inside = np.clip(self._below[panel] + np.vecdot(basis, self._running[panel]), 0, 1)
        return np.where(u >= self.edges[-1], 1, np.where(u > self.edges[0], inside, 0))


def quantiles_of_rows(log_f: RowDensity, edges: Floats, levels: Floats) -> Pair:
    """Return central quantiles of a density for each row of ``edges``, and its log integral.

    ``levels`` has a row for each density.
    """

    def of_rows(rows: Integers) -> Pair:
        panels = integrate(lambda u, row: log_f(u, rows[row]), edges[rows], WHOLE_LINE)
        log_totals = panels.log_totals()
        running = _Cumulative(panels, log_totals[panels.row, None])
        targets = np.arange(len(rows))[:, None] + levels[rows]
        return running.ppf(targets.ravel()).reshape(targets.shape), log_totals

    return in_pieces(of_rows, np.arange(len(edges)), _ROW_COST)


def _basis(at: Floats) -> Floats:
    """Return the weights that interpolate a panel's values at each fraction of its width."""
    gaps = at[:, None] - _FRACTIONS
    gaps[np.abs(gaps) < 1e-300] = 1e-300
    terms = _BARYCENTRIC / gaps
    return terms / terms.sum(axis=1, keepdims=True)


@unwarned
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
