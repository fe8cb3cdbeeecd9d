"""What steerline's handling of output costs: a flood from a command, and the renderer at start-up."""

import threading

from . import system
from .bench import Bench
from .errors import require
from .report import at_most, times
from .scratch import Scratch
from .work import is_confined, repository

MEMORY_POLL_SECS = 0.02


def flood(bench: Bench) -> None:
    def watch_memory() -> None:
        while not is_over.wait(MEMORY_POLL_SECS):
            memory.append(system.resident_mib())

    megabytes, is_over = bench.size(500), threading.Event()
    memory: list[float] = []
    # `head` fails unless all that it writes is read.
    command = f"yes a line of a very long build log | head -c {megabytes}000000"
    with repository(bench.steerline) as scratch, scratch.conversation() as terminal:
        terminal.submit("go")
        terminal.request()
        # Watching takes CPU, so memory has a round of its own.
        threading.Thread(target=watch_memory).start()
        try:
            terminal.command(f"{command} && ")
        finally:
            is_over.set()
        took, piped = bench.alternate(
            lambda: terminal.command(f"{command} && "),
            lambda: scratch.run("bash", "-c", f"{command} | cat > /dev/null"),
            count=7,
        )
        memory.append(system.peak_mib())
        require(is_confined(scratch, terminal), "the commands were not confined")
    job = f"{megabytes} MB of tool output"
    bench.cost(f"{job}, against the same piped to `cat`, ms", took, piped, times(1.25, "control"))
    bench.cost(f"{job}: peak memory, MiB", max(memory), None, at_most(25))


def renderer(bench: Bench) -> None:
    with Scratch(bench.steerline) as usual, Scratch(bench.steerline, '[settings]\nmarkdown = "raw"\n') as raw:
        figure, control = bench.alternate(usual.to_prompt, raw.to_prompt, count=200)
    # The goal is no cost at all, and the 5% is for noise.
    bench.cost('launch to prompt, against `markdown = "raw"`, ms', figure, control, times(1.05, "control"))
