"""Least squares by QR, and the posterior that it gives (Chapter 8).

With (X y) = QR, b is solved from the triangle, whose last entry is the root of the residual sum of
squares. Under the prior 1/σ², β = b + s R⁻¹ t, where t is multivariate Student's on n - p degrees
of freedom. The same triangle shows collinear columns and exact fits.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack

from exactbayes._inputs.arrays import EPSILON, Floats, Integers, Pair
from exactbayes._inputs.columns import list_some


class LinearPosterior(NamedTuple):
    """β = estimate + s · factor @ t, with a first axis for the nodes of a grid.

    Here t is multivariate Student's, and σ² is s² df / χ². With infinite ``df``, σ is s.
    """

    estimate: Floats
    factor: Floats
    s: Floats
    df: float

    def of(self, rows: Floats) -> Self:
        """Return the posterior of ``rows @ β``; the rows may have a first axis for the nodes."""
        estimate = (rows @ self.estimate[..., None])[..., 0]
        return self._replace(estimate=estimate, factor=rows @ self.factor)

    def f_statistic(self) -> Floats:
        """Return, at each node, the F statistic for the hypothesis that β is zero."""
        triangle = np.asarray(np.linalg.qr(self.factor.mT, mode="r"))
        whitened = np.linalg.solve(triangle.mT, (self.estimate / self.s[:, None])[..., None])
        return np.mean(whitened**2, axis=(1, 2))

    def draw(self, rng: Generator, count: int) -> Pair:
        """Return β and σ, drawn once at each node, or ``count`` times at the only one."""
        excess = self.df / rng.chisquare(self.df, count) if self.df < np.inf else 1
        sigma = self.s * np.sqrt(excess)
        errors = np.vecdot(self.factor, rng.standard_normal((count, 1, self.factor.shape[-1])))
        return self.estimate + sigma[:, None] * errors, sigma


class Factor(NamedTuple):
    """The triangle R in ``(columns - shift) / scale = QR``, and its inverse."""

    shift: Floats
    scale: Floats
    triangle: Floats
    inverse: Floats

    def standard(self, rows: Floats) -> Floats:
        """Shift and scale weights on the coefficients, as the columns were."""
        # The shifts are zero unless the first column is the intercept's.
        p = rows.shape[1]
        return (rows - rows[:, :1] * self.shift[:p]) / self.scale[:p]

    def in_basis(self, rows: Floats) -> Floats:
        """Return weights on the coefficients as weights on the orthonormal columns."""
        return self.standard(rows) @ self.inverse


class ExtraRows(NamedTuple):
    """Rows of X and y that stand for a prior, and how many observations they are worth.

    Each column is less its ``shift`` times the first, which is the intercept's if any is shifted.
    """

    rows: Floats
    shift: Floats
    worth: float


def collinear(names: Sequence[str], column: int, others: list[str]) -> ValueError:
    """Refuse a column of X, or after them y, that the named ``others`` can make."""
    if column == len(names):
        return ValueError(
            "The model is an exact fit: there is no residual variation beyond rounding, so the "
            "posterior is improper. Check that y is not constant or computed from the columns of X."
        )
    name = names[column]
    if not others:
        return ValueError(f"The column {name!r} of X is zero in every row. Drop it.")
    relation = "constant, and so a multiple" if others == ["intercept"] else "a linear combination"
    nested = " If one category lies within another, fit y ~ outer/inner." * ("[" in name)
    return ValueError(
        f"The columns of X are collinear: {name!r} is {relation} of "
        f"{list_some([*map(repr, others)])}, so the data cannot tell their coefficients apart. "
        f"Drop the column or term that makes one of them.{nested}"
    )


def factorise(
    matrix: Floats,
    names: Sequence[str],
    intercept: bool,
    *y: Floats,
    refusal: Callable[..., ValueError] = collinear,
    extra: ExtraRows | None = None,
) -> Factor:
    """Factorise the named columns, followed by y if given, refusing any that adds nothing new."""
    work = np.concatenate([matrix.T, *(column[None] for column in y)]).T
    n, p = work.shape

    # Scale and centre. Powers of two change no digit, and keep sums of squares from overflowing.
    largest = np.maximum(work.max(axis=0, initial=1e-300), -work.min(axis=0))
    if extra is not None:
        largest = np.maximum(largest, np.abs(extra.rows).max(axis=0))
    scale = np.ldexp(0.5, np.frexp(largest)[1])
    work *= 1 / scale
    centre = work.mean(axis=0) if intercept else np.zeros(p)
    # The intercept's column stays, to take up the rounding error of these means.
    centre[0] = 0
    work -= centre
    if extra is not None:
        moved = extra.rows + extra.rows[:, :1] * (extra.shift - centre * scale)
        work = np.concatenate([moved / scale, work])
    triangle = triangle_of(work)

    # A column was rounded in proportion to its size when stored, and to its spread by the QR.
    spread = np.hypot.reduce(triangle)
    rounding = 2 * EPSILON * np.hypot(spread, n**0.5 * centre) + 8 * EPSILON * n**0.5 * spread
    remainder = np.abs(triangle.diagonal())
    # A column that is lost will be refused, but its name must first be found from the inverse.
    lost = np.flatnonzero(remainder <= rounding)
    triangle[lost, lost] = 1
    inverse = lapack.dtrtri(triangle)[0]
    # Column j of the weights subtracts from column j all that the earlier ones can explain.
    weights = inverse * triangle.diagonal()
    tolerance = rounding @ np.abs(weights)
    if (dependent := remainder <= tolerance).any():
        # Name the columns that make up the first such one, as they were before centring.
        j = dependent.argmax().item()
        weights[0, j] -= centre @ weights[:, j]
        involved = np.abs(weights[:j, j]) * spread[:j] > tolerance[j] + 1e-7 * spread[j]
        raise refusal(names, j, [*compress(names, involved)])
    return Factor(centre * scale, scale, triangle, inverse)


def lengths(vectors: Floats) -> Floats:
    """Return the length along the last axis."""
    length = np.sqrt(np.einsum("...j,...j", vectors, vectors))
    # hypot is several times slower, and is needed only where squares leave the range of floats.
    extreme = (length < 1e-150) | (length > 1e150)
    length[extreme] = np.hypot.reduce(vectors[extreme], axis=-1, initial=0)
    return length


def triangle_of(columns: Floats) -> Floats:
    """Return R, overwriting the columns, which are quickest in Fortran's order."""
    p = columns.shape[1]
    return np.triu(lapack.dgeqrf(columns, 64 * p, overwrite_a=True)[0][:p])


def split(columns: Sequence[Floats], codes: Integers, origins: Any) -> Pair:
    """Return the columns' group means, less their ``origins``, and their deviations from them."""
    sizes = np.bincount(codes)
    means = np.empty((len(columns), len(sizes)))
    deviations = np.array(columns)
    for mean, deviation, origin in zip(means, deviations, origins, strict=True):
        # Measuring from a member cancels a large mean, and leaves a constant group exact zeros.
        mean[codes] = deviation
        deviation -= mean[codes]
        offsets = np.bincount(codes, deviation) / sizes
        deviation -= offsets[codes]
        mean[:] = mean - origin + offsets
    return means.T, deviations.T
