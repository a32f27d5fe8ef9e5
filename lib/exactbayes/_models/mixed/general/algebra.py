"""Everything that a result asks of a model with any random terms (Chapter 20).

Given the variance parameters, a coefficient or a prediction is Student's t, so its posterior is a
mixture over the weighted points. A variance or a correlation has a value at each point, and its
density is the log-spline that fits those values.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.random import Generator

from exactbayes._inputs.arrays import Floats, in_pieces
from exactbayes._inputs.columns import standardise_response
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.coordinates import TANH
from exactbayes._integrate.grid import Grid
from exactbayes._models.linear.algebra import Errors, GivenCoefficients, Random, Scaling
from exactbayes._models.linear.least_squares import LinearPosterior
from exactbayes._models.mixed.algebra import (
    NEGLIGIBLE,
    Density,
    MixedAlgebra,
    Span,
    correlated_pairs,
    exact_fit,
    first_infinite_moments,
    inseparable,
    no_residual,
    orthonormal_basis,
)
from exactbayes._models.mixed.general.blocks import Blocks
from exactbayes._models.mixed.general.rule import (
    MOST_PARAMETERS,
    Rule,
    heavy_tailed,
    lattice_error,
    log_spline,
)
from exactbayes._posteriors.mixture import log_chi_squared
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior


class GeneralTerms(MixedAlgebra):
    """The posterior under the restricted reference prior, as weighted points.

    A point is a root Λ of the covariance of the effects over σ², as `Blocks` takes it.
    """

    def __init__(self, design: Design, y: Floats, terms: Sequence[RandomTerm]) -> None:
        self.terms = terms
        correlations = len(correlated_pairs(terms))
        if len(terms) + correlations > MOST_PARAMETERS:
            raise ValueError(
                f"These random terms have {len(terms)} variances and {correlations} correlations, "
                f"and at most {MOST_PARAMETERS} in all can be integrated. The whole model needs a "
                "sampler, or lme4. For a category h, (1|g) + (1|g:h) often serves. A smaller model "
                "has a cost: (x||g) sets a correlation to zero, which makes the answer depend on "
                "the origin of x, and a term that is dropped is taken for noise, which makes "
                "intervals too narrow."
            )

        # Make X orthonormal, take its fit out of y, and cut the rows into blocks.
        self.in_basis = orthonormal_basis(design).in_basis
        basis = self.in_basis(design.matrix)
        self._spans = [Span(term, basis) for term in terms]
        centre, spread, standard = standardise_response(y, design.intercept)
        start = standard @ basis
        self.scaling = Scaling(centre, spread, start)
        self._blocks = Blocks(terms, np.column_stack([basis, standard - basis @ start]))
        self.df = self._blocks.df
        self._effects_cost = self._blocks.cost
        self._tail_indices = self._find_tail_indices(basis)
        self._check_propriety()

        # A variance uses all the points, and a mixture only the first few that have any weight.
        self._rule = rule = Rule(self._blocks)
        self._points = rule.points
        nodes = np.flatnonzero(rule.weights[: rule.node_count] > 1e-10 / len(rule.weights))
        roots = rule.points.roots[nodes]
        log_ratios = np.log(self._ratios(roots))
        self.grid = Grid(log_ratios, rule.points.log_weights[nodes], rule.node_accuracy, roots)

    def tail_indices(self, below: Floats) -> Floats:
        return self._tail_indices

    def log_sum(self, weights: Floats) -> Density:
        # The lattice's spare coordinate gives each point a few values of log(χ²/df), and so of σ².
        standard, log_slopes = heavy_tailed((self._points.spare[:, None] + np.arange(4)) / 4)
        z = 1.5 * np.sqrt(2 / self.df) * standard
        log_factor = log_slopes + log_chi_squared(z.clip(max=50), self.df)
        values = np.log(self._relative @ weights * self._points.s**2)[:, None] - z
        return self._smoothed(values.ravel(), log_factor)

    def log_quotient(self, above: Floats, below: Floats) -> Density:
        return self._smoothed(np.log(self._relative @ above / (self._relative @ below)))

    def correlation(self, name: str, pair: int) -> Posterior:
        """Return the posterior of the correlation of this pair of terms."""
        density = self._smoothed(self._fisher_z(self._points.roots)[:, pair])
        return Numerical(f"{name} correlation", **density._asdict(), coordinate=TANH)

    def _given_coefficients(self, grid: Grid, rows: Floats, random: Random) -> GivenCoefficients:
        in_basis = self.in_basis(rows)
        on_data, variance = self._blocks.predict(random, grid.points)
        tail_index = first_infinite_moments(self._spans, 2 * self._tail_indices, in_basis, random)
        weights = in_basis - on_data[..., :-1]
        return GivenCoefficients(weights, on_data[..., -1], variance, tail_index)

    def _draw_points(self, size: int, rng: Generator) -> Floats:
        return rng.choice(self._points.roots, size, p=self._rule.weights)

    def _parameters(self, points: Floats) -> Floats:
        return np.hstack([self._ratios(points), np.tanh(self._fisher_z(points))])

    def _least_squares_at(self, points: Floats) -> LinearPosterior:
        estimate, factor, s = in_pieces(
            lambda roots: self._blocks.fit(roots)[1][:3], points, self._blocks.cost
        )
        return LinearPosterior(estimate, factor, s, self.df)

    def _effects_at(self, points: Floats, beta: Floats, errors: Errors) -> Floats:
        return self._blocks.of_terms(self._blocks.effects(points, beta, errors))

    def _find_tail_indices(self, basis: Floats) -> Floats:
        """Return the first infinite moment of each variance, or refuse a tail that does not fall.

        A bracket's covariance can grow along any mixture of its columns. That leaves more room for
        a large variance, by half a power for each other column, as in an inverse Wishart.
        """
        indices = np.array([span.rank / 2 for span in self._spans])
        for bracket in self._blocks.brackets:
            # Powers of e give a mixture that no column of X is likely to match by chance.
            mixture = self._blocks.values[:, bracket] @ np.exp(bracket)
            term = self.terms[bracket[0]]
            spare = Span(term._replace(values=mixture), basis).rank - len(bracket)
            if spare < 0:
                raise ValueError(
                    f"The posterior is improper: beside these fixed effects, {len(bracket)} "
                    f"correlated effects need at least {len(term.levels) - spare} levels of "
                    f"{term.grouping}, and there are {len(term.levels)}. Give more levels. Or make "
                    "them fixed, and the conclusions will be about these levels alone."
                )
            indices[bracket] = indices[bracket].clip(max=(spare + 1) / 2)
        return indices

    def _check_propriety(self) -> None:
        blocks = self._blocks
        outside = np.linalg.matrix_rank(blocks.rest[:, :-1], NEGLIGIBLE)
        if len(blocks.rest) <= blocks.rank + outside:
            raise no_residual(self.terms)
        if np.linalg.matrix_rank(blocks.rest, NEGLIGIBLE) == outside:
            raise exact_fit(self.terms)
        # A change of the parameters that carries no information leaves the model as it was.
        (information,) = blocks.information(*blocks.fit(np.eye(len(self.terms))[None]))
        values, vectors = np.linalg.eigh(information)
        if values[0] < 1e-10 * values[-1]:
            involved = blocks.pairs[np.abs(vectors[:, 0]) > 1e-3, 0]
            raise inseparable([*compress(self.terms, blocks.together[involved].any(axis=0))])

    def _ratios(self, roots: Floats) -> Floats:
        return np.square(self._blocks.to_terms @ roots).sum(axis=2)

    def _fisher_z(self, roots: Floats) -> Floats:
        """Return tanh⁻¹ of each correlation, which keeps its digits however near ±1 that is."""
        rows = self._blocks.to_terms @ roots
        directions = rows / np.linalg.norm(rows, axis=2, keepdims=True)
        first, second = directions.swapaxes(0, 1)[correlated_pairs(self.terms).T].swapaxes(1, 2)
        apart = np.linalg.norm(first - second, axis=2).clip(1e-20)
        return np.log(np.linalg.norm(first + second, axis=2).clip(1e-20) / apart)

    @cached_property
    def _relative(self) -> Floats:
        """Each variance over σ² at each point."""
        ratios = self._ratios(self._points.roots)
        return np.column_stack([ratios, np.ones(len(ratios))])

    def _smoothed(self, values: Floats, log_factor: Floats | float = 0) -> Density:
        """Return the density of a quantity from its values at the points, or a few at each."""
        log_weights = (self._points.log_weights[:, None] + log_factor).ravel()
        spline, knots = log_spline(values, log_weights)
        error = lattice_error(values[:, None], log_weights, len(values) // 2)
        return Density(spline, knots, max(self._rule.accuracy, error))
