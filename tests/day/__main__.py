"""Plays a day's jobs in tmux against a scripted model, and fails if one is not done or asks more than its goal.

With no options it plays the small form, which needs no registry and no sshd. docs/day.md has more.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

from ..bench import system
from ..bench.errors import Failure, require
from ..bench.sandbox import TIERS
from . import machine, ssh
from .desk import Desk, Setting, make_template
from .jobs import JOBS, Job
from .projects import CACHETOOLS, MINIMIST, PROJECTS, SHOP
from .servers import web_server


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.day", description=__doc__)
    parser.add_argument("--full", action="store_true", help="play every job, on the real projects, in every tier")
    parser.add_argument("--job", action="append", choices=JOBS, help="play this job; may be repeated")
    parser.add_argument("--project", action="append", choices=PROJECTS, help="may be repeated")
    parser.add_argument("--tier", action="append", choices=TIERS, help="may be repeated")
    parser.add_argument("--show", action="store_true", help="print the screen and the model's side of every job")
    parser.add_argument("--binary", type=Path, default=Path("target/debug/steerline"))
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run cargo build")
    options.job = options.job or [name for name, job in JOBS.items() if options.full or not job.is_remote]
    options.project = options.project or ([CACHETOOLS.name, MINIMIST.name] if options.full else [SHOP.name])
    options.tier = options.tier or list(TIERS)[: None if options.full else 1]
    return options


def play(name: str, job: Job, setting: Setting, show: bool) -> bool:
    """Prints one line on the job, and says whether it met its goal."""
    desk, verdict = Desk(setting), "ok"
    try:
        job.play(desk)
        require(desk.inbox.is_empty(), "steerline sent a request that the job did not need")
        require(desk.user.questions <= job.most_questions, "too many questions")
    except Failure as failure:
        verdict = f"FAILED: {failure}"
    finally:
        details = "\n".join([*desk.inbox.log, desk.user.screens()])
        desk.close()
    questions = f"questions: {desk.user.questions} of {job.most_questions}"
    print(f"{setting.project.name:11} {setting.tier:18} {name:12} {questions}  {verdict}", flush=True)
    if show or verdict != "ok":
        print(details, end="\n\n", flush=True)
    return verdict == "ok"


def main() -> int:
    options = parse_options()
    binary, projects = options.binary.resolve(), [PROJECTS[name] for name in options.project]
    with tempfile.TemporaryDirectory(prefix="steerline-day-") as scratch:
        machine.enter(Path(scratch))
        system.adopt_orphans()
        if any(JOBS[name].is_remote for name in options.job):
            ssh.set_up()
        for project in projects:
            make_template(project)
        machine.leave_the_network()
        with web_server() as port:
            results = [
                play(name, JOBS[name], Setting(binary, project, tier, port), options.show)
                for project, tier, name in itertools.product(projects, options.tier, options.job)
            ]
    print(f"{sum(results)} of {len(results)} jobs met their goal.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"The day could not be set up: {failure}")
