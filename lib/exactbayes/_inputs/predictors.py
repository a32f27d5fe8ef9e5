"""One column or expression of a model, for the rows observed and for new ones."""

import ast
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exactbayes._inputs import notation
from exactbayes._inputs.arrays import Floats, Integers, unwarned
from exactbayes._inputs.columns import (
    Column,
    as_pandas,
    complete_rows,
    finite,
    labels,
    list_some,
    recode,
)

# The values of some variables by name, with a category's as positions among its levels.
Values = Mapping[str, NDArray[Any]]
TRUTH = (False, True)


class Variable(NamedTuple):
    """A column of the data: its levels if it is a category, and otherwise its range and mean."""

    name: str
    levels: tuple[Hashable, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    mean: float = 0.0

    @classmethod
    @unwarned
    def of(cls, column: Column) -> Self:
        name, values, _, levels = column
        if levels:
            return cls(name, levels)
        return cls(name, (), values.min(), values.max(), values.sum() / len(values))

    def read(self, values: Any) -> NDArray[Any]:
        """Read new values as the observed ones were read."""
        if not self.levels:
            return finite(values, self.name)
        if ((codes := self.codes(values)) < 0).any():
            raise ValueError(f"{self.name} is missing in row {codes.argmin()} of the new X.")
        return codes

    def codes(self, values: Any, remedy: str = "") -> Integers:
        """Return the position of each new label among the levels, and -1 where it is missing."""
        new = labels(values if np.ndim(values) else [values], self.name, twins=True)
        codes = recode(new.values, new.levels, self.levels)
        if len(unknown := new.values[(codes < 0) & ~new.missing]):
            raise ValueError(
                f"The data have no {self.name} called {new.levels[unknown[0]]!r}, so they say "
                f"nothing about it. The levels are {list_some([*map(repr, self.levels)])}.{remedy}"
            )
        return codes

    def as_series(self, values: NDArray[Any]) -> pd.Series:
        """Return values as an expression sees them."""
        # The levels 0 and 1 equal False and True, but are not a condition.
        if repr(self.levels) == repr(TRUTH):
            return pd.Series(values, dtype=bool)
        return pd.Series(as_pandas(values, self.levels))


class Predictor:
    """An expression, with what it learnt from the data, such as levels or a spline's knots.

    Its values are a matrix of numbers, or if it has ``levels`` a position among them for each row.
    ``suffixes`` tell its columns apart; a category's are those that it has beside an intercept,
    which indicate each level but the one at ``baseline``.
    """

    def __init__(self, expression: str, columns: Mapping[str, Column]) -> None:
        own = [columns[name] for name in notation.columns_in(expression)]
        self.variables = [Variable(column.name, column.levels) for column in own]
        declared = notation.declared_category(expression)
        self.name = declared or notation.written(expression)
        self.expression = notation.simplest(expression) if own[0].levels else expression
        self.is_column = notation.is_column(self.expression)
        self.baseline = 0
        self.suffixes = [""]
        _, values, _, self.levels = own[0] if self.is_column else self._learn(own)
        self.observed = self._shaped(values)
        if len(self.levels) == 1:
            raise ValueError(f"{self.name} is constant: every row is {self.levels[0]!r}. Drop it.")
        # The one column of a condition needs no suffix.
        if self.levels and (declared or values.dtype != bool):
            self.suffixes = [f"[{level}]" for level in self.levels]
            del self.suffixes[self.baseline]

    def __call__(self, values: Values) -> NDArray[Any]:
        """Return its values at new rows."""
        own = [values[variable.name] for variable in self.variables]
        if self.is_column:
            return self._shaped(*own)
        # Old rows worked out beside the new ones must come out as they did before.
        both = self._evaluate([np.concatenate(pair) for pair in zip(own, self._old, strict=True)])
        coded = Variable(self.name, self.levels).read(both) if self.levels else self._numbers(both)
        new, old = np.split(coded, [len(own[0])])
        if (np.abs(old - self.observed) > 1e-9 * np.ptp(self.observed, axis=0)).any():
            raise ValueError(
                f"{self.name} depends on other rows than its own, so it would mean something else "
                "for new ones. Use center() or scale(), which remember the data, or write the "
                "number itself, as in I(x - 15.4)."
            )
        return new

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values, np.intp) if self.levels else np.atleast_2d(values.T).T

    def _learn(self, columns: Sequence[Column]) -> Column:
        """Work out the observed values, with the baseline or the suffixes that they come with."""
        self._state: dict[str, Any] = {}
        # The old rows are kept, to notice an expression that depends on other rows.
        self._old = [column.values.copy() for column in columns]
        values = self._evaluate([column.values for column in columns], columns[0].index)
        if values.ndim == 2:
            self.suffixes = [f"[{tag}]" for tag in values]
        if values.ndim == 2 or values.dtype.kind in "fiu":
            return Column(self.name, self._numbers(values))
        if values.dtype.kind == "b":
            return Column(self.name, values.to_numpy(bool), levels=TRUTH)
        (column,) = complete_rows([labels(values.rename(self.name), "", twins=True)], "raise")
        if (baseline := values.attrs.get("baseline")) is not None:
            self.baseline = Variable.of(column).codes(baseline).item()
        return column

    @unwarned
    def _evaluate(self, own: Sequence[NDArray[Any]], index: pd.Index | None = None) -> Any:
        """Return a Series or a DataFrame, under the index that names its rows in a refusal."""
        # formulaic takes longer to import than a model takes to fit.
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.stateful_transforms import stateful_eval

        names = TRANSFORMS | _FUNCTIONS
        for variable, values in zip(self.variables, own, strict=True):
            names[notation.alias(variable.name)] = variable.as_series(values)
        try:
            value = stateful_eval(_counting(self.expression), names, None, self._state, None)
            result = _unwrapped(value)
            if len(result) != len(own[0]):
                raise ValueError("it does not give a value for each row")
        except Exception as error:
            raise ValueError(
                f"{notation.written(f'{self.expression} could not be worked out: {error}')}. A "
                "formula may use log, sqrt, exp, I, C, poly, center, scale, bs and np's functions; "
                "make anything else a column first."
            ) from None
        return result if index is None else result.set_axis(index)

    def _numbers(self, values: Any) -> Floats:
        matrix = np.column_stack([values.to_numpy(float)])
        if len(bad := np.argwhere(~np.isfinite(matrix))):
            raise ValueError(
                f"{self.name} is {matrix[*bad[0]]} in row {values.index[bad[0, 0]]}, as the log or "
                "root of a number that is not positive would be. Use another transformation, or "
                "remove such rows."
            )
        return matrix


def _unwrapped(value: Any) -> pd.Series | pd.DataFrame:
    """Return a column, or the several that formulaic's polynomials and splines make."""
    names = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, dict) or np.ndim(value) == 2:
        return pd.DataFrame(value, columns=names)
    return value if isinstance(value, pd.Series) else pd.Series(value)


def _counting(expression: str) -> str:
    """Make conditions count as 0 or 1 in arithmetic, as in R.

    In NumPy their + means "or", and their exp has only three digits.
    """
    tree = ast.parse(expression)
    for node in [*ast.walk(tree)]:
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()):
                node.left = _counted(node.left)
            case ast.UnaryOp(op=ast.USub()):
                node.operand = _counted(node.operand)
            case ast.Call() if ast.unparse(node.func) not in ("I", "C", "factor"):
                node.args = [*map(_counted, node.args)]
    return ast.unparse(tree)


def _counted(node: ast.expr) -> ast.expr:
    return ast.Call(ast.Name("_count"), [node], [])


def _count(value: Any) -> Any:
    return 1.0 * value if getattr(value, "dtype", None) == np.bool_ else value


def _category(values: Any, *contrasts: Any, baseline: Any = None) -> pd.Series:
    if contrasts:
        raise ValueError(
            "C takes only a baseline, as in C(g, baseline='a'). No coding changes means(), "
            "differences() or terms()"
        )
    category = pd.Series(values).astype("category")
    category.attrs["baseline"] = baseline
    return category


def _log(values: Any, base: float = np.e) -> Any:
    return np.log(values) / np.log(base)


# These add to formulaic's own. The refusal in `Predictor._evaluate` names the usual ones.
_FUNCTIONS = {
    "log": _log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "C": _category,
    "factor": _category,
    "_count": _count,
}
