"""What a random intercept and a meta-analysis share."""

import gc
import weakref

import numpy as np
import pytest

import exactbayes as eb

RNG = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(60), np.arange(60) % 3 + 2)
NOISE = RNG.normal(size=len(GROUPS))


@pytest.mark.parametrize(
    "make",
    [
        lambda: eb.variance_components(NOISE, GROUPS),
        lambda: eb.meta_analysis(NOISE, 1 + GROUPS / 60),
        lambda: eb.meta_correlations([0.1, 0.3, 0.4], [50, 60, 70]),
    ],
)
def test_a_fit_is_freed_without_waiting_for_the_collector(make):
    gc.disable()
    try:
        fit = make()
        fit.summary()
        algebra = weakref.ref(fit._algebra)
        del fit
        assert algebra() is None
    finally:
        gc.enable()


def test_a_qr_of_each_size_of_group_gives_what_the_sums_of_products_do():
    algebra = eb.variance_components(NOISE, GROUPS, RNG.normal(size=(len(GROUPS), 2)))._algebra
    ratios = np.array([0, 0.1, 1, 1e4])
    assert np.abs(algebra._from_rows(ratios)) == pytest.approx(np.abs(algebra._triangles(ratios)))
    # Three sizes, and four columns in (X y).
    assert len(algebra._fewest_rows[1]) == 3 * 4
