"""The steps that the recipes of *Your own data* share, from a file to a sentence."""

import sys
import textwrap
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from exactbayes import plotting, show
from exactbayes._inputs.columns import clean_label, listed
from exactbayes._inputs.data import tidy

# Fewer than pandas' own, which would take a group called "None" for missing.
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
_SUMMARY = (
    r"(?i)\s*(sum|mean|average|combined|summary"
    r"|((grand |sub-?)?totals?|overall|pooled|(random|fixed|common).effects?|[rfe]e model)\b.*)\s*"
)
_INDIVIDUAL = r"(?i)id|(subj(ect)?|participant|patient|person)([ _.]?(id|no\.?|number))?"

_recipe = SimpleNamespace(earlier_error=None, check_totals=True)


def start(*, check_totals: bool = True) -> None:
    """Begin a recipe, so that `stop_after_error` overlooks any error before now.

    With ``check_totals=False``, this recipe takes no row for a row of totals.
    """
    _recipe.check_totals = check_totals
    _recipe.earlier_error = getattr(sys, "last_value", None)


def stop_after_error() -> None:
    """Refuse to go on if a cell has failed since `start`.

    A notebook keeps the values of its last good run, and would show them under the new headings.
    `choose`, `figure` and `report` call this for you.
    """
    if getattr(sys, "last_value", None) is not _recipe.earlier_error:
        raise RuntimeError("A cell has failed. Mend it, and run again from the cell with start().")


def read(
    file: Any, na_values: Any = (), keep_default_na: bool = True, **options: Any
) -> pd.DataFrame:
    """Read a workbook, or a text file whose separator pandas finds, with any of pandas' options."""
    missing = np.append(_MISSING if keep_default_na else "", na_values)
    options |= {"keep_default_na": False, "na_values": missing}
    if Path(str(file)).suffix.lower().startswith((".xls", ".ods")):
        return pd.read_excel(file, **options)
    sniffing: dict[str, Any] = {"sep": None, "engine": "python", "encoding": "utf-8-sig"}
    return pd.read_csv(file, **sniffing | options)


def column(table: pd.DataFrame, name: Any, *, labels: bool = False) -> pd.Series:
    """Return a column of numbers or ``labels``, checked by `tidy`, without its empty cells.

    Capitals and surrounding spaces do not matter, if only one heading matches. A row that is
    labelled as a total, in this column or the table's first, is refused. So are labels that are
    mostly blank, as merged cells leave them.
    """
    alike = [each for each in table if clean_label(each).casefold() == clean_label(name).casefold()]
    if not alike and len(str(name)) == 1:
        raise ValueError(
            f"There is no column {name!r} among {[*table]}. A list needs its square brackets, even "
            "around one heading. For strange headings, give read its sep= or skiprows=."
        )
    heading: list[Any] = alike if len(alike) == 1 else [name]
    # A gap would otherwise turn the label 1 into 1.0.
    values = tidy(
        table.convert_dtypes(),
        measurements=[] if labels else heading,
        categories=heading if labels else [],
        nan_policy="omit",
        check_totals=_recipe.check_totals,
    ).iloc[:, 0]
    # Columns that have slipped repeat the index too, and tidy must be first to say so.
    if table.index.has_duplicates:
        raise ValueError("Some rows share an index. Number them with reset_index(drop=True).")
    if labels and 2 * len(values) <= len(table.dropna(how="all")):
        raise ValueError(
            f"{name} is blank in half of the rows or more. If a blank means 'as above', as under a "
            "merged cell, fill it in with ffill(); if it stands for a label, give that to "
            f"fillna(); if it is unknown, remove those rows with dropna(subset={name!r})."
        )
    for words in (table.iloc[:, 0], values):
        if _recipe.check_totals and words.dtype.kind == "O":
            once = words.drop_duplicates(keep=False).astype(str)
            for row, word in once[once.str.fullmatch(_SUMMARY)].items():
                raise ValueError(
                    f"Row {row} is called {word!r}, and seems to sum up others. Remove it with "
                    f"drop(index={row!r}); if it is an observation, begin with "
                    "start(check_totals=False)."
                )
    return values.rename(name)


def choose(
    table: pd.DataFrame,
    measurements: Sequence[Any] = (),
    categories: Sequence[Any] = (),
    only: Mapping[Any, Sequence[Any]] | None = None,
) -> pd.DataFrame:
    """Return the complete rows of some columns, each read by `column`, and count the rest.

    ``only`` gives the labels to keep of some categories. If a column that is not chosen has a
    heading such as ``ID`` or ``Subject`` and repeats a label, the rows are not independent, and
    are refused.
    """
    stop_after_error()
    columns = [column(table, name, labels=True) for name in categories]
    columns += [column(table, name) for name in measurements]
    data = complete = pd.concat(columns, axis=1, join="inner")
    if data.columns.has_duplicates:
        raise ValueError(f"Name each column once, not {[*data]}.")
    for name, labels in (only or {}).items():
        data = data[data[name].isin(find(labels, complete[name]))]

    headings = table.columns.map(clean_label).str.casefold()
    unused = ~headings.isin([clean_label(name).casefold() for name in data])
    for name, who in table.loc[data.index, unused & headings.str.fullmatch(_INDIVIDUAL)].items():
        # A subject may have both a name and a number, and only one of them be chosen.
        same_as_chosen = any(
            who.groupby(data[c], observed=True).nunique().max() == 1 for c in categories
        )
        if who.dropna().duplicated().any() and not same_as_chosen:
            raise ValueError(
                f"Several rows have the same {name}, and this model would take them as "
                "independent. Use a recipe for pairs, subjects or sampled groups. If they are "
                f"different individuals, remove that column with drop(columns={name!r})."
            )
    data = data.copy()
    for name in categories:
        data[name] = data[name].cat.remove_unused_categories()
    data.attrs["left out for a missing value"] = len(table.dropna(how="all")) - len(complete)
    if only:
        data.attrs["in other groups"] = len(complete) - len(data)
    return data


def stack(table: pd.DataFrame, wide: Any, y: str, names: Any) -> pd.DataFrame:
    """Put the ``wide`` columns end to end as ``y``, once they have been searched for totals.

    A new column, ``names``, says where each value came from. ``wide`` is a list of headings, or a
    dict from each to its label, such as a time. For several new columns, give a list of names and
    tuples of labels. With no ``wide`` columns the table is returned as it is.
    """
    if not wide:
        return table
    labels = wide if isinstance(wide, Mapping) else {heading: heading for heading in wide}
    parts = []
    for heading, label in labels.items():
        part = table.dropna(how="all").copy()
        part[y] = column(table, heading)
        part[names] = label
        parts.append(part)
    stacked = pd.concat(parts, ignore_index=True)
    for name in map(str, np.atleast_1d(names)):
        # The file's order is kept, where sorting would put "Week 10" before "Week 2".
        stacked[name] = pd.Categorical(stacked[name], stacked[name].unique())
    return stacked


def spread(table: pd.DataFrame, y: Any, subject: Any, names: Any) -> pd.DataFrame:
    """Give each subject one row, with its ``y`` in a column for each label of ``names``."""
    data = choose(table, [y], [subject, names])
    if data.duplicated([subject, names]).any():
        raise ValueError(
            f"Several rows have the same {subject} and {names}. Average them, or use the recipe "
            "for conditions within subjects."
        )
    return data.pivot(index=subject, columns=names, values=y).rename(columns=str).reset_index()


def find(labels: Sequence[Any], values: pd.Series) -> list[Any]:
    """Return these labels as a category holds them, or say which it lacks."""
    held = values.cat.categories.tolist()
    known = {key: label for label in held for key in (label, str(label))}
    found = [known.get(label, known.get(clean_label(label))) for label in labels]
    if None in found or len({*found}) < len(found):
        raise ValueError(f"Choose different labels of {values.name} from {held}, not {labels}.")
    return found


def crossed(factors: Sequence[Any]) -> list[tuple]:
    """List every term that some factors make, ending with the interaction of them all.

    Examples
    --------
    >>> crossed(["a", "b"])
    [('a',), ('b',), ('a', 'b')]
    """
    return [term for size in range(len(factors)) for term in combinations(factors, size + 1)]


def quoted(term: Any) -> str:
    """Write a heading for a formula, or a tuple of headings as their interaction."""
    headings = term if isinstance(term, tuple) else [term]
    if "`" in str(headings):
        raise ValueError(f"A formula cannot hold the backtick in {term!r}. Rename that column.")
    return ":".join(f"`{heading}`" for heading in headings)


def formula(y: Any, fixed: Sequence[Any] = (), random: Sequence[Any] = ()) -> str:
    """Write a formula from `quoted` terms, with an intercept for each ``random`` one.

    Examples
    --------
    >>> formula("top speed", ["make"], [("driver", "make")])
    '`top speed` ~ `make` + (1|`driver`:`make`)'
    """
    terms = [*map(quoted, fixed), *(f"(1|{quoted(term)})" for term in random)]
    return f"{quoted(y)} ~ {' + '.join(terms) or 1}"


def gaps(fit: Any, factor: Any, pair: Sequence[Any], by: Any = None) -> dict[str, Any]:
    """Pick from a fit's ``differences`` those of one level less another, in the order given."""
    differences = fit.differences(factor, by)
    forward = "{} - {}".format(*pair)
    backward = "{1} - {0}".format(*pair)
    found = {}
    for key in differences:
        name, bar, level = key.partition(" | ")
        if name == forward:
            found[key] = differences[key]
        elif name == backward:
            found[forward + bar + level] = differences[key].transform(np.negative)
    return found


def in_words(posterior: Any, *, by_likelihood: bool = False) -> str:
    """Give a median and 95% interval, to the digits that they deserve.

    It takes a posterior or an array of draws. A quantity that can be zero, such as a spread
    between groups, gets its `Posterior.likelihood_interval`; ``by_likelihood`` asks for that of any
    other spread.

    Examples
    --------
    >>> in_words(stats.norm(1, 0.8))
    '1.0 (95% interval −0.6 to 2.6)'
    """
    levels = [0.025, 0.5, 0.975]
    kind = "interval"
    drawn = isinstance(posterior, np.ndarray)
    low, middle, high = np.quantile(posterior, levels) if drawn else posterior.ppf(levels)
    if by_likelihood or getattr(posterior, "by_likelihood", False):
        low, high = posterior.likelihood_interval()
        kind = "likelihood interval"
    arm = min(middle - low, high - middle)
    # This gives two digits of the shorter arm.
    form = f"z.{max(0, 1 - int(np.floor(np.log10(arm))))}f"
    return f"{middle:{form}} (95% {kind} {low:{form}} to {high:{form}})".replace("-", "−")


def allowing(names: Sequence[Any]) -> str:
    """Say which covariates were allowed for, if any were."""
    return f", allowing for {listed(names)}" if names else ""


def report(text: str, result: Any, data: pd.DataFrame, prior: str = "") -> show.Quotation:
    """Show a finding with its model, its prior and an account of the rows from `choose`.

    ``result`` is any of the library's results, or an `About`.
    """
    stop_after_error()
    about = getattr(result, "about", result)
    rows = ", ".join(f"{n} {fate}" for fate, n in {"used": len(data), **data.attrs}.items())
    notes = [about.model.replace("`", ""), f"Prior: {prior or about.prior}", f"Rows: {rows}"]
    return show.quotation(text, " ".join(f"{n.rstrip('.')}." for n in [*notes, *about.notes]))


def figure(rows: int = 1, columns: int = 1, height: float = 2.4, **options: Any) -> Any:
    """Return the axes of a new figure, with any options of Matplotlib's ``subplots``."""
    stop_after_error()
    return plt.subplots(rows, columns, figsize=(4.8, height), **options)[1]


def as_text(heading: Any) -> str:
    """Wrap a heading for a figure, where a dollar would start mathematics."""
    return textwrap.fill(str(heading), 24).replace("$", r"\$")


def normal_plot(values: Any, ax: Axes, label: Any = "") -> None:
    """Draw sorted values against normal quantiles."""
    (expected, ordered), (slope, height, _) = stats.probplot(values)
    ax.plot(expected, ordered, "o", markersize=3)
    ax.axline((0, height), slope=slope, color=plotting.GREY, linewidth=0.8)
    ax.set(xlabel="normal quantile", ylabel=as_text(label))


def residual_plots(fit: Any) -> None:
    """Draw a fit's residuals against its fitted values, and as a normal plot."""
    left, right = figure(1, 2, sharey=True)
    left.plot(fit.fitted, fit.residuals, "o", markersize=3)
    left.axhline(0, color=plotting.GREY, linewidth=0.8)
    left.set(xlabel="fitted value", ylabel="residual")
    normal_plot(fit.residuals, right)
