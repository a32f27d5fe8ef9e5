"""A display takes the form that suits the width at hand, and the page is light until it is read."""

import pytest
from playwright.sync_api import expect

from .visit import DESKTOP, PHONE

CHAPTER = "chapters/02-posterior-of-rho.html"


def test_a_display_is_whole_at_a_desk_and_broken_on_a_phone(book, visit):
    reader = visit(book, CHAPTER, DESKTOP).settle()
    display = reader.page.locator("#equation-eq-2-exact")
    shown = display.locator("mjx-math").filter(visible=True)
    whole = shown.bounding_box()
    assert whole["width"] > PHONE["width"]

    reader.resize(PHONE)
    broken = shown.bounding_box()
    assert broken["width"] < PHONE["width"]
    assert broken["height"] > whole["height"]
    expect(display.get_by_role("link")).to_have_attribute("href", "#equation-eq-2-exact")

    reader.resize(DESKTOP)
    assert shown.bounding_box()["width"] == whole["width"]


@pytest.mark.usefixtures("only_chromium")
def test_a_display_that_a_phone_breaks_is_whole_on_paper(book, visit, request):
    page = visit(book, CHAPTER, PHONE).settle().page
    shown = page.locator("#equation-eq-2-exact mjx-math").filter(visible=True)
    assert shown.bounding_box()["width"] < PHONE["width"]
    request.addfinalizer(lambda: page.emulate_media(media="null"))
    page.emulate_media(media="print")
    assert shown.bounding_box()["width"] > PHONE["width"]


def test_a_figure_far_below_the_window_is_not_fetched(book, browser):
    with browser.new_context(viewport=PHONE) as context:
        page = context.new_page()
        page.goto(book.address + CHAPTER)
        assert not page.locator("article img").last.evaluate("figure => figure.complete")
