"""The files in a learning platform's export, however they are named and nested."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.limits import MB, Limits

# What operating systems and Jupyter leave beside a student's work.
_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", ".git"}
_UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Upload:
    """One file. Its name is only ever shown, and never used as a path."""

    name: str
    content: bytes = b""
    problem: str = ""


class _Oversized(Exception):
    pass


@dataclass
class _Allowance:
    """What is left for one student's archive and all the archives inside it."""

    size: int
    files: int


def read_uploads(export: Path, limits: Limits, skip: Path) -> Iterator[Upload]:
    """Yield each file in a folder, a zip or a single notebook, outside the folder ``skip``."""
    if export.is_dir():
        yield from _from_folder(export, "", limits, skip.resolve())
    elif not export.exists():
        raise CourseError(f"There is no folder or zip file {export}.")
    elif export.suffix.lower() == ".zip" or zipfile.is_zipfile(export):
        try:
            archive = zipfile.ZipFile(export)
        except _UNREADABLE:
            raise CourseError(f"{export} is a damaged zip file. Download it again.") from None
        with archive:
            yield from _from_archive(archive, "", limits, 0, None)
    else:
        yield from _from_path(export.resolve(), export.name, limits)


def _is_litter(name: str) -> bool:
    return any(part in _LITTER or part.startswith("._") for part in PurePosixPath(name).parts)


def _from_folder(folder: Path, prefix: str, limits: Limits, skip: Path) -> Iterator[Upload]:
    for path in sorted(folder.iterdir()):
        name = prefix + path.name
        if _is_litter(name):
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            yield Upload(name, problem="not a notebook: a link or a special file")
        elif not os.access(path, os.R_OK):
            yield Upload(name, problem="unreadable file: permission denied")
        elif path.is_file():
            yield from _from_path(path, name, limits)
        elif path.resolve() != skip:
            yield from _from_folder(path, name + "/", limits, skip)


def _from_path(path: Path, name: str, limits: Limits) -> list[Upload]:
    with path.open("rb") as stream:
        return _from_content(_read(stream, limits), name, limits, 0, None)


def _read(stream: IO[bytes], limits: Limits) -> bytes:
    """Read only enough to know that a file is too large, whatever size it claims."""
    return stream.read(max(limits.archive_mb, limits.file_mb) * MB + 1)


def _from_archive(
    archive: zipfile.ZipFile, prefix: str, limits: Limits, depth: int, remaining: _Allowance | None
) -> Iterator[Upload]:
    for member in archive.infolist():
        name = prefix + member.filename.replace("\\", "/")
        if name.endswith("/") or _is_litter(name):
            continue
        content = b""
        problem = ""
        if member.flag_bits & 1:
            problem = "unreadable archive: it has a password"
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python unpacks the other methods without bound.
            problem = "unreadable archive: an unusual method of compression"
        else:
            try:
                with archive.open(member) as stream:
                    content = _read(stream, limits)
            except _UNREADABLE:
                problem = "unreadable archive: it is damaged"
        if remaining:
            remaining.size = remaining.size - len(content)
            remaining.files = remaining.files - 1
            if remaining.size < 0 or remaining.files < 0:
                raise _Oversized
        if problem:
            yield Upload(name, problem=problem)
        else:
            yield from _from_content(content, name, limits, depth, remaining)


def _from_content(
    content: bytes, name: str, limits: Limits, depth: int, remaining: _Allowance | None
) -> list[Upload]:
    named_zip = name.lower().endswith(".zip")
    # Word and Excel files are zips too, so a zip by another name must hold a notebook.
    if not (named_zip or (content.startswith(b"PK\3\4") and b".ipynb" in content)):
        if len(content) > limits.file_mb * MB:
            return [Upload(name, problem=f"oversized file (over {limits.file_mb} MB)")]
        return [Upload(name, content)]
    try:
        if depth >= limits.archive_depth or len(content) > limits.archive_mb * MB:
            raise _Oversized
        allowance = remaining or _Allowance(limits.archive_mb * MB, limits.archive_files)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            found = list(_from_archive(archive, name + "/", limits, depth + 1, allowance))
        return found or [Upload(name, problem="not a notebook: an empty archive")]
    except _UNREADABLE:
        return [Upload(name, problem="unreadable archive: it is damaged")]
    except _Oversized:
        if remaining:
            raise
        bounds = f"{limits.archive_mb} MB, {limits.archive_files} files"
        problem = f"oversized archive (over {bounds} or {limits.archive_depth} zips deep)"
        return [Upload(name, problem=problem)]
