"""Rewrite a chapter's MyST prose as the Markdown that every notebook viewer shows."""

import re
import textwrap
from pathlib import Path

from pybtex.backends import markdown

from exactbayes_tools.publishing import citations
from exactbayes_tools.publishing.execution import Numbers
from exactbayes_tools.publishing.markup import ASIDES, Block, pieces
from exactbayes_tools.publishing.pages import Target, equation, notebook_paths, targets

# One pattern, so that nothing inside code or mathematics is taken for markup.
_INLINE = re.compile(
    r"\{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`"
    r"|(?P<ticks>`+)(?s:.+?)(?P=ticks)"
    r"|\\\$"
    r"|\$(?P<maths>[^$]+)\$"
    r"|\[(?P<text>(?:[^\[\]$]|\$[^$]+\$)*)\]\((?P<address>[^)\s]+)\)"
)


def anchor(label: str) -> str:
    """Mark the place to which links to a label lead."""
    return f'<a id="{label}"></a>'


def folded(title: str, body: str) -> str:
    """Hide Markdown behind a line that opens it."""
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _one_line(tex: str) -> str:
    """Join TeX's lines, or a quotation's ">" would land inside it."""
    return " ".join(tex.split())


class Prose:
    """Rewrites one page's prose, which must be given in order, and remembers what it cites.

    Links to other pages lead to ``site``, the published book, or without one to their notebooks.
    """

    def __init__(self, path: Path, numbers: Numbers, *, linked: bool, site: str = "") -> None:
        self.path = path
        self._targets = targets(path.parent)
        self._entries = citations.read_entries(path.parent)
        self._numbers = {expression: iter(values) for expression, values in numbers.items()}
        self._linkable = {page.stem for page in notebook_paths(path.parent)} if linked else set()
        self._site = site
        self._cited: set[str] = set()

    def rewrite(self, text: str) -> str:
        """Return plain Markdown, or raise ValueError for markup that has no plain form."""
        plain = []
        for source, block in pieces(text):
            if block is None or block.name == "heading":
                plain.append(self.inline(source))
            else:
                indent = source[: len(source) - len(source.lstrip(" "))]
                plain.append(f"\n{textwrap.indent(self._block(block), indent)}\n")
        return re.sub(r"\n{3,}", "\n\n", "\n".join(plain)).strip("\n")

    def inline(self, text: str) -> str:
        """Rewrite running text, such as a title or a caption."""
        return _INLINE.sub(self._replace, text)

    def target(self, label: str) -> Target:
        """Return what a label points at."""
        if label not in self._targets:
            raise self._unknown(f"a reference to {label!r}")
        return self._targets[label]

    def references(self) -> list[str]:
        """List the works cited so far."""
        entries = citations.Bibliography().format_entries([self._entries[k] for k in self._cited])
        # Parentheses and the like are safe as they are, and "\(" would open mathematics.
        lines = (entry.text.render(markdown.Backend()) for entry in entries)
        return [re.sub(r"\\([-().\[\]])", r"\1", line).replace("\n", " ") for line in lines]

    def _replace(self, match: re.Match[str]) -> str:
        if match["role"]:
            return self._role(match["role"], match["content"])
        if match["maths"]:
            return f"${_one_line(match['maths'])}$"
        if match["address"]:
            return self._link(self.inline(match["text"]), match["address"])
        return match[0]

    def _block(self, block: Block) -> str:
        match block.name:
            case "index":
                return ""
            case "label":
                return anchor(block.argument)
            case "display":
                tag = rf" \tag{{{self.target(block.argument).number}}}" if block.argument else ""
                return f"$${_one_line(block.body)}{tag}$$"
            case "embed":
                return f"$${_one_line(equation(block.argument.lstrip('#'), self.path.parent))}$$"
            case "dropdown":
                return folded(self.inline(block.argument), self.rewrite(block.body))
            case "admonition":
                title = self.inline(block.argument)
                body = block.body
            case name if name in ASIDES:
                title = name.capitalize()
                body = f"{block.argument}\n{block.body}"
            case name:
                raise self._unknown(f"the directive {{{name}}}")
        aside = f"**{title}**\n\n{self.rewrite(body)}"
        return "\n".join(f"> {line}".rstrip() for line in aside.splitlines())

    def _role(self, name: str, content: str) -> str:
        if name == "eval":
            return re.sub(r"([\\`*_<$])", r"\\\1", next(self._numbers[content]))
        if name in ("cite:p", "cite:t"):
            keys = [key.strip() for key in content.split(",")]
            self._cited.update(keys)
            return citations.cite([self._entries[k] for k in keys], in_brackets=name == "cite:p")
        if name in ("eq", "numref", "ref"):
            target = self.target(content)
            if target.kind in ("exercise", "section"):
                return self._link("", f"#{content}")
            # A notebook has no anchors for equations and figures, but the published pages do.
            if not self._site or target.page == self.path.stem:
                return target.name
            place = f"equation-{content}" if target.kind == "equation" else content
            return self._link(target.name, f"{target.page}.md#{place}")
        raise self._unknown(f"the role {{{name}}}")

    def _link(self, text: str, address: str) -> str:
        if re.match(r"\w+:", address):
            return f"[{text}]({address})"
        file, _, label = address.partition("#")
        page = Path(file).stem
        if not file:
            page = self.target(label).page
            text = text or self.target(label).name
        fragment = f"#{label}" if label else ""
        if self._site and page != self.path.stem:
            # Sphinx writes its anchors in lower case.
            return f"[{text}]({self._site}/chapters/{page}.html{fragment.lower()})"
        if page not in self._linkable:
            return text
        if page == self.path.stem:
            return f"[{text}]({fragment})"
        # JupyterLab finds no anchor in a notebook that it has yet to draw, but it finds a cell.
        return f"[{text}]({page}.ipynb{fragment.replace('#', '#cell-id=')})"

    def _unknown(self, markup: str) -> ValueError:
        return ValueError(
            f"{self.path.name} uses {markup}, which a notebook cannot show. "
            "Keep to the markup listed in docs/writing.md."
        )
