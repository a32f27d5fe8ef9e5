import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import exactbayes as eb


@pytest.fixture(scope="module")
def chicks():
    feeds = eb.load("chickwts").groupby("feed").weight
    return feeds.get_group("casein"), feeds.get_group("horsebean")


def t_density(t, df):
    constant = mp.exp(mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2)) / mp.sqrt(mp.pi * df)
    return constant * (1 + t * t / df) ** (-(df + 1) / 2)


@mp.workdps(20)
def convolution(d, stds, sizes):
    """Return the distribution function and density at d, convolving one t with the other."""
    # Sorting puts the fewer degrees of freedom first, where mpmath's incomplete beta is quick.
    (df, a), (other_df, b) = sorted(
        (mp.mpf(n - 1), s / mp.sqrt(n)) for s, n in zip(stds, sizes, strict=True)
    )

    def below(t):
        tail = mp.betainc(df / 2, 0.5, 0, df / (df + t * t), regularized=True) / 2
        return tail if t < 0 else 1 - tail

    steps = [0, *(sign * mp.mpf(40) ** power for sign in (-1, 1) for power in range(4))]
    cuts = [-mp.inf, *sorted(steps + [(d + a * step) / b for step in steps]), mp.inf]
    return (
        float(mp.quad(lambda u: below((d - b * u) / a) * t_density(u, other_df), cuts)),
        float(mp.quad(lambda u: t_density((d - b * u) / a, df) * t_density(u, other_df), cuts) / a),
    )


@pytest.mark.parametrize(
    ("stds", "sizes"),
    [
        ((1, 1), (2, 3)),
        ((1, 1e6), (2, 2)),
        ((64, 39), (12, 10)),
        ((1e6, 1), (3, 40)),
        ((1, 1e6), (3, 40)),
        ((1, 1e3), (2, 10**6)),
        ((1, 1e6), (2, 10**6)),
    ],
)
def test_quantiles_against_mpmath(stds, sizes):
    posterior = eb.compare_means_from_stats([0, 0], stds, sizes)
    low, high = posterior.interval(0.95)
    probability, density = convolution(low, stds, sizes)
    assert abs(probability - 0.025) / density < 1e-8 * (high - low)
    assert posterior.pdf(low) == pytest.approx(density, rel=1e-8)
    assert high == pytest.approx(-low, rel=1e-8)


def test_far_tail_keeps_relative_accuracy():
    posterior = eb.compare_means_from_stats([0, 0], (3, 2), (12, 10))
    assert posterior.cdf(-40) == pytest.approx(
        convolution(-40, (3, 2), (12, 10))[0], rel=1e-7, abs=0
    )


def test_two_samples_of_two_give_a_cauchy_whose_scales_add():
    posterior, cauchy = eb.compare_means([0, 2], [-3, 3]), stats.cauchy(1, 1 + 3)
    levels = np.array([1e-12, 0.025, 0.3, 0.5, 0.9])
    assert posterior.ppf(levels) == pytest.approx(cauchy.ppf(levels), rel=1e-8)
    assert posterior.logpdf(1e120) == pytest.approx(np.log(4 / np.pi) - 240 * np.log(10))
    assert posterior.mean() == np.inf
    assert np.isnan(posterior.std())


def test_a_million_in_each_sample_is_patils_t():
    # The first unmatched cumulant is the sixth, of order 1e-12.
    summary = [1, 0], [3, 2], [10**6, 10**6]
    exact = eb.compare_means_from_stats(*summary).interval(0.95)
    patil = eb.compare_means_from_stats(*summary, method="patil").interval(0.95)
    assert exact == pytest.approx(patil, rel=0, abs=1e-8 * (exact[1] - exact[0]))


def test_chicks(chicks):
    expected = [114.254052, 163.383333, 212.512615]
    assert eb.compare_means(*chicks).ppf([0.025, 0.5, 0.975]) == pytest.approx(expected, abs=1e-6)


def test_patil_has_the_exact_second_and_fourth_moments(chicks):
    parts = [stats.t(len(sample) - 1, scale=sample.sem()) for sample in chicks]
    variance = sum(part.var() for part in parts)
    fourth = sum(part.moment(4) for part in parts) + 6 * parts[0].var() * parts[1].var()
    patil = eb.compare_means(*chicks, method="patil")
    errors = np.linspace(-3000, 3000, 6001)
    assert patil.pdf(patil.mean() + errors) @ errors**4 == pytest.approx(fourth)
    assert patil.var() == pytest.approx(variance)
    assert eb.compare_means(*chicks).var() == pytest.approx(variance)


def test_three_values_give_a_mean_but_no_variance():
    posterior = eb.compare_means([1, 2, 6], [0, 1, 2, 3, 4])
    assert (posterior.mean(), posterior.std()) == (pytest.approx(1), np.inf)


@pytest.mark.parametrize("options", [{"equal_var": True}, {"method": "welch"}])
def test_t_intervals_are_scipys(chicks, options):
    expected = stats.ttest_ind(*chicks, equal_var="equal_var" in options).confidence_interval(0.9)
    assert eb.compare_means(*chicks, **options).interval(0.9) == pytest.approx(tuple(expected))


def test_known_ratio_is_weighted_least_squares(chicks):
    x, y = chicks
    root_weights = np.repeat([1, np.sqrt(2.5)], [len(x), len(y)])
    design = np.column_stack([np.repeat([1, 0], [len(x), len(y)]), np.ones(22)])
    design *= root_weights[:, None]
    fit, squares, *_ = np.linalg.lstsq(design, np.concatenate([x, y]) * root_weights)
    error = np.sqrt(squares[0] / 20 * np.linalg.inv(design.T @ design)[0, 0])
    posterior = eb.compare_means(x, y, variance_ratio=2.5)
    assert posterior.interval(0.95) == pytest.approx(stats.t(20, fit[0], error).interval(0.95))


def test_one_value_will_do_when_the_variance_is_shared():
    posterior = eb.compare_means([5], [1, 2, 3], equal_var=True)
    assert posterior.interval(0.9) == pytest.approx(stats.t(2, 3, np.sqrt(4 / 3)).interval(0.9))


@pytest.mark.parametrize("options", [{}, {"equal_var": True}, {"method": "patil"}])
@pytest.mark.parametrize(("shift", "scale"), [(1e12, 1), (0, 1e150), (0, 1e-150)])
def test_follows_shifts_and_scalings(chicks, options, shift, scale):
    plain = eb.compare_means(*chicks, **options)
    moved = eb.compare_means(*(shift + scale * sample for sample in chicks), **options)
    assert np.divide(moved.hdi(0.9), scale) == pytest.approx(plain.interval(0.9), rel=1e-7)
    assert moved.median() / scale == pytest.approx(plain.median(), rel=1e-11)
    assert moved.std() / scale == pytest.approx(plain.std(), rel=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_swapping_the_samples_reflects_the_posterior(seed):
    rng = np.random.default_rng(seed)
    x, y = (rng.normal(1, 10 ** rng.uniform(-3, 3), rng.integers(2, 30)) for _ in range(2))
    levels = rng.random(5)
    points = eb.compare_means(x, y).ppf(levels)
    assert eb.compare_means(rng.permutation(y), x).sf(-points) == pytest.approx(levels, abs=1e-9)


def test_summaries_give_what_the_data_give(chicks):
    table = pd.DataFrame([sample.agg(["mean", "std", "size"]) for sample in chicks])
    posterior = eb.compare_means_from_stats(table["mean"], table["std"], table["size"])
    assert posterior.interval(0.95) == pytest.approx(eb.compare_means(*chicks).interval(0.95))


def test_a_missing_value_is_left_out_of_its_own_sample_only():
    omitted = eb.compare_means([1, np.nan, 4, 6], [2, 3, 5, 9], nan_policy="omit")
    assert omitted.interval(0.9) == eb.compare_means([1, 4, 6], [2, 3, 5, 9]).interval(0.9)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1], [1, 2], {}, r"first sample \(x\) has only one value"),
        ([1, 2], [3, 3], {}, r"second sample \(y\) is constant"),
        ([], [1, 2, 3], {"equal_var": True}, "has no values"),
        ([1], [2], {"equal_var": True}, "at least 3"),
        ([1, 1], [3, 3], {"equal_var": True}, "Both samples are constant"),
        ([1, np.nan, 2], [1, 2], {}, "missing"),
        (["1,5", "2,5"], [1, 2], {}, "1,5.*tidy"),
        (range(5), range(9), {"method": "patil"}, "at least 6 values.*one has 5"),
        ([1, 2], [1, 2], {"method": "student"}, "method must be one of"),
        ([1, 2], [1, 2], {"method": "welch", "equal_var": True}, "unrelated variances"),
        ([1, 2], [1, 2], {"variance_ratio": 0}, "variance_ratio must be above 0"),
        ([1, 2], [1, 2], {"variance_ratio": 2, "equal_var": True}, "not both"),
    ],
)
def test_bad_data_are_refused(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        eb.compare_means(x, y, **options)


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        (([1, 2, 3], [1, 1], [5, 5]), "means must hold two numbers"),
        (([1, 2], [1, -1], [5, 5]), "cannot be -1"),
        (([1, 2], [1, 1], [5, 4.5]), "whole number"),
        (([1, 2], [1, 1], [5, 0]), "size 0"),
    ],
)
def test_bad_summaries_are_refused(summary, message):
    with pytest.raises(ValueError, match=message):
        eb.compare_means_from_stats(*summary)


def test_samples_of_only_two_values_are_pointed_to_proportions():
    assert "compare_proportions" in repr(eb.compare_means([0, 1, 1, 0, 1], [1, 1, 0, 1]))
    assert eb.compare_means([0, 1, 1, 0, 1], [1, 2, 2, 1]).about.notes == ()
