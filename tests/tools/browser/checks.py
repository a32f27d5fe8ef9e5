"""What must hold of a page as it stands. Each check returns the faults that it finds."""

import io
import re
from functools import cache
from urllib.parse import unquote, urlsplit

import numpy as np
from axe_playwright_python.sync_playwright import Axe
from PIL import Image

_FIGURES = "article img, article [role=img]"
_PROSE = """() => {
    const copy = document.body.cloneNode(true);
    copy.querySelectorAll("script, style, pre, code, mjx-container").forEach(e => e.remove());
    return `${document.title}\n${copy.textContent}`;
}"""
_RAW_MARKUP = re.compile(r"\$[^$\n]+\$|\$\$|\\[(\[]|\\[a-zA-Z]{2,}|\{(?:eval|eq|ref|numref|cite)\b")
# MathJax shows a command that it does not know in red, and reports no error.
_BAD_MATHS = ".math:not(:has(mjx-container)), mjx-merror, mjx-mtext[style*='color: red']"
_TOO_WIDE = """() => {
    const width = document.documentElement.clientWidth, faults = [];
    if (document.documentElement.scrollWidth > width)
        faults.push(`the page is ${document.documentElement.scrollWidth} px wide`);
    const scrolls = e => e !== document.body && (
        ["auto", "scroll"].includes(getComputedStyle(e).overflowX) || scrolls(e.parentElement));
    // Hiding what overflows would stop the scrolling too, so look for what has been cut off.
    const parts = "article :is(p, a, dt, code, pre, table, img, svg, input, mjx-math, .eqno)";
    for (const part of document.querySelectorAll(parts))
        if (part.getBoundingClientRect().right > width + 1 && !scrolls(part))
            faults.push(`${part.localName} runs off the screen: ${
                (part.closest("mjx-container") ?? part).textContent.trim().slice(0, 60)}`);
    return faults;
}"""
# Contrast would take most of axe-core's time, and is the same for text that is set alike.
_MARK_SAMPLES = r"""() => {
    const PLAIN = "rgba(0, 0, 0, 0) none 1;";
    const grounds = new Map(), counts = new Map();
    for (const element of document.querySelectorAll("*")) {
        const style = getComputedStyle(element);
        const layer = `${style.backgroundColor} ${style.backgroundImage} ${style.opacity};`;
        const beneath = grounds.get(element.parentElement) ?? "";
        grounds.set(element, layer === PLAIN ? beneath : beneath + layer);
        const hasWords = [...element.childNodes].some(child => /\w/.test(child.data ?? ""));
        const kind = [style.color, style.fontSize, style.fontWeight, grounds.get(element)].join();
        const isRead = hasWords && element.checkVisibility({visibilityProperty: true});
        if (isRead) counts.set(kind, (counts.get(kind) ?? 0) + 1);
        // More than one, since axe-core passes over text that something overlaps.
        element.toggleAttribute("data-sample", isRead && counts.get(kind) <= 3);
    }
}"""
_ONLY_SAMPLES = "axe.configure({rules: [{id: 'color-contrast', selector: '[data-sample]'}]})"
_AXE = Axe(f"{Axe().axe_script};\n{_ONLY_SAMPLES}")


def broken_links(visit):
    """Follow each link within the site to its file and anchor. Other sites are not contacted."""
    faults = []
    page = visit.site.folder / visit.name
    addresses = visit.page.locator("a[href], link[href]").evaluate_all(
        "links => links.map(link => link.getAttribute('href'))"
    )
    for address in set(addresses):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https", "mailto", "data") and parts.hostname != "localhost":
            continue
        target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
        if parts.scheme or not (target.is_relative_to(visit.site.folder) and target.is_file()):
            faults.append(f"no such file in the site: {address}")
        elif parts.fragment and unquote(parts.fragment) not in _anchors(target):
            faults.append(f"no such anchor: {address}")
    return faults


@cache
def _anchors(path):
    return set(re.findall(r'<[^<>]*\sid="([^"]*)"', path.read_text(encoding="utf-8")))


def unrendered_maths(visit):
    prose = visit.page.evaluate(_PROSE)
    raw = [prose[match.start() :][:50] for match in _RAW_MARKUP.finditer(prose)]
    return raw + visit.page.locator(_BAD_MATHS).evaluate_all(
        "all => all.map(e => (e.closest('mjx-container') ?? e).textContent)"
    )


def unused_scripts(visit):
    """Find the heavy scripts, MathJax and an explorer's, on a page that has no use for them."""
    page = visit.page
    faults = []
    if page.locator("script[src*=mathjax]").count() and not page.locator("mjx-container").count():
        faults.append("MathJax is loaded, and there is no maths")
    if page.locator("script[data-later]").count():
        # An explorer's script removes itself when it has run.
        faults.append("an explorer's script is loaded, and has drawn nothing")
    return faults


def heavy_icons(visit):
    """Find the theme's whole set of icons, which any that book.css does not list would fetch."""
    fetched = visit.page.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
    return [f"{address} is fetched" for address in fetched if "fontawesome" in address]


def poor_alt_text(visit):
    """Find figures described by nothing, by a file's name, by a few words or by their caption."""
    described = visit.page.locator(_FIGURES).evaluate_all(
        """figures => figures.map(figure => [
            figure.alt ?? figure.ariaLabel ?? "",
            figure.closest("figure")?.querySelector(".caption-text")?.textContent ?? "",
            figure.closest("[id]")?.id,
        ])"""
    )
    return [
        f"{place}: {text!r}"
        for text, caption, place in described
        if len(text.split()) < 6 or text.split() == caption.split()
    ]


def too_wide(visit):
    return visit.page.evaluate(_TOO_WIDE)


def illegible_in_the_dark(visit):
    """Photograph each figure on a light and a dark page, and find those that lose their ink."""
    figures, ink = visit.page.locator(_FIGURES).all(), {}
    for scheme in ("light", "dark"):
        visit.colour(scheme)
        ink[scheme] = [_ink(figure.screenshot()) for figure in figures]
    return [
        f"{figure.evaluate('e => e.closest(`[id]`)?.id')}: ink falls from {light} px to {dark}"
        for figure, light, dark in zip(figures, ink["light"], ink["dark"], strict=True)
        if dark <= light / 2
    ]


def _ink(png):
    """Count the pixels with the contrast that WCAG asks of text, against the figure's border."""
    channels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) / 255
    luminance = channels**2.2 @ [0.2126, 0.7152, 0.0722] + 0.05
    contrast = luminance / np.median(luminance[:, [1, -2]])
    return int((np.maximum(contrast, 1 / contrast) >= 4.5).sum())


def poor_contrast(visit):
    """Apply only the rules of axe-core that depend on the colours."""
    return inaccessible(visit, runOnly=["color-contrast", "link-in-text-block"])


def inaccessible(visit, **options):
    """Return what axe-core rates serious or critical."""
    # Preloading would make requests of its own, for rules about sound and orientation.
    options |= {"resultTypes": ["violations"], "preload": False}
    visit.page.evaluate(_MARK_SAMPLES)
    results = _AXE.run(visit.page, options=options)
    return [
        f"{violation['id']} ({len(nodes)}): {nodes[0]['html'][:150]} {nodes[0]['failureSummary']}"
        for violation in results.response["violations"]
        if violation["impact"] in ("serious", "critical") and (nodes := violation["nodes"])
    ]
