"""One random effect for each group: a random intercept, or a study's own (Chapters 12 and 17).

If the effects have the variance θσ², the mean of n rows has the variance σ²(1/n + θ), and their
deviations from it count in full. So one pass over the rows serves every θ:

    (X y)'V⁻¹(X y) = products of the deviations + Σ (x̄ ȳ)'(x̄ ȳ) / (1/n + θ).

A study of variance v is a group of 1/v rows, with no deviations and with σ known.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from exactbayes._inputs.arrays import Booleans, Floats, Pair, in_pieces, unwarned
from exactbayes._integrate.grid import Grid, LineGrid
from exactbayes._integrate.polynomials import condensed
from exactbayes._models.linear.algebra import Algebra, Errors, GivenCoefficients, Random
from exactbayes._models.linear.least_squares import LinearPosterior
from exactbayes._posteriors.numerical import Numerical

# Sums of products may lose this factor of their accuracy at most.
WORST_CONDITION = 1e4
# Panels widen as the tails become pure powers, out to where the mixtures can ignore them.
_LOWER_EDGES = np.array([48, 31, 18, 9, 3])
_UPPER_EDGES = np.array([12, 28, 60])
_EDGES_IN_BULK = 24


class OneEffect(Algebra):
    """One effect for each group. A point is u = log θ, whose ``posterior`` a model supplies.

    ``means`` has a row of (X y) for each group, and ``within`` a few rows with the products of
    the deviations. Those leave out the part of S that no coefficient can change, which the unit
    makes equal to df. The density of u falls like exp(-tail_index u).

    The posterior must be given the method of a *copy* of the algebra. One of the algebra itself
    would make a cycle, and keep a large fit in memory after its last use.
    """

    posterior: Numerical
    tail_index: float
    # Marks the columns of the basis that are constant within every group.
    group_level: Booleans
    # Whether a few groups so outweigh the rest that sums of products would lose those.
    _too_unequal = False

    def __init__(self, sizes: NDArray[Any], means: Floats, within: Floats) -> None:
        self.sizes = sizes
        self.means = means
        self._within = within
        self._within_products = within.T @ within
        self._effects_cost = len(sizes)
        # With the heaviest rows first, a QR keeps its digits however unequal the weights are.
        self._heaviest_first = means[(-sizes).argsort()]
        columns = self._heaviest_first.T
        # Groups of one size are summed once, so a ratio costs no more for many groups than for few.
        # Many distinct sizes are condensed to a few dozen, whose counts need not be whole.
        self._variances, counts = np.unique(1 / sizes, return_counts=True)
        self._starts = starts = counts.cumsum() - counts
        logs, merged = condensed(np.log(self._variances))
        self._distinct_sizes = np.exp(-logs)
        self._counts = counts @ merged
        self._between = np.vstack(
            [np.add.reduceat(columns * column, starts, axis=1) @ merged for column in columns]
        )
        self._ratio_cost = sum(self._between.shape)

    @abstractmethod
    def log_density(self, u: Floats) -> Floats:
        """Return the log posterior density of u, less a constant."""

    @cached_property
    def grid(self) -> Grid:  # type: ignore[override]
        return LineGrid(
            self.posterior.continued_log_density,
            self.posterior.table,
            self.tail_index,
            len(self.sizes) / 2,
            self.sizes.max(),
        )

    def likelihood_parts(self, ratio: Floats) -> tuple[Floats, Floats, Floats]:
        """Return log det V, log det X'V⁻¹X and the excess of S over df, at each ratio."""
        squares = np.linalg.diagonal(self._triangles(ratio)) ** 2
        log_det_v = np.log1p(ratio[:, None] * self._distinct_sizes) @ self._counts
        return log_det_v, np.log(squares[:, :-1]).sum(axis=1), squares[:, -1]

    @unwarned
    def edges(self) -> Floats:
        """Return panel edges in u that let no peak hide, for there can be several.

        Below ``low`` the density only rises, above ``high`` S has stopped falling, and between
        them no peak is narrower than about √(2/k), so a scan at about that step finds them all.
        """
        # The groups' residuals from the fit within groups bound the θ that could explain them.
        slopes = self._within[:, -1] * reciprocal(self._within.diagonal())
        residuals = self.means @ np.append(-slopes, 1)
        low = -np.log(self.sizes.sum()) - 1
        high = np.log1p(residuals @ residuals) + 1
        step = 1.5 / np.sqrt(len(self.sizes) / 2 + 2)
        u = np.arange(low, high + step, step)
        logs = self.log_density(u)
        # A point matters if it or a neighbour is within e⁻⁴² of the highest, which is rounding.
        matters = np.convolve(logs > logs.max() - 42, np.ones(3))[1:-1] > 0
        # A lower peak gets one edge, for the far tails.
        peaks = u[1:-1][(logs[1:-1] > logs[:-2]) & (logs[1:-1] > logs[2:]) & ~matters[1:-1]]

        # The bulk gets some of the scan's points, and a tail that matters gets ever wider panels.
        stride = 1 + np.count_nonzero(matters) // _EDGES_IN_BULK
        reach = min(1 / self.tail_index, 10)
        above = u[-1] + np.array([3, 8, 16]) * reach**0.5
        return np.concatenate(
            [
                low - _LOWER_EDGES if matters[0] else [],
                [low, *peaks, u[-1]],
                u[matters][::-stride],
                [*above, *above[-1] + reach * _UPPER_EDGES] if matters[-1] else [],
            ]
        )

    def _without_rounding(self, rows: Floats, beside: Floats | float = 0) -> Floats:
        """Clear rounding from the group-level columns, where it would pass for a heavy tail."""
        size = np.maximum(np.abs(rows), np.abs(beside)).max(axis=1, keepdims=True)
        return np.where(self.group_level & (np.abs(rows) < 1e-10 * size), 0, rows)

    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        ((codes, on_effect),) = random
        ratio = np.exp(grid.nodes)
        on_known = on_effect * (codes >= 0)
        on_new = on_effect - on_known
        means = on_known[:, None] * self.means[codes, :-1]
        # What is left of the weights as θ grows, and the effect keeps all of the mean residual.
        # Adding the discounted part back to this keeps its digits when θ is huge.
        limit = self._without_rounding(self.in_basis(rows) - means, means)
        # A sum's variance grows with θ if it takes in a new group, or a group-level coefficient.
        heavy = limit[:, self.group_level].any(axis=1) | (on_new != 0)
        tail_index = np.where(heavy, 2 * self.tail_index, np.inf)
        if not on_known.any():
            return GivenCoefficients(limit, 0, ratio * on_new**2, tail_index)
        sizes = self.sizes[codes]
        discount = 1 / (1 + sizes * ratio)
        return GivenCoefficients(
            weights=limit + discount[..., None] * means,
            constant=on_known * self.means[codes, -1] * sizes * ratio * discount,
            variance=ratio * (on_known**2 * discount + on_new**2),
            tail_index=tail_index,
        )

    def _draw_points(self, size: int, rng: Generator) -> Floats:
        # A tail that barely falls can give a ratio whose square would overflow.
        return np.minimum(self.posterior.table.ppf(rng.random(size)), 437)[:, None]

    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        triangles = in_pieces(self._triangles, np.exp(points[:, 0]), self._ratio_cost)
        factor: Any = np.linalg.inv(triangles[:, :-1, :-1])
        estimate = np.vecdot(factor, triangles[:, None, :-1, -1])
        s = np.sqrt(1 + triangles[:, -1, -1] ** 2 / self.df)
        return LinearPosterior(estimate, factor, s, self.df)

    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> Floats:
        return shrunken(less_fit(beta) @ self.means.T, self.sizes, np.exp(points), errors)

    def _triangles(self, ratio: Floats) -> Floats:
        """Return the R of the weighted columns (X y), from their products if those will serve.

        The square of its last entry is the excess of S over df.
        """
        if self._too_unequal:
            return self._from_rows(ratio)
        between = 1 / (1 / self._distinct_sizes + ratio[:, None]) @ self._between.T
        products = between.reshape(-1, *self._within_products.shape)
        products += self._within_products
        total = products[:, -1, -1].copy()
        # Doubling y'V⁻¹y keeps the matrix positive definite when X leaves only rounding of y.
        products[:, -1, -1] += total + 1e-300
        triangles: Any = np.linalg.cholesky(products).mT
        excess = np.maximum(triangles[:, -1, -1] ** 2 - total, 0)
        triangles[:, -1, -1] = np.sqrt(excess)
        # Where the first fit is poor, as when slopes within and between groups disagree, S is a
        # small difference of large sums.
        lost = total > 10 * (excess + self.sizes.sum()) + WORST_CONDITION
        if lost.any():
            triangles[lost] = self._from_rows(ratio[lost])
        return triangles

    @cached_property
    def _fewest_rows(self) -> Pair:
        """Each row's 1/n, and the rows of the triangles that stand for the groups of each size."""
        by_size = np.split(self._heaviest_first, self._starts[1:])
        # Thousands of studies may each have a size of its own, and one row needs no QR.
        triangles: Any = [np.linalg.qr(m, mode="r") if len(m) > 1 else m for m in by_size]
        return self._variances.repeat([*map(len, triangles)]), np.vstack(triangles)

    def _from_rows(self, ratio: Floats) -> Any:
        """Return the same by QR, which is slower but squares nothing."""
        variances, rows = self._fewest_rows

        def at(ratio: Floats) -> Any:
            between = rows / np.sqrt(variances + ratio[:, None])[..., None]
            within = np.tile(self._within, (len(ratio), 1, 1))
            return np.linalg.qr(np.hstack([between, within]), mode="r")

        return in_pieces(at, ratio, rows.size)


def less_fit(beta: Floats) -> Floats:
    """Return each (-β, 1), which takes the columns (X y) to the residuals."""
    return np.column_stack([-beta, np.ones(len(beta))])


def shrunken(residuals: Floats, sizes: Any, ratio: Floats, errors: Errors) -> Floats:
    """Return the effects of levels of these sizes, given the mean residual of each.

    An effect keeps the share nθ/(1 + nθ) of its residual, and has the variance σ²θ/(1 + nθ).
    """
    variance = ratio / (1 + sizes * ratio)
    return sizes * variance * residuals + np.sqrt(variance) * errors(residuals.shape)


def reciprocal(values: NDArray[Any]) -> Floats:
    """Return one over each value, or zero for a level that holds no information."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
