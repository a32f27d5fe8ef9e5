"""The checks of Chapter 7."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import law, proportional

m, n, x, y, d, t = sp.symbols("m n x y d t", positive=True)
pi_x, pi_y, a_x, b_x, a_y, b_y = sp.symbols("pi_x pi_y a_x b_x a_y b_y", positive=True)
LOG_ODDS_RATIO = sp.log(pi_x / (1 - pi_x)) - sp.log(pi_y / (1 - pi_y))


def beta_density(variable, a, b):
    """Return a beta density, up to a constant."""
    return variable ** (a - 1) * (1 - variable) ** (b - 1)


def check_the_data(improved, patients, counts_x, counts_y):
    """In the trial 38 of 55 and 17 of 52 improved, and each spray had twelve units."""
    assert list(improved) == [38, 17]
    assert list(patients) == [55, 52]
    assert len(counts_x) == len(counts_y) == 12


def check_the_ratio_of_variances(formulas, of_F, F, nu_1, nu_2):
    """Straight from the two inverse chi-squared posteriors, the ratio is F with y first."""
    phi, psi, sx, sy, nu_x, nu_y, u, v = sp.symbols("phi psi s_x s_y nu_x nu_y u v", positive=True)
    factor = (phi / psi) / (sx**2 / sy**2)
    in_u_and_v = factor.subs({phi: nu_x * sx**2 / u, psi: nu_y * sy**2 / v})
    formulas.confirm(r"\frac{\kappa}{k}", (r"\frac{\kappa}{k}", "=", in_u_and_v, "=", in_u_and_v))
    formulas.confirm("eq-7-ratio", (factor, "~", law("F", n - 1, m - 1)))

    (phi_at_F,) = sp.solve(factor - F, phi)
    powers = phi_at_F ** (-nu_x / 2 - 1) * psi ** (-nu_y / 2 - 1) * phi_at_F.diff(F)
    exponent = sp.factor(nu_x * sx**2 / (2 * phi_at_F) + nu_y * sy**2 / (2 * psi))
    density = sp.integrate(sp.powsimp(powers) * sp.exp(-exponent), (psi, 0, sp.oo))
    assert proportional(density, of_F.subs({nu_1: nu_y, nu_2: nu_x}), F)


def check_the_intervals_for_ratios(ratio, by_hand, limits):
    """The library agrees with SciPy's F, and Lee's exercise 13 has the limits 1.17 and 7.67."""
    assert np.allclose(ratio.interval(0.95), by_hand.interval(0.95))
    assert np.allclose(limits, [1.17299512, 7.6726662])


def check_the_density_of_f(formulas, joint, of_F, F, u, v):
    """Integrating out the lower chi-squared variable gives the density of F."""
    A = sp.cancel((u + v) / (2 * u))
    formulas.confirm(
        "p(F, u)", ("p(F, u)", "∝", joint, "∝", joint), ("A", "=", A), where={"A": A}, up_to=[F, u]
    )
    formulas.confirm("eq-7-f-density", ("p(F)", "∝", of_F), up_to=[F])


def check_f_and_beta(formulas, of_F, F, u, v, nu_1, nu_2):
    """One chi-squared variable's share of the total of two is beta."""
    B = sp.symbols("B", positive=True)
    share = v / (u + v)
    (F_at_B,) = sp.solve(share - B, F)
    density = of_F.subs(F, F_at_B) * F_at_B.diff(B)
    formulas.confirm("p(B)", ("p(B)", "∝", density, "∝", density), up_to=[B])
    assert proportional(density, beta_density(B, nu_1 / 2, nu_2 / 2), B)
    formulas.confirm("eq-7-f-and-beta", (share, "~", law("Be", nu_1 / 2, nu_2 / 2)))


def check_the_shortest_intervals(by_hand, scales, ends):
    """Each interval is the shortest, on its own scale, of all that hold 95%."""
    left_out = np.linspace(1e-6, 0.05 - 1e-6, 20_001)
    candidates = by_hand.ppf([left_out, left_out + 0.95])
    for name, (there, _) in ({"κ": (np.abs, None)} | scales).items():
        best = np.ptp(there(candidates), axis=0).argmin()
        assert np.allclose(ends[f"shortest in {name}"], candidates[:, best], rtol=2e-3)


def check_the_beta_update(formulas):
    """Successes add to one constant of a beta prior, and failures to the other."""
    a0, b0 = sp.symbols("a_0 b_0", positive=True)
    posterior = beta_density(pi_x, a0, b0) * pi_x**x * (1 - pi_x) ** (m - x)
    assert proportional(posterior, beta_density(pi_x, a0 + x, b0 + m - x), pi_x)
    formulas.confirm(
        "eq-7-beta-update",
        (r"\pi_x \mid x", "~", law("Be", a_x, b_x)),
        (a_x, "=", a0 + x),
        (b_x, "=", b0 + m - x),
    )


def check_the_difference(formulas, exact, margin, beyond):
    """The library's probability is one tail, averaged over the other proportion."""
    assert np.isclose(exact.difference.sf(margin), beyond)
    average = sp.Integral(law("G", pi_y + d) * law("p", pi_y), (pi_y, 0, 1))
    formulas.confirm("eq-7-difference", (r"P(\pi_x - \pi_y > d)", "=", average))


def check_the_opinions(opinions):
    """All three are sure that the drug works, but their odds on the margin differ widely."""
    assert min(row["P(> 0)"] for row in opinions.values()) > 0.999
    assert opinions["enthusiast"]["odds"] > 5 * opinions["sceptic"]["odds"]


def check_the_normal_difference(formulas, normals, plain, margin, beyond):
    """The normal curve has the beta's moments, is the library's, and is close for the trial."""
    mean, mean_square = (
        sp.gammasimp((sp.beta(a_x + order, b_x) / sp.beta(a_x, b_x)).rewrite(sp.gamma))
        for order in (1, 2)
    )
    p_y, v_x, v_y = sp.symbols("p_y v_x v_y")
    formulas.confirm(
        "eq-7-difference-normal",
        (pi_x - pi_y, "~", law("N", mean - p_y, v_x + v_y)),
        ("p_x", "=", mean),
        ("v_x", "=", mean_square - mean**2),
        where={"p_x": mean},
    )
    assert np.isclose(normals["all patients"]["difference"].sf(margin), plain.sf(margin))
    assert abs(plain.sf(margin) - beyond) < 0.005


def generating_function(a, b):
    """Return the cumulant generating function of the log odds of a beta variable."""

    def log_constant(first, second):
        return sp.loggamma(first) + sp.loggamma(second) - sp.loggamma(first + second)

    return log_constant(a + t, b - t) - log_constant(a, b)


def cumulant(order, a, b):
    """Return the mean or the variance of the log odds of a beta variable."""
    return generating_function(a, b).diff(t, order).subs(t, 0)


def check_the_moments_of_the_log_odds(formulas):
    """The mean and variance of the log odds are the digamma function and its slope."""
    a, b = sp.symbols("a b", positive=True)
    formulas.confirm("eq-7-log-odds", (r"\Lambda", "=", LOG_ODDS_RATIO))
    formulas.confirm(
        r"K(t) = \log", ("K(t)", "=", generating_function(a, b)), ranges={"b": (1.0, 3.0)}
    )
    mean = cumulant(1, a, b).replace(sp.polygamma, lambda _, at: law("D", at))
    variance = cumulant(2, a, b).replace(sp.polygamma, lambda _, at: law("D'", at))
    formulas.confirm(
        "eq-7-digamma", (r"\mathrm{E}\,L", "=", mean), (r"\mathrm{var}\,L", "=", variance)
    )


def check_the_librarys_log_odds(normals, a, b):
    """The library's normal approximation has the exact mean and variance."""
    moments = [cumulant(order, a_x, b_x) for order in (1, 2)]
    means, variances = sp.lambdify([a_x, b_x], moments, "scipy")(a, b)
    normal = normals["all patients"]["log odds"]
    assert np.isclose(normal.mean(), means[0] - means[1])
    assert np.isclose(normal.var(), variances.sum())


def check_the_pencil_formula(formulas, errors, a_, exact, pencil):
    """Simple stand-ins for the digamma function and its slope give the pencil formula."""
    assert errors == (1 / (24 * a_**2), 1 / (2 * a_**2))
    mean = cumulant(1, a_x, b_x) - cumulant(1, a_y, b_y)
    variance = cumulant(2, a_x, b_x) + cumulant(2, a_y, b_y)
    formulas.confirm(
        "eq-7-log-odds-normal",
        (r"\Lambda", "~", law("N", *sp.symbols("Lambdahat V"))),
        (r"\hat\Lambda", "=", mean.replace(sp.polygamma, lambda _, at: sp.log(at - sp.S.Half))),
        ("V", "=", variance.replace(sp.polygamma, lambda _, at: 1 / at)),
        ranges=dict.fromkeys(["a_x", "b_x", "a_y", "b_y"], (1.0, 9.0)),
    )
    assert np.allclose(exact.log_odds_ratio.interval(0.95), pencil.interval(0.95), atol=0.03)


def check_small_differences(formulas):
    """The first term of the series is as printed, and the next is (1/2 - π)Λ times as large."""
    slope = LOG_ODDS_RATIO.diff(pi_x)
    formulas.confirm(r"\frac{1}{\pi}", (slope, "=", slope), where={r"\pi": pi_x})
    two_terms = LOG_ODDS_RATIO.subs(pi_y, pi_x - d).series(d, 0, 3).removeO()
    first = two_terms.diff(d).subs(d, 0) * d
    formulas.confirm("eq-7-small-difference", (r"\Lambda", "≈", first.subs(d, pi_x - pi_y)))
    assert sp.cancel(two_terms - first - (sp.S.Half - pi_x) * first**2) == 0


def check_the_root_sine(formulas, root_sine, normals):
    """The inverse root-sine stabilises the variance, and the library's version is ours."""
    p = sp.symbols("p_x")
    angle = sp.asin(sp.sqrt(p))
    slope = 1 / angle.diff(p)
    formulas.confirm(
        r"\frac{\mathrm{d}p}",
        (r"\frac{\mathrm{d}p}{\mathrm{d}g}", "=", slope, "=", slope),
        where={"g": angle, "p": p},
    )
    variance = angle.diff(p) ** 2 * p * (1 - p) / (a_x + b_x)
    formulas.confirm("eq-7-root-sine", (angle.subs(p, pi_x), "~", law("N", angle, variance)))
    assert np.isclose(root_sine.cdf(0.3), normals["all patients"]["root-sine"].cdf(0.3))


def check_the_tails(exacts, normals, poor):
    """The exact tail is the same on every scale, and the root-sine comes nearest to it."""
    assert poor.sum()["Control"] == 0
    misses = {}
    for case, posteriors in exacts.items():
        tails = [posterior.cdf(0) for posterior in posteriors.values()]
        assert np.allclose(tails, tails[0], rtol=1e-6, atol=0)
        misses[case] = {
            scale: abs(np.log(normal.cdf(0) / tails[0])) for scale, normal in normals[case].items()
        }
    assert all(min(row, key=row.get) == "root-sine" for row in misses.values())
    assert max(misses["all patients"], key=misses["all patients"].get) == "difference"


def check_the_rule_of_ten(survey, levels):
    """From counts of ten every approximation is within 0.05, and with a zero none is."""
    assert max(*survey["j = 10"].values(), *survey["j = 20"].values()) < 0.05
    assert min(survey["j = 0"].values()) > 0.05
    assert all(min(row, key=row.get) == "log odds" for row in survey.values())
    # The key result quotes the pencil formula, which the table does not use.
    for j in (10, 20):
        pencil = stats.norm(2 * np.log(100 / j - 1), np.sqrt(2 / (j + 0.5) + 2 / (100.5 - j)))
        exact = eb.compare_proportions([100 - j, j], [100, 100]).log_odds_ratio
        assert np.abs(exact.cdf(pencil.ppf(levels)) - levels).max() < 0.05


def check_two_rates(formulas, lam, mu, u):
    """Twice each expected total is chi-squared, so the first one's share is beta."""
    posterior = (lam**x * sp.exp(-m * lam) / sp.sqrt(lam)).subs(lam, u / (2 * m))
    freedom = 2 * x + 1
    assert proportional(posterior, u ** (freedom / 2 - 1) * sp.exp(-u / 2), u)
    share = 2 * m * lam / (2 * m * lam + 2 * n * mu)
    formulas.confirm("eq-7-rates", (share, "~", law("Be", freedom / 2, freedom.subs(x, y) / 2)))


def check_the_sprays(totals, units, rate_ratio, more, rough):
    """Draws from the two rates' posteriors give the same answers, as nearly does the pencil."""
    first, second = np.random.default_rng(7).gamma(totals + 0.5, 1 / units, size=(100_000, 2)).T
    assert np.allclose(np.quantile(first / second, [0.025, 0.975]), rate_ratio, rtol=0.01)
    assert abs(np.mean(first > second) - more) < 0.002
    assert abs(more - rough.sf(0)) < 0.002


def check_the_largest_count(counts_x, counts_y):
    """Without the one unit that had 12 insects, the probability is only 0.83."""
    rest = counts_x[counts_x != 12]
    assert len(rest) == len(counts_x) - 1
    share = stats.beta(rest.sum() + 0.5, counts_y.sum() + 0.5)
    assert round(share.sf(len(rest) / (len(rest) + len(counts_y))), 2) == 0.83


def check_the_difference_of_counts(formulas, K, cumulants, lam, mu):
    """The means of two counts subtract, and their variances add."""
    assert cumulants == [lam - mu, lam + mu, lam - mu]
    formulas.confirm(r"K(t) = \lambda", ("K(t)", "=", K))
    formulas.confirm("eq-7-poisson", (x - y, "~", law("N", *cumulants[:2])))


def check_solution_four_counts():
    """The pencil gives 0.33 to 2.44, and the exact interval is 0.33 to 2.48."""
    variance = 2 / 20.5 + 2 / 10.5
    ends = np.array(stats.norm(np.log(4), np.sqrt(variance)).interval(0.95))
    assert np.allclose([variance, np.sqrt(variance)], [0.288, 0.537], atol=5e-4)
    assert np.allclose(ends, [0.33, 2.44], atol=0.005)
    assert np.allclose(np.exp(ends), [1.4, 11], rtol=0.045)
    exact = eb.compare_proportions([20, 10], [30, 30]).log_odds_ratio
    assert np.allclose(exact.interval(0.95), [0.33, 2.48], atol=0.005)


def check_solution_log_ratio(formulas, gradient, of_F, F, W):
    """The logarithm of F has its mode at zero."""
    assert sp.solve(gradient, W) == [0]
    density = of_F.subs(F, sp.exp(W)) * sp.exp(W).diff(W)
    formulas.confirm("p(W)", ("p(W)", "∝", density), up_to=[W])


def check_solution_square_roots(evened):
    """On the square-root scale most standard deviations are somewhat above 1."""
    assert (evened > 1).sum() >= 4
    assert evened.max() < 1.6


def check_solution_heavy_tails(hits):
    """The interval is right for normal data, and gets worse with more Laplace data."""
    assert np.allclose([*hits["normal"].values()], 0.95, atol=0.012)
    assert hits["Laplace"]["samples of 200"] < hits["Laplace"]["samples of 10"] < 0.9


def check_solution_one_odds_ratio(with_drug, without):
    """The same odds ratio means the largest gain for the patients in the middle."""
    assert np.argmax(with_drug - without) == 1
