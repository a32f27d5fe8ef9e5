"""Everything that a result asks of a model with two random terms (Chapter 18).

A quotient of two sums of the variances is constant along straight lines in (θ₁, θ₂). With t its log
and w a place on its line,

    p(t) = ∫ p(x₁, x₂) |∂(x₁, x₂)/∂(t, w)| dw.

That is a sum over a lattice, which for these smooth integrands is exact once its step is below the
peak's width.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator

from exactbayes._inputs.arrays import Floats, Integers, in_pieces, unwarned
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.grid import TABULATED, Grid
from exactbayes._integrate.polynomials import TabulatedLog, even_edges, interpolation, panel_points
from exactbayes._integrate.quadrature import LogDensity
from exactbayes._models.linear.algebra import Errors, GivenCoefficients, Random
from exactbayes._models.linear.least_squares import LinearPosterior
from exactbayes._models.mixed.algebra import (
    NEGLIGIBLE,
    Density,
    MixedAlgebra,
    first_infinite_moments,
)
from exactbayes._models.mixed.sums import EDGE_LEVELS, SumDensity
from exactbayes._models.mixed.two_terms.design import TwoTermDesign
from exactbayes._models.mixed.two_terms.least_squares import (
    Absorbed,
    Effects,
    read_response,
    regress,
)
from exactbayes._models.mixed.two_terms.plane import FURTHEST, NARROW, Plane

# Above this many levels, absorbing the first term is most of the work.
_MANY_LEVELS = 120
_WIDEST_STEP = 0.4
# The step of a finite difference, which need only give a lattice's spacing.
_NUDGE = 1e-4


class TwoTerms(MixedAlgebra):
    """The posterior under the restricted reference prior, on a plane of points (x₁, x₂)."""

    def __init__(self, design: Design, y: Floats, terms: Sequence[RandomTerm]) -> None:
        self.terms = terms
        self._design = TwoTermDesign(design, terms)
        self.df = self._design.df
        self.in_basis = self._design.in_basis
        self.scaling, self._columns, rough = read_response(self._design, y)
        self._plane = Plane(self._columns, rough)
        self._effects_cost = self._columns.cost
        self.grid = self._plane.grid

    def tail_indices(self, below: Floats) -> Floats:
        design = self._design
        other_is_below = below[design.order][::-1] > 0
        # A variance that contains the other drags it up too, unless that one happens to be small.
        return (design.ranks / 2 + design.contains * other_is_below)[design.order]

    def log_quotient(self, above: Floats, below: Floats) -> Density:
        lines = QuotientLines(self._plane, above, below)
        return _tabulated(lines.log_density, lines.edges())

    def log_sum(self, weights: Floats) -> Density:
        # The terms' part of the sum over σ² is a quotient, so it has lines of its own.
        lines = QuotientLines(self._plane, weights * [1, 1, 0], np.eye(3)[2])
        log_s2 = 2 * np.log(self.least_squares(self.grid).s)
        bounds = self.grid.quantiles(log_s2, np.array([1e-15, 1 - 1e-15]))
        fineness = lines.fineness(lines.pivots(np.zeros(1))[0], 1, 0)
        density = SumDensity(self, weights[2], lines.t, fineness, bounds, lines.points_and_s2)
        return _tabulated(density, density.edges)

    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        design = self._design
        in_basis = design.in_basis(rows)
        ranks = design.ranks[design.order]
        tail_index = first_infinite_moments(
            design.spans, ranks, design.in_orthonormal(rows), random
        )
        # A column that only the two terms together can fit is unsettled when both ratios grow.
        least = NEGLIGIBLE * np.abs(in_basis).max(axis=1, keepdims=True)
        jointly = (np.abs(in_basis[:, design.sum_only]) > least).any(axis=1)
        tail_index[jointly] = tail_index[jointly].clip(max=design.joint_rank)

        # A new level adds its whole variance, and a known one has a mean and a variance of its own.
        on_new = np.array([weights * (codes < 0) for codes, weights in random])
        of_new = np.exp(grid.nodes) @ on_new**2
        known = [(np.maximum(codes, 0), weights * (codes >= 0)) for codes, weights in random]
        # Known levels cost more eigendecompositions, which a coefficient must not wait for.
        if not any(weights.any() for _, weights in known):
            return GivenCoefficients(in_basis, 0, of_new, tail_index)
        on_data, of_known = self._effects.of_levels([known[j] for j in design.order])
        weights = in_basis - on_data[..., :-1]
        return GivenCoefficients(weights, on_data[..., -1], of_new + of_known, tail_index)

    def _draw_points(self, size: int, rng: Generator) -> Floats:
        return self._plane.draw(size, rng)

    def _parameters(self, points: Floats) -> Floats:
        return self._design.coordinates.ratios(*points.T)[self._design.order].T

    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> Floats:
        absorbed_first = Effects(self._columns, *points.T).of_all_levels(beta, errors)
        return np.hstack([absorbed_first[j] for j in self._design.order])

    def _batch_starts(self) -> Integers:
        """Take together the nodes that have the same x₁, and so share an eigendecomposition."""
        return np.flatnonzero(np.diff(self.grid.points[:, 0])) + 1

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self._columns, *self.grid.points.T)

    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        x = np.minimum(points, FURTHEST)
        if self._design.ranks[0] > _MANY_LEVELS:
            # The plane's own values of x₁ are then close enough together to interpolate between.
            edges = self._plane.edges[0], even_edges(x[:, 1].min(), x[:, 1].max() + 0.1, NARROW)
            _, table = self._plane.absorbed.products(panel_points(edges[1]).ravel())
            cost = table[..., 0, 0].size + table[0, 0].size

            def products_at(x1: Floats, x2: Floats) -> Floats:
                return np.tensordot(plane_interpolation(edges, x1, x2), table)

        else:
            cost = self._columns.first.size + self._design.p**2

            def products_at(x1: Floats, x2: Floats) -> Floats:
                distinct, which = np.unique(x1, return_inverse=True)
                absorbed = Absorbed(*(field[which] for field in self._columns.absorbed(distinct)))
                return absorbed.products(x2[:, None])[1][:, 0]

        factor, estimate, squares = in_pieces(lambda some: regress(products_at(*some.T)), x, cost)
        return LinearPosterior(estimate[..., 0], factor, np.sqrt(squares[:, 0] / self.df), self.df)


class QuotientLines:
    """The lines on which t, the log of the sum ``above`` over the sum ``below``, is constant.

    Of the three variances, one is only above, one only below, and the middle one may be in both. A
    line is followed by w, the log ratio of two of them. The third, the line's pivot, is the one
    that is alone on its side of the line's equation, and so can be solved for. The attribute ``t``
    has its value at each node of the plane's grid.
    """

    def __init__(self, plane: Plane, above: Floats, below: Floats, coarseness: float = 1) -> None:
        self._plane = plane
        self._above = above
        self._below = below
        self._coarseness = coarseness
        self._top = np.argmax(above * (below == 0))
        self._bottom = np.argmax(below * (above == 0))
        # The three positions are 0, 1 and 2.
        middle = 3 - self._top - self._bottom
        self._middle = above[middle], below[middle]
        # The pivot changes where the middle variance changes sides, and the density has a corner.
        self._corner = np.log([above[middle] / below[middle]] if all(self._middle) else [])
        # Variances are taken over σ², so the residual's log is a row of zeros.
        self._log_variances = np.pad(plane.grid.nodes.T, ((0, 1), (0, 0)))
        variances = np.exp(self._log_variances)
        self.t = np.log(above @ variances / (below @ variances))

    def edges(self) -> Floats:
        """Return rough quantiles of t, and any value at which its density has a corner."""
        edges = self._plane.grid.quantiles(self.t, EDGE_LEVELS)
        return np.union1d(edges, self._corner.clip(edges[0], edges[-1]))

    def points(self, t: Floats) -> tuple[Integers, Floats, Floats]:
        """Return the points of these lines that lie in the plane's box.

        For each there is the position of its line, the log of its part in the density of t, and a
        row with x₁ and x₂.
        """
        by_pivot = [self._points_with(pivot, t) for pivot in np.unique(self.pivots(t))]
        line, log_area, x = map(np.concatenate, zip(*by_pivot, strict=True))
        return line, log_area + self._plane.log_density(*x.T), x

    def log_density(self, t: Floats) -> Floats:
        """Return the log posterior density of t, less a constant."""
        # A heavy tail makes the density infinite at a corner, which is rounded off.
        for corner in self._corner:
            t = corner + np.copysign(np.hypot(t - corner, 1e-12), t - corner)
        line, logs, _ = self.points(t)
        return np.log(np.bincount(line, np.exp(logs), len(t)) + 1e-100)

    def points_and_s2(self, t: Floats) -> tuple[Integers, Floats, Floats]:
        """Return what `points` does, with log(S/df) in place of the coordinates."""
        line, logs, x = self.points(t)
        return line, logs, self._plane.log_s2(*x.T)

    def pivots(self, t: Floats) -> Integers:
        """Return which variance is solved for on each line."""
        return np.where(self._middle[0] > np.exp(t) * self._middle[1], self._bottom, self._top)

    def _along(self, pivot: int) -> Floats:
        """Return w at each node."""
        return np.subtract(*np.delete(self._log_variances, pivot, axis=0))

    @unwarned
    def fineness(self, pivot: int, in_t: float, in_w: float) -> Floats:
        """Return by how many of the plane's steps a unit move in t or in w shifts each node."""
        w = self._along(pivot)
        start = self._place(pivot, self.t, w)[:2]
        end = self._place(pivot, self.t + _NUDGE * in_t, w + _NUDGE * in_w)[:2]
        return np.hypot(*(np.subtract(end, start) / self._plane.steps[:, None])) / _NUDGE

    def _points_with(self, pivot: int, t: Floats) -> tuple[Integers, Floats, Floats]:
        """Return the line, the log area and (x₁, x₂) of each point whose line has this pivot."""
        # The values of w are as close as the plane's own nodes, wherever it has mass.
        has_mass = (self.pivots(self.t) == pivot) & (self._plane.grid.weights > 1e-7)
        fineness = np.nanmax(self.fineness(pivot, 0, 1)[has_mass], initial=1 / _WIDEST_STEP)
        step = self._coarseness / fineness
        at_nodes = self._along(pivot)
        w = np.arange(at_nodes.min(), at_nodes.max() + step, step)

        def in_box(lines: Integers) -> tuple[Integers, Floats, Floats]:
            x1, x2, slope = self._place(pivot, t[lines, None], w)
            inside = self._plane.holds(x1, x2)
            x = np.array([x1[inside], x2[inside]])
            # The Jacobian from (x₁, x₂) to the log ratios is Π(1 - exp(-x)).
            area = step * slope[inside] * np.expm1(-x).prod(axis=0)
            return lines.repeat(inside.sum(axis=1)), np.log(area), x.T

        return in_pieces(in_box, np.flatnonzero(self.pivots(t) == pivot), 2 * len(w))

    def _place(self, pivot: int, t: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
        """Return x₁, x₂ and the size of the slope in t of the log of the pivot's variance."""
        odds = np.exp(t)
        # The line's equation is Σ signed · variance = 0.
        signed = [a - odds * b for a, b in zip(self._above, self._below, strict=True)]
        one, other = (j for j in range(3) if j != pivot)
        variances = {one: np.exp(w), other: np.ones(1)}
        balance = signed[one] * variances[one] + signed[other]
        variances[pivot] = np.abs(balance / signed[pivot])
        below = sum(weight * variances[j] for j, weight in enumerate(self._below) if weight)
        design = self._plane.design
        ratios = np.broadcast_arrays(*(variances[j] / variances[2] for j in design.order))
        return *design.coordinates.of_ratios(*ratios), odds * below / np.abs(balance)


def _tabulated(log_density: LogDensity, edges: Floats) -> Density:
    """Hold as polynomials a log density that is costly, and is not known in its furthest tails."""
    table = TabulatedLog(log_density, edges)
    return Density(table, table.edges, TABULATED)


def plane_interpolation(edges: Sequence[Floats], x1: Floats, x2: Floats) -> Floats:
    """Return, for each point, its weights on a table of values at the points of these panels."""
    return interpolation(edges[0], x1)[:, :, None] * interpolation(edges[1], x2)[:, None]
