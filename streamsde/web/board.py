"""The present as the daemon knows it: each stream's latest messages and standing alarms. The past is in the store."""

from array import array
from collections.abc import Awaitable, Callable, Mapping, Sequence

from streamsde.engine.messages import Health, Prediction, Status
from streamsde.engine.options import Threshold
from streamsde.engine.questions import Answer, Question
from streamsde.store.alarms import Alarm, Standing
from streamsde.store.history.events import Action
from streamsde.store.history.forecasts import FORECAST_EVERY
from streamsde.store.history.rows import FORECASTS

RECENT_FORECASTS = 120  # of a stream; the store takes them in batches, so the newest are only here


class Panel:
    """One stream, or one output of a stream."""

    __slots__ = ("forecasts", "kept", "latest", "name", "paced", "standing", "status", "thresholds", "topic", "unit")

    def __init__(self, name: str) -> None:
        self.name = name
        self.topic = ""
        self.unit: str | None = None
        self.thresholds: Mapping[str, Threshold] = {}
        self.paced = False
        self.status: Status | None = None
        self.standing = Standing()
        self.latest: Prediction | None = None
        self.forecasts = array("d")  # rows of some of the latest, at the longest horizon
        self.kept = 0  # the `seq` of the last of those

    @property
    def health(self) -> Health:
        message = self.status or self.latest
        return message.status if message else "warming"

    def keep_forecast(self, prediction: Prediction) -> None:
        self.kept = prediction.seq
        self.forecasts.extend(getattr(far, name) for far in prediction.forecast[-1:] for name in FORECASTS)
        del self.forecasts[: -RECENT_FORECASTS * len(FORECASTS)]


class Board:
    """Takes messages from the daemon's loop. Every call is cheap: the work is done when a page asks."""

    def __init__(self) -> None:
        self.panels: dict[str, Panel] = {}
        self.connected = False
        self.problem: str | None = None
        self.delivery_problem: str | None = None  # the notifier's, which the daemon makes part of its own
        self.notices: Sequence[str] = ()  # what an operator should know, though the daemon works
        self.counters: Mapping[str, int] = {}
        self.act: Callable[[Action], Awaitable[list[Alarm]]] | None = None  # has the daemon acknowledge or silence
        self.ask: Callable[[Question], Awaitable[Answer]] | None = None  # has it forecast further, or under a plan

    @property
    def healthy(self) -> bool:
        return self.connected and not self.problem

    def prediction(self, prediction: Prediction) -> None:
        panel = self.panels.get(prediction.stream) or self._panel(prediction.stream)
        panel.latest = prediction
        if not 0 <= prediction.seq - panel.kept < FORECAST_EVERY:
            panel.keep_forecast(prediction)

    def status(self, status: Status) -> None:
        self._panel(status.stream).status = status

    def standing(self, name: str, standing: Standing) -> None:
        self._panel(name).standing = standing

    def describe(
        self, name: str, unit: str | None, thresholds: Mapping[str, Threshold], paced: bool = False, topic: str = ""
    ) -> None:
        """A `paced` stream has no horizons set, so they follow its sampling interval."""
        panel = self._panel(name)
        panel.unit, panel.thresholds, panel.paced, panel.topic = unit, thresholds, paced, topic

    def remove(self, name: str) -> None:
        self.panels.pop(name, None)

    def daemon(
        self, connected: bool, problem: str | None, counters: Mapping[str, int], notices: Sequence[str] = ()
    ) -> None:
        """The daemon's own state. Each counter only rises, and is exported as `streamsde_<name>_total`."""
        self.connected, self.problem, self.counters, self.notices = connected, problem, counters, notices

    def _panel(self, name: str) -> Panel:
        if name not in self.panels:
            self.panels[name] = Panel(name)
        return self.panels[name]
