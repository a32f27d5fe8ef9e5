import io

import numpy as np
import pandas as pd
import pytest

from exactbayes._inputs.columns import complete_rows, covariate, labels, numbers, standardise


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def clean(*columns, nan_policy="raise"):
    return complete_rows(columns, nan_policy)


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, None, 4],
        (1.0, 2.0, np.nan, 4.0),
        pd.Series([1, 2, None, 4], dtype="Int64"),
        pd.Series([1, 2, None, 4], dtype="Float32"),
        pd.Series([1, 2, None, 4], dtype="category"),
        pd.Series(["1", " 2 ", " ", "4.0"], dtype="string"),
        pd.array([1, 2, pd.NA, 4]),
        pd.DataFrame({"x": [1, 2, None, 4]}),
        np.ma.array([1, 2, 99, 4], mask=[0, 0, 1, 0]),
    ],
)
def test_numbers_are_the_same_in_any_container(values):
    np.testing.assert_array_equal(numbers(values, "x").values, [1, 2, np.nan, 4])


@pytest.mark.parametrize("reader", [numbers, covariate])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (read("id;dose\n1;2,5\n2;1,5", sep=";").dose, r"dose holds.*,5'.*eb.tidy"),
        (read("dose\n0\n0\n1\n1\nlost\nspilt\nunsure").dose, "dose holds.*'lost'.*eb.tidy"),
        (pd.Series(pd.date_range("2020", periods=2), name="day"), "day holds '2020"),
        (pd.Series([1, np.inf], index=["a", "b"], name="rate"), "rate is infinite in row b"),
        (np.ones((3, 2)), "one column"),
        ("length", "one column"),
        ([1 + 2j, 3], "not a number"),
    ],
)
def test_what_is_not_a_measurement_is_named(reader, column, message):
    with pytest.raises(ValueError, match=message):
        reader(column, "x")


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_spaces_and_the_typing_of_accents_do_not_split_a_group(dtype):
    values = pd.Series(["wren ", "caf\u00e9", " wren", "cafe\u0301\u00a0", " ", None], dtype=dtype)
    (column,) = clean(labels(values, "groups"), nan_policy="omit")
    assert [column.levels[code] for code in column.values] == ["wren", "café", "wren", "café"]
    assert len(column.levels) == 2


def test_levels_are_sorted_unless_declared_and_unused_ones_go():
    declared = pd.Categorical(["low", "high"], categories=["low", "mid", "high"])
    assert clean(labels(declared, "g"))[0].levels == ("low", "high")
    assert labels(["low", "high"], "g").levels == ("high", "low")
    assert labels([10, 9, 10], "g").levels == (9, 10)
    assert labels([1, "1", "136A"], "g").levels == ("1", "136A")


def test_a_covariate_is_categories_only_if_it_is_words_or_declared():
    assert covariate(["a", "b"], "x").levels == ("a", "b")
    assert covariate(pd.Categorical([1, 2]), "x").levels == (1, 2)
    assert covariate([1, 2], "x").levels == ()


def test_an_empty_row_is_named_or_left_out():
    table = read("x,y\n1,2\n,\n3,5")
    columns = numbers(table.x, "x"), numbers(table.y, "y")
    with pytest.raises(ValueError, match=r"row 1 of x and y.*nan_policy.*dropna"):
        clean(*columns)
    assert clean(*columns, nan_policy="omit")[1].values.tolist() == [2, 5]


def test_series_whose_indexes_disagree_are_refused():
    x = pd.Series([3, 1, 2], name="height")
    with pytest.raises(ValueError, match="indexes of height and y disagree"):
        clean(numbers(x, "x"), numbers(x.sort_values().rename(None), "y"))


@pytest.mark.parametrize(
    ("shift", "scale"), [(0, 1), (1e12, 1), (0, 1e300), (0, 2e307), (0, 1e-300)]
)
def test_standardising_neither_cancels_nor_overflows(shift, scale):
    mean, spread, direction = standardise(shift + scale * np.array([1.0, 2, 6]))
    assert (mean, spread) == pytest.approx((shift + 3 * scale, 14**0.5 * scale), rel=1e-15, abs=0)
    assert direction == pytest.approx(np.array([-2, -1, 3]) / 14**0.5, rel=1e-14)


def test_typeset_signs_and_full_width_digits_are_read():
    assert numbers(["\u22121.5", "２．０"], "x").values.tolist() == [-1.5, 2]


@pytest.mark.parametrize(
    "words", [["1st", "2nd"], ["1_Good", "2_Fair"], ["+", "-"], ["May", "June"]]
)
def test_labels_that_only_resemble_numbers_or_dates_are_categories(words):
    assert set(covariate(words, "x").levels) == set(words)
