"""The book's one way of showing a formula, a table or a finding as the value of a cell."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from exactbayes._posteriors.display import interval_table, summary_levels


@dataclass(frozen=True, repr=False)
class Formula:
    """Lines of mathematics, which a notebook typesets."""

    tex: str
    text: str

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.tex}$"

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Quotation:
    """Paragraphs of plain text, which a notebook wraps to the width of its page."""

    paragraphs: tuple[str, ...]

    def _repr_html_(self) -> str:
        body = "".join(f"<p>{escape(text)}</p>" for text in self.paragraphs)
        return f'<blockquote class="tex2jax_ignore mathjax_ignore">{body}</blockquote>'

    def __repr__(self) -> str:
        return "\n\n".join(textwrap.fill(text, 76) for text in self.paragraphs)


def quotation(*paragraphs: str) -> Quotation:
    """Show sentences for a report. A heading among them is read as neither markup nor TeX.

    Examples
    --------
    >>> quotation("The mean of <price> was $3.", "Rows: 12 used.")
    The mean of <price> was $3.
    <BLANKLINE>
    Rows: 12 used.
    """
    return Quotation(paragraphs)


def formula(sides: Mapping[str, Any], sign: str = "=") -> Formula:
    r"""Show SymPy expressions, one to a line, each after the TeX of its left-hand side.

    Examples
    --------
    >>> import sympy as sp
    >>> formula({r"p(\rho)": 1 - sp.Symbol("rho") ** 2}, r"\propto").tex
    'p(\\rho) \\propto 1 - \\rho^{2}'
    """
    import sympy as sp

    joint = sign if len(sides) == 1 else f"&{sign}"
    tex = r" \\ ".join(
        f"{left} {joint} {sp.latex(right, mat_str='pmatrix', mat_delim='')}"
        for left, right in sides.items()
    )
    return Formula(
        tex if len(sides) == 1 else rf"\begin{{aligned}} {tex} \end{{aligned}}",
        "\n".join(f"{left} {sign} {right}" for left, right in sides.items()),
    )


def table(rows: Any, formats: str | Mapping[Any, str] = ".3f") -> pd.DataFrame:
    """Show a DataFrame, or a dict of rows that are dicts themselves, rounded for reading.

    ``formats`` is one format for all numbers that are not whole, or a dict of them by column.

    Examples
    --------
    >>> table({"flat": {"mean": -0.1234, "proper": True}, "wide": {"mean": np.inf}}, ".2f")
           mean proper
    flat  −0.12    yes
    wide      ∞      –
    >>> table({"eggs": {"n": 14, "r": 0.7156}})
           n      r
    eggs  14  0.716
    """
    if not isinstance(rows, pd.DataFrame):
        # Given the dict itself, pandas would turn a count into a float like its neighbours.
        columns = {name: pd.Series(row, dtype=object) for name, row in rows.items()}
        rows = pd.concat(columns, axis=1).T
    shown = rows.astype(object)
    for position, name in enumerate(rows.columns):
        form = formats if isinstance(formats, str) else formats.get(name, ".3f")
        shown.iloc[:, position] = [_cell(value, form) for value in shown.iloc[:, position]]
    return shown


def intervals(posteriors: Mapping[Any, Any], form: str = ".3f", mass: float = 0.95) -> pd.DataFrame:
    """Show the median and interval of each of several posteriors or SciPy distributions.

    An interval has equal tails, unless its quantity can be zero, as a spread between groups can.
    Then it is the `Posterior.likelihood_interval`, and a last column says which is which.

    Examples
    --------
    >>> from scipy import stats
    >>> intervals({"normal": stats.norm()}, ".2f")
           median   2.5% 97.5%
    normal   0.00  −1.96  1.96
    """
    levels, headings = summary_levels(mass)
    quantiles = [posterior.ppf(levels) for posterior in posteriors.values()]
    summary = pd.DataFrame(quantiles, [*posteriors], headings)
    return interval_table(
        summary, posteriors.values(), mass, lambda row, _: [_cell(value, form) for value in row]
    )


def _cell(value: Any, form: str) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return "–"
    if not isinstance(value, Real):
        return str(value)
    text = f"{value:,}" if isinstance(value, Integral) else format(value, form)
    # Rounding can leave a minus sign on a zero.
    text = re.sub(r"^-(?=[0.]+%?$)", "", text)
    return re.sub(r"inf%?", "∞", text).replace("-", "−")
