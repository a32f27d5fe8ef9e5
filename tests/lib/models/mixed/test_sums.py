"""Sums of variances, ratios of such sums, and intraclass correlations."""

import numpy as np
import pytest

import exactbayes as eb

LEVELS = [0.025, 0.5, 0.975]
DYE = eb.fit("Yield ~ (1|Batch)", eb.load("dyestuff"))
RATINGS = eb.load("shrout_fleiss")
JUDGED = eb.fit("rating ~ (1|judge) + (1|subject)", RATINGS)


def test_with_one_term_a_ratio_of_sums_is_a_function_of_the_ratio():
    theta = DYE.ratio.ppf(LEVELS)
    for above, below, expected in [
        ({"Batch": 4}, None, 4 * theta / (1 + theta)),
        ("Batch", {"Batch": 1, "residual": 1 / 5}, theta / (theta + 1 / 5)),
        (["Batch", "residual"], "Batch", 1 + 1 / theta[::-1]),
        ([1, 3], [2, 1], ((theta + 3) / (2 * theta + 1))[::-1]),
    ]:
        assert DYE.ratio_of_variances(above, below).ppf(LEVELS) == pytest.approx(expected, rel=1e-8)
    assert DYE.ratio_of_variances("residual", "Batch").mean() == np.inf


def test_with_one_term_a_sum_agrees_with_its_parts():
    between, within = DYE.between, DYE.within
    for name, part in [("Batch", between), ("residual", within)]:
        tripled = DYE.sum_of_variances({name: 3})
        assert tripled.ppf(LEVELS) == pytest.approx(3 * part.ppf(LEVELS), rel=1e-7)
    total, draws = DYE.sum_of_variances(), DYE.draws(20_000, rng=1)
    assert total.mean() == pytest.approx(between.mean() + within.mean(), rel=1e-6)
    below = (draws.between + draws.within).to_numpy()[:, None] < total.ppf(LEVELS)
    assert below.mean(axis=0) == pytest.approx(LEVELS, abs=0.01)


def test_the_intraclass_correlations_obey_spearman_and_brown():
    assert JUDGED.intraclass("subject")["ICC(2,1)"].ppf(LEVELS) == pytest.approx(
        [0.0269, 0.2640, 0.7455], abs=5e-5
    )
    theta = JUDGED.ratios["subject"].ppf(LEVELS)
    for raters, k in [(None, 4), (10, 10)]:
        icc = JUDGED.intraclass("subject", raters=raters)
        assert f"k = {k} raters" in repr(icc)
        assert icc["ICC(3,1)"].ppf(LEVELS) == pytest.approx(theta / (1 + theta), rel=1e-7)
        for case in (2, 3):
            single, mean = (icc[f"ICC({case},{n})"].ppf(LEVELS) for n in "1k")
            assert mean == pytest.approx(k * single / (1 + (k - 1) * single), rel=1e-7)


def test_k_is_the_harmonic_mean_of_the_subjects_raters():
    fit = eb.fit("rating ~ (1|subject) + (1|judge)", RATINGS.iloc[2:])
    assert f"k = {6 / (1 / 2 + 5 / 4):.4g} raters" in repr(fit.intraclass("subject"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: JUDGED.intraclass("rater"), r"one of \['judge', 'subject'\]"),
        (lambda: JUDGED.intraclass("subject", raters=0), "at least 1"),
        (lambda: DYE.intraclass("Batch"), "two random terms"),
        (
            lambda: eb.fit("strength ~ (1|batch/cask)", eb.load("pastes")).intraclass("batch"),
            "nest",
        ),
        (lambda: JUDGED.icc, r"Choose shares\['judge'\]"),
        (lambda: JUDGED.sum_of_variances("rater"), "The names are"),
        (lambda: JUDGED.sum_of_variances({"judge": 1, "subject": -1}), "use draws"),
        (lambda: JUDGED.ratio_of_variances({"judge": 2}, "judge"), "is 2 times the denominator"),
        (lambda: JUDGED.ratio_of_variances({"judge": 0}), "all zero"),
    ],
)
def test_a_quantity_that_makes_no_sense_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
