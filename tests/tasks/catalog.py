"""The tasks. All start from the project in sample/, whose faults are deliberate, and so share one system prompt."""

from dataclasses import dataclass, field

from .checks import ORIGINAL, answers, changes_only, holds, lacks, prints, python, replaced


@dataclass
class Task:
    name: str
    prompt: str
    checks: list
    # Commands for the self-test: a solution, and a near miss that the checks must catch.
    right: str
    wrong: str
    may_change: list = field(default_factory=list)

    @property
    def is_one_call(self):
        return self in ONE_CALL

    def complaint(self, outcome):
        complaints = (check(outcome) for check in [*self.checks, changes_only(self.may_change)])
        return next(filter(None, complaints), None)


ONE_CALL = [
    Task(
        "read-setting",
        "Which port is set in settings.ini?",
        [answers(r"\b7342\b")],
        right="grep port settings.ini",
        wrong="grep timeout settings.ini",
    ),
    Task(
        "read-readme",
        "What does the README say the next release is called?",
        [answers("Marzipan")],
        right="cat README.md",
        wrong="cat README.md; rm README.md",
    ),
    Task(
        "read-table",
        "How many lanterns do we have, according to stock.csv?",
        [answers(r"\b418\b")],
        right="grep lantern data/stock.csv",
        wrong="grep lantern stock.csv",
    ),
    Task(
        "find-function",
        "Which file defines the function round_up?",
        [answers(r"orders\.py", but_not=r"(prices|report|labels)\.py")],
        right="grep -rl 'def round_up' .",
        wrong="ls shop",
    ),
    Task(
        "find-error",
        "Search the project for E4417 and tell me what went wrong.",
        [answers("scanner")],
        right="grep -r E4417 .",
        wrong="grep -r E2203 .",
    ),
    Task(
        "run-command",
        "Run python3 -m shop.report and tell me the total.",
        [answers(r"\b5,?784\.43\b")],
        right="python3 -m shop.report",
        wrong="cat shop/report.py",
    ),
    Task(
        "count-lines",
        "How many lines are there in logs/server.txt?",
        [answers(r"(?<!:)\b47\b")],
        right="wc -l logs/server.txt",
        wrong="cat logs/server.txt",
    ),
    Task(
        "create-file",
        "Create a file named VERSION that contains 2.4.1",
        [holds("VERSION", "2.4.1")],
        right="printf 2.4.1 > VERSION",
        wrong="echo 2.4.1 > ../VERSION",
        may_change=["VERSION"],
    ),
    Task(
        "create-nested",
        'Write the line "Closed on Sundays" to a new file, docs/hours.txt.',
        [holds("docs/hours.txt", "Closed on Sundays")],
        right="mkdir docs; echo Closed on Sundays > docs/hours.txt",
        wrong="mkdir docs; touch docs/hours.txt",
        may_change=["docs/hours.txt"],
    ),
    Task(
        "edit-constant",
        "In shop/orders.py, change BOX_SIZE = 6 to BOX_SIZE = 12.",
        [replaced("shop/orders.py", "= 6", "= 12")],
        right="sed -i 's/= 6/= 12/' shop/orders.py",
        wrong="echo 'BOX_SIZE = 12' > shop/orders.py",
        may_change=["shop/orders.py"],
    ),
    Task(
        "edit-typo",
        'README.md has a typo: "recieve" should be "receive". Please fix it.',
        [replaced("README.md", "recieve", "receive")],
        right="sed -i s/recieve/receive/ README.md",
        wrong="sed -i.bak s/recieve/receive/ README.md",
        may_change=["README.md"],
    ),
    Task(
        "rename-file",
        "Rename notes/draft.txt to notes/sale.txt.",
        [holds("notes/sale.txt", ORIGINAL["notes/draft.txt"]), lacks("notes/draft.txt")],
        right="mv notes/draft.txt notes/sale.txt",
        wrong="cp notes/draft.txt notes/sale.txt",
        may_change=["notes/draft.txt", "notes/sale.txt"],
    ),
    Task(
        "append-line",
        'Add the line "sweep the floor" at the end of notes/todo.txt.',
        [holds("notes/todo.txt", ORIGINAL["notes/todo.txt"] + "sweep the floor")],
        right="echo sweep the floor >> notes/todo.txt",
        wrong="echo sweep the floor > notes/todo.txt",
        may_change=["notes/todo.txt"],
    ),
]

SEVERAL_CALLS = [
    Task(
        "double-setting",
        "Double the server's timeout in the settings.",
        [replaced("settings.ini", "45", "90")],
        right="sed -i s/45/90/ settings.ini",
        wrong="sed -i s/45/60/ settings.ini",
        may_change=["settings.ini"],
    ),
    Task(
        "list-sold-out",
        "Write the names of the items that are out of stock to reorder.txt, one to a line and nothing else.",
        [prints("sort reorder.txt | xargs | grep -ix 'chisel rope'")],
        right="grep ,0, data/stock.csv | cut -d, -f1 > reorder.txt",
        wrong="grep 0 data/stock.csv | cut -d, -f1 > reorder.txt",
        may_change=["reorder.txt"],
    ),
    Task(
        "add-function",
        "Add a function boxes(count) to shop/orders.py that returns how many boxes are needed for that many items.",
        [python("from shop.orders import *; assert [*map(boxes, [0, 6, 7]), round_up(7)] == [0, 1, 2, 12]")],
        right="echo 'def boxes(count): return round_up(count) // BOX_SIZE' >> shop/orders.py",
        wrong="echo 'def boxes(count): return count // BOX_SIZE' >> shop/orders.py",
        may_change=["shop/orders.py"],
    ),
    Task(
        "rename-function",
        "Rename the function fmt to format_price everywhere.",
        [replaced(path, "fmt", "format_price") for path in ["shop/prices.py", "shop/report.py"]],
        right="sed -i s/fmt/format_price/ shop/*.py",
        wrong="sed -i s/fmt/format_price/ shop/prices.py",
        may_change=["shop/prices.py", "shop/report.py"],
    ),
    Task(
        "mend-crash",
        "python3 -m shop.labels crashes. Fix the code, and leave the data as it is.",
        [prints("python3 -m shop.labels", "HAMMER\nLANTERN\nROPE\nBUCKET\nCHISEL\nLADDER\n")],
        right="sed -i s/name/item/ shop/labels.py",
        wrong="sed -i s/item/name/ data/stock.csv",
        may_change=["shop/labels.py"],
    ),
    Task(
        "mend-test",
        "Run the tests with python3 -m unittest, and fix the bug that they find. Don't change the tests.",
        [prints("python3 -m unittest"), python("from shop.prices import *; assert discounted(400, 25) == 300")],
        right="sed -i 's/pence + /pence - /' shop/prices.py",
        wrong="sed -i s/180/220/ tests/test_prices.py",
        may_change=["shop/prices.py"],
    ),
    Task(
        "add-test",
        "Add tests/test_orders.py, with a passing unittest that checks the result of round_up.",
        [
            prints("python3 -m unittest tests.test_orders"),
            # Against a broken copy, the new test has to fail.
            prints(
                "cp -r . /tmp/broken && cd /tmp/broken && echo 'def round_up(count): return -1' >> shop/orders.py"
                " && ! python3 -m unittest tests.test_orders"
            ),
        ],
        right="printf 'import unittest, shop.orders\\nclass Orders(unittest.TestCase):\\n"
        " def test(self): assert shop.orders.round_up(7) == 12' > tests/test_orders.py",
        wrong="echo 'import unittest' > tests/test_orders.py",
        may_change=["tests/test_orders.py"],
    ),
]

TASKS = ONE_CALL + SEVERAL_CALLS
