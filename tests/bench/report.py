"""Figures, their goals, and the Markdown tables that show them."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    text: str
    most: float
    # From the figure, and the lowest of the columns that it is held against.
    score: Callable[[float, float], float] = lambda figure, _: figure
    against: tuple[str, ...] = ()
    form: str = ""

    def verdict(self, figure: float | None, figures: dict[str, float]) -> str:
        others = [figures[column] for column in self.against if column in figures]
        if figure is None or len(others) < len(self.against):
            return ""
        score = self.score(figure, min(others, default=0))
        return self.form.format(score) + ("met" if score <= self.most else "**missed**")


def at_most(most: int) -> Goal:
    return Goal(f"{most:,}", most)


def times(most: float, *columns: str) -> Goal:
    text = f"{most}x " + " and ".join(columns)
    return Goal(text, most, lambda figure, other: figure / other, columns, "{:.2f}x, ")


def adds(most: int, column: str) -> Goal:
    return Goal(f"{column} + {most}", most, lambda figure, other: figure - other, (column,), "{:+.2f}, ")


class Table:
    def __init__(self, title: str, columns: list[str], judged: str) -> None:
        self._title, self._columns, self._judged = title, columns, judged
        self._rows: dict[str, tuple[dict[str, float], Goal | None]] = {}

    def add(self, measure: str, figures: dict[str, float], goal: Goal | None) -> None:
        """`figures` are by column. A row can be filled in several steps."""
        self._rows.setdefault(measure, ({}, goal))[0].update(figures)

    def markdown(self) -> str:
        if not self._rows:
            return ""
        head = ["measure", *self._columns, "goal, at most", "result"]
        lines = [f"### {self._title}", "", line(head), "|-" * len(head) + "|"]
        for measure, (figures, goal) in self._rows.items():
            judgement = [goal.text, goal.verdict(figures.get(self._judged), figures)] if goal else ["", ""]
            lines.append(line([measure, *(number(figures.get(column)) for column in self._columns), *judgement]))
        return "\n".join(lines) + "\n\n"


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def number(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
