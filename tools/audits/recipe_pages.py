"""The recipes of *Your own data*, as their pages give them."""

import re
from functools import cache
from types import CodeType, SimpleNamespace
from typing import Any
from unittest.mock import Mock

import pandas as pd

from exactbayes._inputs.locations import CHAPTERS
from exactbayes_tools.publishing.execution import read_page

FRONT = CHAPTERS / "your-own-data.md"
PAGES = [FRONT, *sorted(CHAPTERS.glob("recipes-*.md"))]
LEFT_EMPTY = {"covariates": [], "categories": [], "wide": [], "shared": None, "count": None}


@cache
def recipes() -> dict[Any, list]:
    """Return the setup and the code cells of each recipe, by its label."""
    found: dict[Any, list] = {}
    for page in PAGES:
        setup, label = [], None
        for cell in read_page(page).cells:
            tags = cell.metadata.get("tags", [])
            if cell.cell_type != "code":
                label = [label, *re.findall(r"\(sec-own-([\w-]+)\)=", cell.source)][-1]
            elif "setup" in tags:
                setup.append(cell)
            elif "check" not in tags:
                found.setdefault(label, [*setup]).append(cell)
    return found


@cache
def _compiled(label: str) -> list[CodeType]:
    """Return a recipe's code before its marked cell and after it, without the figures."""
    cells = [c.source for c in recipes()[label] if "figure" not in c.metadata.get("mystnb", {})]
    marked = ["# YOUR FILE" in cell for cell in cells].index(True)
    return [compile("\n".join(c), label, "exec") for c in (cells[:marked], cells[marked + 1 :])]


def follow(label: str, table: Any, **marked: Any) -> SimpleNamespace:
    """Run a recipe on a table, with these names in its marked cell, and show nothing.

    The result has the recipe's names, and as ``reported`` each posterior that it put in words,
    or the ends of its likelihood interval if the recipe asked for that.
    """
    reported = []

    def in_words(posterior: Any, *, by_likelihood: bool = False) -> str:
        reported.append(posterior.likelihood_interval() if by_likelihood else posterior)
        return ""

    setup, steps = _compiled(label)
    names: dict[str, Any] = {}
    exec(setup, names)
    # Among so many simulated tables, some last row would be taken for a row of means.
    names["start"](check_totals=False)
    names |= LEFT_EMPTY | marked | {"table": pd.DataFrame(table)}
    names |= {"in_words": in_words, "show": Mock(), "report": Mock()}
    if "effect" in marked:
        names["effect"] = names[marked["effect"]]
    exec(steps, names)
    return SimpleNamespace(**names, reported=reported)
