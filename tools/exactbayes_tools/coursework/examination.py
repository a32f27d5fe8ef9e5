"""Starting the sandboxed programs, and passing a test's questions from one to the other."""

from typing import Any

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.assignment import Assignment, Exercise
from exactbayes_tools.coursework.process import Conditions, Process, Stopped
from exactbayes_tools.coursework.records import Outcome, Value

# Importing the libraries is not the student's doing, so it has a generous limit of its own.
_START_SECONDS = 300.0


def start_program(
    program: str, conditions: Conditions, request: dict[str, Any] | None = None
) -> Process:
    """Start one of the programs in ``inside``, and wait until it is ready."""
    process = Process(f"exactbayes_tools.coursework.inside.{program}", conditions)
    try:
        process.ask(request or {}, _START_SECONDS)
    except Stopped as cause:
        raise CourseError(f"Python did not start, before any student's code: {cause}.") from None
    process.spent = 0.0
    return process


def ask_student(student: Process, request: dict[str, Any]) -> dict[str, Any]:
    """Ask the process that runs a notebook, for which a refusal of memory is a broken limit."""
    reply = student.ask(request)
    if reply.get("no_memory"):
        raise Stopped(f"memory limit ({student.limits.memory_mb} MB)")
    return reply


def run_code(student: Process, source: str, *, is_cell: bool = False) -> list[str]:
    """Run a cell of the notebook, or code of the marker's, and return its error if it has one."""
    reply = ask_student(student, {"cell" if is_cell else "run": source})
    return [str(reply["error"])[:500]] if "error" in reply else []


def data_cells(exercise: Exercise | None, student_id: str) -> list[str]:
    """Return the code that gives a student their data for an exercise."""
    return [f"STUDENT_ID = {student_id!r}", *(exercise.given if exercise else [])]


class Examiner:
    """Marks one exercise after another, in a process that is kept."""

    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._process: Process | None = None

    def close(self) -> None:
        """End the process."""
        if self._process:
            self._process.close()
        self._process = None

    def examine(
        self, student: Process, assignment: Assignment, exercise: Exercise, student_id: str
    ) -> Outcome:
        """Test the answers that a process holds. Raise Stopped if that process breaks a limit."""
        request = {
            "student_id": student_id,
            "preparation": assignment.setup + exercise.given,
            "answers": sorted(exercise.model_names),
            "test": exercise.test,
        }
        if not self._process:
            self._process = start_program("examiner", self._conditions, request | {"test": ""})
        seconds = self._conditions.limits.seconds
        spent = student.spent
        reply = self._ask(request)
        while "question" in reply:
            try:
                answer = ask_student(student, reply["question"])
                if student.spent - spent > seconds:
                    raise Stopped(f"time limit ({seconds:g} s)")
            except Stopped:
                self.close()
                raise
            reply = self._ask(answer)
        if "fault" in reply:
            return Outcome(None, fault=f"its test could not run ({reply['fault']})")
        values = [Value(**value) for value in reply["values"]]
        share = sum(value.share for value in values) / len(values)
        return Outcome(
            exercise.points if share == 1 else round(exercise.points * share, 2), [], values
        )

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process
        try:
            return self._process.ask(request)
        except Stopped as cause:
            self.close()
            return {"fault": str(cause)}
