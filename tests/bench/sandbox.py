"""What the sandbox costs in each tier: a command, a download through the proxy, and wake-ups while idle."""

import copy
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import system
from .agents import Agent
from .bench import Bench
from .errors import require
from .report import adds, at_most, times
from .running import Headless
from .scratch import Scratch
from .speed import IDLE_AFTER_SECS, IDLE_SECS
from .work import command_round

# Each tier, with the feature that is masked and the latest Landlock that is used.
TIERS = {
    "the whole sandbox": ("", ""),
    "namespaces alone": ("landlock", ""),
    "Landlock alone": ("namespaces", ""),
    "Landlock 4 alone": ("namespaces", "4"),
}
MIB = 1024 * 1024
DOWNLOAD_MIB = 1000


def in_tier(bench: Bench, tier: str) -> Agent:
    masked, landlock = TIERS[tier]
    agent = copy.copy(bench.steerline)
    wrapper = [sys.executable, str(Path(__file__).with_name("without.py")), masked] if masked else []
    agent.command = [*wrapper, *agent.command]
    agent.environment = {**agent.environment, "STEERLINE_MAX_LANDLOCK": landlock}
    return agent


@contextmanager
def turn(agent: Agent, mode: str, *flags: str) -> Iterator[tuple[Headless, float]]:
    """Gives a turn whose first command has shown that the sandbox is on in `auto` only, and that command's time."""
    with Scratch(agent) as scratch, scratch.one_turn("--mode", mode, *flags) as run:
        outside = scratch.home / "outside"
        first = command_round(run, agent, f"true > {outside}; ")
        require(outside.exists() == (mode == "full"), f"the sandbox was not as it should be in {mode}")
        yield run, first


@contextmanager
def file_server(mebibytes: int) -> Iterator[int]:
    """Answers each request with this many zeros, and gives its port."""

    def serve() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.recv(MIB)
                    client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (mebibytes * MIB))
                    for _ in range(mebibytes):
                        client.sendall(block)

    block = bytes(MIB)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


def commands(bench: Bench) -> None:
    def measure(tier: str, agent: Agent) -> None:
        with turn(agent, "full") as (bare, bare_first), turn(agent, "auto") as (confined, first):
            takes = lambda: command_round(confined, agent), lambda: command_round(bare, agent)
            later, bare_later = bench.alternate(*takes, count=100)
        bench.cost(f"{tier}, against no sandbox: the first command, ms", first, bare_first)
        bench.cost(f"{tier}, against no sandbox: a later command, ms", later, bare_later, adds(2, "control"))

    for tier in TIERS:
        measure(tier, in_tier(bench, tier))


def download(bench: Bench) -> None:
    agent, size = bench.steerline, bench.size(DOWNLOAD_MIB)
    with file_server(size) as port:
        # A tunnel is what HTTPS uses. Without a proxy variable, curl ignores the option.
        fetch = f"curl --fail --proxytunnel --noproxy '' -so /dev/null http://localhost:{port}/ && "
        with turn(agent, "full") as (direct, _), turn(agent, "auto", "--net", f"localhost:{port}") as (proxied, _):
            takes = lambda: command_round(proxied, agent, fetch), lambda: command_round(direct, agent, fetch)
            through, straight = bench.alternate(*takes, count=10)
    bench.cost(f"{size:,} MiB through the proxy, against directly, ms", through, straight, times(1.25, "control"))


def resting(bench: Bench) -> None:
    agent, seconds = bench.steerline, bench.size(IDLE_SECS)
    with Scratch(agent) as scratch, scratch.conversation("--mode", "auto") as terminal:
        terminal.submit("go")
        command_round(terminal, agent, "sleep 600 & ")
        terminal.say("Finished")
        terminal.wait_for("Finished")
        time.sleep(IDLE_AFTER_SECS)
        wake_ups = system.wake_ups(seconds)
    bench.side(f"idle with a sandboxed background command: wake-ups in {seconds} s", agent, wake_ups, at_most(0))


MEASURES = [commands, download, resting]
