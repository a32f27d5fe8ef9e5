"""What must not matter to a fit by the general rule, what it shows, and what it refuses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import exactbayes as eb
from exactbayes._models.mixed.general import rule

SLEEP = eb.load("sleepstudy").sample(frac=0.6, random_state=1)
SLOPES = "Reaction ~ Days + (Days|Subject)"
FIT = eb.fit(SLOPES, SLEEP)


def random_table(seed, rows=60, levels=(7, 4)):
    rng = np.random.default_rng(seed)
    a, b = (rng.integers(k, size=rows) for k in levels)
    x, z = rng.normal(size=(2, rows))
    y = x + rng.normal(size=levels[0])[a] + rng.normal(size=levels[1])[b] + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "z": z, "a": a, "b": b})


@pytest.mark.parametrize(("origin", "unit"), [(2020, 1), (1.7e9, 86400), (4.5, -1e-6)])
def test_the_origin_and_unit_of_x_change_no_digit(origin, unit):
    table = SLEEP.assign(Days=origin + unit * SLEEP.Days).sample(frac=1, random_state=2)
    moved = eb.fit(SLOPES, table)
    levels = np.array([0.025, 0.5, 0.975])
    for found, expected, factor in [
        (moved.variances["Days|Subject"], FIT.variances["Days|Subject"], unit**2),
        (moved.variances["residual"], FIT.variances["residual"], 1),
        (moved.contrast({"Days": unit}), FIT.coefficients["Days"], 1),
        (moved.predictive({"Days": origin + 3 * unit}), FIT.predictive({"Days": 3}), 1),
    ]:
        assert found.ppf(levels) * factor == pytest.approx(expected.ppf(levels), rel=1e-6)
    assert moved.fitted.sort_index().to_numpy() == pytest.approx(FIT.fitted.sort_index(), rel=1e-7)
    assert not moved.about.notes
    assert -1 < moved.correlations["intercept, Days|Subject"].median() < 1


def test_the_same_data_give_the_same_digits_and_survive_pickling():
    again = pickle.loads(pickle.dumps(eb.fit(SLOPES, SLEEP)))
    assert again.summary().equals(FIT.summary())
    assert repr(pickle.loads(pickle.dumps(again))) == repr(FIT)


def test_the_table_begins_with_the_coefficients_and_hides_no_variance():
    assert list(FIT.summary().index) == [
        *("intercept", "Days", "Subject variance", "Days|Subject variance", "residual variance"),
        *("intercept, Days|Subject correlation", "Subject ratio", "Days|Subject ratio"),
    ]
    wide = random_table(1, 200).assign(c=np.arange(200) % 45)
    shown = repr(eb.fit("y ~ C(c) + (1|a)", wide))
    assert "c[39]" in shown and "between" in shown and "(5 more in summary())" in shown


def test_the_display_drops_the_digits_that_the_error_leaves_in_doubt():
    variance = FIT.variances["Subject"]
    shown = repr(variance).splitlines()[-1].split()[-4:-1]
    for text, value in zip(
        shown, [variance.median(), *variance.likelihood_interval()], strict=True
    ):
        place = 10.0 ** (len(text) - len(text.rstrip("0")))
        assert place > variance.accuracy / variance.pdf(value) / 2


def test_a_strong_effect_has_a_probability_but_no_logarithm():
    intercept = FIT.coefficients["intercept"]
    assert (intercept.cdf(0), intercept.sf(0)) == pytest.approx((0, 1), abs=1e-4)
    with pytest.raises(ValueError, match="under"):
        intercept.logcdf(0)


def test_a_category_has_an_effect_for_each_level_however_it_is_coded():
    table = eb.load("machines").query("Machine != 'C'")
    cells = eb.fit("score ~ Machine + (0 + Machine|Worker)", table)
    steps = eb.fit("score ~ Machine + (Machine|Worker)", table)
    assert list(cells.correlations) == ["Machine[A], Machine[B]|Worker"]
    expected = steps.variances["Worker"].interval(0.9)
    assert cells.variances["Machine[A]|Worker"].interval(0.9) == pytest.approx(expected, rel=1e-6)
    assert cells.terms().to_numpy() == pytest.approx(steps.terms().to_numpy(), rel=1e-6)


def test_a_log_spline_recovers_a_skewed_density_with_its_tails():
    law, t = stats.loggamma(1.5), np.linspace(-15, 4, 4000)
    spline, _ = rule.log_spline(t, law.logpdf(t))
    below = special.softmax(spline(t)).cumsum()
    assert below == pytest.approx(law.cdf(t + (t[1] - t[0]) / 2), abs=5e-5)
    assert np.diff(spline(np.array([-30.0, -29.0]))) == pytest.approx(1.5, rel=0.01)


def slopes_that_disagree(gap):
    rng, g = np.random.default_rng(1), np.arange(40).repeat(3)
    means, within, z = 3 * rng.normal(size=40), 0.24 * rng.normal(size=120), rng.normal(size=120)
    y = gap * within + rng.normal(size=120)
    return pd.DataFrame({"y": y, "x": means[g] + within, "z": z, "g": g})


@pytest.mark.parametrize("gap", [12, 30])
def test_of_two_peaks_the_one_that_holds_the_mass_is_found(gap):
    table = slopes_that_disagree(gap)
    found = eb.fit("y ~ x + z + (z|g)", table).coefficients["x"]
    expected = eb.fit("y ~ x + z + (z||g)", table).coefficients["x"]
    assert abs(found.median() - expected.median()) < 0.3 * expected.std()


def test_two_peaks_that_both_matter_are_refused():
    with pytest.raises(ValueError, match=r"two separate peaks.*group means"):
        eb.fit("y ~ x + z + (z|g)", slopes_that_disagree(20.5))


def test_a_rule_that_cannot_reach_its_tolerance_refuses(monkeypatch):
    monkeypatch.setattr(rule, "_MOST_POINTS", 2**11)
    with pytest.raises(ValueError, match="2,048 points leave an error of"):
        eb.fit("y ~ x + z + (x + z|a)", random_table(2))


TABLE = random_table(8).assign(
    same=lambda t: "g" + t.a.astype(str),
    two=lambda t: t.a % 2,
    row=range(60),
    pair=np.arange(60) // 2,
    exact=lambda t: t.a**0.5 + t.x * t.a,
    huge=lambda t: t.y + 3e6 * t.b**2,
    seven=7.0,
)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (x + z|a) + (1|b)", "4 variances and 3 correlations.*at most 6.*too narrow"),
        ("y ~ x + (x|two)", "improper.*at least 3 levels of two, and there are 2"),
        ("y ~ x + (1|a) + (1|b) + (1|same)", "a and same cannot be told apart.*sum of theirs"),
        ("y ~ x + (x|a) + (1|a)", "cannot be told apart.*given twice"),
        ("y ~ (two|a)", r"a and two\|a cannot be told apart.*changes within a group"),
        ("y ~ (seven|a)", "cannot be told apart"),
        ("y ~ same + (x|a)", "a is confounded with the fixed effects"),
        ("y ~ x + (x|pair)", r"no residual variation to spare.*x\|pair only if"),
        ("y ~ (1|a) + (1|b) + (1|row)", "Drop the term for row only if the residual may stand"),
        ("exact ~ x + (x|a)", "no residual variation beyond rounding"),
        ("seven ~ x + (x|a)", "no residual variation beyond rounding"),
        ("huge ~ (x|a) + (1|b)", "a million times"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(formula, TABLE)


def test_a_block_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"1 block of up to 1,000 effects\. A block may have 400"):
        eb.fit("y ~ (x|a) + (1|b)", random_table(9, 20_000, (300, 400)))
