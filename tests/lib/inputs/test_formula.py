"""Formulas against matrices made by hand, and the formulas that must be refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import exactbayes as eb
from exactbayes._inputs.design import read_formula

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": rng.uniform(1, 9, 60),
        "x": rng.uniform(1, 5, 60),
        "feed": np.resize(["oats", "hay", "rye"], 60),
        "dose": np.repeat([10, 20], 30),
        "pen": np.repeat(np.arange(10), 6),
    },
    index=range(100, 160),
)
DATA = DATA.assign(**{"Leaf.Width": DATA.x, "my x": DATA.x})


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("1", lambda d: {}),
        ("x + feed", lambda d: {"x": d.x, "feed": d.feed}),
        (". - pen - feed - `my x` - Leaf.Width", lambda d: {"x": d.x, "dose": d.dose}),
        ("log(x) + sqrt(x)", lambda d: {"log(x)": np.log(d.x), "sqrt(x)": np.sqrt(d.x)}),
        ("{x * dose}", lambda d: {"x * dose": d.x * d.dose}),
        ("I(x^2)", lambda d: {"I(x ** 2)": d.x**2}),
        ("exp(Leaf.Width)", lambda d: {"exp(Leaf.Width)": np.exp(d.x)}),
        ("center(`my x`)", lambda d: {"center(my x)": d.x - DATA.x.mean()}),
        ("C(dose)", lambda d: {"dose[20]": d.dose == 20}),
        ("factor(dose)", lambda d: {"dose[20]": d.dose == 20}),
        (
            "C(feed, baseline='oats')",
            lambda d: {"feed[hay]": d.feed == "hay", "feed[rye]": d.feed == "rye"},
        ),
        (
            "x * C(dose)",
            lambda d: {"x": d.x, "dose[20]": d.dose == 20, "x:dose[20]": d.x * (d.dose == 20)},
        ),
    ],
)
def test_a_formula_fits_and_predicts_as_its_columns_do(terms, columns):
    fit, by_hand = eb.fit(f"y ~ {terms}", DATA), eb.regression(DATA.y, columns(DATA))
    pd.testing.assert_frame_equal(fit.summary(), by_hand.summary())
    new = DATA.iloc[[40, 3]].assign(x=[7, 0.5], **{"Leaf.Width": [7, 0.5], "my x": [7, 0.5]})
    repr(fit.predictive(new))
    again = pickle.loads(pickle.dumps(fit))
    assert_allclose(again.predictive(new).ppf(0.9), by_hand.predictive(columns(new)).ppf(0.9))


def test_orthogonal_polynomials_are_replayed_and_not_made_afresh():
    fit = eb.fit("log(y) ~ poly(x, 3)", DATA)
    expected = np.polyval(np.polyfit(DATA.x, np.log(DATA.y), 3), [2, 6])
    assert_allclose(fit.line([2, 6]).median(), expected)
    assert fit.line(2).name == "mean log(y)"


@pytest.mark.parametrize("term", ["I(x - x.mean())", "I(x > np.median(x))"])
def test_a_term_that_depends_on_other_rows_is_not_replayed(term):
    with pytest.raises(ValueError, match=r"depends on other rows.*center"):
        eb.fit(f"y ~ {term}", DATA).line([20, 21, 22])


def test_new_values_that_the_formula_cannot_take_are_refused():
    fit = eb.fit("y ~ log(x) + C(dose)", DATA)
    with pytest.raises(ValueError, match=r"log\(x\) is nan in row 1"):
        fit.line({"x": [1, -1], "dose": 10})
    with pytest.raises(ValueError, match="no dose called 15"):
        fit.line({"x": 1, "dose": 15})


def test_only_the_formula_s_columns_decide_which_rows_are_complete():
    gaps = DATA.assign(x=DATA.x.drop(103), pen=DATA.pen.drop(110), dose=np.nan)
    with pytest.raises(ValueError, match="row 103 of x"):
        eb.fit("y ~ poly(x, 2)", gaps)
    fit = eb.fit("y ~ poly(x, 2) + (1|pen)", gaps, nan_policy="omit")
    rest = eb.fit("y ~ poly(x, 2) + (1|pen)", DATA.drop([103, 110]))
    pd.testing.assert_series_equal(fit.residuals, rest.residuals)
    assert_allclose(fit.fitted + fit.residuals, DATA.y.drop([103, 110]))
    assert "y ~ poly(x, 2) + (1|pen)\nPrior: one-at-a-time\nRows: 58 used, 2 left out" in repr(fit)


def test_any_table_gives_the_fit_of_variance_components():
    expected = eb.variance_components(DATA.y, DATA.pen, DATA[["x", "feed"]], prior="jeffreys")
    for table in (DATA, DATA.to_dict("list"), pl.DataFrame(DATA.to_dict("list"))):
        fit = eb.fit("y ~ x + (1 | pen) + feed", table, prior="jeffreys")
        assert fit.ratio.median() == pytest.approx(expected.ratio.median())


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("(1|pen) + (1|feed)", ["pen", "feed"]),
        ("(1|dose/pen)", ["dose", "dose:pen"]),
        ("(1|feed:dose) - 1 + x", ["feed:dose"]),
        ("(x || pen)", ["pen", "x|pen"]),
        ("(1|pen) + (log(x) - 1|pen)", ["pen", "log(x)|pen"]),
    ],
)
def test_random_terms_are_read_as_lme4_reads_them(text, names):
    design, _, terms = read_formula(f"y ~ {text}", DATA, "raise")
    assert [term.name for term in terms] == names
    points = design.new_rows(DATA, [factor for term in terms for factor in term.factors])
    for term in terms:
        grouping = term.name.split("|")[-1].split(":")
        assert_array_equal(term.codes, DATA.groupby(grouping).ngroup())
        assert_array_equal(term.at(points)[0], term.codes)
        assert_allclose(term.at(points)[1], 1 if term.values is None else term.values)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y + x", "one ~"),
        ("y ~ x +", "A term is missing"),
        ("~ x", "needs one response"),
        ("y - x ~ feed", r"I\(after - before\) ~ feed"),
        ("y ~ y + x", "among the terms"),
        ("y ~ X", "no column 'X'"),
        ("y ~ my x", "backticks"),
        ("y ~ x^2", r"I\(x\*\*2\), or poly\(x, 2\)"),
        ("y ~ s(x)", "'s' is not defined"),
        ("y ~ x + offset(dose)", r"I\(y - \(dose\)\) ~"),
        ("y ~ log(dose - 10)", "is -inf in row 100"),
        ("y ~ C(feed, baseline='corn')", "corn"),
        ("y ~ C(feed, contr.sum)", "only a baseline"),
        ("feed ~ x", "not a number"),
        ("y ~ x + 1|pen", "own parentheses"),
        ("y ~ x * (1|pen)", "own parentheses"),
        ("y ~ x + (1|pen", "bracket"),
        ("y ~ (1|log(pen))", "Groups must be columns"),
    ],
)
def test_a_formula_that_cannot_be_fitted_is_refused_with_its_cause(formula, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(formula, DATA)


@pytest.mark.parametrize("terms", ["id", "x * id", "x + id + (1|pen)"])
def test_a_column_that_identifies_rows_is_refused_before_it_is_coded(terms):
    rows = np.arange(100_000)
    data = {"y": rows, "x": rows, "id": pd.Categorical(rows // 2), "pen": rows % 9}
    with pytest.raises(ValueError, match=r"limits are 5,000.*id has 50,000 levels"):
        eb.fit(f"y ~ {terms}", data)


def test_a_heading_is_never_run_as_code():
    harmless = pd.DataFrame({"y": DATA.y, "I(1/0)": DATA.x, "it's (mg) | a~b": DATA.dose})
    assert len(eb.fit("y ~ .", harmless).coefficients) == 3
    assert len(eb.fit("y ~ (.)^2", harmless).coefficients) == 4
    quoting = eb.fit("y ~ .", {"y": DATA.y, "x": DATA.x, "x` + I(1/0) + `x": DATA.dose})
    assert [*quoting.coefficients] == ["intercept", "x", "x` + I(1/0) + `x"]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("log(yield) ~ x + (1|class)", "log(y) ~ x + (1|pen)"),
        ("y ~ C(class) + x:class", "y ~ C(pen) + x:pen"),
        ("y ~ log(x, 2)", "y ~ np.log2(x)"),
        ("y ~ as.factor(dose)", "y ~ C(dose)"),
        ("y ~ poly(x, 2, raw=TRUE)", "y ~ x + I(x**2)"),
        ("y ~ x + `my x` + Leaf.Width - `my x` - Leaf.Width - 1", "y ~ 0 + x"),
    ],
)
def test_words_of_r_and_columns_named_as_python_keywords(written, plain):
    data = DATA.assign(**{"yield": DATA.y, "class": DATA.pen})
    ours, expected = eb.fit(written, data), eb.fit(plain, data)
    assert_allclose(ours.summary(), expected.summary())
    assert_allclose(ours.line(data).median(), expected.line(data).median())
    assert "$" not in repr(ours) + repr(ours.line(data)[0])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + dose - Dose", "no term 'Dose' to leave out"),
        ("y ~ x - `my z` + dose", "no term 'my z' to leave out"),
        ("y ~ 2:x", "Put arithmetic in I"),
        ("y ~ x*feed - feed:X", "no term 'feed:X' to leave out"),
        ("y ~ x*feed - feed:dose", "no term 'feed:dose' to leave out"),
        ("y ~ x - dose", "no term 'dose' to leave out"),
        ("y ~ log(x)^2", r"cross log\(x\) with itself"),
        ("y ~ x*x", "cross x with itself"),
        ("y ~ 1/x", "Put arithmetic in I"),
        ("y ~ dose + x > 2", "Put arithmetic in I"),
        ("y ~ I(x %in% dose)", "is not a term"),
        ("y ~ I(x > 9)", "zero in every row"),
        ("y ~ I(x.mean())", "a value for each row"),
        ("poly(y, 2) ~ x", "one column of numbers"),
    ],
)
def test_a_formula_that_would_fit_another_model_than_it_seems_to_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(formula, DATA)


def test_a_formula_given_to_another_function_is_sent_to_fit():
    with pytest.raises(ValueError, match="use fit"):
        eb.anova("y ~ feed", DATA)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_dates_as_groups_stay_dates(unit):
    days = pd.date_range("2020-01-01", periods=10, unit=unit)
    by_day = eb.fit("y ~ (1|day)", DATA.assign(day=days[DATA.pen]))
    assert [*by_day.effects] == [*days]
    expected = eb.fit("y ~ (1|pen)", DATA).line({"pen": 3}).median()
    assert by_day.line({"day": days[3]}).median() == pytest.approx(expected)


def test_long_identifiers_with_a_gap_stay_apart_in_polars():
    table = pl.DataFrame({"y": DATA.y.tolist(), "id": [None, *(DATA.pen[1:] + 2**60).tolist()]})
    assert len(eb.fit("y ~ (1|id)", table, nan_policy="omit").effects) == 10


LATE = DATA.assign(t=DATA.x > 3, z=rng.normal(size=60), w=rng.normal(size=60))


@pytest.mark.parametrize("kind", [bool, object, "boolean", "polars"])
@pytest.mark.parametrize("condition", ["t", "I(x > 3)", "(x > 3)", "I(~t)"])
def test_a_condition_is_a_category(condition, kind):
    data = pl.DataFrame(LATE.to_dict("list")) if kind == "polars" else LATE.astype({"t": kind})
    words = LATE.assign(t=np.where(LATE.t, "yes", "no"))
    for terms in ("0 + {}", "{}:z", "{}/z", "{} * z"):
        fit = eb.fit("y ~ " + terms.format(condition), data)
        assert_allclose(fit.line(data).median(), eb.fit("y ~ " + terms.format("t"), words).fitted)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("t * z", ["intercept", "t", "z", "t:z"]),
        ("0 + t", ["t[False]", "t[True]"]),
        ("C(t)", ["intercept", "t[True]"]),
        ("I((x > 2) + (x > 3))", ["intercept", "I((x > 2) + (x > 3))"]),
        ("x %in% feed", ["intercept", "feed[hay]:x", "feed[oats]:x", "feed[rye]:x"]),
        ("C(feed, baseline='oats')", ["intercept", "feed[hay]", "feed[rye]"]),
        ("0 + C(feed, baseline='oats')", ["feed[hay]", "feed[oats]", "feed[rye]"]),
        (
            "poly(x, 2):t",
            ["intercept", *(f"poly(x, 2)[{j}]:t[{t}]" for t in (False, True) for j in "12")],
        ),
        ("z:w + x + -1", ["x", "z:w"]),
    ],
)
def test_the_coefficients_have_these_names(terms, names):
    assert [*eb.fit(f"y ~ {terms}", LATE).coefficients] == names


def test_the_levels_0_and_1_are_not_taken_for_false_and_true():
    assert "am[0]" in eb.fit("mpg ~ C(am, baseline=1)", eb.load("mtcars")).coefficients


def test_conditions_are_counted_in_arithmetic():
    expected = eb.regression(LATE.y, (LATE.x > 2).astype(int) + LATE.t)
    assert_allclose(eb.fit("y ~ I((x > 2) + t)", LATE).summary(), expected.summary())
    expected = eb.regression(LATE.y, np.exp(LATE.t.astype(float)))
    assert_allclose(eb.fit("y ~ exp(t)", LATE).summary(), expected.summary())


@pytest.mark.parametrize(
    "headings",
    [
        ("change (%)", "change ($)"),
        ("dose (µg)", "area m²"),
        ("C", "log"),
        ("np", "a'b \\"),
        ("1", "~"),
    ],
)
def test_any_heading_works_anywhere(headings):
    data = LATE.rename(columns=dict(zip("xz", headings, strict=True)))
    template = "y ~ scale({0}) + scale({1}) + np.log({0}):C(pen) + I({1}^2)"
    fit = eb.fit(template.format(*(f"`{name}`" for name in headings)), data)
    expected = eb.fit(template.format("x", "z"), LATE)
    assert_allclose(fit.summary(), expected.summary())
    assert_allclose(fit.line(data[:3]).median(), expected.fitted[:3])
    assert f"scale({headings[1]})" in fit.coefficients


def test_a_heading_that_is_also_a_function_needs_no_backticks():
    data = LATE.rename(columns={"x": "C", "z": "खुराक", "w": "µg"})
    fit = eb.fit("y ~ log(C) + C(pen) + exp(खुराक) + exp(µg)", data)
    assert_allclose(fit.fitted, eb.fit("y ~ log(x) + C(pen) + exp(z) + exp(w)", LATE).fitted)


@pytest.mark.parametrize("terms", ["x + x:z + w", "x:z + w", "(x + z):w", "I(x * z) + w"])
def test_values_without_names_follow_the_order_as_written(terms):
    fit = eb.fit(f"y ~ {terms}", LATE)
    assert fit.line([2, 1, 10]).median() == fit.line({"x": 2, "z": 1, "w": 10}).median()


@pytest.mark.parametrize("terms", ["dose/pen", "dose:pen", "0 + dose:pen", "dose + pen %in% dose"])
def test_pens_with_labels_of_their_own_have_their_means(terms):
    data = DATA.astype({"dose": "category", "pen": "category"})
    fit = eb.fit(f"y ~ {terms}", data)
    assert_allclose(fit.line(data).median(), data.groupby("pen").y.transform("mean"))
    assert fit.df == 50
    with pytest.raises(ValueError, match="no rows with dose 20 and pen 0"):
        fit.line({"dose": 20, "pen": 0})


@pytest.mark.parametrize(("feed", "dose"), [("hay", 10), ("hay", 20), ("rye", 10), ("rye", 20)])
def test_an_empty_cell_refuses_only_itself(feed, dose):
    data = DATA[(DATA.feed != feed) | (DATA.dose != dose)]
    fit = eb.fit("y ~ feed * C(dose)", data)
    assert_allclose(fit.line(data).median(), data.groupby(["feed", "dose"]).y.transform("mean"))
    assert "combinations in feed:dose have no rows" in repr(fit)
    with pytest.raises(ValueError, match=f"no rows with feed '{feed}' and dose {dose}"):
        fit.predictive({"feed": feed, "dose": dose})
    with pytest.raises(ValueError, match="collinear"):
        eb.fit("y ~ feed * C(dose) + x + I(2 * x)", data)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: eb.anova(d.y, d.feed),
        lambda d: eb.regression(d.y, d[["feed"]]),
        lambda d: eb.variance_components(d.y, d.feed),
        lambda d: eb.correlation(d.y, d.x, given=d[["feed"]]),
        lambda d: eb.fit("y ~ C(feed)", d).line(d),
        lambda d: eb.fit("y ~ (1|feed)", d),
    ],
)
def test_twins_are_refused_unless_the_column_is_categorical(call):
    data = DATA.assign(feed=["Hay", *DATA.feed[1:]])
    with pytest.raises(ValueError, match="both 'Hay' and 'hay'"):
        call(data)
    call(data.astype({"feed": "category"}))


def test_a_response_of_two_values_is_said_to_be_so():
    for fit in (
        eb.fit("t ~ z", LATE),
        eb.fit("I(x > 3) ~ z", LATE),
        eb.anova(LATE.dose, LATE.feed),
    ):
        assert "compare_proportions" in repr(fit)
    assert not eb.fit("pen ~ z", LATE).about.notes
