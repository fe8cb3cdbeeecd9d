"""Drives steerline on a pty through each kind of request, in a scratch home with a scrubbed environment."""

import os
import pty
import select
import struct
import subprocess
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from .recorder import Recorder

DEADLINE_SECS = 60
# Each step, with a text that one of its requests must hold, or else the step did not happen.
STEPS = {
    "tool": "kumquat",
    "patch": "patched.txt",
    "steer": "Be brief",
    "cancel": "interrupted",
    "image": "image/png",
    "compaction": "replaced by this summary",
    "change of model": '"low"',
    "doctor --full": "three pears",
}


class Terminal:
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)
        self.shown = ""
        self.seen = 0

    def wait_until(self, what: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + DEADLINE_SECS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Waited in vain for {what}. The screen:\n{self.shown}")
            if select.select([self.master], [], [], 0.05)[0]:
                self.shown += os.read(self.master, 65536).decode(errors="replace")

    def wait_for(self, text: str) -> None:
        """Waits for text that comes after what was last waited for."""
        self.wait_until(repr(text), lambda: text in self.shown[self.seen :])
        self.seen = self.shown.index(text, self.seen) + len(text)

    def press(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def exchange(self, line: str, *awaited: str) -> None:
        """Enters a line, and waits for each text and then for the prompt."""
        self.press(f"{line}\r")
        for text in [*awaited, "> "]:
            self.wait_for(text)

    def close(self) -> None:
        self.process.terminate()
        os.close(self.master)
        self.process.wait()


def play(binary: str, model: str, next_model: str, recorder: Recorder, root: Path) -> None:
    """Raises an error if a step does not go as it should."""
    project = root / "project"
    project.mkdir()
    (project / "notes.txt").write_text("kumquat\n")
    (project / "dot.png").write_bytes(png())
    (root / "config.toml").write_text(f'[providers.chat]\nbase_url = "{recorder.url}"\n')
    environment = {"PATH": os.environ["PATH"], "HOME": str(root), "TERM": "dumb"}
    environment |= {"ANTHROPIC_BASE_URL": recorder.url, "OPENAI_BASE_URL": recorder.url}
    command = [binary, "--config", str(root / "config.toml"), "--mode", "full", "--model", model]
    terminal = Terminal(command, project, environment)
    try:
        converse(terminal, project, next_model, recorder)
    finally:
        terminal.close()
    recorder.step = "doctor --full"
    doctor = subprocess.run(
        [*command, "doctor", "--full"], cwd=project, env=environment, capture_output=True, check=False, text=True
    )
    if doctor.returncode:
        raise RuntimeError(f"doctor --full failed:\n{doctor.stdout}{doctor.stderr}")


def converse(terminal: Terminal, project: Path, next_model: str, recorder: Recorder) -> None:
    ended = ", context "
    terminal.wait_for("> ")
    recorder.step = "tool"
    terminal.exchange("Read notes.txt", "The tool gave", "kumquat", ended)

    recorder.step = "patch"
    terminal.exchange("Patch patched.txt", ended)

    recorder.step = "steer"
    terminal.press("Run touch began; until [ -e go ]; do sleep 0.1; done\r")
    terminal.wait_until("the command", (project / "began").exists)
    terminal.press("Be brief.\r")
    terminal.wait_for("1 steered")
    (project / "go").touch()
    terminal.wait_for(ended)
    terminal.wait_for("> ")

    recorder.step = "cancel"
    terminal.press("Run touch sleeping; sleep 100\r")
    terminal.wait_until("the command", (project / "sleeping").exists)
    terminal.press("\x1b")
    terminal.wait_for("Interrupted (Esc)")
    terminal.wait_for("> ")
    terminal.exchange("Never mind.", ended)

    recorder.step = "image"
    terminal.exchange("What is in @dot.png here?", ended)
    terminal.exchange("Read dot.png", ended)

    recorder.step = "compaction"
    terminal.exchange("/compact", "Compacted")
    terminal.exchange("Read notes.txt", ended)

    recorder.step = "change of model"
    terminal.exchange(f"/model {next_model}", "Model: ")
    terminal.exchange("/effort low", "Effort: low")
    terminal.exchange("Read notes.txt", ended)


def png() -> bytes:
    """An image of one red pixel."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0)),
        (b"IDAT", zlib.compress(b"\0\xff\0\0")),
        (b"IEND", b""),
    ]
    packed = [
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data)) for kind, data in chunks
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)
