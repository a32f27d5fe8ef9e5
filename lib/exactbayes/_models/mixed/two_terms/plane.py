"""The joint posterior of two ratios, tabulated wherever in the plane it has any mass (Chapter 18).

With D = log det V + log det X'V⁻¹X, the restricted likelihood is exp(-D/2) S^(-df/2). Its reference
prior is √det T, where T[j, k] = -∂²D/∂θj∂θk - (∂D/∂θj)(∂D/∂θk)/df (Berger, De Oliveira and Sansó
2001). D is tabulated as a polynomial on each cell, which is differentiated exactly.
"""

from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import special

from exactbayes._inputs.arrays import EPSILON, Booleans, Floats, Interval, Pair
from exactbayes._integrate.grid import TABULATED, Grid, lattice
from exactbayes._integrate.polynomials import (
    DERIVATIVE,
    ORDER,
    Patches,
    even_edges,
    halved,
    refine,
    roughness,
)
from exactbayes._models.mixed.two_terms.least_squares import Absorbed, Columns, regress

# Beyond this coordinate rounding would show, and the density has long been a power of θ.
FURTHEST = 50.0
# A panel this narrow holds all but the sharpest features.
NARROW = 3.6
_LEAST_WIDTH = 0.4
_TOLERANCE = 2e-7
_SCAN_POINTS = 41
# A lattice must resolve the density wherever its log is within this of the peak.
_BULK_DEPTH = 8
# Draws come from rectangles that divide each side of the box into this many parts.
_DIVISIONS = 200


class Plane:
    """The log density of (x₁, x₂), and log(S/df), as polynomials on a table of cells.

    The cells start at zero and reach past a ``rough`` estimate, beyond which there is no further
    peak. They are added to until the log density has fallen by ``depth``, and halved until it is
    right wherever it matters. ``box`` holds the lower and the upper corner of that region. With
    several responses, S is their mean.
    """

    def __init__(self, columns: Columns, rough: Floats, depth: float = 40.0) -> None:
        self.design = columns.design
        self._columns = columns
        self._depth = depth
        # Far out the density falls like exp(-decay · x) in each coordinate.
        self._decay = self.design.ranks / 2
        self._absorbed: dict[Interval, Absorbed] = {}
        # Each round of `_finer` sets the tables, the box and the peak, and the last round's stand.
        first_edges = [even_edges(0, end, NARROW) for end in rough]
        self.edges, _ = refine(partial(map, self._cell), first_edges, self._finer)
        # The first term absorbed at the table's own x₁, which least squares can use again.
        kept = [self._absorbed[panel] for panel in pairwise(self.edges[0])]
        self.absorbed = Absorbed(*map(np.concatenate, zip(*kept, strict=True)))
        del self._absorbed

    def log_density(self, x1: Floats, x2: Floats) -> Floats:
        """Return the log density at scattered points, less its greatest value."""
        return self._log_density(x1, x2) - self._fall(x1, 0) - self._fall(x2, 1) - self._peak

    def holds(self, x1: Floats, x2: Floats) -> Booleans:
        """Say which points lie in the box."""
        (low1, low2), (high1, high2) = self.box
        return (x1 >= low1) & (x1 <= high1) & (x2 >= low2) & (x2 <= high2)

    @cached_property
    def steps(self) -> Floats:
        """The spacing in each coordinate at which a sum over a lattice equals the integral."""
        low, high = self._survey(_BULK_DEPTH)[0]
        axes = np.linspace(low, high, _SCAN_POINTS).T
        logs = self._on_lattice(*axes)
        log_s2 = self.log_s2.on_lattice(*axes)
        steps = []
        # Each turn works down the first axis, and then transposes.
        for width in high - low:
            # The peak is sharper when σ² is given, as in effect it is in some averages.
            sharpening = self.design.df / 8 * (log_s2[2:] - log_s2[:-2]) ** 2
            differences = np.abs(np.diff(logs, 2, axis=0)) + sharpening
            in_bulk = logs[1:-1] > self._peak - _BULK_DEPTH
            curvature = differences[in_bulk].max(initial=0) / (width / (_SCAN_POINTS - 1)) ** 2
            # A step of 0.85 standard deviations sums a normal curve to about 12 digits.
            steps.append(min(0.85 / np.sqrt(curvature + 3), width / 6))
            logs = logs.T
            log_s2 = log_s2.T
        return np.array(steps)

    @cached_property
    def grid(self) -> Grid:
        """A lattice of points in order of x₁, whose log ratios are in the formula's order."""
        (x1, steps1), (x2, steps2) = map(lattice, *self.box, self.steps)
        logs = self._on_lattice(x1, x2) + np.log(np.outer(steps1, steps2))
        row, column = np.nonzero(self._matters(x1, x2, logs))
        x = np.array([x1[row], x2[column]])
        log_ratios = np.log(self.design.coordinates.ratios(*x)[self.design.order])
        return Grid(log_ratios.T, logs[row, column], TABULATED, np.minimum(x.T, FURTHEST))

    def draw(self, size: int, rng: Generator) -> Floats:
        """Return points (x₁, x₂), drawn by rejection from all but 1e-9 of the mass."""
        low, high = self._survey(21)[0]
        logs = self._on_lattice(*np.linspace(low, high, _DIVISIONS + 1).T) - self._peak
        # Inside a small rectangle the density can lie a little above its highest corner.
        ceilings = sliding_window_view(logs, (2, 2)).max(axis=(2, 3)).ravel() + 0.2
        kept = np.empty((0, 2))
        while len(kept) < size:
            chosen = rng.choice(len(ceilings), 2 * size, p=special.softmax(ceilings))
            places = np.transpose(np.divmod(chosen, _DIVISIONS)) + rng.random((2 * size, 2))
            x = low + (high - low) * places / _DIVISIONS
            heights = ceilings[chosen] - rng.exponential(size=len(x))
            kept = np.concatenate([kept, x[heights < self.log_density(*x.T)]])
        return kept[:size]

    def _matters(self, x1: Floats, x2: Floats, log_weights: Floats) -> Booleans:
        """Say which points of a lattice to keep."""
        return log_weights > np.logaddexp.reduce(log_weights, axis=None) - self._depth - 2

    def _cell(self, x1: Floats, x2: Floats) -> Floats:
        """Return on a cell the log density, log(S/df), and the error from each direction."""
        panel = x1[0], x1[-1]
        if panel not in self._absorbed:
            self._absorbed[panel] = self._columns.absorbed(x1)
        absorbed = self._absorbed[panel]
        # D is log det V₁, which depends on x₁ alone, plus the rest.
        rest, products = absorbed.products(x2)
        factor, _, squares = regress(products)
        rest -= 2 * np.log(np.linalg.diagonal(factor)).sum(axis=-1)
        # The worst factor by which rounding in X'V⁻¹X is magnified.
        condition = (np.linalg.diagonal(products[..., :-1, :])[..., None] * factor**2).max()
        log_prior, errors = self._log_prior(x1, x2, absorbed.log_det, rest, condition)
        log_s2 = np.log(squares.mean(axis=2) / self.design.df)
        logs = -(absorbed.log_det[:, None] + rest + self.design.df * log_s2) / 2
        errors += [roughness(logs, 0).max(), roughness(logs, 1).max()]
        return np.array(np.broadcast_arrays(log_prior + logs, log_s2, *errors))

    def _finer(self, edges: Pair, cells: Floats) -> list[Floats]:
        """Take up a table of cells, and return the edges that the next should have."""
        logs, log_s2, *errors = cells.transpose(2, 0, 3, 1, 4)
        self._log_density = Patches(edges, logs)
        self.log_s2 = Patches(edges, log_s2)
        self.box, self._peak, heights = self._survey(self._depth)
        # A cell far below the peak may be less exact, by the cube root of its density.
        importance = np.exp(np.minimum(heights - self._peak, 0) / 3)
        return [
            self._next_edges(edges[j], errors[j][:, 0, :, 0] * importance > _TOLERANCE, j)
            for j in range(2)
        ]

    def _log_prior(
        self, x1: Floats, x2: Floats, log_det_v1: Floats, rest: Floats, condition: float
    ) -> Pair:
        """Return the log prior density on a cell, and its error from each direction.

        The prior is that of (x₁, x₂), in which x₁ runs down a cell and x₂ across it. D is
        ``log_det_v1`` plus ``rest``. Errors that are only rounding are left out, since a narrower
        cell would make them worse.
        """
        df = self.design.df
        widths = np.ptp([x1, x2], axis=1)
        down = DERIVATIVE.T / widths[0]
        across = DERIVATIVE / widths[1]
        # Differences are taken first, and the parts kept apart, as a derivative magnifies rounding.
        rise_down = (log_det_v1 - log_det_v1[0])[:, None] + (rest - rest[0])
        rise_across = rest - rest[:, :1]
        d1 = down @ rise_down
        d2 = rise_across @ across

        # The terms beside the second derivatives undo the curvature of θ as a function of x.
        falling = self.design.coordinates.falling_share(x1)[:, None]
        t11 = d1 - down @ d1 + 2 * np.expm1(-x2) * falling * (1 - falling) * d2 - d1 * d1 / df
        t12 = falling * d2 - down @ d2 - d1 * d2 / df
        t22 = d2 - d2 @ across - d2 * d2 / df
        # Where the terms can hardly be told apart, rounding could make this negative.
        determinant = np.maximum(t11 * t22 - t12 * t12, EPSILON * np.abs(t11 * t22) + 1e-30)
        log_prior = np.log(determinant) / 2

        rounding = 20 * EPSILON * (np.abs(rest).max() + condition + np.array([log_det_v1.max(), 0]))
        errors = []
        for j, (rise, other) in enumerate([(rise_down, t22), (rise_across, t11)]):
            # How much an error in D is magnified in the log prior.
            gain = np.abs(other / determinant).max(axis=j) * (ORDER / widths[j]) ** 2
            from_d = gain * (roughness(rise, j) - rounding[j]).clip(0)
            from_prior = (roughness(log_prior, j) - gain * rounding[j]).clip(0)
            errors.append((from_d + from_prior).max())
        return log_prior, np.array(errors)

    def _survey(self, depth: float) -> tuple[Floats, float, Floats]:
        """Close in on the box within ``depth`` of the peak; give the height of each cell too."""
        edges = self._log_density.edges
        heights = self._log_density.values.max(axis=(1, 3))
        ends = np.array([side[-1] for side in edges])
        box = np.array([np.zeros(2), ends + (ends == FURTHEST) * depth / self._decay])
        # The box shrinks to what the scan finds, until that fills over half of each side.
        while True:
            axes = np.linspace(box[0], box[1], _SCAN_POINTS).T
            logs = self._on_lattice(*axes)
            cells = [side[1:-1].searchsorted(x) for side, x in zip(edges, axes, strict=True)]
            np.maximum.at(heights, np.ix_(*cells), logs)
            inside = np.argwhere(logs > logs.max() - depth)
            corners = np.clip([inside.min(axis=0) - 1, inside.max(axis=0) + 1], 0, _SCAN_POINTS - 1)
            box = axes[[0, 1], corners]
            if (np.diff(corners, axis=0) > _SCAN_POINTS / 2).all():
                return box, logs.max(), heights

    def _next_edges(self, edges: Floats, coarse: Booleans, j: int) -> Floats:
        """Halve the panels of coarse cells; if the box touches the end, add ever wider ones."""
        edges = halved(edges, coarse.any(axis=1 - j) & (np.diff(edges) > _LEAST_WIDTH))
        if self.box[1, j] < edges[-1] or edges[-1] == FURTHEST:
            return edges
        # Go as far as the power law needs, to fall from the highest point on that end to the depth.
        along = np.linspace(self.box[0], self.box[1], _SCAN_POINTS)
        along[:, j] = edges[-1]
        reach = (self.log_density(*along.T).max() + self._depth) / self._decay[j]
        if reach <= 0:
            return edges
        widths = NARROW * 2.0 ** np.arange(np.log2(1 + (reach + 1) / NARROW))
        return np.union1d(edges, np.minimum(edges[-1] + widths.cumsum(), FURTHEST))

    def _on_lattice(self, x1: Floats, x2: Floats) -> Floats:
        return self._log_density.on_lattice(x1, x2) - self._fall(x1, 0)[:, None] - self._fall(x2, 1)

    def _fall(self, x: Floats, j: int) -> Floats:
        """Return how far the log density falls, as a power law, beyond the end of the table."""
        return self._decay[j] * np.maximum(x - FURTHEST, 0)
