"""Run the readers' notebooks as readers do: with the changes that they invite, and on other data.

It also measures each figure's smallest text as a phone shows it.
"""

import contextlib
import io
import re
import sys
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

import exactbayes as eb
from audits.arguments import chapters_parser
from audits.run_chapter import run_cell
from exactbayes_tools.publishing.execution import read_page
from exactbayes_tools.publishing.notebook import is_for_readers

PHONE_PIXELS = 358
SMALLEST_PIXELS = 9
_INVITATION = re.compile(r"[Cc]hange\s+`([^`]+)`\s+to\s+`([^`]+)`")
_IDENTIFIER = re.compile(r"(?i)subject|family|litter|year|sire|dam|trial|study|.*_?id")
_load = eb.load


def invitations(chapter: Path) -> list[tuple[str, str]]:
    """List each "change `this` to `that`" of a chapter's text."""
    return _INVITATION.findall(chapter.read_text(encoding="utf-8"))


def readers_code(chapter: Path, changes: Iterable[tuple[str, str]] = ()) -> list[str]:
    """Return the code cells of the reader's notebook, edited."""
    cells = read_page(chapter).cells
    sources = [cell.source for cell in cells if cell.cell_type == "code" and is_for_readers(cell)]
    for old, new in changes:
        if (count := sum(source.count(old) for source in sources)) != 1:
            raise ValueError(f"The reader is told to change `{old}`, which is in {count} places.")
        sources = [source.replace(old, new) for source in sources]
    return sources


def perturbed(name: str) -> pd.DataFrame:
    """Load a data set with noise in its measurements. Equal values stay equal, so designs hold."""
    data = _load(name)
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for heading, column in data.select_dtypes("number").items():
        values = column.dropna().unique()
        few = len(values) <= min(10, len(column) // 3)
        if not few and not _IDENTIFIER.fullmatch(str(heading)):
            noisy = values + rng.normal(0, 0.25 * values.std(), len(values))
            noisy = np.clip(noisy, values.min(), values.max()).astype(values.dtype)
            data[heading] = column.map(dict(zip(values, noisy, strict=True)))
    return data


def smallest_text(figure: Figure) -> float:
    """Return the size in pixels of a figure's smallest text, when the figure fills a phone."""
    sizes = [text.get_fontsize() for text in figure.findobj(Text) if text.get_text()]
    return min(map(float, sizes), default=99) / 72 * PHONE_PIXELS / figure.get_figwidth()


def run(sources: Iterable[str]) -> None:
    """Run cells in order, and show each one's value. A warning or illegible figure is an error."""
    names: dict[str, Any] = {"__name__": "__main__", "display": repr}
    plt.switch_backend("Agg")
    with plt.rc_context(), warnings.catch_warnings(action="error", category=RuntimeWarning):
        for source in sources:
            try:
                repr(run_cell(source, names))
                for number in plt.get_fignums():
                    if (pixels := smallest_text(plt.figure(number))) < SMALLEST_PIXELS:
                        raise ValueError(f"On a phone this has text of {pixels:.1f} px:\n{source}")
            finally:
                plt.close("all")


def run_on_other_data(chapter: Path) -> None:
    with mock.patch.object(eb, "load", perturbed):
        run(readers_code(chapter))


def main() -> None:
    parser = chapters_parser(__doc__)
    parser.add_argument("--show", action="store_true", help="let the cells print")
    options = parser.parse_args()
    for chapter in options.chapters:
        with contextlib.redirect_stdout(sys.stdout if options.show else io.StringIO()):
            for change in invitations(chapter):
                print(f"\n=== `{change[0]}` to `{change[1]}`")
                run(readers_code(chapter, [change]))
            print("\n=== other data")
            run_on_other_data(chapter)
        print(f"{chapter.stem}: runs with each of its changes, and on other data", flush=True)


if __name__ == "__main__":
    main()
