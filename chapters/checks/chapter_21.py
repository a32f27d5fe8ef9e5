"""The checks of Chapter 21."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import law

LEVELS = np.array([0.025, 0.5, 0.975])
delta, d, s, nu, q = sp.symbols("delta d s nu q")


def check_the_marginal_means(formulas):
    """A difference of marginal means is a contrast with weights of 1/k, and has its t posterior."""
    means = sp.Matrix(2, 3, sp.symbols("mu0:6"))
    sizes = sp.symbols("m0:6")
    first, second = means @ sp.ones(3, 1) / 3
    where = {"k": 3, r"\mu_{ij}": list(means[0, :]), r"\bar\mu_1": first, r"\bar\mu_2": second}
    formulas.confirm(
        "eq-21-marginal", (r"\bar\mu_i", "=", first), (r"\delta", "=", second - first), where=where
    )
    weights = [(first - second).diff(mean) for mean in means]
    factor = sum(weight**2 / size for weight, size in zip(weights, sizes, strict=True))
    formulas.confirm(
        "eq-21-difference",
        ((delta - d) / (s * sp.sqrt(factor)), "~", law("t", nu)),
        ("c", "=", factor),
        where={"k": 3, "m_{ij}": list(sizes), "c": factor},
    )


def check_the_supplements(growth, cells, s2, nu, standardised):
    """The library gives that t, the lead goes at the top dose, and the ratio has exact limits."""
    gaps = cells["mean"]["OJ"] - cells["mean"]["VC"]
    factor = sum(1 / cells["size"]) / 3**2
    by_hand = stats.t(nu, -gaps.mean(), np.sqrt(s2 * factor))
    assert np.allclose(growth.differences("supp")["VC - OJ"].ppf(LEVELS), by_hand.ppf(LEVELS))
    assert gaps.iloc[:2].min() > 5 and abs(gaps.iloc[2]) < 0.1
    assert np.isclose(growth.coefficients["supp[VC]"].median(), -gaps.iloc[0])
    # The posterior of a standardised difference inverts the noncentral t.
    observed = gaps.mean() / np.sqrt(s2 * factor)
    below = stats.nct(nu, standardised / np.sqrt(factor)).sf(observed)
    assert np.allclose(below, LEVELS, atol=0.006)


def check_the_region(formulas):
    """Q is the exponent of the contrasts' normal density, and F is a ratio of chi-squareds."""
    contrasts = sp.Matrix(sp.symbols("delta1:3"))
    estimates = sp.Matrix(sp.symbols("d1:3"))
    root = sp.Matrix([[2, 0], [1, 3]])
    standard = root.solve(contrasts - estimates)
    where = {r"\delta": contrasts, "d": estimates, "C": root @ root.T}
    formulas.confirm("eq-21-distance", (r"Q(\delta)", "=", standard.dot(standard)), where=where)
    Q, sigma = sp.symbols("Q sigma")
    ratio = (Q / sigma**2 / q) / (nu * s**2 / sigma**2 / nu)
    formulas.confirm(
        "eq-21-f", (r"F(\delta)", "=", ratio, "~", law("F", q, nu)), where={r"Q(\delta)": Q}
    )


def check_the_tail(growth, L, mu, d, C, F, s2, nu):
    """The tail is the share of draws beyond zero's ellipse, and the p-value that R gives."""
    errors = mu @ L.T - d
    distances = np.sum(errors * np.linalg.solve(C, errors.T).T, axis=1) / (2 * s2)
    tail = stats.f(2, nu).sf(F)
    assert abs(np.mean(distances > F) - tail) < 0.002
    # From car::Anova(type = 3), under sum-to-zero contrasts.
    published = [2.31183e-4, 4.04629e-18, 0.0218603]
    assert np.allclose(growth.terms()["tail"], published, rtol=1e-5, atol=0)
    assert np.isclose(tail, published[2], rtol=1e-5)
    shares = growth.terms()["eta_squared"]
    assert np.isclose(shares.iloc[2], 2 * F / (2 * F + nu))
    assert shares.iloc[1] > 3 * max(shares.iloc[0], shares.iloc[2])


def check_all_pairs(worst, all_hold, first, nu):
    """The worst of fifteen pairs has the law of the studentised range, from which Tukey's come."""
    assert len(first) == 15
    span = stats.studentized_range(6, nu)
    assert abs(all_hold - span.cdf(np.sqrt(2) * stats.t(nu).ppf(0.975))) < 0.007
    assert abs(span.cdf(np.sqrt(2) * np.quantile(worst, 0.95)) - 0.95) < 0.003


def check_the_strata(formulas):
    """Under the model's covariance matrix, the two differences have the printed variances."""
    formulas.exempt("eq-21-split", "the model")
    k, m, n = 2, 3, 4
    blocks, plots, errors = sp.symbols("blocks plots errors")
    block, plot, subplot = np.indices((k, m, n)).reshape(3, -1)

    def variance(treatment):
        weights = (treatment == 0).astype(int) - (treatment == 1)
        by_block = np.bincount(block, weights)
        by_plot = np.bincount(block * m + plot, weights)
        squares = [int(each @ each) for each in (by_block, by_plot, weights)]
        total = blocks * squares[0] + plots * squares[1] + errors * squares[2]
        return total / int(np.sum(treatment == 0)) ** 2

    formulas.confirm(
        "eq-21-strata",
        (r"\mathrm{var}(d_{\text{sub}})", "=", variance(subplot)),
        (r"\mathrm{var}(d_{\text{whole}})", "=", variance(plot)),
        where={"k": k, "m": m, "n": n, "v_0": errors, "v_2": errors + n * plots},
    )


def check_the_tails_of_the_oats(oats, tails):
    """The tails are near the classical ones, and forgetting whole plots flatters the varieties."""
    assert oats.groupby(["block", "variety", "nitrogen"]).size().tolist() == [1] * 72
    # From aov(Y ~ N * V + Error(B / V), MASS::oats): F is 1.485, 37.686 and 0.303.
    classical = stats.f([2, 3, 6], [10, 45, 45]).sf([1.485, 37.686, 0.303])
    assert np.allclose(tails["split plot"], classical, atol=0.01)
    assert 1 / 3 < tails["split plot"].iloc[1] / classical[1] < 3
    assert tails["no whole plots"].iloc[0] < 0.05 < 0.25 < tails["split plot"].iloc[0]


def check_the_machines(suited, alike, coverage, v0, v2, k, n, nu0, nu2):
    """The t intervals are nearly the exact ones, and an integral gives the same coverage."""
    assert (nu0, nu2) == (36, 10)
    pooled = (nu0 * v0 + nu2 * v2) / (nu0 + nu2)
    widths = []
    for fit, square, df in [(suited, v2, nu2), (alike, pooled, nu0 + nu2)]:
        widths.append(np.ptp(fit.coefficients["Machine[B]"].interval(0.95)))
        by_hand = 2 * stats.t(df).ppf(0.975) * np.sqrt(2 * square / (k * n))
        assert np.isclose(widths[-1], by_hand, rtol=0.04)
    assert widths[1] < widths[0] / 2
    assert abs(coverage["with the interaction"] - 0.95) < 0.003
    # The residuals' sum of squares is so small a part that its mean will do for it.
    reach = stats.t(nu0 + nu2).ppf(0.975) / np.sqrt(nu0 + nu2)
    exact = stats.chi2(nu2).expect(
        lambda square: 2 * stats.norm.cdf(reach * np.sqrt(nu0 * v0 / v2 + square)) - 1
    )
    assert abs(coverage["without it"] - exact) < 0.005
    assert abs(exact - 2 / 3) < 0.03


def check_the_gauge(gauge, table, v0, v2):
    """The three terms have the quantiles of ordered inverse chi-squared variables."""
    sums = [36 * v0, 10 * v2, 45 * table.mean(axis=1).var(), 36 * table.mean().var()]
    drawn = sums / np.random.default_rng(0).chisquare([36, 10, 5, 2], (100_000, 4))
    in_order = (drawn[:, 0] < drawn[:, 1]) & (drawn[:, 1] < drawn[:, 2:].min(axis=1))
    residual, both, workers, machines = drawn[in_order].T
    components = [(workers - both) / 9, (machines - both) / 18, (both - residual) / 3, residual]
    for draws, posterior in zip(components, gauge.variances.values(), strict=True):
        below = (draws[:, None] < posterior.ppf(LEVELS)).mean(axis=0)
        assert np.allclose(below, LEVELS, atol=0.006)
    assert round(gauge.within.median() ** 0.5) == 1
    assert 0.7 < np.mean(components[1] > components[0]) < 0.9


def check_the_repeatability_without_the_interaction(machines, alike):
    """With random machines and no interaction the residual is as with fixed ones, about 3.2."""
    additive = eb.fit("score ~ (1|Worker) + (1|Machine)", machines)
    assert np.isclose(additive.within.median(), alike.within.median(), rtol=1e-3)


def check_the_sampler(agreement, log_density, start, scores, shared):
    """The sampler agrees with the library, and its density is that of the model and the prior."""
    assert np.all(abs(agreement["draws below"] - LEVELS) < 2.5 * agreement["standard error"])

    def by_scipy(point):
        residual, both, workers = variances = np.exp(point[3:])
        normal = stats.multivariate_normal(point[:3].repeat(3), np.tensordot(variances, shared, 1))
        squares = residual * (residual + 3 * both) * (residual + 3 * both + 9 * workers)
        return normal.logpdf(scores).sum() + np.log(variances.prod() / squares)

    points = start + np.random.default_rng(0).normal(size=(3, 6))
    assert np.ptp(log_density(points) - [by_scipy(point) for point in points]) < 1e-8


def check_the_answer(trial):
    """Nitrogen adds over half, in shrinking steps; no variety is clearly best."""
    means = np.array([each.median() for each in trial.means("nitrogen").values()])
    assert means[-1] > 1.5 * means[0]
    assert np.all(np.diff(means) > 0) and np.all(np.diff(means, 2) < 0)
    for difference in trial.differences("variety").values():
        low, high = difference.interval(0.95)
        assert low < 0 < high
        assert max(-low, high) > means.mean() / 10
