"""A course folder: where each thing is kept, and how it is written safely."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.assignment import Assignment, read_assignment

FORMAT = 3


def write(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that an interruption leaves the old one or the new."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    with draft.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


def write_json(path: Path, data: Any) -> None:
    """Write JSON that a person can read."""
    write(path, json.dumps(data, indent=1).encode())


def read_json(path: Path) -> Any:
    """Read one of the course's own files."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise CourseError(f"{path} is damaged. Restore it from a copy of the course.") from None


class Course:
    """The paths in a course folder, and the names of its assignments."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest = root / "course.json"
        self.records = root / "records"
        self.feedback = root / "feedback"
        self.written = root / "written-answers.html"
        self.sheets = (root / "marks.csv", root / "marks.xlsx")
        self.gradebooks = root / "gradebook"
        self.absent = root / "not-handed-in.csv"
        self.digests = self.records / "digests.json"
        self.class_list = self.records / "class-list.json"

    def trial(self, name: str) -> Path:
        """Return the place of what running an assignment's model answer gave."""
        return self.records / f"model-{name}.json"

    def gradebook(self, name: str) -> Path:
        """Return the place of an assignment's scores, for a platform to import."""
        return self.gradebooks / f"{name}.csv"

    def source(self, name: str) -> Path:
        """Return the place of an assignment's model answer."""
        return self.root / "source" / name / f"{name}.ipynb"

    def release(self, name: str) -> Path:
        """Return the place of the notebook that the students get."""
        return self.root / "release" / name / f"{name}.ipynb"

    def _read_manifest(self) -> dict[str, Any]:
        if not self.manifest.exists():
            return {"format": FORMAT, "assignments": []}
        manifest = read_json(self.manifest)
        if not isinstance(manifest, dict) or manifest.get("format") not in range(1, FORMAT + 1):
            raise CourseError(
                f"{self.manifest} is not in a format that this version reads (1 to {FORMAT}). "
                "Use the version of exactbayes that made the course."
            )
        return manifest

    def format(self) -> int:
        """Return the number of the format that the course is kept in."""
        return self._read_manifest()["format"]

    def set_format(self, number: int) -> None:
        """Record that the course has been brought up to a format."""
        write_json(self.manifest, self._read_manifest() | {"format": number})

    def names(self) -> list[str]:
        """List the assignments, having checked that this version can read the course."""
        return self._read_manifest()["assignments"]

    def register(self, name: str) -> None:
        """Add an assignment to the list."""
        write_json(
            self.manifest, self._read_manifest() | {"assignments": sorted({*self.names(), name})}
        )

    def assignments(self) -> dict[str, Assignment]:
        """Read every assignment."""
        return {
            name: read_assignment(self.source(name), self.release(name)) for name in self.names()
        }

    def back_up(self, path: Path) -> None:
        """Keep a copy of a file in ``backups``, unless it is there already."""
        content = path.read_bytes()
        folder = self.root / "backups" / path.relative_to(self.root).parent
        ending = f"{hashlib.sha256(content).hexdigest()[:8]}-{path.name}"
        if not any(folder.glob(f"*-{ending}")):
            write(folder / f"{datetime.now():%Y%m%d-%H%M%S}-{ending}", content)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other commands out. SQLite's lock is portable, and ends with its process."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            holder = sqlite3.connect(self.root / ".lock", timeout=0)
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise CourseError(
                f"{self.root} is in use by another command, or is read-only ({error})."
            ) from None
        with closing(holder):
            yield
