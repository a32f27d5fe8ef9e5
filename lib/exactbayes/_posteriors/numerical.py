"""Posteriors known by a log density, whose numbers come from quadrature (Chapter 2).

The quantity is x = loc + scale g(u), for a u that ranges over the whole line. One table of the
density of u gives its distribution function and its quantiles, and p(x) = p(u) / (scale g′(u)).
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from exactbayes._inputs.arrays import Floats, in_pieces, unwarned
from exactbayes._inputs.columns import require_representable
from exactbayes._integrate.coordinates import LINEAR, Coordinate, continued
from exactbayes._integrate.quadrature import WHOLE_LINE, LogDensity, Table
from exactbayes._posteriors.distribution import ABOVE, BELOW
from exactbayes._posteriors.posterior import Posterior

# The first table keeps its digits down to the tail _BULK; deeper ones are made when asked for.
_BULK = 1e-6
_DEPTHS = (_BULK, 1e-20, 1e-80, 1e-305)


@dataclass(frozen=True, repr=False, eq=False)
class Numerical(Posterior):
    """The law of ``loc + scale * coordinate.forward(u)``, given the log density of u.

    ``log_density`` need not be normalised, and takes an array of any shape. ``edges`` are first
    panel edges in u: a rough guess will do, but every peak must have an edge on its slopes.
    ``tail_index`` is the order of the first moment that is infinite, and ``moments`` may give the
    mean and standard deviation where they are known without quadrature. ``noise`` is the rounding
    in the log density, as a number or a function of u, and ``accuracy`` is the least probability
    that it resolves.
    """

    name: str
    log_density: LogDensity
    edges: Floats
    coordinate: Coordinate = LINEAR
    _: KW_ONLY
    loc: float = 0.0
    scale: float = 1.0
    tail_index: float = np.inf
    moments: Sequence[float] = ()
    noise: LogDensity | float = 0.0
    accuracy: float = 0.0

    def __post_init__(self) -> None:
        require_representable(self.name, self.loc, self.scale)

    @cached_property
    def table(self) -> Table:
        """The quadrature of the bulk, in u."""
        return Table(self.continued_log_density, self.edges, (_BULK, _BULK), self.noise)

    def mean(self) -> float:
        return float(self._moments[0]) if self.tail_index > 1 else super().mean()

    def std(self) -> float:
        return float(self._moments[1]) if self.tail_index > 2 else super().std()

    @cached_property
    @unwarned
    def _moments(self) -> Sequence[float]:
        """The mean and the standard deviation, as far as they exist.

        A heavy tail counts for far more than its probability. So the points come from a table of
        the density tilted by a power of g′, which grows as g does, and follows that tail out. A
        bounded quantity needs no tilt.
        """
        if self.moments:
            return self.moments
        g, _, log_jacobian, reach = self.coordinate
        power = 0 if g(np.inf) < np.inf else 1 + (self.tail_index > 2)
        (median,) = self.table.ppf(np.array([0.5]))

        def log_tilt(u: Floats) -> Floats:
            return power * np.logaddexp(0, log_jacobian(u) - log_jacobian(median))

        def log_tilted(u: Floats) -> Floats:
            return self.continued_log_density(u) + log_tilt(u)

        u, weights = Table(log_tilted, self.table.edges, (_BULK, _BULK), self.noise).nodes()
        u = u.clip(-reach, reach)
        weights = weights / np.exp(log_tilt(u))
        # A sum of correlations near ±1 would be rounded by more than their spread.
        deviations = g(u) - g(median)
        shift = np.average(deviations, weights=weights)
        variance = np.average((deviations - shift) ** 2, weights=weights)
        return self._to_x(median) + self.scale * shift, self.scale * np.sqrt(variance)

    def continued_log_density(self, u: Floats) -> Floats:
        """Return the log density of u, continued as a power law where x would overflow."""
        reach = self.coordinate.reach
        return continued(self.log_density, u, -reach, reach, reach / 2)

    def _to_x(self, u: Floats) -> Floats:
        return self.loc + self.scale * self.coordinate.forward(u)

    def _to_u(self, x: Floats) -> Floats:
        ends = self.coordinate.forward(np.array(WHOLE_LINE))
        return self.coordinate.inverse(np.clip((x - self.loc) / self.scale, *ends))

    def landmarks(self) -> Floats:
        below = self.table.cdf(self.table.edges)
        return self._to_x(
            self.table.edges[np.minimum(below, 1 - below) > max(self.accuracy, 1e-12)]
        )

    def _logpdf(self, x: Floats) -> Floats:
        low, high = self._to_x(np.array(WHOLE_LINE))
        inside = (x >= low) & (x <= high) & np.isfinite(x)
        # At an end of the range the density is its limit, which a distant u gives.
        u = np.nan_to_num(self._to_u(x[inside]), posinf=2000, neginf=-2000)
        logs = in_pieces(self.continued_log_density, u) - self.table.log_total if len(u) else u
        result = np.full(len(x), -np.inf)
        result[inside] = logs - self.coordinate.log_jacobian(u) - np.log(self.scale)
        return result

    def _tail(self, x: Floats, side: int) -> Floats:
        u = self._to_u(x)
        below = self.table.cdf(u)
        result = below if side == BELOW else 1 - below
        for reached, depth in pairwise(_DEPTHS):
            if reached > self.accuracy and (far := (result < reached) & np.isfinite(u)).any():
                table, share = self._tail_table(side, depth)
                result[far] = share * table.cdf(side * u[far])
        return result

    def _quantile(self, q: Floats, side: int) -> Floats:
        below, above = (q, 1 - q)[::side]
        u = self.table.ppf(below)
        for end, tail in ((BELOW, below), (ABOVE, above)):
            for reached, depth in pairwise(_DEPTHS):
                if (far := (tail < reached) & (tail > 0)).any():
                    table, share = self._tail_table(end, depth)
                    u[far] = end * table.ppf(tail[far] / share)
            u[tail == 0] = -end * np.inf
        return self._to_x(u)

    @cached_property
    def _tail_tables(self) -> dict[tuple[int, float], Table]:
        return {}

    def _tail_table(self, side: int, depth: float) -> tuple[Table, float]:
        """Return a table of one tail, mirrored if it is the upper, and that tail's probability."""
        if (side, depth) not in self._tail_tables:
            start = self.table.ppf(np.array([2 * _BULK, 1 - 2 * _BULK]))[::side][0]
            noise = self.noise
            self._tail_tables[side, depth] = Table(
                lambda u: self.continued_log_density(side * u),
                side * self.table.edges,
                (depth / _BULK, 1),
                (lambda u: noise(side * u)) if callable(noise) else noise,
                (-np.inf, side * start),
            )
        table = self._tail_tables[side, depth]
        return table, np.exp(table.log_total - self.table.log_total)
