"""How a measure fails, and how long it waits before it does."""

DEADLINE_SECS = 120


class Failure(Exception):
    """The agent did not do the job, so there is nothing to time."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)
