"""The share ρ² of one measurement's variance that several others explain together.

The likelihood is that of a simple correlation R cos ψ, averaged with weight sin^(p - 2) ψ, where ψ
is the angle between the fitted and the true coefficients. Chapter 15 derives its closed form.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from exactbayes._inputs.arrays import Floats, Integers, Interval, Seed
from exactbayes._inputs.columns import NanPolicy, numbers, one_count, one_number
from exactbayes._integrate.coordinates import LOGISTIC, log_cosh
from exactbayes._integrate.quadrature import around, first_crossing, log_integrals
from exactbayes._models.correlation.density import log_correction, log_kernel
from exactbayes._models.correlation.triangle import last_column, some_of, with_covariates
from exactbayes._models.coverage import BATCH, LEVELS, Coverage, estimate_coverage
from exactbayes._models.priors import OwnPrior, Prior, read_beta_prior
from exactbayes._models.two_proportions import beta
from exactbayes._posteriors.display import About
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import reaching_zero


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class MultipleCorrelation(Numerical):
    """The posterior of :math:`\\rho^2`, with its classical estimates beside a posterior's methods.

    Attributes
    ----------
    r_squared, adjusted_r_squared : float
        The sample's :math:`R^2`, and :math:`1 - (1 - R^2)(n - 1)/(n - p - 1)`.
    """

    r_squared: float
    adjusted_r_squared: float
    _uniform: bool

    def likelihood_interval(self, confidence: float = 0.95) -> Interval:
        r"""Return the values of highest likelihood that hold at least ``confidence``.

        The uniform prior gives so much weight to a large :math:`\rho^2` that, with few rows for
        each covariate, 95% of the posterior would miss a true value of 0 too often. So under that
        prior the interval also takes in every value that a likelihood-ratio test would keep: at
        95%, those whose log likelihood is within 1.92 of the greatest.
        """
        low, high = super().likelihood_interval(confidence)
        if not self._uniform:
            return low, high
        peak = self.mode()
        least = self.logpdf(peak) - special.chdtri(1, 1 - confidence) / 2

        def excess(below: Floats) -> Floats:
            return self.logpdf(self.ppf(below)) - least

        first, last = (self.ppf(first_crossing(excess, self.cdf(peak), end)) for end in (0, 1))
        return min(low, first), max(high, last)


def multiple_correlation(
    y: ArrayLike, X: Any, *, prior: Any = "uniform", nan_policy: NanPolicy = "raise"
) -> MultipleCorrelation:
    r"""Return the posterior of :math:`\rho^2`, the share of the variance of y that X explains.

    It is the share in the population from which the rows were drawn, which the sample's
    :math:`R^2` overstates. The columns are taken to be jointly normal, so it is not meant for
    values of X that an experimenter chose.

    Parameters
    ----------
    y : list, array or Series
        The measurement to explain.
    X : table, array or Series
        The covariates. A column of categories counts as one covariate for each level but the first.
    prior
        As in `multiple_correlation_from_stats`, which gives the formula.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or its row is left out.

    Raises
    ------
    ValueError
        If there are too few rows, the covariates are collinear, or they fit y exactly.

    See Also
    --------
    multiple_correlation_from_stats : The same, from R².
    correlation : With ``given``, the part that one covariate adds.

    Examples
    --------
    >>> import exactbayes as eb
    >>> sons = eb.load("galton_families").query("gender == 'male'").groupby("family").first()
    >>> share = eb.multiple_correlation(sons.childHeight, sons[["father", "mother"]])
    >>> print(f"{share.r_squared:.2f}:", "{:.2f} to {:.2f}".format(*share.interval(0.95)))
    0.32: 0.20 to 0.42
    """
    response = numbers(y, "y")
    columns = with_covariates(X, [response], nan_policy)
    n, p = _read_sizes(len(columns[0].values), len(columns) - 1)
    last = last_column(columns, p)
    z = float(np.arcsinh(np.linalg.norm(last[:-1]) / last[-1]))
    chosen = _read_prior(prior)
    covariates = [column.name for column in columns[:-1]]
    model = f"Multiple correlation of {response.name} with {some_of(covariates)}"
    about = About(model, chosen.words, n, len(response.values) - n)
    return _posterior(z, n, p, chosen).described(about)


def multiple_correlation_from_stats(
    r_squared: float, n: int, p: int, *, prior: Any = "uniform"
) -> MultipleCorrelation:
    r"""Return the posterior of :math:`\rho^2` from a regression's :math:`R^2`.

    The law of :math:`R^2` depends on :math:`\rho^2` alone, and as the likelihood it gives

    .. math::

        \begin{aligned}
        p(\rho^2 \mid R^2) &\propto p(\rho^2) (1-\rho^2)^{(n-1)/2} \\
        &\times {}_2F_1\!\left(\tfrac{n-1}{2}, \tfrac{n-1}{2}; \tfrac p2; \rho^2 R^2\right).
        \end{aligned}

    Parameters
    ----------
    r_squared : float
        The sample's :math:`R^2`, not adjusted, from a fit with an intercept.
    n, p : int
        The numbers of rows and of covariates, with ``n`` at least ``p + 2``.
    prior : "uniform", (a, b), distribution or function
        Two numbers are the constants of a beta prior on :math:`\rho^2`, and uniform is ``(1, 1)``.
        A SciPy distribution, an earlier `Posterior` or a density function is cut to (0, 1).

    See Also
    --------
    multiple_correlation : The same, from the measurements.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.multiple_correlation_from_stats(0.5, n=30, p=3)
    Multiple correlation with 3 covariates, from R^2 = 0.5
    Prior: uniform on rho^2
    Rows: 30 used
          median 95% from     to          by
    rho^2  0.438    0.157  0.693  likelihood
    """
    share = one_number(r_squared, "r_squared")
    if not 0 <= share < 1:
        raise ValueError(
            f"r_squared must be at least 0 and less than 1, not {share:g}. Give it unadjusted, and "
            "with more digits if it was rounded."
        )
    rows, count = _read_sizes(n, p)
    chosen = _read_prior(prior)
    model = f"Multiple correlation with {count} covariate{'s' * (count > 1)}, from R^2 = {share:g}"
    z = float(np.arcsinh(np.sqrt(share / (1 - share))))
    return _posterior(z, rows, count, chosen).described(About(model, chosen.words, rows))


def multiple_correlation_coverage(
    n: int,
    p: int,
    *,
    rho_squared: float,
    prior: Any = "uniform",
    levels: ArrayLike = LEVELS,
    replications: int = 10_000,
    rng: Seed = None,
) -> Coverage:
    r"""Estimate how often a posterior quantile of :math:`\rho^2` is at or above the true value.

    The samples are multivariate normal, and the cost grows with neither ``n`` nor ``p``.

    Parameters
    ----------
    n, p : int
        The numbers of rows and of covariates in each sample.
    rho_squared : float
        The true share of the variance, at least 0 and less than 1.
    prior
        As in `multiple_correlation_from_stats`.
    levels, replications, rng
        As in `correlation_coverage`.

    See Also
    --------
    correlation_coverage : The same for a simple correlation.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.multiple_correlation_coverage(30, 3, rho_squared=0.5, rng=1).estimate.round(2)
    array([0.03, 0.94])
    """
    truth = one_number(rho_squared, "rho_squared", least=0, below=1)
    rows, count = _read_sizes(n, p)
    chosen = _read_prior(prior)

    def draw_minus_z(samples: int, generator: Generator) -> Floats:
        # Given the covariates, the sum of squares that they explain is noncentral chi-squared.
        signal = truth / (1 - truth) * generator.chisquare(rows - 1, samples)
        explained = generator.noncentral_chisquare(count, signal)
        return -np.arcsinh(np.sqrt(explained / generator.chisquare(rows - count - 1, samples)))

    def probability(minus_z: float) -> float:
        return _posterior(-minus_z, rows, count, chosen).cdf(truth)

    model = f"Coverage for rho^2 = {truth:g} with {count} covariate{'s' * (count > 1)}"
    about = About(model, chosen.words, rows)
    return estimate_coverage(draw_minus_z, levels, replications, BATCH, about, rng, probability)


_UNIFORM = Prior("uniform on rho^2", LOGISTIC.log_jacobian)


def _read_prior(prior: Any) -> Prior:
    read = read_beta_prior(prior, "rho^2", ["uniform"])
    if isinstance(read, OwnPrior):
        return Prior(read.words, read.log_density, read)
    if isinstance(read, str) or (read == 1).all():
        return _UNIFORM
    if read.min() <= 0:
        raise ValueError(f"A beta prior for rho^2 needs two positive constants, not {read}.")
    return Prior("Beta({:g}, {:g}) on rho^2".format(*read), beta(*read).log_density)


def _read_sizes(n: int, p: int) -> tuple[int, int]:
    """Refuse a sample in which R² would be 0 or 1 whatever the data."""
    n = one_count(n, "n")
    p = one_count(p, "p, the number of covariates,", least=1)
    if n < p + 2:
        raise ValueError(f"Too few rows: {p} covariates need at least {p + 2}, and there are {n}.")
    return n, p


def _posterior(z: float, n: int, p: int, prior: Prior) -> MultipleCorrelation:
    """Return the posterior of ρ² given z = artanh R, integrated over its log odds."""
    odds = np.sinh(z) ** 2
    # The classical estimate of the odds, kept above the least that the sample could tell from zero.
    guess = max(odds * (n - p - 1) - p, np.sqrt(p)) / n
    posterior = prior.posterior(
        MultipleCorrelation,
        partial(_log_likelihood, z, n, p),
        around(np.log(guess), 2 * np.sqrt((1 + 1 / guess) / (n - p))),
        name="rho^2",
        coordinate=LOGISTIC,
        r_squared=float(odds / (1 + odds)),
        adjusted_r_squared=float(1 - (n - 1) / (n - p - 1) / (1 + odds)),
        _uniform=prior is _UNIFORM,
    )
    return reaching_zero(posterior, log_prior=np.zeros_like)


def _log_likelihood(z: float, n: int, p: int, u: Floats) -> Floats:
    """Average over w = (1 - cos ψ)/2, in which 1 - ρR cos ψ is (1 - ρR)(1 + gain w).

    Nothing cancels in that form, as it would in the first when ρ and R are near 1.
    """
    zeta = np.arcsinh(np.exp(u.ravel() / 2))
    gain = 2 * np.exp(u.ravel() / 2 - log_cosh(zeta - z)) * np.sinh(z)
    rho_r = np.tanh(zeta) * np.tanh(z)
    half = (p - 1) / 2

    def log_at(w: Any, row: Any) -> Floats:
        return log_correction(rho_r[row] * (1 - 2 * w), n) - (n - 1.5) * np.log1p(gain[row] * w)

    if p == 1:
        # One covariate's coefficient has either the true sign or the other.
        average = np.logaddexp(log_at(0, slice(None)), log_at(1, slice(None)))
    else:
        # In the log odds of w the peak is near here.
        peak = -np.log1p((n - 1.5 - half) / half * gain)
        width = np.sqrt(2 / half + 1 / (n - 1.5 - half))

        def log_f(t: Floats, row: Integers) -> Floats:
            return log_at(special.expit(t), row) - 2 * half * log_cosh(t / 2)

        average = log_integrals(log_f, around(peak, 4 * width))
    return (log_kernel(zeta, z, n) + average).reshape(u.shape)
