"""Every public call, and every method of the posteriors that each returns."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import timing
from matplotlib.figure import Figure
from timing import print_table

import exactbayes as eb

# There are thousands of these to time, and a rough figure for each shows up a slow one.
milliseconds = partial(timing.milliseconds, seconds=0.003)

Makers = dict[str, Callable[[], Any]]

METHODS: dict[str, Callable[..., Any]] = {
    "pdf": lambda p, x: p.pdf(x),
    "logpdf": lambda p, x: p.logpdf(x),
    "cdf": lambda p, x: p.cdf(x),
    "sf": lambda p, x: p.sf(x),
    "ppf": lambda p, _: p.ppf(np.linspace(0.001, 0.999, 100)),
    "interval": lambda p, _: p.interval(0.95),
    "isf": lambda p, _: p.isf(0.05),
    "median": lambda p, _: p.median(),
    "mean": lambda p, _: p.mean(),
    "std": lambda p, _: p.std(),
    "mode": lambda p, _: p.mode(),
    "hdi": lambda p, _: p.highest_density_region(0.95),
    "logsf": lambda p, x: p.logsf(x),
    "far tail": lambda p, _: p.logcdf(p.ppf(1e-8)),
    "expect": lambda p, _: p.expect(np.tanh),
    "entropy": lambda p, _: p.entropy(),
    "stats": lambda p, _: p.stats("mvsk"),
    "transform": lambda p, _: p.transform(np.arcsinh).mode(),
    "rvs": lambda p, _: p.rvs(4000),
    "display": lambda p, _: (repr(p), p._repr_html_()),
    "plot": lambda p, _: p.plot(Figure().add_subplot()),
}


def two_terms(x: Any, y: Any, groups: Any, formula: str = "y ~ x + (1|a) + (1|b)") -> Any:
    return eb.fit(formula, {"y": y, "x": x, "a": groups, "b": np.arange(len(y)) % 4})


def calls(x: Any, y: Any, groups: Any, counts: Any, r: Any, n: Any) -> Makers:
    """Return a way to make each kind of posterior, and each table of them, afresh."""
    first = np.arange(len(y)) % 3 == 0
    label = groups[0]

    def mixed() -> Any:
        return eb.variance_components(y, groups, x)

    crossed = partial(two_terms, x, y, groups)

    return {
        "correlation": lambda: eb.correlation(x, y),
        "correlation_from_stats": lambda: eb.correlation_from_stats(r[0], n[0], prior="matching"),
        "a prior function": lambda: eb.correlation(x, y, prior=lambda rho: 1 + rho),
        "a partial correlation": lambda: eb.correlation(x, y, given=first),
        "multiple_correlation": lambda: eb.multiple_correlation(y, {"x": x, "first": first}),
        "pool_correlations": lambda: eb.pool_correlations(r, n),
        "meta_correlations .typical": lambda: eb.meta_correlations(r, n).typical,
        ".studies": lambda: eb.meta_correlations(r, n).studies[0],
        "meta_analysis .next_study": lambda: eb.meta_analysis(r, n**-0.5).next_study,
        ".spread": lambda: eb.meta_analysis(r, n**-0.5).spread,
        "compare_correlations": lambda: eb.compare_correlations(r[:2], n[:2]),
        "compare_means": lambda: eb.compare_means(y[first], y[~first]),
        "compare_means_from_stats": lambda: eb.compare_means_from_stats(r[:2], [1, 2], n[:2]),
        "compare_variances_from_stats": lambda: eb.compare_variances_from_stats([1, 2], n[:2]),
        "multiple_correlation_from_stats": lambda: eb.multiple_correlation_from_stats(0.3, n[0], 3),
        "regression_from_stats .line": lambda: eb.regression_from_stats(n[0], 0, 0, 2, 1, 3).line(
            1
        ),
        "paired means": lambda: eb.compare_means(x, y, paired=True),
        "compare_variances": lambda: eb.compare_variances(y[first], y[~first]),
        "compare_proportions .difference": lambda: eb.compare_proportions(*counts).difference,
        ".log_odds_ratio": lambda: eb.compare_proportions(*counts).log_odds_ratio,
        ".root_sine_difference": lambda: eb.compare_proportions(*counts).root_sine_difference,
        "regression .predictive": lambda: eb.regression(y, x).predictive(x[0]),
        ".variance": lambda: eb.regression(y, x).variance,
        "a conjugate prior .line": lambda: eb.regression(y, x, prior=eb.ConjugatePrior(2)).line(0),
        "an earlier fit as prior .line": lambda: eb.regression(
            y[first], x[first], prior=eb.regression(y[~first], x[~first])
        ).line(0),
        "anova .means": lambda: eb.anova(y, groups).means[label],
        "variance_components .ratio": lambda: mixed().ratio,
        ".icc": lambda: mixed().icc,
        ".within": lambda: mixed().within,
        ".between": lambda: mixed().between,
        ".coefficients": lambda: mixed().coefficients["intercept"],
        ".effects": lambda: mixed().effects[label],
        "two terms .shares": lambda: crossed().shares["a"],
        ".variances": lambda: crossed().variances["a"],
        ".effects of one term": lambda: crossed().effects["a"][label],
        ".ratios": lambda: crossed().ratios["a"],
        ".sum_of_variances": lambda: crossed().sum_of_variances(),
        ".ratio_of_variances": lambda: crossed().ratio_of_variances(["a", "b"]),
        "one term .contrast": lambda: mixed().contrast([1, 1]),
        ".line, a known group": lambda: mixed().line(x[0], group=label),
        ".predictive, a new group": lambda: mixed().predictive(x[0]),
        "restricted .ratio": lambda: eb.variance_components(y, groups, x, prior="restricted").ratio,
        "fit .predictive": lambda: eb.fit("y ~ poly(x, 2)", {"x": x, "y": y}).predictive(x[0]),
    }


def time_methods(makers: Makers) -> Iterator[list[Any]]:
    for name, make in makers.items():
        x = np.linspace(*make().interval(0.99), 100)
        fresh = partial(deepcopy, make())
        times = [milliseconds(lambda p, m=m, x=x: m(p, x), fresh) for m in METHODS.values()]
        yield [name, milliseconds(make), *times]


def time_models(x: Any, y: Any, groups: Any, counts: Any, r: Any, n: Any) -> Iterator[list[Any]]:
    def mixed() -> Any:
        return eb.variance_components(y, groups, x)

    show = METHODS["display"]
    for name, make in {
        "compare_proportions": lambda: eb.compare_proportions(*counts),
        "regression": lambda: eb.regression(y, x),
        "anova": lambda: eb.anova(y, groups),
        "variance_components": mixed,
        ".effects": lambda: mixed().effects,
        "two terms": lambda: two_terms(x, y, groups),
        "meta_analysis": lambda: eb.meta_analysis(r, n**-0.5),
        "meta_correlations": lambda: eb.meta_correlations(r, n),
        "correlation_matrix": lambda: eb.correlation_matrix({"x": x, "y": y, "z": x * y}),
    }.items():
        yield [f"{name}, display", milliseconds(lambda model: show(model, None), make)]
    for name, call in {
        ".effects.summary()": lambda: mixed().effects.summary(),
        ".draws(4000)": lambda: mixed().draws(4000),
        ".residuals": lambda: mixed().residuals,
        "two terms .draws(4000)": lambda: two_terms(x, y, groups).draws(4000),
        "two terms .fitted": lambda: two_terms(x, y, groups).fitted,
        "two terms, a band at 100 points": lambda: (
            two_terms(x, y, groups).line(np.linspace(x.min(), x.max(), 100)).summary()
        ),
        ".intraclass": lambda: (
            two_terms(x, y, groups, "y ~ (1|a) + (1|b)").intraclass("a").summary()
        ),
        "regression .draws(4000)": lambda: eb.regression(y, x).draws(4000),
        "anova .draws(4000)": lambda: eb.anova(y, groups).draws(4000),
        "anova .table": lambda: eb.anova(y, groups).table,
        "compare_proportions .draws(4000)": lambda: eb.compare_proportions(*counts).draws(4000),
        "meta_analysis .draws(4000)": lambda: eb.meta_analysis(r, n**-0.5).draws(4000),
        "meta_analysis with a moderator": lambda: eb.meta_analysis(
            r, n**-0.5, np.arange(len(r))
        ).summary(),
        "meta_correlations .draws(4000)": lambda: eb.meta_correlations(r, n).draws(4000),
        "a forest plot": lambda: eb.meta_analysis(r, n**-0.5).plot(Figure().add_subplot()),
        "a factor for two means": lambda: eb.compare_means(x, y, equal_var=True).log_bayes_factor(),
        "a mixed model's band at every row": lambda: mixed().predictive(x).interval(0.95),
        "log_bayes_factor": lambda: eb.correlation(x, y).log_bayes_factor(),
        "a regression's factor": lambda: eb.regression(y, x).log_bayes_factor(),
        "anova's factor": lambda: eb.anova(y, groups).log_bayes_factor(),
        "a random term's factor": lambda: (fit := mixed()).log_bayes_factor(*fit.ratios),
        "a regression's band at every row": lambda: eb.regression(y, x).line(x).interval(0.95),
        "ratio_coverage": lambda: eb.ratio_coverage(groups, x, ratio=1),
        "meta_coverage": lambda: eb.meta_coverage(n**-0.5, spread=0.1),
        "correlation_coverage": lambda: eb.correlation_coverage(n[0], rho=r[0]),
        "multiple_correlation_coverage": lambda: eb.multiple_correlation_coverage(
            n[0], 3, rho_squared=0.3
        ),
        "tidy": lambda: eb.tidy({"x": x, "g": groups}, measurements=["x"], categories=["g"]),
        "register": eb.register,
        "load": lambda: eb.load("galton_families"),
    }.items():
        yield [name, milliseconds(call)]


def inputs(rng: np.random.Generator) -> Iterator[tuple[str, tuple[Any, ...]]]:
    galton = eb.load("galton_families")
    studies = eb.load("molloy2014")
    columns = [galton[name].to_numpy() for name in ("midparentHeight", "childHeight", "family")]
    trial = eb.load("strep_tb").groupby("arm").improved.agg(["sum", "count"]).to_numpy().T
    yield "the book's largest data", (*columns, trial, studies.ri.to_numpy(), studies.ni.to_numpy())
    for rows in (20, 5000):
        groups = rng.integers(5 + rows // 10, size=rows)
        x = rng.normal(size=rows)
        y = x + rng.normal(size=rows)[groups] + rng.normal(size=rows)
        counts = rng.binomial(rows, [0.3, 0.4]), [rows, rows]
        r = rng.uniform(0.2, 0.5, 4 + rows // 50)
        yield f"{rows:,} random rows", (x, y, groups, counts, r, np.full(len(r), rows))


def report(rng: np.random.Generator) -> None:
    for title, data in inputs(rng):
        print_table(
            f"First use of each method, on {title} (ms)",
            ["Posterior", "the call", *METHODS],
            time_methods(calls(*data)),
        )
        print_table(f"Other work, on {title}", ["Work", "ms"], time_models(*data))
