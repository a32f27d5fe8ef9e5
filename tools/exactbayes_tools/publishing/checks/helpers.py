"""What the checks of several chapters need."""

import math

import sympy as sp


def proportional(one: sp.Expr, other: sp.Expr, variable: sp.Symbol) -> bool:
    """Say whether the ratio of two positive expressions is free of a variable."""
    log_ratio = sp.expand_log(sp.log(one / other), force=True)
    return bool(sp.factor(log_ratio.diff(variable)) == 0)


def error_of_coverage(runs: int) -> float:
    """Return the standard error of a simulated coverage that is near 95%."""
    return math.sqrt(0.05 * 0.95 / runs)
