"""A page's directives, displayed formulas, labels and headings, as myst-parser finds them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

from docutils.parsers.rst import Directive
from markdown_it.renderer import RendererHTML
from myst_parser.config.main import MdParserConfig
from myst_parser.parsers.directives import parse_directive_text
from myst_parser.parsers.mdit import create_md_parser

ASIDES = {"admonition", "note", "warning"}
_PARSER = create_md_parser(
    MdParserConfig(enable_extensions={"colon_fence", "dollarmath"}, disable_syntax=["inline"]),
    RendererHTML,
)


@dataclass(frozen=True)
class Block:
    """A directive of some name, or a "display", "label" or "heading", on lines start:end.

    The argument of a display or a label is the label, and that of a heading its text.
    """

    name: str
    start: int
    end: int
    argument: str
    body: str = ""
    options: dict[str, Any] = field(default_factory=dict)


class _AnyDirective(Directive):
    option_spec = {"any": str}  # noqa: RUF012
    optional_arguments = 1
    has_content = True


@cache
def blocks(text: str) -> tuple[Block, ...]:
    """List the blocks of a text, without those inside a directive."""
    found = []
    tokens = _PARSER.parse(text + "\n")
    for token, following in pairwise([*tokens, None]):
        if token is None or token.map is None:
            continue
        start, end = token.map
        if token.type in ("fence", "colon_fence") and token.info.startswith("{"):
            name, _, argument = token.info[1:].partition("}")
            parts = parse_directive_text(_AnyDirective, "", token.content, validate_options=False)
            body = "\n".join(parts.body)
            found.append(Block(name, start, end, argument.strip(), body, parts.options))
        elif token.type in ("math_block", "math_block_label"):
            found.append(Block("display", start, end, token.info, token.content.strip()))
        elif token.type == "myst_target":
            found.append(Block("label", start, end, token.content))
        elif token.type == "heading_open" and following:
            found.append(Block("heading", start, end, following.content))
    return tuple(found)


def nested_blocks(text: str) -> Iterator[Block]:
    """Yield every block in reading order, with those inside boxes and dropdowns."""
    for block in blocks(text):
        yield block
        if block.name in (*ASIDES, "dropdown"):
            yield from nested_blocks(block.body)


def pieces(text: str) -> Iterator[tuple[str, Block | None]]:
    """Cut a text into stretches, each with the block that it is, or None if it lies between two."""
    lines = text.split("\n")
    done = 0
    for block in blocks(text):
        if block.start > done:
            yield "\n".join(lines[done : block.start]), None
        yield "\n".join(lines[block.start : block.end]), block
        done = block.end
    if done < len(lines):
        yield "\n".join(lines[done:]), None
