"""Columns reduced to a triangle, from which every partial and multiple correlation can be read.

If the centred columns are QR, the last two entries of R's last column are in the ratio
r : √(1 - r²), for the last two columns given the others (Chapter 15). So artanh r keeps its digits
when r is near ±1.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._inputs.arrays import Floats
from exactbayes._inputs.columns import (
    Column,
    NanPolicy,
    complete_rows,
    has_names,
    list_some,
    listed,
)
from exactbayes._inputs.design import read_design
from exactbayes._models.linear.least_squares import factorise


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
            f"{columns[-1].name}{' given the covariates' * (k > 0)} needs at least {k + 3} "
            f"complete rows, and there are {n or 'none'}."
        )
    along, across = last_column(columns, k)[-2:]
    return float(np.arcsinh(along / across))


def last_column(columns: Sequence[Column], covariates: int) -> Floats:
    """Return the last column of an R with a positive diagonal, without the intercept's row."""
    values = [column.values for column in columns]
    # The intercept has no name here, since a reader's column may be called "intercept".
    names = ["", *(column.name for column in columns)]
    ones = np.ones((len(values[0]), 1))
    refusal = partial(_refusal, values, covariates)
    R = factorise(ones, names, True, *values, refusal=refusal).triangle
    return (np.sign(R.diagonal()) * R[:, -1])[1:]


def some_of(names: Sequence[str]) -> str:
    """Join a few names as a sentence does."""
    return list_some(names, 5) if len(names) > 6 else listed(names)


def _refusal(
    values: Sequence[Floats], covariates: int, names: Sequence[str], j: int, involved: list[str]
) -> ValueError:
    """Say why column j, counted from the intercept, adds nothing to those ``involved``."""
    if not any(involved):
        return ValueError(
            f"{names[j]} is constant at {values[j - 1][0]:g}, so it has no correlation with "
            "anything. Check that it is the column you meant."
        )
    others = some_of([*filter(None, involved)])
    if j <= covariates:
        return ValueError(
            f"The covariates are collinear: {names[j]} is a linear function of {others}. Drop one "
            "of them."
        )
    x, y = values[:2]
    r = np.sign(y[x.argmax()] - y[x.argmin()])
    fault = (
        f"{names[j]} is exactly a linear function of {others}, so nothing of it is left"
        if covariates
        else f"{others} and {names[j]} lie exactly on a line, so r = {r:.0f}"
    )
    return ValueError(
        f"{fault} and the posterior is improper. Check whether one was computed from another."
    )
