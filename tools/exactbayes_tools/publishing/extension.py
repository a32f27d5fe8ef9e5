"""The Sphinx extension that every route to the book goes through."""

import os
from typing import Any

import pybtex.plugin
import sphinxcontrib.bibtex.plugin
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from exactbayes_tools.publishing import addresses, citations, search, weight
from exactbayes_tools.publishing.computed_numbers import ComputedNumber
from exactbayes_tools.publishing.decks.files import ListOfDecks, pack_decks
from exactbayes_tools.publishing.displays import write_display
from exactbayes_tools.publishing.embed import EmbeddedFormula
from exactbayes_tools.publishing.exercise_numbers import number_exercises
from exactbayes_tools.publishing.folds import Dropdown, fold_page
from exactbayes_tools.publishing.freshness import keep_fresh
from exactbayes_tools.publishing.launch import offer_notebook
from exactbayes_tools.publishing.patches import patch_sphinx
from exactbayes_tools.publishing.prerequisites import BuildsOn


def _list_the_index(app: Sphinx, doctree: nodes.document) -> None:
    """End the menu with the index, which _toc.yml cannot name because it has no source."""
    if app.env.docname == app.config.root_doc:
        *_, last_part = doctree.findall(addnodes.toctree)
        last_part["entries"].append(("Index", "genindex"))


def setup(app: Sphinx) -> dict[str, Any]:
    """Make warnings fatal, let nothing go stale, and add the book's own roles and buttons."""
    app.warningiserror = True
    app.keep_going = False
    # Docutils would otherwise read the user's own settings.
    os.environ["DOCUTILSCONFIG"] = ""
    # The kernels inherit this, by which `run_checks` finds the chapters that are being built.
    os.environ["EXACTBAYES_CHAPTERS"] = str(app.srcdir / "chapters")
    patch_sphinx(app)
    keep_fresh(app)
    number_exercises(app)

    app.add_role("eval", ComputedNumber(), override=True)
    app.add_role("builds-on", BuildsOn())
    app.add_directive("embed", EmbeddedFormula)
    app.add_directive("decks", ListOfDecks)
    app.add_directive("dropdown", Dropdown)
    app.add_node(nodes.math_block, override=True, html=(write_display, None))
    pybtex.plugin.register_plugin("pybtex.style.formatting", "exactbayes", citations.Bibliography)
    sphinxcontrib.bibtex.plugin.register_plugin(
        "sphinxcontrib.bibtex.style.referencing", "exactbayes", citations.Citation
    )

    app.add_config_value("exactbayes_repository", addresses.repository(app.srcdir), "html")
    app.add_config_value("exactbayes_site", addresses.published(), "html")
    _connect_pages(app)
    return {"parallel_read_safe": True, "parallel_write_safe": True}


def _connect_pages(app: Sphinx) -> None:
    """Say what is done to the HTML pages, in the order in which it happens."""
    # Sphinx collects the tables of contents at priority 500.
    app.connect("doctree-read", _list_the_index, priority=400)
    app.connect("doctree-resolved", search.collect)
    # The search reads a page before it is folded.
    app.connect("doctree-resolved", fold_page, priority=600)
    # The theme starts its list of buttons at priority 500, and adds the download button at 501.
    app.setup_extension("sphinx_book_theme")
    app.connect("html-page-context", offer_notebook, priority=500)
    # Sphinx adds MathJax at priority 500.
    app.connect("html-page-context", weight.lighten, priority=600)
    app.connect("build-finished", search.write_passages)
    app.connect("build-finished", pack_decks)
    app.connect("build-finished", weight.write_icons)
