"""The outlier gate, which tells a faulty reading from a real change."""

import math

from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.resolution import Resolution

LEARN, DISTRUST, JUMP = range(3)  # the verdicts; at a jump the estimator finds its state afresh

# A surprise is a prediction's error in its standard deviations.
_LOWEST_BAR = 6.0  # the least surprise that is distrusted; Gaussian noise passes it once in 500 million readings
_NOTABLE = 4.0  # a lesser surprise than the bar's, whose sequel still shows whether surprises are real
_WILD = 40.0  # a surprise so great that it takes three readings, not two, to be believed
_BAR_MEMORY = 3000  # readings, in which a raised bar and the largest change are forgotten
_PATIENCE = 6  # surprising readings in a row, after which the estimator has lost the state

# A reading must also be abrupt: far from the last one, by each of these.
_USUAL_CHANGES = 3.0
_LARGEST_CHANGES = 1.3
_DIGITS = 2.5  # so a change of one or two in the last digit never is
_UNKNOWN_DIGIT = 0.02  # of the value, until it has changed
_MEMORY = 200  # readings, of the usual change
_FEWEST = 4  # readings, before any is judged
_YOUNG = 30  # readings, at which the bars are still twice as high, since the first scales are rough
_BUSY = 30  # readings; jumps that come closer together, as a busy switch's do, are the signal's ordinary changes

# The reading after a suspect one lies some share of the suspect's error beyond it: 0 after a step, −1 after a spike.
_AGREES = 0.25
_WENT_BACK = -0.5
_FIRST_GUESS, _GUESS_WEIGHT = 0.35, 0.5  # the share of suspects that prove real, and how many suspects that is worth
_SUSPECTS = 20  # the memory of that share
_LEAST_LEAN = 0.1  # below which leaning would only widen the band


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
    suspects: float = _GUESS_WEIGHT  # distrusted readings whose sequel is known
    real_share: float = _FIRST_GUESS  # of those
    lean: float  # the chance that the last reading, if it was distrusted, was real

    def __init__(self) -> None:
        self.resolution = Resolution()

    @kernel
    def judge(self, value: float, mean: float, sd: float, steps: float) -> int:
        """`steps` is the time since the last reading, in sampling intervals. A longer wait allows a larger change."""
        error, change = value - mean, abs(value - self.last)
        surprise, caution = abs(error) / sd, 1 + _YOUNG / (self.count + 1)
        digit = self.resolution.step if self.resolution.step < math.inf else _UNKNOWN_DIGIT * abs(self.last)
        usual = math.sqrt(self.mean_square_change * (steps if steps > 2 else 1.0))
        surprising = self.count >= _FEWEST and surprise > self.bar * caution and abs(error) > _DIGITS * digit
        abrupt = min(change, abs(error)) > max(_USUAL_CHANGES * caution * usual, _DIGITS * digit)
        abrupt &= change > _LARGEST_CHANGES * self.largest_change
        beyond = (value - self.suspect) / self.suspect_error  # NaN with no suspect

        verdict = self._verdict_on_leap(beyond) if surprising and abrupt else LEARN
        self.astray = self.astray + 1 if surprising and verdict == LEARN else 0
        if self.astray >= _PATIENCE:
            verdict, self.astray = JUMP, 0

        self._learn_from_sequel(verdict, beyond, surprising)
        suspect = verdict == DISTRUST or (verdict == LEARN and self.count > _YOUNG and surprise > _NOTABLE)
        self.suspect, self.suspect_error, self.suspect_surprise = value if suspect else math.nan, error, surprise
        if verdict == DISTRUST:
            self.distrusted += 1
        else:
            self._learn_change(verdict, change)
            self.last, self.distrusted = value, 0
        return verdict

    @kernel
    def _verdict_on_leap(self, beyond: float) -> int:
        """Distrust it until one or two earlier readings agree, or twice as many have been distrusted."""
        stayed = beyond > _WENT_BACK
        needed = 1 if beyond > _AGREES or (stayed and self.suspect_surprise < _WILD) else 2
        if self.distrusted < (needed if stayed else 2 * needed):
            return DISTRUST
        return JUMP if abs(beyond) < _AGREES else LEARN

    @kernel
    def _learn_from_sequel(self, verdict: int, beyond: float, surprising: bool) -> None:
        """A surprise that proves real doubles the bar, and a spike halves it."""
        stayed = beyond > _WENT_BACK
        if self.distrusted == 1:
            self.suspects = min(self.suspects + 1, _SUSPECTS)
            self.real_share += (stayed - self.real_share) / self.suspects
        self.lean = 0.0 if verdict != DISTRUST else 1.0 if abs(beyond) < _AGREES else self.real_share
        self.bar += (_LOWEST_BAR - self.bar) / _BAR_MEMORY
        if stayed and verdict != DISTRUST:
            self.bar = max(self.bar, 2 * min(self.suspect_surprise, self.bar))
        elif self.distrusted and not surprising:
            self.bar = max(self.bar / 2, _LOWEST_BAR)

    @kernel
    def _learn_change(self, verdict: int, change: float) -> None:
        if verdict == LEARN and change >= 0:
            self.count += 1
            self.mean_square_change += (change**2 - self.mean_square_change) / min(self.count, _MEMORY)
            self.largest_change = max(change, self.largest_change * (1 - 1 / _BAR_MEMORY))
        if verdict == LEARN or self.count < self.last_jump + _BUSY:
            self.resolution.add(change)
        if verdict == JUMP:
            self.last_jump = self.count

    @kernel
    def hedged(self, band: Band) -> Band:
        """After a distrusted reading, lean toward it as far as this stream's surprises have proved real."""
        if self.lean < _LEAST_LEAN:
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
