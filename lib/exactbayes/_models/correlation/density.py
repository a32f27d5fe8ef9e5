"""The posterior of a correlation, worked in ζ = artanh ρ, given z = artanh r.

With the means and variances integrated out, Chapter 2 derives one sample's likelihood as

    L(ζ) ∝ sech^½ ζ · sech^(n - 3/2) (ζ - z) · ₂F₁(½, ½; n - ½; (1 + ρr)/2).

So written, the factor 1 - ρr keeps its digits when ρ and r are both near ±1. The density of ζ is
p(ρ) (1 - ρ²) Π Lᵢ(ζ), over the samples that share the correlation (Chapter 5). Chapter 3 derives
its normal approximations, and Chapter 4 the priors.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import Floats, Interval
from exactbayes._inputs.columns import choice, one_number
from exactbayes._integrate.coordinates import TANH, log_cosh
from exactbayes._integrate.quadrature import WHOLE_LINE, QuadratureError, around, log_integral
from exactbayes._models.priors import OwnPrior, Prior, read_prior
from exactbayes._posteriors.numerical import Numerical

Method = Literal["exact", "approximate", "tanh", "tanh-refined"]
_ALTERNATIVES = {"two-sided": WHOLE_LINE, "greater": (0.0, np.inf), "less": (-np.inf, 0.0)}
# SciPy's ₂F₁ is NaN at some large n. From this many pairs on, 24 terms of the series are enough.
_SERIES_FROM = 30
_ORDERS = np.arange(24.0)
_DEVIATIONS = np.array([-10, -7.5, -6, -4.8, -3.4, -1.8, 0, 1.8, 3.4, 4.8, 6, 7.5, 10])


def log_kernel(zeta: Any, z: Any, n: Any) -> Floats:
    """Return the log likelihood but for its last, slowly varying factor."""
    return -log_cosh(zeta) / 2 - (n - 1.5) * log_cosh(zeta - z)


def log_correction(rho_r: Floats, n: float, matching: bool = False) -> Floats:
    """Return the log of that factor, which the matching prior changes (Chapter 4)."""
    a, b = (1.5, -0.5) if matching else (0.5, 0.5)
    x = (1 + rho_r) / 2
    if n < _SERIES_FROM:
        return np.log(special.hyp2f1(a, b, n - 0.5, x))
    terms = np.cumprod((a + _ORDERS) * (b + _ORDERS) / (_ORDERS + 1) / (n - 0.5 + _ORDERS))
    return np.log1p(x * np.polyval(terms[terms**2 > 1e-32][::-1], x))


def log_likelihood(zeta: Any, z: Any, n: float, matching: bool = False) -> Floats:
    """Return the whole log likelihood."""
    return log_kernel(zeta, z, n) + log_correction(np.tanh(zeta) * np.tanh(z), n, matching)


def first_edges(centre: Any, precision: Any) -> Floats:
    """Return panel edges for a power of sech, whose tails are longer than `around` expects.

    Each is where it has fallen as far as a normal curve has at that many standard deviations.
    """
    fall = _DEVIATIONS**2 / (2 * precision)
    return centre + np.sign(_DEVIATIONS) * np.arcsinh(np.sqrt(np.expm1(2 * fall)))


@dataclass(frozen=True)
class CorrelationPrior(Prior):
    """The prior (1 - ρ²)^c, or else the reader's own."""

    c: float = 0.0
    matching: bool = False

    def log_mass(self, limits: Interval = WHOLE_LINE) -> float:
        """Return the log of the integral over all ζ or over one sign of it, if that is finite."""
        if self.own:
            with suppress(QuadratureError):
                return log_integral(self.log_density, self.own.edges, limits, self.own.noise)
        elif self.c > -1:
            return float(special.betaln(0.5, self.c + 1) - np.log(1 if limits == WHOLE_LINE else 2))
        raise ValueError(
            "A Bayes factor needs a proper prior, and this one is improper. Use "
            'prior="uniform", an exponent c above -1, or a density with a finite integral.'
        )

    def require_proper(self, n: Floats) -> None:
        """Refuse a prior that these samples leave improper."""
        if (bound := -1 - (n - 1).sum() / 2) >= self.c:
            raise ValueError(
                f"The posterior is improper: with so few pairs c must exceed {bound:g}, and it is "
                f"{self.c:g}. Use a larger c or more data."
            )


def _power_prior(words: str, c: float, matching: bool = False) -> CorrelationPrior:
    return CorrelationPrior(words, partial(_log_power, c), c=c, matching=matching)


def _log_power(c: float, zeta: Floats) -> Floats:
    """Return the log density of ζ, whose Jacobian is one more power of 1 - ρ²."""
    return -2 * (c + 1) * log_cosh(zeta)


_NAMED = {
    "uniform": _power_prior("uniform on rho (JASP's kappa = 1)", 0),
    "jeffreys": _power_prior("Jeffreys', (1 - rho^2)^-1.5", -1.5),
    # This is not in the family, but contributes the same power of 1 - ρ² as c = -1.
    "matching": _power_prior("matching, whose intervals are exact confidence intervals", -1, True),
}


def correlation_prior(prior: Any, kappa: float | None) -> CorrelationPrior:
    """Read the two arguments by which a call can give its prior."""
    if kappa is not None:
        if not isinstance(prior, str) or prior != "uniform":
            raise ValueError("Give prior or kappa, not both: kappa is itself a choice of prior.")
        prior = 1 / one_number(kappa, "kappa", above=0) - 1
    exponent = "the exponent c of (1 - rho^2)^c"
    read = read_prior(prior, "rho", TANH, names=_NAMED, constants=exponent, shape=())
    if isinstance(read, OwnPrior):
        return CorrelationPrior(read.words, read.log_density, read)
    if isinstance(read, str):
        return _NAMED[read]
    if not (c := read.item()):
        return _NAMED["uniform"]
    kind = f"a stretched beta (JASP's kappa = {1 / (c + 1):.4g})" if c > -1 else "improper"
    return _power_prior(f"(1 - rho^2)^{c:.4g}, {kind}", c)


@dataclass(frozen=True)
class CommonCorrelation:
    """Samples that share a correlation, each reduced to z = artanh r and its size."""

    z: Floats
    n: Floats
    prior: CorrelationPrior
    method: Method

    def log_likelihood(self, zeta: Any) -> Any:
        """Return the log likelihood with the means and variances integrated out."""
        exact = partial(log_likelihood, matching=self.prior.matching)
        of_one = exact if self.method == "exact" else log_kernel
        return sum(map(partial(of_one, zeta), self.z, self.n))

    def normal(self) -> tuple[float, float]:
        """Return the mean and precision of ζ by Lee's tanh approximation or its refinement."""
        size = self.n.sum()
        z = self.n @ self.z / size
        if self.method != "tanh-refined":
            return z, size
        # The power of sech ζ: 5/2 for one study and a uniform prior.
        power = 2 * (self.prior.c + 1) + len(self.z) / 2
        return z - power * np.tanh(z) / size, size - 1.5 * len(self.z) + power / np.cosh(z) ** 2

    def log_normal(self, zeta: Floats) -> Floats:
        """Return the log density of ζ under that approximation."""
        mean, precision = self.normal()
        return -precision * (zeta - mean) ** 2 / 2


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CorrelationPosterior(Numerical):
    """The posterior of a correlation, which has a Bayes factor besides a posterior's methods."""

    model: CommonCorrelation

    @property
    def r(self) -> float:
        """The sample correlation, partial if covariates were given; if pooled, Fisher's average."""
        return float(np.tanh(np.average(self.model.z, weights=self.model.n)))

    def log_bayes_factor(self, alternative: str = "two-sided") -> float:
        r"""Return the natural log of the Bayes factor for a correlation against :math:`\rho = 0`.

        It is :math:`\log \int p(\rho) L(\rho) / L(0) \, d\rho`, with the prior :math:`p` scaled to
        integrate to one over the alternative.

        Parameters
        ----------
        alternative : {"two-sided", "greater", "less"}
            Whether the alternative allows any :math:`\rho`, or only positive or negative values.

        Raises
        ------
        ValueError
            If the prior is improper, or the method is a tanh approximation.

        Examples
        --------
        >>> import exactbayes as eb
        >>> round(eb.correlation_from_stats(0.99, 100).log_bayes_factor(), 6)
        185.983385
        """
        choice(alternative, "alternative", _ALTERNATIVES)
        limits = _ALTERNATIVES[alternative]
        prior = self.model.prior
        if self.model.method.startswith("tanh"):
            raise ValueError(
                "A tanh approximation is no good as far out as ρ = 0, so it gives no Bayes factor. "
                'Use method="exact".'
            )
        if prior.own:
            prior.own.refuse_underflow(self.model.log_likelihood, self.model.z, limits)
        log_prior_mass = prior.log_mass(limits)
        if log_prior_mass == -np.inf:
            raise ValueError(f"The prior gives the alternative {alternative!r} no probability.")
        log_evidence = log_integral(self.log_density, self.edges, limits, self.noise)
        return log_evidence - log_prior_mass - float(self.model.log_likelihood(0))


def posterior_of(z: Any, n: Any, prior: CorrelationPrior, method: Method) -> CorrelationPosterior:
    """Return the posterior of the correlation of one sample, or that several share."""
    z, n = np.atleast_1d(z, n)
    choice(method, "method", get_args(Method))
    prior.require_proper(n)
    if prior.matching and len(z) > 1:
        raise ValueError('The matching prior is for a single sample. Pool with prior="uniform".')
    model = CommonCorrelation(z, n, prior, method)
    mean, precision = model.normal()
    if method.startswith("tanh"):
        if prior.own or precision <= 0 or (method == "tanh" and prior.c != 0):
            raise ValueError(
                f'method={method!r} cannot take account of this prior. Use method="exact", or '
                'prior="uniform".'
            )
        edges = around(mean, precision**-0.5)
        return CorrelationPosterior("rho", model.log_normal, edges, TANH, model=model)
    return prior.posterior(
        CorrelationPosterior,
        model.log_likelihood,
        first_edges(mean, precision),
        name="rho",
        coordinate=TANH,
        model=model,
    )
