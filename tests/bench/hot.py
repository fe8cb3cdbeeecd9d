"""Prints the functions that everyday use runs, for src/build/hot.txt. docs/performance.md says why and when."""

import itertools
import re
import sys
import tempfile
import time
from pathlib import Path

from . import agents, system
from .scratch import Scratch
from .work import command_round, words

HELPER = "sl-supervisor"
TRACER = Path(__file__).with_name("tracer.py")
# What is left to do after the prompt, such as making the socket, shows no sign on the terminal.
SETTLE_SECS = 3
LONGEST_PATTERN = 160


def pattern(symbol):
    """Without the hashes, of either way of mangling, since they differ from build to build."""
    return re.sub(r"Cs[0-9A-Za-z]{10,11}_", "*", re.sub(r"(?<=17h)[0-9a-f]{16}E.*", "", symbol))[:LONGEST_PATTERN]


def calls(log, in_helper=False):
    rows = (line.rpartition(" ") for line in log.read_text().splitlines())
    return {pattern(name) for who, _, name in rows if (who == HELPER) == in_helper}


def uses(binary, log):
    """The functions that each use of steerline runs."""
    found, agent = {}, agents.Steerline("steerline", [sys.executable, "-B", str(TRACER), str(log), binary])
    with Scratch(agent) as scratch:
        with scratch.conversation() as terminal:
            time.sleep(SETTLE_SECS)
            found["the prompt"] = calls(log)
            terminal.submit("go")
            turn(terminal, agent)
            terminal.wait_for("Finished")
        found["a terminal"] = calls(log)
        log.unlink()
        with scratch.one_turn() as run:
            turn(run, agent)
            run.finish()
    return {"a supervisor": calls(log, in_helper=True), **found, "a script": calls(log)}


def turn(run, agent):
    command_round(run, agent, "seq 1000000; sleep 0.2; ")
    reply = run.take_request()
    for word in words(200):
        reply.delta(word)
        time.sleep(0.001)
    reply.say("Finished")


def main():
    if len(sys.argv) != 2:
        sys.exit("Usage: python3 -m tests.bench.hot BINARY, where that is a release build that is not stripped")
    system.adopt_orphans()
    with tempfile.TemporaryDirectory() as folder:
        found = uses(str(Path(sys.argv[1]).resolve()), Path(folder, "calls"))
    if not all(found.values()):
        sys.exit(f"{sys.argv[1]} has no symbols. Build it with CARGO_PROFILE_RELEASE_STRIP=false.")

    def absences(name):
        return [name not in names for names in found.values()]

    print("# Written by `python3 -m tests.bench.hot`.")
    for absent, names in itertools.groupby(sorted(sorted(set().union(*found.values())), key=absences), absences):
        users = (use for use, is_absent in zip(found, absent) if not is_absent)
        print(f"# For {', '.join(users)}.", *names, sep="\n")


main()
