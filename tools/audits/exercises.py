"""Try each exercise on many students' data: python tools/audits/exercises.py [CHAPTER...]

Every model answer must pass its test and its self-check, and no mistake that a test lists may
pass it. A right answer must also pass when its symbols were made with other assumptions.
"""

import ast
import builtins
import contextlib
import io
import re
import symtable
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import matplotlib
import matplotlib.pyplot as plt
import sympy as sp
from jupytext.myst import myst_to_notebook

from audits.arguments import chapters_parser
from exactbayes import exercises
from exactbayes_tools.coursework.inside.verdicts import CHECKS

_GATE = re.compile(r"\{(?:exercise-start\}.*\n(?::.*\n)*?:label:|solution-start\}) *([\w-]+)")
_NOT_PORTABLE = re.compile(r"\.rvs\(|\.draws\(|linalg\.(?:eig|svd|qr)|default_rng|\bhash\(")

Namespace = dict[str, Any]


@dataclass
class Chapter:
    """A chapter's code: that before the exercises, and each exercise's by the part it plays."""

    setup: str = ""
    body: str = ""
    exercises: dict[str, dict[str, str]] = field(default_factory=dict)


def read_chapter(text: str) -> Chapter:
    """Sort the code cells of a chapter's source."""
    chapter = Chapter()
    label = ""
    for cell in myst_to_notebook(text).cells:
        tags = cell.metadata.get("tags", [])
        if cell.cell_type != "code":
            label = [label, *_GATE.findall(cell.source)][-1]
        elif "setup" in tags:
            chapter.setup += cell.source + "\n"
        elif "check" in tags or "student-id" in tags:
            continue
        elif label:
            part = next((tag for tag in ("given", "self-check", "mark") if tag in tags), "model")
            chapter.exercises.setdefault(label, defaultdict(str))[part] += cell.source + "\n"
        else:
            chapter.body += cell.source + "\n"
    return chapter


def global_names(source: str) -> tuple[set[str], set[str]]:
    """Return the global names that code reads, and those that it binds."""
    top = symtable.symtable(source, "cell", "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    read = set()
    scopes = [top]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        read |= {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return read - set(dir(builtins)), bound


def audit(path: Path, ids: Sequence[str], only: Sequence[str] = ()) -> list[str]:
    """Name each way in which a chapter's exercises fail, with the IDs for which they do."""
    chapter = read_chapter(path.read_text(encoding="utf-8"))
    failures: dict[str, list[str]] = defaultdict(list)
    with _quiet():
        setup = _run(chapter.setup, {"display": print})
        body: Namespace = {}
        for label, parts in chapter.exercises.items():
            if only and label not in only:
                continue
            for problem in _unconventional(label, parts):
                failures[f"{label}: {problem}"] = []
            read, bound = global_names(parts["given"] + parts["model"])
            # Most solutions stand alone, and running the chapter takes seconds.
            if not body and read - bound - {*setup, "STUDENT_ID"}:
                body = _run(chapter.body, dict(setup))
            varies = "STUDENT_ID" in parts["given"] and parts["mark"]
            for student_id in ids if varies else ids[:1]:
                try_twins = student_id == ids[0]
                problems = _trial(parts, setup, body or setup, student_id, try_twins)
                for problem in dict.fromkeys(problems):
                    failures[f"{label}: {problem}"].append(student_id)
                plt.close("all")
    return [
        f"{problem} ({len(failed)} of the IDs, such as {failed[0]!r})" if failed else problem
        for problem, failed in failures.items()
    ]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    matplotlib.use("Agg")
    with contextlib.redirect_stdout(io.StringIO()), matplotlib.rc_context():
        yield


def _run(source: str, namespace: Namespace) -> Namespace:
    exec(source, namespace)
    return namespace


def _unconventional(label: str, parts: dict[str, str]) -> Iterator[str]:
    given = parts["given"]
    if found := _NOT_PORTABLE.search(given):
        yield f"the data may differ between machines, because of {found[0]}"
    if given.count("multivariate_normal") > given.count('"cholesky"'):
        yield 'multivariate_normal needs method="cholesky", to be the same on every machine'
    if "own_rng" in given and f'"{label}"' not in given:
        yield "own_rng should be given the exercise's own label"
    statements = ast.parse(parts["mark"]).body
    if statements and not any(ast.unparse(each).startswith(CHECKS) for each in statements):
        yield "the test has no check_number, check_function or check_expression at its top level"


def _trial(
    parts: dict[str, str], setup: Namespace, body: Namespace, student_id: str, try_twins: bool
) -> Iterator[str]:
    """Answer one exercise as one student, and mark it where only the answers are known."""
    identity = {"STUDENT_ID": student_id}
    try:
        student = _run(parts["given"] + parts["model"], body | identity)
    except Exception as error:
        yield f"the model answer raises {error!r}"
        return
    marker = _run(parts["given"], setup | identity)
    asked = global_names(parts["model"])[1] - set(marker)
    answers = {name: student[name] for name in asked if name in student}
    yield from _errors("the model answer fails its self-check", parts["self-check"], student)
    passed: list[str] = []
    with mock.patch.multiple(exercises, **{name: _trying(name, passed) for name in CHECKS}):
        yield from _errors("the model answer fails its test", parts["mark"], marker | answers)
    yield from passed
    for assumptions in [{}, {"real": True}] if try_twins else []:
        used = global_names(parts["self-check"] + parts["mark"])[0] & set(answers)
        twins = {name: _twin(answers[name], assumptions) for name in used}
        if any(twins[name] is not answers[name] for name in twins):
            problem = "a right answer in symbols with other assumptions fails the"
            yield from _errors(f"{problem} self-check", parts["self-check"], student | twins)
            yield from _errors(f"{problem} test", parts["mark"], marker | answers | twins)


def _errors(problem: str, source: str, namespace: Namespace) -> Iterator[str]:
    try:
        _run(source, dict(namespace))
    except Exception as error:
        yield f"{problem}: {type(error).__name__}: {str(error)[:120]}"


def _trying(name: str, passed: list[str]) -> Callable[..., None]:
    """Make a check that also tries each of its mistakes as the answer."""
    check = getattr(exercises, name)

    def trying(answer: Any, *arguments: Any, mistakes: Any = None, **options: Any) -> None:
        for description, mistake in (mistakes or {}).items():
            with contextlib.suppress(AssertionError):
                check(mistake, *arguments, **options)
                passed.append(f"the mistake {description!r} passes the test")
        check(answer, *arguments, **options)

    return trying


def _twin(value: Any, assumptions: dict[str, bool]) -> Any:
    """Return the same answer in symbols that only print alike, or itself if it has none."""
    if isinstance(value, sp.Basic | sp.MatrixBase) and value.free_symbols:
        return value.xreplace({s: sp.Symbol(str(s), **assumptions) for s in value.free_symbols})
    if isinstance(value, list | tuple) and any(isinstance(item, sp.Basic) for item in value):
        return [_twin(item, assumptions) for item in value]
    return value


def main() -> int:
    """Audit the chapters named, or all."""
    parser = chapters_parser(__doc__)
    parser.add_argument("--ids", type=int, default=200, help="how many (default: %(default)s)")
    parser.add_argument("--only", nargs="+", default=[], metavar="LABEL", help="these exercises")
    options = parser.parse_args()
    ids = ["", *(f"s{1000003 * number % 9999991:07}" for number in range(1, options.ids))]
    failed = False
    for path in options.chapters:
        failures = audit(path, ids, options.only)
        print(f"{path.stem}: {len(failures) or 'no'} failures", *failures, sep="\n  ", flush=True)
        failed = failed or bool(failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
