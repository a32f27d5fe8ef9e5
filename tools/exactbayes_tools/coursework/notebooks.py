"""A chapter as nbgrader's two notebooks: the model answer, and the one that students get."""

import copy
import itertools
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader import preprocessors

from exactbayes_tools.coursework.assignment import (
    BEGIN_HIDDEN,
    CODE_STUB,
    END_HIDDEN,
    IMPORT_SELF_CHECK,
)

_INSTRUCTIONS = """\
> **Coursework: {count}, {points} in all.** Read the chapter, running its cells as you go. The
> exercises are at the end.
>
> 1. Type your student ID between the quotation marks in the cell `STUDENT_ID = ""`, above the first
>    exercise. It chooses your own data, so do this first.
> 2. Write in the cells that say YOUR CODE HERE or YOUR ANSWER HERE. Use the names that the exercise
>    asks for. You may add cells, under the exercise that they belong to, and paste in a photograph
>    of work on paper.
> 3. A self-check catches some slips. Passing it does not show that an answer is right.
> 4. Restart the kernel, run all cells, save, and hand in this `.ipynb` file. It will be run again
>    from the top, with no network and none of your other files."""

_CONFIRM_ID = """

from exactbayes.exercises import confirm_id

confirm_id(STUDENT_ID)"""


def model_answer(chapter: NotebookNode, labels: Sequence[str], points: float) -> NotebookNode:
    """Recast a chapter's notebook, keeping only the exercises in ``labels``."""
    header = _INSTRUCTIONS.format(
        count=_counted(len(labels), "exercise"), points=_counted(len(labels) * points, "point")
    )
    cells = [new_markdown_cell(header, id="instructions")]
    in_exercises = False
    for label, group in itertools.groupby(copy.deepcopy(chapter.cells), _label):
        if label in labels:
            cells += _exercise(label, list(group), points)
        elif not label:
            for cell in group:
                if _has_tag(cell, "student-id"):
                    in_exercises = True
                    cell.source += _CONFIRM_ID
                    cell.metadata["deletable"] = False
                    _give_role(cell, "student-id", "id")
                elif _has_tag(cell, "setup"):
                    _give_role(cell, f"setup-{len(cells)}", "setup", locked=True)
                elif in_exercises:
                    _give_role(cell, f"text-{len(cells)}", "text", locked=True)
                cells.append(cell)
    return new_notebook(cells=cells, metadata=copy.deepcopy(chapter.metadata))


def student_copy(model: NotebookNode) -> NotebookNode:
    """Take out the solutions and hidden tests, as `nbgrader generate_assignment` does."""
    notebook = copy.deepcopy(model)
    for step in (
        preprocessors.LockCells(),
        # nbgrader's own stub raises an error, which would stop "Run all" at an unanswered exercise.
        preprocessors.ClearSolutions(code_stub={"python": CODE_STUB}),
        preprocessors.ClearOutput(),
        preprocessors.ClearHiddenTests(),
        preprocessors.ComputeChecksums(),
        preprocessors.CheckCellMetadata(),
    ):
        notebook, _ = step.preprocess(notebook, {})
    return notebook


def _counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'' if count == 1 else 's'}"


def _label(cell: NotebookNode) -> str:
    return cell.metadata.get("exactbayes", {}).get("exercise", "")


def _has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def _give_role(cell: NotebookNode, name: str, role: str, **flags: Any) -> NotebookNode:
    """Give a cell nbgrader's metadata, and ours, which says what part it plays."""
    cell.id = name
    defaults = {"grade": False, "locked": False, "solution": False, "task": False}
    cell.metadata["nbgrader"] = defaults | flags | {"grade_id": name, "schema_version": 3}
    cell.metadata["exactbayes"] = {"role": role}
    return cell


def _exercise(label: str, cells: list[NotebookNode], points: float) -> list[NotebookNode]:
    place = cells[0].metadata.exactbayes
    statement = [cell for cell in cells if not cell.metadata.exactbayes.solution]
    solution = [cell for cell in cells[len(statement) :] if not cell.metadata.exactbayes.heading]
    by_machine = any(_has_tag(cell, "mark") for cell in solution)
    marker = "machine" if by_machine else "your instructor"
    statement[0].source += f"\n\n*{_counted(points, 'point')}, marked by {marker}.*"
    for position, cell in enumerate(statement):
        role = "given" if cell.cell_type == "code" else "statement"
        _give_role(cell, f"{label}-{role}-{position}", role, locked=True)
    made = [*statement, *_answer_cells(label, solution, points, by_machine)]
    for cell in made:
        cell.metadata.exactbayes.update(
            exercise=label, title=f"Exercise {place.number} ({place.title})"
        )
    return made


def _answer_cells(
    label: str, solution: list[NotebookNode], points: float, by_machine: bool
) -> Iterator[NotebookNode]:
    """Gather a solution into one cell of each kind, so that its shape gives nothing away."""
    checks = "\n".join(cell.source for cell in solution if _has_tag(cell, "self-check"))
    hidden = "\n".join(cell.source for cell in solution if _has_tag(cell, "mark"))
    working = [
        cell for cell in solution if not (_has_tag(cell, "self-check") or _has_tag(cell, "mark"))
    ]
    code = "\n\n".join(
        cell.source if cell.cell_type == "code" else textwrap.indent(cell.source, "# ")
        for cell in working
        if by_machine or cell.cell_type == "code"
    )
    if by_machine or any(_has_tag(cell, "answer") for cell in working):
        # With this tag, "Run all" carries on after an error.
        cell = new_code_cell(code, metadata={"tags": ["raises-exception"]})
        yield _give_role(cell, f"{label}-code", "answer", solution=True)
    visible = checks and (
        f"# Self-check: run this after your answer.\n{IMPORT_SELF_CHECK}\n\n"
        f"with self_check(STUDENT_ID):\n{textwrap.indent(checks, '    ')}"
    )
    if by_machine:
        visible = visible or "# The marker's test goes here."
        test = new_code_cell(f"{visible}\n{BEGIN_HIDDEN}\n{hidden}\n{END_HIDDEN}")
        yield _give_role(test, f"{label}-test", "test", grade=True, locked=True, points=points)
        return
    if visible:
        yield _give_role(new_code_cell(visible), f"{label}-check", "check", locked=True)
    words = "\n\n".join(cell.source for cell in working if cell.cell_type == "markdown")
    cell = new_markdown_cell(words)
    yield _give_role(cell, f"{label}-words", "answer", grade=True, solution=True, points=points)
