"""The one linear model: whatever its random terms, a regression once their variances are given.

With rows of covariance σ²V, generalised least squares gives (Chapters 8, 12 and 18)

    b = (X'V⁻¹X)⁻¹X'V⁻¹y,    S = (y - Xb)'V⁻¹(y - Xb),    σ² = S/χ²,    β ~ N(b, σ²(X'V⁻¹X)⁻¹).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg

from exactbayes._inputs.arrays import Floats, Integers, in_pieces
from exactbayes._integrate.grid import POINT, Grid
from exactbayes._models.linear.least_squares import Factor, LinearPosterior, lengths
from exactbayes._posteriors.mixture import variance_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import Averages

# For each random term, each quantity's level (-1 for a new one) and its weight on that effect.
Random = Sequence[tuple[Integers, Floats]]
# Gives independent errors of some shape, with a first axis for the points; zeros give a mean.
Errors = Callable[[Any], Floats]


class Scaling(NamedTuple):
    """y = centre + unit · (basis @ start + the response that is fitted).

    Taking out the first fit ``start`` keeps large coefficients from cancelling at every node.
    """

    centre: float
    unit: float
    start: Floats


class GivenCoefficients(NamedTuple):
    """Sums of coefficients and effects, once β, σ² and the ratios are given.

    Each is normal, with the mean ``constant + weights @ β`` for β in the basis, and the variance
    ``variance * σ²``. These have a first axis for the nodes, unless all the nodes agree.
    ``tail_index`` is the first moment of each sum that a large ratio makes infinite.
    """

    weights: Floats
    constant: Floats | float
    variance: Floats
    tail_index: Any


class Algebra(ABC):
    """A design and a response, fitted in a basis for X and in a unit of their own.

    A *point* fixes all the variance parameters, in whatever form suits the algebra. An array of
    points has one to a row. With no random terms a point is empty, and the grid is one node.

    `least_squares` and the private hooks work in that basis and unit. `students`, `contrasts`,
    `variance`, `fitted` and `draws` put their results back in the reader's.
    """

    grid: Grid = POINT
    scaling: Scaling
    df: float
    # Takes weights on the coefficients to weights on the basis.
    in_basis: Callable[[Floats], Floats]
    # How many numbers it takes to find the effects at one point.
    _effects_cost = 0

    def _draw_points(self, size: int, rng: Generator) -> Floats:
        """Draw points from their posterior."""
        return np.empty((size, 0))

    def _parameters(self, points: Floats) -> Floats:
        """Return the ratios, and then any correlations, at each point."""
        return np.exp(points)

    @abstractmethod
    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        """Return the posterior of the basis's coefficients at each point."""

    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> Floats:
        """Return a row of every term's effects at each point, given β and errors of variance σ²."""
        raise NotImplementedError

    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        """Return the law of ``rows @ β`` plus the weighted effects, at each node."""
        return GivenCoefficients(self.in_basis(rows), 0, np.zeros(1), np.inf)

    def least_squares(self, grid: Grid) -> LinearPosterior:
        """Return the posterior of the basis's coefficients at each node."""
        if grid not in self._fitted_grids:
            self._fitted_grids[grid] = self._least_squares_at(grid.points)
        return self._fitted_grids[grid]

    def students(self, grid: Grid, rows: Floats, random: Random, noise: bool) -> Averages:
        """Return ``rows @ β`` plus the weighted effects, plus a new residual if ``noise``.

        Averaged over β and σ², each of their normal laws becomes a Student's t.
        """
        weights, constant, variance, tail_index = self._given_coefficients(grid, rows, random)
        estimate, factor, s, df = self.least_squares(grid).of(weights)
        unit = self.scaling.unit
        loc = unit * (estimate + constant).T
        scale = unit * s * np.hypot(lengths(factor), np.sqrt(variance + noise)).T
        return Averages(grid, self._origin(rows), loc, scale, df, tail_index)

    def contrasts(self, rows: Floats) -> LinearPosterior:
        """Return the joint posterior of ``rows @ β`` at each node of the grid."""
        estimate, factor, s, df = self.least_squares(self.grid).of(self.in_basis(rows))
        unit = self.scaling.unit
        return LinearPosterior(self._origin(rows) + unit * estimate, factor, unit * s, df)

    def variance(self, name: str = "residual variance", weight: float = 1) -> Posterior:
        """Return the posterior of a multiple of σ²."""
        return variance_mixture(name, self.grid, self._residual_scale, self.df, weight)

    def fitted(self, matrix: Floats) -> Floats:
        """Return the posterior mean of each row observed, less the centre of y."""
        _, unit, start = self.scaling
        beta = start + self.grid.weights @ self.least_squares(self.grid).estimate
        return unit * (self.in_basis(matrix) @ beta)

    def draws(self, size: int, rng: Generator, effects: bool) -> Floats:
        """Return a row for each draw: β, σ, any ratios and correlations, and effects if asked."""
        _, unit, start = self.scaling
        each = np.eye(len(start))
        origin = self._origin(each)
        from_basis = unit * self.in_basis(each).T

        def at(points: Floats) -> Floats:
            beta, sigma = self._least_squares_at(points).draw(rng, len(points))

            def errors(shape: Any) -> Floats:
                return (sigma * rng.standard_normal(shape).T).T

            columns = [origin + beta @ from_basis, unit * sigma, self._parameters(points)]
            if effects:
                columns.append(unit * self._effects_at(points, beta, errors))
            return np.column_stack(columns)

        points = self._draw_points(size, rng)
        # Each point but an empty one has a factor of its own.
        return in_pieces(at, points, 1 + points.shape[1] * each.size + effects * self._effects_cost)

    @cached_property
    def _fitted_grids(self) -> dict[Grid, LinearPosterior]:
        return {}

    def _residual_scale(self, grid: Grid) -> Floats:
        return self.scaling.unit * self.least_squares(grid).s

    def _origin(self, rows: Floats) -> Floats:
        """Return the part of ``rows @ β`` that was taken out of the response."""
        centre, unit, start = self.scaling
        return centre * rows[:, 0] + unit * (self.in_basis(rows) @ start)


class LeastSquares(Algebra):
    """A fit with no random terms, from the factor of X with y as a last column."""

    def __init__(self, factor: Factor, df: float) -> None:
        self.factor = factor
        self.df = df
        self.in_basis = factor.standard
        self.scaling = Scaling(factor.shift[-1], factor.scale[-1], np.zeros(len(factor.scale) - 1))

    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        *_, triangle, inverse = self.factor
        estimate = linalg.solve_triangular(triangle[:-1, :-1], triangle[:-1, -1])
        s = abs(triangle[-1, -1:]) / self.df**0.5
        return LinearPosterior(estimate[None], inverse[None, :-1, :-1], s, self.df)


def new_level(count: int, weight: float = 0) -> tuple[Integers, Floats]:
    """Return a term's part in quantities that give a new level this weight, by default none."""
    return np.full(count, -1), np.full(count, weight)
