"""Plays a day's jobs in tmux against a scripted model, and fails if one is not done or asks more than its goal.

With no options it plays the small form, which needs no registry and no sshd. docs/day.md has more.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..bench.errors import Failure, require
from ..bench.sandbox import TIERS
from . import machine, ssh
from .desk import Setting, make_template
from .jobs import JOBS
from .playing import play
from .projects import CACHETOOLS, MINIMIST, PROJECTS, SHOP


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.day", description=__doc__)
    parser.add_argument("--full", action="store_true", help="play every job, on the real projects, in every tier")
    parser.add_argument("--job", action="append", choices=JOBS, help="play this job; may be repeated")
    parser.add_argument("--project", action="append", choices=PROJECTS, help="may be repeated")
    parser.add_argument("--tier", action="append", choices=TIERS, help="may be repeated")
    parser.add_argument("--show", action="store_true", help="print the screen and the model's side of every job")
    parser.add_argument("--at-once", type=int, default=3, metavar="N", help="play N jobs at a time (default: 3)")
    parser.add_argument("--binary", type=Path, default=Path("target/debug/steerline"))
    options = parser.parse_args()
    if not options.binary.is_file():
        parser.error(f"{options.binary} is missing; run cargo build")
    options.job = options.job or [name for name, job in JOBS.items() if options.full or not job.is_remote]
    options.project = options.project or ([CACHETOOLS.name, MINIMIST.name] if options.full else [SHOP.name])
    options.tier = options.tier or list(TIERS)[: None if options.full else 1]
    return options


def play_all(options: argparse.Namespace) -> list[bool]:
    """Prints one line on each job, and says which met their goal."""
    binary = Path(shutil.copy(options.binary, machine.ROOT / "steerline"))
    settings = [Setting(binary, PROJECTS[name], tier) for name in options.project for tier in options.tier]
    assignments = [(name, setting) for name in options.job for setting in settings]
    # The remote jobs mostly wait, so the others are best played meanwhile.
    assignments.sort(key=lambda assignment: not JOBS[assignment[0]].is_remote)
    results = []
    with multiprocessing.get_context("spawn").Pool(options.at_once, maxtasksperchild=1) as pool:
        for result in pool.imap_unordered(play, assignments):
            print(result.line, flush=True)
            if options.show or not result.has_met_goal:
                print(result.details, end="\n\n", flush=True)
            results.append(result.has_met_goal)
    return results


def main() -> int:
    options = parse_options()
    for program in ["tmux", "git", "perl", "bash"]:
        require(shutil.which(program, path=os.defpath), f"{program} is not in {os.defpath}")
    with tempfile.TemporaryDirectory(prefix="steerline-day-") as scratch:
        machine.enter(Path(scratch))
        if any(JOBS[name].is_remote for name in options.job):
            ssh.set_up()
        for name in options.project:
            make_template(PROJECTS[name])
        results = play_all(options)
    print(f"{sum(results)} of {len(results)} jobs met their goal.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        sys.exit(f"The day could not be played: {failure}")
