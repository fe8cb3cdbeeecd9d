"""What a large repository makes the user wait for: undo's scans, and an isolated task's copy."""

import itertools
import shutil
from dataclasses import dataclass
from statistics import median

from . import system
from .agents import ESC
from .bench import Bench
from .errors import require
from .report import adds, at_most, times
from .running import milliseconds
from .scratch import Scratch
from .work import README, README_TEXT, repository, require_sandbox_and_undo

SESSIONS = 5
LATER_COMMANDS = 20


@dataclass(frozen=True)
class Commands:
    """The milliseconds of a session's first command and of a later one, and its peak memory in MiB."""

    first: float
    later: float
    memory: float


def undo(bench: Bench) -> None:
    files = bench.size(50_000)
    with repository(bench.steerline, 0) as empty, repository(bench.steerline, files) as large:
        status = bench.sample(lambda: large.run("git", "status"))
        launches = bench.alternate(large.to_request, empty.to_request, count=10)
        few, many = commands(bench, empty), commands(bench, large)
        interrupts = interrupt(bench, large), interrupt(bench, empty)
    job, against = f"{files:,} files", "against an empty repository, ms"
    wait = many.first - few.first
    bench.cost(f"{job}: launch to first request, {against}", launches[0], launches[1])
    bench.cost(f"{job}: the first command's wait, against `git status`, ms", wait, status, times(2, "control"))
    bench.cost(f"{job}: a later tool round, {against}", many.later, few.later, adds(20, "control"))
    bench.cost(f"{job}: Esc to `Interrupted`, {against}", *interrupts, adds(50, "control"))


def huge(bench: Bench) -> None:
    def work_in(files: int) -> Commands:
        with repository(bench.steerline, files) as scratch:
            scratch.run("git", "status")
            return commands(bench, scratch)

    files = bench.size(50_000)
    few, many = work_in(files), work_in(files * 10)
    job, linear = f"{files * 10:,} files, against {files:,}", times(10, "control")
    bench.cost(f"{job}: the first command, ms", many.first, few.first, linear)
    bench.cost(f"{job}: a later tool round, ms", many.later, few.later, linear)
    bench.cost(f"{job}: peak memory, MiB", many.memory, few.memory, linear)


def commands(bench: Bench, scratch: Scratch) -> Commands:
    """Each session starts with an empty undo store, as a user's first one does."""

    def session() -> tuple[float, float, float]:
        shutil.rmtree(scratch.data / "undo", ignore_errors=True)
        with scratch.one_turn() as run:
            figures = run.command(), median(run.command() for _ in range(LATER_COMMANDS)), system.peak_mib()
            require_sandbox_and_undo(scratch, run)
        scratch.run("git", "status")  # Brings git's index up to date with the restored file.
        return figures

    return Commands(*map(median, zip(*(session() for _ in range(bench.size(SESSIONS))))))


def interrupt(bench: Bench, scratch: Scratch) -> float:
    def once() -> float:
        terminal.submit("go")
        terminal.take_request().call("bash", {"command": "echo $((6000000 + 1)); sleep 300"})
        terminal.wait_for("6000001")
        return milliseconds(terminal.type(ESC), terminal.wait_for("Interrupted"))

    with scratch.conversation() as terminal:
        return bench.sample(once)


def isolated(bench: Bench) -> None:
    """No copy and no worktree is removed before the end, so that neither side is slowed by the other's removal."""

    def start_task() -> float:
        with scratch.conversation() as terminal:
            took = milliseconds(terminal.submit("/bg --isolated go"), terminal.request().arrived)
            terminal.command(f"test $(find src node_modules -type f | wc -l) = {files + ignored} && rm {README} && ")
        readme = scratch.project / README
        require(readme.exists() and readme.read_text() == README_TEXT, "the task changed the user's file")
        return took

    def add_worktree() -> float:
        return scratch.run("git", "worktree", "add", "--detach", str(scratch.home / f"worktree-{next(numbers)}"))

    files, ignored, numbers = bench.size(5_000), bench.size(50_000), itertools.count()
    with repository(bench.steerline, files, ignored) as scratch:
        task, worktree = bench.alternate(start_task, add_worktree, count=7)
        names = [path.name for path in scratch.home.glob(".local/share/steerline-copies/**/*-*.*")]
    require("tracked-0.rs" in names, "no copy was found, so ignored files can't be counted in it")
    job = f"an isolated task in {files:,} files and {ignored:,} ignored ones"
    bench.cost(f"{job}: its start, against `git worktree add`, ms", task, worktree, times(1, "control"))
    bench.cost(f"{job}: ignored files copied", sum(name.startswith("ignored-") for name in names), None, at_most(0))
