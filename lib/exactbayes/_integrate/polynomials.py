"""Smooth functions of one or two variables, held as polynomials on panels.

On each panel f(x) ≈ Σ cₖ Tₖ(x), the Chebyshev polynomial through 17 points. A log density that is
costly to evaluate is tabulated once in this way (Chapters 17 and 18). It is far smoother than the
density itself, so a few panels serve however sharp the peak is.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from exactbayes._inputs.arrays import Booleans, Floats, Pair, in_pieces
from exactbayes._integrate.quadrature import LogDensity, QuadratureError

ORDER = 17
_POINTS = chebyshev.chebpts2(ORDER)
_FRACTIONS = (_POINTS + 1) / 2
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_POINTS, ORDER - 1))
# Values at the points of a panel of width one, times DERIVATIVE, give the slopes there.
DERIVATIVE = 2 * chebyshev.chebval(_POINTS, chebyshev.chebder(_TO_COEFFICIENTS))
_GAUSS_POINTS, _GAUSS_WEIGHTS = legendre.leggauss(18)
# So few points are not worth condensing.
_FEW = 60
# For `TabulatedLog`: its error, how far below its peak it is followed, and its tails' least slope.
_TOLERANCE = 2e-8
_DEEPEST_VALLEY = 60
_LEAST_FALL = 0.25


def panel_points(edges: Any) -> Floats:
    """Return the Chebyshev points of each panel between these edges, along a last axis."""
    return edges[..., :-1, None] * (1 - _FRACTIONS) + edges[..., 1:, None] * _FRACTIONS


def even_edges(low: float, high: float, widest: float) -> Floats:
    """Return the edges of the fewest equal panels that are no wider than this."""
    return np.linspace(low, high, int((high - low) / widest) + 2)


def fixed_rule(edges: Floats) -> Pair:
    """Return Gauss's points on these panels and their weights, which many integrals can share."""
    halves = np.diff(edges)[:, None] / 2
    points = edges[:-1, None] + halves * (_GAUSS_POINTS + 1)
    return points.ravel(), (halves * _GAUSS_WEIGHTS).ravel()


def roughness(values: Floats, axis: int = -1) -> Floats:
    """Estimate the error of interpolating along an axis, from the last two coefficients."""
    return np.abs(np.moveaxis(values, axis, -1) @ _TO_COEFFICIENTS[-2:].T).sum(axis=-1)


def halved(edges: Floats, which: Booleans) -> Floats:
    """Return the edges with the marked panels cut in two."""
    return np.union1d(edges, (edges[:-1] + edges[1:])[which] / 2)


def refine(
    in_cells: Callable[..., Any],
    edges: Sequence[Floats],
    finer: Callable[[Any, Floats], Sequence[Floats]],
    *,
    most_cells: float = 600,
    fault: str = "The density is too rough to tabulate.",
) -> tuple[Any, Floats]:
    """Tabulate a function on a line or a plane until ``finer`` adds no edge, and return the table.

    ``edges`` has an array for each axis. ``in_cells`` is given, for each axis, a row of points for
    each new cell, and returns an array for each of those cells. The table holds those arrays by
    panel. ``finer(edges, table)`` halves the panels that are rough, and adds any that are missing.
    """
    known: dict[Any, Floats] = {}
    while True:
        panels = [list(pairwise(axis)) for axis in edges]
        cells = list(product(*panels))
        if len(cells) > most_cells:
            raise QuadratureError(fault)
        new = [cell for cell in cells if cell not in known]
        # A cell's two edges on an axis make one panel.
        points = panel_points(np.swapaxes(new, 0, 1))[:, :, 0]
        known.update(zip(new, in_cells(*points), strict=True))
        values = np.array([known[cell] for cell in cells])
        table = values.reshape(*map(len, panels), *values.shape[1:])
        refined = finer(edges, table)
        if all(map(np.array_equal, refined, edges)):
            return edges, table
        edges = refined


def condensed(x: Floats) -> Pair:
    """Return few points, and the matrix that takes weights on x to weights on them.

    Σ weight f(x) is the same to rounding, if f is as smooth as 1/(eˣ + a constant).
    """
    if len(x) <= _FEW:
        return x, np.eye(len(x))
    edges = even_edges(x.min(), x.max() + 0.01, 1.5)
    return panel_points(edges).ravel(), interpolation(edges, x)


def interpolation(edges: Floats, x: Floats) -> Floats:
    """Return the matrix that takes values at every panel's points to values at x.

    The function is constant beyond the edges.
    """
    position = np.interp(x.ravel(), edges, np.arange(len(edges)))
    panel = np.minimum(position.astype(int), len(edges) - 2)
    basis = chebyshev.chebvander(2 * (position - panel) - 1, ORDER - 1)
    matrix = np.zeros((x.size, len(edges) - 1, ORDER))
    matrix[np.arange(x.size), panel] = basis @ _TO_COEFFICIENTS
    return matrix.reshape(*x.shape, ORDER * (len(edges) - 1))


class Patches(NamedTuple):
    """A function of two variables, from its values at (panel, point, panel, point)."""

    edges: Sequence[Floats]
    values: Floats

    def on_lattice(self, first: Floats, second: Floats) -> Floats:
        """Return the function at every pair of a first and a second coordinate."""
        return self.along_second(first) @ interpolation(self.edges[1], second).T

    def along_second(self, first: Floats) -> Floats:
        """Return, for each first coordinate, the values at the second axis's own points."""
        rows = interpolation(self.edges[0], first)
        return rows @ self.values.reshape(rows.shape[1], -1)

    def __call__(self, first: Floats, second: Floats) -> Floats:
        """Return the function at scattered points, few enough at a time to stay in the cache."""
        return in_pieces(self._at, np.column_stack([first, second]), 200)

    def _at(self, points: Floats) -> Floats:
        first, second = points.T
        return np.vecdot(self.along_second(first), interpolation(self.edges[1], second))


class TabulatedLog:
    """A log density tabulated between the outer edges, and continued in straight lines beyond.

    A panel is halved until its error is small beside the root of the probability that it holds.
    """

    def __init__(self, log_density: LogDensity, edges: Floats) -> None:
        (self.edges,), logs = refine(
            lambda points: log_density(points.ravel()).reshape(points.shape), [edges], self._finer
        )
        logs = self._levelled(logs)
        self._logs = logs.ravel()
        # Each line has the slope between an outer edge and the fifth point inside it.
        reach = _FRACTIONS[4] * np.diff(self.edges)[[0, -1]]
        falls = (logs[[0, -1], [4, -5]] - logs[[0, -1], [0, -1]]) / reach
        self._falls = np.maximum(falls, _LEAST_FALL)

    def __call__(self, u: Floats) -> Floats:
        beyond = (u[..., None] - self.edges[[0, -1]]) * [-1, 1]
        return interpolation(self.edges, u) @ self._logs - np.maximum(beyond, 0) @ self._falls

    def _levelled(self, logs: Floats) -> Floats:
        return np.maximum(logs - logs.max(), -_DEEPEST_VALLEY)

    def _finer(self, axes: Sequence[Floats], logs: Floats) -> list[Floats]:
        logs = self._levelled(logs)
        widths = np.diff(axes[0])
        mass = widths * np.exp(logs.max(axis=1))
        mass /= mass.sum()
        # A tail is kept to its own scale, but a sliver at a corner needs only its mass.
        breadth = np.minimum(1000 * widths / widths.sum(), 1)
        errors = roughness(logs) * np.maximum(np.sqrt(mass * breadth), mass)
        return [halved(axes[0], errors > _TOLERANCE)]
