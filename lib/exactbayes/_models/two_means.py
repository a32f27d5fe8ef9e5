"""The difference between two means, of independent normal samples or of paired measurements.

With one variance the posterior is a t. With two it is Behrens and Fisher's (Chapter 6), found here
as an average of t densities over the beta variable χ²ₓ/(χ²ₓ + χ²ᵧ). Chapter 16 derives the Bayes
factor.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Floats, Integers, unwarned
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    choice,
    complete_rows,
    one_number,
    standardise,
)
from exactbayes._inputs.samples import Samples, from_data, from_stats, read_two
from exactbayes._integrate.coordinates import SINH, log_cosh
from exactbayes._integrate.quadrature import around, log_integrals
from exactbayes._models.g_prior import (
    log_average_over_g,
    log_slopes_factor_given_g,
    read_scale,
    shrunken_odds,
)
from exactbayes._models.linear.model import two_values_note
from exactbayes._models.two_proportions import beta
from exactbayes._posteriors.display import About
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import StudentT

Method = Literal["exact", "patil", "welch"]
_NAME = "difference of means"
_SIDES = {"two-sided": 0, "greater": 1, "less": -1}
_MODELS = {"exact": "Behrens-Fisher", "patil": "Patil's approximation", "welch": "Welch's t"}


class MeanDifference(Posterior):
    """The posterior of a difference of means, with a Bayes factor besides a posterior's methods."""

    # The effective size N, which only a t that rests on one variance has.
    _size: float | None = None

    def log_bayes_factor(self, alternative: str = "two-sided", *, scale: float = 0.5**0.5) -> float:
        r"""Return the natural log of the Bayes factor for a difference against none.

        Under the alternative the difference, in standard deviations, has a Cauchy prior. That is
        not the flat prior behind this posterior's intervals, which can give no factor. With
        :math:`N` pairs, or :math:`N = mn/(m+n)` for two samples, the factor is the average of

        .. math::

            w^{-1/2} \left[\frac{1 + t^2/(w\nu)}{1 + t^2/\nu}\right]^{-(\nu+1)/2}

        with :math:`w = 1 + Ng`, over :math:`g \sim r^2 \chi^{-2}_1`; :math:`r` is the ``scale``.

        Parameters
        ----------
        alternative : {"two-sided", "greater", "less"}
            Whether the alternative allows any difference, or only a positive or negative one.
        scale : float
            The Cauchy prior's scale: ``rscale`` in R's BayesFactor, whose default this is.

        Raises
        ------
        ValueError
            Unless the means are paired or the variances equal.

        Examples
        --------
        >>> import numpy as np
        >>> import exactbayes as eb
        >>> feeds = eb.load("chickwts").groupby("feed").weight
        >>> x, y = feeds.get_group("horsebean"), feeds.get_group("linseed")
        >>> print(f"{np.exp(eb.compare_means(x, y, equal_var=True).log_bayes_factor()):.3f}")
        5.976
        """
        choice(alternative, "alternative", _SIDES)
        if not isinstance(self, StudentT) or self._size is None:
            raise ValueError(
                "The Bayes factor measures the difference in one standard deviation, so it is not "
                "defined under unequal variances. Pass equal_var=True, or paired=True for pairs."
            )
        given_g = partial(_log_factor, self.loc / self.scale, self.df, _SIDES[alternative])
        return log_average_over_g(given_g, read_scale(scale) * self._size**0.5)


@dataclass(frozen=True, repr=False, eq=False)
class _Student(StudentT, MeanDifference):
    _size: float | None = None


class _BehrensFisher(Numerical, MeanDifference):
    pass


def compare_means(
    x: ArrayLike,
    y: ArrayLike,
    *,
    paired: bool = False,
    equal_var: bool = False,
    variance_ratio: float | None = None,
    method: Method = "exact",
    nan_policy: NanPolicy = "raise",
) -> MeanDifference:
    r"""Return the posterior of the mean of ``x`` less the mean of ``y``.

    The samples are independent and normal, with flat priors on their means and on the logs of
    their variances. For sizes :math:`m` and :math:`n` the posterior is Behrens and Fisher's,

    .. math::

        \begin{gathered}
        \delta = \bar x - \bar y + \frac{s_x}{\sqrt m} T_x - \frac{s_y}{\sqrt n} T_y, \\
        T_x \sim t_{m-1}, \quad T_y \sim t_{n-1}.
        \end{gathered}

    For the same people before and after a treatment, or any other pairs, pass ``paired=True``. The
    differences are then one normal sample, and their mean has a :math:`t_{n-1}` posterior.

    Parameters
    ----------
    x, y : list, array or Series
        The two samples, which may differ in size.
    paired : bool
        Whether each value of ``x`` belongs with the one beside it in ``y``. Then ``y`` may also be
        a single number, with which to compare the mean of ``x``.
    equal_var : bool
        Assume that the variances are equal, which gives Student's :math:`t_{m+n-2}`.
    variance_ratio : float, optional
        Assume that the variance of ``x`` is this multiple of the variance of ``y``.
    method : {"exact", "patil", "welch"}
        For unrelated variances. ``"patil"`` is the stretched :math:`t` with the exact second and
        fourth moments, and needs six values in each sample. ``"welch"`` is the :math:`t` whose
        intervals are those of Welch's test, which are shorter than the exact posterior's.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or is left out of its sample (with its pair).

    Raises
    ------
    ValueError
        If the samples are too small or too nearly constant for a proper posterior.

    See Also
    --------
    compare_means_from_stats : The same, from summaries.
    compare_variances, compare_proportions
    anova : More than two groups.

    References
    ----------
    Lee, P. M., *Bayesian Statistics: An Introduction*, chapter 5, exercises 6-10.

    Examples
    --------
    >>> import exactbayes as eb
    >>> feeds = eb.load("chickwts").groupby("feed").weight
    >>> gain = eb.compare_means(feeds.get_group("casein"), feeds.get_group("horsebean"))
    >>> print("{:.1f} to {:.1f}".format(*gain.interval(0.95)))
    114.3 to 212.5
    """
    if not paired:
        if isinstance(y, int | float):
            raise ValueError(f"To compare the mean of x with the number {y}, pass paired=True.")
        samples = from_data(x, y, nan_policy, "compare_means")
        return _compare(samples, equal_var, variance_ratio, method)
    if equal_var or variance_ratio is not None or method != "exact":
        raise ValueError(
            "Paired differences have one variance and an exact t posterior, so leave out "
            "equal_var, variance_ratio and method."
        )
    return _paired(x, y, nan_policy)


def compare_means_from_stats(
    means: ArrayLike,
    stds: ArrayLike,
    sizes: ArrayLike,
    *,
    equal_var: bool = False,
    variance_ratio: float | None = None,
    method: Method = "exact",
) -> MeanDifference:
    """Return the posterior of the first mean less the second, from summaries of the samples.

    Parameters
    ----------
    means, stds, sizes : pair of numbers
        Each sample's mean, standard deviation (with the divisor size - 1) and size.
    equal_var, variance_ratio, method
        As in `compare_means`, which gives the formula.

    See Also
    --------
    compare_means : The same, from the measurements.

    Examples
    --------
    >>> import exactbayes as eb
    >>> gain = eb.compare_means_from_stats([323.6, 160.2], [64.4, 38.6], [12, 10])
    >>> print(f"{gain.sf(100):.3f}")
    0.993
    """
    return _compare(from_stats(means, stds, sizes), equal_var, variance_ratio, method)


@unwarned
def _paired(x: Any, y: Any, nan_policy: NanPolicy) -> MeanDifference:
    fixed = np.isscalar(y)
    given = read_two(x, np.full(np.shape(x)[:1], y) if fixed else y, "compare_means")
    first, second = complete_rows(given, nan_policy)
    name = f"{first.name} - {y if fixed else second.name}"
    if (n := len(first.values)) < 2:
        raise ValueError(
            f"Too few pairs: a mean and a variance need at least 2, and there are {n}."
        )
    mean, spread, _ = standardise(first.values - second.values)
    if spread <= 2 * EPSILON * np.sqrt(n) * np.abs([first.values, second.values]).max():
        raise ValueError(
            f"{name} is {mean:g} in every pair, so the posterior is improper. Check whether one "
            "was computed from the other."
        )
    model = f"Mean of {name}" + ", in pairs" * (not fixed)
    about = About(model, "flat in the mean and log variance", n, len(given[0].values) - n)
    error = spread / (n * (n - 1)) ** 0.5
    return _Student("mean difference", n - 1, mean, error, n).described(about)


def _compare(
    samples: Samples, equal_var: bool, variance_ratio: float | None, method: Method
) -> MeanDifference:
    choice(method, "method", get_args(Method))
    if equal_var and variance_ratio is not None:
        raise ValueError("Give equal_var or variance_ratio, not both: equal_var is a ratio of 1.")
    if equal_var or variance_ratio is not None:
        if method != "exact":
            raise ValueError(
                f"method={method!r} is for unrelated variances. With a known ratio the exact "
                "posterior is already a t, so leave method out."
            )
        result = _known_ratio(samples, 1 if equal_var else variance_ratio)
        variances = "equal variances" if equal_var else f"variances in the ratio {variance_ratio}"
    else:
        result = _unrelated(samples, method)
        variances = f"unequal variances ({_MODELS[method]})"
    model = f"Means of {samples.in_words()}, {variances}"
    prior = "flat in the means and log variances"
    notes = two_values_note(Column("The measurement", samples.values))
    return result.described(About(model, prior, int(samples.sizes.sum()), samples.left_out, notes))


def _unrelated(samples: Samples, method: Method) -> MeanDifference:
    samples.require_spreads("If the two variances can be taken as equal, pass equal_var=True.")
    df = samples.sizes - 1
    errors = samples.stds / np.sqrt(samples.sizes)
    error = float(np.hypot(*errors))
    # The squared sine and cosine of the Behrens-Fisher angle.
    log_shares = 2 * (np.log(errors) - np.log(error))
    shares = np.exp(log_shares)
    if method == "welch":
        return _Student(_NAME, float(1 / np.sum(shares**2 / df)), samples.gap, error)
    # Where a t has no variance, these are never used: tail_index says so, and Patil refuses.
    variances = shares * df / np.maximum(df - 2, 1)
    std = error * float(np.sqrt(variances.sum()))
    if method == "patil":
        if df.min() < 5:
            raise ValueError(
                "Patil's approximation matches a fourth moment, which needs at least 6 values in "
                f'each sample, and one has {df.min() + 1:g}. Use method="exact".'
            )
        b = float(4 + variances.sum() ** 2 / np.sum(variances**2 / (df - 4)))
        return _Student(_NAME, b, samples.gap, std * (1 - 2 / b) ** 0.5)
    return _BehrensFisher(
        _NAME,
        partial(_behrens_fisher, beta(*df / 2), df, log_shares),
        np.arcsinh(around(0, 1.5)),
        SINH,
        loc=samples.gap,
        scale=error,
        tail_index=float(df.min()),
        moments=(samples.gap, std),
    )


def _known_ratio(samples: Samples, variance_ratio: Any) -> MeanDifference:
    ratio = one_number(variance_ratio, "variance_ratio", above=0)
    weights = np.append(1, ratio)
    df = float(samples.sizes.sum() - 2)
    if df < 1:
        raise ValueError("Too few values: two means and a variance need at least 3 in all.")
    pooled = np.hypot(*samples.stds * np.sqrt(weights * (samples.sizes - 1) / df))
    if pooled == 0:
        raise ValueError(
            "Both samples are constant, so the posterior of their variance is improper. Check "
            "whether the values were rounded too coarsely."
        )
    size = float(1 / np.sum(1 / (weights * samples.sizes)))
    error = float(pooled / np.sqrt(size))
    return _Student(_NAME, df, samples.gap, error, size if ratio == 1 else None)


def _behrens_fisher(share: Numerical, df: Floats, log_shares: Floats, u: Floats) -> Floats:
    """Return the log density of u = arcsinh T.

    Each variance is a sum of squares over a chi-squared variable. Given the first one's share B
    of the two, T is a t on all the degrees of freedom, with a scale that depends on B.
    """
    log_square = 2 * np.log(np.abs(np.sinh(u.ravel())))
    log_x, log_y = log_shares + np.log(df)

    def log_f(log_odds: Floats, row: Integers) -> Floats:
        log_spread = np.logaddexp(log_x, log_y + log_odds) - special.log_expit(log_odds)
        kernel = (df.sum() + 1) * special.log_expit(log_spread - log_square[row])
        return share.continued_log_density(log_odds) + (kernel - log_spread) / 2

    # A large T is explained by one large variance or by the other, so there can be two peaks.
    moves = [special.log_expit(log_x - log_square), -special.log_expit(log_y - log_square)]
    edges = np.hstack([share.edges[::3] + move[:, None] for move in moves])
    return log_integrals(log_f, edges).reshape(u.shape) + log_cosh(u)


def _log_factor(t: float, df: float, side: int, log_g: Floats) -> Floats:
    """Return the log Bayes factor given Ng, which is that of one slope with the same t."""
    odds = t * t / df
    logs = log_slopes_factor_given_g(odds, df + 2, 1, log_g)
    if side:
        # A one-sided prior is twice as high, on the side that holds this much of the posterior.
        effect = StudentT("effect", df + 1, 0, 1)
        shrunken_t = np.sign(t) * np.sqrt((df + 1) * shrunken_odds(odds, log_g))
        logs += np.log(2) + effect.logcdf(side * shrunken_t)
    return logs
