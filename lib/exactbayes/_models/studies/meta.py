"""Meta-analysis: from a reader's columns to the model of studies that differ, and its coverage."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from exactbayes._inputs.arrays import Floats, Seed, at_once
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    complete_rows,
    finite,
    labels,
    numbers,
    one_number,
)
from exactbayes._inputs.design import read_design
from exactbayes._integrate.grid import step_for
from exactbayes._integrate.polynomials import fixed_rule
from exactbayes._models.correlation.pairs import read_studies
from exactbayes._models.coverage import LEVELS, Coverage, estimate_coverage
from exactbayes._models.studies.correlations import CorrelationStudies
from exactbayes._models.studies.normal import NormalStudies, SpreadPrior, spread_prior
from exactbayes._models.studies.result import MetaAnalysis, MetaCorrelations
from exactbayes._posteriors.display import About

_WIDEST = 1e15


def meta_analysis(
    estimates: ArrayLike,
    standard_errors: ArrayLike,
    X: Any = None,
    *,
    prior: Any = "reference",
    names: Any = None,
    nan_policy: NanPolicy = "raise",
) -> MetaAnalysis:
    r"""Return the posterior for independent studies whose true effects may differ.

    Each estimate is normal about its study's true effect with a known variance :math:`v_i`, and
    the true effects are normal with standard deviation :math:`\tau`:

    .. math:: y_i \sim \mathrm{N}(x_i^\top\beta,\ v_i + \tau^2).

    The prior for :math:`\beta` is flat. Without moderators, it is the typical effect.

    Parameters
    ----------
    estimates, standard_errors : list, array or Series
        One of each for two or more studies. Take the square root of a column of variances, and
        give a ratio, such as a risk ratio, as its logarithm.
    X : table, array or Series, optional
        Moderators, as in `regression`. An intercept is added.
    prior : {"reference", "flat"}, distribution or function
        The prior for :math:`\tau`. The reference prior is proportional to

        .. math:: \tau \sqrt{\textstyle\sum_i (v_i + \tau^2)^{-2}},

        and needs one study more than there are coefficients. The flat prior needs two more. A
        SciPy distribution, an earlier `Posterior` or a density function is cut to positive values.
    names : list, array or Series, optional
        The studies' names, by default a Series' index or else their positions. A name that comes
        again is followed by a number in brackets.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or its study is left out.

    Raises
    ------
    ValueError
        If there are too few studies for the prior, a standard error is not positive, or the
        moderators are collinear.

    See Also
    --------
    meta_correlations : The same for correlations, by their exact likelihood.
    meta_coverage : How often the interval for the typical effect covers it.

    Examples
    --------
    >>> import exactbayes as eb
    >>> pupils = eb.load("raudenbush1985")
    >>> eb.meta_analysis(pupils.yi, pupils.vi**0.5)
    Meta-analysis of yi
    Prior: reference
    Rows: 19 used, 0 left out
                 median 95% from     to           by
    typical       0.085   -0.022  0.217  equal tails
    spread (tau)  0.150    0.000  0.297   likelihood
    next study    0.080   -0.283  0.491  equal tails
    """
    given = [numbers(estimates, "estimate"), numbers(standard_errors, "standard_errors")]
    design, (y, errors, named) = read_design(
        X, [*given, _names(names, given)], True, nan_policy, proper=True
    )
    k, p = design.matrix.shape
    studies = _distinct(named)
    if (least := errors.values.min()) <= 0:
        raise ValueError(
            f"The standard error of study {studies[errors.values.argmin()]} is {least:g}, and "
            "each must be positive. Correct it, or leave that study out."
        )
    if max(np.ptp(y.values), errors.values.max()) / _WIDEST > least:
        raise ValueError(
            f"A standard error of {least:g} is lost in rounding beside the other numbers. Check "
            "it, and that every study is in the same units."
        )
    chosen = spread_prior(prior, errors.values, least)
    algebra = NormalStudies(y.values, errors.values, design.matrix, design.names, chosen)
    model = f"Meta-analysis of {y.name}" + f" on {design.in_words()}" * (p > 1)
    about = _about(model, chosen, k, p, design.left_out)
    y = y._replace(values=y.values.copy())
    return MetaAnalysis(design, y, (), algebra, studies, errors.values.copy(), about=about)


def meta_correlations(
    r: ArrayLike,
    n: ArrayLike,
    *,
    prior: Any = "reference",
    names: Any = None,
    nan_policy: NanPolicy = "raise",
) -> MetaCorrelations:
    r"""Return the posterior for independent studies whose true correlations may differ.

    The values :math:`\zeta_i = \tanh^{-1}\rho_i` are normal with mean :math:`m` and standard
    deviation :math:`\tau`, and the prior for :math:`m` is flat. Each study enters through its exact
    likelihood, so small studies bring none of the bias of Fisher's :math:`z`. A tail probability
    under 1e-9 is given as 0. For moderators, give Fisher's :math:`z` to `meta_analysis`.

    Parameters
    ----------
    r, n : list, array or Series
        The sample correlation and the number of pairs, at least 4, in two or more studies.
    prior, names, nan_policy
        As in `meta_analysis`. The reference prior takes :math:`v_i = 1/(n_i - 3)`.

    See Also
    --------
    meta_analysis : Any estimates with standard errors.
    pool_correlations : One correlation that all the studies share.

    Examples
    --------
    >>> import exactbayes as eb
    >>> studies = eb.load("molloy2014")
    >>> eb.meta_correlations(studies.ri, studies.ni)
    Meta-analysis of correlations, 3,509 pairs
    Prior: reference
    Rows: 16 used, 0 left out
                  median 95% from      to           by
    typical       0.1469   0.0830  0.2166  equal tails
    spread (tau)  0.0938   0.0369  0.1728   likelihood
    next study     0.146   -0.071   0.359  equal tails
    """
    given = [numbers(r, "r"), numbers(n, "n")]
    correlations, sizes, named = complete_rows([*given, _names(names, given)], nan_policy)
    studies = _distinct(named)
    if (small := sizes.values < 4).any():
        raise ValueError(
            f"Too few pairs: each study needs at least 4, and study {studies[small.argmax()]} has "
            f"{sizes.values[small][0]:g}. Give r and then n, and leave out any smaller study."
        )
    z, size = read_studies(correlations.values, sizes.values)
    model = CorrelationStudies(z, size, prior)
    words = f"Meta-analysis of correlations, {int(size.sum()):,} pairs"
    about = _about(words, model.prior, len(z), 1, len(given[0].values) - len(z))
    return MetaCorrelations(model, studies, np.tanh(z), size, about=about)


def meta_coverage(
    standard_errors: ArrayLike,
    *,
    spread: float,
    prior: Any = "reference",
    levels: ArrayLike = LEVELS,
    replications: int = 10_000,
    rng: Seed = None,
) -> Coverage:
    r"""Estimate how often a posterior quantile of the typical effect is at or above its true value.

    The samples follow the model of `meta_analysis`, without moderators. The coverage of an
    interval is the difference between those of its ends.

    Parameters
    ----------
    standard_errors : list, array or Series
        One for each study.
    spread : float
        The true :math:`\tau`, zero or more.
    prior
        As in `meta_analysis`.
    levels, replications, rng
        As in `correlation_coverage`.

    See Also
    --------
    correlation_coverage, ratio_coverage

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.meta_coverage([0.1, 0.2, 0.2, 0.4], spread=1, rng=1).estimate.round(2)
    array([0.05, 0.95])
    """
    errors = finite(standard_errors, "standard_errors")
    tau = one_number(spread, "spread", least=0)
    k = len(errors)
    # Whatever is wrong with the errors or the prior for any sample is wrong for this one.
    model = meta_analysis(np.resize([0, tau], k), errors, prior=prior)._algebra
    chosen = model.prior
    variances = 1 / model.sizes
    totals = variances + (tau / model.scaling.unit) ** 2

    # Every sample is integrated over the same panels in u = log (τ/unit)².
    bulk = np.arange(-4 - np.log(k), np.log(totals.max()) + 6, 20 * step_for(k / 2))
    beyond = bulk[-1] + np.array([10, 30]) / min(model.tail_index, k / 2)
    edges = np.unique([-50, -22, *bulk, *beyond, *(chosen.own.edges if chosen.own else ())])
    u, spacing = fixed_rule(edges)

    # All of the log posterior at those points but -S/2, which is all that a sample changes.
    weights = 1 / (variances[:, None] + np.exp(u))
    total = weights.sum(axis=0)
    with np.errstate(all="ignore"):
        fixed = chosen.log_density(u) + np.log(spacing)
    fixed += (np.log(weights).sum(axis=0) - np.log(total)) / 2

    def experiments(samples: int, generator: Generator) -> Floats:
        y = np.sqrt(totals) * generator.standard_normal((samples, k))
        # Given τ, the typical effect is normal, and its estimate is this many deviations above 0.
        scores = y @ weights / np.sqrt(total)
        posterior = special.softmax(fixed - (y**2 @ weights - scores**2) / 2, axis=1)
        return np.vecdot(posterior, special.ndtr(-scores))

    about = About(f"Coverage for the typical effect, with tau = {tau:g}", chosen.words, k)
    batch = at_once(4 * max(len(u), k))
    return estimate_coverage(experiments, levels, replications, batch, about, rng)


def _names(names: Any, given: Sequence[Column]) -> Column:
    """Return the names as a column, so that they lose the same rows as the numbers."""
    if names is not None:
        return labels(names, "names", twins=True)
    count = len(given[0].values)
    index = next((column.index for column in given if column.index is not None), range(count))
    return Column("names", np.arange(count), None, tuple(index))


def _distinct(column: Column) -> list[Hashable]:
    """Return the studies' names, with a number after any that has come before."""
    names = [(column.levels or ())[code] for code in column.values.tolist()]
    taken = set(names)
    if len(taken) == len(names):
        return names
    seen = Counter[Hashable]()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while (numbered := f"{name} ({seen[name]})") in taken:
                seen[name] += 1
            names[position] = numbered
    return names


def _about(model: str, prior: SpreadPrior, k: int, p: int, left_out: int) -> About:
    few = ("So few studies say little of tau: its prior matters.",) if k - p < 4 else ()
    return About(model, prior.words, k, left_out, few)
