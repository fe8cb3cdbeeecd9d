"""Plays a session in each dialect, checks every request, and then checks that planted faults are caught."""

import copy
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .recorder import Captured, Recorder
from .sdk_types import faults, request_type
from .session import STEPS, play

# Each session ends by changing to the next model.
MODELS = ["anthropic/claude-sonnet-5-5", "openai/gpt-6.1-sol", "chat/gpt-5.4", "anthropic/claude-opus-4-8"]

Body = dict[str, Any]


def last_item(body: Body) -> Body:
    item: Body = (body.get("messages") or body["input"])[-1]
    return item


PLANTED: dict[str, Callable[[Body], object]] = {
    "an unknown key": lambda body: body.update(stream_option=True),
    "an unknown key in the history": lambda body: last_item(body).update(colour="red"),
    "a missing key": lambda body: [last_item(body).pop(key, None) for key in ["content", "output", "call_id"]],
    "a wrong word": lambda body: last_item(body).update(role="robot"),
    "a wrong type": lambda body: body.update(tools={}),
}


def without_reasoning_content(body: Body) -> Body:
    """Removes the one field that is sent knowingly outside OpenAI's types.

    A Chat server that streams `reasoning_content`, as the mock does, gets it back. OpenAI never streams it.
    """
    body = copy.deepcopy(body)
    for message in body.get("messages", []):
        message.pop("reasoning_content", None)
    return body


def faults_of(request: Captured, plant: Callable[[Body], object] = lambda body: None) -> list[str]:
    body = without_reasoning_content(request.body)
    plant(body)
    return faults(body, request_type(request.path, request.uses_beta))


def problems(captured: list[Captured]) -> Iterator[str]:
    for path in ["/v1/messages", "/v1/responses", "/v1/chat/completions"]:
        requests = [request for request in captured if request.path == path]
        print(f"{path}: {len(requests)} requests")
        for step, text in STEPS.items():
            if not any(request.step == step and text in json.dumps(request.body) for request in requests):
                yield f"{path}, {step}: no request with {text!r} was captured"
        for request in requests:
            place = f"{path}, {request.step}"
            if request.status != 200:
                yield f"{place}: the mock answered {request.status}"
            yield from (f"{place}: {fault}" for fault in faults_of(request))
            for name, plant in PLANTED.items():
                if not faults_of(request, plant):
                    yield f"{place}: the check missed {name} that was planted"


def main(binary: str, tools: str) -> int:
    command = ["node", str(Path(__file__).with_name("mock.cjs")), tools]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
        try:
            assert mock.stdout
            recorder = Recorder(mock.stdout.readline().strip())
            for model, next_model in zip(MODELS, MODELS[1:] + MODELS[:1], strict=True):
                with tempfile.TemporaryDirectory() as root:
                    play(binary, model, next_model, recorder, Path(root))
        finally:
            mock.terminate()
    found = list(dict.fromkeys(problems(recorder.captured)))
    print("\n".join(found) or f"Every request fits, and {len(PLANTED)} faults planted in each were caught.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
