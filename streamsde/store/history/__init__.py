"""Readings by their own time, for years, with their summaries, past forecasts and the log of events.

The daemon archives each stream's journal into compressed blocks of columns. Beside the readings it keeps their
minimum, mean and maximum by the day and the hour, and by the minute and the second where readings are denser than
that. A question is answered from the coarsest of these that suits it, together with the readings that are still only
in the journal. So an answer is up to date to the last commit, and its cost follows its size, not the store's.

    history = History(state_folder)          # keep it; it suits any thread or process, and sees all shards
    history.streams()                        # ["rig", "tank"]
    history.sensors("rig")                   # ["rig/a", "rig/b"]
    history.events("rig/a", since, until)    # each an `Event` or an `Action`, oldest first
    with history.open("rig/a") as series:    # as of one moment
        series.first, series.last            # times; first > last if there is no reading
        series.description, series.inputs    # its unit, range and thresholds; the names of its inputs
        series.outline(since, until, 1000)   # for a plot: readings if they are few, or else summaries; and gaps
        series.readings(since, until)        # time, value, mark, input:NAME
        series.summaries(3600, since, until) # time, min, mean, max, count, outliers, unusable, input:NAME
        series.latest(80)                    # the last usable readings
        series.gaps(since, until)            # a row (start, end) for each
        series.forecasts(since, until)       # time, horizon, mean, lo, hi

Rows are a dict of float arrays, sorted by `time` in epoch seconds. `mark` holds a `Mark`. A span includes `since` and
excludes `until`. Calls block for some milliseconds, so an event loop makes them in a thread.

Writers work in a transaction on the daemon's connection: `events.add_events(db, logged)` for events and actions, and
`writing.editing(db, stream)` for the rest. `events.read_events(db, ...)` reads the log on that same connection.
"""

from streamsde.store.history.events import Action
from streamsde.store.history.reading import History
from streamsde.store.history.rows import Mark, Rows
from streamsde.store.history.series import Outline, Series

__all__ = ["Action", "History", "Mark", "Outline", "Rows", "Series"]
