"""What the linear models share: joint draws, matching by name, notes on a display, and pickling."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import exactbayes as eb

CARS = eb.load("cars").assign(z=np.arange(50.0) % 7, lot=pd.Categorical(np.arange(50) % 6))
FIT = eb.regression(CARS.dist, CARS[["speed", "z"]])
rng = np.random.default_rng(0)
WIDE = pd.DataFrame({"x": rng.normal(1e3, 1, 200), "pen": pd.Categorical(np.arange(200) % 40)})
WIDE = WIDE.assign(sex=rng.choice(["f", "m"], 200), y=WIDE.x + rng.normal(size=200))


def follows(draws, posterior):
    return stats.kstest(draws, posterior.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("fit", "weights"),
    [
        (FIT, {"intercept": 1, "speed": 15}),
        (eb.fit("y ~ x + pen", WIDE), {"intercept": 1, "x": 1e3, "pen[3]": 1, "pen[4]": -2}),
        (eb.anova(CARS.dist, CARS.lot), {0: 1, 3: -1}),
    ],
)
def test_draws_are_joint(fit, weights):
    draws = fit.draws(4000, rng=1)
    assert follows(sum(w * draws[name] for name, w in weights.items()), fit.contrast(weights))
    assert follows(draws["residual variance"], fit.variance)
    pd.testing.assert_frame_equal(fit.draws(3, rng=2), fit.draws(3, rng=2))
    with pytest.raises(ValueError, match="size must be"):
        fit.draws(2.5)


def test_a_coefficient_is_drawn_with_its_own_row_s_variance():
    fit = eb.regression([1, 3, 2, 6], [1, 2, 3, 4])
    draws = fit.draws(4000, rng=1)
    assert follows((draws.x - 1.4) / np.sqrt(draws["residual variance"] / 5), stats.norm)


@pytest.mark.parametrize("intercept", [True, False])
def test_many_levels_are_fitted_as_their_indicators_would_be(intercept):
    X = WIDE[["x", "pen", "sex"]]
    coded = pd.get_dummies(X, dtype=float).drop(columns=["sex_f", *["pen_0"] * intercept])
    fit, dense = (eb.regression(WIDE.y, each, intercept=intercept) for each in (X, coded))
    assert_allclose(fit.summary(), dense.summary(), rtol=1e-8)
    assert_allclose(fit.residuals, dense.residuals, atol=1e-10)
    assert_allclose(fit.predictive(X).summary(), dense.predictive(coded).summary())
    with pytest.raises(ValueError, match=r"'level' is a linear combination of .*'pen"):
        eb.regression(WIDE.y, X.assign(level=np.arange(200) % 40 * 0.1), intercept=intercept)
    with pytest.raises(ValueError, match="exact fit"):
        eb.regression(0.3 * WIDE.x + np.arange(200) % 40, X, intercept=intercept)


@pytest.mark.parametrize(
    "new",
    [
        pd.Series({"z": 2, "speed": 20}),
        pl.DataFrame({"z": [2], "speed": [20]}),
        pa.table({"z": [2], "other": [0], "speed": [20]}),
        next(pd.DataFrame({"z": [2], "speed": [20]}).itertuples()),
    ],
)
def test_whatever_has_names_is_matched_by_name(new):
    on_polars = eb.regression(
        pl.Series(CARS.dist), pl.DataFrame(CARS[["speed", "z"]].to_dict("list"))
    )
    for fit in (FIT, on_polars):
        assert_allclose(fit.line(new).median(), FIT.line([20, 2]).median())


@pytest.mark.parametrize(
    ("X", "new"),
    [
        (CARS[["speed", "z"]], pd.Series({"z": 2, "Speed": 20})),
        (CARS[["speed", "z"]], pl.DataFrame({"z": [2], "Speed": [20]})),
        (CARS[["speed", "z"]].to_numpy(), CARS[["z", "speed"]]),
        (CARS.speed, CARS.dist),
        (CARS.speed, pl.Series("dist", [1])),
        (CARS.speed, pd.Series({"Speed": 20})),
    ],
)
def test_names_that_do_not_match_are_refused(X, new):
    with pytest.raises(ValueError, match=r"There is no column.*by position"):
        eb.regression(CARS.dist, X).line(new)


def test_a_column_may_have_words_for_an_index():
    cars = CARS.set_axis([f"car {i}" for i in range(50)])
    fit = eb.fit("dist ~ speed", cars)
    assert_allclose(fit.line(cars.speed).median(), fit.fitted)
    assert fit.residuals.index.equals(cars.index)


def test_a_prediction_says_when_it_is_outside_the_data():
    band = eb.fit("dist ~ log(speed)", CARS).predictive([4, 25, 30])
    assert "speed ran from 4 to 25, and is beyond that at 1 of 3 points" in repr(band)
    assert "and is 30 here" in band[2]._repr_html_()
    assert "Outside" not in repr(band[:2]) + repr(band[0])


def test_a_band_may_hold_a_point_that_is_known_exactly():
    band = eb.regression(CARS.dist, CARS.speed, intercept=False).line([0, 1, 2])
    assert band.summary(1).iloc[0].tolist() == [0, 0, 0]
    assert [band.cdf(0)[0], band.sf(0)[0], band.cdf(-1)[0], band.std()[0]] == [1, 0, 0, 0]
    assert "2.909" in repr(band)


def test_a_line_from_sums_is_that_from_the_rows():
    (sxx, sxy), (_, syy) = 49 * np.cov(CARS.speed, CARS.dist)
    fit = eb.regression_from_stats(50, CARS.speed.mean(), CARS.dist.mean(), sxx, sxy, syy)
    whole = eb.regression(CARS.dist, CARS.speed)
    assert_allclose(fit.summary(), whole.summary())
    assert_allclose(fit.predictive([3, 21]).summary(), whole.predictive([3, 21]).summary())
    with pytest.raises(ValueError, match="from summaries has no rows"):
        _ = fit.residuals
    for message, sums in [
        ("correlation of 2", (9, 1, 2, 1)),
        ("n must be at least 3", (2, 1, 0, 1)),
    ]:
        with pytest.raises(ValueError, match=message):
            eb.regression_from_stats(sums[0], 0, 0, *sums[1:])


def test_every_result_says_what_it_is_and_pickles_once_displayed():
    gap = CARS.assign(dist=CARS.dist.drop(3))
    means = eb.anova(gap.dist, gap.lot, nan_policy="omit")
    results = [means, means.means, means.variance, means.contrast({0: 1})]
    for formula in ("dist ~ log(speed)", "dist ~ log(speed) + (1|lot)"):
        fit = eb.fit(formula, gap, nan_policy="omit")
        results += [fit, fit.coefficients, fit.contrast([0, 1]), fit.line(9), fit.line([9, 10])]
    results += [fit.effects, fit.effects[0], fit.shares, fit.ratio, fit.between, fit.within]
    for result in results:
        shown = repr(result)
        assert "Prior: " in shown and "49 used, 1 left out" in shown
        assert repr(pickle.loads(pickle.dumps(result))) == shown
