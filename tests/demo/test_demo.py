import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from rich.console import Console
from support.broker import Client
from support.messages import prediction

from streamsde.config.file import load_config
from streamsde.config.streams import StreamConfig, open_stream
from streamsde.demo import freezer, rigs, screen
from streamsde.engine.messages import Crossing
from streamsde.engine.options import Threshold

RIGS = {"tank", "heater", "oscillator", "freezer"}
AS_IF_COMPILING = "from streamsde.demo import show; show.PATIENCE = 0; show.run_demo(None, browser=False)"


def demo(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, stdout=-1, text=True)


def test_it_forecasts_where_it_says_with_its_usual_ports_taken_and_leaves_nothing(tmp_path):
    with ExitStack() as stack:
        for port in (1883, 8780):
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
        process = stack.enter_context(demo(tmp_path, "-c", AS_IF_COMPILING))
        stack.callback(process.kill)
        welcome = "".join(itertools.takewhile(lambda line: "expected" not in line, process.stdout))

        port, topic = re.search(r"mosquitto_sub .* -p (\d+) -t '(streamsde.*)'", welcome).groups()
        listener = Client(int(port), [topic])
        stack.callback(listener.close)
        for name in RIGS:
            assert listener.latest(f"streamsde/{name}/prediction")["seq"] > 0.9 * rigs.PAST / rigs.INTERVAL
        # The stand-in's forecasts are flat, and those of the model that takes over are not.
        listener.latest(
            "streamsde/oscillator/prediction", lambda p: abs(p["forecast"][-1]["mean"] - p["value"]) > 3, 300
        )
        with urllib.request.urlopen(re.search(r"http://\S+", welcome)[0] + "api/overview") as response:
            assert {stream["name"] for stream in json.load(response)["streams"]} == RIGS

        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert not list(tmp_path.iterdir())


def test_it_stops_after_its_duration_and_writes_plain_lines_to_a_pipe(tmp_path):
    process = demo(tmp_path, "-m", "streamsde", "demo", "--duration", "0.5")
    output = process.communicate()[0]
    assert process.returncode == 0
    assert set(re.findall(r"^(\w+) +reading .* expected .* forecast ", output, re.MULTILINE)) == RIGS
    assert "\x1b" not in output


def test_the_table_fits_80_columns():
    board = screen.ScreenBoard()
    board.describe("oscillator", "°C", {"warm": Threshold(above=-70)})
    for seq in range(100):
        board.prediction(prediction("oscillator", seq, seq / 10 - 85, thresholds={"warm": Crossing(0.9, 7.0)}))
    console = Console(width=80)
    with console.capture() as capture:
        console.print(screen.table(board, 80))
    assert re.search(r"oscillator +-75.10 °C +-75.10±0.20 +▁.*█ +-74.1±1.0 in 10 s", capture.get())
    assert "above -70 °C in 7 s" in capture.get()


def pages(config, values, interval):
    """The seconds and the state of each event of a threshold."""
    stream = open_stream("freezer", replace(config, model={"kind": "level"}))
    for step, value in enumerate(values):
        stream.channels[0].update(step * interval, value, np.empty(0))
    return [(event.time, event.state) for event in stream.alarms.take_events() if event.kind == "threshold"]


def test_the_freezers_door_passes_the_limit_and_only_its_failure_pages():
    config = load_config(Path(rigs.__file__).with_name("lab.toml")).streams["freezer"]
    values = [instant["lab/freezer"]["temperature"] for instant in itertools.islice(rigs.lab(), 4000)]
    start = round(rigs.PAST / rigs.INTERVAL)
    assert max(values[start : start + 40]) > -70
    raised = [time - rigs.PAST for time, state in pages(config, values, rigs.INTERVAL) if state != "clear"]
    assert {rigs.freezer_plight(seconds) for seconds in raised} == {"failure"}
    assert [seconds // 340 for seconds in raised] == [-1, 0, 1]


def test_the_tutorials_freezer_is_warned_of_before_it_passes_the_limit_that_its_doors_pass():
    values = [celsius for celsius, _ in itertools.islice(freezer.readings(), freezer.PAST + 120)]
    assert max(values[freezer.DEATH - 200 : freezer.DEATH]) > -70 > max(values[freezer.DEATH : freezer.PAST + 1])
    warning, alarm = pages(StreamConfig(thresholds={"warm": Threshold(above=-70)}), values, 60.0)
    assert (warning[1], alarm[1]) == ("warning", "alarm")
    assert freezer.DEATH < warning[0] / 60 < freezer.PAST < alarm[0] / 60
