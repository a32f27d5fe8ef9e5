"""How a result shows itself: a small table under its model and prior, rounded for display only."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from html import escape
from itertools import islice, repeat
from math import ceil, floor, inf, isfinite, log10
from typing import Any, Self

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats
from exactbayes._inputs.columns import list_some, probabilities


@dataclass(frozen=True)
class About:
    """The model, prior and rows behind a result, which every result has as ``about``.

    Attributes
    ----------
    model, prior : str
        In words.
    rows_used : int
        How many rows, pairs or trials the result rests on.
    rows_left_out : int or None
        How many were left out for missing values; None if the rows themselves were not given.
    notes : tuple of str
        Anything else that the reader of this result should know.
    """

    model: str
    prior: str
    rows_used: int
    rows_left_out: int | None = None
    notes: tuple[str, ...] = ()

    def noting(self, *notes: str) -> Self:
        """Return the same with more notes.

        :meta private:
        """
        return replace(self, notes=self.notes + notes)

    def __str__(self) -> str:
        rows = f"Rows: {self.rows_used:,} used"
        if self.rows_left_out is not None:
            rows += f", {self.rows_left_out:,} left out"
        return "\n".join([self.model, f"Prior: {self.prior}", rows, *self.notes])


class Result:
    """Anything that shows itself as a table of text, under what it has as ``about``."""

    about: About | None = None

    def described(self, about: About | None) -> Self:
        """Return the same result, with what it is to say of itself.

        :meta private:
        """
        return changed(self, about=about)

    def _shown(self) -> pd.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        heading = f"{self.about}\n" if self.about else ""
        return heading + self._shown().to_string()

    def _repr_html_(self) -> str:
        # A user's names are neither markup nor TeX.
        lines = escape(str(self.about)).replace("\n", "<br>")
        heading = f"<p>{lines}</p>" if self.about else ""
        body = self._shown().to_html(border=0)
        return f'<div class="exactbayes-result tex2jax_ignore mathjax_ignore">{heading}{body}</div>'


class Tabulated(Result):
    """A result whose table has one posterior in each row."""

    _most_rows = 12

    def summary(self, mass: float = 0.95) -> pd.DataFrame:
        """Return the median and the ends of the equal-tailed interval, unrounded, as a table."""
        return self._summarise(len(self._rows()), mass)

    def _rows(self) -> Any:
        """Return the posteriors by name, or the names alone if `_quantiles` is given."""
        raise NotImplementedError

    def _quantiles(self, count: int, levels: Floats) -> Floats:
        """Return the quantiles of the first ``count`` rows."""
        rows = islice(self._rows().values(), count)
        return np.reshape([row.ppf(levels) for row in rows], (-1, len(levels)))

    def _summarise(self, count: int, mass: float) -> pd.DataFrame:
        names = list(islice(self._rows(), count))
        levels, headings = summary_levels(mass)
        return pd.DataFrame(self._quantiles(len(names), levels), names, headings)

    def _first_rows(self) -> pd.DataFrame:
        rows = self._rows()
        posteriors = rows.values() if isinstance(rows, Mapping) else repeat(self)
        return interval_table(self._summarise(self._most_rows, 0.95), posteriors, 0.95, rounded)

    def _shown(self) -> pd.DataFrame:
        table = self._first_rows()
        table.index = pd.Index(map(str, table.index))
        if (more := len(self._rows()) - len(table)) > 0:
            table.loc[f"({more} more in summary())"] = ""
        return table


class Posteriors(Tabulated, Mapping[Any, Any]):
    """A read-only mapping from names to posteriors, each of which is made when first used."""

    def __init__(self, makers: Mapping[Any, Callable], about: About | None = None) -> None:
        # For this to pickle, each maker must be a method or a partial, and not a lambda.
        self.about = about
        self._makers = makers
        self._made: dict[Hashable, Any] = {}

    def __getitem__(self, name: Any) -> Any:
        if name not in self._makers:
            known = list_some([*map(repr, self)])
            # A note may say why it is absent.
            notes = self.about.notes if self.about else ()
            raise KeyError(" ".join([f"There is no {name!r} among {known}.", *notes]))
        if name not in self._made:
            made = self._makers[name]()
            self._made[name] = made.described(made.about or self.about)
        return self._made[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def _rows(self) -> Self:
        return self


def changed(result: Any, **attributes: Any) -> Any:
    """Return a copy of a frozen result with other attributes, and with all that it has cached."""
    result = copy(result)
    vars(result).update(attributes)
    return result


def summary_levels(mass: float) -> tuple[Floats, list[str]]:
    """Return the levels of the median and of an equal-tailed interval, and their headings."""
    tail = (1 - float(probabilities(mass, "mass"))) / 2
    ends = tail, 1 - tail
    return np.append(0.5, ends), ["median", *(f"{100 * end:g}%" for end in ends)]


def interval_table(
    summary: pd.DataFrame,
    posteriors: Iterable[Any],
    mass: float,
    written: Callable[[list[float], float], list[str]],
) -> pd.DataFrame:
    """Write out a summary, in which whatever can be zero takes its likelihood interval instead.

    ``written`` is given a row's three numbers, and the accuracy of its posterior.
    """
    cells = []
    kinds = []
    for row, posterior in zip(summary.to_numpy().tolist(), posteriors, strict=False):
        # SciPy's distributions have neither attribute.
        by_likelihood = getattr(posterior, "by_likelihood", False)
        if by_likelihood:
            row[1:] = posterior.likelihood_interval(mass)
        cells.append(written(row, getattr(posterior, "accuracy", 0)))
        kinds.append("likelihood" if by_likelihood else "equal tails")
    if "likelihood" not in kinds:
        return pd.DataFrame(cells, summary.index, summary.columns)
    headings = ["median", f"{100 * mass:g}% from", "to"]
    return pd.DataFrame(cells, summary.index, headings).assign(by=kinds)


def rounded(row: list[float], accuracy: float = 0) -> list[str]:
    """Show three digits of the interval's shorter arm, or as many as ``accuracy`` leaves."""
    median, low, high = row
    arm = min(median - low, high - median)
    if not 0 < arm < inf:
        return [f"{value:.6g}" for value in row]
    # An error in a probability moves an end by about ten times that share of its arm.
    return [_to_place(value, arm, 10 * accuracy * max(abs(value - median), arm)) for value in row]


def _to_place(value: float, arm: float, error: float) -> str:
    if not isfinite(value):
        return str(value)
    place = floor(log10(arm)) - 2
    if error > 10.0**place:
        place = ceil(log10(error))
        value = round(value, -place)
    if -7 <= place <= 6 and abs(value) < 1e15:
        return f"{value:z.{max(-place, 0)}f}"
    digits = floor(log10(max(abs(value), arm))) - place + 1
    return f"{value:.{min(max(digits, 1), 16)}g}"
