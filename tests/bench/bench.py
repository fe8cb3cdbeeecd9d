"""One run of the benchmark: who is measured, how hard, and the tables that the measures fill."""

from statistics import median
from time import perf_counter

from .report import Table, times

SAMPLING_SECS = 3
FEWEST_SAMPLES = 3


class Bench:
    def __init__(self, steerline, peers, shrink):
        self.steerline, self.agents, self._shrink = steerline, [steerline, *peers], shrink
        self._sides = Table("Side by side", [agent.name for agent in self.agents], judged="steerline")
        self._scale = Table("Ten times the size", ["usual", "ten times"], judged="ten times")
        self._costs = Table("Against a control", ["figure", "control"], judged="figure")

    def size(self, full):
        return max(full // self._shrink, 2)

    def sample(self, take, most=50):
        """The median after a warm-up. A slow agent gets fewer samples."""
        take()
        samples, stop = [], perf_counter() + SAMPLING_SECS
        while len(samples) < FEWEST_SAMPLES or len(samples) < self.size(most) and perf_counter() < stop:
            samples.append(take())
        return median(samples)

    def alternate(self, *takes, count):
        """The median of each after a warm-up, taken in turn so that drift falls on all alike."""
        rounds = [[take() for take in takes] for _ in range(1 + self.size(count))]
        return [median(samples) for samples in zip(*rounds[1:])]

    def side(self, measure, agent, figure, goal=None):
        self._sides.add(measure, {agent.name: figure}, goal)

    def growth(self, job, usual, run):
        """`run` takes a size, and gives figures by name."""
        size = self.size(usual)
        small, large = run(size), run(size * 10)
        for name in small:
            figures = {"usual": small[name], "ten times": large[name]}
            self._scale.add(f"{job.format(f'{size:,}')}: {name}", figures, times(10, "usual"))

    def cost(self, measure, figure, control, goal=None):
        self._costs.add(measure, {"figure": figure, "control": control}, goal)

    def markdown(self):
        return "".join(table.markdown() for table in [self._sides, self._scale, self._costs])
