"""Simulate how often each default's 95% interval covers, in a small and unequal design.

A case draws data as such data arise, makes the call or follows the recipe's page, and says which
intervals held the truth. Its docstring is the question that they answer. The audit fails if a
coverage is clearly under 93%, which is about the least that a likelihood interval gives.
Random effects and new observations are drawn afresh in each run.
"""

import argparse
import sys
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.spatial.distance import squareform

import exactbayes as eb
from audits.recipe_pages import follow

LEAST = 0.93
SIGNIFICANCE = 0.001
# An interval that docs/measurements.md shows to fall short is held to the figure there.
STATED = {
    ("recipe_correlation", "uniform"): 0.90,
    ("recipe_anova", "pooled"): 0.74,
    ("recipe_regression", "without"): 0.92,
    ("recipe_within", "terms"): 0.91,
    ("recipe_nested", "variance"): 0.90,
}
Outcomes = dict[str, bool]
CASES: dict[Callable[[Generator], Outcomes], int] = {}


def case(runs: int) -> Callable:
    """Put a function in the table of cases."""
    return lambda simulate: CASES.update({simulate: runs})


def covers(posterior: Any, truth: float) -> bool:
    """Say whether the interval that is displayed holds the truth. It may be given by its ends."""
    if isinstance(posterior, tuple):
        low, high = posterior
    elif isinstance(posterior, np.ndarray):
        low, high = np.quantile(posterior, [0.025, 0.975])
    elif posterior.by_likelihood:
        low, high = posterior.likelihood_interval()
    else:
        low, high = posterior.interval(0.95)
    return low <= truth <= high


def each_covers(posteriors: Any, **truths: float | None) -> Outcomes:
    """Hold some posteriors against their truths in order, passing over those given as None."""
    pairs = zip(posteriors, truths.items(), strict=True)
    return {name: covers(each, truth) for each, (name, truth) in pairs if truth is not None}


def keeps_null(fit: Any, term: str) -> bool:
    """Say whether a term that is absent has a tail over 5%, so that its region covers zero."""
    return fit.terms()["tail"][term] > 0.05


def normal_rows(rng: Generator, n: int, *correlations: float) -> pd.DataFrame:
    """Draw columns x, y and so on, with the correlations above the diagonal, row by row."""
    matrix = squareform(correlations)
    size = len(matrix)
    rows = rng.multivariate_normal(np.zeros(size), matrix + np.eye(size), n)
    return pd.DataFrame(rows, columns=[*"xyzw"][:size])


def sample_r(rng: Generator, rho: Any, sizes: list[int]) -> list[float]:
    each = zip(np.broadcast_to(rho, len(sizes)), sizes, strict=True)
    return [normal_rows(rng, n, r).corr().x.y for r, n in each]


def layout(lost: int, **levels: Any) -> pd.DataFrame:
    """Cross some factors, and lose the same few rows in every run."""
    full = pd.DataFrame(product(*levels.values()), columns=[*levels])
    return full.drop(full.sample(lost, random_state=1).index).reset_index(drop=True)


def vary(rng: Generator, table: pd.DataFrame, spreads: dict[str, float]) -> np.ndarray:
    """Add a residual of variance 1 to random effects, whose keys list their factors."""
    total = rng.normal(size=len(table))
    for factors, spread in spreads.items():
        level = table.groupby(factors.split()).ngroup()
        total += rng.normal(0, spread, level.max() + 1)[level]
    return total


GROUPS = pd.DataFrame({"g": np.repeat([*"abcdefg"], [2, 2, 3, 4, 6, 9, 14])})
GROUPS["arm"] = np.where(GROUPS.g.isin([*"adf"]), "drug", "control")
GROUPS["sex"] = np.resize(["f", "m"], len(GROUPS))
GROUPS["x"] = np.linspace(0, 2, len(GROUPS)) % 0.7
TWO_WAY = layout(7, a="pq", b="uvw", repeat=range(4))
ERRORS = np.array([0.1, 0.15, 0.3, 0.35, 0.5, 0.6])
STUDIES = [10, 14, 25, 40, 120]


# The library's calls.


@case(2000)
def correlation(rng: Generator) -> Outcomes:
    """How closely do two measurements go together, in 10 pairs, and with a third held fixed?"""
    d = normal_rows(rng, 10, 0.7, 0.5, 0.5)
    found = eb.correlation(d.x, d.y), eb.correlation(d.x, d.y, given=d.z)
    return each_covers(found, plain=0.7, partial=0.6)


@case(300)
def multiple_correlation(rng: Generator) -> Outcomes:
    """What share of the population's variance do three covariates explain, in 15 rows?"""
    X = rng.normal(size=(15, 3))
    return {"share": covers(eb.multiple_correlation(X[:, 0] / 2 + rng.normal(size=15), X), 0.2)}


@case(300)
def several_correlations(rng: Generator) -> Outcomes:
    """What correlation do five replicates share, and how do those of 8 and 30 pairs differ?"""
    pooled = eb.pool_correlations(sample_r(rng, 0.6, STUDIES), STUDIES)
    compared = eb.compare_correlations(sample_r(rng, [0.7, 0.3], [8, 30]), [8, 30])
    return each_covers([pooled, compared], pooled=0.6, compared=0.4)


@case(1000)
def two_samples(rng: Generator) -> Outcomes:
    """How do samples of 4 and 15 differ, when the smaller has three times the spread?"""
    x, y = rng.normal(1, 3, 4), rng.normal(0, 1, 15)
    found = eb.compare_means(x, y), eb.compare_variances(x, y)
    return each_covers(found, means=1, variances=9)


@case(500)
def two_proportions(rng: Generator) -> Outcomes:
    """How do chances of 0.3 and 0.1 differ, from 9 and 25 trials?"""
    fit = eb.compare_proportions(rng.binomial([9, 25], [0.3, 0.1]), [9, 25])
    return each_covers([fit.difference, fit.log_odds_ratio], difference=0.2, odds=np.log(27 / 7))


@case(1000)
def linear_model(rng: Generator) -> Outcomes:
    """What are the means of 17 rows in six unequal cells, with the cells weighted equally?"""
    d = TWO_WAY.assign(y=(TWO_WAY.a == "q") + 2 * (TWO_WAY.b == "w") + rng.normal(size=17))
    fit, cell = eb.fit("y ~ a * b", d), {"a": "q", "b": "w"}
    found = [fit.means("a")["p"], fit.differences("a")["q - p"], fit.line(cell)]
    found += [fit.predictive(cell), fit.variance, eb.anova(d.y, d.a + d.b).means["qw"]]
    truths = {"means": 2 / 3, "differences": 1, "line": 3, "predictive": rng.normal(3)}
    return each_covers(found, **truths, variance=1, anova=3) | {"terms": keeps_null(fit, "a:b")}


@case(500)
def one_random_term(rng: Generator) -> Outcomes:
    """How much do seven groups of 2 to 14 vary, and what does a drug given to three of them do?"""
    effects = pd.Series(rng.normal(0, 1, 7), [*"abcdefg"])
    d = GROUPS.assign(y=effects[GROUPS.g].to_numpy() + GROUPS.x + rng.normal(size=len(GROUPS)))
    fit = eb.fit("y ~ arm + x + (1|g)", d)
    found = [fit.icc, fit.between, fit.within, fit.coefficients["x"], fit.effects["a"]]
    found += [fit.means("arm")["drug"], *fit.differences("arm").values()]
    found += [fit.predictive({"arm": "drug", "x": 0})]
    truths = {"icc": 0.5, "between": 1, "within": 1, "slope": 1, "effect": effects["a"]}
    truths |= {"means": d.x.mean(), "differences": 0, "predictive": rng.normal(0, 2**0.5)}
    return each_covers(found, **truths) | {"terms": keeps_null(fit, "arm")}


@case(1000)
def meta_analysis(rng: Generator) -> Outcomes:
    """What is typical of six studies whose errors differ sixfold, and what will the next find?"""
    effects = rng.normal(0.5, 0.3, 7)
    meta = eb.meta_analysis(rng.normal(effects[:6], ERRORS), ERRORS)
    found = meta.typical, meta.spread, meta.next_study, [*meta.studies.values()][5]
    return each_covers(found, typical=0.5, spread=0.3, next=effects[6], study=effects[5])


@case(1000)
def moderator(rng: Generator) -> Outcomes:
    """How does the effect in those six studies change with a moderator?"""
    x = np.array([0, 3, 1, 5, 2, 9])
    meta = eb.meta_analysis(rng.normal(rng.normal(x, 0.6), ERRORS), ERRORS, x)
    found = meta.coefficients["x"], meta.line(4), meta.predictive(4)
    return each_covers(found, slope=1, line=4, predictive=rng.normal(4, 0.6))


# The recipes, with each interval that their reports give.


@case(400)
def recipe_correlation(rng: Generator) -> Outcomes:
    """How strong is a correlation of 0.95, from 8 pairs?"""
    page = follow("correlation", normal_rows(rng, 8, 0.95), x="x", y="y", only={})
    return each_covers(page.reported, matching=0.95, uniform=0.95)


@case(150)
def recipe_partial(rng: Generator) -> Outcomes:
    """What is left of that correlation in 10 rows, when a covariate is held fixed?"""
    d = normal_rows(rng, 10, 0.95, 0.5, 0.5)
    page = follow("partial", d, x="x", y="y", covariates=["z"])
    return each_covers(page.reported, plain=0.95, partial=14 / 15, share=0.9033)


@case(200)
def recipe_matrix(rng: Generator) -> Outcomes:
    """How strong is the strongest of six correlations, in 15 rows, when all are 0.3?"""
    page = follow("matrix", normal_rows(rng, 15, *[0.3] * 6), measurements=[*"xyzw"])
    return {"strongest": covers((page.low, page.high), 0.3)}


@case(100)
def recipe_dependent(rng: Generator) -> Outcomes:
    """Which of two correlations is the larger, in the same 12 people?"""
    d = normal_rows(rng, 12, 0.7, 0.4, 0.5)
    page = follow("dependent", d, first=["x", "y"], second=["x", "z"])
    return each_covers(page.reported, first=0.7, second=0.4, difference=0.3)


UNEVEN = np.repeat([*"abcd"], [4, 12, 9, 15])


def uneven_groups(rng: Generator) -> dict[str, np.ndarray]:
    return {"g": UNEVEN, "y": rng.normal(UNEVEN == "a", np.where(UNEVEN == "a", 2, 1))}


@case(200)
def recipe_samples(rng: Generator) -> Outcomes:
    """How do groups of 4 and 12 differ, when the smaller has twice the spread?"""
    page = follow("samples", uneven_groups(rng), y="y", group="g", compared=["a", "b"])
    return each_covers(page.reported, means=1, spreads=2)


@case(300)
def recipe_anova(rng: Generator) -> Outcomes:
    """How do those two differ, beside two more groups?"""
    page = follow("anova", uneven_groups(rng), y="y", group="g", compared=["a", "b"])
    return each_covers(page.reported, difference=1, pooled=1)


@case(200)
def recipe_proportions(rng: Generator) -> Outcomes:
    """How do chances of 0.9 and 0.6 differ, from 12 and 20 patients?"""
    arm = np.repeat(["a", "b"], [12, 20])
    d = {"g": arm, "y": rng.binomial(1, np.where(arm == "a", 0.9, 0.6))}
    page = follow("proportions", d, y="y", group="g", success=1, failure=0, compared=["a", "b"])
    return each_covers(page.reported, difference=0.3)


@case(200)
def recipe_factors(rng: Generator) -> Outcomes:
    """What does one factor do at each level of another, and on average, in 17 rows?"""
    d = TWO_WAY.assign(y=rng.normal(3 * (TWO_WAY.a + TWO_WAY.b == "qw")))
    page = follow("factors", d, y="y", factors=["a", "b"], compared=["q", "p"])
    return each_covers(page.reported, u=0, v=None, w=3, average=1)


@case(200)
def recipe_regression(rng: Generator) -> Outcomes:
    """What is a slope in 12 rows with a skewed covariate, and what will a new row give?"""
    x = rng.lognormal(size=12)
    d = {"x": x, "y": rng.normal(x)}
    page = follow("regression", d, y="y", x="x", new={"x": 2})
    return each_covers(page.reported, slope=1, without=1, forecast=rng.normal(2))


@case(200)
def recipe_curves(rng: Generator) -> Outcomes:
    """What is the power in 10 rows whose errors multiply, and what will a new row give?"""
    x = rng.uniform(1, 9, 10)
    d = {"x": x, "y": x**2 * rng.lognormal(0, 0.4, 10)}
    page = follow("curves", d, y="y", scale="log", terms="log(x)", covariates=["x"], new={"x": 5})
    return each_covers(page.reported, intercept=0, power=2, forecast=25 * rng.lognormal(0, 0.4))


@case(200)
def recipe_bayes_factor(rng: Generator) -> Outcomes:
    """Is an effect there at all? If it is not, 17 rows should seldom favour it by 3 to 1."""
    d = TWO_WAY.assign(y=rng.normal(5 * TWO_WAY.repeat))
    page = follow("bayes-factor", d, y="y", covariates=["repeat"], categories=["a"], tested="a")
    return {"not misled": page.fit.terms()["log_bayes_factor"]["a"] < np.log(3)}


@case(200)
def recipe_prior(rng: Generator) -> Outcomes:
    """What is a slope in 6 rows, when it and the scatter do come from your prior?"""
    scatter = np.sqrt(10 / rng.chisquare(10))
    slope = rng.normal(3, scatter / 2)
    d = {"x": range(6), "y": rng.normal(slope * np.arange(6), scatter)}
    page = follow("prior", d, y="y", x="x", guess=3, give_or_take=0.5, scatter=1, worth=10)
    return each_covers(page.reported, informed=slope, alone=slope)


@case(200)
def recipe_pairs(rng: Generator) -> Outcomes:
    """What is the mean change in 7 people, who vary more after than before?"""
    before = rng.normal(0, 3, 7)
    d = {"before": before, "after": rng.normal(1.5 * before + 1)}
    return each_covers(follow("pairs", d, before="before", after="after").reported, change=1)


WITHIN = layout(2, s=range(9), c="abcd")


@case(200)
def recipe_within(rng: Generator) -> Outcomes:
    """How do two of four conditions differ in 9 subjects, if one suits people very unequally?"""
    d = WITHIN.assign(y=vary(rng, WITHIN, {"s": 2}))
    d["y"] += (d.c == "a") * rng.normal(0, 3, 9)[d.s]
    page = follow("within", d, y="y", subject="s", within=["c"], between=[], compared=["a", "b"])
    return each_covers(page.reported, difference=0) | {"terms": keeps_null(page.fit, "c")}


VISITS = layout(0, s=range(11), t=range(5)).query("t < 2 + s % 4").eval("arm = s < 4")


@case(100)
def recipe_repeated(rng: Generator) -> Outcomes:
    """Do 4 subjects change faster than 7 others, when each makes from 2 to 5 visits?"""
    level, slope = rng.multivariate_normal([0, 1], [[4, 0.8], [0.8, 0.64]], 11)[VISITS.s].T
    d = VISITS.assign(y=rng.normal(level + (slope + VISITS.arm) * VISITS.t))
    page = follow("repeated", d, y="y", time="t", subject="s", group="arm")
    found = [*page.reported, *page.fit.correlations.values()]
    found += [page.fit.predictive({"t": 0, "arm": False})]
    truths = {"slope": 1, "other": 2, "difference": 1, "spread": 0.8, "correlation": 0.5}
    return each_covers(found, **truths, predictive=rng.normal(0, 5**0.5))


PLOTS = layout(3, block=range(4), whole="pq", sub="uvw")


@case(100)
def recipe_split_plot(rng: Generator) -> Outcomes:
    """What does the whole plots' factor do, in four blocks with three subplots lost?"""
    d = PLOTS.assign(y=vary(rng, PLOTS, {"block": 1, "block whole": 1.5}))
    cell = {"whole": "whole", "sub": "sub", "block": "block", "plot": None}
    page = follow("split-plot", d, y="y", **cell, factor="whole", compared=["q", "p"])
    found = each_covers(page.reported, u=0, v=None, w=None, average=0)
    return found | {term: keeps_null(page.fit, term) for term in ("whole", "sub")}


@case(100)
def recipe_components(rng: Generator) -> Outcomes:
    """How much do seven litters vary, and what do a litter's drug and a pup's sex do?"""
    d = GROUPS.assign(y=vary(rng, GROUPS, {"g": 1, "g sex": 0.7}))
    page = follow("components", d, y="y", group="g", categories=["arm", "sex"])
    return each_covers(page.reported, icc=1 / 2.49, spread=1, drug=0, sex=0)


CASKS = layout(6, batch=range(5), cask="abc", assay=range(2))


@case(100)
def recipe_nested(rng: Generator) -> Outcomes:
    """Which level varies most, in 24 assays of five batches, when the batches do not differ?"""
    d = CASKS.assign(y=vary(rng, CASKS, {"batch cask": 2}))
    page = follow("nested", d, y="y", outer="batch", inner="cask")
    found = [*page.reported, page.fit.variances["batch:cask"]]
    return each_covers(found, outer=0, inner=0.8, residual=0.2, variance=4)


RATINGS = layout(4, s=range(9), r="abc")


@case(100)
def recipe_raters(rng: Generator) -> Outcomes:
    """How well would any raters agree, judged by 23 ratings from three who are equally severe?"""
    d = RATINGS.assign(y=vary(rng, RATINGS, {"s": 2}))
    page = follow("raters", d, y="y", subject="s", rater="r")
    truths = {"agreement": 0.8, "consistency": 0.8, "of means": 4 / (4 + 1 / page.k)}
    return each_covers(page.reported, **truths, last=None)


GAUGE = layout(3, part=range(6), operator="abc", repeat=range(2))


@case(100)
def recipe_gauge(rng: Generator) -> Outcomes:
    """How repeatable is a gauge, and how reproducible by any operator, judged by three?"""
    d = GAUGE.assign(y=vary(rng, GAUGE, {"part": 4, "operator": 0.8, "part operator": 0.6}))
    page = follow("gauge", d, y="y", part="part", operator="operator")
    truths = {"repeatability": 1, "reproducibility": 1, "both": 2**0.5, "parts": 4}
    return each_covers(page.reported, **truths, share=2 / 18)


@case(100)
def recipe_studies(rng: Generator) -> Outcomes:
    """What correlation is typical of five studies of 10 to 120, and what will the next find?"""
    rho = np.tanh(rng.normal(0.6, 0.25, 6))
    d = {"r": sample_r(rng, rho[:5], STUDIES), "n": STUDIES}
    page = follow("studies", d, r="r", n="n", study=[])
    return each_covers(page.reported, typical=np.tanh(0.6), next=rho[5], spread=0.25, I2=None)


@case(200)
def recipe_effects_counts(rng: Generator) -> Outcomes:
    """What risk ratio is typical of 60 trials, with about 4 and 8 events in their arms?"""
    n = rng.integers(100, 400, 60)
    ratio = rng.lognormal(np.log(0.5), 0.2, 61)
    d = {"a": rng.binomial(n, 0.03 * ratio[:60]), "m": n, "c": rng.binomial(n, 0.03), "n": n}
    page = follow("effects", d, effect="from_counts", columns=[*d], study=[])
    return each_covers(page.reported, typical=0.5, next=ratio[60], spread=0.2, I2=None)


@case(200)
def recipe_effects_means(rng: Generator) -> Outcomes:
    """What standardised difference is typical of 40 experiments, with 4 to 11 in each group?"""
    effects, d = rng.normal(1.2, 0.2, 41), {}
    for group, centre in enumerate([effects[:40], 0]):
        n = rng.integers(4, 12, 40)
        spread = np.sqrt(rng.chisquare(n - 1) / (n - 1))
        d |= {f"mean{group}": rng.normal(centre, n**-0.5), f"sd{group}": spread, f"n{group}": n}
    page = follow("effects", d, effect="from_means", columns=[*d], study=[])
    return each_covers(page.reported, typical=1.2, next=effects[40], spread=0.2, I2=None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="names of cases; the default is all")
    parser.add_argument("--times", type=float, default=1, help="multiplies the numbers of runs")
    options = parser.parse_args()
    print("| Case | Question | Runs | Error, % | Coverage, % |\n|---|---|---|---|---|")
    too_low = []
    for simulate, usual in CASES.items():
        if options.only and simulate.__name__ not in options.only:
            continue
        name, runs = simulate.__name__, round(usual * options.times)
        rng = np.random.default_rng([*name.encode()])
        held = pd.DataFrame(simulate(rng) for _ in range(runs)).sum()
        each = ", ".join(f"{what} {100 * count / runs:.1f}" for what, count in held.items())
        error = 100 * np.sqrt(0.95 * 0.05 / runs)
        print(f"| {name} | {simulate.__doc__} | {runs} | {error:.1f} | {each} |", flush=True)
        least = [STATED.get((name, what), LEAST) for what in held.index]
        low = stats.binom(runs, least).cdf(held) < SIGNIFICANCE
        too_low += [f"{name}: {what}" for what in held.index[low]]
    if too_low:
        print(f"Clearly too low: {'; '.join(too_low)}")
    return 1 if too_low else 0


if __name__ == "__main__":
    sys.exit(main())
