"""Runs Home Assistant's core and its MQTT integration, and nothing else of it, against a broker on loopback.

It needs Home Assistant's own Python, and takes a config folder and the broker's port. It keeps the folder's
`seen.json` filled with every entity, every device, each warning that was logged, and each notice that the folder's
`automation.yaml` sent. It presses the button that a file `press` there names.
"""

import asyncio
import json
import logging
import signal
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml

warnings, notices = [], []


class Notes(logging.Handler):
    def emit(self, record):
        warnings.append(self.format(record))


async def main(folder, port):
    logging.basicConfig(level=logging.WARNING, handlers=[Notes(), logging.StreamHandler()])
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(("http", "file_upload", "websocket_api"))  # so that no web server starts
    assert await async_setup_component(hass, "mqtt", {})
    if not hass.config_entries.async_entries("mqtt"):
        entry = config_entries.ConfigEntry(
            domain="mqtt", title="test", data={"broker": "127.0.0.1", "port": port, "protocol": "5"}, options={},
            source="user", version=2, minor_version=1, unique_id=None, discovery_keys={}, subentries_data=None,
        )  # fmt: skip
        await hass.config_entries.async_add(entry)
    hass.services.async_register("notify", "notify", lambda call: notices.append(call.data["message"]))
    if (automation := folder / "automation.yaml").exists():
        assert await async_setup_component(hass, "automation", {"automation": load_yaml(automation)})
    await hass.async_start()
    stop = asyncio.Event()
    hass.loop.add_signal_handler(signal.SIGTERM, stop.set)
    while not stop.is_set():
        entry_id = hass.config_entries.async_entries("mqtt")[0].entry_id
        devices = device_registry.async_entries_for_config_entry(device_registry.async_get(hass), entry_id)
        states = hass.states.async_all(("sensor", "button"))
        entities = {state.entity_id: {"state": state.state, **state.attributes} for state in states}
        if (press := folder / "press").exists() and (button := press.read_text()):
            press.unlink()
            await hass.services.async_call("button", "press", {"entity_id": button})
        seen = {"entities": entities, "devices": sorted(device.name for device in devices), "warnings": warnings}
        seen["notices"] = notices
        (folder / "seen.new").write_text(json.dumps(seen, default=str))
        (folder / "seen.new").replace(folder / "seen.json")
        await asyncio.sleep(0.1)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
