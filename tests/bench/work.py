"""The made-up work that the measures share, and the checks that steerline's sandbox and undo were on."""

import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .agents import Agent
from .errors import require
from .running import Headless, Running
from .scratch import Scratch, write

USUAL_FILES = 500
BRANCH = "bench-topic"
README, README_TEXT = "README.md", "# A made-up project\n"
CODE = "".join(f"let value_{number:07} = compute(left, right, 12345);\n" for number in range(80))
SECTION = """\
## Finding{number}: the report is slow

The report runs **one query for each order** instead of a single join. With {number},000 orders, each of them takes a \
connection from the pool again, so the time grows *linearly* with the size of the table. The loop is in \
`reports/orders.py`, and nothing else calls it, which makes this a safe place to start.

There are three ways to mend it:

- **Join the tables.** This needs one query, but repeats the order's columns for each of its items.
- **Load the items in batches.** This needs two queries, and leaves `Order.items` as it is for the other callers.
- **Cache the totals.** This is the fastest to read, but every write must then keep the cache up to date.

I would load them in batches:

```python
def totals_{number}(orders, size=500):
    # One query for each batch, not for each order.
    for batch in batched(orders, size):
        items = fetch("SELECT * FROM items WHERE order_id = ANY(%s)", [order.id for order in batch])
        yield sum(item.price * item.count for item in items)
```

1. Replace the loop with the function above.
2. Run `pytest tests/test_reports.py`, and compare the totals with those of last month's report.

"""


def answer(deltas: int) -> list[str]:
    """An answer in Markdown, a word at a time, in as many whole sections as give at least this many deltas."""
    words: list[str] = []
    for number in itertools.count(1):
        words += re.findall(r"\S+\s*", SECTION.format(number=number))
        if len(words) >= deltas:
            break
    return words


@contextmanager
def repository(agent: Agent, files: int = USUAL_FILES, ignored: int = 0) -> Iterator[Scratch]:
    """A clean git repository, packed as a clone is, with 25 files of 4 KB to a folder."""
    with Scratch(agent) as scratch:
        write(scratch.project / README, README_TEXT)
        write(scratch.project / ".gitignore", "node_modules/\n*.log\n")
        for number in range(files):
            write(scratch.project / f"src/{number // 1000}/{number // 25}/tracked-{number}.rs", f"// {number}\n{CODE}")
        for number in range(ignored):
            write(scratch.project / f"node_modules/{number // 25}/ignored-{number}.js", f"// {number}\n{CODE}")
        # Git reads every file that is as new as its index again. In a repository that is in use, few are.
        earlier = time.time() - 60
        for path in scratch.project.rglob("*"):
            os.utime(path, (earlier, earlier))
        settings = ["user.name=bench", "user.email=bench@example.com", "gc.auto=0", "maintenance.auto=false"]
        git = ["git", "-c", "core.bigFileThreshold=1", *(word for setting in settings for word in ["-c", setting])]
        # Adding straight to a pack takes git quadratic time, so a huge repository is added 50,000 files at a time.
        folders = [f"src/{number}" for number in range(files // 1000)]
        batches = [["add", *folders[start : start + 50]] for start in range(50, len(folders), 50)]
        init, commit = ["init", "--initial-branch", BRANCH], ["commit", "--quiet", "-m", "Start"]
        for arguments in [init, *batches, ["add", "."], commit]:
            scratch.run(*git, *arguments)
        # Otherwise the kernel would write these files out during the measure.
        scratch.run("sync", "--file-system", ".")
        yield scratch


def is_confined(scratch: Scratch, run: Running) -> bool:
    outside = scratch.home / "outside"
    run.command(f"touch {outside} 2>/dev/null; ")
    return not outside.exists()


def require_sandbox_and_undo(scratch: Scratch, run: Headless) -> None:
    """Ends the turn with a command that damages a file, which `/undo` must then restore."""
    require(is_confined(scratch, run), "the commands were not confined")
    run.command(f"echo damaged > {README} && ")
    run.say()
    run.finish()
    require((scratch.project / README).read_text() == "damaged\n", "the command did not change the file")
    with scratch.script(["/undo", "y"], "--continue") as undo:
        undo.finish()
        require((scratch.project / README).read_text() == README_TEXT, "/undo did not restore the file")
