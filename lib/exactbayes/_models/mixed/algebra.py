"""What a result asks of any mixed model, and the parts of the answer that all of them share.

Given its variance parameters, a mixed model is a regression by generalised least squares
(Chapters 12, 18 and 20):

    b = (X'V⁻¹X)⁻¹X'V⁻¹y,    S = (y - Xb)'V⁻¹(y - Xb),    σ² = S/χ²,    β ~ N(b, σ²(X'V⁻¹X)⁻¹).

Variances are listed in the formula's order, with the residual's last.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from exactbayes._inputs.arrays import Booleans, Floats, Integers
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.grid import Grid
from exactbayes._integrate.quadrature import LogDensity, in_pieces
from exactbayes._models.linear.algebra import Draws, JointAlgebra, Random
from exactbayes._models.linear.least_squares import Factor, LinearPosterior, factorise
from exactbayes._posteriors.mixture import variance_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import Students

# A unit column with no more than this outside a span lies in it, but for rounding.
NEGLIGIBLE = 1e-8
# Each of some thousands of nodes holds a square matrix of this size.
_MOST_COEFFICIENTS = 100
# Gives independent errors of some shape, with a first axis for the points; zeros give a mean.
Errors = Callable[[Any], Floats]


class Scaling(NamedTuple):
    """y = centre + unit · (basis @ start + the response that is fitted).

    Taking out a first fit keeps large coefficients from cancelling afresh at every node.
    """

    centre: float
    unit: float
    start: Floats


class Density(NamedTuple):
    """A log density, first edges for its panels, and the error in any probability from it."""

    log_density: LogDensity
    edges: Floats
    accuracy: float = 0.0


class GivenCoefficients(NamedTuple):
    """Sums of coefficients and effects, once β, σ² and the ratios are given.

    Each is normal, with the mean ``constant + weights @ β`` for β in the basis, and the variance
    ``variance * σ²``. These have a first axis for the nodes, unless all the nodes agree.
    ``tail_index`` is the first moment of each sum that a large ratio makes infinite.
    """

    weights: Floats
    constant: Floats | float
    variance: Floats
    tail_index: Floats


class MixedAlgebra(JointAlgebra):
    """A design and a response, fitted in a basis for X and in a unit of their own.

    The nodes of its grid are the log of each term's ratio. A *point* fixes all the variance
    parameters, in whatever form suits the algebra, and an array of points has one to a row.
    """

    prior_name = "restricted reference"
    terms: Sequence[RandomTerm]
    scaling: Scaling
    df: float
    # Takes weights on the coefficients to weights on the basis.
    in_basis: Callable[[Floats], Floats]
    # How many points' effects may be found at once.
    _at_once: int

    @abstractmethod
    def log_sum(self, weights: Floats) -> Density:
        """Return the posterior of the log of a sum of the variances, in the unit squared."""

    @abstractmethod
    def log_quotient(self, above: Floats, below: Floats) -> Density:
        """Return the posterior of the log of one sum of the variances over another."""

    @abstractmethod
    def tail_indices(self, below: Floats) -> Floats:
        """Return the first infinite moment of each term's variance, over a sum of the others."""

    @abstractmethod
    def _points_of(self, grid: Grid) -> Floats:
        """Return the point at each node."""

    @abstractmethod
    def _draw_points(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw points from their posterior."""

    @abstractmethod
    def _parameters(self, points: Floats) -> Floats:
        """Return the ratios, and then any correlations, at each point."""

    @abstractmethod
    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        """Return the posterior of the basis's coefficients at each point."""

    @abstractmethod
    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> Sequence[Floats]:
        """Return each term's effects at each point, given β there and errors of variance σ²."""

    @abstractmethod
    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        """Return the law of ``rows @ β`` plus the weighted effects, at each node."""

    def least_squares(self, grid: Grid) -> LinearPosterior:
        """Return the posterior of the basis's coefficients at each node."""
        if grid not in self._fitted_grids:
            self._fitted_grids[grid] = self._least_squares_at(self._points_of(grid))
        return self._fitted_grids[grid]

    def students(self, grid: Grid, rows: Floats, random: Random, noise: bool) -> Students:
        """Average those normal laws over β and σ², which makes each a Student's t."""
        fit = self.least_squares(grid)
        weights, constant, variance, tail_index = self._given_coefficients(grid, rows, random)
        loc, length = fit.at(weights)
        unit = self.scaling.unit
        loc = unit * (loc + np.transpose(constant))
        scale = unit * fit.s * np.hypot(length, np.sqrt(variance.T + noise))
        return Students(self._origin(rows), loc, scale, self.df, tail_index)

    def contrasts(self, rows: Floats) -> LinearPosterior:
        """Return the joint posterior of ``rows @ β`` at each node of the grid."""
        fit = self.least_squares(self.grid)
        weights = self.in_basis(rows)
        estimate = self._origin(rows) + self.scaling.unit * fit.estimate @ weights.T
        return LinearPosterior(estimate, weights @ fit.factor, self.scaling.unit * fit.s, fit.df)

    def means(self) -> tuple[Floats, Sequence[Floats]]:
        points = self._points_of(self.grid)
        weights = self.grid.weights
        beta = self.least_squares(self.grid).estimate
        means = [np.zeros(len(term.levels)) for term in self.terms]
        for nodes in self._batches():
            by_term = self._effects_at(points[nodes], beta[nodes], np.zeros)
            for mean, effects in zip(means, by_term, strict=True):
                mean += self.scaling.unit * weights[nodes] @ effects
        return self._coefficients(weights @ beta), means

    def draws(self, size: int, rng: np.random.Generator, effects: bool) -> Draws:
        unit = self.scaling.unit
        points = self._draw_points(size, rng)
        beta, sigma = self._least_squares_at(points).draw(rng)

        def draw_effects(which: Integers) -> tuple[Floats, ...]:
            def errors(shape: Any) -> Floats:
                return (sigma[which] * rng.standard_normal(shape).T).T

            by_term = self._effects_at(points[which], beta[which], errors)
            return tuple(unit * each for each in by_term)

        drawn = in_pieces(draw_effects, np.arange(size), self._at_once) if effects else ()
        return Draws(self._parameters(points), (unit * sigma) ** 2, self._coefficients(beta), drawn)

    def residual_variance(self, name: str, weight: float) -> Posterior:
        """Return the posterior of a multiple of σ²."""
        return variance_mixture(name, self.grid, partial(self._log_s2, weight), self.df)

    @property
    def bracket_sizes(self) -> Integers:
        """For each term, how many terms share its bracket in the formula: two for (x|g)."""
        brackets = np.array([term.bracket for term in self.terms])
        return np.bincount(brackets)[brackets]

    @cached_property
    def typical_variances(self) -> Floats:
        """The variances at the middle of the grid, in the unit squared."""
        middle = self.grid.middle
        ratios = np.exp(self.grid.nodes[middle])
        return np.append(ratios, 1) * self.least_squares(self.grid).s[middle] ** 2

    @cached_property
    def sampling_variances(self) -> Floats:
        """About the error variance of one effect of each term, and zero for the residual.

        It is σ² over the effect's rows, and more for each other term that those rows cannot tell
        from it, as a batch's rows cannot tell its effect from those of its casks.
        """
        ratios = self.typical_variances / self.typical_variances[-1]
        sizes = [np.bincount(term.codes, term.weights**2) for term in self.terms]
        alone = np.array([size.mean() for size in sizes])
        errors = 1 / alone
        for own, other in permutations(range(len(sizes)), 2):
            meetings = effects_matrix(self.terms[own]).T @ effects_matrix(self.terms[other])
            shrinkage = ratios[other] / (1 + ratios[other] * sizes[other])
            left = alone[own] - (meetings**2 @ shrinkage).mean()
            # Nothing is left but rounding if the other term contains this one, and is huge.
            errors[own] += 1 / max(left, 1e-15 * alone[own]) - 1 / alone[own]
        # A correlated variance must leave room for its covariances, which holds it away from zero.
        # This allowance for that was chosen by simulation, so that a true zero is covered.
        errors *= self.bracket_sizes**2
        return np.append(errors, 0) * self.typical_variances[-1]

    @cached_property
    def _fitted_grids(self) -> dict[Grid, LinearPosterior]:
        return {}

    def _origin(self, rows: Floats) -> Floats:
        """Return the part of ``rows @ β`` that was taken out of the response."""
        centre, unit, start = self.scaling
        return centre * rows[:, 0] + unit * (self.in_basis(rows) @ start)

    def _batches(self) -> list[Integers]:
        """Divide the nodes into those whose effects are found at once."""
        return np.array_split(np.arange(len(self.grid)), math.ceil(len(self.grid) / self._at_once))

    def _coefficients(self, in_basis: Floats) -> Floats:
        """Return the coefficients of X in y's units, from those of the basis."""
        identity = np.eye(in_basis.shape[-1])
        return self._origin(identity) + self.scaling.unit * in_basis @ self.in_basis(identity).T

    def _log_s2(self, weight: float, grid: Grid) -> Floats:
        return 2 * np.log(self.least_squares(grid).s * self.scaling.unit) + np.log(weight)


class Span:
    """What a term's Z has in common with the orthonormal columns of X.

    ``shared`` holds the combinations of those columns that Z can fit. ``rank`` is the degrees of
    freedom that they leave to the term: the density of its ratio falls like θ^-(rank/2 + 1).
    """

    def __init__(self, term: RandomTerm, orthonormal: Floats) -> None:
        z = effects_matrix(term)
        sizes = np.bincount(term.codes, term.weights**2)
        self.level_means = reciprocal(sizes)[:, None] * (z.T @ orthonormal)
        self.outside = np.linalg.qr(orthonormal - z @ self.level_means, mode="r")
        self.shared, _ = null_and_rest(self.outside, np.eye(orthonormal.shape[1]))
        self.rank = np.count_nonzero(sizes) - self.shared.shape[1]
        if not self.rank:
            raise _confounded(term)

    def is_heavy(self, rows: Floats, codes: Integers, weights: Floats) -> Booleans:
        """Say which sums of coefficients and effects have a variance that grows with the ratio.

        As the ratio grows, the effects can trade places with the shared columns. A sum's variance
        grows too if such a trade would change it, or if it takes in a new level.
        """
        effect = weights[:, None] * self.level_means[codes]
        size = np.abs(rows).max(axis=1) + np.abs(effect).max(axis=1)
        changed = np.abs((rows - effect) @ self.shared) > NEGLIGIBLE * size[:, None]
        return changed.any(axis=1) | (codes < 0) & (weights != 0)


def shrunken(residuals: Floats, sizes: Any, ratio: Floats, errors: Errors) -> Floats:
    """Return the effects of levels of these sizes, given the mean residual of each.

    An effect keeps the share nθ/(1 + nθ) of its residual, and has the variance σ²θ/(1 + nθ).
    """
    variance = ratio / (1 + sizes * ratio)
    return sizes * variance * residuals + np.sqrt(variance) * errors(residuals.shape)


def orthonormal_basis(design: Design) -> Callable[[Floats], Floats]:
    """Return the map from rows of X to rows of orthonormal columns, for several random terms."""
    if len(design.names) > _MOST_COEFFICIENTS:
        raise ValueError(
            f"A model with these random terms may have at most {_MOST_COEFFICIENTS} coefficients, "
            f"and this has {len(design.names)}. Merge the rare levels of a category, or make it a "
            "random term."
        )
    return partial(_in_basis, factorise(design.matrix, design.names, design.intercept))


def _in_basis(factor: Factor, rows: Floats) -> Floats:
    return factor.standard(rows) @ factor.inverse


def correlated_pairs(terms: Sequence[RandomTerm]) -> Integers:
    """Return a row for each pair of terms that one bracket holds, the earlier first."""
    pairs = combinations(range(len(terms)), 2)
    together = [(i, j) for i, j in pairs if terms[i].bracket == terms[j].bracket]
    return np.array(together, dtype=np.intp).reshape(-1, 2)


def null_and_rest(matrix: Any, space: Floats) -> tuple[Floats, Floats]:
    """Split orthonormal columns into directions that the matrix sends to zero, and the others."""
    _, lengths, rotation = np.linalg.svd(matrix @ space)
    rank = np.count_nonzero(lengths > NEGLIGIBLE)
    return space @ rotation[rank:].T, space @ rotation[:rank].T


def effects_matrix(term: RandomTerm) -> sparse.csr_array:
    """Return the term's Z, which has a column for each level."""
    rows = len(term.codes)
    return sparse.csr_array(
        (term.weights, term.codes, np.arange(rows + 1)), (rows, len(term.levels))
    )


def reciprocal(values: NDArray[Any]) -> Floats:
    """Return one over each value, or zero for a level that holds no information."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


def _confounded(term: RandomTerm) -> ValueError:
    if not term.weights.any():
        return ValueError(f"The variable in the slope {term.name} is zero in every row. Drop it.")
    if len(term.levels) == 1:
        return ValueError(
            f"{term.name} has one level, so the data say nothing about its variance and the "
            "posterior is improper. Give more levels. Without the term, the conclusions would be "
            "about that one level alone."
        )
    return ValueError(
        f"{term.name} is confounded with the fixed effects: they can fit any difference between "
        "its levels, so the data say nothing about its variance and the posterior is improper. "
        "Drop the fixed effects that stand for its levels. Or drop the random term, and the "
        "conclusions will be about these levels alone."
    )


def inseparable(terms: Sequence[RandomTerm]) -> ValueError:
    """Refuse terms whose variances can trade places."""
    cause = (
        "a slope needs a variable that changes within a group, and no effect may be given twice"
        if any(term.slope for term in terms)
        else "once the fixed effects are allowed for, they divide the rows into the same groups"
    )
    return ValueError(
        f"{_listed(terms)} cannot be told apart: {cause}. Keep one of them, whose variance will "
        "then stand for the sum of theirs."
    )


def no_residual(terms: Sequence[RandomTerm]) -> ValueError:
    """Refuse terms that leave the residual no degrees of freedom."""
    finest = max(reversed(terms), key=lambda term: len(term.levels))
    return ValueError(
        f"There is no residual variation to spare: with the fixed effects, {_listed(terms)} can "
        "fit every row exactly, so their variances cannot be told from the residual's. Give more "
        f"rows for each level of {finest.grouping}. Drop the term for {finest.name} only if the "
        "residual may stand for both: it will no longer measure the error of one row alone."
    )


def exact_fit(terms: Sequence[RandomTerm]) -> ValueError:
    """Refuse a response that the terms fit perfectly."""
    return ValueError(
        f"There is no residual variation beyond rounding once the fixed effects, {_listed(terms)} "
        "are fitted, so the posterior is improper. Check that the response is not a group's mean, "
        "a repeated row, or computed from the other columns."
    )


def _listed(terms: Sequence[RandomTerm]) -> str:
    return " and ".join(term.name for term in terms)
