"""A bubblewrap sandbox that holds a fresh copy of the sample project, always at the same path.

It shows the system's programs and the agent's own, and nothing of the user's home. Only the copy and a scratch home
can be written. It has no network: the one port on its loopback is a socket that it hands out to us.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ..bench.scratch import write
from .checks import SAMPLE

HOME, PROJECT = "/home/user", "/srv/shop"
PORT = 8080
URL = f"http://127.0.0.1:{PORT}/v1"
CHECK_SECS = 60
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd"]
HAND_OUT_PORT = f"""
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as channel, socket.create_server(("127.0.0.1", {PORT})) as port:
    socket.send_fds(channel, [b"port"], [port.fileno()])
os.execv(sys.argv[2], sys.argv[2:])
"""


class Cell:
    def __init__(self, agent, model, exposed):
        """`exposed` are more folders to show read-only. Their `bin` goes on PATH."""
        self._agent, self._exposed = agent, exposed
        self._folder = tempfile.TemporaryDirectory(prefix="steerline-task-")
        self._home, self.project = (Path(self._folder.name, name) for name in ["home", "project"])
        shutil.copytree(SAMPLE, self.project, ignore=shutil.ignore_patterns("__pycache__"))
        for path, text in agent.files(URL, model).items():
            write(self._home / path, text)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._folder.cleanup()

    @contextmanager
    def agent_at_work(self, prompt, stdout, stderr):
        """Gives the process, and the listening socket that it takes for the model's."""
        ours, theirs = socket.socketpair()
        command = [*self._agent.command, *self._agent.unconfined, *self._agent.one_turn, prompt]
        with theirs:
            process = subprocess.Popen(
                self._confined("python3", "-I", "-c", HAND_OUT_PORT, str(theirs.fileno()), *command),
                env={},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        try:
            with ours:
                _, ports, _, _ = socket.recv_fds(ours, 16, 1)
            if not ports:
                raise SystemExit(f"The sandbox did not start: {Path(stderr.name).read_text().strip()}")
            with socket.socket(fileno=ports[0]) as port:
                yield process, port
        finally:
            process.kill()
            process.wait()

    def run(self, command):
        return subprocess.run(
            self._confined("timeout", "--signal=KILL", str(CHECK_SECS), "sh", "-c", command),
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )

    def _confined(self, *command):
        environment = {
            "PATH": ":".join([*(f"{folder}/bin" for folder in self._exposed), "/usr/local/bin:/usr/bin:/bin"]),
            "HOME": HOME,
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            **self._agent.environment,
        }
        words = [shutil.which("bwrap"), "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
        words += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        words += ["--bind", self._home, HOME, "--bind", self.project, PROJECT, "--chdir", PROJECT]
        for path in [*SYSTEM, installation(self._agent.command[0]), *self._exposed]:
            words += ["--ro-bind-try", path, path]
        for name, value in environment.items():
            words += ["--setenv", name, value]
        return [*words, "--remount-ro", "/", *command]


def installation(program):
    """A program from npm needs the packages around it."""
    start, packages, _ = program.partition(f"{os.sep}node_modules{os.sep}")
    return start + packages
