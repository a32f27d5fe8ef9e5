"""The checks of Chapter 20."""

import numpy as np
import sympy as sp
from scipy import optimize, stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import law

LEVELS = np.array([0.025, 0.5, 0.975])
CORRELATION = "intercept, Days|Subject"

sigma, sigma1, sigma2, rho, x0 = sp.symbols("sigma sigma1 sigma2 rho x0", positive=True)
# The effects of one person, as multiples of two independent standard normal variables.
LOADINGS = sp.Matrix([[sigma1, 0], [rho * sigma2, sp.sqrt(1 - rho**2) * sigma2]])
EFFECTS = (LOADINGS @ LOADINGS.T).expand()
DAYS = sp.Matrix([0, 1, 3, 7])
DESIGN = sp.Matrix.hstack(sp.ones(4, 1), DAYS)
ERRORS = (DESIGN.T @ DESIGN).inv()
ONE_PERSON = DESIGN @ EFFECTS @ DESIGN.T + sigma**2 * sp.eye(4)


def check_the_model(formulas):
    """The effects' covariance matrix is as printed, and moves with the origin as printed."""
    formulas.exempt("eq-20-model", "the model")
    formulas.confirm("eq-20-effects", (r"\Sigma", "=", EFFECTS))
    later = LOADINGS[0, :] + x0 * LOADINGS[1, :]
    name = r"\mathrm{cov}(\alpha_i + \eta_i x_0, \eta_i)"
    formulas.confirm("eq-20-shift", (name, "=", later.dot(LOADINGS[1, :])))


def check_the_fitted_pairs(formulas):
    """Least squares, applied to one person's data, has the printed covariance matrices."""
    mean = sum(DAYS) / 4
    squares = sum((day - mean) ** 2 for day in DAYS)
    where = {"n": 4, r"\bar x": mean, "S_{xx}": squares}
    formulas.confirm("eq-20-errors", ("C", "=", ERRORS), where=where)
    fitted = DESIGN.pinv() @ ONE_PERSON @ DESIGN.pinv().T
    where = {r"\Sigma": EFFECTS, "C": ERRORS}
    formulas.confirm("eq-20-omega", (r"\Omega", "=", fitted), where=where)


def check_the_classical_estimates(parts, correlation_in):
    """The subtraction gives lme4's estimates, and turns the sign of the correlation."""
    # From lmer(Reaction ~ Days + (Days|Subject), sleepstudy) in lme4 1.1.31.
    assert np.allclose(np.sqrt(parts["effects"].diagonal()), [24.741, 5.922], atol=2e-3)
    assert abs(correlation_in(parts["effects"]) - 0.0656) < 1e-4
    assert -0.2 < correlation_in(parts["fitted pairs"]) < 0
    assert correlation_in(parts["errors"]) < -0.8


def check_the_likelihood(formulas):
    """Chapter 18's restricted likelihood, for three people, is the printed product."""
    readings = sp.Matrix([[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]]).T / 4
    fitted = DESIGN.pinv() @ readings
    centred = fitted @ (sp.eye(3) - sp.ones(3) / 3)
    residuals = readings - DESIGN @ fitted
    inverse = ONE_PERSON.to_DM().to_field().inv().to_Matrix()
    determinant = ONE_PERSON.to_DM().det().as_expr()
    # With the same design for everyone, X' V^-1 X is three times one person's.
    precision = (DESIGN.T @ inverse @ DESIGN).applyfunc(sp.cancel)
    average = fitted @ sp.ones(3, 1) / 3
    misfit = readings - DESIGN @ average @ sp.ones(1, 3)
    squares = (misfit.T @ inverse @ misfit).trace()
    likelihood = sp.exp(-squares / 2) / sp.sqrt(determinant**3 * precision.det())
    where = {
        r"\Omega": EFFECTS + sigma**2 * ERRORS,
        "S_1": centred @ centred.T,
        "S_0": residuals.norm() ** 2,
        "k": 3,
        r"\nu_0": 6,
    }
    formulas.confirm(
        "eq-20-likelihood",
        ("L_R", "∝", likelihood),
        where=where,
        up_to=[sigma, sigma1, sigma2, rho],
    )


def check_the_prior(formulas, information, Omega, entries):
    """Jeffreys' rule gives each factor of the likelihood the printed prior."""
    variance = sp.Symbol("variance", positive=True)
    of_variance = (sp.log(variance).diff(variance)) ** 2 / 2
    prior = sp.sqrt(information.det() * of_variance).subs(variance, sigma**2)
    formulas.confirm(
        "eq-20-prior",
        (r"p(\Omega, \sigma^2)", "∝", prior),
        where={r"\Omega": Omega},
        up_to=[sigma, *entries],
        ranges={"omega11": (1.0, 2.0), "omega22": (1.0, 2.0)},
    )


def check_the_posterior(formulas, S1, S0, k, nu0):
    """The prior times the likelihood is SciPy's inverse Wishart times its inverse gamma."""

    def discrepancy(omega, variance):
        log_det = np.log(np.linalg.det(omega))
        of_pairs = -(k - 1) / 2 * log_det - np.trace(np.linalg.solve(omega, S1)) / 2
        of_residuals = -nu0 / 2 * np.log(variance) - S0 / (2 * variance)
        log_prior = -1.5 * log_det - np.log(variance)
        named = stats.invwishart(k - 1, S1).logpdf(omega)
        named += stats.invgamma(nu0 / 2, scale=S0 / 2).logpdf(variance)
        return of_pairs + of_residuals + log_prior - named

    assert np.isclose(discrepancy(S1 / 9, 500), discrepancy(np.diag([900, 30]), 800))
    people, df, sums, residual = sp.symbols("k nu0 S1 S0")
    formulas.confirm(
        "eq-20-posterior",
        (r"\Omega", "~", law("IW", people - 1, sums)),
        (r"\sigma^2", "~", residual / law("chi2", df)),
    )


def check_the_draws_against_the_library(kept, fit, correlation_in, pairs):
    """The cut draws have the library's quantiles; the fitted pairs' curve is lower and narrower."""
    rho = fit.correlations[CORRELATION]
    for draws, posterior in [
        (correlation_in(kept), rho),
        (kept[:, 0, 0], fit.variances["Subject"]),
        (kept[:, 1, 1], fit.variances["Days|Subject"]),
    ]:
        below = (draws[:, None] < posterior.ppf(LEVELS)).mean(axis=0)
        assert np.all(abs(below - LEVELS) < 4 * np.sqrt(LEVELS * (1 - LEVELS) / len(draws)))
    mistaken = eb.correlation(*pairs.T, prior="jeffreys")
    assert mistaken.median() < 0 < rho.median()
    assert mistaken.std() < 0.85 * rho.std()
    assert rho.ppf(0.025) < -0.5 and rho.ppf(0.975) > 0.6


def check_moving_the_origin(formulas, moved, Omega, jacobian, stretch):
    """The moved pair has the printed covariance matrix, and the prior is unchanged."""
    a, b = sp.symbols("a b")
    shift = sp.Matrix([a + b * x0, b]).jacobian([a, b])
    where = {"M": shift, r"\Omega": Omega}
    formulas.confirm("eq-20-moved", (r"\Omega'", "=", moved), ("M", "=", shift), where=where)
    assert jacobian == 1
    assert stretch == 1


def check_the_two_models_at_a_distant_origin(sleep, fit):
    """Far from the data the independent model's interval nearly halves, and ours does not move."""
    dated = sleep.assign(Days=sleep.Days + 12_000)
    limits = fit.coefficients["Days"].interval(0.95)
    correlated = eb.fit("Reaction ~ Days + (Days|Subject)", dated)
    assert np.allclose(correlated.coefficients["Days"].interval(0.95), limits, atol=2e-3)
    assert correlated.correlations[CORRELATION].median() < -0.999
    shifted = sleep.assign(Days=sleep.Days + 27)
    independent = eb.fit("Reaction ~ Days + (1|Subject) + (0 + Days|Subject)", shifted)
    assert 0.45 < np.ptp(independent.coefficients["Days"].interval(0.95)) / np.ptp(limits) < 0.6


def check_the_usual_fit(usual_fit):
    """Pooling the mean squares finds the restricted likelihood's maximum, on the boundary too."""
    errors = np.array([[0.6, -0.2], [-0.2, 0.1]])
    sums = np.array([[9, 1.6], [1.6, 1.4]])

    def deviance(values):
        root = np.array([[values[0], 0], values[1:3]])
        variance = np.exp(values[3])
        omega = root @ root.T + variance * errors
        of_pairs = 7 * np.log(np.linalg.det(omega)) + np.trace(np.linalg.solve(omega, sums))
        return of_pairs + 24 * np.log(variance) + 24 / variance

    best = optimize.minimize(deviance, [1, 0.1, 0.1, 0]).x
    root = np.array([[best[0], 0], best[1:3]])
    estimate, variance, singular = usual_fit(sums, 24, 8, 24, errors)
    assert singular
    assert np.allclose(estimate, root @ root.T, atol=1e-4)
    assert np.isclose(variance, np.exp(best[3]), atol=1e-4)


def check_the_small_studies(studies):
    """Singular fits are common, the usual interval is short with six people, and ours cover."""
    assert studies.loc["usual fit is singular"].between(0.18, 0.45).all()
    assert studies.loc["usual interval: mean slope", "six people"] < 0.925
    assert (studies.filter(like="posterior", axis=0) > 0.93).all(axis=None)


def check_the_covariance_of_unequal_data(formulas):
    """The covariance matrix of two people on different days is linear in the three ratios."""
    theta1, theta2, theta3 = sp.symbols("theta1:4")
    ratios = sp.Matrix([[theta1, theta3], [theta3, theta2]])
    designs = [DESIGN[:2, :], DESIGN[1:, :]]
    V = sp.eye(5) + sp.diag(*(design @ ratios @ design.T for design in designs))
    Z1, Z2 = (sp.diag(*(design[:, column] for design in designs)) for column in (0, 1))
    where = {"I": sp.eye(5), "G_1": Z1 @ Z1.T, "G_2": Z2 @ Z2.T, "G_3": Z1 @ Z2.T + Z2 @ Z1.T}
    formulas.confirm("eq-20-covariance", ("V", "=", V), where=where)


def check_the_weighted_points(formulas, u, log_jacobian, weights, rhos, ratios, dropouts):
    """The Jacobian is that of the three coordinates, and the points agree with the library."""
    formulas.exempt("eq-20-weights", "a definition")
    u1, u2, u3 = coordinates = sp.symbols("u1:4")
    thetas = sp.Matrix([sp.exp(u1), sp.exp(u2), sp.tanh(u3) * sp.exp((u1 + u2) / 2)])
    jacobian = sp.lambdify(coordinates, thetas.jacobian(coordinates).det())
    assert np.allclose(jacobian(*u[:5].T), (ratios.prod(axis=1) ** 1.5 * (1 - rhos**2))[:5])
    assert np.allclose(np.log(jacobian(*u[:5].T)), log_jacobian[:5])
    rho = dropouts.correlations[CORRELATION]
    assert abs(np.average(rhos, weights=weights) - rho.mean()) < 0.005
    for values, term in zip(ratios.T, ["Subject", "Days|Subject"], strict=True):
        below = np.average(values < dropouts.ratios[term].median(), weights=weights)
        assert abs(below - 0.5) < 0.015


def check_the_two_hands(hands, gap, as_if_separate):
    """The difference has the spread of a bootstrap, about a quarter of that for two samples."""
    rng = np.random.default_rng(0)
    resampled = rng.choice(hands.to_numpy(), (500, len(hands)))
    gaps = [np.subtract(*np.corrcoef(sample.T)[0, 1:]) for sample in resampled]
    assert 0.75 < gap.std() / np.std(gaps) < 1.3
    low, high = np.quantile(gap, [0.025, 0.975])
    assert -0.05 < low < 0 < high < 0.06
    assert 3.5 < np.ptp(as_if_separate.interval(0.95)) / (high - low) < 5.5


def errors_for(days):
    design = np.vander(np.array(days, dtype=float), 2, increasing=True)
    return np.linalg.inv(design.T @ design)


def check_solution_of_the_warm_up(correlation_in):
    """Taking the errors away raises the correlation from 0.12 to a half."""
    fitted = np.array([[15, 1], [1, 5]])
    effects = fitted - 10 * errors_for(range(5))
    assert np.allclose(effects, [[9, 3], [3, 4]])
    assert round(correlation_in(fitted), 2) == 0.12


def check_solution_for_two_days(correlation_in):
    """Two residual variances leave two covariance matrices, with correlations of 0 and 0.35."""
    fitted = np.array([[6, -1], [-1, 6]])
    assert np.allclose(fitted - errors_for([0, 1]), [[5, 0], [0, 4]])
    assert round(correlation_in(fitted - 2 * errors_for([0, 1])), 2) == 0.35


def check_solution_for_the_school(correlation_in):
    """Equal true slopes can give the fitted pairs a correlation of -0.45."""
    errors = errors_for(range(3))
    assert round(correlation_in(errors), 2) == -0.77
    assert round(correlation_in(errors + np.diag([2 * errors[0, 0], 0])), 2) == -0.45
