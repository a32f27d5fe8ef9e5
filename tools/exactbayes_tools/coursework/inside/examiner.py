"""Runs hidden tests on copies of a student's answers. It never runs a student's code."""

import base64
import contextlib
import io
import pickle
from collections.abc import Callable
from typing import Any

from exactbayes_tools.coursework.inside.channel import Channel, describe
from exactbayes_tools.coursework.inside.values import decode
from exactbayes_tools.coursework.inside.verdicts import mark_values

Fetch = Callable[[dict[str, Any]], Any]


class _NoAttribute(AttributeError, AssertionError):
    """The student's fault, which must also read as a missing attribute to ``hasattr``."""


class _Object:
    """Stands in for an object that stays in the student's process."""

    def __init__(self, fetch: Fetch, number: int, kind: str) -> None:
        self._fetch = fetch
        self._number = number
        self._kind = kind

    def __getattr__(self, attribute: str) -> Any:
        # NumPy and SymPy probe such names, and would take the student's word for a memory address.
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        return self._fetch({"object": self._number, "attribute": attribute})

    def __repr__(self) -> str:
        return f"a {self._kind}"


class _Function(_Object):
    """Stands in for something that can be called."""

    def __call__(self, *positional: Any, **named: Any) -> Any:
        arguments = base64.b64encode(pickle.dumps((positional, named))).decode()
        return self._fetch({"object": self._number, "arguments": arguments})


class _Namespace(dict[str, Any]):
    """A test's variables, which takes the student's answers when they are first used."""

    def __init__(self, fetch: Fetch, student_id: str) -> None:
        super().__init__(STUDENT_ID=student_id, __name__="__main__")
        self.fetch = fetch
        self.answers: list[str] = []

    def __missing__(self, name: str) -> Any:
        if name not in self.answers:
            raise KeyError(name)
        self[name] = self.fetch({"name": name})
        return self[name]


def examine(
    request: dict[str, Any], ask: Callable[[dict[str, Any]], dict[str, Any]]
) -> dict[str, Any]:
    """Run one hidden test, after the cells that give it the student's data.

    ``ask`` puts a question to the student's process. Their errors arrive as assertions, so any
    other is the test's own fault.
    """

    def stand_in(number: int, is_callable: bool, kind: str) -> _Object:
        return (_Function if is_callable else _Object)(fetch, number, kind)

    def fetch(question: dict[str, Any]) -> Any:
        reply = ask(question)
        if "error" in reply:
            kind = _NoAttribute if reply.get("no_attribute") else AssertionError
            raise kind(str(reply["error"]))
        return decode(reply.get("value"), stand_in)

    namespace = _Namespace(fetch, request["student_id"])
    try:
        for source in request["preparation"]:
            exec(source, namespace)
        namespace.answers = request["answers"]
        return {"values": mark_values(request["test"], namespace)}
    except Exception as error:
        return {"fault": describe(error)}


def main() -> None:
    """Answer the marker until it goes."""
    channel = Channel()

    def ask(question: dict[str, Any]) -> dict[str, Any]:
        channel.send({"question": question})
        return channel.receive()

    while True:
        request = channel.receive()
        # One examiner serves many students, so its printing must not add up to a limit.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            channel.send(examine(request, ask))


if __name__ == "__main__":
    main()
