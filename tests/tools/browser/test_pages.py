"""Every page of the built book, on a desktop and on a phone, light and dark."""

import pytest
from playwright.sync_api import expect

from exactbayes._inputs.locations import CHAPTERS

from . import checks, controls, fit
from .visit import DESKTOP

PAGES = [f"chapters/{path.stem}.html" for path in sorted(CHAPTERS.glob("*.md"))]
PAGES += ["genindex.html", "search.html"]
# Between them these have every control and every colour that the theme and the book use.
CHAPTER = "chapters/03-tanh-substitution.html"
SAMPLES = [CHAPTER, "chapters/index.html", "chapters/library.html", "genindex.html"]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_no_faults(book, visit, name):
    # Typesetting a chapter is the main cost, so one visit serves every check.
    reader = visit(book, name).settle()
    faults = []

    def run(where, *these):
        faults.extend(f"{where}, {c.__name__}: {fault}" for c in these for fault in c(reader))

    run("phone", checks.broken_links, checks.unrendered_maths, checks.unused_scripts)
    run("phone", controls.stuck_folds, checks.too_wide, checks.poor_alt_text)
    run("phone", fit.cut_formulas, fit.unmarked_scrolling, fit.small_labels)
    run("phone", fit.stranded_punctuation, checks.heavy_icons)
    reader.thin()
    run("phone", checks.inaccessible, controls.dead_sliders)
    if name == CHAPTER:
        run("phone", controls.dead_folds, controls.lingering_contents)
    if name in SAMPLES:
        run("phone", controls.dead_menu)
        # This leaves the page dark.
        run("dark phone", checks.illegible_in_the_dark)
        reader.resize(DESKTOP)
        run("dark desktop", controls.dead_search_button, controls.dead_downloads)
        run("dark desktop", checks.poor_contrast)
    faults += [f"outside request: {address}" for address in reader.outside_requests]
    faults += [f"console error: {error}" for error in reader.console_errors]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_sidebars_of_a_desktop_are_accessible(book, visit, scheme):
    reader = visit(book, "chapters/notation.html")
    reader.colour(scheme)
    reader.resize(DESKTOP)
    assert checks.inaccessible(reader) == checks.too_wide(reader) == []


def test_no_page_is_left_out(book):
    built = {path.relative_to(book.folder) for path in book.folder.rglob("*.html")}
    pages = {path.as_posix() for path in built if not path.parts[0].startswith(("_", "slides"))}
    assert pages == {*PAGES, "index.html"}


def test_the_site_opens_at_the_front_page_and_the_menu_leads_on(book, visit):
    reader = visit(book, "index.html")
    reader.page.wait_for_url("**/chapters/index.html")
    reader.settle().page.locator("button.primary-toggle").click()
    assert checks.inaccessible(reader.settle()) == []
    reader.page.locator("nav.bd-docs-nav").get_by_role("link", name="Index").press("Enter")
    reader.page.wait_for_url("**/genindex.html")
    assert reader.outside_requests == reader.console_errors == []


def test_a_phones_menu_opens_at_the_page_that_is_being_read(book, visit):
    page = visit(book, "chapters/bibliography.html").settle().page
    page.locator("button.primary-toggle").click()
    expect(page.locator("nav.bd-docs-nav a.current")).to_be_in_viewport()


def test_the_librarys_contents_list_its_functions(book, visit):
    contents = visit(book, "chapters/library.html", DESKTOP).page.locator("nav.page-toc")
    for name in ("correlation()", "fit()", "meta_analysis()"):
        expect(contents.get_by_role("link", name=name, exact=True)).to_be_visible()


def test_the_download_button_saves_the_notebook(book, visit):
    page = visit(book, "chapters/your-own-data.html").settle().page
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as saved:
        page.locator(".btn-download-notebook-button").click()
    assert saved.value.suggested_filename == "your-own-data.ipynb"
