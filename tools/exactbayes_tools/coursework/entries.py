"""Reading what the instructor meant from a saved sheet.

Every row's tag names the edition of the marks that it was written in, so we know what each cell
showed. One rule does the rest. A cell that was changed is an entry, and is taken if the copy showed
the entry that now stands. If it did not, the copy is out of date, and nobody can tell a correction
from an old file saved by mistake. That is a doubt, which only the instructor can settle.
"""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field

from exactbayes.exercises import normalise_id
from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.choice import choose_chapter
from exactbayes_tools.coursework.marks import AWAITING, KEY, NAME, Marks
from exactbayes_tools.coursework.records import (
    DELETED,
    OWN_ROW,
    Record,
    Version,
    key_of,
    latest_edition,
)
from exactbayes_tools.coursework.spreadsheet import Row, Table, as_number, format_number

_DATE = re.compile(r"\d+([-/.: ]+\w+)+\.?|[a-z]{3}[- ]\d+", re.IGNORECASE)


def tag(key: str, edition: int) -> str:
    """Write what ties a row to its record and its edition."""
    return f"{key}-v{edition}"


def own_key(edition: int, row: Row, rows_so_far: Counter[tuple[str, ...]]) -> str:
    """Key a row that the instructor added, so that saving the same copy again finds it again."""
    whose = (normalise_id(row.get("student_id", "")), row.get("assignment", ""))
    rows_so_far[whose] += 1
    return key_of(edition, whose, rows_so_far[whose])


@dataclass
class Findings:
    """What reading has found. Each line names its cell."""

    refusals: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    taken: dict[tuple[str, str], str] = field(default_factory=dict)


class Reading:
    """Enters one saved sheet in the records. ``prefer`` settles doubts: "sheet" or "course"."""

    def __init__(
        self, table: Table, records: dict[str, Record], marks: Marks, prefer: str, found: Findings
    ) -> None:
        self._table = table
        self._records = records
        self._marks = marks
        self._prefer = prefer
        self._findings = found
        self._latest = latest_edition(records.values())
        self._tagged_rows = {
            line: self._read_tag(line) for line, row in table.rows.items() if row[KEY]
        }
        self._edition = max(
            (edition for _, _, edition in self._tagged_rows.values()), default=self._latest
        )

    def enter(self) -> None:
        """Take each row, and then notice those that are gone."""
        rows_so_far: Counter[tuple[str, ...]] = Counter()
        line_of: dict[str, int] = {}
        for line, row in self._table.rows.items():
            if line in self._tagged_rows:
                record, version, edition = self._tagged_rows[line]
            else:
                key = own_key(self._edition, row, rows_so_far)
                edition = self._edition
                record = self._records.setdefault(key, Record(key))
                version = record.version(edition)
            if (first := line_of.setdefault(record.key, line)) != line:
                raise CourseError(
                    f"{self._table.place(line, KEY)} repeats row {first}. Empty the cell if the "
                    "row is your own, and otherwise delete one of the two."
                )
            for heading in dict.fromkeys([*row, *record.entries()]):
                if heading != KEY:
                    self._read_cell(record, version, self._copy_name(edition), line, heading)
        for record in self._records.values():
            if record.key not in line_of:
                self._read_absence(record)
        if self._edition < self._latest:
            self._findings.notes.append(
                f"{self._table.name} was saved from an earlier copy. What it lacked has been kept."
            )

    def _copy_name(self, edition: int) -> str:
        return f"{self._table.name}, edition {edition}"

    def _read_tag(self, line: int) -> tuple[Record, Version, int]:
        text = self._table.rows[line][KEY]
        key, _, rest = text.lower().partition("-")
        if record := self._records.get(key):
            if rest in record.versions:
                return record, record.versions[rest], record.versions[rest].edition
            if re.fullmatch(r"v\d{1,9}", rest) and (edition := int(rest[1:])) <= self._latest:
                return record, record.version(edition), edition
        raise CourseError(
            f"{self._table.place(line, KEY)} is {text!r}, which this course did not write. Put "
            "back what was there, or empty the cell if the row is your own."
        )

    def _read_cell(
        self, record: Record, version: Version, copy: str, line: int, heading: str
    ) -> None:
        """Compare a cell with what this copy showed, and the entry as it was then with it now."""
        text = self._table.rows[line].get(heading)
        shown = version.cells.get(heading, "")
        was = record.entries(version.seen).get(heading, "")
        now = record.entry(heading)
        later = [entry for entry in record.journal[version.seen :] if entry.heading == heading]
        was_read_here = any(entry.copy == copy for entry in later)
        if text is None:
            if now and (shown or was_read_here):
                place = f"{self._table.name} has lost the column {heading} ({_who(record)})"
                self._doubt(record, heading, "", copy, place)
            return
        if not (text or shown or later):
            return
        place = f"{self._table.place(line, heading)} ({heading}, {_who(record)})"
        place += f" is {text!r}" if text else " is empty"
        if self._is_unchanged(heading, text, shown):
            # This copy once held something else, so the instructor may have put the cell back.
            if was != now and was_read_here:
                self._doubt(record, heading, was, copy, place)
            return
        meant = self._meaning(record, heading, text, shown)
        if refusal := self._refusal(record, heading, text, shown, meant != now):
            self._findings.refusals.append(f"{place}. {refusal}.")
        elif meant == now:
            record.enter(heading, now, copy)
        elif any(entry.text != was for entry in later) or self._is_odd_id(heading, text, shown):
            self._doubt(record, heading, meant, copy, place)
        else:
            self._take(record, heading, meant, copy, place)
            if heading == "student_id" and shown:
                self._findings.notes.append(f"{place}, so the row is no longer {shown}'s.")

    def _read_absence(self, record: Record) -> None:
        version = record.version(self._edition)
        copy = self._copy_name(self._edition)
        had_row = version.cells or any(entry.copy == copy for entry in record.journal)
        if had_row and record.entry("counts") != DELETED:
            place = f"{self._table.name} has lost the row of {_who(record)}"
            # A student's score must not vanish because a filtered table was saved.
            if version.seen < len(record.journal) or (record.name and self._marks.is_claim(record)):
                self._doubt(record, "counts", DELETED, copy, place)
            else:
                self._take(record, "counts", DELETED, copy, place)
                self._findings.notes.append(f"{place}, so it has been deleted.")

    def _take(self, record: Record, heading: str, text: str, copy: str, place: str) -> None:
        record.enter(heading, text, copy)
        self._findings.taken[record.key, heading] = place

    def _doubt(self, record: Record, heading: str, text: str, copy: str, place: str) -> None:
        now = record.entry(heading) or (record.student_id if heading == "student_id" else "")
        if text != DELETED:
            place += f", but the course has {now!r}" if now else ", but the course has no entry"
        if self._prefer == "sheet":
            self._take(record, heading, text, copy, place)
        elif self._prefer == "course":
            record.enter(heading, record.entry(heading), copy)
        else:
            self._findings.doubts.append(f"{place}.")
            return
        self._findings.notes.append(f"{place}. The {self._prefer} stands.")

    def _is_unchanged(self, heading: str, text: str, shown: str) -> bool:
        """See through what a spreadsheet does unasked: 1,50 for 1.5, or 7 for the ID 007."""
        if text.split() == shown.split():
            return True
        new, old = as_number(text), as_number(shown)
        if new is None or old is None:
            return False
        if heading != "student_id":
            return format_number(new) == format_number(old)
        # A spreadsheet keeps 15 figures, and only three where it writes 1.23E+11.
        tolerance = 1e-14 if len(shown) > 15 else 0.0
        if "e" in text.lower():
            tolerance = 0.005
        retyped = text.startswith("0") or abs(new - old) > tolerance * abs(old)
        if retyped or not self._table.is_csv:
            return False
        note = f"IDs such as 007 lose digits in {self._table.name}, so theirs have been kept."
        if note not in self._findings.notes:
            self._findings.notes.append(note)
        return True

    def _is_odd_id(self, heading: str, text: str, shown: str) -> bool:
        """Spot an ID turned into a date, or a column of IDs sorted without the rest of its rows."""
        if heading != "student_id" or not (text and shown):
            return False
        return bool(self._table.is_csv and _DATE.fullmatch(text)) or any(
            version.cells.get(heading) == text and self._table.rows[line][heading] not in ("", text)
            for line, (_, version, _) in self._tagged_rows.items()
        )

    def _meaning(self, record: Record, heading: str, text: str, shown: str) -> str:
        """Put a cell in the form in which entries are kept. Nothing means no entry."""
        if heading == "student_id":
            return normalise_id(text)
        if heading == "assignment" and text:
            with contextlib.suppress(CourseError):
                return choose_chapter(text, list(self._marks.assignments))
        if heading == "status":
            # An own row shows our warnings after the instructor's words.
            warnings = shown.removeprefix(record.entry(heading)).lstrip("; ")
            return text.removesuffix(warnings).rstrip("; ")
        if heading in ("score", "adjustment", "counts", *self._marks.labels):
            if (points := as_number(text)) is not None:
                return format_number(points)
            return "" if text.lower() in ("auto", AWAITING) else text.lower()
        return text

    def _refusal(self, record: Record, heading: str, text: str, shown: str, is_new: bool) -> str:
        read_only = {NAME, "max_score", "status", "file"} if record.name else {NAME}
        if text and (heading in read_only or (heading == "assignment" and record.answers)):
            return f"That cell is the marker's. Put back {shown!r}, or empty it"
        if is_new and record.entry("counts") == DELETED and heading != "counts":
            return "You have since deleted that row. Delete it here too, or type no under counts"
        if not shown and heading in record.answers and heading not in self._marks.labels:
            return "That exercise has been withdrawn, so leave the cell empty"
        if text or any(entry.heading == heading and entry.text for entry in record.journal):
            return ""
        if heading == "student_id" and record.found_id:
            return f"The notebook says {shown!r}. Type an ID, or type no under counts"
        if record.machine_points(heading):
            return f"The machine gave {shown}. Type the points that you mean, even if they are 0"
        return ""


def check_entries(records: dict[str, Record], marks: Marks, found: Findings) -> None:
    """Refuse each new entry that cannot stand, now that all of its row is known."""
    for (key, heading), place in found.taken.items():
        record = records[key]
        fault = marks.faults(record).get(heading)
        overruled = record.entry("score") and (key, "score") not in found.taken
        if heading == "adjustment" and overruled:
            fault = "It would not count, since you typed this row's score. Change or empty that too"
        if fault:
            found.refusals.append(f"{place}. {fault}.")


def _who(record: Record) -> str:
    return ", ".join(filter(None, [record.student_id, record.file])) or OWN_ROW
