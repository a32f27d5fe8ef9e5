"""The difference of two independent quantities that share a bounded range.

Its density is ∫ p₁(y + d) p₂(y) dy (Chapters 5 and 7). A proportion with no successes, or a
correlation near 1, is piled against an end, so everything is worked in log odds.
"""

from typing import Any

import numpy as np

from exactbayes._inputs.arrays import EPSILON, Floats, Integers
from exactbayes._integrate.coordinates import LOGISTIC, Coordinate, log_cosh
from exactbayes._integrate.quadrature import QuadratureError, around, log_integrals
from exactbayes._posteriors.numerical import Numerical

# The density may be infinite or kinked at 0 and at ±1. Taking the odds gap / (1 - |gap|) to be
# TINY sinh u puts all three on a logarithmic scale, where they are smooth.
_TINY = 1e-60


def _log_odds(u: Any) -> Any:
    return np.log(_TINY / 2) + np.abs(u) + np.log(-np.expm1(-2 * np.maximum(np.abs(u), 1)))


def _forward(u: Any) -> Any:
    return np.sign(u) * LOGISTIC.forward(_log_odds(u))


def _inverse(gap: Any) -> Any:
    return np.arcsinh(gap / (1 - np.abs(gap)) / _TINY)


def _log_jacobian(u: Any) -> Any:
    return np.log(_TINY) + log_cosh(u) - 2 * _softplus(_log_odds(u))


_STRETCHED = Coordinate(_forward, _inverse, _log_jacobian, reach=400)


def difference(name: str, first: Numerical, second: Numerical) -> Numerical:
    """Return the posterior of first - second.

    They have the same ``loc`` and ``scale``, and the same coordinate, which is TANH or LOGISTIC.
    """
    convolution = _Convolution(first, second)
    centre = first.mean() - second.mean()
    spread = np.hypot(first.std(), second.std())
    length = first.scale * convolution.span
    gaps = around(centre, spread)
    # Zero is a deep valley in u, which the range would not cross without an edge on each side.
    near_zero = [1e-16, 1e-8, 1e-3, 0.1] if gaps[0] < 0 < gaps[-1] else [0.1]
    gaps = np.append(gaps, np.outer([-1, 1], near_zero) * spread) / length
    result = Numerical(
        name,
        convolution.log_density,
        _inverse(gaps[np.abs(gaps) < 1]),
        _STRETCHED,
        scale=length,
        moments=(centre, spread),
        noise=convolution.noise,
    )
    if abs(result.table.log_total) > 1e-8:
        raise QuadratureError(
            f"The posterior of {name} could not be integrated to its tolerance, because the priors "
            "pile it too close to an end of its range. Use less extreme priors."
        )
    return result


class _Convolution:
    """Two quantities, each scaled to lie between 0 and 1, whose log odds are ``span`` times u."""

    def __init__(self, first: Numerical, second: Numerical) -> None:
        self.span = 1.0 if first.coordinate == LOGISTIC else 2.0
        self._parts = first, second
        levels = np.array([3e-5, 0.5, 1 - 3e-5])
        self._quantiles = self.span * np.array([part.table.ppf(levels) for part in self._parts])
        widths = (self._quantiles[:, 2] - self._quantiles[:, 0]) / 8
        self._width = 2 * min(*widths, 1)
        # A narrow density is noisy, because the points at which it is evaluated are rounded.
        self.noise = 1e-11 + 15 * EPSILON * ((1 + np.abs(self._quantiles[:, 1])) / widths).max()
        self._log_total = first.table.log_total + second.table.log_total + 2 * np.log(self.span)

    def log_density(self, u: Floats) -> Floats:
        result = np.empty(u.shape)
        # The upper quantity is the first where the difference is positive, and else the second.
        for upper, chosen in enumerate([u >= 0, u < 0]):
            result[chosen] = self._at_gaps(upper, _log_odds(u[chosen]))
        return result + _log_jacobian(u) - self._log_total

    def _at_gaps(self, upper: int, log_odds: Floats) -> Floats:
        """Integrate over the lower quantity y, where the upper is x = y + gap.

        The variable t is the log of y / (1 - x), from which x, y, 1 - x and 1 - y all follow
        without a subtraction.
        """
        log_gap = -_softplus(-log_odds)
        log_room = -_softplus(log_odds)
        of_x = self._parts[upper].continued_log_density
        of_y = self._parts[1 - upper].continued_log_density

        def log_f(t: Floats, row: Integers) -> Floats:
            log_not_x = log_room[row] - _softplus(t)
            log_y = log_not_x + t
            log_x = log_gap[row] + _softplus(log_y - log_gap[row])
            log_not_y = log_gap[row] + _softplus(log_not_x - log_gap[row])
            both = of_x((log_x - log_not_x) / self.span) + of_y((log_y - log_not_y) / self.span)
            return both - log_x - log_not_y - log_room[row]

        rows = np.arange(len(log_odds))
        guesses = self._guesses(upper, np.exp(log_room)[:, None])
        peak = guesses[rows, log_f(guesses, rows[:, None]).argmax(axis=1)]
        return log_integrals(log_f, around(peak, 2 * self._width), noise=self.noise)

    def _guesses(self, upper: int, room: Floats) -> Floats:
        """Return the t at three quantiles of either quantity, and those half-way between."""
        y = LOGISTIC.forward(self._quantiles[1 - upper])
        not_x = LOGISTIC.forward(-self._quantiles[upper])
        t = np.hstack([np.log(y / (room - y)), np.log((room - not_x) / not_x)])
        # Where a quantile leaves the other quantity no room, fall back on a point that needs none.
        t = np.sort(np.where(np.isfinite(t), t, np.log(y[1] / not_x[1])), axis=1)
        return np.hstack([t, (t[:, 1:] + t[:, :-1]) / 2])


def _softplus(t: Floats) -> Floats:
    """Return log(1 + exp(t)), several times faster than logaddexp does."""
    return np.maximum(t, 0) + np.log1p(np.exp(-np.abs(t)))
