"""The alert rules and the Grafana dashboard, against a real Prometheus that scrapes a real daemon."""

import json
import re
import shutil
from pathlib import Path
from string import Template
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from support.broker import free_port, is_listening, wait_for
from support.daemons import daemon
from support.docs import ROOT
from support.shell import run, started

PROMETHEUS = ROOT / "deploy/prometheus"
DASHBOARD = json.loads((ROOT / "deploy/grafana/streamsde.json").read_text())
TANK = '[streams.tank]\ntopic = "tank"\nhorizons = [60]\nmodel.kind = "level"\n'
TANK += "thresholds.full = { above = 0, for = 0 }"

pytestmark = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus")), reason="needs Prometheus"
)


def test_promtool_accepts_the_config_and_the_alerts_fire_when_they_should():
    run(["promtool", "check", "config", PROMETHEUS / "prometheus.yml"])
    run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")])


def test_every_panel_and_rule_finds_its_metrics(broker, tmp_path):
    web, port, fetch = free_port(), free_port(), build_opener(ProxyHandler({})).open
    (tmp_path / "lab.toml").write_text(TANK)
    shutil.copy(PROMETHEUS / "alerts.yml", tmp_path)
    config = (PROMETHEUS / "prometheus.yml").read_text()
    (tmp_path / "prometheus.yml").write_text(config.replace("8780", str(web)).replace("15s", "500ms"))
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries += re.findall(r"streamsde_\w+", (PROMETHEUS / "alerts.yml").read_text())
    queries += [
        re.match(r"label_values\((.*), \w+\)", each["query"])[1] for each in DASHBOARD["templating"]["list"][1:]
    ]
    queries.append('ALERTS{alertname="ThresholdPassed", stream="tank", name="full"}')

    def answers(query):
        filled = Template(query).substitute(stream="tank", horizon="60", __rate_interval="1m")
        with fetch(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': filled})}") as response:
            return json.load(response)["data"]["result"]

    server = f"prometheus --web.listen-address 127.0.0.1:{port} --config.file prometheus.yml --storage.tsdb.path data"
    with started(server, tmp_path), daemon(broker, "-c", tmp_path / "lab.toml", "--web", str(web)) as client:
        wait_for(lambda: is_listening(port))

        def all_answer():
            client.publish("tank", str(len(client.heard["streamsde/tank/prediction"]) + 1))
            queries[:] = [query for query in queries if not answers(query)]
            return not queries

        try:
            wait_for(all_answer)
        finally:
            assert queries == []
        with fetch(f"http://127.0.0.1:{web}/metrics") as response:
            (tmp_path / "metrics").write_bytes(response.read())
    run("promtool check metrics < metrics", tmp_path)
