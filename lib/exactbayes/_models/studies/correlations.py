"""The exact posterior for correlations that differ, as a correction to the normal model's.

Chapter 17 derives it as p(m, τ | data) ∝ p(τ) Π ∫ Lᵢ(ζ) N(ζ | m, τ²) dζ. Here each study's
likelihood is replaced by the normal curve with its mean and variance. The log of what that leaves
out is small and smooth, so it is tabulated once: over x = τ/(τ + a typical standard error), and
over t, the distance of m from the normal model's estimate in that model's standard deviations.
"""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from exactbayes._inputs.arrays import Floats, Integers, Pair, in_pieces
from exactbayes._integrate.coordinates import TANH
from exactbayes._integrate.grid import OMITTED, TABULATED, Grid
from exactbayes._integrate.polynomials import (
    ORDER,
    Patches,
    halved,
    interpolation,
    panel_points,
    refine,
    roughness,
)
from exactbayes._integrate.quadrature import around, quantiles_of_rows
from exactbayes._models.correlation.density import log_likelihood
from exactbayes._models.studies.normal import NormalStudies, spread_prior
from exactbayes._posteriors.display import changed
from exactbayes._posteriors.mixture import STUDENT_EDGES, by_column
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import log_student, log_sum

_TOLERANCE = 1e-7
_NEWTON_STEPS = 5
# The step of a sum over t, and how far t is first taken.
_STEP = 0.6
_REACH = 9.0
_X_EDGES = np.array([0, 0.4, 0.7, 1])
_T_EDGES = np.array([-_REACH, 0, _REACH])


class StudyLikelihood:
    """A sample correlation, with the ``mean`` and ``variance`` of its normalised likelihood."""

    def __init__(self, z: float, n: float) -> None:
        self.z = z
        self.n = n
        self._peak = z - np.tanh(z) / (2 * n - 2)
        # A small sample's likelihood is far from normal, and needs more points.
        self._steps, self._log_weights = _gauss_hermite(8 + int(180 / (n - 1)))
        zeta = self._peak + self._steps / np.sqrt(n - 1)
        weights = special.softmax(self.log_likelihood(zeta) + self._log_weights)
        self.mean = float(weights @ zeta)
        self.variance = float(weights @ (zeta - self.mean) ** 2)

    def log_likelihood(self, zeta: Floats) -> Floats:
        return log_likelihood(zeta, self.z, self.n)

    def log_ratio(self, zeta: Floats) -> Floats:
        """Return the log of the likelihood over the normal curve with its mean and variance."""
        return self.log_likelihood(zeta) + (zeta - self.mean) ** 2 / (2 * self.variance)

    def log_average_ratio(self, m: Floats, tau: Floats) -> Floats:
        """Return the same ratio, once both curves are averaged over ζ ~ N(m, τ²)."""
        centre, width = self.bulk(m, tau)
        scores = centre[..., None] + width[..., None] * self._steps
        logs = self.log_likelihood(m[..., None] + tau[..., None] * scores) - scores**2 / 2
        exact = log_sum(logs + self._log_weights)
        total = np.sqrt(self.variance + tau**2)
        return exact + np.log(width * total) - log_student((m - self.mean) / total, np.inf)

    def bulk(self, m: Floats, tau: Floats) -> Pair:
        """Return about where (ζ - m)/τ lies, given m, τ and this sample, and how widely."""
        pull = (self.n - 1) * tau**2
        gap = m - self._peak
        # Newton's method solves d + pull tanh d = gap from the inside, so it cannot overshoot.
        d = gap / (1 + pull)
        for _ in range(_NEWTON_STEPS):
            slope = np.tanh(d)
            d = d - (d + pull * slope - gap) / (1 + pull * (1 - slope**2))
        slope = np.tanh(d)
        return -(self.n - 1) * tau * slope, (1 + pull * (1 - slope**2)) ** -0.5


class CorrelationStudies(NormalStudies):
    """True values ζ ~ N(m, τ²), each seen through the exact likelihood of its sample."""

    # The table of the correction over (x, t). It starts as the normal model's, which is none.
    _patches = Patches([_X_EDGES, _T_EDGES], np.zeros((3, ORDER, 2, ORDER)))

    def __init__(self, z: Floats, n: Floats, prior: Any) -> None:
        self._samples = list(map(StudyLikelihood, z.tolist(), n.tolist()))
        means, variances = np.transpose([(each.mean, each.variance) for each in self._samples])
        errors = np.sqrt(variances)
        self._log_typical_variance = np.log(variances / variances.min()).mean()
        chosen = spread_prior(prior, (n - 3) ** -0.5, errors.min())
        super().__init__(means, errors, np.ones((len(z), 1)), ["intercept"], chosen)
        # Each round of `_finer` adopts a better table, and integrates τ again with it.
        refine(
            partial(self._correction, self._samples),
            self._patches.edges,
            self._finer,
            fault="These studies lie too far apart for their sizes, or for this prior on tau, to "
            "be integrated. Check r and n, or allow a larger tau.",
        )
        kept = self.grid.weights > OMITTED / 100
        self.grid = Grid(self.grid.nodes[kept], self.grid.log_weights[kept], TABULATED)
        self.posterior = changed(self.posterior, accuracy=TABULATED)

    def population(self, name: str, noise: bool) -> Posterior:
        """Return the posterior of tanh m, or with ``noise`` of a new study's correlation."""
        centre, width, tau = self._normal_model(self.grid.nodes[:, 0])
        return self._corrected(name, centre, width, noise * tau, self._patches)

    def study(self, name: Hashable, position: int) -> Posterior:
        """Return the posterior of one study's own correlation."""
        sample = self._samples[position]
        centre, width, tau = self._normal_model(self.grid.nodes[:, 0])
        share = sample.variance / (sample.variance + tau**2)
        mean = sample.mean + share * (centre - sample.mean)
        # This study's own likelihood is taken exactly, so its part of the correction comes out.
        x, t = (panel_points(edges) for edges in self._patches.edges)
        own_part = self._correction([sample], x[:, None], t).swapaxes(1, 2)
        others = Patches(self._patches.edges, self._patches.values - own_part)
        return self._corrected(str(name), mean, share * width, np.sqrt(share) * tau, others, sample)

    def draw_correlations(self, size: int, rng: Generator, studies: bool) -> Floats:
        """Return columns of tanh m, τ, a new study's ρ, and the studies' own if wanted."""
        u = self._draw_points(size, rng)[:, 0]
        centre, width, tau = self._normal_model(u)
        x = self._x(u)

        def log_density_of_t(t: Floats, row: Integers) -> Floats:
            return self._patches(x[row].repeat(t.shape[1]), t.ravel()).reshape(t.shape) - t * t / 2

        def log_density_of_score(sample: StudyLikelihood, e: Floats, row: Integers) -> Floats:
            return sample.log_likelihood(m[row] + tau[row] * e) - e * e / 2

        # Draw m given τ, and then each study's (ζ - m)/τ given both.
        edges = np.union1d(self._patches.edges[1], [-4, 4])
        m = centre + width * _invert(log_density_of_t, np.tile(edges, (size, 1)), rng)
        columns = [m, rng.normal(m, tau)]
        for sample in self._samples if studies else ():
            log_f = partial(log_density_of_score, sample)
            columns.append(m + tau * _invert(log_f, around(*sample.bulk(m, tau)), rng))
        return np.insert(np.tanh(columns), 1, tau, axis=0).T

    @property
    def _lattice(self) -> Floats:
        """The values of t that are summed over."""
        edges = self._patches.edges[1]
        return np.arange(edges[0], edges[-1], _STEP)

    def _x(self, u: Floats) -> Floats:
        """Return τ/(τ + a typical standard error), the first axis of the table."""
        return special.expit((u - self._log_typical_variance) / 2)

    def _normal_model(self, u: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the normal model's mean and standard deviation of m, and τ itself."""
        origin, unit, start = self.scaling
        estimate, factor, *_ = self._least_squares_at(u[:, None])
        # The basis is one constant column.
        to_m = unit * self.means[0, 0]
        m = origin + to_m * (start + estimate[:, 0])
        return m, np.abs(to_m * factor[:, 0, 0]), unit * np.exp(u / 2)

    def _correction(self, samples: list[StudyLikelihood], x: Floats, t: Floats) -> Any:
        """Return these samples' correction at every pair from the last axes of x and t."""
        # At x = 1 the correction has a limit, which is nearly reached before rounding sets in.
        u = self._log_typical_variance + np.clip(2 * special.logit(x[..., None]), -100, 40)
        centre, width, tau = (part.reshape(u.shape) for part in self._normal_model(u.ravel()))
        m = centre + width * t[..., None, :]
        return sum(sample.log_average_ratio(m, tau) for sample in samples)

    def _log_joint(self, u: Floats) -> Floats:
        """Return the corrected log density of t on its lattice, with a row for each u."""
        t = self._lattice
        return self._patches.on_lattice(self._x(u), t) - t * t / 2

    def log_likelihood(self, u: Floats) -> Floats:
        logs = in_pieces(lambda some: log_sum(self._log_joint(some)), u.ravel(), 400)
        return super().log_likelihood(u) + logs.reshape(u.shape)

    def _finer(self, edges: Any, table: Floats) -> list[Floats]:
        """Adopt this table; then halve each rough cell that matters, and take in all the mass."""
        self._patches = Patches(edges, table.swapaxes(1, 2))
        self._integrate()
        rows, columns = edges
        u, weights = self.posterior.table.nodes()
        joint = weights[:, None] * special.softmax(self._log_joint(u), axis=1)
        x, t = np.meshgrid(self._x(u), self._lattice, indexing="ij")
        mass = np.histogram2d(x.ravel(), t.ravel(), edges, weights=joint.ravel())[0]
        rough_in_x, rough_in_t = (
            roughness(table, axis).max(axis=2) * np.sqrt(mass) > _TOLERANCE for axis in (2, 3)
        )
        beyond = 2 * columns[[0, -1]][joint.sum(axis=0)[[0, -1]] > OMITTED]
        columns = np.union1d(halved(columns, rough_in_t.any(axis=0)), beyond)
        return [halved(rows, rough_in_x.any(axis=1)), columns]

    def _corrected(
        self,
        name: str,
        centre: Floats,
        shared: Floats,
        own: Floats,
        patches: Patches,
        sample: StudyLikelihood | None = None,
    ) -> Posterior:
        """Correct the law of centre + shared t + own e, where t and e are standard normal."""
        grid = self.grid
        u = grid.nodes[:, 0]
        scale = np.hypot(shared, own)
        edges = patches.edges[1]
        # The correction at each node of the grid, as a function of t.
        curves = patches.along_second(self._x(u))
        if own.any():
            # Given the quantity, t is still normal, and the correction is averaged over it.
            e = self._lattice

            def averaged(at: Floats) -> Floats:
                t = (at[..., None] * shared + e[:, None] * own) / scale
                return log_sum(np.vecdot(interpolation(edges, t), curves).mT - e * e / 2)

            points = panel_points(edges).reshape(-1, 1)
            curves = in_pieces(averaged, points, ORDER * len(e) * len(u)).T
        heights = grid.log_weights - log_sum(self._log_joint(u)) - np.log(scale)
        log_density = partial(_log_mixture, centre, scale, edges, curves + heights[:, None], sample)

        # The first panels are a Student mixture's, and go on as far as the widest node reaches.
        unit = scale[grid.middle]
        far = np.arange(6.5, np.arcsinh(_REACH * scale.max() / unit) + 1.5, 1.5)
        standard = np.sinh(np.concatenate([-far, STUDENT_EDGES[1:-1], far]))
        return Numerical(
            name,
            partial(by_column, log_density, ORDER * len(grid)),
            centre[grid.middle] + unit * standard,
            TANH,
            accuracy=TABULATED,
        )


def _log_mixture(
    centre: Floats,
    scale: Floats,
    edges: Floats,
    curves: Floats,
    sample: StudyLikelihood | None,
    zeta: Floats,
) -> Floats:
    t = (zeta - centre) / scale
    logs = log_sum(np.vecdot(interpolation(edges, t), curves) - t * t / 2)
    return logs if sample is None else logs + sample.log_ratio(zeta[:, 0])


def _invert(log_f: Callable[[Floats, Integers], Floats], edges: Floats, rng: Generator) -> Floats:
    """Draw once from each row's density."""
    return quantiles_of_rows(log_f, edges, rng.random((len(edges), 1)))[0][:, 0]


@cache
def _gauss_hermite(count: int) -> Pair:
    """Return points, and the logs of weights, that integrate a nearly standard normal curve."""
    steps, weights = special.roots_hermitenorm(count)
    return steps, np.log(weights) + steps**2 / 2
