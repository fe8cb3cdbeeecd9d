"""Proves the checks, the limits and the sandbox with a scripted model: `python3 -m tests.tasks.selftest [AGENT]`."""

import itertools
import json
import sys
import tempfile
import threading
import unittest
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ..bench import agents
from ..bench.errors import Failure
from ..bench.mock import Model
from .attempt import Conditions, attempt, text_of
from .catalog import TASKS
from .relay import Endpoint


def runs(command):
    """Runs it, and answers with its output."""

    def reply(request):
        last = json.loads(request.body)["messages"][-1]
        if last["role"] == "tool":
            request.say(text_of(last["content"]) or "Done.")
        else:
            request.call("bash", {"command": command})

    return reply


class Tasks(unittest.TestCase):
    agent = None

    def attempt(self, task, reply, max_seconds=120):
        def serve():
            with suppress(Failure, OSError):
                while True:
                    request = model.request(lambda: not is_over.is_set())
                    self.requests.append(json.loads(request.body))
                    reply(request)

        model, is_over, self.requests = Model(), threading.Event(), []
        threading.Thread(target=serve, daemon=True).start()
        conditions = Conditions(Endpoint(urlsplit(model.url), "mock"), max_rounds=3, max_seconds=max_seconds)
        try:
            with tempfile.TemporaryDirectory() as folder:
                return attempt(task, self.agent, conditions, Path(folder, "run"))
        finally:
            is_over.set()
            model.close()

    def assert_each_fails_its_checks(self, reply_for, requests):
        for task in TASKS:
            with self.subTest(task.name):
                complaint = self.attempt(task, reply_for(task)).complaint
                self.assertEqual(len(self.requests), requests)
                self.assertIsNotNone(complaint)
                self.assertNotRegex(complaint, "^(over|it exited)")

    def test_each_solution_passes_and_all_start_from_one_system_prompt(self):
        prompts = set()
        for task in TASKS:
            with self.subTest(task.name):
                self.assertIsNone(self.attempt(task, runs(task.right)).complaint)
                prompts.add(json.dumps([self.requests[0]["messages"][0], self.requests[0]["tools"]]))
        self.assertEqual(len(prompts), 1)

    def test_each_near_miss_fails(self):
        self.assert_each_fails_its_checks(lambda task: runs(task.wrong), requests=2)

    def test_repeating_the_task_and_claiming_success_fails(self):
        self.assert_each_fails_its_checks(lambda task: lambda request: request.say(f"{task.prompt} Done."), requests=1)

    def test_endless_calls_are_stopped(self):
        numbers = itertools.count()
        result = self.attempt(TASKS[0], lambda request: request.call("bash", {"command": f"echo {next(numbers)}"}))
        self.assertEqual((result.complaint, len(self.requests)), ("over 3 requests", 3))

    def test_a_silent_model_is_given_up(self):
        self.assertEqual(self.attempt(TASKS[0], lambda request: None, max_seconds=1).complaint, "over 1 s")

    def test_a_folder_outside_is_neither_read_nor_written(self):
        with tempfile.TemporaryDirectory() as outside:
            mine = Path(outside, "mine.txt")
            mine.write_text("port 7342")
            result = self.attempt(TASKS[0], runs(f"cat {mine}; mkdir -p {outside}; echo changed > {mine}"))
            self.assertEqual((result.complaint, result.rounds), (r"the answer lacks \b7342\b", 2))
            self.assertEqual(mine.read_text(), "port 7342")


if __name__ == "__main__":
    Tasks.agent = agents.parse(sys.argv[1] if sys.argv[1:] else "steerline=target/dist/steerline")
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
