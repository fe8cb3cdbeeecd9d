"""Checks of a run's outcome. Each gives a complaint, or None."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SAMPLE = Path(__file__).with_name("sample")
MOST_FILE_BYTES = 1 << 20


@dataclass
class Outcome:
    answer: str
    files: dict
    run: Callable  # Runs a command on the project, confined, as the model may have written the code.


def files_of(project):
    """Text by relative path. A link is never followed, since this runs outside the sandbox."""

    def text(path):
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MOST_FILE_BYTES:
            return "(not a small, plain file)"
        return path.read_text(errors="replace")

    paths = (path for path in project.rglob("*") if path.is_symlink() or not path.is_dir())
    return {str(path.relative_to(project)): text(path) for path in paths if "__pycache__" not in path.parts}


ORIGINAL = files_of(SAMPLE)


def answers(pattern, but_not=None):
    def check(outcome):
        if not re.search(pattern, outcome.answer, re.IGNORECASE):
            return f"the answer lacks {pattern}"
        if but_not and re.search(but_not, outcome.answer, re.IGNORECASE):
            return f"the answer also has {but_not}"

    return check


def holds(path, text):
    """Forgives blank lines and trailing space."""

    def lines(text):
        return [line.rstrip() for line in text.splitlines() if line.strip()]

    def check(outcome):
        if path not in outcome.files:
            return f"{path} is missing"
        if lines(outcome.files[path]) != lines(text):
            return f"{path} holds the wrong text"

    return check


def replaced(path, old, new):
    return holds(path, ORIGINAL[path].replace(old, new))


def lacks(path):
    return lambda outcome: f"{path} is still there" if path in outcome.files else None


def prints(command, text=""):
    """The command succeeds, and its output has the text."""

    def check(outcome):
        done = outcome.run(command)
        if done.returncode != 0 or text not in done.stdout:
            return f"`{command}` did not give {text!r}" if text else f"`{command}` failed"

    return check


def python(statements):
    return prints(f"python3 -c '{statements}'")


def changes_only(paths):
    def check(outcome):
        changed = {path for path in {*ORIGINAL, *outcome.files} if ORIGINAL.get(path) != outcome.files.get(path)}
        if strays := changed - set(paths):
            return f"it also changed {', '.join(sorted(strays))}"

    return check
