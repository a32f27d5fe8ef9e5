"""The posterior of a model with one random intercept, whose grid is a line (Chapters 10 to 14).

Under each of Kang's priors the posterior density of the ratio θ is

    t^a · g^-g_power · det(X'V⁻¹X)^-det_power · S^(-df/2).

With w = 1 + nθ and d = n/w for each group, t² = Σd² - (Σd)²/N and g^N = Πw. For equal groups t is
proportional to 1/w and g is w^(1/n), which gives his Theorem 2. The restricted prior takes t from
the residuals' eigenvalues in place of the sizes n, and N - p in place of N.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from exactbayes._inputs.arrays import EPSILON, Floats, Integers, Pair, in_pieces
from exactbayes._inputs.coding import check_size
from exactbayes._inputs.columns import standardise_response
from exactbayes._inputs.design import Design, RandomTerm
from exactbayes._integrate.coordinates import EXP
from exactbayes._integrate.grid import step_for
from exactbayes._models.g_prior import log_average_over_g
from exactbayes._models.linear.algebra import Scaling
from exactbayes._models.linear.least_squares import factorise, split, triangle_of
from exactbayes._models.linear.one_effect import OneEffect, reciprocal
from exactbayes._models.mixed.algebra import Density, MixedAlgebra
from exactbayes._models.mixed.sums import SumDensity
from exactbayes._models.priors import read_prior
from exactbayes._posteriors.numerical import Numerical

RatioPriorChoice = str | tuple[float, float]
# A name that `_ratio_prior` does not single out has a = b = 1.
_NAMES = ("one-at-a-time", "two-group", "jeffreys", "restricted")
_MOST_COEFFICIENTS = 500


class RatioPrior(NamedTuple):
    """The powers that a prior leaves in the posterior of θ, as in the formula above."""

    name: str
    a: float
    g_power: float
    det_power: float
    df: float

    def tail_index(self, rows: int, groups: int, group_level: int, within_df: int) -> float:
        """Return the δ for which the posterior falls like θ^-(δ + 1), or refuse the design.

        ``group_level`` counts the coefficients that can be estimated only between groups.
        """
        if groups == rows:
            raise ValueError(
                "There is no replication within groups: every group has one row, so the two "
                "variances cannot be told apart and there is no proper posterior. Check that "
                "groups labels the groups and not the rows, or use regression."
            )
        if within_df <= 0:
            raise ValueError(
                "There is no replication within groups to spare: the covariates fit every group's "
                "rows exactly, which leaves no residual variation and no proper posterior. Give "
                "more rows in each group or fewer columns in X."
            )
        # Rounding must not decide a case that is exactly on the border.
        index = round(self.a - 1 + self.g_power * groups / rows - self.det_power * group_level, 12)
        if index > 0 and groups > group_level:
            return index
        cause = (
            "The posterior is improper: its density falls no faster than 1/ratio"
            if index <= 0
            else "The data say nothing about the ratio, so its posterior would be the prior alone"
        )
        remedy = "" if groups == group_level else ", or a prior with a larger exponent a"
        raise ValueError(
            f"{cause}. With {groups} group{'s' * (groups > 1)} and {group_level} group-level "
            f"coefficient{'s' * (group_level != 1)} (the intercept, and columns of X or "
            "combinations of them that are constant within groups) there are too few groups. Give "
            f"more groups or fewer group-level covariates{remedy}. The groups cannot be a fixed "
            "term too."
        )


def _ratio_prior(prior: RatioPriorChoice, rows: int, coefficients: int) -> RatioPrior:
    """Read a prior's name, or the exponents (a, b) of Kang's family w^-a θ₂^-b."""
    name = read_prior(prior, "the ratio", names=_NAMES, constants="a pair of exponents (a, b)")
    if not isinstance(name, str):
        a, b = name.tolist()
        name = f"Kang's family, with a = {a:g} and b = {b:g}"
    elif name == "jeffreys":
        return RatioPrior(name, 1, rows / 2, 0, rows)
    else:
        # The restricted prior differs from one-at-a-time only in `_sizes_in_prior`.
        a = 1
        b = 1 - coefficients / 2 if name == "two-group" else 1
    df = rows - 2 * b - coefficients + 2
    if df <= 0:
        raise ValueError(
            f"The posterior is improper: in this design the prior's exponent b must be "
            f"below {b + df / 2:g}, not {b:g}."
        )
    return RatioPrior(name, a, rows / 2 - b + 1, 0.5, df)


class Spectrum(NamedTuple):
    """The eigenvalues of Z'(I - P)Z, where Z marks the groups and P projects on X.

    Among groups of one size X touches at most p directions, whose ``bases`` give a small matrix to
    decompose however many groups there are. The other directions have that size as their value.
    """

    values: Floats
    counts: Floats
    bases: tuple[Floats, ...]
    vectors: Floats


class OneTerm(OneEffect, MixedAlgebra):
    """The posterior under any of Kang's priors.

    The basis is orthonormal, and lies along the principal axes of X's deviations within groups. So
    each column keeps its own scale in X'V⁻¹X, which stays well conditioned however large θ is.
    """

    def __init__(
        self, design: Design, y: Floats, terms: Sequence[RandomTerm], prior: RatioPriorChoice
    ) -> None:
        self.terms = terms
        codes = terms[0].codes
        sizes = np.bincount(codes)
        n, p = design.matrix.shape
        check_size(n, p, design.variables, _MOST_COEFFICIENTS)
        self.row_count = n
        self.prior = _ratio_prior(prior, n, p)
        self.prior_name = self.prior.name
        self.df = self.prior.df

        # 1. Split (X y) into group means and deviations, of which only the QR's triangle is needed.
        factor = factorise(design.matrix, design.names, design.intercept)
        centre, spread, standard = standardise_response(y, design.intercept)
        means, deviations = split([*design.matrix.T, standard], codes, [*factor.shift, 0])
        triangle = triangle_of(deviations)

        # 2. Turn the orthonormal columns until their deviations are orthogonal too. A column whose
        # deviations have no length is constant within groups, as the intercept is.
        axes, lengths, rotation = np.linalg.svd(triangle[:, :-1] / factor.scale @ factor.inverse)
        to_basis = factor.inverse @ rotation.T
        # The stored columns, in units of `scale`, are under 2 in size and were rounded to match.
        rounding = EPSILON * n**0.5 * (8 + 4 * np.abs(to_basis).sum(axis=0))
        self.group_level = lengths <= rounding
        lengths[self.group_level] = 0
        self.in_basis = factor._replace(inverse=self._without_rounding(to_basis)).in_basis
        x_means = self._without_rounding(means[:, :-1] / factor.scale @ to_basis)
        y_means = means[:, -1]

        # 3. Count the degrees of freedom, which decide whether the posterior is proper.
        between_only = int(self.group_level.sum())
        self.within_df = n - len(sizes) - (p - between_only)
        self.tail_index = self.prior.tail_index(n, len(sizes), between_only, self.within_df)

        # 4. Regress y within groups. What remains must exceed the rounding in y and in that fit.
        along_axes = triangle[:, -1] @ axes
        slopes = along_axes[:p] * reciprocal(lengths)
        remainder = np.linalg.norm(along_axes[np.append(self.group_level, True)])
        y_rounding = EPSILON * n**0.5 * (2 * abs(centre) + 8 * spread)
        if remainder * spread <= y_rounding + spread * (rounding @ np.abs(slopes)):
            raise ValueError(
                "There is no residual variation within groups beyond rounding, so the posterior is "
                "improper. Check that y is not constant within groups, as a group's mean or a "
                "repeated row would be, or computed from the columns of X."
            )

        # 5. Take a first fit out of y, and choose the unit in which that remainder's square is df.
        # A column that hardly varies within groups takes its first fit from their means.
        start = np.where(lengths > 1e-3, slopes, sizes * y_means @ x_means)
        unit = remainder / self.df**0.5
        self.scaling = Scaling(centre, spread * unit, start / unit)
        super().__init__(
            sizes,
            means=np.column_stack([x_means, (y_means - x_means @ start) / unit]),
            within=np.column_stack([np.diag(lengths), lengths * (slopes - start) / unit]),
        )
        self.posterior = Numerical("ratio", copy(self).log_density, self.edges(), EXP)

    def log_density(self, u: Floats, sign: int = 1, shift: float = 0) -> Floats:
        """Return the log posterior density of u = shift + sign · log θ, less a constant."""
        log_ratio = sign * (u - shift)
        return log_ratio + self.log_joint(self.prior, log_ratio)[0]

    def log_joint(self, prior: RatioPrior, u: Floats) -> Pair:
        """Return the log of a prior for θ times its likelihood, and log(S/df), at u = log θ."""
        sizes, counts, rows = self._sizes_in_prior

        def at(ratio: Floats) -> Pair:
            log_det_v, log_det, excess = self.likelihood_parts(ratio)
            log_s2 = np.log1p(excess / self.df)
            # The factor 1 + θ keeps the squares from underflowing when θ is huge, and centring
            # keeps them from cancelling when nearly every group has one row.
            d = (1 + ratio) / (1 / sizes[:, None] + ratio)
            mean = counts @ d / rows
            d -= mean
            log_t = np.log(counts @ (d * d) + (rows - counts.sum()) * mean**2) / 2 - np.log1p(ratio)
            log_dets = prior.g_power * log_det_v / self.row_count + prior.det_power * log_det
            return prior.a * log_t - log_dets - prior.df / 2 * log_s2, log_s2

        both = in_pieces(at, np.exp(u).ravel(), len(sizes) + self._ratio_cost)
        return tuple(np.reshape(both, (2, *u.shape)))

    @cached_property
    def spectrum(self) -> Spectrum:
        """The eigenvalues that are not zero, those of the small matrix first."""
        # Z'(I - P)Z is diag(n) less the products of the groups' totals of the orthonormal X.
        distinct, counts = np.unique(self.sizes, return_counts=True)
        totals = self.sizes[:, None] * self.means[:, :-1]
        bases, triangles = zip(
            *(np.linalg.qr(totals[self.sizes == n]) for n in distinct), strict=True
        )
        touched = [len(triangle) for triangle in triangles]
        totals = np.concatenate(triangles)
        matrix = -totals @ totals.T
        matrix.flat[:: len(totals) + 1] += distinct.repeat(touched)
        values, rotation = linalg.eigh(matrix.T, overwrite_a=True)
        zeros = self.group_level.sum()
        return Spectrum(
            np.concatenate([np.maximum(values[zeros:], EPSILON), distinct]),
            np.concatenate([np.ones(len(values) - zeros), counts - touched]),
            bases,
            rotation[:, zeros:],
        )

    def tail_indices(self, below: Floats) -> Floats:
        return np.array([self.tail_index])

    def log_quotient(self, above: Floats, below: Floats) -> Density:
        # It is a multiple of θ or of 1/θ.
        sign = 1 if above[0] else -1
        shift = np.log(above.sum() / below.sum())
        log_density = partial(self.log_density, sign=sign, shift=shift)
        return Density(log_density, shift + sign * self.posterior.edges)

    def log_sum(self, weights: Floats) -> Density:
        shift = np.log(weights[0])
        density = SumDensity(
            self,
            residual=weights[1],
            t=self.grid.nodes[:, 0] + shift,
            fineness=1 / step_for(max(len(self.sizes) / 2, self.tail_index)),
            # S is least within groups, and greatest at a ratio of zero.
            bounds=np.append(0, self.log_joint(self.prior, np.array([-700]))[1]),
            points=partial(self._line_points, shift),
            tail_index=self.tail_index,
        )
        return Density(density, density.edges)

    def log_bayes_factor(self, scale: float) -> float:
        """Average the restricted likelihood over a proper prior for θ, relative to θ = 0."""
        # With no power of t, the joint density is the restricted likelihood itself.
        flat = RatioPrior(
            "flat", 0, self.row_count / 2, 0.5, self.row_count - len(self.group_level)
        )
        at_zero = self.log_joint(flat, np.array([-np.inf]))[0].item()
        size = abs(at_zero) + len(self.sizes)
        return log_average_over_g(
            lambda u: self.log_joint(flat, u)[0] - at_zero, scale, self.posterior.edges, size
        )

    @cached_property
    def _sizes_in_prior(self) -> tuple[Floats, Floats, int]:
        """The n that make up t, how many there are of each, and N."""
        if self.prior.name == "restricted":
            return *self.spectrum[:2], self.row_count - len(self.group_level)
        return self._distinct_sizes, self._counts, self.row_count

    def _line_points(self, shift: float, t: Floats) -> tuple[Integers, Floats, Floats]:
        """Return the ``points`` of a `SumDensity`, in which each line is one point."""
        u = t - shift
        log_joint, log_s2 = self.log_joint(self.prior, u)
        return np.arange(len(t)), u + log_joint - self.posterior.table.log_total, log_s2
