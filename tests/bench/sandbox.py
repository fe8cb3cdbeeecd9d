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
from .speed import IDLE_AFTER_SECS, IDLE_SECS
from .work import is_confined, repository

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
def turn(agent: Agent, mode: str, *flags: str) -> Iterator[Headless]:
    """Gives a turn whose first command has shown that the sandbox is on in `auto` only."""
    with repository(agent) as scratch, scratch.one_turn("--mode", mode, *flags) as run:
        require(is_confined(scratch, run) == (mode == "auto"), f"the sandbox was not as it should be in {mode}")
        yield run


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


def tiers(bench: Bench) -> None:
    for tier in TIERS:
        agent = in_tier(bench, tier)
        with turn(agent, "full") as bare, turn(agent, "auto") as confined:
            figure, control = bench.alternate(confined.command, bare.command, count=100)
        bench.cost(f"a tool round in {tier}, against no sandbox, ms", figure, control, adds(2, "control"))


def download(bench: Bench) -> None:
    def fetch(run: Headless, tunnel_status: str) -> float:
        # A tunnel is what HTTPS uses. Without a proxy variable, curl ignores the option and reports the status 000.
        curl = "curl --proxytunnel --noproxy '' -so /dev/null -w '%{http_connect}-%{size_download}'"
        return run.command(f"test $({curl} http://localhost:{port}/) = {tunnel_status}-{size * MIB} && ")

    agent, size = bench.steerline, bench.size(DOWNLOAD_MIB)
    with (
        file_server(size) as port,
        turn(agent, "full") as direct,
        turn(agent, "auto", "--net", f"localhost:{port}") as proxied,
    ):
        through, straight = bench.alternate(lambda: fetch(proxied, "200"), lambda: fetch(direct, "000"), count=7)
    bench.cost(f"{size:,} MiB through the proxy, against directly, ms", through, straight, times(1.25, "control"))


def resting(bench: Bench) -> None:
    seconds = bench.size(IDLE_SECS)
    with repository(bench.steerline) as scratch, scratch.conversation() as terminal:
        terminal.submit("go")
        terminal.command("sleep 600 & ")
        terminal.say("Finished")
        terminal.wait_for("Finished")
        time.sleep(IDLE_AFTER_SECS)
        wake_ups = system.wake_ups(seconds)
        programs = [system.read(f"/proc/{pid}/comm") for pid in system.descendants()]
        require("sleep\n" in programs, "the background command was not running")
    bench.cost(f"idle with a confined background command: wake-ups in {seconds} s", wake_ups, None, at_most(0))
