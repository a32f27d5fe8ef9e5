"""An explorer, as a page that holds every frame and as a picture of the first."""

import base64
import io
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from exactbayes._inputs.arrays import Floats
from exactbayes.plotting import BLUE, GREEN, GREY, ORANGE, RED

_HERE = files(__package__)
# Positions reach the browser as whole steps along an axis, each well under a pixel.
_STEPS = 5000
# The colours that a line may have, each with its own dashes, in Matplotlib's terms and in SVG's.
_DASHES = {
    BLUE: ("-", "none"),
    RED: ("--", "8 4"),
    GREEN: ("-.", "12 3 2 3"),
    ORANGE: (":", "2 3.5"),
}


def number(value: float, form: str = "g") -> str:
    """Format a number with a true minus sign, and with none if it rounds to zero."""
    return format(value, "z" + form).replace("-", "−")


def figures(value: float) -> str:
    """Format a positive number to three figures, or in full if it has more before the point."""
    return format(value, ",.0f" if value >= 100 else "#.3g")


class Slider:
    """A setting and its stops. It starts at ``value``, which takes the place of the nearest."""

    def __init__(self, label: str, stops: Any, value: float) -> None:
        self.label = label
        self.start = int(np.abs(np.subtract(stops, value)).argmin())
        self.stops = [*stops]
        self.stops[self.start] = value
        self.texts = [number(stop, ",.0f" if stop % 1 == 0 else ".4g") for stop in self.stops]


class Axis(NamedTuple):
    """An axis and its range, on a linear or a log scale."""

    label: str
    low: float
    high: float
    scale: str = "linear"

    def ticks(self) -> Floats:
        """Return round values within the range, few enough for a phone."""
        locator = LogLocator() if self.scale == "log" else MaxNLocator(6, steps=[1, 2, 2.5, 5, 10])
        values = np.round(locator.tick_values(self.low, self.high), 12)
        return values[(self.low <= values) & (values <= self.high)]

    def steps(self, values: Any) -> Any:
        """Return how many steps along the axis each value lies."""
        scaled = np.log if self.scale == "log" else np.asarray
        fraction = (scaled(values) - scaled(self.low)) / (scaled(self.high) - scaled(self.low))
        return np.rint(_STEPS * fraction.clip(-1, 2)).astype(int).tolist()


class Plot(NamedTuple):
    """One plot: a row of heights over ``points`` for each line, and grey reference lines."""

    x: Axis
    y: Axis
    points: Floats
    heights: Iterable[Floats]
    vertical: Sequence[float] = ()
    horizontal: Sequence[float] = ()


class Frame(NamedTuple):
    """The plots, and the read-out beneath them, which has a row for each line."""

    panels: Sequence[Plot]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, repr=False, eq=False)
class Explorer:
    """A figure with sliders, which appears when it is the value of a cell.

    The library computes the curves for every position of the sliders when the explorer is first
    shown, and the browser only draws them. Where scripts do not run, as in the PDF or a notebook
    that is not yet trusted, a picture of the starting position takes its place.
    """

    description: str
    sliders: Sequence[Slider]
    colours: Mapping[str, str]
    columns: Sequence[str]
    frame: Callable[..., Frame]

    def __repr__(self) -> str:
        return f"<Explorer: {self._settings}>"

    def _repr_png_(self) -> bytes:
        return self._still

    def _repr_html_(self) -> str:
        picture = base64.b64encode(self._still).decode()
        alt = escape(f"{self.description} Here, {self._settings}.")
        script = (_HERE / "explorer.js").read_text("utf-8")
        # An HTML parser ends a script at the first "</script", even inside a string.
        data = json.dumps(self._data, separators=(",", ":")).replace("<", r"\u003c")
        # An untrusted notebook drops the script and keeps the rest.
        return (
            f'<div class="explorer"><img src="data:image/png;base64,{picture}" alt="{alt}">'
            "<p>For the sliders, run this cell in a notebook or allow the page's scripts.</p>"
            f"<script>{{\n{script}explore(document.currentScript.parentElement, {data});\n}}"
            "</script></div>"
        )

    @property
    def _settings(self) -> str:
        return ", ".join(f"{each.label} = {each.texts[each.start]}" for each in self.sliders)

    @cached_property
    def _still(self) -> bytes:
        panels = self.frame(*(each.stops[each.start] for each in self.sliders)).panels
        size = 4.8, 1 + 2.2 * len(panels)
        figure = Figure(figsize=size, dpi=140, facecolor="white", layout="constrained")
        for row, (x, y, points, heights, vertical, horizontal) in enumerate(panels, 1):
            ax = figure.add_subplot(len(panels), 1, row)
            for colour, curve in zip(self.colours.values(), heights, strict=True):
                ax.plot(points, curve, _DASHES[colour][0], color=colour)
            ax.vlines(vertical, y.low, y.high, GREY, linewidth=0.8, zorder=0)
            ax.hlines(horizontal, x.low, x.high, GREY, linewidth=0.8, zorder=0)
            ax.set(xscale=x.scale, xlim=(x.low, x.high), xlabel=x.label)
            ax.set(ylim=(y.low, y.high), ylabel=y.label)
            ax.xaxis.set_major_formatter("{x:.10g}")
        figure.legend(
            ax.lines, self.colours, loc="outside upper center", ncols=2, title=self._settings
        )
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi="figure")
        return picture.getvalue()

    @cached_property
    def _data(self) -> dict[str, Any]:
        # Many frames share a curve or an axis, so each list is sent once and cited by number.
        lists: dict[tuple, int] = {}

        def cite(items: Iterable) -> int:
            return lists.setdefault(tuple(items), len(lists))

        @cache
        def cite_axis(axis: Axis) -> int:
            ticks = axis.ticks()
            texts = [number(tick, ".10g") for tick in ticks]
            return cite([axis.label, cite(axis.steps(ticks)), *texts])

        def drawn(plot: Plot) -> list[int]:
            x, y, points, heights, vertical, horizontal = plot
            across = map(x.steps, [points, vertical])
            up = map(y.steps, [horizontal, *heights])
            return [cite_axis(x), cite_axis(y), *map(cite, [*across, *up])]

        settings = itertools.product(*(slider.stops for slider in self.sliders))
        frames = [
            {"panels": [*map(drawn, panels)], "rows": rows}
            for panels, rows in itertools.starmap(self.frame, settings)
        ]
        return {
            "style": (_HERE / "explorer.css").read_text("utf-8"),
            "description": self.description,
            "sliders": [*map(vars, self.sliders)],
            "lines": [
                {"name": name, "colour": colour, "dashes": _DASHES[colour][1]}
                for name, colour in self.colours.items()
            ],
            "columns": self.columns,
            "grey": GREY,
            "steps": _STEPS,
            "lists": list(lists),
            "frames": frames,
        }
