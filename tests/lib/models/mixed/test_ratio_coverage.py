import tracemalloc

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import exactbayes as eb
from exactbayes._inputs.columns import labels
from exactbayes._inputs.design import RandomTerm, read_design
from exactbayes._models.mixed.coverage import Contrasts, SplitRule
from exactbayes._models.mixed.one_term import OneTerm

PRIORS = ["jeffreys", "two-group", "one-at-a-time"]
KANG_X = np.vstack(
    3 * [[[1, 0, 0], [1, 1, 0], [1, 1, 1]]] + 2 * [[[1, 0, 1], [0, 1, 0], [1, 1, 1]]]
)
TABLE_1 = {
    0.5: [(0.080, 1.000), (0.073, 1.000), (0.052, 1.000)],
    1: [(0.089, 0.995), (0.074, 0.995), (0.052, 1.000)],
    10: [(0.123, 0.951), (0.077, 0.931), (0.048, 0.950)],
    20: [(0.131, 0.955), (0.080, 0.929), (0.048, 0.945)],
    50: [(0.149, 0.965), (0.086, 0.934), (0.051, 0.947)],
}


def grouped(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def covariates(groups, rng):
    """One column that varies within groups and one that does not."""
    return np.column_stack(
        [rng.normal(size=len(groups)), rng.normal(size=groups.max() + 1)[groups]]
    )


def design_of(groups, X, prior="one-at-a-time", intercept=True):
    coded, (grouping,) = read_design(X, [labels(groups, "groups")], intercept, "raise")
    y = np.random.default_rng(1).normal(size=len(groups))
    return OneTerm(coded, y, [RandomTerm.of([grouping])], prior), coded.matrix


def dense_contrasts(groups, matrix):
    K = linalg.null_space(matrix.T)
    marks = K.T @ np.eye(groups.max() + 1)[groups]
    values, vectors = np.linalg.eigh(marks @ marks.T)
    return np.where(values < 1e-11, 0, values), K @ vectors


def assert_near(result, expected, other_replications=np.inf):
    expected = np.asarray(expected)
    variance = expected * (1 - expected) * (1 / result.replications + 1 / other_replications)
    assert (np.abs(result.estimate - expected) <= 4 * np.sqrt(variance)).all(), (result, expected)


@pytest.mark.parametrize("ratio", TABLE_1)
def test_reproduces_kangs_table(ratio):
    for prior, printed in zip(PRIORS, TABLE_1[ratio], strict=True):
        result = eb.ratio_coverage(
            grouped([3] * 5), KANG_X, intercept=False, ratio=ratio, prior=prior, rng=1
        )
        assert_near(result, printed, 10_000)


@pytest.mark.parametrize(
    ("k", "n", "ratio"),
    [(2, 2, 1), (2, 2, 1e10), (6, 5, 0.02), (6, 5, 1e100), (40, 3, 0.1), (20_000, 4, 0.004)],
)
def test_agrees_with_the_truncated_f(k, n, ratio):
    G, w, levels = stats.f(k - 1, k * (n - 1)).cdf, 1 + n * ratio, (0.01, 0.05, 0.5, 0.95)

    def exact(level):
        def gap(p):
            return 1 - p / G(w * stats.f.ppf(p, k - 1, k * (n - 1))) - level

        return 1 if gap(1e-9) < 0 else 1 - optimize.brentq(gap, 1e-9, 1 - 1e-9)

    result = eb.ratio_coverage(
        grouped([n] * k), ratio=ratio, levels=levels, replications=40_000, rng=2
    )
    assert_near(result, [exact(level) for level in levels])


@pytest.mark.parametrize("prior", [*PRIORS, "restricted", (0.55, 1), (30, -4)])
@pytest.mark.parametrize("ratio", [1e-6, 0.3, 50, 1e8])
@pytest.mark.parametrize(
    "sizes", [[3, 3, 3], [2, 2, 3, 10, 25], [1] * 12 + [80], [2] * 40 + [5] * 20], ids=len
)
def test_each_probability_is_that_of_a_single_fit(sizes, ratio, prior):
    rng, groups = np.random.default_rng(3), grouped(sizes)
    X = covariates(groups, rng)
    design, matrix = design_of(groups, X, prior)
    values, directions = dense_contrasts(groups, matrix)
    effects = rng.standard_t(3, (6, len(sizes))) * np.sqrt(ratio / 3)
    samples = effects[:, groups] + rng.normal(size=(6, len(groups)))
    found = SplitRule(design, values, ratio).probability_below((samples @ directions) ** 2)
    fits = [eb.variance_components(y, groups, X, prior=prior).ratio.cdf(ratio) for y in samples]
    assert found == pytest.approx(fits, abs=1e-6)


@pytest.mark.parametrize("effects", [None, stats.expon(3, 2)], ids=["normal", "skewed"])
@pytest.mark.parametrize("intercept", [True, False])
def test_sums_of_squares_are_distributed_as_those_of_whole_samples(effects, intercept):
    rng = np.random.default_rng(4)
    groups = rng.permutation(grouped([2] * 7 + [3] * 5 + [1, 9]))
    design, matrix = design_of(groups, covariates(groups, rng), intercept=intercept)
    values, directions = dense_contrasts(groups, matrix)
    shape = (20_000, 14)
    standard = rng.normal(size=shape) if effects is None else rng.exponential(size=shape) - 1
    samples = 2 * standard[:, groups] + rng.normal(size=(20_000, len(groups)))
    contrasts = Contrasts(design, 4.0, effects)
    squares = contrasts.squares(20_000, rng)
    for theta in (0, 1, 100):
        whole = (samples @ directions) ** 2 @ (1 / (1 + theta * values))
        assert stats.ks_2samp(squares @ (1 / (1 + theta * contrasts.eigenvalues)), whole)[1] > 1e-3


@pytest.mark.parametrize("effects", [stats.laplace(), stats.uniform(), stats.norm(5, 3)])
def test_with_many_groups_the_kurtosis_sets_the_coverage(effects):
    inflation = 1 + effects.stats("k") * 3 / 8 * (8 / 9) ** 2
    result = eb.ratio_coverage(
        grouped([4] * 1000), ratio=2, effects=effects, replications=4000, rng=5
    )
    expected = 2 * stats.norm.cdf(stats.norm.ppf(0.95) / np.sqrt(inflation)) - 1
    assert np.ptp(result.estimate) == pytest.approx(expected, abs=0.02)


def test_every_quantile_covers_a_ratio_of_zero():
    result = eb.ratio_coverage(grouped([3] * 5), ratio=0, levels=[1e-9, 0.5], replications=100)
    assert result.estimate.tolist() == [1, 1]


@pytest.mark.parametrize("effects", [None, stats.t(5)])
def test_one_seed_gives_the_same_experiments_for_equal_priors(effects):
    named, pair = (
        eb.ratio_coverage(grouped([2, 3, 4, 5]), ratio=2, prior=prior, effects=effects, rng=6)
        for prior in ("two-group", (1, 0.5))
    )
    assert named.estimate.tolist() == pair.estimate.tolist()


@pytest.mark.parametrize(
    ("k", "replications", "effects"), [(5, 200_000, None), (20_000, 200, stats.laplace())]
)
def test_memory_is_bounded(k, replications, effects):
    tracemalloc.start()
    eb.ratio_coverage(grouped([2] * k), ratio=1, replications=replications, effects=effects)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratio": -1}, "at least 0 and below"),
        ({"ratio": np.inf}, "infinite"),
        ({"ratio": [1, 2]}, "single number"),
        ({"groups": [0, 1, 2]}, "no replication"),
        ({"X": [0, 0, 0, 1, 1, 1]}, "improper"),
        ({"groups": [0, 0, None, 1, 1, 1]}, "missing"),
        ({"prior": "flat"}, "must be one of"),
        ({"effects": stats.t(2)}, "finite, positive variance"),
        ({"effects": stats.cauchy()}, "finite, positive variance"),
        ({"effects": stats.t}, "with its parameters"),
        ({"effects": "laplace"}, "SciPy distribution"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        eb.ratio_coverage(**({"groups": grouped([3, 3]), "ratio": 1} | change))


@pytest.mark.parametrize(
    ("sizes", "ratio", "kang", "restricted"),
    [([30] + [1] * 9, 3, 0.942, 0.952), ([200] + [1] * 5, 3, 0.924, 0.967)],
)
def test_the_restricted_prior_mends_an_upper_limit(sizes, ratio, kang, restricted):
    for prior, expected in [("one-at-a-time", kang), ("restricted", restricted)]:
        options = {"levels": 0.95, "replications": 40_000, "rng": 1}
        assert_near(
            eb.ratio_coverage(grouped(sizes), ratio=ratio, prior=prior, **options), expected
        )
