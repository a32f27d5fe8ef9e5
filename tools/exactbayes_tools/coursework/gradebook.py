"""The scores for a learning platform to import, and the list of who has not handed in.

Moodle and Canvas both take an empty cell for an order to erase a grade, and both leave alone a
student who has no row. So each assignment has a file of its own, in which every row has a score.
"""

from pathlib import Path

from exactbayes_tools.coursework.classlist import POINTS_ROW
from exactbayes_tools.coursework.folder import Course
from exactbayes_tools.coursework.marks import NAME, Marks
from exactbayes_tools.coursework.spreadsheet import Row, format_number, to_csv


def gradebook_files(course: Course, marks: Marks) -> dict[Path, bytes | None]:
    """Give each file's content, or None for one that would not be safe to import."""
    files = {course.gradebook(name): _gradebook(marks, name) for name in marks.assignments}
    if marks.class_list:
        files[course.absent] = to_csv(["assignment", "student_id", NAME], absentees(marks), set())
    return files


def _gradebook(marks: Marks, name: str) -> bytes | None:
    """Write an assignment's final scores, except where the platform has a grade of its own."""
    scores = {
        record.student_id: format_number(marks.score(record))
        for record in marks.records
        if record.assignment == name and record.student_id and marks.is_final(record)
        if not marks.platforms_own_grade(record)
    }
    if not (listed := marks.class_list):
        rows = [{"student_id": student, name: scores[student]} for student in sorted(scores)]
        return to_csv(["student_id", name], rows, {name})
    if listed.needs_new_export:
        return None
    column = listed.column_of(name)
    rows = [student | {column: scores[id_]} for id_, student in listed.ids.items() if id_ in scores]
    if listed.has_points_row:
        most = format_number(marks.assignments[name].points)
        rows.insert(0, {listed.headings[0]: POINTS_ROW, column: most})
    return to_csv([*listed.headings, column], rows, {column})


def absentees(marks: Marks) -> list[Row]:
    """List those on the class list with no work for an assignment that others have handed in."""
    if not (listed := marks.class_list):
        return []
    claims = {(r.assignment, r.student_id) for r in marks.records if marks.is_claim(r)}
    return [
        {"assignment": name, "student_id": student_id, NAME: listed.name(student_id)}
        for name in marks.assignments
        if any(assignment == name for assignment, _ in claims)
        for student_id in listed.ids
        if (name, student_id) not in claims
    ]
