"""Regression under a conjugate prior, and under an earlier fit."""

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exactbayes as eb
from exactbayes import ConjugatePrior

CARS, MOTORS = eb.load("cars"), eb.load("mtcars").drop(columns="model")
LEVELS = [0.025, 0.5, 0.975]


def by_normal_equations(gram, n, precision, mean, df, variance):
    """Quantiles of each coefficient and of the variance, from the products of X and y."""
    with mp.workdps(60):
        gram, prior, mean = (mp.matrix(np.asarray(m).tolist()) for m in (gram, precision, mean))
        p = len(mean)
        inverse, right = (gram[:p, :p] + prior) ** -1, gram[:p, p] + prior * mean
        centre = inverse * right
        squares = df * variance + gram[p, p] + (mean.T * prior * mean - right.T * centre)[0]
        df += n - p + np.linalg.matrix_rank(precision)
        scales = [float(mp.sqrt(squares / df * inverse[j, j])) for j in range(p)]
    laws = [stats.t(df, float(c), s) for c, s in zip(centre, scales, strict=True)]
    return np.array([d.ppf(LEVELS) for d in [*laws, stats.invgamma(df / 2, 0, float(squares / 2))]])


def quantiles(fit):
    return np.array([each.ppf(LEVELS) for each in [*fit.coefficients.values(), fit.variance]])


def assert_close(found, expected):
    assert (1e-8 * np.ptp(expected, axis=1) >= np.abs(found - expected).T).all()


@pytest.mark.parametrize(
    ("n", "slopes", "kind", "df"),
    [
        (2, 1, "ridge", 0),
        (1, 3, "full", 0),
        (1, 2, "ridge", 0.5),
        (5, 12, "ridge", 0),
        (9, 4, "singular", 3),
        (40, 5, "weak", 0),
        (40, 3, "strong", 2),
    ],
)
def test_quantiles_against_mpmath(n, slopes, kind, df):
    rng, p = np.random.default_rng(n + slopes), slopes + 1
    X, y = 1000 + rng.integers(-9, 10, (n, slopes)), rng.integers(-99, 100, n)
    X[:, -1] = X[:, 0]
    roots = rng.integers(-3, 4, (p + 2 if kind == "full" else p - 2, p))
    penalty = {"ridge": 2.5, "weak": 1e-6, "strong": 1e10}.get(kind)
    matrix = roots.T @ roots if penalty is None else np.diag([0] + [penalty] * slopes)
    mean = rng.normal(size=p)
    prior = ConjugatePrior(penalty or matrix, mean, variance=40, df=df)
    rows = np.column_stack([np.ones(n, int), X, y])
    expected = by_normal_equations(rows.T @ rows, n, matrix, mean, df, 40)
    assert_close(quantiles(eb.regression(y, X, prior=prior)), expected)


def test_ten_million_earlier_rows():
    n, (sxx, sxy, syy) = 10**7, (3 * 10**7, 10**7, 2 * 10**7)
    earlier = eb.regression_from_stats(n, 100, -50, sxx, sxy, syy)
    new = np.array([[1, 90, -40], [1, 130, -45]])
    gram = n * np.outer([1, 100, -50], [1, 100, -50]) + new.T @ new
    gram[1:, 1:] += [[sxx, sxy], [sxy, syy]]
    found = eb.regression(new[:, 2], pd.Series(new[:, 1], name="named"), prior=earlier)
    assert_close(quantiles(found), by_normal_equations(gram, n + 2, np.zeros((2, 2)), [0, 0], 0, 1))


def test_each_way_of_giving_a_prior_is_the_same():
    matrix = pd.DataFrame([[9.0]], ["speed"], ["speed"])
    ways = [
        (9, 3),
        ({"speed": 9}, {"speed": 3}),
        ([0, 9], [7, 3]),
        (np.diag([0, 9]), 3),
        (matrix, 3),
    ]
    first, *rest = (eb.fit("dist ~ speed", CARS, prior=ConjugatePrior(*way)) for way in ways)
    for other in rest:
        assert_close(quantiles(other), quantiles(first))
    assert first.about.prior.startswith("conjugate, for 1 of 2 coefficients (mean 3, precision 9)")
    flat = eb.fit("dist ~ speed", CARS, prior=ConjugatePrior(0))
    assert_close(quantiles(flat), quantiles(eb.fit("dist ~ speed", CARS)))


@pytest.mark.parametrize("prior", [None, ConjugatePrior(0.3, variance=5, df=2)])
@pytest.mark.parametrize(
    "formula", ["mpg ~ wt + hp", "mpg ~ 0 + wt", "log(mpg) ~ C(cyl) * wt", "mpg ~ C(gear) + wt"]
)
def test_steps_equal_one_fit_though_a_batch_lacks_levels(formula, prior):
    fit = eb.fit(formula, MOTORS[:28], prior=prior)
    for batch in (MOTORS[28:31], MOTORS[31:]):
        fit = eb.fit(formula, batch, prior=fit)
    whole = eb.fit(formula, MOTORS, prior=prior)
    assert_close(quantiles(fit), quantiles(whole))
    assert fit.fitted.to_dict() == pytest.approx(whole.fitted[31:].to_dict())
    assert fit.about.rows_used == 1
    assert fit.df == whole.df


def test_later_rows_are_coded_as_the_earlier_were():
    formula = "dist ~ poly(speed, 2)"
    fit = eb.fit(formula, CARS[20:], prior=eb.fit(formula, CARS[:20]))
    found, expected = (each.predictive([5, 24]) for each in (fit, eb.fit(formula, CARS)))
    np.testing.assert_allclose(found.interval(0.9), expected.interval(0.9), rtol=1e-10)
    assert not found.about.notes
    earlier = eb.regression(MOTORS.mpg[:20], MOTORS[["wt", "hp"]][:20])
    turned = eb.regression(MOTORS.mpg[20:], MOTORS[["hp", "wt"]][20:], prior=earlier)
    assert_close(quantiles(turned), quantiles(eb.fit("mpg ~ wt + hp", MOTORS)))


def test_many_levels_take_either_prior():
    rng, formula = np.random.default_rng(1), "y ~ x + C(g)"
    table = pd.DataFrame({"g": np.arange(120) % 40, "x": rng.random(120), "y": rng.random(120)})
    steps = eb.fit(formula, table[90:], prior=eb.fit(formula, table[:90]))
    for fit in (steps, eb.fit(formula, table, prior=ConjugatePrior(0))):
        assert_close(quantiles(fit), quantiles(eb.fit(formula, table)))


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (ConjugatePrior(-1), "zero or more"),
        (ConjugatePrior({"weight": 1}), "no 'weight' to give a precision"),
        (ConjugatePrior([1, 1]), "one precision for each"),
        (ConjugatePrior({"wt": 1}, {"hp": 2}), "'hp' a mean but no precision"),
        (ConjugatePrior(1, variance=4), "both a variance and the df"),
        (ConjugatePrior(1, variance=0, df=2), "variance must be above 0"),
        (ConjugatePrior(np.ones((2, 3))), "a row and a column"),
        (ConjugatePrior(np.tri(3)), "symmetric"),
        (ConjugatePrior(1 - 2 * np.eye(3)), "negative eigenvalue"),
        (ConjugatePrior(np.nan), "missing"),
        (2.0, "a ConjugatePrior or an earlier Regression, not 2.0"),
        (eb.fit("mpg ~ wt", MOTORS[:9]), "just one has hp"),
        (eb.fit("mpg ~ 0 + wt + hp", MOTORS[:9]), "just one has the intercept"),
        (eb.fit("log(mpg) ~ wt + hp", MOTORS[:9]), r"is of log\(mpg\)"),
        (eb.fit("mpg ~ wt + hp", MOTORS), "count twice"),
        (eb.fit("mpg ~ wt + hp", MOTORS[:20]), "first 20 rows .* count twice"),
    ],
)
def test_a_prior_that_does_not_suit_is_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        eb.fit("mpg ~ wt + hp", MOTORS, prior=prior)


@pytest.mark.parametrize(
    ("formula", "rows", "prior", "message"),
    [
        ("mpg ~ 1", 32, ConjugatePrior(1), "this model has none"),
        ("mpg ~ wt + hp", 1, ConjugatePrior(1), "Too few rows"),
        ("mpg ~ wt + hp", 2, ConjugatePrior(0, variance=1, df=9), "Too few rows"),
        ("mpg ~ wt + I(2 * wt) + hp", 32, ConjugatePrior({"hp": 1}), "collinear"),
        ("mpg ~ wt + (1|cyl)", 32, ConjugatePrior(1), "no random term"),
        ("mpg ~ C(gear)", 32, eb.fit("mpg ~ C(gear)", MOTORS[:9]), "Fit all the rows together"),
        ("mpg ~ wt + (hp|cyl)", 32, eb.fit("mpg ~ wt", MOTORS[:9]), "no random term"),
        ("mpg ~ gear", 32, eb.fit("mpg ~ C(gear)", MOTORS[:9]), "a category in one fit"),
    ],
)
def test_what_a_prior_cannot_mend_is_refused(formula, rows, prior, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(formula, MOTORS[:rows], prior=prior)


def test_an_earlier_fit_must_have_the_same_response():
    table = MOTORS.assign(y=MOTORS.mpg, w=MOTORS.qsec)
    earlier = eb.fit("y ~ wt", table[:20])
    with pytest.raises(ValueError, match="is of y, so it is no prior for a fit of w"):
        eb.fit("w ~ wt", table[20:], prior=earlier)
    with pytest.raises(ValueError, match="is of y, so it is no prior for a fit of w"):
        eb.regression(table.w[20:], table.wt[20:], prior=earlier)
    unnamed = eb.regression(table.mpg[:20].to_numpy(), table.wt[:20])
    assert eb.fit("mpg ~ wt", table[20:], prior=unnamed).df == 30
    centred = "I(y - y.mean()) ~ wt"
    for batch in (table[20:], table[20:21]):
        with pytest.raises(ValueError, match="depends on other rows"):
            eb.fit(centred, batch, prior=eb.fit(centred, table[:20]))


def test_a_scaled_response_keeps_the_scale_of_the_earlier_fit():
    first = MOTORS[:20]
    fit = eb.fit("scale(mpg) ~ wt", MOTORS[20:], prior=eb.fit("scale(mpg) ~ wt", first))
    scaled = (MOTORS.mpg - first.mpg.mean()) / first.mpg.std()
    assert_close(quantiles(fit), quantiles(eb.regression(scaled, MOTORS.wt)))


def test_the_same_model_may_be_written_in_another_order():
    earlier = eb.fit("mpg ~ wt * C(am) + log(hp)", MOTORS[:20])
    fit = eb.fit("mpg ~ log( hp ) + factor(am) * wt", MOTORS[20:], prior=earlier)
    whole = eb.fit("mpg ~ wt * C(am) + log(hp)", MOTORS)
    assert_close(quantiles(fit), quantiles(whole))
    assert fit.line([100, 1, 3]).median() == pytest.approx(whole.line([3, 1, 100]).median())
