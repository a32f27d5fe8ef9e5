"""Count the words on each chapter's main path, and list the sections with no quick check.

The main path runs from the title to *Key results*, without the optional sections. Its words are
those of the prose, the boxes and the captions. A formula or a number in a sentence is one word, and
displays, code and folded answers are not counted.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from audits.arguments import chapters_parser
from exactbayes_tools.publishing.markup import ASIDES, Block, pieces

_ONE_WORD = re.compile(r"\$[^$]+\$|`[^`]+`")


def main_path(chapter: Path) -> Iterator[tuple[str, Block | None]]:
    """Yield the stretches of a chapter that are in view when its page opens."""
    text = chapter.read_text(encoding="utf-8").partition("\n## Key results")[0]
    folded_level = 0
    for source, block in pieces(text[text.index("\n# ") :]):
        if block and block.name == "heading":
            level = source.index(" ")
            if not folded_level or level <= folded_level:
                folded_level = level if block.argument.endswith("(optional)") else 0
        if not folded_level:
            yield source, block


def words(source: str, block: Block | None) -> int:
    """Count the words of one stretch."""
    if block is None or block.name == "heading":
        return sum(bool(re.search(r"\w", word)) for word in _ONE_WORD.sub("x", source).split())
    if block.name in ASIDES:
        return sum(words(*piece) for piece in pieces(block.body))
    return words(block.options.get("mystnb", {}).get("figure", {}).get("caption", ""), None)


def length(chapter: Path) -> int:
    return sum(words(*piece) for piece in main_path(chapter))


def sections_without_a_check(chapter: Path) -> list[str]:
    """List the main sections with no quick check, but for the last, which gives the answer."""
    text = "\n".join(source for source, _ in main_path(chapter))
    sections = text.split("\n## ")[1:-1]
    return [section.partition("\n")[0] for section in sections if "Quick check" not in section]


def main() -> None:
    for chapter in chapters_parser(__doc__).parse_args().chapters:
        unchecked = "; ".join(sections_without_a_check(chapter)) or "none"
        print(f"{chapter.stem}: {length(chapter):,} words. Without a quick check: {unchecked}")


if __name__ == "__main__":
    main()
