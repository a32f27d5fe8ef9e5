import nbformat
import pytest
from bs4 import BeautifulSoup

from exactbayes._inputs.locations import BOOK
from exactbayes_tools.publishing.addresses import Addresses
from exactbayes_tools.publishing.execution import execute, read_page
from exactbayes_tools.publishing.notebook import chapter_notebook, reader_notebook
from exactbayes_tools.publishing.pages import targets


@pytest.fixture(scope="module")
def eggs(chapters):
    return chapters / "01-eggs.md", execute(chapters / "01-eggs.md")


def code(notebook):
    return [(c.source, c.metadata.get("tags")) for c in notebook.cells if c.cell_type == "code"]


def prose(notebook):
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def test_every_cell_but_the_checks_keeps_its_code_and_tags_and_knows_its_exercise(eggs):
    notebook = chapter_notebook(*eggs)
    nbformat.validate(notebook)
    assert code(notebook) == [c for c in code(read_page(eggs[0])) if "numbat" not in c[0]]
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for cell in notebook.cells:
        place = cell.metadata.get("exactbayes", {})
        if "quokka" in cell.source or "wombat" in cell.source:
            assert place["solution"]
        if "own_rng(" in cell.source:
            assert (place["number"], place["title"]) == ("1.1", "Compute: your own $r$")
            assert not place["solution"]
    assert notebook.cells[-1].source.startswith("## References\n\nBelenky, G. et al. (2003).")
    assert "exactbayes" not in notebook.cells[-1].metadata


def test_readers_get_figures_and_folded_solutions_but_no_hidden_test(eggs):
    notebook = reader_notebook(*eggs, Addresses())
    nbformat.validate(notebook)
    text = nbformat.writes(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    alts = [
        each.metadata["image/png"]["alt"] for each in outputs if "image/png" in each.get("data", {})
    ]
    assert alts == ["Longer eggs are broader.", "A quokka sample."]
    assert "The figure in words</summary>\n\nLonger eggs are broader." in prose(notebook)
    assert "wombat" not in text
    hidden = [cell.source for cell in notebook.cells if cell.metadata.get("jupyter")]
    assert ["plt.plot(eggs" in source for source in hidden] == [True]
    assert {"sec-1-r", "ex-1-sign"} <= {cell.id for cell in notebook.cells}
    folded = [
        (before.source, cell.source)
        for before, cell in zip(notebook.cells, notebook.cells[1:], strict=False)
        if cell.metadata.get("jp-MarkdownHeadingCollapsed")
    ]
    assert folded == [("# Your answer", f"#### Solution to Exercise 1.{i}") for i in (1, 2)]


def test_boxes_hints_and_an_embedded_formula_are_plain_markdown(eggs):
    text = prose(chapter_notebook(*eggs, linked=False))
    assert text.startswith("# 1. Eggs\n\n*The numbers in the text are from the book's own run.")
    assert "> **In this chapter**\n>\n> You will learn to\n>\n> - follow" in text
    assert "<details><summary>Hint</summary>\n\nFind the three sums first." in text
    numbered, embedded = (line for line in text.splitlines() if "S_{xy}" in line)
    assert numbered == embedded.removesuffix("$$") + r" \tag{1.1}$$"
    assert "```" not in text


def test_a_notebook_alone_says_how_to_get_the_library_and_leads_to_the_pages(eggs):
    text = prose(reader_notebook(*eggs, Addresses("https://a.org/book", "https://b.org/read")))
    assert '%pip install "exactbayes[plot] @ git+https://a.org/book"' in text
    for page in ("01-eggs.html", "02-cars.html#sec-2-slope", "bibliography.html"):
        assert f"](https://b.org/read/chapters/{page})" in text
    assert "[Exercise 1.1](#ex-1-own-eggs)" in text
    assert '%pip install "FOLDER[plot]"' in prose(reader_notebook(*eggs, Addresses()))


def assert_numbered_alike(site):
    labels = targets(site / "_sources" / "chapters")
    numbered = {label: target for label, target in labels.items() if target.kind != "section"}
    assert numbered
    for page in {target.page for target in numbered.values() if target.page[:2].isdigit()}:
        html = BeautifulSoup((site / "chapters" / f"{page}.html").read_text(), "html.parser")
        places = {element["id"]: element for element in html.find_all(id=True)}
        for label, target in numbered.items():
            if target.page == page:
                place = places[f"equation-{label}" if target.kind == "equation" else label]
                assert place.select_one(".caption-number, .eqno").text.strip(" #") == target.name


def test_labels_have_the_numbers_that_sphinx_gives_them(built):
    assert_numbered_alike(built.site)


@pytest.mark.skipif(not (BOOK / "_build/html/index.html").exists(), reason="run make book first")
def test_so_do_those_of_the_real_book():
    assert_numbered_alike(BOOK / "_build" / "html")
