"""Student's t (Chapters 6 and 8), and the one evaluator of its average over the nodes of a grid.

With weights wⱼ, P(X ≤ x) = Σ wⱼ T((x - locⱼ)/scaleⱼ), where T is the distribution function of t
(Chapter 12).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import Booleans, Floats, Integers, in_pieces, unwarned
from exactbayes._inputs.columns import require_representable
from exactbayes._integrate.coordinates import log_cosh
from exactbayes._integrate.grid import Grid
from exactbayes._integrate.quadrature import find_roots
from exactbayes._posteriors.distribution import Distribution
from exactbayes._posteriors.posterior import Posterior


@dataclass(frozen=True, repr=False, eq=False)
class StudentT(Posterior):
    """``loc + scale * t``, which is normal if ``df`` is infinite."""

    name: str
    df: float
    loc: float
    scale: float

    def __post_init__(self) -> None:
        require_representable(self.name, self.loc, self.scale)

    @property
    def tail_index(self) -> float:  # type: ignore[override]
        return self.df

    def mean(self) -> float:
        return self.loc if self.df > 1 else np.inf

    def std(self) -> float:
        return self.scale / (1 - 2 / self.df) ** 0.5 if self.df > 2 else super().std()

    def mode(self) -> float:
        return self.loc

    def highest_density_region(self, mass: float) -> list:
        return [self.interval(mass)]

    def _logpdf(self, x: Floats) -> Floats:
        return log_student((x - self.loc) / self.scale, self.df) - np.log(self.scale)

    def _tail(self, x: Floats, side: int) -> Floats:
        df = self.df
        t = side * (x - self.loc) / self.scale
        # Where t² would overflow, the tail has long been a power law.
        log_power_law = df * np.log(np.sqrt(df) / -t) - special.betaln(df / 2, 0.5)
        return np.where((t < -1e100) & (df < 4), np.exp(log_power_law) / df, special.stdtr(df, t))

    def _quantile(self, q: Floats, side: int) -> Floats:
        return self.loc + side * self.scale * t_quantile(self.df, q)


def log_student(t: Floats, df: float) -> Floats:
    """Return the log density of Student's t."""
    if df == np.inf:
        return -(t * t + np.log(2 * np.pi)) / 2
    return -(df + 1) / 2 * np.log1p(t * t / df) - (np.log(df) / 2 + special.betaln(df / 2, 0.5))


@unwarned
def t_quantile(df: float, q: Any) -> Any:
    """Return the quantile of Student's t, which SciPy's gets wrong in the far tails."""
    tail = np.minimum(q, 1 - q)
    size = special.stdtrit(df, tail)
    if np.count_nonzero(far := (tail < 1e-15) & (df < np.inf)):
        # The odds t²/df are those of a beta variable. Once they are vast, the tail is a power law.
        share = special.betainccinv(0.5, df / 2, 2 * tail)
        odds = share / special.betaincinv(df / 2, 0.5, 2 * tail)
        log_root = -(np.log(df * tail) + special.betaln(df / 2, 0.5)) / df
        root = np.where(log_root > 20, np.exp(log_root), odds**0.5)
        size = np.where(far, np.sqrt(df) * root, size)
    return np.copysign(np.where(tail == 0, np.inf, size), q - 0.5)


class Averages:
    """Quantities that are ``origin + loc + scale * t``, with a row each and a column for each node.

    With infinite ``df`` they are normal. ``tail_index`` is the order of the first moment that the
    grid's tail makes infinite, which it does only if the scale grows like the root of a ratio.

    Each average over the grid is held as ``origin + unit * v``, for a v of about unit scale. A unit
    of zero marks a quantity that is known exactly, as a line is where it has no intercept.
    """

    def __init__(
        self, grid: Grid, origin: Floats, loc: Floats, scale: Floats, df: float, tail_index: Any
    ) -> None:
        self.grid = grid
        self.df = df
        centre = loc[:, grid.middle]
        self.origin = origin + centre
        self.unit = scale[:, grid.middle]
        self._exact = self.unit == 0
        # An exact quantity is given a unit and a scale of one, so that nothing is divided by zero.
        divisor = (self.unit + self._exact)[:, None]
        self.loc = (loc - centre[:, None]) / divisor
        self.scale = scale / divisor + self._exact[:, None]
        self._heavy = tail_index < np.inf
        self.tail_index = np.minimum(np.full(len(centre), self.df), tail_index)

    def log_density_of_v(self, v: Floats) -> Floats:
        """Return the log density at a column of v: one for each quantity, or many for just one."""
        logs = log_student((v - self.loc) / self.scale, self.df)
        return log_sum(logs + (self.grid.log_weights - np.log(self.scale)))

    def log_density_of_u(self, u: Floats) -> Floats:
        """Return the same for u = arsinh v, in which the tails are short."""
        return self.log_density_of_v(np.sinh(u)) + log_cosh(u[:, 0])

    def logpdf(self, x: Floats) -> Floats:
        logs = self.log_density_of_v(self._to_v(x)) - np.log(self.unit)
        return np.where(self._exact, np.where(x == self.origin, np.inf, -np.inf), logs)

    def tail(self, x: Floats, side: int) -> Floats:
        t = side * (self._to_v(x) - self.loc) / self.scale
        return np.minimum(special.stdtr(self.df, t) @ self.grid.weights, 1)

    def quantile(self, q: Floats, side: int) -> Floats:
        # SciPy's quantile is slow, and the points of a band usually share one q.
        v = np.full(q.shape, side * t_quantile(self.df, q[0] if (q == q[0]).all() else q))
        if len(self.grid) > 1 and (rows := np.flatnonzero(np.isfinite(v) & ~self._exact)).size:
            # Each is sought from its nearer end, where a small probability keeps its digits.
            sign = np.where(q < 0.5, side, -side)[rows]
            tail = np.minimum(q, 1 - q)[rows]
            v[rows] = sign * self._lower_quantile(rows, sign, tail, sign * v[rows])
        return self.origin + self.unit * np.where(self._exact, 0, v)

    # These two ignore the values that `_Row` passes to every method.
    def mean(self, _: Any = None) -> Floats:
        mean = self.origin + self.unit * self.grid.average(self.loc)
        return np.where((self.tail_index > 1) | self._exact, mean, np.inf)

    @unwarned
    def std(self, _: Any = None) -> Floats:
        average = self.grid.average
        between = average((self.loc - average(self.loc)[:, None]) ** 2)
        within = np.where(self._heavy, average(self.scale**2, growth=1), average(self.scale**2))
        spread = self.unit * np.sqrt(between + within / (1 - 2 / self.df))
        cases = [self._exact, self.tail_index > 2, self.tail_index > 1]
        return np.select(cases, [0, spread, np.inf], np.nan)

    def _to_v(self, x: Floats) -> Floats:
        v = np.where(self._exact & (x == self.origin), np.inf, (x - self.origin) / self.unit)
        return v[:, None]

    def _lower_quantile(self, rows: Integers, sign: Floats, tail: Floats, t: Floats) -> Floats:
        """Solve for the log of the tail against arsinh v, which is nearly a straight line."""
        # The error that a quantile may have, in units of the scale, beside the grid's own.
        accuracy = self.grid.accuracy
        error = max(accuracy / 5, 3e-7) if accuracy else 1e-9
        # The quick formula serves if its error, 0.25/df⁴, is within that, but not in a far tail.
        nearly_normal = 0.25 < error * self.df**4 < np.inf and tail.min() > 1e-4
        cdf = _nearly_normal_cdf if nearly_normal else special.stdtr
        used = self.grid.weights > error * tail.min() / 100
        weights = self.grid.weights[used]
        loc = sign[:, None] * self.loc[rows][:, used]
        scale = self.scale[rows][:, used]

        def excess_and_slope(x: Floats) -> tuple:
            standard = (np.sinh(x)[:, None] - loc) / scale
            below = cdf(self.df, standard) @ weights
            density = (np.exp(log_student(standard, self.df)) / scale) @ weights
            return np.log(below / tail), density * np.cosh(x) / below

        start = np.arcsinh(loc + scale * t[:, None]) @ weights
        return np.sinh(find_roots(excess_and_slope, start, atol=np.sqrt(error / 2), rtol=0))


# Gives the quantities at some positions, on any grid.
Components = Callable[[Grid, Integers], Averages]


class FarTails(Distribution):
    """The one rule for far tails: what is under a grid's floor is found on a deeper grid.

    It is a mixin, and goes before the class whose three methods it corrects.
    """

    grid: Grid

    def _deeper(self, far: Booleans) -> Distribution:
        """Return the same law on the deeper grid, for the values that are marked."""
        raise NotImplementedError

    def _logpdf(self, x: Floats) -> Floats:
        logs = super()._logpdf(x)  # type: ignore[safe-super]
        if self.grid.floor and (far := self._is_far(np.exp(logs) * self._bulk[1], x)).any():
            logs[far] = self._deeper(far)._logpdf(x[far])
        return logs

    def _tail(self, x: Floats, side: int) -> Floats:
        tail = super()._tail(x, side)  # type: ignore[safe-super]
        if (far := self._is_far(tail, x)).any():
            tail[far] = self._deeper(far)._tail(x[far], side)
        return tail

    def _quantile(self, q: Floats, side: int) -> Floats:
        x = super()._quantile(q, side)  # type: ignore[safe-super]
        if (far := (q > 0) & (q < self.grid.floor)).any():
            x[far] = self._deeper(far)._quantile(q[far], side)
        return x

    def _is_far(self, probability: Floats, x: Floats) -> Booleans:
        small = probability < self.grid.floor
        return small & self._inside(x) if small.any() else small


@dataclass(frozen=True, repr=False, eq=False)
class _Row(Distribution):
    """The quantities at some positions, along the last axis, worked through a piece at a time."""

    grid: Grid
    components: Components
    positions: Integers
    _dimensions = 1

    @property
    def accuracy(self) -> float:  # type: ignore[override]
        return self.grid.accuracy

    def mean(self) -> Floats:
        return self._each(Averages.mean, self.positions)

    def std(self) -> Floats:
        return self._each(Averages.std, self.positions)

    def _arranged(self, values: Floats) -> tuple[Floats, tuple[int, ...]]:
        count = len(self.positions)
        if values.shape[-1:] not in ((), (1,), (count,)):
            raise ValueError(
                f"Give one value, or one for each of {count} points, not {values.shape[-1]}."
            )
        shape = (*values.shape[:-1], count)
        return np.broadcast_to(values, shape), shape

    def _logpdf(self, x: Floats) -> Floats:
        return self._each(Averages.logpdf, x)

    def _tail(self, x: Floats, side: int) -> Floats:
        return self._each(Averages.tail, x, side)

    def _quantile(self, q: Floats, side: int) -> Floats:
        return self._each(Averages.quantile, q, side)

    @unwarned
    def _each(self, method: Callable, values: Any, *side: int) -> Floats:
        if not values.size:
            return np.empty(values.shape)
        table = values.reshape(-1, len(self.positions))

        def piece(which: Integers) -> Floats:
            averages = self.components(self.grid, self.positions[which])
            return np.transpose([method(averages, row, *side) for row in table[:, which]])

        found = in_pieces(piece, np.arange(len(self.positions)), 4 * len(self.grid))
        return found.T.reshape(values.shape)


class StudentMixtures(FarTails, _Row):
    """Many averages over one grid, each evaluated by its sum. That is quickest for a few values."""

    def _deeper(self, far: Booleans) -> Distribution:
        positions = np.broadcast_to(self.positions, far.shape)[far]
        return replace(self, grid=self.grid.deeper, positions=positions)


def log_sum(logs: Floats) -> Floats:
    """Return the log of the sum of the exponentials along the last axis."""
    peak = logs.max(axis=-1)
    # exp is slow where it underflows, and fmax also mends the NaN of a row that is all -inf.
    return peak + np.log(np.exp(np.fmax(logs - peak[..., None], -100)).sum(axis=-1))


def _nearly_normal_cdf(df: float, t: Floats) -> Floats:
    """Return T(t) ten times as fast as SciPy does, with an error in t of 0.25/df⁴ at 2.5%."""
    square = (df - 0.5) * np.log1p(t * t / df)
    return special.ndtr(np.copysign(np.sqrt(square), t) * (1 + (square + 3) / 48 / (df - 0.5) ** 2))
