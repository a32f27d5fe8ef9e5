"""The checks of Chapter 13."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import proportional

n, k, w, t = sp.symbols("n k w t", positive=True)
theta1, kappa = sp.symbols("theta1 kappa")


def one_way_data(F, groups, size):
    """Return measurements with this F statistic, and their groups."""
    labels = np.repeat(np.arange(groups), size)
    within = np.tile(stats.zscore(np.arange(size), ddof=1), groups)
    means = stats.zscore(np.arange(groups), ddof=1) * np.sqrt(F / size)
    return means[labels] + within, labels


def check_the_fits_made_at_once(formulas, means, lam, U, one_by_one):
    """The pieces are as counted, and give the values of U that separate fits do."""
    formulas.exempt("eq-13-coverage", "definitions")
    assert len(means) == 18
    assert (len(lam), sum(lam > 1e-9), sum(np.isclose(lam, 3))) == (12, 5, 3)
    assert np.allclose(U[:5], one_by_one, atol=1e-4)
    assert np.allclose([np.mean(U <= 0.05), np.mean(U <= 0.95)], [0.05, 0.95], atol=0.007)


def check_the_posterior_from_the_pieces(formulas):
    """Three normal pieces, with their variance integrated out, give the printed posterior."""
    sigma, S = sp.symbols("sigma S", positive=True)
    ws = sp.symbols("w1:4", positive=True)
    zs = sp.symbols("z1:4", real=True)
    squares = sum(z**2 / each for z, each in zip(zs, ws, strict=True))
    density = sp.exp(-squares / (2 * sigma**2)) / sp.prod(sp.sqrt(sigma**2 * each) for each in ws)
    names = {"N": 5, "p": 2, "w_j": list(ws)}
    formulas.confirm(r"\sigma^{-(N-p)}", (density,), where=names | {"S": squares})
    in_squares = density.subs({zs[0]: sp.sqrt(S * ws[0]), zs[1]: 0, zs[2]: 0})
    area = sp.integrate(in_squares / (w * sigma), (sigma, 0, sp.oo))
    formulas.confirm(
        "eq-13-pieces", (r"p(\theta_1 \mid y)", "∝", area), where=names, up_to=[w, S, *ws]
    )


def check_the_histograms(below, edges, U):
    """The library's histogram is ours; Jeffreys' slopes, and the two-group prior's bends."""
    ours = [np.mean(level >= U) for level in edges[1:-1]]
    assert np.allclose(below["one-at-a-time"], ours, atol=0.02)
    assert below["jeffreys"][0] > 0.1
    assert min(below["two-group"][0], 1 - below["two-group"][-1]) > 0.06


def check_kangs_table(paper, here, error, z, largest, typical):
    """All thirty entries agree within Monte Carlo error, and the best prior keeps its promise."""
    assert z.size == 30
    assert largest < 3.3
    assert 0.5 < typical < 1.3
    variance = here * (1 - here) / 20_000
    assert np.allclose(error**2, variance, atol=1e-8)
    assert np.allclose(z**2 * (3 * variance + 1e-6 / 12), (here - paper) ** 2, rtol=0.02)
    assert np.abs(here[:, 2, 0] - 0.05).max() < 0.008
    assert np.abs(here[2:, 2, 1] - 0.95).max() < 0.008
    assert list(paper[3, 1]) == [0.080, 0.929]


def check_the_floors(ratios, floor, paper):
    """The floors pick out exactly the four entries that Kang prints as 1.000."""
    assert np.array_equal(np.less.outer(ratios, floor), paper[:, :, 1] == 1)
    assert np.sum(paper == 1) == 4


def check_the_scale_of_the_likelihood_interval(formulas):
    """Under the prior 1 / w, the posterior of log w is the likelihood."""
    formulas.exempt("eq-13-zero", "a definition")
    likelihood = sp.Function("L")(theta1)
    in_log = likelihood / (1 + n * theta1) / sp.log(1 + n * theta1).diff(theta1)
    formulas.confirm(
        "eq-13-flat",
        (r"p(\log w \mid y)", "∝", in_log, "∝", in_log),
        where={"w": 1 + n * theta1},
        up_to=[theta1],
    )


def check_the_intervals_for_the_dye(ends, dyes):
    """Our grid agrees with the library, and only the constructed data's interval reaches zero."""
    for name in dyes:
        assert np.allclose(ends[f"{name}, by hand"], ends[f"{name}, library"], rtol=0.01, atol=1e-3)
    assert ends["dyestuff, library"][0] > 0
    assert ends["dyestuff2, library"][0] == 0
    assert np.isclose(ends["dyestuff2, library"][1], dyes["dyestuff2"].ppf(0.95))


def check_identical_means():
    """Identical means give equal tails that miss zero, and a likelihood interval that holds it."""
    fit = eb.variance_components(*one_way_data(0, 6, 5))
    assert fit.ratio.interval(0.95)[0] > 0
    assert fit.ratio.likelihood_interval()[0] == 0


def check_that_the_ends_transform():
    """The correlation's interval is the ratio's transformed, and displays use both."""
    fit = eb.variance_components(*one_way_data(6, 6, 5))
    of_ratio = np.array(fit.ratio.likelihood_interval())
    assert np.allclose(fit.icc.likelihood_interval(), of_ratio / (1 + of_ratio))
    assert all(each.by_likelihood for each in (fit.ratio, fit.icc, fit.between))
    assert "likelihood" in repr(fit)


def check_that_the_ends_rise_with_f(by_likelihood, equal_tails):
    """Both ends of either interval rise with F, and the equal tails are the library's."""
    for interval in (by_likelihood, equal_tails):
        ends = [interval(F, 6, 5) for F in np.geomspace(0.05, 200, 15)]
        assert np.all(np.diff(ends, axis=0) >= 0)
    ratio = eb.variance_components(*one_way_data(2, 6, 5)).ratio
    assert np.allclose(equal_tails(2, 6, 5), ratio.interval(0.95))


def check_the_coverage_near_zero(near_zero):
    """Equal tails never hold zero; the likelihood interval covers about 93% or more."""
    for table in near_zero.values():
        assert table.loc[0, "equal tails"] == 0
        assert table["equal tails"][0.1:].min() > 0.94
        assert table["likelihood"].between(0.925, 0.99).all()


def check_the_coverage_near_zero_by_simulation(near_zero):
    """Simulated experiments hold the truth as often as the figure says, with no interval found.

    The truth is inside if the more likely values have at most 95% of the posterior.
    """
    log_w = np.linspace(0, 9, 450)
    rng = np.random.default_rng(13)
    for (groups, size), table in near_zero.items():
        between, within = groups - 1, groups * (size - 1)
        for truth in (0, 1):
            true_w = 1 + size * truth
            F = true_w * rng.f(between, within, (4000, 1))
            ws = np.append(true_w, np.exp(log_w))
            # The logarithm of the likelihood of Chapter 9, with the truth in the first column.
            logs = within * np.log(ws) - (between + within) * np.log(within * ws + between * F)
            relative = np.exp((logs[:, 1:] - logs[:, :1]) / 2)
            more_likely = (relative * (relative > 1)).sum(axis=1) / relative.sum(axis=1)
            exact = np.interp(truth, table.index, table["likelihood"])
            assert abs(np.mean(more_likely <= 0.95) - exact) < 3 * np.sqrt(0.07 * 0.93 / 4000)


def check_the_degrees_of_freedom(formulas, names, powers, degrees):
    """The pivot's posterior has the form of its sampling distribution, with the listed excess."""
    SB, SW, nu1, nu2, x, m, nu, b = sp.symbols("SB SW nu1 nu2 x m nu b", positive=True)
    # A ratio of chi-squared variables: x is the denominator, and t x the numerator.
    joint = (t * x) ** (nu1 / 2 - 1) * x ** (nu2 / 2) * sp.exp(-(1 + t) * x / 2)
    sampling = sp.integrate(sp.powsimp(sp.expand_power_base(joint)), (x, 0, sp.oo))
    formulas.confirm("p(t) ", ("p(t)", "∝", sampling), up_to=[t])

    w_of_t = SB / (t * SW)
    posterior = w_of_t**-m * (SW + SB / w_of_t) ** (-nu / 2) * abs(sp.diff(w_of_t, t))
    formulas.confirm(r"p(t \mid y)", (r"p(t \mid y)", "∝", posterior), up_to=[t])
    theorem = w ** (-1 - (n * k - 2 * b + 2) / (2 * n)) / sp.sqrt(n * k / w)
    formulas.confirm("m =", ("m", "=", -w * theorem.diff(w) / theorem))

    for name, (first, second) in degrees.items():
        of_prior = posterior.subs(zip((m, nu), powers[name], strict=True))
        assert proportional(of_prior, sampling.subs({nu1: first, nu2: second}), t)
    excess = sp.Matrix([degrees[name] for name in names]) - sp.Matrix(3 * [[k - 1, n * k - k]])
    assert excess == sp.Matrix([[1, 0], [1 / n, 1 - 1 / n], [0, 0]])


def check_the_exact_coverage(formulas, names, exact_coverage, degrees_for):
    """U falls as the pivot rises, and the exact coverage agrees with simulation."""
    G = sp.Function("G")
    formulas.confirm("eq-13-exact", ("U", "=", (G(w * t) - G(t)) / G(w * t)))
    groups = np.repeat(range(6), 5)
    pivots = np.geomspace(1e-4, 3, 60)
    for seed, name in enumerate(names):
        exact = [exact_coverage(6, 5, 1, name, level) for level in (0.05, 0.95)]
        run = eb.ratio_coverage(groups, ratio=1, prior=name, replications=40_000, rng=seed)
        assert np.all(np.abs(run.estimate - exact) < 4 * run.standard_error)
        uncut = stats.betaprime(*np.divide(degrees_for[name](6, 5), 2))
        assert (np.diff(uncut.cdf(pivots) / uncut.cdf(6 * pivots)) > 0).all()
    assert exact_coverage(6, 5, 1, "jeffreys", 0.95) < 0.94
    assert exact_coverage(6, 5, 1, "one-at-a-time", 0.95) > 0.95


def check_the_floor_in_the_one_way_model(exact_coverage):
    """The exact coverage is 1 just below the floor that the library finds, and not just above."""
    floor = eb.variance_components(*one_way_data(0, 5, 3)).ratio.ppf(0.95)
    assert exact_coverage(5, 3, 0.99 * floor, "one-at-a-time", 0.95) == 1
    assert exact_coverage(5, 3, 1.05 * floor, "one-at-a-time", 0.95) < 1


def check_the_orders(slope, miss, counts, exact_coverage):
    """The slopes are the theory's, and the boundary has ceased to matter by 25 groups."""
    assert np.allclose(list(slope.values()), [-0.5, -1], atol=0.06)
    assert miss["one-at-a-time"][counts >= 16].max() < 1e-5
    assert exact_coverage(25, 3, 1, "one-at-a-time", 0.95) < 0.951


def check_the_cost_of_kurtosis(formulas, fourth, variance, inflation, cost_of_kurtosis):
    """The binomial theorem gives the fourth moment of a between piece, and so the factor V."""
    of_effect = [1, 0, theta1, sp.Symbol("skew"), (3 + kappa) * theta1**2]
    of_error = [1, 0, 1, 0, 3]
    expanded = sum(
        sp.binomial(4, j) * sp.sqrt(n) ** j * of_effect[j] * of_error[4 - j] for j in range(5)
    )
    assert sp.expand(expanded - fourth) == 0
    assert sp.cancel(cost_of_kurtosis(kappa, n, theta1) - inflation) == 0
    names = {"w": 1 + n * theta1, "R": n * theta1 / (1 + n * theta1)}
    formulas.confirm(
        r"\mathrm{E}[z^4]", (r"\mathrm{E}[z^4]", "=", expanded, "=", expanded), where=names
    )
    formulas.confirm(
        r"\operatorname{var}",
        (r"\operatorname{var}\log F", "≈", variance, "=", variance),
        where=names,
    )
    formulas.confirm("eq-13-inflation", ("V", "=", inflation), where=names)


def check_the_heavy_tails(held, limit, paper):
    """Coverage nears its predicted limit, which for Laplace effects is below any of Kang's."""
    assert all(abs(held[label][-1] - limit[label]) < 0.02 for label in held)
    assert limit["Laplace"] < np.diff(paper).min()
    assert held["Laplace"][0] > held["Laplace"][2] > held["Laplace"][-1]


def check_the_sleep_study(verdict, higher):
    """Normal effects give 90%, and the means could have come from either distribution."""
    assert np.allclose(verdict.normal, 0.9, atol=0.009)
    assert all(0.1 < share < 0.9 for share in higher.values())


def check_solution_reconstruction(gaps):
    """The table catches the intercept but not the exchange, and the best prior sees neither."""
    assert gaps.exchanged.max() < 3
    assert gaps.intercept["jeffreys"] > 5
    assert gaps.loc["one-at-a-time"].max() < 3


def check_solution_reassuring(misses):
    """The upper limit is never wrong, and the lower is wrong twice as often as it claims."""
    assert (misses["too low"] == 0).all()
    assert abs(misses["too high"].iloc[0] - 0.1) < 0.02


def check_solution_zero():
    """In every student's design, F_needed is below 6.5 and has a p-value below 0.05."""
    for groups in range(4, 9):
        for size in range(3, 9):
            pivot = stats.f(groups - 1, groups * (size - 1))
            F = np.array([pivot.isf(0.05), 6.5])
            upper = F / pivot.ppf(0.05 * pivot.cdf(F))
            assert list(pivot.pdf(F) > pivot.pdf(F / upper) / upper) == [True, False]
