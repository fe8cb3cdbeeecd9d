"""One agent's attempt at one task, within limits, with all of it kept for reading."""

import difflib
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from .cell import Cell
from .checks import ORIGINAL, Outcome, files_of
from .relay import Endpoint, Relay

POLL_SECS = 0.1


@dataclass
class Conditions:
    endpoint: Endpoint
    max_rounds: int
    max_seconds: float
    exposed: list = field(default_factory=list)


@dataclass
class Result:
    complaint: str | None
    rounds: int
    seconds: float

    def __str__(self):
        verdict = f"failed: {self.complaint}" if self.complaint else "passed"
        return f"{verdict} (requests: {self.rounds}, {self.seconds:.0f} s)"


def attempt(task, agent, conditions, folder):
    folder.mkdir(parents=True)
    answer, start = folder / "answer.txt", time.monotonic()
    with Cell(agent, conditions.endpoint.model, conditions.exposed) as cell:
        with (
            answer.open("w") as stdout,
            (folder / "stderr.txt").open("w") as stderr,
            cell.agent_at_work(task.prompt, stdout, stderr) as (process, port),
            closing(Relay(port, conditions.endpoint, conditions.max_rounds, folder)) as relay,
        ):
            complaint = watch(process, relay, conditions)
        seconds = time.monotonic() - start
        outcome = Outcome(answer.read_text(errors="replace"), files_of(cell.project), cell.run)
        result = Result(complaint or task.complaint(outcome), len(relay.requests), seconds)
    (folder / "story.txt").write_text("\n".join(story(task, result, relay.requests, outcome)) + "\n")
    return result


def watch(process, relay, conditions):
    """Waits for the agent's end. Gives a complaint unless that was clean."""
    deadline = time.monotonic() + conditions.max_seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECS)
        if relay.trouble:
            raise SystemExit(f"Stopped: {relay.trouble}")
        if relay.is_over_limit:
            return f"over {conditions.max_rounds} requests"
        if process.returncode is not None:
            return f"it exited with {process.returncode}" if process.returncode else None
        if time.monotonic() > deadline:
            return f"over {conditions.max_seconds:g} s"


def story(task, result, requests, outcome):
    """The run on one page: the last request's messages, the answer, and the changes."""
    yield f"{task.name} {result}"
    for message in requests[-1]["messages"] if requests else []:
        if message["role"] not in ["system", "developer"]:
            yield f"\n[{message['role']}] {text_of(message.get('content'))}"
        for call in message.get("tool_calls") or []:
            yield f"{call['function']['name']} {call['function']['arguments']}"
    yield f"\n[answer] {outcome.answer}"
    for path in sorted({*ORIGINAL, *outcome.files}):
        before, after = (files.get(path, "").splitlines() for files in [ORIGINAL, outcome.files])
        yield from difflib.unified_diff(before, after, path, path, lineterm="")


def text_of(content):
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
