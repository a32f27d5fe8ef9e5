"""The one reader: from the columns and tables of any library to clean arrays, or to an error."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import compress, pairwise
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe, is_into_series
from numpy.typing import NDArray

from exactbayes._inputs.arrays import EPSILON, Booleans, Floats, Integers

NanPolicy = Literal["raise", "omit"]
_TIDY = "eb.tidy(table, measurements=[{!r}]), which converts it or says how to"
_TYPESET = str.maketrans("−－＋．０１２３４５６７８９", "--+.0123456789")
_NUMERAL = re.compile(r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?")
# Spaces, Excel's code for a line break, a last stop, and the marks that join two words.
_UNTELLING = re.compile(r"\s|_x000[9ad]_|[.,;:。]+\s*$|(?<=[^\W\d_])[-._]+(?=\s*[^\W\d_])")
_PUNCTUATION = str.maketrans("‘’“”‐–—−", "''\"\"----")


class Column(NamedTuple):
    """Numbers, which are NaN where missing; or positions in ``levels``, which are then -1."""

    name: str
    values: NDArray[Any]
    index: pd.Index | None = None  # type: ignore[assignment]
    levels: tuple[Hashable, ...] = ()

    @property
    def missing(self) -> Booleans:
        return self.values < 0 if self.values.dtype.kind == "i" else np.isnan(self.values)


def is_table(value: Any) -> bool:
    """Say whether a value has named columns."""
    if isinstance(value, np.ndarray | pd.Series):
        return value.dtype.names is not None
    return isinstance(value, pd.DataFrame | Mapping) or is_into_dataframe(value)


def has_names(value: Any) -> bool:
    """Say whether a value is a table, or a column with a name."""
    return is_table(value) or named_values(value)[0] is not None


def headings(table: Any) -> list[str]:
    """Return the names of a table's columns, as text."""
    return [*map(str, _keyed(table))]


def table_columns(
    table: Any, names: Sequence[str] | None = None, remedy: str = ""
) -> dict[str, Any]:
    """Return these columns, or all, without reading any other. Only pandas' have an index."""
    table = _keyed(table)
    keys = defaultdict(list)
    for key in table:
        keys[str(key)].append(key)
    columns = {}
    for name in keys if names is None else names:
        if name not in keys:
            known = list_some([*map(repr, keys)], 30)
            raise ValueError(f"There is no column {name!r}. The columns are {known}.{remedy}")
        if (count := len(keys[name])) > 1:
            raise ValueError(f"{count} columns are named {name!r}. Rename all but one.")
        _, columns[name] = named_values(table[keys[name][0]])
    return columns


def as_columns(X: Any) -> dict[str, Any]:
    """Return the columns of a table, an array or one column, naming any that have no names."""
    if X is None:
        return {}
    if is_table(X):
        return table_columns(X)
    name, X = named_values(X)
    # As objects, the numbers in a list of rows stay numbers beside its words.
    array = X if hasattr(X, "dtype") else np.array(X, dtype=object)
    if array.ndim < 2:
        return {name or "x": X}
    return {f"x{j}" if array.shape[1] > 1 else "x": each for j, each in enumerate(array.T, 1)}


def named_values(column: Any) -> tuple[str | None, Any]:
    """Return the name of a column of any library, if it has one, and values that pandas reads."""
    if isinstance(column, pd.Series):
        return None if column.name is None else str(column.name), column
    # narwhals is slow to say no, so the usual case is not put to it.
    if not isinstance(column, np.ndarray) and is_into_series(column):
        series = nw.from_native(column, series_only=True)
        return series.name or None, _values(series)
    return None, column


def numbers(values: Any, name: str) -> Column:
    """Read a column of measurements. A Series' own name replaces ``name``."""
    data, name, index = _one_dimensional(values, name)
    result, others = parse_numbers(data)
    if others:
        raise ValueError(
            f"{name} holds {str(others[0])!r}, which is not a number. Correct it, or pass the "
            f"table through {_TIDY.format(name)}."
        )
    if np.count_nonzero(infinite := np.isinf(result)):
        row = row_name(index, infinite)
        raise ValueError(f"{name} is infinite in row {row}. Correct or remove that value.")
    return Column(name, result, index)


def labels(values: Any, name: str, *, twins: bool = False) -> Column:
    """Read a column of group labels, ignoring spaces around them. Levels come sorted.

    ``twins`` such as Robin and robin are refused unless allowed, or the column is categorical.
    """
    data, name, index = _one_dimensional(values, name)
    declared = isinstance(data.dtype, pd.CategoricalDtype)
    # Words are sorted below, once they are clean.
    codes, found = pd.factorize(data, sort=declared or data.dtype.kind != "O")
    # NumPy would list dates in nanoseconds as integers.
    levels: list[Any] = (pd.Index(found) if found.dtype.kind in "mM" else found).tolist()
    if data.dtype.kind == "O":
        if any(isinstance(level, str) for level in levels):
            levels = [*map(clean_label, levels)]
        distinct = [level for level in dict.fromkeys(levels) if level != ""]
        if not declared:
            distinct.sort()
            if not twins:
                _refuse_twins([level for level in distinct if isinstance(level, str)], name)
        codes = recode(codes, levels, distinct)
        levels = distinct
    return Column(name, codes, index, tuple(levels))


def covariate(values: Any, name: str) -> Column:
    """Read an explanatory column as categories if it holds words, and otherwise as numbers."""
    data, name, _ = _one_dimensional(values, name)
    if isinstance(data.dtype, pd.CategoricalDtype):
        return labels(values, name)
    if data.dtype.kind != "O" or not any(isinstance(value, str) for value in data):
        return numbers(values, name)
    column = labels(values, name)
    levels = np.array(column.levels, dtype=object)
    numeral = np.array([bool(_NUMERAL.fullmatch(level)) for level in levels])
    if numeral.any() and max(numeral.mean(), numeral[column.values[~column.missing]].mean()) >= 0.5:
        beside = "".join(f", beside '{word}'" for word in levels[~numeral][:1])
        raise ValueError(
            f"{name} holds numbers as text, such as '{levels[numeral][0]}'{beside}. If it is a "
            f"measurement, pass the table through {_TIDY.format(name)}. If it is categories, use "
            'astype("category").'
        )
    return column


def complete_rows(columns: Sequence[Column], nan_policy: NanPolicy) -> list[Column]:
    """Check that columns line up, and deal with missing values.

    If any column has an index, all get that of the rows kept.
    """
    choice(nan_policy, "nan_policy", ("raise", "omit"))
    first = columns[0]
    for column in columns:
        if len(column.values) != len(first.values):
            raise ValueError(
                f"{first.name} and {column.name} have unequal lengths, {len(first.values)} and "
                f"{len(column.values)}. They need one value each for every row."
            )
    index = shared_index((column.name, column) for column in columns)
    missing = reduce(np.logical_or, (column.missing for column in columns))
    if np.count_nonzero(missing):
        if nan_policy == "raise":
            names = [column.name for column in columns if column.missing[missing.argmax()]]
            raise ValueError(
                f"A value is missing (NaN) in row {row_name(index, missing)} of "
                f"{' and '.join(names)}; {missing.sum()} of {len(missing)} rows are incomplete. "
                'Pass nan_policy="omit" to leave them out, or remove wholly empty rows from the '
                'table with dropna(how="all").'
            )
        columns = [_select(column, ~missing) for column in columns]
        index = None if index is None else index[~missing]
    return [column._replace(index=index) for column in columns]


def shared_index(columns: Iterable[tuple[str, Any]]) -> pd.Index | None:
    """Return the index of those named columns that have one, or refuse two that disagree."""
    given = [(name, c.index) for name, c in columns if isinstance(getattr(c, "index", 0), pd.Index)]
    for (name, index), (other, other_index) in pairwise(given):
        if not index.equals(other_index):
            raise ValueError(
                f"The indexes of {name} and {other} disagree, so it is unclear which values belong "
                "together. Put them in one DataFrame to match them by index, or pass .to_numpy() "
                "to match them by position."
            )
    return given[0][1] if given else None


def recode(codes: Integers, old: Sequence[Hashable], new: Sequence[Hashable]) -> Integers:
    """Turn positions among some levels into positions among others, or -1 if there is none."""
    place = {level: code for code, level in enumerate(new)}
    return np.array([*(place.get(level, -1) for level in old), -1])[codes]


def as_pandas(values: NDArray[Any], levels: tuple) -> Any:
    """Return a column's values as pandas would hold them."""
    return pd.Categorical.from_codes(values, pd.Index(levels)) if levels else values


def clean_label(label: Any) -> str:
    """Return a label without spaces around it, however its accents were typed."""
    return unicodedata.normalize("NFC", str(label)).strip()


def parse_numbers(column: Any) -> tuple[Floats, list[Any]]:
    """Return the numbers in an array or Series, and its cells that are not numbers or blank."""
    if column.dtype.kind in "fiub":
        # A column of a row-major array is gathered once, and is then quick to read again.
        return np.ascontiguousarray(column, dtype=float), []
    cells = pd.Series(
        [c.strip().translate(_TYPESET) or None if isinstance(c, str) else c for c in column],
        dtype=object,
    )
    if column.dtype.kind in "mMc":
        return np.full(len(cells), np.nan), cells.dropna().tolist()
    converted = pd.to_numeric(cells, errors="coerce")
    others = cells[cells.notna() & converted.isna()]
    return converted.to_numpy(dtype=float, na_value=np.nan), others.tolist()


def standardise(values: Floats) -> tuple[float, float, Floats]:
    """Return the mean, the root of the sum of squared deviations, and deviations of length one.

    Nothing large is squared and a shared offset cancels exactly. A constant has a spread of zero.
    """
    low = float(values.min())
    high = float(values.max())
    first = float(values[0])
    if max(high - first, first - low) <= 2 * EPSILON * abs(first):
        return first, 0.0, np.zeros_like(values)
    # Division by a power of two changes no digit.
    unit = math.ldexp(0.5, math.frexp(max(high, -low))[1])
    deviations = values / unit - first / unit
    offset = float(deviations.sum()) / len(values)
    deviations -= offset
    # @ would wake NumPy's threads, which then compete with SciPy's in the QR that often follows.
    length = math.sqrt(np.einsum("i,i", deviations, deviations))
    return (first / unit + offset) * unit, length * unit, deviations / length


def standardise_response(y: Floats, intercept: bool) -> tuple[float, float, Floats]:
    """Standardise y, or only scale it if there is no intercept to take up its mean."""
    if intercept:
        return standardise(y)
    spread = float(np.abs(y).max() * np.sqrt(len(y)))
    return 0.0, spread, y / (spread or 1)


def finite(values: Any, name: str) -> Floats:
    """Read one number or several, none of them missing, as a flat array."""
    column = numbers(values if np.ndim(values) or is_table(values) else [values], name)
    if (missing := column.missing).any():
        raise ValueError(f"{column.name} is missing in row {row_name(column.index, missing)}.")
    return column.values


def whole(values: Any, name: str) -> Floats:
    """Read one count or several, as a flat array."""
    counts = finite(values, name)
    if (bad := (counts < 0) | (counts != np.round(counts))).any():
        raise ValueError(f"{name} must be a whole number, zero or more, not {counts[bad][0]:g}.")
    return counts


def one_number(
    value: Any, name: str, least: float = -np.inf, *, above: float = -np.inf, below: float = np.inf
) -> float:
    """Read a setting that cannot take several values, and hold it to its bounds."""
    if len(values := finite(value, name)) != 1:
        raise ValueError(f"{name} must be a single number. For several, call once for each.")
    number = values.item()
    if number < least or not above < number < below:
        bounds = {"at least": least, "above": above, "below": below}
        wanted = [f"{words} {bound:g}" for words, bound in bounds.items() if np.isfinite(bound)]
        raise ValueError(f"{name} must be {listed(wanted)}, not {number:g}.")
    return number


def one_count(value: Any, name: str, least: int = 0) -> int:
    """Read a setting that is a whole number."""
    return int(one_number(whole(value, name), name, least))


def probabilities(values: Any, name: str) -> Floats:
    """Read probabilities, keeping their shape."""
    result = np.asarray(values, dtype=float)
    if not (inside := (result >= 0) & (result <= 1)).all():
        raise ValueError(
            f"{name} must lie between 0 and 1, as in 0.95 for 95%, not {result[~inside][0]:g}."
        )
    return result


def one_each(values: Any, noun: str, names: Sequence[Hashable]) -> Floats:
    """Read a number for each name, from a sequence in their order or a mapping of some."""
    if isinstance(values, Mapping | pd.Series):
        values = dict(values.items())
        if unknown := values.keys() - {*names}:
            raise ValueError(
                f"There is no {unknown.pop()!r} to give a {noun}. The names are {[*names]}."
            )
        values = [values.get(name, 0) for name in names]
    result = finite(values, noun)
    if len(result) != len(names):
        raise ValueError(f"Give one {noun} for each of {[*names]}, or a dict of them by name.")
    return result


def read_weights(weights: Any, names: Sequence[Hashable]) -> Floats:
    """Read the weights of a contrast or of a sum of variances."""
    result = one_each(weights, "weight", names)
    if not result.any():
        raise ValueError("The weights are all zero. At least one must not be.")
    return result


def choice(value: Any, name: str, options: Collection[str]) -> None:
    """Refuse a value that is not one of the options."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def require_representable(name: str, loc: float, scale: float) -> None:
    """Refuse a posterior whose centre or scale has overflowed or underflowed."""
    if not (abs(loc) < np.inf and 1e-307 < scale < np.inf):
        raise ValueError(
            f"{name} is outside the range of floating point. Change the units of the data."
        )


def row_name(index: pd.Index | None, flags: Booleans) -> Any:
    """Return the first flagged row as its owner knows it, by label or else by position."""
    position = int(flags.argmax())
    return position if index is None else index[position]


def listed(names: Any) -> str:
    """Join some headings or phrases with commas and a last "and"."""
    *rest, last = map(str, names)
    return f"{', '.join(rest)} and {last}" if rest else last


def list_some(words: Sequence[str], most: int = 12) -> str:
    """Join words for a message, counting those that are too many to show."""
    return ", ".join(words[:most]) + f" and {len(words) - most:,} more" * (len(words) > most)


def _keyed(table: Any) -> Any:
    """Return a table in a form that lists its headings and is indexed by them, as a dict is."""
    if not is_table(table):
        raise ValueError(
            "A table must be a DataFrame (pandas or Polars), an Arrow table or a dict of columns, "
            f"not a {type(table).__name__}."
        )
    if isinstance(table, pd.DataFrame | Mapping):
        return table
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names or ()}
    return nw.from_native(table, eager_only=True).to_dict()


def _values(column: nw.Series) -> Any:
    if column.dtype.is_integer() and column.null_count():
        # As floats, which is how NumPy holds a gap, long identifiers would run together.
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype not in (nw.Categorical, nw.Enum):
        return column.to_numpy()
    # In Polars only an Enum has an order that someone chose.
    polars = column.implementation.is_polars()
    ordered = column.dtype == nw.Enum if polars else nw.is_ordered_categorical(column)
    return pd.Categorical(
        column.to_list(), column.cat.get_categories().to_list() if ordered else None
    )


def _one_dimensional(values: Any, name: str) -> tuple[Any, str, pd.Index | None]:
    if is_table(values):
        if len(columns := table_columns(values)) != 1:
            raise ValueError(
                f"{name} must be one column (a list, array or Series), not a "
                f"{type(values).__name__} of {len(columns)}."
            )
        name, values = columns.popitem()
    own_name, values = named_values(values)
    name = own_name or name
    if isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
        return _one_dimensional(pd.Series(values), name)[0], name, None
    if isinstance(values, pd.Series):
        data = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        return data, name, values.index
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    data = np.asarray(values)
    if data.dtype.kind in "UT":
        # NumPy would have turned a NaN among words into the word "nan".
        data = np.asarray(values, dtype=object)
    if isinstance(values, str) and "~" in values:
        raise ValueError(f"{name} must be a column. For a formula, use fit({values!r}, data).")
    if data.ndim == 0 or data.shape[1:] not in ((), (1,)):
        found = f"a table of shape {data.shape}" if data.ndim else f"{values!r:.40}"
        raise ValueError(f"{name} must be one column (a list, array or Series), not {found}.")
    return data.reshape(-1), name, None


def _refuse_twins(levels: Sequence[str], name: str) -> None:
    """Refuse two labels that differ only in case, spacing, stops or the form of a character."""
    seen: dict[str, str] = {}
    for level in levels:
        folded = unicodedata.normalize("NFKC", level).casefold()
        if not folded.isascii():
            folded = "".join(
                c for c in folded.translate(_PUNCTUATION) if unicodedata.category(c) != "Cf"
            )
        if (twin := seen.setdefault(_UNTELLING.sub("", folded), level)) != level:
            raise ValueError(
                f"{name} holds both {twin!r} and {level!r}. If they are one group, spell them "
                'alike (str.lower or replace may help); if they are two, use astype("category").'
            )


def _select(column: Column, rows: Booleans) -> Column:
    """Return some rows of a column, without the levels that only the others had."""
    values = column.values[rows]
    if not column.levels:
        return Column(column.name, values)
    used = np.bincount(values) > 0
    return Column(column.name, used.cumsum()[values] - 1, None, (*compress(column.levels, used),))
