"""docs/tutorial.md, followed word for word but for its ports, its waits and an ntfy server on loopback."""

import re
import tomllib
from contextlib import ExitStack

from support.broker import free_port, wait_for
from support.daemons import presence
from support.docs import blocks
from support.inboxes import Webhook
from support.shell import run, started


def test_from_a_first_sensor_to_a_first_page(broker, tmp_path):
    web = str(free_port())

    def written(language):
        ports = {"1883": str(broker.port), "8780": web}
        return [re.sub("1883|8780", lambda port: ports[port[0]], text) for text in blocks("docs/tutorial.md", language)]

    (tmp_path / "lab.toml").write_text(*written("toml"))
    _, check, daemon, sensor, take_charge, look_back, discover = written("sh")
    client = broker.client("streamsde/_daemon/+")
    with ExitStack() as terminals:
        phone = terminals.enter_context(Webhook())
        url = f"ntfy://{phone.address}/lab"
        assert "is valid" in run(check, tmp_path, NOTIFY_URL=url)
        terminals.enter_context(started(daemon, tmp_path, NOTIFY_URL=url))
        wait_for(lambda: presence(client) == ["online"], timeout=300)
        terminals.enter_context(started(sensor, tmp_path))
        (found,) = tomllib.loads(run(discover.replace("70", "5"), tmp_path))["streams"].values()
        assert (found["topic"], found["value"], found["time"]) == ("lab/freezer", "temperature", "ts")

        wait_for(lambda: len(phone.titles()) > 1, timeout=300)
        assert float(re.search(r"(-[\d.]+) °C and warming", phone.messages()[1]["message"])[1]) < -70
        shown = run(take_charge, tmp_path)
        assert re.search(r"^freezer +warning ", shown, re.MULTILINE)
        assert "(moving the samples)" in shown
        assert re.findall(r" freezer +warm +(\w+) ", run(look_back, tmp_path).partition("acknowledge")[0]) == [
            "warning"
        ]
        assert "uPlot" in (tmp_path / "freezer.html").read_text()
        assert phone.titles() == ["Test of streamsde", "Warning: freezer (warm)"]
