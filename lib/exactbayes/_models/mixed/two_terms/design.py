"""What two random terms and the covariates decide before any response is seen (Chapter 18).

The rows have covariance σ²(I + θ₁Z₁Z₁' + θ₂Z₂Z₂'). The first term, which has the more levels, is
absorbed in closed form. With V₁ = I + θ₁Z₁Z₁', what that leaves of the second is the Schur
complement C = Z₂'V₁⁻¹Z₂.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from exactbayes._inputs.arrays import EPSILON, Floats, Pair
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._models.linear.one_effect import reciprocal
from exactbayes._models.mixed.algebra import (
    Span,
    effects_matrix,
    inseparable,
    level_sizes,
    no_residual,
    null_and_rest,
    orthonormal_basis,
)

_MOST_CROSSED_LEVELS = 2000
# Closer than this, the prior of an intercept and a slope is lost in rounding.
_LEAST_DISTINCT = 5e-5


class Parts(NamedTuple):
    """Columns written as ``Z₁ @ first + Z₂ @ second + rest``, the last orthogonal to both."""

    first: Floats
    second: Floats
    rest: Floats


class Layout:
    """How the levels of two terms meet.

    If each level of the first meets one level of the second, as with nested groups and slopes, C is
    diagonal. Otherwise the terms are ``crossed``. As θ₁ grows, C falls to the limit that it has
    when the first term is fixed, whose eigenvalues are ``limit_values``:

        C = limit + overlap' diag(n/(1 + nθ₁)) overlap,    n being the first term's ``sizes``.
    """

    def __init__(self, first: RandomTerm, second: RandomTerm) -> None:
        z1 = effects_matrix(first)
        z2 = effects_matrix(second)
        self.matrices = z1, z2
        self.sizes = level_sizes(first), level_sizes(second)
        meetings = (z1.T @ z2).tocsr()
        self.crossed = np.diff(meetings.indptr).max() > 1
        if self.crossed and len(second.levels) > _MOST_CROSSED_LEVELS:
            raise ValueError(
                f"{first.name} and {second.name} are crossed, with {len(first.levels):,} and "
                f"{len(second.levels):,} levels, and the smaller of two crossed factors may have "
                f"at most {_MOST_CROSSED_LEVELS:,}. Fit a random sample of its levels, or use an "
                "approximate method such as lme4's, which is accurate with so many."
            )
        # The squared sine of the angle between Z₁Z₁' and Z₂Z₂'.
        lengths = np.linalg.norm(self.sizes[0]) * np.linalg.norm(self.sizes[1])
        self.distinctness = 1 - (meetings.data @ meetings.data / lengths) ** 2
        # Row i holds the coefficients of Z₂ regressed on column i of Z₁.
        self.overlap = (sparse.diags_array(reciprocal(self.sizes[0])) @ meetings).tocsr()
        # Rounding must not turn a zero eigenvalue of the limit into a degree of freedom.
        self._limit_vectors = None
        if self.crossed:
            self._limit = np.diag(self.sizes[1]) - self._weighted_square(self.sizes[0])
            values, self._limit_vectors = np.linalg.eigh(self._limit)
            rounding = 4 * EPSILON * (len(values) + len(first.levels) ** 0.5) * self.sizes[1].max()
        else:
            values = ((z2 - z1 @ self.overlap) ** 2).sum(axis=0)
            rounding = 1e-20 * self.sizes[1]
        self.limit_values = np.where(values > rounding, values, 0)

    def eigendecomposition(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """Return C's eigenvalues for each row of n/(1 + nθ₁), and its vectors if crossed."""
        if not self.crossed:
            return self.limit_values + weights @ self.overlap**2, None
        values, vectors = np.linalg.eigh(self._limit + self._weighted_square(weights[:, None]))
        # Eigenvalues that fall to zero with 1/θ₁ would be lost in the rounding of the others. So
        # they are found again, from C on their own few vectors.
        if falling := np.count_nonzero(self.limit_values == 0):
            few = vectors[..., :falling]
            shared = np.sqrt(weights)[..., None] * times_stack(self.overlap, few)
            rows = np.concatenate([shared, self.within_first(few)], axis=1)
            small, rotation = np.linalg.eigh(rows.mT @ rows)
            values[:, :falling] = np.maximum(small, 0)
            vectors[..., :falling] = few @ rotation
        return values, vectors

    def within_first(self, second: Floats) -> Floats:
        """Return rows with the sums of products of what Z₁ cannot fit of ``Z₂ @ second``."""
        return np.sqrt(self.limit_values)[:, None] * on_axes(self._limit_vectors, second)

    def means(self, term: int, columns: Floats) -> Floats:
        """Return the coefficients of columns regressed on one term alone."""
        return reciprocal(self.sizes[term])[:, None] * (self.matrices[term].T @ columns)

    def split(self, columns: Floats) -> Parts:
        """Regress columns on both terms as if they were fixed."""
        rough = self._split(columns)
        # A second pass removes the rounding that large effects leave in a small remainder.
        first, second, rest = self._split(rough.rest)
        return Parts(rough.first + first, rough.second + second, rest)

    def _split(self, columns: Floats) -> Parts:
        """Take out Z₁, regress what is left on what is left of Z₂, and put Z₁'s part right."""
        z1, z2 = self.matrices
        first = self.means(0, columns)
        deviations = columns - z1 @ first
        totals = on_axes(self._limit_vectors, z2.T @ deviations)
        second = off_axes(self._limit_vectors, reciprocal(self.limit_values)[:, None] * totals)
        shared = self.overlap @ second
        return Parts(first - shared, second, deviations - z2 @ second + z1 @ shared)

    def _weighted_square(self, weights: Floats) -> Floats:
        """Return ``overlap.T @ diag(weights) @ overlap``, for one row of weights or a stack."""
        rows, columns = self.overlap.shape
        # A dense product is quicker unless the matrix is both large and nearly empty.
        if rows * columns < max(50_000, 20 * self.overlap.nnz):
            dense = self.overlap.toarray()
            return (dense.T * weights) @ dense
        each = [
            ((self.overlap.T * row) @ self.overlap).toarray() for row in weights.reshape(-1, rows)
        ]
        return np.reshape(each, (*weights.shape[:-2], columns, columns))


class Coordinates:
    """x₁ = log(1 + nθ₁) for the first term's largest level, and x₂ = log(1 + scale θ₂).

    In a balanced design they are logs of ratios of expected mean squares, and in any design the
    likelihood is smooth in them, down to zero. The scale is about the largest eigenvalue of C. It
    has a part that falls like 1/θ₁, which is all of it if the first term contains the second.
    """

    def __init__(self, layout: Layout, contained: bool) -> None:
        self.largest = layout.sizes[0].max()
        self._constant = layout.sizes[1].max()
        self._falling = 0.0
        # Only where C shrinks a good deal, as when the terms are nested or nearly so.
        if contained or layout.limit_values.max() < self._constant / 4:
            self._constant = 0.0 if contained else layout.limit_values.max()
            # No eigenvalue of overlap' overlap exceeds its largest sum along a row (Gershgorin).
            overlap = abs(layout.overlap)
            self._falling = self.largest * (overlap.T @ overlap.sum(axis=1)).max()

    def scale(self, x1: Floats) -> Floats:
        return self._constant + self._falling * np.exp(-x1)

    def falling_share(self, x1: Floats) -> Floats:
        """Return the slope of -log(scale) in x₁."""
        return self._falling * np.exp(-x1) / self.scale(x1)

    def first_ratio(self, x1: Floats) -> Floats:
        return np.expm1(x1) / self.largest

    def ratios(self, x1: Floats, x2: Floats) -> Floats:
        return np.array([self.first_ratio(x1), np.expm1(x2) / self.scale(x1)])

    def of_ratios(self, first: Floats, second: Floats) -> Pair:
        grown = self.largest * first
        # This is `scale` without its exponential, which the lines of a quotient would wait for.
        return np.log1p(grown), np.log1p(second * (self._constant + self._falling / (1 + grown)))


class TwoTermDesign:
    """Two terms in the order of absorption, and a basis for X that suits them.

    ``terms`` and ``spans`` are in the formula's order; ``layout``, ``parts``, ``ranks`` and
    ``contains`` are in that of absorption. Indexing by ``order`` takes either to the other.

    Each column of the basis lies in the span of one term, of both, of their sum or of none, so it
    keeps a scale of its own in X'V⁻¹X, which stays well conditioned however large the ratios are.
    """

    def __init__(self, design: Design, terms: Sequence[RandomTerm]) -> None:
        rows, self.p = design.matrix.shape
        self.df = rows - self.p
        self.intercept = design.intercept
        self.terms = terms
        self.in_orthonormal = orthonormal_basis(design).in_basis
        orthonormal = self.in_orthonormal(design.matrix)
        self.spans = [Span(term, orthonormal) for term in terms]
        # The term with more levels is absorbed, and of equals the intercept.
        claims = [(len(term.levels), not term.slope) for term in terms]
        order = [0, 1] if claims[0] >= claims[1] else [1, 0]
        # With X's help the smaller term can contain the larger, and must then take its place.
        for self.order in (order, order[::-1]):
            self.layout = Layout(*(terms[j] for j in self.order))
            self._adapt_basis(orthonormal, *(self.spans[j] for j in self.order))
            if not self.contains[1]:
                break
        self._check_propriety()
        self.coordinates = Coordinates(self.layout, self.contains[0])

    def in_basis(self, rows: Floats) -> Floats:
        """Return rows of X as rows of the basis."""
        return self.in_orthonormal(rows) @ self._rotation

    def _adapt_basis(self, orthonormal: Floats, first: Span, second: Span) -> None:
        """Rotate the columns so that each is of one kind, and count the degrees of freedom."""
        # Directions that the two terms together can fit, and of those, which either can alone.
        parts = self.layout.split(orthonormal)
        in_sum, free = null_and_rest(np.linalg.qr(parts.rest, mode="r"), np.eye(self.p))
        in_both, first_only = null_and_rest(second.outside, first.shared)
        second_only, _ = null_and_rest(in_both.T, second.shared)
        sum_only, _ = null_and_rest(np.hstack([first.shared, second_only]).T, in_sum)

        # The new columns, and a mask for each kind. What either can fit goes to the second term.
        kinds = [first_only, np.hstack([in_both, second_only]), sum_only, free]
        masks = np.eye(4, dtype=bool).repeat([columns.shape[1] for columns in kinds], axis=1)
        in_first, in_second, self.sum_only, self.free = masks
        in_neither = self.sum_only | self.free
        self._rotation = rotation = np.hstack(kinds)
        self.basis = orthonormal @ rotation
        # Exact zeros keep rounding from passing for information when a ratio is huge.
        self.parts = Parts(
            first.level_means @ (rotation * in_first) + parts.first @ (rotation * in_neither),
            second.level_means @ (rotation * in_second) + parts.second @ (rotation * in_neither),
            parts.rest @ (rotation * self.free),
        )

        # The degrees of freedom that X leaves to each term alone, to both, and to the residual.
        self.ranks = np.array([first.rank, second.rank])
        levels = np.count_nonzero(self.layout.sizes[0]) + np.count_nonzero(self.layout.limit_values)
        self.joint_rank = levels - in_sum.shape[1]
        self.within_df = self.df - self.joint_rank
        # Whether each term's levels, with X, can mimic any effects of the other's.
        self.contains = self.ranks == self.joint_rank

    def _check_propriety(self) -> None:
        if self.contains.all():
            raise inseparable(self.terms)
        if self.within_df <= 0:
            raise no_residual(self.terms)
        slope = self.terms[0] if self.terms[0].slope else self.terms[1]
        if slope.slope and self.layout.distinctness < _LEAST_DISTINCT:
            raise ValueError(
                f"{self.terms[0].name} and {self.terms[1].name} cannot be told apart: the slope's "
                "variable lies so far from zero, for its spread, that a change of slope is a "
                f"change of level. Fit ({slope.name}), which does not depend on the origin."
            )


def on_axes(vectors: Floats | None, columns: Floats) -> Floats:
    """Return columns along the eigenvectors of C, which are None if it is diagonal already."""
    return columns if vectors is None else vectors.mT @ columns


def off_axes(vectors: Floats | None, columns: Floats) -> Floats:
    """Undo `on_axes`."""
    return columns if vectors is None else vectors @ columns


def times_stack(matrix: sparse.sparray, stack: Floats) -> Floats:
    """Multiply each of a stack of dense matrices by a sparse one."""
    count, rows, columns = stack.shape
    product = matrix @ stack.swapaxes(0, 1).reshape(rows, count * columns)
    return product.reshape(-1, count, columns).swapaxes(0, 1)
