"""The checks of Chapter 10."""

import numpy as np
import sympy as sp
from scipy import stats
from sympy import stats as sympy_stats

from exactbayes_tools.publishing.checks import error_of_coverage, law

phi, psi, S, u, n = sp.symbols("phi psi S u n", positive=True)
a, r, rho = sp.symbols("a r rho", real=True)
HALF = sp.S.Half
VARIANCE_LIKELIHOOD = phi ** (-n / 2) * sp.exp(-S / (2 * phi))


def is_constant(values):
    return all(abs(value / values[0] - 1) < 1e-8 for value in values)


def check_the_first_hundred(formulas, n_eggs, r_eggs, truth, too_low, too_high):
    """Fourteen eggs suggest the truth that we simulate, and the misses are lopsided."""
    assert n_eggs == 14
    assert abs(r_eggs - truth) < 0.05
    assert too_low.sum() > 2 * too_high.sum()
    for display in ("eq-10-credible", "eq-10-coverage", "eq-10-two-priors"):
        formulas.exempt(display, "a definition")
    formulas.exempt("eq-10-expansion", "quoted; its three rates are measured in the chapter")


def check_the_simulated_coverage(formulas, levels, estimate, standard_error, runs):
    """The uniform prior's quantiles are too low, though 89% are covered; Jeffreys' are too high."""
    assert np.all(levels - estimate > 2.5 * standard_error)
    assert np.all(abs(runs["uniform"].estimate - estimate) < 3 * standard_error)
    assert abs(np.diff(runs["uniform"].estimate)[0] - 0.89) < 0.01
    assert np.all(runs["Jeffreys"].estimate > levels)
    assert runs["tanh"].estimate[0] > 0.07
    coverage, replications = sp.symbols("C R", positive=True)
    of_one = sympy_stats.variance(sympy_stats.Bernoulli("hit", coverage))
    formulas.confirm("eq-10-error", (sp.sqrt(of_one / replications),))


def check_the_pivot_for_a_variance(formulas, variance_error):
    """The prior 1 / phi matches exactly; the flat prior's error is positive and halves at 4n."""
    posterior = phi**-a * VARIANCE_LIKELIHOOD
    in_u = sp.simplify(posterior.subs(phi, S / u) * abs(sp.diff(S / u, u)))
    formulas.confirm(r"p(u \mid S)", (r"p(u \mid S)", "∝", in_u, "∝", in_u), up_to=[u])
    sizes = np.array([10, 40, 2560])
    assert np.allclose(variance_error(sizes, 1), 0)
    assert np.all(variance_error(sizes, 0) > 0)
    assert np.isclose(variance_error(640, 0) / variance_error(2560, 0), 2, rtol=0.03)


def check_the_formula_of_welch_and_peers(formulas, variance_error):
    """For a normal variance, the formula gives the exact error in a million observations."""
    curvature = -sp.log(VARIANCE_LIKELIHOOD).diff(phi, 2)
    information = sp.simplify(curvature.subs(S, n * phi) / n)
    assert information == 1 / (2 * phi**2)
    in_eta = phi**-a / sp.sqrt(information)
    slope = sp.simplify(sp.log(in_eta).diff(phi) / sp.sqrt(information))
    assert sp.simplify(slope - in_eta.diff(phi) / phi**-a) == 0
    assert sp.expand(slope - sp.sqrt(2) * (1 - a)) == 0
    for power, level in [(0, 0.95), (2, 0.95), (3, 0.2)]:
        predicted = stats.norm.pdf(stats.norm.ppf(level)) * float(slope.subs(a, power))
        assert np.isclose(1000 * variance_error(1_000_000, power, level), predicted, rtol=0.005)

    names = {r"\theta": phi, "p": phi**-a, "I": information}
    formulas.confirm("g =", ("g", "=", slope, "=", slope), where=names)
    formulas.confirm("eq-10-welch-peers", ("e_1", "=", sp.Symbol("h_gamma") * slope), where=names)


def check_the_distribution_of_r(formulas, gap_in_r, distribution_of_r, uniform, n_eggs, r_eggs):
    """Fisher's formula is the density of r, and in rho it is the uniform prior's posterior."""
    assert gap_in_r < 0.008
    likelihood = (1 - rho**2) ** ((n - 1) / 2) / (1 - rho * r) ** (n - 3 * HALF)
    likelihood *= sp.hyper([HALF, HALF], [n - HALF], (1 + rho * r) / 2)
    fisher = likelihood * (1 - r**2) ** ((n - 4) / 2)
    formulas.confirm("eq-10-fisher", (r"p(r \mid \rho)", "∝", fisher), up_to=[r, rho])

    density = sp.lambdify([r, rho], fisher.subs(n, n_eggs), "mpmath")
    pairs = [(seen, true) for seen in (-0.2, 0.6) for true in (0.1, 0.8)]
    assert is_constant(
        [density(seen, true) / distribution_of_r(n_eggs, true).pdf(seen) for seen, true in pairs]
    )
    assert is_constant([density(r_eggs, true) / uniform.pdf(true) for true in (0.1, 0.5, 0.8)])


def check_the_exact_coverage(exact, runs):
    """The exact coverages agree with the simulations."""
    for name, run in runs.items():
        assert np.all(abs(exact[name] - run.estimate) < 3 * run.standard_error)


def check_the_slopes(slopes, error, truth, height, exact_coverage):
    """The orders are as stated, B with 20 beats uniform with 5,120, and e1 vanishes at zero."""
    assert np.allclose(slopes, [-0.5, -0.5, -0.5, -1, -1.5], atol=0.07)
    assert abs(error.loc[20, "prior B"]) < abs(error.loc[5120, "uniform"])
    # The sketch of Welch and Peers predicts the uniform prior's error too: in zeta, g = -2 rho.
    assert np.isclose(error.loc[5120, "uniform"], -2 * truth * height / np.sqrt(5120), rtol=0.03)
    fewer, more = (exact_coverage(pairs, 0, 0.05) - 0.05 for pairs in (320, 1280))
    assert np.isclose(fewer / more, 4, rtol=0.02)


def check_the_jacobian(formulas, jacobian, matching_prior):
    """The matching prior is prior B times the ratio of the standard deviations."""
    formulas.confirm(r"\det", (jacobian, "=", jacobian))
    assert sp.simplify(matching_prior * phi * psi * (1 - rho**2)) == sp.sqrt(psi / phi)


def check_the_three_pivots(formulas, beta, v):
    """The pivots of the regression tie rho to r."""
    Sxx, Syy = sp.symbols("Sxx Syy", positive=True)
    b = r * sp.sqrt(Syy / Sxx)
    See = Syy * (1 - r**2)
    V = sp.sqrt(Sxx / phi)
    U = sp.sqrt(See / v)
    Z = (beta - b) / sp.sqrt(v / Sxx)
    names = {"V": V, "U": U, "Z": Z, "v": v, r"\beta": beta, "b": b, "S_{ee}": See}
    formulas.confirm(
        "V^2",
        (V**2, "=", V**2, "~", law("chi2", n - 1)),
        (U**2, "=", U**2, "~", law("chi2", n - 2)),
        (Z, "=", Z, "~", law("N", 0, 1)),
        where=names,
    )
    left = V * rho / sp.sqrt(1 - rho**2)
    right = U * r / sp.sqrt(1 - r**2)
    formulas.confirm(r"\frac{V\rho}", (left, "=", left), (right, "=", right), where=names)
    formulas.confirm("eq-10-pivots", (left, "=", left), where=names)


def check_the_matching_posterior(formulas, matching, distance, n_eggs, r_eggs):
    """The closed form is the library's density, and that of the draws from the pivots."""
    assert distance < 0.008
    closed = (1 - rho**2) ** ((n - 3) / 2) / (1 - rho * r) ** (n - 3 * HALF)
    closed *= sp.hyper([3 * HALF, -HALF], [n - HALF], (1 + rho * r) / 2)
    formulas.confirm("eq-10-matching", (r"p(\rho \mid \text{data})", "∝", closed), up_to=[rho])
    for_eggs = closed.subs({n: n_eggs, r: r_eggs})
    places = (-0.5, 0.2, 0.7, 0.99)
    assert is_constant([for_eggs.subs(rho, at).evalf() / matching.pdf(at) for at in places])


def check_that_the_matching_is_exact(worst, coverage, levels, replications):
    """The matching prior covers as promised, by integration and by simulation."""
    assert worst < 1e-7
    assert np.all(abs(coverage["matching"] - levels) < 3.5 * error_of_coverage(replications))


def check_the_right_haar_prior():
    """The matching prior is unchanged when a triangular matrix multiplies from the right."""
    entries = l11, l21, l22 = sp.symbols("l11 l21 l22", positive=True)
    g11, g21, g22 = sp.symbols("g11 g21 g22", positive=True)
    variance_slope_residual = sp.Matrix([l11**2, l21 / l11, l22**2])
    prior = variance_slope_residual.jacobian(entries).det() / (l11**2 * l22**2)
    product = sp.Matrix([[l11, 0], [l21, l22]]) * sp.Matrix([[g11, 0], [g21, g22]])
    moved = sp.Matrix([product[0, 0], product[1, 0], product[1, 1]])
    after = prior.xreplace(dict(zip(entries, moved, strict=True))) * moved.jacobian(entries).det()
    assert sp.cancel(after - prior) == 0


def check_solution_warm_up(formulas, height):
    """The tilted posterior and its three numbers are right."""
    theta, x, tilt = sp.symbols("theta x g", real=True)
    tilted = sp.exp(tilt * theta) * sympy_stats.density(sympy_stats.Normal("X", theta, 1))(x)
    formulas.confirm(
        r"p(\theta \mid x)", (r"p(\theta \mid x)", "∝", tilted, "∝", tilted), up_to=[theta]
    )
    computed = [height, stats.norm.cdf(1.845), 0.95 + 0.2 * height]
    assert np.allclose(computed, [0.103, 0.967, 0.971], atol=5e-4)


def check_solution_classical(distribution_of_r):
    """The classical lower limit is wrong too often, but the two-sided interval is nearly right."""
    for pairs in (8, 20):
        for true in (0.5, 0.9):
            edges = np.tanh(np.arctanh(true) + np.array([-1.645, 1.645]) / np.sqrt(pairs - 3))
            lower, upper = distribution_of_r(pairs, true).cdf(edges)
            assert upper < 0.95
            assert abs(upper - lower - 0.9) < 0.012


def check_solution_average(below, levels):
    """On average over a uniform truth, the uniform prior covers as promised."""
    assert np.allclose(np.mean(np.array(below)[:, None] <= levels, axis=0), levels, atol=0.02)
