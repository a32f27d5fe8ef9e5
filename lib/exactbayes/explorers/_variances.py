"""The explorers of variance components: a ratio, its coverage, agreement and random slopes."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from exactbayes._inputs.arrays import Floats, Pair
from exactbayes._inputs.columns import labels, numbers, one_count, one_number
from exactbayes._inputs.design import read_design
from exactbayes._models.fit import fit, variance_components
from exactbayes._models.mixed.coverage import ratio_coverage
from exactbayes._models.mixed.result import VarianceComponents
from exactbayes.explorers._explorer import (
    Axis,
    Explorer,
    Frame,
    Plot,
    Slider,
    figures,
    number,
)
from exactbayes.plotting import BLUE, GREEN, RED

_COLOURS = {"one-at-a-time": BLUE, "two-group": GREEN, "Jeffreys": RED}
_PRIORS = ("one-at-a-time", "two-group", "jeffreys")
_RATIOS = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
_REPLICATIONS = 4000
_LEVELS = np.array([0.025, 0.5, 0.975])
# Closer together near 1, where the curves are narrowest.
_POINTS = 1 - np.linspace(0.999, 0.03, 161) ** 2
# The origins, as fractions of the way from the least x to the greatest.
_PLACES = np.array([-3, -1, 0, 0.5, 1, 2, 4])


def ratio_priors(f: float, k: int, n: int) -> Explorer:
    """Explore the posterior of a variance ratio under the three priors, in the one-way model.

    That posterior depends on the data only through the F statistic and the design. The read-out
    gives each prior's 2.5%, 50% and 97.5% quantiles.

    Parameters
    ----------
    f, k : float, int
        The F statistic and the number of groups at which the sliders start.
    n : int
        The size of each group.

    Examples
    --------
    >>> from exactbayes import explorers
    >>> explorers.ratio_priors(4.6, 6, 5)
    <Explorer: groups k = 6, F statistic = 4.6>
    """
    f = one_number(f, "f", least=0)
    k = one_count(k, "k", least=2)
    n = one_count(n, "n", least=2)

    def frame(k: int, f: float) -> Frame:
        # These data have a mean square of f between groups, and of 1 within them.
        y = np.add.outer(np.sqrt(f / n) * _unit_variance(k), _unit_variance(n)).ravel()
        groups = np.repeat(np.arange(k), n)
        posteriors = [variance_components(y, groups, prior=prior).ratio for prior in _PRIORS]
        # The axis depends on f alone, so that the curves are seen to narrow as k grows.
        x = Axis("ratio θ₁", 0, 4 * max(f, 0.5) / n)
        points = x.high * np.linspace(0, 1, 121) ** 2
        heights = [posterior.pdf(points) for posterior in posteriors]
        density = Axis("posterior density", 0, 1.05 * np.max(heights))
        estimate = [(f - 1) / n] if f >= 1 else []
        rows = [[*map(figures, each.ppf(_LEVELS))] for each in posteriors]
        return Frame([Plot(x, density, points, heights, vertical=estimate)], rows)

    return Explorer(
        "The posterior of the variance ratio under three priors. With few groups all have a long "
        "right tail, and Jeffreys' prior gives the smallest ratios. As groups are added the three "
        "merge, and close in on the classical estimate, or on zero if that is negative.",
        [
            Slider("groups k", (2, 3, 4, 5, 6, 8, 12, 20, 30, 50, 100), k),
            Slider("F statistic", (0.25, 0.5, 1, 2, 3, 5, 10, 25), f),
        ],
        _COLOURS,
        ["prior", "2.5%", "median", "97.5%"],
        frame,
    )


def coverage(groups: ArrayLike, X: Any = None, *, intercept: bool = True) -> Explorer:
    """Explore coverage against the true variance ratio, as a design is enlarged by copying it.

    Each point is `ratio_coverage` with 4,000 replications and one seed, so its standard error is
    about 0.003 near the target. The read-out gives the coverage of the 0.05 and 0.95 quantiles
    and of the interval between them.

    Parameters
    ----------
    groups, X, intercept
        The design, as in `variance_components`.

    Examples
    --------
    >>> import exactbayes as eb
    >>> from exactbayes import explorers
    >>> explorers.coverage(eb.load("dyestuff").Batch)
    <Explorer: true ratio θ₁ = 1, groups k = 6>
    """
    design, (grouping,) = read_design(X, [labels(groups, "groups")], intercept, "raise")
    # This refuses a design that has no posterior.
    ratio_coverage(groups, X, ratio=1, intercept=intercept, replications=1)
    count = len(grouping.levels)

    @cache
    def curves(k: int) -> Floats:
        """Return the coverage by prior, ratio and level."""
        copies = np.add.outer(np.arange(0, k, count), grouping.values).ravel()
        # The coded matrix holds the intercept's column already.
        rows = np.tile(design.matrix, (k // count, 1))
        run = partial(ratio_coverage, copies, rows, intercept=False, replications=_REPLICATIONS)
        return np.array(
            [[run(ratio=r, prior=prior, rng=1).estimate for r in _RATIOS] for prior in _PRIORS]
        )

    def frame(ratio: float, k: int) -> Frame:
        x = Axis("true ratio θ₁", 0.04, 62.5, "log")
        # The axes stand still, at the range that the design's own size needs.
        lower = Axis("coverage, 0.05 quantile", 0, 1.05 * curves(count)[..., 0].max())
        upper = Axis(
            "coverage, 0.95 quantile", min(curves(count)[..., 1].min(), 0.92) - 0.02, 1.005
        )
        panels = [
            Plot(x, y, np.array(_RATIOS), curves(k)[..., side], [ratio], [level])
            for side, (y, level) in enumerate([(lower, 0.05), (upper, 0.95)])
        ]
        here = curves(k)[:, _RATIOS.index(ratio)]
        return Frame(panels, [[f"{p:.3f}" for p in (a, b, b - a)] for a, b in here])

    return Explorer(
        "The coverage of the 0.05 and 0.95 quantiles against the true ratio, under three priors. "
        "Near zero every quantile covers too often. Away from zero the one-at-a-time prior keeps "
        "to both levels, and the other two approach them as groups are added.",
        [
            Slider("true ratio θ₁", _RATIOS, 1),
            Slider("groups k", [count * times for times in (1, 2, 4, 8)], count),
        ],
        _COLOURS,
        ["prior", "0.05 quantile", "0.95 quantile", "90% interval"],
        frame,
    )


def _unit_variance(size: int) -> Floats:
    """Return evenly spaced values with mean 0 and sample variance 1."""
    values = np.linspace(-1, 1, size)
    return values / values.std(ddof=1)


def agreement(n: int, k: int, rater: float, residual: float) -> Explorer:
    """Explore the posteriors of absolute agreement and consistency, in a complete table of ratings.

    They depend on the data only through the classical estimates of the three variances. A third
    curve is the distribution whose quantiles are the usual limits for ICC(2,1), which rest on
    Satterthwaite's approximation. The read-out gives the 2.5%, 50% and 97.5% quantiles.

    Parameters
    ----------
    n, k : int
        The numbers of subjects and of raters at which the sliders start.
    rater, residual : float
        The estimated variances of the raters, which has a slider, and of the residual. Both are in
        units of the subjects' estimated variance.

    Examples
    --------
    >>> from exactbayes import explorers
    >>> explorers.agreement(100, 2, 0.3, 0.2)
    <Explorer: subjects = 100, raters = 2, rater variance = 0.3>
    """
    n = one_count(n, "n", least=2)
    k = one_count(k, "k", least=2)
    rater = one_number(rater, "rater", least=0)
    residual = one_number(residual, "residual", above=0)

    def frame(n: int, k: int, rater: float) -> Frame:
        squares = residual, residual + k, residual + n * rater
        posteriors = _fit_table(n, k, *squares).intraclass("subject")
        absolute = posteriors["ICC(2,1)"]
        consistent = posteriors["ICC(3,1)"]
        usual_heights, usual_limits = _usual(n, k, *squares)
        heights = [absolute.pdf(_POINTS), usual_heights, consistent.pdf(_POINTS)]
        limits = absolute.ppf(_LEVELS), usual_limits, consistent.ppf(_LEVELS)
        # With two raters a density can rise without limit at zero, which must not set the scale.
        y = Axis("density", 0, 1.05 * np.max(np.array(heights)[:, _POINTS > 0.02]))
        panel = Plot(Axis("intraclass correlation", 0, 1), y, _POINTS, heights)
        return Frame([panel], [[number(q, ".2f") for q in row] for row in limits])

    return Explorer(
        "The posteriors of absolute agreement and of consistency, and the usual approximation to "
        "the first. More subjects pin down consistency. Absolute agreement keeps a long tail "
        "towards zero until there are more raters. When a few raters happen to be alike, the usual "
        "approximation has no such tail.",
        [
            Slider("subjects", (6, 20, 100), n),
            Slider("raters", (2, 3, 5, 20), k),
            Slider("rater variance", (0, 0.02, 0.3, 2), rater),
        ],
        {"agreement": BLUE, "usual": RED, "consistency": GREEN},
        ["curve", "2.5%", "median", "97.5%"],
        frame,
    )


def _fit_table(n: int, k: int, error: float, rows: float, columns: float) -> Any:
    """Fit a table of n rows and k columns that has these mean squares."""
    subject, rater = np.indices((n, k)).reshape(2, -1)
    down = _unit_variance(n)[subject]
    across = _unit_variance(k)[rater]
    y = (rows / k) ** 0.5 * down + (columns / n) ** 0.5 * across + error**0.5 * down * across
    return fit("y ~ (1|subject) + (1|rater)", {"y": y, "subject": subject, "rater": rater})


def _usual(n: int, k: int, error: float, rows: float, columns: float) -> Pair:
    """Return the density and quantiles of the classical estimate, with ``rows`` divided by an F."""
    spare = n * k - n - k
    rest = k * columns + spare * error
    estimate = n * (rows - error) / (n * rows + rest)
    parts = np.array([k * estimate * columns, (n + spare * estimate) * error])
    df = parts.sum() ** 2 / (parts**2 / [k - 1, (n - 1) * (k - 1)]).sum()
    below = n * error + rest * _POINTS
    slope = n * rows * (n * error + rest) / below**2
    shrunk = rows / stats.f.isf(_LEVELS, n - 1, df)
    density = stats.f.pdf(n * rows * (1 - _POINTS) / below, n - 1, df) * slope
    return density, n * (shrunk - error) / (n * shrunk + rest)


def origin(y: ArrayLike, x: ArrayLike, groups: ArrayLike) -> Explorer:
    """Explore what the origin of x does to independent and to correlated random slopes.

    The upper plot is the posterior of the mean slope. The lower is the standard deviation of the
    groups' true lines at each x, with every parameter at its posterior median. The read-out gives
    the mean slope's 95% interval, and the correlation of slope and intercept at the origin.

    Parameters
    ----------
    y, x, groups : array_like
        The response, the variable of the slopes, and each row's group.

    Examples
    --------
    >>> import exactbayes as eb
    >>> from exactbayes import explorers
    >>> sleep = eb.load("sleepstudy")
    >>> explorers.origin(sleep.Reaction, sleep.Days, sleep.Subject)
    <Explorer: origin = 0>
    """
    values = numbers(x, "x").values
    first = np.nanmin(values)
    last = np.nanmax(values)
    places = np.linspace(first, last, 41)

    def fit_from(zero: float, terms: str) -> Any:
        return fit(f"y ~ x + {terms}", {"y": y, "x": values - zero, "g": groups})

    correlated = fit_from(first, "(x|g)")
    slope = correlated.coefficients["x"]
    least, most = slope.interval(0.998)
    slopes = np.linspace(least, most, 121)
    spreads = _spread(correlated, places - first)[0]

    def frame(zero: float) -> Frame:
        independent = fit_from(zero, "(1|g) + (0 + x|g)")
        both = [slope, independent.coefficients["x"]]
        densities = [each.pdf(slopes) for each in both]
        top = Plot(
            Axis("mean slope", least, most),
            Axis("density", 0, 2.3 * densities[0].max()),
            slopes,
            densities,
        )
        bottom = Plot(
            Axis("x", first, last),
            Axis("spread of the lines", 0, 1.3 * spreads.max()),
            places,
            [spreads, _spread(independent, places - zero)[0]],
        )
        correlations = [_spread(correlated, zero - first)[1], 0]
        rows = [
            [*(number(end, "#.3g") for end in each.interval(0.95)), number(rho, ".2f")]
            for each, rho in zip(both, correlations, strict=True)
        ]
        return Frame([top, bottom], rows)

    return Explorer(
        "The posterior of the mean slope, and the spread of the true lines, under two models. The "
        "correlated model's curves do not move with the origin. With independent slopes the lines "
        "are always closest at the origin, and a distant one makes the posterior too narrow.",
        [Slider("origin", first + _PLACES * (last - first), first)],
        {"correlated": BLUE, "independent": RED},
        ["model", "2.5%", "97.5%", "ρ"],
        frame,
    )


def _spread(model: VarianceComponents, x: Any) -> tuple:
    """Return the deviation of the true lines at x, and their correlation there with the slopes."""
    intercepts, slopes = (np.sqrt(model.variances[term].median()) for term in ("g", "x|g"))
    rho = sum(each.median() for each in model.correlations.values())
    along_slope = rho * intercepts + x * slopes
    spread = np.hypot(along_slope, intercepts * np.sqrt(1 - rho**2))
    return spread, along_slope / spread
