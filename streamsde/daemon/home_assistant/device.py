"""One channel as a Home Assistant device: its discovery message, and the one state message that feeds its entities."""

import math
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2s
from importlib.metadata import version
from typing import Any, get_args

from msgspec import json

from streamsde.durations import format_duration
from streamsde.engine.alarms.events import AlarmState
from streamsde.engine.messages import Health, Prediction, Status
from streamsde.engine.options import Options
from streamsde.store.alarms import Standing

Table = dict[str, Any]

_VERSION = version("streamsde")
_BUTTONS = {  # by key: the name, the icon and the command
    "acknowledge": ("Acknowledge", "mdi:bell-check", {"command": "ack"}),
    "silence": ("Silence for 2 h", "mdi:bell-sleep", {"command": "silence", "for": "2h"}),
    "end_silence": ("End silence", "mdi:bell-ring", {"command": "silence", "for": "0"}),
}


class Device:
    """Its ids follow from the channel's topic alone, so its history outlives the daemon's client id and state."""

    def __init__(
        self,
        name: str,
        unit: str | None,
        options: Options,
        prefix: str,
        discovery_prefix: str,
        takes_commands: bool = False,
    ) -> None:
        self.name, self._options = name, options
        self.id = "streamsde_" + _identifier(name, f"{prefix}/{name}")
        self.config_topic = f"{discovery_prefix}/device/{self.id}/config"
        self.state_topic = f"{prefix}/{name}/home_assistant"
        self._unit = unit
        self._command_topic = f"{prefix}/{name.partition('/')[0]}/command" if takes_commands else ""
        self.keys = {"status", *(key for key, _ in (*self._sensors(), *self._alarms(""), *self._buttons("")))}

    def config(self, presence: str, dropped: Iterable[str] = ()) -> Table:
        """The discovery message. Home Assistant removes an entity only if it is named with nothing but its platform."""
        status = {
            "name": "Status",
            "device_class": "enum",
            "options": get_args(Health),
            "icon": "mdi:heart-pulse",
            "availability": [{"topic": presence}],  # it must be able to say `stale`
            "json_attributes_topic": self.state_topic,
            "json_attributes_template": f"{{{{ {{'reason': {_field('reason')}}} | tojson }}}}",
        }
        components = {
            key: {"platform": "sensor", "unique_id": f"{self.id}_{key}", "value_template": _template(key), **sensor}
            for key, sensor in (("status", status), *self._sensors(), *self._alarms(presence))
        }
        components |= self._buttons(presence)
        return {
            "device": {"identifiers": [self.id], "name": self.name.replace("/", " "), "manufacturer": "streamsde"},
            "origin": {"name": "streamsde", "sw_version": _VERSION},
            "state_topic": self.state_topic,
            "availability": [{"topic": presence}, {"topic": self.state_topic, "value_template": _template("sensor")}],
            "availability_mode": "all",
            "components": {key: {"platform": "button" if key in _BUTTONS else "sensor"} for key in dropped}
            | components,
        }

    def _alarms(self, presence: str) -> Iterator[tuple[str, Table]]:
        """They stay available while the sensor is dead, since that clears no alarm."""
        common = {"device_class": "enum", "icon": "mdi:alarm-light", "availability": [{"topic": presence}]}
        details = {
            "json_attributes_topic": self.state_topic,
            "json_attributes_template": f"{{{{ ({_field('alarm_details')} or {{}}) | tojson }}}}",
        }
        yield "alarm", {"name": "Alarm", "options": get_args(AlarmState), **common, **details}
        for name in self._options.thresholds:
            states = "clear", "warning", "alarm"
            yield f"alarm_{_identifier(name, name)}", {"name": f"Alarm {name}", "options": states, **common}

    def _buttons(self, presence: str) -> Iterator[tuple[str, Table]]:
        sender = {"by": "Home Assistant", "output": self.name.partition("/")[2]}
        for key, (name, icon, command) in _BUTTONS.items() if self._command_topic else ():
            button = {"platform": "button", "unique_id": f"{self.id}_{key}", "name": name, "icon": icon}
            press = {"command_topic": self._command_topic, "payload_press": json.encode(command | sender).decode()}
            yield key, button | press | {"availability": [{"topic": presence}]}

    def _sensors(self) -> Iterator[tuple[str, Table]]:
        unit = self._unit
        signal: Table = {"unit_of_measurement": unit} if unit else {}
        if unit in ("°C", "°F"):  # other classes would show a vacuum as 0.00 mbar
            signal |= {"device_class": "temperature", "suggested_display_precision": 2}
        per_minute = f"({unit})/min" if unit and "/" in unit else f"{unit or 1}/min"
        present = {"state_class": "measurement"}  # which a forecast must not claim
        yield "estimate", {"name": "Estimate", **signal, **present}
        yield "rate", {"name": "Rate", "unit_of_measurement": per_minute, "icon": "mdi:trending-up", **present}
        for horizon in self._options.horizons or (None,):
            name = f"Forecast {format_duration(horizon)}" if horizon else "Forecast"
            for end in ("", "low", "high"):
                icon = "mdi:arrow-expand-vertical" if end else "mdi:chart-timeline-variant"
                yield _forecast_key(horizon, end), {"name": f"{name} {end}".strip(), "icon": icon, **signal}
        for name in self._options.thresholds:
            wait = {"device_class": "duration", "unit_of_measurement": "min"}
            yield f"eta_{_identifier(name, name)}", {"name": f"Time to {name}", **wait}
            chance = {"unit_of_measurement": "%", "icon": "mdi:alert-outline"}
            yield f"chance_{_identifier(name, name)}", {"name": f"Chance of {name}", **chance}

    def state(self, status: Status, prediction: Prediction | None, standing: Standing) -> Table:
        """What is left out, or null, is unknown there."""
        alive = status.status not in ("stale", "fault")
        state: Table = {"status": status.status, "reason": status.reason, "sensor": "online" if alive else "offline"}
        state |= self._alarm_state(standing)
        if not (alive and prediction) or prediction.time < status.time:  # as while it goes through stored readings
            return state
        state["estimate"] = _rounded(prediction.estimate, prediction.estimate_sd / 10)
        state["rate"] = _rounded(60 * prediction.rate, abs(60 * prediction.rate) / 100)
        for forecast in prediction.forecast:  # without set horizons, the longest stays
            horizon = forecast.horizon if self._options.horizons else None
            for end, value in (("", forecast.mean), ("low", forecast.lo), ("high", forecast.hi)):
                state[_forecast_key(horizon, end)] = _rounded(value, forecast.sd / 10)
        for name, crossing in prediction.thresholds.items():
            minutes = math.nan if crossing.eta is None else crossing.eta / 60
            state[f"eta_{_identifier(name, name)}"] = _rounded(minutes, minutes / 100)
            state[f"chance_{_identifier(name, name)}"] = _rounded(100 * crossing.probability, 0.1)
        return state

    def _alarm_state(self, standing: Standing) -> Table:
        alarms = standing.alarms
        states = {alarm.name: alarm.state for alarm in alarms if alarm.kind == "threshold"}
        details = {
            "reason": "; ".join(alarm.reason for alarm in alarms),
            "acknowledged": {bool(alarm.acknowledged) for alarm in alarms if alarm.state != "notice"} == {True},
            "silenced": standing.silence is not None,
        }
        thresholds = {
            f"alarm_{_identifier(name, name)}": states.get(name, "clear") for name in self._options.thresholds
        }
        return {"alarm": alarms[0].state if alarms else "clear", "alarm_details": details, **thresholds}


def _identifier(name: str, identity: str) -> str:
    """Letters, digits and underscores. The digest keeps apart what those cannot spell."""
    return f"{re.sub(r'[^a-zA-Z0-9]+', '_', name)[:60]}_{blake2s(identity.encode(), digest_size=4).hexdigest()}"


def _forecast_key(horizon: float | None, end: str) -> str:
    seconds = re.sub(r"\W", "_", f"{horizon:.12g}") if horizon else ""
    return "_".join(filter(None, ("forecast", seconds, end)))


def _field(key: str) -> str:
    """A withdrawn state is empty, and so has no `value_json`."""
    return f"(value_json | default({{}})).get('{key}')"


def _template(key: str) -> str:
    return f"{{{{ {_field(key)} }}}}"


def _rounded(value: float, step: float) -> float:
    """To the decimal place of `step`: Home Assistant shows every digit, and records every change."""
    return round(value, -math.floor(math.log10(step))) if 0 < step < math.inf else value
