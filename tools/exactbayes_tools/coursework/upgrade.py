"""Bringing a course folder of an earlier format up to date, with every entry that it holds."""

import shutil
from collections import Counter
from collections.abc import Mapping
from typing import Any

from exactbayes.exercises import normalise_id
from exactbayes_tools.coursework.assignment import Assignment
from exactbayes_tools.coursework.entries import own_key
from exactbayes_tools.coursework.folder import Course, read_json, write_json
from exactbayes_tools.coursework.intake import answer_digests
from exactbayes_tools.coursework.marks import KEY
from exactbayes_tools.coursework.records import (
    Record,
    Version,
    load_records,
    notebook_path,
    read_result,
    record_paths,
    save_record,
)
from exactbayes_tools.coursework.spreadsheet import Row, as_number, format_number, printable
from exactbayes_tools.coursework.submission import read_submission

_COPY = "format 1"


def upgrade(course: Course, assignments: Mapping[str, Assignment]) -> None:
    """Take each step that is due. If one is interrupted, the next run carries on."""
    if course.format() < 3:
        _from_format_1(course, assignments)
        _from_format_2(course, assignments)


def _from_format_2(course: Course, assignments: Mapping[str, Assignment]) -> None:
    """Add pictures and output to the digests, and put away a gradebook that could erase grades."""
    for record in load_records(course).values():
        if record.answers:
            content = notebook_path(course, record).read_bytes()
            submission = read_submission(record.name, content, assignments)
            record.answers |= answer_digests(submission, assignments[record.assignment])
            save_record(course, record)
    if (gradebook := course.root / "gradebook.csv").exists():
        course.back_up(gradebook)
        gradebook.unlink()
    course.set_format(3)


def _from_format_1(course: Course, assignments: Mapping[str, Assignment]) -> None:
    old_sheet_path = course.records / "marksheet.json"
    old = {path: fields for path in record_paths(course) if "marks" in (fields := read_json(path))}
    if course.format() == 1:
        if course.records.exists():
            backup = course.root / "backups" / "format-1"
            notebooks = shutil.ignore_patterns("*.ipynb")
            shutil.copytree(course.records, backup, ignore=notebooks, dirs_exist_ok=True)
        course.set_format(2)
    old_sheet = read_json(old_sheet_path) if old_sheet_path.exists() else {}
    for fields in old.values():
        record = _file_record(course, fields, assignments)
        _add_versions(record, old_sheet.get("versions", {}))
        save_record(course, record)
    rows_so_far: Counter[tuple[str, ...]] = Counter()
    for row in old_sheet.get("own_rows", []):
        save_record(course, _own_record(own_key(0, row, rows_so_far), row))
    if old_sheet:
        write_json(course.digests, old_sheet["digests"])
        old_sheet_path.unlink()


def _file_record(
    course: Course, fields: dict[str, Any], assignments: Mapping[str, Assignment]
) -> Record:
    kept = ("key", "export", "name", "digest", "answers", "replaced_in", "feedback")
    record = Record(
        **{name: fields[name] for name in kept},
        found_assignment=fields["assignment"],
        found_problem=fields["problem"],
        result=read_result(fields["result"]),
        marked_under=[*fields["marked_under"], fields["student_id"]],
    )
    # Format 1 kept an ID that the instructor typed as though it were the notebook's.
    if (path := notebook_path(course, record)).exists():
        submission = read_submission(record.name, path.read_bytes(), assignments)
        record.found_id = submission.student_id
        record.found_problem = record.found_problem or submission.problem
    entries = fields["remarks"] | {label: format_number(n) for label, n in fields["marks"].items()}
    if fields["student_id"] != record.found_id:
        entries["student_id"] = fields["student_id"]
    if fields["problem"] and fields["adjustment"] is not None and not fields["marks"]:
        # It kept a typed score as an adjustment, to which a later run must not add points.
        entries["score"] = format_number(fields["adjustment"])
        if not record.answers:
            entries["adjustment"] = entries["score"]
    elif fields["adjustment"]:
        entries["adjustment"] = format_number(fields["adjustment"])
    for heading, text in entries.items():
        record.enter(heading, text, _COPY)
    return record


def _add_versions(record: Record, rows: Mapping[str, Row]) -> None:
    """Make each row that format 1 wrote part of edition 0, so that a saved sheet still reads."""
    for tag, row in rows.items():
        key, _, digest = tag.partition("-")
        if key == record.key:
            is_current = all(
                row.get(entry.heading, "") == printable(entry.text).strip()
                for entry in record.journal
            )
            cells = {heading: text for heading, text in row.items() if heading != KEY}
            record.versions[digest] = Version(0, len(record.journal) if is_current else 0, cells)


def _own_record(key: str, row: Row) -> Record:
    record = Record(key)
    for heading, text in row.items():
        if heading == "student_id":
            text = normalise_id(text)
        elif heading in ("score", "adjustment") and as_number(text) is not None:
            text = format_number(as_number(text))
        if text:
            record.enter(heading, text, _COPY)
    record.versions["v0"] = Version(0, len(record.journal), row)
    return record
