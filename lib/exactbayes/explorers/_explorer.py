"""An explorer, as a page that holds every frame and as a picture of the first."""

import base64
import io
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from exactbayes._inputs.arrays import Floats
from exactbayes.plotting import BLUE, GREEN, GREY, ORANGE, RED

# Positions reach the browser as whole steps along an axis, each well under a pixel.
_STEPS = 5000
# Each colour has its own dashes, in Matplotlib's terms and in SVG's.
_DASHES = {
    BLUE: ("-", "none"),
    RED: ("--", "8 4"),
    GREEN: ("-.", "12 3 2 3"),
    ORANGE: (":", "2 3.5"),
}


def number(value: float, form: str = "g") -> str:
    """Format a number with a true minus sign, and with none if it rounds to zero."""
    return format(value, "z" + form).replace("-", "−")


def unit_variance(size: int) -> Floats:
    """Return evenly spaced values with mean 0 and sample variance 1."""
    values = np.linspace(-1, 1, size)
    return values / values.std(ddof=1)


class Slider(NamedTuple):
    """A setting, the values at which it can stop, and the position at which it starts."""

    label: str
    stops: tuple[float, ...]
    start: int

    @classmethod
    def through(cls, label: str, stops: Sequence[float], value: float) -> "Slider":
        """Start at ``value``, which takes the place of the nearest stop."""
        start = int(np.argmin(np.abs(np.subtract(stops, value))))
        return cls(label, (*stops[:start], value, *stops[start + 1 :]), start)

    @property
    def texts(self) -> list[str]:
        """The stops in words: whole numbers in full, and others to four figures."""
        return [number(stop, ",.0f" if stop % 1 == 0 else ".4g") for stop in self.stops]


@dataclass(frozen=True)
class Axis:
    """An axis, its range and its ticks."""

    label: str
    low: float
    high: float
    logarithmic: bool = False

    @cached_property
    def ticks(self) -> dict[float, str]:
        """Round values within the range, few enough for a phone, and their labels."""
        if self.logarithmic:
            values = 10 ** np.arange(np.ceil(np.log10(self.low)), np.log10(self.high) + 1e-9)
        else:
            values = np.array(
                MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(self.low, self.high)
            )
        inside = np.abs(self.fraction(values) - 0.5) < 0.5 + 1e-9
        return {value: number(value, ".10g") for value in values[inside].round(12).tolist()}

    def fraction(self, values: Floats | Sequence[float]) -> Floats:
        """Return how far along the axis each value lies."""
        scale = np.log if self.logarithmic else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))


class Plot(NamedTuple):
    """One plot: a row of heights over ``points`` for each line, and grey reference lines."""

    x: Axis
    y: Axis
    points: Floats
    heights: Sequence[Floats]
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
        script = files(__package__).joinpath("explorer.js").read_text(encoding="utf-8")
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
        for ax, panel in zip(figure.subplots(len(panels), squeeze=False).flat, panels, strict=True):
            for (name, colour), heights in zip(self.colours.items(), panel.heights, strict=True):
                ax.plot(panel.points, heights, _DASHES[colour][0], color=colour, label=name)
            for rule, places in ((ax.axvline, panel.vertical), (ax.axhline, panel.horizontal)):
                for place in places:
                    rule(place, color=GREY, linewidth=0.8, zorder=0)
            ax.set_xscale("log" if panel.x.logarithmic else "linear")
            for drawn, axis in ((ax.xaxis, panel.x), (ax.yaxis, panel.y)):
                drawn.set_ticks(list(axis.ticks), list(axis.ticks.values()))
                drawn.set_label_text(axis.label)
            ax.set(xlim=(panel.x.low, panel.x.high), ylim=(panel.y.low, panel.y.high))
            ax.minorticks_off()
        figure.legend(
            *ax.get_legend_handles_labels(),
            loc="outside upper center",
            ncols=2,
            title=self._settings,
        )
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi="figure")
        return picture.getvalue()

    @cached_property
    def _data(self) -> dict[str, Any]:
        # Many frames share a curve, so each list of positions is sent once and cited by number.
        lists: dict[tuple[int, ...], int] = {}

        def place(axis: Axis, values: Floats | Sequence[float]) -> int:
            steps = np.rint(_STEPS * axis.fraction(values).clip(-1, 2)).astype(int)
            return lists.setdefault(tuple(steps.tolist()), len(lists))

        frames = []
        axes: dict[Axis, int] = {}
        for settings in itertools.product(*(slider.stops for slider in self.sliders)):
            frame = self.frame(*settings)
            panels = [
                {
                    "x": axes.setdefault(panel.x, len(axes)),
                    "y": axes.setdefault(panel.y, len(axes)),
                    "points": place(panel.x, panel.points),
                    "heights": [place(panel.y, heights) for heights in panel.heights],
                    "vertical": place(panel.x, panel.vertical),
                    "horizontal": place(panel.y, panel.horizontal),
                }
                for panel in frame.panels
            ]
            frames.append({"panels": panels, "rows": frame.rows})
        scales = [
            {
                "label": axis.label,
                "ticks": place(axis, [*axis.ticks]),
                "texts": [*axis.ticks.values()],
            }
            for axis in axes
        ]
        return {
            "style": files(__package__).joinpath("explorer.css").read_text(encoding="utf-8"),
            "description": self.description,
            "sliders": [
                {"label": s.label, "texts": s.texts, "start": s.start} for s in self.sliders
            ],
            "lines": [
                {"name": name, "colour": colour, "dashes": _DASHES[colour][1]}
                for name, colour in self.colours.items()
            ],
            "columns": self.columns,
            "grey": GREY,
            "steps": _STEPS,
            "axes": scales,
            "lists": list(lists),
            "frames": frames,
        }
