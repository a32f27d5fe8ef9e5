"""Running the model answer, to show its outputs and to prove a test before it costs a point."""

import json
import threading
from dataclasses import asdict, dataclass
from typing import Any

from exactbayes_tools.coursework.assignment import Assignment, Exercise
from exactbayes_tools.coursework.examination import (
    Examiner,
    ask_student,
    data_cells,
    run_code,
    start_program,
)
from exactbayes_tools.coursework.folder import Course, read_json, write_json
from exactbayes_tools.coursework.process import Conditions, Process, Stopped


@dataclass
class Trial:
    """What the model answer gave: the faults of tests, and written answers' outputs, by label."""

    digest: str
    faults: dict[str, str]
    outputs: dict[str, list[list[dict[str, Any]]]]


def stored_trial(course: Course, assignment: Assignment) -> Trial | None:
    """Return the last trial, unless the assignment has changed since."""
    path = course.trial(assignment.name)
    trial = Trial(**read_json(path)) if path.exists() else None
    return trial if trial and trial.digest == assignment.digest else None


class ModelAnswer:
    """One assignment's model answer, in a process that all who mark it share."""

    def __init__(self, assignment: Assignment, conditions: Conditions) -> None:
        self._assignment = assignment
        self._conditions = conditions
        self._process: Process | None = None
        self._has_chapter = False
        self._lock = threading.Lock()
        self.faults: dict[str, str] = {}

    def close(self) -> None:
        """End the process."""
        if self._process:
            self._process.close()
        self._process = None
        self._has_chapter = False

    def try_out(self, course: Course, examiner: Examiner) -> None:
        """Try every test and run the code of every written answer, unless that has gone well."""
        if (trial := stored_trial(course, self._assignment)) and not trial.faults:
            return
        outputs = {}
        for label, exercise in self._assignment.exercises.items():
            if not exercise.test:
                outputs[label] = self._outputs(exercise)
            elif fault := self.fault(exercise, "", examiner):
                self.faults[label] = fault
        trial = Trial(self._assignment.digest, self.faults, outputs)
        write_json(course.trial(self._assignment.name), asdict(trial))

    def fault(self, exercise: Exercise, student_id: str, examiner: Examiner) -> str:
        """Say why the model answer loses points on a student's data, if it does."""
        if exercise.label in self.faults:
            return self.faults[exercise.label]
        with self._lock:
            try:
                fault = self._attempt(exercise, student_id, examiner)
                if fault and not self._has_chapter:
                    self._add_chapter()
                    fault = self._attempt(exercise, student_id, examiner)
                return fault
            except Stopped as cause:
                self.close()
                return f"the model answer was stopped too ({cause})"

    def _attempt(self, exercise: Exercise, student_id: str, examiner: Examiner) -> str:
        process = self._with_data(exercise, student_id)
        errors = [error for source in exercise.model_code for error in run_code(process, source)]
        outcome = examiner.examine(process, self._assignment, exercise, student_id)
        if wrong := [value.message for value in outcome.values if value.share < 1]:
            return f"the model answer fails its test ({[*errors, *wrong][0]})"
        return outcome.fault

    def _outputs(self, exercise: Exercise) -> list[list[dict[str, Any]]]:
        if not exercise.model_code:
            return []
        try:
            process = self._with_data(exercise, "")
            replies = [ask_student(process, {"show": source}) for source in exercise.model_code]
            if any("error" in reply for reply in replies) and not self._has_chapter:
                self._add_chapter()
                return self._outputs(exercise)
        except Stopped as cause:
            self.close()
            replies = [{"error": f"Stopped: {cause}"} for _ in exercise.model_code]
        return [json.loads(r["value"]) if "value" in r else [{"text": r["error"]}] for r in replies]

    def _with_data(self, exercise: Exercise, student_id: str) -> Process:
        if not self._process:
            self._process = start_program("student", self._conditions)
            self._remember(self._assignment.setup)
        self._process.ask({"restore": True})
        for source in data_cells(exercise, student_id):
            run_code(self._process, source)
        return self._process

    def _add_chapter(self) -> None:
        """Run the chapter. This is put off, since few answers need it and it takes seconds."""
        self._has_chapter = True
        self._remember(self._assignment.chapter)

    def _remember(self, sources: list[str]) -> None:
        assert self._process
        for source in sources:
            run_code(self._process, source)
        self._process.ask({"remember": True})
