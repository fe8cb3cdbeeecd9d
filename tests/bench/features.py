"""What a feature costs: the same job with it and without."""

import threading
import time
from contextlib import contextmanager
from statistics import mean

from . import system
from .agents import ESC
from .errors import require
from .report import adds, at_most, times
from .running import milliseconds
from .scratch import Scratch, files_in, write
from .speed import key_to_close
from .work import code, command_round

TASK_DELTAS_A_SECOND = 20
KEY_GAP_SECS = 0.02


def tasks(bench):
    def figures():
        echo = bench.sample(lambda: key_echo(terminal))
        terminal.type("\x15")  # Ctrl+U
        return echo, bench.sample(lambda: key_to_close(terminal, ESC), most=10), system.resident_mib()

    count = bench.size(100)
    with Scratch(bench.steerline, f"[tasks]\nmax_running = {count}\n") as scratch, scratch.conversation() as terminal:
        write(scratch.project / "jobs.txt", "".join(f"job {number}\n" for number in range(count)))
        without = figures()
        terminal.submit("/batch jobs.txt")
        with streaming([terminal.take_request() for _ in range(count)]):
            terminal.settle()
            with_them = figures()
    rows = [
        ("key echo, ms", times(2, "control")),
        ("Esc to closed connection, ms", times(2, "control")),
        ("memory, MiB", adds(count // 2, "control")),
    ]
    for (name, goal), figure, other in zip(rows, with_them, without):
        bench.cost(f"{count} tasks streaming, against none: {name}", figure, other, goal)


def key_echo(terminal):
    time.sleep(KEY_GAP_SECS)
    return milliseconds(terminal.type("z"), terminal.wait_for("z"))


@contextmanager
def streaming(replies):
    def feed():
        while True:
            for reply in replies:
                reply.delta("word ")
                if is_over.wait(1 / TASK_DELTAS_A_SECOND / len(replies)):
                    return

    is_over, feeder = threading.Event(), threading.Thread(target=feed)
    feeder.start()
    try:
        yield
        require(feeder.is_alive(), "a task stopped listening")
    finally:
        is_over.set()
        feeder.join()


def long_turn(bench):
    count, took, memory = bench.size(1000), [], []
    with Scratch(bench.steerline, "context_window = 16_000\n") as scratch:
        for number in range(count):
            write(scratch.project / f"{number}.rs", f"// part {number}.\n{code(50)}")
        with scratch.one_turn() as run:
            for number in range(count):
                took.append(run.round("read", {"path": f"{number}.rs"}, f"part {number}."))
                memory.append(system.resident_mib())
        require(scratch.model.summaries, "the turn was never compacted")
    # Means, so that the compactions count. The first tenth is a warm-up, in which the window fills.
    tenth = count // 10
    job = f"a turn of {count:,} rounds, last tenth against second"
    for name, series in [("a round, ms", took), ("memory, MiB", memory)]:
        bench.cost(f"{job}: {name}", mean(series[-tenth:]), mean(series[tenth : 2 * tenth]), times(1.1, "control"))


def reading(bench):
    def stored_after(then):
        with scratch.one_turn() as run:
            run.round("read", {"path": "notes.rs"}, "value_0000001")
            run.round("grep", {"pattern": "value_0+2"}, "notes.rs:3:")
            run.round("glob", {"pattern": "*.rs"}, "notes.rs")
            then(run)
            run.say()
            run.finish()
        return len(files_in(scratch.data / "undo"))

    with Scratch(bench.steerline) as scratch:
        write(scratch.project / "notes.rs", code(10))
        only_reading = stored_after(lambda run: None)
        with_a_command = stored_after(lambda run: command_round(run, bench.steerline))
    require(with_a_command, "a command stored nothing either, so this looks in the wrong place")
    bench.cost("only reading, against a command: files kept for undo", only_reading, with_a_command, at_most(0))


def socket(bench):
    """No flag turns the socket off, but a file in the place of its folder keeps it from being made."""
    with Scratch(bench.steerline) as usual, Scratch(bench.steerline) as blocked:
        write(blocked.data / "live", "")
        with usual.conversation() as terminal:
            terminal.submit("go")
            terminal.say()
            terminal.settle()
            require(any(path.is_socket() for path in usual.data.glob("live/*")), "no socket was made")
        figures = bench.alternate(usual.to_prompt, blocked.to_prompt, count=200)
    bench.cost("the socket, against none: launch to prompt, ms", *figures, times(1.05, "control"))


def skills(bench):
    def memory(scratch):
        with scratch.conversation() as terminal:
            terminal.settle()
            return system.resident_mib()

    with Scratch(bench.steerline) as skilled, Scratch(bench.steerline) as bare:
        for number in range(100):
            text = f"---\nname: skill-{number}\ndescription: Use when asked for chore {number}.\n---\n{code(40)}"
            write(skilled.project / f".steerline/skills/skill-{number}/SKILL.md", text)
        with skilled.one_turn() as run:
            require(run.request().body.count(b"for chore") == 100, "not every skill reached the model")
        launches = bench.alternate(skilled.to_prompt, bare.to_prompt, count=50)
        bench.cost("100 skills, against no extension: launch to prompt, ms", *launches, adds(10, "control"))
        bench.cost("100 skills, against no extension: memory, MiB", memory(skilled), memory(bare))


MEASURES = [tasks, long_turn, reading, socket, skills]
