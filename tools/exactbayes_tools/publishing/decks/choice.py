"""Choose what a lecture shows of a chapter.

Prose leans on what comes before it, and a paragraph's point often comes last. So an argument
is shown whole, but for talk of the code and closing pointers to other parts of the book.
"""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from exactbayes_tools.publishing.decks.outline import Part, Section

_SHOWN_AS_THEY_ARE = {"display", "list", "table", "result", "figure", "aims", "tip"}
_DEFINES = re.compile(r"(?<![\w*\\^{`])\*+[\w$][^*]*\*")
_POINTS_AWAY = re.compile(r"Exercises? \d|Chapter \d+ [a-z]+s\b")
_ABOUT_CODE = re.compile(
    r"`|\b(SymPy|NumPy|SciPy|library|optional section|no output|to type|(the|in) code)\b", re.I
)
LOOKS_BACK = re.compile(
    r"[a-z]|\(|(So(?! far)|That|This|These|Those|But|It|Its|They|Their|Both|Yet|Then|Hence"
    r"|And|Neither|Or|Otherwise|Such|The (first|second|third|last|other|same|two))\b"
    r"|(\S+ ){1,2}(its?|them|they|their|both|therefore|then|also)\b|.* (this|these)\b"
)


def chosen(sections: list[Section]) -> list[Section]:
    """Return the lecture's sections, each with the parts that it shows."""
    opening, *body = sections
    question = list(takewhile(lambda part: part.kind != "aims", opening.parts))
    lecture = [
        Section("The question", 1, question),
        Section("A first look", 1, opening.parts[len(question) :]),
        *(section for section in body if not _ABOUT_CODE.search(section.title)),
    ]
    return [replace(section, parts=_shown(section.parts)) for section in lecture]


def _shown(parts: list[Part]) -> list[Part]:
    # The box of changes to try parts the chapter's answer from its lead to the next.
    parts = list(takewhile(lambda part: part.kind != "try", parts))
    kept: list[Part] = []
    following = ""
    # From the end, since an output stays for the words after it, and keeps those before it.
    for before, part in reversed(list(pairwise([Part("heading"), *parts]))):
        if part.kind == "paragraph":
            runs_on = following == "output" or (following and part.lines[-1][-1] not in ".?")
            part = part if runs_on else Part("paragraph", _spoken(part.lines))
            is_kept = bool(part.lines)
        elif part.kind == "output":
            is_announced = before.lines[-1:] == _spoken(before.lines)[-1:]
            is_kept = is_announced or following == "paragraph"
        else:
            is_kept = part.kind in _SHOWN_AS_THEY_ARE
        if is_kept:
            kept.insert(0, part)
        following = part.kind if is_kept else ""
    return kept


def _spoken(sentences: list[str]) -> list[str]:
    """Leave out each remark on the code, and all of a paragraph that is mostly such remarks."""
    if sum(bool(_ABOUT_CODE.search(sentence)) for sentence in sentences) > len(sentences) / 2:
        return [sentence for sentence in sentences if _DEFINES.search(sentence)]
    kept = [
        sentence
        for remark in _remarks(sentences)
        if not _ABOUT_CODE.search(remark[0]) or any(map(_DEFINES.search, remark))
        for sentence in remark
    ]
    points_away = kept[1:] and _POINTS_AWAY.search(kept[-1]) and not _DEFINES.search(kept[-1])
    return kept[:-1] if points_away else kept


def _remarks(sentences: list[str]) -> list[list[str]]:
    """Group each sentence with those that look back to it, unless they turn to the code."""
    remarks: list[list[str]] = []
    for sentence in sentences:
        if remarks and LOOKS_BACK.match(sentence) and not _ABOUT_CODE.search(sentence):
            remarks[-1].append(sentence)
        else:
            remarks.append([sentence])
    return remarks
