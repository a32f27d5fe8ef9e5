"""Generalised least squares at any two ratios, and the effects of both terms (Chapter 18).

Once the first term is absorbed at some θ₁, one eigendecomposition of C gives every θ₂:

    (X y)'V⁻¹(X y) = within + Σ bb'/(1 + θ₂λ),    det V = det V₁ · Π(1 + θ₂λ),

with a row b for each eigenvalue λ. All of it is sums of squares, so nothing cancels when a ratio is
large.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from exactbayes._inputs.arrays import EPSILON, Floats, Integers, Pair, at_once, in_pieces
from exactbayes._inputs.columns import standardise_response
from exactbayes._models.linear.algebra import Errors, Random, Scaling
from exactbayes._models.linear.one_effect import less_fit, reciprocal, shrunken
from exactbayes._models.mixed.algebra import exact_fit
from exactbayes._models.mixed.two_terms.design import (
    Parts,
    TwoTermDesign,
    off_axes,
    on_axes,
    times_stack,
)

# At a coordinate past this, a poor first fit would cancel, so it is made again there.
_REFIT_BEYOND = 12.0
# At one past this, the residuals are mere rounding beside the effects.
_EXACT_BEYOND = 38.0


class Absorbed(NamedTuple):
    """The model with its first term absorbed, at each of several values of x₁, one to a row.

    ``between`` holds the rows b, ``values`` the λ, and ``log_det`` is that of V₁. ``scale`` takes
    x₂ to θ₂, as in `Coordinates`. The eigenvectors are kept only if they are asked for.
    """

    scale: Floats
    log_det: Floats
    values: Floats
    within: Floats
    between: Floats
    vectors: Floats

    def products(self, x2: Floats) -> Pair:
        """Return log(det V / det V₁) and the columns' products, for each x₁ and each x₂.

        The x₂ are one row for all, or a row for each x₁. Products are laid out as by `_products`.
        """
        count, levels, _ = self.between.shape
        p = self.within.shape[1] - 1
        ratios = np.expm1(x2) / self.scale[:, None]
        log_det = np.zeros(ratios.shape)
        total = np.repeat(self.within.reshape(count, 1, -1), ratios.shape[1], axis=1)
        # The sum over the eigenvalues is taken a few at a time, to bound memory.
        length = at_once(self.within.size + ratios.size)
        for start in range(0, levels, length):
            rows = self.between[:, start : start + length]
            grown = 1 + ratios[..., None] * self.values[:, None, start : start + length]
            log_det += np.log(grown).sum(axis=2)
            each = _products(rows[:, :, None], p).reshape(*rows.shape[:2], -1)
            total += np.reciprocal(grown, out=grown) @ each
        return log_det, total.reshape(*ratios.shape, p + 1, -1)


class Columns:
    """The design's basis followed by one or more responses, reduced to their parts.

    A fit has one response, and a simulation of coverage has many.
    """

    def __init__(self, design: TwoTermDesign, responses: Parts) -> None:
        self.design = design
        self.first, self.second, rest = map(np.hstack, zip(design.parts, responses, strict=True))
        self._rest = _products(rest, design.p)
        levels = len(self.second)
        self.cost = self.first.size + design.layout.crossed * levels * (levels + len(self.first))

    def absorbed(self, x1: Floats, keep_vectors: bool = False) -> Absorbed:
        """Absorb the first term at each of these coordinates."""
        layout = self.design.layout
        coordinates = self.design.coordinates
        p = self.design.p

        def absorb(x1: Floats) -> tuple[Floats, ...]:
            # Given θ₁, a level of n rows counts as n/(1 + nθ₁).
            grown = np.outer(coordinates.first_ratio(x1), layout.sizes[0])
            weights = layout.sizes[0] / (1 + grown)
            values, vectors = layout.eigendecomposition(weights)

            # What the second term, if fixed, takes over from the first now that that is random.
            totals = times_stack(layout.overlap.T, weights[..., None] * self.first)
            taken_on_axes = reciprocal(values)[..., None] * on_axes(vectors, totals)
            taken = off_axes(vectors, taken_on_axes)

            # What it still cannot fit counts in full at every θ₂, and the rest is discounted.
            left = np.sqrt(weights)[..., None] * (self.first - times_stack(layout.overlap, taken))
            within = self._rest + _products(left, p) + _products(layout.within_first(taken), p)
            between = np.sqrt(values)[..., None] * (on_axes(vectors, self.second) + taken_on_axes)
            if vectors is None or not keep_vectors:
                vectors = np.empty((len(x1), 0, 0))
            log_det = np.log1p(grown).sum(axis=1)
            return coordinates.scale(x1), log_det, values, within, between, vectors

        return Absorbed(*in_pieces(absorb, x1, self.cost))


class Regressed(NamedTuple):
    """At each node: a root of the inverse of X'V⁻¹X, and each response's β and S."""

    factor: Floats
    estimate: Floats
    squares: Floats


def regress(products: Floats) -> Regressed:
    """Regress each response on the basis, given their products."""
    p = products.shape[-2] - 1
    factor = np.linalg.inv(np.linalg.cholesky(products[..., :p, :p])).mT
    explained = factor.mT @ products[..., :p, p:]
    return Regressed(factor, factor @ explained, products[..., p, p:] - (explained**2).sum(axis=-2))


def read_response(design: TwoTermDesign, y: Floats) -> tuple[Scaling, Columns, Floats]:
    """Return how y is scaled, the columns with what is left of it, and its `rough_estimate`."""
    centre, spread, standard = standardise_response(y, design.intercept)
    parts = design.layout.split(standard[:, None])
    start = design.basis.T @ standard[:, None]
    # Whatever can be estimated with both terms fixed is best estimated so.
    free = design.parts.rest[:, design.free]
    start[design.free] = free.T @ parts.rest / (free * free).sum(axis=0)[:, None]
    parts = _less_fit(design, parts, start)

    # Residuals no larger than the rounding in y and in that fit are none at all.
    remainder = np.linalg.norm(parts.rest)
    size = 2 * abs(centre) + 8 * spread * (1 + np.abs(start).sum())
    if remainder * spread <= EPSILON * np.sqrt(len(y)) * size:
        raise exact_fit(design.terms)
    rough = rough_estimate(design, parts)
    if rough.max() > _EXACT_BEYOND:
        raise exact_fit(design.terms)
    if rough.max() > _REFIT_BEYOND:
        _, products = Columns(design, parts).absorbed(rough[:1]).products(rough[1:])
        better = regress(products).estimate[0, 0]
        start += better
        parts = _less_fit(design, parts, better)

    # The unit is the residual standard deviation when both terms are fixed.
    unit = remainder / np.sqrt(design.within_df)
    columns = Columns(design, Parts(*(part / unit for part in parts)))
    return Scaling(centre, spread * unit, start[:, 0] / unit), columns, rough


def rough_estimate(design: TwoTermDesign, parts: Parts) -> Floats:
    """Return coordinates past which S has stopped falling, from the effects taken as fixed."""
    layout = design.layout
    variance = np.mean(parts.rest**2) * len(parts.rest) / design.within_df
    fitted = layout.matrices[0] @ parts.first + layout.matrices[1] @ parts.second
    # Where the first term contains the second, it has taken the second's effects too.
    means = layout.means(1, fitted)
    first = layout.sizes[0].max() * np.mean(parts.first**2)
    second = layout.sizes[1].max() * max(np.mean(means**2), np.mean(parts.second**2))
    return np.log1p(np.array([first, second]) / variance) + 0.3


class Effects:
    """The effects at nodes (x₁, x₂) that are in order of x₁, given the coefficients.

    The second term's effects are then independent along the eigenvectors of C. Given those too,
    each effect of the first term is a shrunken mean of its own rows.
    """

    def __init__(self, columns: Columns, x1: Floats, x2: Floats) -> None:
        self._layout = columns.design.layout
        self._means = columns.first + self._layout.overlap @ columns.second
        first_ratios, self._second_ratios = columns.design.coordinates.ratios(x1, x2)
        # Nodes that have the same x₁ make up a line, and share its eigendecomposition.
        starts = np.flatnonzero(np.diff(x1, prepend=-1))
        self._absorbed = columns.absorbed(x1[starts], keep_vectors=True)
        self._lines = [*map(slice, starts, [*starts[1:], None])]
        self._first_ratios = first_ratios[starts]

    def of_levels(self, random: Random) -> Pair:
        """Return weighted sums of one effect of each term, with a first axis for the nodes.

        A sum's mean is the first result times (-β, 1), and the second is its variance over σ².
        """
        (first, on_first), (second, on_second) = random
        layout = self._layout
        shared = layout.overlap[first]
        own = sparse.csr_array((on_second, second, np.arange(len(second) + 1)), shared.shape)
        touched: Integers | slice = slice(None)
        # If C is diagonal, the other levels play no part, and there may be very many.
        if not layout.crossed:
            touched = np.union1d(second, shared.indices)
            own = own[:, touched].toarray()
            shared = shared[:, touched].toarray()
        sizes = layout.sizes[0][first]
        means = self._means[first]
        on_data = np.empty((len(self._second_ratios), *means.shape))
        variance = np.empty(on_data.shape[:2])
        for line, nodes in enumerate(self._lines):
            # An effect of the first term keeps a share of its level's mean, less that share of the
            # second term's effects in it. So the sum has these loadings on the independent ones.
            first_variance = self._first_ratios[line] / (1 + self._first_ratios[line] * sizes)
            kept = (on_first * sizes * first_variance)[:, None]
            if layout.crossed:
                vectors = self._absorbed.vectors[line]
                loadings = own @ vectors - kept * (shared @ vectors)
            else:
                loadings = own - kept * shared
            variances, totals = self._on_axes(line, nodes, touched)
            on_data[nodes] = kept * means + loadings @ (variances[..., None] * totals)
            variance[nodes] = on_first**2 * first_variance + variances @ (loadings**2).T
        return on_data, variance

    def of_all_levels(self, beta: Floats, errors: Errors) -> Pair:
        """Return each term's effects at each node. The nodes share one x₁, or each has its own."""
        layout = self._layout
        variances, totals = self._on_axes(slice(None), slice(None))
        second = variances * np.vecdot(totals, less_fit(beta)[:, None])
        second += np.sqrt(variances) * errors(second.shape)
        if layout.crossed:
            second = np.vecdot(self._absorbed.vectors, second[:, None])
        residuals = less_fit(beta) @ self._means.T - second @ layout.overlap.T
        return shrunken(residuals, layout.sizes[0], self._first_ratios[:, None], errors), second

    def _on_axes(
        self, line: int | slice, nodes: slice, which: Integers | slice = slice(None)
    ) -> Pair:
        """Return the second term's variances over σ², and Z₂'V₁⁻¹(X y), along the eigenvectors."""
        values = self._absorbed.values[line][..., which]
        totals = np.sqrt(values)[..., None] * self._absorbed.between[line][..., which, :]
        ratio = self._second_ratios[nodes, None]
        return ratio / (1 + ratio * values), totals


def _less_fit(design: TwoTermDesign, parts: Parts, coefficients: Floats) -> Parts:
    return Parts(
        *(own - basis @ coefficients for own, basis in zip(parts, design.parts, strict=True))
    )


def _products(rows: Floats, p: int) -> Floats:
    """Return the first p columns' products with every column, over a row of all their squares.

    With one response that is all of (X y)'(X y) that `regress` needs. With many, it leaves out the
    products of one response with another.
    """
    squares = np.einsum("...ij,...ij->...j", rows, rows)[..., None, :]
    # Over a single row, a broadcast is much quicker than a product of matrices.
    multiply = np.multiply if rows.shape[-2] == 1 else np.matmul
    with_basis = multiply(rows.mT[..., :p, :], rows)
    return np.concatenate([with_basis, squares], axis=-2)
