"""A page for each student, and one of written answers for the instructor."""

import contextlib
import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import jinja2

from exactbayes_tools.coursework import typeset
from exactbayes_tools.coursework.assignment import CODE_STUB
from exactbayes_tools.coursework.folder import Course, write
from exactbayes_tools.coursework.marks import Marks, comment_on
from exactbayes_tools.coursework.model import stored_trial
from exactbayes_tools.coursework.records import Record, notebook_path, save_record
from exactbayes_tools.coursework.spreadsheet import format_number
from exactbayes_tools.coursework.submission import Cell, answers, read_outputs, read_submission

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("exactbayes_tools.coursework"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    each.__name__: each
    for each in (
        format_number,
        comment_on,
        typeset.words,
        typeset.question,
        typeset.inline,
        typeset.remark,
        typeset.mathematics,
    )
}


def folder_name(student_id: str) -> str:
    """Give each ID a name of its own that is safe on any file system, and readable if it can be."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode())

    # Windows reserves the names of its devices, and drops a final dot.
    name = re.sub(r"^(?:con|prn|aux|nul|com\d|lpt\d)\b|^[.-]|\.$|[^\w.@+-]", escaped, student_id)
    if len(name.encode()) > 200:
        return f"{name[:40]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return name


def _page_path(record: Record, marks: Marks) -> str:
    """Give a row no page while another claims its ID, for either may be someone else's."""
    is_work = record.name or record.assignment in marks.assignments
    if not (is_work and record.counts and record.student_id) or marks.rivals(record):
        return ""
    is_sole = record.assignment and marks.is_claim(record)
    stem = record.assignment if is_sole else f"{record.assignment or 'unmarked'}-{record.key}"
    return f"{folder_name(record.student_id)}/{stem}.html"


def _render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(template).render(**values).encode(errors="replace")


def write_feedback(course: Course, records: Iterable[Record], marks: Marks) -> None:
    """Write every page, having removed each that no longer belongs where it is."""
    for record in records:
        if record.feedback != (place := _page_path(record, marks)):
            if record.feedback:
                (course.feedback / record.feedback).unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    (course.feedback / record.feedback).parent.rmdir()
            record.feedback = place
            save_record(course, record)
    to_read: dict[str, list[tuple[Record, list[Cell]]]] = {}
    for record in marks.records:
        written = {}
        if record.counts and record.result and not record.problem:
            content = notebook_path(course, record).read_bytes()
            cells = read_submission(record.name, content, marks.assignments).cells
            written = answers(cells, marks.assignments[record.assignment])
            for label in marks.exercises(record):
                is_for_instructor = record.machine_points(label) is None
                if is_for_instructor or any(map(_has_words, written[label])):
                    to_read.setdefault(label, []).append((record, written[label]))
        if record.feedback:
            page = _render("feedback.html", record=record, marks=marks, written=written)
            write(course.feedback / record.feedback, page)
    models = _model_answers(course, marks)
    awaiting = Counter(label for record in marks.records for label in marks.awaiting(record))
    page = _render("written.html", marks=marks, to_read=to_read, models=models, awaiting=awaiting)
    write(course.written, page)


def _has_words(cell: Cell) -> bool:
    """Say whether a cell may hold a proof or a remark, which in code would be a comment."""
    return cell.kind != "code" or "#" in cell.source.replace(CODE_STUB, "")


def _model_answers(course: Course, marks: Marks) -> dict[str, list[Cell]]:
    models = {}
    for assignment in marks.assignments.values():
        trial = stored_trial(course, assignment)
        for label, exercise in assignment.exercises.items():
            outputs = iter(trial.outputs.get(label, []) if trial else [])
            models[label] = [
                *(
                    Cell("code", code, outputs=read_outputs(next(outputs, [])))
                    for code in exercise.model_code
                ),
                *(Cell("markdown", text) for text in exercise.model_words),
            ]
    return models
