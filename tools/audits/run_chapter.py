"""Run a chapter's cells, numbers and checks in this process, which is quicker than a build."""

import ast
import contextlib
import io
import sys
import time
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from audits.arguments import chapters_parser
from exactbayes_tools.publishing.execution import EVAL, read_page
from exactbayes_tools.publishing.notebook import is_for_readers


def run_cell(source: str, names: dict[str, Any]) -> Any:
    """Run a cell, and return the value that a notebook would show."""
    tree = ast.parse(source)
    is_quiet = source.rstrip().endswith(";")
    is_shown = tree.body and isinstance(tree.body[-1], ast.Expr) and not is_quiet
    last = tree.body.pop() if is_shown else None
    try:
        exec(compile(tree, "<cell>", "exec"), names)
        return eval(compile(ast.Expression(last.value), "<cell>", "eval"), names) if last else None
    except Exception as error:
        error.add_note(f"In the cell:\n{source}")
        raise


def run(chapter: Path, figures: Path | None) -> None:
    """Print the page as a reader meets it, with its numbers and outputs."""
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    for cell in read_page(chapter).cells:
        if cell.cell_type != "code":
            print(EVAL.sub(lambda match: str(eval(match[1], names)), cell.source), end="\n\n")
            continue
        figure = cell.metadata.get("mystnb", {}).get("figure")
        if is_for_readers(cell):
            print(
                f"[{figure['name']}: {figure['caption']}]" if figure else f"```\n{cell.source}\n```"
            )
        value = run_cell(cell.source, names)
        if value is not None and is_for_readers(cell) and not figure:
            print(repr(value))
        if figures and figure and plt.get_fignums():
            plt.savefig(figures / f"{figure['name']}.png", dpi=110)
        plt.close("all")


def main() -> None:
    parser = chapters_parser(__doc__)
    parser.add_argument("--show", action="store_true", help="print the text and the outputs")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="save the figures there")
    options = parser.parse_args()
    plt.switch_backend("Agg")
    for chapter in options.chapters:
        start = time.process_time()
        with contextlib.redirect_stdout(sys.stdout if options.show else io.StringIO()):
            run(chapter, options.figures)
        print(f"{chapter.stem}: ran in {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main()
