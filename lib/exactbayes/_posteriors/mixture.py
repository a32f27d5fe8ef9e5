"""The posterior of any quantity of a linear model, as an average over a grid of ratios.

Given the ratios a variance is inverse chi-squared, and whatever is linear is Student's t. So with
weights wⱼ the density is Σ wⱼ p(x | ratios at node j), as Chapter 12 derives. For one quantity that
sum is tabulated, after which no method depends on the size of the grid.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exactbayes._inputs.arrays import Booleans, Floats, in_pieces
from exactbayes._inputs.columns import shared_index
from exactbayes._integrate.coordinates import EXP, SINH
from exactbayes._integrate.grid import Grid
from exactbayes._integrate.quadrature import LogDensity
from exactbayes._posteriors.display import About, Posteriors, changed
from exactbayes._posteriors.distribution import Distribution
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.posterior import Posterior, TransformedPosterior
from exactbayes._posteriors.students import (
    Components,
    FarTails,
    StudentMixtures,
    StudentT,
    log_sum,
)
from exactbayes._posteriors.transformed import Monotone, Transformed

# The components at these quantiles of a grid each get a panel edge, so that no peak is missed.
_TAILS = np.array([1e-12, 1e-8, 1e-5, 1e-3, 0.02, 0.1, 0.3])
_LEVELS = np.concatenate([_TAILS, [0.5], 1 - _TAILS])
STUDENT_EDGES = np.array([-9, -5, -3.2, -2.4, -1.5, 0, 1.5, 2.4, 3.2, 5, 9])
_VARIANCE_EDGES = np.array([-10, -6, -3, 3, 7, 12, 24])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Mixture(FarTails, Numerical):
    """One average over a grid, which ``remake`` makes again on another."""

    grid: Grid
    remake: Callable[[Grid], Posterior]

    @cached_property
    def _remade(self) -> Posterior:
        return self.remake(self.grid.deeper)

    def _deeper(self, far: Booleans) -> Posterior:
        return self._remade


class Mixtures(Posteriors):
    """Named quantities, such as coefficients, whose table is made for all of them at once."""

    def __init__(
        self,
        names: Sequence[Hashable],
        grid: Grid,
        components: Components,
        about: About | None = None,
        prefix: str = "",
    ) -> None:
        makers = {
            name: partial(student_mixture, f"{prefix}{name}", grid, components, position)
            for position, name in enumerate(names)
        }
        super().__init__(makers, about)
        self._at_positions = partial(StudentMixtures, grid, components)

    def _quantiles(self, count: int, levels: Floats) -> Floats:
        return self._at_positions(np.arange(count)).ppf(levels[:, None]).T


class Predictions(Distribution, Sequence[Any]):
    """One posterior for each of several points, in the order given.

    Each method takes one number, or one for each point, and returns one value for each point. So
    `interval` gives the two edges of a band, which holds its mass at each point and not at all
    points together. Indexing gives the full `Posterior` at one point. To undo a transformation of
    the response, use `transform`. If the points came with an index, `summary` keeps it.

    Examples
    --------
    >>> import exactbayes as eb
    >>> cars = eb.load("cars")
    >>> line = eb.regression(cars.dist, cars.speed).line([10, 15, 20])
    >>> low, high = line.interval(0.95)
    >>> low.round(1), high.round(1)
    (array([15.5, 37. , 55.2]), array([28. , 45.8, 66.9]))
    >>> print(f"{line[2].sf(60):.2f}")
    0.64
    """

    _dimensions = 1

    def __init__(
        self,
        name: str,
        count: int,
        grid: Grid,
        components: Components,
        describe: Callable[[Any], About],
        index: pd.Index | None,
    ) -> None:
        self.name = name
        self._mixtures = StudentMixtures(grid, components, np.arange(count))
        self._functions: tuple[Monotone, ...] = ()
        self._describe = describe
        self._index = index

    @property
    def about(self) -> About:  # type: ignore[override]
        """The model, prior and rows, with a note if any of these points lie outside the data."""
        return self._describe(self._mixtures.positions)

    @property
    def accuracy(self) -> float:  # type: ignore[override]
        """The absolute accuracy of `cdf` and `sf`, or 0 if even far tails keep their digits."""
        return self._law.accuracy

    def __len__(self) -> int:
        return len(self._mixtures.positions)

    def __getitem__(self, position: Any) -> Any:
        mixtures = self._mixtures
        positions = np.atleast_1d(mixtures.positions[position])
        chosen = changed(self, _mixtures=replace(mixtures, positions=positions))
        if np.ndim(position) or isinstance(position, slice):
            return chosen
        point = student_mixture(self.name, mixtures.grid, mixtures.components, positions.item())
        transformed = reduce(partial(TransformedPosterior, self.name), self._functions, point)
        return transformed.described(chosen.about)

    def transform(self, function: Callable, name: str | None = None) -> "Predictions":
        """Return the posteriors of a function of each point's value, as `Posterior.transform` does.

        Examples
        --------
        >>> import numpy as np
        >>> import exactbayes as eb
        >>> fit = eb.fit("sqrt(dist) ~ speed", eb.load("cars"))
        >>> fit.predictive([10, 20]).transform(np.square).median().round(1)
        array([20.3, 59.7])
        """
        # The function is examined once, at the first point that is not known exactly.
        point = self[np.argmax(self._mixtures.std() != 0)].transform(function, name)
        return changed(self, name=point.name, _functions=(*self._functions, point.function))

    def mean(self) -> Floats:
        """Return the means, which are ``inf`` if the tails are too heavy for one."""
        return np.array([p.mean() for p in self]) if self._functions else self._mixtures.mean()

    def std(self) -> Floats:
        """Return the standard deviations."""
        return np.array([p.std() for p in self]) if self._functions else self._mixtures.std()

    @property
    def _law(self) -> Distribution:
        return reduce(partial(Transformed, self.name), self._functions, self._mixtures)  # type: ignore[arg-type]

    def _logpdf(self, x: Floats) -> Floats:
        return self._law._logpdf(x)

    def _tail(self, x: Floats, side: int) -> Floats:
        return self._law._tail(x, side)

    def _quantile(self, q: Floats, side: int) -> Floats:
        return self._law._quantile(q, side)

    def _arranged(self, values: Floats) -> tuple[Floats, tuple[int, ...]]:
        return self._mixtures._arranged(values)

    def _evaluate(self, method: Callable, values: ArrayLike, *side: int) -> Any:
        if isinstance(values, pd.Series) and self._index is not None:
            own = self._rows()
            # Other labels say nothing of the order, but the same labels do.
            if len(values) == len(own) and values.index.isin(own).all():
                shared_index([("the points", own.to_series()), ("the values", values)])
        return super()._evaluate(method, values, *side)

    def _rows(self) -> pd.Index:
        if self._index is None:
            return pd.RangeIndex(len(self))
        return self._index[self._mixtures.positions]

    def _summarise(self, count: int, mass: float) -> pd.DataFrame:
        return super()._summarise(count, mass).set_axis(self._rows()[:count])

    def _quantiles(self, count: int, levels: Floats) -> Floats:
        return self[:count].ppf(levels[:, None]).T


def student_mixture(name: str, grid: Grid, components: Components, position: int = 0) -> Posterior:
    """Return the posterior of the one quantity at this position."""
    each = components(grid, np.array([position]))
    origin = each.origin.item()
    unit = each.unit.item()
    if not unit:
        raise ValueError(
            f"Without an intercept, {name} is exactly zero here, and has no distribution."
        )
    if len(grid) == 1:
        return StudentT(name, each.df, origin, unit)
    peaks = np.arcsinh(grid.quantiles(each.loc[0], _LEVELS))
    # An effect is zero when its ratio is, which puts a cusp in its density there.
    cusp = np.arcsinh(each.loc[:, 0])
    return Mixture(
        name,
        partial(by_column, each.log_density_of_u, len(grid)),
        np.concatenate([STUDENT_EDGES, peaks[np.abs(peaks) > 2], cusp]),
        SINH,
        loc=origin,
        scale=unit,
        tail_index=each.tail_index.item(),
        moments=(each.mean().item(), each.std().item()),
        accuracy=grid.accuracy,
        grid=grid,
        remake=partial(student_mixture, name, components=components, position=position),
    )


def variance_mixture(
    name: str, grid: Grid, scales: Callable[[Grid], Floats], df: float, weight: float
) -> Posterior:
    """Return the posterior of a multiple of a variance, which at each node is s² df / χ²."""
    s = scales(grid)
    unit = float(s[grid.middle])
    logs = 2 * np.log(s / unit)
    width = np.sqrt(2 / df)
    # Peaks within three standard deviations of one another share an edge.
    peaks = (grid.quantiles(logs, _LEVELS) / (3 * width)).round() * (3 * width)
    return Mixture(
        name,
        partial(by_column, partial(_log_variances, grid, logs, df), len(grid)),
        np.concatenate([peaks, width * _VARIANCE_EDGES]),
        EXP,
        scale=float(weight) * unit * unit,
        tail_index=df / 2,
        accuracy=grid.accuracy,
        grid=grid,
        remake=partial(variance_mixture, name, scales=scales, df=df, weight=weight),
    )


def log_chi_squared(z: Floats, df: float) -> Floats:
    """Return the log density of z = log(χ²/df), less its greatest value."""
    # expm1 is much slower than exp, and the digits that it saves matter only when df is large.
    return df / 2 * (z - (np.expm1(z) if df > 2000 else np.exp(z) - 1))


def by_column(log_density: LogDensity, terms: int, u: Any) -> Floats:
    """Call a sum of many terms with a column of points, few enough at a time to bound memory."""
    return in_pieces(log_density, u.reshape(-1, 1), 4 * terms).reshape(u.shape)


def _log_variances(grid: Grid, logs: Any, df: float, v: Floats) -> Floats:
    return log_sum(grid.log_weights + log_chi_squared(logs - v, df))
