"""Entering an export's files in the course's records, beside those of earlier exports."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping

from exactbayes_tools.coursework.assignment import Assignment
from exactbayes_tools.coursework.folder import Course, write
from exactbayes_tools.coursework.records import Record, digest_of, key_of, notebook_path
from exactbayes_tools.coursework.submission import Submission, answers, read_submission
from exactbayes_tools.coursework.uploads import Upload


def take_in(
    course: Course,
    records: dict[str, Record],
    assignments: Mapping[str, Assignment],
    export: str,
    uploads: Iterable[Upload],
    expected: str,
) -> list[Record]:
    """Give each file a record, or find the one that it has, and return those records."""
    found: dict[str, Record] = {}
    for upload in uploads:
        submission = _read(upload, assignments, expected)
        digest = hashlib.sha256(upload.content).hexdigest()
        # A zip may hold one name twice.
        keys = (
            key_of(upload.name, digest, submission.assignment, copy) for copy in itertools.count()
        )
        key = next(key for key in keys if key not in found)
        found[key] = record = Record(key, export, upload.name, digest)
        record.found_id = submission.student_id
        record.found_assignment = submission.assignment
        record.found_problem = submission.problem
        if submission.assignment:
            record.answers = answer_digests(submission, assignments[submission.assignment])
        if submission.cells:
            write(notebook_path(course, record), upload.content)
    # A file that cannot be read was presumably meant for the same assignment as the rest.
    chapters = {record.found_assignment for record in found.values()} - {""}
    presumed = expected or (chapters.pop() if len(chapters) == 1 else "")
    present: list[Record] = []
    for key, new in found.items():
        taken = [*found, *(record.key for record in present)]
        record = records.get(key) or _renamed(new, records, taken) or records.setdefault(key, new)
        if record.key != key:
            notebook_path(course, new).unlink()
        record.answers |= new.answers
        record.found_problem = new.found_problem
        record.found_assignment = new.found_assignment or record.found_assignment or presumed
        present.append(record)
        # The very same file has had a second record if --assignment named another chapter.
        for other in records.values():
            is_same_file = (other.file, other.digest) == (new.file, new.digest)
            if is_same_file and new.answers and not other.answers:
                other.replaced_in = export
    return present


def answer_digests(submission: Submission, assignment: Assignment) -> dict[str, str]:
    """Sum up each answer as the instructor sees it, with its pictures and its output."""
    return {
        label: digest_of([[cell.source, *(out.content for out in cell.outputs)] for cell in cells])
        for label, cells in answers(submission.cells, assignment).items()
    }


def _read(upload: Upload, assignments: Mapping[str, Assignment], expected: str) -> Submission:
    if upload.problem:
        return Submission(problem=upload.problem)
    submission = read_submission(upload.name, upload.content, assignments)
    if expected and submission.assignment not in ("", expected):
        problem = f"wrong chapter: it is {submission.assignment}, not {expected}"
        return Submission(submission.cells, submission.student_id, problem=problem)
    return submission


def _renamed(new: Record, records: Mapping[str, Record], taken: list[str]) -> Record | None:
    """Find the same notebook under another name. Only its ID shows that it is the same person's."""
    same = [old for old in records.values() if old.digest == new.digest and old.answers]
    if new.answers and new.found_id and len(same) == 1:
        (old,) = same
        if old.key not in taken and old.student_id == new.found_id:
            return old
    return None


def replace(records: Mapping[str, Record], present: list[Record], export: str) -> None:
    """Let the present files stand in for the others with their IDs, as --replace asks.

    Nothing else ever replaces a file: a student could then undo another's mark by using their ID.
    """
    copy = f"--replace {export}"
    keys = {record.key for record in present}
    for new in present:
        # In a whole export, a file that the instructor has set aside stays so.
        if new.problem or (len(present) > 1 and new.entry("counts") not in ("", "yes")):
            continue
        new.replaced_in = ""
        if new.entry("counts"):
            new.enter("counts", "", copy)
        earlier = [
            old
            for old in records.values()
            if old.name and old.counts and old.key not in keys and _stands_for(new, old)
        ]
        for old in earlier:
            old.replaced_in = export
            if old.entry("counts"):
                old.enter("counts", "", copy)
        readable = [old for old in earlier if not old.problem]
        # Files that stand side by side, or once did, may be by different people, and share nothing.
        successors = [other for other in present if other.can_run and _stands_for(other, new)]
        if len(readable) == len(successors) == 1 and not new.versions:
            for label, digest in new.answers.items():
                if readable[0].entry(label) and readable[0].answers.get(label) == digest:
                    new.enter(label, readable[0].entry(label), copy)


def _stands_for(new: Record, old: Record) -> bool:
    """Go by the ID alone: a whole class may give its files one name."""
    return (old.assignment, old.student_id) == (new.assignment, new.student_id)
