"""Measures steerline against a mock model, and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import os
import platform
import sys
from functools import partial
from time import perf_counter

from . import agents, features, sandbox, scale, speed, system, undo
from .bench import Bench
from .errors import Failure

GROUPS = {"speed": speed.MEASURES, "scale": scale.MEASURES, "features": features.MEASURES, "sandbox": sandbox.MEASURES, "undo": undo.MEASURES}
QUICK_SHRINK = 10


def arguments():
    listing = "\n".join(f"  {group}: {' '.join(each.__name__ for each in GROUPS[group])}" for group in GROUPS)
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.bench",
        description=__doc__,
        epilog=f"groups and their measures:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="MEASURE", help="a measure or a group; by default, all")
    parser.add_argument(
        "--binary",
        type=lambda path: agents.parse(f"steerline={path}"),
        default="target/dist/steerline",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--peer",
        type=agents.parse,
        action="append",
        default=[],
        metavar="NAME[=COMMAND]",
        help="aichat, pi, codex, or baseline for another build of steerline; can be repeated",
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of each size, to check that the measures work")
    options = parser.parse_args()
    known = {*GROUPS, *(each.__name__ for group in GROUPS.values() for each in group)}
    if unknown := set(options.names) - known:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}. See --help")
    if len({"steerline", *(peer.name for peer in options.peer)}) <= len(options.peer):
        parser.error("each peer can be named once, and another steerline is named baseline")
    return options


def jobs(bench, names):
    for group, measures in GROUPS.items():
        for measure in measures:
            if names and not {group, measure.__name__} & set(names):
                continue
            if group == "speed":
                yield from ((f"{measure.__name__} {each.name}", partial(measure, bench, each)) for each in bench.agents)
            else:
                yield measure.__name__, partial(measure, bench)


def main():
    options = arguments()
    try:
        system.leave_the_network()
    except OSError as error:
        if options.peer:
            sys.exit(f"Peers may call home, so they run only in a network namespace, and none can be made: {error}")
    system.adopt_orphans()
    bench = Bench(options.binary, options.peer, QUICK_SHRINK if options.quick else 1)
    load, failures = os.getloadavg()[0], []
    for name, job in jobs(bench, options.names):
        start = perf_counter()
        try:
            job()
        except (Failure, ConnectionError) as failure:
            failures.append(f"{name} failed: {failure}")
            print(failures[-1], file=sys.stderr)
        print(f"{name}: {perf_counter() - start:.1f} s", file=sys.stderr)
    print(bench.markdown(), end="")
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores, load {load:.1f} at the start.")
    sys.exit("\n".join(failures) or 0)


main()
