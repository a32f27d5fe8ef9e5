"""The book's source pages, and the numbers and titles that their labels stand for."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from exactbayes._inputs.locations import CHAPTERS
from exactbayes_tools.publishing.markup import Block, nested_blocks, pieces


@dataclass(frozen=True)
class Target:
    """What a label points at: an equation, a figure, an exercise or a section."""

    kind: str
    page: str
    number: str
    title: str

    @property
    def name(self) -> str:
        """The words by which the text refers to it."""
        return {
            "equation": f"({self.number})",
            "figure": f"Fig. {self.number}",
            "exercise": f"Exercise {self.number}",
            "section": self.title,
        }[self.kind]


@dataclass(frozen=True)
class Display:
    """A displayed formula. One without a number has an empty label."""

    tex: str
    label: str


def displays(path: Path) -> list[Display]:
    """List a page's displayed formulas in order."""
    return displays_in(path.read_text(encoding="utf-8"))


def displays_in(text: str) -> list[Display]:
    """List the displayed formulas of a page's text, or of a part of it, in order."""
    found = nested_blocks(text)
    return [Display(block.body, block.argument) for block in found if block.name == "display"]


def equation(label: str, folder: Path = CHAPTERS) -> str:
    """Return the TeX of a numbered formula, from whichever chapter has it."""
    target = targets(folder).get(label)
    for display in displays(folder / f"{target.page}.md") if target else []:
        if display.label == label:
            return display.tex
    raise ValueError(f"No formula has the label {label!r}.")


def chapter_paths(folder: Path = CHAPTERS) -> list[Path]:
    """List the numbered chapters in order."""
    return sorted(folder.glob("[0-9][0-9]-*.md"))


def notebook_paths(folder: Path = CHAPTERS) -> list[Path]:
    """List the pages that readers get as notebooks."""
    return [
        *chapter_paths(folder),
        *folder.glob("your-own-data.md"),
        *sorted(folder.glob("recipes-*.md")),
    ]


def checks_path(chapter: Path) -> Path:
    """Return the file that holds a chapter's checks."""
    return chapter.parent / "checks" / f"chapter_{chapter.name[:2]}.py"


def chapter_number(path: Path) -> int | None:
    """Return the number that a page's name starts with, if it does."""
    return int(path.name[:2]) if path.name[:2].isdigit() else None


def is_plotting_code(metadata: Mapping[str, Any]) -> bool:
    """Say whether a cell only draws a figure, so that paper and the search can do without it."""
    return "hide-input" in metadata.get("tags", []) and "figure" in metadata.get("mystnb", {})


def targets(folder: Path = CHAPTERS) -> dict[str, Target]:
    """Find every label in the book, with the number that the pages give it."""
    found: dict[str, Target] = {}
    for path in sorted(folder.glob("*.md")):
        found |= _targets_of(path, path.read_text(encoding="utf-8"))
    return found


@cache
def _targets_of(path: Path, text: str) -> dict[str, Target]:
    found = {}
    prefix = f"{chapter_number(path)}." if chapter_number(path) else ""
    counts: Counter[str] = Counter()
    for block, following in pairwise([*nested_blocks(text), Block("end", 0, 0, "")]):
        kind, label, title = _labelled(block, following)
        if label:
            # Courses choose exercises by number, so a warm-up is 0 and moves no other.
            is_warm_up = kind == "exercise" and title.startswith("Warm up") and not counts[kind]
            counts[kind] += not is_warm_up
            found[label] = Target(kind, path.stem, f"{prefix}{counts[kind]}", title)
    return found


def _labelled(block: Block, following: Block) -> tuple[str, str, str]:
    """Return the kind, label and title of a block. Most blocks have an empty label."""
    match block.name:
        case "display":
            return "equation", block.argument, ""
        case "code-cell":
            return "figure", block.options.get("mystnb", {}).get("figure", {}).get("name", ""), ""
        case "exercise-start":
            return "exercise", block.options.get("label", ""), block.argument
        case "label":
            title = following.argument if following.name == "heading" else ""
            return "section", block.argument, title
    return "", "", ""


def without_solutions(text: str) -> str:
    """Cut out a page's solutions and mark scheme, and the book's checks, which may restate one."""
    kept = []
    in_solution = False
    for source, block in pieces(text.partition("\n## Mark scheme\n")[0]):
        name = block.name if block else ""
        tags = block.options.get("tags", []) if block else []
        in_solution |= name == "solution-start"
        if not in_solution and "check" not in tags:
            kept.append(source)
        in_solution &= name != "solution-end"
    return "\n".join(kept)
