"""Transformations, SciPy's further methods and closed forms, against laws that are known."""

import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import exactbayes as eb
from exactbayes._integrate.grid import POINT
from exactbayes._models.two_proportions import beta
from exactbayes._posteriors.mixture import variance_mixture
from exactbayes._posteriors.students import StudentT


def inverse_chi_squared(name, df, s2):
    return variance_mixture(name, POINT, lambda _: np.sqrt([s2]), df, 1)


NORMAL, VARIANCE = StudentT("x", np.inf, 1.0, 0.5), inverse_chi_squared("v", 7, 2 / 7)
LEVELS = np.array([1e-9, 0.01, 0.3, 0.5, 0.9, 1 - 1e-5])


@pytest.mark.parametrize(
    ("base", "function", "law"),
    [
        (NORMAL, np.exp, stats.lognorm(0.5, scale=math.e)),
        (NORMAL, math.exp, stats.lognorm(0.5, scale=math.e)),
        (NORMAL, lambda x: 1e6 - 3 * x, stats.norm(1e6 - 3, 1.5)),
        (VARIANCE, np.reciprocal, stats.gamma(3.5)),
        (VARIANCE, lambda v: (2 / v) ** 0.5, stats.chi(7)),
        (VARIANCE, lambda v: -np.log(v), stats.loggamma(3.5)),
        (beta(1, 1), special.logit, stats.logistic()),
        (beta(2, 3), lambda p: p / (1 - p), stats.betaprime(2, 3)),
        (beta(2, 1.5), lambda p: p / (1 - p), stats.betaprime(2, 1.5)),
        (beta(0.7, 4), lambda p: 1 / p - 1, stats.betaprime(4, 0.7)),
        (eb.compare_variances_from_stats([1, 1], [5, 5]), lambda f: f / (1 + f), stats.beta(2, 2)),
    ],
)
def test_a_transformation_gives_the_known_law(base, function, law):
    found, y = base.transform(function), law.ppf(LEVELS)
    assert found.ppf(LEVELS) == pytest.approx(y, rel=1e-7)
    assert found.cdf(y) == pytest.approx(LEVELS, rel=1e-7)
    assert found.pdf(y) == pytest.approx(law.pdf(y), rel=1e-7)
    assert found.support() == law.support()
    assert found.stats("mv") == pytest.approx(law.stats("mv"), rel=1e-7, abs=1e-8)
    low, high = found.hdi(0.9)
    assert law.cdf(high) - law.cdf(low) == pytest.approx(0.9, abs=1e-7)
    assert law.pdf(low) == pytest.approx(law.pdf(high), rel=1e-4)


@pytest.mark.parametrize("df", [10, 48, 10**6])
def test_exp_of_a_t_has_no_mean_but_keeps_its_mode(df):
    found = StudentT("log y", df, 2.0, 0.1).transform(np.exp)
    assert (found.name, found.mean(), found.std()) == ("exp(log y)", np.inf, np.inf)
    assert found.mode() == pytest.approx(np.exp(2 - 0.01 * df / (df + 1)), rel=1e-4)
    assert found.transform(np.negative).mean() == -np.inf
    assert found.transform(np.log).std() == pytest.approx(0.1 * (df / (df - 2)) ** 0.5)


def test_moments_exist_as_far_as_the_tail_allows():
    deviation = inverse_chi_squared("v", 2, 2 / 2).transform(np.sqrt)
    assert (deviation.mean(), deviation.std()) == pytest.approx((np.pi**0.5, np.inf))
    odds_ratio = eb.compare_proportions([6, 1], [10, 10]).log_odds_ratio.transform(np.exp)
    assert odds_ratio.stats() == pytest.approx((6.5 / 3.5 * 9.5 / 0.5, np.inf))


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (np.cos, "turns"),
        (lambda x: (x - 1) ** 2, "turns"),
        (np.log, "undefined at -"),
        (np.reciprocal, "turns"),
        (np.sign, "level"),
    ],
)
def test_a_function_that_is_not_monotone_is_refused(function, fault):
    with pytest.raises(ValueError, match=fault):
        NORMAL.transform(function)


@pytest.mark.parametrize(
    ("posterior", "law"),
    [
        (beta(2, 5), stats.beta(2, 5)),
        (StudentT("t", 4.5, -3.0, 2.0), stats.t(4.5, -3, 2)),
        (inverse_chi_squared("v", 9, 2 / 9), stats.invgamma(4.5)),
    ],
)
def test_scipys_methods_give_scipys_answers(posterior, law):
    x, close = law.ppf(LEVELS), {"rel": 1e-7, "abs": 1e-9}
    assert posterior.logcdf(x) == pytest.approx(law.logcdf(x), rel=1e-8)
    assert posterior.logsf(x) == pytest.approx(law.logsf(x), rel=1e-6)
    assert posterior.stats("mvsk") == pytest.approx(law.stats("mvsk"), **close)
    assert [*map(posterior.moment, range(4))] == pytest.approx(
        [*map(law.moment, range(4))], **close
    )
    assert posterior.interval(confidence=0.8) == pytest.approx(law.interval(confidence=0.8))
    assert posterior.entropy() == pytest.approx(law.entropy())
    assert posterior.expect(lambda v: v > x[4]) == pytest.approx(0.1)
    limits = {"lb": x[1], "ub": x[3], "conditional": True}
    assert posterior.expect(math.sin, **limits) == pytest.approx(law.expect(np.sin, **limits))


def test_a_moment_that_diverges_is_not_a_number_from_quadrature():
    assert (VARIANCE.moment(4), StudentT("t", 3, 0.0, 1.0).moment(4)) == (np.inf, np.inf)
    assert np.isnan(VARIANCE.stats("k"))
    with pytest.raises(ValueError, match="growing too fast"):
        VARIANCE.expect(lambda v: v**5)


@pytest.mark.parametrize("df", [1, 2, 3, 7.5, 30, 100, 10**4])
def test_the_far_tails_of_t(df):
    t, levels = StudentT("t", df, 0.0, 1.0), [1e-10, 1e-30, 1e-100, 1e-250]
    assert t.support() == (-np.inf, np.inf)
    with mp.workdps(30):
        tails = [
            mp.betainc(df / 2, 0.5, 0, df / (df + mp.mpf(x) ** 2), True) / 2 for x in t.isf(levels)
        ]
    assert np.array(tails, dtype=float) == pytest.approx(levels, rel=1e-8, abs=0)
    assert t.cdf(t.ppf(levels)) == pytest.approx(levels, rel=1e-8, abs=0)


@pytest.mark.parametrize("sizes", [(2, 2), (4, 9), (30, 200)])
def test_the_far_tails_of_a_ratio_of_variances(sizes):
    ratio, levels = eb.compare_variances_from_stats([1, 1], sizes), [1e-10, 1e-30, 1e-100]
    assert ratio.support() == (0, np.inf)
    assert ratio.cdf(ratio.ppf(levels)) == pytest.approx(levels, rel=1e-8, abs=0)
    assert ratio.sf(ratio.isf(levels)) == pytest.approx(levels, rel=1e-8, abs=0)


def test_the_log_of_a_tail_does_not_underflow():
    assert NORMAL.logsf([31, np.inf]) == pytest.approx([special.log_ndtr(-60), -np.inf], rel=1e-12)
    expected = float(mp.log(mp.gammainc(3.5, 1000, regularized=True)))
    assert VARIANCE.logcdf([1e-3, 0]) == pytest.approx([expected, -np.inf], rel=1e-11)


@pytest.mark.parametrize("size", [1e5, 1e7, 1e8])
@pytest.mark.parametrize("mass", [1e-4, 0.01, 0.95])
def test_rounding_in_a_density_does_not_stall_its_hdi(size, mass):
    for posterior in (
        eb.compare_variances_from_stats([1, 1], [size, size]),
        inverse_chi_squared("v", size, 1.0),
    ):
        ends = posterior.hdi(mass)
        assert np.diff(posterior.cdf(ends)) == pytest.approx(mass, rel=1e-3)
        assert ends == pytest.approx(posterior.interval(mass), abs=0.01 * posterior.std())


@pytest.mark.parametrize("centre", [0.0, 1.5, -4.0, 30.0])
def test_a_square_counts_both_signs(centre):
    found = StudentT("x", np.inf, centre, 1.0).transform(np.square)
    law, levels = stats.ncx2(1, centre**2), LEVELS[1:]
    y = law.ppf(levels)
    assert found.ppf(levels) == pytest.approx(y, rel=1e-8)
    assert found.cdf(y) == pytest.approx(levels, rel=1e-8)
    assert found.pdf(y) == pytest.approx(law.pdf(y), rel=1e-7)
    assert found.stats("mv") == pytest.approx(law.stats("mv"), rel=1e-6)
    assert found.support() == (0, np.inf)


def test_the_square_of_a_t_or_of_a_correlation():
    square = StudentT("t", 3, 0.0, 1.0).transform(np.square)
    assert square.interval(0.9) == pytest.approx(stats.f(1, 3).interval(0.9))
    assert square.stats("mv") == pytest.approx((3, np.inf))
    # A uniform prior on ρ is Beta(1/2, 1) on its square.
    share = eb.multiple_correlation_from_stats(0.36, 11, 1, prior=(0.5, 1))
    squared = eb.correlation_from_stats(0.6, 11).transform(np.square)
    assert squared.ppf([0, 0.025, 0.975, 1]) == pytest.approx(share.ppf([0, 0.025, 0.975, 1]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "undo"),
    [
        ("log(dist) ~ speed", np.exp),
        ("sqrt(dist) ~ speed", np.square),
        ("I(-log(dist)) ~ speed + (1|speed)", lambda y: np.exp(-y)),
    ],
)
def test_a_band_is_transformed_as_each_of_its_points_is(formula, undo):
    fit = eb.fit(formula, eb.load("cars"))
    speeds = pd.DataFrame({"speed": [4, 10, 25]}, index=[[1, 1, 2], [*"abc"]])
    band = fit.predictive(speeds).transform(undo)
    points = [fit.predictive(speeds)[i].transform(undo) for i in range(3)]
    for method, value in [("ppf", 0.025), ("isf", 1e-4), ("cdf", 20), ("sf", 900), ("pdf", 30)]:
        expected = [getattr(point, method)(value) for point in points]
        assert getattr(band, method)(value) == pytest.approx(expected, rel=1e-6)
    assert band.mean() == pytest.approx([point.mean() for point in points])
    assert band[1:].summary().index.tolist() == [(1, "b"), (2, "c")]
    assert band[2].median() == pytest.approx(band.median()[2])
    assert band.transform(np.sqrt).median() == pytest.approx(band.median() ** 0.5)
    assert band.about == fit.predictive(speeds).about and "97.5%" in repr(band)


def test_a_band_is_squared_through_a_point_that_is_known_exactly():
    band = eb.fit("sqrt(dist) ~ 0 + speed", eb.load("cars")).line([0, 10])
    assert band.transform(np.square).ppf(0.1) == pytest.approx(band.ppf(0.1) ** 2)


def test_transforming_a_posterior_again_leaves_it_as_it_was():
    first, second = (eb.correlation_from_stats(0.5, 3).transform(np.negative) for _ in range(2))
    first.transform(lambda x: -np.log(1 - x)).mean()

    def steep(x):
        return 1 / (1 + 1e-9 - x)

    assert first.expect(steep) == second.expect(steep)


def test_the_deviation_of_a_correlation_that_is_narrower_than_one_float():
    r = -1 + 1e-12
    n = 10**9
    rho = eb.correlation_from_stats(r, n, prior="jeffreys")
    assert rho.std() == pytest.approx((1 - r) * (1 + r) / n**0.5, abs=np.spacing(-r) / 3)


def test_a_median_that_rounds_to_zero_has_no_sign():
    assert "-0.00" not in repr(StudentT("t", 5, -1e-9, 1))
