"""The restricted likelihood and reference prior of any random terms, block by block (Chapter 20).

The rows have covariance σ²V, where V = I + Σ θₐGₐ = I + ZCZ'. With P the residual projection of
generalised least squares and S its sum of squares, the posterior density of θ is

    √det T · (det V · det X'V⁻¹X)^(-1/2) · S^(-df/2),
    T[a, b] = tr(GₐP G_bP) - tr(GₐP) tr(G_bP) / df.

Rows that share no effect are independent, so V is a row of blocks. A block is rotated to as many
rows as its Z has rank; what the rotation leaves over has covariance σ²I whatever θ is.

Stacks of matrices have the axes (point, row, column, block), so that many small blocks are as
quick as a few large ones.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from exactbayes._inputs.arrays import Floats, Integers, Pair, in_pieces
from exactbayes._inputs.design import RandomTerm
from exactbayes._models.linear.algebra import Errors, Random
from exactbayes._models.linear.least_squares import LinearPosterior
from exactbayes._models.linear.one_effect import less_fit
from exactbayes._models.mixed.algebra import (
    bracketed,
    correlated_pairs,
    effects_matrix,
    inseparable,
)

_MOST_EFFECTS = 400
# Up to this many multiplications, a product of matrices is quicker than a call to BLAS.
_SMALL_PRODUCT = 100


class Stack(NamedTuple):
    """Blocks of one shape: their rotated Z, their rotated (X y), and the numbers of their effects.

    Each column of Z is of one ``term``, and is the first, second or later ``level`` in its block.
    """

    z: Floats
    xy: Floats
    effects: Integers
    term: Integers
    level: Integers

    def whitened(self, roots: Floats) -> "Whitened":
        """Make the rows independent, at each point's root Λ of the terms' covariance over σ²."""
        same_level = self.level[:, None] == self.level
        root = (roots[:, self.term[:, None], self.term] * same_level)[..., None]
        z = product(self.z, root)
        whitener = _inverse_root(np.eye(z.shape[1])[..., None] + product(z, transposed(z)))
        return Whitened(root, whitener, product(whitener, z), product(whitener, self.xy))

    def predict(self, weights: Floats, roots: Floats) -> Pair:
        """Return these blocks' part of the means in `Blocks.predict`, and what they explain."""
        root, _, z, xy = self.whitened(roots)
        covariances = product(z, transposed(product(weights, root)))
        return crossproduct(covariances, xy), np.square(covariances).sum(axis=(1, 3))


class Whitened(NamedTuple):
    """With effects Λu and V = LL', these are Λ, L⁻¹, L⁻¹ZΛ and L⁻¹(X y)."""

    root: Floats
    whitener: Floats
    z: Floats
    xy: Floats


class Blocks:
    """The random terms and the columns (X y), cut into blocks. X is orthonormal, and y residual.

    Each bracket's columns are made orthogonal, with a sum of squares of one in an average level, so
    a variance is of unit scale where the data can just detect it. The terms' effects are
    ``to_terms`` times those of these columns. ``pairs`` has a row for each parameter θ: the two
    columns whose covariance it is. ``together`` marks the terms that share a bracket, and ``rest``
    is what is left of (X y) when Z is fitted as fixed.
    """

    def __init__(self, terms: Sequence[RandomTerm], xy: Floats) -> None:
        self.df = len(xy) - (xy.shape[1] - 1)
        self.together = bracketed(terms)
        # The positions of each bracket's terms, in the formula's order.
        self.brackets: list[Any] = [*map(np.flatnonzero, np.unique(self.together, axis=0)[::-1])]
        numbers = range(len(terms))
        self.pairs = np.vstack([np.transpose([numbers, numbers]), correlated_pairs(terms)])
        self.to_terms = linalg.block_diag(
            *(_orthogonalising([terms[j] for j in bracket]) for bracket in self.brackets)
        )
        self.values = np.column_stack([term.weights for term in terms]) @ self.to_terms
        matrices = [effects_matrix(terms[j]._replace(values=self.values[:, j])) for j in numbers]
        z = sparse.hstack(matrices, format="csr")
        self._term = np.repeat(numbers, [len(term.levels) for term in terms])
        self._firsts = self._term.searchsorted(numbers)

        # Rotate the blocks, a stack of alike ones at a time, and keep what Z cannot fit.
        self.stacks = []
        gram = z.T @ z
        totals = z.T @ xy
        fixed_effects = np.zeros(totals.shape)
        for effects in _alike_blocks(z, self._term):
            stack, fixed_effects[effects] = self._rotated(gram, totals[effects], effects)
            self.stacks.append(stack)
        self.rest = xy - z @ fixed_effects
        self._rest_products = self.rest.T @ self.rest
        self.rank = sum(np.count_nonzero(stack.z.any(axis=2)) for stack in self.stacks)

        # The work at one point, which sets how many are affordable and how many are taken at once.
        size = sum(stack.z.size + stack.xy.size for stack in self.stacks) + xy.shape[1] ** 2
        self.values_per_point = size * len(self.pairs)
        # Larger matrices take more steps of Python to factorise, which more points must share.
        steps = xy.shape[1] + max(stack.z.shape[1] for stack in self.stacks)
        self.cost = 1 + 12 * self.values_per_point // (8 + steps)

    def rough_estimate(self, ratio: float) -> Pair:
        """Return the principal axes of a C near a peak of the posterior, and its variances.

        It climbs from this ratio for every term, much as the EM algorithm does: each step takes the
        covariance of the predicted effects, and adds one, which is about that of their errors.
        """
        axes = np.eye(len(self.together))
        variances = np.full(len(axes), ratio)
        for _ in range(8):
            roots = (axes * np.sqrt(variances))[None]
            _, fit = self.fit(roots)
            effects = self.effects(roots, fit.estimate, np.zeros)[0] / fit.s
            for bracket in self.brackets:
                own = effects[np.isin(self._term, bracket)].reshape(len(bracket), -1)
                vectors, lengths, scores = np.linalg.svd(own, full_matrices=False)
                # The signs would otherwise depend on the rows' order, and the last digits too.
                axes[np.ix_(bracket, bracket)] = vectors * np.copysign(1, (scores**3).sum(axis=1))
                variances[bracket] = lengths**2 / own.shape[1] + 1
        return axes, variances

    def fit(self, roots: Floats) -> tuple[list[Whitened], LinearPosterior]:
        """Return the whitened stacks, and generalised least squares, at each point."""
        stacks = [stack.whitened(roots) for stack in self.stacks]
        products = self._rest_products + sum(crossproduct(each.xy, each.xy) for each in stacks)
        inverse = _inverse_root(products[..., None])[..., 0]
        # Its last row is (-β, 1) over the root of S.
        root_s = 1 / inverse[:, -1, -1]
        estimate = -inverse[:, -1, :-1] * root_s[:, None]
        factor = inverse[:, :-1, :-1].mT
        return stacks, LinearPosterior(estimate, factor, root_s / np.sqrt(self.df), self.df)

    def log_density(self, roots: Floats) -> Pair:
        """Return the log posterior density of dC = Λ dθ Λ' at each point, and its s."""
        stacks, fit = self.fit(roots)
        log_prior = np.linalg.slogdet(self.information(stacks, fit))[1] / 2
        log_det_v = -2 * sum(_log_diagonal(each.whitener).sum(axis=1) for each in stacks)
        log_det_x = -2 * _log_diagonal(fit.factor)
        return log_prior - (log_det_v + log_det_x) / 2 - self.df * np.log(fit.s), fit.s

    def information(self, stacks: Sequence[Whitened], fit: LinearPosterior) -> Floats:
        """Return T at each point. Once whitened, P is I - QQ', with Q an orthonormal X.

        It is the information about changes that are relative to C. That about C itself would be
        lost in rounding when effects are large and their correlation is near ±1.
        """
        # Sums over the blocks: tr G, tr GₐG_b - 2 tr Q'GₐG_bQ, and Q'GQ.
        traces: Any = 0
        squares: Any = 0
        in_x: Any = 0
        for stack, whitened in zip(self.stacks, stacks, strict=True):
            columns = [whitened.z[:, :, stack.term == j] for j in range(len(self.together))]
            # Each G is ZᵢZⱼ' + ZⱼZᵢ'. That doubles a variance's, which only scales the prior.
            halves = [product(columns[i], transposed(columns[j])) for i, j in self.pairs]
            g = np.stack([half + transposed(half) for half in halves], axis=1)
            q = product(whitened.xy[:, :, :-1], fit.factor[..., None])
            gq = [product(each, q) for each in g.swapaxes(0, 1)]
            traces += np.einsum("naiib->na", g)
            squares += _inner(g) - 2 * _inner(np.stack(gq, axis=1))
            in_x += np.stack([crossproduct(q, each) for each in gq], axis=1)
        traces -= np.einsum("naii->na", in_x)
        return squares + _inner(in_x) - traces[:, :, None] * traces[:, None] / self.df

    def predict(self, random: Random, roots: Floats) -> Pair:
        """Return the posterior of weighted sums of effects, with a first axis for the points.

        Given β, a sum's mean is the first result times (-β, 1). The second is its variance over σ².
        """
        codes, on_terms = np.transpose(random, (1, 2, 0))
        on_columns = on_terms @ self.to_terms
        # A column mixes the terms of its bracket, and takes the level of any of them.
        levels = np.where(self.together, codes[:, None], -1).max(axis=2).astype(int)
        known = np.nonzero(levels >= 0)
        chosen = np.zeros((len(codes), len(self._term)))
        chosen[known[0], (self._firsts + levels)[known]] = on_columns[known]

        on_data = np.zeros((len(chosen), self.rest.shape[1]))
        variance = np.square(on_columns @ roots).sum(axis=2)
        for stack in self.stacks:
            weights = chosen[:, stack.effects]
            touched = np.flatnonzero(weights.any(axis=(0, 1)))
            if touched.size:
                weights = weights[None, ..., touched]
                few = stack._replace(z=stack.z[..., touched], xy=stack.xy[..., touched])
                means, explained = in_pieces(
                    partial(few.predict, weights), roots, weights.size // 8 + 1
                )
                on_data = on_data + means
                variance -= explained
        return on_data, variance.clip(0)

    def effects(self, roots: Floats, beta: Floats, errors: Errors) -> Floats:
        """Return all the effects at each point, given β and a source of errors of variance σ².

        Effects and errors drawn from the prior, plus the prediction of the effects from what they
        leave of the residuals, are a draw from the posterior. With zeros they are its mean.
        """
        effects = np.empty((len(roots), len(self._term)))
        for stack in self.stacks:
            root, whitener, z, xy = stack.whitened(roots)
            left = product(xy, less_fit(beta)[..., None, None])
            u = errors((len(roots), len(stack.term), *left.shape[2:]))
            left -= product(z, u) + product(whitener, errors(left.shape))
            effects[:, stack.effects] = product(root, u + product(transposed(z), left))[:, :, 0]
        return effects

    def of_terms(self, effects: Floats) -> Floats:
        """Return the terms' own effects, given those of the orthogonal columns from `effects`."""
        columns = np.split(effects, self._firsts[1:], axis=-1)
        return np.hstack(
            [sum(row[j] * columns[j] for j in np.flatnonzero(row)) for row in self.to_terms]
        )

    def _rotated(
        self, gram: sparse.sparray, totals: Floats, effects: Integers
    ) -> tuple[Stack, Floats]:
        """Return the stack of these blocks, and the least squares of (X y) on their Z."""
        rows, columns = np.broadcast_arrays(effects[:, :, None], effects[:, None])
        values, vectors = np.linalg.eigh(gram[rows.ravel(), columns.ravel()].reshape(rows.shape))
        # Nested and crossed terms leave Z short of full rank, which shows as rounding.
        kept = values > 1e-12 * values[:, -1:]
        lengths = np.sqrt(np.where(kept, values, 1))[..., None]
        axes = kept[..., None] * vectors.mT
        rotated = axes @ totals / lengths
        used = kept.any(axis=0)
        z, xy = (
            np.moveaxis(each[None, :, used], 1, 3).copy() for each in (lengths * axes, rotated)
        )
        term = self._term[effects[0]]
        level = np.arange(len(term)) - term.searchsorted(term)
        return Stack(z, xy, effects.T, term, level), axes.mT @ (rotated / lengths)


def product(left: Floats, right: Floats) -> Floats:
    """Multiply the matrices of two stacks."""
    if left.shape[1] * left.shape[2] * right.shape[2] <= _SMALL_PRODUCT:
        return np.einsum("nijb,njkb->nikb", left, right)
    left, right = (np.ascontiguousarray(np.moveaxis(each, 3, 1)) for each in (left, right))
    return np.moveaxis(left @ right, 1, 3)


def transposed(stack: Floats) -> Floats:
    return stack.swapaxes(1, 2)


def crossproduct(left: Floats, right: Floats) -> Floats:
    """Return left' right at each point, summed over the blocks."""
    left, right = (transposed(each).reshape(len(each), each.shape[2], -1) for each in (left, right))
    return left @ right.mT


def _inner(arrays: Floats) -> Floats:
    """Return at each point the inner products of the arrays along the second axis."""
    flat = arrays.reshape(*arrays.shape[:2], -1)
    return flat @ flat.mT


def _log_diagonal(matrices: Floats) -> Floats:
    return np.log(np.diagonal(matrices, axis1=1, axis2=2)).sum(axis=-1)


def _inverse_root(v: Floats) -> Floats:
    """Return L⁻¹, where LL' = V is Cholesky's factorisation, by halves.

    LAPACK would take one call for each block, which is most of the time when blocks are small.
    """
    if not (half := v.shape[1] // 2):
        return 1 / np.sqrt(v)
    first = _inverse_root(v[:, :half, :half])
    below = product(v[:, half:, :half], transposed(first))
    second = _inverse_root(v[:, half:, half:] - product(below, transposed(below)))
    result = np.zeros_like(v)
    result[:, :half, :half] = first
    result[:, half:, half:] = second
    result[:, half:, :half] = -product(second, product(below, first))
    return result


def _orthogonalising(bracket: Sequence[RandomTerm]) -> Floats:
    """Return the matrix that makes a bracket's columns orthogonal, and of unit size in a level."""
    values = np.column_stack([term.weights for term in bracket])
    triangle = np.triu(np.linalg.qr(values, mode="r"))
    if (np.abs(triangle.diagonal()) < 1e-12 * np.linalg.norm(values, axis=0)).any():
        raise inseparable(bracket)
    return np.linalg.inv(triangle) * np.sqrt(len(bracket[0].levels))


def _alike_blocks(z: sparse.csr_array, term: Integers) -> Iterator[Integers]:
    """Yield the effects of the blocks that have as many of each term, a row for each block."""
    entries = sparse.csr_array((np.ones(z.nnz), z.indices, z.indptr), z.shape)
    count, block = connected_components(entries.T @ entries, directed=False)
    sizes = np.bincount(block)
    if np.linalg.norm(sizes, 3) > _MOST_EFFECTS + 0.5:
        raise ValueError(
            f"These random terms are too large: they tie the rows into {count:,} block"
            f"{'s' * (count > 1)} of up to {sizes.max():,} effects. A block may have "
            f"{_MOST_EFFECTS}, or several as much work, which grows as the cube of each one's "
            "size. Fit a random sample of the levels, or use an approximate method such as lme4's, "
            "which is accurate with so many."
        )
    counts = np.zeros((count, term.max() + 1), int)
    np.add.at(counts, (block, term), 1)
    shapes, shape = np.unique(counts, axis=0, return_inverse=True)
    in_order = block.argsort(kind="stable")
    for number, levels in enumerate(shapes):
        yield in_order[shape.ravel()[block[in_order]] == number].reshape(-1, levels.sum())
