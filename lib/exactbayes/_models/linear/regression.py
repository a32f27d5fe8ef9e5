"""Fitting the normal linear model, with the reference prior or a conjugate one (Chapters 8 and 16).

With n rows and p coefficients, (β - b)/s is Student's t on n - p degrees of freedom, with the
scale matrix (X'X)⁻¹. A conjugate prior adds rows, and degrees of freedom.
"""

import reprlib
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import EPSILON, Floats
from exactbayes._inputs.coding import Coder
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    has_names,
    numbers,
    one_count,
    one_number,
    standardise,
)
from exactbayes._inputs.design import Design, read_design
from exactbayes._inputs.notation import INTERCEPT, alias
from exactbayes._inputs.predictors import Predictor, Variable
from exactbayes._models.g_prior import log_slopes_factor, read_scale
from exactbayes._models.linear.algebra import LeastSquares
from exactbayes._models.linear.least_squares import ExtraRows, Factor, factorise
from exactbayes._models.linear.marginal import MarginalModel
from exactbayes._models.linear.model import REFERENCE_PRIOR, design_notes, draws_table, read_draws
from exactbayes._models.linear.prior import ConjugatePrior, conjugate_rows
from exactbayes._posteriors.display import About
from exactbayes._posteriors.posterior import Posterior


class Regression(MarginalModel):
    """The posterior of a linear model, as `regression` and `fit` return it."""

    _algebra: LeastSquares

    @property
    def variance(self) -> Posterior:
        """The posterior of the residual variance."""
        return self._algebra.variance().described(self.about)

    @property
    def df(self) -> float:
        """The residual degrees of freedom, which are rows less coefficients, plus a prior's."""
        return self._algebra.df

    def draws(self, size: int, *, rng: Any = None) -> pd.DataFrame:
        """Return independent draws of the coefficients and the residual variance, drawn jointly.

        Any function of a row is a draw from that function's posterior, which is not so for draws
        from separate posteriors. ``rng`` is a seed or a generator.
        """
        return draws_table(self._design.names, self._algebra.draws(*read_draws(size, rng), False))

    def terms(self, *, scale: float = 2**0.5 / 4) -> pd.DataFrame:
        """Return the evidence for each term but the intercept, and its size.

        A term's hypothesis is that its contrasts of `means` are zero ("type III"). For a covariate
        they are contrasts of slopes, taken at the means of all covariates, its own included.

        Parameters
        ----------
        scale : float
            The width of the prior behind the Bayes factors, as in `log_bayes_factor`.

        Returns
        -------
        DataFrame
            With a row for each term, and these columns.

            ====================  ============================================================
            ``df``, ``F``         The number of contrasts, and the classical statistic.
            ``tail``              The probability outside the credible ellipsoid that just
                                  reaches zero, which equals the F test's p-value.
            ``eta_squared``       Partial η²: the term's share of what the others leave.
            ``log_bayes_factor``  For the term against its absence, with Zellner and Siow's
                                  prior on its contrasts and a flat one on all else. A fit
                                  that has a prior of its own has no such column.
            ``note``              Only if empty cells leave some contrasts untested.
            ====================  ============================================================

        See Also
        --------
        means, differences
        log_bayes_factor : For the whole model, or against a smaller one.

        Examples
        --------
        >>> import exactbayes as eb
        >>> fit = eb.fit("len ~ supp * C(dose)", eb.load("tooth_growth"))
        >>> fit.terms()[["df", "F", "eta_squared"]].round(2)
                   df      F  eta_squared
        supp        1  15.57         0.22
        dose        2  92.00         0.77
        supp:dose   2   4.11         0.13
        """
        scale = read_scale(scale)
        table = self._term_table()
        if self.about.prior == REFERENCE_PRIOR:
            # Each coefficient with a flat prior takes up a row, as in a partial correlation.
            factors = [
                log_slopes_factor(df * f / self.df, int(self.df) + df + 1, df, scale) if df else f
                for df, f in zip(table.df, table.F, strict=True)
            ]
            table.insert(4, "log_bayes_factor", factors)
        return table

    def log_bayes_factor(
        self, *, against: "Regression | None" = None, scale: float = 2**0.5 / 4
    ) -> float:
        r"""Return the natural log of the Bayes factor for this model against a smaller one.

        The slopes have Zellner and Siow's prior, which is not the flat prior behind this fit's
        intervals. With :math:`n` rows and :math:`k` slopes, the factor against the intercept alone
        is the average over :math:`g \sim n r^2 \chi^{-2}_1` of

        .. math::

            (1+g)^{(n-k-1)/2}\,\{1 + g(1-R^2)\}^{-(n-1)/2}.

        Parameters
        ----------
        against : Regression, optional
            A fit to the same rows that is a special case of this one. The result is the ratio of
            their factors against the intercept alone, which is the default.
        scale : float
            :math:`r`, which is ``rscaleCont`` in R's BayesFactor, whose default this is. A
            category's indicators count as slopes, but BayesFactor treats them as `anova` does.

        Raises
        ------
        ValueError
            If the fits are not nested or not of the same rows, or either has no intercept or has
            a prior of its own.

        Examples
        --------
        >>> import exactbayes as eb
        >>> cars = eb.load("cars")
        >>> line, curve = eb.fit("dist ~ speed", cars), eb.fit("dist ~ poly(speed, 2)", cars)
        >>> print(f"{line.log_bayes_factor():.2f}, {curve.log_bayes_factor(against=line):.2f}")
        21.97, -0.95
        """
        scale = read_scale(scale)
        if against is None and self._design.names == ("intercept",):
            raise ValueError(
                "The model has no slope to test. To test a mean against zero, use "
                "compare_means(y, 0, paired=True).log_bayes_factor()."
            )
        own = self._log_factor(scale)
        if against is None:
            return own
        if not isinstance(against, Regression):
            raise TypeError(f"against must be a smaller Regression, not {type(against).__name__}.")
        other = against._log_factor(scale)
        y = self._response.values
        if not len(y) or not len(against._response.values):
            raise ValueError("A fit from summaries has no rows to compare. Leave against out.")
        if not np.array_equal(y, against._response.values):
            raise ValueError(
                f"The fits are not of the same rows: one has {len(y):,} values of "
                f"{self._response.name} and the other {against.about.rows_used:,} of "
                f"{against._response.name}. Fit both to one response in one order, having dropped "
                "every row that has a missing value in either."
            )
        _check_nested(against._design, np.asarray(self.residuals) / standardise(y)[1])
        return own - other

    def _log_factor(self, scale: float) -> float:
        """Return the log factor against the intercept alone."""
        if self.about.prior != REFERENCE_PRIOR:
            raise ValueError(
                "The default Bayes factor has a prior of its own, and would ignore the one given "
                "to this fit. Fit all the rows with no prior."
            )
        if not self._design.intercept:
            raise ValueError("The default Bayes factor needs an intercept in every model. Keep it.")
        last = self._algebra.factor.triangle[1:, -1]
        odds = np.sum((last[:-1] / last[-1]) ** 2)
        return log_slopes_factor(odds, self.about.rows_used, len(self._design.names) - 1, scale)

    def _as_rows(self) -> ExtraRows:
        """Return a few rows that have all the sums of squares and products behind this fit."""
        shift, scale, triangle, _ = self._algebra.factor
        return ExtraRows(triangle * scale, shift, self.df + len(self._design.names))

    def _rows(self) -> dict[str, Posterior]:
        # The brackets keep this row apart from a column that has the same name.
        return {**self.coefficients, "(residual variance)": self.variance}


def regression(
    y: Any,
    X: Any,
    *,
    prior: ConjugatePrior | Regression | None = None,
    intercept: bool = True,
    nan_policy: NanPolicy = "raise",
) -> Regression:
    r"""Return the posterior of a linear model with independent normal errors of one variance.

    Parameters
    ----------
    y : array_like
        The dependent variable.
    X : array_like, Series, DataFrame, dict or None
        The explanatory variables, with one row for each value of y. Names are kept; columns
        without them are called ``x``, or ``x1``, ``x2`` and so on. A column of words or of
        categorical dtype gets a coefficient ``name[level]`` for each level but the first, which
        is the difference from that level. Levels are sorted unless the dtype orders them.
    prior : ConjugatePrior or Regression, optional
        In place of the reference prior. A `ConjugatePrior` allows collinear columns, and more
        columns than rows. An earlier fit of the same model to other rows gives the posterior of
        all the rows together; the new ones are coded as the old were, and one is enough.
    intercept : bool
        Whether to add a coefficient ``intercept``, the mean of y where every column is zero.
        Without one, the first categorical column has a coefficient for every level.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or its row is left out.

    Returns
    -------
    Regression
        With the posteriors ``coefficients`` and ``variance``, the methods ``line``,
        ``predictive``, ``contrast``, ``means``, ``differences``, ``terms``, ``draws`` and
        ``log_bayes_factor``, and the arrays ``fitted`` and ``residuals``. `fit` gives those two
        as Series, with the index of the rows used.

    Raises
    ------
    ValueError
        If there are too few rows, columns are collinear, the fit is exact, or there would be more
        than 5,000 coefficients.

    See Also
    --------
    fit : The same from a formula, with interactions, transformations and random terms.
    regression_from_stats, anova, ConjugatePrior

    Notes
    -----
    With :math:`y \sim \mathrm{N}(X\beta, \phi I)`, :math:`n` rows, :math:`p` coefficients and the
    prior :math:`1/\phi`, any weighted sum of the coefficients has the posterior

    .. math::

        \frac{c^\top\beta - c^\top b}{s\sqrt{c^\top (X^\top X)^{-1} c}} \sim t_{n-p},
        \qquad \phi \sim S_{ee}\,\chi^{-2}_{n-p},

    where :math:`b` is the least-squares estimate, :math:`S_{ee}` its residual sum of squares and
    :math:`s^2 = S_{ee}/(n-p)`. For a new observation, add 1 under the root.

    Examples
    --------
    >>> import exactbayes as eb
    >>> cars = eb.load("cars")
    >>> fit = eb.regression(cars.dist, cars.speed)
    >>> fit.coefficients["speed"]
    Regression of dist on speed
    Prior: reference, 1/variance
    Rows: 50 used, 0 left out
          median   2.5%  97.5%
    speed  3.932  3.097  4.768
    >>> print("{:.0f} to {:.0f} feet".format(*fit.predictive(21).interval(0.95)))
    33 to 97 feet
    """
    design, (response,) = read_design(
        X, [numbers(y, "y")], intercept, nan_policy, *coding_options(prior)
    )
    if has_names(y):
        predictor = Predictor(alias(response.name), {response.name: response})
        design = design._replace(response=predictor)
    model = f"Regression of {response.name} on {design.in_words()}"
    return fit_regression(design, response._replace(index=None), model, prior)


def coding_options(prior: Any) -> tuple[Design | None, bool]:
    """Return the earlier design that a prior holds, and whether it can make up for few rows."""
    earlier = prior._design if isinstance(prior, Regression) else None
    return earlier, isinstance(prior, ConjugatePrior)


def fit_regression(design: Design, response: Column, model: str, prior: Any) -> Regression:
    """Fit a response to a design that has been read."""
    y = response.values.copy()
    n, p = design.matrix.shape
    extra, words = _read_prior(prior, design, response)
    count = n + (extra.worth if extra else 0)
    if extra and (count <= p or n + len(extra.rows) <= p):
        raise ValueError(
            f"Too few rows: {n:,} and this prior cannot fix {p:,} coefficients and the variance. "
            "Give more rows, or a precision to more of the coefficients."
        )
    factor = factorise(design.matrix, design.names, design.intercept, y, extra=extra)
    algebra = LeastSquares(factor, count - p)
    about = About(model, words, n, design.left_out, design_notes(design, response))
    return Regression(design, response._replace(values=y), (), algebra, about=about)


def _read_prior(prior: Any, design: Design, response: Column) -> tuple[ExtraRows | None, str]:
    if prior is None:
        return None, REFERENCE_PRIOR
    if isinstance(prior, ConjugatePrior):
        return conjugate_rows(prior, design)
    if not isinstance(prior, Regression):
        raise ValueError(
            "With no random term the prior is a ConjugatePrior or an earlier Regression, not "
            f"{reprlib.repr(prior)}. A prior for a variance ratio needs a term such as (1|group)."
        )
    old = prior._response
    # Values without a name may be any column, but not a function of one.
    named = [each for each in (prior._design.response, design.response) if each]
    if old.name != response.name and not (len(named) == 1 and named[0].is_column):
        raise ValueError(
            f"The earlier fit is of {old.name}, so it is no prior for a fit of {response.name}. "
            "If they are the same thing, give them the same name."
        )
    if (
        (count := len(old.values)) > 2
        and np.array_equal(old.values, response.values[:count])
        and np.array_equal(prior._design.matrix, design.matrix[:count])
    ):
        raise ValueError(
            f"The first {count:,} rows are those of the earlier fit, and would count twice. Give "
            "only the new rows."
        )
    return prior._as_rows(), f"the posterior of an earlier fit, with {prior.df:,.10g} df"


def regression_from_stats(
    n: int, x_mean: float, y_mean: float, sxx: float, sxy: float, syy: float
) -> Regression:
    r"""Return the posterior of a straight line from the sums of a published table.

    Parameters
    ----------
    n : int
        The number of pairs, 3 or more.
    x_mean, y_mean : float
        The two means.
    sxx, sxy, syy : float
        The sums of squares and products about the means, such as
        :math:`S_{xy} = \sum (x_i - \bar x)(y_i - \bar y)`.

    Returns
    -------
    Regression
        As from `regression`, with the coefficients ``intercept`` and ``x``, but with no
        ``fitted`` or ``residuals``. Lee's :math:`\alpha` is ``line(x_mean)``.

    Raises
    ------
    ValueError
        If no data could give these sums, or they describe an exact fit.

    See Also
    --------
    regression

    Examples
    --------
    >>> import exactbayes as eb
    >>> fit = eb.regression_from_stats(50, 15.4, 42.98, sxx=1370, sxy=5387.4, syy=32538.98)
    >>> print("{:.3f} to {:.3f}".format(*fit.coefficients["x"].interval(0.95)))
    3.097 to 4.768
    """
    n = one_count(n, "n", least=3)
    x_mean = one_number(x_mean, "x_mean")
    y_mean = one_number(y_mean, "y_mean")
    sxx = one_number(sxx, "sxx", above=0)
    syy = one_number(syy, "syy", above=0)
    r = one_number(sxy, "sxy") / sxx**0.5 / syy**0.5
    if abs(r) >= 1 - 4 * EPSILON:
        raise ValueError(
            f"These sums give a correlation of {r:.6g}, and a posterior needs one strictly between "
            "-1 and 1. Check that they are sums about the means, in the order sxx, sxy, syy."
        )
    triangle = np.array([[n**0.5, 0, 0], [0, 1, r], [0, 0, np.sqrt((1 - r) * (1 + r))]])
    shift = np.array([0, x_mean, y_mean])
    scale = np.sqrt([1, sxx, syy])
    algebra = LeastSquares(Factor(shift, scale, triangle, np.linalg.inv(triangle)), n - 2)
    coder = Coder([INTERCEPT, (alias("x"),)], {"x": Column("x", np.empty(0))}, 0)
    design = Design(coder.matrix, (Variable("x"),), coder, named=False)
    about = About("Regression of y on x", REFERENCE_PRIOR, n)
    return Regression(design, Column("y", np.empty(0)), (), algebra, about=about)


def _check_nested(smaller: Design, residuals: Floats) -> None:
    """Refuse a column that explains some of the larger fit's residuals, in units of y's spread.

    They are orthogonal to whatever the larger fit's own columns can make.
    """
    for name, column in zip(smaller.names, smaller.matrix.T, strict=True):
        *_, direction = standardise(column)
        if abs(direction @ residuals) > 1e-7:
            raise ValueError(
                f"The fits are not nested: {name!r} is in against, and is no combination of this "
                "fit's columns. Exchange the two if against is the larger. To compare them all the "
                "same, subtract their factors against the intercept alone."
            )
