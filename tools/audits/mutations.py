"""Show that the chapters' checks can fail: spoil one thing at a time, and run the chapter on.

In the main text's cells, figures aside, and in the module of checks, it raises each exponent by
one, drops each Jacobian from its product, and moves each number quoted to three or more figures by
a tenth. A change that nothing notices is listed. Then it spoils the TeX of each confirmed formula,
a digit, a sign, a relation or a left-hand side at a time, and lists the displays that are not
wholly confirmed. It forks, so it needs Linux or macOS.
"""

import ast
import contextlib
import inspect
import io
import os
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import jupytext
import matplotlib.pyplot as plt

from audits.arguments import chapters_parser
from audits.run_chapter import run_cell
from exactbayes_tools.publishing.checks import run_checks
from exactbayes_tools.publishing.checks.comparison import Claim, Formulas
from exactbayes_tools.publishing.checks.running import checks_in, displays_of, run_check
from exactbayes_tools.publishing.checks.statements import statements
from exactbayes_tools.publishing.pages import chapter_number, checks_path

SECONDS = 30
KINDS = ("exponent", "Jacobian", "quoted number", "TeX", "relation", "left side")
JACOBIAN = re.compile(
    r"(abs\()?\w*jacobian\w*\)?|.*\.det\(\)\)?|abs\(.*diff\(.*|sp\.diff\(.*", re.IGNORECASE
)
REVERSED = {
    "<": ">",
    ">": "<",
    r"\le": r"\ge",
    r"\ge": r"\le",
    "=": "<",
    r"\approx": "=",
    r"\propto": "=",
    r"\sim": "=",
}
Step = Callable[[], Any]


@dataclass
class Tally:
    """The changes made and those noticed, by kind, and a line for each of the others."""

    made: Counter[str] = field(default_factory=Counter)
    noticed: Counter[str] = field(default_factory=Counter)
    missed: list[str] = field(default_factory=list)
    displays: int = 0
    unchecked: list[str] = field(default_factory=list)

    def count(self, kind: str, noticed: bool, line: str) -> None:
        self.made[kind] += 1
        self.noticed[kind] += noticed
        if not noticed:
            self.missed.append(line)


def mutants(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Spoil the tree in place, yield the kind of change and the code changed, and mend it again."""
    # A check that something is *not* so passes however its subject is spoiled.
    denials = [n for n in ast.walk(tree) if isinstance(n, ast.UnaryOp) and type(n.op) is ast.Not]
    exempt = {inner for denial in denials for inner in ast.walk(denial)}
    for node in [node for node in ast.walk(tree) if node not in exempt]:
        changes: list[tuple[str, str, Any]] = []
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            changes.append(("exponent", "right", ast.BinOp(node.right, ast.Add(), ast.Constant(1))))
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
            for side in ("left", "right"):
                if JACOBIAN.fullmatch(ast.unparse(getattr(node, side))):
                    changes.append(("Jacobian", side, ast.Constant(1)))
        elif isinstance(node, ast.Constant) and isinstance(node.value, float):
            digits = Decimal(repr(node.value)).normalize().as_tuple().digits
            if len(digits) >= 3 and node.value not in (0.975, 0.995, 0.999):
                changes.append(("quoted number", "value", 0.9 * node.value))
        for kind, part, spoiled in changes:
            text = ast.unparse(node)
            original = getattr(node, part)
            setattr(node, part, spoiled)
            yield kind, text
            setattr(node, part, original)


def tex_mutants(tex: str) -> Iterator[tuple[str, str]]:
    """Yield each kind of slip in a formula, with the TeX that it leaves."""
    # Each digit is raised and each sign turned, but for those that are part of a name.
    for match in re.finditer(r"_\{[^{}]*\}|_ *2 *F|_\w|\\text\{[^{}]*\}|(?P<part>[\d+-])", tex):
        if part := match["part"]:
            spoiled = {"+": "-", "-": "+"}.get(part) or str((int(part) + 1) % 10)
            yield "TeX", tex[: match.start()] + spoiled + tex[match.end() :]
    for match in re.finditer(r"_\{[^{}]*\}|\\[a-z]+|[<>=]", tex):
        if match[0] in REVERSED:
            yield "relation", f"{tex[: match.start()]} {REVERSED[match[0]]} {tex[match.end() :]}"
    printed = statements(tex)
    for statement in printed:
        left = statement.sides[0]
        others = [other.sides[0] for other in printed if other.sides[0] != left]
        # Another statement's left side, as in a swap, or else a symbol that is nowhere used.
        statement.sides[0] = others[0] if others else [r"\Upsilon"]
        yield "left side", ", ".join(each.tex for each in printed)
        statement.sides[0] = left


def is_refused(claim: Claim, tex: str) -> bool:
    try:
        claim.hold_against(tex)
    except (AssertionError, ValueError, TypeError):
        return True
    return False


def audit_tex(chapter: Path, formulas: Formulas, tally: Tally) -> None:
    for display in formulas.displays:
        tally.displays += 1
        name = f"{chapter.stem}, {display.label or ' '.join(display.tex.split())[:70]}"
        if display in formulas.reasons:
            tally.unchecked.append(f"{name}: {formulas.reasons[display]}")
            continue
        for kind, tex in tex_mutants(display.tex):
            noticed = is_refused(formulas.claims[display], tex)
            tally.count(kind, noticed, f"{name}: {' '.join(tex.split())}")


def run_quietly(tree: ast.Module, names: dict[str, Any]) -> dict[str, Any]:
    """Run a tree as it now stands, spoiled or not."""
    with contextlib.redirect_stdout(io.StringIO()):
        run_cell(ast.unparse(tree), names)
    plt.close("all")
    return names


def is_noticed(steps: list[Step]) -> bool:
    """Take some steps in a copy of this process. Running out of time does not count."""
    if (child := os.fork()) == 0:
        signal.alarm(SECONDS)
        os.close(2)
        try:
            for step in steps:
                step()
        except Exception:
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def names_in(tree: ast.AST) -> set[str]:
    """Return the names that some code reads, sets or defines."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return used | {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}


def audit_cells(
    chapter: Path, cells: list[ast.Module], names: dict[str, Any], tally: Tally
) -> None:
    """Spoil and run each cell. The checks likeliest to notice go first, which saves most time."""
    checks = checks_in(
        run_quietly(ast.parse(checks_path(chapter).read_text("utf-8")), {}), solutions=False
    )
    for place, cell in enumerate(cells):
        near = names_in(cell)
        ordered = sorted(
            checks, key=lambda check: -len(near & {*inspect.signature(check).parameters})
        )
        steps: list[Step] = [partial(run_quietly, later, names) for later in cells[place:]]
        steps += [partial(run_check, check, names) for check in ordered]
        opening = ast.unparse(cell).partition("\n")[0]
        for kind, text in mutants(cell):
            tally.count(kind, is_noticed(steps), f"{chapter.stem}, in `{opening}`: {kind} {text}")
        run_quietly(cell, names)


def audit_module(chapter: Path, names: dict[str, Any], tally: Tally) -> None:
    """Spoil each part of the module of checks, and run the checks that may depend on it."""
    module = ast.parse(checks_path(chapter).read_text("utf-8"))

    def run(part: str) -> None:
        for check in checks_in(run_quietly(module, {}), solutions=False):
            if part == check.__name__ or not part.startswith("check_"):
                run_check(check, names)

    for statement in module.body:
        part = getattr(statement, "name", "the module")
        for kind, text in () if part.startswith("check_solution_") else mutants(statement):
            noticed = is_noticed([partial(run, part)])
            tally.count(kind, noticed, f"{chapter.stem}, in {part}: {kind} {text}")


def audit(chapter: Path, *, code: bool) -> Tally:
    main_text = []
    exercises = []
    part = main_text
    for cell in jupytext.read(chapter).cells:
        if "student-id" in cell.metadata.get("tags", []):
            part = exercises
        is_figure = "figure" in cell.metadata.get("mystnb", {})
        if cell.cell_type == "code" and not is_figure and "run_checks" not in cell.source:
            part.append(ast.parse(cell.source))
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    names["formulas"] = Formulas(displays_of(chapter, solutions=False))
    tally = Tally()
    if code:
        audit_cells(chapter, main_text, names, tally)
    else:
        for cell in main_text:
            run_quietly(cell, names)
    # The unspoiled chapter must pass, or every change would seem to have been noticed.
    audit_tex(chapter, run_checks(chapter_number(chapter), names), tally)
    if code:
        audit_module(chapter, names, tally)
    for cell in exercises:
        run_quietly(cell, names)
    audit_tex(chapter, run_checks(chapter_number(chapter), names, solutions=True), tally)
    return tally


def main() -> None:
    parser = chapters_parser(__doc__)
    parser.add_argument("--tex", action="store_true", help="spoil the TeX alone, which is quick")
    options = parser.parse_args()
    plt.switch_backend("Agg")
    print(f"| Noticed, of those changed | {' | '.join(KINDS)} |\n|---{'|---' * len(KINDS)}|")
    tallies = []
    for chapter in options.chapters:
        tally = audit(chapter, code=not options.tex)
        tallies.append(tally)
        counts = " | ".join(f"{tally.noticed[kind]} of {tally.made[kind]}" for kind in KINDS)
        print(f"| {chapter.stem} | {counts} |", flush=True)
    missed = [line for tally in tallies for line in tally.missed]
    unchecked = [line for tally in tallies for line in tally.unchecked]
    displays = sum(tally.displays for tally in tallies)
    print("\nNot noticed:", *missed or ["nothing"], sep="\n")
    print(f"\n{displays - len(unchecked)} of {displays} displays are wholly confirmed. The others:")
    print(*unchecked or ["none"], sep="\n")


if __name__ == "__main__":
    main()
