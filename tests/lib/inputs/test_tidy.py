import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import exactbayes as eb


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def tidy(text, **options):
    return eb.tidy(read(text), measurements=["length"], categories=["host"], **options)


def test_tidy_keeps_the_named_columns_of_the_rows_that_hold_something():
    table = tidy("host , length,note\nwren ,19.5,\n, ,see over\nrobin,22,\n wren,21,cracked")
    assert table.to_dict("list") == {"host": ["wren", "robin", "wren"], "length": [19.5, 22, 21]}
    assert table.index.tolist() == [0, 2, 3]


def test_tidy_omits_incomplete_rows_and_their_groups_on_request():
    table = tidy("host,length\nwren,19\nrobin,\n,20\nwren,21", nan_policy="omit")
    assert table.length.to_dict() == {0: 19, 3: 21}
    assert table.host.cat.categories.tolist() == ["wren"]


def test_tidy_makes_coded_categories_into_categories():
    table = tidy("host,length\n1,19\n1,20\n2,25\n2,27\n3,20")
    assert len(eb.regression(table.length, table[["host"]]).coefficients) == 3


def test_a_group_called_average_is_not_a_row_of_totals():
    assert len(tidy("host,length\naverage,19\ngood,20\naverage,21")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host;length\nwren;19", r"no column 'host'.*'host;length'.*sep="),
        ("host,length,length \nwren,19,20", "2 columns are named 'length'"),
        ("host,length\nwren,19\nWren,20", "host holds both 'Wren' and 'wren'"),
        ("host,length\n,\nwren,19\nwren,", "row 2 of length; 1 of 2 rows"),
        ("host,length\nwren,19\n,20\n,21", "row 1 of host.*ffill"),
        (
            "id,host,length\n1,wren,19\n2,wren,20\nTotal,,39",
            r"Row 2 .*length is their total.*index=2",
        ),
        ("host,length", "No row has all"),
    ],
)
def test_tidy_names_what_is_wrong_with_a_table(text, message):
    with pytest.raises(ValueError, match=message):
        tidy(text)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (read("id;dose\n1;2\n2;1,5", sep=";").dose, r"dose holds '1,5'.*decimal=\",\""),
        (read("id;dose\n1;1.200,5", sep=";", dtype="category").dose, "dose holds '1.200,5'"),
        (read("dose\n1.5\n2\nlost").dose, "dose holds.*'lost'.*na_values"),
        (read("dose\n15%\n20%").dose, "dose holds.*'15%'"),
        (read("dose\n10 mg\n20 mg").dose, "dose holds '10 mg'.*one unit"),
        (read("cost\n£10\n£20").cost, "cost holds '£10'.*one unit"),
        (read("mass\n900\n1 200.5").mass, "mass holds '1 200.5'.*thousands=' '"),
        (read("id;mass\n1;1,200.5", sep=";").mass, "mass holds '1,200.5'.*thousands=','"),
        (read("id;mass\n1;1.200,5", sep=";").mass, r"thousands='\.' and decimal=\",\""),
        (read("id;mass\n1;2,5\n2;lost", sep=";", decimal=",").mass, "mass holds 'lost'"),
        (read("net\n3\n(4.2)").net, r"net holds '\(4.2\)'.*minus sign"),
        (read("mass\n1\xa0200", thousands="\xa0").mass, 'engine="python"'),
        (read("lead\n7\n<5").lead, "lead holds '<5'.*limit"),
        (read("dose\n1\ndose\n2").dose, "dose holds 'dose'.*repeats the headings"),
        (read("dose\n0\n0\n1\n1\nlost\nspilt\nunsure").dose, "dose holds 'lost'"),
        (read("day\n3 March 2020\n4 March 2020").day, "day holds '3 March.*pd.to_datetime"),
        (read("day\n2020-03-01\n2020-03-02").day, "day holds '2020-03-01'.*pd.to_datetime"),
        (pd.Series(pd.date_range("2020", periods=2), name="day"), "day holds '2020.*Timedelta"),
        (pd.Series(pd.date_range("2020", periods=2, tz="UTC"), name="day"), "day holds '2020"),
        (pd.Series(pd.date_range("2020", periods=2).date, name="day"), "day holds '2020"),
        (pd.Series(pd.to_timedelta([1, 2], unit="h"), name="wait"), "wait holds.*Timedelta"),
    ],
)
def test_a_slip_among_numbers_gets_its_remedy(column, message):
    with pytest.raises(ValueError, match=message):
        eb.tidy(column.to_frame(), measurements=[column.name])


@pytest.mark.parametrize("mark", ["?", "-", "#REF!", "n/a"])
def test_a_mark_for_a_missing_label_is_not_a_group_unless_declared(mark):
    hosts = pd.DataFrame({"host": ["wren", mark]})
    with pytest.raises(ValueError, match=r"host holds.*na_values"):
        eb.tidy(hosts, categories=["host"])
    assert eb.tidy(hosts.astype("category"), categories=["host"]).host.nunique() == 2


@pytest.mark.parametrize(
    "twin",
    [
        *("Tree pipit", "tree pipit.", "tree pipit,", "tree\tpipit", "tree\r\npipit", "treepipit"),
        *("tree pi\npit", "ｔｒｅｅ pipit", "tree pipit\u200b", "tree-pipit", "tree pipit_x000D_"),
    ],
)
def test_a_label_typed_in_two_ways_is_refused_unless_declared(twin):
    hosts = pd.DataFrame({"host": ["tree pipit", "tree pipit", twin]})
    with pytest.raises(ValueError, match="holds both") as error:
        eb.tidy(hosts, categories=["host"])
    assert repr(twin) in str(error.value) and "'tree pipit'" in str(error.value)
    assert eb.tidy(hosts.astype("category"), categories=["host"]).host.nunique() == 2


def test_labels_that_differ_in_a_sign_or_a_point_are_distinct():
    grades = ["A", "A+", "A-", "1.5", "15", "1-5"]
    assert eb.tidy({"grade": grades}, categories=["grade"]).grade.nunique() == 6


EGGS = eb.load("cuckoos")[["length", "breadth", "species"]]
SIZES = ["length", "breadth"]


@pytest.mark.parametrize("ending", [",", ", ", ",,"])
@pytest.mark.parametrize("first", [None, 0, 1])
def test_rows_that_end_in_a_separator_are_refused_until_read_aright(ending, first):
    table = EGGS[SIZES].assign(mass=EGGS.length * EGGS.breadth, year=2000)
    if first is not None:
        table.insert(0, "id", table.index + first)
    heading, *rows = table.to_csv(index=False).splitlines()
    text = "\n".join([heading, *(row + ending for row in rows)])
    with pytest.raises(ValueError, match=r"end in a comma.*index_col=False"):
        eb.tidy(read(text), measurements=SIZES)
    if ending == ",":
        assert eb.tidy(read(text, index_col=False), measurements=SIZES).equals(EGGS[SIZES])


def test_a_last_column_that_is_merely_empty_is_no_fault():
    assert len(tidy("id,host,length,notes\n1,wren,19,\n2,wren,20,")) == 2
    assert len(eb.tidy(read("a,b,\n1,2,\n4,3,\n5,9,").iloc[1:], measurements=["a"])) == 2


@pytest.mark.parametrize("label", ["Total (n=50)", "Summe", "合計", None])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
@pytest.mark.parametrize("at_top", [False, True])
def test_a_row_that_sums_up_the_others_is_known_by_its_values(label, statistic, at_top):
    cars = eb.load("cars").assign(car=[f"car {i}" for i in range(50)])
    row = pd.DataFrame([{"car": label, **cars[["speed", "dist"]].agg(statistic).round(1)}])
    table = pd.concat([row, cars] if at_top else [cars, row], ignore_index=True)
    for chosen in (table, table.drop(columns="car")):
        with pytest.raises(ValueError, match=f"sum up.*drop.index={0 if at_top else 50}"):
            eb.tidy(chosen, measurements=["speed", "dist"])
    assert len(eb.tidy(table, measurements=["speed"], check_totals=False)) == 51


def test_observations_are_not_taken_for_totals():
    rng = np.random.default_rng(1)
    for name in eb.register():
        table = eb.load(name)
        eb.tidy(table, measurements=table.select_dtypes("number").columns[:1], nan_policy="omit")
    for _ in range(30):
        answers = pd.DataFrame(np.vstack([rng.integers(1, 6, (40, 12)), np.full(12, 3)]))
        assert len(eb.tidy(answers, measurements=[0])) == 41


def test_a_polars_table_is_tidied_as_pandas_is():
    columns = {"measurements": SIZES, "categories": ["species"]}
    assert eb.tidy(pl.DataFrame(EGGS.to_dict("list")), **columns).equals(eb.tidy(EGGS, **columns))


@pytest.mark.parametrize("top", [5, 10])
def test_small_tables_of_ratings_are_told_from_their_summaries(top):
    rng = np.random.default_rng(top)
    for _ in range(25):
        # A harsh last row is all 1s or 2s, as the rounded standard deviations are.
        harshness = np.append(rng.normal(size=6), -2)[:, None]
        scores = top / 2 + 1 + top / 5 * (harshness + rng.normal(0, 0.6, (7, 5)))
        ratings = pd.DataFrame(scores.round().clip(1, top))
        assert len(eb.tidy(ratings, measurements=[0])) == 7
    for statistic in ("sum", "mean", "std"):
        summed = pd.DataFrame(np.vstack([ratings, ratings.agg(statistic).round(2)]))
        with pytest.raises(ValueError, match="Row 7 seems to sum up"):
            eb.tidy(summed, measurements=[0])


@pytest.mark.parametrize("seed", [111, 127])
def test_two_equal_columns_are_one_piece_of_evidence_for_a_total(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(20, 400, 60)
    trials = pd.DataFrame({"a": rng.binomial(n, 0.2), "m": n, "c": rng.binomial(n, 0.3), "n": n})
    assert len(eb.tidy(trials, measurements=["a"])) == 60
