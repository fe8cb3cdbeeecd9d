"""The jobs of the day. Each ends by checking, from outside steerline, that the work was really done."""

import json
import re
import time
import urllib.request
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from ..bench.errors import DEADLINE_SECS, require
from ..bench.scratch import write
from .conversation import Conversation
from .desk import Desk, shell
from .machine import DOCS_HOST, HOME, INDEX_HOST, WORKSPACE
from .projects import Bug
from .servers import FACT

OUTAGE_SECS = 120


@dataclass(frozen=True)
class Job:
    play: Callable[[Desk], None]
    most_questions: int
    # Such a job needs sshd and may take minutes, so it runs only when asked for.
    is_remote: bool = False


def holds(path: str, text: str) -> bool:
    return text in (WORKSPACE / path).read_text()


def mend(model: Conversation, bug: Bug) -> None:
    model.calls("read", bug.wrong, path=bug.path)
    model.edits(bug.path, bug.wrong, bug.right)


def fix(desk: Desk) -> None:
    """Fix a bug, test, and commit."""
    bug, test = desk.project.bugs[0], desk.project.test
    desk.plant(bug)
    desk.start()
    model = desk.ask("a test fails; fix it and commit")
    model.sees_fail(test)
    mend(model, bug)
    model.runs(f"{test} && git commit --all -m 'Fix the bug'")
    desk.finish(model, "Fixed and committed.")
    desk.user.sees("1 file changed .*, 1 commit made")
    shell(f"{test}; git diff --exit-code HEAD~2")


def dependency(desk: Desk) -> None:
    """Add a dependency from an index, with the command confined."""
    language = desk.project.language
    install = language.add_dependency.format(index=f"http://{INDEX_HOST}:{desk.web_port}")
    desk.start()
    model = desk.ask("add the package from our index")
    model.runs(f"touch ~/escaped 2>/dev/null; {install}")
    model.runs(language.use_dependency)
    desk.finish(model, "Installed.")
    shell(f"{language.use_dependency}; test ! -e ~/escaped")


def rename(desk: Desk) -> None:
    """Rename across files, review the change, and take back the first hunk of the manual."""
    old, manual = desk.project.symbol, desk.project.manual
    write(HOME / "editor", f"#!/bin/sh\nperl -0pi -e 's{{(b/{manual}\\n)@@.*?\\n(?=@@|--- |\\z)}}{{$1}}s' \"$1\"\n")
    desk.start()
    model = desk.ask(f"rename {old} to new_name")
    model.calls("grep", manual, pattern=old, files_only=True)
    model.runs(rf"git grep -lw {old} | xargs sed -i 's/\b{old}\b/new_name/g' && {desk.project.test}")
    desk.finish(model, "Renamed.")
    desk.user.enter("/diff")
    desk.user.sees(r"^\+.*new_name")
    desk.user.enter("/diff edit")
    desk.user.sees("Undid part of the turn")
    require(shell(f"git grep -lw {old}") == manual, "the old name is not back in the manual alone")
    shell(desk.project.test)


def server(desk: Desk) -> None:
    """Start a dev server, and open it from outside."""
    desk.start()
    model = desk.ask("start the dev server")
    model.calls("bash", "task t1", command=desk.project.language.serve, background=True)
    desk.finish(model, "It is running.")
    address = desk.user.sees(r"its server is open at (\S+)")[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=DEADLINE_SECS) as page:
        require(b"README" in page.read(), "the server did not list the project")


def two_tasks(desk: Desk) -> None:
    """Run two isolated tasks on one file: steer one, keep that one, and drop the other."""
    bug, comment = desk.project.bugs[0], desk.project.language.comment
    desk.plant(bug)
    desk.start()
    first = desk.ask("fix the bug properly", "/bg --isolated")
    second = desk.ask("mark the bug as known", "/bg --isolated")
    desk.user.enter("/tell t1 and leave a comment")
    desk.user.sees("t1 steered")
    first.edits(bug.path, bug.wrong, bug.right)
    first.hears("and leave a comment")
    first.runs(f"echo '{comment} Checked.' >> {bug.path}")
    second.calls("read", bug.wrong, path=bug.path)
    second.runs(f"echo '{comment} Known to be wrong.' >> {bug.path}")
    first.says("Fixed.")
    second.says("Marked.")
    desk.user.sees("t1 completed")
    desk.user.sees("t2 completed")
    require(not shell("git status --porcelain"), "a task changed the workspace")
    desk.user.enter("/keep t1")
    desk.user.sees("Kept t1")
    desk.user.enter("/drop t2")
    desk.user.sees("Dropped the change of t2")
    require(holds(bug.path, "Checked.") and not holds(bug.path, "Known to be"), "the wrong change arrived")
    shell(desk.project.test)


def plan(desk: Desk) -> None:
    """Have a plan made, approve it, and see it carried out."""
    bug = desk.project.bugs[0]
    desk.plant(bug)
    desk.start()
    model = desk.ask("fix the failing test", "/plan")
    model.hears("reply with a plan")
    model.sees_fail(bug.check)
    model.calls("read", bug.wrong, path=bug.path)
    model.says(f"1. Correct the expression in {bug.path}.\n2. Run the tests.")
    model.hears("Go ahead")
    model.edits(bug.path, bug.wrong, bug.right)
    model.runs(desk.project.test)
    desk.finish(model, "Carried out.")
    shell(desk.project.test)


def rewind(desk: Desk) -> None:
    """Go back to before a bad turn that committed, and keep the uncommitted work of the turn before."""
    project, head = desk.project, shell("git rev-parse HEAD")
    desk.start()
    model = desk.ask("start the dev server, and add a note to the manual")
    model.calls("bash", "task t1", command=project.language.serve, background=True)
    model.runs(f"echo 'A note.' >> {project.manual}")
    desk.finish(model, "Noted.")
    before = shell("git status --porcelain; git diff")
    desk.user.enter("simplify the code")
    model.runs(f"git rm {project.bugs[0].path} && git commit --all -m Simplify")
    desk.finish(model, "Simplified.")
    desk.user.enter("/rewind 2")
    desk.user.sees(r"Rewound[\s\S]*^> simplify the code$")
    require(shell("git rev-parse HEAD") == head, "the commit stayed")
    require(shell("git status --porcelain; git diff") == before, "the files are not as they were")
    desk.user.press("Enter")
    require(b"Simplified." not in model.request().body, "the model still knows of the bad turn")
    desk.finish(model, "It is simple already.")
    require("steerline ended" not in desk.user.screens(), "the rewind was reported as the end of steerline")


def resume(desk: Desk) -> None:
    """Quit and resume, with the mode and the model."""
    desk.start("--model", "local/other")
    model = desk.ask("look around")
    desk.finish(model, "It is a small library.")
    desk.user.enter("/mode read-only")
    desk.user.sees("Mode: read-only")
    desk.user.enter("/exit")
    desk.user.wait_for_exit()
    command = desk.user.sees(r"steerline (--resume \w+)")[1]
    desk.start(*command.split())
    desk.user.sees(r"local/other · read-only mode[\s\S]*It is a small library")
    desk.user.enter("go on")
    model.hears("read-only")
    require(json.loads(model.request().body)["model"] == "other", "the request went to another model")
    desk.finish(model, "Gone on.")


def debugger(desk: Desk) -> None:
    """Step through a debugger."""
    (command, greeting), *steps = desk.project.debugging
    desk.start()
    model = desk.ask("look at the values in a debugger")
    model.waits_for(greeting, "t1", model.calls("bash", "task t1", command=command, tty=True))
    for line, answer in steps:
        model.waits_for(answer, "t1", model.calls("task", action="send", id="t1", input=line))
    result = model.calls("task", "stopped", action="stop", id="t1")
    require(steps[0][1] not in result, "stopping the task gave the model its output a second time")
    desk.finish(model, "They are right.")


def docs(desk: Desk) -> None:
    """Read a page of documentation, and follow a link on it."""
    site = f"http://{DOCS_HOST}:{desk.web_port}"
    desk.start()
    model = desk.ask("how does the guide say to round?")
    model.calls("read", "[rounding](/rounding.html)", path=f"{site}/guide.html")
    model.calls("read", FACT, path=f"{site}/rounding.html")
    desk.finish(model, FACT)


def git(desk: Desk) -> None:
    """Write to /tmp, switch to a remote branch, and merge."""
    shell("""
        git clone . ../origin
        git remote add origin ../origin
        echo 'Ours.' > OURS; git add OURS; git commit -m Ours
        cd ../origin; git switch --create feature
        echo 'Theirs.' > THEIRS; git add THEIRS; git commit -m Theirs
    """)
    message = f"/tmp/steerline-day-{uuid.uuid4().hex[:8]}"
    desk.start()
    model = desk.ask("merge main into the remote branch feature")
    model.calls("write", "Created", path=message, content="Bring feature up to date\n")
    model.runs(f"git fetch && git switch feature && git merge --file {message} main > {message}.log")
    model.calls("read", "OURS", path=f"{message}.log")
    desk.finish(model, "Merged.")
    state = shell("git status --short --branch; git log -1 --format=%s")
    require(state == "## feature...origin/feature [ahead 2]\nBring feature up to date", f"git says: {state}")


def work_until_it_passes(desk: Desk, model: Conversation) -> None:
    """The model stops once too early, and has to be sent back to work."""
    for bug in desk.project.bugs[:2]:
        model.hears("Keep working until it passes")
        mend(model, bug)
        model.says("That should do it.")


def until(desk: Desk) -> None:
    """Leave it until the tests pass, through one failed request."""
    desk.plant(*desk.project.bugs[:2])
    desk.start()
    desk.user.enter(f"/until {desk.project.test}")
    model = Conversation(desk.inbox, desk.project.test)
    model.is_unavailable()
    work_until_it_passes(desk, model)
    desk.user.sees("passed after 2 attempts")
    shell(desk.project.test)


def outage(desk: Desk) -> None:
    """Do the same over ssh, through a dropped connection and two minutes in which every request fails."""
    desk.plant(*desk.project.bugs[:2])
    desk.start_over_ssh()
    desk.user.enter(f"/until {desk.project.test}")
    model = Conversation(desk.inbox, desk.project.test)
    model.request()
    desk.user.cut_off()
    back_at = time.monotonic() + OUTAGE_SECS
    while time.monotonic() < back_at:
        model.is_unavailable()
        model.request()
    work_until_it_passes(desk, model)
    come_back(desk)
    desk.user.sees("passed after 2 attempts")
    shell(desk.project.test)


def three_tasks(desk: Desk) -> None:
    """Start three isolated jobs with finish lines over ssh, lose the connection, come back, keep two and drop one."""
    bugs = desk.project.bugs
    desk.plant(*bugs)
    desk.start_over_ssh()
    models = [desk.ask(f"fix bug {number}", f"/bg --isolated --until '{bug.check}'") for number, bug in enumerate(bugs)]
    desk.user.cut_off()
    for model, bug in zip(models, bugs):
        if not desk.has_mounts:
            model.was_instructed("Install or build what you need")
            model.runs(desk.project.reinstall)
        model.sees_fail(bug.check)
        mend(model, bug)
        model.runs("git commit --all -m 'Fix the bug'")
        model.says(f"I corrected an expression in {bug.path}. It gave a wrong result, as the failing test showed.")
    come_back(desk)
    require(shell("git status --porcelain; git log -1 --format=%s") == "Tidy up", "a task changed the workspace")
    for task, bug in zip(["t1", "t2", "t3"], bugs):
        desk.user.sees(rf"{task} .*" + r"\s+".join(map(re.escape, f"`{bug.check}` passed".split())))
    for task in ["t2", "t3"]:
        desk.user.enter(f"/keep {task}")
        desk.user.sees(f"Kept {task}")
    desk.user.enter("/drop t1")
    desk.user.sees("Dropped the change of t1")
    shell(f"{bugs[1].check}; {bugs[2].check}; if {bugs[0].check}; then exit 1; fi")


def come_back(desk: Desk) -> None:
    """Waits until the session has finished its work and exited, and then logs in again."""
    desk.user.wait_until("the session's end", lambda: not desk.processes())
    desk.start_over_ssh("attach")


JOBS = {
    "fix": Job(fix, 0),
    "dependency": Job(dependency, 1),
    "rename": Job(rename, 0),
    "server": Job(server, 0),
    "two-tasks": Job(two_tasks, 1),
    "plan": Job(plan, 1),
    "rewind": Job(rewind, 1),
    "resume": Job(resume, 0),
    "debugger": Job(debugger, 0),
    "docs": Job(docs, 1),
    "git": Job(git, 0),
    "until": Job(until, 0),
    "outage": Job(outage, 0, is_remote=True),
    "three-tasks": Job(three_tasks, 1, is_remote=True),
}
