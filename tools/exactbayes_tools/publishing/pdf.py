"""Arrange the book for print: parts, solutions at the back, and nothing wider than the page."""

import re
from typing import Any

from bs4 import BeautifulSoup
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util.texescape import escape
from sphinx_exercise.nodes import exercise_enumerable_node, solution_node

from exactbayes_tools.publishing.pages import is_plotting_code, targets

# A table row of about this many characters fills the line.
_LINE = 85
# The margins of a cell, in characters.
_PADDING = 3
# How far the library's reference indents a description, or a field within one, in characters.
_INDENT = 8
# Code of up to this many lines is not split between pages.
_SHORT_CODE = 12


def _latex(text: str) -> nodes.raw:
    return nodes.raw("", f"\n{text}\n", format="latex")


def _tied(text: str) -> str:
    """Keep a word such as "Chapter" on one line with its number."""
    return re.sub(r" (?=\d|%s)", "\N{NO-BREAK SPACE}", text)


def _section(title: str, *children: nodes.Node) -> nodes.section:
    return nodes.section("", nodes.title(text=title), *children)


def tabular(html: str) -> str:
    """Typeset the HTML table of a DataFrame, shrunk to the line if need be."""
    lines, width = [], 0
    rows_to_skip: dict[int, int] = {}
    for row in BeautifulSoup(html, "html.parser").find_all("tr"):
        cells, column = [], 0
        for cell in row.find_all(["th", "td"]):
            while rows_to_skip.get(column):
                rows_to_skip[column] -= 1
                cells.append("")
                column += 1
            pieces = re.split(r"(\$[^$]+\$)", cell.get_text().strip())
            text = "".join(p if i % 2 else escape(p, "xelatex") for i, p in enumerate(pieces))
            text = re.sub(r"^\\sphinxhyphen\{\}(?=\d)", "−", text)
            span = int(str(cell.get("colspan", "1")))
            is_name = cell.name == "th" and (column == 0 or row.find_parent("tbody"))
            align = "c" if span > 1 else "l" if is_name else "r"
            cells.append(rf"\multicolumn{{{span}}}{{{align}}}{{{text}}}")
            rows_to_skip[column] = int(str(cell.get("rowspan", "1"))) - 1
            column += span
        width = max(width, column)
        ends_head = row.find_parent("thead") and not row.find_next_sibling("tr")
        lines.append(" & ".join(cells) + (r" \\ \midrule" if ends_head else r" \\"))
    return "\n".join([rf"\outputtable{{{width}}}{{", *lines, "}"])


def printed_output(html: str) -> str:
    """Typeset a cell's HTML output: any paragraphs, such as a result's heading, and any table."""
    parts = []
    for paragraph in BeautifulSoup(html, "html.parser").find_all("p"):
        lines = [escape(line, "xelatex") for line in paragraph.stripped_strings]
        parts.append(r"\outputtext{" + r"\newline ".join(lines) + "}")
    if "<table" in html:
        parts.append(tabular(html))
    return "\n".join(parts)


class Outputs(SphinxPostTransform):
    """Print a result as text and a table, and leave out the code that only draws a figure."""

    formats = ("latex",)
    # Before MyST-NB chooses among the forms of an output.
    default_priority = 3

    def run(self, **options: Any) -> None:
        for node in list(self.document.findall(nodes.container)):
            if node.get("nb_element") == "cell_code_output":
                node["classes"] = ["output"]
            if node.get("is_dropdown"):
                node[0] = nodes.paragraph("", "", nodes.strong("", "", *node[0].children))
                node.insert(1, _latex(r"\nopagebreak"))
            if is_plotting_code(node.get("cell_metadata", {})):
                node.pop(0)
            forms = {form.get("mime_type"): form for form in node.findall(nodes.container, False)}
            if node.get("nb_element") == "mime_bundle" and "image/png" not in forms:
                html = forms["text/html"].astext() if "text/html" in forms else ""
                if output := printed_output(html):
                    node.replace_self(_latex(output))


class Widths(SphinxPostTransform):
    """Fit equations, tables and figures to the line."""

    formats = ("latex",)
    default_priority = 800

    def run(self, **options: Any) -> None:
        for formula in list(self.document.findall(nodes.math_block)):
            body = " ".join(formula.astext().split())
            if formula.get("label"):
                label = f"equation:{formula['docname']}:{formula['label']}"
                formula.replace_self(_latex(rf"\numberedformula{{{label}}}{{{body}}}"))
            else:
                formula.replace_self(_latex(rf"\formula{{{body}}}"))
        for table in list(self.document.findall(nodes.table)):
            rows = [[_printed(cell) for cell in row] for row in table.findall(nodes.row)]
            columns = list(zip(*rows, strict=True))
            line = _LINE - _INDENT * _depth(table)
            if sum(max(map(len, column)) for column in columns) > line:
                shares = _shares(columns, line)
                spec = "".join(rf"P{{{share}}}{{{sum(shares)}}}" for share in shares)
                table.parent.insert(table.parent.index(table), addnodes.tabular_col_spec(spec=spec))
                table["classes"].append("longtable")
        for cell in self.document.findall(nodes.entry):
            # An empty paragraph would add a line to the row.
            if not any(paragraph.children for paragraph in cell.children):
                cell.clear()
        for image in self.document.findall(nodes.image):
            image.setdefault("scale", 85)


def _printed(cell: nodes.Node) -> str:
    return re.sub(r"\\[a-zA-Z]+|[{}^_]", "", cell.astext())


def _depth(node: nodes.Node) -> int:
    """Count the descriptions and fields that hold a node."""
    if node.parent is None:
        return 0
    return _depth(node.parent) + isinstance(node, addnodes.desc_content | nodes.field_body)


def _shares(columns: list[tuple[str, ...]], line: int) -> list[int]:
    """Give each column room for its longest word, and divide the rest by how much it holds."""
    words = [max(map(len, " ".join(column).split()), default=0) + _PADDING for column in columns]
    lengths = [sum(map(len, column)) for column in columns]
    spare = max(line - sum(words), 0) / sum(lengths)
    return [round(word + spare * length) for word, length in zip(words, lengths, strict=True)]


class Boxes(SphinxPostTransform):
    """Keep each box, and each short piece of code, on one page."""

    formats = ("latex",)
    default_priority = 810

    def run(self, **options: Any) -> None:
        for node in list(filter(_is_unbroken, self.document.findall(nodes.Element))):
            kind = next(iter(node["classes"]), "")
            start = _latex(rf"\begin{{unbroken}}{{{kind}}}")
            node.parent.replace(node, [start, node, _latex(r"\end{unbroken}")])


def _is_unbroken(node: nodes.Node) -> bool:
    if isinstance(node, nodes.literal_block):
        return len(node.astext().splitlines()) <= _SHORT_CODE
    return isinstance(node, nodes.admonition | nodes.note | nodes.warning | addnodes.seealso)


class References(SphinxPostTransform):
    """Keep the bibliography in its place, unnumbered, and let other chapters cite an exercise."""

    formats = ("latex",)
    # After references are resolved, and before Sphinx gathers the citations at the end.
    default_priority = 600

    def run(self, **options: Any) -> None:
        for citation in list(self.document.findall(nodes.citation)):
            anchors = [
                rf"\hypertarget{{cite.{citation['docname']}:{i}}}{{}}" for i in citation["ids"]
            ]
            opening = nodes.raw("", r"\work " + "".join(anchors), format="latex")
            citation.parent.replace(
                citation, nodes.paragraph("", "", opening, *citation[1].children)
            )

        exercises = set()
        for exercise in list(self.document.findall(exercise_enumerable_node)):
            page, label = exercise["docname"], exercise["label"]
            exercises.add(f"%{page}#{label}")
            # Without the box, since boxed code cannot break cleanly across pages.
            heading = nodes.rubric("", "", *exercise[0].children)
            start = [heading, _latex(rf"\exercise{{{page}}}{{{label}}}")]
            exercise.parent.replace(exercise, [*start, *exercise[-1].children])
        # LaTeX does not count exercises, so it must be given the number that Sphinx worked out.
        for link in list(self.document.findall(addnodes.number_reference)):
            if link.get("refuri") in exercises:
                link.replace_self(nodes.reference("", link.astext(), refuri=link["refuri"]))
            else:
                link["title"] = _tied(link["title"])
        for reference in self.document.findall(nodes.reference):
            for text in list(reference.findall(nodes.Text)):
                text.parent.replace(text, nodes.Text(_tied(text)))


class Structure(SphinxPostTransform):
    """Put the front page, the parts, the appendices and the solutions in order."""

    formats = ("latex",)
    default_priority = 700

    def run(self, **options: Any) -> None:
        front = next(self.document.findall(nodes.section))
        contents = [c for c in front.findall(nodes.compound) if "toctree-wrapper" in c["classes"]]
        for part in contents:
            part.parent.remove(part)
        book = _section(self.config.project, _latex(r"\unnumbered"))
        front.replace_self(book)
        book += [front, _latex(r"\numbered")]
        for tree, part in zip(self.config.external_site_map.root.subtrees, contents, strict=True):
            if tree.numbered:
                caption = re.sub(r"^[IVX]+\. ", "", tree.caption)
                book += _latex(rf"\part{{{escape(caption, 'xelatex')}}}")
            else:
                book += _latex(r"\appendices")
            book += part.children
        for section in list(book.findall(nodes.section)):
            # So that an examination can be handed out without its answers.
            if section[0].astext() == "Mark scheme":
                section.parent.insert(section.parent.index(section), _latex(r"\clearpage"))
        if solutions := [self._solutions(page) for page in self._pages_with_solutions()]:
            book += [_latex(r"\appendices"), _section("Solutions to the exercises", *solutions)]

    def _pages_with_solutions(self) -> list[addnodes.start_of_file]:
        pages = self.document.findall(addnodes.start_of_file)
        return [page for page in pages if page.next_node(solution_node)]

    def _solutions(self, page: addnodes.start_of_file) -> addnodes.start_of_file:
        """Take a chapter's solutions out of it, leaving a page number after each exercise."""
        section = _section(self.env.titles[page["docname"]].astext())
        exercises = targets(self.env.srcdir / "chapters")
        for solution in list(page.findall(solution_node)):
            label = solution["target_label"]
            solution.parent.replace(solution, _latex(rf"\solutionison{{{label}}}"))
            section += _latex(rf"\solution{{{label}}}{{{exercises[label].number}}}")
            section += solution[-1].children
        # Labels carry the name of the file that they stand in.
        return addnodes.start_of_file("", section, docname=page["docname"])


def setup(app: Sphinx) -> dict[str, Any]:
    """Add the transforms, which only the LaTeX builder runs."""
    for transform in (Outputs, References, Structure, Widths, Boxes):
        app.add_post_transform(transform)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
