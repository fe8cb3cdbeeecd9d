"""The model's side of a job. Each reply is scripted, and each result must be the one that lets the work go on."""

import json
import re
from itertools import takewhile
from typing import Any

from ..bench.errors import require
from ..bench.mock import ChatRequest, Model
from .user import User

MOST_LOOKS, LOOK_SECS = 6, 10
TROUBLE = re.compile(r"exit code|^Blocked|unsandboxed|Nothing ran", re.IGNORECASE | re.MULTILINE)


class Inbox:
    """The inbox holds the requests that wait for a reply, since tasks send theirs in any order."""

    def __init__(self, model: Model, user: User) -> None:
        self.log: list[str] = []
        self._model, self._user = model, user
        self._waiting: list[ChatRequest] = []

    def take(self, opening: str) -> ChatRequest:
        """Waits for a request of the conversation whose first message holds this text."""

        def find() -> ChatRequest | None:
            self._waiting += self._model.arrived()
            return next((each for each in self._waiting if opening in first_message(each)), None)

        request = self._user.wait_until(f"a request about {opening!r}", find)
        self._waiting.remove(request)
        return request

    def is_empty(self) -> bool:
        return not self._waiting and not self._model.arrived()


class Conversation:
    def __init__(self, inbox: Inbox, opening: str) -> None:
        self._inbox, self._opening = inbox, opening
        self._request: ChatRequest | None = None

    def request(self) -> ChatRequest:
        """Gives the request that waits for a reply, or else the next."""
        if self._request is None:
            self._request = self._inbox.take(self._opening)
            self._inbox.log.append(f"[to the model] {news(self._request)}")
        return self._request

    def hears(self, expected: str) -> str:
        """Gives what was added to the conversation since the last reply, which must hold `expected`."""
        text = news(self.request())
        require("\x1b" not in text, f"escape codes reached the model:\n{text!r}")
        require(expected in text, f"the model was not told {expected!r}, but:\n{text}")
        return text

    def was_instructed(self, expected: str) -> None:
        instructions = text_of(messages(self.request())[0])
        require(expected in instructions, f"the model's instructions lack {expected!r}:\n{instructions}")

    def calls(self, tool: str, expect: str = "", **arguments: object) -> str:
        request = self._take()
        self._inbox.log.append(f"[from the model] {tool} {json.dumps(arguments)}")
        request.call(tool, arguments)
        return self.hears(expect)

    def runs(self, command: str) -> str:
        """Runs a command that must succeed."""
        result = self.calls("bash", command=command)
        require(not TROUBLE.search(result), f"{command!r} wasted a round:\n{result}")
        return result

    def waits_for(self, expected: str, task: str, output: str) -> None:
        """Looks at a terminal again while its answer is missing, since a busy machine can pause a program anywhere."""
        for _ in range(MOST_LOOKS):
            if expected in output:
                return
            output += self.calls("task", action="send", id=task, input="", timeout=LOOK_SECS)
        require(expected in output, f"{task} did not print {expected!r}, but:\n{output}")

    def sees_fail(self, tests: str) -> None:
        """Runs tests that fail by the project's own fault, for which the sandbox must not take the blame."""
        result = self.calls("bash", "[exit code 1]", command=tests)
        require("unsandboxed" not in result, f"the model was told to try without the sandbox:\n{result}")

    def edits(self, path: str, old: str, new: str) -> None:
        self.calls("edit", "Edited", path=path, old_string=old, new_string=new)

    def says(self, text: str) -> None:
        self._take().say(text)

    def is_unavailable(self) -> None:
        self._take().refuse()

    def _take(self) -> ChatRequest:
        request, self._request = self.request(), None
        return request


def messages(request: ChatRequest) -> list[dict[str, Any]]:
    return list(json.loads(request.body)["messages"])


def text_of(message: dict[str, Any]) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def first_message(request: ChatRequest) -> str:
    return next(text_of(message) for message in messages(request) if message["role"] == "user")


def news(request: ChatRequest) -> str:
    latest = takewhile(lambda message: message["role"] in ("user", "tool"), reversed(messages(request)))
    return "\n".join(reversed([text_of(message) for message in latest]))
