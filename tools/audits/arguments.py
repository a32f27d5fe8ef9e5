"""The command line of an audit that takes chapters."""

import argparse
from pathlib import Path

from exactbayes_tools.coursework import CourseError
from exactbayes_tools.coursework.choice import choose_chapter
from exactbayes_tools.publishing.pages import chapter_paths


def chapters_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser whose ``chapters`` are the paths of those named, or else of all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "chapters",
        nargs="*",
        type=_chapter,
        default=chapter_paths(),
        metavar="CHAPTER",
        help="a number or a name (default: all)",
    )
    return parser


def _chapter(wanted: str) -> Path:
    paths = {path.stem: path for path in chapter_paths()}
    try:
        return paths[choose_chapter(wanted, list(paths))]
    except CourseError as error:
        raise argparse.ArgumentTypeError(error) from None
