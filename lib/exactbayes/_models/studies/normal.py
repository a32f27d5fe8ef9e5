"""Estimates that are normal about their studies' true effects, with known standard errors.

Given τ this is a regression with weights W = diag 1/(v + τ²). With S its weighted residual sum of
squares, Chapter 17 derives the likelihood of τ as det(W)^½ det(X′WX)^-½ exp(-S/2), and its
reference prior as τ √Σ(v + τ²)⁻². Both are taken as functions of u = log (τ/unit)², the unit being
the least standard error.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from exactbayes._inputs.arrays import Floats, in_pieces, unwarned
from exactbayes._integrate.coordinates import ROOT
from exactbayes._integrate.grid import Grid, PanelGrid
from exactbayes._integrate.polynomials import condensed
from exactbayes._models.linear.algebra import Random, Scaling, new_level
from exactbayes._models.linear.least_squares import factorise
from exactbayes._models.linear.one_effect import WORST_CONDITION, OneEffect
from exactbayes._models.priors import Prior, read_prior
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import reaching_zero
from exactbayes._posteriors.students import Averages


@dataclass(frozen=True)
class SpreadPrior(Prior):
    """A prior whose density of u, not of τ, falls like exp(-decay u) far out.

    A density τᵐ of τ is exp((m + 1)u/2) in u, so a flat one has the decay -1/2.
    """

    decay: float = 0.0

    def log_density_of_tau(self, unit: float, tau: Floats) -> Floats:
        """Return the log density of τ itself."""
        return self.log_density(2 * np.log(tau / unit)) - np.log(tau)

    def tail_index(self, studies: int, coefficients: int) -> float:
        """Return the δ for which the posterior falls like exp(-δu), or refuse the design."""
        count = f"{studies} {'study' if studies == 1 else 'studies'}"
        if coefficients > 1:
            count += f" and {coefficients} coefficients"
        remedy = "Give more studies" + " or fewer moderators" * (coefficients > 1)
        if studies <= coefficients:
            raise ValueError(
                f"Too few studies: with {count} the data say nothing of how far studies differ. "
                f"{remedy}; at least {coefficients + 1} are needed."
            )
        if (index := (studies - coefficients) / 2 + self.decay) <= 0:
            raise ValueError(
                f"The posterior is improper: with {count} this prior leaves a density that falls "
                f'no faster than 1/tau. {remedy}, or use prior="reference" or a distribution '
                "such as stats.halfnorm(scale=0.5)."
            )
        return index


@unwarned
def spread_prior(prior: Any, errors: Floats, unit: float) -> SpreadPrior:
    """Read a prior for studies with these standard errors, as a density of u in this unit."""
    read = read_prior(prior, "tau", ROOT, scale=unit, names=("reference", "flat"))
    if read == "flat":
        return SpreadPrior("flat on tau", partial(np.multiply, 0.5), decay=-0.5)
    if read == "reference":
        logs, merged = condensed(2 * np.log(errors / unit))
        return SpreadPrior("reference", partial(_log_reference, np.exp(logs), merged.sum(axis=0)))
    # The tail is a power of τ if it falls at one rate over two long stretches.
    rates = -np.diff(read.log_density(read.edges.max() + np.array([40, 70, 100]))) / 30
    decay = round(float(rates[1]), 6) if np.isclose(*rates) else np.inf
    return SpreadPrior(read.words, read.log_density, read, decay)


class NormalStudies(OneEffect):
    """The algebra of a meta-analysis, measured from its most precise estimate.

    ``posterior`` is that of τ. A prediction's noise is the new study's own true effect.
    """

    df = np.inf

    def __init__(
        self, y: Floats, errors: Floats, X: Floats, names: Sequence[str], prior: SpreadPrior
    ) -> None:
        studies, p = X.shape
        self.prior = prior
        self.tail_index = prior.tail_index(studies, p)
        self.group_level = np.full(p, True)
        self.in_basis = factorise(X, names, True).in_basis
        origin = y[errors.argmin()]
        unit = errors.min()
        sizes = (unit / errors) ** 2
        standard = (y - origin) / unit
        basis = self.in_basis(X)
        # A first fit at τ = 0 keeps a steep moderator from cancelling in S. It is made only in the
        # directions that the heaviest studies leave visible.
        weighted = basis.T * sizes
        start, _, rank, _ = np.linalg.lstsq(
            weighted @ basis, weighted @ standard, 1 / WORST_CONDITION
        )
        self._too_unequal = rank < p
        self.scaling = Scaling(origin, unit, start)
        means = np.column_stack([basis, standard - basis @ start])
        super().__init__(sizes, means, np.zeros((p, p + 1)))
        self._integrate()

    def log_likelihood(self, u: Floats) -> Floats:
        """Return the log of the restricted likelihood, in which β is integrated out."""
        parts = in_pieces(self.likelihood_parts, np.exp(u).ravel(), self._ratio_cost)
        return -np.sum(parts, axis=0).reshape(u.shape) / 2

    def log_density(self, u: Floats) -> Floats:
        return self.log_likelihood(u) + self.prior.log_density(u)

    @cached_property
    def grid(self) -> Grid:  # type: ignore[override]
        if not self.prior.own:
            return super().grid
        log_density = self.posterior.continued_log_density
        return PanelGrid(log_density, self.posterior.table, -np.log(len(self.sizes)))

    def students(self, grid: Grid, rows: Floats, random: Random, noise: bool) -> Averages:
        # A line names no study, and a prediction takes a new one's effect but not its error.
        random = random or [new_level(len(rows), float(noise))]
        return super().students(grid, rows, random, noise=False)

    def _integrate(self) -> None:
        """Set the ``posterior`` of τ, from `log_likelihood` as it now stands."""
        prior = self.prior
        unit = self.scaling.unit
        posterior = prior.posterior(
            Numerical,
            copy(self).log_likelihood,
            self.edges(),
            name="tau",
            coordinate=ROOT,
            scale=unit,
            tail_index=2 * self.tail_index,
        )
        log_prior = prior.own.log_base if prior.own else partial(prior.log_density_of_tau, unit)
        self.posterior = reaching_zero(posterior, log_prior)


def _log_reference(variances: Floats, counts: Floats, u: Floats) -> Floats:
    """Return the log of τ² √Σ(v + τ²)⁻², from terms that cannot all underflow."""
    squared = np.exp(u)[..., None]
    weights = (1 + squared) / (variances + squared)
    return np.log(weights**2 @ counts) / 2 - np.logaddexp(0, -u)
