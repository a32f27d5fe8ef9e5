"""Each recipe of *Your own data* runs alone on a reader's file, and reports the right numbers."""

import io
import re
import sys
from functools import cache
from types import SimpleNamespace
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from IPython.core.interactiveshell import InteractiveShell
from scipy import integrate, special, stats

import exactbayes as eb
from audits import changes
from audits.recipe_pages import FRONT, LEFT_EMPTY, PAGES, follow, recipes
from exactbayes import show
from exactbayes.recipes import read

LEVELS = np.array([0.5, 0.025, 0.975])
AWKWARD = {
    "y": "cost in $ per $_{ item",
    "x": 'mother\'s "age" (years)',
    "z": "Größe + 1 ~ a|b",
    "w": "<b>kind</b>: {0}",
    "g": "class #",
    "h": "C",
    "t": "week of study",
    "arm": "arm [1]",
    "ok": "passed?",
    "r": "r (Pearson's)",
    "n": "N =",
    "se": "$ error $^",
}


def sources(recipe, marked=None):
    cells = recipes()[recipe]
    return [marked if marked and "# YOUR FILE" in cell.source else cell.source for cell in cells]


def marked_cell(table="read('mine.csv')", **names):
    lines = [
        f"{name} = {value if name == 'effect' else repr(value)}"
        for name, value in (LEFT_EMPTY | names).items()
    ]
    return "\n".join(["start()", f"table = {table}", *lines])


def run(recipe, marked):
    """Run a recipe with its marked cell replaced, and return its report.

    The test of whole notebooks makes every figure. Here we draw only the awkward headings.
    """
    code = []
    for cell, source in zip(recipes()[recipe], sources(recipe, marked), strict=True):
        if "figure" not in cell.metadata.get("mystnb", {}):
            code.append(source)
        elif "$" in marked and "as_text" in source:
            code.append(f"{source}\nplotting.plt.gcf().draw_without_rendering()")
    with (
        mock.patch.object(eb, "load", side_effect=AssertionError("It used the book's data.")),
        mock.patch.object(show, "quotation", wraps=show.quotation) as quotation,
    ):
        changes.run(code)
    return " ".join(text for call in quotation.call_args_list for text in call.args)


def intervals(text):
    """Return the median, kind and ends of each interval in a report."""
    return re.findall(
        r"(\S+) \(95% (likelihood )?interval (\S+) to (\S+?)\)", text.replace("−", "-")
    )


@cache
def measurements():
    """Cross eight coded groups with four labels and two kinds; z is orthogonal to them all."""
    rng = np.random.default_rng(5)
    levels = [range(1, 9), ["None", "low", "mid", "top"], ["new", "old"]]
    d = pd.MultiIndex.from_product(levels, names=["g", "h", "w"]).to_frame(index=False)
    d["t"] = 2001 + np.arange(64) % 8
    d["z"] = (d.w == "new").map({True: 1, False: -1}) * rng.normal(size=32).repeat(2)
    d["x"] = 3 + rng.uniform(-1, 1, 64) + 0.3 * d.z
    effects = rng.normal(0, 2, 8).repeat(8) + np.tile(rng.normal(0, 1, 4).repeat(2), 8)
    slopes = rng.normal(0, 0.3, 8).repeat(8) * (d.t - 2001)
    d["y"] = 40 - 4 * d.x + d.z + effects + slopes + rng.normal(0, 1, 64)
    d["y"] += rng.normal(0, 2, 32).repeat(2)
    d["arm"] = np.where(d.g > 4, "drug", "control")
    d["ok"] = np.where(rng.uniform(size=64) < 0.3 + 0.4 * (d.w == "old"), "yes", "no")
    d["n"] = rng.integers(150, 300, 64)
    d["r"] = np.tanh(rng.normal(-0.3, 0.1, 64))
    d["se"] = rng.uniform(1, 3, 64)
    return d


def columns(d, *names):
    parts = [pd.get_dummies(d[n], drop_first=True) if n in ("g", "h", "w") else d[n] for n in names]
    return np.column_stack([np.ones(len(d)), *parts]).astype(float)


def residuals(y, X):
    return np.asarray(y - X @ np.linalg.lstsq(X, y)[0])


def squares(y, X):
    return np.sum(residuals(y, X) ** 2)


def student(y, X, weights, noise=0):
    c, df = np.pad(weights, (0, X.shape[1] - len(weights))), len(y) - X.shape[1]
    variance = squares(y, X) / df * (c @ np.linalg.solve(X.T @ X, c) + noise)
    return stats.t(df, c @ np.linalg.lstsq(X, y)[0], variance**0.5).ppf(LEVELS)


def on_grid(x, density):
    mass = integrate.cumulative_trapezoid(density, x, initial=0)
    return np.interp(LEVELS, mass / mass[-1], x)


def chi2(df, seed):
    return np.random.default_rng(seed).chisquare(df, 200_000)


def rho(r, n):
    x = np.linspace(-1, 1, 4001)
    series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + x * r) / 2)
    return on_grid(x, (1 - x**2) ** ((n - 1) / 2) * (1 - x * r) ** (1.5 - n) * series)


def strata(d, others, *groupings):
    """Draw the expected mean squares of a balanced design, the residual's last."""
    blocks = [columns(d, *others), *(pd.get_dummies(each) for each in groupings)]
    designs = [np.column_stack(blocks[: j + 1]).astype(float) for j in range(len(blocks))]
    left = [*(squares(d.y, X) for X in designs), 0]
    df = np.diff([*map(np.linalg.matrix_rank, designs), len(d)])
    return np.array([S / chi2(df[j], j) for j, S in enumerate(-np.diff(left))])


def random_effects(y, v, X):
    """Return the quantiles of each coefficient, of tau and of a new effect, on a grid of tau."""
    tau = np.linspace(0, 3 * np.std(y), 601)
    w = 1 / (np.asarray(v) + tau[:, None] ** 2)
    cover = np.linalg.inv(np.einsum("ti,ia,ib->tab", w, X, X))
    b = np.einsum("tab,ib,ti->ta", cover, X, w * np.asarray(y))
    misfit = np.sum(w * (np.asarray(y) - b @ X.T) ** 2, axis=1)
    log = (np.log(w).sum(axis=1) + np.linalg.slogdet(cover)[1] - misfit) / 2
    mass = tau * np.sqrt(np.sum(w**2, axis=1)) * np.exp(log - log.max())

    def mixed(j, extra=0):
        sd = np.sqrt(cover[:, j, j] + extra)
        x = b[mass.argmax(), j] + sd[mass.argmax()] * np.linspace(-7, 7, 401)
        return on_grid(x, stats.norm.pdf(x[:, None], b[:, j], sd) @ mass)

    return [mixed(j) for j in range(X.shape[1])], on_grid(tau, mass), mixed(0, tau**2)


def within_error(centre, variance):
    """Return the quantiles of a normal variable, over draws of its variance."""
    errors = np.random.default_rng(9).normal(size=len(variance)) * variance**0.5
    return np.quantile(centre + errors, LEVELS)


def matching(r, n, levels=LEVELS):
    """The matching posterior is the law of this function of three independent variables."""
    normal = np.random.default_rng(0).normal(size=200_000)
    odds = (r / np.sqrt(1 - r**2) * np.sqrt(chi2(n - 2, 1)) - normal) / np.sqrt(chi2(n - 1, 2))
    return np.quantile(odds / np.hypot(1, odds), levels)


def behrens_fisher(a, b):
    ta, tb = np.random.default_rng(0).standard_t([[len(a) - 1], [len(b) - 1]], (2, 200_000))
    return np.quantile(a.mean() - b.mean() + a.sem() * ta - b.sem() * tb, LEVELS)


def variance_of_g(effect, m, n):
    t = stats.nct(m + n - 2, effect / np.sqrt(1 / m + 1 / n))
    return t.var() * (effect / t.mean()) ** 2


def quantiles(*draws):
    return [np.quantile(each, LEVELS) for each in draws]


def crossed_variances(d):
    """Draw the variances of g, h, their interaction and the residual."""
    v = strata(d, [], d.g, d.h, d.h + d.g.astype(str))
    rows, across, both, e = v[:, (v[0] > v[2]) & (v[1] > v[2]) & (v[2] > v[3])]
    return (rows - both) / 8, (across - both) / 16, (both - e) / 2, e


# Each case gives its marked cell, and the intervals and phrases that its report must hold.


def correlation(d, c, others):
    d = d[d.g == 3] if others else d
    n, r = len(d), d.x.corr(d.y)
    expected = [matching(r, n), rho(r, n)]
    cell = {"x": c.x, "y": c.y, "only": {c.g: 3} if others else {}}
    return cell, expected, [f"{n} used"] + ["56 in other groups"] * bool(others)


def partial(d, c, others):
    X = columns(d, *others)
    r = np.corrcoef(residuals(d.x, X), residuals(d.y, X))[0, 1]
    R2 = 1 - squares(d.y, columns(d, "x", *others)) / squares(d.y, columns(d))
    x = np.linspace(0, 1, 2001)
    share = on_grid(x, (1 - x) ** 31.5 * special.hyp2f1(31.5, 31.5, X.shape[1] / 2, x * R2))
    expected = [matching(d.x.corr(d.y), 64), *[matching(r, 62)] * bool(others), share]
    return {"x": c.x, "y": c.y}, expected, []


def matrix(d, c, others):
    cell = {"measurements": [c.se, c.x, c.y] if others else [c.x, c.y]}
    phrases = [f"at {'3 correlations' if others else '1 correlation'}.", f"{c.x} and {c.y}"]
    return cell, [matching(d.x.corr(d.y), 64)], phrases


def dependent(d, c, others):
    # Given the covariance matrix's inverse, it is the sum of squares of n - 1 normal rows.
    S = 63 * d[["y", "x", "z"]].cov().to_numpy()
    rows = np.random.default_rng(0).normal(size=(20_000, 63, 3)) @ np.linalg.inv(
        np.linalg.cholesky(S)
    )
    V = np.linalg.inv(rows.transpose(0, 2, 1) @ rows)
    a, b = (V[:, 0, j] / np.sqrt(V[:, 0, 0] * V[:, j, j]) for j in (1, 2))
    return {"first": [c.y, c.x], "second": [c.z, c.y]}, quantiles(a, b, a - b), []


def samples(d, c, others):
    a, b = d.y[d.g == 5], d.y[d.g == 2]
    gap = behrens_fisher(a, b)
    ratio = a.std() / b.std() * stats.f(7, 7).ppf(LEVELS) ** 0.5
    cell = {"y": c.y, "group": c.g, "compared": [5, 2]}
    return cell, [gap, ratio], [f"{c.g} 5 (8 rows), less that for 2 (8", "16 used", "48 in other"]


def pairs(d, c, others):
    expected = [student(d.x - d.y, columns(d), [1])]
    return {"before": c.y, "after": c.x}, expected, [f"from {c.y} to {c.x}"]


def proportions(d, c, others):
    a, b = ((d.ok[d.w == kind] == "yes").sum() for kind in ("old", "new"))
    rng = np.random.default_rng(0)
    gap = rng.beta(a + 0.5, 32.5 - a, 200_000) - rng.beta(b + 0.5, 32.5 - b, 200_000)
    cell = {"y": c.ok, "group": c.w, "success": "yes", "failure": "no", "compared": ["old", "new"]}
    cell["categories"] = [c.g, c.h] if others else []
    return (
        cell,
        [np.quantile(gap, LEVELS)],
        [f"{a} of 32 cases for {c.w} old", f"{b} of 32 for new"],
    )


def anova(d, c, others):
    expected = [] if others else [behrens_fisher(d.y[d.g == 2], d.y[d.g == 5])]
    expected += [student(d.y, columns(d, "g", *others), [0, 1, 0, 0, -1])]
    return {"y": c.y, "group": c.g, "compared": [2, 5]}, expected, ["2, less that for 5", "all 8"]


def factors(d, c, others):
    cells = pd.get_dummies(d.h + d.g.astype(str))
    X = np.column_stack([cells, columns(d, *others)[:, 1:]]).astype(float)
    gaps = [1.0 * (cells.columns == f"None{g}") - (cells.columns == f"mid{g}") for g in range(1, 9)]
    left, df = squares(d.y, X), 64 - X.shape[1]
    F = (squares(d.y, columns(d, "g", "h", *others)) - left) / 21 / (left / df)
    cell = {"y": c.y, "factors": [c.h, c.g], "compared": ["None", "mid"]}
    expected = [student(d.y, X, weights) for weights in [*gaps, np.mean(gaps, axis=0)]]
    return cell, expected, [f"F = {F:.2f} on 21 and {df} df"]


def regression(d, c, others):
    X, y = columns(d, "x", *others), d.y.to_numpy()
    fitted = y - residuals(y, X)
    without = [(np.delete(y, i), np.delete(X, i, 0)) for i in range(64)]
    moved = [np.sum((X @ np.linalg.lstsq(A, b)[0] - fitted) ** 2) for b, A in without]
    cook = max(moved) / X.shape[1] / (squares(y, X) / (64 - X.shape[1]))
    expected = [student(y, X, [0, 1]), student(*without[np.argmax(moved)], [0, 1])]
    expected += [student(y, X, [1, 9, 0, 1], 1)] if others else []
    cell = {"y": c.y, "x": c.x, "new": {c.x: 9, c.z: 0, c.w: "old"} if others else {}}
    return cell, expected, [f"distance {cook:.2f}"] + ["Outside the data"] * bool(others)


def curves(d, c, others):
    X = columns(d.assign(x=np.sqrt(d.x)), "x", *others)
    y, back, scale = (np.log(d.y), np.exp, "log") if others else (d.y, np.asarray, "")
    expected = [student(y, X, row) for row in np.eye(X.shape[1])]
    expected.append(back(student(y, X, [1, 3**0.5], 1)))
    cell = {"y": c.y, "scale": scale, "covariates": [c.x, c.z] if others else [c.x]}
    cell["terms"] = f"sqrt(`{c.x}`)" + f" + `{c.z}` + `{c.w}`" * bool(others)
    cell["new"] = {c.x: 3} | ({c.z: 0, c.w: "new"} if others else {})
    return cell, expected, [f"a new {c.y} was"]


def bayes_factor(d, c, others):
    tested, phrases = "x" if others else "se", []
    left = squares(d.y, columns(d, tested, *others)) / squares(d.y, columns(d, *others))
    n, g = 64 - len(others), np.logspace(-3, 9, 999)
    given = (1 + g) ** ((n - 2) / 2) * (1 + g * left) ** ((1 - n) / 2)
    for words, scale in [("The data", 8**-0.5), ("scale they", 32**-0.5)]:
        density = stats.invgamma(0.5, scale=n / 2 * scale**2).pdf(g)
        factor = np.trapezoid(given * density * g, np.log(g))
        size = max(factor, 1 / factor)
        by = f"{size:,.1f}" if size < 1e4 else f"about 10^{np.log10(size):.0f}"
        phrases.append(
            f"{words} favoured {'an' if factor > 1 else 'no'} effect by a factor of {by}"
        )
    name = getattr(c, tested)
    return {"y": c.y, "covariates": [name] + [c.z] * bool(others), "tested": name}, [], phrases


def prior(d, c, others):
    X = columns(d, "x", *others)
    # The slope's prior is one more row; that of the variance, six rows that nothing explains.
    extra = np.zeros((7, X.shape[1]))
    extra[0, 1] = 2 / 0.4
    informed = student(np.r_[d.y, -2 * 2 / 0.4, [2] * 6], np.vstack([X, extra]), [0, 1])
    cell = {"y": c.y, "x": c.x, "guess": -2, "give_or_take": 0.4, "scatter": 2, "worth": 6}
    return cell, [informed, student(d.y, X, [0, 1])], []


def components(d, c, others):
    cell = {"y": c.y, "group": c.g, "covariates": [], "categories": [c.h] if others else []}
    if not others:
        between, e = (v := strata(d, [], d.g))[:, v[0] > v[1]]
        variance = (between - e) / 8
        return cell, quantiles(variance / (variance + e), variance**0.5), ["(8 groups)"]
    v = strata(d, ["h"], d.g, d.h + d.g.astype(str))
    between, both, e = v[:, (v[0] > v[1]) & (v[1] > v[2])]
    variance, means = (between - both) / 8, d.groupby("h").y.mean()
    expected = quantiles(variance / (variance + (both + e) / 2), variance**0.5)
    return cell, expected + [within_error(gap, both / 8) for gap in means[1:] - means["None"]], []


def nested(d, c, others):
    v = strata(d, others, d.g, d.h + d.g.astype(str))
    outer, inner, within = v[:, (v[0] > v[1]) & (v[1] > v[2])]
    parts = np.array([(outer - inner) / 8, (inner - within) / 2, within])
    shares = np.quantile(parts / parts.sum(axis=0), LEVELS, axis=1).T
    return {"y": c.y, "outer": c.g, "inner": c.h}, [*shares], []


def raters(d, c, others):
    s, r, both, e = crossed_variances(d)
    errors = [r + both + e, both + e]
    expected = quantiles(*(s / (s + error / k) for k in (1, 4) for error in errors))
    cell = {"y": c.y, "subject": c.g, "rater": c.h}
    return cell, expected, ["4 raters (None, low, mid and top) of 8 subjects"]


def gauge(d, c, others):
    s, r, both, e = crossed_variances(d)
    error = r + both + e
    expected = quantiles(e**0.5, (r + both) ** 0.5, error**0.5, error / (s + error))
    return {"y": c.y, "part": c.g, "operator": c.h}, expected, ["8 parts and 4 operators"]


def within(d, c, others):
    two = d[d.h.isin(["top", "low"])]
    v = strata(two, ["h"], two.g, two.h + two.g.astype(str))
    both = v[1, (v[0] > v[1]) & (v[1] > v[2])]
    means = d.groupby("h").y.mean()
    cell = {"y": c.y, "subject": c.g, "within": [c.h], "between": [], "compared": ["low", "top"]}
    return cell, [within_error(means["low"] - means["top"], both / 8)], [f"(1|{c.g}:{c.h})"]


def split_plot(d, c, others):
    v = strata(d, [], d.g, d.h, d.h + d.g.astype(str), d.h + d.w)[[0, 2, 4]]
    _, plots, e = v[:, (v[0] > v[1]) & (v[1] > v[2])]
    means = d.pivot_table("y", "w", "h")
    gaps = means["top"] - means["low"]
    expected = [within_error(gap, (plots + e) / 8) for gap in gaps]
    cell = {"y": c.y, "whole": c.h, "sub": c.w, "block": c.g, "plot": None}
    cell |= {"factor": c.h, "compared": ["top", "low"]}
    return cell, [*expected, within_error(gaps.mean(), plots / 8)], ["32 whole plots"]


def repeated(d, c, others):
    Z, y = np.column_stack([np.ones(8), np.arange(8)]), d.y.to_numpy().reshape(8, 8).T
    lines = np.linalg.lstsq(Z, y)[0].T.reshape(2, 4, 2)
    about = (lines - lines.mean(axis=1, keepdims=True)).reshape(8, 2)
    omega = stats.invwishart(6, about.T @ about).rvs(200_000, random_state=0)
    sigma = omega - squares(y, Z) / chi2(48, 1)[:, None, None] * np.linalg.inv(Z.T @ Z)
    kept = (sigma[:, 1, 1] > 0) & (np.linalg.det(sigma) > 0)
    (control, drug), variance = lines[..., 1].mean(axis=1), omega[kept, 1, 1] / 4
    expected = [within_error(slope, variance) for slope in (control, drug)]
    expected += [within_error(drug - control, 2 * variance), *quantiles(sigma[kept, 1, 1] ** 0.5)]
    cell = {"y": c.y, "time": c.t, "subject": c.g, "group": c.arm}
    return cell | {"covariates": [], "categories": []}, expected, ["of 8 subjects"]


def disagreement(y, v, tau):
    w = 1 / v
    usual = 63 * w.sum() / (w.sum() ** 2 - np.sum(w**2))
    Q = np.sum(w * y**2) - np.sum(w * y) ** 2 / w.sum()
    return [tau, tau**2 / (tau**2 + usual)], f"Q was {Q:.1f} on 63 df"


def studies(d, c, others):
    z, v = np.arctanh(d.r), 1 / (d.n - 3)
    # With studies so large, Fisher's z less its bias is as good as the exact likelihood.
    (typical,), tau, new = random_effects(z - d.r / (2 * d.n - 2), v, columns(d))
    spread, test = disagreement(z, v, tau)
    cell = {"r": c.r, "n": c.n, "study": [c.g, c.t] if others else []}
    return cell, [*np.tanh([typical, new]), *spread], [test]


def effects(d, c, others):
    (typical,), tau, new = random_effects(d.y, d.se**2, columns(d))
    moderators = random_effects(d.y, d.se**2, columns(d, *others))[0][1:]
    spread, test = disagreement(d.y, d.se**2, tau)
    cell = {"effect": "from_errors", "columns": [c.y, c.se], "study": []}
    return cell, [typical, new, *spread, *moderators], [test]


# For a recipe that takes a long table, the rows and the columns of the wide one. The others take a
# column for each measurement, and their long table has all the measurements in one column.
WIDE = {
    samples: (["t"], "g"),
    proportions: (["w"], "ok"),
    anova: (["t"], "g"),
    factors: (["h", "w"], "g"),
    components: (["g"], "t"),
    nested: (["g", "h"], "w"),
    raters: (["g", "w"], "h"),
    gauge: (["g", "h"], "w"),
    within: (["g", "w"], "h"),
    split_plot: (["g", "h"], "w"),
    repeated: (["g", "arm"], "t"),
}
CASES = [correlation, partial, matrix, dependent, pairs, regression, curves, bayes_factor, prior]
CASES += [studies, effects, *WIDE]
BY_LIKELIHOOD = {partial: 1, components: 2, nested: 2, raters: 4, gauge: 4, repeated: 1}
BY_LIKELIHOOD |= {studies: 2, effects: 2}


def reshaped(case):
    """Return the table in its other shape, and what the marked cell must then say."""
    d = measurements()
    if case not in WIDE:
        long = d[["x", "y", "z", "r", "n", "se"]].reset_index(names="who").melt("who")
        return long, "spread({}, 'value', 'who', 'variable')", {}
    rows, across = WIDE[case]
    if case is proportions:
        wide = pd.crosstab(d.w, d.ok).reset_index()
        return wide, "stack({}, ['no', 'yes'], 'n', 'ok')", {"count": "n"}
    wide = d.pivot(index=rows, columns=across, values="y")
    if case is repeated:
        times = {f"Year {year}": year for year in wide}
        return wide.add_prefix("Year ").reset_index(), "{}", {"wide": times}
    if case is factors:
        return wide.reset_index(), f"stack({{}}, {[*wide]}, 'y', 'g')", {}
    return wide.reset_index(), "{}", {"wide": [*wide]}


def as_people_keep_it(table):
    """Add a column of means and a row of totals, which is labelled only in the first column."""
    table = table.assign(Mean=table.select_dtypes("float").mean(axis=1)).convert_dtypes()
    totals = table.select_dtypes("number").sum().to_dict() | {table.columns[0]: "Total"}
    return pd.concat([table.astype(object), pd.DataFrame([totals])], ignore_index=True)


def label(case):
    return case.__name__.replace("_", "-")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("hard", [False, True], ids=["other-shape", "gaps-and-awkward-headings"])
@pytest.mark.parametrize("case", CASES, ids=label)
def test_a_recipe_refuses_a_row_of_totals_and_then_reports_on_the_file(case, hard, folder):
    d = measurements()
    names = AWKWARD if hard else {name: name for name in AWKWARD}
    if hard:
        gaps = d.head(3).assign(y=np.nan, ok=None, r=np.nan, g=[3, np.nan, 5])
        table, shaping, more = pd.concat([d[:20], gaps, d.reindex([-1]), d[20:]]), "{}", {}
    else:
        table, shaping, more = reshaped(case)
    as_people_keep_it(table).rename(columns=names).to_csv("mine.csv", index=False, sep=";")
    before = contents(folder)

    c, others = SimpleNamespace(**names), ["z", "w"] if hard else []
    cell, expected, phrases = case(d, c, others)
    cell = {"covariates": [c.z] * hard, "categories": [c.w] * hard} | cell | more
    with pytest.raises(ValueError, match=rf"drop\(index={len(table)}\)"):
        run(label(case), marked_cell(shaping.format("read('mine.csv')"), **cell))
    mended = f"read('mine.csv').drop(index={len(table)})"
    text = run(label(case), marked_cell(shaping.format(mended), **cell))

    assert contents(folder) == before
    assert f"used, {3 * hard} left out for a missing value" in text
    assert "64 used" in text or "in other groups" in text
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert text.count("likelihood interval") >= BY_LIKELIHOOD.get(case, 0)
    for (median, by_likelihood, *ends), right in zip(intervals(text), expected, strict=True):
        found = [float(median), *map(float, [] if by_likelihood else ends)]
        slack = 0.5 * 10.0 ** -len(median.partition(".")[2]) + 0.01 * (right[2] - right[1])
        assert found == pytest.approx(right[: len(found)], abs=slack), text


def test_every_recipe_is_tried_and_listed_and_has_one_marked_cell():
    assert {*map(label, CASES), "file"} == recipes().keys()
    for name, cells in recipes().items():
        marked = [cell for cell in cells if "# YOUR FILE AND COLUMNS\nstart()\n" in cell.source]
        assert [cell.metadata["tags"] for cell in marked] == [["your-file"]]
        assert f"(#sec-own-{name})" in FRONT.read_text("utf-8") or name == "file"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_whole_notebook_runs_on_other_data_and_its_lines_fit_the_page(page):
    changes.run_on_other_data(page)
    assert max(map(len, "\n".join(changes.readers_code(page)).splitlines())) <= 80


def test_after_an_error_no_later_cell_shows_anything(folder, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(sys, "last_value", None, raising=False)
    shell = InteractiveShell()
    setup, marked, *later = sources("correlation")
    for slip in [('"robin"', '"robbin"'), ("eb.load", "read"), ('"robin"}', '"robin}')]:
        assert all(shell.run_cell(cell).success for cell in [setup, marked, *later])
        plt.close("all")
        shell.run_cell(marked.replace(*slip))
        assert not any(shell.run_cell(cell).success for cell in later)
        assert not plt.get_fignums()


def test_every_cell_that_shows_something_stops_after_an_error():
    guarded = r"\b(stop_after_error|choose|tally|figure|residual_plots|funnel_plot|report)\("
    for name in recipes():
        cells = sources(name)
        first = next(i for i, cell in enumerate(cells) if "# YOUR FILE" in cell)
        assert [cell for cell in cells[first + 1 :] if not re.search(guarded, cell)] == []


def test_any_separator_workbook_or_capitals_give_the_same_report(folder):
    d = measurements()[["x", "y"]].round(3).set_axis([2019, "Größe 2"], axis=1)
    d.to_csv("plain.csv", index=False, encoding="utf-8-sig")
    d.set_axis([2019, "gRÖßE 2 "], axis=1).to_csv("tabs.txt", index=False, sep="\t")
    d.to_excel("Book.xlsx", sheet_name="two", startrow=2, index=False)
    text = d.to_csv(sep=";", decimal=",", index=False)
    (folder / "euro.csv").write_bytes(f"Title\n{text}".encode("cp1252"))
    reports = {
        run("pairs", marked_cell(f"read({arguments})", before=2019, after="Größe 2"))
        for arguments in [
            "'plain.csv'",
            "'tabs.txt'",
            "'Book.xlsx', sheet_name='two', skiprows=2",
            "'euro.csv', decimal=',', skiprows=1, encoding='cp1252'",
        ]
    }
    assert len(reports) == 1


GROUPS = {"y": "y", "group": "g", "compared": ["a", "b"]}
TIMES = {"y": "y", "time": "t", "subject": "s", "group": None}
EFFECTS = {"effect": "from_errors", "columns": ["y", "se"], "study": ["s"]}
LIMITS = EFFECTS | {"effect": "from_limits", "columns": ["y", "low", "high"]}
COUNTS = EFFECTS | {"effect": "from_counts", "columns": [*"amcn"]}


@pytest.mark.parametrize(
    ("recipe", "content", "cell", "message"),
    [
        ("anova", "y,g|1,a|2,b", GROUPS | {"y": "x"}, r"no column 'x' among \['y', 'g'\]"),
        ("anova", "yy,YY,g|1,1,a|2,2,b", GROUPS | {"y": "Yy"}, "no column 'Yy'"),
        ("anova", "y,g|1,a|2,b", GROUPS | {"compared": ["a", "B"]}, r"from \['a', 'b'\]"),
        ("anova", "y,g|1,a|2,b", GROUPS | {"compared": ["a", "a"]}, "different labels"),
        ("anova", "y,g,w|1,a,new|2,b,old", GROUPS | {"covariates": ["w"]}, "among the categories"),
        ("anova", "y,g,kind|1,a,p|2,b,q", GROUPS | {"categories": "kind"}, "square brackets"),
        ("anova", "y`,g|1,a|2,b", GROUPS | {"y": "y`"}, "backtick"),
        ("anova", "y;g|1,5;a|2;b", GROUPS, 'decimal=","'),
        ("samples", "ID,y,g|1,1,a|2,4,a|1,7,b|2,9,b", GROUPS, "Several rows have the same ID"),
        (
            "proportions",
            "y,g|yes,a|no,b|maybe,b",
            GROUPS | {"success": "yes", "failure": "no"},
            "maybe",
        ),
        (
            "proportions",
            "y,g|yes,a|yes,a|,a|yes,b|,b",
            GROUPS | {"success": "yes", "failure": "no"},
            "one outcome.*fillna",
        ),
        ("anova", "y,g|1,a|2,|4,|3,b|5,|9,", GROUPS, "g is blank in half.*ffill"),
        ("effects", "s,y,se|A,1,1|,2,1|B,7,1|,4,2", EFFECTS, "s is blank in half.*ffill"),
        (
            "repeated",
            "s,Week 0,Week 2|1,3,4|2,5,9",
            TIMES | {"wide": ["Week 0", "Week 2"]},
            "wide = {'Week 0': 0",
        ),
        ("repeated", "s,g,t,y|1,a,0,4|1,b,1,9", TIMES | {"group": "g"}, "s 1 has more than one g"),
        (
            "gauge",
            "p,o,y|1,a,4|1,b,9",
            {"y": "y", "part": "p", "operator": "o"},
            "no repeatability",
        ),
        ("effects", "s,y,se|A,1,1|B,2,1|Overall (random),1.4,0.9", EFFECTS, r"drop\(index=2\)"),
        ("effects", "s,y,se|A,1,1|B,2,2|C,7,1|Gesamt,3.78,0.67", EFFECTS, r"drop\(index=3\)"),
        ("effects", "s,y,se|A,1,1|B,2,2|A,7,1", EFFECTS, "rows are called 'A'.*set shared"),
        ("effects", "s,y,se|A,1,1|B,2,0|C,7,1", EFFECTS, "numbers of B"),
        ("effects", "s,y,low,high|A,1,0.5,2|B,3,1,9", LIMITS, "use from_ratios"),
        ("effects", "s,a,m,c,n|A,0,9,2,8|B,0,7,3,9", COUNTS, "no events in any study"),
    ],
)
def test_a_slip_gets_a_message_that_names_it(recipe, content, cell, message, folder):
    (folder / "mine.csv").write_text(content.replace("|", "\n"))
    with pytest.raises(ValueError, match=message):
        run(recipe, marked_cell(**cell))


def test_counts_must_be_named_and_a_difference_that_turns_round_is_reported(folder):
    rows = "y,g,part,Freq|1,a,p,80|0,a,p,20|1,b,p,9|0,b,p,1|1,a,q,1|0,a,q,9|1,b,q,20|0,b,q,80"
    (folder / "mine.csv").write_text(rows.replace("|", "\n"))
    cell = GROUPS | {"success": 1, "failure": 0, "categories": ["part"]}
    with pytest.raises(ValueError, match="count = 'Freq'"):
        run("proportions", marked_cell(**cell))
    text = run("proportions", marked_cell(**cell, count="Freq"))
    assert "in 81 of 110 cases for g a, and in 29 of 110" in text
    assert "a had the higher rate in 0 and the lower in 2" in text


def test_either_factor_of_a_split_plot_can_be_compared_when_both_have_the_same_codes():
    d = measurements()
    d = d.assign(h=pd.factorize(d.h)[0], w=pd.factorize(d.w)[0])
    cell = {"y": "y", "whole": "h", "sub": "w", "block": "g", "plot": None, "compared": [1, 0]}
    for factor in "hw":
        average = follow("split-plot", d, **cell, factor=factor).reported[-1]
        assert average.median() == pytest.approx(d.groupby(factor).y.mean().diff()[1])
    with pytest.raises(ValueError, match="factor must be 'h' or 'w', not 'g'"):
        follow("split-plot", d, **cell, factor="g")


def test_a_subject_may_have_a_number_beside_the_name_that_is_chosen(folder):
    d = measurements()
    d.assign(ID=d.g + 100).to_csv("mine.csv", index=False)
    assert "(8 groups)" in run("components", marked_cell(y="y", group="g"))
    with pytest.raises(ValueError, match="same ID"):
        run("components", marked_cell(y="y", group="h"))


def test_an_empty_combination_is_named_and_costs_only_what_needs_it(folder):
    measurements().query("not (h == 'top' and w == 'old')").to_csv("mine.csv", index=False)
    text = run("factors", marked_cell(y="y", factors=["w", "h"], compared=["old", "new"]))
    assert "For w, empty cells leave 0 of 1 contrasts" in text
    assert re.findall(r"\) for h (\w+)", text) == ["None", "low", "mid"]
    assert "on average" not in text


def test_the_strongest_of_six_correlations_has_a_sixth_of_the_error():
    d = measurements().head(12)
    page = follow("matrix", d, measurements=["x", "y", "se", "n"])
    r = d[[*page.pair]].corr().iloc[0, 1]
    assert [page.low, page.high] == pytest.approx(matching(r, 12, [1 / 240, 239 / 240]), abs=0.01)


def test_a_group_may_be_called_na():
    file = io.StringIO("region,y\nNA,1\nEU,\n")
    assert read(file, keep_default_na=False).count().tolist() == [2, 1]


def test_an_observation_that_looks_like_a_total_can_be_kept(folder):
    (folder / "mine.csv").write_text("name,a,b\nA,1,2\nB,2,5\nC,4,5\nTotal,7,12")
    cell = marked_cell(before="a", after="b").replace("start()", "start(check_totals=False)")
    assert "4 used" in run("pairs", cell)


def test_a_study_with_no_name_or_no_moderator_counts_towards_the_typical_effect(folder):
    (folder / "mine.csv").write_text("s,y,se,year\nA,1,1,1\n,2,1,3\nC,9,1,\n,3,1,4\nE,2,1,7")
    text = run("effects", marked_cell(**EFFECTS, covariates=["year"]))
    assert "Across 5 studies" in text
    assert "Rows with no name (2) counted as separate studies" in text
    assert "the typical effect was 3.4 " in text
    assert "on year used 4 studies" in text


@cache
def study_steps():
    names = {}
    for cell in sources("effects"):
        if cell.startswith(("import", "def")):
            exec(cell, names)
    return SimpleNamespace(**names)


def test_the_rows_of_one_study_are_averaged_with_their_covariance():
    y, se = pd.Series([1.0, 4, 2]), pd.Series([1.0, 2, 3])
    estimate, error = study_steps().one_each(y, se, pd.Series([*"AAB"]), 0.5)
    weights, covariance = np.array([0.8, 0.2]), np.array([[1, 1], [1, 4]])
    assert [*estimate] == pytest.approx([weights @ y[:2], 2])
    assert [*error**2] == pytest.approx([weights @ covariance @ weights, 9])


@pytest.mark.parametrize(
    ("form", "numbers", "estimate", "variance"),
    [
        # This g is as metafor's escalc gives it, and its variance is that of a noncentral t.
        ("from_means", [55, 47, 155, 75, 64, 156], -0.35517, variance_of_g(-0.35517, 155, 156)),
        ("from_variances", [1, 4], 1, 4),
        ("from_limits", [1, 1 - 3.92, 1 + 3.92], 1, 4),
        ("from_ratios", np.exp([1, 1 - 3.92, 1 + 3.92]), 1, 4),
    ],
)
def test_an_effect_is_computed_from_what_a_study_reports(form, numbers, estimate, variance):
    found, error, _ = getattr(study_steps(), form)(*(pd.Series([each]) for each in numbers))
    assert [found[0], error[0] ** 2] == pytest.approx([estimate, variance], rel=1e-4)


def test_large_trials_keep_their_own_risk_ratios_and_errors():
    a, m, c, n = map(pd.Series, [[400, 900, 3000], [9000] * 3, [1100, 800, 1500], [7000] * 3])
    estimate, error, _ = study_steps().from_counts(a, m, c, n)
    assert [*estimate] == pytest.approx([*np.log(a / m * n / c)], abs=1e-4)
    assert [*error**2] == pytest.approx([*(1 / a - 1 / m + 1 / c - 1 / n)], rel=0.005)


def test_rare_events_do_not_bias_the_typical_ratio_and_trials_with_none_are_counted():
    # The trials agree, so the ratio of the totals is the estimate. Adding halves would give 0.46.
    a, c = np.random.default_rng(0).binomial(200, [[0.003], [0.01]], (2, 300))
    counts = {"a": a, "m": 200, "c": c, "n": 200}
    page = follow("effects", counts, effect="from_counts", columns=[*counts], study=[])
    assert page.typical.median() == pytest.approx(a.sum() / c.sum(), rel=0.02)
    assert page.data.attrs["left out for having no events"] == np.sum(a + c == 0) > 0


def test_the_design_chooses_the_model(folder):
    d = measurements()
    d.assign(t=d.t // 2).to_csv("mine.csv", index=False)
    times = TIMES | {"subject": "g"}
    assert "(t|g)" not in run(
        "repeated", marked_cell("read('mine.csv').query('t < 1002')", **times)
    )
    assert "(1|g:same time) + (t|g)" in run("repeated", marked_cell(**times))
    once = "read('mine.csv').query('w == \"new\"')"
    assert "g:h" not in run("raters", marked_cell(once, y="y", subject="g", rater="h"))
    cell = {"y": "y", "compared": ["low", "top"]}
    assert "taken as error" in run("factors", marked_cell(once, **cell, factors=["h", "g"]))
    two = "read('mine.csv').query('h in [\"low\", \"top\"]')"
    text = run("within", marked_cell(two, **cell, subject="g", within=["h", "w"], between=[]))
    assert "(1|g) + (1|g:h) + (1|g:w)." in text


def test_the_first_look_counts_each_columns_gaps_and_labels(folder):
    (folder / "mine.csv").write_text("y,g\n1.5,None\n,None\n,\n999,7\n-2,\n")
    cell = marked_cell("read('mine.csv', na_values=['999'])", measurements=["y"], categories=["g"])
    with mock.patch.object(show, "table") as table:
        run("file", cell)
    assert table.call_args.args[0].to_numpy().tolist() == [[2, "-2 to 1.5"], [1, "7 (1), None (2)"]]


def test_a_heading_in_a_report_stays_text():
    assert "&lt;b&gt;" in show.quotation("<b>kind</b>")._repr_html_()
