"""How each agent is set up and started. All run commands with no sandbox and no questions."""

import json
import os
import shlex
import shutil
from argparse import ArgumentTypeError

ESC, CTRL_C = "\x1b", "\x03"


class Agent:
    environment = {}
    one_turn = ["-p"]
    conversation = []
    prompt = None  # What the terminal shows once the agent takes input. None: never run on a terminal.
    stop_keys = []
    cuts_output = True

    def __init__(self, name, command):
        self.name, self.command = name, command

    def files(self, url, model):
        """Its settings, by path from the home folder."""
        raise NotImplementedError

    def shell(self, command):
        """The tool and arguments that run a command."""
        return "bash", {"command": command}


class Steerline(Agent):
    prompt = "> "
    stop_keys = [ESC, CTRL_C]
    CONFIG = ".config/steerline/config.toml"
    DATA = ".local/share/steerline"

    def files(self, url, model):
        # The provider's table is last, so that a measure can append keys to it.
        lines = [
            f"model = {json.dumps('bench/' + model)}",
            'permissions.mode = "full"',
            "[providers.bench]",
            'api = "chat"',
            f'base_url = "{url}"',
        ]
        return {self.CONFIG: "\n".join(lines) + "\n"}


class Aichat(Agent):
    one_turn = []
    conversation = ["--session", "timed"]
    prompt = "timed"
    stop_keys = [CTRL_C]
    cuts_output = False
    # It has no tools, so it gets the cheapest that could work. No command of ours needs a JSON escape.
    TOOL = '#!/bin/bash\nrest=${1#*\\"command\\":\\"}\neval "${rest%\\"*}" > "$LLM_OUTPUT"\n'

    def files(self, url, model):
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
    environment = {"PI_OFFLINE": "1"}
    prompt = r"\(auto\)"
    stop_keys = [ESC]

    def files(self, url, model):
        provider = {"api": "openai-completions", "baseUrl": url, "apiKey": "none", "models": [{"id": model}]}
        return {
            ".pi/agent/models.json": json.dumps({"providers": {"bench": provider}}),
            ".pi/agent/settings.json": json.dumps({"defaultProvider": "bench", "defaultModel": model}),
        }


class Codex(Agent):
    one_turn = ["exec", "--skip-git-repo-check"]

    def files(self, url, model):
        lines = [
            f"model = {json.dumps(model)}",
            'model_provider = "bench"',
            'sandbox_mode = "danger-full-access"',
            'approval_policy = "never"',
            "analytics.enabled = false",
            "features.plugins = false",
            "features.apps = false",
            "[model_providers.bench]",
            'name = "bench"',
            f'base_url = "{url}"',
        ]
        return {".codex/config.toml": "\n".join(lines) + "\n"}

    def shell(self, command):
        return "exec_command", {"cmd": command, "yield_time_ms": 30_000}


KINDS = {"steerline": Steerline, "baseline": Steerline, "aichat": Aichat, "pi": Pi, "codex": Codex}


def parse(text):
    """`NAME=COMMAND`, or `NAME` for the program of that name on PATH."""
    name, _, command = text.partition("=")
    if name not in KINDS:
        raise ArgumentTypeError(f"{name} is none of {', '.join(KINDS)}")
    program, *arguments = shlex.split(command) or [name]
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise ArgumentTypeError(f"{program} is not a program")
    return KINDS[name](name, [os.path.realpath(found), *arguments])
