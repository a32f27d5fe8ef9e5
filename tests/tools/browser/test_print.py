"""A chapter printed from the browser by a reader who has chosen the dark theme."""

import re
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from .visit import DESKTOP

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler-utils")

# The words of each folded paragraph, up to its first formula or link.
OPENINGS = """() => [...document.querySelectorAll(".fold > div > p")]
    .map(paragraph => paragraph.firstChild.data ?? "")"""


def letters(text):
    return re.sub(r"[^a-zA-Z0-9]", "", text)


def is_printed(text, sheets):
    """Look on each sheet, and across each two, where pdftotext may put tables in between."""
    return any(text in sheet for sheet in sheets) or any(
        text[:cut] in sheet and text[cut:] in following
        for sheet, following in pairwise(sheets)
        for cut in range(1, len(text))
    )


@pytest.mark.usefixtures("only_chromium")
def test_paper_has_every_figure_and_all_that_was_folded_in_dark_ink(book, visit, tmp_path):
    # The reader prints at once, before the figures below the window have been fetched.
    page = visit(book, "chapters/03-tanh-substitution.html", DESKTOP).page
    page.evaluate("MathJax.startup.promise")
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    code = page.locator(".cell_input:not(.plot *) pre").all_text_contents()
    wanted = [*page.evaluate(OPENINGS), *(line for cell in code for line in cell.splitlines())]
    for kind in ("optional", "task", "answer", "solution"):
        assert page.locator(f".{kind} > div > p").count(), kind
    # On A5 the longer lines of code must wrap.
    page.pdf(path=tmp_path / "page.pdf", format="A5")

    command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    sheets = [letters(sheet) for sheet in printed.split("\f")]
    assert [text for text in wanted if not is_printed(letters(text), sheets)] == []
    command = ["pdfimages", "-list", tmp_path / "page.pdf"]
    images = subprocess.run(command, capture_output=True, text=True).stdout.count(" image ")
    assert images >= page.locator("article img[src*=_images]").count() > 3
    command = ["pdftoppm", "-f", "2", "-singlefile", "-gray", "page.pdf", "sheet"]
    subprocess.run(command, cwd=tmp_path, check=True)
    sheet = np.asarray(Image.open(tmp_path / "sheet.pgm"))
    assert np.median(sheet) > 240
    assert np.mean(sheet < 80) > 0.01

    assert page.evaluate("document.documentElement.dataset.theme") == "dark"
    assert not page.locator("details[open]").count()


@pytest.mark.usefixtures("only_chromium")
def test_no_heading_is_split_or_left_at_the_foot_of_a_sheet(book, visit, tmp_path):
    page = visit(book, "chapters/05-combining-correlations.html", DESKTOP).settle().page
    # Marks at each heading's ends, which no formula in it can disturb.
    marks = "{0}::before {{ content: 'HEAD '; }} {0}::after {{ content: ' TAIL'; }}"
    page.add_style_tag(content=marks.format("article :is(h2, h3, .task > summary > strong)"))
    page.pdf(path=tmp_path / "page.pdf", format="A5")
    command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
    sheets = subprocess.run(command, capture_output=True, text=True).stdout.split("\f")
    assert sum(sheet.count("HEAD") for sheet in sheets) > 10
    for sheet in filter(str.strip, sheets):
        assert sheet.count("HEAD") == sheet.count("TAIL")
        assert "TAIL" not in sheet.strip().splitlines()[-1]
