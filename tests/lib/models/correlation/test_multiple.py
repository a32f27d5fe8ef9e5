from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import exactbayes as eb

LEVELS = np.array([0.025, 0.5, 0.975])


def log_series(a, c, x):
    """log ₂F₁(a, a; c; x) from the terms near its largest, of which mpmath gives the first."""
    root = mp.sqrt(x)
    peak = max(a * root / (1 - root) - c / 2, 0)
    reach = 12 * mp.sqrt((peak + c + 1) / (1 - root)) + 50 / (1 - root)
    first = int(max(peak - reach, 0))
    j = np.arange(first, int(peak + reach), dtype=np.longdouble)
    a_, c_, x_ = (np.longdouble(mp.nstr(mp.mpf(value), 25)) for value in (a, c, x))
    logs = np.append(0, np.cumsum(np.log((a_ + j) ** 2 * x_ / ((c_ + j) * (j + 1)))))
    start = mp.log(mp.rf(a, first) ** 2 / mp.rf(c, first) / mp.factorial(first)) + first * mp.log(x)
    return start + special.logsumexp(logs.astype(float))


@pytest.mark.parametrize(
    ("r_squared", "n", "p"),
    [
        (0.5, 3, 1),
        (0.9, 4, 2),
        (0.3, 12, 10),
        (0.99, 40, 3),
        (0.85, 600, 500),
        (0.002, 5000, 10),
        (2e-7, 10**7, 4),
        (0.1, 10**7, 2),
    ],
)
def test_quantiles_against_the_hypergeometric_series(r_squared, n, p):
    posterior = eb.multiple_correlation_from_stats(r_squared, n, p)
    quantiles, tails = posterior.ppf(LEVELS), np.array([1e-13, 1e-5])
    cuts = [*posterior.ppf(tails), *quantiles, *posterior.isf(tails[::-1])]
    with mp.workdps(30):
        a, c = mp.mpf(n - 1) / 2, mp.mpf(p) / 2

        def density(share):
            x = share * r_squared
            series = mp.log(mp.hyp2f1(a, a, c, x)) if n < 100 else log_series(a, c, x)
            return mp.exp(a * mp.log1p(-share) + series)

        def in_angle(angle):
            return density(mp.sin(angle) ** 2) * mp.sin(2 * angle)

        masses = [
            mp.quad(
                in_angle, [mp.asin(mp.sqrt(x)) for x in ends], method="gauss-legendre", maxdegree=3
            )
            for ends in pairwise(cuts)
        ]
        for i, (level, quantile) in enumerate(zip(LEVELS, quantiles, strict=True)):
            error = (sum(masses[: i + 2]) - level * sum(masses)) / density(mp.mpf(quantile))
            assert abs(error) < 1e-8 * np.ptp(quantiles)


def test_one_covariate_gives_the_square_of_a_correlation():
    # A uniform prior on ρ is Beta(1/2, 1) on its square.
    share = eb.multiple_correlation_from_stats(0.36, 11, 1, prior=(0.5, 1))
    rho, x = eb.correlation_from_stats(-0.6, 11), np.array([0.1, 0.5, 0.9])
    assert share.cdf(x**2) == pytest.approx(rho.cdf(x) - rho.cdf(-x), abs=1e-10)


def test_data_give_the_r_squared_of_least_squares():
    eggs = eb.load("cuckoos")
    share = eb.multiple_correlation(eggs.length, eggs[["breadth", "species"]])
    indicators = eggs.species.to_numpy()[:, None] == np.array(eggs.species.unique())
    left = np.linalg.lstsq(np.column_stack([indicators, eggs.breadth]), eggs.length)[1][0]
    assert share.r_squared == pytest.approx(1 - left / 119 / eggs.length.var())
    assert share.adjusted_r_squared == pytest.approx(1 - left / 113 / eggs.length.var())
    expected = eb.multiple_correlation_from_stats(share.r_squared, 120, 6).ppf(LEVELS)
    assert share.ppf(LEVELS) == pytest.approx(expected)


def test_coverage_agrees_with_samples_of_raw_data():
    rng = np.random.default_rng(5)
    data = rng.normal(size=(20_000, 10, 4))
    data[..., 0] += data[..., 1]
    data -= data.mean(axis=1, keepdims=True)
    products = data.mT @ data
    r_squared = 1 - 1 / (products[:, 0, 0] * np.linalg.inv(products)[:, 0, 0])
    found = eb.multiple_correlation_coverage(10, 3, rho_squared=0.5, replications=10**5, rng=1)
    # The sample that is only just covered has its quantile at the truth.
    for level, coverage in zip(found.levels, found.estimate, strict=True):
        border = eb.multiple_correlation_from_stats(np.quantile(r_squared, 1 - coverage), 10, 3)
        assert border.cdf(0.5) == pytest.approx(level, abs=0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: eb.multiple_correlation([1, 2, 4, 3], None), "covariates, must be at least 1"),
        (lambda: eb.multiple_correlation([1, 2, 4, 3], [2, 4, 8, 6]), "y is exactly a linear"),
        (lambda: eb.multiple_correlation([1, 1, 1, 1], [2, 4, 8, 6]), "y is constant"),
        (lambda: eb.multiple_correlation([1, 2, 4], np.eye(3)[:, :2]), "Too few rows"),
        (
            lambda: eb.multiple_correlation([1, 2, 4, 3], np.outer([1, 5, 2, 2], [1, 2])),
            "collinear",
        ),
        (lambda: eb.multiple_correlation_from_stats(1, 30, 3), "less than 1"),
        (lambda: eb.multiple_correlation_from_stats(-0.1, 30, 3), "unadjusted"),
        (lambda: eb.multiple_correlation_from_stats(0.5, 3, 30), "Too few rows"),
        (lambda: eb.multiple_correlation_from_stats(0.5, 30, 3, prior=2), "two constants"),
        (lambda: eb.multiple_correlation_from_stats(0.5, 30, 3, prior=(0, 1)), "two positive"),
        (lambda: eb.multiple_correlation_coverage(30, 3, rho_squared=1), "below 1"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
