"""The {embed} directive, which prints a numbered formula again from its one source."""

from pathlib import Path

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from exactbayes_tools.publishing.pages import equation, targets


class EmbeddedFormula(SphinxDirective):
    """Takes `#label`, as the directive of the same name in Jupyter Book 2 does."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        label = self.arguments[0].lstrip("#")
        chapters = Path(self.env.srcdir, "chapters")
        try:
            tex = equation(label, chapters)
        except ValueError as error:
            raise self.error(str(error)) from None
        self.env.note_dependency(str(chapters / f"{targets(chapters)[label].page}.md"))
        node = nodes.math_block(
            tex, tex, docname=self.env.docname, number=None, label=None, nowrap=False
        )
        self.set_source_info(node)
        return [node]
