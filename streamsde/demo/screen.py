"""The demo's predictions in the terminal: a table that is redrawn, or plain lines for a pipe."""

import asyncio
import time
from collections import defaultdict, deque

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column
from rich.text import Text

from streamsde.demo import rigs
from streamsde.durations import format_duration
from streamsde.engine.messages import Prediction
from streamsde.web.board import Board, Panel
from streamsde.web.terminal import COLOURS, plain_table

BLOCKS = "▁▂▃▄▅▆▇█"
PLIGHTS = {"": "its compressor runs", "door": "its door is open", "failure": "its compressor has died"}
OTHER_COLUMNS = 61  # characters
KEPT_READINGS = 2000  # of each stream


class ScreenBoard(Board):
    """A board that also keeps the times and values of the latest readings, for the table to draw."""

    def __init__(self) -> None:
        super().__init__()
        self.recent: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=KEPT_READINGS))

    def prediction(self, prediction: Prediction) -> None:
        super().prediction(prediction)
        if not prediction.outlier:
            self.recent[prediction.stream].append((prediction.time, prediction.value))


def is_live(board: Board) -> bool:
    """Whether every stream has caught up with its rig."""
    return 0 < sum(p.time > time.time() - 2 for _, p in _latest(board)) == len(board.panels)


async def follow(board: ScreenBoard, console: Console) -> None:
    while not console.is_interactive:
        print(*lines(board), sep="\n", end="\n\n", flush=True)
        await asyncio.sleep(1)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            live.update(table(board, console.width), refresh=True)
            await asyncio.sleep(rigs.INTERVAL)


def table(board: ScreenBoard, width: int) -> Group:
    figures = (Column(name, justify="right", no_wrap=True, width=11) for name in ("Reading", "Expected"))
    drawing = Text.assemble("Past and ", ("future", "cyan"))
    rows = plain_table(Column("Stream", no_wrap=True), *figures, Column(drawing, no_wrap=True), Column("Forecast"))
    notes = []
    for panel, p in _latest(board):
        name = Text.assemble(("● ", COLOURS[panel.health]), (panel.name, "bold"))
        inside = p.expected_lo <= p.value <= p.expected_hi
        reading = Text(f"{p.value:.2f} {panel.unit}", "red" if p.outlier else "" if inside else "yellow")
        drawn = _sparkline(board.recent[panel.name], p, min(max(width - OTHER_COLUMNS, 8), 50))
        rows.add_row(name, reading, _band(p.expected, p.expected_lo, p.expected_hi), drawn, Text(_ahead(p), "cyan"))
        rows.add_row()
        notes += [Text(f"{panel.name}: {note}", "bold red" if urgent else "") for note, urgent in _crossings(panel, p)]
    notes += [Text(f"freezer: {note}", style) for note, style in _freezer_story(board)]
    legend = Text("Expected is predicted before each reading is seen; ± is the 95% band.", "dim")
    return Group(rows, *notes, legend)


def lines(board: Board) -> list[str]:
    return [
        f"{panel.name:<11} reading {p.value:7.2f} {panel.unit:<2}   "
        f"expected {_band(p.expected, p.expected_lo, p.expected_hi):>13}   forecast {_ahead(p)}"
        + "".join(f"   {note}" for note, urgent in _crossings(panel, p) if urgent)
        for panel, p in _latest(board)
    ] + [f"freezer     {note}" for note, _ in _freezer_story(board)]


def _freezer_story(board: Board) -> list[tuple[str, str]]:
    """What the rig is doing, which the daemon is not told, and whether the daemon would page anyone. With styles."""
    if not (panel := board.panels.get("freezer")) or not (latest := panel.latest):
        return []
    pages = [alarm for alarm in panel.standing.alarms if alarm.state != "notice"]
    plight = rigs.freezer_plight(latest.seq * rigs.INTERVAL - rigs.PAST)
    story = [(PLIGHTS[plight] + ("" if pages else ", and nobody is paged"), "yellow" if plight else "green")]
    return story + [(f"PAGE: {alarm.state}: {alarm.reason}", COLOURS[alarm.state]) for alarm in pages]


def _latest(board: Board) -> list[tuple[Panel, Prediction]]:
    return [(panel, panel.latest) for panel in board.panels.values() if panel.latest and panel.latest.forecast]


def _band(mean: float, lo: float, hi: float) -> str:
    half = (hi - lo) / 2
    decimals = 1 if half >= 1 else 2
    return f"{mean:z.{decimals}f}±{half:.{decimals}f}"


def _ahead(p: Prediction) -> str:
    far = p.forecast[-1]
    return f"{_band(far.mean, far.lo, far.hi):>11} in {format_duration(far.horizon)}"


def _crossings(panel: Panel, p: Prediction) -> list[tuple[str, bool]]:
    notes = []
    for name, crossing in p.thresholds.items():
        limit = f"{panel.thresholds[name].above:g} {panel.unit}"
        share = crossing.probability
        chance = "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"
        odds = f"{chance} chance within {format_duration(p.forecast[-1].horizon)}"
        if crossing.eta is None:
            notes.append((f"above {limit}? {odds}", False))
        else:
            notes.append((f"above {limit} " + (f"in {crossing.eta:.0f} s ({odds})" if crossing.eta else "now"), True))
    return notes


def _sparkline(recent: deque[tuple[float, float]], p: Prediction, width: int) -> Text:
    future = width // 4
    step = p.forecast[-1].horizon / future
    known = np.array([*recent, *((forecast.time, forecast.mean) for forecast in p.forecast)])
    values = np.interp(p.time + step * np.arange(future - width + 1, future + 1), *known.T)
    span = max(np.ptp(values), 10 * p.expected_sd)
    heights = np.nan_to_num((values - values.min()) / span * (len(BLOCKS) - 1)).round().astype(int)
    drawn = "".join(BLOCKS[height] for height in heights)
    return Text.assemble(drawn[:-future], (drawn[-future:], "cyan"))
