"""Scores, statuses and the table of marks, worked out from the records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from exactbayes_tools.coursework.assignment import Assignment, Exercise
from exactbayes_tools.coursework.classlist import ClassList
from exactbayes_tools.coursework.records import DELETED, OWN_ROW, Record
from exactbayes_tools.coursework.spreadsheet import Row, as_number, format_number, printable
from exactbayes_tools.coursework.submission import id_problem

KEY = "submission"
AWAITING = "awaiting"
LEADING = ["student_id", "assignment", "score", "max_score", "status", "file"]
NAME = "listed_as"


def comment_on(label: str) -> str:
    """Name the column for comments on one exercise."""
    return f"{label} comment"


class Marks:
    """The marks as they stand. Make another when the records change."""

    def __init__(
        self,
        records: Iterable[Record],
        assignments: Mapping[str, Assignment],
        class_list: ClassList | None = None,
    ) -> None:
        self.assignments = assignments
        self.class_list = class_list
        self.labels = [label for each in assignments.values() for label in each.exercises]
        self.records = sorted(
            _with_rows(list(records)),
            key=lambda r: (not r.name, r.assignment, r.student_id, r.file, r.key),
        )
        self._by_student: dict[tuple[str, str], list[Record]] = defaultdict(list)
        for record in self.records:
            if record.student_id:
                self._by_student[record.student_id, record.assignment].append(record)

    def exercises(self, record: Record) -> dict[str, Exercise]:
        """Return the exercises that count for a row, by label."""
        assignment = self.assignments.get(record.assignment)
        return assignment.exercises if assignment else {}

    def points(self, record: Record, label: str) -> float | None:
        """Return the instructor's points if there are any, and otherwise the machine's."""
        typed = as_number(record.entry(label))
        return record.machine_points(label) if typed is None else typed

    def awaiting(self, record: Record) -> list[str]:
        """List the exercises that the instructor has yet to mark."""
        if not (record.counts and record.result):
            return []
        return [label for label in self.exercises(record) if self.points(record, label) is None]

    def total(self, record: Record) -> float | None:
        """Add the parts and the adjustment. An unmarked row has no total, rather than 0."""
        parts = [self.points(record, label) for label in self.exercises(record)]
        if not record.result and all(part is None for part in parts):
            return None
        return sum(part or 0.0 for part in [*parts, as_number(record.entry("adjustment"))])

    def score(self, record: Record) -> float | None:
        """Return what was typed over the total, or else the total."""
        typed = record.entry("score")
        return as_number(typed) if typed else self.total(record)

    def max_score(self, record: Record) -> float | None:
        """Return the points on offer."""
        assignment = self.assignments.get(record.assignment)
        return assignment.points if assignment else None

    def is_claim(self, record: Record) -> bool:
        """Say whether a row has, or will have, a score for its student."""
        return record.counts and (record.can_run or self.score(record) is not None)

    def namesakes(self, record: Record) -> list[Record]:
        """Find the other rows with the same ID for the same assignment."""
        same = self._by_student.get((record.student_id, record.assignment), [])
        return [other for other in same if other is not record]

    def rivals(self, record: Record) -> list[Record]:
        """Find the namesakes that claim the student's score."""
        return [other for other in self.namesakes(record) if self.is_claim(other)]

    def _superseded(self, record: Record) -> list[Record]:
        return [other for other in self.namesakes(record) if other.replaced_in and not other.counts]

    def is_final(self, record: Record) -> bool:
        """Say whether a row's score is ready for the gradebook."""
        unrun = record.can_run and not record.result
        complete = bool(record.entry("score")) or not (unrun or self.awaiting(record))
        doubtful = self.rivals(record) or self.faults(record)
        return self.is_claim(record) and complete and not doubtful

    def platforms_own_grade(self, record: Record) -> str:
        """Return the grade that the class list shows, if it is no score that we ever gave."""
        if not self.class_list:
            return ""
        grade = self.class_list.grade(record.student_id, record.assignment)
        if (points := as_number(grade)) is None:
            return grade
        our_scores = [self.score(record)] + [
            as_number(version.cells.get("score", ""))
            for each in [record, *self.namesakes(record)]
            for version in each.versions.values()
            if AWAITING not in version.cells.values() or each.entries(version.seen).get("score")
        ]
        # The platforms round to two decimals.
        is_ours = any(score is not None and abs(score - points) < 0.0051 for score in our_scores)
        return "" if is_ours else grade

    def faults(self, record: Record) -> dict[str, str]:
        """Say what is wrong with each of a row's entries that cannot stand."""
        return {
            heading: fault
            for heading, text in record.entries().items()
            if (fault := self._fault(record, heading, text))
        }

    def _fault(self, record: Record, heading: str, text: str) -> str:
        if heading == "student_id":
            return id_problem(text)
        if heading == "counts":
            return "" if text in ("yes", "no", DELETED) else "Enter yes or no"
        if not record.name and record.assignment not in self.assignments:
            return ""  # The instructor's own notes or averages, which count for nothing.
        if heading == "assignment" and text not in self.assignments:
            return f"Enter one of {', '.join(self.assignments)}"
        most = self.max_score(record) or max(each.points for each in self.assignments.values())
        if heading == "max_score" and as_number(text) != round(most, 6):
            return f"This assignment is marked out of {most:g}. Scale the score, and empty the cell"
        label = heading.removesuffix(comment_on(""))
        if label in self.labels and label not in self.exercises(record):
            return "That exercise is not in this row's assignment, so leave the cell empty"
        if heading in self.exercises(record):
            least, most = 0.0, self.exercises(record)[heading].points
        elif heading in ("score", "adjustment"):
            least = 0.0 if heading == "score" else -most
        else:
            return ""
        points = as_number(text)
        if points is not None and least <= points <= round(most, 6):
            return ""
        advice = "" if least else "; a bonus or a penalty goes under adjustment"
        return f"Enter a number from {least:g} to {most:g}{advice}"

    def warnings(self, record: Record) -> list[str]:
        """Name everything about a row that the instructor should look at."""
        if not record.counts:
            replaced = record.replaced_in and not record.entry("counts")
            return [
                f"replaced by a later file in {record.replaced_in}" if replaced else "set aside"
            ]
        found = [record.problem] if record.problem else []
        if self.is_claim(record) and (rivals := self.rivals(record)):
            places = [_rivals_place(other, record) for other in rivals[:3]]
            found.append(f"repeated ID: also in {', '.join(places)}")
        if record.result:
            found += record.result.notes
            found += [
                f"{label} is left to you, since {outcome.fault}"
                for label, outcome in record.result.outcomes.items()
                if outcome.fault and not record.entry(label)
            ]
        elif record.can_run:
            found.append("not marked yet: give the command again")
        found += [f"check {heading}: {fault}" for heading, fault in self.faults(record).items()]
        return found + self._score_warnings(record) + self._identity_warnings(record)

    def _score_warnings(self, record: Record) -> list[str]:
        score = self.score(record)
        total = self.total(record)
        most = self.max_score(record)
        if score is None:
            return ["the adjustment waits for points"] if record.entry("adjustment") else []
        if most is None:
            return ["not in the gradebook: it has no assignment"] if record.student_id else []
        if not record.student_id:
            return ["not in the gradebook: it has no ID"]
        if record.entry("score") and total is not None:
            return [f"score typed by instructor, over a total of {format_number(total)}"]
        if not record.entry("score") and not 0 <= round(score, 6) <= round(most, 6):
            return [f"the adjustment takes the score outside 0 to {most:g}"]
        return []

    def _identity_warnings(self, record: Record) -> list[str]:
        found = []
        is_students = record.name or record.assignment in self.assignments
        if self.class_list and is_students and record.student_id not in ("", *self.class_list.ids):
            nearest = self.class_list.nearest(record.student_id)
            suggestion = f", which has {nearest}" if nearest else ""
            found.append(f"unknown ID: not in the class list{suggestion}")
        if self.is_final(record) and (grade := self.platforms_own_grade(record)):
            found.append(f"not in the gradebook: the platform has its own grade, {grade}")
        left_behind = {
            heading
            for other in self._superseded(record)
            for heading in other.entries()
            if heading in ("score", "adjustment") or heading.endswith("comment")
        } - set(record.entries())
        if left_behind and self.is_claim(record):
            headings = ", ".join(sorted(left_behind))
            found.append(f"not carried over from the file it replaces: {headings}")
        return found

    def status(self, record: Record) -> str:
        """Give the warnings, and then how far the marking has got."""
        parts = self.warnings(record)
        if not record.name:
            return "; ".join(filter(None, [record.entry("status"), *parts]))
        if not (record.counts and record.result):
            return "; ".join(parts)
        if labels := self.awaiting(record):
            parts.append(f"awaiting instructor: {', '.join(labels)}")
        parts = parts or ["marked"]
        if changed := [
            label
            for label in self.exercises(record)
            if record.machine_points(label) not in (None, self.points(record, label))
        ]:
            parts.append(f"points changed by instructor: {', '.join(changed)}")
        if record.found_id not in ("", record.student_id):
            parts.append(f"marked on the data of {record.found_id}, the ID in the notebook")
        if self._superseded(record):
            parts.append("replaces an earlier file")
        return "; ".join(parts)

    def row(self, record: Record) -> Row:
        """Show a record. A cell holds the instructor's entry if it has one."""
        exercises = self.exercises(record)
        # The answers also name exercises that a later `assign --force` has withdrawn.
        withdrawn = set(record.answers) - set(exercises)
        score = format_number(self.score(record)) or record.entry("score")
        row = {
            "student_id": record.student_id,
            "assignment": record.assignment,
            "max_score": format_number(self.max_score(record)),
            "file": record.file,
            NAME: self.class_list.name(record.student_id) if self.class_list else "",
            **{label: format_number(record.machine_points(label)) for label in exercises},
            **dict.fromkeys(self.awaiting(record), AWAITING),
            "counts": "yes" if record.counts else "no",
            **{h: text for h, text in record.entries().items() if h not in withdrawn},
            "score": score if record.counts else "",
            "status": self.status(record),
        }
        return {heading: printable(text).strip() for heading, text in row.items() if text}


def _rivals_place(rival: Record, record: Record) -> str:
    """Say which file came first, since a second download may give both the same name."""
    if not rival.name or rival.first_edition == record.first_edition:
        return rival.file or OWN_ROW
    return f"{rival.file} ({'earlier' if rival.first_edition < record.first_edition else 'later'})"


def _with_rows(records: list[Record]) -> Iterator[Record]:
    """Leave out a deleted row, and the second row of a file once taken for the wrong chapter."""
    read = {record.digest for record in records if record.answers}
    for record in records:
        is_second = record.replaced_in and not record.answers and record.digest in read
        if record.entry("counts") != DELETED and (record.entries() or not is_second):
            yield record
