"""Nodes and weights that average over a model's variance ratios.

The posterior mean of f is ∫ f(θ) p(θ | y) dθ, which a grid takes as Σ wⱼ f(θⱼ) (Chapter 12). It has
one node if there is no ratio, a line of them for one, and a lattice or weighted points for more.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import special

from exactbayes._inputs.arrays import Floats, Pair, unwarned
from exactbayes._integrate.quadrature import TOLERANCE, LogDensity, Table

# A posterior whose log density is read from a table leaves out the first of these masses, and so
# gives six digits of the second.
OMITTED = 1e-15
TABULATED = 1e-9
# Between these a ratio is a normal float, and its square root passes the reach of SINH.
_RANGE = (-700, 440)
# The distances beyond a table's ends at which `_extent` looks.
_LADDER = 1.3 ** np.arange(26)


class Grid:
    """A row of log ratios for each node, with its weight, in any order.

    ``accuracy`` is the least probability that averages over it resolve. A grid that has a `deeper`
    one resolves them all, by leaving to that one whatever is under its own ``floor``. A model that
    fixes its parameters in another form than log ratios gives those too, as ``points``. ``middle``
    is the position of the node that is nearest to their mean.
    """

    floor = 0.0
    _remake: Callable[..., "Grid"]

    def __init__(
        self,
        nodes: Floats,
        log_weights: Floats,
        accuracy: float = 0.0,
        points: Floats | None = None,
    ) -> None:
        self.nodes = nodes
        self.points = nodes if points is None else points
        self.accuracy = accuracy
        self.log_weights = log_weights - np.logaddexp.reduce(log_weights)
        self.weights = np.exp(self.log_weights)
        self.middle = int(np.square(nodes - self.weights @ nodes).sum(axis=1).argmin())

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def deeper(self) -> "Grid":
        """The same grid with nothing left out, which only one that has a ``floor`` can give."""
        return self._remake(omitted=0)

    def quantiles(self, values: Floats, levels: Floats) -> Floats:
        """Return quantiles of a function of the nodes, to about their spacing."""
        order = values.argsort()
        return values[order[self.weights[order[:-1]].cumsum().searchsorted(levels)]]

    def average(self, values: Floats, growth: int = 0) -> Floats:
        """Average over the last axis, for values that come to grow like a ratio to this power."""
        return values @ self.weights


POINT = Grid(np.empty((1, 0)), np.zeros(1))


class LineGrid(Grid):
    """A lattice for one ratio θ, on which sums of smooth functions are all but exact.

    ``table`` is the integral of the density of u = log θ, which falls like exp(-tail_index u) far
    out. The points are even in x = log(1 + size θ), in which no peak is narrower than that of
    log Gamma(shape). The grid leaves out the mass ``omitted``.
    """

    def __init__(
        self,
        log_density: LogDensity,
        table: Table,
        tail_index: float,
        shape: float,
        size: float,
        *,
        omitted: float = 1e-22,
    ) -> None:
        self._remake = partial(LineGrid, log_density, table, tail_index, shape, size)
        self._tail_index = tail_index
        self._step = step_for(max(shape, tail_index))
        ends = _extent(log_density, table, np.log(omitted) if omitted else -750)
        low, high = np.log1p(size * np.exp(ends))
        x, spacing = lattice(low, high, self._step, depth=max(-np.log(low) - 33, 12))
        u = np.log(np.expm1(x) / size)
        log_weights = log_density(u) + np.log(spacing / -np.expm1(-x))
        # Past the last node the sum is geometric.
        log_weights[-1] -= np.log(-np.expm1(-tail_index * self._step))
        super().__init__(u[:, None], log_weights)
        self.floor = 1e6 * omitted

    def average(self, values: Floats, growth: int = 0) -> Floats:
        decay = self._tail_index
        if decay <= growth:
            return np.full(values.shape[:-1], np.inf)
        # The last weight holds a geometric sum, whose ratio changes if the values grow.
        remainder = np.expm1(-decay * self._step) / np.expm1((growth - decay) * self._step) - 1
        return values @ self.weights + self.weights[-1] * values[..., -1] * remainder


class PanelGrid(Grid):
    """The points of adaptive panels in u, for a density that may jump or have a narrow peak.

    Below ``log_detectable`` the ratio is too small to tell from zero. The rest is as in `LineGrid`.
    """

    @unwarned
    def __init__(
        self,
        log_density: LogDensity,
        table: Table,
        log_detectable: float,
        *,
        omitted: float = 1e-22,
    ) -> None:
        self._remake = partial(PanelGrid, log_density, table, log_detectable)
        depth = omitted / TOLERANCE or 1e-290
        high = _extent(log_density, table, np.log(depth * TOLERANCE))[1]
        edges = np.append(table.edges, np.arange(log_detectable - 9, high, 3))
        finer = Table(log_density, edges, (1e-6, depth), limits=(-np.inf, _RANGE[1]))
        u, weights = finer.nodes()
        kept = weights > 1e-8 * omitted
        super().__init__(u[kept, None], np.log(weights[kept]))
        self.floor = 1e6 * omitted


def lattice(low: float, high: float, step: float, depth: float = 3.2) -> Pair:
    """Return points from low to high, and their spacing, for a function negligible at both ends.

    It need not be negligible within a step of zero. The points then close up towards zero: equally
    spaced in their logarithm for about ``depth``, and then ever more thinly, for 27 more.
    """
    if low > step:
        x = np.arange(low, high + step, step)
        return x, np.full(len(x), step)
    s = np.arange(-depth - 3.3, high / (4 * step) + 0.25, 0.25)
    stretch = np.exp(-s - depth)
    x = 4 * step * np.logaddexp(0, s - stretch)
    return x, step * special.expit(s - stretch) * (1 + stretch)


def step_for(shape: float) -> float:
    """Return a step that sums the density of log Gamma(shape) to about 13 digits."""
    return 0.7 / np.sqrt(shape + 12)


@unwarned
def _extent(log_density: LogDensity, table: Table, log_least: float) -> Floats:
    """Return the range of u outside which the density is everywhere below this."""
    edges = table.edges
    inside = np.linspace(edges[:-1], edges[1:], 4)[1:3].ravel()
    u = np.unique(np.clip([*edges, *inside, *edges[0] - _LADDER, *edges[-1] + _LADDER], *_RANGE))
    above = np.flatnonzero(log_density(u) - table.log_total > log_least)
    return u.take([above[0] - 1, above[-1] + 1], mode="clip")
