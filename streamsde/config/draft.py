"""Writing a commented config for the signals that were heard."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import structs

from streamsde.config.service import BrokerConfig
from streamsde.ingest.discovery.inventory import Inventory
from streamsde.ingest.source import Source
from streamsde.settings import Settings, to_table

_HEAD = """\
# Written by `streamsde discover`. Run it with `streamsde run -c FILE`.
# Delete the streams that you do not need, and rename the rest before the first run. Any stream can also take:
#   horizons = ["10m", "1h"]                     # how far ahead to forecast
#   range = [-90, 40]                            # readings outside are faults
#   thresholds = { too_warm = { above = -70 } }  # the chance of crossing, and the time to it
#   on_change = true                             # the device is silent while its value holds
"""


def without_secrets(broker: BrokerConfig, url: str | None) -> BrokerConfig:
    """A broker as written, for another installation to use: a password becomes a variable, unless it is one."""
    url = url or broker.url
    username, password = broker.username, broker.password
    if login := re.match(r"(\w+://)?([^/:]*)(?::([^/]*))?@", url):
        url = (login[1] or "") + url[login.end() :]
        username, password = username or unquote(login[2]), password or login[3]
    if password is not None and not re.fullmatch(r"\$\{\w+\}", password):
        password = None if broker.password_file else "${STREAMSDE_PASSWORD}"
    return structs.replace(broker, url=url, username=username, password=password, client_id=None)


def draft_config(broker: BrokerConfig, inventory: Inventory) -> str:
    lines = [_HEAD, "[broker]", *_settings(broker, BrokerConfig(), always="url")]
    for name, entry in sorted(inventory.entries.items()):
        source, unit = entry.signal.source, entry.signal.unit
        latest = f"{entry.latest:.6g} {unit or ''}".strip()
        lines += [
            "",
            f"# Readings heard: {entry.count}. The latest: {latest}.",
            f"[streams.{_key(name)}]",
            *_settings(source, Source(), always="topic"),
        ]
        if unit:
            lines.append(f"unit = {quoted(unit)}")
        if source.value and not entry.is_stamped and not entry.reader.format.time:
            lines.append("# Readings take their arrival time. To use the device's clock, set time (and timezone).")
    if inventory.others:
        lines += ["", "# Heard, with no signal:"]
        lines += [f"#   {quoted(topic[:200])}: {reason}" for topic, reason in sorted(inventory.others.items())]
    return "\n".join(lines) + "\n"


def quoted(text: str) -> str:
    """A TOML string with no character that a terminal would act on."""
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    escaped = (c if c.isprintable() else f"\\U{ord(c):08X}" for c in text.replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{"".join(escaped)}"'


def _settings(settings: Settings, defaults: Settings, always: str) -> Iterator[str]:
    usual = to_table(defaults)
    for key, value in to_table(settings).items():
        if value != usual[key] or key == always:
            yield f"{key} = {_value(value)}"


def _value(value: Any) -> str:
    return quoted(value) if isinstance(value, str) else str(value).lower()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else quoted(name)
