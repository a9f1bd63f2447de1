"""The dashboard's server, on a board and a history that a test sets as it likes."""

import asyncio
import queue
import threading
import time
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from streamsde.config.web import WebConfig
from streamsde.daemon.event_loop import run_loop
from streamsde.engine.alarms.events import Event
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold
from streamsde.engine.questions import Answer
from streamsde.errors import UsageError
from streamsde.store.alarms import Alarm, Standing
from streamsde.store.database import transaction
from streamsde.store.history import History
from streamsde.store.history.events import add_events
from streamsde.store.history.forecasts import as_forecast_rows
from streamsde.store.history.writing import editing
from streamsde.store.migration.folder import open_for_writing
from streamsde.web.board import Board
from streamsde.web.server import serve
from support.messages import START, prediction, status


def alarm(stream, state="alarm", kind="threshold", reason="a reason", **fields):
    name, now = "warm" if kind == "threshold" else kind, time.time()
    return Alarm(stream, kind, name, state, now, reason, since=now, **fields)


def show_freezer(board, name, value=-80.0, *alarms, health="ok", reason="forecasting", topic="", latest=(), **fields):
    """A freezer with a limit of −70 °C, which has just been read. `latest` and `fields` change its messages."""
    now = time.time()
    board.describe(name, "°C", {"warm": Threshold(above=-70)}, topic=topic)
    if latest is not None:
        board.prediction(replace(prediction(name, 1, value, interval=now - START, horizon=600.0), **dict(latest)))
    board.status(status(name, health, reason=reason, time=now, value=value, interval=60.0, **fields))
    board.standing(name, Standing(list(alarms)))


class Stage:
    def __init__(self, folder, token=None):
        self.folder, self.board, self._token = folder, Board(), token
        self.board.connected, self.board.ask, self.questions = True, self._answer, []
        folder.mkdir(exist_ok=True)
        open_for_writing(folder).close()

    def freezer(self, name, *arguments, **options):
        show_freezer(self.board, name, *arguments, **options)

    def store(self, name, times, values, forecasts=(), **inputs):
        """Each forecast is its time, horizon, mean, lo and hi."""
        rows = {"time": times, "value": values, "mark": np.zeros(len(times))}
        with closing(open_for_writing(self.folder)) as db, transaction(db), editing(db, name) as editor:
            editor.sensor("").add(rows | {f"input:{input}": column for input, column in inputs.items()})
            if len(forecasts):
                editor.sensor("").add_forecasts(as_forecast_rows(np.ravel(forecasts)))

    def log(self, stream, *changes):
        """Each change of the threshold's alarm is a state, a time and a reason."""
        events = [Event(stream, "threshold", "warm", *change, since=changes[0][1]) for change in changes]
        with closing(open_for_writing(self.folder)) as db:
            add_events(db, events)

    async def _answer(self, question):
        """The forecast rises by as much as the inputs add up to."""
        self.questions.append(question)
        last, rise = self.board.panels[question.stream].status, sum(question.inputs.values())
        if rise > 100:
            raise UsageError("that is beyond the heater")
        share = np.linspace(0, 1, question.points + 1)
        mean = last.value + rise * share
        columns = (each.tolist() for each in (last.time + question.horizon * share, mean, mean - share, mean + share))
        warm = Crossing(1.0, 1230.0) if rise else Crossing(0.0, None)
        return Answer(question.stream, "ok", "", "°C", 0.95, *columns, {"warm": warm}, 600.0)

    def __enter__(self):
        started = queue.Queue()

        async def run():
            config, stop = WebConfig(listen="127.0.0.1:0", token=self._token), asyncio.Event()
            async with serve(self.board, config, History(self.folder)) as url:
                started.put((url, asyncio.get_running_loop(), stop))
                await stop.wait()

        self._thread = threading.Thread(target=lambda: run_loop(run()))
        self._thread.start()
        self.url, self._loop, self._stop = started.get(timeout=30)
        return self

    def __exit__(self, *error):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
