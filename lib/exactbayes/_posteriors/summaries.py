"""The summaries that need a search or an integral, for any distribution of one quantity.

With density p, prior π and quantile function Q:

- the highest-density region is {x : p(x) ≥ c}, with c chosen to give it its mass (Chapter 7);
- the likelihood interval is (Q(a), Q(a + mass)), where p/π is the same at both ends (Chapter 13);
- the expectation of g is ∫ g(Q(q)) dq.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Booleans, Floats, Integers, Interval, unwarned
from exactbayes._integrate.coordinates import LOGISTIC, continued
from exactbayes._integrate.quadrature import (
    LogDensity,
    QuadratureError,
    first_crossing,
    log_integrals,
)
from exactbayes._posteriors.distribution import ABOVE, BELOW, Distribution

_LEVELS = special.ndtr(np.linspace(-4.5, 4.5, 61))
_SUBDIVISION = np.linspace(0, 1, 17)[1:-1]
# Log densities that are closer than this may differ only by rounding.
_NOISE = 1e-6
_MOST_DIVISIONS = 30
_LOG_ODDS_EDGES = np.array([-13.0, -7, -3, 0, 3, 7, 13])


@unwarned
def likelihood_interval(law: Distribution, log_prior: LogDensity, mass: float) -> Floats:
    """Slide an interval of this mass up the range, until its upper end is no more likely."""
    spare = 1 - mass
    # Neither tail is taken below this. A prior at odds with the data would otherwise send an end
    # far out, to where the likelihood is high and the posterior has nothing.
    least = min(max(spare / 1000, 2 * law.accuracy), spare / 2)

    def rise(below: Floats) -> Floats:
        ends = law.ppf([below, below + mass])
        lower, upper = law.logpdf(ends) - log_prior(ends)
        return upper - lower

    below = first_crossing(rise, least, spare - least)
    if below == least:
        return law.ppf([0, mass])
    if below == spare - least and law.support()[1] < np.inf:
        return law.ppf([spare, 1])
    return law.ppf([below, below + mass])


@unwarned
def mode(law: Distribution) -> float:
    """Zoom in on the highest of a set of points."""
    x = _first_points(law)
    first, last = law._quantile(_LEVELS[[0, -1]], BELOW)
    bulk = x[(x >= first) & (x <= last)]
    peak = bulk[law._logpdf(bulk).argmax()]
    # A tail counts only if the density rises into it, which that of exp of a t does not.
    x = x[((x >= first) | (peak == first)) & ((x <= last) | (peak == last))]
    ends = np.intersect1d(law.support(), x)
    for _ in range(10):
        heights = law._logpdf(x)
        best = heights.argmax()
        low, peak, high = x.take(best + np.arange(-1, 2), mode="clip")
        x = np.union1d(low + (high - low) * _SUBDIVISION, [low, peak, high])
    # Rounding must not move a mode that is at the end of the range to just inside it.
    as_high = ends[law._logpdf(ends) >= heights[best] - 1e-10]
    return float(min(as_high, key=lambda end: abs(end - peak), default=peak))


@unwarned
def highest_density_region(law: Distribution, mass: float) -> list[Interval]:
    """Take cells in order of density until they hold the mass, dividing those at the border."""
    if mass == 0:
        return [(peak := mode(law), peak)]
    if mass == 1:
        return [law.support()]
    tail = (1 - mass) / 200
    x = np.union1d(_first_points(law), law._quantile(np.array([tail, 1 - tail]), BELOW))
    heights = law._logpdf(_middles(x))
    for rounds_left in reversed(range(_MOST_DIVISIONS)):
        # A mass piled within rounding of an end belongs to the cell at that end.
        below = np.concatenate([[0], law._tail(x[1:-1], BELOW), [1]])
        shares = np.diff(below)
        # Where the density is flat, prefer the centre, so that the region stays in one piece.
        order = np.argsort(2e-8 * np.abs(_middles(below) - 0.5) - heights, kind="stable")
        taken = order[: shares[order].cumsum().searchsorted(mass) + 1]
        inside = np.isin(np.arange(len(shares)), taken)
        pieces = _pieces(inside, below, heights > heights[taken[-1]] - _NOISE)
        border = np.append([pieces - 1, pieces], taken[-1]).clip(0, len(shares) - 1)
        coarse = border[shares[border] > 1e-9 * min(mass, 1 - mass) + 1e-14]
        finer = np.union1d(x, x[coarse, None] + np.outer(np.diff(x)[coarse], _SUBDIVISION))
        if len(finer) == len(x) or not rounds_left:
            break
        heights = heights[x.searchsorted(finer[:-1], side="right") - 1]
        fresh = ~np.isin(_middles(finer), _middles(x))
        heights[fresh] = law._logpdf(_middles(finer)[fresh])
        x = finer
    if len(pieces) == 1 and (excess := np.ptp(below[pieces]) - mass) > 1e-7:
        # Closing the dips that rounding leaves in a level density took in too much.
        return [tuple(law.ppf(below[pieces[0]] + [excess / 2, -excess / 2]).tolist())]
    if not rounds_left and len(pieces) > 1:
        raise ValueError(
            f"Rounding hides the highest-density region of {law.name}. Use interval instead."
        )
    return [*map(tuple, x[pieces].tolist())]


@unwarned
def expectation(law: Distribution, function: Callable, low: float, high: float) -> float:
    """Integrate between two values, over the log odds u of the probability below a value."""

    def values_at(u: Floats) -> Floats:
        x = np.empty(u.shape)
        for side, chosen in ((BELOW, u < 0), (ABOVE, u >= 0)):
            x[chosen] = law._quantile(special.expit(side * u[chosen]), side)
        return function(np.clip(x, low, high))

    ends = np.array([low, high], dtype=float)
    first, last = law._log_tail(ends, BELOW) - law._log_tail(ends, ABOVE)
    if not first < last:
        return 0.0
    central = np.clip(np.linspace(-2, 2, 8), max(first, -700), min(last, 700))
    size = np.median(np.abs(values_at(central)))

    # The quadrature is of logs, so g is split into two parts that are positive and as smooth as g.
    # Row 0 has hypot(g, size) + g, and row 1 has hypot(g, size) - g.
    def log_part(u: Floats, row: Integers) -> Floats:
        g = values_at(u) * (1 - 2 * row)
        return np.log(np.hypot(g, size) + g) + LOGISTIC.log_jacobian(u)

    middle, width = law._bulk
    try:
        positive, negative = log_integrals(
            lambda u, row: continued(partial(log_part, row=row), u, *law._reach),
            np.tile(_LOG_ODDS_EDGES, (2, 1)),
            (first, last),
            noise=4 * EPSILON * abs(middle) / width,
        )
    except QuadratureError as error:
        raise QuadratureError(
            f"This expectation over {law.name} could not be found. The function may be "
            "undefined in places, too rough, or growing too fast for it to exist."
        ) from error
    return float(np.exp(positive) - np.exp(negative)) / 2


def _first_points(law: Distribution) -> Floats:
    x = np.union1d(law._quantile(np.append(_LEVELS, [0, 1]), BELOW), law.landmarks())
    return x[np.isfinite(x)]


def _middles(x: Floats) -> Floats:
    return x[:-1] / 2 + x[1:] / 2


def _pieces(inside: Booleans, below: Floats, nearly: Booleans) -> Integers:
    """Return the positions of the two ends of each run of cells that are inside.

    A sliver is not a piece, nor are two pieces parted by cells that are ``nearly`` high enough.
    """
    runs = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    held = np.ptp(below[runs], axis=1)
    pieces: list[list[int]] = []
    for low, high in runs[held >= 1e-7 * held.max()]:
        if pieces and nearly[pieces[-1][1] : low].all():
            pieces[-1][1] = high
        else:
            pieces.append([low, high])
    return np.array(pieces)
