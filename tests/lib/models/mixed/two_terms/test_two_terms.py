"""Reference values, what must not matter to a fit, and what is refused."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import exactbayes as eb

LEVELS = [0.025, 0.5, 0.975]
PASTES, PENICILLIN, SLEEP = map(eb.load, ("pastes", "penicillin", "sleepstudy"))
FORMULAS = ["y ~ x + (1|a) + (1|b)", "y ~ x + (1|b/a)", "y ~ x + (1|a) + (0 + x|a)"]


def random_table(seed, rows=60, levels=(7, 4)):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(k, size=rows) for k in levels)
    x = rng.normal(size=rows)
    y = x + rng.normal(size=levels[0])[a] + rng.normal(size=levels[1])[b] + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "a": a, "b": b})


def assert_same(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert (np.abs(found - expected) < 1e-6 * np.ptp(expected, axis=1, keepdims=True)).all()


def test_values_found_by_plain_quadrature():
    pastes = eb.fit("strength ~ (1|batch/cask)", PASTES).shares
    penicillin = eb.fit("diameter ~ (1|plate) + (1|sample)", PENICILLIN).shares
    sleep = eb.fit("Reaction ~ Days + (1|Subject) + (0 + Days|Subject)", SLEEP)
    for posterior, expected in [
        (pastes["batch"], [0.0128, 0.2204, 0.6190]),
        (pastes["batch:cask"], [0.3414, 0.7137, 0.9272]),
        (penicillin["plate"], [0.0287, 0.1376, 0.3462]),
        (penicillin["sample"], [0.5492, 0.8024, 0.9570]),
        (sleep.ratios["Days|Subject"], [0.0249, 0.0572, 0.1390]),
    ]:
        assert posterior.ppf(LEVELS) == pytest.approx(expected, abs=1e-4)
    assert sleep.coefficients["Days"].ppf(LEVELS) == pytest.approx(
        [7.184, 10.467, 13.751], abs=5e-4
    )
    assert "Days|Subject ratio" in repr(sleep) and "share" not in repr(sleep)
    assert "Where Days = 1" in repr(sleep.shares)


@pytest.mark.parametrize("origin", [-20, 30])
def test_a_far_origin_is_reported_with_its_remedy(origin):
    table = SLEEP.assign(age=SLEEP.Days - origin)
    far = eb.fit("Reaction ~ age + (1|Subject) + (0 + age|Subject)", table)
    centred = eb.fit("Reaction ~ age + (1|Subject) + (0 + center(age)|Subject)", table)
    assert far.coefficients["age"].std() < 0.6 * centred.coefficients["age"].std()
    for shown in (repr(far), far._repr_html_(), repr(far.coefficients["age"])):
        assert "age = 0, far from the data" in shown and "Fit (age|Subject)" in shown
    assert not centred.about.notes


@pytest.mark.parametrize("origin", [-1, 0, 9])
def test_an_origin_in_or_beside_the_data_draws_no_warning(origin):
    table = SLEEP.assign(x=SLEEP.Days - origin)
    assert not eb.fit("Reaction ~ x + (1|Subject) + (0 + x|Subject)", table).about.notes


def test_nesting_is_found_from_the_labels_too():
    expected = eb.fit("strength ~ (1|batch/cask)", PASTES).summary()
    found = eb.fit("strength ~ (1|sample) + (1|batch)", PASTES, prior="restricted").summary()
    assert_same(found.iloc[[0, 2, 1, 3, 5, 4, 6]], expected)


@pytest.mark.parametrize("seed", range(3))
def test_order_labels_and_units_do_not_matter(seed):
    table, formula = random_table(seed), FORMULAS[seed]
    fit = eb.fit(formula, table)
    other = table.sample(frac=1, random_state=seed).assign(
        y=lambda t: 1e-80 * (t.y + 1e5 + 7 * t.x), a=lambda t: (-t.a).astype(str)
    )
    moved = eb.fit(formula, other)
    assert_same(moved.ratios.summary(), fit.ratios.summary())
    assert_same(moved.variances.summary() * 1e160, fit.variances.summary())
    assert_same(moved.coefficients.summary() * 1e80 - np.c_[[1e5, 7]], fit.coefficients.summary())
    assert moved.residuals.sort_index().to_numpy() * 1e80 == pytest.approx(fit.residuals, abs=1e-7)


def test_a_slopes_ratio_follows_the_unit_of_its_variable():
    table = random_table(4)
    fit, finer = (eb.fit(FORMULAS[2], table.assign(x=table.x * unit)) for unit in (1, 1e9))
    assert_same(finer.ratios.summary() * np.c_[[1, 1e18]], fit.ratios.summary())


def test_terms_with_equally_many_levels_can_be_swapped():
    table = random_table(5, levels=(5, 5))
    one, other = eb.fit(FORMULAS[0], table), eb.fit("y ~ x + (1|b) + (1|a)", table)
    assert_same(other.summary().loc[one.summary().index], one.summary())
    assert_same(other.effects["a"].summary(), one.effects["a"].summary())


def test_nesting_can_be_owed_to_the_fixed_effects():
    table = random_table(10, levels=(6, 4))
    table["b"] = table.a.clip(upper=3)
    table["y"] += 300 * np.sin(table.b)
    # Levels 4 and 5 of a are fixed, and level 0 is merged with 1: so a is coarser than b.
    table = table.assign(u=table.a == 4, v=table.a == 5, a=table.a.clip(lower=1))
    fit, other = (
        eb.fit(f"y ~ u + v + {terms}", table) for terms in ("(1|a) + (1|b)", "(1|b) + (1|a)")
    )
    nested = eb.fit("y ~ u + v + (1|a) + (1|b)", table.assign(a=table.a.clip(upper=3)))
    assert_same(fit.variances.summary(), nested.variances.summary())
    assert_same(other.variances.summary().iloc[[1, 0, 2]], nested.variances.summary())


def test_a_result_survives_pickling_and_its_data_changing():
    table = random_table(6)
    fit, expected = eb.fit(FORMULAS[2], table), eb.fit(FORMULAS[2], table.copy())
    table.loc[:, ["x", "y"]] = 0.0
    for _ in range(2):
        fit = pickle.loads(pickle.dumps(fit))
        assert fit.summary().equals(expected.summary())
        assert fit.effects["x|a"].summary().equals(expected.effects["x|a"].summary())
        assert fit.fitted.equals(expected.fitted)
    assert fit.draws(5, rng=1).equals(expected.draws(5, rng=1))


@pytest.mark.filterwarnings("error")
def test_a_tail_beyond_the_plane_is_zero_and_its_log_and_quantile_are_refused():
    fit = eb.fit("diameter ~ (1|plate) + (1|sample)", PENICILLIN)
    share, axis = fit.shares["sample"], np.linspace(0, 1, 101)
    below = share.cdf(axis)
    assert below[1] == 0
    assert below[30:] + share.sf(axis[30:]) == pytest.approx(1, abs=1e-9)
    for far, x in ((share.transform(np.sqrt), 0.001), (fit.line({"plate": ["a", "b"]}), -1e5)):
        assert np.all(far.cdf(x) == 0)
    for refused, value in ((share.logcdf, 0.001), (share.ppf, 1e-12), (share.ppf, 1 - 1e-12)):
        with pytest.raises(ValueError, match="under 1e-9"):
            refused(value)
    assert (share.cdf(0), share.sf(0.001), share.logsf(0.001)) == pytest.approx((0, 1, 0))
    assert share.expect(lb=0.001) == pytest.approx(share.mean())


def test_expectations_need_no_such_tail():
    fit = eb.fit("strength ~ (1|batch/cask)", PASTES)
    variance, effect = fit.variances["batch"], fit.effects["batch"]["A"]
    assert variance.transform(np.sqrt).moment(2) == pytest.approx(variance.mean(), rel=1e-6)
    assert effect.moment(2) == pytest.approx(effect.var() + effect.mean() ** 2, rel=1e-6)
    odds = fit.shares["residual"].transform(lambda share: 1 / share - 1)
    assert odds.mean() == pytest.approx(sum(r.mean() for r in fit.ratios.values()), rel=1e-6)


def test_nested_memory_is_in_proportion_to_the_rows():
    table = random_table(7, 30_000, (3, 4000))
    tracemalloc.start()
    eb.fit(FORMULAS[1], table).shares["b"].median()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6, "A matrix of the outer levels alone would take 128 MB"


TABLE = random_table(8).assign(
    same=lambda t: "g" + t.a.astype(str),
    one="all",
    row=range(60),
    level=lambda t: t.a * 1.5 + 1,
    year=lambda t: 2000 + t.x,
    exact=lambda t: t.a**0.5 + 0.1 * t.b**2 + t.x / 3,
    zero=0.0,
)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (1|a) + (1|same)", "a and same cannot be told apart.*Keep one"),
        ("y ~ (1|a/same)", "cannot be told apart.*same groups"),
        ("y ~ (1|a) + (0 + level|a)", "cannot be told apart.*changes within a group"),
        ("y ~ year + (1|a) + (0 + year|a)", r"far from zero.*Fit \(year\|a\)"),
        ("y ~ C(b) + (1|a) + (1|b)", "b is confounded with the fixed effects.*Drop"),
        ("y ~ same + (1|a/b)", "a is confounded"),
        ("y ~ same:x + (1|a) + (0 + x|a)", r"x\|a is confounded"),
        ("y ~ (1|a) + (0 + zero|a)", "zero in every row"),
        ("y ~ (1|a) + (1|one)", "one has one level"),
        ("y ~ (1|a/row)", "no residual variation.*Drop the term for a:row"),
        ("exact ~ x + (1|a) + (1|b)", "no residual variation beyond rounding"),
        ("zero ~ (1|a) + (1|b)", "no residual variation beyond rounding"),
        ("y ~ (1|a) + (1|a)", "a and a cannot be told apart"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(formula, TABLE)


def test_kangs_priors_are_for_one_term():
    with pytest.raises(ValueError, match="only prior is 'restricted'"):
        eb.fit(FORMULAS[0], TABLE, prior="jeffreys")


def test_too_many_crossed_levels_are_refused():
    with pytest.raises(ValueError, match=r"at most 2,000\. Fit a random sample"):
        eb.fit(FORMULAS[0], random_table(9, 30_000, (2001, 2500)))


def test_too_many_coefficients_are_refused():
    table = random_table(9, 1000).assign(c=np.arange(1000) % 101)
    with pytest.raises(ValueError, match=r"101 coefficients .* limits are 100 coef"):
        eb.fit("y ~ C(c) + (1|a) + (1|b)", table)
