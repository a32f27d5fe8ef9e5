"""The library beside other packages, on the same data in the same run."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import mixedlm
import numpy as np
import nutpie
import pandas as pd
import pingouin
import pymare
import pymc as pm
import statsmodels.api as sm
import statsmodels.formula.api as smf
from timing import against_target, megabytes, milliseconds, print_table

import exactbayes as eb

# The work, our time, the peer, its time, and how many times faster we mean to be.
Row = tuple[str, float, str, float, float]


def grouped_data(rng: np.random.Generator, rows: int, k: int) -> tuple[Any, Any, Any]:
    """Return y, unequal groups and two covariates."""
    groups = np.concatenate([np.arange(k), rng.integers(k, size=rows - k)])
    X = rng.normal(size=(rows, 2))
    return X @ [1, -2] + rng.normal(size=k)[groups] + rng.normal(size=rows), groups, X


def correlation(rng: np.random.Generator, n: int) -> Row:
    x, y = np.linalg.cholesky([[1, 0.4], [0.4, 1]]) @ rng.normal(size=(2, n))
    ours = milliseconds(lambda: eb.correlation(x, y).interval(0.95))
    peer = milliseconds(lambda: pingouin.corr(x, y))
    return f"Correlation, {n:,} pairs", ours, "`pingouin.corr`", peer, 3


def related_columns(rng: np.random.Generator, n: int, count: int) -> pd.DataFrame:
    values = rng.normal(size=(n, count)) + rng.normal(size=(n, 1))
    return pd.DataFrame(values).add_prefix("c")


def partial_correlation(rng: np.random.Generator, n: int) -> Row:
    data = related_columns(rng, n, 5)
    given = ["c2", "c3", "c4"]
    ours = milliseconds(lambda: eb.correlation(data.c0, data.c1, given=data[given]).interval(0.95))
    peer = milliseconds(lambda: pingouin.partial_corr(data, "c0", "c1", given))
    return f"Partial correlation, {n:,} rows", ours, "`pingouin.partial_corr`", peer, 2


def matrix(rng: np.random.Generator, n: int, count: int) -> Row:
    data = related_columns(rng, n, count).mask(rng.random((n, count)) < 0.05)
    ours = milliseconds(lambda: eb.correlation_matrix(data, nan_policy="omit").summary())
    # The peer takes a pair at a time, so its first 190 pairs stand for the rest.
    peer = milliseconds(lambda: pingouin.pairwise_corr(data.iloc[:, :20]))
    name = "`pingouin.pairwise_corr`, scaled up" if count > 20 else "`pingouin.pairwise_corr`"
    return f"Matrix, {n:,} x {count}, with factors", ours, name, peer * count * (count - 1) / 380, 5


def two_means(rng: np.random.Generator, n: int) -> Row:
    x, y = rng.normal([[0], [0.3]], size=(2, n))
    ours = milliseconds(lambda: eb.compare_means(x, y, equal_var=True).log_bayes_factor())
    peer = milliseconds(lambda: pingouin.ttest(x, y, correction=False))
    return f"Bayes factor for two means of {n:,}", ours, "`pingouin.ttest`", peer, 2


def regression(rng: np.random.Generator, n: int, kind: str) -> Iterator[Row]:
    X: Any = rng.normal(size=(n, 5))
    y: Any = X @ rng.normal(size=5) + rng.normal(size=n)
    if kind == "DataFrame":
        X, y = pd.DataFrame(X, columns=list("abcde")), pd.Series(y)
    with_ones = sm.add_constant(X)
    peer = milliseconds(lambda: sm.OLS(y, with_ones).fit().conf_int())
    for way, call in {
        "each interval": lambda: [
            b.interval(0.95) for b in eb.regression(y, X).coefficients.values()
        ],
        "summary": lambda: eb.regression(y, X).coefficients.summary(),
    }.items():
        yield (
            f"Regression, {n:,} x 5 {kind}, {way}",
            milliseconds(call),
            "`OLS`, `conf_int`",
            peer,
            2,
        )


def variance_ratio(label: str, y: Any, groups: Any, X: Any) -> Row:
    with_ones = np.ones((len(y), 1)) if X is None else sm.add_constant(X)
    ours = milliseconds(lambda: eb.variance_components(y, groups, X).ratio.interval(0.95))
    with warnings.catch_warnings(action="ignore"):
        peer = milliseconds(lambda: sm.MixedLM(y, with_ones, groups).fit())
    return f"Variance ratio, {label}", ours, "`MixedLM.fit`", peer, 10


def formula(rng: np.random.Generator, n: int, text: str) -> Row:
    data = pd.DataFrame(rng.uniform(1, 2, (n, 3)), columns=list("yab"))
    data["c"] = rng.choice(list("pqr"), n)
    ours = milliseconds(lambda: eb.fit(text, data).coefficients.summary())
    peer = milliseconds(lambda: smf.ols(text, data).fit().conf_int())
    return f"Regression, {n:,} rows by `{text}`", ours, "`ols`, `conf_int`", peer, 2


def against_mixedlm(y: Any, groups: Any, X: Any) -> Row:
    text = "y ~ a + b + (1|g)"
    data = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "g": groups})
    ours = milliseconds(lambda: eb.fit(text, data).ratio.interval(0.95))
    peer = milliseconds(lambda: mixedlm.lmer(text, data))
    label = f"One random term, {len(y):,} rows, {len(set(np.bincount(groups)))} sizes of group"
    return label, ours, "`mixedlm.lmer`, the fit alone", peer, 2 if len(y) >= 3000 else 1


def against_sampler(label: str, y: Any, groups: Any, X: Any) -> Row:
    codes, names = pd.factorize(groups)
    standard = np.asarray((y - y.mean()) / y.std())
    with_ones = sm.add_constant(np.asarray((X - X.mean(axis=0)) / X.std(axis=0)))
    with pm.Model() as model:
        effects = pm.Normal("effects", 0, pm.HalfNormal("between"), shape=len(names))
        line = with_ones @ pm.Normal("beta", 0, 5, shape=with_ones.shape[1])
        pm.Normal("y", line + effects[codes], pm.HalfNormal("within"), observed=standard)
    compiled = nutpie.compile_pymc_model(model)
    ours = milliseconds(lambda: eb.variance_components(y, groups, X).ratio.interval(0.95))
    peer = milliseconds(lambda: nutpie.sample(compiled, draws=1000, chains=4, progress_bar=False))
    return f"Variance ratio, {label}", ours, "nutpie, 4 x 1,000 draws", peer, 100


def meta_analysis(rng: np.random.Generator, k: int) -> Row:
    errors = rng.uniform(0.05, 0.2, k)
    y = rng.normal(0.1, np.hypot(errors, 0.1))

    def ours() -> None:
        fit = eb.meta_analysis(y, errors)
        fit.typical.interval(0.95), fit.spread.interval(0.95)

    def peer() -> None:
        fit = pymare.meta_regression(y, errors**2, method="REML")
        fit.get_fe_stats(), fit.get_re_stats()

    return f"Meta-analysis, {k:,} studies", milliseconds(ours), "PyMARE", milliseconds(peer), 2


def meta_correlations(rng: np.random.Generator, k: int) -> Row:
    n = rng.integers(20, 400, k)
    r = np.tanh(rng.normal(0.2, np.sqrt(0.01 + 1 / (n - 3))))
    ours = milliseconds(lambda: eb.meta_correlations(r, n).summary())
    return f"Correlations that differ, {k:,} studies", ours, "0.1 s for every 16", 100 * k / 16, 1


def table_one(rng: np.random.Generator) -> Row:
    X = np.vstack(3 * [np.tri(3)] + 2 * [[[1, 0, 1], [0, 1, 0], [1, 1, 1]]])
    groups = np.repeat(np.arange(5), 3)
    cells = [
        (p, r) for p in ("jeffreys", "two-group", "one-at-a-time") for r in (0.5, 1, 10, 20, 50)
    ]

    def all_at_once() -> None:
        for prior, ratio in cells:
            eb.ratio_coverage(groups, X, ratio=ratio, prior=prior, intercept=False, rng=rng)

    def one_of_each() -> None:
        for prior, ratio in cells:
            y = ratio**0.5 * rng.normal(size=5)[groups] + rng.normal(size=15)
            eb.variance_components(y, groups, X, prior=prior, intercept=False).ratio.cdf(ratio)

    loop = 10_000 * milliseconds(one_of_each)
    return "Kang's Table 1", milliseconds(all_at_once), "single fits, scaled up", loop, 100


def large(rng: np.random.Generator, rows: int) -> Row:
    y, groups, X = grouped_data(rng, rows, rows // 10)
    with_ones = sm.add_constant(X)

    def fit() -> None:
        eb.variance_components(y, groups, X).ratio.interval(0.95)

    label = f"Variance ratio, {rows:,} rows in {rows // 10:,} groups ({megabytes(fit):.0f} MB)"
    peer = milliseconds(lambda: np.linalg.lstsq(with_ones, y))
    return label, milliseconds(fit), "`numpy.linalg.lstsq`", peer, 0.1


def comparisons(rng: np.random.Generator) -> Iterator[Row]:
    yield from (correlation(rng, n) for n in (10, 1000, 10_000))
    yield from (work(rng, n) for work in (partial_correlation, two_means) for n in (30, 3000))
    yield from (matrix(rng, 300, count) for count in (20, 200))
    for kind, n in product(("array", "DataFrame"), (300, 3000, 30_000)):
        yield from regression(rng, n, kind)
    for text, n in product(("y ~ a + b + c", "y ~ a * c + np.log(b)"), (300, 3000, 30_000)):
        yield formula(rng, n, text)
    sleep = eb.load("sleepstudy")
    yield variance_ratio("sleepstudy", sleep.Reaction, sleep.Subject, sleep[["Days"]])
    for rows, k in ((300, 30), (3000, 300)):
        yield variance_ratio(f"{rows:,} rows in {k} groups", *grouped_data(rng, rows, k))
    for rows, k in ((300, 30), (3000, 300), (3000, 40), (7000, 700), (30_000, 3000), (30_000, 300)):
        yield against_mixedlm(*grouped_data(rng, rows, k))
    yield against_sampler("sleepstudy", sleep.Reaction, sleep.Subject, sleep[["Days"]])
    yield from (meta_analysis(rng, k) for k in (5, 16, 100, 1000))
    yield from (meta_correlations(rng, k) for k in (16, 160, 1600))
    yield table_one(rng)
    yield from (large(rng, rows) for rows in (100_000, 1_000_000, 10_000_000))


def report(rng: np.random.Generator) -> None:
    print_table(
        "Against other packages, each with its 95% intervals",
        ["Work", "Ours, ms", "Peer", "Peer, ms", "Peer / ours", "Target"],
        (
            (work, ours, name, peer, peer / ours, against_target(peer / ours, target))
            for work, ours, name, peer, target in comparisons(rng)
        ),
    )
