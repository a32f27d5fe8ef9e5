"""The {eval} role, which puts a computed number in the prose."""

from docutils import nodes
from sphinx.errors import SphinxError
from sphinx.util.docutils import SphinxRole

from exactbayes_tools.publishing.execution import evaluate


class ComputedNumber(SphinxRole):
    """Asks the page's kernel for a value, and keeps it in the document for the page's notebook."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        document = self.inliner.document
        if "nb_renderer" not in document:
            raise SphinxError(f"{self.get_location()}: {{eval}} needs a page with a kernel.")
        try:
            value = evaluate(document["nb_renderer"].renderer.nb_client, self.text)
        except ValueError as error:
            raise SphinxError(f"{self.get_location()}: {error}") from None
        document.attributes.setdefault("numbers", {}).setdefault(self.text, []).append(value)
        return [nodes.Text(value)], []
