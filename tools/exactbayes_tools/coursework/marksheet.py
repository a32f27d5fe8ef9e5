"""marks.xlsx and marks.csv: writing each edition, and reading back a copy that has been saved."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.assignment import Assignment
from exactbayes_tools.coursework.classlist import ClassList
from exactbayes_tools.coursework.entries import Findings, Reading, check_entries, tag
from exactbayes_tools.coursework.folder import Course, read_json, write, write_json
from exactbayes_tools.coursework.gradebook import gradebook_files
from exactbayes_tools.coursework.marks import AWAITING, KEY, LEADING, NAME, Marks, comment_on
from exactbayes_tools.coursework.records import Record, Version, latest_edition, save_record
from exactbayes_tools.coursework.spreadsheet import Table, read_lines, to_csv, to_excel

_SPREADSHEETS = (".csv", ".numbers", ".ods", ".xls", ".xlsm", ".xlsx")
_DOUBTS = """\
Each of these may be what you meant, or may come from an older copy or a slip. To take what the
sheet says, add --prefer sheet. To keep what the course has, add --prefer course. Then close the
sheet without saving, and open it again."""


class Marksheet:
    """The two files. ``notes`` and ``edited`` gather what reading them has found."""

    def __init__(
        self,
        course: Course,
        records: dict[str, Record],
        assignments: Mapping[str, Assignment],
        prefer: str = "",
    ) -> None:
        self._course = course
        self._records = records
        self._assignments = assignments
        self._prefer = prefer
        self._digests = read_json(course.digests) if course.digests.exists() else {}
        self.notes = self._unread_copies()
        self.edited: list[str] = []

    def read(self) -> None:
        """Move the instructor's entries into the records, or save nothing if one is unclear."""
        contents = {path: path.read_bytes() for path in self._course.sheets if path.exists()}
        saved = [p for p in contents if _digest(contents[p]) != self._digests.get(p.name)]
        found = Findings()
        for path in sorted(saved, key=lambda path: path.stat().st_mtime):
            marks = Marks(self._records.values(), self._assignments)
            table = self._table(path, contents[path], marks)
            Reading(table, self._records, marks, self._prefer, found).enter()
        check_entries(self._records, Marks(self._records.values(), self._assignments), found)
        if cells := found.refusals + found.doubts:
            lines = ["Nothing was changed, because of these cells:", *(f"  {c}" for c in cells)]
            raise CourseError("\n".join([*lines, _DOUBTS] if found.doubts else lines))
        for path in saved:
            self._course.back_up(path)
        if saved:
            for record in self._records.values():
                save_record(self._course, record)
        for path in saved:
            self._remember(path, contents[path])
        self.notes += found.notes
        self.edited += [key for key, _ in found.taken]
        # A preference settles the doubts that the instructor has seen, and no later ones.
        self._prefer = ""

    def write(self, class_list: ClassList | None) -> Marks:
        """Write both files and the gradebook, having first read anything saved in the meantime."""
        self.read()
        marks = Marks(self._records.values(), self._assignments, class_list)
        rows = {record.key: marks.row(record) for record in marks.records}
        edition = self._record_edition(rows)
        tagged = [row | {KEY: tag(key, edition)} for key, row in rows.items()]
        added = [heading for row in tagged for heading in row if heading not in ("counts", KEY)]
        headings = [*dict.fromkeys(_headings(marks) + added), "counts", KEY]
        numeric = {"score", "max_score", "adjustment", *marks.labels}
        as_csv, as_workbook = self._course.sheets
        self._write(as_csv, to_csv(headings, tagged, numeric))
        self._write(as_workbook, to_excel(headings, tagged, numeric, AWAITING))
        self._write_gradebooks(marks)
        return marks

    def _write_gradebooks(self, marks: Marks) -> None:
        for path, content in gradebook_files(self._course, marks).items():
            if path.exists() and _digest(path.read_bytes()) != self._digests.get(path.name):
                self._course.back_up(path)
                self.notes.append(
                    f"{path.name} is never read, so your changes to it are only in backups/. "
                    "Type them in marks.xlsx."
                )
            if content is None:
                path.unlink(missing_ok=True)
            else:
                self._write(path, content)

    def _write(self, path: Path, content: bytes) -> None:
        try:
            write(path, content)
        except PermissionError:
            raise CourseError(f"Close {path}, and give the command again.") from None
        self._remember(path, content)

    def _unread_copies(self) -> list[str]:
        """Name the copies, such as marks.ods, that were saved since the marks were last written."""
        course = self._course
        since = course.digests.stat().st_mtime if self._digests else math.inf
        return [
            f"{path.name} was not read. If you typed in it, save it as marks.xlsx."
            for path in sorted(course.root.glob("*[Mm]arks*.*"))
            if path.suffix in _SPREADSHEETS and not path.name.startswith("~$")
            if path not in course.sheets and path.stat().st_mtime > since
        ]

    def _record_edition(self, rows: Mapping[str, dict[str, str]]) -> int:
        """Remember the rows that have changed as a new edition, and return its number."""
        records = self._records.values()
        edition = latest = latest_edition(records)
        for record in records:
            last = record.version(latest)
            new = Version(latest + 1, len(record.journal), rows.get(record.key, {}))
            if (new.seen, new.cells) != (last.seen, last.cells):
                edition = new.edition
                record.versions[f"v{new.edition}"] = new
                save_record(self._course, record)
        return edition

    def _remember(self, path: Path, content: bytes) -> None:
        self._digests[path.name] = _digest(content)
        write_json(self._course.digests, self._digests)

    def _table(self, path: Path, content: bytes, marks: Marks) -> Table:
        lines = read_lines(path, content, sheet="marks")
        top = next((i for i, line in enumerate(lines) if KEY in map(_plain, line)), None)
        if top is None:
            raise CourseError(
                f"{path} has lost its column {KEY!r}, which ties each row to a file. "
                "Put it back, or move the file away to have it written afresh."
            )
        known = [*_headings(marks), *map(comment_on, marks.labels), NAME, "counts", KEY]
        spellings = {_plain(heading): heading for heading in known}
        lines[top] = [spellings.get(_plain(heading), heading) for heading in lines[top]]
        entered = {heading for record in self._records.values() for heading in record.entries()}
        table = Table.below(path, lines, top)
        self.notes += [
            f"The column {heading!r} is your own: it changes no score and is in no feedback."
            for heading in table.headings
            if heading not in {*known, *entered}
            and any(row[heading] for row in table.rows.values())
        ]
        return table


def _headings(marks: Marks) -> list[str]:
    headings = [*LEADING, NAME] if marks.class_list else [*LEADING]
    for assignment in marks.assignments.values():
        for label, exercise in assignment.exercises.items():
            headings += [label] if exercise.test else [label, comment_on(label)]
    return [*headings, "adjustment", "comment"]


def _plain(heading: str) -> str:
    return re.sub(r"[-_\s]", "", heading.lower())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
