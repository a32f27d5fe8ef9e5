"""The book's data sets, and a reader's own, checked for a spreadsheet's slips."""

import re
import tomllib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats, unwarned
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    as_pandas,
    clean_label,
    complete_rows,
    labels,
    numbers,
    parse_numbers,
    row_name,
    shared_index,
    table_columns,
)
from exactbayes._inputs.locations import DATA

_NOT_THE_HEADINGS = (
    ' If those are not your headings, read the file with its separator (sep=";"), with skiprows= '
    "to pass over a title, or with the right sheet_name=."
)
_DECIMAL_COMMA = r"[-+−]?[\d.\s']*,\d+([eE][-+]?\d+)?"
_WITH_UNIT = r"[-+−]?[\d.,]*\d\s?((?:[^\W\d_]|[%°/$£€])+)|[$£€]\s?[\d.,]+"
_GROUPED_DIGITS = re.compile(r"[-+−]?\d{1,3}([\s'’.,])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)\d{1,4}([-/.])(\d{1,2}|[a-z]{3})\1\d{1,4}([ T].*)?|\d{4}-\d\d|(-?\d+ days \+?)?\d+:\d\d.*"
    rf"|\d{{4}}Q\d|\d\d?[- ]{_MONTH}( \d{{4}})?|{_MONTH} (\d\d?, )?\d{{4}}"
)
# What to do about a cell that is not a number, by the first pattern that it matches.
_REMEDIES = {
    _DECIMAL_COMMA: (
        'If the file has decimal commas, read it with decimal=","; if commas separate thousands, '
        'with thousands=","; if this one is a slip, correct it.'
    ),
    _DATE: (
        "Turn dates and times into numbers in the unit you want, as in "
        "(dates - dates.min()) / pd.Timedelta(days=1), after pd.to_datetime if they are text."
    ),
    r"\([\d.,]+\)|[\d.,]+-": "If it is negative, write it with a minus sign in front.",
    _WITH_UNIT: "Keep only the number in each cell, all in one unit, and put that in the heading.",
    "[<>≤≥].*": (
        "These models need a value, not a limit. Replace it with one and see how much your choice "
        "matters; leaving it out would bias the answer."
    ),
}
_ROW_NUMBER = re.compile(r"Unnamed: 0|(.*[ _])?(id|index|no\.?|number|row|#)", re.IGNORECASE)
_MISSING_MARK = re.compile(r"[-–—.?]+|#[A-Z/0]+[!?]|#?[Nn]/[Aa]")
# The chance of an observation's matching as well, below which a row is refused; and the same for a
# row that its label or a blank cell already sets apart.
_CHANCE = 3e-4
_CHANCE_IF_SET_APART = 0.1
_LAST_ROWS = 4
_TELLING_LABEL = re.compile(r"\b(total|sum|mean|average|overall)", re.IGNORECASE)


def register() -> dict[str, dict[str, Any]]:
    """Describe every data set that `load` offers.

    Returns
    -------
    dict
        For each name, its ``description``, ``columns``, ``source``, ``citation`` and ``terms``.

    See Also
    --------
    load

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.register()["cars"]["columns"]["speed"]
    'miles per hour'
    """
    return tomllib.loads((DATA / "register.toml").read_text(encoding="utf-8"))


def load(name: str) -> pd.DataFrame:
    """Read one of the book's data sets.

    Parameters
    ----------
    name : str
        A name from `register`. Case and underscores do not matter, so R's ``"GaltonFamilies"``
        finds ``"galton_families"``.

    Returns
    -------
    DataFrame
        A fresh copy, with the column names of the source.

    See Also
    --------
    register : What each data set is, and where it is from.
    tidy : For a table of your own.

    Examples
    --------
    >>> import exactbayes as eb
    >>> eb.load("cuckoos").shape
    (120, 4)
    """
    names = {known.replace("_", ""): known for known in register()}
    known = names.get(str(name).lower().replace("_", ""))
    if known is None:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(names.values())}.")
    return pd.read_csv(DATA / f"{known}.csv")


def tidy(
    table: Any,
    *,
    measurements: Sequence[str] = (),
    categories: Sequence[str] = (),
    nan_policy: NanPolicy = "raise",
    check_totals: bool = True,
) -> pd.DataFrame:
    """Check the columns that you need from a table, and return them ready to select and plot.

    Pass every table that comes from a file through this. It looks for the slips that spreadsheets
    bring, most of which the models do not, and does so before ``table.species == "robin"`` can
    lose a row that is labelled ``"Robin"``.

    Parameters
    ----------
    table : DataFrame
        As pandas or Polars read it; an Arrow table or a dict will also do. Spaces around names and
        labels are ignored, and so is a row that is empty in all the chosen columns.
    measurements, categories : list of str
        The names of the columns that hold numbers, and of those that hold labels.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error or its row is left out.
    check_totals : bool
        Whether to refuse a row at either end whose values are the totals or means of the rest.

    Returns
    -------
    pandas.DataFrame
        The categories, as categorical columns, and the measurements, as floats, with the index
        that their rows had in ``table``.

    Raises
    ------
    ValueError
        If a column is absent, a measurement is not a number, a label is spelt in two ways or
        looks like a mark for a missing value, the columns have slipped from under their headings,
        or a row sums up the others.

    See Also
    --------
    fit : Which takes the table that this returns.

    Examples
    --------
    >>> import pandas as pd
    >>> import exactbayes as eb
    >>> eggs = pd.DataFrame({"host": ["wren", None, "wren "]})
    >>> eggs["length"] = ["19.8", " ", 22.1]
    >>> eb.tidy(eggs, measurements=["length"], categories=["host"])
       host  length
    0  wren    19.8
    2  wren    22.1
    """
    if not isinstance(table, pd.DataFrame):
        table = table_columns(table)
        shared_index(table.items())
    table = pd.DataFrame(table).rename(columns=clean_label)
    grouping = _as_headings(categories)
    names = grouping + _as_headings(measurements)
    chosen = table_columns(table, names, _NOT_THE_HEADINGS)
    if not 0 < len(chosen) == len(names):
        raise ValueError("Name each column that you need once, in measurements or in categories.")
    _refuse_shifted(table)
    columns = [(_categories if n in grouping else _measurements)(chosen[n], n) for n in names]
    filled = ~np.all([column.missing for column in columns], axis=0)
    if check_totals:
        _refuse_totals(table[filled])
    index = table.index[filled]
    columns = [column._replace(values=column.values[filled], index=index) for column in columns]
    for column in columns:
        if column.levels and nan_policy == "raise" and column.missing.mean() >= 0.5:
            raise ValueError(
                f"A label is missing in row {row_name(index, column.missing)} of {column.name}, "
                "and in half of the rows or more. If a blank means 'as above', as under a merged "
                'cell, fill it in with ffill(); if not, pass nan_policy="omit".'
            )
    columns = complete_rows(columns, nan_policy)
    if not len(columns[0].values):
        raise ValueError(f"No row has all of {names}. Check the file.")
    tidied = {name: as_pandas(values, levels) for name, values, _, levels in columns}
    return pd.DataFrame(tidied, columns[0].index)


def _as_headings(names: Sequence[str]) -> list[str]:
    return [*map(clean_label, [names] if isinstance(names, str) else names)]


def _measurements(values: pd.Series, name: str) -> Column:
    parsed, others = parse_numbers(values)
    if others:
        # One word keeps pandas from applying decimal= to a whole column, so that is named first.
        text = min(map(str, others), key=lambda cell: bool(re.fullmatch(_DECIMAL_COMMA, cell)))
        raise ValueError(f"{name} holds {text!r}, which is not a number. {_remedy(text, name)}")
    return numbers(pd.Series(parsed, values.index), name)


def _categories(values: pd.Series, name: str) -> Column:
    column = labels(values, name)
    undeclared = () if values.dtype == "category" else column.levels
    for level in map(str, undeclared):
        if _MISSING_MARK.fullmatch(level) and not (level in "-–" and "+" in undeclared):
            raise ValueError(
                f"{name} holds {level!r}. If that marks a missing value, read the file with "
                f'na_values=[{level!r}]; if it is a group, use astype("category").'
            )
    return column


def _refuse_shifted(table: pd.DataFrame) -> None:
    """Given more fields than headings, pandas takes the first for an index and moves the rest."""
    if table.empty or any(table.index.names):
        return
    first = table.iloc[:, 0]
    last = table.iloc[:, -1]
    if not all(isinstance(cell, str) and not cell.strip() for cell in last.dropna()):
        return
    if table.index.equals(pd.RangeIndex(len(table))):
        # Rows numbered from 0 leave no trace in the index, but then their heading has lost them.
        shifted = bool(_ROW_NUMBER.fullmatch(str(first.name))) and not (
            first.is_unique and (first.dtype.kind != "f" or (first.dropna() % 1 == 0).all())
        )
    else:
        shifted = table.index.dtype.kind not in "iu" or not str(last.name).startswith("Unnamed: ")
    if shifted:
        raise ValueError(
            f"The last column, {last.name!r}, is empty, and the others may have slipped one place "
            "to the left, as they do when the rows of a file end in a comma or other separator "
            "and its headings do not. Read it with index_col=False. If the columns are under their "
            f"own headings, remove the empty one with drop(columns={last.name!r})."
        )


def _remedy(text: str, heading: str) -> str:
    """Say what to do about a cell that is not a number."""
    grouped = _GROUPED_DIGITS.fullmatch(text)
    if grouped and (grouped[2] or not re.fullmatch(_DECIMAL_COMMA, text)):
        decimal = ' and decimal=","' if grouped[2] == "," or grouped[1] == "." else ""
        engine = "" if grouped[1].isascii() else ' For that mark, read_csv needs engine="python".'
        return f"Read the file with thousands={grouped[1]!r}{decimal}.{engine}"
    for pattern, remedy in _REMEDIES.items():
        if re.fullmatch(pattern, text):
            return remedy
    if text == heading:
        return "Remove the row that repeats the headings."
    return (
        f"Correct it or, if it marks a missing value, read the file with na_values=[{text!r}]. If "
        "the column holds labels, list it among the categories."
    )


def _refuse_totals(table: pd.DataFrame) -> None:
    """Refuse a last row that sums up those above it, or a first row that does those below.

    It is known by its values, whatever it is called and in any language.
    """
    columns = [(name, cells, _numbers(cells)) for name, cells in table.items()]
    count = len(table)
    rows = [(row, slice(row)) for row in range(2, count)[-_LAST_ROWS:]]
    for row, rest in rows + [(0, slice(1, None))] * (count > 3):
        found = [
            (name, *_summary_equal_to(values[row], values[rest]))
            for name, _, values in columns
            if np.isfinite(values[row])
        ]
        matches = [match for match in found if match[1]]
        if not matches or 2 * len(matches) < len(found):
            continue
        # Identical columns, such as the sizes of two equal arms, are one piece of evidence.
        distinct = {match[1:]: match for match in matches}
        names, statistics, chances, ordinary = zip(*distinct.values(), strict=True)
        apart = any(_sets_apart(cells, values, row, rest) for _, cells, values in columns)
        # A value that could well be an observation, as on a scale of 1 to 5, is no evidence alone.
        if np.prod(np.where(ordinary, 1, chances)) < _CHANCE or (
            apart and len(matches) == len(found) and np.prod(chances) < _CHANCE_IF_SET_APART
        ):
            label = table.index[[row]].tolist()[0]
            raise ValueError(
                f"Row {label} seems to sum up the rows {'above' if row else 'below'}: its "
                f"{names[0]} is their {statistics[0]}. Remove it with drop(index={label!r}); if it "
                "is an observation, pass check_totals=False."
            )


def _numbers(cells: pd.Series) -> Floats:
    """Return the numbers in a column, without reading all through one that is plainly words."""
    ends = pd.concat([cells.head(2), cells.tail(2 * _LAST_ROWS)])
    words = np.isnan(parse_numbers(ends)[0]).all()
    return np.full(len(cells), np.nan) if words else parse_numbers(cells)[0]


@unwarned
def _summary_equal_to(value: float, others: Floats) -> tuple[str, float, bool]:
    """Name the statistic that a value equals, if any, the chance of that, and if it is ordinary."""
    others = others[np.isfinite(others)]
    if len(others) < 2 or not 0 < (spread := others.std(ddof=1)) < np.inf:
        return "", 1.0, False
    step = _last_place(value)
    their_step = min(map(_last_place, others[:20]))
    # A spreadsheet adds up its cells before it rounds them for display.
    drift = 0 if their_step == 1 else their_step * np.sqrt(len(others)) / 2
    for name, statistic, slack in [
        ("total", others.sum(), min(step, their_step) / 2 + drift),
        ("mean", others.mean(), step / 2 + drift / len(others)),
        ("standard deviation", spread, step / 2),
    ]:
        if abs(value - statistic) <= slack + 1e-12 * abs(value):
            # Cauchy's law is a cautious guess at how often an observation falls so near.
            chance = 2 * slack / (np.pi * spread * (1 + ((value - others.mean()) / spread) ** 2))
            coarse = spread < 5 * step and (name != "total" or len(others) < 4)
            # An observation seldom has more decimals than the others.
            finer = 0.01 if step < their_step else 1
            return name, min(chance, 1) * finer, coarse or value in others
    return "", 1.0, False


def _last_place(value: float) -> float:
    return 10.0 ** min(int(Decimal(f"{value:.14g}").as_tuple().exponent), 0)


def _sets_apart(cells: pd.Series, values: Floats, row: int, rest: slice) -> bool:
    """Say whether a cell is the only blank of its column, or a label that stands out in it."""
    cell = cells.iloc[row]
    others = cells.iloc[rest]
    if np.isfinite(values[row]):
        return False
    if pd.isna(cell) or not str(cell).strip():
        # A gap among ratings is common, and a gap among labels or row numbers is not.
        ratings = np.ptp(values[rest]) <= 10 and not others.is_monotonic_increasing
        return bool(others.notna().all() and not ratings)
    numbers_or_groups = np.isfinite(values[rest]).all() or others.duplicated(keep=False).all()
    unusual = numbers_or_groups or _TELLING_LABEL.search(str(cell))
    return bool(unusual and not others.isin([cell]).any())
