"""Fold away what a page's main path does not need.

Every fold is a plain <details>, which opens without scripts and for the browser's own search.
"""

from collections.abc import Iterable

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx_exercise.nodes import exercise_enumerable_node, solution_node

from exactbayes_tools.publishing.exercise_numbers import exercise_name
from exactbayes_tools.publishing.pages import is_plotting_code


class Dropdown(SphinxDirective):
    """The {dropdown} directive: a hint or an answer, under a title."""

    required_arguments = 1
    final_argument_whitespace = True
    has_content = True

    def run(self) -> list[nodes.Node]:
        words, _ = self.state.inline_text(self.arguments[0], self.lineno)
        dropdown = nodes.container("", nodes.rubric("", "", *words), is_dropdown=True)
        self.state.nested_parse(self.content, self.content_offset, dropdown)
        return [dropdown]


def fold_page(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Fold a page's optional sections, exercises, solutions, dropdowns and tagged cells."""
    if app.builder.name != "html":
        return
    for container in list(doctree.findall(nodes.container)):
        if container.get("is_dropdown"):
            _replace(container, _details("answer", container[0].children, container[1:]))
        elif container.get("hide_mode"):
            _fold_cell(container)
    for section in list(doctree.findall(nodes.section)):
        if section.children and isinstance(section[0], nodes.title):
            _fold_if_optional(section)
    for exercise in list(doctree.findall(exercise_enumerable_node)):
        _fold_exercise(exercise, exercise_name(app.env, page, exercise["label"]))


def _details(
    kind: str, title: Iterable[nodes.Node], body: Iterable[nodes.Node]
) -> list[nodes.Node]:
    def html(text: str) -> nodes.raw:
        return nodes.raw("", text, format="html")

    opening = html(f'<details class="fold {kind}"><summary>')
    return [opening, *title, html("</summary><div>\n"), *body, html("</div></details>\n")]


def _replace(old: nodes.Element, details: list[nodes.Node]) -> nodes.container:
    """Put a fold in an element's place, under the same anchors."""
    new = nodes.container("", *details, ids=old["ids"], is_div=True)
    old.parent.replace(old, new)
    return new


def _fold_if_optional(section: nodes.section) -> None:
    heading, *body = section.children
    if heading.astext().endswith("(optional)"):
        section[:] = _details("optional", [heading], body)


def _fold_exercise(exercise: exercise_enumerable_node, name: str) -> None:
    title, question = exercise.children
    body = list(question.children)
    following = exercise.next_node(descend=False, siblings=True)
    if isinstance(following, solution_node):
        details = _details("solution", [nodes.Text("Solution")], following[-1].children)
        following.parent.remove(following)
        body.append(nodes.container("", *details, ids=following["ids"], is_div=True))
    number = nodes.strong("", name, classes=["caption-number"])
    _replace(exercise, _details("task", [number, *title.children], body))


def _fold_cell(cell: nodes.container) -> None:
    kind = "plot" if is_plotting_code(cell["cell_metadata"]) else "code"
    hidden = slice(None) if cell["hide_mode"] == "all" else slice(1)
    cell[hidden] = _details(kind, [nodes.Text(_prompt(cell))], cell[hidden])


def _prompt(cell: nodes.container) -> str:
    metadata = cell["cell_metadata"]
    code = cell[0].astext()
    if own_words := metadata.get("mystnb", {}).get("code_prompt_show"):
        return str(own_words)
    if is_plotting_code(metadata):
        return "Code for the figure"
    if "setup" in metadata["tags"]:
        return "The imports"
    if cell["hide_mode"] == "all":
        return "Confirm it with SymPy" if "sp." in code else "Confirm it in code"
    return "Code for the simulation" if "rng" in code else "Code for this step"
