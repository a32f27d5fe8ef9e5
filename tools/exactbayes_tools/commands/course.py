"""The arguments of `exactbayes assign` and `exactbayes mark`."""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from exactbayes_tools.coursework.limits import Limits


def add_commands(subparsers: Any) -> None:
    """Add the two commands, each with a ``run`` default that returns an exit status."""
    assign = subparsers.add_parser("assign", help="turn chapters into assignments")
    assign.add_argument("chapters", nargs="+", metavar="CHAPTER", help="a number or a name")
    assign.add_argument("--course", required=True, type=Path, metavar="DIR")
    assign.add_argument(
        "--exercises",
        nargs="+",
        default=[],
        metavar="EXERCISE",
        help="only these, each as 2, 3.2 or a label (default: all)",
    )
    assign.add_argument(
        "--points", type=_positive(float), default=2.0, help="for each exercise (default: 2)"
    )
    assign.add_argument(
        "--force", action="store_true", help="replace an assignment that differs, keeping a backup"
    )
    assign.set_defaults(run=_assign)

    mark = subparsers.add_parser("mark", help="mark the notebooks that students handed in")
    mark.add_argument(
        "submissions",
        nargs="?",
        type=Path,
        metavar="SUBMISSIONS",
        help="a folder, a zip or a notebook; leave it out just to have your entries read",
    )
    mark.add_argument("--course", required=True, type=Path, metavar="DIR")
    mark.add_argument(
        "--assignment", metavar="CHAPTER", help="the chapter due; any other is the wrong chapter"
    )
    mark.add_argument(
        "--replace", action="store_true", help="let these files replace earlier ones with their IDs"
    )
    mark.add_argument(
        "--again", action="store_true", help="run these notebooks again, keeping your entries"
    )
    mark.add_argument(
        "--prefer",
        choices=["sheet", "course"],
        default="",
        help="which stands where an out-of-date sheet disagrees with the course",
    )
    mark.add_argument(
        "--class-list",
        type=Path,
        metavar="FILE",
        help="the class, as a CSV file or a workbook; the course remembers it",
    )
    mark.add_argument(
        "--id-column",
        default="",
        metavar="HEADING",
        help="the class list's column of IDs (default: the one that has most of those handed in)",
    )
    mark.add_argument(
        "--seconds",
        type=_positive(float),
        default=Limits.seconds,
        help="the time allowed for one cell (default: %(default)g)",
    )
    mark.add_argument(
        "--memory",
        type=_positive(int),
        default=Limits.memory_mb,
        metavar="MB",
        help="the memory allowed for one notebook (default: %(default)s)",
    )
    mark.add_argument(
        "--jobs", type=_positive(int), help="notebooks at once (default: one a core, up to 4)"
    )
    mark.add_argument(
        "--trust-submissions",
        action="store_true",
        help="use no sandbox: students' code can then do whatever you can",
    )
    mark.set_defaults(run=_mark)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return kind(text)

    return number


def _assign(options: argparse.Namespace) -> int:
    from exactbayes_tools.coursework.assign import assign

    assign(
        options.chapters,
        options.course,
        exercises=options.exercises,
        points=options.points,
        force=options.force,
    )
    return 0


def _mark(options: argparse.Namespace) -> int:
    from exactbayes_tools.coursework.mark import mark

    try:
        mark(
            options.submissions,
            options.course,
            expected=options.assignment,
            replace=options.replace,
            again=options.again,
            prefer=options.prefer,
            class_list=options.class_list,
            id_column=options.id_column,
            limits=Limits(seconds=options.seconds, memory_mb=options.memory),
            jobs=options.jobs,
            trust=options.trust_submissions,
        )
    except KeyboardInterrupt:
        print("\nInterrupted. Give the same command again to carry on.", file=sys.stderr)
        return 130
    return 0
