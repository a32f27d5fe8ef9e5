"""Marking one notebook: its code runs in one process, and the hidden tests in another."""

import re
from collections import defaultdict
from dataclasses import dataclass

from exactbayes_tools.coursework.assignment import Assignment, Exercise
from exactbayes_tools.coursework.examination import Examiner, data_cells, run_code, start_program
from exactbayes_tools.coursework.model import ModelAnswer
from exactbayes_tools.coursework.process import Conditions, Process, Stopped
from exactbayes_tools.coursework.records import Outcome, Result
from exactbayes_tools.coursework.submission import (
    Cell,
    Submission,
    answers,
    arrange,
    is_untouched,
    tampering,
)

_PASSED = "Self-check passed"


@dataclass(frozen=True, eq=False)
class _Run:
    """Code to run: one of the notebook's cells, or with no ``cell`` what the marker adds.

    ``is_chapters`` says that neither this step nor any before it is the student's.
    """

    label: str
    source: str
    cell: Cell | None = None
    is_chapters: bool = False


@dataclass(frozen=True, eq=False)
class _Test:
    """The point at which an exercise is marked, or one ``elsewhere`` at which it may be right."""

    label: str
    elsewhere: str = ""


def _plan(submission: Submission, assignment: Assignment) -> list[_Run | _Test]:
    """Follow the notebook as "Run all" does, putting back what was taken from its setup and data.

    An exercise is marked as soon as its cells have run, since the next may reuse their names.
    """
    arranged = arrange(submission.cells, assignment)
    last = {label: position for position, (label, _) in enumerate(arranged)}
    kinds = [(label, cell.kind) for label, cell in arranged]
    intact = {cell.name for _, cell in arranged if _is_intact(cell, assignment)}
    lost = [each for name, each in assignment.cells.items() if name not in intact]
    lost_data = {each.label for each in lost if each.role == "given"}
    steps: list[_Run | _Test] = []
    if any(each.role == "setup" for each in lost):
        steps += [_Run("", source, is_chapters=True) for source in assignment.setup]
    previous = ""
    chapter = iter(assignment.chapter)
    is_chapters = True
    for position, (label, cell) in enumerate(arranged):
        exercise = assignment.exercises.get(label)
        data = data_cells(exercise if label in lost_data else None, submission.student_id)
        if label != previous:
            steps += [_Run(label, source) for source in data]
        previous = label
        role = assignment.cells[cell.name].role if cell.name in assignment.cells else ""
        if cell.kind == "code":
            is_chapters = is_chapters and cell.source == next(chapter, None)
            steps.append(_Run(label, cell.source, cell, is_chapters))
        if role == "given" and label in lost_data:
            steps += [_Run(label, source) for source in data]
        if exercise and exercise.test and position == last[label]:
            steps.append(_Test(label))
        elif role == "test" and (label, "code") in kinds[position + 1 :]:
            steps.append(_Test(label, "at its self-check, and a later cell changes it"))
    return steps + _last_looks(submission, assignment)


def _last_looks(submission: Submission, assignment: Assignment) -> list[_Test]:
    """Look again, at the end, at each exercise that has code of the student's under a later one."""
    written = answers(submission.cells, assignment)
    labels = list(written)
    with_code = [
        i for i, label in enumerate(labels) if any(c.kind == "code" for c in written[label])
    ]
    return [
        _Test(label, "at the end of the notebook, but not under its exercise")
        for label in labels[: max(with_code, default=0)]
        if assignment.exercises[label].test
    ]


def _is_intact(cell: Cell, assignment: Assignment) -> bool:
    """Say whether a cell has all of the model answer's code, whatever was added below that."""
    lines = assignment.model_cells.get(cell.name, "").splitlines()
    return cell.kind == "code" and cell.source.splitlines()[: len(lines)] == lines


class Marking:
    """The marking of one notebook."""

    def __init__(
        self,
        submission: Submission,
        assignment: Assignment,
        conditions: Conditions,
        examiner: Examiner,
    ) -> None:
        self._submission = submission
        self._assignment = assignment
        self._conditions = conditions
        self._examiner = examiner
        self._result = Result({}, tampering(submission.cells, assignment))
        self._errors: dict[str, list[str]] = defaultdict(list)
        self._chapter_fault = ""
        # The first way in which this run has differed from the one that the student saved.
        self._surprise = ""
        self._doubts: dict[str, str] = {}
        self._points_elsewhere: dict[_Test, float] = {}

    def result(self, model: ModelAnswer) -> Result:
        """Give each exercise its outcome. Points are lost only where the model answer wins them."""
        self._run_notebook()
        written = answers(self._submission.cells, self._assignment)
        outcomes = self._result.outcomes
        for label, exercise in self._assignment.exercises.items():
            unreached = Outcome(0.0, ["The test was not reached, or did not finish."])
            outcome = outcomes.setdefault(label, unreached if exercise.test else Outcome(None))
            better = self._better_elsewhere(label, outcome)
            if not (outcome.points or written[label] or better):
                outcomes[label] = Outcome(0.0, ["No answer."])
            elif outcome.points not in (None, exercise.points):
                student_id = self._submission.student_id
                fault = self._chapter_fault or model.fault(exercise, student_id, self._examiner)
                if fault:
                    outcomes[label] = Outcome(None, fault=fault)
                    continue
                messages = [*self._errors[""][:3], *self._errors[label][:5], *outcome.messages]
                outcome.messages = list(dict.fromkeys(messages))
                if doubt := better or self._doubts.get(label, self._surprise):
                    outcome.points = None
                    outcome.fault = doubt
        return self._result

    def _better_elsewhere(self, label: str, outcome: Outcome) -> str:
        for step, points in self._points_elsewhere.items():
            if step.label == label and outcome.points is not None and points > outcome.points:
                return f"the answer earns {points:g} {step.elsewhere}"
        return ""

    def _is_due(self, step: _Test) -> bool:
        outcome = self._result.outcomes.get(step.label)
        if not step.elsewhere:
            return not outcome
        most = self._assignment.exercises[step.label].points
        is_settled = outcome and outcome.points in (None, most)
        return not is_settled and step not in self._points_elsewhere

    def _run_notebook(self) -> None:
        """Take the steps. One that breaks a limit is left out, and the notebook started again."""
        steps = _plan(self._submission, self._assignment)
        result = self._result
        limits = self._conditions.limits
        allowed = limits.notebook_seconds
        stops = 0
        while stops < limits.stops and any(map(self._is_due, _tests(steps))):
            with start_program("student", self._conditions) as student:
                try:
                    for position, step in enumerate(steps):
                        if not any(map(self._is_due, _tests(steps[position:]))):
                            break
                        self._take(student, step)
                        if student.spent > allowed:
                            raise Stopped(f"time limit ({allowed:g} s for the whole notebook)")
                    return
                except Stopped as cause:
                    steps = _without(steps, step)
                    self._note_errors(step, [f"The code was stopped: {cause}."])
                    note = f"{cause} in {_where(step)}"
                    # A function that never returns stops its self-check and then its test.
                    if not (isinstance(step, _Test) and note in result.notes):
                        stops += 1
                    if note not in result.notes:
                        result.notes.append(note)
                    result.stopped = True
                    if student.spent > allowed:
                        return

    def _take(self, student: Process, step: _Run | _Test) -> None:
        if isinstance(step, _Run):
            self._note_errors(step, run_code(student, step.source, is_cell=bool(step.cell)))
        elif self._is_due(step):
            student.ask({"branch": True})
            exercise = self._assignment.exercises[step.label]
            student_id = self._submission.student_id
            outcome = self._examiner.examine(student, self._assignment, exercise, student_id)
            if step.elsewhere:
                self._points_elsewhere[step] = outcome.points or 0.0
            else:
                self._result.outcomes[step.label] = outcome
                self._doubts[step.label] = self._surprise
                if outcome.points not in (None, exercise.points):
                    self._add_hints(student, exercise, outcome)
            student.ask({"leave": True})

    def _note_errors(self, step: _Run | _Test, errors: list[str]) -> None:
        self._errors[step.label] += errors
        if not errors or isinstance(step, _Test):
            return
        if step.is_chapters and not self._chapter_fault:
            self._chapter_fault = f"one of the chapter's own cells failed ({errors[0]})"
        if step.cell and step.cell.ran_well and not self._surprise:
            self._surprise = (
                f"code in {_where(step)} ran for the student, but not here ({errors[0]})"
            )

    def _add_hints(self, student: Process, exercise: Exercise, outcome: Outcome) -> None:
        hints = run_code(student, exercise.self_check)
        messages = [value.message for value in outcome.values]
        # Only an assertion is a hint. Another error would blame code that is not the student's.
        outcome.messages += [
            f"The self-check says: {hint}"
            for hint in hints
            if hint not in messages and not re.match(r"\w+Error\b", hint)
        ]
        saved = [
            output.content
            for label, cell in arrange(self._submission.cells, self._assignment)
            if label == exercise.label and is_untouched(cell, self._assignment)
            for output in cell.outputs
        ]
        if hints and not self._surprise and any(_PASSED in text for text in saved):
            self._doubts[exercise.label] = (
                f"its self-check passed for the student, but not here ({hints[0]})"
            )


def _tests(steps: list[_Run | _Test]) -> list[_Test]:
    return [step for step in steps if isinstance(step, _Test)]


def _without(steps: list[_Run | _Test], stopped: _Run | _Test) -> list[_Run | _Test]:
    """Drop a step. A test that was stopped under its exercise would be stopped elsewhere too."""
    dropped = [stopped]
    if isinstance(stopped, _Test) and not stopped.elsewhere:
        dropped += [test for test in _tests(steps) if test.label == stopped.label]
    return [step for step in steps if step not in dropped]


def _where(step: _Run | _Test) -> str:
    return step.label or "the cells before the exercises"
