"""Averages over a grid."""

from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, stats

import exactbayes as eb
from exactbayes._integrate.grid import Grid
from exactbayes._integrate.quadrature import around
from exactbayes._posteriors import students
from exactbayes._posteriors.mixture import Mixtures, Predictions
from exactbayes._posteriors.numerical import Numerical
from exactbayes._posteriors.students import Averages

GRID = Grid(np.array([[0.0], [1.0]]), np.log([3, 1]), accuracy=1e-6)


def normals(grid, which):
    u = np.tile(grid.nodes[:, 0], (len(which), 1))
    return Averages(grid, which.astype(float), 9 * u, np.exp(u), np.inf, np.inf)


def test_two_normals_far_apart():
    table, band = (
        Mixtures("ab", GRID, normals),
        Predictions("y", 2, GRID, normals, lambda _: None, None),
    )
    x = table.summary().loc["b"].to_numpy()
    below = 0.75 * stats.norm.cdf(x, 1) + 0.25 * stats.norm.cdf(x, 10, np.e)
    assert below == pytest.approx([0.5, 0.025, 0.975])
    assert table["b"].cdf(x) == pytest.approx(below)
    assert band.cdf(x[:, None])[:, 1] == pytest.approx(below)
    assert band.var() == pytest.approx(2 * [0.75 + np.e**2 / 4 + 81 * 3 / 16])


@pytest.mark.filterwarnings("error")
def test_a_tail_that_the_grid_may_have_left_out_is_only_bounded():
    for result in (
        Mixtures("a", GRID, normals)["a"],
        Predictions("y", 2, GRID, normals, lambda _: None, None),
    ):
        for method, value in [(result.logsf, 40), (result.ppf, 1e-9), (result.ppf, 1 - 1e-9)]:
            with pytest.raises(ValueError, match="under 1e-6"):
                method(value)
        assert np.all(result.sf(40) == 0)
        assert np.all(result.cdf(40) == pytest.approx(1)) and np.all(result.sf(np.inf) == 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("accuracy", "shown"), [(1e-9, "10.00 8.04 11.96"), (2e-3, "10.0 8.0 12.0")]
)
def test_a_display_has_no_digit_beyond_the_accuracy(accuracy, shown):
    rough = Numerical("x", lambda u: -u * u / 2, around(0, 1), loc=10, accuracy=accuracy)
    assert repr(rough).split()[-3:] == shown.split()
    assert rough.rvs(5000, rng=1).min() < 7
    assert rough.transform(np.exp).hdi(0.5)[0] < np.exp(10)
    assert rough.plot(Figure().subplots()).lines


def test_a_fourth_moment_that_needs_quantiles_far_in_a_heavy_tail():
    rng = np.random.default_rng(0)
    groups = rng.integers(7, size=20)
    x = rng.normal(size=20)
    y = x + rng.normal(size=20)[groups] + rng.normal(size=20)
    intercept = eb.variance_components(y, groups, x).coefficients["intercept"]
    mean, variance, kurtosis = intercept.stats("mvk")
    fourth, _ = integrate.quad(lambda b: (b - mean) ** 4 * intercept.pdf(b), -np.inf, np.inf)
    assert kurtosis == pytest.approx(fourth / variance**2 - 3, rel=1e-6)


@pytest.mark.parametrize(
    ("accuracy", "df", "error"),
    [(0, 126, 1e-9), (0, 5000, 1e-9), (1e-9, 31, 1e-7), (1e-4, 11, 1e-5)],
)
def test_quantiles_from_the_nearly_normal_t_agree_with_scipys_t(accuracy, df, error, monkeypatch):
    # But for 5000, each df is the least at which a grid of that accuracy takes the short cut.
    short_cut = Mock(wraps=students._nearly_normal_cdf)
    monkeypatch.setattr(students, "_nearly_normal_cdf", short_cut)
    grid = Grid(GRID.nodes, GRID.log_weights, accuracy)
    loc = np.array([0, 0.5])
    scale = np.array([1, 1.5])
    averages = Averages(grid, np.zeros(1), loc[None], scale[None], df, np.inf)
    for q, side in product([2e-4, 0.025, 0.3, 0.5], [1, -1]):
        short_cut.reset_mock()
        x = averages.quantile(np.array([q]), side)
        assert short_cut.called
        tail = stats.t.cdf(side * (x - loc) / scale, df) @ grid.weights
        assert tail == pytest.approx(q, abs=error)
