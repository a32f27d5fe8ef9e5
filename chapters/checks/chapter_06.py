"""The checks of Chapter 6."""

import numpy as np
import sympy as sp
from scipy import stats

import exactbayes as eb
from exactbayes_tools.publishing.checks import law, proportional

phi, m, n, nu, S, Sx, Sy, s, c = sp.symbols("phi m n nu S S_x S_y s c", positive=True)
nu_x, nu_y, Tx, Ty, theta = sp.symbols("nu_x nu_y T_x T_y theta", positive=True)
lam, mu, xbar, ybar, delta, T, U = sp.symbols("lambda mu xbar ybar delta T U", real=True)


def is_inverse_chi_squared(density, squares, freedom):
    """Say whether a density of phi is that of `squares` over a chi-squared variable."""
    return proportional(density, phi ** (-freedom / 2 - 1) * sp.exp(-squares / (2 * phi)), phi)


def check_the_chicks(x, y):
    """There are twelve and ten chicks, and casein doubles their weight."""
    assert (len(x), len(y)) == (12, 10)
    assert 1.9 < x.mean() / y.mean() < 2.1


def check_the_joint_posterior(formulas, joint, eps):
    """The squares about the true mean split into those about the average and one more."""
    xs = list(sp.symbols("x1:4"))
    average = sum(xs) / 3
    scatter = sum((x - average) ** 2 for x in xs)
    squares = sum((x - lam) ** 2 for x in xs)
    formulas.confirm(
        "eq-6-joint",
        (r"p(\lambda, \phi \mid x)", "∝", joint.subs({m: 3, Sx: scatter, eps: lam - average})),
        ("Q", "=", squares, "=", squares),
        where={"x_i": xs, "m": 3, r"\bar x": average, "S_x": scatter, "Q": squares},
        up_to=[phi, lam],
    )


def check_the_variance(formulas, of_phi, y):
    """The variance is inverse chi-squared, and could easily be twice its estimate."""
    formulas.confirm(r"p(\phi \mid x)", (r"p(\phi \mid x)", "∝", of_phi, "∝", of_phi), up_to=[phi])
    formulas.confirm(
        "eq-6-inverse-chi-squared",
        (r"p(\phi)", "∝", of_phi),
        where={"S": Sx, r"\nu": m - 1},
        up_to=[phi],
    )
    assert is_inverse_chi_squared(of_phi, Sx, m - 1)
    assert 0.1 < stats.chi2(len(y) - 1).cdf((len(y) - 1) / 2) < 0.15


def check_the_gamma_integral(formulas):
    """Substituting u = A/φ gives the gamma function."""
    A, k, u = sp.symbols("A k u", positive=True)
    before = phi ** (-k - 1) * sp.exp(-A / phi)
    after = before.subs(phi, A / u) * abs((A / u).diff(u))
    value = sp.integrate(sp.powsimp(sp.expand(after)), (u, 0, sp.oo))
    formulas.confirm(
        "eq-6-gamma-integral",
        (sp.Integral(before, (phi, 0, sp.oo)), "=", sp.Integral(after, (u, 0, sp.oo)), "=", value),
    )


def check_the_steps_to_t(formulas, both, of_eps, of_t, inverse_chi_squared, eps, t):
    """Averaging a normal over an inverse chi-squared variance gives Student's t."""
    assert is_inverse_chi_squared(inverse_chi_squared, S, nu)
    (decay,) = both.atoms(sp.exp)
    A = sp.expand(-phi * decay.exp)
    formulas.confirm(
        r"p(\varepsilon, \phi)",
        (r"p(\varepsilon, \phi)", "∝", both, "=", both),
        ("A", "=", A),
        where={"A": A},
        up_to=[eps, phi],
    )
    in_s = of_eps.subs(S, nu * s**2)
    formulas.confirm(
        r"p(\varepsilon)",
        (r"p(\varepsilon)", "∝", in_s, "∝", in_s),
        where={"S": nu * s**2},
        up_to=[eps],
    )
    formulas.confirm("eq-6-student", ("p(t)", "∝", of_t), up_to=[t])


def check_the_t_rule(formulas, eps):
    """The rule states those steps, and one sample has c = 1/m."""
    pivot = eps / (s * sp.sqrt(c))
    formulas.confirm(
        "eq-6-t-rule",
        (r"\varepsilon \mid \phi", "~", law("N", 0, c * phi)),
        (phi, "~", S / law("chi2", nu)),
        (pivot, "~", law("t", nu)),
        (s**2, "=", S / nu),
    )
    one_sample = pivot.subs({eps: lam - xbar, s: sp.Symbol("s_x"), c: 1 / m})
    formulas.confirm("eq-6-one-mean", (one_sample, "~", law("t", m - 1)))
    assert round(stats.t(8).ppf(0.975), 2) == 2.31


def check_the_pairs(heights, as_pairs, as_two):
    """The paired interval is the paired t-test's, is the shorter, and takes in zero."""
    low, high = as_pairs.interval(0.95)
    assert np.allclose([low, high], stats.ttest_rel(*heights).confidence_interval(0.95))
    assert as_pairs.std() < 0.85 * as_two.std()
    assert -1 < low < 0 < high < 1


def check_a_known_ratio(formulas, joint, from_y, of_pooled_phi, kappa, eps, eta):
    """With a known ratio of variances, both conditions of the t rule hold."""
    squares = Sx + kappa * Sy
    freedom = m + n - 2
    assert is_inverse_chi_squared(of_pooled_phi, squares, freedom)
    errors = {eps: lam - xbar, eta: mu - ybar}
    log_density = sp.expand_log(sp.log(joint * from_y), force=True)
    Q = -2 * log_density.subs(phi, 1).subs(errors)
    formulas.confirm(
        r"p(\lambda, \mu, \phi",
        (r"p(\lambda, \mu, \phi \mid x, y)", "∝", (joint * from_y).subs(errors)),
        ("Q", "=", Q),
        where={"Q": Q},
        up_to=[phi, lam, mu],
    )
    variance = -1 / log_density.diff(eps, 2) - 1 / log_density.diff(eta, 2)
    formulas.confirm(
        "eq-6-pooled",
        (phi, "~", squares / law("chi2", freedom)),
        (s**2, "=", squares / freedom),
        ((delta - xbar + ybar) / (s * sp.sqrt(variance / phi)), "~", law("t", freedom)),
    )


def check_the_pooled_interval(pooled, by_hand, x, y):
    """The library's pooled interval is ours, and the two-sample t-test's."""
    assert np.allclose(pooled.interval(0.95), by_hand.interval(0.95))
    assert np.allclose(pooled.interval(0.95), stats.ttest_ind(x, y).confidence_interval(0.95))


def check_the_conjugate_update(formulas, inverse_chi_squared, squares, left_over, lam0, lam1, m0):
    """Completing the square leaves a surprise term, which joins the sum of squares."""
    formulas.exempt("eq-6-conjugate-prior", "a definition")
    m1 = squares.diff(lam, 2) / 2
    names = {"m_1": m1, r"\lambda_1": lam1, "D_x": left_over}
    formulas.confirm(r"m_0(\lambda", (squares, "=", squares, "=", squares), where=names)
    formulas.confirm("D_x", ("D_x", "=", left_over, "=", left_over), where=names)

    n0, mu0, nu0, S0 = sp.symbols("n_0 mu_0 nu_0 S_0", positive=True)
    for_y = {m0: n0, m: n, lam0: mu0, xbar: ybar, Sx: Sy}
    # Each mean's normal curve has been integrated out.
    from_x = phi ** (-m / 2) * sp.exp(-(Sx + left_over) / (2 * phi))
    posterior = inverse_chi_squared.subs({S: S0, nu: nu0}) * from_x * from_x.subs(for_y)
    S1 = S0 + Sx + Sy + left_over + left_over.subs(for_y)
    nu1 = nu0 + m + n
    assert is_inverse_chi_squared(posterior, S1, nu1)
    formulas.confirm(
        "eq-6-update",
        ("m_1", "=", m1),
        (r"\lambda_1", "=", lam1),
        ("D_x", "=", left_over),
        ("S_1", "=", S1),
        (r"\nu_1", "=", nu1),
        where=names | {"D_y": left_over.subs(for_y)},
    )


def check_updating_in_two_steps(S1, nu1, df, s2):
    """Updating in two steps comes to the same as taking all the chicks at once."""
    assert nu1 == df
    assert np.isclose(S1, df * s2)


def check_behrens_fisher(formulas):
    """The standardised difference is a combination of two t variables, by an angle."""
    sx, sy = sp.symbols("s_x s_y", positive=True)
    ex = sx / sp.sqrt(m)
    ey = sy / sp.sqrt(n)
    difference = (xbar + ex * Tx) - (ybar + ey * Ty)
    error = difference - (xbar - ybar)
    standardised = error / sp.sqrt(ex**2 + ey**2)
    names = {r"\delta": difference, r"\theta": sp.atan(ex / ey), "e_x": ex, "e_y": ey}
    formulas.confirm(r"\delta -", (error, "=", error), where=names)
    formulas.confirm(
        "eq-6-behrens-fisher",
        ("T", "=", standardised, "=", standardised),
        (ex / ey, "=", ex / ey),
        where=names,
    )


def check_the_rotation(formulas, densities):
    """The rotation has unit Jacobian, and the integral is the library's density."""
    rotation = sp.Matrix([[sp.sin(theta), -sp.cos(theta)], [sp.cos(theta), sp.sin(theta)]])
    old = sp.simplify(rotation.inv() * sp.Matrix([T, U]))
    assert sp.simplify(old.jacobian([T, U]).det()) == 1
    formulas.confirm("eq-6-rotation", (Tx, "=", old[0]), (Ty, "=", old[1]))
    density = sp.Integral(law("pnux", Tx) * law("pnuy", Ty), (U, -sp.oo, sp.oo))
    formulas.confirm("eq-6-density", ("p(T)", "=", density))
    assert all(np.isclose(row["ours"], row["library"]) for row in densities.values())


def check_welch(formulas, welch, rows, x, y, df_x, df_y, angle):
    """Welch's interval and degrees of freedom are SciPy's, and pooling happens to do well."""
    test = stats.ttest_ind(x, y, equal_var=False)
    assert np.allclose(welch.interval(0.95), test.confidence_interval(0.95))
    reciprocal = sp.sin(theta) ** 4 / nu_x + sp.cos(theta) ** 4 / nu_y
    assert np.isclose(1 / test.df, float(reciprocal.subs({nu_x: df_x, nu_y: df_y, theta: angle})))
    formulas.confirm("eq-6-welch", (1 / sp.Symbol("nu_W"), "=", reciprocal))
    assert reciprocal.subs({nu_x: 5, nu_y: 5, theta: sp.pi / 4}) == sp.Rational(1, 10)
    assert abs(rows["pooled"]["holds"] - 0.95) < 0.005


def moment_of_the_variance(order):
    """Return a moment of the variance over which a normal is averaged to give t."""
    # This is the gamma integral, with k lowered by the order.
    half = nu / 2
    return sp.gammasimp(half**order * sp.gamma(half - order) / sp.gamma(half))


T_VARIANCE = moment_of_the_variance(1)
T_CUMULANT = sp.factor(3 * moment_of_the_variance(2) - 3 * T_VARIANCE**2)
V_X = sp.sin(theta) ** 2 * T_VARIANCE.subs(nu, nu_x)
V_Y = sp.cos(theta) ** 2 * T_VARIANCE.subs(nu, nu_y)
F_1 = V_X + V_Y
F_2 = (
    sp.sin(theta) ** 4 * T_CUMULANT.subs(nu, nu_x) + sp.cos(theta) ** 4 * T_CUMULANT.subs(nu, nu_y)
) / 6


def patils_constants(variance, sixth_of_cumulant):
    """Return the a² and b for which a stretched t has this variance and cumulant."""
    a2, b, f1, f2 = sp.symbols("a2 b f_1 f_2", positive=True)
    equations = [a2 * T_VARIANCE.subs(nu, b) - f1, a2**2 * T_CUMULANT.subs(nu, b) - 6 * f2]
    (matched,) = sp.solve(equations, [a2, b], dict=True)
    moments = {f1: variance, f2: sixth_of_cumulant}
    return matched[a2].subs(moments), matched[b].subs(moments)


def check_the_moments(formulas):
    """The variances and fourth cumulants of the two t variables add."""
    assert np.isclose(float(T_VARIANCE.subs(nu, 9)), stats.t(9).var())
    assert np.isclose(float((T_CUMULANT / T_VARIANCE**2).subs(nu, 9)), stats.t(9).stats("k"))
    formulas.confirm(
        r"\mathrm{E}\,\phi",
        (r"\mathrm{E}\,\phi", "=", T_VARIANCE),
        (r"\mathrm{E}\,\phi^2", "=", moment_of_the_variance(2)),
    )
    formulas.confirm("3v", (T_CUMULANT, "=", T_CUMULANT), where={"v": T_VARIANCE})
    formulas.confirm(
        "eq-6-moments",
        ("v_x", "=", V_X),
        ("v_y", "=", V_Y),
        ("f_1", "=", F_1),
        ("f_2", "=", F_2),
        where={"v_x": V_X, "v_y": V_Y},
        ranges={"nu_x": (6, 12), "nu_y": (13, 20)},
    )


def check_patils_constants(formulas):
    """Matching two moments gives a and b, and with equal sizes b runs from m - 1 to 2m - 6."""
    a, f1, f2 = sp.symbols("a f_1 f_2", positive=True)
    a2, b = patils_constants(f1, f2)
    formulas.confirm(
        "eq-6-patil", (T / a, "~", law("t", b)), ("b", "=", b), (a**2, "=", a2), where={"b": b}
    )
    excess = (b - 4).subs({f1: F_1, f2: F_2}).subs({nu_x: m - 1, nu_y: m - 1})
    formulas.confirm("eq-6-equal-sizes", (b - 4, "=", excess, "=", excess, "=", excess))
    assert sp.cancel(excess.subs(theta, 0) + 4) == m - 1
    assert sp.cancel(excess.subs(theta, sp.pi / 4) + 4) == 2 * m - 6


def check_patil_for_the_chicks(patil, a, f1, f2, x, y, df_x, df_y, angle):
    """The calculator's numbers are those of the formulas and the library, and a exceeds 1."""
    assert np.allclose(patil.interval(0.95), eb.compare_means(x, y, method="patil").interval(0.95))
    chicks = {nu_x: df_x, nu_y: df_y, theta: angle}
    assert np.allclose([f1, f2], [float(F_1.subs(chicks)), float(F_2.subs(chicks))])
    assert a > 1


def check_the_survey(survey):
    """Patil's interval holds 95.0% to 95.3%; Welch's holds less, and as little as 92%."""
    for held in survey.values():
        assert np.allclose(held[:, 0], 95.17, atol=0.18)
        assert held[:, 1].max() < 95
    assert round(survey[6, 6].min()) == 92
    assert survey[30, 30].min() > 94.5


def check_the_answer(low, high):
    """Casein adds between 114 and 213 grams."""
    assert np.allclose([low, high], [114.254052, 212.512615])


def check_solution_four_weighings(formulas, of_eps, eps):
    """Four weighings give a t with three degrees of freedom, and 195.9 to 204.1 grams."""
    t = (lam - 200) / sp.sqrt(sp.Rational(20, 3) / 4)
    density = of_eps.subs({S: 20, nu: 3, c: sp.Rational(1, 4), eps: lam - 200})
    formulas.confirm(
        r"p(\lambda \mid x)",
        (r"p(\lambda \mid x)", "∝", density, "∝", density),
        ("t", "=", t),
        where={"t": t},
        up_to=[lam],
    )
    interval = stats.ttest_1samp([197, 199, 201, 203], 0).confidence_interval()
    assert np.allclose(interval, [195.9, 204.1], atol=0.05)
    assert np.allclose(stats.t([3, 4]).ppf(0.975), [3.18, 2.78], atol=0.005)


def check_solution_one_variance_known(formulas, vy_over_vx):
    """A normal second term keeps its variance and loses its cumulant."""
    v_y = sp.limit(V_Y, nu_y, sp.oo)
    _, b = patils_constants(V_X + v_y, sp.limit(F_2, nu_y, sp.oo))
    formulas.confirm(
        "b = 4",
        ("b", "=", b),
        (v_y / V_X, "=", vy_over_vx),
        where={"v_x": V_X, "v_y": v_y},
        ranges={"nu_x": (6, 12)},
    )


def check_solution_two_samples_of_two(reach):
    """The closed form gives the library's interval."""
    standard_error = np.sqrt(2)
    assert np.isclose(eb.compare_means([-1, 1], [-1, 1]).ppf(0.975) / standard_error, reach)


def check_solution_pooling(rows):
    """Pooling is far too short when the small sample varies more, and too long when less."""
    assert rows["sd 3 and 1"]["relative length"] < 0.5
    assert rows["sd 1 and 3"]["relative length"] > 1.5


def check_solution_pairs(paired, unpaired):
    """The paired posterior is the narrower."""
    assert paired.std() < unpaired.std()
