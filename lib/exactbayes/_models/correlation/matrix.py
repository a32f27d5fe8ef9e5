"""The correlation of every pair of columns in a table, each by the density of Chapter 2.

Only z = artanh r and n are kept for a pair. A summary integrates all pairs of one size at once.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats, Integers, unwarned
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    as_columns,
    complete_rows,
    is_table,
    list_some,
    numbers,
    table_columns,
)
from exactbayes._integrate.quadrature import quantiles_of_rows
from exactbayes._models.correlation.density import (
    CorrelationPosterior,
    CorrelationPrior,
    correlation_prior,
    first_edges,
    log_likelihood,
    posterior_of,
)
from exactbayes._models.correlation.triangle import sample_z
from exactbayes._posteriors.display import About, Tabulated, rounded, summary_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COLUMNS = 1000
_MOST_NOTES = 3


@dataclass(frozen=True, repr=False, eq=False)
class CorrelationMatrix(Tabulated):
    """What `correlation_matrix` returns. ``matrix[a, b]`` is the posterior for two columns.

    Attributes
    ----------
    names : tuple of str
        The columns, in the table's order.
    problems : dict
        For each pair that has no posterior, the reason. Asking for such a pair raises it.
    """

    names: tuple[str, ...]
    problems: Mapping[tuple[str, str], str]
    _z: Floats
    _n: Floats
    _prior: CorrelationPrior
    about: About = field(kw_only=True)

    def __getitem__(self, pair: tuple[Any, Any]) -> CorrelationPosterior:
        wanted = [*map(str, pair)] if isinstance(pair, tuple) else []
        places = [j for j, name in enumerate(self.names) if name in wanted]
        if not len(wanted) == len(places) == 2:
            known = list_some([*map(repr, self.names)], 30)
            raise KeyError(
                f"Give two different columns of {known}, as in matrix[a, b], not {pair!r}."
            )
        i, j = places
        if problem := self.problems.get((self.names[i], self.names[j])):
            raise ValueError(problem)
        n = int(self._n[i, j])
        rows = self.about.rows_used + (self.about.rows_left_out or 0)
        about = About("Correlation of {} and {}".format(*pair), self.about.prior, n, rows - n)
        posterior = posterior_of(self._z[i, j], n, self._prior, "exact")
        return posterior.described(about)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return combinations(self.names, 2)

    def __len__(self) -> int:
        return comb(len(self.names), 2)

    def summary(self, mass: float = 0.95) -> pd.DataFrame:
        """Return each pair's n, r, median, equal-tailed interval and log Bayes factor, unrounded.

        A pair with no posterior has NaN, and so has the Bayes factor under an improper prior.
        """
        return self._summarise(len(self), mass)

    def plot(self, ax: "Axes | None" = None, mass: float = 0.95) -> "Axes":
        """Draw the medians as a triangle of colours.

        Each cell shows its median and interval, or its median alone, as room allows. A colour bar
        stands in for numbers that do not fit, so use a larger figure to see more. Long names are
        shortened in the middle.
        """
        from exactbayes._posteriors.drawing import draw_matrix

        return draw_matrix(self.names, self.summary(mass).iloc[:, 2:5].to_numpy(), ax)

    def _summarise(self, count: int, mass: float) -> pd.DataFrame:
        levels, headings = summary_levels(mass)
        first, second = np.array(np.triu_indices(len(self.names), 1))[:, :count]
        z = self._z[first, second]
        n = self._n[first, second]
        summarise = _one_by_one if self._prior.own or levels.min() < 1e-4 else _together
        found = np.full((len(z), 4), np.nan)
        usable = ~np.isnan(z)
        for size in np.unique(n[usable]):
            batch = usable & (n == size)
            found[batch] = summarise(self._prior, levels, size, z[batch])
        index = pd.MultiIndex([self.names] * 2, [first, second], names=["first", "second"])
        columns = dict(zip([*headings, "log Bayes factor"], found.T, strict=True))
        return pd.DataFrame({"n": n.astype(int), "r": np.tanh(z), **columns}, index)

    def _rows(self) -> range:
        return range(len(self))

    def _first_rows(self) -> pd.DataFrame:
        table = self._summarise(self._most_rows, 0.95).drop(columns="r")
        text = [
            [f"{n:.0f}", *rounded(quantiles), f"{factor:.2f}"]
            for n, *quantiles, factor in table.to_numpy().tolist()
        ]
        return pd.DataFrame(text, table.index.map(", ".join), table.columns).replace("nan", "")


def correlation_matrix(
    table: Any,
    *,
    kappa: float | None = None,
    prior: Any = "uniform",
    nan_policy: NanPolicy = "raise",
) -> CorrelationMatrix:
    """Return the posterior of the correlation between each two columns of a table.

    Each pair is taken alone, exactly as `correlation` takes it. So the posteriors have no joint
    law, and make no allowance for your having picked out the largest of many.

    Parameters
    ----------
    table : DataFrame, Arrow table, dict or array
        From 2 to 1,000 columns of measurements.
    kappa, prior
        As in `correlation_from_stats`, for each pair alike.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or each pair uses the rows that it has complete.

    Returns
    -------
    CorrelationMatrix
        A pair with a constant column, under three complete rows or points on a line has no
        posterior. The display says so, and the other pairs are unaffected.

    See Also
    --------
    correlation : One pair, perhaps given other columns.

    Examples
    --------
    >>> import exactbayes as eb
    >>> matrix = eb.correlation_matrix(eb.load("anscombe")[["x1", "y1", "y2"]])
    >>> matrix
    Correlations of 3 columns, a pair at a time
    Prior: uniform on rho (JASP's kappa = 1)
    Rows: 11 used, 0 left out
             n median   2.5%  97.5% log Bayes factor
    x1, y1  11  0.737  0.290  0.917             3.13
    x1, y2  11  0.737  0.289  0.917             3.13
    y1, y2  11  0.661  0.160  0.888             2.13
    >>> print(f"{matrix['y1', 'y2'].ppf(0.025):.3f}")
    0.160
    """
    columns = _read_columns(table, nan_policy)
    shared = correlation_prior(prior, kappa)
    names = tuple(column.name for column in columns)
    present = np.array([~column.missing for column in columns], dtype=float)
    n = present @ present.T
    z = _quick_z(columns)
    problems = {}
    # Near a line or with few rows, a pair is taken again with care, and may have no posterior.
    # The three tests are for |r| over 0.999 or NaN, too few pairs, and an improper posterior.
    doubtful = ~(np.abs(z) < 3.8) | (n < 3) | (n <= -1 - 2 * shared.c)
    for i, j in np.argwhere(np.triu(doubtful, 1)):
        try:
            z[i, j] = sample_z(complete_rows([columns[i], columns[j]], "omit"))
            shared.require_proper(n[i, j])
        except ValueError as error:
            z[i, j] = np.nan
            problems[names[i], names[j]] = str(error)
    reasons = Counter(problems.values())
    if len(problems) == comb(len(names), 2):
        raise ValueError(f"No pair of columns has a posterior. {next(iter(reasons))}")
    notes = [f"No posterior for {k} pair{'s' * (k > 1)}: {why}" for why, k in reasons.items()]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = ["The other pairs with no posterior are in .problems."]
    if not present.all():
        notes.insert(0, "Each pair uses the n rows that it has complete.")
    used = int((present.sum(axis=0) > 1).sum())
    model = f"Correlations of {len(names)} columns, a pair at a time"
    about = About(model, shared.words, used, present.shape[1] - used, tuple(notes))
    return CorrelationMatrix(names, problems, z, n, shared, about=about)


def _read_columns(table: Any, nan_policy: NanPolicy) -> list[Column]:
    is_array = not is_table(table) and np.ndim(table) == 2
    found = as_columns(table) if is_array else table_columns(table)
    if not 2 <= len(found) <= _MOST_COLUMNS:
        raise ValueError(
            f"A correlation matrix needs from 2 to {_MOST_COLUMNS:,} columns, not {len(found):,}. "
            "Give one column for each measurement, and one row for each individual."
        )
    try:
        columns = [numbers(values, name)._replace(name=name) for name, values in found.items()]
    except ValueError as error:
        raise ValueError(f"{error} If it is not a measurement, leave that column out.") from None
    complete_rows(columns, nan_policy)
    return columns


@unwarned
def _quick_z(columns: list[Column]) -> Floats:
    """Return artanh r for every pair, or NaN where values differ by little more than rounding."""
    values = np.transpose([column.values for column in columns])
    ordered = np.sort(values, axis=0)
    gaps = np.diff(ordered, axis=0)
    values[:, ((gaps > 0) & (gaps < 1e-13 * np.abs(ordered[1:]))).any(axis=0)] = np.nan
    # A power of two changes no digit, and keeps the squares of 1e200 from overflowing.
    table = pd.DataFrame(values)
    table /= 2.0 ** np.floor(np.log2(table.abs().max()))
    return np.arctanh((table - table.median()).corr().to_numpy())


def _together(prior: CorrelationPrior, levels: Floats, n: float, z: Floats) -> Floats:
    """Return the quantiles and log Bayes factors of samples of one size, from one quadrature."""

    def log_posterior(zeta: Floats, row: Integers) -> Floats:
        return log_likelihood(zeta, z[row], n, prior.matching) + prior.log_density(zeta)

    zeta, log_evidence = quantiles_of_rows(
        log_posterior, first_edges(z[:, None], n)[:, ::2], np.tile(levels, (len(z), 1))
    )
    at_zero = log_likelihood(0, z, n, prior.matching)
    log_prior_mass = prior.log_mass() if prior.c > -1 else np.nan
    return np.column_stack([np.tanh(zeta), log_evidence - log_prior_mass - at_zero])


def _one_by_one(prior: CorrelationPrior, levels: Floats, n: float, z: Floats) -> Floats:
    """Return the same for a reader's own prior, or for quantiles in the far tails."""
    found = np.full((len(z), 4), np.nan)
    for row, one_z in zip(found, z, strict=True):
        posterior = posterior_of(one_z, n, prior, "exact")
        row[:3] = posterior.ppf(levels)
        with suppress(ValueError):
            row[3] = posterior.log_bayes_factor()
    return found
