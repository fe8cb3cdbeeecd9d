"""A started agent, headless or on a terminal, together with the model that it talks to."""

import fcntl
import itertools
import os
import re
import select
import signal
import struct
import termios
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Self

from . import system
from .errors import DEADLINE_SECS, Failure, require
from .mock import ChatRequest, Model

ROWS, COLUMNS = 40, 120
QUIET_SECS = 0.1
# Some peers ask where the cursor is and what the terminal can do, and wait to be told.
QUERIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Launch:
    command: list[str]
    folder: Path
    environment: dict[str, str]
    model: Model


class Running:
    def __init__(self, launch: Launch, streams: Sequence[str | Path]) -> None:
        """`streams` are the paths of stdin, stdout and stderr."""
        command = launch.command
        # A session leader that opens a terminal gets it as its own, so this needs no fork of Python.
        opens = [(os.POSIX_SPAWN_OPEN, number, path, os.O_RDWR | os.O_APPEND, 0) for number, path in enumerate(streams)]
        before = os.getcwd()
        os.chdir(launch.folder)
        try:
            self.launched = perf_counter()
            self._pid = os.posix_spawn(
                command[0], command, launch.environment, file_actions=opens, setsid=True, setsigdef=[signal.SIGPIPE]
            )
        finally:
            os.chdir(before)
        self._exit = os.pidfd_open(self._pid)
        self._model = launch.model
        self._request: ChatRequest | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        system.end_descendants()
        os.close(self._exit)
        output = self._close()
        if isinstance(error, Failure):
            raise Failure(f"{error}; its output ends {output[-400:]!r}") from None

    def request(self) -> ChatRequest:
        """The request that waits for an answer, or else the next."""
        self._request = self._request or self._model.request(lambda: not self._exits_within(0))
        return self._request

    def take_request(self) -> ChatRequest:
        request, self._request = self.request(), None
        return request

    def say(self, text: str = "Done.") -> float:
        return self.take_request().say(text)

    def command(self, before: str = "") -> float:
        """Gives the milliseconds from a call of the shell tool to the request that brings its result.

        The command ends by printing a sum, which proves that it ran and makes each call differ.
        """
        number = next(_numbers)
        sent = self.take_request().call("bash", {"command": f"{before}echo $((7000000 + {number}))"})
        request = self.request()
        require(b"%d" % (7_000_000 + number) in request.body, f"the command failed: {request.body[-300:]!r}")
        return milliseconds(sent, request.arrived)

    def _close(self) -> bytes:
        """Gives all that the agent printed."""
        raise NotImplementedError

    def _exits_within(self, seconds: float) -> bool:
        return bool(select.select([self._exit], [], [], seconds)[0])


class Headless(Running):
    def __init__(self, launch: Launch, lines: Sequence[str]) -> None:
        script, self._output = launch.folder.with_name("input"), launch.folder.with_name("output")
        script.write_text("".join(f"{line}\n" for line in lines))
        self._output.write_text("")
        super().__init__(launch, [script if lines else os.devnull, self._output, self._output])

    def finish(self) -> None:
        """Waits for a clean exit."""
        require(self._exits_within(DEADLINE_SECS), "it did not exit")
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        require(code == 0, f"it exited with {code}")

    def _close(self) -> bytes:
        return self._output.read_bytes()


class Terminal(Running):
    def __init__(self, launch: Launch) -> None:
        self.shown = bytearray()
        self._arrivals: list[tuple[int, float]] = []  # When `shown` reached each length.
        self._seen = 0
        self._is_open = True
        self._changed = threading.Condition()
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()
        try:
            super().__init__(launch, [os.ttyname(slave)] * 3)
        finally:
            os.close(slave)

    def type(self, text: str) -> float:
        """Gives the moment. Later waits see only what is shown from now on."""
        data, self._seen, typed = memoryview(text.encode()), len(self.shown), perf_counter()
        while data:
            data = data[os.write(self._master, data) :]
        return typed

    def submit(self, line: str) -> float:
        # Keys that come all at once would be taken for a paste.
        self.settle()
        self.type(line)
        self.wait_for(re.escape(line[-1]))
        self.settle()
        return self.type("\r")

    def wait_for(self, pattern: str) -> float:
        """Gives the moment at which the pattern was shown."""
        search = re.compile(pattern.encode()).search
        with self._changed:
            self._changed.wait_for(lambda: search(self.shown, self._seen) or not self._is_open, DEADLINE_SECS)
            match = search(self.shown, self._seen)
            if match is None:
                raise Failure(f"{pattern!r} was never shown")
            self._seen = match.end()
            return next(moment for length, moment in self._arrivals if length >= self._seen)

    def settle(self) -> None:
        """Waits for a pause in the output."""
        for _ in range(int(DEADLINE_SECS / QUIET_SECS)):
            length = len(self.shown)
            time.sleep(QUIET_SECS)
            if len(self.shown) == length:
                return
        raise Failure("the output never paused")

    def _drain(self) -> None:
        with suppress(OSError):
            while data := os.read(self._master, 1 << 16):
                moment = perf_counter()
                with self._changed:
                    self.shown += data
                    self._arrivals.append((len(self.shown), moment))
                    self._changed.notify()
                for query, answer in QUERIES.items():
                    if query in data:
                        os.write(self._master, answer * data.count(query))
        with self._changed:
            self._is_open = False
            self._changed.notify()

    def _close(self) -> bytes:
        self._reader.join()
        os.close(self._master)
        return bytes(self.shown)


def milliseconds(start: float, end: float) -> float:
    return (end - start) * 1000
