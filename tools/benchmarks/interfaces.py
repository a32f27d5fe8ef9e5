"""Each call that reads rows, given them in each of the forms that it takes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from timing import milliseconds, print_table

import exactbayes as eb

SIZES = (30, 1000, 10_000)

CALLS: dict[str, Callable[[Any], Any]] = {
    "correlation": lambda t: eb.correlation(t["x"], t["y"]),
    "partial correlation": lambda t: eb.correlation(t["x"], t["y"], given=t["z"]),
    "multiple_correlation": lambda t: eb.multiple_correlation(t["y"], {c: t[c] for c in "xz"}),
    "correlation_matrix": lambda t: eb.correlation_matrix({c: t[c] for c in "xyz"}),
    "compare_means": lambda t: eb.compare_means(t["x"], t["y"]),
    "compare_variances": lambda t: eb.compare_variances(t["x"], t["y"]),
    "regression": lambda t: eb.regression(t["y"], {c: t[c] for c in "xzb"}),
    "anova": lambda t: eb.anova(t["y"], t["b"]),
    "variance_components": lambda t: eb.variance_components(t["y"], t["a"], t["x"]),
    "fit, plain columns": partial(eb.fit, "y ~ x + z + b"),
    "fit, expressions": partial(eb.fit, "y ~ poly(x, 2) + z * b"),
    "fit, one random term": partial(eb.fit, "y ~ x + (1|a)"),
    "fit, two random terms": partial(eb.fit, "y ~ x + (1|a) + (1|b)"),
}


def forms(rng: np.random.Generator, rows: int) -> dict[str, Any]:
    x, z, noise, effects = rng.normal(size=(4, rows))
    a = np.arange(rows) // 5
    b = np.resize(["p", "q", "r"], rows)
    arrays = {"x": x, "z": z, "y": x + effects[a] + noise, "a": a, "b": b}
    unused = pd.DataFrame(rng.normal(size=(rows, 500))).add_prefix("unused")
    return {
        "arrays": arrays,
        "lists": {name: column.tolist() for name, column in arrays.items()},
        "DataFrame": pd.DataFrame(arrays),
        "with 500 unused columns": pd.DataFrame(arrays).join(unused),
    }


def measure(tables: list[dict[str, Any]]) -> Iterator[list[Any]]:
    for name, call in CALLS.items():
        for rows, each in zip(SIZES, tables, strict=True):
            times = [
                milliseconds(lambda c=call, t=table: c(t).summary(), seconds=0.02)
                for table in each.values()
            ]
            yield [name, f"{rows:,}", *times]


def report(rng: np.random.Generator) -> None:
    tables = [forms(rng, rows) for rows in SIZES]
    headings = ["Call", "Rows", *tables[0]]
    print_table("Each call with its summary, by form of input (ms)", headings, measure(tables))
