"""The user's side of a job: a terminal in tmux, on which every question is counted and answered with yes."""

import os
import re
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from ..bench.errors import DEADLINE_SECS, Failure
from ..screens.capture import Tmux
from .machine import HOME, WORKSPACE

POLL_SECS = 0.03
QUESTION = re.compile(r"(allow>|plan>|\[y/N\]>?)$")
T = TypeVar("T")


class User:
    def __init__(self) -> None:
        self.questions = 0
        self._tmux = Tmux(HOME)
        self._terminals = 0
        self._earlier_screens: list[str] = []
        self._first_new_row = 0

    def open(self, command: list[str]) -> None:
        """Runs a command in a new terminal, which stays readable after the command has ended."""
        if self._terminals:
            self._earlier_screens.append("\n".join(self._rows()))
        self._terminals += 1
        self._first_new_row = 0
        options = ["set", "-g", "remain-on-exit", "on", ";", "set", "-g", "history-limit", "50000", ";"]
        size = ["-x", "100", "-y", "40"]
        self._tmux.run(*options, "new-session", "-d", "-s", self._name(), *size, "-c", str(WORKSPACE), *command)

    def close(self) -> None:
        if self._terminals:
            self._tmux.run("kill-server")

    def cut_off(self) -> None:
        """Kills the terminal's program, which is the ssh client."""
        os.kill(int(self._pane("pane_pid")), signal.SIGKILL)
        self.wait_for_exit()

    def enter(self, line: str) -> None:
        """Types a line at the prompt or during a turn. Later waits see only what is shown from now on."""
        self.wait_until("the prompt", lambda: re.match(r">$|Working…", self._rows()[-1]))
        self._tmux.run("send-keys", "-t", self._name(), "-l", line)
        self.wait_until("the draft", lambda: self._rows()[-1].endswith(line[-10:]))
        # The status row and a command's latest line stand above the draft, and are replaced.
        rows = self._rows()
        self._first_new_row = len(rows) - (2 if rows[-2].startswith("Working…") else 1)
        self.press("Enter")

    def press(self, *keys: str) -> None:
        self._tmux.run("send-keys", "-t", self._name(), *keys)

    def sees(self, pattern: str) -> re.Match[str]:
        search = re.compile(pattern, re.MULTILINE).search
        return self.wait_until(repr(pattern), lambda: search("\n".join(self._rows()[self._first_new_row :])))

    def wait_for_exit(self) -> None:
        self.wait_until("the exit", lambda: self._pane("pane_dead") == "1")

    def wait_until(self, what: str, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + DEADLINE_SECS
        while not (found := condition()):
            if time.monotonic() > deadline:
                raise Failure(f"waited in vain for {what}")
            self._answer_any_question()
            time.sleep(POLL_SECS)
        return found

    def screens(self) -> str:
        """Gives all that the job's terminals have shown."""
        current = ["\n".join(self._rows())] if self._terminals else []
        return "\n\n[a new terminal]\n".join(self._earlier_screens + current)

    def _answer_any_question(self) -> None:
        asked = self._rows()
        if QUESTION.search(asked[-1]) and self._pane("pane_dead") == "0":
            self.questions += 1
            self.press("y")
            self._wait_for_change(asked)
            typed = self._rows()
            self.press("Enter")
            self._wait_for_change(typed)

    def _wait_for_change(self, rows: list[str]) -> None:
        deadline = time.monotonic() + DEADLINE_SECS
        while self._rows() == rows:
            if time.monotonic() > deadline:
                raise Failure("the question took no answer")
            time.sleep(POLL_SECS)

    def _rows(self) -> list[str]:
        text = self._tmux.run("capture-pane", "-t", self._name(), "-p", "-J", "-S", "-")
        return [row.rstrip() for row in text.rstrip().split("\n")]

    def _pane(self, variable: str) -> str:
        return self._tmux.run("display-message", "-t", self._name(), "-p", f"#{{{variable}}}").strip()

    def _name(self) -> str:
        return f"terminal{self._terminals}"
