"""Sends each recipient what it is due to hear, in a thread of its own, so that no server holds up anything else."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from streamsde.config.notify import NotifyConfig
from streamsde.daemon.logs import log
from streamsde.daemon.notify import heartbeat
from streamsde.daemon.notify.episodes import Episodes, Item
from streamsde.daemon.notify.pacing import Pacing
from streamsde.daemon.notify.recipients import Message, Recipient, Undelivered, recipients
from streamsde.daemon.notify.wording import compose
from streamsde.daemon.threads import in_thread
from streamsde.errors import StreamsdeError
from streamsde.store.notifications import Notifications, read_notifications, write_notifications
from streamsde.web.board import Board, Panel

_LOOK = 0.25  # seconds between looks at the board
_STARTING = 60.0  # seconds in which all workers have put their sensors on it
_STOPPING = 3.0  # seconds for which a stop waits for messages that are on their way
_OVERDUE = 2.5, 10.0  # intervals of silence between which a sensor is likely to be found dead soon
_LASTING = 300.0  # seconds after which a problem stops the heartbeat
_HEARTBEAT_RETRY = 10.0  # seconds


@asynccontextmanager
async def notifying(config: NotifyConfig, board: Board, folder: Path) -> AsyncIterator[None]:
    """Raises `UsageError` for a URL that cannot be used."""
    notifier = Notifier(config, board, folder)
    tasks = [asyncio.create_task(notifier.run())] if config.urls else []
    tasks += [asyncio.create_task(notifier.beat(config.heartbeat_url))] if config.heartbeat_url else []
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await notifier.finish(_STOPPING)


class Notifier:
    def __init__(
        self,
        config: NotifyConfig,
        board: Board,
        folder: Path,
        clock: Callable[[], float] = time.time,
        steady: Callable[[], float] = time.monotonic,
    ) -> None:
        self._config, self._board, self._folder, self._clock, self._steady = config, board, folder, clock, steady
        self._pacings = {recipient: Pacing() for recipient in recipients(config)}
        stored = read_notifications(folder)
        self._episodes = Episodes(config, stored.episodes, self._pacings)
        self._episodes.changed = stored.problem is not None
        self._sending: dict[Recipient, asyncio.Task[None]] = {}
        self._failures: dict[str, str] = {}  # by label
        self._began = steady()
        board.delivery_problem = None
        self._save()

    async def run(self) -> None:
        while True:
            try:
                self.look()
            except Exception as error:  # it must not end unnoticed
                self._report("notify", f"the notifier failed: {error!r:.200}")
            else:
                self._report("notify", None)
            await asyncio.sleep(_LOOK)

    def look(self) -> None:
        panels, now, steady = self._board.panels, self._clock(), self._steady()
        sensors = {name: panel.standing for name, panel in panels.items()}
        self._episodes.follow(sensors, steady - self._began > _STARTING, now)
        for recipient, pacing in self._pacings.items():
            if recipient in self._sending:
                continue
            items = self._episodes.due(recipient, now)
            if not items:  # what could not be delivered has been acknowledged or silenced since
                self._report(recipient.label, None)
            news: set[Hashable] = {(item.alarm.key, item.occasion) for item in items if item.occasion != "reminder"}
            if pacing.is_gathered(news, self._expects_more(items, now), steady) and items:
                self._episodes.owe(recipient, items, now)
                if pacing.may_send(steady):
                    message = compose(items, panels, self._config.link)
                    self._sending[recipient] = asyncio.create_task(self._send(recipient, items, message))
        self._save()

    def _expects_more(self, items: list[Item], now: float) -> bool:
        """When the power goes, sensors fall silent together, and are found dead one by one."""
        only_dead = items and all(item.alarm.kind == "sensor" and item.occasion == "raised" for item in items)
        return bool(only_dead) and any(_is_overdue(panel, now) for panel in self._board.panels.values())

    async def _send(self, recipient: Recipient, items: list[Item], message: Message) -> None:
        try:
            await in_thread(partial(recipient.send, message))
        except Exception as error:
            self._pacings[recipient].failed(self._steady())
            self._report(recipient.label, str(error) if isinstance(error, Undelivered) else type(error).__name__)
        else:
            log.info("%s was sent: %s", recipient.label, message.title)
            self._pacings[recipient].succeeded(self._steady())
            self._episodes.delivered(recipient, items, self._clock())
            self._report(recipient.label, None)
        finally:
            del self._sending[recipient]
        self._save()

    async def beat(self, url: str) -> None:
        """A daemon that has long been unable to watch or to tell is as good as dead, so its heartbeat stops."""
        well = self._steady()
        while True:
            pause, problem = float(self._config.heartbeat_every), self._board.problem
            if not problem or problem.startswith(f"cannot deliver to {heartbeat.LABEL}"):
                well = self._steady()
            if self._steady() - well < _LASTING:
                try:
                    await heartbeat.send_heartbeat(url)
                except Undelivered as error:
                    self._report(heartbeat.LABEL, str(error))
                    pause = min(pause, _HEARTBEAT_RETRY)
                else:
                    self._report(heartbeat.LABEL, None)
                self._save()
            await asyncio.sleep(pause)

    def _report(self, label: str, cause: str | None) -> None:
        if cause == self._failures.get(label):
            return
        if cause:
            self._failures[label] = cause
            log.error("cannot deliver to %s: %s (it will keep trying)", label, cause)
        else:
            del self._failures[label]
            log.info("nothing waits for %s any more", label)
        failures = sorted(self._failures.items(), key=lambda failure: failure[0] == heartbeat.LABEL)
        problems = [f"cannot deliver to {label}: {cause}" for label, cause in failures]
        self._board.delivery_problem, self._episodes.changed = "; ".join(problems) or None, True

    def _save(self) -> None:
        """On a full disk, messages still go out, and it tries again at the next look."""
        if self._episodes.changed:
            with suppress(OSError, StreamsdeError):
                episodes = list(self._episodes.by_key.values())
                write_notifications(self._folder, Notifications(episodes, self._board.delivery_problem))
                self._episodes.changed = False

    async def finish(self, seconds: float) -> None:
        if self._sending:
            for task in (await asyncio.wait(self._sending.values(), timeout=seconds))[1]:
                task.cancel()


def _is_overdue(panel: Panel, now: float) -> bool:
    if not (status := panel.status) or any(alarm.kind == "sensor" for alarm in panel.standing.alarms):
        return False
    intervals = (now - status.time) / status.interval if status.interval > 0 else math.nan
    return _OVERDUE[0] < intervals < _OVERDUE[1]
