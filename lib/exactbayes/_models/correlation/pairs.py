"""Correlation: one sample, several pooled or two compared, and how often their intervals cover.

Each call reduces its samples to z = artanh r and n, and `density` has the formula from there
(Chapters 2 to 5).
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from exactbayes._inputs.arrays import Floats, Pair, Seed
from exactbayes._inputs.columns import (
    NanPolicy,
    complete_rows,
    finite,
    numbers,
    one_count,
    one_number,
    whole,
)
from exactbayes._models.correlation.density import (
    CorrelationPosterior,
    CorrelationPrior,
    Method,
    correlation_prior,
    posterior_of,
)
from exactbayes._models.correlation.triangle import sample_z, some_of, with_covariates
from exactbayes._models.coverage import BATCH, LEVELS, Coverage, estimate_coverage
from exactbayes._posteriors.difference import difference
from exactbayes._posteriors.display import About
from exactbayes._posteriors.posterior import Posterior


def correlation(
    x: ArrayLike,
    y: ArrayLike,
    *,
    given: Any = None,
    kappa: float | None = None,
    prior: Any = "uniform",
    method: Method = "exact",
    nan_policy: NanPolicy = "raise",
) -> CorrelationPosterior:
    """Return the posterior of the correlation between two normally distributed measurements.

    Parameters
    ----------
    x, y : list, array or Series
        The two measurements on each of three or more independent individuals.
    given : table, array or Series, optional
        Covariates to allow for, which makes this the partial correlation: that of what is left of
        ``x`` and ``y`` after a regression on them. Each of :math:`k` covariates costs one row, so
        the posterior is that of the sample partial correlation with :math:`n - k` pairs. They need
        not be normal. A column of categories counts as one for each level but the first.
    kappa, prior, method
        As in `correlation_from_stats`, which gives the formula.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or its row is left out.

    Raises
    ------
    ValueError
        If the lengths differ, there are too few rows, a column is constant, the covariates are
        collinear, the points lie on a line, or the posterior is improper.

    See Also
    --------
    correlation_from_stats : The same, from r and n.
    correlation_matrix : Every pair of columns in a table.
    multiple_correlation : One measurement against several.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eggs = eb.load("cuckoos")
    >>> low, high = eb.correlation(eggs.length, eggs.breadth).interval(0.95)
    >>> print(f"{low:.3f} to {high:.3f}")
    0.347 to 0.617
    >>> within_hosts = eb.correlation(eggs.length, eggs.breadth, given=eggs.species)
    >>> print("{:.3f} to {:.3f}".format(*within_hosts.interval(0.95)))
    0.218 to 0.528
    """
    chosen = correlation_prior(prior, kappa)
    measured = [numbers(x, "x"), numbers(y, "y")]
    columns = with_covariates(given, measured, nan_policy)
    n = len(columns[0].values)
    covariates = [column.name for column in columns[:-2]]
    pair = f"{measured[0].name} and {measured[1].name}"
    model = f"Correlation of {pair}"
    if covariates:
        model = f"Partial correlation of {pair} given {some_of(covariates)}"
    about = describe(model, chosen, method, n, len(measured[0].values) - n)
    return posterior_of(sample_z(columns), n - len(covariates), chosen, method).described(about)


def correlation_from_stats(
    r: float,
    n: int,
    *,
    kappa: float | None = None,
    prior: Any = "uniform",
    method: Method = "exact",
) -> CorrelationPosterior:
    r"""Return the posterior of a correlation from the sample correlation and the sample size.

    With flat priors on the means and on the logs of the variances,

    .. math::

        \begin{aligned}
        p(\rho \mid r, n) &\propto p(\rho) (1-\rho^2)^{(n-1)/2} \\
        &\times \int_0^\infty (\cosh t - \rho r)^{-(n-1)} \, dt.
        \end{aligned}

    Parameters
    ----------
    r : float
        The sample correlation, strictly between -1 and 1.
    n : int
        The number of pairs, at least 3.
    kappa : float, optional
        The prior by its width :math:`\kappa`, as in JASP, which is ``rscale`` in R's BayesFactor:
        :math:`(1-\rho^2)^{1/\kappa - 1}`. A width of 1 is uniform. Give this or ``prior``.
    prior : {"uniform", "jeffreys", "matching"}, float, distribution or function
        A number is the exponent :math:`c` of :math:`(1-\rho^2)^c`: 0 is uniform and -3/2 is
        Jeffreys' prior. The quantiles under ``"matching"`` are exact confidence limits. A SciPy
        distribution or an earlier `Posterior` is cut to lie between -1 and 1. A function is a
        density of :math:`\rho` up to a constant; it may jump or be zero in places, but a feature
        narrower than 0.00001 can be missed.
    method : {"exact", "approximate", "tanh", "tanh-refined"}
        ``"approximate"`` replaces :math:`\cosh t` by :math:`1 + t^2/2`. The other two take
        :math:`\tanh^{-1}\rho` to be normal: ``"tanh"`` with mean :math:`\tanh^{-1} r` and variance
        :math:`1/n`, which takes no account of a prior and so accepts only the default, and
        ``"tanh-refined"`` with Lee's corrections, extended to any :math:`c`.

    See Also
    --------
    correlation : The same, from the measurements.
    correlation_coverage : How often its quantiles cover the truth.

    References
    ----------
    Lee, P. M., *Bayesian Statistics: An Introduction*, section 6.1.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.correlation_from_stats(0.81, 9, prior="jeffreys")
    Correlation, from r = 0.81
    Prior: Jeffreys', (1 - rho^2)^-1.5
    Rows: 9 used
        median   2.5%  97.5%
    rho  0.829  0.386  0.963
    """
    z, size = read_studies(r, n)
    if len(z) > 1:
        raise ValueError("r and n must be single numbers. For several, use pool_correlations.")
    chosen = correlation_prior(prior, kappa)
    about = describe(f"Correlation, from r = {np.tanh(z[0]):.10g}", chosen, method, size[0])
    return posterior_of(z, size, chosen, method).described(about)


def pool_correlations(
    r: ArrayLike,
    n: ArrayLike,
    *,
    kappa: float | None = None,
    prior: Any = "uniform",
    method: Method = "exact",
) -> CorrelationPosterior:
    r"""Return the posterior of one correlation that several independent studies share.

    Each study keeps its own means and variances. The posterior is the prior, counted once, times
    every study's likelihood. It assumes a common :math:`\rho`, and is narrow even if the studies
    flatly disagree. The display gives a test of that, and `meta_correlations` lets them differ.

    Parameters
    ----------
    r, n : list, array or Series
        Each study's sample correlation and number of pairs.
    kappa, prior, method
        As in `correlation_from_stats`, except that ``"matching"`` is for one study only.

    See Also
    --------
    meta_correlations : Studies whose true correlations may differ.
    compare_correlations : The difference between two.

    Examples
    --------
    >>> import exactbayes as eb
    >>> print(f"{eb.pool_correlations([0.7, 0.9], [19, 25]).median():.4f}")
    0.8180
    """
    z, size = read_studies(r, n)
    chosen = correlation_prior(prior, kappa)
    model = f"One correlation common to {len(z)} {'studies' if len(z) > 1 else 'study'}"
    about = describe(model, chosen, method, size.sum()).noting(*_agreement(z, size))
    return posterior_of(z, size, chosen, method).described(about)


def compare_correlations(
    r: ArrayLike,
    n: ArrayLike,
    *,
    kappa: float | None = None,
    prior: Any = "uniform",
    method: Method = "exact",
) -> Posterior:
    r"""Return the posterior of :math:`\rho_1 - \rho_2` for two independent studies.

    Its density is :math:`\int p_1(\rho + \delta) \, p_2(\rho) \, d\rho`, where :math:`p_1` and
    :math:`p_2` are the two studies' posteriors.

    Parameters
    ----------
    r, n : pair of numbers
        The sample correlations and the numbers of pairs, first study first.
    kappa, prior, method
        As in `correlation_from_stats`, for each study alike.

    See Also
    --------
    pool_correlations, meta_correlations

    Examples
    --------
    >>> import exactbayes as eb
    >>> print(f"{eb.compare_correlations([0.7, 0.9], [19, 25]).cdf(0):.3f}")
    0.972
    """
    z, size = read_studies(r, n)
    if len(z) != 2:
        raise ValueError(f"Two studies are compared at a time, and r has {len(z)}.")
    shared = correlation_prior(prior, kappa)
    first, second = (posterior_of(z[i], size[i], shared, method) for i in (0, 1))
    model = "Difference of two correlations, from r = {:.6g} and {:.6g}".format(*np.tanh(z))
    about = describe(model, shared, method, size.sum())
    return difference("rho1 - rho2", first, second).described(about)


def correlation_coverage(
    n: int,
    *,
    rho: float,
    kappa: float | None = None,
    prior: Any = "uniform",
    method: Method = "exact",
    levels: ArrayLike = LEVELS,
    replications: int = 10_000,
    rng: Seed = None,
) -> Coverage:
    r"""Estimate how often a posterior quantile of a correlation is at or above the true value.

    For each level :math:`\gamma`, this is the probability over bivariate normal samples that

    .. math:: P(\rho \le \rho_{\text{true}} \mid r, n) \le \gamma,

    which equals :math:`\gamma` when the quantile is an exact confidence limit. The coverage of an
    interval is the difference between those of its ends. The cost does not grow with ``n``, and a
    long simulation shows its progress.

    Parameters
    ----------
    n : int
        The number of pairs in each sample, at least 3. For a partial correlation, take off one for
        each covariate.
    rho : float
        The true correlation, strictly between -1 and 1.
    kappa, prior, method
        As in `correlation_from_stats`.
    levels : float or sequence of floats
        The levels of the quantiles.
    replications : int
        The number of samples.
    rng : Generator or int, optional
        The source of random numbers, or a seed. One seed gives the same samples for every prior
        and method.

    See Also
    --------
    multiple_correlation_coverage, ratio_coverage, meta_coverage

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.correlation_coverage(9, rho=0.8, prior="matching", rng=1)
    Coverage for a correlation of 0.8, in 10,000 samples
    Prior: matching, whose intervals are exact confidence intervals
    Rows: 9 used
    level coverage standard error
    0.05    0.0477         0.0021
    0.95    0.9490         0.0022
    """
    truth = one_number(rho, "rho", above=-1, below=1)
    size = one_count(n, "n")
    # Whatever is wrong with a prior or a method for any sample is wrong for one with r = 0.
    model = correlation_from_stats(0, size, kappa=kappa, prior=prior, method=method).model
    zeta = np.arctanh(truth)

    def experiments(samples: int, generator: Generator) -> Floats:
        """Draw a statistic for each sample, with which the probability below the truth rises."""
        # By Bartlett's decomposition, sinh z = r / √(1 - r²) needs only three draws.
        along, across = np.sqrt(generator.chisquare([[size - 1], [size - 2]], (2, samples)))
        z = np.arcsinh((np.sinh(zeta) * along + generator.standard_normal(samples)) / across)
        if not method.startswith("tanh"):
            return -z
        # These need no quadrature, and the refined one is not always monotone in z.
        mean, precision = replace(model, z=z[None]).normal()
        return (zeta - mean) * np.sqrt(precision)

    def given_minus_z(minus_z: float) -> float:
        return posterior_of(-minus_z, size, model.prior, method).cdf(truth)

    probability = special.ndtr if method.startswith("tanh") else given_minus_z
    about = describe(f"Coverage for a correlation of {truth:g}", model.prior, method, size)
    return estimate_coverage(experiments, levels, replications, BATCH, about, rng, probability)


def describe(
    model: str, prior: CorrelationPrior, method: Method, used: float, left_out: int | None = None
) -> About:
    """Say what a posterior of a correlation rests on, and whether it is an approximation."""
    model += f" (method: {method})" * (method != "exact")
    words = "none, as this method ignores it" if method == "tanh" else prior.words
    return About(model, words, int(used), left_out)


def _agreement(z: Floats, n: Floats) -> tuple[str, ...]:
    """Report Q, whose weights are the sampling precisions n - 3."""
    weights = n - 3
    df = np.count_nonzero(weights) - 1
    if df < 1:
        return ()
    Q = weights @ (z - np.average(z, weights=weights)) ** 2
    p = special.chdtrc(df, Q)
    test = f"Q = {Q:.1f} on {df} df, " + (f"p = {p:.2g}" if p >= 1e-4 else "p < 0.0001")
    verdict = ["The studies disagree, so this interval is too narrow."] * bool(p < 0.05)
    return (
        f"Test of agreement: {test}",
        *verdict,
        "To let studies differ, use meta_correlations (Chapter 17).",
    )


def read_studies(r: Any, n: Any) -> Pair:
    """Return artanh r and the number of pairs, for one study or several."""
    correlations = finite(r, "r")
    sizes = whole(n, "n")
    if np.ndim(r) and np.ndim(n):
        complete_rows([numbers(r, "r"), numbers(n, "n")], "raise")
    if len(correlations) != len(sizes) or len(sizes) == 0:
        raise ValueError("Give one r and one n for each study, and at least one study.")
    if sizes.min() < 3:
        raise ValueError(
            f"Too few pairs: a correlation needs at least 3, and n is {sizes.min():g}."
        )
    if (size := np.abs(correlations)).max() >= 1:
        worst = correlations[size.argmax()]
        raise ValueError(
            f"r = {worst:g} puts the points exactly on a line, and the posterior is improper. If "
            "it was rounded, give more digits."
            if abs(worst) == 1
            else f"r must lie between -1 and 1, not {worst:g}."
        )
    return np.arctanh(correlations), sizes.copy()
