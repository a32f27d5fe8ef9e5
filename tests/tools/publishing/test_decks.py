import zipfile

import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from exactbayes_tools.publishing.decks.outline import main_path
from exactbayes_tools.publishing.decks.slides import slides
from exactbayes_tools.publishing.prose import Prose

FORMULA = "$$\na = b\n$$"


@pytest.fixture
def deck(chapters):
    """Give a function from the cells of a section to its slides."""

    def make(*cells, numbers=None):
        cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        notebook = new_notebook(cells=[new_markdown_cell("# Eggs\n\n## Shells"), *cells])
        prose = Prose(chapters / "01-eggs.md", numbers or {}, linked=False)
        return list(slides(main_path(notebook, prose), {}))

    return make


def printing(text):
    return new_code_cell(outputs=[new_output("stream", text=text)])


def test_a_deck_has_its_chapter_s_parts_in_order_with_the_book_s_numbers(built):
    deck = (built.site / "slides/01-eggs.html").read_text()
    wanted = ["Are long eggs broad?", "follow Lee's section", "Fig. 1.1 shows 120 eggs."]
    wanted += [r"\tag{1.1}", "## Quick check\n", "## Quick check: the answer", "It is plainly"]
    places = [deck.index(text) for text in wanted]
    assert places == sorted(places)
    assert built.page("01-eggs").select('.run-this-page a[href="../slides/01-eggs.html"]')


def test_the_zip_holds_every_deck_and_figure_and_no_solution(built):
    with zipfile.ZipFile(built.site / "slides.zip") as archive:
        names = archive.namelist()
        assert {"slides/02-cars.html", "slides/figures/fig-1-eggs.png"} < set(names)
        assert "slides/figures/fig-1-own.png" not in names
        assert [name for name in names if b"quokka" in archive.read(name)] == []


def test_an_optional_section_is_left_out_and_later_numbers_keep_their_values(deck):
    text = "### Yolks (optional)\n\nIt was {eval}`n`.\n\n#### Whites\n\nThin.\n\n"
    [slide] = deck(text + "### Nests\n\nNow {eval}`n`.", numbers={"n": ["1", "2"]})
    assert slide.endswith("## Nests\n\nNow 2.")


def test_a_long_derivation_is_cut_between_steps(deck):
    made = deck("\n\n".join(f"Step {i} gives\n\n{FORMULA}\n\nas we hoped." for i in range(9)))
    assert len(made) > 2
    for slide in made:
        assert slide.count("gives") == slide.count("$$a = b$$") == slide.count("as we hoped")


def test_an_output_and_the_sentence_that_announces_it_stay_or_go_together(deck):
    lead = f"Clearly\n\n{FORMULA}\n\nThe two are equal. The library counts them."
    without = "".join(deck(lead, printing("seven")))
    assert "are equal" in without
    assert "counts them" not in without and "seven" not in without
    kept = "".join(deck(lead, printing("seven"), "An odd number."))
    assert kept.index("counts them") < kept.index("seven") < kept.index("odd number")


def test_an_argument_has_no_gaps_but_for_code_and_a_closing_pointer(deck):
    steps = ["Take a table.", "The cell in row $i$ has a mean.", "A *block* is the column `b`."]
    text = f"{steps[0]}\n\n{steps[1]} SymPy agrees. It always does.\n\n{steps[2]}"
    [slide] = deck(text + " Chapter 2 explains why.")
    assert slide.split("\n\n")[1:] == steps


def test_a_slide_recalls_the_sentence_that_it_looks_back_to_across_a_check_and_a_heading(deck):
    check = ":::{admonition} Quick check\n:class: tip\nWhy?\n:::"
    text = f"Eggs vary. The error halves.\n\n{check}\n\n## Rates\n\n"
    assert deck(text + "That rate is no accident.")[-1].count("> The error halves.") == 1
    assert "halves" not in deck(text + "Hens lay daily.")[-1]


def test_sentences_end_neither_in_mathematics_nor_at_an_abbreviation(deck):
    sentences = ["Cox et al. (1987) drew Fig. 2 with $n! \\le 3. 5$.", "Did R. A. Fisher?", "No."]
    [slide] = deck(" ".join([*sentences, "SymPy agrees.", "It always does."]))
    assert slide.split("\n\n")[1:] == sentences


def test_a_table_keeps_the_headings_that_span_its_columns(deck):
    columns = pd.MultiIndex.from_product([["low", "high"], ["theirs", "ours"]])
    html = pd.DataFrame([[1, 2, 3, 4]], columns=columns).to_html()
    cell = new_code_cell(outputs=[new_output("display_data", {"text/html": html})])
    [slide] = deck("Here are both.", cell)
    assert slide.count('colspan="2"') == 2
    assert "<td>1</td><td>2</td><td>3</td><td>4</td>" in slide
