"""Run a chapter in a fresh kernel, and collect the numbers that its prose quotes."""

import logging
import re
from collections import defaultdict
from pathlib import Path

from jupytext.myst import myst_to_notebook
from myst_nb.core.config import NbParserConfig
from nbformat import NotebookNode

from exactbayes_tools.publishing.patches import PageClient

EVAL = re.compile(r"\{eval\}`([^`]+)`")

# For each expression in the prose, its value at each place where it stands.
Numbers = dict[str, list[str]]


def read_page(path: Path) -> NotebookNode:
    """Split a page into cells."""
    return myst_to_notebook(path.read_text(encoding="utf-8"))


def evaluate(client: PageClient, expression: str) -> str:
    """Return an expression's value in the running kernel, with true minus signs."""
    # IPython keeps bare expressions silent after a cell that ends in a semicolon.
    outputs = client.eval_variable(f"display({{'text/plain': str({expression})}}, raw=True)")
    for output in outputs:
        if output.output_type == "error":
            raise ValueError(f"{{eval}}`{expression}` raised {output.ename}: {output.evalue}")
        if output.output_type == "stream":
            raise ValueError(f"{{eval}}`{expression}` printed {output.text}")
    return re.sub(r"(?<![\w)])-(?=\.?\d)", "−", outputs[-1].data["text/plain"])


def execute(path: Path) -> tuple[NotebookNode, Numbers]:
    """Run a page without the book's checks, and return its cells, with outputs, and its numbers."""
    notebook = read_page(path)
    notebook.cells = [c for c in notebook.cells if "check" not in c.metadata.get("tags", [])]
    numbers = defaultdict(list)
    config = NbParserConfig(
        eval_name_regex=".+",
        execution_in_temp=True,
        execution_raise_on_error=True,
        execution_timeout=300,
    )
    with PageClient(notebook, path, config, logging.getLogger(__name__)) as client:
        for index, cell in enumerate(notebook.cells):
            if cell.cell_type == "code":
                client.code_cell_outputs(index)
            else:
                for expression in EVAL.findall(cell.source):
                    numbers[expression].append(evaluate(client, expression))
    return notebook, dict(numbers)
