"""The posterior of a model with one random intercept, whose grid is a line (Chapters 10 and 12).

At a ratio θ, a group of n rows has its mean discounted by 1/(1 + nθ), and its deviations from that
mean count in full. So one pass over the rows gives generalised least squares at every θ: the normal
matrix A and the residual sum of squares S are both read from

    (X y)'V⁻¹(X y) = products of the deviations + Σ n (x̄ ȳ)'(x̄ ȳ) / (1 + nθ).

`GroupedDesign.log_factor` makes the posterior of θ from those.
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from exactbayes._inputs.arrays import EPSILON, Floats, Integers
from exactbayes._inputs.columns import standardise_response
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.coordinates import EXP
from exactbayes._integrate.grid import Grid, LineGrid, step_for
from exactbayes._integrate.quadrature import in_pieces
from exactbayes._models.g_prior import log_average_over_g
from exactbayes._models.linear.algebra import Random
from exactbayes._models.linear.least_squares import LinearPosterior, solve_each, split
from exactbayes._models.mixed.algebra import (
    Density,
    Errors,
    GivenCoefficients,
    MixedAlgebra,
    Scaling,
    shrunken,
)
from exactbayes._models.mixed.design import GroupedDesign, RatioPrior, RatioPriorChoice
from exactbayes._models.mixed.sums import Contours, SumDensity
from exactbayes._posteriors.numerical import Numerical

_VALUES_AT_ONCE = 1_000_000
# Panels widen as the tails become pure powers, out to where the mixtures can ignore them.
_LOWER_EDGES = np.array([48, 31, 18, 9, 3])
_UPPER_EDGES = np.array([12, 28, 60])
_EDGES_IN_BULK = 24


class GroupedFit:
    """A response, less a first fit, in the unit that makes S within groups equal to df.

    Groups of one size share a discount, so their products are summed once, and the cost of each
    ratio depends on the number of distinct sizes alone.
    """

    def __init__(self, design: GroupedDesign, y: Floats) -> None:
        self.design = design
        centre, spread, standard = standardise_response(y, design.intercept)
        means, deviations = split(standard, design.codes, design.sizes)
        # @ would wake NumPy's threads, which compete with SciPy's, still busy from the design.
        within = np.einsum("i,ij", deviations, design.within)
        deviations -= np.einsum("ij,j", design.within, within)
        remainder = np.sqrt(np.einsum("i,i", deviations, deviations))

        slopes = within / np.where(design.group_level, 1, design.within_length)
        rounding = EPSILON * np.sqrt(len(y)) * (2 * abs(centre) + 8 * spread)
        if remainder * spread <= rounding + spread * (design.rounding @ np.abs(slopes)):
            raise ValueError(
                "There is no residual variation within groups beyond rounding, so the posterior is "
                "improper. Check that y is not constant within groups, as a group's mean or a "
                "repeated row would be, or computed from the columns of X."
            )
        # A column that hardly varies within groups takes its first fit from their means.
        start = np.where(design.within_length > 1e-3, slopes, design.sizes * means @ design.means)
        unit = remainder / np.sqrt(design.prior.df)
        self.scaling = Scaling(centre, spread * unit, start / unit)
        self.means = (means - design.means @ start) / unit
        self._within = (within - design.within_length * start) / unit

        blocks = design.by_size(np.column_stack([design.means, self.means]))
        self._between = np.array([block[:, -1] @ block for block in blocks])
        self._at_once = 1 + _VALUES_AT_ONCE // (self._between.size + len(start) ** 2)

    def posterior(self, ratio: Floats) -> LinearPosterior:
        """Return the posterior of the coefficients at each of these ratios."""
        products = self._products(self.design.discounts(ratio))
        estimate, factor = solve_each(products[:, :-1, :-1], products[:, :-1, -1])
        _, log_s2 = self._log_det_and_s2(ratio, products)
        return LinearPosterior(estimate, factor, np.exp(log_s2 / 2), self.design.prior.df)

    def log_density(self, u: Floats, sign: int = 1, shift: float = 0) -> Floats:
        """Return the log posterior density of u = shift + sign · log θ, less a constant."""
        log_ratio = sign * (u - shift)
        return log_ratio + self.log_joint(self.design.prior, log_ratio)[0]

    def log_joint(self, prior: RatioPrior, u: Floats) -> tuple[Floats, Floats]:
        """Return the log of a prior for θ times its likelihood, and log(S/df), at u = log θ."""

        def piece(ratio: Floats) -> tuple[Floats, Floats]:
            discounts = self.design.discounts(ratio)
            log_det, log_s2 = self._log_det_and_s2(ratio, self._products(discounts))
            return self.design.log_factor(prior, ratio, discounts, log_det), log_s2

        both = in_pieces(piece, np.exp(u).ravel(), self._at_once)
        log_factor, log_s2 = np.reshape(both, (2, *u.shape))
        return log_factor - prior.df / 2 * log_s2, log_s2

    def edges(self) -> Floats:
        """Return panel edges in u that let no peak hide, for there can be several.

        Below ``low`` the density only rises, above ``high`` S has stopped falling, and between
        them no peak is narrower than about √(2/k), so a scan at a few times that finds them all.
        """
        design = self.design
        slopes = self._within / np.where(design.group_level, np.inf, design.within_length)
        between = self.means - design.means @ slopes
        low = -np.log(design.rows) - 1
        high = np.log1p(between @ between) + 1
        peak_widths = (high - low) * np.sqrt(len(design.sizes) / 2 + 2)
        u = np.linspace(low, high, int(peak_widths / 3.5) + 2)
        logs = self.log_density(u)
        # A point matters if it or a neighbour is within e⁻⁴² of the highest, which is rounding.
        matters = np.convolve(logs > logs.max() - 42, np.ones(3))[1:-1] > 0
        # A lower peak gets one edge, for the far tails.
        peaks = u[1:-1][(logs[1:-1] > logs[:-2]) & (logs[1:-1] > logs[2:]) & ~matters[1:-1]]
        stride = 1 + np.count_nonzero(matters) // _EDGES_IN_BULK
        reach = min(1 / design.tail_index, 10)
        above = high + np.array([3, 8, 16]) * reach**0.5
        return np.concatenate(
            [
                low - _LOWER_EDGES if matters[0] else [],
                [low, *peaks, high],
                u[matters][::-stride],
                [*above, *above[-1] + reach * _UPPER_EDGES] if matters[-1] else [],
            ]
        )

    def _products(self, discounts: Floats) -> Floats:
        """Return the weighted products of the columns of X and y, with that of y and y doubled.

        Doubling keeps the matrix positive definite when X leaves only rounding of y.
        """
        within = np.append(self.design.within_length * self._within, self._within @ self._within)
        with_y = discounts.T @ self._between + within
        products = np.empty((*with_y.shape, with_y.shape[1]))
        products[:, :-1, :-1] = self.design.information(discounts)
        products[:, -1] = products[:, :, -1] = with_y
        products[:, -1, -1] = 2 * with_y[:, -1] + 1e-300
        return products

    def _log_det_and_s2(self, ratio: Floats, products: Floats) -> tuple[Floats, Floats]:
        """Return log det A and log(S/df), which one Cholesky factor holds.

        The part of S that no coefficient can change is df, in this unit. ``excess`` is the rest.
        """
        df = self.design.prior.df
        total = products[:, -1, -1] / 2
        pivots = np.linalg.diagonal(np.linalg.cholesky(products))
        excess = pivots[:, -1] ** 2 - total
        # Where slopes within and between groups disagree, the first fit is poor at small ratios,
        # and S is a small difference of large sums. There the residuals themselves are summed.
        cancelled = np.flatnonzero(total > (df + excess) * (10 + 1e4 / df))
        if cancelled.size:
            from_residuals = partial(self._sum_of_residuals, ratio, products)
            at_once = 1 + _VALUES_AT_ONCE // len(self.means)
            excess[cancelled] = in_pieces(from_residuals, cancelled, at_once)
        return 2 * np.log(pivots[:, :-1]).sum(axis=1), np.log1p(excess / df)

    def _sum_of_residuals(self, ratio: Floats, products: Floats, which: Integers) -> Floats:
        design = self.design
        estimate, _ = solve_each(products[which, :-1, :-1], products[which, :-1, -1])
        within = self._within - design.within_length * estimate
        between = self.means - estimate @ design.means.T
        weighted = between / (1 / design.sizes + ratio[which, None])
        return np.vecdot(within, within) + np.vecdot(weighted, between)


class OneTerm(MixedAlgebra):
    """The posterior under any of Kang's priors, on a line whose points are values of θ."""

    def __init__(
        self, design: Design, y: Floats, terms: Sequence[RandomTerm], prior: RatioPriorChoice
    ) -> None:
        self.terms = terms
        self._design = GroupedDesign(design, terms[0].codes, prior)
        self.prior_name = self._design.prior.name
        self.df = self._design.prior.df
        self.in_basis = self._design.in_basis
        self._fit = GroupedFit(self._design, y)
        self.scaling = self._fit.scaling
        self._ratio = Numerical("ratio", self._fit.log_density, self._fit.edges(), EXP)
        self._at_once = 1 + _VALUES_AT_ONCE // len(terms[0].levels)

    @cached_property
    def grid(self) -> LineGrid:
        sizes = self._design.sizes
        least_detectable = -np.log(sizes.max())
        table = self._ratio.table
        tail_index = self._design.tail_index
        return LineGrid(self._fit.log_density, table, tail_index, len(sizes) / 2, least_detectable)

    def tail_indices(self, below: Floats) -> Floats:
        return np.array([self._design.tail_index])

    def log_quotient(self, above: Floats, below: Floats) -> Density:
        # It is a multiple of θ or of 1/θ.
        sign = 1 if above[0] else -1
        shift = np.log(above.sum() / below.sum())
        log_density = partial(self._fit.log_density, sign=sign, shift=shift)
        return Density(log_density, shift + sign * self._ratio.edges)

    def log_sum(self, weights: Floats) -> Density:
        shift = np.log(weights[0])
        tail_index = self._design.tail_index
        contours = Contours(
            t=self.grid.nodes[:, 0] + shift,
            log_s2=2 * np.log(self.least_squares(self.grid).s),
            fineness=1 / step_for(max(len(self._design.sizes) / 2, tail_index)),
            # S is least within groups, and greatest at a ratio of zero.
            bounds=np.append(0, self._fit.log_joint(self._design.prior, np.array([-700]))[1]),
            points=partial(self._contour_points, shift),
        )
        density = SumDensity(self.grid, contours, weights[1], self.df, tail_index)
        return Density(density, density.edges)

    def log_bayes_factor(self, scale: float) -> float:
        """Average the restricted likelihood over a proper prior for θ, relative to θ = 0."""
        rows = self._design.rows
        df = rows - len(self._design.group_level)
        # With no power of t, the joint density is the restricted likelihood itself.
        log_joint = partial(self._fit.log_joint, RatioPrior("flat", 0, rows / 2, 0.5, df))
        at_zero = log_joint(np.array([-np.inf]))[0].item()
        size = abs(at_zero) + len(self._design.sizes)
        return log_average_over_g(
            lambda u: log_joint(u)[0] - at_zero, scale, self._ratio.edges, size
        )

    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        ((codes, on_effect),) = random
        design = self._design
        ratio = np.exp(grid.nodes)
        on_known = on_effect * (codes >= 0)
        on_new = on_effect - on_known
        means = on_known[:, None] * design.means[codes]
        # What is left of the weights as θ grows, and the effect keeps all of the mean residual.
        # Adding the discounted part back to this keeps its digits when θ is huge.
        limit = design.without_rounding(design.in_basis(rows) - means, means)
        heavy = limit[:, design.group_level].any(axis=1) | (on_new != 0)
        tail_index = np.where(heavy, 2 * design.tail_index, np.inf)
        if not on_known.any():
            return GivenCoefficients(limit, 0, ratio * on_new**2, tail_index)
        sizes = design.sizes[codes]
        discount = 1 / (1 + sizes * ratio)
        return GivenCoefficients(
            weights=limit + discount[..., None] * means,
            constant=on_known * self._fit.means[codes] * sizes * ratio * discount,
            variance=ratio * (on_known**2 * discount + on_new**2),
            tail_index=tail_index,
        )

    def _points_of(self, grid: Grid) -> Floats:
        return np.exp(grid.nodes)

    def _draw_points(self, size: int, rng: np.random.Generator) -> Floats:
        # A tail that barely falls can give a ratio whose square would overflow.
        return np.minimum(self._ratio.rvs(size, rng=rng), 1e190)[:, None]

    def _parameters(self, points: Floats) -> Floats:
        return points

    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        return self._fit.posterior(points[:, 0])

    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> list[Floats]:
        residuals = self._fit.means - beta @ self._design.means.T
        return [shrunken(residuals, self._design.sizes, points, errors)]

    def _contour_points(self, shift: float, t: Floats) -> tuple[Integers, Floats, Floats]:
        u = t - shift
        log_joint, log_s2 = self._fit.log_joint(self._design.prior, u)
        return np.arange(len(t)), u + log_joint - self._ratio.table.log_total, log_s2
