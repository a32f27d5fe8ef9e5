"""The checks of Chapter 17."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import error_of_coverage, law


def check_the_trials(y, v, names, treated, controls):
    """The largest trial found nothing, and the three shortest intervals do not touch."""
    assert len(y) == 13
    assert (np.exp(y) < 0.27).sum() > 2
    assert names[(treated + controls).argmax()] == names[v.argmin()] == "TPT 1980"
    assert np.exp(y[v.argsort()[:3]]).round(2).tolist() == [1.01, 0.46, 0.71]
    ends = np.transpose(stats.norm.interval(0.95, y, np.sqrt(v)))[v.argsort()[[1, 2, 0]]]
    assert (np.diff(ends.ravel()) > 0).all()


def check_the_likelihood(formulas, two, exponent, peak, curvature, m, tau, y1, y2, v1, v2, w1, w2):
    """Completing the square for two studies gives the printed likelihood and posteriors."""
    total = v1 + v2 + 2 * tau**2
    assert sp.simplify(two - sp.exp(-((y1 - y2) ** 2) / (2 * total)) / sp.sqrt(total)) == 0
    formulas.exempt("eq-17-model", "the model")
    Q = -2 * exponent.subs(m, peak)
    names = {"w_i": [w1, w2], "y_i": [y1, y2], "W": curvature, r"\bar y": peak, "Q": Q}
    formulas.confirm(
        "eq-17-weights",
        ("w_i", "=", 1 / (sp.Symbol("v_i") + tau**2)),
        ("W", "=", curvature),
        (r"\bar y", "=", peak),
        ("Q", "=", Q),
        where=names,
    )
    joint = sp.sqrt(w1 * w2) * sp.exp(exponent)
    formulas.confirm(r"L \propto", ("L", "∝", joint), where=names, up_to=[m, w1, w2])
    formulas.confirm("eq-17-typical", ("m", "~", law("N", peak, 1 / curvature)), where=names)
    new = law("N", peak, 1 / curvature + tau**2)
    formulas.confirm("eq-17-next", (r"\mu_0", "~", new), where=names)
    restricted = two.subs({v1: 1 / w1 - tau**2, v2: 1 / w2 - tau**2})
    formulas.confirm("eq-17-likelihood", ("L_R", "∝", restricted), where=names, up_to=[w1, w2, y1])


def check_the_prior(formulas, weights, limit, t_squared, sizes, sigma2, tau, v1, v2):
    """The prior is the root of the information about tau, and the limit of Chapter 14's."""
    w = list(weights.values())
    about_tau = sum(sp.log(1 / each).diff(tau) ** 2 for each in w) / 2
    assert sp.cancel(limit / 2 - about_tau / (2 * tau) ** 2) == 0
    names = {"w_i": w, "W": sum(w), "N": sum(sizes), r"\sigma": sp.sqrt(sigma2)}
    formulas.confirm("eq-17-information", (r"I_\tau", "=", limit / 2), where=names)
    formulas.confirm(
        "eq-17-prior", (r"p(\tau)", "∝", sp.sqrt(about_tau)), where=names, up_to=[tau, v1, v2]
    )
    scaled = t_squared / sigma2**2
    formulas.confirm("eq-17-limit", (scaled, "=", scaled), where=names | {"t": sp.sqrt(t_squared)})


def check_the_grid(taus, chances, prior_heights, fit, v):
    """The grid is the library's posterior, and the prior turns at the smallest standard error."""
    density = chances / np.diff(np.log(taus))[0] / taus
    assert np.allclose(density, fit.spread.pdf(taus), atol=1e-8)
    assert 0.8 < taus[prior_heights.argmax()] / np.sqrt(v.min()) < 1.5
    assert fit.spread.ppf(0.025) > 0.3


def check_the_tails(given, reference, y, v):
    """The likelihood is level at zero and falls as the table says, as does the prior."""
    assert np.isclose(*given([0, 1e-7], y, v)[3])
    far = np.array([1e4, 1e5])
    for k in (2, 3, 4):
        log_likelihood = given(far, y[:k], v[:k])[3]
        assert np.isclose(np.diff(log_likelihood)[0] / np.log(10), 1 - k)
        assert np.isclose(reference(1e4, v[:k]) / reference(1e5, v[:k]), 10)
        assert np.isfinite(eb.meta_analysis(y[:k], np.sqrt(v[:k])).spread.mean()) == (k >= 3)
    assert np.isclose(reference(1e-5, v) / reference(1e-6, v), 10)
    assert not np.isfinite(eb.meta_analysis(y[:2], np.sqrt(v[:2])).typical.mean())


def check_the_typical_effect_and_the_next(good_on_the_whole, good_next, fit, ratios, pooled):
    """The vaccine typically halves the risk, may fail in a new setting, and pooling misleads."""
    assert np.isclose(good_on_the_whole, fit.typical.cdf(0))
    assert np.isclose(good_next, fit.next_study.cdf(0))
    assert good_on_the_whole > 0.998
    assert round(1 / (1 - good_next)) == 8
    assert round(ratios["typical"].median(), 1) == 0.5
    assert ratios["typical"].median() < pooled.ppf(0.025)
    assert 4.5 < np.ptp(fit.typical.interval(0.95)) / np.ptp(np.log(pooled.interval(0.95))) < 5.5


def check_shrinkage(formulas, weights, peak, m, tau, y1, y2, v1, v2):
    """Inverting the precision matrix of m and both effects gives the shrunken study."""
    mu1, mu2 = sp.symbols("mu1 mu2")
    unknowns = sp.Matrix([mu1, mu2, m])
    sampling = (y1 - mu1) ** 2 / v1 + (y2 - mu2) ** 2 / v2
    population = ((mu1 - m) ** 2 + (mu2 - m) ** 2) / tau**2
    log_posterior = -(sampling + population) / 2
    covariance = (-sp.hessian(log_posterior, unknowns)).applyfunc(sp.cancel).inv()
    gradient = sp.Matrix([log_posterior]).jacobian(unknowns).subs(dict.fromkeys(unknowns, 0))
    mean = covariance * gradient.T
    w = list(weights.values())
    formulas.confirm(
        "eq-17-shrinkage",
        ("M_i", "=", mean[0]),
        ("V_i", "=", covariance[0, 0]),
        where={
            "R_i": tau**2 * w[0],
            "y_i": y1,
            "v_i": v1,
            "W": sum(w),
            r"\bar y": peak.subs(weights),
        },
    )


def check_the_forest_plot(fit, y, v, names, trials):
    """The vaguest trial changes sides, and most lie outside the typical effect's interval."""
    shrunk = fit.studies.summary()["median"].to_numpy()
    moved = np.abs(shrunk - y)
    vaguest = v.argmax()
    assert moved.argmax() == vaguest
    assert names[vaguest] == "Comstock 1969"
    assert trials.tpos[vaguest] + trials.cpos[vaguest] == 8
    assert y[vaguest] > 0 > shrunk[vaguest]
    assert moved[v.argsort()[:3]].max() < 0.02
    assert np.mean(np.abs(fit.typical.cdf(y) - 0.5) > 0.475) > 0.5
    assert (np.abs(fit.next_study.cdf(y) - 0.5) < 0.475).all()


def check_the_moderator(by_latitude, fit, y, v, trials):
    """Latitude halves the spread, and one study more than coefficients is enough."""
    assert 0.45 < by_latitude.spread.median() / fit.spread.median() < 0.55
    three = eb.meta_analysis(y[:3], np.sqrt(v[:3]), trials.ablat[:3])
    assert np.isclose(three.spread.tail_index, 1)
    assert by_latitude.predictive(50).cdf(0) > 0.99
    assert 0.5 < by_latitude.predictive(15).cdf(0) < 0.8


def check_the_usual_intervals(usual_intervals, y, v):
    """The four intervals are those of metafor 3.8, whose tests "knha" and "adhoc" are the last."""

    def limits(count):
        found = usual_intervals(y[:count], v[:count]).values()
        return np.array([[centre - half, centre + half] for centre, half in found])

    metafor = [[-1.0644, -0.3638], [-1.0669, -0.3622], [-1.1084, -0.3206], [-1.1084, -0.3206]]
    assert np.allclose(limits(13)[0], metafor[0], atol=1e-4)
    assert np.allclose(limits(13), metafor, atol=5e-3)
    assert np.allclose(limits(3)[2:], [[-2.2318, -0.4286], [-2.6507, -0.0098]], atol=5e-3)
    assert round(stats.t(2).ppf(0.975) * 0.1**0.5, 1) == 1.4


def check_the_coverage_of_the_posterior(coverage, counts, runs):
    """The posterior covers throughout, and is cautious with few studies or a small spread."""
    margin = 3 * error_of_coverage(runs)
    assert min(row["posterior"] for row in coverage.values()) > 0.95 - margin
    assert all(abs(coverage[0.6, count]["posterior"] - 0.95) < margin for count in (8, 13, 26))
    assert all(coverage[0.1, count]["posterior"] > 0.96 for count in counts[:-1])
    assert coverage[0.6, 2]["posterior"] > 0.99


def check_the_coverage_of_the_usual_intervals(coverage, counts):
    """One estimate of the spread covers too seldom; HKSJ mends much, and truncating it more."""
    for count in counts:
        row = coverage[0.6, count]
        assert max(row["DerSimonian-Laird"], row["REML"]) < min(row["HKSJ"], 0.94)
    assert coverage[0.1, 8]["HKSJ"] < 0.91
    assert coverage[0.1, 8]["HKSJ, truncated"] > 0.93
    assert min(row["HKSJ, truncated"] for row in coverage.values()) > 0.92
    assert coverage[0.6, 2]["HKSJ, truncated"] > 0.99


def check_the_three_priors(priors, y, v):
    """The prior decides whether three trials exclude zero, and hardly matters to thirteen."""
    assert round(np.exp(2 * 1.96)) == 50
    assert priors["half-normal"].sf(1) < 0.05

    def upper_limits(count):
        fits = [eb.meta_analysis(y[:count], v[:count] ** 0.5, prior=p) for p in priors.values()]
        return np.array([each.typical.ppf(0.975) for each in fits])

    assert (upper_limits(3) > 0).tolist() == [True, True, False]
    assert np.ptp(upper_limits(13)) < 0.05


def check_the_correlations(formulas, plain, exact, by_z, mixed):
    """The next study's correlation is positive, unless the three adjusted studies are mixed in."""
    formulas.exempt("eq-17-correlations", "Bayes' theorem; its sum is held against the library")
    assert len(plain) == 13
    assert np.round(exact.next_study.interval(0.95), 2).tolist() == [0.02, 0.35]
    assert exact.spread.likelihood_interval()[0] == 0
    assert mixed.next_study.ppf(0.025) < 0
    assert mixed.spread.median() > 1.5 * exact.spread.median()
    approximate = np.tanh(by_z.typical.interval(0.95))
    assert np.allclose(exact.typical.interval(0.95), approximate, atol=1e-3)


def check_the_bias_of_z(formulas, zs, zetas, pairs):
    """The bias is 0.04, a tenth of a standard deviation, and a little more than the formula's."""
    formulas.exempt("eq-17-bias", "quoted, and held against simulation")
    quoted = 0.7 / (2 * (pairs - 1))
    assert 0 < np.mean(zs - zetas) - quoted < 0.007
    assert round(quoted, 2) == 0.04
    assert round(quoted * np.sqrt(pairs - 3), 1) == 0.1


def check_the_small_studies(zs, z_grid, below_truth, pairs, small, runs):
    """The table gives the library's posterior, which covers while the usual interval decays."""
    for z in (zs[0, :15], zs[1, :60]):
        rounded = z_grid[np.abs(z[:, None] - z_grid).argmin(axis=1)]
        library = eb.meta_correlations(np.tanh(rounded), np.full(len(z), pairs))
        assert abs(library.typical.cdf(0.7) - below_truth(rounded[None])[0]) < 0.004
    usual, exact = np.transpose([list(row.values()) for row in small.values()])
    assert (np.diff(usual) < 0).all()
    assert abs(usual[2] - 0.865) < 0.025
    assert (exact > 0.95 - 3 * error_of_coverage(runs)).all()
    assert (exact < 0.985).all()


def check_trials_with_few_cases(given, reference):
    """With sixty trials of five to ten cases an arm, the interval covers nine times in ten."""
    rng = np.random.default_rng(17)
    typical = np.log(0.5)
    spreads = np.linspace(0.01, 1, 34)
    covered = []
    for _ in range(500):
        risks = 0.1 * np.exp(rng.normal(typical, 0.2, 60))
        cases = rng.binomial(100, [risks, np.full(60, 0.1)])
        # The usual correction: a trial with an empty arm gains half a case and half a non-case.
        added = 0.5 * (cases == 0).any(axis=0)
        y = np.log((cases[0] + added) / (cases[1] + added))
        v = (1 / (cases + added) - 1 / (100 + 2 * added)).sum(axis=0)
        W, y_bar, _, log_L = given(spreads, y, v)
        chances = np.exp(log_L - log_L.max()) * [reference(spread, v) for spread in spreads]
        below = np.average(stats.norm.cdf(typical, y_bar, W**-0.5), weights=chances)
        covered.append(0.025 < below < 0.975)
    assert 0.86 < np.mean(covered) < 0.93


def check_solution_warm_up():
    """The three posteriors have the means and variances found by pencil."""
    fit = eb.meta_analysis([0, 2, 6], np.sqrt([1, 1, 3]), prior=stats.norm(1, 1e-5))
    found = [each.stats() for each in (fit.typical, fit.next_study, fit.studies[2])]
    assert np.allclose(found, [[2, 0.8], [2, 1.8], [3, 1.2]])


def check_solution_equal():
    """With equal variances the posterior is an inverse chi-squared, cut off below."""
    spread = eb.meta_analysis([0, 2, 7], [1, 1, 1]).spread
    total = stats.invgamma(1, scale=26 / 2)
    assert np.isclose(spread.sf(3), total.sf(10) / total.sf(1))


def check_solution_year(alone, both, trials):
    """The year hints at a trend, which latitude explains but does not rule out."""
    assert alone.coefficients["year"].sf(0) > 0.9
    assert trials.ablat.corr(trials.year) < -0.6
    assert abs(both.coefficients["year"].sf(0) - 0.5) < 0.05
    assert both.coefficients["ablat"].cdf(0) > 0.975
    assert both.coefficients["year"].ppf(0.975) > alone.coefficients["year"].median()
