"""What a student's notebook says, found without running it."""

import base64
import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from exactbayes.exercises import normalise_id
from exactbayes_tools.coursework.assignment import Assignment

LONGEST_ID = 64
_ID_LINE = re.compile(r"^[ \t]*STUDENT_ID[ \t]*=(?!=)[ \t]*(.*)", re.MULTILINE)
_QUOTED = re.compile(r"""(["'])([^\\]*?)\1[ \t;]*(#.*)?""")
_PICTURES = ("png", "jpeg", "gif", "webp", "bmp", "avif", "svg+xml")
_FORMS = (*(f"image/{kind}" for kind in _PICTURES), "text/latex", "text/markdown", "text/plain")


@dataclass(frozen=True)
class Output:
    """Text, mathematics or a picture in base 64, with its media type."""

    kind: str
    content: str


@dataclass(frozen=True)
class Cell:
    """A cell handed in, with its name if it is one of the assignment's, and its saved output.

    ``ran_well`` says that the student ran it, and that it gave no error.
    """

    kind: str
    source: str
    name: str = ""
    is_copy: bool = False
    outputs: tuple[Output, ...] = ()
    is_readers: bool = False
    ran_well: bool = False


@dataclass
class Submission:
    """A notebook's cells, and whose and which assignment it is, or the problem in telling."""

    cells: list[Cell] = field(default_factory=list)
    student_id: str = ""
    assignment: str = ""
    problem: str = ""


def read_submission(name: str, content: bytes, assignments: Mapping[str, Assignment]) -> Submission:
    """Read a file as a notebook, whatever it is called. Nothing in it is taken on trust."""
    try:
        cells = [_read_cell(cell) for cell in json.loads(content)["cells"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if name.lower().endswith(".ipynb") or content.lstrip().startswith(b"{"):
            return Submission(problem="corrupt notebook: it cannot be read")
        return Submission(problem="not a notebook")
    student_id, problem = _find_id(cells)
    votes = Counter(
        assignment.name
        for assignment in assignments.values()
        for cell in cells
        if cell.name in assignment.cells and assignment.cells[cell.name].label
    )
    if not votes:
        problem = "wrong chapter: it is none of this course's assignments"
        if any(cell.is_readers for cell in cells):
            problem = "reader's notebook: it is the book's own, and not the one that was assigned"
        return Submission(cells, student_id, problem=problem)
    return Submission(cells, student_id, votes.most_common(1)[0][0], problem)


def _text(lines: Any) -> str:
    return "".join(lines).replace("\r\n", "\n").encode(errors="replace").decode()


def _read_cell(cell: dict[str, Any]) -> Cell:
    metadata = cell.get("metadata", {})
    name = _text(metadata.get("nbgrader", {}).get("grade_id") or cell.get("id", ""))
    # A derivation on paper may be pasted into a cell as a photograph.
    attached = [{"data": data} for data in cell.get("attachments", {}).values()]
    return Cell(
        kind=_text(cell["cell_type"]),
        source=_text(cell["source"]),
        name=name,
        is_copy=cell.get("id") != name,
        outputs=read_outputs([*cell.get("outputs", []), *attached]),
        is_readers="nbgrader" not in metadata
        and ("exactbayes" in metadata or "student-id" in metadata.get("tags", [])),
        ran_well=bool(cell.get("execution_count"))
        and not any("ename" in output for output in cell.get("outputs", [])),
    )


def read_outputs(outputs: list[dict[str, Any]]) -> tuple[Output, ...]:
    """Take from each of a cell's outputs the best form that a page can safely show."""
    found = []
    for output in outputs:
        data = output.get("data", {})
        kind = next((kind for kind in _FORMS if kind in data), "")
        if kind == "image/svg+xml" and "<" in (picture := _text(data[kind])):
            found.append(Output(kind, base64.b64encode(picture.encode()).decode()))
        elif kind:
            found.append(Output(kind, _text(data[kind])))
        elif "ename" in output:
            found.append(Output("text/plain", f"{output['ename']}: {output.get('evalue', '')}"))
        elif text := _text(output.get("text", "")):
            found.append(Output("text/plain", text))
    return tuple(found)


def _find_id(cells: list[Cell]) -> tuple[str, str]:
    """Return the ID and no problem, or no ID and the problem."""
    code = "\n".join(cell.source for cell in cells if cell.kind == "code")
    quoted = [_QUOTED.fullmatch(line.strip()[:500]) for line in _ID_LINE.findall(code)]
    found = {normalise_id(match[2]) for match in quoted if match} - {""}
    if len(found) > 1:
        return "", "unusable ID: STUDENT_ID is given different values"
    if not found and not all(quoted):
        return "", "missing ID: STUDENT_ID must be plain text in quotation marks"
    if not found:
        return "", "missing ID: STUDENT_ID is not filled in"
    (student_id,) = found
    return ("", problem) if (problem := id_problem(student_id)) else (student_id, "")


def id_problem(student_id: str) -> str:
    """Say why an ID cannot be used, if it cannot."""
    if len(student_id) > LONGEST_ID or not student_id.isprintable():
        return f"unusable ID: it has an invisible character or more than {LONGEST_ID}"
    return ""


def arrange(cells: list[Cell], assignment: Assignment) -> list[tuple[str, Cell]]:
    """Pair each cell with the label of the exercise that it stands in, or "" before the first.

    An exercise begins at its heading, or if that was deleted at the first of its cells that is
    left. A copy of a cell keeps the name of its original, and loses it here if it has moved.
    """
    # Of the cells with one name, the original is the one that kept its ID, or else its text.
    originals: dict[str, int] = {}
    for position, cell in sorted(
        enumerate(cells), key=lambda pair: (pair[1].is_copy, not is_untouched(pair[1], assignment))
    ):
        originals.setdefault(cell.name, position)
    starts: dict[str, int] = {}
    for name, original in assignment.cells.items():
        if original.label and name in originals:
            starts.setdefault(original.label, originals[name])
    begun = {position: label for label, position in starts.items()}
    label = ""
    arranged = []
    for position, cell in enumerate(cells):
        label = begun.get(position, label)
        home = assignment.cells[cell.name].label if cell.name in assignment.cells else label
        moved = home != label and (home or originals[cell.name] != position)
        arranged.append((label, replace(cell, name="") if moved else cell))
    return arranged


def is_untouched(cell: Cell, assignment: Assignment) -> bool:
    """Say whether a cell is as it was handed out."""
    original = assignment.cells.get(cell.name)
    return original is not None and cell.source.split() == original.source.split()


def answers(cells: list[Cell], assignment: Assignment) -> dict[str, list[Cell]]:
    """Collect what the student wrote under each exercise, in any cell."""
    written: dict[str, list[Cell]] = {label: [] for label in assignment.exercises}
    for label, cell in arrange(cells, assignment):
        is_id = cell.name in assignment.cells and assignment.cells[cell.name].role == "id"
        if label and cell.source.strip() and not (is_id or is_untouched(cell, assignment)):
            written[label].append(cell)
    return written


def tampering(cells: list[Cell], assignment: Assignment) -> list[str]:
    """Name the test and data cells that are missing or changed."""
    found: dict[str, list[str]] = {}
    cells = [cell for _, cell in arrange(cells, assignment)]
    for name, original in assignment.cells.items():
        if kind := {"test": "test", "given": "data"}.get(original.role):
            copies = [cell for cell in cells if cell.name == name]
            if not copies:
                found.setdefault(f"deleted {kind} cell", []).append(original.label)
            elif not any(
                is_untouched(cell, assignment) or cell.source == assignment.model_cells[name]
                for cell in copies
            ):
                found.setdefault(f"edited {kind} cell", []).append(original.label)
    return [f"{what} restored: {', '.join(labels)}" for what, labels in found.items()]
