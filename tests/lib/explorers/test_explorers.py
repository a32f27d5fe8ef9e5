"""Read each explorer's frames back from its HTML, and compare them with other routes."""

import io
import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter
from matplotlib.colors import to_rgb
from scipy import integrate, special, stats

import exactbayes as eb
from exactbayes import explorers
from exactbayes.explorers._explorer import Axis, Frame, Plot, Slider
from exactbayes.plotting import RED

FIRST, SECOND = [[1, 0, 0], [1, 1, 0], [1, 1, 1]], [[1, 0, 1], [0, 1, 0], [1, 1, 1]]


def numbers(text):
    return [float(x) for x in re.findall(r"-?[\d.]+", text.replace("−", "-").replace(",", ""))]


class Sent:
    """What the browser is sent, read as a reader would: off the ticks and the read-out."""

    def __init__(self, explorer):
        self.html = explorer._repr_html_()
        self.data = json.loads(re.search(r"parentElement, (.*)\);", self.html)[1])

    def frame(self, *settings):
        stops = [[numbers(text)[0] for text in each["texts"]] for each in self.data["sliders"]]
        position = [values.index(value) for values, value in zip(stops, settings, strict=True)]
        return self.data["frames"][np.ravel_multi_index(position, list(map(len, stops)))]

    def rows(self, *settings):
        return np.array([numbers(" ".join(row)) for row in self.frame(*settings)["rows"]])

    def curves(self, *settings, panel=0):
        cited = self.frame(*settings)["panels"][panel]
        x, y, points, _, _, *heights = (self.data["lists"][each] for each in cited)
        return self._read(x, points), [self._read(y, each) for each in heights]

    def _read(self, axis, positions):
        _, ticks, *texts = axis
        scale = np.polyfit(self.data["lists"][ticks], numbers(" ".join(texts)), 1)
        return np.polyval(scale, positions)


def assert_drawn(heights, expected):
    assert np.abs(heights - expected).max() < 0.006 * expected.max()


def exact_density(rho, r, n, c=0):
    def height(x):
        series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + x * r) / 2)
        return (1 - x**2) ** ((n - 1) / 2 + c) * (1 - x * r) ** (1.5 - n) * series

    return height(rho) / integrate.quad(height, -1, 1, points=[r])[0]


@pytest.fixture(scope="module")
def approximations():
    return Sent(explorers.approximations(0.81, 9))


@pytest.mark.parametrize(("r", "n"), [(0.81, 9), (-0.5, 25), (0, 5), (0.95, 100)])
def test_the_exact_and_tanh_curves_follow_their_formulas(approximations, r, n):
    rho, (exact, _, tanh, _) = approximations.curves(r, n)
    assert_drawn(exact, exact_density(rho, r, n))
    assert_drawn(tanh, stats.norm(np.arctanh(r), n**-0.5).pdf(np.arctanh(rho)) / (1 - rho**2))


def test_the_read_out_gives_lees_interval_and_the_rule_for_its_error(approximations):
    exact, _, tanh, _ = approximations.rows(0.81, 9)
    assert tanh[:3] == pytest.approx([0.441, 0.945, 86], rel=0.007)
    assert exact[2:].tolist() == [95, 0]
    for n in (25, 100):
        assert approximations.rows(0.81, n)[2, 3] == pytest.approx(81 / n**0.5, rel=0.03)


def test_the_exponent_sets_the_prior_and_shifts_the_posterior():
    sent = Sent(explorers.prior_exponent(0.7, 14))
    for c, r, n in [(-1.5, 0.7, 14), (3, 0.2, 30)]:
        rho, (chosen, uniform) = sent.curves(c, r, n, panel=1)
        assert_drawn(chosen, exact_density(rho, r, n, c))
        assert_drawn(uniform, exact_density(rho, r, n))
    rho, (prior, flat) = sent.curves(2, 0.7, 14)
    assert_drawn(prior, (1 - rho**2) ** 2)
    assert flat == pytest.approx(1, abs=0.005)
    assert sent.rows(2, 0.5, 500)[0, 3] == pytest.approx(-2 * 2 * 0.5 / 500**0.5, abs=0.006)
    assert sent.rows(-1.5, 0, 14)[0, [0, 3]].tolist() == [0, 0]


def test_the_ratios_posteriors_are_truncated_f_distributions():
    sent, n = Sent(explorers.ratio_priors(4.6, 6, 5)), 5
    for k, f in [(6, 4.6), (2, 25), (20, 0.5)]:
        ratio, heights = sent.curves(k, f)
        # The degrees of freedom that each prior adds, from chapter 13.
        for row, (between, within) in enumerate([(0, 0), (1 / n, 1 - 1 / n), (1, 0)]):
            law = stats.betaprime((k - 1 + between) / 2, (k * (n - 1) + within) / 2)
            top = f * (k - 1) / (k * (n - 1))
            limits = (top / law.ppf(law.cdf(top) * np.array([0.975, 0.5, 0.025])) - 1) / n
            assert sent.rows(k, f)[row] == pytest.approx(limits, rel=0.005)
            w = 1 + n * ratio
            assert_drawn(heights[row], law.pdf(top / w) * n * top / w**2 / law.cdf(top))


def test_coverage_agrees_with_kangs_table_and_improves_with_more_groups():
    X, groups = np.vstack(3 * [FIRST] + 2 * [SECOND]), np.repeat(list("abcde"), 3)
    sent = Sent(explorers.coverage(groups, X, intercept=False))
    rows = sent.rows(50, 5)
    table = [[0.051, 0.947], [0.086, 0.934], [0.149, 0.965]]
    assert rows[:, :2] == pytest.approx(np.array(table), abs=0.018)
    assert rows[:, 2] == pytest.approx(rows[:, 1] - rows[:, 0], abs=0.0011)
    for side in (0, 1):
        _, heights = sent.curves(50, 5, panel=side)
        assert [curve[-1] for curve in heights] == pytest.approx(rows[:, side], abs=0.001)
    assert sent.rows(1, 5)[0, 1] == 1 > sent.rows(1, 10)[0, 1]
    assert 0.05 < sent.rows(50, 40)[2, 0] < rows[2, 0] - 0.04


def test_a_copied_design_keeps_its_intercept():
    batches = eb.load("dyestuff").Batch
    frame = explorers.coverage(batches).frame(2, 12)
    doubled = eb.ratio_coverage(
        np.repeat(range(12), 5), ratio=2, prior="jeffreys", replications=4000, rng=1
    )
    assert list(map(float, frame.rows[2][:2])) == pytest.approx(doubled.estimate, abs=0.0006)


@pytest.mark.parametrize(("t", "n"), [(0, 5), (3, 100)])
def test_bayes_factors_average_a_noncentral_t_over_the_prior(t, n):
    rows = Sent(explorers.bayes_factor(2.5, 32)).rows(t, n)
    for row, law in zip(rows, (stats.cauchy, stats.norm), strict=True):
        shifts, widths = np.linspace(-9, 12, 841), (n / 8) ** 0.5 * np.array([[1 / 4], [1], [4]])
        ratios = stats.nct.pdf(t, n - 2, shifts) / stats.t.pdf(t, n - 2)
        expected = integrate.trapezoid(ratios * law.pdf(shifts, 0, widths), shifts)
        assert row == pytest.approx(expected, rel=5e-3)


def test_agreement_follows_ordered_chi_squared_draws_and_the_usual_limits_of_r():
    # The classical estimates for Shrout and Fleiss's table, in units of the subjects' variance.
    frame = explorers.agreement(6, 4, 2.052174, 0.398913).frame(6, 4, 2.052174)
    assert frame.rows[1][::2] == ["0.02", "0.76"]  # from ICC in R's psych
    nu, squares = np.array([15, 5, 3]), 0.398913 + np.array([0, 4, 6 * 2.052174])
    v = nu * squares / np.random.default_rng(1).chisquare(nu, (200_000, 3))
    error, rows, columns = v[v.argmin(axis=1) == 0].T
    subject, rater = (rows - error) / 4, (columns - error) / 6
    for row, rest in [(0, rater + error), (2, error)]:
        drawn = np.quantile(subject / (subject + rest), [0.025, 0.5, 0.975])
        assert list(map(float, frame.rows[row])) == pytest.approx(drawn, abs=0.008)
    (panel,) = frame.panels
    for heights, (_, median, upper) in zip(panel.heights, frame.rows, strict=True):
        area = integrate.cumulative_trapezoid(heights, panel.points, initial=0)
        limits = np.interp(area[-1] - np.array([0.5, 0.025]), area, panel.points)
        assert limits == pytest.approx([float(median), float(upper)], abs=0.007)


def test_two_raters_who_are_alike_mislead_only_the_usual_interval():
    sent = Sent(explorers.agreement(100, 2, 0, 0.2))
    absolute, usual, consistency = sent.rows(100, 2, 0)
    assert absolute[0] < 0.3 < 0.75 < usual[0] == pytest.approx(consistency[0], abs=0.011)
    assert sent.rows(100, 20, 0)[0, 0] > 0.75


def test_only_independent_slopes_depend_on_the_origin():
    sleep = eb.load("sleepstudy")
    explorer = explorers.origin(sleep.Reaction, sleep.Days, sleep.Subject)
    near, far = explorer.frame(0), explorer.frame(-27)
    assert near.rows[0][:2] == far.rows[0][:2]
    moved = eb.fit("Reaction ~ Days + (Days||Subject)", sleep.assign(Days=sleep.Days + 27))
    ends = moved.coefficients["Days"].interval(0.95)
    assert numbers(" ".join(far.rows[1])) == pytest.approx([*ends, 0], abs=0.05)
    assert np.ptp(ends) < 0.8 * np.ptp(numbers(" ".join(near.rows[1][:2])))
    # The lines' variance at x, and their covariance with the slopes, from the textbook's matrices.
    fit = eb.fit("Reaction ~ Days + (Days|Subject)", sleep)
    a, b = (each.median() ** 0.5 for each in [*fit.variances.values()][:2])
    (rho,) = (each.median() for each in fit.correlations.values())
    G = np.array([[a * a, rho * a * b], [rho * a * b, b * b]])
    spread = far.panels[1]
    rows = np.column_stack([np.ones_like(spread.points), spread.points])
    assert spread.heights[0] ** 2 == pytest.approx(np.diag(rows @ G @ rows.T))
    there = np.array([[1, -27], [0, 1]]) @ G @ np.array([[1, 0], [-27, 1]])
    correlation = there[0, 1] / np.sqrt(there[0, 0] * there[1, 1])
    assert numbers(far.rows[0][2]) == pytest.approx([correlation], abs=0.005)


def test_a_notebook_gets_the_page_and_the_still_and_no_stray_figure():
    before = plt.get_fignums()
    explorer = explorers.ratio_priors(4.6, 6, 5)
    forms, _ = DisplayFormatter().format(explorer)
    assert set(forms) == {"text/plain", "text/html", "image/png"}
    assert plt.get_fignums() == before
    pixels = plt.imread(io.BytesIO(explorer._repr_png_()))[150:, :, :3]
    for colour in explorer.colours.values():
        assert (np.abs(pixels - to_rgb(colour)).max(axis=2) < 0.01).sum() > 100


def test_text_stays_text_in_the_page():
    text = '</script><b class="x">'
    axis = Axis(text, 0, 1)
    frame = Frame([Plot(axis, axis, np.array([0, 1]), [np.array([0, 1])])], [[text]])
    lines = {text: RED}
    sent = Sent(explorers.Explorer(text, [Slider(text, (1,), 1)], lines, [text], lambda _: frame))
    page = BeautifulSoup(sent.html, "html.parser")
    assert [tag.name for tag in page.find_all()] == ["div", "img", "p", "script"]
    assert page.img["alt"].startswith(text)
    assert sent.frame(1)["rows"] == [[text]]


@pytest.mark.parametrize(("value", "stops"), [(9, (5, 9, 25)), (1, (1, 10, 25)), (99, (5, 10, 99))])
def test_a_slider_starts_at_the_readers_own_value(value, stops):
    slider = Slider("n", (5, 10, 25), value)
    assert (tuple(slider.stops), slider.stops[slider.start]) == (stops, value)


@pytest.mark.parametrize(
    ("explorer", "arguments", "cause"),
    [
        (explorers.approximations, (1.2, 9), "between -1 and 1"),
        (explorers.approximations, (0.5, 9.5), "whole number"),
        (explorers.prior_exponent, (0.5, 4), "5 or more"),
        (explorers.ratio_priors, (-1, 6, 5), "at least 0"),
        (explorers.ratio_priors, (2, 6, 1), "at least 2"),
        (explorers.bayes_factor, (2, 2), "at least 3"),
        (explorers.agreement, (20, 1, 0.3, 0.2), "at least 2"),
        (explorers.agreement, (20, 2, 0.3, 0), "above 0"),
        (explorers.coverage, ([1, 2, 3],), "replication"),
    ],
)
def test_bad_settings_are_refused_at_the_call(explorer, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        explorer(*arguments)
