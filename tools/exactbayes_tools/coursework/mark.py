"""`exactbayes mark`: from a folder of submissions to marks and feedback."""

import os
from pathlib import Path

from exactbayes_tools.coursework import CourseError, intake
from exactbayes_tools.coursework.choice import choose_chapter
from exactbayes_tools.coursework.classlist import (
    adopt_class_list,
    read_class_list,
    stored_class_list,
)
from exactbayes_tools.coursework.feedback import write_feedback
from exactbayes_tools.coursework.folder import Course
from exactbayes_tools.coursework.limits import Limits
from exactbayes_tools.coursework.marksheet import Marksheet
from exactbayes_tools.coursework.process import Conditions
from exactbayes_tools.coursework.records import load_records, save_record
from exactbayes_tools.coursework.report import report
from exactbayes_tools.coursework.runs import forget_outdated, run_notebooks
from exactbayes_tools.coursework.sandbox import sandbox
from exactbayes_tools.coursework.upgrade import upgrade
from exactbayes_tools.coursework.uploads import read_uploads


def mark(
    submissions: Path | None,
    folder: Path,
    *,
    expected: str | None = None,
    replace: bool = False,
    again: bool = False,
    prefer: str = "",
    class_list: Path | None = None,
    id_column: str = "",
    limits: Limits | None = None,
    jobs: int | None = None,
    trust: bool = False,
) -> None:
    """Read the instructor's entries, take in an export, run what is due and write everything."""
    course = Course(folder)
    limits = limits or Limits()
    if not course.names():
        raise CourseError(f"{folder} has no assignments. Make one with exactbayes assign.")
    if submissions and submissions.resolve() in (folder.resolve(), course.records.resolve()):
        raise CourseError(f"{submissions} is the course itself. Name the students' folder or zip.")
    if replace and not submissions:
        raise CourseError("--replace needs the file, folder or zip that is to stand.")
    if id_column and not class_list:
        raise CourseError("--id-column needs --class-list.")
    if class_list and not class_list.is_file():
        raise CourseError(f"There is no file {class_list}. --class-list needs a CSV or .xlsx file.")
    chapter = choose_chapter(expected, course.names()) if expected else ""
    private = [path for path in (folder, submissions, class_list) if path]
    conditions = Conditions([] if trust else sandbox(private, limits), limits)
    with course.lock():
        assignments = course.assignments()
        upgrade(course, assignments)
        records = load_records(course)
        sheet = Marksheet(course, records, assignments, prefer)
        sheet.read()
        # The files that this command is about: those of the export, or else all that count.
        present = [r for r in records.values() if r.name and r.counts]
        present = [r for r in present if chapter in ("", r.assignment)]
        if submissions:
            export = submissions.resolve().name
            uploads = read_uploads(submissions, limits, skip=folder)
            present = intake.take_in(course, records, assignments, export, uploads, chapter)
            if not present:
                raise CourseError(f"There are no files in {submissions}.")
            if replace:
                intake.replace(records, present, export)
        listed = stored_class_list(course)
        if class_list:
            ids = {record.student_id for record in records.values()} - {""}
            listed = adopt_class_list(course, read_class_list(class_list, id_column, ids))
        forget_outdated(records.values(), assignments, limits)
        if again:
            for record in present:
                record.result = None
        for record in records.values():
            save_record(course, record)
        jobs = jobs or min(os.cpu_count() or 1, 4)
        try:
            run_count = run_notebooks(course, records.values(), assignments, conditions, jobs)
        finally:
            marks = sheet.write(listed)
            write_feedback(course, records.values(), marks)
    report(course, marks, sheet, present, run_count)
