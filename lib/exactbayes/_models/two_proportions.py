"""Two independent proportions, compared on three scales.

Each has a beta posterior, and on any scale the density of their difference is ∫ p₁(u + d) p₂(u) du
(Chapter 7). `beta` also serves the other models that rest on a beta variable.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from exactbayes._inputs.arrays import Floats, Integers, unwarned
from exactbayes._inputs.columns import choice, one_count, shared_index, whole
from exactbayes._inputs.samples import one_per_group
from exactbayes._integrate.coordinates import LOGISTIC
from exactbayes._integrate.quadrature import around, log_integrals
from exactbayes._models.priors import OwnPrior, read_beta_prior
from exactbayes._posteriors.difference import difference
from exactbayes._posteriors.display import About, Tabulated
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import StudentT

Method = Literal["exact", "normal"]
_RIGHT_ANGLE = np.pi / 2


@dataclass(frozen=True, repr=False, eq=False)
class ProportionComparison(Tabulated):
    """What `compare_proportions` returns: the first proportion against the second.

    Attributes
    ----------
    a, b : pair of floats
        The first group's posterior is Be(a[0], b[0]), and the second's is Be(a[1], b[1]).
    method : str
        Whether the comparisons are exact or are normal approximations.
    """

    a: tuple[float, ...]
    b: tuple[float, ...]
    method: Method
    about: About = field(kw_only=True)

    @cached_property
    def difference(self) -> Posterior:
        r"""The posterior of :math:`\pi_1 - \pi_2`."""
        first, second = self._proportions
        if self.method == "exact":
            return difference("difference", first, second).described(self.about)
        return self._normal(
            "difference", [first.mean(), second.mean()], [first.var(), second.var()]
        )

    @cached_property
    def log_odds_ratio(self) -> Posterior:
        r"""The posterior of :math:`\log\{\pi_1/(1-\pi_1)\} - \log\{\pi_2/(1-\pi_2)\}`."""
        means = special.digamma(self.a) - special.digamma(self.b)
        variances = special.polygamma(1, self.a) + special.polygamma(1, self.b)
        normal = self._normal("log odds ratio", means, variances)
        if self.method == "normal":
            return normal
        return Numerical(
            normal.name,
            partial(_log_odds_ratio_density, *self._proportions),
            around(normal.loc, normal.scale),
        ).described(self.about)

    @cached_property
    def root_sine_difference(self) -> Posterior:
        r"""The posterior of :math:`\sin^{-1}\sqrt{\pi_1} - \sin^{-1}\sqrt{\pi_2}`, in radians."""
        name = "root-sine difference"
        if self.method == "normal":
            angles = np.arctan2(np.sqrt(self.a), np.sqrt(self.b))
            return self._normal(name, angles, 0.25 / np.add(self.a, self.b))
        return difference(name, *map(_root_sine, self._proportions)).described(self.about)

    @unwarned
    def draws(self, size: int, *, rng: Any = None) -> pd.DataFrame:
        """Return independent joint draws of the three comparisons, a column for each."""
        if self.method != "exact":
            raise ValueError('Normal approximations have no joint law. Use method="exact".')
        count = one_count(size, "size")
        generator = np.random.default_rng(rng)
        log_odds = np.array([each.table.ppf(generator.random(count)) for each in self._proportions])
        scales = {
            "difference": special.expit(log_odds),
            "log odds ratio": log_odds,
            "root-sine difference": np.arctan(np.exp(log_odds / 2)),
        }
        return pd.DataFrame({name: first - second for name, (first, second) in scales.items()})

    def _normal(self, name: str, means: Any, variances: ArrayLike) -> StudentT:
        first, second = map(float, means)
        spread = float(np.sqrt(np.sum(variances)))
        return StudentT(name, np.inf, first - second, spread).described(self.about)

    @cached_property
    def _proportions(self) -> list:
        return [*map(beta, self.a, self.b)]

    def _rows(self) -> dict[str, Posterior]:
        return {row.name: row for row in (self.difference, self.log_odds_ratio)}


def compare_proportions(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    prior: Any = (0.5, 0.5),
    method: Method = "exact",
) -> ProportionComparison:
    r"""Compare the chances of success in two independent groups, first against second.

    A group with :math:`x` successes in :math:`m` trials and the prior :math:`\mathrm{Be}(a, b)`
    has the posterior :math:`\mathrm{Be}(a + x, b + m - x)`. On each scale, the density of the
    difference is :math:`\int p_1(u + d) \, p_2(u) \, du`. Counts of zero need no correction.

    Parameters
    ----------
    successes, trials : pair of whole numbers
        The counts in the first group and in the second.
    prior : (a, b), beta distribution, or a pair of these
        A beta prior for both groups, or one for each, by its constants or as in
        ``stats.beta(1, 2)``. The default is Jeffreys'. A guess :math:`g` that is worth :math:`w`
        trials is ``(w * g, w * (1 - g))``.
    method : {"exact", "normal"}
        ``"normal"`` gives the difference and the log odds ratio their exact means and variances,
        and takes the root-sine of a :math:`\mathrm{Be}(a, b)` variable to have mean
        :math:`\sin^{-1}\sqrt{a/(a+b)}` and variance :math:`1/\{4(a+b)\}`.

    Returns
    -------
    ProportionComparison
        With the posteriors ``difference``, ``log_odds_ratio`` and ``root_sine_difference``.

    Raises
    ------
    ValueError
        If there are more successes than trials, or a posterior is improper.

    See Also
    --------
    compare_means : Two groups of measurements.

    Examples
    --------
    >>> import exactbayes as eb
    >>> trial = eb.compare_proportions(successes=[38, 17], trials=[55, 52])
    >>> print(f"{trial.difference.sf(0.2):.3f}")
    0.958
    """
    choice(method, "method", get_args(Method))
    counts, totals = one_per_group(successes=successes, trials=trials)
    failures = whole(totals, "trials") - whole(counts, "successes")
    constants = _read_prior(prior, successes=successes, trials=trials)
    posterior = constants + np.column_stack([counts, failures])
    for i, group in enumerate(("first", "second")):
        if failures[i] < 0:
            raise ValueError(
                f"The {group} group has more successes than trials, {counts[i]:.0f} of "
                f"{totals[i]:.0f}. Give both groups' successes first, then both groups' trials."
            )
        if posterior[i].min() == 0:
            raise ValueError(
                f"The {group} group has no {'failures' if posterior[i, 0] else 'successes'} and "
                "nor has its prior, so the posterior is improper. Use a prior such as (0.5, 0.5)."
            )
    a, b = posterior.T.tolist()
    model = "Proportions " + " against ".join(map("{:,.0f} of {:,.0f}".format, counts, totals))
    model += ", by normal approximations" * (method == "normal")
    words = " and ".join(map("Beta({:g}, {:g})".format, *constants.T))
    words += " for each" * (len(constants) == 1)
    about = About(model, words, int(totals.sum()))
    return ProportionComparison(tuple(a), tuple(b), method, about=about)


def _read_prior(prior: Any, **counts: Any) -> Floats:
    """Return the constants (a, b), as one row for both groups or as a row for each."""
    if isinstance(prior, pd.Series | pd.DataFrame):
        if {*prior.axes[-1]} == {"a", "b"}:
            prior = prior[["a", "b"]]
        # A prior for each group must name the groups in the order of the counts.
        if prior.ndim == 2 or prior.dtype == object:
            shared_index([("prior", prior), *counts.items()])
        prior = prior.to_numpy().tolist()
    pair = isinstance(prior, list | tuple | np.ndarray) and len(prior) == 2
    each = prior if pair and not np.isscalar(prior[0]) else [prior]
    read = [read_beta_prior(one_prior, "a proportion") for one_prior in each]
    if any(isinstance(one_prior, OwnPrior) for one_prior in read):
        raise ValueError(
            "The prior for a proportion must be a beta distribution, such as stats.beta(1, 2), and "
            "this is not one. For a guess g that is worth w trials, give (w * g, w * (1 - g))."
        )
    if np.min(read) < 0:
        raise ValueError(f"The constants of a beta prior cannot be negative, as in {prior!r}.")
    return np.array(read)


def beta(a: float, b: float) -> Numerical:
    """Return Be(a, b), integrated over its log odds, in which it is smooth and log-concave."""
    edges = around(np.log(a / b), np.sqrt(1 / a + 1 / b))
    return Numerical("proportion", partial(_log_beta, a, b), edges, LOGISTIC)


def _log_beta(a: float, b: float, u: Floats) -> Floats:
    # Measured from the peak, so that counts of a million do not cost six digits.
    step = u - np.log(a / b)
    success = a / (a + b)
    failure = b / (a + b)
    return -a * np.log1p(failure * np.expm1(-step)) - b * np.log1p(success * np.expm1(step))


def _log_odds_ratio_density(first: Numerical, second: Numerical, gaps: Floats) -> Floats:
    gap = gaps.reshape(-1, 1)

    def log_f(log_odds: Floats, row: Integers) -> Floats:
        of_first = first.continued_log_density(log_odds + gap[row, 0])
        return of_first + second.continued_log_density(log_odds)

    # The integrand has one peak, which lies between those of its two factors.
    edges = np.hstack([first.edges[::3] - gap, second.edges[::3] + np.zeros_like(gap)])
    return log_integrals(log_f, edges).reshape(gaps.shape)


def _root_sine(proportion: Numerical) -> Numerical:
    """Return the angle sin⁻¹√π, integrated over the log odds of its share of a right angle."""
    # Near either end, the angle's log odds are about half those of the proportion.
    edges = np.clip(proportion.edges, -200, 200) / 2
    return Numerical(
        "angle", partial(_log_angle_density, proportion), edges, LOGISTIC, scale=_RIGHT_ANGLE
    )


def _log_angle_density(proportion: Numerical, u: Floats) -> Floats:
    # Work from the nearer end of the range, where the tangent is small and keeps its digits.
    share = special.expit(-np.abs(u))
    tangent = np.tan(_RIGHT_ANGLE * share)
    log_odds = np.copysign(2 * np.log(tangent), u)
    return proportion.log_density(log_odds) + np.log(share * (1 - share) * (tangent + 1 / tangent))
