"""The checks of Chapter 14."""

import numpy as np
import sympy as sp

import exactbayes as eb
from exactbayes_tools.publishing.checks import error_of_coverage, law

SIGMA2 = sp.Symbol("sigma2", positive=True)
ERROR_OF_COVERAGE = error_of_coverage(40_000)


def check_the_families(galton, families):
    """There are 934 children in 205 families of up to 15, and the tallest fathers come first."""
    assert (len(galton), len(families), families["size"].max()) == (934, 205, 15)
    assert galton.father.head(200).median() > galton.father.quantile(0.8)


def check_the_information(information, equal, theta1, theta2, n, N):
    """The parameters are orthogonal, and equal groups give Kang's information."""
    assert sp.cancel(information(theta1, theta2)) == 0
    assert sp.cancel(information(theta2, theta2) - N / (2 * theta2**2)) == 0
    assert sp.cancel(equal - 3 * n * (n - 1) / (2 * (1 + n * theta1) ** 2)) == 0


def check_the_prior(formulas, information, log_sigma2, theta1, theta2, ns, ws, N):
    """The printed information and prior are those of the pieces."""
    I11 = information(theta1, theta1)
    slopes = [sp.log(w).diff(theta1) for w in ws]
    g = sp.exp(-log_sigma2) / theta2
    names = {"N": N, "k": 3, "w_i": ws, "d_i": slopes, r"\bar d": sum(slopes) / N, "g": g}
    names |= {r"\sigma": sp.exp(log_sigma2 / 2), "I_{11}": I11, "t": sp.sqrt(2 * I11)}
    setting = {"where": names, "ranges": {str(size): (2, 9) for size in ns}}
    formulas.confirm("eq-14-orthogonal", (theta2, "=", theta2), ("g", "=", g), **setting)
    formulas.confirm("2I_{11}", (2 * I11, "=", 2 * I11, "=", 2 * I11), **setting)
    formulas.confirm("eq-14-information", (2 * I11, "=", 2 * I11), **setting)
    prior = sp.sqrt(I11 * information(theta2, theta2))
    formulas.confirm("eq-14-prior", (r"\pi_3", "∝", prior), up_to=[theta1, theta2], **setting)


def check_the_posterior(formulas, theta2, gaps):
    """Integrating out theta2 gives the printed posterior, Jeffreys' case and the library's."""
    t, g, S, det_A, N, p, nu = sp.symbols("t g S D N p nu", positive=True)
    a, b = sp.symbols("a b", real=True)
    precision = theta2 * g
    # The variances of the N pieces multiply to theta2 ** -N.
    joint = t**a * theta2 ** (N / 2 - b) * precision ** (-p / 2) * sp.exp(-precision * S / 2)
    joint = sp.powsimp(sp.expand(joint.subs(N, nu + 2 * b + p - 2)))
    df = N - 2 * b - p + 2
    posterior = (sp.integrate(joint, (theta2, 0, sp.oo)) / sp.sqrt(det_A)).subs(nu, df)
    formulas.confirm(
        "eq-14-posterior",
        (r"p(\theta_1 \mid y)", "∝", posterior),
        where={r"\det A": det_A, r"\nu": df},
        up_to=[t, g, S, det_A],
    )
    jeffreys = posterior.subs({a: 1, b: 1 - p / 2}) * g ** (p / 2) * sp.sqrt(det_A)
    assert not sp.simplify(jeffreys / (t * (g * S) ** (-N / 2))).has(t, g, S, det_A)
    assert np.ptp(gaps) < 1e-7


def check_the_covariates(fits):
    """The intraclass correlation falls without sex, and falls with the parents' heights."""
    assert np.allclose([fit.icc.median() for fit in fits.values()], [0.18, 0.39, 0.19], atol=0.005)


def check_the_skewness(skews):
    """The skewness is Chapter 11's constant for equal groups, and varies within bounds if not."""
    assert np.ptp(skews.iloc[:, 0]) < 1e-12
    assert np.isclose(skews.iloc[0, 0], 8**0.5 * 8 / np.sqrt(3 * 10 * 9))
    assert np.ptp(skews.iloc[:, 1]) > 0.5
    assert skews.abs().max(axis=None) < 8**0.5


def check_the_third_derivative(pieces, information, ns, theta1, theta2):
    """The mean third derivative is minus the information over theta2, as with equal groups."""
    square = sp.Symbol("z2")
    L112 = 0
    for count, log_variance in pieces:
        log_density = -log_variance / 2 - square * sp.exp(-log_variance) / 2
        L112 += count * log_density.diff(theta1, theta1, theta2).subs(square, sp.exp(log_variance))
    point = dict(zip((*ns, theta1, theta2), (2, 3, 25, 0.4, 1.7), strict=True))
    claimed = -information(theta1, theta1) / theta2
    assert np.isclose(float(L112.subs(point)), float(claimed.subs(point)))


def check_the_separated_equation(formulas, theta2):
    """The condition for second order, solved for the slope of the skewness, separates."""
    f, slope, change, I11, N = sp.symbols("f slope change I11 N", positive=True)
    bracket = (-I11 / theta2) * f / (sp.sqrt(I11) * N / (2 * theta2**2))
    (solved,) = sp.solve(f * slope / 6 + bracket / (theta2 * f) * change, slope)
    formulas.confirm(
        "eq-14-separated",
        (slope / sp.sqrt(I11), "=", solved / sp.sqrt(I11)),
        where={"s'": slope, r"\frac{\partial(\theta_2 f)}{\partial\theta_2}": change},
    )


def check_the_upper_limits(runs):
    """The upper limit covers too seldom in the two awkward designs, and not in Galton's."""
    covers = np.array([run.estimate[0] for run in runs.values()])
    errors = np.array([run.standard_error[0] for run in runs.values()])
    assert (np.abs(covers - [0.942, 0.924, 0.95]) < 3 * errors).all()
    assert (covers + 5 * errors < 0.95)[:2].all()


def check_new_groups_against_new_rows(t, lopsided):
    """At a ratio of 3, ten new pairs say far more than twenty more rows in the large group."""
    assert t(3, lopsided + [2] * 10) > 1.5 * t(3, [220, *lopsided[1:]])


def check_the_restricted_prior_in_the_library(t, lopsided, lam, K, groups):
    """The restricted prior has no spike at zero, and is the one that the library uses."""
    contrasts = K.shape[1]
    assert 25 < t(0, lopsided) / t(0, lam, contrasts) < 40
    y = np.sin(np.arange(len(groups))) + groups
    restricted = eb.variance_components(y, groups, prior="restricted").ratio
    kang = eb.variance_components(y, groups, prior="one-at-a-time").ratio
    quotients = [
        restricted.pdf(ratio) / kang.pdf(ratio) * t(ratio, lopsided) / t(ratio, lam, contrasts)
        for ratio in (0.5, 2, 9)
    ]
    assert np.allclose(quotients, quotients[0], rtol=1e-7)


def check_the_restricted_formulas(formulas, theta1):
    """The error contrasts of groups of 1, 2 and 2 give the restricted likelihood and its prior."""
    X = sp.Matrix([[1, 0], [1, 1], [1, 3], [1, 0], [1, 2]])
    Z = sp.Matrix(np.eye(3, dtype=int)[[0, 1, 1, 2, 2]])
    V = sp.eye(5) + theta1 * Z * Z.T
    K = sp.Matrix.hstack(*sp.GramSchmidt(X.T.nullspace()))
    of_contrasts = (K.T * V * K).expand()
    determinant = of_contrasts.det()
    P = (K * of_contrasts.adjugate() * K.T / determinant).applyfunc(sp.cancel)
    A = (X.T * V.inv() * X).applyfunc(sp.cancel)
    names = {"N": 5, "p": 2, "V": V, "A": A, "X": X, "W": Z * Z.T * P}

    S = sp.Symbol("S", positive=True)
    joint = SIGMA2 ** sp.Rational(-5, 2) * sp.exp(-S / (2 * SIGMA2))
    likelihood = sp.integrate(joint, (SIGMA2, 0, sp.oo)) / sp.sqrt(determinant)
    formulas.confirm(
        "eq-14-restricted-likelihood", ("L_R", "∝", likelihood), where=names, up_to=[theta1, S]
    )

    # Twice the information about the ratio, less the part that it shares with the scale.
    x = sp.Symbol("x")
    roots = sp.Poly(determinant.subs(theta1, -1 / x) * x**3, x).nroots(n=30)
    eigenvalues = [*roots, *[sp.Integer(0)] * (3 - len(roots))]
    slopes = sp.Matrix([[sp.log(1 + theta1 * each).diff(theta1), 1] for each in eigenvalues])
    twice = slopes.T * slopes
    square = twice[0, 0] - twice[0, 1] ** 2 / twice[1, 1]
    names["t_R"] = sp.sqrt(square)
    formulas.confirm("eq-14-restricted-traces", ("P", "=", P), (square, "=", square), where=names)
    slope = sp.log(1 + theta1 * sp.Symbol("lambda_j")).diff(theta1)
    formulas.confirm(
        "eq-14-restricted-prior",
        ("d_j", "=", slope),
        (square, "=", square),
        where=names | {"d_j": list(slopes[:, 0])},
    )


def check_the_restricted_prior_for_equal_groups(t):
    """With equal groups and only a mean, the restricted prior is 1 / w."""
    times_w = [t(ratio, [4] * 5, 23) * (1 + 4 * ratio) for ratio in (0, 1, 10)]
    assert np.allclose(times_w, times_w[0])


def check_the_coverage_of_the_two_priors(coverage):
    """The restricted prior mends the upper limit, and has a rasher lower limit near zero."""
    for name in ["30 and nine of 1", "lopsided"]:
        kang = coverage[name, "one-at-a-time"]
        restricted = coverage[name, "restricted"]
        assert kang[:, 1].min() < 0.95 - 4 * ERROR_OF_COVERAGE
        assert restricted[:, 1].min() > 0.95 - 3 * ERROR_OF_COVERAGE
        assert kang[0, 0] < 0.04
        assert restricted[0, 0] > 0.07
        assert kang[0, 1] == restricted[0, 1] == 1


def check_galtons_design(designs, galton, heights):
    """In Galton's design the coverage is on target, and the two priors agree to 0.001."""
    for seed, ratio in enumerate((0.3, 0.6, 1.2)):
        run = eb.ratio_coverage(*designs["Galton's"], ratio=ratio, replications=40_000, rng=seed)
        assert np.abs(run.estimate - [0.05, 0.95]).max() < 3 * ERROR_OF_COVERAGE
    restricted = eb.fit("childHeight ~ gender + (1|family)", galton, prior="restricted")
    assert np.allclose(restricted.icc.interval(0.95), heights.icc.interval(0.95), atol=5e-4, rtol=0)


def check_shrinkage(formulas, theta1, n):
    """Completing the square gives the shrunken effect, and 0.9 is kept when n theta1 is 9."""
    alpha, residual = sp.symbols("alpha ebar", real=True)
    log_posterior = -(n * (residual - alpha) ** 2 + alpha**2 / theta1) / (2 * SIGMA2)
    (mean,) = sp.solve(log_posterior.diff(alpha), alpha)
    precision = -log_posterior.diff(alpha, 2)
    kept = mean / residual
    names = {"n_i": n, r"\sigma": sp.sqrt(SIGMA2), r"\bar e_i": residual, "R_i": kept}
    formulas.confirm(r"\frac{n_i}{\sigma^2}", (precision, "=", precision), where=names)
    formulas.confirm(
        "eq-14-shrinkage",
        (r"\alpha_i", "~", law("N", mean, 1 / precision)),
        ("R_i", "=", kept),
        where=names,
    )
    assert sp.solve(kept - sp.Rational(9, 10), theta1) == [9 / n]


def check_the_shrunken_families(families, gap):
    """Only children are the most extreme before shrinkage and the least after it."""
    assert gap < 0.01
    spreads = families.groupby(np.digitize(families["size"], [2, 8]))[["raw", "shrunk"]].std()
    assert spreads.raw.idxmax() == spreads.shrunk.idxmin() == 0
    assert set(families.kept[families["size"].isin([1, 10])].round(2)) == {0.39, 0.86}


def check_the_hidden_children(errors, heights):
    """The shrunken mean predicts best, and about as well as the model allows."""
    assert errors.is_monotonic_decreasing
    assert np.isclose(errors.min(), heights.within.median(), rtol=0.2)


def check_the_days_needed(tired):
    """Six days fall short about half the time, and twelve seldom do."""
    assert 0.45 < tired.ratio.sf(9 / 6) < 0.55
    assert tired.ratio.sf(9 / 12) > 0.95


def check_the_litters(pups, high):
    """Litter effects widen the interval to include zero, and the high dose had small litters."""
    assert (len(pups), pups.Litter.nunique()) == (322, 27)
    assert high["pups independent"].sf(0) < 0.001
    assert high["litter effects"].sf(0) > 0.025
    assert pups.groupby("Treatment").Lsize.mean().idxmin() == "High"
    assert pups.drop_duplicates("Litter").groupby("Treatment").Lsize.mean().idxmin() == "High"


def check_heritability(formulas, theta1):
    """Full sibs share half of the variance of the breeding values, and half sibs a quarter."""
    V_A = sp.Symbol("V_A", positive=True)
    father, mother, other_mother, luck = sp.symbols("f m m_2 l")
    variances = {father: V_A, mother: V_A, other_mother: V_A, luck: V_A / 2}
    child = (father + mother) / 2 + luck

    def covariance(other):
        return sum(child.diff(term) * other.diff(term) * v for term, v in variances.items())

    def heritability(shared):
        return sp.solve(shared - theta1 * SIGMA2, V_A)[0] / (theta1 * SIGMA2 + SIGMA2)

    full = covariance((father + mother) / 2)
    half = covariance((father + other_mother) / 2)
    assert [covariance(child), full, half] == [V_A, V_A / 2, V_A / 4]
    formulas.confirm(
        "eq-14-heritability",
        (r"h^2_{\text{full}}", "=", heritability(full)),
        (r"h^2_{\text{half}}", "=", heritability(half)),
    )


def check_the_cut(h2, rats, slope):
    """The bound cuts off the rats and not the heights, and the parents give a little less."""
    assert h2["cut off"]["heights"] < 0.01
    assert h2["cut off"]["rats"] > 0.98
    assert round(rats.icc.median(), 1) == 0.7
    assert h2["2.5%"]["heights"] < slope.median() < h2["median"]["heights"]


def check_solution_three_families(t):
    """Families of 1, 2 and 3 have t squared of 557/864 at a ratio of 1."""
    assert np.isclose(t(1, [1, 2, 3]) ** 2, 557 / 864)


def check_solution_best_size(best_size, theta1):
    """At a ratio of 1/19 each father should have 21 offspring."""
    assert best_size.subs(theta1, sp.Rational(1, 19)) == 21


def check_solution_balance(several, compared):
    """The first two children are mostly brothers and mislead, while a random two do not."""
    everyone = compared["all children"]
    assert (several.nth(1).gender == "male").mean() > 2 / 3
    assert compared["first two"].median() > everyone.ppf(0.975)
    assert 0.025 < compared["random two"].cdf(everyone.median()) < 0.975


def check_solution_rats(again):
    """With litter size allowed for, far less is cut off."""
    assert again["cut off"] < 0.15
