"""Several random terms, beside lme4 where R has it, and at growing sizes."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import against_target, megabytes, milliseconds, print_table

import exactbayes as eb

PENICILLIN = "diameter ~ (1|plate) + (1|sample)"
INST_EVAL = "y ~ service + (1|s) + (1|d)"
SLEEP = "Reaction ~ Days + (Days|Subject)"
LME4 = f"""
library(lme4)
write.csv(InstEval, "InstEval.csv")
timed <- function(call, times) cat(1000 * median(replicate(times, system.time(call())[[3]])), "")
fit <- lmer({PENICILLIN}, Penicillin)
timed(function() confint(fit, quiet = TRUE), 3)
timed(function() lmer({INST_EVAL}, InstEval), 1)
fit <- lmer({SLEEP}, sleepstudy)
timed(function() confint(fit, quiet = TRUE), 1)
"""


def against_lme4() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["Rscript", "-e", LME4]
        printed = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
        ratings = pd.read_csv(Path(folder, "InstEval.csv"))
    profile, fit, correlated = map(float, printed.split())
    plates = eb.load("penicillin")
    sleep = eb.load("sleepstudy")
    for work, call, name, peer, target in [
        ("Penicillin, shares", lambda: eb.fit(PENICILLIN, plates).shares, "profile", profile, 10),
        ("InstEval, whole table", lambda: eb.fit(INST_EVAL, ratings), "fit alone", fit, 2),
        ("Sleep study, whole table", lambda: eb.fit(SLEEP, sleep), "profile", correlated, 2),
    ]:
        ours, size = (
            measure(lambda c=call: c().summary()) for measure in (milliseconds, megabytes)
        )
        yield [work, ours, size, name, peer, peer / ours, against_target(peer / ours, target)]


def sparse_crossing(rng: np.random.Generator) -> Iterator[list[Any]]:
    """Time two factors of 2,000 levels. lme4 is stopped once it has taken twice as long."""
    a, b = rng.integers(2000, size=(2, 20_000))
    y = rng.normal(size=2000)[a] + rng.normal(size=2000)[b] + rng.normal(size=len(a))
    table = pd.DataFrame({"y": y, "a": a, "b": b})
    start = time.perf_counter()
    eb.fit("y ~ (1|a) + (1|b)", table).summary()
    ours = time.perf_counter() - start
    script = 'd <- read.csv(file("stdin")); confint(lme4::lmer(y ~ (1|a) + (1|b), d), quiet = TRUE)'
    start = time.perf_counter()
    try:
        subprocess.run(
            ["Rscript", "-e", script],
            input=table.to_csv().encode(),
            stdout=subprocess.DEVNULL,
            check=True,
            timeout=2 * ours + 5,
        )
        yield [ours, time.perf_counter() - start]
    except subprocess.TimeoutExpired as stopped:
        yield [ours, f"over {stopped.timeout:.0f}"]


def growth(rng: np.random.Generator) -> Iterator[list[Any]]:
    for rows in (10_000, 100_000, 1_000_000):
        outer = rng.integers(rows // 10, size=rows)
        inner = rng.integers(3, size=rows)
        x = rng.normal(size=rows)
        effects = rng.normal(size=(rows // 10, 5))
        y = (
            effects[outer, inner]
            + effects[outer, 3]
            + x * effects[outer, 4]
            + rng.normal(size=rows)
        )
        table = pd.DataFrame({"y": y, "x": x, "a": outer, "b": inner})
        for formula in ("y ~ x + (1|a/b)", "y ~ x + (1|a) + (0 + x|a)"):

            def call(formula: str = formula, table: pd.DataFrame = table) -> None:
                eb.fit(formula, table).summary()

            yield [formula, f"{rows:,}", milliseconds(call), megabytes(call)]


def correlated_growth(rng: np.random.Generator) -> Iterator[list[Any]]:
    for groups in (100, 1000, 10_000):
        g = np.arange(groups).repeat(rng.integers(2, 10, groups))
        x = rng.uniform(0, 9, len(g))
        effects = rng.normal(size=(groups, 2))
        y = effects[g, 0] + 0.3 * x * effects[g].sum(axis=1) + rng.normal(size=len(g))
        table = pd.DataFrame({"y": y, "x": x, "g": g})

        def call(table: pd.DataFrame = table) -> None:
            eb.fit("y ~ x + (x|g)", table).summary()

        taken = milliseconds(call)
        size = megabytes(call)
        target = "15 s and 1 GB" if taken <= 15_000 and size <= 1000 else "15 s and 1 GB, missed"
        yield [f"{groups:,}", taken, size, target if groups == 10_000 else ""]


def coverage() -> Iterator[list[Any]]:
    truth = {"subject": 1, "rater": 0.3, "residual": 0.2}
    for shape in ((20, 3), (100, 2), (200, 20)):
        table = dict(zip(truth, np.indices(shape).reshape(2, -1), strict=False))

        def call(table: Any = table) -> None:
            formula = "(1|subject) + (1|rater)"
            eb.two_term_coverage(formula, table, variances=truth, numerator="subject")

        yield ["{} x {}".format(*shape), milliseconds(call)]


def report(rng: np.random.Generator) -> None:
    if shutil.which("Rscript"):
        headings = ["Work", "Ours, ms", "MB", "lme4", "lme4, ms", "lme4 / ours", "Target"]
        print_table("Several random terms against lme4", headings, against_lme4())
        headings = ["Ours, s", "lme4's fit and profile, s"]
        print_table("Crossed factors of 2,000 levels, 20,000 rows", headings, sparse_crossing(rng))
    else:
        print("\nThe comparison with lme4 is left out: it needs R, with lme4 installed.")
    print_table("Two random terms, whole table", ["Model", "Rows", "ms", "MB"], growth(rng))
    print_table("(x|g), whole table", ["Groups", "ms", "MB", "Target"], correlated_growth(rng))
    print_table("Coverage of ICC(2,1), 2,000 experiments", ["Subjects x raters", "ms"], coverage())
