"""The general rule: integration over up to six variance parameters, by a lattice (Chapter 20).

The n points (i/n · generator + shift) mod 1 fill a cube far more evenly than random ones would.
They are mapped to a wide, heavy-tailed copy of the posterior, and each is weighted by the
posterior's density over that copy's. Half of the points are a lattice too, so the change from the
half to the whole estimates the error, and the lattice is doubled until that is small.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import Floats, Pair, in_pieces, unwarned
from exactbayes._integrate.polynomials import fixed_rule
from exactbayes._integrate.quadrature import LogDensity
from exactbayes._models.mixed.general.blocks import Blocks

# Each number was the best of 12,000, given those before it, by the spectral test: in the lattices
# of 2⁸ to 2¹⁷ points, the longest wave that passes for a constant is as short as could be found.
_GENERATOR = np.array([1, 99463, 34759, 23599, 54507, 108065, 107325])
_SHIFT = np.sqrt([2, 3, 5, 7, 11, 13, 17])
# Each parameter takes one of those coordinates, and the last is kept spare for σ².
MOST_PARAMETERS = 6
_FEWEST_POINTS = 2**11
_AMPLE_POINTS = 2**14
_MOST_POINTS = 2**18
_AFFORDABLE_VALUES = 6_000_000
_MOST_ROUNDS = 40
# Beside a larger variance than this, the residual's is lost in rounding.
_LARGEST_RATIO = 1e14
# No probability is claimed to be better than this, which is about the bias of a log-spline.
_BEST_ACCURACY = 5e-5
# Tukey's λ distribution with this λ has the tails of a t with 7 degrees of freedom.
_LAMBDA = -0.15
_PROBED_LEVELS = special.ndtr(np.arange(-2, 3))
_KNOT_LEVELS = special.ndtr(np.linspace(-3.9, 3.9, 15))
_DISAGREEMENT = (
    "A covariate's slope within groups may disagree with its slope between them. Add its group "
    "means as a covariate of their own, so that each slope has a coefficient."
)


class WeightedPoints(NamedTuple):
    """Roots Λ of the terms' covariance C = ΛΛ' over σ², with their log weights and their s.

    ``standard`` holds the points in the proposal's own units, and ``spare`` one more coordinate,
    from 0 to 1. The first half of the points is a lattice too, and so is the first half of that.
    """

    roots: Floats
    log_weights: Floats
    s: Floats
    standard: Floats
    spare: Floats

    @property
    def traces(self) -> Floats:
        """The trace of C."""
        return np.square(self.roots).sum(axis=(1, 2))

    def probes(self) -> Floats:
        """Return quantities that look at the points from many sides."""
        neighbours = np.roll(self.standard, 1, axis=1)
        return np.hstack([self.standard + weight * neighbours for weight in (0, 1, -0.7)])


class Proposal:
    """A heavy-tailed copy of the posterior's peak that is nearest to a rough estimate.

    Along the principal axes of each bracket's effects, C is L D L', where L is triangular with ones
    on its diagonal. The coordinates are log D and the other entries of L, which are the slopes of
    later axes' effects on earlier ones'. Those axes are the same whatever the origin and unit of x.
    """

    def __init__(self, blocks: Blocks, axes: Floats, variances: Floats) -> None:
        self._blocks = blocks
        self._terms = len(blocks.together)
        self._earlier, self._later = blocks.pairs[self._terms :].T
        self._axes = axes
        self._centre = np.append(np.log(variances), 0 * self._later)
        self._spread = np.diag(np.append(np.ones(self._terms), variances[self._earlier] ** -0.5))
        # The copy is moved to its own weighted points until three rounds have had even weights.
        count = 256 if len(self._centre) < 5 else 512
        settled = 0
        for turn in range(1, _MOST_ROUNDS):
            coordinates, self.pilot = self._place(np.arange(count) / count, turn, 1)
            settled += self._move(coordinates, self.pilot.log_weights)
            if settled == 3:
                break

    def points(self, fractions: Floats) -> WeightedPoints:
        """Return the points at these fractions i/n of the lattice."""
        # A lattice is at its best when the weights fall to zero towards the faces of the cube.
        return self._place(fractions, 0, 1 + 2 / max(len(self._centre), 2))[1]

    def _move(self, coordinates: Floats, log_weights: Floats) -> bool:
        """Move to the mean and covariance of weighted points, and say if they were even enough."""
        # While a few points hold all the weight, a root of it takes us part of the way.
        for power in 0.7 ** np.arange(100):
            weights = special.softmax(power * log_weights)
            if 1 / (weights @ weights) > len(weights) / 10:
                break
        stretch = self._stretch(coordinates)
        # Measured from the old centre, the spread cannot collapse while there is far to go.
        offsets = (coordinates - self._centre) / stretch
        self._spread = np.linalg.cholesky(offsets.T * weights @ offsets)
        self._centre = np.average(coordinates, 0, weights[:, None] / stretch**2)
        return power == 1

    @unwarned
    def _place(self, fractions: Floats, turn: int, width: float) -> tuple[Floats, WeightedPoints]:
        """Map the lattice, shifted anew at each turn, to the copy made this many times as wide."""
        cube = (np.outer(fractions, _GENERATOR) + (turn + 1) * _SHIFT) % 1
        standard, log_slopes = heavy_tailed(cube[:, : len(self._centre)])
        offsets = width * standard @ self._spread.T
        stretch = self._stretch(self._centre + offsets)
        coordinates = self._centre + offsets * stretch
        roots = self._roots(coordinates)
        logs, s = in_pieces(self._blocks.log_density, roots, self._blocks.cost)
        # The Jacobians take the density of C to the coordinates, and from them to the cube.
        logs += (coordinates[:, self._earlier] - coordinates[:, self._later]).sum(axis=1) / 2
        logs += (log_slopes + np.log(stretch * self._spread.diagonal())).sum(axis=1)
        unusable = ~np.isfinite(logs) | (np.square(roots).max(axis=(1, 2)) > _LARGEST_RATIO)
        logs[unusable] = -1e9
        s[unusable] = 1
        return coordinates, WeightedPoints(roots, logs, s, standard, cube[:, len(self._centre)])

    def _roots(self, coordinates: Floats) -> Floats:
        log_d = coordinates[:, None, : self._terms].clip(-100, 100)
        slopes = np.zeros((len(coordinates), self._terms, self._terms))
        slopes[:, self._later, self._earlier] = coordinates[:, self._terms :]
        # A third axis follows the first by way of the second too, as far as that can be seen.
        indirect = (slopes * special.expit(log_d)) @ slopes
        return self._axes @ (np.eye(self._terms) + slopes + indirect) * np.exp(log_d / 2)

    def _stretch(self, coordinates: Floats) -> Floats:
        """Return how the uncertainty in each coordinate grows with log D.

        A slope is less well known where the later axis has much variance of its own, or the earlier
        has little. Without this, few groups would give the weights no bound.
        """
        d = np.exp(coordinates.clip(-100, 100))
        stretch = np.ones(d.shape)
        stretch[:, self._terms :] = (1 + d[:, self._later]) * (1 + 1 / d[:, self._earlier])
        return np.sqrt(stretch)


class Rule:
    """Enough weighted ``points``, and the ``accuracy`` of a probability that they give.

    The first ``node_count`` of them are enough to average a mixture, to ``node_accuracy``.
    """

    def __init__(self, blocks: Blocks) -> None:
        # Well under the error that is promised: 5e-4 with three parameters, and 2e-3 with six.
        self._tolerance = 2.5e-4 * max(1, 2 ** (len(blocks.pairs) / 3 - 1))
        # A small model can afford more points than it needs, and shows more digits for them.
        fewest = np.clip(
            _AFFORDABLE_VALUES // blocks.values_per_point, _FEWEST_POINTS, _AMPLE_POINTS
        )
        proposal = self._proposal(blocks)
        # No tail falls more slowly than θ^-½, so a tenth of this at most is beyond the largest.
        pilot = proposal.pilot
        lost = special.softmax(pilot.log_weights) @ (pilot.traces > _LARGEST_RATIO / 100) / 10
        if lost > self._tolerance:
            raise ValueError(
                "The random effects may be a million times the residual's standard deviation, and "
                "so the residual is lost in rounding. Check that the response is not computed from "
                "the other columns. A term with such effects can be made fixed, and the "
                "coefficients will then be about its levels alone."
            )
        self.points, error = self._double(proposal, fewest)
        self.weights = special.softmax(self.points.log_weights)
        self.accuracy = max(error + lost, _BEST_ACCURACY)

        # The error of the first half of the points is known, so that is as many as can be needed.
        probes = self.points.probes()
        for count in (2**power for power in range(10, int(np.log2(len(probes))))):
            error = lattice_error(probes, self.points.log_weights, count, blur=1)
            if error < self._tolerance / 3:
                break
        self.node_count = count
        self.node_accuracy = max(error + lost, _BEST_ACCURACY)

    def _proposal(self, blocks: Blocks) -> Proposal:
        """Find the posterior's peak, or refuse if it has two that matter."""
        from_above = blocks.rough_estimate(1e10)
        from_below = blocks.rough_estimate(1.0)
        if from_above[1].sum() < 3 * from_below[1].sum():
            return Proposal(blocks, *from_above)
        proposals = Proposal(blocks, *from_above), Proposal(blocks, *from_below)
        masses = special.softmax([special.logsumexp(each.pilot.log_weights) for each in proposals])
        major, minor = (proposals[j] for j in np.argsort(-masses))
        start, end = _quantiles(major.pilot.traces, major.pilot.log_weights, [0.001, 0.999])
        other = _quantiles(minor.pilot.traces, minor.pilot.log_weights, 0.5)
        if masses.min() > self._tolerance / 2 and not start < other < end:
            raise ValueError(f"The posterior has two separate peaks. {_DISAGREEMENT}")
        return major

    def _double(self, proposal: Proposal, fewest: int) -> tuple[WeightedPoints, float]:
        count = _FEWEST_POINTS // 2
        points = proposal.points(np.arange(count) / count)
        while count < _MOST_POINTS:
            between = proposal.points((np.arange(count) + 0.5) / count)
            points = WeightedPoints(*map(np.concatenate, zip(points, between, strict=True)))
            error = lattice_error(points.probes(), points.log_weights, count)
            count *= 2
            # The last lattice is given the benefit of being twice as large as the one it tests.
            if count >= fewest and error < self._tolerance * (1 + (count == _MOST_POINTS)):
                return points, error
        raise ValueError(
            f"The posterior is too irregular to integrate: {count:,} points leave an error of "
            f"{error:.1g} in its probabilities. Give more groups, or use a sampler. {_DISAGREEMENT}"
        )


def heavy_tailed(levels: Floats) -> Pair:
    """Return quantiles like a t's of unit scale, and the log of their slope, less a constant.

    They are of Tukey's λ distribution, for which both are in closed form.
    """
    quantiles = (levels**_LAMBDA - (1 - levels) ** _LAMBDA) / (2.2 * _LAMBDA)
    return quantiles, np.log(levels ** (_LAMBDA - 1) + (1 - levels) ** (_LAMBDA - 1))


def lattice_error(quantities: Floats, log_weights: Floats, count: int, blur: float = 0.25) -> float:
    """Return how far any probability moves from the first ``count`` points to all of them.

    There is a column for each quantity. Its bounds are blurred by a part of its standard
    deviation: about a quarter in a `log_spline`, and more in a mixture of t distributions.
    """
    bounds = _quantiles(quantities, log_weights, _PROBED_LEVELS)
    # The widths are zero if one point holds most of the weight.
    widths = blur * (bounds[3] - bounds[1]) / 2 + 1e-100
    shift = special.softmax(log_weights)
    shift[:count] -= special.softmax(log_weights[:count])
    return np.abs([shift @ special.ndtr((each - quantities) / widths) for each in bounds]).max()


def log_spline(values: Floats, log_weights: Floats) -> tuple[LogDensity, Floats]:
    """Return the natural cubic spline that best fits these values as a log density, and its knots.

    The knots are at their quantiles. Beyond the last it is straight, as the log density of the log
    of a variance comes to be.
    """
    # Imported with the package, it would make that a tenth slower.
    from scipy.interpolate import CubicSpline

    knots = np.unique(_quantiles(values, log_weights, _KNOT_LEVELS))
    width = np.ptp(knots)
    # The spline is a sum of these, each of which is one at its own knot and zero at the rest.
    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")

    tail = width * np.array([0.3, 1.5, 8])
    t, spacing = fixed_rule(np.r_[knots[0] - tail[::-1], knots, knots[-1] + tail])
    basis = _straight_beyond(cardinal, t)

    # The likelihood is greatest where each function of the basis has the mean that is wanted.
    # Newton's method finds that from a broad peak, in steps that raise no value by over one.
    wanted = special.softmax(log_weights) @ _straight_beyond(cardinal, values)
    heights = -np.hypot(1, 10 * (knots - np.median(knots)) / width) - np.log(width / 10)
    for _ in range(200):
        logs = basis @ heights
        masses = np.exp(logs) * spacing
        step = np.linalg.solve(basis.T * masses @ basis, wanted - masses @ basis)
        heights += step / max((basis @ step / (1 + (-logs - 15).clip(0))).max(), 1)
        if np.abs(step).max() < 1e-6:
            break
    return partial(_straight_beyond, CubicSpline(knots, heights, bc_type="natural")), knots


def _straight_beyond(spline: Any, t: Floats) -> Floats:
    """Evaluate a spline, continued beyond its last knots by its tangents there."""
    nearest = t.clip(spline.x[0], spline.x[-1])
    return spline(nearest) + (spline(nearest, 1).T * (t - nearest).T).T


def _quantiles(values: Floats, log_weights: Floats, levels: Any) -> Floats:
    weights = special.softmax(log_weights)
    return np.quantile(values, levels, axis=0, weights=weights, method="inverted_cdf")
