"""The pages that a record would have raised, beside those of a plain limit with a delay."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

from msgspec import Struct

from streamsde.durations import format_duration
from streamsde.engine.alarms.events import Event
from streamsde.engine.messages import EARLIEST_TIME, Prediction
from streamsde.engine.options import Threshold
from streamsde.plurals import counted
from streamsde.zones import find_zone

if TYPE_CHECKING:
    from streamsde.engine.stream import Stream

PLAIN_DELAYS = (0.0, 300.0, 900.0, 1800.0, 3600.0)  # seconds
_LISTED_DELAY = 900.0  # of the plain limit whose pages are listed, unless the threshold has `for`
_MOST_LISTED = 20  # pages in the text
_LAST_DATE = 1e11  # seconds


class Page(Struct):
    """One occasion. A time is None for the rule that did not page."""

    when: str
    time: float | None
    plain_time: float | None
    reason: str


class ThresholdTest(Struct):
    name: str
    plain_delay: float  # of the plain limit in `pages`
    pages: list[Page]
    plain_counts: list[tuple[float, int]]  # each delay, and how often a plain limit with it pages


class BackTest(Struct):
    """Of one sensor."""

    stream: str
    thresholds: list[ThresholdTest]
    sensor_alarms: int
    notices: int


class _PlainLimit:
    """Pages once each time that the readings have stayed past the limit for the delay."""

    def __init__(self, threshold: Threshold) -> None:
        self._sign, self._limit = threshold.sign, threshold.limit
        self.delay = _LISTED_DELAY if threshold.delay is None else float(threshold.delay)
        self.pages: dict[float, list[float]] = {delay: [] for delay in sorted({*PLAIN_DELAYS, self.delay})}
        self._since = math.inf

    def add(self, time: float, value: float) -> None:
        self._since = min(self._since, time) if self._sign * (value - self._limit) > 0 else math.inf
        for delay, pages in self.pages.items() if self._since <= time else ():
            if time - self._since >= delay and not (pages and pages[-1] >= self._since):
                pages.append(time)


class BackTester:
    def __init__(self, stream: "Stream", zone: str | None) -> None:
        self._zone, self.events = find_zone(zone), list[Event]()
        self._plain = {
            channel.name: {name: _PlainLimit(each) for name, each in channel.options.thresholds.items()}
            for channel in stream.channels
        }

    def add(self, predictions: Iterable[Prediction], events: Iterable[Event]) -> None:
        self.events += events
        for prediction in predictions if any(self._plain.values()) else ():
            for plain in self._plain[prediction.stream].values():
                plain.add(prediction.time, prediction.value)

    def results(self) -> list[BackTest]:
        results = []
        for sensor, limits in self._plain.items():
            events = [event for event in self.events if event.stream == sensor]
            raised = [event.kind for event in events if event.previous == "clear"]
            tests = [self._compare(name, plain, events) for name, plain in limits.items()]
            results.append(BackTest(sensor, tests, raised.count("sensor"), raised.count("unusual")))
        return results

    def _compare(self, name: str, plain: _PlainLimit, events: list[Event]) -> ThresholdTest:
        """Each alarm is paired with the nearest plain page that came while it stood, or in the hour before."""
        own = [event for event in events if (event.kind, event.name) == ("threshold", name)]
        ends = {event.since: event.time for event in own if event.state == "clear"}
        unmatched, pages = list(plain.pages[plain.delay]), []
        for event in (event for event in own if event.previous == "clear"):
            during = [time for time in unmatched if event.time - 3600 <= time <= ends.get(event.since, math.inf)]
            if (match := min(during, key=lambda time: abs(time - event.time), default=None)) is not None:
                unmatched.remove(match)
            pages.append((event.time, Page(written_time(event.time, self._zone), event.time, match, event.reason)))
        pages += [(time, Page(written_time(time, self._zone), None, time, "")) for time in unmatched]
        counts = [(delay, len(times)) for delay, times in plain.pages.items()]
        return ThresholdTest(name, plain.delay, [page for _, page in sorted(pages, key=lambda pair: pair[0])], counts)


def written_time(time: float, zone: tzinfo | None) -> str:
    if not EARLIEST_TIME <= time < _LAST_DATE:
        return f"{time:.10g} s"
    return f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M}"


def describe_back_test(test: BackTest) -> Iterator[str]:
    for threshold in test.thresholds:
        count = sum(page.time is not None for page in threshold.pages)
        plain = ", ".join(f"{pages} {_after(delay)}" for delay, pages in threshold.plain_counts)
        yield f"\n{test.stream}, {threshold.name}: {counted(count, 'page')}. A plain limit gives {plain}."
        if threshold.pages:
            width = max(len(page.when) for page in threshold.pages)
            heading = f"plain limit {_after(threshold.plain_delay)}"
            yield f"  {'':{width}}  {heading}  streamsde"
            for page in threshold.pages[-_MOST_LISTED:]:
                yield f"  {page.when:{width}}  {_plain_page(page):{len(heading)}}  {page.reason or 'no page'}"
        if len(threshold.pages) > _MOST_LISTED:
            yield f"  These are the last {_MOST_LISTED} of {len(threshold.pages):,}; --json gives all."
    if test.sensor_alarms or test.notices:
        counts = f"{counted(test.sensor_alarms, 'sensor alarm')} and {counted(test.notices, 'notice')}"
        yield f"\n{test.stream}: {counts} of something unusual; --events writes them."


def _after(delay: float) -> str:
    return f"after {format_duration(delay)}" if delay else "at once"


def _plain_page(page: Page) -> str:
    if page.plain_time is None or page.time is None:
        return "no page" if page.plain_time is None else "pages"
    lag = page.plain_time - page.time
    return f"{format_duration(abs(lag))} {'later' if lag > 0 else 'earlier'}" if lag else "at the same time"
