"""Every change to the insides of MyST-NB, Pybtex, Sphinx and sphinx-exercise.

No setting does any of them. Read this file before raising a version's cap in pyproject.toml.
"""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import myst_nb.core.execute
import nbformat
import pybtex.plugin
import sphinx.builders
from docutils import nodes
from jupyter_client import KernelManager
from myst_nb.core import render
from myst_nb.core.execute import inline
from myst_nb.sphinx_ import HideInputCells
from nbformat import NotebookNode
from nbformat.v4 import new_notebook
from sphinx.application import Sphinx
from sphinx.errors import SphinxError

from exactbayes_tools.publishing import kernel


class CellError(SphinxError, ValueError):
    """Names the page, and shows the cell and its traceback."""

    category = "A cell failed"


class _KernelClient(inline.ModifiedNotebookClient):
    """Starts the book's own kernel, in the temporary folder where the page runs."""

    def create_kernel_manager(self) -> KernelManager:
        self.shutdown_kernel = "immediate"
        # MyST-NB's own merging breaks a line wherever the kernel happened to flush.
        self.coalesce_streams = True
        self.km = kernel.manager(Path(self.resources["metadata"]["path"]))
        return self.km

    def start_new_kernel(self) -> None:
        super().start_new_kernel(env=kernel.environment(Path(self.resources["metadata"]["path"])))


class PageClient(inline.NotebookClientInline):
    """Says why a cell failed, and also runs the hidden cells after a page's last visible one."""

    def code_cell_outputs(self, cell_index: int) -> tuple[int | None, list[NotebookNode]]:
        try:
            return super().code_cell_outputs(cell_index)
        except inline.ExecutionError as error:
            raise CellError(f"{error}\n{error.__cause__}") from None

    def __exit__(self, failure: type[BaseException] | None, *details: Any) -> None:
        try:
            if failure is None:
                self.code_cell_outputs(len(self.notebook.cells) - 1)
        finally:
            super().__exit__(failure, *details)


myst_nb.core.execute.NotebookClientInline = PageClient
inline.ModifiedNotebookClient = _KernelClient
# Pybtex would read every installed package's list of plugins for each style that it makes.
pybtex.plugin._load_entry_point = cache(pybtex.plugin._load_entry_point)


def _mend_bibliography(
    app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any
) -> None:
    """Docutils gives the entries a deprecated role, which leaves their list empty."""
    if "body" in context:
        context["body"] = context["body"].replace('role="doc-biblioentry"', 'role="listitem"')


def _load_before_forking(app: Sphinx, *_: Any) -> None:
    """Fill the caches that each page's process would otherwise fill for itself."""
    nbformat.validate(new_notebook())
    render.load_renderer(app.config.nb_render_plugin)
    render.load_mime_renders()


def _cut_loose(app: Sphinx, doctree: nodes.document) -> None:
    """Sphinx pickles its environment after each page, and with it all that a node points to."""
    # The list of exercises needs only their titles, and would hold every page read so far.
    for entry in getattr(app.env, "sphinx_exercise_registry", {}).values():
        if entry["docname"] == app.env.docname:
            title = entry["node"][0].deepcopy()
            for part in title.findall():
                part.document = None
            entry["node"] = entry["node"].copy()
            entry["node"].append(title)
    # What autodoc writes belongs to a document of its own, which holds the environment.
    for part in doctree.findall(include_self=False):
        part.document = doctree


def _write_without_waste(app: Sphinx, builder: Any) -> None:
    # Sphinx would unpickle a whole page for each reference to one of its figures or exercises.
    # Only those look-ups may share a copy, since a page is changed as it is written.
    remembering = SimpleNamespace(**vars(app.env), get_doctree=cache(app.env.get_doctree))
    labels: Any = app.env.get_domain("std")
    resolve = labels._resolve_numref_xref
    labels._resolve_numref_xref = lambda _, *reference: resolve(remembering, *reference)
    # search.py has its own index.
    builder.load_indexer = builder.index_page = builder.dump_search_index = lambda *_: None


def patch_sphinx(app: Sphinx) -> None:
    """Let pages be read side by side and written quickly, and mend their markup."""

    def length(page: str) -> int:
        return Path(app.env.doc2path(page)).stat().st_size

    # Sphinx would give one core the first ten chapters. Each core takes one page at a time, from
    # the end of the list, so with the longest last they finish together.
    sphinx.builders.make_chunks = lambda pages, *_: [[page] for page in sorted(pages, key=length)]
    # Neither keeps state while pages are read, but neither declares itself safe.
    for name in ("sphinx_multitoc_numbering", "sphinx-mathjax-offline"):
        app.setup_extension(name)
        app.extensions[name].parallel_read_safe = True
    # folds.py folds the cells, as it does everything else.
    app.registry.post_transforms.remove(HideInputCells)
    app.connect("env-before-read-docs", _load_before_forking)
    app.connect("doctree-read", _cut_loose, priority=900)
    app.connect("write-started", _write_without_waste)
    app.connect("html-page-context", _mend_bibliography)
