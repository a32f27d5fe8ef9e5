"""Turn a chapter into a notebook that reads properly in any viewer."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from exactbayes_tools.publishing.addresses import Addresses
from exactbayes_tools.publishing.execution import Numbers, execute
from exactbayes_tools.publishing.markup import Block, pieces
from exactbayes_tools.publishing.pages import chapter_number, is_plotting_code
from exactbayes_tools.publishing.prose import Prose, anchor, folded

_GATES = {"exercise-start", "exercise-end", "solution-start", "solution-end"}
_FIXED_NUMBERS = (
    "*The numbers in the text are from the book's own run. If you change the code, the outputs "
    "of the cells will follow, and the text will not.*"
)
_ANCHOR = re.compile(anchor(r"(?P<label>[\w-]+)"))
_BEFORE_HEADING = re.compile(r"\n\n(?=<a id=|(?<!</a>\n\n)#{2,} )")


def chapter_notebook(
    path: Path, executed: tuple[NotebookNode, Numbers] | None = None, *, linked: bool = True
) -> NotebookNode:
    """Return a chapter with its hidden tests, but without outputs or the book's own checks.

    The chapter is run for the numbers in its prose, unless ``executed`` gives the result of
    `execute`. With ``linked=False``, references are plain text, for a notebook that stands alone.

    Cells keep their tags. One that belongs to an exercise or its solution has the metadata
    ``exactbayes: {exercise, number, title, solution, heading}``.
    """
    source, numbers = executed or execute(path)
    notebook = _convert(source, Prose(path, numbers, linked=linked), [_FIXED_NUMBERS])
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = []
    return _numbered(notebook)


def reader_notebook(
    path: Path, executed: tuple[NotebookNode, Numbers], addresses: Addresses
) -> NotebookNode:
    """Return a chapter with its outputs, room to try each exercise, and solutions folded away."""
    source, numbers = executed
    prose = Prose(path, numbers, linked=True, site=addresses.site)
    notebook = _convert(source, prose, [_FIXED_NUMBERS, _getting_started(path, addresses)])
    cells = []
    for cell in notebook.cells:
        place = cell.metadata.get("exactbayes", {})
        if place.get("solution") and place["heading"]:
            cells.append(new_code_cell("# Your answer"))
            cell.metadata["jp-MarkdownHeadingCollapsed"] = True
        if is_for_readers(cell):
            cells.append(cell)
    notebook.cells = cells
    for cell in _numbered(notebook).cells:
        # Links from other notebooks name the cell that a label opens.
        if cell.cell_type == "markdown" and (opening := _ANCHOR.match(cell.source)):
            cell.id = opening["label"]
    return notebook


def is_for_readers(cell: NotebookNode) -> bool:
    """Tell a cell of the text from one that only the build or the marker runs."""
    return not {"check", "mark", "self-check"} & set(cell.metadata.get("tags", []))


def _getting_started(path: Path, addresses: Addresses) -> str:
    """Tell the reader of a notebook that stands alone where its library and its book are."""
    if addresses.repository:
        library = f"exactbayes[plot] @ git+{addresses.repository}"
        where = ""
    else:
        library = "FOLDER[plot]"
        where = " For `FOLDER`, put the path of a copy of the book's source, or of its wheel."
    advice = (
        "If `import exactbayes` fails, as it will in Colab, run this in a new cell and then "
        f'restart the kernel.{where}\n\n```\n%pip install "{library}" sympy openpyxl\n```'
    )
    if addresses.site:
        page = f"{addresses.site}/chapters/{path.stem}.html"
        advice = f"This notebook is [a page of *Exact Bayes*]({page}). {advice}"
    return folded("How to get the library, <code>exactbayes</code>", advice)


def _convert(source: NotebookNode, prose: Prose, notes: list[str]) -> NotebookNode:
    cells = list(_cells(source, prose))
    number = f"{chapter_number(prose.path)}. " if chapter_number(prose.path) else ""
    cells[0].source = re.sub(
        r"(?m)^# (.*)",
        lambda title: "\n\n".join([f"# {number}{title[1]}", *notes]),
        cells[0].source,
        count=1,
    )
    if references := prose.references():
        cells.append(new_markdown_cell("\n\n".join(["## References", *references])))
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    return new_notebook(cells=cells, metadata=metadata)


def _numbered(notebook: NotebookNode) -> NotebookNode:
    """Replace random cell IDs, so that the same chapter always gives the same file."""
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
    return notebook


def _cells(source: NotebookNode, prose: Prose) -> Iterator[NotebookNode]:
    place: dict[str, Any] = {}

    def placed(cell: NotebookNode, *, heading: bool = False) -> NotebookNode:
        if place:
            cell.metadata["exactbayes"] = {**place, "heading": heading}
        return cell

    for cell in source.cells:
        if cell.cell_type == "code":
            if "check" not in cell.metadata.get("tags", []):
                yield from map(placed, _code_and_caption(cell, prose))
            continue
        for gate, text in _gated(cell.source):
            if gate and gate.name.endswith("start"):
                place = _place(gate, prose)
                yield placed(new_markdown_cell(_heading(place)), heading=True)
            elif gate:
                place = {}
            # JupyterLab folds and lists a section by the cell that its heading opens.
            for section in filter(None, _BEFORE_HEADING.split(prose.rewrite(text))):
                yield placed(new_markdown_cell(section))


def _gated(text: str) -> list[tuple[Block | None, str]]:
    """Cut prose where an exercise or a solution starts or ends, and give each part its gate."""
    parts: list[tuple[Block | None, list[str]]] = [(None, [])]
    for source, block in pieces(text):
        if block and block.name in _GATES:
            parts.append((block, []))
        else:
            parts[-1][1].append(source)
    return [(gate, "\n".join(sources)) for gate, sources in parts]


def _place(gate: Block, prose: Prose) -> dict[str, Any]:
    solution = gate.name == "solution-start"
    label = gate.argument if solution else gate.options["label"]
    target = prose.target(label)
    title = prose.inline(target.title)
    return {"exercise": label, "number": target.number, "title": title, "solution": solution}


def _heading(place: dict[str, Any]) -> str:
    if place["solution"]:
        return f"#### Solution to Exercise {place['number']}"
    return f"{anchor(place['exercise'])}\n\n### Exercise {place['number']} ({place['title']})"


def _code_and_caption(cell: NotebookNode, prose: Prose) -> Iterator[NotebookNode]:
    tags = list(cell.metadata.get("tags", []))
    code = new_code_cell(cell.source, metadata={"tags": tags} if tags else {})
    code.outputs = cell.outputs
    alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt")
    for output in code.outputs:
        if "execution_count" in output:
            output.execution_count = None
        if alt and "image/png" in output.get("data", {}):
            output.metadata.setdefault("image/png", {})["alt"] = alt
    is_removed = {"remove-input", "remove-cell"} & set(tags) and "self-check" not in tags
    # A reader may want to change any other code that the page folds, such as a simulation's.
    if is_removed or is_plotting_code(cell.metadata):
        code.metadata["jupyter"] = {"source_hidden": True}
    yield code
    if figure := cell.metadata.get("mystnb", {}).get("figure"):
        caption = f"**{prose.target(figure['name']).name}** {prose.inline(figure['caption'])}"
        # Running the cell replaces its output, and the alt text with it.
        description = [folded("The figure in words", escape(alt, quote=False))] if alt else []
        yield new_markdown_cell("\n\n".join([caption, *description]))
