"""The measures that steerline and its peers take side by side. Each takes one agent."""

import threading
import time
from statistics import median

from . import bare, system
from .agents import CTRL_C, ESC, Steerline
from .report import at_most, times
from .running import milliseconds
from .scratch import Scratch, files_in
from .work import command_round, words

ESC_WAIT_MS = 25
IDLE_AFTER_SECS = 1
IDLE_SECS = 11  # Long enough to see the 10 s timers that thread pools often have.
DELTA_GAP_SECS = 0.0002
MEMORY_POLL_SECS = 0.02
FLOODS = 5


def prompt(bench, agent):
    if agent.prompt:
        with Scratch(agent) as scratch:
            bench.side("launch to prompt, ms", agent, bench.sample(scratch.to_prompt), times(0.5, "aichat"))


def request(bench, agent):
    def launch():
        with scratch.one_turn() as run:
            sizes.append(len(run.request().body))
            return milliseconds(run.launched, run.request().arrived)

    sizes = []
    with Scratch(agent) as scratch:
        bench.side("launch to first request, ms", agent, bench.sample(launch), times(0.6, "aichat"))
        if isinstance(agent, Steerline):
            # Only a conversation with surveys on has every tool.
            with scratch.conversation("--survey") as terminal:
                terminal.submit("go")
                sizes.append(len(terminal.request().body))
        bench.side("first request with all built-in tools, bytes", agent, sizes[-1], at_most(5499))


def idle(bench, agent):
    if not agent.prompt:
        return
    with Scratch(agent) as scratch, scratch.conversation() as terminal:
        time.sleep(IDLE_AFTER_SECS)
        bench.side("idle at the start: memory, MiB", agent, system.resident_mib(), times(1.25, "aichat"))
        terminal.submit("go")
        command_round(terminal, agent)
        terminal.say("Finished")
        terminal.wait_for("Finished")
        time.sleep(IDLE_AFTER_SECS)
        bench.side("idle after a turn: memory, MiB", agent, system.resident_mib())
        seconds = bench.size(IDLE_SECS)
        bench.side(f"idle after a turn: wake-ups in {seconds} s", agent, system.wake_ups(seconds), at_most(0))


def rounds(bench, agent):
    with Scratch(agent) as scratch, scratch.one_turn() as run:
        figure = median([command_round(run, agent) for _ in range(1 + bench.size(50))][1:])
    bench.side("one tool round, ms", agent, figure, times(0.5, "aichat", "pi"))


def stream(bench, agent):
    if not agent.prompt:
        return
    deltas = bench.size(20_000)
    with Scratch(agent) as scratch, scratch.conversation() as terminal:
        terminal.submit("go")
        reply = terminal.take_request()
        cpu, shown = system.cpu_seconds(), len(terminal.shown)
        for word in words(deltas):
            reply.delta(word)
            time.sleep(DELTA_GAP_SECS)
        reply.say("Finished")
        terminal.wait_for("Finished")
        terminal.settle()
        cpu, shown = system.cpu_seconds() - cpu, len(terminal.shown) - shown
    bench.side(f"{deltas:,} deltas: CPU, s", agent, cpu, times(0.25, "aichat"))
    bench.side(f"{deltas:,} deltas: bytes on the terminal", agent, shown, times(1, "aichat"))


def flood(bench, agent):
    def watch_memory():
        while not is_over.wait(MEMORY_POLL_SECS):
            memory.append(system.resident_mib())

    def megabytes_kept():
        return sum(path.stat().st_size for path in files_in(scratch.root)) / 1e6

    if not agent.cuts_output:
        return
    megabytes, memory, is_over = bench.size(500), [], threading.Event()
    with Scratch(agent) as scratch, scratch.one_turn() as run:
        command_round(run, agent)
        before, command = megabytes_kept(), f"yes a line of a very long build log | head -c {megabytes}000000"
        threading.Thread(target=watch_memory).start()
        try:
            command_round(run, agent, f"{command}; ")
        finally:
            is_over.set()
        memory.append(system.peak_mib())
        kept = megabytes_kept() - before
        took, floor = bench.alternate(
            lambda: command_round(run, agent, f"{command}; "),
            lambda: scratch.run("bash", "-c", f"{command} | cat > /dev/null"),
            count=FLOODS,
        )
    job = f"{megabytes} MB of tool output"
    bench.side(f"{job}: time, s", agent, took / 1000, times(0.5, "codex"))
    bench.side(f"{job}: the same piped to `cat`, s", agent, floor / 1000)
    bench.side(f"{job}: peak memory, MiB", agent, max(memory), at_most(20))
    bench.side(f"{job}: left on disk, MB", agent, kept, at_most(10))


def cancel(bench, agent):
    keys = {CTRL_C: ("Ctrl+C", at_most(1)), ESC: ("Esc", at_most(ESC_WAIT_MS + 2))}
    for key in agent.stop_keys:
        name, goal = keys[key]
        with Scratch(agent) as scratch, scratch.conversation() as terminal:
            figure = bench.sample(lambda: key_to_close(terminal, key))
        bench.side(f"{name} to closed connection, ms", agent, figure, goal)
    if isinstance(agent, Steerline):
        bench.side("a key to closed connection in a bare shell, ms", agent, bench.sample(bare.key_to_close))


def key_to_close(terminal, key):
    terminal.submit("go")
    reply = terminal.take_request()
    reply.delta("Begun and ")
    terminal.wait_for("Begun")
    time.sleep(0.01)  # Or the key would queue behind the drawing of that word.
    return milliseconds(terminal.type(key), reply.closed())


MEASURES = [prompt, request, idle, rounds, stream, flood, cancel]
