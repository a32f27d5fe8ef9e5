"""An assignment as marking needs it, read from its two notebooks."""

import ast
import hashlib
import itertools
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from nbgrader import utils
from nbgrader.preprocessors import ClearHiddenTests

from exactbayes_tools.coursework import CourseError

BEGIN_HIDDEN = f"### {ClearHiddenTests().begin_test_delimeter}"
END_HIDDEN = f"### {ClearHiddenTests().end_test_delimeter}"
CODE_STUB = "# YOUR CODE HERE"
IMPORT_SELF_CHECK = "from exactbayes.exercises import self_check"


@dataclass
class Exercise:
    """One exercise. With no hidden test, it is for the instructor to mark."""

    label: str
    title: str
    points: float = 0.0
    statement: str = ""
    model_words: list[str] = field(default_factory=list)
    model_code: list[str] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    self_check: str = ""
    test: str = ""
    model_names: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class AssignedCell:
    """A cell as it was handed out. Only an exercise's cells have a label."""

    role: str
    label: str
    source: str


@dataclass
class Assignment:
    """The exercises by label and the cells by name, with a digest that changes if they do.

    ``chapter`` is the code that stands before the exercises, ``setup`` included.
    """

    name: str
    digest: str
    setup: list[str] = field(default_factory=list)
    chapter: list[str] = field(default_factory=list)
    exercises: dict[str, Exercise] = field(default_factory=dict)
    cells: dict[str, AssignedCell] = field(default_factory=dict)
    model_cells: dict[str, str] = field(default_factory=dict)

    @property
    def points(self) -> float:
        """The points on offer."""
        return sum(exercise.points for exercise in self.exercises.values())


def read_assignment(source: Path, release: Path) -> Assignment:
    """Take tests and points from the model answer, which the instructor may have edited."""
    cells = _read(source)
    model = _named(cells)
    handed_out = _named(_read(release))
    digest = hashlib.sha256(source.read_bytes() + release.read_bytes()).hexdigest()
    assignment = Assignment(source.stem, digest)
    for cell in itertools.takewhile(lambda cell: _role(cell) not in ("id", "statement"), cells):
        if cell.cell_type == "code":
            assignment.chapter.append(cell.source)
    for name, cell in model.items():
        about = cell.metadata["exactbayes"]
        role = about["role"]
        label = about.get("exercise", "")
        assignment.model_cells[name] = cell.source
        assignment.cells[name] = AssignedCell(role, label, handed_out.get(name, cell).source)
        if role == "setup":
            assignment.setup.append(_python(cell.source))
        if label:
            exercise = assignment.exercises.setdefault(label, Exercise(label, about["title"]))
            _add_cell(exercise, role, cell, source)
    return assignment


def _read(path: Path) -> list[nbformat.NotebookNode]:
    try:
        return nbformat.read(path, as_version=4).cells
    except (OSError, ValueError) as error:
        raise CourseError(
            f"{path} cannot be read ({error}). Restore it, or assign it again with --force."
        ) from None


def _role(cell: nbformat.NotebookNode) -> str:
    return cell.metadata.get("exactbayes", {}).get("role", "")


def _named(cells: list[nbformat.NotebookNode]) -> dict[str, nbformat.NotebookNode]:
    return {
        cell.metadata.nbgrader.grade_id: cell
        for cell in cells
        if "exactbayes" in cell.metadata and "grade_id" in cell.metadata.get("nbgrader", {})
    }


def _add_cell(exercise: Exercise, role: str, cell: nbformat.NotebookNode, path: Path) -> None:
    if utils.is_grade(cell):
        exercise.points += float(cell.metadata.nbgrader.points)
    # A statement's first cell is only its anchor, title and points.
    if role == "statement" and not cell.metadata.nbgrader.grade_id.endswith("-statement-0"):
        exercise.statement += cell.source + "\n\n"
    elif role == "given":
        exercise.given.append(_python(cell.source))
    elif role == "test":
        visible, _, hidden = cell.source.partition(BEGIN_HIDDEN)
        # In a notebook a self-check prints its hint. The marker wants it raised.
        raising = "from contextlib import nullcontext as self_check"
        exercise.self_check = visible.replace(IMPORT_SELF_CHECK, raising)
        exercise.test = _python(hidden.partition(END_HIDDEN)[0])
        if not exercise.test.strip():
            raise CourseError(f"In {path}, {exercise.label} has no test after {BEGIN_HIDDEN}.")
    elif role == "answer" and cell.cell_type == "code":
        exercise.model_code.append(cell.source)
        try:
            exercise.model_names |= _names_defined(cell.source)
        except SyntaxError as error:
            raise CourseError(f"In {path}, the answer to {exercise.label}: {error}") from None
    elif role == "answer":
        exercise.model_words.append(cell.source)


def _python(source: str) -> str:
    return TransformerManager().transform_cell(source)


def _names_defined(source: str) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.name
        for node in ast.walk(ast.parse(_python(source)))
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }
