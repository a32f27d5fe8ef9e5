"""Any linear model, from a formula."""

from typing import Any

from exactbayes._inputs.columns import NanPolicy
from exactbayes._inputs.design import read_formula
from exactbayes._models.linear.prior import ConjugatePrior
from exactbayes._models.linear.regression import Regression, coding_options, fit_regression
from exactbayes._models.mixed.one_term import RatioPriorChoice
from exactbayes._models.mixed.result import VarianceComponents
from exactbayes._models.mixed.variance_components import fit_mixed


def fit(
    formula: str,
    data: Any,
    *,
    prior: RatioPriorChoice | ConjugatePrior | Regression | None = None,
    nan_policy: NanPolicy = "raise",
) -> Regression | VarianceComponents:
    """Return the posterior of the linear model that a formula describes.

    Parameters
    ----------
    formula : str
        The response, ``~``, and the terms, as in R.

        ==========================  ==========================================================
        ``y ~ x + feed``            A slope, and a coefficient for each level but the first
        ``y ~ x * feed``            The same with their interaction, ``x:feed``
        ``y ~ farm/pen``            Farms, and pens within each; the same as ``farm + farm:pen``
        ``y ~ 0 + x``               No intercept
        ``y ~ .``                   Every other column
        ``log(y) ~ sqrt(x)``        Also ``exp``, ``center``, ``scale`` and ``np``'s functions
        ``y ~ x + I(x**2)``         Arithmetic goes in ``I``; or use ``poly(x, 2)``
        ``y ~ C(dose)``             Numbers as categories
        ``C(g, baseline="a")``      Differences from a chosen level
        ``y ~ x + (1|g)``           A random effect for each level of ``g``
        ``y ~ (1|a) + (1|b)``       Two factors, such as subjects and the raters they share
        ``... + (1|a:b)``           Their interaction too, if pairs are measured more than once
        ``y ~ (1|a/b)``             ``b`` nested in ``a``; the terms are named ``a`` and ``a:b``
        ``y ~ x + (x|g)``           A correlated intercept and slope, ``x|g``, for each group
        ``y ~ x + (x||g)``          The same, independent; also ``(1|g) + (0 + x|g)``
        ==========================  ==========================================================

        Words are categories, and so are True and False. A name with spaces or signs goes in
        backticks. Terms are run as Python, so take a formula only from someone whose code you
        would run; headings never are.
    data : DataFrame or dict
        A table of pandas, Polars or Arrow. Only the columns in the formula are read.
    prior : optional
        With no random term, as in `regression`, and with one, as in `variance_components`. For more
        it is ``"restricted"``, the reference prior of the restricted likelihood (Berger, De
        Oliveira and Sansó 2001).
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or its row is left out.

    Returns
    -------
    Regression or VarianceComponents
        The second if there are random terms. Its ``line`` and ``predictive`` take the columns as
        they are in the data, and transform them as the formula says. With a transformed response
        they describe that; use ``transform`` on the result to go back. Values without names are
        taken in the order in which the formula first writes their columns. ``means``,
        ``differences`` and ``terms`` read a designed experiment.

    Raises
    ------
    ValueError
        If the formula cannot be read or subtracts a term that it lacks; and as for `regression`
        and `variance_components`. Random terms are refused if they cannot be told apart, if the
        fixed effects stand for one of them, or if they have more than six variances and
        correlations beside the residual's.

    See Also
    --------
    regression, anova, variance_components : The simpler models, from columns.
    tidy : To check a table from a file first.

    Examples
    --------
    >>> import exactbayes as eb
    >>> fit = eb.fit("dist ~ log(speed)", eb.load("cars"))
    >>> print(f"{fit.predictive({'speed': 20}).median():.1f}")
    58.5
    >>> sleep = eb.fit("Reaction ~ Days + (1|Subject)", eb.load("sleepstudy"))
    >>> print(f"{sleep.line({'Days': 5, 'Subject': 309}).median():.0f}")
    226
    """
    design, response, terms = read_formula(formula, data, nan_policy, *coding_options(prior))
    model = " ".join(formula.split())
    if not terms:
        return fit_regression(design, response, f"Regression: {model}", prior)
    if isinstance(prior, ConjugatePrior | Regression):
        raise ValueError(
            f"A prior for the coefficients needs a model with no random term, and {model!r} has "
            "one. Leave out the prior or the term."
        )
    return fit_mixed(design, response, terms, prior, f"Mixed model: {model}")
