"""One page open in the browser, at first on a phone, with a record of what went wrong."""

from pathlib import Path
from typing import NamedTuple

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
# Generous, because only a failing test waits this long.
PATIENCE = 60_000
# In the MathML for screen readers, MathJax gives a table of one column an empty list of gaps.
# Firefox logs that and ignores it.
_NO_GAPS = "the value \u2018\u2019 for \u2018columnspacing\u2019"

_SETTLE = """async () => {
    await window.MathJax?.startup?.promise;
    const ended = (target) => new Promise(resolve => target.onload = target.onerror = resolve);
    // An explorer's script is fetched after the typesetting, and removes itself when it has run.
    await new Promise(resolve => setTimeout(resolve));
    const unrun = [...document.querySelectorAll("script[data-later][src]:not([data-awaited])")];
    for (const script of unrun) script.dataset.awaited = "";
    const unseen = [...document.images].filter(figure => !figure.complete);
    for (const figure of unseen) figure.loading = "eager";
    await Promise.all([...unrun, ...unseen].map(ended));
    await document.fonts.ready;
    for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
    await new Promise(resolve => setTimeout(resolve));
    document.getAnimations().forEach(animation => animation.finish());
}"""
_THIN = """() => {
    const formulas = [...document.querySelectorAll("mjx-math")];
    const boxes = formulas.map(formula => formula.getBoundingClientRect());
    formulas.forEach((formula, i) => {
        formula.style.width = `${boxes[i].width}px`;
        formula.style.height = `${boxes[i].height}px`;
        formula.replaceChildren();
        formula.nextElementSibling?.firstElementChild.replaceChildren();
    });
    const seen = new Set();
    for (const token of document.querySelectorAll(".highlight pre span")) {
        const kind = `${token.className} ${token.closest(".admonition")?.className}`;
        if (seen.has(kind)) token.replaceWith(token.textContent);
        seen.add(kind);
    }
    document.body.normalize();
}"""


class Site(NamedTuple):
    folder: Path
    address: str


class Visit:
    def __init__(self, page, site, name, size=PHONE):
        self.page, self.site, self.name = page, site, name
        self.outside_requests, self.console_errors = [], []
        self._listeners = {
            "request": self._note_request,
            "response": self._note_response,
            "console": self._note_message,
            "pageerror": self._note_error,
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)
        page.set_viewport_size(size)
        # Or a second visit to a page would only move within it.
        page.goto("about:blank")
        page.goto(site.address + name)

    def close(self):
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def settle(self):
        """Wait for the maths, the figures, the explorers, the fonts and the layout."""
        self.page.evaluate(_SETTLE)
        return self

    def thin(self):
        """Empty the formulas and keep one token of each colour in the code, leaving the layout.

        These are four fifths of a chapter's elements, and axe-core spends its time on them.
        """
        self.page.evaluate(_THIN)

    def resize(self, size):
        self.page.set_viewport_size(size)
        self.settle()

    def colour(self, scheme):
        self.page.evaluate("scheme => document.documentElement.dataset.theme = scheme", scheme)
        self.settle()

    def _note_request(self, request):
        if not request.url.startswith((self.site.address, "data:", "blob:")):
            self.outside_requests.append(request.url)

    def _note_response(self, response):
        if response.status >= 400:
            self.console_errors.append(f"{response.status} for {response.url}")

    def _note_error(self, error):
        if _NO_GAPS not in error.message:
            self.console_errors.append(error.message)

    def _note_message(self, message):
        if message.type == "error":
            self.console_errors.append(f"{message.text} ({message.location['url']})")
