"""Columns reduced to a triangle, from which every partial and multiple correlation can be read.

If R'R is the correlation matrix and R is triangular, the last two entries of its last column are in
the ratio r : √(1 - r²), for the last two columns given the others (Chapter 15).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import EPSILON, Floats
from exactbayes._inputs.columns import Column, NanPolicy, complete_rows, has_names, standardise
from exactbayes._inputs.design import read_design


def with_covariates(X: Any, measured: Sequence[Column], nan_policy: NanPolicy) -> list[Column]:
    """Return the complete rows of the covariates, categories as indicators, and then the rest."""
    if X is None:
        return complete_rows(measured, nan_policy)
    short = isinstance(X, list) and 0 < len(X) < len(measured[0].values)
    if isinstance(X, str) or (short and isinstance(X[0], str | pd.Series)):
        raise ValueError(
            'Give the covariates as a table of the same rows, as in table[["age", "sex"]].'
        )
    if not has_names(X) and np.ndim(X) == 1:
        X = {"covariate": X}
    design, rest = read_design(X, measured, True, nan_policy)
    return [*map(Column, design.names[1:], design.matrix.T[1:]), *rest]


def sample_z(columns: Sequence[Column]) -> float:
    """Return artanh r for the last two columns, given any that come before them."""
    n = len(columns[0].values)
    k = len(columns) - 2
    if n < k + 3:
        raise ValueError(
            f"Too few {'rows' if k else 'pairs'}: the correlation of {columns[-2].name} and "
            f"{columns[-1].name}{f' given {k} covariates' * (k > 0)} needs at least {k + 3} "
            f"complete rows, and there are {n or 'none'}."
        )
    along, across = triangle(columns, k)[-2:, -1]
    return float(np.arcsinh(along / across))


def triangle(columns: Sequence[Column], covariates: int) -> Floats:
    """Return R, with a positive diagonal, such that R'R is the columns' correlation matrix.

    Its entries keep their digits when a correlation is near ±1, as those of R'R would not.
    """
    n = len(columns[0].values)
    directions = np.empty((len(columns), n))
    rounding = np.empty(len(columns))
    for j, (name, values, *_) in enumerate(columns):
        mean, spread, directions[j] = standardise(values)
        if spread == 0:
            raise ValueError(
                f"{name} is constant at {mean:g}, so it has no correlation with anything. Check "
                "that it is the column you meant."
            )
        rounding[j] = EPSILON * (4 + (1 + abs(mean) / spread) * np.sqrt(n))
    R: Any = np.linalg.qr(directions.T, mode="r")
    R *= np.copysign(1, R.diagonal())[:, None]
    # A column of the inverse says how much each column's rounding counts in what is left of one.
    np.fill_diagonal(R, np.maximum(R.diagonal(), 1e-20))
    with np.errstate(all="ignore"):
        lost = ~(rounding @ np.abs(np.linalg.inv(R)) < 1)
    if lost.any():
        raise ValueError(_dependence([c.name for c in columns], R, int(lost.argmax()), covariates))
    return R


def listed(names: Sequence[str]) -> str:
    """Join a few names as a sentence does."""
    if len(names) > 6:
        names = [*names[:5], f"{len(names) - 5} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _dependence(names: Sequence[str], R: Floats, j: int, covariates: int) -> str:
    weights = np.linalg.solve(R[:j, :j], R[:j, j])
    others = listed([name for name, w in zip(names, weights, strict=False) if abs(w) > 1e-7])
    if j < covariates:
        return (
            f"The covariates are collinear: {names[j]} is a linear function of {others}. Drop one "
            "of them."
        )
    fault = (
        f"{names[j]} is exactly a linear function of {others}, so nothing of it is left"
        if covariates
        else f"{names[0]} and {names[1]} lie exactly on a line, so r = {np.sign(R[0, 1]):.0f}"
    )
    return f"{fault} and the posterior is improper. Check whether one was computed from another."
