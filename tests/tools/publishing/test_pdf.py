import re
import shutil
import subprocess

import pandas as pd
import pytest
from sphinx.util import texescape

import exactbayes as eb
from exactbayes_tools.publishing.pdf import printed_output, tabular


def test_a_table_keeps_its_columns_and_its_text_stays_text():
    texescape.init()
    rows = pd.MultiIndex.from_tuples([("a_1", "x"), ("a_1", "y")])
    frame = pd.DataFrame({"5% & up": [-1, 2], r"$\rho$": [3, 4]}, index=rows)
    lines = re.sub(r"\\multicolumn\{1\}\{.\}", "", tabular(frame.to_html())).splitlines()
    assert lines[1:4] == [
        r"{} & {} & {5\% \& up} & {$\rho$} \\ \midrule",
        r"{a\_1} & {x} & {−1} & {3} \\",
        r" & {y} & {2} & {4} \\",
    ]


def test_a_result_is_printed_with_its_model_and_prior():
    texescape.init()
    eggs = eb.load("cuckoos").rename(columns={"length": "length_%"})
    heading, _, table = printed_output(
        eb.correlation(eggs["length_%"], eggs.breadth)._repr_html_()
    ).partition(r"\outputtable")
    assert r"length\_\%" in heading
    assert r"\newline Prior: uniform" in heading
    assert "median" in table


@pytest.mark.skipif(
    not all(map(shutil.which, ["xelatex", "latexmk", "pdftotext"])),
    reason="needs XeLaTeX, latexmk and poppler-utils: see docs/publishing.md",
)
def test_solutions_are_at_the_back_and_nothing_is_clipped(book):
    book.edit("chapters/02-cars.md", "$$ b =", "$$ " + "x + " * 40 + "b =")
    book.build("--pdf")
    pdf = book.folder / "_build/exact-bayes.pdf"
    text = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True).stdout
    order = [
        "You will learn to",
        "It is plainly",
        "a bilby confirms",
        "default_rng(1)",
        "Assumes paired eggs",
        "Find the three sums",
        "Why is the sign",
        "There are 50 cars",
        "Kang, S. G. (2006)",
        "quokka",
        "correlation, ",
    ]
    places = [text.index(words) for words in order]
    assert places == sorted(places)
    assert "Compare (2.1) with Fig. 1.1 and Exercise 1.2." in text
    assert "Solution to Exercise 1.2" in text
    # In the chapter and among the key results of the whole book.
    assert text.count("Then, by (1.1),") == 2
    assert "numbat" not in text
    assert "plt.plot(eggs" not in text
    log = (book.folder / "_build/latex/book.log").read_text(errors="replace")
    assert not re.findall(r"Overfull \\hbox.*|Missing character.*|.*undefined on input.*", log)
