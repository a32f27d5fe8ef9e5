"""What every linear model can do, with or without random terms.

Given the variance ratios, a weighted sum of coefficients and effects is Student's t (Chapters 8 and
13). An algebra says which t, and the posterior is their average over its grid.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from exactbayes._inputs.arrays import Floats, Integers
from exactbayes._inputs.coding import term_name
from exactbayes._inputs.columns import Column, one_count, read_weights
from exactbayes._inputs.design import Design, NewRows, RandomTerm
from exactbayes._integrate.grid import Grid
from exactbayes._models.linear.algebra import Algebra, Random, new_level
from exactbayes._posteriors.display import About, Posteriors, Tabulated
from exactbayes._posteriors.mixture import Mixtures, Predictions, student_mixture
from exactbayes._posteriors.posterior import Posterior
from exactbayes._posteriors.students import Averages

REFERENCE_PRIOR = "reference, 1/variance"


@dataclass(frozen=True, eq=False)
class Quantities:
    """Rows of weights on the coefficients and effects, as the components of their mixtures."""

    algebra: Algebra
    rows: Floats
    random: Random
    noise: bool = False

    def __call__(self, grid: Grid, which: Integers) -> Averages:
        random = [(codes[which], values[which]) for codes, values in self.random]
        return self.algebra.students(grid, self.rows[which], random, self.noise)


@dataclass(frozen=True, repr=False, eq=False)
class LinearModel(Tabulated):
    """A design and a response, with the algebra that averages over their variance ratios."""

    _design: Design
    _response: Column
    _terms: Sequence[RandomTerm]
    _algebra: Algebra
    about: About = field(kw_only=True)

    @cached_property
    def coefficients(self) -> Posteriors:
        """The posterior of each coefficient by name, in column order with the intercept first."""
        names = self._design.names
        return Mixtures(names, self._algebra.grid, self._fixed(np.eye(len(names))), self.about)

    @property
    def fitted(self) -> Any:
        """The posterior mean of y's expected value at each row used, with its groups' effects."""
        return self._by_row(self._algebra.scaling.centre + self._fitted, "fitted")

    @property
    def residuals(self) -> Any:
        """The observed less the fitted value, for each row used."""
        centred = self._response.values - self._algebra.scaling.centre
        return self._by_row(centred - self._fitted, "residual")

    def line(self, X: Any = None) -> Any:
        """Return the posterior of the mean of y at new values of X.

        Parameters
        ----------
        X : number, array_like, dict or DataFrame
            One point or many. Whatever has names is matched to the model's columns by name,
            and a single value in a dict is repeated beside longer ones.

        Returns
        -------
        Posterior or Predictions
            A `Posterior` for one point (a number, or one value for each column), and otherwise
            `Predictions`, whose ``interval`` gives a band.
        """
        return self._predict(X, noise=False)

    def predictive(self, X: Any = None) -> Any:
        """Return the distribution of a new observation at new values of X, given as for `line`."""
        return self._predict(X, noise=True)

    def contrast(self, weights: Any) -> Posterior:
        """Return the posterior of a weighted sum of the coefficients.

        ``weights`` has one number for each coefficient, or is a dict from some names to numbers.
        """
        row = read_weights(weights, self._design.names)[None]
        posterior = student_mixture("contrast", self._algebra.grid, self._fixed(row))
        return posterior.described(self.about)

    def _fixed(self, rows: Floats, noise: bool = False) -> Quantities:
        return Quantities(self._algebra, rows, [new_level(len(rows))] * len(self._terms), noise)

    def _predict(self, X: Any, noise: bool, groups: Any = ()) -> Any:
        factors = [factor for term in self._terms for factor in term.factors]
        points = self._design.new_rows(X, factors, groups)
        random = []
        for term in self._terms:
            codes, values = term.at(points)
            # A line leaves out a group that is not given, and a new observation draws a new one.
            random.append((codes, values if noise else values * (codes >= 0)))
        quantities = Quantities(self._algebra, points.matrix, random, noise)
        name = f"{'new' if noise else 'mean'} {self._response.name}"
        describe = partial(_describe, self.about, points, self._terms, quantities)
        grid = self._algebra.grid
        band = Predictions(name, len(points.matrix), grid, quantities, describe, points.labels)
        return band[0] if points.single else band

    @cached_property
    def _fitted(self) -> Floats:
        """The fitted values less the centre of y, which would round them."""
        if not len(self._design.matrix):
            raise ValueError("A fit from summaries has no rows, so no fitted values or residuals.")
        return self._algebra.fitted(self._design.matrix)

    def _by_row(self, values: Floats, name: str) -> Any:
        index = self._response.index
        return values if index is None else pd.Series(values, index, name=name)


def design_notes(design: Design, response: Column) -> tuple[str, ...]:
    """Return what a fit's display must say of its response and of empty cells."""
    notes = two_values_note(response)
    if left_out := design.coder.width - len(design.names):
        terms = " and ".join(term_name(block.full_rank) for block in design.coder.incomplete)
        notes += (
            f"Some combinations in {terms} have no rows, which leaves out {left_out:,} of the "
            "usual coefficients and alters others. means(), differences() and terms() still hold.",
        )
    return notes


def two_values_note(response: Column) -> tuple[str, ...]:
    """Say so if a response that is fitted as normal is a yes or a no."""
    y = response.values
    # Of just two values, each is either the least or the greatest, and not both.
    if len(y) < 4 or ((y == y.min()) == (y == y.max())).any():
        return ()
    return (
        f"{response.name} has only two values, and is fitted here as if it were normal. To compare "
        "the rates of two groups, use compare_proportions.",
    )


def read_draws(size: int, rng: Any) -> tuple[int, Generator]:
    """Read how many draws are wanted, and their seed or generator."""
    return one_count(size, "size", least=1), np.random.default_rng(rng)


def draws_table(names: Sequence[Hashable], drawn: Floats) -> pd.DataFrame:
    """Return draws by name, with the square of the last column as the residual variance."""
    drawn[:, -1] **= 2
    last = "(residual variance)" if "residual variance" in names else "residual variance"
    return pd.DataFrame(drawn, columns=[*names, last])


def _describe(
    about: About,
    points: NewRows,
    terms: Sequence[RandomTerm],
    quantities: Quantities,
    which: Integers,
) -> About:
    """Say which groups these points belong to, and whether any lies outside the data."""
    notes = []
    for term, (codes, _) in zip(terms, quantities.random, strict=True):
        grouping = term.grouping
        unknown = "a new" if quantities.noise else "the average"
        if len(which) == 1 and codes[which[0]] >= 0:
            notes.append(f"For {grouping} {term.levels[codes[which[0]]]}")
        elif (known := codes[which] >= 0).all():
            notes.append(f"For the given {grouping}")
        else:
            notes.append(f"For {unknown} {grouping}{' where none is given' * bool(known.any())}")
    return about.noting(*dict.fromkeys(notes), *points.outside(which))
