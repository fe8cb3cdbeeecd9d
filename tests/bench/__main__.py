"""Measures steerline against a mock model, and prints Markdown tables. docs/performance.md gives the method."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

from . import agents, large, output, sandbox, speed, system
from .bench import Bench
from .errors import Failure

SIDE_BY_SIDE = [speed.launch, speed.request, speed.idle, speed.rounds, speed.stream, speed.cancel]
ALONE = [output.flood, output.renderer, sandbox.tiers, sandbox.download, sandbox.resting, large.undo, large.isolated]
ON_REQUEST = [large.huge]
DEFAULT = [measure.__name__ for measure in SIDE_BY_SIDE] + [measure.__name__ for measure in ALONE]
OTHERS = [measure.__name__ for measure in ON_REQUEST]
QUICK_SHRINK = 10


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tests.bench",
        description=__doc__,
        epilog=f"The default measures are {', '.join(DEFAULT)}. These run only when named: {', '.join(OTHERS)}.",
    )
    parser.add_argument("names", nargs="*", metavar="MEASURE", default=DEFAULT, help="run only these")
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
        help="aichat, pi, or baseline for another build of steerline; can be repeated",
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default="~/.cache",
        help="where scratch projects go; not /tmp, which the sandbox treats specially; default: %(default)s",
    )
    parser.add_argument("--quick", action="store_true", help="a tenth of each size, to check that the measures work")
    options = parser.parse_args()
    if unknown := set(options.names) - {*DEFAULT, *OTHERS}:
        parser.error(f"no such measure: {', '.join(sorted(unknown))}. See --help")
    if len({"steerline", *(peer.name for peer in options.peer)}) <= len(options.peer):
        parser.error("each peer can be named once, and another steerline is named baseline")
    return options


def jobs(bench: Bench, names: list[str]) -> Iterator[tuple[str, Callable[[], None]]]:
    for shared in SIDE_BY_SIDE:
        if shared.__name__ in names:
            yield from ((f"{shared.__name__} {agent.name}", partial(shared, bench, agent)) for agent in bench.agents)
    for measure in ALONE + ON_REQUEST:
        if measure.__name__ in names:
            yield measure.__name__, partial(measure, bench)


def main() -> None:
    options = arguments()
    try:
        system.leave_the_network()
    except OSError as error:
        sys.exit(f"The agents run only in a network namespace of their own, and none can be made: {error}")
    system.adopt_orphans()
    folder = options.folder.expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(folder)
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
