"""A throw-away home and project for one agent, with a scrubbed environment and a mock model."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from .agents import Steerline
from .errors import require
from .mock import Model
from .running import Headless, Terminal, milliseconds


class Scratch:
    def __init__(self, agent, config=""):
        """`config` is appended to steerline's, which ends inside its provider's table."""
        self.agent, self.model = agent, Model()
        self.root = Path(tempfile.mkdtemp(prefix="steerline-bench-"))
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

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.model.close()
        shutil.rmtree(self.root)

    def one_turn(self, *flags):
        return Headless(self, [*flags, *self.agent.one_turn, "go"], [])

    def headless(self, *arguments, lines=()):
        return Headless(self, arguments, lines)

    @contextmanager
    def conversation(self, *flags):
        """Starts at the prompt."""
        with Terminal(self, [*flags, *self.agent.conversation]) as terminal:
            terminal.to_prompt = milliseconds(terminal.launched, terminal.wait_for(self.agent.prompt))
            yield terminal

    def to_prompt(self):
        with self.conversation() as terminal:
            return terminal.to_prompt

    def run(self, *command):
        """Runs another program in the project, and gives the milliseconds."""
        require(shutil.which(command[0]), f"{command[0]} is not installed")
        start = perf_counter()
        done = subprocess.run(
            command, cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        require(done.returncode == 0, f"{command[0]} failed: {done.stderr[-300:]!r}")
        return milliseconds(start, perf_counter())


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if text.startswith("#!"):
        path.chmod(0o755)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
