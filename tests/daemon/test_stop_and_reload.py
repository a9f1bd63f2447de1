"""`streamsde reload` and `streamsde stop`, which need no signal and so work on every system."""

from support.broker import wait_for
from support.daemons import Process, presence, write_config

from streamsde.cli import main

TANK = '[streams.tank]\ntopic = "tank"\nmodel.kind = "level"\n'


def test_commands_reload_and_stop_the_daemon(broker, tmp_path, capsys):
    config, client = str(write_config(tmp_path, broker.url, TANK)), broker.client("streamsde/#")
    assert main(["stop", "-c", config]) == 1
    assert "not running" in capsys.readouterr().err
    with Process(tmp_path, "-c", config) as daemon:
        daemon.says("ready")
        write_config(tmp_path, broker.url, TANK + "horizon = 5")
        assert main(["reload", "--state", str(tmp_path / "state")]) == 2
        assert "did you mean 'horizons'" in capsys.readouterr().err

        write_config(tmp_path, broker.url, TANK + TANK.replace("tank", "other"))
        assert main(["reload", "-c", config]) == 0
        daemon.says("reloaded the config, with 2 streams")
        assert main(["stop", "-c", config]) == 0
        assert daemon.wait(60) == 0
    wait_for(lambda: presence(client)[-1:] == ["offline"])
