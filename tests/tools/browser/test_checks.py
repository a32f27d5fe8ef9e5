"""Each check passes a small sound page, and fails when one fault is put into it."""

import base64
import io
import shutil

import pytest
from matplotlib.figure import Figure

from . import checks, controls, fit


def picture(*, transparent):
    figure, png = Figure(figsize=(3, 1.5)), io.BytesIO()
    figure.subplots().plot([0, 1], color="#56B4E9")
    figure.savefig(png, transparent=transparent)
    return base64.b64encode(png.getvalue()).decode()


OPAQUE = picture(transparent=False)
ALT = "A line rises steadily from zero to one."
SLIDE = "document.querySelectorAll('.explorer-plots, td').forEach(e => e.textContent = this.value)"
SOUND = f"""<!doctype html><html lang="en"><title>Sound</title><link rel="icon" href="data:,">
<style>
  [data-theme=dark] body {{ background: #111; color: white; }}
</style>
<script defer src="mathjax/tex-chtml.js"></script>
<a href="#top" id="top">Top</a>
<button class="primary-toggle" onclick="chapters.showModal()">Menu</button>
<dialog id="chapters"><nav class="bd-docs-nav"><a href="page.html">A chapter</a></nav></dialog>
<button class="search-button__button" onclick="this.nextSibling.showModal()">Search</button
><dialog id="pst-search-dialog"><input aria-label="Words"></dialog>
<div class="dropdown-download-buttons"><button popovertarget="files">Download</button>
<div id="files" popover><a href="page.html">Notebook</a></div></div>
<button class="secondary-toggle" onclick="contents.showModal()">Contents</button>
<dialog id="contents" onclick="this.close()"><a href="#text">The text</a></dialog>
<article id="text">
<p>Let <span class="math">\\(x^2\\)</span> be small.</p>
<details><summary>First</summary><p>One</p></details>
<details><summary>Second</summary><p>Two</p></details>
<div class="highlight"><pre><span class="k">for</span> <span class="c">a comment</span></pre></div>
<figure><img alt="{ALT}" src="data:image/png;base64,{OPAQUE}">
<figcaption class="caption-text">A line.</figcaption></figure>
<div class="explorer"><div class="explorer-plots"></div><table><tbody><tr><td></table>
<input type="range" aria-label="n" oninput="{SLIDE}"></div>
</article>"""


def outside_requests(visit):
    return visit.outside_requests


def console_errors(visit):
    return visit.console_errors


def thinned_contrast(visit):
    visit.thin()
    return checks.poor_contrast(visit)


def adding(html):
    return "</article>", f"{html}</article>"


SUM = " + ".join("x" * 12)
SCROLLING = '<div tabindex="0" style="overflow: auto; {}">{}</div>'
WIDE = '<p style="width: 500px">Wide</p>'
GREY_GROUND = '<div style="background: #444"><p>Dim</p></div>'
FAULTS = [
    (outside_requests, adding('<img src="ELSEWHERE/page.html">'), "page.html"),
    (console_errors, adding("<script>missing()</script>"), "missing is not defined"),
    (console_errors, adding("<script>console.error('Spoilt')</script>"), "Spoilt"),
    (console_errors, adding('<img src="lost.png">'), "404"),
    (checks.broken_links, ('"page.html"', '"lost.html"'), "no such file"),
    (checks.broken_links, ('"page.html"', '"/page.html"'), "no such file"),
    (checks.broken_links, ('"#top"', '"page.html#bottom"'), "no such anchor"),
    (checks.unrendered_maths, ("x^2", "x^"), "superscript"),
    (checks.unrendered_maths, ("x^2", r"\unknown x"), "unknown"),
    (checks.unrendered_maths, ("be small", "be $n$"), "$n$"),
    (checks.unrendered_maths, ("defer src", "defer data-src"), "x^2"),
    (checks.unused_scripts, (r"\(x^2\)", "x"), "MathJax"),
    (checks.unused_scripts, adding('<script data-later="frames.js"></script>'), "explorer"),
    (checks.heavy_icons, adding('<script src="fontawesome.js"></script>'), "is fetched"),
    (checks.poor_alt_text, (ALT, "../_images/4f2a9c.png"), "4f2a9c"),
    (checks.poor_alt_text, ("A line.", ALT), "rises"),
    (checks.too_wide, adding(WIDE), "px wide"),
    (checks.too_wide, adding(f'<div style="overflow: hidden">{WIDE}</div>'), "runs off"),
    (fit.cut_formulas, ("x^2", f"{SUM} + {SUM}"), "inline is"),
    (fit.cut_formulas, adding(SCROLLING.format("", rf"\[{SUM} + {SUM}\]")), "display is"),
    # This formula would fit the screen, and does not fit its box.
    (fit.cut_formulas, adding(rf'<div style="padding: 60px">\[{SUM}\]</div>'), "its 254"),
    (fit.unmarked_scrolling, adding(SCROLLING.format("", WIDE)), "does not show it"),
    (fit.small_labels, ("<img alt", '<img width="120" alt'), "7 px labels"),
    (checks.illegible_in_the_dark, (OPAQUE, picture(transparent=True)), "ink falls"),
    (checks.inaccessible, (' aria-label="n"', ""), "label"),
    (checks.inaccessible, adding("<p>Clear</p>" * 9 + GREY_GROUND), "color-contrast"),
    (thinned_contrast, ('class="c"', 'class="c" style="color: #ccc"'), "color-contrast"),
    (controls.dead_menu, ("chapters.showModal()", ""), "does not open by mouse"),
    (controls.dead_menu, ('toggle"', 'toggle" tabindex="-1"'), "does not open by keyboard"),
    (controls.dead_search_button, ('onclick="this', 'onmouseup="this'), "by keyboard"),
    (controls.dead_downloads, ('popovertarget="files"', ""), "does not open by mouse"),
    (controls.dead_folds, (">First", ' tabindex="-1">First'), "answer the keyboard"),
    (controls.stuck_folds, (">Second", ' onclick="return false">Second'), "does not open"),
    (controls.lingering_contents, (' onclick="this.close()"', ""), "stay open"),
    (controls.dead_sliders, (", td'", "'"), "ignores the mouse"),
    (controls.dead_sliders, ("oninput", 'onkeydown="return false" oninput'), "the keyboard"),
]


@pytest.fixture(scope="module")
def site(book, serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(book.folder / "_static" / "mathjax", folder / "mathjax")
    (folder / "page.html").write_text(SOUND)
    return serve(folder)


def test_every_check_passes_the_sound_page(site, visit):
    reader = visit(site, "page.html").settle()
    for check in dict.fromkeys(check for check, _, _ in FAULTS):
        assert check(reader) == [], check.__name__
        reader.colour("light")


@pytest.mark.parametrize(
    ("check", "edit", "report"), FAULTS, ids=[f"{c.__name__}: {r}" for c, _, r in FAULTS]
)
def test_a_check_finds_its_fault(site, serve, visit, tmp_path, check, edit, report):
    assert edit[0] in SOUND
    # A second port on localhost is another site, as far as a browser is concerned.
    faulty = SOUND.replace(*edit).replace("ELSEWHERE/", serve(site.folder).address)
    (site.folder / f"{tmp_path.name}.html").write_text(faulty)
    faults = check(visit(site, f"{tmp_path.name}.html").settle())
    assert any(report in fault for fault in faults), faults
