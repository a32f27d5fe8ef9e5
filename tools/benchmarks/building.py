"""The time to build the book from clean, and again after an edit."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, run
from sys import executable

from timing import print_table

from exactbayes._inputs.locations import BOOK
from exactbayes_tools.publishing.pages import chapter_paths


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(
            BOOK, folder, ignore=shutil.ignore_patterns(".*", "_build"), dirs_exist_ok=True
        )

        def seconds() -> float:
            # Run from the copy's own library, which builds the chapters beside it.
            own_code = os.pathsep.join(str(Path(folder, part)) for part in ("lib", "tools"))
            environment = os.environ | {"PYTHONPATH": own_code}
            command = [executable, "-m", "exactbayes_tools.commands.cli", "build"]
            start = time.perf_counter()
            run(command, cwd=folder, env=environment, check=True, stdout=DEVNULL)
            return time.perf_counter() - start

        clean = seconds()
        edits = {}
        for chapter in chapter_paths(Path(folder, "chapters")):
            chapter.write_text(
                chapter.read_text(encoding="utf-8") + "\nAn edit.\n", encoding="utf-8"
            )
            edits[chapter.stem] = seconds()
    slowest = max(edits, key=edits.__getitem__)
    rows = [
        ("From clean", clean, 120),
        (f"After editing {slowest}, the slowest", edits[slowest], 20),
    ]
    print_table("Building the book", ["Build", "Seconds", "Target"], rows)
