"""What Linux offers: a private network, and the memory, CPU time and wake-ups of the processes that we started."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import time
from contextlib import suppress
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
PR_SET_CHILD_SUBREAPER = 36
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CPUCLOCK_SCHED = 2


def libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare(namespaces: int) -> None:
    """An ordinary user gets a user namespace too, and keeps their ids in it."""
    user, group = os.getuid(), os.getgid()
    libc("unshare", namespaces | (CLONE_NEWUSER if user else 0))
    if user:
        for name, text in [("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")]:
            Path("/proc/self", name).write_text(text)


def leave_the_network() -> None:
    """From here on, this process and its children have only a loopback of their own. Call before any thread starts."""
    unshare(CLONE_NEWNET)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def adopt_orphans() -> None:
    """Keeps an agent's daemons among our descendants, where they are counted and can be ended."""
    libc("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def read(path: str) -> str:
    """Empty once the process has gone."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def threads(pid: int | str) -> list[str]:
    try:
        return [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def descendants(pid: int | str = "self") -> list[int]:
    children = [int(child) for thread in threads(pid) for child in read(f"{thread}/children").split()]
    return children + [descendant for child in children for descendant in descendants(child)]


def end_descendants() -> None:
    while pids := descendants():
        for pid in pids:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def status(folder: str, *fields: str) -> int:
    rows = (line.split() for line in read(f"{folder}/status").splitlines())
    return sum(int(row[1]) for row in rows if row[0].rstrip(":") in fields)


def resident_mib() -> float:
    return sum(status(f"/proc/{pid}", "VmRSS") for pid in descendants()) / 1024


def proportional_mib() -> float:
    """As `resident_mib`, but a page that several processes share is divided among them."""
    rows = (line.split() for pid in descendants() for line in read(f"/proc/{pid}/smaps_rollup").splitlines())
    return sum(int(row[1]) for row in rows if row[0] == "Pss:") / 1024


def peak_mib() -> float:
    """Of the processes that still run."""
    return sum(status(f"/proc/{pid}", "VmHWM") for pid in descendants()) / 1024


def cpu_seconds() -> float:
    # The clock that clock_getcpuclockid(3) names. Unlike /proc/PID/stat, it is finer than a tick.
    return sum(time.clock_gettime(~pid << 3 | CPUCLOCK_SCHED) for pid in descendants())


def wake_ups(seconds: float) -> int:
    """Context switches in that time. A thread that ends has woken to do so."""

    def switches() -> dict[str, int]:
        fields = "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"
        return {thread: status(thread, *fields) for pid in descendants() for thread in threads(pid)}

    before = switches()
    time.sleep(seconds)
    after = switches()
    return sum(count - before.get(thread, 0) for thread, count in after.items()) + len(before.keys() - after.keys())
