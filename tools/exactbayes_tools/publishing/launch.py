"""The ways to use a page: its notebook to download, its Binder button and its slides."""

from html import escape
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

from exactbayes_tools.publishing.addresses import Addresses, launch_url
from exactbayes_tools.publishing.decks.files import write_deck
from exactbayes_tools.publishing.execution import Numbers
from exactbayes_tools.publishing.notebook import reader_notebook
from exactbayes_tools.publishing.pages import chapter_number, notebook_paths

_BINDER_BUTTON = {
    "type": "link",
    "text": "Binder",
    "icon": "fas fa-rocket",
    "tooltip": "Run this page in Binder",
    "label": "launch-binder",
}


def offer_notebook(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    """Write a page's notebook and a chapter's deck, and link to them from the page's top."""
    path = Path(app.env.doc2path(page))
    if doctree is None or path not in notebook_paths(path.parent):
        return
    if not app.env.metadata[page].get("kernelspec"):
        return
    # MyST-NB left the cells here, with their outputs, when it read the page.
    cells = nbformat.read(app.outdir.parent / "jupyter_execute" / f"{page}.ipynb", as_version=4)
    download = app.outdir / "_sources" / f"{page}.ipynb"
    download.parent.mkdir(parents=True, exist_ok=True)
    addresses = Addresses(app.config.exactbayes_repository, app.config.exactbayes_site)
    numbers: Numbers = doctree.get("numbers", {})
    executed = (cells, numbers)
    nbformat.write(reader_notebook(path, executed, addresses), download)
    context["ipynb_source"] = f"{page}.ipynb"

    address = escape(context["pathto"](f"_sources/{page}.ipynb", resource=True))
    ways = f'<a href="{address}" download>download its notebook</a> for JupyterLab or Colab'
    if addresses.repository:
        binder = launch_url(addresses.repository, path.stem)
        ways = f'<a href="{escape(binder)}">open it in Binder</a>, or {ways}'
        context["header_buttons"].append(_BINDER_BUTTON | {"url": binder})
    if chapter_number(path):
        write_deck(path, executed, app.outdir / "slides")
        deck = escape(context["pathto"](f"slides/{path.stem}.html", resource=True))
        ways += f'. To teach it, open <a href="{deck}">its slides</a>'
    note = f'<p class="run-this-page">To run this page, {ways}.</p>'
    context["body"] = context["body"].replace("</h1>", f"</h1>\n{note}", 1)
