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


def leave_the_network() -> None:
    """From here on there is only a loopback, to which both host names lead."""
    hosts = ROOT / "hosts"
    hosts.write_text(f"127.0.0.1 localhost\n{ADDRESS} {INDEX_HOST} {DOCS_HOST}\n")
    bind(hosts, Path("/etc/hosts"))
    system.leave_the_network()
    with socket.socket() as handle:
        request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(ADDRESS))
        fcntl.ioctl(handle, SIOCSIFADDR, request)
