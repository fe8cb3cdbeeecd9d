"""The day has mounts and a network of its own, so that host names can lead to its servers and to nothing else."""

import fcntl
import socket
import struct
from pathlib import Path

from ..bench import system

# The scratch folder is shown here, since the sandbox treats a project under /tmp as a special case.
ROOT = Path("/srv")
HOME = ROOT / "home"
WORKSPACE = HOME / "project"
HOSTS = ROOT / "hosts"
INDEX_HOST, DOCS_HOST = "index.test", "docs.test"
# This address is reserved for examples, and steerline takes it for a public one.
ADDRESS = "203.0.113.7"

CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SIOCSIFADDR = 0x8916


def bind(source: Path, target: Path) -> None:
    system.libc("mount", bytes(source), bytes(target), None, MS_BIND, None)


def enter(scratch: Path) -> None:
    """Shows the scratch folder at ROOT, to this process and its children only. Call before any thread starts."""
    system.unshare(CLONE_NEWNS)
    system.libc("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)
    bind(scratch, ROOT)
    HOSTS.write_text(f"127.0.0.1 localhost\n{ADDRESS} {INDEX_HOST} {DOCS_HOST}\n")


def step_aside() -> None:
    """Gives a job its own mounts and a loopback, to which both host names lead. Call before any thread starts."""
    system.leave_the_network()
    with socket.socket() as handle:
        request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(ADDRESS))
        fcntl.ioctl(handle, SIOCSIFADDR, request)
    # This comes last, since an ordinary user can mount only in the latest user namespace.
    system.unshare(CLONE_NEWNS)
    bind(HOSTS, Path("/etc/hosts"))
