"""Confirm each model with a general sampler that is given only the likelihood and the prior.

Nothing is integrated out. For each quantity we count the draws below the library's 2.5%, 50% and
97.5% quantiles, and measure any discrepancy in Monte Carlo standard errors.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

import exactbayes as eb

LEVELS = (0.025, 0.5, 0.975)
# Each builder adds to the open PyMC model, and pairs its variables with the library's posteriors.
Pairs = dict[str, tuple[Any, eb.Posterior]]


def normal_sample(name: str, values: Any, log_variance: Any = None) -> tuple[Any, Any]:
    mean = pm.Flat(f"{name} mean", initval=np.mean(values))
    if log_variance is None:
        log_variance = pm.Flat(f"{name} log variance", initval=np.log(np.var(values)))
    pm.Normal(name, mean, pt.exp(log_variance / 2), observed=np.asarray(values))
    return mean, log_variance


def normal_pairs(name: str, eggs: pd.DataFrame, rho: Any) -> Any:
    pairs = eggs[["length", "breadth"]].to_numpy()
    means = pm.Flat(f"{name} means", shape=2, initval=pairs.mean(axis=0))
    log_sd = pm.Flat(f"{name} log sd", shape=2)
    factor = pt.exp(log_sd)[:, None] * pt.stacklists([[1.0, 0.0], [rho, pt.sqrt(1 - rho**2)]])
    pm.MvNormal(name, means, chol=factor, observed=pairs)
    return log_sd


def correlation(prior: str) -> Pairs:
    eggs = eb.load("cuckoos").query("species == 'robin'")
    rho = pm.Uniform("rho", -1, 1)
    log_sd = normal_pairs("eggs", eggs, rho)
    # Relative to a prior that is flat in ρ and in the logs of the standard deviations.
    if prior == "jeffreys":
        pm.Potential("prior", -1.5 * pt.log(1 - rho**2))
    if prior == "matching":
        pm.Potential("prior", log_sd[1] - log_sd[0] - pt.log(1 - rho**2))
    matrix = eb.correlation_matrix(eggs[["length", "breadth"]], prior=prior)
    return {
        "rho": (rho, eb.correlation(eggs.length, eggs.breadth, prior=prior)),
        "in a matrix": (rho, matrix["length", "breadth"]),
    }


def several_correlations() -> Pairs:
    hosts = [eb.load("cuckoos").query(f"species == '{host}'") for host in ("robin", "wren")]
    r = [eggs.length.corr(eggs.breadth) for eggs in hosts]
    n = [len(eggs) for eggs in hosts]
    rho = pm.Uniform("rho", -1, 1, shape=3)
    for i, eggs in enumerate(hosts):
        normal_pairs(f"apart {i}", eggs, rho[i])
        normal_pairs(f"pooled {i}", eggs, rho[2])
    return {
        "pooled": (rho[2], eb.pool_correlations(r, n)),
        "difference": (rho[0] - rho[1], eb.compare_correlations(r, n)),
    }


def sons() -> pd.DataFrame:
    return eb.load("galton_families").query("gender == 'male'").groupby("family").first()[40:60]


def partial_correlation() -> Pairs:
    table = sons()
    pairs = table[["childHeight", "father"]].to_numpy()
    mother = table.mother.to_numpy()
    rho = pm.Uniform("rho", -1, 1)
    slopes = pm.Flat("slopes", shape=2)
    means = pm.Flat("means", shape=2, initval=pairs.mean(axis=0))
    factor = pt.stacklists([[1.0, 0.0], [rho, pt.sqrt(1 - rho**2)]])
    factor *= pt.exp(pm.Flat("log sd", shape=2))[:, None]
    lines = means + (mother - mother.mean())[:, None] * slopes
    pm.MvNormal("pairs", lines, chol=factor, observed=pairs)
    return {"rho": (rho, eb.correlation(table.childHeight, table.father, given=table.mother))}


def multiple_correlation() -> Pairs:
    """The covariates' covariance has the prior det^-3/2, and the slopes any direction alike."""
    table = sons()
    X, y = table[["father", "mother"]].to_numpy(), table.childHeight.to_numpy()
    means = pm.Flat("means", shape=2, initval=X.mean(axis=0))
    log_scales = pm.Flat("log scales", shape=2)
    lean = pm.Flat("lean")
    pm.Potential("prior", -log_scales[1])
    first = (X[:, 0] - means[0]) / pt.exp(log_scales[0])
    second = (X[:, 1] - means[1] - lean * first) / pt.exp(log_scales[1])
    pm.Potential("X", -pt.sum(first**2 + second**2) / 2 - len(y) * log_scales.sum())
    share = pm.Uniform("share")
    angle = pm.Uniform("angle", -np.pi, np.pi)
    mean = pm.Flat("mean", initval=y.mean())
    sd = pt.exp(pm.Flat("log sd"))
    signal = pt.sqrt(share) * (pt.cos(angle) * first + pt.sin(angle) * second)
    pm.Normal("y", mean + sd * signal, sd * pt.sqrt(1 - share), observed=y)
    return {"rho^2": (share, eb.multiple_correlation(y, X))}


def paired_means() -> Pairs:
    days = eb.load("sleepstudy").pivot(index="Subject", columns="Days", values="Reaction")
    mean, _ = normal_sample("change", days[3] - days[0])
    return {"mean": (mean, eb.compare_means(days[3], days[0], paired=True))}


def two_samples() -> Pairs:
    feeds = eb.load("chickwts").groupby("feed").weight
    x, y = feeds.get_group("casein"), feeds.get_group("horsebean")
    lam, log_phi = normal_sample("x", x)
    mu, log_psi = normal_sample("y", y)
    shared_lam, shared = normal_sample("x, shared", x)
    shared_mu, _ = normal_sample("y, shared", y, shared)
    return {
        "means": (lam - mu, eb.compare_means(x, y)),
        "variances": (pt.exp(log_phi - log_psi), eb.compare_variances(x, y)),
        "deviations": (
            pt.exp((log_phi - log_psi) / 2),
            eb.compare_variances(x, y).transform(np.sqrt),
        ),
        "means, one variance": (shared_lam - shared_mu, eb.compare_means(x, y, equal_var=True)),
    }


def proportions() -> Pairs:
    chance = pm.Beta("chance", 0.5, 0.5, shape=2)
    pm.Binomial("counts", [30, 30], chance, observed=[10, 29])
    fit = eb.compare_proportions([10, 29], [30, 30])
    odds = pm.logit(chance)
    angle = chance**0.5
    return {
        "difference": (chance[0] - chance[1], fit.difference),
        "log odds ratio": (odds[0] - odds[1], fit.log_odds_ratio),
        "root-sine": (pt.arcsin(angle[0]) - pt.arcsin(angle[1]), fit.root_sine_difference),
    }


def regression() -> Pairs:
    cars = eb.load("cars")
    beta = pm.Flat("beta", shape=2)
    log_phi = pm.Flat("log phi", initval=5)
    line = beta[0] + beta[1] * cars.speed.to_numpy()
    pm.Normal("dist", line, pt.exp(log_phi / 2), observed=cars.dist.to_numpy())
    fit = eb.regression(cars.dist, cars.speed)
    at_21 = beta[0] + 21 * beta[1]
    (sxx, sxy), (_, syy) = (len(cars) - 1) * np.cov(cars.speed, cars.dist)
    sums = eb.regression_from_stats(len(cars), cars.speed.mean(), cars.dist.mean(), sxx, sxy, syy)
    return {
        "slope": (beta[1], fit.coefficients["speed"]),
        "slope from sums": (beta[1], sums.coefficients["x"]),
        "formula": (at_21, eb.fit("dist ~ scale(speed)", cars).line(21)),
        "variance": (pt.exp(log_phi), fit.variance),
        "line": (at_21, fit.line(21)),
        "new point": (at_21 + pt.exp(log_phi / 2) * pm.Normal("noise"), fit.predictive(21)),
    }


def conjugate_prior() -> Pairs:
    """Ten slopes from eight cars, and from those and the next eight in two steps."""
    cars = eb.load("mtcars").drop(columns="model")
    X, y = cars.drop(columns="mpg"), cars.mpg.to_numpy()
    X = (X - X.mean()) / X.std()
    prior = eb.ConjugatePrior(3, mean=-0.5, variance=6, df=4)
    first = eb.regression(y[:8], X[:8], prior=prior)
    pairs: Pairs = {}
    for n, fit in {8: first, 16: eb.regression(y[8:16], X[8:16], prior=first)}.items():
        phi = pm.InverseGamma(f"phi {n}", 2, 12)
        height = pm.Flat(f"height {n}", initval=20)
        beta = pm.Normal(f"beta {n}", -0.5, pt.sqrt(phi / 3), shape=10)
        pm.Normal(f"y {n}", height + X[:n].to_numpy() @ beta, pt.sqrt(phi), observed=y[:n])
        pairs[f"slope {n}"] = beta[4], fit.coefficients["wt"]
        pairs[f"line {n}"] = height + X.to_numpy()[20] @ beta, fit.line(X.iloc[20])
        pairs[f"variance {n}"] = phi, fit.variance
    return pairs


def anova() -> Pairs:
    chicks = eb.load("chickwts")
    log_phi = pm.Flat("log phi", initval=8)
    means = {feed: normal_sample(feed, y, log_phi)[0] for feed, y in chicks.groupby("feed").weight}
    fit = eb.anova(chicks.weight, chicks.feed)
    return {
        "mean": (means["linseed"], fit.means["linseed"]),
        "contrast": (
            means["casein"] - means["soybean"],
            fit.contrast({"casein": 1, "soybean": -1}),
        ),
        "variance": (pt.exp(log_phi), fit.variance),
    }


def mixed_model(data: str, response: str, group: str, covariate: str, prior: str) -> Pairs:
    """State the prior from the information matrix of one dense covariance, V = I + θ₁ZZ'."""
    table = eb.load(data)
    codes, names = pd.factorize(table[group])
    y = table[response].to_numpy(float)
    x = table[covariate].to_numpy(float)
    X = np.column_stack([np.ones_like(x), x])
    Z = np.eye(len(names))[codes]
    spectrum, rotation = np.linalg.eigh(Z @ Z.T)
    log_theta1 = pm.Flat("log theta1")
    log_theta2 = pm.Flat("log theta2", initval=-np.log(y.var()))
    variances = 1 + pt.exp(log_theta1) * spectrum.clip(0)
    within = pt.exp(-log_theta2 - pt.log(variances).mean())
    # The information on θ₁, once θ₂ is made orthogonal to it, is the spread of these slopes.
    log_prior = pt.log(pt.var(spectrum / variances)) / 2 + log_theta1
    if prior == "restricted":
        residuals = np.linalg.svd(X)[0][:, X.shape[1] :].T @ Z
        kept = np.linalg.eigvalsh(residuals @ residuals.T).clip(0)
        log_prior = pt.log(pt.var(kept / (1 + pt.exp(log_theta1) * kept))) / 2 + log_theta1
    if prior in ("two-group", "jeffreys"):
        log_prior += X.shape[1] / 2 * log_theta2
    if prior == "jeffreys":
        turned = rotation.T @ X
        A = (turned.T / variances) @ turned * pt.exp(pt.log(variances).mean())
        log_prior += pt.log(A[0, 0] * A[1, 1] - A[0, 1] ** 2) / 2
    pm.Potential("prior", log_prior)
    beta = pm.Flat("beta", shape=2, initval=np.linalg.lstsq(X, y)[0])
    effects = pm.Normal("effects", 0, pt.sqrt(within * pt.exp(log_theta1)), shape=len(names))
    pm.Normal("y", X @ beta + effects[codes], pt.sqrt(within), observed=y)
    fit = eb.variance_components(y, table[group], x, prior=prior)
    line = X[0] @ beta
    new_effect, noise = pt.sqrt(within) * pm.Normal("new", shape=2)
    new_effect *= pt.exp(log_theta1 / 2)
    return {
        "ratio": (pt.exp(log_theta1), fit.ratio),
        "icc": (pt.sigmoid(log_theta1), fit.icc),
        "within": (within, fit.within),
        "between": (within * pt.exp(log_theta1), fit.between),
        "intercept": (beta[0], fit.coefficients["intercept"]),
        "slope": (beta[1], fit.coefficients["x"]),
        "effect": (effects[0], fit.effects[names[0]]),
        "contrast": (beta[0] + 5 * beta[1], fit.contrast([1, 5])),
        "a group's line": (line + effects[0], fit.line(x[0], group=names[0])),
        "known group": (line + effects[0] + noise, fit.predictive(x[0], group=names[0])),
        "new group": (line + new_effect + noise, fit.predictive(x[0])),
    }


def several_terms(data: str, response: str, first: str, second: str, terms: str) -> Pairs:
    """State the restricted prior by its traces, on an unequal part of a data set."""
    table = eb.load(data)
    table = table[pd.factorize(table[first])[0] < 5].sample(24, random_state=1)
    y = table[response].to_numpy(float)
    x = np.linspace(-1, 2, len(table))
    X = np.column_stack([np.ones_like(x), x])
    a, _ = pd.factorize(table[first])
    b, _ = pd.factorize(table[second])
    frame = pd.DataFrame({"y": y, "x": x, "a": a, "b": b})
    fit = eb.fit(f"y ~ x + {terms}", frame)
    names = list(fit.ratios)
    codes = {"a": a, "b": b, "a:b": np.unique(a * len(y) + b, return_inverse=True)[1]}
    indicators = {name: np.eye(each.max() + 1)[each] for name, each in codes.items()}
    Z = [indicators[n[2:]] * x[:, None] if "|" in n else indicators[n] for n in names]

    log_ratios = pm.Flat("log ratios", shape=len(Z))
    ratios = pt.exp(log_ratios)
    within = pt.exp(pm.Flat("log within", initval=np.log(y.var())))
    # Each parameter is the covariance of two terms' effects over the residual variance.
    theta = {(j, j): ratios[j] for j in range(len(Z))}
    log_jacobian = log_ratios.sum()
    standard = [pm.Normal(f"z{j}", shape=Z[j].shape[1]) for j in range(len(Z))]
    pairs = {}
    for name, posterior in fit.correlations.items():
        j = names.index(name.removeprefix("intercept, "))
        rho = pt.tanh(pm.Flat(f"atanh {j}"))
        theta[j - 1, j] = rho * pt.sqrt(ratios[j - 1] * ratios[j])
        log_jacobian += (log_ratios[j - 1] + log_ratios[j]) / 2 + pt.log(1 - rho**2)
        standard[j] = rho * standard[j - 1] + pt.sqrt(1 - rho**2) * standard[j]
        pairs[f"correlation {j}"] = rho, posterior
    G = [(Z[i] @ Z[j].T + Z[j] @ Z[i].T) / (1 + (i == j)) for i, j in theta]
    V = np.eye(len(y)) + sum(value * each for value, each in zip(theta.values(), G, strict=True))
    K = np.linalg.svd(X)[0][:, 2:]
    inverse = pt.linalg.inv(K.T @ V @ K)
    W = [inverse @ (K.T @ each @ K) for each in G]
    T = [[(u * v.T).sum() - pt.trace(u) * pt.trace(v) / len(K.T) for u in W] for v in W]
    pm.Potential("prior", pt.log(pt.linalg.det(pt.stacklists(T))) / 2 + log_jacobian)
    beta = pm.Flat("beta", shape=2, initval=np.linalg.lstsq(X, y)[0])
    pm.MvNormal("y", X @ beta, within * V, observed=y)
    # Sampled with the rest, the effects make a funnel; so draws from their prior are moved to the
    # data by Matheron's rule.
    variances = within * ratios
    effects = [each * pt.sqrt(variances[j]) for j, each in enumerate(standard)]
    noise = pt.sqrt(within) * pm.Normal("noise", shape=len(y))
    gap = pt.linalg.solve(V, y - X @ beta - sum(map(pt.dot, Z, effects)) - noise)
    for (i, j), value in theta.items():
        for own, other in {(i, j), (j, i)}:
            effects[own] += value * (Z[other].T @ gap)
    line = X @ beta + sum(map(pt.dot, Z, effects))
    other = names[1]
    total = variances.sum() + within
    return pairs | {
        "share": (variances[0] / total, fit.shares["a"]),
        "ratio": (ratios[1], fit.ratios[other]),
        "variance": (variances[1], fit.variances[other]),
        "residual": (within, fit.within),
        "total": (total, fit.sum_of_variances()),
        "slope": (beta[1], fit.coefficients["x"]),
        "first effect": (effects[0][0], fit.effects["a"][0]),
        "second effect": (effects[1][0], fit.effects[other][0]),
        "known groups": (line[0], fit.line(frame[:1])[0]),
    }


def population(prior: str, variances: Any, size: int) -> tuple[Any, Any]:
    """Return τ, and standard normal deviations that it multiplies."""
    if prior == "half-normal":
        return pm.HalfNormal("tau", 0.5), pm.Normal("deviations", shape=size)
    tau = pm.HalfFlat("tau", initval=0.3)
    if prior == "reference":
        pm.Potential("prior", pt.log(tau) + pt.log(pt.sum((variances + tau**2) ** -2)) / 2)
    return tau, pm.Normal("deviations", shape=size)


def studies(prior: str) -> Pairs:
    table = eb.load("raudenbush1985")
    y, v, x = (table[name].to_numpy(float) for name in ("yi", "vi", "weeks"))
    tau, deviations = population(prior, v, len(y) + 1)
    beta = pm.Flat("beta", shape=2)
    effects = beta[0] + beta[1] * np.append(x, 3) + tau * deviations
    pm.Normal("y", effects[:-1], np.sqrt(v), observed=y)
    chosen = stats.halfnorm(scale=0.5) if prior == "half-normal" else prior
    fit = eb.meta_analysis(y, np.sqrt(v), x, prior=chosen)
    return {
        "spread": (tau, fit.spread),
        "slope": (beta[1], fit.coefficients["x"]),
        "a study": (effects[3], fit.studies[3]),
        "next study": (effects[-1], fit.predictive(3)),
    }


def correlations_that_differ() -> Pairs:
    hosts = [eggs.head(12) for _, eggs in eb.load("cuckoos").groupby("species")]
    r = [eggs.length.corr(eggs.breadth) for eggs in hosts]
    n = np.array([*map(len, hosts)])
    tau, deviations = population("reference", 1 / (n - 3), len(n) + 1)
    m = pm.Flat("m")
    rho = pt.tanh(m + tau * deviations)
    for i, eggs in enumerate(hosts):
        normal_pairs(f"host {i}", eggs, rho[i])
    fit = eb.meta_correlations(r, n)
    return {
        "typical": (pt.tanh(m), fit.typical),
        "spread": (tau, fit.spread),
        "a study": (rho[0], fit.studies[0]),
        "next study": (rho[-1], fit.next_study),
    }


SEVERAL_TERMS = {
    "crossed terms": ("penicillin", "diameter", "plate", "sample", "(1|a) + (1|b)"),
    "nested terms": ("becker_chicken", "weight", "male", "female", "(1|a) + (1|b)"),
    "random slopes": ("sleepstudy", "Reaction", "Subject", "Days", "(x||a)"),
    "correlated slopes": ("sleepstudy", "Reaction", "Subject", "Days", "(x|a)"),
    "three terms": ("machines", "score", "Worker", "Machine", "(1|a) + (1|b) + (1|a:b)"),
    "six parameters": ("penicillin", "diameter", "plate", "sample", "(x|a) + (x|b)"),
}
MODELS: dict[str, Callable[[], Pairs]] = {
    **{f"correlation, {p}": partial(correlation, p) for p in ("uniform", "jeffreys", "matching")},
    "two correlations": several_correlations,
    "partial correlation": partial_correlation,
    "multiple correlation": multiple_correlation,
    "paired means": paired_means,
    "two samples": two_samples,
    "proportions": proportions,
    "regression": regression,
    "conjugate prior": conjugate_prior,
    "anova": anova,
    **{
        f"{columns[0]}, {prior}": partial(mixed_model, *columns, prior)
        for columns in [
            ("sleepstudy", "Reaction", "Subject", "Days"),
            ("rat_pup_weight", "weight", "Litter", "Lsize"),
        ]
        for prior in ("one-at-a-time", "two-group", "jeffreys", "restricted")
    },
    **{f"studies, {p}": partial(studies, p) for p in ("reference", "flat", "half-normal")},
    "correlations that differ": correlations_that_differ,
    **{name: partial(several_terms, *model) for name, model in SEVERAL_TERMS.items()},
}
# Each step of these inverts a matrix.
DRAWS = dict.fromkeys(SEVERAL_TERMS, 3000)


def discrepancies(build: Callable[[], Pairs], draws_per_chain: int) -> list[tuple[float, float]]:
    """Return each quantile's error in probability, and that error's Monte Carlo standard error."""
    with pm.Model() as model:
        pairs = build()
        for name, (variable, _) in pairs.items():
            pm.Deterministic(f"checked {name}", variable)
    draws = nutpie.sample(
        nutpie.compile_pymc_model(model),
        draws=draws_per_chain,
        tune=min(2000, draws_per_chain // 5),
        chains=4,
        seed=1,
        target_accept=0.9,
        progress_bar=False,
    ).posterior
    found = []
    for name, (_, posterior) in pairs.items():
        for level in LEVELS:
            below = (draws[f"checked {name}"].to_numpy() < posterior.ppf(level)).astype(float)
            found.append((below.mean() - level, np.asarray(arviz.mcse(below)).item()))
    return found


def main() -> int:
    print("| Model | Quantiles | Largest error in probability | Largest in standard errors |")
    print("|---|---|---|---|")
    agreed = True
    for name, build in MODELS.items():
        errors, standard_errors = np.abs(discrepancies(build, DRAWS.get(name, 12_500))).T
        worst = (errors / standard_errors).max()
        print(f"| {name} | {len(errors)} | {errors.max():.4f} | {worst:.1f} |", flush=True)
        # Agreement means little unless the sampler is precise enough to show a disagreement.
        agreed &= bool(worst < 4 and standard_errors.max() < 0.01)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
