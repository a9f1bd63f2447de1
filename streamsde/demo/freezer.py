"""The tutorial's sensor: a simulated ultra-low freezer at its true pace, whose compressor has just died."""

import itertools
import math
import time
from collections.abc import Iterator
from random import Random

import msgspec

from streamsde.config.service import BrokerConfig
from streamsde.daemon.mqtt.client import connected_client
from streamsde.errors import StreamsdeError

TOPIC = "lab/freezer"
PAST = 3 * 1440  # minutes for which it has run
DEATH = PAST - 45  # the minute at which the compressor stops
_SHOWN = 200  # minutes before the present from which it is slow enough to watch
_SHOWN_PACE = 0.1  # seconds for each of those
_LAST_DOOR = PAST - 170


def readings() -> Iterator[tuple[float, str]]:
    """Each minute's temperature, and what happened in that minute."""
    random, contents, air, is_cooling = Random(0), -80.0, 0.0, True
    doors = {
        minute + random.randrange(120): random.uniform(4, 9 + minute / 400) for minute in range(0, PAST - 400, 240)
    }
    doors[_LAST_DOOR] = 13.0
    for minute in itertools.count():
        jump = doors.get(minute, 0.0)
        is_cooling = minute < DEATH and (contents > -79 or (is_cooling and contents > -81))
        contents += (20 - contents) / 780 - 0.22 * is_cooling + 0.1 * jump
        air = air * math.exp(-1 / 7) + jump
        happened = "The door is opened." if jump else "The compressor dies." if minute == DEATH else ""
        yield round(random.gauss(contents + air, 0.05), 1), happened


def run_freezer(broker: BrokerConfig) -> None:
    """Publish its past, and then a reading a minute until stopped."""
    client, start = connected_client(broker), time.time() // 60 * 60 - 60 * PAST
    client.loop_start()
    print(f"Publishing a simulated freezer to {TOPIC}, starting with its last three days.", flush=True)
    try:
        for minute, (celsius, happened) in enumerate(readings()):
            stamp, is_shown = start + 60 * minute, minute > PAST - _SHOWN
            time.sleep(max(stamp - time.time(), _SHOWN_PACE * is_shown))
            sent = client.publish(TOPIC, msgspec.json.encode({"ts": stamp, "temperature": celsius}), qos=1)
            if not is_shown and minute % 10 == 0:  # a broker drops what a subscriber does not take in time
                time.sleep(0.01)
                sent.wait_for_publish(10)
            if is_shown and (happened or minute % 10 == 0 or minute >= PAST):
                remark = happened or "That is now. It goes on with one reading a minute." * (minute == PAST)
                print(
                    f"{time.strftime('%H:%M', time.localtime(stamp))}  {celsius:5.1f} °C  {remark}".rstrip(), flush=True
                )
    except RuntimeError as error:
        raise StreamsdeError(f"cannot publish to {broker.address()}: {error}") from error
    finally:
        client.disconnect()
        client.loop_stop()
