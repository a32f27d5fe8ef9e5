"""What a result asks of any mixed model, and what the algebras of several terms share.

Variances are listed in the formula's order, with the residual's last (Chapters 12, 18 and 20).
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from exactbayes._inputs.arrays import Booleans, Floats, Integers, Pair, at_once
from exactbayes._inputs.coding import check_size
from exactbayes._inputs.columns import listed
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.quadrature import LogDensity
from exactbayes._models.linear.algebra import Algebra, Random
from exactbayes._models.linear.least_squares import Factor, factorise
from exactbayes._models.linear.one_effect import reciprocal

# A unit column with no more than this outside a span lies in it, but for rounding.
NEGLIGIBLE = 1e-8
# Each of some thousands of nodes holds a square matrix of this size.
_MOST_COEFFICIENTS = 100


class Density(NamedTuple):
    """A log density, first edges for its panels, and the error in any probability from it."""

    log_density: LogDensity
    edges: Floats
    accuracy: float = 0.0


class MixedAlgebra(Algebra):
    """The variances of a model with these ``terms``. The grid's nodes are their log ratios.

    A sum is given by its weights on the variances: each term's in the formula's order, and then
    the residual's.
    """

    prior_name = "restricted reference"
    terms: Sequence[RandomTerm]
    # Fits the same rows with other terms. A model of one intercept has no need of it.
    refit: Callable[[Sequence[RandomTerm]], "MixedAlgebra"]

    @abstractmethod
    def log_sum(self, weights: Floats) -> Density:
        """Return the posterior of the log of a sum of the variances, in the unit squared."""

    @abstractmethod
    def log_quotient(self, above: Floats, below: Floats) -> Density:
        """Return the posterior of the log of one sum of the variances over another."""

    @abstractmethod
    def tail_indices(self, below: Floats) -> Floats:
        """Return the first infinite moment of each term's variance, over a sum of the others."""

    def fitted(self, matrix: Floats) -> Floats:
        grid = self.grid
        beta = self.least_squares(grid).estimate
        # Effects are linear in their errors, so errors of zero give their means.
        effects = sum(
            grid.weights[nodes] @ self._effects_at(grid.points[nodes], beta[nodes], np.zeros)
            for nodes in np.split(np.arange(len(grid)), self._batch_starts())
        )
        z = sparse.hstack([*map(effects_matrix, self.terms)])
        return super().fitted(matrix) + z @ (self.scaling.unit * effects)

    def without(self, term: int) -> "MixedAlgebra":
        """Return the model that lacks one of the terms."""
        if term not in self._smaller:
            self._smaller[term] = self.refit([*self.terms[:term], *self.terms[term + 1 :]])
        return self._smaller[term]

    @cached_property
    def _smaller(self) -> dict[int, "MixedAlgebra"]:
        return {}

    @cached_property
    def typical_variances(self) -> Floats:
        """The variances in the unit squared, from the geometric means of the ratios and of s."""
        weights = self.grid.weights
        log_s2 = 2 * weights @ np.log(self.least_squares(self.grid).s)
        return np.exp(np.append(weights @ self.grid.nodes, 0) + log_s2)

    @cached_property
    def sampling_variances(self) -> Floats:
        """About the error variance of one effect of each term, and zero for the residual.

        It is σ² over the effect's rows, and more for each other term that those rows cannot tell
        from it, as a batch's rows cannot tell its effect from those of its casks.
        """
        ratios = self.typical_variances / self.typical_variances[-1]
        sizes = [*map(level_sizes, self.terms)]
        # Each term's rows in an average level, were it the only term.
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
        errors *= bracketed(self.terms).sum(axis=1) ** 2
        return np.append(errors, 0) * self.typical_variances[-1]

    def _batch_starts(self) -> Any:
        """Return where to cut the nodes into batches, whose effects are found at once."""
        return range(0, len(self.grid), at_once(self._effects_cost))[1:]


class Span:
    """What a term's Z has in common with the orthonormal columns of X.

    ``level_means`` regresses those columns on Z, and ``outside`` is the R of what that leaves.
    ``shared`` holds the combinations of them that Z can fit. ``rank`` is the degrees of freedom
    that they leave to the term: the density of its ratio falls like θ^-(rank/2 + 1).
    """

    def __init__(self, term: RandomTerm, orthonormal: Floats) -> None:
        z = effects_matrix(term)
        sizes = level_sizes(term)
        self.level_means = reciprocal(sizes)[:, None] * (z.T @ orthonormal)
        self.outside = np.linalg.qr(orthonormal - z @ self.level_means, mode="r")
        self.shared, _ = null_and_rest(self.outside, np.eye(orthonormal.shape[1]))
        self.rank = np.count_nonzero(sizes) - self.shared.shape[1]
        if not self.rank:
            raise _confounded(term)


def first_infinite_moments(
    spans: Sequence[Span], orders: Any, rows: Floats, random: Random
) -> Floats:
    """Return for each sum of coefficients and effects the least order of a term that unsettles it.

    As a term's ratio grows, its effects can trade places with the shared columns. A sum's variance
    grows too if such a trade would change it, or if it takes in a new level.
    """
    least = np.full(len(rows), np.inf)
    for span, order, (codes, weights) in zip(spans, orders, random, strict=True):
        effect = weights[:, None] * span.level_means[codes]
        size = np.abs(rows).max(axis=1) + np.abs(effect).max(axis=1)
        changed = np.abs((rows - effect) @ span.shared) > NEGLIGIBLE * size[:, None]
        heavy = changed.any(axis=1) | (codes < 0) & (weights != 0)
        np.minimum(least, order, out=least, where=heavy)
    return least


def orthonormal_basis(design: Design) -> Factor:
    """Return the factor that makes X orthonormal, for several random terms."""
    check_size(len(design.matrix), len(design.names), design.variables, _MOST_COEFFICIENTS)
    return factorise(design.matrix, design.names, design.intercept)


def bracketed(terms: Sequence[RandomTerm]) -> Booleans:
    """Mark the pairs of terms that one bracket of the formula holds, as (x|g) holds two."""
    brackets = [term.bracket for term in terms]
    return np.equal.outer(brackets, brackets)


def correlated_pairs(terms: Sequence[RandomTerm]) -> Integers:
    """Return a row for each such pair of different terms, the earlier first."""
    return np.argwhere(np.triu(bracketed(terms), 1))


def null_and_rest(matrix: Any, space: Floats) -> Pair:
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


def level_sizes(term: RandomTerm) -> Any:
    """Return the diagonal of Z'Z, which for an intercept is the number of rows in each level."""
    return np.bincount(term.codes, term.weights**2)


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
    return listed(term.name for term in terms)
