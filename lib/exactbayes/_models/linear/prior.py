"""A conjugate prior for a linear model, as extra rows of data (Chapter 16).

If W'W is the precision, the rows (W, W b₀) and (0, √(ν₀s₀²)) add to the sums of squares just what
the prior does, so least squares on the longer table gives the posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import EPSILON, Floats
from exactbayes._inputs.columns import one_each, one_number
from exactbayes._inputs.design import Design
from exactbayes._models.linear.least_squares import ExtraRows


@dataclass(frozen=True, eq=False)
class ConjugatePrior:
    r"""A proper prior for some or all of a regression's coefficients, and for its variance.

    .. math::

        \beta \mid \phi \sim \mathrm{N}(b_0, \phi \Lambda_0^{-1}),
        \qquad \phi \sim \nu_0 s_0^2\,\chi^{-2}_{\nu_0}.

    Parameters
    ----------
    precision : number, dict or array_like
        :math:`\Lambda_0`, the residual variance over each coefficient's prior variance. Zero is a
        flat prior. One number applies to every coefficient but the intercept, and is the penalty
        of ridge regression; the columns are not rescaled for it. A dict names the coefficients
        that have a prior. A list has a number for each coefficient, the intercept first, and a
        matrix has a row and a column for each.
    mean : number, dict or array_like
        :math:`b_0`. It is zero for a coefficient that a dict leaves out.
    variance, df : float, optional
        A guess :math:`s_0^2` at the residual variance, and the degrees of freedom :math:`\nu_0`
        that it is worth. Without them the variance keeps the reference prior.

    See Also
    --------
    regression, fit

    Examples
    --------
    A slope of about 3, give or take a fiftieth of the residual standard deviation:

    >>> import exactbayes as eb
    >>> prior = eb.ConjugatePrior({"speed": 50**2}, mean={"speed": 3})
    >>> fit = eb.fit("dist ~ speed", eb.load("cars"), prior=prior)
    >>> print("{:.2f} to {:.2f}".format(*fit.coefficients["speed"].interval(0.95)))
    2.82 to 3.84
    """

    precision: Any
    mean: Any = 0.0
    _: KW_ONLY
    variance: float | None = None
    df: float | None = None


def conjugate_rows(prior: ConjugatePrior, design: Design) -> tuple[ExtraRows, str]:
    """Return the rows that say what the prior says, and the prior in words."""
    names = design.names
    roots = _roots(_as_matrix(prior.precision, design))
    mean = _each(prior.mean, "mean", names)
    has_prior = np.count_nonzero(roots, axis=0) > 0
    if isinstance(prior.mean, Mapping | pd.Series):
        for name, _ in prior.mean.items():
            if not has_prior[names.index(name)]:
                raise ValueError(
                    f"The prior gives {name!r} a mean but no precision, so the mean would be "
                    "ignored. Give both, or neither."
                )
    df, variance = _guess(prior)
    rows = np.zeros((len(roots) + 1, len(names) + 1))
    rows[:-1] = np.column_stack([roots, roots @ mean])
    rows[-1, -1] = np.sqrt(df * variance)
    words = f"conjugate, for {has_prior.sum():,} of {len(names):,} coefficients"
    if isinstance(prior.precision, Real) and isinstance(prior.mean, Real):
        words += f" (mean {prior.mean:g}, precision {prior.precision:g})"
    words += f"; variance near {variance:g} on {df:g} df" if df else "; 1/variance"
    return ExtraRows(rows, np.zeros(len(names) + 1), len(roots) + df), words


def _guess(prior: ConjugatePrior) -> tuple[float, float]:
    if prior.variance is None and prior.df is None:
        return 0.0, 0.0
    if prior.variance is None or prior.df is None:
        raise ValueError("Give the prior both a variance and the df that it is worth, or neither.")
    df = one_number(prior.df, "The prior's df", least=0)
    return df, one_number(prior.variance, "The prior's variance", above=0)


def _roots(precision: Floats) -> Floats:
    """Return independent rows W for which W'W is the precision matrix."""
    # In these units, the rank does not depend on those of the columns.
    unit = np.sqrt(np.abs(precision.diagonal()))
    unit[unit == 0] = 1
    matrix = precision / np.outer(unit, unit)
    values, vectors = np.linalg.eigh(matrix)
    rounding = 8 * len(matrix) * EPSILON * values[-1]
    if values[0] < -rounding or not np.allclose(matrix, matrix.T, rtol=0, atol=1e-8):
        raise ValueError(
            "A precision must be zero or more, and a matrix of them symmetric, with no negative "
            "eigenvalue, as the inverse of a covariance matrix is."
        )
    kept = values > rounding
    return (vectors[:, kept] * np.sqrt(values[kept])).T * unit * matrix.any(axis=0)


def _as_matrix(precision: Any, design: Design) -> Floats:
    """Read a precision, in any of its forms."""
    names = design.names
    if isinstance(precision, pd.DataFrame):
        columns = {name: _each(column, "precision", names) for name, column in precision.items()}
        precision = [_each(row, "precision", names) for _, row in pd.DataFrame(columns).iterrows()]
    if np.ndim(precision) == 2:
        if len(precision) != len(names):
            raise ValueError(f"A precision matrix needs a row and a column for each of {[*names]}.")
        return np.array([_each(row, "precision", names) for row in np.asarray(precision)])
    diagonal = _each(precision, "precision", names)
    if design.intercept and _is_one_number(precision):
        if len(names) == 1 and precision:
            raise ValueError(
                "One precision applies to the slopes, and this model has none. For the mean, give "
                "a dict such as {'intercept': 2}."
            )
        diagonal[0] = 0
    return np.diag(diagonal)


def _is_one_number(values: Any) -> bool:
    return np.ndim(values) == 0 and not isinstance(values, Mapping)


def _each(values: Any, setting: str, names: Sequence[str]) -> Floats:
    """Read a number for each coefficient."""
    return one_each([values] * len(names) if _is_one_number(values) else values, setting, names)
