"""Runs readings through the alarms, with or without a model."""

import numpy as np

from streamsde import Forecaster
from streamsde.engine.alarms.sensor import SensorAlarms
from streamsde.engine.options import Options
from streamsde.settings import from_table
from support.cabinets import DAY, MONDAY


def sensor_alarms(name="s", unit=None, **threshold):
    table = {"unit": unit, "thresholds": {"limit": threshold} if threshold else {}}
    return SensorAlarms(name, from_table(table, Options))


def read(alarms, times, values):
    for time, value in zip(times.tolist(), values.tolist(), strict=True):
        alarms.read(time, value)
    return list(alarms.events)


def events_of(times, values, **settings):
    """The detectors alone, which are quick enough for weeks of readings."""
    return read(sensor_alarms(**settings), times, values)


def forecaster(model="level", **settings):
    return Forecaster(model, name="s", **settings)


def of_kind(events, kind):
    return [event for event in events if event.kind == kind]


def days_raised(events, kind):
    """The days, counted from the simulators' first, on which an alarm of this kind left `clear`."""
    return np.array([(event.time - MONDAY) / DAY for event in of_kind(events, kind) if event.previous == "clear"])


def noise(count, interval=60.0, level=0.0, sd=0.1, seed=0):
    return MONDAY + interval * np.arange(count), level + np.random.default_rng(seed).normal(0, sd, count)
