"""Keep what a page fetches before its first formula small, for a slow phone."""

import hashlib
import re
from html import escape
from pathlib import Path
from typing import Any

from fontTools import subset
from PIL import Image
from sphinx.application import Sphinx

_FIGURE = re.compile(r'<img (?=[^>]*src="[./]*_images/(?P<name>[^"]+\.png)")')
_SCRIPT = re.compile(r"<script>(?P<code>.*?)</script>", re.DOTALL)
_WHOLE_FONT = 'fa-solid-900.ttf) format("truetype")'


def lighten(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Leave out what a page does not use, and put off its figures and its explorers' frames."""
    body = context.get("body", "")
    unused = ["exercise.css", "sphinx_highlight.js"]
    if 'class="math' not in body:
        # Sphinx would load it on the front page, for the maths in the chapters that it lists.
        unused.append("mathjax")
    for kind in ("script_files", "css_files"):
        context[kind] = [
            file for file in context[kind] if not any(name in str(file.filename) for name in unused)
        ]

    sources = {name: app.srcdir / source for source, name in app.builder.images.items()}

    def lazy_figure(match: re.Match[str]) -> str:
        # With its size known, nothing moves when it arrives.
        with Image.open(sources[match["name"]]) as figure:
            return f'<img loading="lazy" width="{figure.width}" height="{figure.height}" '

    def later_script(match: re.Match[str]) -> str:
        code = match["code"].encode()
        name = f"_scripts/{page}/{hashlib.sha256(code).hexdigest()[:16]}.js"
        (app.outdir / name).parent.mkdir(parents=True, exist_ok=True)
        (app.outdir / name).write_bytes(code)
        return f'<script data-later="{escape(context["pathto"](name, resource=True))}"></script>'

    if body:
        for stale in (app.outdir / "_scripts" / page).glob("*.js"):
            stale.unlink()
        context["body"] = _FIGURE.sub(lazy_figure, _SCRIPT.sub(later_script, body))


def write_icons(app: Sphinx, error: Exception | None) -> None:
    """Cut the theme's font of icons down to those that book.css lists."""
    if error is not None or app.builder.name != "html":
        return
    static = Path(app.outdir, "_static")
    styles = (static / "book.css").read_text(encoding="utf-8")
    options = subset.Options(flavor="woff", layout_features=[])
    cutter = subset.Subsetter(options)
    cutter.populate(unicodes=[int(code, 16) for code in re.findall(r"U\+(\w+)", styles)])
    with subset.load_font(static / "vendor/fontawesome/webfonts/fa-solid-900.ttf", options) as font:
        cutter.subset(font)
        subset.save_font(font, static / "icons.woff", options)

    # Unless the whole font is declared to hold only icons, Firefox fetches it to look for a space.
    theme = static / "styles/pydata-sphinx-theme.css"
    rules = theme.read_text(encoding="utf-8")
    rules = rules.replace(_WHOLE_FONT + "}", _WHOLE_FONT + ";unicode-range:U+e000-f8ff}")
    theme.write_text(rules, encoding="utf-8")
