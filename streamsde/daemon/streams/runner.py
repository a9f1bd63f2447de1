"""Takes one stream through its journal. Live readings, recovery and relearning all go this one way."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.config.streams import StreamConfig, open_stream
from streamsde.daemon.logs import log
from streamsde.engine.messages import Prediction
from streamsde.engine.questions import Answer, Question
from streamsde.errors import StreamsdeError
from streamsde.store.entries import (
    Availability,
    Command,
    Compared,
    Dropped,
    Entry,
    Imported,
    Planned,
    Readings,
    Repeat,
    Silence,
)
from streamsde.store.history.compression import decompress
from streamsde.store.history.rows import INPUT, Rows
from streamsde.store.journal import Published

if TYPE_CHECKING:
    from streamsde.engine.channel import Channel
    from streamsde.engine.plans import Planner
    from streamsde.engine.stream import Stream

_NO_INPUTS = np.empty(0)
_RETEST = 0.25  # the share of new readings after which a question waits for a new back-test of its bands

# A lone reading finds the processor's caches cold. A recovery takes a stream's readings in a row, and so more quickly.
_COLD_SHARE = 2 / 3  # of a short turn
_COLD_MOST = 0.0005  # seconds


class Runner:
    """It does not touch the database or the network, so it may work in any one thread at a time."""

    def __init__(self, name: str, config: StreamConfig, published: Published, attic: Path) -> None:
        self.name, self._config, self._attic = name, config, attic
        self._earlier: Published | None = published  # until it has come that far, its predictions are not news
        self.position = 0
        self.queue: deque[Entry] = deque()  # the entries that follow
        self.arrival = math.nan  # of the last entry taken
        self.cost = 0.0  # seconds a reading, of late
        self.debt = 0.0  # seconds of work that a crash would have it repeat
        self.error = ""  # why the model failed at the last reading
        self.errors = 0  # not yet reported
        self._traced = False
        self._task: Iterator[None] | None = None  # an entry or a start that has paused for a rebuild
        self._made: list[Prediction] = []  # of that entry, so far
        self._entry: Entry | None = None  # the one just finished
        self._last: dict[str, list[Prediction]] = {}  # each output's latest in a batch that is not finished
        self._use(open_stream(name, config))

    def _use(self, stream: "Stream") -> None:
        self.stream = stream
        self.channels: dict[str, Channel] = dict(zip(stream.options, stream.channels, strict=True))
        self._planners: dict[str, Planner] = {}

    def dump(self) -> dict[str, Any]:
        return {"from": self._model_file(), "stream": self.stream.dump(), "error": self.error}

    def _model_file(self) -> str:
        return Path(self._config.model.get("from", "")).name

    def load(self, snapshot: dict[str, Any], position: int) -> bool:
        """False if the stream is to start from another `.model` file than the snapshot did."""
        if self._model_file() and (
            snapshot["from"] != self._model_file() or not self.stream.is_same_model(snapshot["stream"]["identity"])
        ):
            return False
        try:
            self.stream.load(snapshot["stream"])
        except Exception:
            self._use(open_stream(self.name, self._config))
            raise
        self._drop_unconfigured_plans()
        self.position, self.error = position, snapshot["error"]
        self._task = self._rebuild() if any(each.learner.rebuilding for each in self.stream.channels) else None
        return True

    def _drop_unconfigured_plans(self) -> None:
        """A plan whose topic has left the config could never be replaced or cleared."""
        for name, source in self._config.inputs.items():
            if not source.plan and any(name in channel.learner.plans.rows for channel in self.stream.channels):
                self.stream.plan(name, np.empty(0), np.empty(0))

    def start_from(self, pasts: dict[str, Rows]) -> None:
        """Learn each sensor's recorded past, and begin a new run with those dynamics."""
        began = perf_counter()
        if all(channel.learner.can_rebuild for channel in self.channels.values()):
            for output, past in pasts.items():
                self._remember(output, past)
        else:  # sensors that share a state take their latest readings in turns
            readings = (
                (time, output, value, inputs)
                for output, past in pasts.items()
                for time, value, inputs, count in zip(*self._entries(past), strict=True)
                if count == 1
            )
            for time, output, value, inputs in sorted(readings, key=lambda reading: reading[0]):
                self.channels[output].update(float(time), float(value), inputs)
        self.stream.restart()
        self.debt += perf_counter() - began

    def _remember(self, output: str, past: Rows) -> None:
        self.channels[output].remember(*self._entries(past))

    def _entries(self, past: Rows) -> tuple[Vector, Vector, Matrix, Vector]:
        inputs = np.full((len(past["time"]), len(self.stream.inputs)), math.nan)
        for column, name in enumerate(self.stream.inputs):
            inputs[:, column] = past.get(INPUT + name, math.nan)
        return past["time"], past["value"], inputs, past["count"]

    def answer(self, output: str, question: Question, now: float) -> Answer:
        from streamsde.engine.plans import Planner
        from streamsde.engine.plans.answers import answer

        try:
            return answer(self._planners.setdefault(output, Planner(self.channels[output], _RETEST)), question, now)
        except StreamsdeError:
            raise
        except Exception as error:
            raise StreamsdeError(describe_failure(error)) from error

    @property
    def recovering(self) -> bool:
        return self._earlier is not None and self.position < self._earlier.position

    @property
    def rebuilding(self) -> bool:
        """Whether it has work left whatever the journal holds. No snapshot can be taken meanwhile."""
        return self._task is not None

    def progress(self) -> Published:
        seqs = {output: channel.seq for output, channel in self.channels.items()}
        if self._made and type(entry := self.queue[0]) is Readings:
            seqs[entry.output] -= len(self._made)
        return Published(self.position, seqs)

    def work(self, seconds: float, last_only: bool) -> tuple[list[Prediction], bool]:
        """Work for about that long. Gives the finished entries' predictions, and whether these are news."""
        queue, recovering = self.queue, self.recovering
        if self._earlier and not recovering:
            self._carry_on()
        predictions: list[Prediction] = []
        count, began, rebuilt = 0, perf_counter(), self.rebuilding
        while True:
            self._task = self._task or self._take(queue[0])
            for _ in self._task:
                rebuilt = True
                if perf_counter() - began > seconds:
                    break
            else:
                self._task = None
                count += len(self._made)
                predictions += self._finished(last_only)
            spent = perf_counter() - began
            if not queue or spent > seconds or len(predictions) > 256 or (recovering and not self.recovering):
                break
        self.debt += spent - min(_COLD_SHARE * spent, _COLD_MOST)
        if count and not rebuilt:
            self.cost = spent / count
        if self._earlier and not self.recovering:
            self._carry_on()
        return predictions, not recovering

    def _take(self, entry: Entry) -> Iterator[None]:
        """Take the first entry of the queue, pausing between the slices of any rebuild."""
        if type(entry) is Readings:
            yield from self._learn(entry)
        else:
            self._made += self._obey(entry)
            yield from self._rebuild()
        self._entry, self.arrival = self.queue.popleft(), entry.arrival
        self.position += 1

    def _finished(self, last_only: bool) -> list[Prediction]:
        made, entry, self._made, self._entry = self._made, self._entry, [], None
        if last_only and type(entry) is Readings:
            self._last[entry.output] = made[-1:] or self._last.get(entry.output, [])
            return [] if entry.continued else self._last.pop(entry.output)
        return made

    def _rebuild(self) -> Iterator[None]:
        for channel in self.channels.values():
            try:
                for _ in channel.learner.rebuilding or ():
                    yield
            except Exception as error:
                self._fail(error)

    def _carry_on(self) -> None:
        """`seq` goes on from where consumers saw it, even if the journal is cut short or the model is new."""
        assert self._earlier
        for output, seq in self._earlier.seqs.items():
            if output in self.channels:
                self.channels[output].seq = seq
        self._earlier = None

    def _learn(self, entry: Readings) -> Iterator[None]:
        if not (channel := self.channels.get(entry.output)):
            return
        if entry.ignored:
            for _ in entry.readings:
                channel.count("bad_time" if entry.ignored == "bad_time" else "late")
            return
        if entry.retaken:  # they were counted when they came
            counted = min(len(entry.readings), channel.counts["bad_time"])
            channel.counts["bad_time"] -= counted
            channel.counts["received"] -= counted
        arrival, inputs = entry.arrival, _NO_INPUTS
        table = None
        if names := self.stream.inputs:
            unknown = [math.nan] * len(entry.readings)
            table = iter(np.array([(entry.inputs or {}).get(name, unknown) for name in names]).T.copy())
        for time, value in entry.readings:
            if table:
                inputs = next(table)
            if entry.retained:  # an old reading must not make the sensor look alive
                arrival = min(time, entry.arrival) if time > channel.time else entry.arrival
            try:
                if channel.admit(time, value, inputs, arrival):
                    if channel.learner.rebuilding:
                        yield from self._rebuild()
                    self._made.append(channel.learn(time, value, inputs, arrival))
                    self.error = ""
            except Exception as error:
                self._fail(error)

    def _obey(self, entry: Entry) -> list[Prediction]:
        try:
            if type(entry) is Dropped and entry.output in self.channels:
                for _ in range(entry.count):
                    self.channels[entry.output].count(entry.fate)
            elif type(entry) is Repeat and entry.output in self.channels:
                prediction = self.channels[entry.output].repeat(entry.arrival)
                return [prediction] if prediction else []
            elif type(entry) is Availability and entry.output in self.channels:
                self.channels[entry.output].note_availability(entry.arrival, entry.offline)
            elif type(entry) is Imported and entry.output in self.channels:
                self._remember(entry.output, decompress(entry.past))
                channel = self.channels[entry.output]
                channel.alarms.continue_from(channel.past, entry.arrival)
            elif type(entry) is Planned:
                self.stream.plan(entry.name, *np.reshape(entry.values, (-1, 2)).T.copy())
                self._drop_unconfigured_plans()
            elif type(entry) is Silence:
                self.stream.alarms.silence(entry.arrival)
            elif type(entry) is Compared and entry.output in self.channels:
                self.channels[entry.output].alarms.compare(entry.reason)
            elif type(entry) is Command and entry.word == "pause":
                self.stream.alarms.pause(entry.arrival)
            elif type(entry) is Command:
                self.stream.alarms.resume(entry.arrival)
                if entry.word == "reset":
                    self._reset()
        except Exception as error:
            self._fail(error)
        return []

    def _reset(self) -> None:
        """Start afresh, with the counts and `seq` running on. What was learned is kept as a .model file."""
        from streamsde.store.model_file import save_model

        kept, old = self._attic / f"{self.name}-{self.position}.model", self.channels
        try:
            if not kept.exists():
                self._attic.mkdir(0o700, exist_ok=True)
                save_model(kept, self.stream)
                log.info("%s: reset; what it had learned is in %s", self.name, kept)
        except Exception as error:  # the reset is in the journal, so it must take place at every replay
            log.error("%s: reset, but what it had learned could not be kept: %s", self.name, error)
        alarms = self.stream.alarms
        self._use(open_stream(self.name, self._config))
        self.stream.alarms.inherit(alarms)
        for output, channel in self.channels.items():
            channel.seq, channel.counts = old[output].seq, old[output].counts
            channel.learner.plans.load(old[output].learner.plans.dump())
        self.error = ""

    def _fail(self, error: Exception) -> None:
        """A model that raises loses that reading, and troubles no other stream."""
        self.errors += 1
        self.error = describe_failure(error)
        log.error("%s: %s", self.name, self.error, exc_info=None if self._traced else error)
        self._traced = True


def describe_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, StreamsdeError) else f"the model failed: {error!r:.300}"
