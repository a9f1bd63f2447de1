"""Members that follow a level, or a level and a slope."""

from streamsde.arrays import Vector
from streamsde.compiled import kernel
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import VALUE


class Smoother(Member):
    """Holt's exponential smoothing with a damped slope. With a level gain of 1 and no slope, it repeats the reading.

    The first gains of a run are those of a least-squares line, or of a mean.
    """

    level: float
    slope: float
    position: int  # of the last step taken in
    steps: int  # taken in since the run began
    _level_gain: float
    _slope_gain: float
    _damping: float

    def __init__(self, level_gain: float, slope_gain: float = 0.0, damping: float = 1.0) -> None:
        self._level_gain, self._slope_gain, self._damping = level_gain, slope_gain, damping

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        line, missed = history.line, history.position - self.position
        if not 0 <= missed <= line.ages[line.now]:
            missed, self.steps, self.slope = line.ages[line.now] + 1, 0, 0.0
        self.position = history.position
        for place in range(line.now + 1 - missed, line.now + 1):
            self.steps = n = self.steps + 1
            value, slope = line.series[VALUE, place], self._damping * self.slope
            error = value - self.level - slope if n > 1 else 0.0
            level_gain = (4 * n - 2) / (n * (n + 1.0)) if self._slope_gain else 1 / n
            self.level = value - (1 - max(self._level_gain, level_gain)) * error
            if self._slope_gain:
                self.slope = slope + max(self._slope_gain, 6 / (n * (n + 1.0))) * error
        level, slope = self.level, self.slope
        for i in range(len(path)):
            slope *= self._damping
            path[i] = level = level + slope
