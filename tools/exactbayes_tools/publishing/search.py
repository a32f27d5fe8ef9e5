"""The book's passages, section by section, for the search page to look through.

Sphinx's own index knows only which page has a word, and no number such as 6.1.4.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx_exercise.nodes import exercise_enumerable_node

from exactbayes_tools.publishing.exercise_numbers import exercise_name
from exactbayes_tools.publishing.line_breaks import narrower_forms
from exactbayes_tools.publishing.pages import is_plotting_code

_CODE = (nodes.literal_block, addnodes.desc_signature)
_PASSAGES = (nodes.paragraph, nodes.term, nodes.caption, nodes.title, *_CODE)


class Passage(NamedTuple):
    """A paragraph or the like. A search for one of its names, such as "(2.11)", leads with it."""

    anchor: str
    text: str
    is_code: bool
    names: list[str]


def collect(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Give each passage of a page an anchor, and keep its text."""
    if app.builder.name != "html":
        return
    numbers = app.env.toc_secnumbers.get(page, {})
    sections: list[dict[str, Any]] = []
    for section in doctree.findall(nodes.Element):
        if signature := _signature(section):
            anchor = f"#{signature['ids'][0]}"
            title = signature["fullname"]
            # The chapters write eb.fit for a function, and Posterior.hdi for a method.
            title = title if "." in title else f"eb.{title}"
        elif _is_heading(next(iter(section.children), None)):
            anchor = f"#{section['ids'][0]}" if sections else ""
            title = f"{_number(numbers.get(anchor))} {_text(section[0])}".strip()
        else:
            continue
        sections.append(
            {
                "page": app.builder.get_target_uri(page),
                "chapter": sections[0]["title"] if sections else "",
                "anchor": anchor,
                "title": title,
                "isCode": bool(signature),
                "passages": list(_passages(section, f"passage-{len(sections)}", app.env, page)),
            }
        )
    _record(app, page).write_text(json.dumps(sections), encoding="utf-8")


def write_passages(app: Sphinx, error: Exception | None) -> None:
    """Write every page's passages as a script, which works from a disk as well as from a server."""
    if error is None and app.builder.name == "html":
        records = (_record(app, page) for page in sorted(app.env.found_docs))
        sections = [each for path in records for each in json.loads(path.read_bytes())]
        script = f"const SECTIONS = {json.dumps(sections, separators=(',', ':'))};"
        (app.outdir / "passages.js").write_text(script, encoding="utf-8")


def _record(app: Sphinx, page: str) -> Path:
    return app.doctreedir / f"{page}.passages"


def _passages(
    section: nodes.Element, prefix: str, env: BuildEnvironment, page: str
) -> Iterator[Passage]:
    """Yield a section's passages. An entry in the index names the passage that follows it."""
    indexed: list[str] = []
    for position, part in enumerate(_contents(section)):
        if isinstance(part, addnodes.index):
            indexed += [_index_name(*entry[:2]) for entry in part["entries"]]
            continue
        # A title or a caption stands for its whole box or figure.
        whole = part.parent if isinstance(part, nodes.caption | nodes.title) else part
        if not whole["ids"]:
            whole["ids"].append(f"{prefix}-{position}")
        name = _numbered_name(whole, env, page)
        text = " ".join(f"{name} {_text(part)}".split())
        is_headword = isinstance(part, nodes.term) and not _signature(section)
        names = [each for each in (*indexed, name, text if is_headword else "") if each]
        if text:
            yield Passage(whole["ids"][0], text, isinstance(part, _CODE), names)
            indexed = []


def _index_name(kind: str, value: str) -> str:
    """Return an entry's words. Those of "ANOVA; see analysis of variance" are its first half."""
    return value.partition(";")[0] if kind.startswith("see") else value


def _numbered_name(element: nodes.Element, env: BuildEnvironment, page: str) -> str:
    numbers = env.toc_fignumbers.get(page, {})
    if isinstance(element, exercise_enumerable_node):
        return exercise_name(env, page, element["label"])
    for kind, form in (("displaymath", "Equation ({})"), ("figure", "Figure {}")):
        if number := numbers.get(kind, {}).get(element["ids"][0]):
            return form.format(_number(number))
    return ""


def _contents(element: nodes.Node) -> Iterator[nodes.Element]:
    """Yield a section's passages and index entries, without its subsections and functions."""
    for child in element.children:
        if not isinstance(child, nodes.Element) or _is_searched_apart(child):
            continue
        is_equation = isinstance(child, nodes.math_block) and child.get("label")
        if is_equation or isinstance(child, (*_PASSAGES, addnodes.index)):
            yield child
        elif is_plotting_code(child.get("cell_metadata", {})):
            yield from _contents(child[-1])
        elif "toctree-wrapper" not in child["classes"]:
            yield from _contents(child)


def _is_searched_apart(element: nodes.Element) -> bool:
    if isinstance(element, addnodes.index):
        # A function's entry stands just before it.
        return isinstance(element.next_node(descend=False, siblings=True), addnodes.desc)
    # An exercise's body is a section too, though it has no heading.
    has_heading = _is_heading(next(iter(element.children), None))
    return has_heading or _is_heading(element) or bool(_signature(element))


def _signature(element: nodes.Element) -> addnodes.desc_signature | None:
    """Return the first line of a function, a class or a member that the contents list."""
    first = next(iter(element.children), None)
    return first if isinstance(first, addnodes.desc_signature) and first["_toc_name"] else None


def _is_heading(node: nodes.Node | None) -> bool:
    return isinstance(node, nodes.title) and isinstance(node.parent, nodes.section)


def _text(node: nodes.Node) -> str:
    """Return an element's words, with its mathematics marked for MathJax."""
    if isinstance(node, nodes.math_block):
        narrowest = [node.astext(), *narrower_forms(node.astext())][-1]
        return rf"\(\displaystyle {narrowest}\)"
    if isinstance(node, nodes.math):
        return rf"\({node.astext()}\)"
    if isinstance(node, nodes.Text | addnodes.desc_signature):
        return node.astext()
    return "".join(map(_text, node.children))


def _number(numbers: tuple[int, ...] | None) -> str:
    return ".".join(map(str, numbers or ()))
