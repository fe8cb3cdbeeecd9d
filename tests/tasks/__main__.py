"""Runs small tasks against a model that speaks Chat Completions, and prints a Markdown table of the passes."""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from ..bench import agents
from ..bench.report import line
from .attempt import Conditions, attempt
from .catalog import ONE_CALL, SEVERAL_CALLS, TASKS
from .relay import Endpoint

CHOICES = {"one-call": ONE_CALL, "several-calls": SEVERAL_CALLS, **{task.name: [task] for task in TASKS}}


def arguments():
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.tasks", description=__doc__, epilog=f"tasks: {' '.join(CHOICES)}"
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="TASK", help="by default, all")
    add("--base-url", type=urlsplit, required=True, help="with /v1; a key is read from STEERLINE_API_KEY")
    add("--model", required=True)
    add("--agent", type=agents.parse, action="append", metavar="NAME[=COMMAND]", help="steerline, baseline or pi")
    add("--max-rounds", type=int, default=12, help="requests for a task; default: %(default)s")
    add("--max-seconds", type=float, default=300, help="for a task; default: %(default)s")
    add("--max-tokens", type=int, help="for a reply, whatever the agent asks for")
    add("--expose", type=Path, action="append", default=[], metavar="FOLDER", help="show it read-only, as for node")
    add("--out", type=Path, default=time.strftime("target/tasks/%Y%m%d-%H%M%S"), help="a new folder for the runs")
    options = parser.parse_args()
    try:
        options.agent = options.agent or [agents.parse("steerline=target/dist/steerline")]
    except argparse.ArgumentTypeError as error:
        parser.error(f"{error}: build it, or pass --agent")
    names = [agent.name for agent in options.agent]
    mistakes = [
        (set(options.names) - set(CHOICES), "no such task. See --help"),
        (options.base_url.scheme not in ["http", "https"], "--base-url must start with http:// or https://"),
        (len(set(names)) < len(names), "each agent can be named once"),
        (set(names) - {"steerline", "baseline", "pi"}, "the agents are steerline, baseline and pi"),
        (any((options.out / name).exists() for name in names), f"{options.out} already holds runs"),
        (not shutil.which("bwrap"), "bubblewrap is not installed, and no model runs unconfined"),
    ]
    for is_made, mistake in mistakes:
        if is_made:
            parser.error(mistake)
    return options


def table(tasks, results):
    """`results` are by agent, then by task."""

    def verdicts(task):
        return ["failed" if each[task.name].complaint else "passed" for each in results.values()]

    def passes(some):
        return [f"{sum(not each[task.name].complaint for task in some)} of {len(some)}" for each in results.values()]

    yield line(["task", "calls", *results])
    yield "|-" * (2 + len(results)) + "|"
    for task in tasks:
        yield line([task.name, "one" if task.is_one_call else "several", *verdicts(task)])
    yield line(["**one-call tasks**", "", *passes([task for task in tasks if task.is_one_call])])
    yield line(["**all**", "", *passes(tasks)])


def main():
    options = arguments()
    tasks = [task for task in TASKS if not options.names or any(task in CHOICES[name] for name in options.names)]
    endpoint = Endpoint(options.base_url, options.model, os.environ.get("STEERLINE_API_KEY"), options.max_tokens)
    exposed = [folder.resolve() for folder in options.expose]
    conditions = Conditions(endpoint, options.max_rounds, options.max_seconds, exposed)
    results = {agent.name: {} for agent in options.agent}
    # One agent at a time, so that the server's prompt cache keeps that agent's prompt.
    for agent in options.agent:
        for task in tasks:
            result = attempt(task, agent, conditions, options.out / agent.name / task.name)
            results[agent.name][task.name] = result
            print(agent.name, task.name, result, file=sys.stderr)
    print(*table(tasks, results), sep="\n")
    print(f"Each run is told in {options.out}/AGENT/TASK/story.txt", file=sys.stderr)


main()
