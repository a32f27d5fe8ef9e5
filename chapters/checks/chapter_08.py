"""The checks of Chapter 8."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import law, proportional

alpha, beta, ybar, Sxy = sp.symbols("alpha beta ybar S_xy", real=True)
n, Sxx, Syy, phi, See = sp.symbols("n S_xx S_yy phi S_ee", positive=True)
e_alpha, e_beta = sp.symbols("e_alpha e_beta", real=True)
A, B, S = sp.symbols("a b s", positive=True)
DEGREES = n - 2


def variance_given_phi(joint, error):
    """Return the variance of the normal curve that the joint posterior is in one error."""
    return -1 / sp.expand_log(sp.log(joint), force=True).diff(error, 2)


def check_the_cars(formulas, x, new_speed, sxx):
    """There are 50 cars, none at the speed in question, and Sxx is 1370."""
    assert len(x) == 50
    assert new_speed not in x
    assert round(sxx) == 1370
    formulas.exempt("eq-8-model", "a definition")


def check_choosing_cases(formulas, by_x, by_y):
    """Choosing by x leaves the slope alone, and choosing by y roughly halves it."""
    assert abs(by_x - 1) < 0.02
    assert abs(by_y - 0.5) < 0.05
    for display in (r"p(\lambda, \theta", "eq-8-fixed-x"):
        formulas.exempt(display, "Bayes' theorem, for densities that are not specified")


def check_the_sum_of_squares_for_any_sample(Q):
    """Adding the terms of one point's square over the sample gives Q."""
    u, v = sp.symbols("u v", real=True)
    square = sp.Poly((ybar + v - alpha - beta * u) ** 2, u, v)
    sums = {u**2: Sxx, u * v: Sxy, v**2: Syy, u: 0, v: 0, 1: n}
    added = sum(square.coeff_monomial(term) * total for term, total in sums.items())
    assert sp.expand(Q - added) == 0


def check_the_joint_posterior(formulas, Q):
    """For four points, prior times likelihood and its sum of squares are as printed."""
    xs = sp.Matrix(sp.symbols("x1:5"))
    ys = sp.Matrix(sp.symbols("y1:5"))
    us, vs = (values - sp.ones(4, 1) * sum(values) / 4 for values in (xs, ys))
    summaries = {n: 4, ybar: sum(ys) / 4, Sxx: us.dot(us), Sxy: us.dot(vs), Syy: vs.dot(vs)}
    squares = Q.subs(summaries)
    names = {"x_i": [*xs], "y_i": [*ys], "u_i": [*us], "v_i": [*vs]}
    names |= {r"\bar x": sum(xs) / 4, "Q": squares}
    printed = ["n", r"\bar y", "S_{xx}", "S_{xy}", "S_{yy}"]
    names |= dict(zip(printed, summaries.values(), strict=True))

    errors = ys - alpha * sp.ones(4, 1) - beta * us
    likelihood = sp.prod(sp.exp(-(error**2) / (2 * phi)) / sp.sqrt(phi) for error in errors)
    formulas.confirm(
        "eq-8-joint",
        (r"p(\alpha, \beta, \phi \mid x, y)", "∝", likelihood / phi),
        ("Q", "=", squares),
        where=names,
        up_to=[alpha, beta, phi],
    )
    formulas.confirm(r"Q = \sum (v_i", ("Q", "=", squares, "=", squares), where=names)


def check_least_squares(formulas, Q, best, least):
    """Completing the square gives the estimates that calculus does."""
    in_beta = Q - Q.subs(beta, 0)
    formulas.confirm(r"\beta^2", (in_beta, "=", in_beta))
    estimates = {"a": best[alpha], "b": best[beta], "S_{ee}": least}
    formulas.confirm("eq-8-estimates", *((name, "=", value) for name, value in estimates.items()))
    formulas.confirm("eq-8-decomposition", ("Q", "=", Q), where=estimates)


def check_the_posterior_of_the_variance(formulas, joint, of_phi):
    """The coefficients are normal given the variance, which is inverse chi-squared."""
    formulas.confirm(
        "eq-8-conditional",
        (r"\alpha \mid \phi", "~", law("N", A, variance_given_phi(joint, e_alpha))),
        (r"\beta \mid \phi", "~", law("N", B, variance_given_phi(joint, e_beta))),
    )
    formulas.confirm(r"p(\phi \mid", (r"p(\phi \mid x, y)", "∝", of_phi, "∝", of_phi), up_to=[phi])
    assert proportional(of_phi, phi ** (-DEGREES / 2 - 1) / sp.exp(See / 2 / phi), phi)


def check_the_marginals(formulas, joint):
    """Integrated afresh, without the t rule, the height and the slope each have a t."""
    statements = []
    for error, other in [(e_alpha, e_beta), (e_beta, e_alpha)]:
        with_phi = sp.integrate(sp.expand(joint), (other, -sp.oo, sp.oo))
        marginal = sp.integrate(sp.powsimp(with_phi), (phi, 0, sp.oo), conds="none")
        t = error / sp.sqrt(variance_given_phi(joint, error).subs(phi, S**2))
        student = (1 + (t**2).subs(S**2, See / DEGREES) / DEGREES) ** (-(DEGREES + 1) / 2)
        assert proportional(marginal, student, error)
        statements.append((t.subs({e_alpha: alpha - A, e_beta: beta - B}), "~", law("t", DEGREES)))
    formulas.confirm(
        "eq-8-marginals",
        *statements,
        (r"\phi", "~", See / law("chi2", DEGREES)),
        (S**2, "=", See / DEGREES),
    )


def check_the_library(fit, from_sums, x, dx, dy, size, sxx, a, b, s):
    """The library agrees with the sums, and puts the intercept below zero."""
    slope = stats.t(size - 2, b, s / np.sqrt(sxx)).interval(0.95)
    assert np.allclose(fit.coefficients["speed"].interval(0.95), slope)
    assert np.allclose(from_sums.coefficients["x"].interval(0.95), slope)
    height = stats.t(size - 2, a, s / np.sqrt(size)).interval(0.95)
    assert np.allclose(from_sums.line(x.mean()).interval(0.95), height)
    assert np.isclose(
        fit.variance.median(), sum((dy - b * dx) ** 2) / stats.chi2(size - 2).median()
    )
    assert fit.coefficients["intercept"].ppf(0.975) < 0


def check_the_best_speeds(x):
    """Of twenty more cars, eleven should go at 5 mph and the rest at 25."""
    spreads = [np.var([*x, *[5] * slow, *[25] * (20 - slow)]) for slow in range(21)]
    assert np.argmax(spreads) == 11


def check_the_dependence(formulas, joint, squares, far_height, far_slope):
    """A slope far from its estimate makes a far height much more likely."""
    assert far_height[far_slope].mean() > 0.25
    total = sp.Symbol("Q", positive=True)
    of_line = sp.integrate(joint.subs(squares, total), (phi, 0, sp.oo))
    formulas.confirm(
        "eq-8-line-posterior", (r"p(\alpha, \beta \mid x, y)", "∝", of_line), up_to=[total]
    )


def check_the_two_lines(formulas, best, least, forward, backward, r_squared):
    """The two slopes multiply to the squared correlation, and Galton's are both below a half."""
    assert np.isclose(forward * backward, r_squared)
    assert max(forward, backward) < 0.5
    with_r = {Sxy: sp.Symbol("r") * sp.sqrt(Sxx * Syy)}
    formulas.confirm(
        "eq-8-r-squared",
        ("bb'", "=", (best[beta] * Sxy / Syy).subs(with_r)),
        ("S_{ee}", "=", least.subs(with_r)),
    )


def check_the_bands(formulas, joint, rows, x, new_speed, size, sxx, s):
    """The library's bands have the printed widths and hold 95% of the draws; 1 + c is 1.04."""
    x0, xbar, c, mean, new, fitted = sp.symbols("x_0 xbar c mu_0 y_0 yhat0")
    of_slope = (x0 - xbar) ** 2 * variance_given_phi(joint, e_beta)
    leverage = (variance_given_phi(joint, e_alpha) + of_slope) / phi
    formulas.confirm("eq-8-leverage", ("c", "=", leverage))
    margins = [sp.sqrt(variance.subs(phi, S**2)) for variance in (c * phi, c * phi + phi)]
    formulas.confirm(
        "eq-8-bands",
        ((mean - fitted) / margins[0], "~", law("t", DEGREES)),
        ((new - fitted) / margins[1], "~", law("t", DEGREES)),
    )

    here = float(leverage.subs({n: size, x0: new_speed, xbar: x.mean(), Sxx: sxx}))
    assert round(1 + here, 2) == 1.04
    for row, margin in zip(rows.values(), margins, strict=True):
        reach = stats.t(size - 2).ppf(0.975) * float(margin.subs({S: s, c: here}))
        assert np.isclose(row["97.5%"] - row["2.5%"], 2 * reach)
        assert abs(row["draws inside"] - 0.95) < 0.002


def check_the_parabola(parabola, cars, x, y):
    """The interval for the bend is NumPy's and includes zero, and poly fits the same curve."""
    *_, bend = parabola.coefficients.values()
    estimates, covariance = np.polyfit(x, y, deg=2, cov=True)
    by_numpy = stats.t(len(x) - 3, estimates[0], np.sqrt(covariance[0, 0]))
    assert np.allclose(bend.interval(0.95), by_numpy.interval(0.95))
    assert bend.ppf(0.025) < 0 < bend.ppf(0.975)
    assert np.allclose(eb.fit("dist ~ poly(speed, 2)", cars).fitted, parabola.fitted)


def check_the_patterns(share, noise, parabola, x):
    """The distances have a fan and a skew but no clear bend, and their roots have none."""
    assert np.allclose(np.polyfit(x, noise[0], deg=1), 0)
    *_, bend = parabola.coefficients.values()
    assert abs(share["dist"]["bend"] - 2 * bend.cdf(0)) < 0.01
    assert share["dist"]["bend"] > 0.1
    assert share["dist"]["fan"] < 0.05
    assert share["dist"]["skew"] < 0.015
    assert min(share["sqrt(dist)"].values()) > 0.05


def check_the_road(road, mended, x, y):
    """The mended band is positive; the models agree at 21 mph and do not overlap at 60."""
    assert mended.predictive(np.linspace(4, 25, 100)).ppf(0.025).min() > 0
    assert abs(road["median"].iloc[1] - road["median"].iloc[0]) < 1
    assert road["2.5%"].iloc[3] > road["97.5%"].iloc[2]
    of_root = eb.regression(np.sqrt(y), x).predictive(21)
    assert np.isclose(road["95%"].iloc[1], of_root.ppf(0.95) ** 2)


def check_solution_warm_up():
    """The five points, and their sums, give the intervals found by hand."""
    from_points = eb.regression([1, 3, 2, 5, 4], [1, 2, 3, 4, 5])
    for fit in (from_points, eb.regression_from_stats(5, 3, 3, 10, 8, 10)):
        assert np.allclose(fit.coefficients["x"].interval(0.95), [-0.3, 1.9], atol=0.005)
        assert np.allclose(fit.predictive(3).interval(0.95), [-0.8, 6.8], atol=0.05)


def check_solution_origin(origin_density, through_origin, Txx, Txy, Tyy, x, y):
    """The density for a line through the origin is the library's."""
    for_cars = origin_density.subs({n: len(x), Txx: x @ x, Txy: x @ y, Tyy: y @ y})
    first, second = (for_cars.subs(beta, at) / through_origin.pdf(at) for at in (2.5, 3.1))
    assert abs(first / second - 1) < 1e-9


def check_solution_intercept(for_cars, simulated):
    """The correlation of intercept and slope is that of the draws."""
    assert abs(for_cars - simulated) < 0.002


def check_solution_average(average_limits, fit, x, y):
    """One new car gives the outer band, and very many give the inner."""
    for count, band in [(1, fit.predictive(21)), (10**12, fit.line(21))]:
        assert np.allclose(average_limits(x, y, 21, count), band.interval(0.95))
