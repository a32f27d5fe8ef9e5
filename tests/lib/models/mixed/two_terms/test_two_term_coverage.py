import numpy as np
import pandas as pd
import pytest

import exactbayes as eb
from exactbayes._inputs.design import read_formula
from exactbayes._models.mixed.sums import Odds
from exactbayes._models.mixed.two_terms.coverage import Experiments
from exactbayes._models.mixed.two_terms.design import TwoTermDesign

RATINGS = "(1|subject) + (1|rater)"
TRUTH = {"subject": 1, "rater": 0.3, "residual": 0.2}


def ratings(subjects, raters):
    subject, rater = np.indices((subjects, raters)).reshape(2, -1)
    return pd.DataFrame({"subject": subject, "rater": rater})


@pytest.mark.parametrize(
    ("formula", "shape", "numerator", "denominator"),
    [
        (f"y ~ {RATINGS}", (100, 2), [1, 0, 0], [1, 1, 1]),
        (f"y ~ x + {RATINGS}", (9, 5), [0, 1, 0], [0, 0, 1]),
        ("y ~ x + (1|subject:pair) + (1|subject)", (5, 6), [0, 4, 0], [1, 1, 1]),
        ("y ~ x + (1|subject) + (0 + x|subject)", (8, 5), [1, 0, 0], [1, 0, 1]),
    ],
)
def test_each_experiment_gets_the_probability_of_its_own_fit(
    formula, shape, numerator, denominator
):
    rng = np.random.default_rng(1)
    table = ratings(*shape).sample(frac=0.9, random_state=1)
    table = table.assign(x=rng.normal(size=len(table)), y=0.0, pair=table.rater // 2)
    design, _, terms = read_formula(formula, table, "raise")
    truth = np.array([1, 0.3, 0.2])
    odds = Odds.of(np.array(numerator), np.array(denominator))
    experiments = Experiments(TwoTermDesign(design, terms), truth, odds)
    responses = experiments.responses(4, rng)
    value = truth @ numerator / (truth @ denominator)
    fits = [eb.fit(formula, table.assign(y=y)) for y in responses.T]
    expected = [fit.ratio_of_variances(numerator, denominator).cdf(value) for fit in fits]
    assert experiments.probability_below(responses) == pytest.approx(expected, abs=2e-4)


def test_agreement_of_two_raters_is_covered_as_plain_simulation_found():
    coverage = eb.two_term_coverage(
        "(1|rater) + (1|subject)",
        ratings(100, 2),
        variances=TRUTH,
        numerator="subject",
        levels=(0.025, 0.975),
        rng=1,
    )
    assert coverage.about.model.startswith("Coverage for subject / (rater + subject + residual)")
    assert np.diff(coverage.estimate) == pytest.approx(0.970, abs=0.015)


def test_consistency_is_a_pivot_far_from_zero():
    coverage = eb.two_term_coverage(
        f"~ {RATINGS}",
        ratings(12, 3),
        variances={"subject": 50, "rater": 500, "residual": 1},
        numerator="subject",
        denominator="residual",
        levels=[0.05, 0.5, 0.95],
        rng=2,
    )
    assert (np.abs(coverage.estimate - coverage.levels) < 3.5 * coverage.standard_error).all()


@pytest.mark.parametrize(("numerator", "expected"), [("rater", 1), (["subject", "residual"], 0)])
def test_a_truth_at_an_end_of_the_range_is_outside_every_interval(numerator, expected):
    truth = TRUTH | {"rater": 0}
    coverage = eb.two_term_coverage(
        RATINGS, ratings(6, 3), variances=truth, numerator=numerator, replications=50
    )
    assert coverage.estimate.tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": "(1|subject)"}, "use ratio_coverage"),
        ({"variances": {"subject": 1, "residual": 1}}, "a value for each"),
        ({"variances": TRUTH | {"rater": -1}}, "negative"),
        ({"variances": TRUTH | {"residual": 0}}, "times the residual"),
        ({"variances": [0, 0, 1], "denominator": "rater"}, "0/0"),
        ({"data": ratings(6, 1)}, "one level"),
    ],
)
def test_a_simulation_that_makes_no_sense_is_refused(change, message):
    usual = {"formula": RATINGS, "data": ratings(6, 3), "variances": TRUTH, "numerator": "subject"}
    with pytest.raises(ValueError, match=message):
        eb.two_term_coverage(**usual | change)
