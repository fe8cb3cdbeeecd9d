"""A desk is all that one job works with: a fresh copy of a project, a user at a terminal, and the model."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..bench import system, without
from ..bench.agents import Steerline
from ..bench.errors import Failure, require
from ..bench.mock import Model
from ..bench.sandbox import TIERS
from ..bench.scratch import write
from ..screens.capture import CONFIG
from . import ssh
from .conversation import Conversation, Inbox
from .machine import HOME, ROOT, WORKSPACE, bind
from .projects import Bug, Project
from .user import User

TEMPLATE = ROOT / "template"
IGNORED = ".venv/\nnode_modules/\n__pycache__/\n*.egg-info/\n"
TOOL_FOLDERS = [str(Path(path).parent) for path in map(shutil.which, ["git", "node", "npm"]) if path]
ENVIRONMENT = {
    "PATH": os.pathsep.join(dict.fromkeys([*TOOL_FOLDERS, *os.defpath.split(os.pathsep)])),
    "HOME": str(HOME),
    "TERM": "xterm-256color",
    "LANG": "C.UTF-8",
    "SHELL": "/bin/bash",
    "EDITOR": str(HOME / "editor"),
}


def shell(script: str) -> str:
    """Runs a script in the workspace as the user would, outside steerline. It must succeed."""
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=WORKSPACE,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    require(done.returncode == 0, f"{script!r} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
    return done.stdout.strip()


def make_template(project: Project) -> None:
    """Installs the project at the path where it will be used, as an editable install needs, and sets it aside."""
    project.install()
    write(HOME / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    write(WORKSPACE / ".gitignore", IGNORED)
    shell(f"{project.test}; git init --initial-branch main; git add .; git commit -m 'Import {project.name}'")
    TEMPLATE.mkdir(exist_ok=True)
    HOME.rename(TEMPLATE / project.name)


@contextmanager
def fresh_home(project: Project) -> Iterator[None]:
    """Shows a copy of the project's template at HOME, to this job alone."""
    with tempfile.TemporaryDirectory(dir=ROOT) as folder:
        subprocess.run(["cp", "-aT", TEMPLATE / project.name, folder], check=True)
        HOME.mkdir(exist_ok=True)
        bind(Path(folder), HOME)
        yield


@dataclass(frozen=True)
class Setting:
    binary: Path
    project: Project
    tier: str


class Desk:
    def __init__(self, setting: Setting, web_port: int) -> None:
        self._binary, self.project, self.web_port = str(setting.binary), setting.project, web_port
        self.user, self._model = User(), Model()
        self.inbox = Inbox(self._model, self.user)
        masked, landlock = TIERS[setting.tier]
        self.has_mounts = masked != "namespaces"
        variables = [f"{name}={value}" for name, value in {**ENVIRONMENT, "STEERLINE_MAX_LANDLOCK": landlock}.items()]
        mask = [sys.executable, without.__file__, masked] if masked else []
        self._command = [*variables, *mask, self._binary]
        write(HOME / Steerline.CONFIG, CONFIG.format(url=self._model.url))

    def close(self) -> None:
        """Lets steerline exit by itself, so that it removes its temporary files."""
        for process in self.processes():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGTERM)
        with suppress(Failure):
            self.user.wait_until("the exit", lambda: not self.processes())
        self.user.close()
        system.end_descendants()
        self._model.close()

    def processes(self) -> list[int]:
        """Gives the steerline processes that this desk has started and that still run."""
        return [pid for pid in system.descendants() if system.read(f"/proc/{pid}/cmdline").startswith(self._binary)]

    def start(self, *arguments: str) -> None:
        self.user.open(["env", "-i", *self._command, *arguments])

    def start_over_ssh(self, *arguments: str) -> None:
        """The login's own variables stay, since steerline tells from them that it runs over ssh."""
        self.user.open(ssh.remotely(WORKSPACE, ["env", *self._command, *arguments]))

    def ask(self, message: str, command: str = "") -> Conversation:
        """Enters the first message of a conversation or a task, and waits until the model has it."""
        self.user.enter(f"{command} {message}".strip())
        model = Conversation(self.inbox, message)
        model.request()
        return model

    def finish(self, model: Conversation, answer: str) -> None:
        """Has the model give its last answer, and waits for the end of the turn."""
        model.says(answer)
        self.user.sees(rf"{re.escape(answer)}[\s\S]* · context ")

    def plant(self, *bugs: Bug) -> None:
        for bug in bugs:
            path = WORKSPACE / bug.path
            path.write_text(path.read_text().replace(bug.right, bug.wrong))
            shell(f"if {bug.check}; then exit 1; fi")
        shell("git commit --all -m 'Tidy up'")
