import math
from itertools import pairwise

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import exactbayes as eb

LEES_R = 7.581 / math.sqrt(12.816 * 6.842)
LEVELS = [0.025, 0.5, 0.975]


def precise_density(r, n, prior):
    """The density of ρ as it is printed, at 30 digits, scaled to one at ρ = r."""
    r, half = mp.mpf(r), mp.mpf(1) / 2
    c = {"uniform": 0, "jeffreys": -1.5, "matching": -1}[prior]
    a, b = (3 * half, -half) if prior == "matching" else (half, half)

    def density(rho):
        power = ((1 - rho**2) / (1 - r**2)) ** ((n - 1) * half + c)
        slope = ((1 - rho * r) / (1 - r**2)) ** (3 * half - n)
        x = (1 + rho * r) / 2
        if n < 60:
            return power * slope * mp.hyp2f1(a, b, n - half, x)
        total = term = mp.mpf(1)
        for k in range(25):
            term *= (a + k) * (b + k) / ((n - half + k) * (k + 1)) * x
            total += term
        return power * slope * total

    return density


def precise_masses(density, r, n, cuts):
    """The unnormalised mass between successive cuts, with the two tails first and last."""
    z, width = mp.atanh(r), 1 / mp.sqrt(n)
    reach = 14 * width + mp.mpf(30) / (n - 2)
    cuts = [z - reach, *map(mp.atanh, cuts), z + reach]
    marks = [0] * (n < 60) + [z + side * k * width for k in (0, 3, 8, 20) for side in (-1, 1)]

    def in_zeta(zeta):
        return density(mp.tanh(zeta)) * mp.sech(zeta) ** 2

    return [
        mp.quad(
            in_zeta,
            sorted({low, high, *(mark for mark in marks if low < mark < high)}),
            method="gauss-legendre",
            maxdegree=3,
        )
        for low, high in pairwise(cuts)
    ]


@pytest.mark.parametrize(
    ("prior", "method", "expected"),
    [
        ("uniform", "exact", [0.157401360, 0.706118685, 0.918371422]),
        ("jeffreys", "exact", [0.384448836, 0.829057800, 0.962452209]),
        (-1.5, "exact", [0.384448836, 0.829057800, 0.962452209]),
        (lambda rho: (1 - rho**2) ** -1.5, "exact", [0.384448836, 0.829057800, 0.962452209]),
        ("matching", "exact", [0.292947065, 0.788706806, 0.949196244]),
        ("uniform", "approximate", [0.155924498, 0.705645652, 0.918272123]),
        ("uniform", "tanh", [0.44020246, 0.80957803, 0.94460092]),
        ("uniform", "tanh-refined", [0.21948201, 0.71674575, 0.91840317]),
    ],
)
def test_lees_eggs(prior, method, expected):
    posterior = eb.correlation_from_stats(LEES_R, 9, prior=prior, method=method)
    assert posterior.ppf(LEVELS) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("n", [3, 4, 8, 25, 26, 1000, 10**7])
@pytest.mark.parametrize(
    ("r", "prior"),
    [(0.0, "uniform"), (0.6, "jeffreys"), (-0.97, "matching"), (0.999999, "uniform")],
)
def test_quantiles_against_mpmath(r, n, prior):
    quantiles = eb.correlation_from_stats(r, n, prior=prior).ppf(LEVELS)
    with mp.workdps(45):
        density = precise_density(r, n, prior)
        masses = precise_masses(density, r, n, quantiles)
        for i, (level, quantile) in enumerate(zip(LEVELS, quantiles, strict=True)):
            error = (sum(masses[: i + 1]) - level * sum(masses)) / density(mp.mpf(quantile))
            assert abs(error) < 1e-8 * (quantiles[2] - quantiles[0]) + 3e-16


@pytest.mark.parametrize(("r", "n"), [(0.9, 30), (0.9, 300), (0.3, 10_000)])
def test_a_far_tail_keeps_its_digits(r, n):
    with mp.workdps(30):
        density = precise_density(r, n, "uniform")
        at_zero = density(mp.mpf(0))
        marks = [-1, *(-(mp.mpf(2) ** -k) for k in range(1, 14)), 0]
        tail = mp.quad(lambda rho: density(rho) / at_zero, marks, maxdegree=4) * at_zero
        expected = float(tail / sum(precise_masses(density, r, n, [r])))
    assert expected < 1e-9
    assert eb.correlation_from_stats(r, n).cdf(0) == pytest.approx(expected, rel=1e-8, abs=0)
    assert eb.correlation_from_stats(-r, n).sf(0) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize(("r", "n"), [(0.95, 3), (0.9, 7), (-0.4, 40)])
def test_the_closed_form_is_lees_integral(r, n):
    def lee(rho):
        inner = integrate.quad(lambda t: (np.cosh(t) - rho * r) ** (1.0 - n), 0, 30, epsrel=1e-12)
        return (1 - rho**2) ** ((n - 1) / 2) * inner[0]

    rho = np.array([-0.6, -0.2, 0.1, 0.3, 0.98])
    ratio = eb.correlation_from_stats(r, n).pdf(rho) / [lee(one) for one in rho]
    assert ratio / ratio[0] == pytest.approx(1, rel=1e-7)


def test_bayes_factors_on_which_other_tools_fail():
    against = eb.correlation_from_stats(-0.856, 64).log_bayes_factor("greater")
    assert math.exp(against) == pytest.approx(0.0185712416, rel=1e-8)
    for n, expected in [(100, 185.983384689), (1000, 1947.45978518)]:
        assert eb.correlation_from_stats(0.99, n).log_bayes_factor() == pytest.approx(
            expected, abs=1e-8
        )


@pytest.mark.parametrize("c", [-0.9, 0, 0.5, 40])
def test_bayes_factor_is_the_savage_dickey_ratio(c):
    posterior = eb.correlation_from_stats(0.45, 20, prior=c)
    prior_at_zero = stats.beta(c + 1, c + 1, loc=-1, scale=2).pdf(0)
    both = math.exp(posterior.log_bayes_factor())
    assert both == pytest.approx(prior_at_zero / posterior.pdf(0), rel=1e-8)
    assert math.exp(posterior.log_bayes_factor("less")) == pytest.approx(
        2 * both * posterior.cdf(0), rel=1e-8
    )


def test_a_one_sided_bayes_factor_against_overwhelming_data():
    # The likelihood falls from ρ = 0 like exp(-n|r|ρ), which integrates to 1/(n|r|).
    posterior = eb.correlation_from_stats(-0.5, 10**7)
    assert posterior.log_bayes_factor("greater") == pytest.approx(-math.log(5e6), abs=1e-5)


def test_a_prior_function_need_not_be_normalised_or_vectorised():
    positive = eb.correlation_from_stats(0.3, 15, prior=lambda rho: 7 if rho > 0 else 0)
    uniform = eb.correlation_from_stats(0.3, 15)
    assert positive.log_bayes_factor() == pytest.approx(uniform.log_bayes_factor("greater"))
    assert positive.sf(0.5) == pytest.approx(uniform.sf(0.5) / uniform.sf(0), rel=1e-9)


@pytest.mark.parametrize(("low", "high", "n"), [(0.2, 0.4, 20), (-0.9, -0.8999, 20), (-1, 0, 300)])
def test_a_prior_with_bounded_support_truncates(low, high, n):
    cut = eb.correlation_from_stats(0.7, n, prior=stats.uniform(low, high - low).pdf)
    whole = eb.correlation_from_stats(0.7, n)
    below, above = whole.cdf([low, high])
    expected = whole.ppf(below + np.array(LEVELS) * (above - below))
    assert cut.ppf(LEVELS) == pytest.approx(expected, abs=1e-8 * np.ptp(expected))


@pytest.mark.parametrize("width", [1e-2, 1e-4, 3e-6])
def test_a_narrow_peak_on_a_flat_prior_is_found(width):
    peak = stats.norm(-0.123456, width)
    spiked = eb.correlation_from_stats(0.3, 12, prior=lambda rho: 0.5 + peak.pdf(rho))
    flat = eb.correlation_from_stats(0.3, 12)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    in_peak = flat.pdf(peak.mean() + width * nodes) @ weights / weights.sum()
    assert spiked.cdf(0) == pytest.approx((flat.cdf(0) / 2 + in_peak) / (0.5 + in_peak), rel=1e-8)


def test_pooling():
    exact = eb.pool_correlations([0.7, 0.9], [19, 25])
    assert exact.ppf(LEVELS) == pytest.approx([0.680490647, 0.818002792, 0.899437661], abs=1e-9)
    lee = eb.pool_correlations([0.7, 0.9], [19, 25], method="tanh")
    assert lee.median() == pytest.approx(0.83698, abs=5e-6)


@pytest.mark.parametrize("prior", ["uniform", "jeffreys"])
def test_pooling_is_updating_one_study_with_the_next(prior):
    earlier = eb.correlation_from_stats(0.7, 19, prior=prior)
    updated = eb.correlation_from_stats(0.9, 25, prior=earlier.pdf)
    pooled = eb.pool_correlations([0.7, 0.9], [19, 25], prior=prior)
    assert updated.ppf(LEVELS) == pytest.approx(pooled.ppf(LEVELS), abs=1e-9)


@pytest.mark.parametrize(("r", "n"), [(0.9, 50), (0.999, 1000), (0.9, 10**7)])
def test_pooled_studies_that_flatly_disagree(r, n):
    pooled = eb.pool_correlations([r, -r], [n, n], method="approximate")
    quantile = pooled.ppf(0.975)
    with mp.workdps(30):

        def density(rho):
            return (1 - rho**2) ** (n - 1) * (1 - (rho * r) ** 2) ** (1.5 - n)

        marks = np.linspace(quantile, min(1, 7 * quantile), 6).tolist()
        inner, outer = mp.quad(density, [0, quantile]), mp.quad(density, marks)
    assert float(inner / (inner + outer)) == pytest.approx(0.95, abs=1e-8)


@pytest.mark.parametrize(
    ("r", "n"), [((0.7, 0.9), (19, 25)), ((0.2, -0.3), (3, 4)), ((0.99, 0.1), (10**6, 5))]
)
def test_a_difference_is_one_posterior_averaged_over_the_other(r, n):
    first, second = map(eb.correlation_from_stats, r, n)
    gap = eb.compare_correlations(r, n)
    for level in LEVELS:
        delta = gap.ppf(level)
        low, high = first.interval(1 - 1e-13)
        kinks = [point for point in (delta - 1, delta + 1) if low < point < high]
        expected = integrate.quad(
            lambda rho, delta=delta: first.pdf(rho) * second.sf(rho - delta),
            low,
            high,
            points=[first.median(), *kinks],
            epsabs=1e-11,
            epsrel=1e-11,
        )[0]
        assert expected == pytest.approx(level, abs=2e-9)


@pytest.mark.parametrize("seed", range(5))
def test_raw_data_agree_with_their_summary_under_any_shift_scale_or_order(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(-500, 500, 30).astype(float)
    y = x + rng.integers(-900, 900, 30)
    expected = eb.correlation_from_stats(np.corrcoef(x, y)[0, 1], 30).ppf(LEVELS)
    order = rng.permutation(30)
    for pair in [(x + 1e12, y - 1e12), (x * 1e150, y * 1e-150), (y[order], x[order].tolist())]:
        assert eb.correlation(*pair).ppf(LEVELS) == pytest.approx(expected, abs=1e-12)
    assert -eb.correlation(x, -y).ppf(LEVELS)[::-1] == pytest.approx(expected, abs=1e-12)


def test_missing_pairs_are_left_out_on_request():
    x, y = pd.Series([1, 2, None, 4, 7], dtype="Int64"), [2, 1, 5, 6, 5]
    kept = eb.correlation([1, 2, 4, 7], [2, 1, 6, 5])
    assert eb.correlation(x, y, nan_policy="omit").median() == kept.median()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: eb.correlation([0.1] * 4, [1, 2, 4, 3]), "x is constant"),
        (lambda: eb.correlation([1, 2, 3, 4], [0.3, 0.2, 0.1, 0.0]), "on a line, so r = -1"),
        (lambda: eb.correlation(1e9 + np.arange(5) / 10, np.arange(5)), "on a line"),
        (lambda: eb.correlation([1, 2], [2, 5]), "Too few pairs"),
        (lambda: eb.correlation([], []), "Too few pairs"),
        (lambda: eb.correlation([1, 2, 3], [1, 3, 2, 4]), "unequal lengths"),
        (lambda: eb.correlation([1, 2, 3, np.nan], [1, 3, 2, 4]), "missing"),
        (lambda: eb.correlation_from_stats(1, 10), "exactly on a line"),
        (lambda: eb.correlation_from_stats(10, 5), "between -1 and 1"),
        (lambda: eb.correlation_from_stats(0.5, 9.5), "whole number"),
        (lambda: eb.correlation_from_stats([0.5, 0.6], [9, 9]), "pool_correlations"),
        (lambda: eb.correlation_from_stats(0.5, 3, prior=-2), "improper"),
        (lambda: eb.correlation_from_stats(0.5, 3, prior=lambda r: (1 - r * r) ** -3), "improper"),
        (lambda: eb.correlation_from_stats(0.5, 9, prior="flat"), "'uniform'"),
        (lambda: eb.correlation_from_stats(0.5, 9, prior=lambda rho: rho), "not negative"),
        (lambda: eb.correlation_from_stats(0.5, 9, prior=lambda rho: 0), "zero everywhere"),
        (lambda: eb.correlation_from_stats(0.5, 9, prior=lambda r: 2 + np.sin(1e5 * r)), "rough"),
        (lambda: eb.correlation_from_stats(0.5, 9, prior=3, method="tanh"), "cannot take account"),
        (lambda: eb.correlation_from_stats(0.5, 9, method="fisher"), "method must be"),
        (lambda: eb.pool_correlations([0.5, 0.6], [9, 9], prior="matching"), "single sample"),
        (lambda: eb.pool_correlations([0.5, 0.6], [9]), "unequal lengths"),
        (lambda: eb.compare_correlations([0.5, 0.6, 0.7], [9, 9, 9]), "Two studies"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("prior", ["jeffreys", "matching", -1, lambda rho: 1 / (1 - rho**2)])
def test_no_bayes_factor_under_an_improper_prior(prior):
    posterior = eb.correlation_from_stats(0.5, 9, prior=prior)
    with pytest.raises(ValueError, match="improper"):
        posterior.log_bayes_factor()


@pytest.mark.parametrize("form", [lambda law: law, lambda law: law.pdf])
def test_a_distribution_as_prior_does_not_underflow(form):
    law = stats.norm(-0.3, 0.03)
    rho = np.linspace(0.87, 0.92, 5001)
    logs = eb.correlation_from_stats(0.9, 10_000).logpdf(rho) + law.logpdf(rho)
    posterior = eb.correlation_from_stats(0.9, 10_000, prior=form(law))
    assert posterior.mean() == pytest.approx(np.average(rho, weights=np.exp(logs - logs.max())))
    assert posterior.interval(0.95) == pytest.approx((0.891, 0.899), abs=5e-4)
    assert posterior.about.prior.startswith("norm(-0.3, 0.03)")


def test_a_function_that_underflows_is_refused_only_where_that_matters():
    def density(rho):
        return np.exp(-(((rho + 0.3) / 0.03) ** 2) / 2)

    with pytest.raises(ValueError, match="underflows"):
        eb.correlation_from_stats(0.9, 10_000, prior=density)
    found, expected = (
        eb.correlation_from_stats(0.9, 50, prior=prior)
        for prior in (density, stats.norm(-0.3, 0.03))
    )
    assert found.ppf(LEVELS) == pytest.approx(expected.ppf(LEVELS), abs=1e-10)
    assert found.log_bayes_factor() == pytest.approx(expected.log_bayes_factor(), abs=1e-8)


def test_a_posterior_as_prior_pools_even_when_the_studies_conflict():
    updated = eb.correlation_from_stats(0.9, 9000, prior=eb.correlation_from_stats(-0.5, 7000))
    expected = eb.pool_correlations([0.9, -0.5], [9000, 7000]).ppf(LEVELS)
    assert updated.ppf(LEVELS) == pytest.approx(expected, abs=1e-8 * np.ptp(expected))


@pytest.mark.parametrize(("kappa", "in_r"), [(1, 3.16529811342), (1 / 3, 2.96965283967)])
def test_the_prior_is_shown_as_jasp_and_bayesfactor_state_it(kappa, in_r):
    # From correlationBF(x, y, rscale = kappa) in R's BayesFactor 0.9.12.
    posterior = eb.correlation_from_stats(0.648056390628, 20, kappa=kappa)
    assert posterior.log_bayes_factor() == pytest.approx(in_r, abs=1e-9)
    assert f"JASP's kappa = {kappa:.4g})" in repr(posterior)


def test_values_near_the_largest_float():
    x, y = np.array([1.7, -1.6, 0.3, 1.1, -0.2]), np.array([1, -1.7, 1.5, 0.2, 0])
    assert eb.correlation(1e308 * x, 1e308 * y).r == pytest.approx(np.corrcoef(x, y)[0, 1])


def test_the_log_of_a_tail_too_small_to_store():
    posterior = eb.correlation_from_stats(0.9, 2000)
    # The Bayes factors take another route, through the likelihood at zero.
    ratio = posterior.log_bayes_factor("less") - posterior.log_bayes_factor() - math.log(2)
    assert posterior.logcdf(0) == pytest.approx(ratio, abs=1e-8) and ratio < -1000


def test_a_pool_says_when_its_studies_disagree():
    Q = 47 / 2 * (np.arctanh(0.8) - np.arctanh(0.1)) ** 2
    apart, alike = (repr(eb.pool_correlations([r, 0.8], [50, 50])) for r in (0.1, 0.7))
    assert f"Q = {Q:.1f} on 1 df, p < 0.0001\nThe studies disagree" in apart
    assert "p = 0.26" in alike and "disagree" not in alike and "meta_correlations" in alike
    assert eb.pool_correlations([0.7], [50]).about.notes == ()


@pytest.mark.parametrize("call", [eb.pool_correlations, eb.compare_correlations])
def test_named_studies_are_not_matched_by_position(call):
    r, n = {"a": 0.1, "b": 0.6}, {"b": 10, "a": 90}
    with pytest.raises(ValueError, match="disagree"):
        call(pd.Series(r), pd.Series(n))
    with pytest.raises(ValueError, match="not a dict"):
        call(r, n)


def test_a_column_called_intercept_is_named_in_a_refusal():
    x = pd.Series([1.0, 2, 4, 7], name="intercept")
    with pytest.raises(ValueError, match="intercept and y lie exactly on a line"):
        eb.correlation(x, 2 * x.to_numpy())
