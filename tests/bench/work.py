"""The made-up work that the measures share."""

import itertools

WORDS = "the quick test runs on a small file and then we read what came back from it".split()
_numbers = itertools.count(1)


def command_round(run, agent, command=""):
    """Times a command. It ends by printing a sum, which proves that it ran and makes each call differ."""
    number = next(_numbers)
    return run.round(*agent.shell(f"{command}echo $((7000000 + {number}))"), expect=str(7_000_000 + number))


def words(count):
    """Prose in paragraphs of 60 words, a word at a time."""
    for number, word in zip(range(1, count + 1), itertools.cycle(WORDS)):
        yield word + (" " if number % 60 else ".\n\n")


def code(lines):
    """50 bytes a line, each different."""
    return "".join(f"let value_{number:07} = compute(left, right, 12345);\n" for number in range(lines))
