"""Read a chapter's main path as a list of parts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

from bs4 import BeautifulSoup
from nbformat import NotebookNode

from exactbayes_tools.publishing.markup import Block, pieces
from exactbayes_tools.publishing.prose import Prose

_END_MATTER = {"Key results", "Further reading", "Exercises"}
_ASIDE = re.compile(r"(?<=[.?] )\([A-Z](?:[^()]|\([^()]*\))*[.?]\) ?")
# Mathematics, code, italics and brackets are matched only so that no sentence ends inside them.
_SENTENCE_END = re.compile(
    r"\$[^$]+\$|`[^`]+`|\*+[^*]+\*+|\([^()$]*[^.?!()$]\)"
    r"|(?<!Fig)(?<!\bal)(?<!\b[A-Z])(?P<stop>[.?!][)*\"]*) (?=[^a-z])"
)


@dataclass
class Part:
    """A paragraph, display, list, table, output or figure, or a box, named by its class.

    A paragraph's lines are its sentences. A figure's are its caption and its description.
    """

    kind: str
    lines: list[str] = field(default_factory=list)
    title: str = ""
    inside: list["Part"] = field(default_factory=list)
    picture: str = ""
    explorer: str = ""


@dataclass
class Section:
    """The parts under one heading."""

    title: str
    depth: int
    parts: list[Part] = field(default_factory=list)


def main_path(notebook: NotebookNode, prose: Prose) -> list[Section]:
    """Return the sections before the end matter that are not optional."""
    sections: list[Section] = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            sections[-1].parts += _outputs(cell, prose)
            continue
        for source, block in pieces(cell.source):
            if block and (block.argument in _END_MATTER or block.name == "exercise-start"):
                return list(_without_optional(sections))
            if block and block.name == "heading":
                sections.append(Section(prose.inline(block.argument), source.index(" ")))
            elif sections:
                # Optional sections are read too, since the computed numbers come in order.
                sections[-1].parts += _parts(source, block, prose)
    return list(_without_optional(sections))


def _without_optional(sections: list[Section]) -> Iterator[Section]:
    optional = None
    for section in sections:
        if optional and section.depth > optional.depth:
            continue
        optional = section if section.title.endswith("(optional)") else None
        if not optional:
            yield section


def _parts(source: str, block: Block | None, prose: Prose) -> Iterator[Part]:
    if block and block.name in ("admonition", "dropdown"):
        title = prose.inline(block.argument)
        inside = [part for piece in pieces(block.body) for part in _parts(*piece, prose)]
        yield Part(block.options.get("class", block.name), title=title, inside=inside)
        return
    text = prose.rewrite(source)
    if block is None:
        yield from map(_stretch, filter(None, text.split("\n\n")))
    elif block.name == "display":
        yield Part("display", [text.strip()])


def _stretch(text: str) -> Part:
    if text.startswith("|"):
        return Part("table", [text])
    if re.match(r"(-|\d+\.) ", text):
        return Part("list", [re.sub(r"\n +", " ", text)])
    text = _ASIDE.sub("", " ".join(text.split())).strip()
    marked = _SENTENCE_END.sub(lambda end: f"{end['stop']}\n" if end["stop"] else end[0], text)
    return Part("paragraph", marked.split("\n"))


def _outputs(cell: NotebookNode, prose: Prose) -> Iterator[Part]:
    tags = cell.metadata.get("tags", [])
    settings = cell.metadata.get("mystnb", {})
    if "remove-cell" in tags:
        return
    shown = [] if "hide-cell" in tags else list(cell.outputs)
    if figure := settings.get("figure"):
        data = shown[0].data
        caption = f"**{prose.target(figure['name']).name}** {prose.inline(figure['caption'])}"
        # An explorer carries its own description.
        description = settings.get("image", {}).get("alt") or _html(data).img["alt"]
        yield Part(
            "figure",
            [caption, description],
            title=figure["name"],
            picture=data["image/png"],
            explorer=data.get("text/html", ""),
        )
    elif results := list(filter(None, map(_result, shown))):
        yield Part("output", results)


def _html(data: dict[str, str]) -> Any:
    return BeautifulSoup(data.get("text/html", ""), "html.parser")


def _result(output: NotebookNode) -> str:
    """Return what a cell printed, or its formula or table."""
    if output.output_type == "stream":
        return f"<pre>{escape(output.text.rstrip(), quote=False)}</pre>"
    if tex := output.data.get("text/latex"):
        return f"$${' '.join(tex.strip('$').split())}$$"
    # Markdown's tables have no headings that span columns.
    rows = "\n".join(re.sub(r">\s+<", "><", str(row)) for row in _html(output.data)("tr"))
    return rows and f'<table class="output">{rows}</table>'
