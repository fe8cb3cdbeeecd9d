"""A throw-away home and project for one agent, with a scrubbed environment and a mock model."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Self

from .agents import Agent, Steerline
from .errors import require
from .mock import Model
from .running import Headless, Launch, Terminal, milliseconds

REMOVING_THREADS = 32


class Scratch:
    def __init__(self, agent: Agent, config: str = "") -> None:
        """`config` holds more tables for steerline's config."""
        self.agent, self.model = agent, Model()
        self.root = Path(tempfile.mkdtemp(prefix="bench-"))
        self.home, self.project, temp = folders = [self.root / name for name in ["home", "project", "tmp"]]
        for folder in folders:
            folder.mkdir()
        self.data = self.home / Steerline.DATA
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(temp),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            **agent.environment,
        }
        for path, text in agent.files(self.model.url, "mock").items():
            write(self.home / path, text + config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.model.close()
        remove(self.root)

    def one_turn(self, *flags: str) -> Headless:
        return Headless(self._launch(*flags, *self.agent.one_turn, "go"), [])

    def script(self, lines: Sequence[str], *flags: str) -> Headless:
        return Headless(self._launch(*flags), lines)

    @contextmanager
    def conversation(self, *flags: str) -> Iterator[Terminal]:
        """Starts at the prompt."""
        with Terminal(self._launch(*flags, *self.agent.conversation)) as terminal:
            terminal.wait_for(self.agent.prompt)
            yield terminal

    def to_prompt(self) -> float:
        with Terminal(self._launch(*self.agent.conversation)) as terminal:
            return milliseconds(terminal.launched, terminal.wait_for(self.agent.prompt))

    def to_request(self) -> float:
        with self.one_turn() as run:
            return milliseconds(run.launched, run.request().arrived)

    def run(self, *command: str) -> float:
        """Runs another program in the project, and gives the milliseconds."""
        require(shutil.which(command[0]), f"{command[0]} is not installed")
        start = perf_counter()
        done = subprocess.run(
            command, cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        require(done.returncode == 0, f"{command[0]} failed: {done.stderr[-300:]!r}")
        return milliseconds(start, perf_counter())

    def _launch(self, *arguments: str) -> Launch:
        return Launch([*self.agent.command, *arguments], self.project, self.environment, self.model)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if text.startswith("#!"):
        path.chmod(0o755)


def remove(root: Path) -> None:
    """Deletes files in parallel, because a disk that discards freed blocks can take milliseconds for each."""

    def unlink(folder: str, names: list[str]) -> None:
        for name in names:
            Path(folder, name).unlink()

    with ThreadPoolExecutor(REMOVING_THREADS) as pool:
        for folder, _, names in os.walk(root):
            pool.submit(unlink, folder, names)
    # An overlay leaves a folder that even its owner can't list.
    subprocess.run(["chmod", "-R", "u+rwX", root], check=True)
    shutil.rmtree(root)
