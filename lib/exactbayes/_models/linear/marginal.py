"""Marginal means, their differences and the hypotheses of terms, as weights on the coefficients.

A marginal mean is the average of the fitted line over the levels of the other categories, each
with the same weight, with covariates at their means (Chapter 21). A term's hypothesis is that its
table of marginal means, or of slopes, holds nothing that the terms below it could not make. Both
are functions of the line, and so are the same however it is coded.
"""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import compress, product
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import linalg, special

from exactbayes._inputs import notation
from exactbayes._inputs.arrays import Booleans, Floats, Integers
from exactbayes._inputs.coding import cells_seen, term_name
from exactbayes._inputs.columns import list_some
from exactbayes._inputs.design import Design
from exactbayes._inputs.predictors import Predictor
from exactbayes._models.linear.algebra import Algebra, LeastSquares
from exactbayes._models.linear.least_squares import factorise
from exactbayes._models.linear.model import LinearModel
from exactbayes._posteriors.display import Posteriors
from exactbayes._posteriors.mixture import Mixtures

_MOST_WEIGHTS = 50_000_000


class MarginalModel(LinearModel):
    """A linear model that is read by its terms and its marginal means, however it is coded."""

    def means(self, factor: Any, by: Any = None) -> Posteriors:
        """Return the posterior of the marginal mean at each level of a category.

        The other categories are weighted equally, whatever their numbers of rows, covariates are
        at their means, and random effects are zero. Baselines and origins make no difference.

        Parameters
        ----------
        factor : str or list of str
            A category among the fixed terms, such as ``"dose"`` for ``C(dose)``; or several.
        by : str or list of str, optional
            A category to hold at each of its levels in turn, and not to average over.

        Returns
        -------
        mapping
            From each level to its posterior; with several categories, from a tuple of levels. A
            mean that takes in a combination of levels with no rows is left out, and named in the
            display.

        See Also
        --------
        differences, terms
        line : The mean at values of your choice.

        Examples
        --------
        >>> import exactbayes as eb
        >>> fit = eb.fit("len ~ supp * C(dose)", eb.load("tooth_growth"))
        >>> print("{:.2f} to {:.2f}".format(*fit.means("supp")["OJ"].interval(0.95)))
        19.33 to 21.99
        >>> print(f"{fit.means('supp', by='dose')['OJ', 0.5].median():.2f}")
        13.23
        """
        own, within, rows = ReferenceGrid(self._design).table(factor, by)
        keys = [key if len(key) > 1 else key[0] for key in map(add, own, within)]
        return self._estimable(keys, rows, "mean of ")

    def differences(self, factor: Any, by: Any = None) -> Posteriors:
        """Return the posterior of the difference between each pair of `means`.

        Each is a later level less an earlier one, under a key such as ``"VC - OJ"``, or with
        ``by``, ``"VC - OJ | 0.5"``. Each interval is for its own difference: the probability that
        all of them hold together is less.

        See Also
        --------
        means, terms
        contrast : Any other weighted sum.

        Examples
        --------
        >>> import exactbayes as eb
        >>> fit = eb.fit("len ~ supp * C(dose)", eb.load("tooth_growth"))
        >>> print("{:.2f} to {:.2f}".format(*fit.differences("supp")["VC - OJ"].interval(0.95)))
        -5.58 to -1.82
        """
        own, within, rows = ReferenceGrid(self._design).table(factor, by)
        # Means are compared only at the same levels of ``by``.
        codes = np.unique([*map(repr, within)], return_inverse=True)[1]
        earlier, later = np.triu(codes == codes[:, None], 1).nonzero()
        if not 0 < len(later) * rows.shape[1] < _MOST_WEIGHTS:
            raise ValueError(
                f"There would be {len(later):,} differences. Choose another by=, or use contrast() "
                "for those that you need."
            )
        labels = [
            f"{level_name(own[j])} - {level_name(own[i])}"
            + f" | {level_name(within[i])}" * bool(within[i])
            for i, j in zip(earlier, later, strict=True)
        ]
        return self._estimable(labels, rows[later] - rows[earlier], "")

    def terms(self) -> pd.DataFrame:
        """Return the evidence for each fixed term but the intercept, and its size.

        A term's hypothesis is that its contrasts of `means` are zero ("type III"). For a covariate
        they are contrasts of slopes, taken at the means of all covariates, its own included.

        Returns
        -------
        DataFrame
            With a row for each term, and these columns.

            ===============  =================================================================
            ``df``           The number of contrasts.
            ``tail``         Given the variances, the probability outside the credible
                             ellipsoid that just reaches zero, averaged over their posterior.
                             It is not the probability that the term is absent, and has
                             the absolute accuracy of the model's other probabilities.
            ``eta_squared``  The term's sum of squares, over that plus all that the fixed
                             terms leave unexplained, between groups as well as within them.
            ``note``         Only if empty cells leave some of a term's contrasts untested.
            ===============  =================================================================

        See Also
        --------
        means, differences
        """
        return self._term_table().drop(columns="F")

    def _term_table(self) -> pd.DataFrame:
        reference = ReferenceGrid(self._design)
        weights = self._algebra.grid.weights
        fixed_only = self._without_random_terms()
        table = {}
        for term in filter(None, self._design.coder.terms):
            rows, wanted = reference.hypothesis(term)
            df = len(rows)
            f = tail = np.nan
            if df:
                joint = self._algebra.contrasts(rows)
                tail = special.fdtrc(df, joint.df, joint.f_statistic()) @ weights
                # The size of a term is measured against all that the fixed terms leave.
                ordinary = fixed_only.contrasts(rows)._replace(estimate=[weights] @ joint.estimate)
                f = ordinary.f_statistic().item()
            note = f"empty cells leave {df} of {wanted} contrasts" if df < wanted else ""
            table[term_name(term)] = [df, f, tail, df * f / (df * f + fixed_only.df), note]
        headings = ["df", "F", "tail", "eta_squared", "note"]
        result = pd.DataFrame([*table.values()], [*table], headings)
        return result if any(result.note) else result.drop(columns="note")

    def _without_random_terms(self) -> Algebra:
        """The fit of the fixed terms alone."""
        if not self._terms:
            return self._algebra
        design = self._design
        factor = factorise(design.matrix, design.names, design.intercept, self._response.values)
        return LeastSquares(factor, len(design.matrix) - len(design.names))

    def _estimable(self, labels: Sequence[Hashable], rows: Floats, prefix: str) -> Posteriors:
        """Return the posteriors of those rows of weights that need no empty cell."""
        coder = self._design.coder
        unknown = np.count_nonzero(coder.inestimable(rows), axis=1) > 0
        absent = [*compress(labels, unknown)]
        note = (
            "Cannot be estimated, since some combination of levels has no rows: "
            f"{list_some([*map(repr, absent)])}. Ask with by= for only those that have, or leave "
            "the interaction out of the model."
        )
        if unknown.all():
            raise ValueError(note)
        quantities = self._fixed(rows[~unknown][:, coder.kept])
        about = self.about.noting(note) if absent else self.about
        names = [*compress(labels, ~unknown)]
        return Mixtures(names, self._algebra.grid, quantities, about, prefix)


class Cells(NamedTuple):
    """Combinations of levels: each category's level in each, and its weight in an average."""

    codes: dict[Predictor, Integers]
    weights: Floats

    def agree(self, other: Self) -> Booleans:
        """Mark the pairs that have the same level of every category that they share."""
        agree = np.ones((len(self.weights), len(other.weights)), dtype=bool)
        for each in self.codes.keys() & other.codes.keys():
            agree &= self.codes[each][:, None] == other.codes[each]
        return agree

    def labels(self, categories: Sequence[Predictor]) -> list[tuple]:
        rows = range(len(self.weights))
        return [tuple(c.levels[self.codes[c][row]] for c in categories) for row in rows]


class ReferenceGrid:
    """The combinations of levels that a marginal mean is an average over.

    A category that the formula has only beside another, as pen in farm/pen, is nested in it. Each
    farm then has only its own pens, which share its weight.
    """

    def __init__(self, design: Design) -> None:
        self._coder = design.coder
        self._means = {v.name: np.array([v.mean]) for v in design.variables if not v.levels}
        self._at_means = {
            each: each(self._means)
            if all(variable.name in self._means for variable in each.variables)
            else each.observed.mean(axis=0, keepdims=True)
            for each in design.coder.predictors
            if not each.levels
        }
        terms = {
            each: {term for term in design.coder.terms if each in term}
            for each in design.coder.predictors
            if each.levels
        }
        self._parents = {a: [b for b in terms if terms[a] < terms[b]] for a in terms}
        self._shares = {each: _shares([*self._parents[each], each]) for each in terms}

    def hypothesis(self, term: Sequence[Predictor]) -> tuple[Floats, int]:
        """Return the contrasts that are zero without a term, and how many full cells would give."""
        covariates = [each for each in term if not each.levels]
        cells = self._cells(term)
        lower = [
            self._cells(other).agree(cells)
            for other in [(), *self._coder.terms]
            if {*covariates} <= {*other} < {*term}
        ]
        # The contrasts among the term's cells that are zero for whatever a lower term can make.
        basis = linalg.null_space(np.vstack([0 * cells.weights, *lower])).T
        tables = [
            self._rows(cells, dict(zip(covariates, columns, strict=True)))
            for columns in product(*(np.eye(len(each.suffixes)) for each in covariates))
        ]
        rows = np.vstack([basis @ table for table in tables])
        # Where rounding left a weight on the intercept, it would multiply a large mean.
        rows[np.abs(rows) < 1e-12 * np.abs(tables).max(axis=(0, 1))] = 0
        wanted = len(rows)
        if (unknown := self._coder.inestimable(rows)).any():
            rows = linalg.null_space(unknown.T[unknown.any(axis=0)], rcond=1e-7).T @ rows
        return rows[:, self._coder.kept], wanted

    def table(self, factor: Any, by: Any) -> tuple[list[tuple], list[tuple], Floats]:
        """Return each mean's levels of ``factor``, its levels of ``by``, and its weights."""
        own = self._coder.categories(factor)
        within = self._coder.categories([] if by is None else by)
        if not own or len({*own, *within}) < len(own + within):
            raise ValueError("Name a category as the factor, and none of them twice.")
        cells = self._cells(within + own)
        if len({*cells.labels(within + own)}) < len(cells.weights):
            # Pen 1 of one farm is not pen 1 of another.
            within = [each for each in cells.codes if each not in own]
        return cells.labels(own), cells.labels(within), self._rows(cells, {})

    def _cells(self, predictors: Collection[Predictor]) -> Cells:
        """Return the cells of these categories and of any that hold them, with their weights."""
        wanted = [each for each in predictors if each.levels]
        parents = [parent for each in wanted for parent in self._parents[each]]
        sizes = {each: len(each.levels) for each in parents + wanted}
        cells = dict(zip(sizes, np.indices([*sizes.values()]), strict=True))
        weights = np.ones([*sizes.values()])
        for each in sizes:
            weights *= self._shares[each][*map(cells.get, [*self._parents[each], each])]
        used = weights > 0
        return Cells({each: codes[used] for each, codes in cells.items()}, weights[used])

    def _rows(self, cells: Cells, slopes: Mapping[Predictor, Floats]) -> Floats:
        """Return the weights of each cell's mean, or of its slope in some covariates' columns."""
        rows = np.zeros((len(cells.weights), self._coder.width))
        for block in self._coder.blocks:
            values = self._slopes(block.full_rank, slopes)
            if len(values) == len(slopes):
                grid = self._cells(block.full_rank)
                coded = block.coded(self._at_means | values | grid.codes, len(grid.weights))
                shares = cells.agree(grid) * grid.weights
                rows[:, block.columns] = shares / shares.sum(axis=1, keepdims=True) @ coded
        return rows

    def _slopes(
        self, predictors: Collection[Predictor], slopes: Mapping[Predictor, Floats]
    ) -> dict[Predictor, Floats]:
        """Return how much of each slope a predictor holds: x² has 2x̄ of that in x at its mean."""
        values = {}
        for (covariate, column), each in product(slopes.items(), predictors):
            base, low = notation.as_power(covariate.expression)
            other, high = notation.as_power(each.expression)
            if base == other and high >= low:
                mean = self._means.get(each.variables[0].name, 1)
                values[each] = math.comb(high, low) * mean ** (high - low) * column[None]
        return values


def _shares(family: Sequence[Predictor]) -> Floats:
    """Return the weight of each level of the last category, within each cell of its parents."""
    seen = cells_seen(family)
    # A cell of the parents that has no rows is empty, and must not pass for one that cannot occur.
    seen[~seen.any(axis=-1)] = True
    return seen / seen.sum(axis=-1, keepdims=True)


def level_name(level: Any) -> str:
    """Write out a level, or a combination of them."""
    return ":".join(map(str, level)) if isinstance(level, tuple) else str(level)
