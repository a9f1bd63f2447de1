"""What a report says of one sensor."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.engine.alarms.events import SEVERITY, Event
from streamsde.store.history import Action, History, Outline, Rows, Series
from streamsde.store.history.catalog import Description
from streamsde.store.history.events import Logged
from streamsde.store.history.excursions import Excursion, find_excursions
from streamsde.store.history.gaps import CONTEXT, find_gaps
from streamsde.store.history.rows import length, select
from streamsde.store.history.summaries import DAY

_POINTS = 800  # in a chart
_MOST_DAYS = 62  # in the table of days; a longer span has one of months


@dataclass(frozen=True)
class Period:
    since: float
    until: float
    zone: tzinfo | None  # None is this machine's

    def date(self, time: float) -> datetime:
        return datetime.fromtimestamp(time, UTC).astimezone(self.zone)

    @property
    def by_month(self) -> bool:
        return self.until - self.since > _MOST_DAYS * DAY

    def calendar(self) -> list[float]:
        """When each of its local days begins, or each month of a long one."""
        days = map(
            datetime.fromordinal, range(self.date(self.since).toordinal(), self.date(self.until).toordinal() + 1)
        )
        starts = dict.fromkeys(day.replace(day=1) if self.by_month else day for day in days)
        return [start.replace(tzinfo=self.zone).timestamp() for start in starts]


@dataclass
class Episode:
    """An alarm, from when it left `clear` until it returned."""

    events: list[Event]
    end: float = math.inf
    actions: list[Action] = field(default_factory=list)

    @property
    def start(self) -> float:
        return self.events[0].time

    @property
    def worst(self) -> Event:
        """The first event of its most severe state."""
        return max(self.events, key=lambda event: SEVERITY[event.state])


@dataclass
class Breach:
    """An excursion, with the alarms that it raised."""

    threshold: str
    excursion: Excursion
    began_earlier: bool
    episodes: list[Episode]


@dataclass
class SensorFacts:
    name: str
    description: Description
    whole: dict[str, float]  # the period's summary; empty if it has no reading
    calendar: Rows  # a summary of each day or month
    outline: Outline
    breaches: list[Breach]
    gaps: list[tuple[float, float]]
    episodes: list[Episode]  # those that go with no excursion
    actions: list[Action]  # those that go with no episode
    summarized_until: float  # before this time, only summaries are left
    damaged: list[tuple[float, float]]


def gather(history: History, sensor: str, period: Period, description: Description | None = None) -> SensorFacts:
    """By default the thresholds and the unit are those that the daemon last had."""
    since, until = period.since, period.until
    episodes, actions = _episodes(history.events(sensor))
    episodes = [episode for episode in episodes if episode.start < until and episode.end >= since]
    with history.open(sensor) as series:
        description = description or series.description
        whole = series.summaries_from(np.array([since]), since, until)
        calendar = series.summaries_from(np.array(period.calendar()), since, until)
        breaches = _breaches(series, period, description, episodes)
        explained = {id(episode) for breach in breaches for episode in breach.episodes}
        return SensorFacts(
            sensor,
            description,
            {name: column.item() for name, column in whole.items()} if length(whole) else {},
            select(calendar, calendar["count"] > 0),
            series.outline(since, until, _POINTS, exact=True),
            breaches,
            _gaps(series, period, description),
            [episode for episode in episodes if id(episode) not in explained],
            [action for action in actions if action.time < until and (action.until or action.time) >= since],
            series.readings_from,
            series.damaged,
        )


def _episodes(logged: list[Logged]) -> tuple[list[Episode], list[Action]]:
    """All episodes, each with what was done about it, and the other actions."""
    episodes: list[Episode] = []
    standing: dict[object, Episode] = {}
    for event in (each for each in logged if isinstance(each, Event)):
        if event.state == "clear":
            standing.pop(event.key, Episode([])).end = event.time
        elif event.key in standing:
            standing[event.key].events.append(event)
        else:
            episodes.append(standing.setdefault(event.key, Episode([event])))
    others = []
    for action in (each for each in logged if isinstance(each, Action)):
        concerned = [episode for episode in episodes if _is_about(action, episode)]
        for episode in concerned:
            episode.actions.append(action)
        others += [] if concerned else [action]
    return episodes, others


def _is_about(action: Action, episode: Episode) -> bool:
    first = episode.events[0]
    then = episode.start <= action.time <= episode.end if action.since is None else action.since == first.since
    return then and action.concerns(first)


def _breaches(series: Series, period: Period, description: Description, episodes: list[Episode]) -> list[Breach]:
    before, first = series.latest(1, period.since)["value"], series.earliest(1, period.since)["time"]
    breaches = []
    for name, limit in description.thresholds.items():
        own = [episode for episode in episodes if episode.events[0].key[1:] == ("threshold", name)]
        was_past = bool((limit.sign * before > limit.sign * limit.value).any())
        for excursion in find_excursions(series.finest(period.since, period.until), limit):
            raised = [episode for episode in own if episode.start < excursion.end and episode.end > excursion.start]
            breaches.append(Breach(name, excursion, was_past and excursion.start in first, raised))
    return sorted(breaches, key=lambda breach: breach.excursion.start)


def _gaps(series: Series, period: Period, description: Description) -> list[tuple[float, float]]:
    """Within the period, with the time before the first reading of all, and after the last."""
    since, until = period.since, period.until
    first, last = series.earliest(CONTEXT)["time"], series.latest(CONTEXT)["time"]
    if not len(first):
        return [(since, until)]

    def among(times: Vector) -> Matrix:
        return find_gaps(times, np.ones(len(times)), 0, description)

    start = series.first if series.first < series.readings_from else first[0]
    leading = [gap for gap in among(np.append(since, first - first[0] + start)) if gap[0] == since < start]
    trailing = [gap for gap in among(np.append(last, until)) if gap[1] == until > last[-1]]
    gaps = np.clip([*leading, *series.gaps(since, until), *trailing], since, until).tolist()
    return [(start, end) for start, end in gaps]
