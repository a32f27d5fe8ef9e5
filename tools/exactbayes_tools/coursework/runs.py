"""Running the notebooks that are due, several at once."""

import contextlib
import queue
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed

from tqdm import tqdm

from exactbayes_tools.coursework.assignment import Assignment
from exactbayes_tools.coursework.autograde import Marking
from exactbayes_tools.coursework.examination import Examiner
from exactbayes_tools.coursework.folder import Course
from exactbayes_tools.coursework.limits import Limits
from exactbayes_tools.coursework.model import ModelAnswer, stored_trial
from exactbayes_tools.coursework.process import Conditions
from exactbayes_tools.coursework.records import Record, Result, notebook_path, save_record
from exactbayes_tools.coursework.submission import read_submission


def _marked_under(record: Record, assignment: Assignment, limits: Limits) -> list[str]:
    return [assignment.digest, f"{limits.seconds:g} s, {limits.memory_mb} MB", record.data_id]


def forget_outdated(
    records: Iterable[Record], assignments: Mapping[str, Assignment], limits: Limits
) -> None:
    """A result stands until the assignment or the data change, or a limit that stopped it."""
    for record in records:
        if record.result and record.assignment in assignments:
            digest, allowed, data_id = _marked_under(record, assignments[record.assignment], limits)
            old_digest, old_allowed, old_id = record.marked_under
            hindered = record.result.stopped or any(
                outcome.fault for outcome in record.result.outcomes.values()
            )
            if (digest, data_id) != (old_digest, old_id) or (hindered and allowed != old_allowed):
                record.result = None


def run_notebooks(
    course: Course,
    records: Iterable[Record],
    assignments: Mapping[str, Assignment],
    conditions: Conditions,
    jobs: int,
) -> int:
    """Run the notebooks that have no result, and count them.

    Each result is saved as it comes, so that an interrupted run can carry on.
    """
    runnable = [record for record in records if record.counts and record.can_run]
    due = [record for record in runnable if not record.result]
    names = {record.assignment for record in due}
    names |= {
        name
        for name in {r.assignment for r in runnable}
        if not stored_trial(course, assignments[name])
    }
    examiners = [Examiner(conditions) for _ in range(jobs)]
    idle: queue.LifoQueue[Examiner] = queue.LifoQueue()
    for examiner in examiners:
        idle.put(examiner)

    def result_of(record: Record, model: ModelAnswer) -> Result:
        content = notebook_path(course, record).read_bytes()
        submission = read_submission(record.name, content, assignments)
        submission.student_id = record.data_id
        examiner = idle.get()
        try:
            marking = Marking(submission, assignments[record.assignment], conditions, examiner)
            return marking.result(model)
        finally:
            idle.put(examiner)

    with contextlib.ExitStack() as stack:
        models = {name: ModelAnswer(assignments[name], conditions) for name in sorted(names)}
        for examiner in examiners:
            stack.callback(examiner.close)
        for model in models.values():
            stack.callback(model.close)
        pool = ThreadPoolExecutor(jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(conditions.cancelled.set)
        bar = stack.enter_context(
            tqdm(desc="Marking", total=len(due), unit="notebook", disable=not due)
        )
        for name, model in models.items():
            model.try_out(course, examiners[-1])
            for label, fault in model.faults.items():
                bar.write(f"In {course.source(name)}, {label} needs mending: {fault}.")
            running = {pool.submit(result_of, r, model): r for r in due if r.assignment == name}
            for future in as_completed(running):
                record = running[future]
                record.marked_under = _marked_under(record, assignments[name], conditions.limits)
                record.result = future.result()
                save_record(course, record)
                bar.update()
            model.close()
    return len(due)
