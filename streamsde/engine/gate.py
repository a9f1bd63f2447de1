"""Tells a faulty reading from a real change."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.resolution import Resolution

LEARN, DISTRUST, JUMP = range(3)  # the verdicts; at a jump the estimator finds its state afresh

_LOWEST_BAR = 6.0  # standard deviations
_WILD = 40.0  # a surprise so great that it takes three readings, not two, to be believed
_MEMORY = 200  # readings, of the usual change
_BAR_MEMORY = 3000  # readings, of a raised bar
_FIRST_GUESS, _GUESS_WEIGHT = 0.35, 0.5  # the share of surprises that prove real, and how many surprises that is worth
_SURPRISES = 20  # the memory of that share
_BUSY = 30  # readings; jumps that come closer together, as a busy switch's do, are the signal's ordinary changes
_PATIENCE = 6  # surprising readings in a row, after which the estimator has lost the state


class Gate(Struct):
    """Distrusts a reading that is far from its prediction, and far from the last one, by the stream's own standards.

    The next reading tells whether it was a spike. In a stream whose surprises keep proving real, such as a heartbeat,
    the bar rises until they pass at once.
    """

    count: int
    last: float = math.nan  # the last reading learned
    mean_square_change: float
    largest_change: float  # of those learned, slowly forgotten
    resolution: Resolution
    bar: float = _LOWEST_BAR
    last_jump: int = -_BUSY  # the count at that time
    distrusted: int  # readings in a row
    astray: int  # learned readings in a row that were still surprising
    suspect: float = math.nan  # the last reading, if it was a surprise
    suspect_error: float
    suspect_surprise: float
    surprises: float = _GUESS_WEIGHT  # distrusted readings whose sequel is known
    real_share: float = _FIRST_GUESS  # of those
    lean: float  # the chance that the last reading, if it was distrusted, was real

    def __init__(self) -> None:
        self.resolution = Resolution()

    @kernel
    def judge(self, value: float, mean: float, sd: float, steps: float) -> int:
        """`steps` is the time since the last reading, in sampling intervals. A longer wait allows a larger change."""
        error, change = value - mean, abs(value - self.last)
        surprise = abs(error) / sd
        digit = self.resolution.step if self.resolution.step < math.inf else 0.02 * abs(self.last)
        caution = 1 + 30 / (self.count + 1)  # the first scales are rough
        usual = math.sqrt(self.mean_square_change * (steps if steps > 2 else 1.0))
        abrupt = min(change, abs(error)) > max(3 * caution * usual, 2.5 * digit)
        abrupt &= change > 1.3 * self.largest_change
        surprising = self.count >= 4 and surprise > self.bar * caution and abs(error) > 2.5 * digit
        stayed = (value - self.suspect) / self.suspect_error  # 0 at a step, −1 after a spike, NaN with no suspect

        verdict = LEARN
        if surprising and abrupt:
            needed = 1 if stayed > 0.25 or (stayed > -0.5 and self.suspect_surprise < _WILD) else 2
            if self.distrusted < needed or (self.distrusted < 2 * needed and not stayed > -0.5):
                verdict = DISTRUST
            elif abs(stayed) < 0.25:
                verdict = JUMP
        self.astray = self.astray + 1 if surprising and verdict == LEARN else 0
        if self.astray >= _PATIENCE:
            verdict, self.astray = JUMP, 0

        if self.distrusted == 1:
            self.surprises = min(self.surprises + 1, _SURPRISES)
            self.real_share += ((stayed > -0.5) - self.real_share) / self.surprises
        self.lean = 0.0 if verdict != DISTRUST else 1.0 if abs(stayed) < 0.25 else self.real_share

        self.bar += (_LOWEST_BAR - self.bar) / _BAR_MEMORY
        if stayed > -0.5 and verdict != DISTRUST:
            self.bar = max(self.bar, 2 * min(self.suspect_surprise, self.bar))
        elif self.distrusted and not surprising:
            self.bar = max(self.bar / 2, _LOWEST_BAR)
        doubtful = verdict == DISTRUST or (verdict == LEARN and self.count > 30 and surprise > _LOWEST_BAR / 1.5)
        self.suspect, self.suspect_error, self.suspect_surprise = value if doubtful else math.nan, error, surprise

        if verdict == DISTRUST:
            self.distrusted += 1
            return verdict
        if verdict == LEARN and change >= 0:
            self.count += 1
            self.mean_square_change += (change**2 - self.mean_square_change) / min(self.count, _MEMORY)
            self.largest_change = max(change, self.largest_change * (1 - 1 / _BAR_MEMORY))
        if verdict == LEARN or self.count < self.last_jump + _BUSY:
            self.resolution.add(change)
        if verdict == JUMP:
            self.last_jump = self.count
        self.last, self.distrusted = value, 0
        return verdict

    @kernel
    def hedged(self, band: Band) -> Band:
        """After a distrusted reading, lean toward it as far as this stream's surprises have proved real."""
        if self.lean < 0.1:
            return band
        mean, sd, lo, hi = band
        real, shift = self.lean, self.suspect_error
        sd = math.sqrt(sd**2 + real * (1 - real) * shift**2)
        return mean + real * shift, sd, min(lo, lo + shift), max(hi, hi + shift)

    @kernel
    def usual_change(self) -> float:
        """How far one reading lies from the next; a guess from the value's size until it has changed."""
        if self.mean_square_change > 0:
            return math.sqrt(self.mean_square_change)
        return 0.1 * (abs(self.last) or 1.0) / (self.count + 1)

    def restart(self) -> None:
        self.last = self.suspect = math.nan
        self.distrusted = self.astray = 0
        self.lean = 0.0
