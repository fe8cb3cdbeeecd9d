"""Runs steerline in a tmux server of its own, with a scratch home, and reads its screen."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from .scene import Scene

DEADLINE_SECS = 60
CONFIG = """
model = "local/scripted"

[providers.local]
base_url = "{url}"
context_window = 64000
"""


class Tmux:
    def __init__(self, home: Path) -> None:
        self._environment = {"HOME": str(home), "TMUX_TMPDIR": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}

    def run(self, *arguments: str) -> str:
        command = ["tmux", "-L", "screens", "-f", os.devnull, *arguments]
        return subprocess.run(command, env=self._environment, check=True, capture_output=True, text=True).stdout

    def wait_for(self, text: str) -> None:
        """Waits until the screen has this text, and ends in an empty prompt."""
        deadline = time.monotonic() + DEADLINE_SECS
        while text not in (screen := self.run("capture-pane", "-p")) or not screen.rstrip().endswith("\n>"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain for {text!r}. The screen:\n{screen}")
            time.sleep(0.05)


def capture(binary: Path, scene: Scene, columns: int) -> list[str]:
    """The rows of the screen and its scrollback after the scene, with their style codes."""
    with tempfile.TemporaryDirectory() as folder, scene.served() as url:
        home = Path(folder).resolve()
        project = home / "shop"
        project.mkdir()
        files = {project / name: text for name, text in scene.files.items()}
        for path, text in {**files, home / ".config/steerline/config.toml": CONFIG.format(url=url)}.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        tmux = Tmux(home)
        tmux.run("new-session", "-d", "-x", str(columns), "-y", "24", "-c", str(project), "env", str(binary))
        try:
            tmux.wait_for("/help")
            tmux.run("send-keys", scene.prompt, "Enter")
            tmux.wait_for("context")
            return tmux.run("capture-pane", "-p", "-e", "-S", "-").rstrip().split("\n")
        finally:
            tmux.run("kill-server")
