"""A stream's payloads as journal entries: each reading with its time and its inputs.

Whether a reading is usable is for `engine/admission.py` to decide. Only what the engine cannot know is marked here: a
reading whose time is unknown or impossible, and one that comes during a pause.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import cast

from msgspec import msgpack, structs

from streamsde.config.streams import StreamConfig
from streamsde.daemon.logs import log
from streamsde.daemon.mqtt.inbox import Message
from streamsde.daemon.streams import wrong_clock
from streamsde.daemon.streams.outages import Outage
from streamsde.daemon.streams.signals import Signal, signals_of
from streamsde.engine.messages import EARLIEST_TIME, is_bad_time
from streamsde.ingest.payload import Malformed, Payload
from streamsde.ingest.plans import read_plan
from streamsde.ingest.reader import Reader, Reading
from streamsde.store.entries import Availability, Dropped, Held, Ignored, Input, Planned, ReaderState, Readings
from streamsde.store.journal import StreamLog

PIECE = 128  # readings in an entry, so that a huge batch takes turns with other streams
_MOST_HELD = 10_000  # entries

Timed = list[tuple[float, float]]


class Intake:
    def __init__(self, config: StreamConfig, journal: StreamLog) -> None:
        self._journal, self._context = journal, journal.context
        self.signals = signals_of(config)
        self._inputs = tuple(config.inputs)
        self._waits = {name: source.wait for name, source in config.inputs.items() if source.wait}
        self._began = 0.0  # a wait counts from when this run could first have heard the input
        self.outages: dict[str, Outage] = {}  # by output, until they are accounted for
        for signal in self.signals:
            if state := self._context.readers.get(signal.key):
                signal.reader.load(msgpack.decode(state))

    def take(self, signals: Sequence[Signal], message: Message) -> None:
        """Journal what a message holds for the signals that listen to its topic."""
        exact: dict[str, list[Reading]] = {}
        batches = []
        for signal in signals:
            if signal.is_plan:
                self._take_plan(signal, message)
            elif readings := _oldest_first(self._read(signal, message)):
                if signal.is_input:
                    exact[signal.name] = readings
                else:
                    if outage := self.outages.get(signal.name):
                        outage.note(message, readings)
                    if signal.name in self._context.ahead:
                        wrong_clock.retake_if_followed(self._journal, signal.name, readings[0][0], message.arrival)
                    batches.append(self._entries(signal, readings, message, exact))
        if exact:
            self._take_inputs(exact, message)
        for entry in batches[0] if len(batches) == 1 else _interleaved(batches):
            if self._inputs or self._context.held:
                self._align(entry)
            else:
                self._journal.append(entry)
        if self._context.held:
            self.release(message.arrival)

    def count_redelivery(self, signals: Sequence[Signal], payload: Payload) -> None:
        for signal in signals:
            if not signal.is_input:
                reader = Reader(signal.reader.source)  # a copy, since reading may move a device's clock on
                reader.load(signal.reader.dump())
                try:
                    count = len(reader.read(payload))
                except Malformed as error:
                    count = len(error.rest) + error.count
                if count:
                    self._journal.append(Dropped(payload.arrival, signal.name, "duplicate", count))

    def _read(self, signal: Signal, payload: Payload) -> list[Reading]:
        reader = signal.reader
        is_report = payload.topic not in reader.availability.topics or payload.topic in reader.topics
        signal.heard |= is_report
        was_offline = signal.offline
        try:
            readings = reader.read(payload)
            if is_report:
                signal.trouble = "" if readings else payload
        except Exception as error:  # a plugin's fault must stay with its own streams
            malformed = error if isinstance(error, Malformed) else Malformed(f"reading it failed: {error!r:.200}")
            readings, signal.trouble = list(malformed.rest), str(malformed)
            log.warning("%s: malformed payload on %.200s: %s", self._journal.name, payload.topic, signal.trouble)
            if not signal.is_input:
                self._journal.append(Dropped(payload.arrival, signal.name, "malformed", malformed.count))
        if reader.changed:
            reader.changed = False
            self._journal.append(ReaderState(payload.arrival, signal.key, msgpack.encode(reader.dump())))
            if signal.offline != was_offline and not signal.is_input:
                self._journal.append(Availability(payload.arrival, signal.name, signal.offline))
        return readings

    def _entries(
        self, signal: Signal, readings: list[Reading], message: Message, exact: dict[str, list[Reading]]
    ) -> list[Readings]:
        arrival, paused = message.arrival, self._context.paused
        if message.retained and self._is_latest(signal.name, readings[-1]):
            self._journal.append(Dropped(arrival, signal.name, "duplicate", len(readings)))
            return []
        for time, _ in readings:
            if time is None or is_bad_time(time, arrival):
                runs = self._sorted_out(signal, readings, message)
                break
        else:
            if len(readings) <= PIECE and not (exact or paused or message.retained):
                return [Readings(arrival, signal.name, cast(Timed, readings))]
            runs = [("", cast(Timed, readings))]
        times = [time for time, _ in readings]
        beside = {name: [u for _, u in values] for name, values in exact.items() if [t for t, _ in values] == times}
        entries, done = [], 0
        for ignored, run in runs:
            for start in range(0, len(run), PIECE):
                piece = run[start : start + PIECE]
                inputs = {name: values[done : done + len(piece)] for name, values in beside.items()} or None
                done += len(piece)
                why: Ignored = ignored or ("paused" if paused else "")
                entries.append(Readings(arrival, signal.name, piece, inputs, done < len(times), why, message.retained))
                if ignored == "bad_time" and piece[0][0] > arrival and not paused:
                    entries[-1].ahead_from = wrong_clock.ahead_from(self._journal, signal.name)
        return entries

    def _is_latest(self, output: str, reading: Reading) -> bool:
        """Whether a retained reading is the one that was last stored."""
        if not (entry := self._context.latest.get(output)):
            return False
        (time, value), (last_time, last_value) = reading, entry.readings[-1]
        same_time = time is None or time == last_time or is_bad_time(time, entry.arrival)
        return same_time and (value == last_value or (math.isnan(value) and math.isnan(last_value)))

    def _sorted_out(self, signal: Signal, readings: list[Reading], message: Message) -> list[tuple[Ignored, Timed]]:
        """Runs of readings with one fate. Without a timestamp, only a live message's last reading is of this moment."""
        arrival, live = message.arrival, not (message.retained or message.queued)
        runs: list[tuple[Ignored, Timed]] = []
        for count, (time, value) in enumerate(readings, 1):
            fate: Ignored = ""
            if time is None:
                time, fate = arrival, "" if live and count == len(readings) else "late"
            elif is_bad_time(time, arrival):
                signal.trouble = signal.reader.time_problem if math.isnan(time) else _impossible(time)
                if not runs or runs[-1][0] != "bad_time":
                    log.warning("%s: bad time on %.200s: %s", self._journal.name, message.topic, signal.trouble)
                time, fate = time if wrong_clock.may_be_true(time, arrival) else arrival, "bad_time"
            if not runs or runs[-1][0] != fate or (fate and (runs[-1][1][0][0] > arrival) != (time > arrival)):
                runs.append((fate, []))
            runs[-1][1].append((time, value))
        return runs

    def _take_plan(self, signal: Signal, message: Message) -> None:
        try:
            rows, signal.trouble = read_plan(signal.reader.source, message), ""
        except Malformed as error:
            signal.trouble = f"the plan on {message.topic:.200} was refused: {error}"
            log.warning("%s: %s", self._journal.name, signal.trouble)
        else:
            self._journal.append(Planned(message.arrival, signal.name, rows))

    def _take_inputs(self, inputs: dict[str, list[Reading]], message: Message) -> None:
        arrival = message.arrival
        for name, readings in inputs.items():
            standing = 0.0 if message.retained and name not in self._context.inputs else arrival  # since who knows when
            values = [(standing if t is None or is_bad_time(t, arrival) else t, u) for t, u in readings]
            self._journal.append(Input(arrival, name, values))

    def _align(self, entry: Readings) -> None:
        self._context.move_to(entry.arrival)
        if self._context.held or self._must_wait(entry, entry.arrival):
            self._journal.append(Held(entry.arrival, entry))
        else:
            self._journal.append(self._with_inputs(entry))

    def _must_wait(self, entry: Readings, now: float) -> bool:
        inputs = self._context.inputs
        return not entry.ignored and any(
            0 <= now - max(entry.arrival, self._began or now) < wait
            and name not in (entry.inputs or ())
            and (name not in inputs or inputs[name].latest_time(0) < max(entry.readings)[0])
            for name, wait in self._waits.items()
        )

    def _with_inputs(self, entry: Readings, released: bool = False) -> Readings:
        exact, inputs = entry.inputs or {}, {}
        times = [time if entry.ahead_from is None else entry.arrival for time, _ in entry.readings]
        for name in self._inputs:
            known = self._context.inputs.get(name)
            inputs[name] = exact.get(name) or [known.at(t).item() if known else math.nan for t in times]
        return structs.replace(entry, inputs=inputs or None, released=released)

    def release(self, now: float) -> None:
        """Pass on the readings whose inputs have caught up, or that have waited for long enough."""
        held, self._began = self._context.held, self._began or now
        while held and (len(held) > _MOST_HELD or not self._must_wait(held[0], now)):
            self._journal.append(self._with_inputs(held[0], released=True))

    def begin_outage(self, began: float, now: float, session_kept: bool) -> None:
        """The daemon is back at the broker. An outage that was not yet over grows."""
        for signal in self.signals:
            if (open_outage := self.outages.get(signal.name)) and not open_outage.is_over:
                open_outage.reconnected = now
                open_outage.session_kept &= session_kept
            elif not (signal.is_input or signal.offline) and (last := self._context.latest.get(signal.name)):
                since = max(began, last.arrival)
                self.outages[signal.name] = Outage(last.readings[-1][0], last.arrival, since, now, session_kept)

    def take_outages(self) -> list[tuple[str, Outage]]:
        """Those that are over are given for the last time."""
        outages = list(self.outages.items())
        self.outages = {output: outage for output, outage in outages if not outage.is_over}
        return outages

    def resume_values(self, now: float) -> None:
        """The last word of a sensor that reports on change still holds, even if it came too late to be dated."""
        for signal in self.signals:
            entry = self._context.latest.get(signal.name)
            if entry and entry.ignored == "late" and not signal.is_input:
                self._align(Readings(now, signal.name, [(now, entry.readings[-1][1])]))


def _oldest_first(readings: list[Reading]) -> list[Reading]:
    """A batch whose times fall throughout was written newest first."""
    falling = len(readings) > 1 and all(a and b and a > b for (a, _), (b, _) in pairwise(readings))
    return readings[::-1] if falling else readings


def _interleaved(batches: list[list[Readings]]) -> Iterator[Readings]:
    """Several sensors' readings in order of time, since they may share one state."""
    return heapq.merge(*(_singly(batch) for batch in batches), key=lambda entry: entry.readings[0][0])


def _singly(entries: list[Readings]) -> Iterator[Readings]:
    for entry in entries:
        for index, reading in enumerate(entry.readings):
            inputs = entry.inputs and {name: [values[index]] for name, values in entry.inputs.items()}
            continued = entry.continued or index + 1 < len(entry.readings)
            yield structs.replace(entry, readings=[reading], inputs=inputs, continued=continued)


def _impossible(time: float) -> str:
    where = "before the year 2000" if time < EARLIEST_TIME else "more than a day ahead of this machine's clock"
    return f"the timestamp {time:.0f} is {where}"
