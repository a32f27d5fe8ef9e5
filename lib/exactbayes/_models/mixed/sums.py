"""The posterior of any weighted sum of a mixed model's variances, or quotient of two (Chapter 18).

Every variance, ratio and share is one of these. A quotient is a function of the ratios θ alone. A
sum is σ²(w·θ + r), where given θ, σ² is S over a chi-squared variable. Weights are listed by
term, with the residual's last.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import Floats, Integers, Interval, in_pieces, unwarned
from exactbayes._inputs.columns import read_weights
from exactbayes._integrate.coordinates import EXP, LOGISTIC
from exactbayes._integrate.grid import lattice
from exactbayes._models.mixed.algebra import MixedAlgebra, bracketed
from exactbayes._posteriors.mixture import log_chi_squared
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior, reaching_zero
from exactbayes._posteriors.students import log_sum

# The quantiles at which a density's first panels meet. The outer two leave out about 1e-13.
EDGE_LEVELS = special.ndtr(np.array([-7.3, -3, 0, 3, 7.3]))


def read_sum(weights: Any, names: Sequence[str]) -> Floats:
    """Read a sum of variances: None for the total, a name, several names, or a dict of weights."""
    if weights is None:
        return np.ones(len(names))
    weights = [weights] if isinstance(weights, str) else weights
    if isinstance(weights, list | tuple | set) and all(isinstance(w, str) for w in weights):
        weights = dict.fromkeys(weights, 1)
    result = read_weights(weights, names)
    if (result < 0).any():
        raise ValueError(
            "A variance's weight must not be negative. For a difference of variances, or any "
            "other function of them, use draws()."
        )
    return result


def written(weights: Floats, names: Sequence[str]) -> str:
    """Return a sum in words, in brackets if it has several terms."""
    terms = [f"{w:.4g} " * bool(w != 1) + name for w, name in zip(weights, names, strict=True) if w]
    return terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"


class Odds(NamedTuple):
    """A quotient R of two sums, which lies between ``low`` and ``high``.

    The sum ``above`` over the sum ``below`` is (R - low)/(high - R), or R - low if there is no
    upper bound. So at least one variance is only above, and one only below.
    """

    low: float
    high: float
    above: Floats
    below: Floats

    @classmethod
    @unwarned
    def of(cls, numerator: Floats, denominator: Floats) -> Self:
        """Find the bounds, which are reached where one variance is all that there is."""
        corners = numerator / denominator
        low = np.fmin.reduce(corners)
        high = np.fmax.reduce(corners)
        # Weights such as 0.1/0.3 and 1/3 give the same bound but for rounding.
        above = np.where(corners <= low * (1 + 1e-12), 0, numerator - low * denominator)
        below = np.where(corners >= high * (1 - 1e-12), 0, high * denominator - numerator)
        if not above.any():
            raise ValueError(
                f"The numerator is {low:g} times the denominator whatever the variances are, so "
                "there is nothing to estimate. Give them different weights."
            )
        return cls(low, high, above, denominator if high == np.inf else below)


def sum_posterior(algebra: MixedAlgebra, name: str, weights: Floats) -> Posterior:
    """Return the posterior of a weighted sum of the variances."""
    if not weights[:-1].any():
        return algebra.variance(name, weights[-1])
    residual = np.eye(len(weights))[-1]
    posterior = Numerical(
        name,
        **algebra.log_sum(weights)._asdict(),
        coordinate=EXP,
        scale=algebra.scaling.unit**2,
        tail_index=algebra.tail_indices(residual)[weights[:-1] > 0].min(),
    )
    if weights[-1]:
        return posterior
    # Its prior is that of its ratio to σ², where σ² has a typical value.
    unit = algebra.typical_variances[-1] * posterior.scale
    return reaching_zero(
        posterior, log_prior=partial(_log_prior, algebra, Odds(0, np.inf, weights, residual), unit)
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Quotient(Numerical):
    """The posterior of a quotient of the sums that have these two rows of ``weights``."""

    algebra: MixedAlgebra
    weights: Floats

    def likelihood_interval(self, confidence: float = 0.95) -> Interval:
        """Take in the interval of the model without any other term whose variance may be zero.

        A few levels can never show that they are all alike, so the posterior always gives them
        some variance. Where they are alike, the other terms' shares would come out too small.
        """
        ends = [*super().likelihood_interval(confidence)]
        algebra = self.algebra
        each = np.eye(len(algebra.terms) + 1)
        for term in np.flatnonzero(bracketed(algebra.terms).sum(axis=1) == 1).tolist():
            rest = np.delete(self.weights, term, axis=1)
            # The quotient must take in this term, and still be uncertain without it.
            if not self.weights[:, term].any() or np.linalg.matrix_rank(rest) < 2:
                continue
            ratio = quotient_posterior(algebra, self.name, each[term], each[-1])
            if ratio.likelihood_interval(confidence)[0] == 0:
                # A smaller model can be refused, as when its slope's origin is far from the data.
                with suppress(ValueError):
                    smaller = quotient_posterior(algebra.without(term), self.name, *rest)
                    ends += Numerical.likelihood_interval(smaller, confidence)
        return min(ends), max(ends)


def quotient_posterior(
    algebra: MixedAlgebra, name: str, numerator: Floats, denominator: Floats
) -> Quotient:
    """Return the posterior of one weighted sum of the variances over another."""
    odds = Odds.of(numerator, denominator)
    low, high, above, below = odds
    density = algebra.log_quotient(above, below)._asdict()
    weights = np.array([numerator, denominator])
    quotient = partial(Quotient, name, **density, loc=low, algebra=algebra, weights=weights)
    if high < np.inf:
        posterior = quotient(coordinate=LOGISTIC, scale=high - low)
    else:
        # The quotient is large if a variance that is only above is large, or all below are small.
        only_above = (above > 0) & (below == 0)
        tail_index = algebra.tail_indices(below)[only_above[:-1]].min(initial=np.inf)
        tail_index = min(tail_index, _power_at_zero(algebra, below) or np.inf)
        posterior = quotient(coordinate=EXP, tail_index=tail_index)
    return reaching_zero(posterior, log_prior=partial(_log_prior, algebra, odds, 1))


def _power_at_zero(algebra: MixedAlgebra, weights: Floats) -> float:
    """Return the m for which the prior probability that this sum is under x falls like xᵐ.

    Each variance adds one, and a half for each of its covariances, whose range shrinks with it.
    A sum that takes in the residual cannot be near zero, and is given no power.
    """
    powers = (bracketed(algebra.terms).sum(axis=1) + 1) / 2
    return 0 if weights[-1] else powers[weights[:-1] > 0].sum()


def _log_prior(algebra: MixedAlgebra, odds: Odds, unit: float, x: Floats) -> Floats:
    """Return about the log prior density of a quotient, for its likelihood interval (Chapter 13).

    The prior of a variance is flat in log(variance + c), where c is the sampling variance of one
    effect. That holds for each side of the odds, while the other has a typical value.
    """
    above = x / unit - odds.low
    below = odds.high - x if odds.high < np.inf else 1
    logs = np.zeros(np.shape(x))
    for side, weights, other, other_weights in (
        (above, odds.above, below, odds.below),
        (below, odds.below, above, odds.above),
    ):
        power = _power_at_zero(algebra, weights)
        offset = weights @ algebra.sampling_variances / (other_weights @ algebra.typical_variances)
        logs += special.xlogy(power - 1, side) - special.xlogy(power, side + offset * other)
    return logs


class SumDensity:
    """The log density of v = log σ² + y, where y = log(eᵗ + residual).

    Given the ratios, log σ² can be far narrower than the spacing of the grid. So y is summed over
    a finer lattice of its own, only as far from each v as log σ² can reach.

    Here t = log(w·θ), which is constant along a line of ratios; with one ratio, a line is a point.
    ``t`` has its value at each node, and ``fineness`` how many lines a lattice needs there for
    each unit of t. ``points`` takes values of t, and gives for every point on those lines the
    position of its line, the log of its part in the density of t, and log(S/df). The last lies
    between the two ``bounds``.
    """

    def __init__(
        self,
        algebra: MixedAlgebra,
        residual: float,
        t: Floats,
        fineness: Floats | float,
        bounds: Floats,
        points: Callable[[Floats], tuple[Integers, Floats, Floats]],
        tail_index: float = 0,
    ) -> None:
        grid = algebra.grid
        _, _, s, df = algebra.least_squares(grid)
        self._points = points
        self._residual = residual
        self._df = df
        y = np.log(residual + np.exp(t))
        # Where the terms are slight beside the residual, the lattice closes up of itself.
        fineness = fineness * np.minimum(np.exp(y - t), np.sqrt(df))
        self._step = 1 / np.hypot(fineness[grid.weights > 1e-7].max(), np.sqrt(df / 2 + 6) / 0.9)
        noise = np.log(df / 2 / special.gammainccinv(df / 2, EDGE_LEVELS))
        self.edges = grid.quantiles(y + 2 * np.log(s), EDGE_LEVELS) + noise
        # Far into its upper tail a sum says nothing of σ², which loses the degrees of freedom.
        largest = special.gammainccinv(df / 2 + 2, 1e-17)
        least = special.gammaincinv(max(df / 2 - tail_index, 0.5), 1e-17)
        self._reach = bounds + np.log(df / 2 / np.array([largest, least]))

    def __call__(self, v: Floats) -> Floats:
        flat = v.ravel()
        lowest = flat - self._reach[1]
        highest = flat - self._reach[0]
        y, t, log_spacing = self._lattice(lowest.min(), highest.max())
        starts, ends = y.searchsorted([lowest, highest])
        # A line is wanted if more of the windows start before it than end before it.
        opened = np.bincount(starts, minlength=len(y) + 1) - np.bincount(ends, minlength=len(y) + 1)
        wanted = np.flatnonzero(opened.cumsum())
        position, logs, log_s2 = self._points(t[wanted])
        line = wanted[position]
        # One more point, of no weight, fills out the windows that run past the last.
        logs = np.append(logs + log_spacing[line], -1e100)
        centres = np.append(y[line] + log_s2, flat.max())
        first, last = line.searchsorted([starts, ends])
        window = np.arange((last - first).max() + 1)

        def log_sums(which: Integers) -> Floats:
            near = np.minimum(first[which, None] + window, len(line))
            return log_sum(
                logs[near] + log_chi_squared(centres[near] - flat[which, None], self._df)
            )

        return in_pieces(log_sums, np.arange(v.size), 2 * len(window)).reshape(v.shape)

    def _lattice(self, low: float, high: float) -> tuple[Floats, Floats, Floats]:
        """Return values of y that cover this range, their t, and the log of their spacing in t."""
        if not self._residual:
            y = np.arange(low, high + self._step, self._step)
            return y, y, np.zeros(len(y))
        least = np.log(self._residual)
        rise, spacing = lattice(0, max(high - least, 1), self._step)
        t = least + np.log(np.expm1(rise))
        return least + rise, t, np.log(spacing) + least + rise - t
