"""Any linear model from a formula, or a mixed one from columns, by the algebra that it needs."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from exactbayes._inputs.arrays import Floats
from exactbayes._inputs.columns import Column, NanPolicy, labels, numbers
from exactbayes._inputs.design import Design, RandomTerm, read_design, read_formula
from exactbayes._models.linear.model import design_notes
from exactbayes._models.linear.prior import ConjugatePrior
from exactbayes._models.linear.regression import Regression, coding_options, fit_regression
from exactbayes._models.mixed.algebra import MixedAlgebra, correlated_pairs
from exactbayes._models.mixed.general.algebra import GeneralTerms
from exactbayes._models.mixed.one_term import OneTerm, RatioPriorChoice
from exactbayes._models.mixed.result import VarianceComponents
from exactbayes._models.mixed.two_terms.algebra import TwoTerms
from exactbayes._posteriors.display import About

# In standard deviations of x. An origin this far off narrows the sleep study's interval by a tenth.
_FAR_ORIGIN = 2.5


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
    regression, anova, variance_components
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
    return _fit_mixed(design, response, terms, prior, f"Mixed model: {model}")


def variance_components(
    y: Any,
    groups: Any,
    X: Any = None,
    *,
    prior: RatioPriorChoice = "one-at-a-time",
    intercept: bool = True,
    nan_policy: NanPolicy = "raise",
) -> VarianceComponents:
    r"""Return the posteriors of a linear model in which each group has a random effect.

    Row :math:`j` of group :math:`i` is :math:`y_{ij} = x_{ij}^\top\beta + \alpha_i +
    \varepsilon_{ij}`, with independent :math:`\alpha_i \sim \mathrm{N}(0, \sigma_\alpha^2)` and
    :math:`\varepsilon_{ij} \sim \mathrm{N}(0, \sigma^2)`. Groups may differ in size.

    Parameters
    ----------
    y : array_like
        The measurements.
    groups : array_like
        The label of each row's group.
    X : array_like or DataFrame, optional
        Covariates, which may vary within groups or only between them. Categories are
        treatment-coded.
    prior : {"one-at-a-time", "two-group", "jeffreys", "restricted"} or (float, float)
        A reference prior, Jeffreys' prior, or the exponents :math:`(a, b)` of
        :math:`w^{-a}\theta_2^{-b}`. The default is :math:`(1, 1)`, which for equal groups is
        second-order matching. ``"restricted"`` is the reference prior of the restricted
        likelihood, whose upper limits hold up better when one group is far larger than the rest.
    intercept : bool
        Whether to add a column of ones.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or removes its row.

    Returns
    -------
    VarianceComponents
        With ``ratio``, ``icc``, ``within``, ``between``, ``coefficients`` and ``effects``, and
        the methods of a regression.

    Raises
    ------
    ValueError
        If the posterior is improper: there are too few groups for the group-level covariates, no
        replication or no residual variation within groups, or collinear columns. Also if there
        would be more than 500 coefficients.

    See Also
    --------
    fit : The same from a formula, and models with slopes or several random terms.
    ratio_coverage : How often the ratio's intervals cover, in a given design.
    anova : The groups as fixed effects.

    Notes
    -----
    For :math:`k` groups of :math:`n`, :math:`N` rows and :math:`p` coefficients, let
    :math:`\theta_1 = \sigma_\alpha^2/\sigma^2`, :math:`w = 1 + n\theta_1` and
    :math:`\theta_2 = \sigma^{-2}w^{-1/n}`. Theorem 2 of Kang (2006) gives

    .. math::

        p(\theta_1 \mid y) \propto \det(A)^{-1/2}
        \times S^{-(N - 2b - p + 2)/2}
        \times w^{-(N + 2na - 2b + 2)/(2n)},

    where :math:`A` and :math:`S` are the normal matrix and residual sum of squares of generalised
    least squares at :math:`\theta_1`. For unequal groups, with :math:`w_i = 1 + n_i\theta_1` and
    :math:`d_i = n_i/w_i`, :math:`(\prod w_i)^{1/N}` replaces :math:`w^{1/n}` and
    :math:`\sqrt{\sum d_i^2 - (\sum d_i)^2/N}` replaces the prior's :math:`1/w`.

    If :math:`q` coefficients can be estimated only between groups, every prior needs
    :math:`k > q`, and the ratio has a finite :math:`m`-th moment only if :math:`k - q > 2m`.

    Examples
    --------
    >>> import exactbayes as eb
    >>> sleep = eb.load("sleepstudy")
    >>> fit = eb.variance_components(sleep.Reaction, sleep.Subject, sleep[["Days"]])
    >>> fit.ratio
    Mixed model of Reaction on Days, with an effect for each Subject
    Prior: one-at-a-time
    Rows: 180 used, 0 left out
          median 95% from     to          by
    ratio  1.490    0.698  3.291  likelihood
    >>> print(f"{fit.coefficients['Days'].mean():.2f} {fit.effects[309].mean():.1f}")
    10.47 -77.8
    """
    columns = [numbers(y, "y"), labels(groups, "groups")]
    design, (response, grouping) = read_design(X, columns, intercept, nan_policy)
    term = RandomTerm.of([grouping])
    each = "group" if term.name == "groups" else term.name
    model = f"Mixed model of {response.name} on {design.in_words()}, with an effect for each {each}"
    return _fit_mixed(design, response, [term], prior, model)


def _fit_mixed(
    design: Design,
    response: Column,
    terms: Sequence[RandomTerm],
    prior: RatioPriorChoice | None,
    model: str,
) -> VarianceComponents:
    """Return the result for these random terms, under the heading ``model``."""
    kept = response._replace(values=response.values.copy())
    algebra = _mixed_algebra(design, kept.values, terms, prior)
    notes = (*design_notes(design, response), *_far_origins(terms))
    about = About(model, algebra.prior_name, len(design.matrix), design.left_out, notes)
    return VarianceComponents(design, kept, terms, algebra, about=about)


def _mixed_algebra(
    design: Design, y: Floats, terms: Sequence[RandomTerm], prior: RatioPriorChoice | None
) -> MixedAlgebra:
    if len(terms) == 1 and not terms[0].slope:
        return OneTerm(design, y, terms, "one-at-a-time" if prior is None else prior)
    if prior is not None and str(prior) != "restricted":
        raise ValueError(
            f"With these random terms the only prior is 'restricted', not {prior!r}: Kang's priors "
            "are for one random intercept. Leave the prior out."
        )
    independent_pair = len(terms) == 2 and not len(correlated_pairs(terms))
    algebra = (TwoTerms if independent_pair else GeneralTerms)(design, y, terms)
    algebra.refit = partial(_mixed_algebra, design, y, prior="restricted")
    return algebra


def _far_origins(terms: Sequence[RandomTerm]) -> Iterator[str]:
    """Warn of each uncorrelated slope whose lines must fan out from a point far from the data."""
    for term in terms:
        if term.slope and len(term.slope.names) == 1:
            mean = term.weights.mean()
            if 0 < _FAR_ORIGIN * term.weights.std() < abs(mean):
                yield (
                    f"The random slopes fan out from {term.variable} = 0, far from the data (mean "
                    f"{mean:.4g}). That can nearly undo them, and make the mean slope's interval "
                    f"too narrow. Fit ({term.name}), which does not depend on the origin."
                )
