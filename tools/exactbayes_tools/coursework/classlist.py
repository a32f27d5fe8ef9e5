"""The class, as a learning platform exports it."""

import difflib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from exactbayes.exercises import normalise_id
from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.folder import Course, read_json, write_json
from exactbayes_tools.coursework.spreadsheet import Row, Table, read_lines

# Canvas puts a row with this name, and others with none, above its students.
POINTS_ROW = "Points Possible"
_NAME = re.compile(r"student|(first|last|sur|given|family|full|vor|nach)?[ _]?name", re.IGNORECASE)
_UNIX_TIME = re.compile(r"[12]\d{9}")
_UNNAMED = re.compile(r"column \d+$")
_UNWANTED = re.compile(
    rf"^{_UNNAMED.pattern}|\((\d+|Real|Percentage|Letter)\)$| (Score|Grade|Points)$"
)


@dataclass
class ClassList:
    """The columns that say who a student is, one of which holds the IDs that they type.

    ``grades`` has the platform's own grades, by column and then by ID. ``saved`` is the file's
    time, and ``is_fresh`` says that this very command was given it, and it is newer than the last.
    """

    headings: list[str]
    id_heading: str
    students: list[Row]
    has_points_row: bool
    grades: dict[str, Row] = field(default_factory=dict)
    saved: float = field(default=0.0, compare=False)
    is_fresh: bool = False

    @property
    def needs_new_export(self) -> bool:
        """Whether an import could overwrite a newer grade. Moodle would refuse to, Canvas not."""
        return self.has_points_row and not self.is_fresh

    def id_of(self, student: Row) -> str:
        """Return a student's ID, as the marks have it."""
        return normalise_id(student[self.id_heading])

    @cached_property
    def ids(self) -> dict[str, Row]:
        """The students who have an ID, by ID."""
        return {self.id_of(student): student for student in self.students if self.id_of(student)}

    def name(self, student_id: str) -> str:
        """Return the name that goes with an ID, if the list has it."""
        student = self.ids.get(student_id, {})
        return " ".join(
            text for heading, text in student.items() if _NAME.fullmatch(heading)
        ).strip()

    def column_of(self, assignment: str) -> str:
        """Return the heading of an assignment's grades in the platform, or else its own name."""
        return next((h for h in self.grades if assignment and assignment in h.lower()), assignment)

    def grade(self, student_id: str, assignment: str) -> str:
        """Return a student's grade in the platform. Moodle writes a dash for none."""
        grade = self.grades.get(self.column_of(assignment), {}).get(student_id, "")
        return "" if grade == "-" else grade

    def nearest(self, student_id: str) -> str:
        """Return the ID that may have been meant, if any is close."""
        return "".join(difflib.get_close_matches(student_id, self.ids, n=1, cutoff=0.75))


def stored_class_list(course: Course) -> ClassList | None:
    """Return the list that the course was last given."""
    return ClassList(**read_json(course.class_list)) if course.class_list.exists() else None


def adopt_class_list(course: Course, new: ClassList) -> ClassList:
    """Keep a list for later runs, and return it for this one."""
    old = stored_class_list(course)
    write_json(course.class_list, asdict(new))
    return replace(new, is_fresh=not old or new.saved > old.saved)


def read_class_list(path: Path, id_heading: str, handed_in: Collection[str]) -> ClassList:
    """Read a CSV file or a workbook. By default the IDs are where most of ``handed_in`` are."""
    table = _table(path)
    first = table.headings[0]
    points_rows = [line for line, row in table.rows.items() if POINTS_ROW in row.values()]
    id_heading = _id_heading(table, id_heading, handed_in)
    rows = {
        line: row
        for line, row in table.rows.items()
        if line not in points_rows and (row[first] or row[id_heading])
    }
    line_of: dict[str, int] = {}
    for line, row in rows.items():
        if row[id_heading] and line_of.setdefault(normalise_id(row[id_heading]), line) != line:
            raise CourseError(
                f"{table.place(line, id_heading)} repeats the ID {row[id_heading]!r}. Give each "
                "student one row, or name another column with --id-column."
            )
    # Grades come after the columns that say who a student is.
    last = max(
        position
        for position, heading in enumerate(table.headings)
        if heading.lower() in (id_heading.lower(), "section")
        or _NAME.fullmatch(heading)
        or (rows and all("@" in row[heading] for row in rows.values() if row[id_heading]))
    )
    headings = [h for h in table.headings[: last + 1] if not _UNWANTED.search(h)]
    if id_heading not in headings:
        headings.append(id_heading)
    grades = {
        heading: {normalise_id(row[id_heading]): row[heading] for row in rows.values()}
        for heading in table.headings[last + 1 :]
        if not _UNNAMED.match(heading)
    }
    # Moodle's "Last downloaded from this course" is known by its times, in any language.
    headings += [h for h in grades if all(map(_UNIX_TIME.fullmatch, grades[h].values()))][-1:]
    students = [{heading: row[heading] for heading in headings} for row in rows.values()]
    return ClassList(
        headings, id_heading, students, bool(points_rows), grades, path.stat().st_mtime
    )


def _table(path: Path) -> Table:
    """Find the headings, under any title: the first line that is about as full as the rest."""
    lines = read_lines(path, path.read_bytes())
    filled = [sum(map(bool, line)) for line in lines]
    if sum(map(bool, filled)) < 2:
        raise CourseError(f"{path} should have a row of headings, and a row for each student.")
    top = next(i for i, count in enumerate(filled) if count > max(filled) / 2)
    if all(re.search(r"[\d@]", text) for text in lines[top] if text):
        raise CourseError(f"{path} has no headings. Add a first row that names its columns.")
    return Table.below(path, lines, top)


def _id_heading(table: Table, wanted: str, handed_in: Collection[str]) -> str:
    choices = f"Choose from {', '.join(map(repr, table.headings))}"
    if wanted:
        for heading in table.headings:
            if heading.lower() == wanted.strip().lower():
                return heading
        raise CourseError(f"{table.name} has no column {wanted!r}. {choices}.")
    matches = Counter(
        {
            heading: len({normalise_id(row[heading]) for row in table.rows.values()} & {*handed_in})
            for heading in table.headings
        }
    )
    heading, count = matches.most_common(1)[0]
    if not count:
        raise CourseError(
            f"No column of {table.name} has an ID that was handed in. Say which holds the IDs, "
            f"with --id-column. {choices}."
        )
    return heading
