"""Jobs at a usual size and at ten times that."""

import shutil
from statistics import median

from . import system
from .errors import require
from .report import times
from .running import milliseconds
from .scratch import Scratch, files_in, write
from .work import code, command_round, words

NO_COMPACTION = "context_window = 100_000_000\n"
PEAK = "peak memory, MiB"
REPEATS = 7
FIRST_USES = 3


def conversation(bench):
    def talk(messages):
        text, turns = "".join(words(100)).replace("\n", " "), []
        with Scratch(bench.steerline, NO_COMPACTION) as scratch:
            with scratch.headless(lines=[text] * (messages // 2 + REPEATS + 1)) as run:
                for _ in range(messages // 2 + REPEATS):
                    turns.append(milliseconds(run.say(text), run.request().arrived))
                return {"one more turn, ms": median(turns[-REPEATS:]), PEAK: system.peak_mib()}

    bench.growth("a conversation of {} messages", 200, talk)


def file(bench):
    def work_on(lines):
        reads, edits = [], []
        with Scratch(bench.steerline) as scratch:
            write(scratch.project / "big.rs", code(lines) + "// version 0\n")
            with scratch.one_turn() as run:
                for version in range(REPEATS):
                    old, new = f"version {version}", f"version {version + 1}"
                    reads.append(run.round("read", {"path": "big.rs", "offset": lines}, f"// {old}"))
                    edits.append(run.round("edit", {"path": "big.rs", "old_string": old, "new_string": new}, new))
                require(new in (scratch.project / "big.rs").read_text(), "the file was not edited")
                return {"read its end, ms": median(reads), "edit, ms": median(edits), PEAK: system.peak_mib()}

    bench.growth("a file of {} lines", 20_000, work_on)


def paste(bench):
    def send(lines):
        def once():
            with scratch.conversation() as terminal:
                terminal.settle()
                pasted = terminal.type(f"\x1b[200~{text}\x1b[201~\r")
                require(len(terminal.request().body) > len(text), "the paste was not sent whole")
                peaks.append(system.peak_mib())
                return milliseconds(pasted, terminal.request().arrived)

        text, peaks = code(lines), []
        with Scratch(bench.steerline, NO_COMPACTION) as scratch:
            return {"to the request, ms": bench.sample(once, most=REPEATS), PEAK: median(peaks)}

    bench.growth("a paste of {} lines", 2_000, send)


def tree(bench):
    """Also holds the larger tree's figures against ripgrep and git, which spares making it twice."""

    def work_in(files):
        with Scratch(bench.steerline) as scratch:
            plant(scratch, files)
            launch, first = map(median, zip(*(first_use(scratch) for _ in range(FIRST_USES))))
            # A turn for the first snapshot, the warm-up and each repeat, and one that keeps it running.
            with scratch.headless(lines=["go"] * (REPEATS + 3)) as run:
                grep, ripgrep = bench.alternate(
                    lambda: search(run, "grep", r"needle_\w+", "needle_found"),
                    lambda: scratch.run("rg", "--hidden", "--glob", "!.git", "--line-number", r"needle_\w+", "."),
                    count=REPEATS,
                )
                glob = median(search(run, "glob", "*.toml", "1/needle.toml") for _ in range(REPEATS))
                snapshot(run, bench.steerline)
                later, status = bench.alternate(
                    lambda: snapshot(run, bench.steerline), lambda: scratch.run("git", "status"), count=REPEATS
                )
                memory = system.peak_mib()
                require(files_in(scratch.data / "undo"), "no snapshot was taken")
        rivals[files] = grep, ripgrep, later, status
        return {
            "launch to first request, ms": launch,
            "grep, ms": grep,
            "glob, ms": glob,
            "first snapshot, ms": first,
            "later snapshot, ms": later,
            PEAK: memory,
        }

    rivals = {}
    bench.growth("a tree of {} files", 5_000, work_in)
    files, (grep, ripgrep, later, status) = max(rivals.items())
    bench.cost(f"`grep` in {files:,} files, against ripgrep, ms", grep, ripgrep, times(1.2, "control"))
    bench.cost(f"a snapshot of {files:,} unchanged files, against `git status`, ms", later, status, times(2, "control"))


def plant(scratch, files):
    """A committed git repository, with 25 files of 4 KB to a folder."""
    body = code(80)
    for number in range(files):
        write(scratch.project / f"{number // 1000}/{number // 25}/{number}.rs", f"// {number}\n{body}")
    write(scratch.project / "0/1/needle.toml", "needle_found = true\n")
    write(scratch.project / ".gitignore", "target/\n*.log\n")
    settings = ["user.name=bench", "user.email=bench@example.com", "gc.auto=0", "maintenance.auto=false"]
    git = ["git", "-c", "core.bigFileThreshold=1", *(word for setting in settings for word in ["-c", setting])]
    for arguments in [["init"], ["add", "."], ["commit", "--quiet", "--message", "Plant"]]:
        scratch.run(*git, *arguments)


def first_use(scratch):
    """The times to the first request and of the first snapshot. It leaves no snapshot behind."""
    with scratch.one_turn() as run:
        times_taken = milliseconds(run.launched, run.request().arrived), command_round(run, scratch.agent)
    require(files_in(scratch.data / "undo"), "no snapshot was taken")
    shutil.rmtree(scratch.data / "undo")
    return times_taken


def search(run, tool, pattern, expect):
    # A call between searches keeps them from being stopped as a model's loop.
    run.round("read", {"path": ".gitignore"}, "target/")
    return run.round(tool, {"pattern": pattern}, expect)


def snapshot(run, agent):
    """A turn's first command, which waits for the snapshot. It includes the rest of that round."""
    took = command_round(run, agent)
    run.say()
    run.request()
    return took


def batch(bench):
    def work_through(tasks):
        with Scratch(bench.steerline) as scratch:
            write(scratch.project / "jobs.txt", "".join(f"job {number}\n" for number in range(tasks)))
            with scratch.headless(lines=["/batch jobs.txt"]) as run:
                for _ in range(tasks - 1):
                    run.say()
                run.request()
                memory = system.peak_mib()
                run.say()
                took = milliseconds(run.launched, run.finish())
                require(b"%d completed" % tasks in run.output().replace(b",", b""), "not every task completed")
        return {"launch to exit, ms": took, PEAK: memory}

    bench.growth("a batch of {} tasks", 100, work_through)


def sessions(bench):
    def list_them(count):
        def once():
            with scratch.headless("sessions") as run:
                took = milliseconds(run.launched, run.finish())
                require(run.output().count(b"\n") >= count, "not every session was listed")
                return took

        with Scratch(bench.steerline) as scratch:
            with scratch.headless(lines=["go", "/new"] * count) as run:
                for _ in range(count):
                    run.say()
                run.finish()
            return {"list them, ms": bench.sample(once)}

    bench.growth("{} sessions", 100, list_them)


MEASURES = [conversation, file, paste, tree, batch, sessions]
