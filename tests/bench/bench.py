"""One run of the benchmark: who is measured, how hard, and the tables that the measures fill."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

from .agents import Agent
from .report import Goal, Table

SAMPLING_SECS = 3
FEWEST_SAMPLES, MOST_SAMPLES = 3, 50


class Bench:
    def __init__(self, steerline: Agent, peers: list[Agent], shrink: int) -> None:
        self.steerline, self.agents, self._shrink = steerline, [steerline, *peers], shrink
        self._sides = Table("Side by side", [agent.name for agent in self.agents], judged="steerline")
        self._costs = Table("Against a control", ["figure", "control"], judged="figure")

    def size(self, full: int) -> int:
        return max(full // self._shrink, 2)

    def sample(self, take: Callable[[], float]) -> float:
        """The median after a warm-up. A slow agent gets fewer samples."""
        take()
        stop = perf_counter() + SAMPLING_SECS
        samples = [take() for _ in range(FEWEST_SAMPLES)]
        while len(samples) < self.size(MOST_SAMPLES) and perf_counter() < stop:
            samples.append(take())
        return median(samples)

    def alternate(self, *takes: Callable[[], float], count: int) -> list[float]:
        """The median of each after a warm-up, taken in turn so that drift falls on all alike."""
        rounds = [[take() for take in takes] for _ in range(1 + self.size(count))]
        return [median(samples) for samples in zip(*rounds[1:])]

    def side(self, measure: str, agent: Agent, figure: float, goal: Goal | None = None) -> None:
        self._sides.add(measure, {agent.name: figure}, goal)

    def cost(self, measure: str, figure: float, control: float | None, goal: Goal | None = None) -> None:
        self._costs.add(measure, {"figure": figure} | ({} if control is None else {"control": control}), goal)

    def markdown(self) -> str:
        return self._sides.markdown() + self._costs.markdown()
