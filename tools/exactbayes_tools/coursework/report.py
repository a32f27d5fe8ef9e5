"""What `exactbayes mark` tells the instructor when it has finished."""

import itertools

from exactbayes_tools.coursework.folder import Course
from exactbayes_tools.coursework.gradebook import absentees
from exactbayes_tools.coursework.marks import Marks
from exactbayes_tools.coursework.marksheet import Marksheet
from exactbayes_tools.coursework.records import DELETED, OWN_ROW, Record
from exactbayes_tools.coursework.spreadsheet import printable


def report(
    course: Course, marks: Marks, sheet: Marksheet, present: list[Record], run_count: int
) -> None:
    """Say what was read and done, and name each file and row that needs the instructor."""
    lines = [*sheet.notes]
    if sheet.edited:
        lines.append(f"Entries of yours read: {len(sheet.edited)}.")
    scored = sum(record.counts and marks.score(record) is not None for record in present)
    lines.append(
        f"Files: {len(present)}. With a score: {scored}. Notebooks run this time: {run_count}."
    )
    concerned = {*sheet.edited, *(record.key for record in present)}
    for record in marks.records:
        if record.key in concerned and (warnings := marks.warnings(record)):
            place = record.file or record.student_id or OWN_ROW
            lines.append(f"  {place}: {'; '.join(warnings)}")
    lines += [f"  {r.file}: you deleted its row" for r in present if r.entry("counts") == DELETED]
    lines += _class_lines(course, marks, {record.assignment for record in present})
    lines.append(f"Marks: {course.sheets[1]} and {course.sheets[0].name}")
    lines.append(_gradebook_line(course, marks))
    lines.append(f"Feedback: {course.feedback}")
    if waiting := sum(len(marks.awaiting(record)) for record in marks.records):
        lines.append(f"Answers awaiting your marks: {waiting}, in {course.written}")
    print(printable("\n".join(lines)))


def _gradebook_line(course: Course, marks: Marks) -> str:
    place = str(course.gradebooks)
    if marks.class_list and marks.class_list.needs_new_export:
        place = (
            "none, since it could overwrite a grade typed in Canvas. When you are ready to import, "
            "export the grades afresh and give them to --class-list"
        )
    held = sum(marks.is_claim(record) and not marks.is_final(record) for record in marks.records)
    return f"Gradebook: {place} (scores not yet final: {held})" if held else f"Gradebook: {place}"


def _class_lines(course: Course, marks: Marks, assignments: set[str]) -> list[str]:
    if not (listed := marks.class_list):
        return []
    lines = [f"Class list: {len(listed.ids)} students, by the column {listed.id_heading!r}."]
    if without := len(listed.students) - len(listed.ids):
        lines.append(f"  Rows of it with no ID there: {without}")
    handed_in = {record.assignment for record in marks.records if marks.is_final(record)}
    if listed.grades and (unseen := sorted({*map(listed.column_of, handed_in)} - {*listed.grades})):
        lines.append(
            f"  It has no column named for {', '.join(unseen)}. Import as a new item, or an import "
            "could overwrite grades that were typed in the platform."
        )
    for name, rows in itertools.groupby(absentees(marks), lambda row: row["assignment"]):
        ids = [row["student_id"] for row in rows]
        if name in assignments:
            more = f" and {len(ids) - 10} more, in {course.absent.name}" if ids[10:] else ""
            lines.append(f"  No work for {name} from {', '.join(ids[:10])}{more}")
    return lines
