"""A model's design, from a reader's X or a formula, and the new rows at which it is to predict."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from exactbayes._inputs import notation
from exactbayes._inputs.arrays import Floats, Integers
from exactbayes._inputs.coding import Coder, check_size, level_counts
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    as_columns,
    complete_rows,
    covariate,
    has_names,
    headings,
    is_table,
    labels,
    list_some,
    named_values,
    numbers,
    shared_index,
    table_columns,
)
from exactbayes._inputs.notation import INTERCEPT, Term
from exactbayes._inputs.predictors import TRUTH, Predictor, Values, Variable

_BACKTICKS = " In a formula, a name that has spaces or signs goes in `backticks`."


class NewRows(NamedTuple):
    """New values of a design's variables, coded, with the groups' codes and the rows' labels."""

    matrix: Floats
    single: bool
    variables: Sequence[Variable]
    values: Values
    groups: Mapping[str, Integers]
    labels: pd.Index | None

    def outside(self, which: Integers) -> list[str]:
        """Return a note for each variable that leaves the range of the data at these points."""
        notes = []
        for name, _, low, high, _ in self.variables:
            values = self.values[name][which]
            if count := np.count_nonzero((values < low) | (values > high)):
                where = f"beyond that at {count:,} of {len(which):,} points"
                notes.append(
                    f"Outside the data: {name} ran from {low:.6g} to {high:.6g}, and is "
                    + (f"{values[0]:.6g} here" if len(which) == 1 else where)
                )
        return notes


class Design(NamedTuple):
    """The design matrix, and how it was made from the variables, which may have been ``named``.

    ``response`` is how y was made, if it had a name. ``earlier_rows`` counts those of a fit that
    this one continues, which the variables' ranges and means take in.
    """

    matrix: Floats
    variables: tuple[Variable, ...]
    coder: Coder
    named: bool = True
    left_out: int = 0
    response: Predictor | None = None
    earlier_rows: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        return self.coder.names

    @property
    def intercept(self) -> bool:
        return self.coder.intercept

    @property
    def variable_names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def in_words(self) -> str:
        """Return the variables' names, for the heading of a result."""
        listed = list_some(self.variable_names) or "a constant"
        return listed if self.intercept else f"{listed}, with no intercept"

    def new_rows(self, X: Any, factors: Sequence[Variable] = (), groups: Any = ()) -> NewRows:
        """Code new values of X, and the labels of ``factors`` that X or ``groups`` gives."""
        wanted = self.variable_names
        if X is None and wanted:
            raise ValueError(
                f"Say where: give new values of {list_some(wanted)}, or the data for the rows "
                "observed."
            )
        table = self.by_name(self._as_columns(X))
        remedy = f" The new X needs {list_some(wanted)}; to match by position, pass an array."
        given = table_columns(table, wanted, remedy)
        labelled = _groups_in(table, factors) | dict(groups)
        used = [*given.items(), *labelled.items()]
        lengths = {len(column) for _, column in used if np.ndim(column)}
        if len(lengths) > 1:
            raise ValueError(f"The columns of the new X have unequal lengths, {sorted(lengths)}.")
        rows = max(lengths, default=1)
        index = shared_index(used)
        values = {v.name: np.resize(v.read(given[v.name]), rows) for v in self.variables}
        remedy = " For a new group, leave its label out or give None."
        codes = {f.name: np.resize(f.codes(labelled.get(f.name), remedy), rows) for f in factors}
        return NewRows(self.coder(values, rows), not lengths, self.variables, values, codes, index)

    def by_name(self, X: Any) -> Any:
        """Return X as a table. Without names of their own, its columns take the variables'."""
        table = X if is_table(X) else as_columns(X)
        # A fit to one column without a name cannot tell a wrong name from a right one.
        if has_names(X) and (self.named or not len(headings(table)) == len(self.variables) == 1):
            return table
        return self._in_order(table_columns(table).values())

    def _as_columns(self, X: Any) -> Any:
        """Turn one row, or a list of rows with names, into columns."""
        wanted = self.variable_names
        if isinstance(X, list) and X and all(isinstance(row, Mapping) for row in X):
            return pd.DataFrame(X)
        if hasattr(X, "_asdict"):
            return X._asdict()
        is_column = len(wanted) == 1 and (named_values(X)[0] in wanted or not self.named)
        if isinstance(X, pd.Series) and not is_column and _is_row(X, wanted):
            return dict(X)
        return self._in_order(X) if len(wanted) > 1 and not is_table(X) and np.ndim(X) == 1 else X

    def _in_order(self, columns: Collection[Any]) -> dict[str, Any]:
        wanted = self.variable_names
        if len(columns) != len(wanted):
            raise ValueError(
                f"The new X has {len(columns)} columns and the model has {len(wanted)}: {wanted}."
            )
        return dict(zip(wanted, columns, strict=True))


class RandomTerm(NamedTuple):
    """An effect for each level of a grouping, which multiplies ``values`` or is an intercept.

    The grouping is by every one of ``factors``, and ``cells`` numbers the combinations that occur.
    A slope's values are this ``column`` of what ``slope`` codes. Terms that are written in one
    ``bracket`` of the formula, as the two of (x|g) are, may be correlated.
    """

    codes: Integers
    levels: tuple[Hashable, ...]
    factors: tuple[Variable, ...]
    cells: Integers
    values: Floats | None = None
    slope: Coder | None = None
    column: int = 0
    bracket: int = 0

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Self:
        """Return an intercept for each combination of these columns' labels."""
        factors = tuple(map(Variable.of, columns))
        _, codes, _, levels = columns[0]
        if len(columns) == 1:
            return cls(codes, levels, factors, np.arange(len(levels)))
        by_row = np.ravel_multi_index([column.values for column in columns], _shape(factors))
        cells, codes = np.unique(by_row, return_inverse=True)
        places = zip(factors, np.unravel_index(cells, _shape(factors)), strict=True)
        by_factor = [[factor.levels[i] for i in place.tolist()] for factor, place in places]
        return cls(codes, tuple(zip(*by_factor, strict=True)), factors, cells)

    @property
    def grouping(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @property
    def variable(self) -> str:
        """What the effects multiply."""
        return self.slope.names[self.column] if self.slope else "intercept"

    @property
    def name(self) -> str:
        return f"{self.variable}|{self.grouping}" if self.slope else self.grouping

    @property
    def weights(self) -> Floats:
        """The weight of its level's effect in each row."""
        return np.ones(len(self.codes)) if self.values is None else self.values

    def at(self, points: NewRows) -> tuple[Integers, Floats]:
        """Return each point's level, which is -1 if it is new, and the weight of its effect."""
        rows = len(points.matrix)
        codes = [points.groups[factor.name] for factor in self.factors]
        cells = np.ravel_multi_index(codes, _shape(self.factors), mode="wrap")
        place = self.cells[:-1].searchsorted(cells)
        weights = self.slope(points.values, rows)[:, self.column] if self.slope else np.ones(rows)
        return np.where(self.cells[place] == cells, place, -1), weights


def read_design(
    X: Any,
    others: Sequence[Column],
    intercept: bool,
    nan_policy: NanPolicy,
    earlier: Design | None = None,
    proper: bool = False,
) -> tuple[Design, list[Column]]:
    """Code X, and return it with the other columns (y, groups) cut to the same complete rows."""
    table = as_columns(earlier.by_name(X) if earlier else X)
    read = [covariate(values, name)._replace(name=name) for name, values in table.items()]
    kept = complete_rows([*others, *read], nan_policy)
    rows = len(kept[0].values)
    terms = [INTERCEPT] * bool(intercept) + [(notation.alias(name),) for name in table]
    design = _code_design(terms, kept[len(others) :], rows, earlier, proper)
    named = earlier.named if earlier else has_names(X)
    return design._replace(named=named, left_out=len(others[0].values) - rows), kept[: len(others)]


def read_formula(
    formula: str,
    data: Any,
    nan_policy: NanPolicy,
    earlier: Design | None = None,
    proper: bool = False,
) -> tuple[Design, Column, list[RandomTerm]]:
    """Read the columns that a formula uses, and code their complete rows."""
    parsed = notation.parse(formula, dict.fromkeys(headings(data)))
    in_response = notation.columns_in(parsed.response)
    table = table_columns(data, in_response + parsed.columns, _BACKTICKS)
    terms = parsed.fixed + [term for bracket in parsed.random for term in bracket.terms]
    in_terms = notation.columns_in(str(terms))
    undeclared = [each for term in terms for each in term if not notation.declared_category(each)]
    # A column may have several roles, as pen has in y ~ pen + (1|pen), and is read for each.
    # These give the reader of each column in the response, in the terms and in the groupings.
    roles: list[dict] = [
        dict.fromkeys(in_response, numbers),
        {name: labels for name in parsed.columns if name in in_terms}
        | dict.fromkeys(notation.columns_in(str(undeclared)), covariate),
        {name: labels for bracket in parsed.random for name in bracket.grouping},
    ]
    read = [role[name](table[name], name)._replace(name=name) for role in roles for name in role]
    kept = iter(complete_rows(read, nan_policy))
    measured, variables, groups = ({name: next(kept) for name in role} for role in roles)
    for name, column in variables.items():
        if not column.levels and infer_dtype(table[name]) == "boolean":
            variables[name] = column._replace(values=column.values > 0, levels=TRUTH)

    first = measured[in_response[0]]
    rows = len(first.values)
    design = _code_design(parsed.fixed, [*variables.values()], rows, earlier, proper)
    predictor, y = _response(parsed.response, measured, earlier)
    random = []
    for bracket, (varying, grouping) in enumerate(parsed.random):
        coder = Coder(varying, variables, rows)
        intercept = RandomTerm.of([groups[name] for name in grouping])._replace(bracket=bracket)
        for j, values in enumerate(coder.matrix.T):
            slope = intercept._replace(values=values, slope=coder, column=j)
            random.append(slope if j >= coder.intercept else intercept)
    design = design._replace(left_out=len(read[0].values) - rows, response=predictor)
    return design, Column(predictor.name, y, first.index), random


def _response(
    expression: str, columns: Mapping[str, Column], earlier: Design | None
) -> tuple[Predictor, Any]:
    """Work out the response, as an earlier fit did if that has the same one."""
    predictor = earlier.response if earlier else None
    if predictor and predictor.expression == expression:
        values = predictor({name: column.values for name, column in columns.items()})
    else:
        predictor = Predictor(expression, columns)
        values = predictor.observed
    if predictor.suffixes != [""]:
        raise ValueError(f"The response must be one column of numbers, not {predictor.name}.")
    return predictor, np.asarray(values, float).ravel()


def _code_design(
    terms: Sequence[Term],
    columns: Sequence[Column],
    rows: int,
    earlier: Design | None,
    proper: bool,
) -> Design:
    """Code complete columns, or refuse a design that no response could be fitted to.

    The coding is that of an ``earlier`` design, if given. A ``proper`` prior needs fewer rows, and
    gives a meaning to the coefficients of empty cells.
    """
    if not rows:
        raise ValueError("Too few rows: no row has a value in every column of the model.")
    if earlier:
        return _continued(earlier, terms, columns, rows)
    coder = Coder(terms, {column.name: column for column in columns}, rows)
    if not proper:
        coder.allow_for_empty_cells()
    names = coder.names
    variables = tuple(map(Variable.of, columns))
    check_size(rows, len(names), variables)
    if rows <= len(names) and not proper:
        raise ValueError(
            f"Too few rows: the coefficients and the variance need at least {len(names) + 1}, and "
            f"the data have {rows}.{level_counts(variables)} Give more rows or fewer columns."
        )
    if not names:
        raise ValueError("The model has no coefficients. Give X, or keep the intercept.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Two columns are named {repeated[0]!r}. Rename or drop one; a column of ones is "
            "added for you unless intercept=False."
        )
    return Design(coder.matrix, variables, coder)


def _continued(
    earlier: Design, terms: Sequence[Term], columns: Sequence[Column], rows: int
) -> Design:
    """Return the design of more rows for the same terms, in whatever order they are written."""
    before = [[predictor.expression for predictor in term] for term in earlier.coder.terms]
    if odd := _as_sets(terms) ^ _as_sets(before):
        listed = sorted(notation.written(":".join(sorted(term))) or "the intercept" for term in odd)
        raise ValueError(
            "An earlier fit is a prior only for the same model, and just one has "
            f"{list_some(listed)}."
        )
    known = {variable.name: variable for variable in earlier.variables}
    earlier_rows = earlier.earlier_rows + len(earlier.matrix)
    values = {}
    variables = []
    for column in columns:
        new = Variable.of(column)
        # Only a random slope can be unknown, and `fit` refuses that with its own reason.
        old = known.get(new.name, new)
        if bool(old.levels) != bool(new.levels):
            raise ValueError(f"{old.name} is a category in one fit and a number in the other.")
        values[old.name] = column.values
        if old.levels:
            codes = old.codes(new.levels, " Fit all the rows together.")
            values[old.name] = codes[column.values.astype(np.intp)]
        mean = old.mean + (new.mean - old.mean) * rows / (rows + earlier_rows)
        low = min(old.low, new.low)
        high = max(old.high, new.high)
        variables.append(old._replace(low=low, high=high, mean=mean))
    matrix = earlier.coder(values, rows)
    return Design(matrix, tuple(variables), earlier.coder, earlier_rows=earlier_rows)


def _as_sets(terms: Sequence[Sequence[str]]) -> set[frozenset[str]]:
    return {frozenset(map(notation.simplest, term)) for term in terms}


def _is_row(series: pd.Series, wanted: Sequence[str]) -> bool:
    """Tell a table's row, whose index is its headings, from a column. A lone 0 could be either."""
    return series.index.inferred_type == "string" or {*map(str, series.index)} == {*wanted} != {"0"}


def _groups_in(table: Any, factors: Sequence[Variable]) -> dict[str, Any]:
    """Return the labels of each grouping that a table has, refusing a near miss of its name."""
    names = headings(table)
    folded = {name.strip().casefold(): name for name in names}
    for name, *_ in factors:
        if name not in names and (near := folded.get(name.casefold())):
            raise ValueError(f"The new X has {near!r}, and the groups are called {name!r}.")
    return table_columns(table, [factor.name for factor in factors if factor.name in names])


def _shape(factors: Sequence[Variable]) -> list[int]:
    """Give each factor a spare level, to which the -1 of a label that is not given wraps round."""
    return [len(factor.levels) + 1 for factor in factors]
