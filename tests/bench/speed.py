"""The measures that steerline and its peers take side by side. Each takes one agent."""

import re
import time
from functools import partial
from statistics import median

from . import system
from .agents import CTRL_C, ESC, Agent, Steerline
from .bench import Bench
from .errors import require
from .report import at_most, times
from .running import Terminal, milliseconds
from .scratch import Scratch, write
from .work import BRANCH, README, USUAL_FILES, answer, repository, require_sandbox_and_undo

IDLE_AFTER_SECS = 1
IDLE_SECS = 11  # Long enough to see the 10 s timers that thread pools often have.
# The number of deltas, and the most that come in a second: a model's usual pace, and then a burst.
STREAMS = [(1_000, 100), (20_000, 5_000)]
COLOURED_CODE = re.compile(rb"def ?\x1b\[[0-9;]*m")
STYLE = re.compile(rb"\x1b\[[0-9;]*m")


def launch(bench: Bench, agent: Agent) -> None:
    goal = times(0.75, "aichat")
    with Scratch(agent) as empty, repository(agent) as project:
        write(project.project / README, "An uncommitted change.\n")
        for place, scratch in [("an empty folder", empty), (f"a repository of {USUAL_FILES} files", project)]:
            bench.side(f"launch to prompt in {place}, ms", agent, bench.sample(scratch.to_prompt), goal)
            bench.side(f"launch to first request in {place}, ms", agent, bench.sample(scratch.to_request), goal)


def request(bench: Bench, agent: Agent) -> None:
    # steerline offers every tool only in a conversation with surveys on.
    is_ours = isinstance(agent, Steerline)
    with repository(agent) as scratch, scratch.conversation(*["--survey"] * is_ours) as terminal:
        terminal.submit("go")
        body = terminal.request().body
    if agent is bench.steerline:
        require(b'"ask_user"' in body and BRANCH.encode() in body, "the request lacks a tool, or git's state")
    bench.side("first request with every built-in tool, bytes", agent, len(body), at_most(6500))


def idle(bench: Bench, agent: Agent) -> None:
    goal, seconds = times(1.25, "aichat"), bench.size(IDLE_SECS)
    with repository(agent) as scratch, scratch.conversation() as terminal:
        time.sleep(IDLE_AFTER_SECS)
        bench.side("idle at the start: memory, MiB", agent, system.resident_mib(), goal)
        terminal.submit("go")
        terminal.command()
        terminal.say("".join(answer(1)) + "Finished")
        terminal.wait_for("Finished")
        time.sleep(IDLE_AFTER_SECS)
        bench.side("idle after a turn: memory, MiB", agent, system.resident_mib(), goal)
        bench.side("idle after a turn: memory with shared pages counted once, MiB", agent, system.proportional_mib())
        bench.side(f"idle after a turn: wake-ups in {seconds} s", agent, system.wake_ups(seconds), at_most(0))


def rounds(bench: Bench, agent: Agent) -> None:
    with repository(agent) as scratch, scratch.one_turn() as run:
        run.command()
        figure = median(run.command() for _ in range(bench.size(50)))
        if isinstance(agent, Steerline):
            require_sandbox_and_undo(scratch, run)
    bench.side("a tool round, ms", agent, figure, times(0.5, "aichat", "pi"))


def stream(bench: Bench, agent: Agent) -> None:
    for deltas, rate in STREAMS:
        words = answer(bench.size(deltas))
        with Scratch(agent) as scratch, scratch.conversation() as terminal:
            terminal.submit("go")
            reply = terminal.take_request()
            before = system.cpu_seconds()
            for word in words:
                reply.delta(word)
                time.sleep(1 / rate)
            reply.say("Finished")
            terminal.wait_for("Finished")
            terminal.settle()
            cpu = system.cpu_seconds() - before
            text = STYLE.sub(b"", terminal.shown)
            headings = [word for word in words if word.startswith("Finding")]
            require(all(heading.strip().encode() in text for heading in headings), "a section was never shown")
            if agent.name != "baseline":  # An older build may not render.
                require(COLOURED_CODE.search(terminal.shown), "the code was not coloured")
        measure = f"an answer of {len(words):,} deltas, up to {rate:,} a second: CPU, ms"
        bench.side(measure, agent, cpu * 1000, times(0.25, "aichat"))


def cancel(bench: Bench, agent: Agent) -> None:
    for key, name in [(ESC, "Esc"), (CTRL_C, "Ctrl+C")]:
        if key in agent.stop_keys:
            with Scratch(agent) as scratch, scratch.conversation() as terminal:
                figure = bench.sample(partial(key_to_close, terminal, key))
            bench.side(f"{name} to closed connection, ms", agent, figure)


def key_to_close(terminal: Terminal, key: str) -> float:
    terminal.submit("go")
    reply = terminal.take_request()
    reply.delta("Begun and ")
    terminal.wait_for("Begun")
    time.sleep(0.01)  # Or the key would queue behind the drawing of that word.
    took = milliseconds(terminal.type(key), reply.closed())
    require(took > 0, "the connection was closed before the key")
    return took
