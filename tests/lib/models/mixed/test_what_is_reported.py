"""The interval that can reach zero, and a Bayes factor that says what it tests."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import exactbayes as eb


@pytest.mark.parametrize("name", ["dyestuff", "dyestuff2"])
def test_for_equal_groups_the_interval_is_the_shortest_in_the_log_of_w(name):
    """F/w has the F law, cut to w = 1 + 5θ of one or more."""
    table = eb.load(name)
    f, law = stats.f_oneway(*table.groupby("Batch").Yield.agg(list))[0], stats.f(5, 24)
    total = law.cdf(f)

    def ends(below):
        return f / law.ppf(total * (1 - below - np.array([0, 0.95])))

    best = optimize.minimize_scalar(
        lambda below: np.ptp(np.log(ends(below))), bounds=(0, 0.05), options={"xatol": 1e-10}
    )
    expected = (ends(best.x) - 1) / 5
    fit = eb.fit("Yield ~ (1|Batch)", table)
    assert fit.ratio.likelihood_interval() == pytest.approx(expected, rel=1e-4, abs=1e-6)
    share = expected / (1 + expected)
    assert fit.icc.likelihood_interval() == pytest.approx(share, rel=1e-4, abs=1e-6)
    rest = fit.shares["residual"].likelihood_interval()
    assert rest == pytest.approx(1 - share[::-1], rel=1e-4)


@pytest.mark.parametrize("terms", ["(1|b)", "(1|a) + (1|b)", "(1|a) + (x||b)", "(1|a) + (x|b)"])
def test_an_interval_starts_at_zero_only_for_a_term_that_may_have_no_variance(terms):
    a, b, x = np.indices((6, 8, 3)).reshape(3, -1)
    noise = pd.Series(np.random.default_rng(1).normal(size=len(a)))
    table = pd.DataFrame({"y": noise - noise.groupby(b).transform("mean") + a, "a": a, "b": b})
    fit = eb.fit(f"y ~ x + {terms}", table.assign(x=x - 1).iloc[3:])
    for name in {"a", "b"} & {*fit.ratios}:
        for kind in (fit.variances, fit.ratios, fit.shares):
            low, high = kind[name].likelihood_interval()
            assert (low == 0) == (name == "b")
            held = kind[name].cdf(high) - kind[name].cdf(low)
            another_may_be_absent = "||" in terms or (name == "a" and "(1|b)" in terms)
            if kind is fit.shares and another_may_be_absent:
                assert held > 0.95
            else:
                assert held == pytest.approx(0.95, abs=1e-3)
            assert "likelihood" in repr(kind[name])
    assert not fit.within.by_likelihood and not fit.sum_of_variances().by_likelihood


def test_a_share_allows_for_a_term_that_may_have_no_variance():
    pastes = eb.load("pastes")
    nested = eb.fit("strength ~ (1|batch/cask)", pastes)
    share = nested.shares["batch:cask"]
    assert nested.ratios["batch"].likelihood_interval()[0] == 0
    low, high = share.likelihood_interval()
    assert high == pytest.approx(
        eb.fit("strength ~ (1|sample)", pastes).icc.likelihood_interval()[1]
    )
    assert low < share.ppf(0.05) and high > share.ppf(0.99)
    assert pickle.loads(pickle.dumps(share)).likelihood_interval() == (low, high)


def test_a_share_is_covered_when_the_batches_do_not_differ():
    """The model's own interval, unstretched, holds the truth in only two thirds of such samples."""
    rng = np.random.default_rng(1)
    batch, cask, _ = np.indices((5, 3, 2)).reshape(3, -1)
    covered = []
    for _ in range(40):
        y = 2 * rng.normal(size=(5, 3))[batch, cask] + rng.normal(size=30)
        fit = eb.fit("y ~ (1|batch/cask)", {"y": y, "batch": batch, "cask": cask})
        low, high = fit.shares["batch:cask"].likelihood_interval()
        covered.append(low <= 0.8 <= high)
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("said", [(), ("Machine",), ("residual",)])
def test_beside_a_fixed_term_a_bayes_factor_must_be_told_what_it_tests(said):
    fit = eb.fit("score ~ Machine + (1|Worker)", eb.load("machines"))
    with pytest.raises(ValueError, match=r"Say what is tested.*log_bayes_factor\('Worker'\)"):
        fit.log_bayes_factor(*said)
    assert fit.log_bayes_factor("Worker") > 10
