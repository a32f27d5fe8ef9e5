"""Terms, means and differences, beside car or lmerTest with emmeans where R has them."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import against_target, milliseconds, print_table

import exactbayes as eb

# Below this many milliseconds of the peer's there is no target.
NOTICED = 20
PEERS = """
suppressMessages({{library(car); library(emmeans); library(lmerTest)}})
options(contrasts = c("contr.sum", "contr.poly"))
emm_options(lmer.df = "satterthwaite", lmerTest.limit = Inf)
table <- read.csv("table.csv", stringsAsFactors = TRUE)
timed <- function(call) cat(1000 * median(replicate(3, system.time(call())[[3]])), "")
fit <- {fitter}({formula}, table)
timed(function() {test}(fit, type = 3))
means <- function() suppressMessages(emmeans(fit, ~ b | a))
timed(function() summary(means()))
timed(function() confint(pairs(means()), adjust = "none"))
"""
MODELS = [
    ("y ~ a * b + x", "lm", "Anova"),
    ("y ~ a * b + x + (1|block)", "lmer", "anova"),
    ("y ~ a * b + x + (1|block/a)", "lmer", "anova"),
    ("y ~ a * b + x + (x|block)", "lmer", "anova"),
]
CALLS = {
    "terms": lambda fit: fit.terms(),
    "means": lambda fit: fit.means("b", by="a").summary(),
    "differences": lambda fit: fit.differences("b", by="a").summary(),
}


def split_plot(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    blocks = rows // 15
    block = rng.integers(blocks, size=rows)
    a = rng.integers(3, size=rows)
    x = rng.normal(size=rows)
    effects = rng.normal(size=(blocks, 5))
    y = effects[block, a] + effects[block, 3] + x * effects[block, 4] + rng.normal(size=rows)
    table = pd.DataFrame({"a": a, "b": rng.integers(4, size=rows), "block": block})
    return ("L" + table.astype(str)).assign(x=x, y=y)


def against_r(rng: np.random.Generator) -> Iterator[list[Any]]:
    for rows in (150, 1_500, 15_000):
        table = split_plot(rng, rows)
        for formula, fitter, test in MODELS:
            with tempfile.TemporaryDirectory() as folder:
                table.to_csv(Path(folder, "table.csv"))
                command = ["Rscript", "-e", PEERS.format(fitter=fitter, formula=formula, test=test)]
                run = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
            fit = eb.fit(formula, table)
            # Like the peers, the calls are timed on a model that has been fitted.
            fit.coefficients.summary()
            for (name, call), peer in zip(
                CALLS.items(), map(float, run.stdout.split()), strict=True
            ):
                ours = milliseconds(partial(call, fit))
                target = "" if peer < NOTICED else against_target(peer / ours, 2)
                yield [formula, f"{rows:,}", name, ours, peer, peer / ours, target]


def report(rng: np.random.Generator) -> None:
    if shutil.which("Rscript"):
        headings = ["Model", "Rows", "Call", "Ours, ms", "R, ms", "Times faster", "Target"]
        print_table("Terms, means and differences", headings, against_r(rng))
