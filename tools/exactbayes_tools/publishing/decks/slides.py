"""Lay a chapter's chosen parts out as slides, in Markdown."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from itertools import pairwise, takewhile
from textwrap import indent

from exactbayes_tools.publishing.decks.choice import LOOKS_BACK, chosen
from exactbayes_tools.publishing.decks.outline import Part, Section

# Heights are in lines of text. They are estimates, and slides.js makes up small differences.
_ROOM = 10
_ROOM_WITH_RECALL = 13
_SHORT = 3
_CHARACTERS_IN_A_LINE = 78
_ROOM_BESIDE_A_FIGURE = 15
_CHARACTERS_BESIDE_A_FIGURE = 35
_CAPTION_TYPE = 0.8
_GAP = 0.45
# What it costs to start a slide in a bad place. Leaving ten lines empty costs 25.
_CUT_IN_PARAGRAPH = 30
_CUT_LOOKING_BACK = 25
_CUT_IN_SENTENCE = 500

_SHOWN = {"display", "list", "table", "output"}
_EQUATION_NUMBER = re.compile(r"\(\d+\.\d+\)")


@dataclass(frozen=True)
class _Line:
    """A sentence, or a formula, list or table, and the cost of starting a slide with it."""

    text: str
    cut: float


@dataclass(frozen=True)
class _Slide:
    kind: str
    title: str
    texts: list[str]


def slides(sections: list[Section], equations: dict[str, str]) -> Iterator[str]:
    """Yield each slide. ``equations`` has the displays that the chapter cites, by their numbers."""
    last_step = question = _Slide("cover", "", [""])
    for section in chosen(sections):
        for slide in _section(section.title, section.parts):
            if slide.kind == "answer":
                start = " ".join(question.texts)
            else:
                start = _starting_point(slide, last_step)
            recalled = [indent(text, "> ") for text in _recalled(slide, start, equations)]
            heading = f'<!-- .slide: class="{slide.kind}" -->\n## {slide.title}'
            yield "\n\n".join([heading, *recalled, *slide.texts])
            if slide.kind == "check":
                question = slide
            elif slide.kind != "answer":
                last_step = slide


def _starting_point(slide: _Slide, before: _Slide) -> str:
    """Return the formula or table that a step goes on from, or the sentence that it leans on."""
    if slide.kind not in ("step", "result"):
        return ""
    # The words under a new heading that asks a question look back to that.
    answers_title = slide.title != before.title and slide.title.endswith("?")
    looks_back = LOOKS_BACK.match(slide.texts[0]) and not answers_title
    if before.kind == "result":
        return "\n".join(text for text in before.texts if text.startswith("$$"))
    last = before.texts[-1]
    if last.startswith(("$$", "|", "<table", "<pre")):
        return last if looks_back or slide.title == before.title else ""
    return last if looks_back and last[:1].isupper() else ""


def _recalled(slide: _Slide, start: str, equations: dict[str, str]) -> list[str]:
    """Choose, as far as there is room, what a slide starts from and the equations that it cites."""
    if slide.kind == "figure":
        return []
    numbers = _EQUATION_NUMBER.findall(" ".join(slide.texts))
    cited = [equations[number] for number in numbers if number in equations]
    recalled: list[str] = []
    for text in dict.fromkeys([start, *cited]):
        is_new = text and text not in slide.texts
        if is_new and _height([*recalled, text, *slide.texts]) <= _ROOM_WITH_RECALL:
            recalled.append(text)
    return recalled


def _section(title: str, parts: list[Part]) -> Iterator[_Slide]:
    while parts:
        run = _running(parts)
        part, *parts = parts[len(run) :] or [Part("end")]
        if part.kind == "result":
            # A few words on either side of a result go on its slide.
            lead = _if_short(run)
            remark = _if_short(_running(parts))
            part = replace(part, inside=[*lead, *part.inside, *remark])
            run = run[len(lead) :]
            parts = parts[len(remark) :]
        elif part.kind == "figure" and _if_short(run):
            # So few words only point to the figure.
            run = []
        yield from _passage("step", title, run)

        if part.kind == "figure":
            reading, parts = _reading(parts)
            yield from _figure(title, part, reading)
        elif part.kind == "tip":
            yield from _quick_check(part)
        elif part.kind == "aims":
            # What the chapter builds on comes after the list.
            yield from _passage(part.kind, part.title, part.inside[:2])
        else:
            yield from _passage(part.kind, part.title, part.inside)


def _running(parts: list[Part]) -> list[Part]:
    """Return the parts before the next figure or box."""
    return list(takewhile(lambda part: part.kind in {"paragraph", *_SHOWN}, parts))


def _if_short(parts: list[Part]) -> list[Part]:
    return parts if _height([line.text for line in _lines(parts)]) < _SHORT else []


def _reading(parts: list[Part]) -> tuple[list[str], list[Part]]:
    """Take the paragraph after a figure, less any sentence that leads to a formula or table."""
    first, following, *_ = [*parts, Part("end"), Part("end")]
    if first.kind != "paragraph":
        return [], parts
    if following.kind in _SHOWN:
        return first.lines[:-1], [Part("paragraph", first.lines[-1:]), *parts[1:]]
    return first.lines, parts[1:]


def _figure(title: str, figure: Part, reading: list[str]) -> Iterator[_Slide]:
    """Show a figure beside its caption and the chapter's reading of it, or else its description."""
    caption, description = figure.lines
    picture = f'<img src="figures/{figure.title}.png" alt="{escape(description)}">'
    if figure.explorer:
        caption += f' <a href="figures/{figure.title}.html" target="_blank">Open its sliders.</a>'
    first, *rest = _lines([Part("paragraph", reading or [description])])
    lines = [_Line(f"> {caption}", 0), replace(first, cut=_CUT_IN_SENTENCE), *rest]
    for texts in _pages(lines, _CHARACTERS_BESIDE_A_FIGURE, _ROOM_BESIDE_A_FIGURE):
        yield _Slide("figure", title, [picture, *texts])


def _quick_check(box: Part) -> Iterator[_Slide]:
    yield from _passage("check", box.title, [p for p in box.inside if p.kind != "dropdown"])
    for answer in (part for part in box.inside if part.kind == "dropdown"):
        yield from _passage("answer", f"{box.title}: the answer", answer.inside)


def _passage(kind: str, title: str, parts: list[Part]) -> Iterator[_Slide]:
    for texts in _pages(_lines(parts), _CHARACTERS_IN_A_LINE, _ROOM):
        yield _Slide(kind, title, texts)


def _lines(parts: list[Part]) -> list[_Line]:
    lines = []
    for before, part in pairwise([Part("start"), *parts]):
        for place, text in enumerate(part.lines):
            looks_back = bool(LOOKS_BACK.match(text)) or (place, before.kind) == (0, "output")
            cut = _CUT_IN_PARAGRAPH * (place > 0) + _CUT_LOOKING_BACK * looks_back
            runs_on = part.kind != "paragraph" or text[0].islower()
            lines.append(_Line(text, _CUT_IN_SENTENCE if runs_on else cut))
    return lines


def _pages(lines: list[_Line], width: int, room: float) -> list[list[str]]:
    """Cut lines into slides at the least total cost, as TeX cuts a paragraph into lines."""

    @cache
    def best(start: int) -> tuple[float, list[list[str]]]:
        choices = []
        for end in range(start + 1, len(lines) + 1):
            texts = [line.text for line in lines[start:end]]
            spare = room - _height(texts, width)
            misfit = spare**2 / 4 if spare >= 0 else 20 * spare**2 - 40 * spare
            cost, rest = best(end)
            choices.append((lines[start].cut + misfit + cost, [texts, *rest]))
        return min(choices, default=(0, []))

    return best(0)[1]


def _height(texts: list[str], width: int = _CHARACTERS_IN_A_LINE) -> float:
    return sum(_GAP + _rows(text, width) for text in texts)


@cache
def _rows(text: str, width: int) -> float:
    if text.startswith("$$"):
        rows = text.split(r"\\")
        tall = sum(bool(re.search(r"\\(d?frac|sum|int|prod)", row)) for row in rows)
        return 1.2 * len(rows) + tall + (r"\underbrace" in text)
    if text.startswith("> "):
        return _CAPTION_TYPE**2 * _rows(text[2:], width)
    # A command prints as about two characters.
    printed = re.sub(r"[$^_{}*]|</?t[^>]*>|\|[-|:]+\|\n", "", re.sub(r"\\[a-zA-Z]+", "xx", text))
    return sum(math.ceil(len(row) / width) for row in printed.splitlines())
