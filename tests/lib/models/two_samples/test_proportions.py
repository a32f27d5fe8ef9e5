import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import exactbayes as eb

MILLION = 10**6
SCALES = {
    "difference": lambda p: p,
    "log_odds_ratio": special.logit,
    "root_sine_difference": lambda p: np.arcsin(np.sqrt(p)),
}
# Each scale's map from a proportion, and the map back, which is constant outside the range.
MP_SCALES = {
    "difference": (lambda p: p, lambda v: min(max(v, 0), 1)),
    "log_odds_ratio": (lambda p: mp.log(p) - mp.log(1 - p), mp.sigmoid),
    "root_sine_difference": (
        lambda p: mp.asin(mp.sqrt(p)),
        lambda v: mp.sin(min(max(v, 0), mp.pi / 2)) ** 2,
    ),
}


@mp.workdps(15)
def below(d, scale, successes, trials):
    """Average the first beta's distribution function over the second, under Jeffreys' prior."""
    there, back = MP_SCALES[scale]
    (a1, b1), (a2, b2) = ((x + 0.5, n - x + 0.5) for x, n in zip(successes, trials, strict=True))
    constant = 2 / mp.beta(a2, b2)

    def first_below(p):
        # mpmath's series is too slow for huge counts. The library uses neither function.
        if b1 > 1000:
            return special.betainc(a1, b1, float(p))
        return mp.betainc(a1, b1, 0, p, regularized=True)

    def integrand(angle):
        sin, cos = mp.sin(angle), abs(mp.cos(angle))
        return (
            first_below(back(there(sin**2) + d))
            * sin ** (2 * a2 - 1)
            * cos ** (2 * b2 - 1)
            * constant
        )

    levels = [0, 1e-15, 1e-4, 0.5, 1 - 1e-4, 1 - 1e-15, 1]
    cuts = [*stats.beta(a2, b2).ppf(levels)]
    cuts += [back(there(mp.mpf(p)) - d) for p in stats.beta(a1, b1).ppf(levels)]
    return float(mp.quad(integrand, sorted({mp.asin(mp.sqrt(p)) for p in cuts})))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("successes", "trials"),
    [
        pytest.param((38, 17), (55, 52), id="streptomycin"),
        pytest.param((10, 30), (30, 30), id="no failures in one group"),
        pytest.param((0, 0), (5, 9), id="infinite at zero"),
        pytest.param((1, 0), (1, 1), id="a jump at the end"),
        pytest.param((500_000, 500_900), (MILLION, MILLION), id="millions"),
        pytest.param((3, 0), (MILLION, MILLION), id="rare in millions"),
        pytest.param((1, 333_333), (2, MILLION), id="two against a million"),
    ],
)
def test_quantiles_against_mpmath(successes, trials, scale):
    posterior = getattr(eb.compare_proportions(successes, trials), scale)
    ends = posterior.interval(0.95)
    for level, end in zip((0.025, 0.975), ends, strict=True):
        error = abs(below(end, scale, successes, trials) - level) / posterior.pdf(end)
        assert error < 1e-8 * (ends[1] - ends[0])


@pytest.mark.parametrize("d", [-0.01, 0, 0.001, 0.02])
def test_a_far_tail_includes_the_mass_beyond_zero(d):
    counts = (15, 0), (15, 15)
    expected = below(d, "difference", *counts)
    assert eb.compare_proportions(*counts).difference.cdf(d) == pytest.approx(
        expected, rel=1e-7, abs=0
    )


def test_two_uniforms_give_a_triangle_with_its_kink():
    difference = eb.compare_proportions([0, 0], [0, 0], prior=(1, 1)).difference
    points = np.array([-1, -0.6, -1e-9, 0, 0.2, 1])
    assert difference.pdf(points) == pytest.approx(1 - np.abs(points), abs=1e-9)
    assert difference.hdi(0.75) == pytest.approx((-0.5, 0.5), abs=1e-7)


def test_a_density_that_is_infinite_at_the_end():
    difference = eb.compare_proportions([5, 0], [5, 9], prior=(0.2, 0.2)).difference
    # Within g of the end, the probability is a Dirichlet integral with a relative error of order g.
    gap = 2.0**-30
    corner = gap**0.4 * special.gamma(0.2) ** 2 / special.gamma(1.4)
    corner /= special.beta(5.2, 0.2) * special.beta(0.2, 9.2)
    assert difference.sf(1 - gap) == pytest.approx(corner, rel=1e-6)
    assert difference.hdi(0.9)[1] == 1


def test_the_chance_of_exceeding_is_fishers_exact_test():
    # With these priors the two are equal, by the link between beta and binomial tails.
    result = eb.compare_proportions([14, 9], [17, 20], prior=[(0, 1), (1, 0)])
    expected = stats.fisher_exact([[14, 3], [9, 11]], alternative="greater").pvalue
    for scale in SCALES:
        assert getattr(result, scale).cdf(0) == pytest.approx(expected, rel=1e-8)


def test_a_group_with_no_failures_has_a_finite_interval():
    low, high = eb.compare_proportions([10, 30], [30, 30]).log_odds_ratio.interval(0.95)
    assert -15 < low < high < -2


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_draws_of_each_proportion(seed):
    rng = np.random.default_rng(seed)
    trials, prior = rng.integers(1, 40, 2), rng.uniform(0.5, 5, (2, 2))
    successes = rng.integers(0, trials + 1)
    draws = rng.beta(prior[:, 0] + successes, prior[:, 1] + trials - successes, (100_000, 2))
    result = eb.compare_proportions(successes, trials, prior=prior)
    for scale, transform in SCALES.items():
        gaps, posterior = transform(draws) @ [1, -1], getattr(result, scale)
        assert posterior.cdf(np.quantile(gaps, [0.1, 0.6])) == pytest.approx([0.1, 0.6], abs=0.006)
        assert posterior.mean() == pytest.approx(gaps.mean(), abs=0.015 * gaps.std())
        assert posterior.std() == pytest.approx(gaps.std(), rel=0.015)


@pytest.mark.parametrize("scale", SCALES)
def test_swapping_groups_or_outcomes_reflects_the_posterior(scale):
    low, high = getattr(eb.compare_proportions([7, 2], [12, 20]), scale).interval(0.9)
    for counts in ([2, 7], [20, 12]), ([5, 18], [12, 20]):
        swapped = getattr(eb.compare_proportions(*counts), scale)
        assert swapped.interval(0.9) == pytest.approx((-high, -low), abs=1e-9)


@pytest.mark.parametrize("scale", SCALES)
def test_normal_approximations_are_right_for_large_counts(scale):
    counts = [300_000, 20_000], [MILLION, 100_000]
    exact = getattr(eb.compare_proportions(*counts), scale)
    normal = getattr(eb.compare_proportions(*counts, method="normal"), scale)
    assert exact.cdf(normal.ppf([0.1, 0.5, 0.9])) == pytest.approx([0.1, 0.5, 0.9], abs=1e-3)


def test_shows_the_difference_and_the_log_odds_ratio():
    table = eb.compare_proportions([38, 17], [55, 52]).summary()
    assert list(table.index) == ["difference", "log odds ratio"]


@pytest.mark.parametrize(
    ("successes", "trials", "options", "message"),
    [
        ([3, 12], [10, 11], {}, "second group has more successes than trials, 12 of 11"),
        ([0.3, 0.5], [10, 10], {}, "successes must be a whole number"),
        ([-1, 5], [10, 10], {}, "zero or more"),
        ([1, 2, 3], [5, 5, 5], {}, "two numbers"),
        ([1, 2], 5, {}, "trials must hold two numbers"),
        ([1, np.nan], [5, 5], {}, "missing"),
        (pd.Series({"a": 1, "b": 2}), pd.Series({"b": 5, "a": 9}), {}, "indexes"),
        ({"won": pd.Series({"a": 1, "b": 2})}, pd.Series({"b": 5, "a": 9}), {}, "indexes"),
        ([0, 2], [5, 5], {"prior": (0, 0)}, "first group has no successes.*improper"),
        ([1, 5], [5, 5], {"prior": (1, 0)}, "second group has no failures.*improper"),
        ([1, 2], [5, 5], {"prior": (-1, 1)}, "negative"),
        ([1, 2], [5, 5], {"prior": (1, np.nan)}, "prior is missing"),
        ([1, 2], [5, 5], {"prior": "jeffreys"}, "two constants"),
        ([1, 2], [5, 5], {"method": "wald"}, "method must be one of"),
    ],
)
def test_bad_input_is_refused(successes, trials, options, message):
    with pytest.raises(ValueError, match=message):
        eb.compare_proportions(successes, trials, **options)
