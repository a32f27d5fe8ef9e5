"""Timing a call, and printing the results as Markdown."""

import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def milliseconds(
    call: Callable[..., Any], fresh: Callable[[], Any] | None = None, seconds: float = 0.2
) -> float:
    """Return the median time of ``call``, given a new ``fresh()`` each time to defeat caches.

    The first call may pay for imports, so it counts only if it is too slow to be worth repeating.
    """
    times: list[float] = []
    began = time.perf_counter()
    while not times or time.perf_counter() - began < (5 * seconds if len(times) == 1 else seconds):
        arguments = () if fresh is None else (fresh(),)
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:] or times)


def megabytes(call: Callable[[], Any]) -> float:
    """Return the most memory that ``call`` holds at once."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def against_target(times_faster: float, target: float) -> str:
    return f"{target:g}" if times_faster >= target else f"{target:g}, missed"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as soon as it has been measured."""
    print(f"\n## {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(_text, row))} |", flush=True)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return str(cell).replace("|", r"\|")
