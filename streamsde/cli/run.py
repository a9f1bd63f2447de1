"""`streamsde run`."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from streamsde.errors import UsageError

if TYPE_CHECKING:
    from streamsde.config.file import Config

_MOST_SHARDS = 256


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC", help="make a stream of every numeric signal under these, as in 'lab/#'")
    add("-c", "--config", type=Path, metavar="FILE", help="a TOML config, which `streamsde reload` has it read again")
    add("--broker", metavar="URL", help="mqtt://127.0.0.1:1883 unless the config says otherwise; or 'embedded'")
    add("--state", type=Path, metavar="DIR", help="where all is stored; ./state unless the config says otherwise")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    add, either = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    either("--workers", type=shard_count, default=1, metavar="N", help="share the streams among N processes")
    either("--shard", type=_shard, default=(0, 1), metavar="K/N", help="run only share K of N, counted from 0")
    add("--web", metavar="ADDRESS", help="where the dashboard listens, or 'off'")
    add("--log-format", choices=("text", "json"), default="text")
    add("--log-level", choices=("info", "warning", "error"), default="info")
    parser.epilog = "A login that the config does not give is taken from $STREAMSDE_USERNAME and $STREAMSDE_PASSWORD."


def shard_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_SHARDS):
        raise argparse.ArgumentTypeError(f"the number of shards must be from 1 to {_MOST_SHARDS}, not {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    number, slash, total = text.partition("/")
    if not (slash and number.isdecimal() and int(number) < shard_count(total)):
        raise argparse.ArgumentTypeError(f"write K/N with K from 0 to N-1, as in 0/2 and 1/2, not {text!r}")
    return int(number), int(total)


def run(arguments: argparse.Namespace) -> None:
    if not (arguments.topics or arguments.config):
        raise UsageError("name topics, as in: streamsde run 'lab/#'; or a config, as in: streamsde run -c lab.toml")
    from streamsde.daemon import run_daemon
    from streamsde.daemon.logs import log_to_stderr
    from streamsde.daemon.process import run_process
    from streamsde.daemon.shards.placement import placed
    from streamsde.store.shards import WHOLE, Shard, check_divided

    shard = Shard(*arguments.shard)

    def load() -> "Config":
        config = given_config(arguments)
        if shard != WHOLE and config.broker.embedded:
            raise UsageError("each shard would have an embedded broker of its own; use --workers, or a broker's URL")
        check_divided(config.state.dir, max(shard.total, arguments.workers))
        return placed(config, shard)

    log_to_stderr(arguments.log_format, arguments.log_level)
    if arguments.workers == 1:
        run_process(load, partial(run_daemon, shard=shard))
    else:
        from streamsde.daemon.shards.supervisor import run_workers

        logs = arguments.log_format, arguments.log_level
        run_process(load, partial(run_workers, total=arguments.workers, logs=logs))


def given_config(arguments: argparse.Namespace) -> "Config":
    from msgspec.structs import asdict

    from streamsde.config.file import Config, load_config
    from streamsde.config.overrides import overridden

    config = load_config(arguments.config) if arguments.config else Config()
    changes = {
        "state": {"dir": arguments.state},
        "web": {"listen": arguments.web},
        "discovery": {"topics": (*config.discovery.topics, *arguments.topics)},
    }
    tables = asdict(config)
    tables["broker"] = overridden(config.broker, arguments.broker)
    for name, keys in changes.items():
        given = {key: value for key, value in keys.items() if value is not None}
        tables[name] = type(tables[name])(**asdict(tables[name]) | given)
    config = Config(**tables)
    if not (config.streams or config.discovery.topics):
        raise UsageError(f'{arguments.config} has no stream; add such as [streams.tank] with topic = "lab/tank/level"')
    return config
