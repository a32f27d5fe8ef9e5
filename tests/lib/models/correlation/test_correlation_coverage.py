import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import exactbayes as eb

LEVELS = (0.01, 0.05, 0.5, 0.95)


def assert_near(result, expected):
    expected = np.asarray(expected)
    error = np.sqrt(expected * (1 - expected) / result.replications)
    assert (np.abs(result.estimate - expected) <= 4 * error).all(), (result, expected)


def chance_that_r_exceeds(value, rho, n):
    """Integrate Fisher's density of the sample correlation."""

    def density(r):
        shape = (1 - r**2) ** ((n - 4) / 2) * (1 - rho * r) ** (1.5 - n)
        return shape * special.hyp2f1(0.5, 0.5, n - 0.5, (1 + rho * r) / 2)

    return integrate.quad(density, value, 1)[0] / integrate.quad(density, -1, 1)[0]


@pytest.mark.parametrize("n", [3, 4, 9, 200, 10**7])
@pytest.mark.parametrize("rho", [-0.999999, 0, 0.6])
def test_the_matching_prior_gives_exact_confidence_limits(n, rho):
    result = eb.correlation_coverage(
        n, rho=rho, prior="matching", levels=LEVELS, replications=100_000, rng=1
    )
    assert_near(result, LEVELS)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": "jeffreys"},
        {"prior": 2.0, "method": "approximate"},
        {"prior": lambda rho: 1 + rho},
        {"method": "tanh"},
        {"prior": "jeffreys", "method": "tanh-refined"},
    ],
)
def test_agrees_with_the_sampling_distribution_of_r(options):
    n, rho = 9, 0.7

    def exact(level):
        def gap(r):
            return eb.correlation_from_stats(r, n, **options).ppf(level) - rho

        return chance_that_r_exceeds(optimize.brentq(gap, -0.99, 0.9999, xtol=1e-6), rho, n)

    result = eb.correlation_coverage(n, rho=rho, replications=400_000, rng=2, **options)
    assert_near(result, [exact(0.05), exact(0.95)])


def test_a_refined_approximation_that_is_not_monotone_agrees_with_fits_to_raw_samples():
    options = {"prior": 5.0, "method": "tanh-refined"}
    samples = np.random.default_rng(3).normal(size=(400, 2, 4))
    limits = np.array([eb.correlation(x, y, **options).ppf(0.2) for x, y in samples])
    result = eb.correlation_coverage(4, rho=0, levels=0.2, replications=100_000, rng=3, **options)
    assert result.estimate[0] == pytest.approx(np.mean(limits >= 0), abs=0.08)


@pytest.mark.parametrize(("rho", "expected"), [(-0.5, 1), (0.9, 0)])
def test_a_prior_that_excludes_the_truth_covers_always_or_never(rho, expected):
    prior = stats.uniform(0, 0.5).pdf
    result = eb.correlation_coverage(12, rho=rho, prior=prior, replications=50, rng=4)
    assert result.estimate.tolist() == [expected, expected]


def test_one_seed_gives_every_prior_the_same_samples():
    # When the truth is zero, the median is above it exactly when r is, under any symmetric prior.
    estimates = {
        eb.correlation_coverage(8, rho=0, prior=prior, levels=0.5, rng=5).estimate[0]
        for prior in ("uniform", "jeffreys", 3.0)
    }
    assert len(estimates) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 2}, "at least 3"),
        ({"n": 9.5}, "whole number"),
        ({"n": [9, 10]}, "n must be a single"),
        ({"rho": 1}, "above -1 and below 1"),
        ({"rho": np.nan}, "rho is missing"),
        ({"rho": [0.1, 0.2]}, "rho must be a single"),
        ({"prior": -7.0}, "improper"),
        ({"prior": "jeffreys", "method": "tanh"}, "cannot take account"),
        ({"method": "fisher"}, "method must be one of"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        eb.correlation_coverage(**({"n": 9, "rho": 0.5} | change))
