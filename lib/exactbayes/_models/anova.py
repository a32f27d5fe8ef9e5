"""The means of several normal groups that share a variance (Chapter 9).

Each mean is ȳ + s t / √n, with one t distribution on N - k degrees of freedom.
"""

import math
from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Floats, Integers
from exactbayes._inputs.columns import (
    NanPolicy,
    complete_rows,
    labels,
    numbers,
    read_weights,
    standardise,
)
from exactbayes._integrate.grid import POINT, Grid
from exactbayes._models.fit import variance_components
from exactbayes._models.linear.least_squares import split
from exactbayes._models.linear.model import (
    REFERENCE_PRIOR,
    draws_table,
    read_draws,
    two_values_note,
)
from exactbayes._posteriors.display import About, Posteriors, Tabulated
from exactbayes._posteriors.mixture import variance_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import StudentT


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Tabulated):
    """The posterior of several means, as `anova` returns it."""

    _levels: tuple[Hashable, ...]
    _y: Floats
    _groups: Integers
    _sizes: Integers
    # The groups' means less the first value of y, so that their differences keep every digit.
    _offsets: Floats
    _s: float
    about: About = field(kw_only=True)

    @cached_property
    def means(self) -> Posteriors:
        """The posterior of each group's mean, by label."""
        centres = (self._y[0] + self._offsets).tolist()
        errors = (self._s / np.sqrt(self._sizes)).tolist()
        makers = {
            level: partial(StudentT, f"mean of {level}", self.df, centre, error)
            for level, centre, error in zip(self._levels, centres, errors, strict=True)
        }
        return Posteriors(makers, self.about)

    @property
    def variance(self) -> Posterior:
        """The posterior of the variance within groups."""
        posterior = variance_mixture("residual variance", POINT, self._scale, self.df, weight=1)
        return posterior.described(self.about)

    @property
    def df(self) -> int:
        """The degrees of freedom within groups, which are rows less groups."""
        return len(self._y) - len(self._levels)

    @property
    def f(self) -> float:
        """The F statistic, the mean square between groups over that within them."""
        sizes = self._sizes
        offsets = self._offsets / self._s
        return float(sizes @ (offsets - np.average(offsets, weights=sizes)) ** 2) / (len(sizes) - 1)

    @property
    def p_value(self) -> float:
        """The classical p-value of `f`.

        It is also the posterior probability outside the highest-density region for the
        differences that just reaches "no differences". It is not the probability of equal means.
        """
        return float(special.fdtrc(len(self._levels) - 1, self.df, self.f))

    @property
    def table(self) -> pd.DataFrame:
        """The classical table of sums of squares, degrees of freedom and mean squares."""
        df = np.array([len(self._levels) - 1, self.df])
        squares = np.array([self.f, 1]) * self._s**2
        columns = {"sum of squares": df * squares, "df": df, "mean square": squares}
        return pd.DataFrame(columns, index=["between", "within"])

    def contrast(self, weights: Any) -> Posterior:
        """Return the posterior of a weighted sum of the means.

        ``weights`` has one number for each group in the order of `means`, or is a dict from some
        labels to numbers. Weights that sum to zero compare groups, but they need not.
        """
        weights = read_weights(weights, self._levels)
        total = weights.sum()
        # Thirds do not cancel exactly, and their remainder would multiply a large grand mean.
        if abs(total) <= 2 * EPSILON * np.abs(weights).sum():
            total = 0
        centre = float(total * self._y[0] + weights @ self._offsets)
        scale = self._s * math.hypot(*weights / np.sqrt(self._sizes))
        return StudentT("contrast", self.df, centre, scale).described(self.about)

    def draws(self, size: int, *, rng: Any = None) -> pd.DataFrame:
        """Return independent draws of the means, by label, and the variance, drawn jointly.

        ``rng`` is a seed or a generator.
        """
        count, generator = read_draws(size, rng)
        sigma = self._s * np.sqrt(self.df / generator.chisquare(self.df, (count, 1)))
        errors = generator.standard_normal((count, len(self._levels))) / np.sqrt(self._sizes)
        means = self._y[0] + (self._offsets + sigma * errors)
        return draws_table(self._levels, np.column_stack([means, sigma]))

    def log_bayes_factor(self, *, scale: float = 0.5) -> float:
        r"""Return the natural log of the Bayes factor for different means against equal ones.

        Under the alternative the groups' effects are :math:`\mathrm{N}(0, g\phi)`, with
        :math:`g \sim r^2\chi^{-2}_1`, where :math:`r` is the ``scale``: ``rscaleFixed`` in R's
        BayesFactor, whose default this is. That is not the flat prior behind this fit's intervals.

        Examples
        --------
        >>> import exactbayes as eb
        >>> chicks = eb.load("chickwts")
        >>> print(f"{eb.anova(chicks.weight, chicks.feed).log_bayes_factor():.3f}")
        16.459
        """
        # That alternative is the model of one random term, with a proper prior for its ratio.
        return variance_components(self._y, self._groups).log_bayes_factor(scale=scale)

    def _scale(self, grid: Grid) -> Floats:
        return np.array([self._s])

    def _rows(self) -> Any:
        return ChainMap({"(residual variance)": self.variance}, self.means)  # type: ignore[arg-type]


def anova(y: Any, groups: Any, *, nan_policy: NanPolicy = "raise") -> Anova:
    r"""Return the posterior of the means of several normal groups that share one variance.

    Parameters
    ----------
    y : array_like
        The measurements.
    groups : array_like
        The label of each measurement's group. Groups may differ in size.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or its row is left out.

    Returns
    -------
    Anova
        With the posteriors ``means`` and ``variance``, the methods ``contrast``, ``draws`` and
        ``log_bayes_factor``, and the classical ``f``, ``p_value`` and ``table``.

    Raises
    ------
    ValueError
        If there is only one group, or no variation within groups.

    See Also
    --------
    compare_means : For two groups, whose variances may differ.
    fit : For several factors or a covariate, with ``means``, ``differences`` and ``terms``.
    variance_components : For groups that are a sample of many.

    Notes
    -----
    With :math:`N` values in :math:`k` groups of sizes :math:`n_i`, and the prior :math:`1/\phi`,

    .. math::

        \frac{\sum c_i\mu_i - \sum c_i\bar y_i}{s\sqrt{\sum c_i^2/n_i}} \sim t_{N-k},
        \qquad \phi \sim S_{ee}\,\chi^{-2}_{N-k},

    where :math:`S_{ee}` is the sum of squares within groups and :math:`s^2 = S_{ee}/(N-k)`.

    Examples
    --------
    >>> import exactbayes as eb
    >>> chicks = eb.load("chickwts")
    >>> fit = eb.anova(chicks.weight, chicks.feed)
    >>> print(f"{fit.f:.2f}")
    15.36
    >>> fit.contrast({"casein": 1, "horsebean": -1})
    Means of weight by feed, with one variance
    Prior: reference, 1/variance
    Rows: 71 used, 0 left out
             median   2.5%  97.5%
    contrast  163.4  116.5  210.3
    """
    columns = [numbers(y, "y"), labels(groups, "groups")]
    response, group = complete_rows(columns, nan_policy)
    levels = group.levels
    n = len(response.values)
    k = len(levels)
    if k < 2:
        raise ValueError(
            f"Comparing means needs at least two groups, and {group.name} has {k}. For the mean "
            "of one group, use regression(y, None)."
        )
    if n == k:
        raise ValueError(
            f"Too few rows: each group in {group.name} has one, so there is no replication to "
            "measure the variance within groups. At least one group needs two rows."
        )
    model = f"Means of {response.name} by {group.name}, with one variance"
    about = About(model, REFERENCE_PRIOR, n, len(columns[0].values) - n, two_values_note(response))
    values = response.values.copy()
    offsets, deviations = split([values], group.values, values[:1])
    _, spread, _ = standardise(deviations[:, 0])
    if spread <= 2 * EPSILON * np.sqrt(n) * np.abs(values).max():
        raise ValueError(
            f"The means are an exact fit: y is constant at every level of {group.name}, so the "
            "posterior is improper. Give the separate measurements, not their group's mean."
        )
    sizes = np.bincount(group.values)
    s = spread / (n - k) ** 0.5
    return Anova(levels, values, group.values, sizes, offsets[:, 0], s, about=about)
