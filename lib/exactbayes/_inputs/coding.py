"""How the terms of a model, from a formula or a table, become the named columns of a matrix.

A term's columns are products of one column from each of its predictors. A category has a column
for every level, unless an earlier term already spans their sum.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exactbayes._inputs.arrays import Booleans, Floats
from exactbayes._inputs.columns import Column
from exactbayes._inputs.notation import INTERCEPT, Term
from exactbayes._inputs.predictors import Predictor, Values, Variable

_MOST_COEFFICIENTS = 5_000
_MOST_ENTRIES = 250_000_000
Evaluated = Mapping[Predictor, NDArray[Any]]


class Block:
    """Neighbouring columns. ``full_rank`` says of each predictor if every level has a column."""

    def __init__(self, full_rank: dict[Predictor, bool], start: int = 0) -> None:
        self.full_rank = full_rank
        self.width = math.prod(len(each.suffixes) + full for each, full in full_rank.items())
        self.columns = slice(start, start + self.width)

    def margins(self) -> list["Block"]:
        """Return what earlier blocks span, so that a category here needs a column less."""
        return [
            Block({other: bool(other.levels) for other in self.full_rank if other is not each})
            for each, full_rank in self.full_rank.items()
            if each.levels and not full_rank
        ]

    def coded(self, evaluated: Evaluated, rows: int) -> Floats:
        """Return these columns: every product of one from each predictor, the first fastest."""
        columns = np.ones((1, rows))
        for predictor, full_rank in self.full_rank.items():
            own = evaluated[predictor].T
            if predictor.levels:
                levels = np.arange(len(predictor.levels))
                own = own == np.delete(levels, [] if full_rank else predictor.baseline)[:, None]
            columns = (own[:, None] * columns).reshape(len(own) * len(columns), rows)
        return columns.T

    def names(self) -> list[str]:
        each = [
            [f"{predictor.name}[{level}]" for level in predictor.levels]
            if full_rank
            else [predictor.name + suffix for suffix in predictor.suffixes]
            for predictor, full_rank in self.full_rank.items()
        ]
        # The first predictor varies fastest, as in R.
        return [":".join(parts[::-1]) or "intercept" for parts in product(*each[::-1])]


class Coder:
    """A way from the values of the variables to named columns, learnt from the rows observed.

    ``matrix`` is those rows, coded. The blocks make ``width`` columns, of which empty cells may
    leave only some ``kept``.
    """

    def __init__(self, terms: Sequence[Term], columns: Mapping[str, Column], rows: int) -> None:
        expressions = dict.fromkeys(expression for term in terms for expression in term)
        learnt = {expression: Predictor(expression, columns) for expression in expressions}
        self.predictors = [*learnt.values()]
        self.terms = [tuple(learnt[expression] for expression in term) for term in terms]
        self.intercept = INTERCEPT in terms
        self.blocks: list[Block] = []
        self.width = 0
        spanned: set[frozenset[Predictor]] = set()
        for term in self.terms:
            for full_rank in _unspanned(term, spanned):
                self.blocks.append(Block(full_rank, self.width))
                self.width += self.blocks[-1].width
        # A slice, unlike a mask, selects all the columns without copying them.
        self.kept: Any = slice(None)
        self._observed = {each: each.observed for each in self.predictors}
        self.matrix = self._assemble(self._observed, rows)
        self.names = tuple(name for block in self.blocks for name in block.names())

    def __call__(self, values: Values, rows: int) -> Floats:
        """Code new rows, refusing one in an empty cell."""
        evaluated = {predictor: predictor(values) for predictor in self.predictors}
        matrix = self._assemble(evaluated, rows)
        if (unknown := self.inestimable(matrix).any(axis=1)).any():
            row = np.argmax(unknown)
            cell = [
                f"{p.name} {p.levels[codes[row]]!r}" for p, codes in evaluated.items() if p.levels
            ]
            raise ValueError(
                f"The data have no rows with {' and '.join(cell)}, so this model says nothing "
                "about that combination."
            )
        return matrix[:, self.kept]

    def allow_for_empty_cells(self) -> None:
        """Drop the columns of an interaction that combinations with no rows make redundant."""
        rows = len(self.matrix)
        kept = np.ones(self.width, dtype=bool)
        self.incomplete = [
            block
            for block in self.blocks
            if sum(bool(each.levels) for each in block.full_rank) > 1
            and not cells_seen(block.full_rank).all()
        ]
        for block in self.incomplete:
            margins = [margin.coded(self._observed, rows) for margin in block.margins()]
            # Taken last, the first level that has rows is dropped, and so becomes the baseline.
            columns = np.hstack([*margins, self.matrix[:, block.columns][:, ::-1]])
            needed = np.count_nonzero(columns, axis=0) > 0
            check_size(rows, needed.sum(), self.predictors)
            needed[needed] = _independent(columns[:, needed])
            kept[block.columns] = needed[::-1][: block.width]
        if kept.all():
            return
        # A weighted sum is estimable if its weights are related as the columns of the data are.
        self._unit = np.abs(self.matrix).max(axis=0)
        self._unit[self._unit == 0] = 1
        scaled = self.matrix / self._unit
        self._relation = np.linalg.lstsq(scaled[:, kept], scaled[:, ~kept])[0]
        self.kept = kept
        self.matrix = self.matrix[:, kept]
        self.names = tuple(compress(self.names, kept))

    def inestimable(self, weights: Floats) -> Floats:
        """Return the part of each row of weights, on all the columns, that no data bear on."""
        if isinstance(self.kept, slice):
            return weights[:, :0]
        scaled = weights / self._unit
        part = scaled[:, ~self.kept] - scaled[:, self.kept] @ self._relation
        return part * (np.abs(part) > 1e-8 * np.abs(scaled).max(axis=1, keepdims=True))

    def categories(self, names: Any) -> list[Predictor]:
        """Return the categories with this name or these names, each free to vary by itself."""
        known = {each.name: each for each in self.predictors if each.levels}
        found = []
        for name in names if isinstance(names, list | tuple) else [names]:
            if name not in known:
                raise ValueError(
                    f"{name!r} is not among the model's fixed categories, {[*known]}. For numbers "
                    "that are levels, fit C(dose); for a covariate use line(), and for a random "
                    "term, effects."
                )
            own = {*known[name].variables}
            if sum(not own.isdisjoint(each.variables) for each in self.predictors) > 1:
                raise ValueError(
                    f"{name} shares a column with another part of the formula, which would not "
                    "change with it. Use line() at the values that you mean."
                )
            found.append(known[name])
        return found

    def _assemble(self, evaluated: Evaluated, rows: int) -> Floats:
        # Empty cells may yet bring the columns of an interaction within the limit.
        check_size(rows, self.width, self.predictors, slack=10)
        matrix = np.zeros((rows, self.width), order="F")
        for block in self.blocks:
            matrix[:, block.columns] = block.coded(evaluated, rows)
        return matrix


def term_name(term: Iterable[Predictor]) -> str:
    return ":".join(predictor.name for predictor in term)


def cells_seen(predictors: Iterable[Predictor]) -> Booleans:
    """Mark the combinations of levels that have rows, with an axis for each category."""
    categories = [each for each in predictors if each.levels]
    seen = np.zeros([len(each.levels) for each in categories], dtype=bool)
    seen[*(each.observed for each in categories)] = True
    return seen


def check_size(
    rows: int,
    coefficients: int,
    variables: Sequence[Variable | Predictor],
    most: int = _MOST_COEFFICIENTS,
    slack: int = 1,
) -> None:
    """Refuse a design that would exhaust memory."""
    if coefficients > slack * most or rows * coefficients > _MOST_ENTRIES:
        raise ValueError(
            f"The model would have {coefficients:,} coefficients for {rows:,} rows. The limits are "
            f"{most:,} coefficients, and {_MOST_ENTRIES:,} for rows times coefficients."
            f"{level_counts(variables)} Drop a column that only identifies rows, and give one with "
            "many groups a random effect, as in fit('y ~ x + (1|group)', data)."
        )


def level_counts(variables: Sequence[Variable | Predictor]) -> str:
    return "".join(f" {v.name} has {len(v.levels):,} levels." for v in variables if v.levels)


def _unspanned(
    term: Sequence[Predictor], spanned: set[frozenset[Predictor]]
) -> list[dict[Predictor, bool]]:
    """Return the blocks that a term adds to what is ``spanned``, and bring that up to date.

    A term spans the contrasts of each subset of its categories. Where two new subsets differ by
    one category, a column for every level of it spans both.
    """
    choices = product(*[(True, False) if each.levels else (True,) for each in term])
    blocks: list[dict[Predictor, bool]] = []
    for subset in sorted((tuple(compress(term, chosen)) for chosen in choices), key=len):
        if frozenset(subset) in spanned:
            continue
        spanned.add(frozenset(subset))
        block = dict.fromkeys(subset, False)
        while pairs := [
            (smaller, each)
            for smaller in blocks
            for each in block
            if smaller | {each: False} == block and each not in smaller
        ]:
            smaller, each = pairs[0]
            blocks.remove(smaller)
            block[each] = True
        blocks.append(block)
    return blocks


def _independent(matrix: Floats) -> Booleans:
    """Mark each column that the earlier ones cannot make, by Gram and Schmidt's process."""
    columns = np.transpose(np.linalg.qr(matrix, mode="r"))
    basis = np.zeros_like(columns)
    for j, column in enumerate(columns):
        rest = column - basis[:j] @ column @ basis[:j]
        # A second pass removes what rounding left of the first.
        rest -= basis[:j] @ rest @ basis[:j]
        if (length := np.linalg.norm(rest)) > 1e-11 * np.linalg.norm(column):
            basis[j] = rest / length
    return np.count_nonzero(basis, axis=1) > 0
