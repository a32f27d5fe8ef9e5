"""The time to mark thirty submissions of one chapter. Run alone, it takes the chapter's number."""

import csv
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from timing import print_table

STUDENTS = 30


def _seconds(*words: str | Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "exactbayes_tools.commands.cli", *words]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def report(chapter: str = "3") -> None:
    with tempfile.TemporaryDirectory() as folder:
        course = Path(folder, "course")
        export = Path(folder, "export.zip")
        assigning = _seconds("assign", chapter, "--course", course)
        (source,) = course.glob("source/*/*.ipynb")
        model = source.read_text(encoding="utf-8")
        with zipfile.ZipFile(export, "w") as archive:
            for student in range(STUDENTS):
                filled = model.replace(r'"STUDENT_ID = \"\"', rf'"STUDENT_ID = \"{student:04}\"')
                archive.writestr(f"{student}/work.ipynb", filled)
        command = ("mark", export, "--course", course, "--jobs", "2")
        marking = _seconds(*command)
        again = _seconds(*command)
        with (course / "marks.csv").open(encoding="utf-8-sig", newline="") as stream:
            rows = list(csv.DictReader(stream))
    # A time means nothing unless every notebook was run, and lost no points.
    assert len(rows) == STUDENTS
    assert all(row["score"] and "0" not in row.values() for row in rows), rows
    print_table(
        f"Coursework: {source.stem}",
        ["Work", "Seconds", "Target"],
        [
            ["Assign the chapter", f"{assigning:.0f}", ""],
            [f"Mark {STUDENTS} submissions in the sandbox, two at once", f"{marking:.0f}", "180"],
            ["Mark again with nothing new", f"{again:.0f}", ""],
        ],
    )


if __name__ == "__main__":
    report(*sys.argv[1:])
