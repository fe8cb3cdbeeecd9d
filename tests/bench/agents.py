"""How each agent is set up and started. Each keeps its default settings, apart from the model."""

import json
import os
import shlex
import shutil
from argparse import ArgumentTypeError
from collections.abc import Mapping
from types import MappingProxyType

ESC, CTRL_C = "\x1b", "\x03"


class Agent:
    prompt: str  # A pattern for what the terminal shows once the agent takes input.
    stop_keys: tuple[str, ...]
    environment: Mapping[str, str] = MappingProxyType({})
    one_turn: tuple[str, ...] = ("-p",)
    conversation: tuple[str, ...] = ()
    unconfined: tuple[str, ...] = ()  # The flags that turn off its sandbox and its questions.

    def __init__(self, name: str, command: list[str]) -> None:
        self.name, self.command = name, command

    def files(self, url: str, model: str) -> dict[str, str]:
        """Its settings, by path from the home folder."""
        raise NotImplementedError


class Steerline(Agent):
    prompt = "> "
    stop_keys = (ESC, CTRL_C)
    unconfined = ("--mode", "full")
    CONFIG = ".config/steerline/config.toml"
    DATA = ".local/share/steerline"

    def files(self, url: str, model: str) -> dict[str, str]:
        lines = [
            f"model = {json.dumps('bench/' + model)}",
            "[providers.bench]",
            'api = "chat"',
            f'base_url = "{url}"',
        ]
        return {self.CONFIG: "\n".join(lines) + "\n"}


class Aichat(Agent):
    one_turn = ()
    conversation = ("--session", "timed")
    prompt = "timed"
    stop_keys = (CTRL_C,)
    # It has no tools, so it gets the cheapest that could work. No command of ours needs a JSON escape.
    TOOL = '#!/bin/bash\nrest=${1#*\\"command\\":\\"}\neval "${rest%\\"*}" > "$LLM_OUTPUT"\n'

    def files(self, url: str, model: str) -> dict[str, str]:
        models = [{"name": model, "supports_function_calling": True}]
        client = {"type": "openai-compatible", "name": "bench", "api_base": url, "models": models}
        config = {"model": f"bench:{model}", "clients": [client], "function_calling": True, "use_tools": "bash"}
        parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
        tool = {"name": "bash", "description": "Runs a command.", "parameters": parameters}
        return {
            ".config/aichat/config.yaml": json.dumps(config),
            ".config/aichat/functions/functions.json": json.dumps([tool]),
            ".config/aichat/functions/bin/bash": self.TOOL,
        }


class Pi(Agent):
    environment = MappingProxyType({"PI_OFFLINE": "1"})
    prompt = r"\(auto\)"
    stop_keys = (ESC,)

    def files(self, url: str, model: str) -> dict[str, str]:
        provider = {"api": "openai-completions", "baseUrl": url, "apiKey": "none", "models": [{"id": model}]}
        return {
            ".pi/agent/models.json": json.dumps({"providers": {"bench": provider}}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "bench", "defaultModel": model}),
        }


KINDS: dict[str, type[Agent]] = {"steerline": Steerline, "baseline": Steerline, "aichat": Aichat, "pi": Pi}


def parse(text: str) -> Agent:
    """`NAME=COMMAND`, or `NAME` for the program of that name on PATH."""
    name, _, command = text.partition("=")
    if name not in KINDS:
        raise ArgumentTypeError(f"{name} is none of {', '.join(KINDS)}")
    program, *arguments = shlex.split(command) or [name]
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise ArgumentTypeError(f"{program} is not a program")
    return KINDS[name](name, [os.path.realpath(found), *arguments])
