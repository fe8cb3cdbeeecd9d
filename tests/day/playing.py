"""Plays one job. Each is played in a process of its own, since it takes its own mounts and network."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..bench import system
from ..bench.errors import Failure, require
from . import machine
from .desk import Desk, Setting, fresh_home
from .jobs import JOBS
from .servers import web_server


@dataclass(frozen=True)
class Result:
    has_met_goal: bool
    line: str
    # This holds the model's side of the job, and then the screens.
    details: str


@contextmanager
def clearing_up_when_stopped() -> Iterator[None]:
    """On Ctrl+C the pool sends SIGTERM, and the job must then end its own tmux and steerline."""
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    yield
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def play(assignment: tuple[str, Setting]) -> Result:
    name, setting = assignment
    job, verdict, began = JOBS[name], "ok", time.monotonic()
    machine.step_aside()
    system.adopt_orphans()
    with clearing_up_when_stopped(), fresh_home(setting.project), web_server() as port:
        desk = Desk(setting, port)
        try:
            job.play(desk)
            require(desk.inbox.is_empty(), "steerline sent a request that the job did not need")
            require(desk.user.questions <= job.most_questions, "too many questions")
        except (Failure, OSError, subprocess.CalledProcessError) as failure:
            verdict = f"FAILED: {failure}"
        finally:
            details = "\n".join([*desk.inbox.log, desk.user.screens()])
            desk.close()
    figures = f"questions: {desk.user.questions} of {job.most_questions} {time.monotonic() - began:4.0f} s"
    line = f"{setting.project.name:11} {setting.tier:18} {name:12} {figures}  {verdict}"
    return Result(verdict == "ok", line, details)
