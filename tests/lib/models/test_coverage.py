import numpy as np
import pytest
from scipy import stats

from exactbayes._models import coverage
from exactbayes._models.coverage import estimate_coverage
from exactbayes._posteriors.display import About


def simulate(experiments, levels, replications, batch, **options):
    about = About("A model", "flat", 9)
    return estimate_coverage(
        lambda samples, _: experiments(samples), levels, replications, batch, about, None, **options
    )


def quarter(samples):
    return np.resize([0.0, 1, 1, 1], samples)


def test_a_costly_probability_is_found_only_a_few_times():
    asked = []

    def probability(statistic):
        asked.append(statistic)
        return statistic / 999

    result = simulate(
        np.random.default_rng(1).permutation, 0.3, 1000, 1000, probability=probability
    )
    assert result.estimate == 0.3 and len(asked) <= 10


def test_batches_are_bounded_and_add_up():
    sizes = []

    def experiments(samples):
        sizes.append(samples)
        return (np.arange(samples) + 0.5) / samples

    result = simulate(experiments, [0.9, 0.1], 250, batch=100)
    assert sizes == [100, 100, 50]
    assert result.estimate == pytest.approx([0.9, 0.1])
    assert result.standard_error == pytest.approx(stats.binom(250, 0.9).std() / 250)


def test_a_result_cannot_be_changed_and_leaves_the_callers_levels_alone():
    levels = np.array([0.25])
    result = simulate(quarter, levels, 100, batch=100)
    levels[0] = 0.5
    assert result.levels[0] == 0.25
    with pytest.raises(ValueError, match="read-only"):
        result.estimate[0] = 1


def test_a_result_shows_as_a_table():
    result = simulate(quarter, 0.025, 10_000, batch=10_000)
    assert repr(result).split()[-3:] == ["0.025", "0.2500", "0.0043"]
    assert "<td>0.0043</td>" in result._repr_html_()


def test_only_a_long_run_shows_progress(monkeypatch, capsys):
    simulate(quarter, 0.5, 10_000, batch=1000)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(coverage, "_QUIET_SECONDS", 0)
    simulate(quarter, 0.5, 10_000, batch=1000)
    out, err = capsys.readouterr()
    assert not out and "0/10000" in err


@pytest.mark.parametrize(
    ("levels", "replications", "message"),
    [
        (95, 10, "0.95 for 95%"),
        ([0.5, 1], 10, "strictly between"),
        ([], 10, "one or more"),
        (0.5, 0, "at least 1"),
        (0.5, 2.5, "whole number"),
        (0.5, [10, 20], "single number"),
    ],
)
def test_bad_settings_are_named(levels, replications, message):
    with pytest.raises(ValueError, match=message):
        simulate(quarter, levels, replications, batch=100)
