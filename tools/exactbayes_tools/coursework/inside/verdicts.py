"""Runs a hidden test one statement at a time, so that each value asked for has its own verdict."""

import ast
import contextlib
from typing import Any

import numpy as np
import sympy as sp

from exactbayes_tools.coursework.inside.channel import describe
from exactbayes_tools.coursework.inside.values import POSTERIOR

CHECKS = ("check_number", "check_function", "check_expression")


def mark_values(test: str, namespace: dict[str, Any]) -> list[dict[str, Any]]:
    """Give a verdict for each statement that calls a check, or for the whole test if none does.

    An assertion that is no check earns nothing, but counts as one more value if it fails.
    """
    verdicts = []
    # The failure of a step that later ones may need, and whether a verdict has come of it.
    failed_step: AssertionError | None = None
    is_counted = True
    for statement in ast.parse(test).body:
        checked = _checked(statement)
        failure = None
        try:
            exec(compile(ast.Module([statement], []), "<test>", "exec"), namespace)
        except AssertionError as error:
            failure = error
        except NameError:
            if not failed_step:
                raise
            failure = failed_step
        if checked:
            verdicts.append(_verdict(ast.unparse(checked), _shown(checked, namespace), failure))
            is_counted = is_counted or str(failure) == str(failed_step)
        elif failure and failure is not failed_step:
            failed_step = failure
            is_counted = False
    if not is_counted or not verdicts:
        verdicts.append(_verdict("", "", failed_step))
    return verdicts


def _checked(statement: ast.stmt) -> ast.expr | None:
    """Return what a statement hands to a check, if it calls one."""
    if not isinstance(statement, ast.FunctionDef):
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(CHECKS):
                return [*node.args, *(keyword.value for keyword in node.keywords)][0]
    return None


def _verdict(name: str, shown: str, failure: AssertionError | None) -> dict[str, Any]:
    if not failure:
        return {"name": name, "shown": shown, "share": 1.0, "message": ""}
    right = getattr(failure, "right", [])
    message = describe(failure)
    if message.endswith(f"numeric, not a {POSTERIOR}."):
        message += " Ask it for what is wanted, such as .interval() for an interval, or .mean()."
    if any(right):
        places = [str(place) for place, each in enumerate(right, start=1) if each]
        if len(places) == 1:
            which = f"number {places[0]} is"
        elif len(places) < 7:
            which = f"numbers {', '.join(places)} are"
        else:
            which = f"{len(places)} are"
        rest = message[0].lower() + message[1:]
        message = f"Of the {len(right)} values, {which} right. As for the rest, {rest}"
    share = sum(right) / len(right) if right else 0.0
    return {"name": name, "shown": shown, "share": share, "message": message}


def _shown(expression: ast.expr, namespace: dict[str, Any]) -> str:
    """Write out the value that was marked. Mathematics is TeX between dollar signs."""
    with contextlib.suppress(Exception):
        value = eval(ast.unparse(expression), namespace)
        if isinstance(value, sp.Basic | sp.MatrixBase) and len(tex := sp.latex(value)) < 1000:
            return f"${tex}$"
        if callable(value):
            return ""
        with contextlib.suppress(TypeError, ValueError):
            if not isinstance(value, str | None):
                numbers = [f"{each:.8g}" for each in np.asarray(value, dtype=float).ravel()[:13]]
                return ", ".join([*numbers[:12], "…"] if numbers[12:] else numbers)
        return repr(value)[:200]
    return ""
