"""A Python process that answers requests, and is stopped if it breaks a limit."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Self

import psutil

from exactbayes_tools.coursework.limits import MB, Limits
from exactbayes_tools.coursework.sandbox import ENVIRONMENT

_TICK = 0.1


class Stopped(Exception):
    """The process is dead, for the reason given."""


@dataclass(frozen=True)
class Conditions:
    """How processes are run: behind which sandbox, if any, and under which limits."""

    sandbox: list[str]
    limits: Limits
    cancelled: threading.Event = field(default_factory=threading.Event)


class Process:
    """A module run as a program, which reads and writes one line of JSON at a time.

    ``spent`` is the time that it has taken over requests. No clock measures this, since the marker
    may be suspended or the machine busy: it is the time spent computing, or seen to be waiting.
    """

    def __init__(self, module: str, conditions: Conditions) -> None:
        self._conditions = conditions
        self.limits = conditions.limits
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._child = psutil.Popen(
            [*conditions.sandbox, sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self._folder.name,
            # The sandbox's first process keeps its environment, and can be seen from inside.
            env={"PATH": os.environ["PATH"]} if conditions.sandbox else os.environ | ENVIRONMENT,
            # Ctrl-C must reach only the marker, or it would count as the student's crash.
            start_new_session=True,
        )
        self.spent = 0.0
        self._printed = 0
        self._cpu = 0.0
        self._talker = ThreadPoolExecutor(1)
        threading.Thread(target=self._count_output, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, request: dict[str, Any], seconds: float | None = None) -> dict[str, Any]:
        """Send a request and return the reply, or kill the process and raise Stopped."""
        seconds = seconds or self.limits.seconds
        started = self.spent
        reply = self._talker.submit(self._exchange, request)
        try:
            while not wait([reply], timeout=_TICK).done:
                self._check_resources()
                if self.spent - started > seconds:
                    raise Stopped(f"time limit ({seconds:g} s)")
            self._check_output(self._printed)
            return reply.result()
        except (Stopped, CancelledError):
            self.close()
            raise

    def close(self) -> None:
        """Kill the process and all that it started."""
        for member in self._family():
            with contextlib.suppress(psutil.Error):
                member.kill()
        self._child.wait()
        self._talker.shutdown(wait=False)
        self._folder.cleanup()

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self._child.stdin.write(json.dumps(request).encode() + b"\n")
            self._child.stdin.flush()
            line = self._child.stdout.readline(self.limits.output_mb * MB + 1)
            self._check_output(len(line))
            return dict(json.loads(line))
        except (OSError, ValueError, TypeError, RecursionError):
            raise Stopped("Python crashed") from None

    def _count_output(self) -> None:
        with self._child.stderr as stream:
            while chunk := stream.read1():
                self._printed += len(chunk)

    def _family(self) -> list[psutil.Process]:
        try:
            return [*self._child.children(recursive=True), self._child]
        except psutil.Error:
            return []

    def _check_output(self, size: int) -> None:
        if size > self.limits.output_mb * MB:
            raise Stopped(f"output limit ({self.limits.output_mb} MB)")

    def _check_resources(self) -> None:
        limits = self.limits
        if self._conditions.cancelled.is_set():
            raise CancelledError
        self._check_output(self._printed)
        family = self._family()
        if len(family) > limits.processes:
            raise Stopped(f"process limit ({limits.processes})")
        memory = 0
        cpu = 0.0
        is_computing = False
        for member in family:
            with contextlib.suppress(psutil.Error), member.oneshot():
                memory += member.memory_info().rss
                cpu += sum(member.cpu_times()[:4])
                is_computing = is_computing or member.status() == psutil.STATUS_RUNNING
        # Every tick costs something, so that nothing can run for ever.
        self.spent += min(max(cpu - self._cpu, _TICK / 20), _TICK) if is_computing else _TICK
        self._cpu = cpu
        if memory > limits.memory_mb * MB and _unshared(family) > limits.memory_mb * MB:
            raise Stopped(f"memory limit ({limits.memory_mb} MB)")


def _unshared(family: list[psutil.Process]) -> int:
    """Measure memory slowly, but without counting twice what a process shares with its copy."""
    memory = 0
    for member in family:
        with contextlib.suppress(psutil.Error):
            try:
                memory += member.memory_full_info().pss
            except (psutil.AccessDenied, AttributeError):
                memory += member.memory_info().rss
    return memory
