"""The explorers of a correlation's posterior, and of the Bayes factor for its slope."""

from collections.abc import Sequence
from functools import cache
from typing import get_args

import numpy as np

from exactbayes._inputs.arrays import Floats
from exactbayes._inputs.columns import one_count, one_number
from exactbayes._models.correlation.density import Method
from exactbayes._models.correlation.pairs import correlation_from_stats
from exactbayes._models.g_prior import log_slopes_factor, log_slopes_factor_given_g
from exactbayes._posteriors.posterior import Posterior
from exactbayes.explorers._explorer import Axis, Explorer, Frame, Plot, Slider, figures, number
from exactbayes.plotting import BLUE, GREEN, ORANGE, RED

_CORRELATIONS = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])
_EXPONENTS = (-2, -1.5, -1, -0.5, 0, 0.5, 1, 2, 3, 5, 10)
_PERCENTILES = np.linspace(0.01, 0.99, 99)
_DEFAULT = 2**0.5 / 4
# Three steps double the scale. The read-out is at the default, and six steps to either side.
_SCALES = _DEFAULT * 2 ** np.linspace(-6, 4, 31)
_READ_OUT = [12, 18, 24]


def approximations(r: float, n: int) -> Explorer:
    """Explore the exact posterior of a correlation and its three approximations.

    The prior is uniform. The read-out gives each method's 95% interval, the exact probability
    inside it, and its largest error in a probability at the exact percentiles.

    Parameters
    ----------
    r, n : float, int
        The sample correlation and the number of pairs at which the sliders start.

    Examples
    --------
    >>> from exactbayes import explorers
    >>> explorers.approximations(0.81, 9)
    <Explorer: correlation r = 0.81, pairs n = 9>
    """
    correlation_from_stats(r, n)  # A bad r or n is refused now, and not when the figure is shown.

    def frame(r: float, n: int) -> Frame:
        posteriors = [correlation_from_stats(r, n, method=method) for method in get_args(Method)]
        exact = posteriors[0]
        rows = []
        percentiles = exact.ppf(_PERCENTILES)
        for posterior in posteriors:
            ends = posterior.interval(0.95)
            held = np.diff(exact.cdf(ends))[0]
            error = np.abs(posterior.cdf(percentiles) - _PERCENTILES).max()
            rows.append([_span(ends, r), f"{held:.1%}", f"{100 * error:.1f}"])
        x, points = _window(posteriors)
        heights = [posterior.pdf(points) for posterior in posteriors]
        # A poor approximation may be a spike, which must not flatten the exact answer.
        y = Axis("posterior density", 0, min(1.05 * np.max(heights), 2.5 * np.max(heights[0])))
        return Frame([Plot(x, y, points, heights, vertical=[r])], rows)

    return Explorer(
        "The exact posterior of rho and its approximations. The small-t curve lies on the exact "
        "one, the refined tanh curve is close to it, and the tanh curve lies further from zero, "
        "the more so the stronger the correlation and the smaller the sample.",
        [
            Slider("correlation r", np.union1d(-_CORRELATIONS, _CORRELATIONS), float(r)),
            Slider("pairs n", (5, 7, 10, 15, 25, 50, 100, 300, 1000), int(n)),
        ],
        {"exact": BLUE, "small-t": ORANGE, "tanh": RED, "refined tanh": GREEN},
        ["method", "95% interval", "exact mass inside", "largest error (points)"],
        frame,
    )


def prior_exponent(r: float, n: int) -> Explorer:
    r"""Explore the prior :math:`(1-\rho^2)^c` and its posterior, beside those for :math:`c = 0`.

    The read-out gives each posterior's median, its 95% interval, and the shift of its median
    from that under the uniform prior, measured in :math:`\tanh^{-1}\rho` and multiplied by
    :math:`\sqrt n`. The exponent starts at Jeffreys' -3/2.

    Parameters
    ----------
    r, n : float, int
        The sample correlation and the number of pairs, 5 or more, at which the sliders start.

    Examples
    --------
    >>> from exactbayes import explorers
    >>> explorers.prior_exponent(0.7, 14)
    <Explorer: exponent c = −1.5, correlation r = 0.7, pairs n = 14>
    """
    correlation_from_stats(r, n)  # A bad r or n is refused now, and not when the figure is shown.
    if n < 5:
        raise ValueError(f"n must be 5 or more, not {n}, or the density is unbounded at c = -2.")
    rhos = np.tanh(np.linspace(-3, 3, 81))

    @cache
    def family(r: float, n: int) -> tuple:
        """Fit every exponent at once, so that the axes stand still while c moves."""
        under = {c: correlation_from_stats(r, n, prior=c) for c in _EXPONENTS}
        x, points = _window([under[c] for c in (_EXPONENTS[0], 0, _EXPONENTS[-1])])
        peaks = [np.max(posterior.pdf(points)) for posterior in under.values()]
        top = min(1.05 * max(peaks), 3 * peaks[_EXPONENTS.index(0)])
        return x, Axis("posterior density", 0, top), points, under

    def frame(c: float, r: float, n: int) -> Frame:
        x, y, points, under = family(r, n)
        shown = [under[c], under[0]]
        priors = [(1 - rhos**2) ** power for power in (c, 0)]
        panels = [
            Plot(Axis(x.label, -1, 1), Axis("relative prior density", 0, 3), rhos, priors),
            Plot(x, y, points, [posterior.pdf(points) for posterior in shown], vertical=[r]),
        ]
        rows = []
        for posterior in shown:
            median = posterior.median()
            shift = np.sqrt(n) * (np.arctanh(median) - np.arctanh(under[0].median()))
            rows.append(
                [number(median, ".3f"), _span(posterior.interval(0.95), r), number(shift, ".2f")]
            )
        return Frame(panels, rows)

    return Explorer(
        "The prior with exponent c and the posterior that it gives, each beside the uniform "
        "prior's. A negative c moves the posterior away from zero and a positive c towards it, "
        "the more so the stronger the correlation and the smaller the sample.",
        [
            Slider("exponent c", _EXPONENTS, -1.5),
            Slider("correlation r", (0, 0.2, 0.5, 0.7, 0.9), float(r)),
            Slider("pairs n", (5, 14, 30, 56, 140, 500), int(n)),
        ],
        {"chosen c": RED, "uniform": BLUE},
        ["prior", "median", "95% interval", "shift in ζ (sd)"],
        frame,
    )


def _window(posteriors: Sequence[Posterior]) -> tuple[Axis, Floats]:
    """Return an axis that shows them all, and points on it that crowd together near ±1."""
    ends = np.array([posterior.ppf([0.002, 0.998]) for posterior in posteriors])
    low = ends.min()
    high = ends.max()
    margin = 0.02 * (high - low)
    axis = Axis("correlation ρ", max(low - margin, -1), min(high + margin, 1))
    return axis, np.tanh(np.linspace(np.arctanh(low), np.arctanh(high), 81))


def _span(ends: Sequence[float], r: float) -> str:
    return " to ".join(number(end, ".3f" if abs(r) > 0.9 else ".2f") for end in ends)


def bayes_factor(t: float, n: int) -> Explorer:
    """Explore the Bayes factor for one slope against none, as the prior's scale r changes.

    One curve is the default factor, whose prior is Cauchy. The other fixes g at n r², so that the
    prior is normal. The read-out gives both at a quarter of the default scale, at the default and
    at four times it.

    Parameters
    ----------
    t, n : float, int
        The slope's t statistic, whose sign does not matter, and the number of rows at which the
        sliders start.

    Examples
    --------
    >>> from exactbayes import explorers
    >>> explorers.bayes_factor(2.5, 32)
    <Explorer: t statistic = 2.5, rows n = 32>
    """
    t = abs(one_number(t, "t"))
    n = one_count(n, "n", least=3)

    def frame(t: float, n: int) -> Frame:
        odds = t * t / (n - 2)
        cauchy = [log_slopes_factor(odds, n, 1, scale) for scale in _SCALES]
        normal = log_slopes_factor_given_g(odds, n, 1, np.log(n * _SCALES**2))
        heights = [cauchy, normal] / np.log(10)
        x = Axis("scale r of the prior", _SCALES[0], _SCALES[-1], "log")
        y = Axis("log₁₀ of the Bayes factor", -3, max(2, np.ceil(heights.max())))
        panel = Plot(x, y, _SCALES, heights, vertical=[_DEFAULT], horizontal=[0])
        rows = [
            [f"10^{log:.1f}" if log > 6 else figures(10**log) for log in logs]
            for logs in heights[:, _READ_OUT]
        ]
        return Frame([panel], rows)

    return Explorer(
        "The Bayes factor for a slope against the scale of its prior, which is Cauchy or normal. "
        "It starts at 1 for a narrow prior, peaks where the prior is about as wide as the observed "
        "effect, and then falls without limit. At a fixed t, more rows move the peak to the left, "
        "until the default scale favours no slope.",
        [
            Slider("t statistic", (0, 1, 2, 2.5, 3, 3.5, 4, 5), t),
            Slider("rows n", (5, 10, 30, 100, 1000, 10_000), n),
        ],
        {"Cauchy": BLUE, "normal": RED},
        ["prior", *(f"B₁₀ at r = {scale:.2g}" for scale in _SCALES[_READ_OUT])],
        frame,
    )
