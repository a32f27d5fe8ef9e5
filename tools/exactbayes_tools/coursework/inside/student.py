"""Runs a student's cells and reports the values that they leave. It never sees a hidden test."""

import base64
import io
import json
import os
import pickle
import sys
from typing import Any

import matplotlib.pyplot as plt
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from exactbayes_tools.coursework.inside.channel import Channel, describe
from exactbayes_tools.coursework.inside.values import encode

# The status of a copy that was told to leave. Any other is a crash.
_LEFT = 99


class _Silence(DisplayHook):
    """Keeps a cell's last value in `_` and `Out`, and spares the work of showing it."""

    def write_output_prompt(self) -> None:
        pass

    def compute_format_data(self, result: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}


class _Shell(InteractiveShell):
    """IPython, so that magics work as they do in Jupyter, with nothing to show anything on."""

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """Spare the work: errors go in the reply."""

    def ask_exit(self) -> None:
        """Carry on after exit(), so that later exercises are still marked."""


class Kernel:
    """Runs cells as Jupyter does."""

    def __init__(self) -> None:
        settings = Config({"HistoryManager": {"enabled": False}})
        self._shell = _Shell.instance(config=settings, ipython_dir=".", displayhook_class=_Silence)
        self.namespace: dict[str, Any] = self._shell.user_ns
        sys.path.insert(0, "")

    def run(self, source: str, *, is_cell: bool = False) -> None:
        """Run code. Only a cell of the notebook leaves its trace in `In`, `Out` and `_`."""
        result = self._shell.run_cell(source, store_history=is_cell, silent=not is_cell)
        plt.close("all")
        sys.stdout.flush()
        result.raise_error()

    def show(self, source: str) -> list[dict[str, Any]]:
        """Run a cell, and return its outputs as a notebook would keep them."""
        is_quiet = source.rstrip().endswith(";")
        self._shell.ast_node_interactivity = "none" if is_quiet else "last_expr"
        with capture_output() as captured:
            self._shell.display_trap.hook = sys.displayhook
            result = self._shell.run_cell(source)
        outputs: list[dict[str, Any]] = [{"text": captured.stdout}]
        outputs += [{"data": each.data} for each in captured.outputs]
        for figure in map(plt.figure, plt.get_fignums()):
            figure.savefig(picture := io.BytesIO(), format="png", dpi=100, bbox_inches="tight")
            outputs.append({"data": {"image/png": base64.b64encode(picture.getvalue()).decode()}})
        plt.close("all")
        result.raise_error()
        return outputs


class Session:
    """A notebook's variables, and the objects among them that a test is using."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._objects: list[Any] = []
        self._remembered: dict[str, Any] = {}

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        """Do what is asked, and give the result or the error."""
        try:
            return {"value": encode(self._serve(request), self._keep)}
        except BaseException as error:
            return {
                "error": describe(error),
                "no_attribute": isinstance(error, AttributeError),
                "no_memory": isinstance(error, MemoryError),
            }

    def _serve(self, request: dict[str, Any]) -> Any:
        namespace = self._kernel.namespace
        match request:
            case {"cell": source}:
                self._kernel.run(source, is_cell=True)
            case {"run": source}:
                self._kernel.run(source)
            case {"show": source}:
                return json.dumps(self._kernel.show(source), default=str)
            case {"remember": _}:
                self._remembered = dict(namespace)
            case {"restore": _}:
                namespace.clear()
                namespace.update(self._remembered)
            case {"name": name}:
                if name not in namespace:
                    raise AssertionError(f"The notebook does not define {name}.")
                return namespace[name]
            case {"object": number, "attribute": attribute}:
                return getattr(self._objects[number], attribute)
            case {"object": number, "arguments": arguments}:
                # Pickles travel in this direction only: from the tests to the student.
                positional, named = pickle.loads(base64.b64decode(arguments))
                return self._objects[number](*positional, **named)
        return None

    def _keep(self, value: Any) -> int:
        """Hold an object that cannot be copied, and return its number."""
        self._objects.append(value)
        return len(self._objects) - 1


def main() -> None:
    """Answer the marker until it goes.

    From "branch" to "leave" a copy of the process answers, and is then thrown away. So a test that
    calls a student's function cannot change what their later cells compute.
    """
    channel = Channel()
    session = Session(Kernel())
    original = os.getpid()
    while True:
        request = channel.receive()
        if "leave" in request and os.getpid() != original:
            os._exit(_LEFT)
        copy = os.fork() if "branch" in request and sys.platform == "linux" else 0
        if copy and os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1]) != _LEFT:
            os._exit(1)
        channel.send(session.reply(request))


if __name__ == "__main__":
    main()
