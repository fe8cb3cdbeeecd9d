"""What undo makes a command and an interrupt wait for in a large repository."""

import shutil
from statistics import median
from typing import Any

from . import system
from .agents import ESC
from .report import adds, times
from .running import milliseconds
from .scale import plant
from .scratch import Scratch
from .work import command_round

REPEATS = 7


def waits(bench: Any) -> None:
    files = bench.size(50_000)
    with Scratch(bench.steerline) as empty, Scratch(bench.steerline) as large:
        plant(large, files)
        status = median(large.run("git", "status") for _ in range(REPEATS))
        (first_empty, later_empty, _), (first, later, _) = commands(empty), commands(large)
        job = f"in {files:,} files"
        bench.cost(f"the first command's wait {job}, against `git status`, ms", first - first_empty, status, times(2, "control"))
        bench.cost(f"a later command {job}, against an empty folder, ms", later, later_empty, adds(20, "control"))
        bench.cost(f"Esc to Interrupted {job}, against an empty folder, ms", interrupt(large), interrupt(empty), adds(50, "control"))


def growth(bench: Any) -> None:
    def work_in(files: int) -> dict[str, float]:
        with Scratch(bench.steerline) as scratch:
            plant(scratch, files)
            first, later, memory = commands(scratch)
        return {"first command, ms": first, "later command, ms": later, "peak memory, MiB": memory}

    bench.growth("a repository of {} files", 50_000, work_in)


def commands(scratch: Any) -> tuple[float, float, float]:
    """The times of a session's first command, with an empty store, and of a later one. Also the peak memory."""
    shutil.rmtree(scratch.data / "undo", ignore_errors=True)
    with scratch.one_turn() as run:
        first = command_round(run, scratch.agent)
        return first, median(command_round(run, scratch.agent) for _ in range(REPEATS)), system.peak_mib()


def interrupt(scratch: Any) -> float:
    def once() -> float:
        terminal.submit("go")
        terminal.take_request().call(*scratch.agent.shell("echo $((7000000 + 1)); sleep 300"))
        terminal.wait_for("7000001")
        return float(milliseconds(terminal.type(ESC), terminal.wait_for("Interrupted")))

    with scratch.conversation() as terminal:
        return median(once() for _ in range(REPEATS))


MEASURES = [waits, growth]
