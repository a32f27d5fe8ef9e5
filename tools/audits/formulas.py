"""Hold the designs of seeded formulas and tables against R's model.matrix.

The tables have awkward headings, words, conditions, gaps, nested labels and empty cells. A formula
passes if our columns span R's, or if we refuse it for a reason that R's own output bears out.

In a model that lacks a margin, such as a:x + a:b, R's rule gives b's baseline no columns, so that
its fit changes with the baseline. Ours must then span R's columns for every level.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

import exactbayes as eb

ROWS = 150
HEADINGS = [
    *("x", "dose", "Leaf.Width", "C", "I", "log", "np", "yield", "class", "my x", "µg", "2020"),
    *(
        "change (%)",
        "change ($)",
        "dose (µg)",
        "area m²",
        "a:b",
        "a+b",
        "it's",
        "x|g",
        "y~",
        "खुराक",
    ),
]
# Each as we write it, and as R does.
OF_A_NUMBER = [
    *[("{}", "{}")] * 6,
    *((each, each) for each in ("log({})", "sqrt({})", "scale({})", "poly({}, 2)", "I({}^2)")),
    *((each, each) for each in ("I({} > 3)", "({} > 2)", "I(({0} > 2) + ({0} > 4))")),
    ("center({})", "scale({}, scale=FALSE)"),
    ("bs({}, df=4)", "splines::bs({}, df=4)"),
]
OF_A_CATEGORY = [
    *[("{}", "{}")] * 5,
    ("factor({})", "factor({})"),
]
OF_A_CODE = [
    ("C({})", "factor({})"),
    ("as.factor({})", "as.factor({})"),
    ("C({}, baseline=20)", "relevel(factor({}), '20')"),
]
R = """
cases <- jsonlite::fromJSON("cases.json", simplifyDataFrame = FALSE)
count <- function(text) length(labels(terms(as.formula(paste("y ~", text)))))
answers <- lapply(cases, function(case) {
  table <- droplevels(na.omit(data.frame(case$table, check.names = FALSE, stringsAsFactors = TRUE)))
  whole <- paste(case$terms, case$removed)
  frame <- model.frame(as.formula(paste("y ~", whole)), table)
  columns <- model.matrix(terms(frame), frame)
  categories <- lapply(Filter(Negate(is.numeric), frame), factor)
  every <- lapply(categories, contrasts, contrasts = FALSE)
  indicators <- model.matrix(terms(frame), frame, if (length(every)) every)
  named <- if (nzchar(case$removed)) count(substring(case$removed, 3)) else 0
  absent <- named - count(case$terms) + count(whole)
  list(columns = unclass(columns), indicators = unclass(indicators), absent = absent)
})
jsonlite::write_json(answers, "answers.json", digits = NA, auto_unbox = TRUE)
"""


class Text(NamedTuple):
    ours: str
    theirs: str


class Case(NamedTuple):
    table: pd.DataFrame
    terms: Text
    removed: Text

    @property
    def formula(self) -> str:
        return f"y ~ {self.terms.ours} {self.removed.ours}".strip()


def make_case(rng: np.random.Generator) -> Case:
    farm = rng.integers(3, size=ROWS)
    # In some tables the last farm has no late rows, or each pen is on one farm.
    late = (rng.random(ROWS) < 0.5) & (farm < rng.choice([2, 3, 3]))
    pen = rng.integers(2, size=ROWS) + 2 * farm * (rng.random() < 0.3)
    columns = [
        (rng.uniform(1, 5, ROWS), OF_A_NUMBER),
        (rng.integers(1, 9, ROWS), OF_A_NUMBER),
        (np.array(["oats", "hay", "rye"])[farm], OF_A_CATEGORY),
        (pd.Categorical([f"pen {each}" for each in pen]), OF_A_CATEGORY),
        (pd.array(late, dtype=rng.choice(["bool", "boolean", "object"])), OF_A_CATEGORY),
        (rng.choice([10, 20, 40], ROWS), OF_A_CODE),
    ]
    table = pd.DataFrame({"y": [np.nan, *rng.normal(size=ROWS - 1)]})
    leaves = []
    for heading, (values, forms) in zip(rng.permutation(HEADINGS), columns, strict=False):
        table[heading] = values
        bare = heading.replace(".", "").isalpha() and rng.random() < 0.7
        ours, theirs = forms[rng.integers(len(forms))]
        leaves.append(
            Text(ours.format(heading if bare else f"`{heading}`"), theirs.format(f"`{heading}`"))
        )
    used = [leaves[j] for j in rng.permutation(len(leaves))[: rng.integers(1, 5)]]
    terms = combine(used, rng)
    if rng.random() < 0.3:
        terms = joined(terms, " + ", combine(used[::-2], rng))
    ending = rng.choice(["", "", "", " - 1", " + 0"])
    removed = Text("", "")
    if rng.random() < 0.25:
        removed = joined(removed, "- ", joined(used[0], ":", used[-1]) if used[1:] else leaves[0])
    return Case(table, Text(*(each + ending for each in terms)), removed)


def combine(leaves: list[Text], rng: np.random.Generator) -> Text:
    """Join expressions by random operators, with or without parentheses."""
    if len(leaves) == 1:
        return leaves[0]
    cut = rng.integers(1, len(leaves))
    operator = rng.choice([" + ", " + ", " * ", " * ", ":", "/", " %in% "])
    text = joined(combine(leaves[:cut], rng), operator, combine(leaves[cut:], rng))
    pattern = rng.choice(["{}", "({})", "({})^2" if operator in " + * " else "{}"])
    return Text(*map(pattern.format, text))


def joined(left: Text, operator: str, right: Text) -> Text:
    return Text(left.ours + operator + right.ours, left.theirs + operator + right.theirs)


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Give each column as a plain list, with None for a gap."""
    return {
        heading: json.loads(column.to_json(orient="values", double_precision=15))
        for heading, column in table.items()
    }


def ask_r(cases: list[Case]) -> list[dict[str, Any]]:
    described = [
        {
            "table": _columns(case.table),
            "terms": case.terms.theirs,
            "removed": case.removed.theirs,
        }
        for case in cases
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps(described))
        # The headings need a locale that can spell them.
        script = 'invisible(Sys.setlocale("LC_ALL", "C.UTF-8"))' + R
        subprocess.run(["Rscript", "-e", script], cwd=folder, check=True)
        return json.loads(Path(folder, "answers.json").read_text())


def rank(*matrices: np.ndarray) -> int:
    return linalg.orth(np.hstack(matrices), rcond=1e-10).shape[1]


def verdict(case: Case, answer: dict[str, Any]) -> str:
    """Say how our design stands to R's; a fault is in capitals."""
    theirs = np.reshape(answer["columns"], (ROWS - 1, -1)).astype(float)
    indicators = np.reshape(answer["indicators"], (ROWS - 1, -1)).astype(float)
    try:
        fit = eb.fit(case.formula, case.table, nan_policy="omit")
    except ValueError as error:
        reasons = {
            "to leave out": answer["absent"] > 0,
            "collinear": rank(theirs) < theirs.shape[1],
            "zero in every row": not theirs.any(axis=0).all(),
            "Too few rows": theirs.shape[1] >= len(theirs),
            "no coefficients": not theirs.size,
        }
        reason = next(
            (words for words, true in reasons.items() if true and words in str(error)), ""
        )
        return f"refused: {reason}" if reason else f"REFUSED: {error}"
    ours = fit._design.matrix
    if answer["absent"]:
        return "AN ABSENT TERM WAS SUBTRACTED"
    if not np.allclose(fit.line(case.table[1:]).median(), fit.fitted):
        return "NEW ROWS ARE CODED OTHERWISE"
    if not rank(ours, theirs, indicators) == rank(indicators) == ours.shape[1]:
        return f"ANOTHER MODEL: {ours.shape[1]} columns, and R's have rank {rank(indicators)}"
    if rank(theirs) < ours.shape[1]:
        return "spans R's columns, and the baseline's cells that R leaves out"
    return "spans R's columns"


def audit(count: int, seed: int) -> Iterator[tuple[str, str]]:
    """Yield each formula with its verdict."""
    rng = np.random.default_rng(seed)
    cases = [make_case(rng) for _ in range(count)]
    for case, answer in zip(cases, ask_r(cases), strict=True):
        yield case.formula, verdict(case, answer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tally: Counter[str] = Counter()
    for formula, found in audit(options.count, options.seed):
        if found[0].isupper():
            print(f"{formula}\n    {found}")
        tally["faults" if found[0].isupper() else found] += 1
    for found, count in tally.most_common():
        print(f"{count:6,} {found}")
    raise SystemExit(bool(tally["faults"]))


if __name__ == "__main__":
    main()
