"""Coverage of the posterior quantiles of one variance ratio (Chapter 13).

The true θ lies below the γ-quantile just when P(θ' ≤ θ | y) ≤ γ. The data enter that only through
S(θ') = Σ u²/(1 + θ'λ), where the u are independent contrasts of variance 1 + θλ. So a whole batch
of experiments is one matrix product.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import Floats, Seed, at_once
from exactbayes._inputs.columns import NanPolicy, labels, one_number
from exactbayes._inputs.design import RandomTerm, read_design
from exactbayes._models.coverage import (
    LEVELS,
    Coverage,
    either_side,
    estimate_coverage,
    share_below,
)
from exactbayes._models.mixed.one_term import OneTerm, RatioPriorChoice
from exactbayes._posteriors.display import About

_USUAL_POINTS = 150
_TOO_LARGE = 1e101
# This far in log θ beyond the last change of slope, the density is a power of θ.
_POWER_LAW_REACH = 25
_WIDEST_PANEL = 1.5


def ratio_coverage(
    groups: ArrayLike,
    X: Any = None,
    *,
    ratio: float,
    prior: RatioPriorChoice = "one-at-a-time",
    intercept: bool = True,
    levels: ArrayLike = LEVELS,
    replications: int = 10_000,
    effects: Any = None,
    rng: Seed = None,
    nan_policy: NanPolicy = "raise",
) -> Coverage:
    r"""Estimate how often a posterior quantile of the variance ratio is at or above the true value.

    For each level :math:`\gamma`, this is the probability over repeated experiments that

    .. math:: P(\theta_1 \le \theta_{1,\text{true}} \mid y) \le \gamma,

    which equals :math:`\gamma` when the quantile is an exact confidence limit. It does not depend
    on the coefficients or on the variance within groups. The coverage of an interval is the
    difference between those of its ends. A long simulation shows its progress on a terminal or in
    a notebook.

    Parameters
    ----------
    groups, X, prior, intercept, nan_policy
        The design and the prior, as in `variance_components`. Groups may differ in size.
    ratio : float
        The true variance between groups over the variance within them, zero or more.
    levels : float or sequence of floats
        The levels of the quantiles.
    replications : int
        The number of experiments.
    effects : SciPy distribution, optional
        The shape of the true group effects, such as ``scipy.stats.t(5)``. It is moved to mean zero
        and scaled to give ``ratio``. The default is normal, as the posterior always assumes.
    rng : Generator or int, optional
        The source of random numbers, or a seed. One seed gives every prior the same samples.

    Raises
    ------
    ValueError
        If the design and prior give an improper posterior, or the effects have no finite variance.

    See Also
    --------
    two_term_coverage : The same for two random terms.

    References
    ----------
    Kang, S. G. (2006), "Bayesian analysis for the ratio of variance components", section 4.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.ratio_coverage(eb.load("dyestuff").Batch, ratio=5, rng=1)
    Coverage for a ratio of 5 with 6 groups, in 10,000 samples
    Prior: one-at-a-time
    Rows: 30 used, 0 left out
    level coverage standard error
    0.05    0.0503         0.0022
    0.95    0.9485         0.0022
    """
    truth = one_number(ratio, "ratio", least=0, below=_TOO_LARGE)
    columns = [labels(groups, "groups")]
    coded, (grouping,) = read_design(X, columns, intercept, nan_policy)
    # Nothing that is asked of this fit depends on its response.
    any_response = np.random.default_rng(0).random(len(coded.matrix))
    design = OneTerm(coded, any_response, [RandomTerm.of([grouping])], prior)
    model = f"Coverage for a ratio of {truth:g} with {len(design.sizes):,} groups"
    about = About(model, design.prior.name, design.row_count, coded.left_out)
    contrasts = Contrasts(design, truth, effects)
    rule = SplitRule(design, contrasts.eigenvalues, truth)

    def experiments(samples: int, generator: Generator) -> Floats:
        return rule.probability_below(contrasts.squares(samples, generator))

    draws = len(contrasts.eigenvalues) + (0 if effects is None else len(design.sizes))
    batch = at_once(draws + _USUAL_POINTS)
    return estimate_coverage(experiments, levels, replications, batch, about, rng)


class Contrasts:
    """The contrasts u, whose λ are zero within groups, and those of the design's `Spectrum`."""

    def __init__(self, design: OneTerm, ratio: float, effects: Any) -> None:
        self._ratio = ratio
        self._effects = effects
        if effects is not None:
            self._mean, self._std = _mean_and_std(effects)
        values, counts, self._bases, self._vectors = design.spectrum
        degrees = np.append(design.within_df, counts)
        self._present = degrees > 0
        self._degrees = degrees[self._present]
        self.eigenvalues = np.append(0, values)[self._present]

    def squares(self, samples: int, rng: Generator) -> Floats:
        """Draw the sum of squares that goes with each eigenvalue, one experiment to a row."""
        signal = self._ratio * self.eigenvalues
        if self._effects is None:
            return (1 + signal) * rng.chisquare(self._degrees, (samples, len(signal)))
        # Other effects are drawn a size of group at a time, and split as in the `Spectrum`.
        # Given those, each sum of squares is noncentral chi-squared.
        ends = np.cumsum([len(basis) for basis in self._bases])
        draws = self._effects.rvs(size=(ends[-1], samples), random_state=rng)
        standard = np.split((draws - self._mean) / self._std, ends[:-1])
        touched = []
        untouched = []
        for basis, block in zip(self._bases, standard, strict=True):
            touched.append(basis.T @ block)
            untouched.append(((block - basis @ touched[-1]) ** 2).sum(axis=0))
        rotated = self._vectors.T @ np.concatenate(touched)
        shifts = np.vstack([np.zeros(samples), rotated**2, *untouched])[self._present]
        return rng.noncentral_chisquare(self._degrees, signal * shifts.T)


class SplitRule:
    """One set of quadrature points for all experiments, on either side of the true ratio.

    The points are in x = log(1 + nθ) for the largest n.
    """

    def __init__(self, design: OneTerm, eigenvalues: Floats, ratio: float) -> None:
        n = design.sizes.max()
        centre = np.log1p(n * ratio)
        last_change = np.log(n / eigenvalues[eigenvalues > 0].min(initial=n))
        finest = 3 / (2 + design.tail_index + len(design.sizes) / 2)
        end = max(last_change, centre) + _POWER_LAW_REACH
        x, weights = either_side(centre, 0, end, finest, _WIDEST_PANEL)
        # Past the end the density is a power of θ, whose integral is known.
        x = np.append(x, end)
        weights = np.append(weights, 1 / design.tail_index)
        theta = np.expm1(x) / n
        # All of the density but S, which is the only part that an experiment changes.
        log_joint, log_s2 = design.log_joint(design.prior, np.log(theta))
        self._log_factor = x + log_joint + design.df / 2 * log_s2
        self._discounts = 1 / (1 + np.outer(theta, eigenvalues))
        self._power = design.df / 2
        self._weights = np.array([weights * (x < centre), weights])

    def probability_below(self, squares: Floats) -> Floats:
        """Return each experiment's posterior probability below the true ratio."""
        values = self._discounts @ squares.T
        np.log(values, out=values)
        values *= -self._power
        return share_below(values, self._log_factor, self._weights)


def _mean_and_std(effects: Any) -> tuple[float, float]:
    try:
        mean, variance = map(float, effects.stats("mv"))
    except (AttributeError, TypeError):
        raise ValueError(
            "effects must be one SciPy distribution with its parameters, such as "
            f"scipy.stats.t(5), not {effects!r}."
        ) from None
    if not 0 < variance < np.inf:
        raise ValueError(
            f"effects must have a finite, positive variance to be scaled to the ratio, not "
            f"{variance:g}. A t distribution needs more than 2 degrees of freedom."
        )
    return mean, variance**0.5
