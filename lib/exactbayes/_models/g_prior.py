"""The default Bayes factors' one integral: an average over g, the variance of an effect's prior.

B = ∫ B(g) p(g) dg with g ~ r² χ⁻²₁, which makes the effect Cauchy with scale r (Chapter 16). For k
slopes and n rows, B(g) = (1 + g)^((n - k - 1)/2) {1 + g(1 - R²)}^(-(n - 1)/2).
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import EPSILON, Floats
from exactbayes._inputs.columns import one_number
from exactbayes._integrate.quadrature import LogDensity, log_integral

# The prior of log g falls steeply on the left, and slowly on the right.
_EDGES = np.array([-4.5, -3, -1, 1.5, 4.5, 8, 13, 20, 30, 50])


def read_scale(scale: Any) -> float:
    """Check the scale of a Cauchy prior on an effect."""
    if not 1e-100 < (value := one_number(scale, "scale")) < 1e100:
        raise ValueError(f"scale is the width of a prior, and must be positive, not {value:g}.")
    return value


def log_average_over_g(
    log_factor: LogDensity, scale: float, edges: ArrayLike = (), size: float = 0.0
) -> float:
    """Average a Bayes factor, given as a function of log g, over g = scale² / χ²₁.

    A factor with several peaks needs ``edges`` in log g that let none hide. If its logarithm is a
    difference of large terms, their ``size`` says how much rounding to expect.
    """
    shift = 2 * np.log(scale)

    def log_f(u: Floats) -> Floats:
        return log_factor(u + shift) - (u + np.exp(-u) + np.log(2 * np.pi)) / 2

    # The data may favour a g near 1, however small the scale.
    last = max(-shift, 0) + _EDGES[-1]
    own = np.subtract(edges, shift)
    every = np.concatenate([_EDGES, [last], own[own > _EDGES[0]]])
    return log_integral(log_f, every, noise=EPSILON * size)


def shrunken_odds(odds: float, log_g: Floats) -> Floats:
    """Return what is left of ``odds``, which is R²/(1 - R²), once the prior has shrunk the fit."""
    return odds / (1 + (1 + odds) * np.exp(-log_g))


def log_slopes_factor_given_g(odds: float, n: float, slopes: int, log_g: Floats) -> Floats:
    """Return log B(g), in a form in which no two terms of the size of n cancel."""
    fit = np.log1p(shrunken_odds(odds, log_g))
    return (n - 1) / 2 * fit - slopes / 2 * np.logaddexp(0, log_g)


def log_slopes_factor(odds: float, n: int, slopes: int, scale: float) -> float:
    """Average that factor over g = n scale² / χ²₁."""
    if not slopes:
        return 0.0
    # The factor given g is greatest at g = F - 1.
    peak = np.log1p(odds * (n - 1 - slopes) / slopes)
    return log_average_over_g(
        partial(log_slopes_factor_given_g, odds, n, slopes),
        scale * n**0.5,
        [peak],
        slopes * (1 + peak),
    )
