from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import exactbayes as eb
from exactbayes._inputs.columns import (
    covariate,
    is_table,
    labels,
    numbers,
    table_columns,
)

DATA = {"dose": [1, None, 3], "host": ["wren", "robin", None], "fed": [True, None, False]}
every_library = pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])


@every_library
def test_any_table_gives_the_same_columns_by_name(make):
    fed, host, dose = table_columns(make(DATA), ["fed", "host", "dose"]).values()
    np.testing.assert_array_equal(numbers(dose, "x").values, [1, np.nan, 3])
    np.testing.assert_array_equal(covariate(fed, "x").values, [1, np.nan, 0])
    np.testing.assert_array_equal(covariate(host, "x").values, [1, 0, -1])
    tidied = eb.tidy(make(DATA), measurements=["dose"], categories=["host"], nan_policy="omit")
    assert tidied.to_dict("list") == {"host": ["wren"], "dose": [1]}


@every_library
def test_an_absent_column_is_named(make):
    with pytest.raises(ValueError, match=r"no column 'Dose'.*'dose', 'host', 'fed'"):
        table_columns(make(DATA), ["Dose"])


def test_only_what_has_named_columns_is_a_table():
    assert is_table(pd.DataFrame(DATA).to_records())
    for other in (np.ones((2, 2)), [[1, 2]], pd.Series([1]), pl.Series([1]), 3, None, "a"):
        assert not is_table(other)


def test_a_record_array_brings_no_index_to_disagree_with():
    assert numbers(pd.DataFrame(DATA)[["dose"]].to_records(index=False), "x").index is None


def test_a_polars_column_keeps_its_name_and_its_order_of_levels():
    sizes = pl.Series("size", ["low", "high", None], dtype=pl.Enum(["low", "high"]))
    assert labels(sizes, "g")[::3] == ("size", ("low", "high"))
    assert labels(sizes.cast(pl.String).cast(pl.Categorical), "g").levels == ("high", "low")
    assert labels(pa.table({"g": pa.array(["b", "a"]).dictionary_encode()}), "g").levels == (
        "a",
        "b",
    )


def test_a_dict_is_not_aligned_silently():
    tidy = partial(eb.tidy, measurements=["a", "b"])
    assert tidy({"a": 1, "b": pl.Series([2, 3])}).a.tolist() == [1, 1]
    with pytest.raises(ValueError, match="same length"):
        tidy({"a": [1], "b": [2, 3]})
    with pytest.raises(ValueError, match="disagree"):
        tidy({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], index=[1, 2])})
