"""Markdown and mathematics as HTML that needs no script and no network. Anyone's text is safe."""

import html
import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

_LONGEST = 20_000
# Jupyter attaches a pasted picture to its cell, and Colab writes it into the text.
_PICTURE = re.compile(
    r"!\[[^\[\]\n]*\]\(<?([^()\n]*(?:\(\d+\)[^()\n]*)?)\)"
    r"""|<img\s(?>[^<>]*?src=)["']([^"']*)["'][^<>]*>"""
)
_EMBEDDED = re.compile(r"data:image/[\w+]+;base64,[\w+/=]+")
_HINT = re.compile(r"(?s)<details>.*?</details>|<a id=[^>]*></a>")
_STYLE = re.compile(r"</?(sup|sub|b|i|u|s|em|strong|small|mark|code)>")
_BEFORE_SIGN = set("=<>≤≥≈,([{")
_LAYOUT = {"display", "displaystyle", "scriptlevel", "mathvariant", "columnalign", "linethickness"}
_LAYOUT |= {"stretchy", "fence", "form", "accent", "movablelimits", "lspace", "rspace", "width"}
_LAYOUT |= {"minsize", "maxsize"}


def mathematics(tex: str, *, display: bool = False) -> Markup:
    """Turn TeX into MathML, or show it as it was typed if it cannot be read."""
    known = re.sub(r"(\\(?:begin|end))\{(?:aligned|align)\}", r"\1{align*}", tex)
    known = re.sub(r"\\(?:begin|end)\{equation\*?\}", "", known)
    known = re.sub(r"\\tag\{([^{}]*)\}", r"\\qquad\\text{(\1)}", known)
    try:
        return Markup(_written(convert_to_element(known, display="block" if display else "inline")))
    except Exception:  # The converter's errors have no common class.
        return Markup("<code>{}</code>").format(tex)


def _written(element: Element, before: Element | None = None) -> str:
    """Write MathML out ourselves, since the converter escapes nothing and passes links on."""
    attributes = {name: value for name, value in element.items() if name in _LAYOUT}
    kind = element.tag
    text = _text(element)
    is_sign = text == "−" and before is not None and _text(before) in _BEFORE_SIGN
    # Browsers space these as they do a plus sign, which TeX does not.
    if kind in ("mi", "mo") and len(text) > 1 and text.isalpha():
        kind = "mo"
        attributes = attributes | {"lspace": "0.1em", "rspace": "0.1em"}
    elif kind == "mo" and (is_sign or text in ("/", "|") or "fence" in attributes):
        attributes |= {"lspace": "0", "rspace": "0"}
    shown = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
    inside = html.escape(text) + "".join(map(_written, element, [None, *element]))
    return f"<{kind}{shown}>{inside}</{kind}>"


def _text(element: Element) -> str:
    return html.unescape(element.text or "")


def _with_mathematics(parser: MarkdownIt, **dollars: bool) -> MarkdownIt:
    def rule(_: Any, tokens: Sequence[Any], index: int, *__: Any) -> str:
        token = tokens[index]
        return str(mathematics(token.content, display=token.type != "math_inline"))

    parser.use(dollarmath_plugin, double_inline=True, allow_labels=False, **dollars)
    parser.use(amsmath_plugin)
    for kind in ("math_inline", "math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(kind, rule)
    return parser


def _tag(_: Any, tokens: Sequence[Any], index: int, *__: Any) -> str:
    """Keep a line break, and a bare tag of style if it is closed. Other HTML stays text."""
    tag = tokens[index].content
    if re.fullmatch(r"<br\s*/?>", tag.lower()):
        return "<br>"
    if style := _STYLE.fullmatch(tag.lower()):
        tags = [token.content.lower() for token in tokens if token.type == "html_inline"]
        depths = [*accumulate((t == f"<{style[1]}>") - (t == f"</{style[1]}>") for t in tags)]
        if min(depths) == depths[-1] == 0:
            return style[0]
    return html.escape(tag)


_MARKDOWN = _with_mathematics(
    MarkdownIt("commonmark").enable("table").disable(["image", "html_block"])
)
_MARKDOWN.add_render_rule("html_inline", _tag)
_PLAIN = _with_mathematics(MarkdownIt("zero"), allow_space=False, allow_digits=False)


def words(text: str) -> Markup:
    """Typeset Markdown. Pictures that it holds come after it."""
    pictures = []

    def take_picture(match: re.Match[str]) -> str:
        address = (match[1] or match[2] or "").strip()
        if embedded := _EMBEDDED.match(address):
            pictures.append(Markup('<img alt="A pasted picture" src="{}">').format(embedded[0]))
        elif not address.startswith("attachment:"):
            return f"*(The picture `{address[:80]}` is not inside the notebook.)*"
        return ""

    text = _PICTURE.sub(take_picture, text)
    text = text if len(text) <= _LONGEST else text[:_LONGEST] + " *(The rest is cut off.)*"
    return Markup(_MARKDOWN.render(text)) + Markup("\n").join(pictures)


@cache
def question(statement: str) -> Markup:
    """Typeset an exercise's own text, without its folded hint."""
    return words(_HINT.sub("", statement))


def inline(text: str) -> Markup:
    """Typeset one line of our own, such as a title."""
    return Markup(_MARKDOWN.renderInline(text))


def remark(text: str) -> Markup:
    """Typeset the mathematics in a comment. The rest stays as typed, such as 2*3*4 or $5."""
    return Markup(_PLAIN.renderInline(text))
