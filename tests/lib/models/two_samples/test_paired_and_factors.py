import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import exactbayes as eb

CHICKS = eb.load("chickwts").groupby("feed").weight
BEFORE, AFTER = (
    eb.load("sleepstudy").pivot(index="Subject", columns="Days").Reaction[[0, 3]].T.values
)


def test_paired_means_give_the_interval_of_the_paired_t_test():
    gap = eb.compare_means(AFTER, BEFORE, paired=True)
    assert gap.interval(0.9) == pytest.approx(
        stats.ttest_rel(AFTER, BEFORE).confidence_interval(0.9)
    )
    fixed = eb.compare_means(AFTER, 270, paired=True)
    assert fixed.cdf(0) == pytest.approx(
        stats.ttest_1samp(AFTER, 270, alternative="greater").pvalue
    )


def test_a_missing_value_takes_its_partner_with_it():
    gap = eb.compare_means([np.nan, *AFTER], [5, *BEFORE], paired=True, nan_policy="omit")
    assert gap.median() == pytest.approx(np.mean(AFTER - BEFORE))
    assert "Rows: 18 used, 1 left out" in repr(gap)


@pytest.mark.parametrize(
    ("x", "y", "options", "cause"),
    [
        ([1, 2, 3], [1, 2], {}, "unequal lengths"),
        (pd.Series([1, 2, 4]), pd.Series([3, 1, 2]).sort_values(), {}, "indexes"),
        ([1], [2], {}, "Too few pairs"),
        (BEFORE + 0.1, BEFORE, {}, "0.1 in every pair"),
        (AFTER, BEFORE, {"equal_var": True}, "leave out"),
    ],
)
def test_bad_pairs_are_named(x, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        eb.compare_means(x, y, paired=True, **options)


@pytest.mark.parametrize("compare", [eb.compare_means, eb.compare_variances])
@pytest.mark.parametrize(
    "make",
    [np.array, list, pl.Series, lambda m: pd.Series(m, dtype="boolean"), np.int64, lambda m: m + 1],
)
def test_a_mask_is_not_a_sample(compare, make):
    mask = make(np.arange(18) % 3 == 0)
    for pair in [(AFTER, mask), (mask, AFTER)]:
        with pytest.raises(ValueError, match=rf"which group.*{compare.__name__}\(values\[group =="):
            compare(*pair)


def test_labels_are_not_a_sample():
    chicks = eb.load("chickwts")
    for feed in (chicks.feed, chicks.feed.astype("category")):
        with pytest.raises(ValueError, match=r"compare_means\(values\[group =="):
            eb.compare_means(chicks.weight, feed)


def test_small_counts_are_a_sample():
    assert eb.compare_means([0, 3, 5, 2, 2, 6], [0, 1, 1, 0, 0, 1]).median() == pytest.approx(2.5)


def with_t(t, m):
    """Two samples of m with this t statistic."""
    return eb.compare_means_from_stats([t * (2 / m) ** 0.5, 0], [1, 1], [m, m], equal_var=True)


def test_factors_agree_with_bayesfactor():
    # From ttestBF in R's BayesFactor 0.9.12.
    gap = eb.compare_means(*map(CHICKS.get_group, ["horsebean", "linseed"]), equal_var=True)
    found = np.exp([gap.log_bayes_factor(side) for side in ("two-sided", "less", "greater")])
    assert found == pytest.approx([5.97574135, 11.8203484, 0.131134337], rel=1e-7)
    twelve = stats.zscore(np.arange(12), ddof=1) + 2 / 12**0.5
    assert eb.compare_means(twelve, 0, paired=True).log_bayes_factor() == pytest.approx(0.242824045)


@pytest.mark.parametrize(
    ("t", "m", "scale"),
    [
        (0, 2, 1),
        (3, 2, 0.1),
        (1e6, 3, 1),
        (8, 50, 0.01),
        (60, 5000, 0.7),
        (0.1, 10**7, 5),
        (3000, 10**7, 1),
    ],
)
def test_factors_against_mpmath_on_both_sides(t, m, scale):
    with mp.workdps(35):
        N, df, t_ = mp.mpf(m) / 2, mp.mpf(2 * m - 2), mp.mpf(t)
        a = (df + 1) / 2

        def given(u, against):
            g = scale**2 * mp.exp(u)
            x = (1 + t_**2 / (1 + N * g) / df) / (1 + t_**2 / df)
            if not against:
                factor = x**-a
            elif -a * mp.log(x) < 30 or a < 100:
                rest = mp.betainc(0.5, a, 0, 1 - x, True) if x > 0.5 else None
                factor = x**-a * (mp.betainc(a, 0.5, 0, x, True) if rest is None else 1 - rest)
            else:
                # Pfaff's transformation of the same function, whose terms soon become negligible.
                terms = np.cumprod([(k + 0.5) / (a + 1 + k) * x / (x - 1) for k in range(20)])
                factor = (1 + terms.sum()) / mp.sqrt(1 - x) / a / mp.beta(a, 0.5)
            return factor * mp.exp(-(u + mp.exp(-u)) / 2) / mp.sqrt(2 * mp.pi * (1 + N * g))

        marks = [-4.5, -2, 0, 3, 6, 10, 15, 22, 26, 30, 34, 40, 60]
        both, less = (
            mp.quad(lambda u, s=side: given(u, s), marks, method="gauss-legendre", maxdegree=3)
            for side in (False, True)
        )
        expected = [float(mp.log(value)) for value in (both, less, 2 * both - less)]
    found = [
        with_t(t, m).log_bayes_factor(s, scale=scale) for s in ("two-sided", "less", "greater")
    ]
    assert found == pytest.approx(expected, abs=1e-8, rel=1e-14)


@pytest.mark.parametrize("options", [{}, {"method": "welch"}, {"variance_ratio": 2}])
def test_no_factor_under_unequal_variances(options):
    with pytest.raises(ValueError, match="unequal variances"):
        eb.compare_means(AFTER, BEFORE, **options).log_bayes_factor()


def test_a_factor_needs_a_positive_scale():
    with pytest.raises(ValueError, match="positive"):
        with_t(1, 5).log_bayes_factor(scale=0)


@pytest.mark.parametrize("prior", [(0.5, 0.5), [(0.001, 1), (3, 3)]])
def test_joint_draws_of_proportions_have_the_exact_margins(prior):
    fit = eb.compare_proportions([0, 7], [12, 15], prior=prior)
    draws = fit.draws(2000, rng=1)
    for posterior in (fit.difference, fit.log_odds_ratio, fit.root_sine_difference):
        assert stats.kstest(draws[posterior.name], posterior.cdf).pvalue > 0.001
    assert (np.sign(draws).nunique(axis=1) == 1).all()
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)


def test_priors_for_named_groups_are_not_matched_by_position():
    counts = pd.DataFrame({"yes": [3, 9], "of": [10, 12]}, ["drug", "control"])
    priors = pd.DataFrame({"b": [1, 2], "a": [5, 7]}, counts.index)
    assert eb.compare_proportions(counts.yes, counts.of, prior=priors).a == (8, 16)
    with pytest.raises(ValueError, match="disagree"):
        eb.compare_proportions(counts.yes, counts.of, prior=priors[::-1])
    with pytest.raises(ValueError, match="disagree"):
        eb.compare_proportions(counts.yes, counts.of[::-1])


def test_a_single_number_asks_for_pairing():
    with pytest.raises(ValueError, match="with the number 0, pass paired=True"):
        eb.compare_means([1.2, 0.4, 2.2], 0)
