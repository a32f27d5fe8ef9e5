"""The ratio of the variances of two independent normal samples (Chapter 7).

For sizes m and n it is (s₁/s₂)² F(n - 1, m - 1), which is integrated as the odds of a beta.
"""

from dataclasses import replace

from numpy.typing import ArrayLike

from exactbayes._inputs.columns import NanPolicy
from exactbayes._inputs.samples import Samples, from_data, from_stats
from exactbayes._integrate.coordinates import EXP
from exactbayes._models.two_proportions import beta
from exactbayes._posteriors.display import About
from exactbayes._posteriors.posterior import Posterior


def compare_variances(x: ArrayLike, y: ArrayLike, *, nan_policy: NanPolicy = "raise") -> Posterior:
    r"""Return the posterior of the variance of ``x`` divided by the variance of ``y``.

    The samples are independent and normal, with flat priors on their means and on the logs of
    their variances. For sizes :math:`m` and :math:`n`,

    .. math::

        \frac{\phi / \psi}{s_x^2 / s_y^2} \sim \mathrm{F}(n - 1, m - 1).

    Its ``transform(np.sqrt)`` is the posterior of the ratio of standard deviations. If the data
    have heavier tails than the normal, its intervals are too short however large the samples.

    Parameters
    ----------
    x, y : list, array or Series
        The two samples, which may differ in size.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or is left out of its sample.

    Raises
    ------
    ValueError
        If a sample is constant or has fewer than two values.

    See Also
    --------
    compare_variances_from_stats : The same, from summaries.
    compare_means : The difference of the means.

    Examples
    --------
    >>> import exactbayes as eb
    >>> feeds = eb.load("chickwts").groupby("feed").weight
    >>> x, y = feeds.get_group("casein"), feeds.get_group("horsebean")
    >>> ratio = eb.compare_variances(x, y)
    >>> print("{:.2f} to {:.2f}".format(*ratio.interval(0.95)))
    0.71 to 9.98
    """
    return _compare(from_data(x, y, nan_policy, "compare_variances"))


def compare_variances_from_stats(stds: ArrayLike, sizes: ArrayLike) -> Posterior:
    """Return the posterior of the first variance over the second, as in `compare_variances`.

    Parameters
    ----------
    stds, sizes : pair of numbers
        Each sample's standard deviation (with the divisor size - 1) and size.

    See Also
    --------
    compare_variances : The same, from the measurements.

    Examples
    --------
    >>> import exactbayes as eb
    >>> ratio = eb.compare_variances_from_stats(stds=[3, 1], sizes=[10, 10])
    >>> print("{:.3f} to {:.3f}".format(*ratio.ppf([0.005, 0.995]) ** 0.5))
    1.173 to 7.673
    """
    return _compare(from_stats([0, 0], stds, sizes))


def _compare(samples: Samples) -> Posterior:
    samples.require_spreads("Each sample needs at least two values that differ.")
    first, second = samples.stds.tolist()
    m, n = samples.sizes.tolist()
    if not 1e-150 < first / second < 1e150:
        raise ValueError(
            f"The standard deviations, {first:g} and {second:g}, are too far apart for the ratio "
            "of their squares to be stored. Check that the samples are in the same units."
        )
    about = About(
        f"Variances of {samples.in_words()}, first over second",
        "flat in the means and log variances",
        int(m + n),
        samples.left_out,
    )
    # An F variable is a multiple of the odds of a beta variable.
    ratio = replace(
        beta((n - 1) / 2, (m - 1) / 2),
        name="ratio of variances",
        coordinate=EXP,
        scale=(first / second) ** 2 * (m - 1) / (n - 1),
        tail_index=(m - 1) / 2,
    )
    return ratio.described(about)
