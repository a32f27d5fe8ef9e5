"""Linear models at sizes where time or memory could grow faster than the job."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from timing import megabytes, milliseconds, print_table

import exactbayes as eb


def measure(rng: np.random.Generator) -> Iterator[list[Any]]:
    x, y = rng.normal(size=(2, 1_000_000))
    line = eb.regression(y, x)
    fives = np.arange(50_000) // 5
    mixed = eb.variance_components(y[:3000] + x[fives[:3000]], fives[:3000], x[-3000:])
    levels = {"level": pd.Categorical(fives[:10_000]), "x": x[:10_000]}
    uneven = np.repeat(np.arange(3000), np.arange(3000) // 10 + 1)
    columns = rng.normal(size=(len(uneven), 10))
    for name, call in {
        "a regression's predictive at 10^5 rows": lambda: line.predictive(x[:100_000]).summary(),
        "the same at 10^6 rows": lambda: line.predictive(x).summary(),
        "a mixed model's at 10^4 rows": lambda: mixed.predictive(x[:10_000]).summary(),
        "the same at 10^5 rows": lambda: mixed.predictive(x[:100_000]).summary(),
        "effects of 10^4 groups that do not differ": lambda: eb.variance_components(
            y[:50_000], fives
        ).effects.summary(),
        "a category of 2,000 levels": lambda: eb.regression(y[:10_000], levels).summary(),
        "ratio_coverage, 300 sizes, 10 columns": lambda: eb.ratio_coverage(
            uneven, columns, ratio=1
        ),
    }.items():
        yield [name, milliseconds(call), megabytes(call)]


def report(rng: np.random.Generator) -> None:
    print_table("Large linear models, with their summaries", ["Work", "ms", "MB"], measure(rng))
