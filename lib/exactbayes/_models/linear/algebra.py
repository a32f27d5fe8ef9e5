"""The algebra of models with no random terms, whose grid is a single node (Chapters 8 and 9).

Any weighted sums of the coefficients are L β = L b + s L R⁻¹ t. A category with many levels is
eliminated by centring: given the slopes, each level is its group's mean less theirs, with the
variance σ²/n.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from exactbayes._inputs.arrays import EPSILON, Floats, Integers
from exactbayes._inputs.columns import Column
from exactbayes._integrate.grid import POINT, Grid
from exactbayes._models.linear.least_squares import (
    Factor,
    LinearPosterior,
    collinear,
    factorise,
    lengths,
    split,
)
from exactbayes._posteriors.mixture import variance_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import Students

# For each random term, each quantity's level (-1 for a new one) and its weight on that effect.
Random = Sequence[tuple[Integers, Floats]]


def new_level(count: int, weight: float = 0) -> tuple[Integers, Floats]:
    """Return a term's part in quantities that give a new level this weight, by default none."""
    return np.full(count, -1), np.full(count, weight)


class Algebra(ABC):
    """What a design has to know for its model to have coefficients, contrasts and predictions."""

    grid: Grid = POINT
    df: float

    @abstractmethod
    def students(self, grid: Grid, rows: Floats, random: Random, noise: bool) -> Students:
        """Return ``rows @ β`` plus the weighted effects, plus a new residual if ``noise``."""

    @abstractmethod
    def contrasts(self, rows: Floats) -> LinearPosterior:
        """Return the joint posterior of ``rows @ β`` at each node of the grid."""

    @abstractmethod
    def draws(self, size: int, rng: np.random.Generator, effects: bool) -> Floats:
        """Return a row for each draw: β, σ, any ratios and correlations, and effects if asked."""

    @abstractmethod
    def residual_scale(self, grid: Grid) -> Floats:
        """Return s at each node, in the unit of y."""

    def variance(self, name: str = "residual variance", weight: float = 1) -> Posterior:
        """Return the posterior of a multiple of σ²."""
        return variance_mixture(name, self.grid, self.residual_scale, self.df, weight)

    def mean_effects(self) -> Sequence[Floats]:
        """Return the posterior mean of each random term's effects."""
        return ()


class _SingleNode(Algebra):
    """A fit whose only unknown variance is σ². ``posterior`` is that of its scaled columns."""

    posterior: LinearPosterior
    _width: int

    def students(self, grid: Grid, rows: Floats, random: Random, noise: bool) -> Students:
        origin, joint = self._from_origin(rows)
        scale = joint.s * np.hypot(lengths(joint.factor).T, noise)
        return Students(origin, joint.estimate.T, scale, joint.df)

    def contrasts(self, rows: Floats) -> LinearPosterior:
        origin, joint = self._from_origin(rows)
        return joint._replace(estimate=origin + joint.estimate)

    def draws(self, size: int, rng: np.random.Generator, effects: bool) -> Floats:
        return np.column_stack(self.contrasts(np.eye(self._width)).draw(rng, size))

    def residual_scale(self, grid: Grid) -> Floats:
        return self.posterior.s

    @abstractmethod
    def _from_origin(self, rows: Floats) -> tuple[Floats, LinearPosterior]:
        """Return the part of ``rows @ β`` that is y's large mean, and the rest's posterior."""


class LeastSquares(_SingleNode):
    """A fit from the factor of X, with y as a last column."""

    def __init__(self, factor: Factor, df: float) -> None:
        self.factor = factor
        self.df = df
        self.posterior = factor.posterior(df)
        self._width = len(factor.scale) - 1

    def _from_origin(self, rows: Floats) -> tuple[Floats, LinearPosterior]:
        return rows[:, 0] * self.factor.shift[-1], self.posterior.of(self.factor.standard(rows))


class GroupMeans(_SingleNode):
    """A fit with a level for each group, at the cost of its other columns alone.

    The groups' columns of the matrix, in ``block``, are never read. ``offsets`` are the groups'
    means of y less ``origin``, so that their differences keep every digit.
    """

    def __init__(
        self, y: Floats, matrix: Floats, names: Sequence[Any], groups: Column, block: slice
    ) -> None:
        self.sizes = np.bincount(groups.values)
        self.origin = y[0]
        self._width = len(names)
        self._block = block
        self._intercept = block.stop - block.start < len(self.sizes)
        self._others = np.delete(np.arange(len(names)), block)[self._intercept :]
        columns = np.column_stack([matrix[:, self._others], y])
        means, deviations = split([*columns.T], groups.values, columns[0])
        factor = factorise(
            deviations,
            [names[j] for j in self._others],
            intercept=False,
            removed=np.abs(means + columns[0]).max(axis=0),
            refusal=partial(_collinear_within, groups.name),
        )
        self.df = len(y) - len(names)
        self.posterior = factor.posterior(self.df)
        self.offsets = means[:, -1]
        self._means = means[:, :-1]
        self._first_row = columns[0, :-1].copy()
        self._scale = factor.scale[:-1]

    def _from_origin(self, rows: Floats) -> tuple[Floats, LinearPosterior]:
        weights = rows[:, self._block]
        total = weights.sum(axis=1)
        # Thirds do not cancel exactly, and their remainder would multiply a large grand mean.
        total[np.abs(total) <= 2 * EPSILON * np.abs(weights).sum(axis=1)] = 0
        if self._intercept:
            weights = np.column_stack([rows[:, 0] - total, weights])
            total = rows[:, 0]
        centred = rows[:, self._others] - total[:, None] * self._first_row - weights @ self._means
        slopes = self.posterior.of(centred / self._scale)
        estimate = slopes.estimate + weights @ self.offsets
        factor = np.hstack([weights / np.sqrt(self.sizes), slopes.factor[0]])
        return total * self.origin, slopes._replace(estimate=estimate, factor=factor[None])


def _collinear_within(grouping: str, names: list[str], column: int, others: list[str]) -> Any:
    if names:
        return collinear(names, column, [*others, grouping])
    return ValueError(
        f"The means are an exact fit: y is constant at every level of {grouping}, so the posterior "
        "is improper. Give the separate measurements, not their group's mean."
    )
