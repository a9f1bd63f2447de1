"""`streamsde discover`: listen for a while, and print a config for what was heard."""

import argparse
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamsde.durations import format_duration, parse_duration
from streamsde.errors import StreamsdeError, UsageError

if TYPE_CHECKING:
    from streamsde.config.service import BrokerConfig
    from streamsde.ingest.discovery.inventory import Inventory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "topics", nargs="*", default=["#"], metavar="TOPIC", help="where to listen, as in 'lab/#' (default: everywhere)"
    )
    add("-c", "--config", type=Path, metavar="FILE", help="take the broker and its login from this config")
    add("--broker", metavar="URL", help="mqtt://127.0.0.1:1883 unless the config says otherwise")
    add("--duration", default="30s", help="for how long to listen, unless Ctrl-C comes first (default: 30s)")
    parser.epilog = "example: streamsde discover 'lab/#' > lab.toml"


def run(arguments: argparse.Namespace) -> None:
    from streamsde.config.draft import draft_config, without_secrets
    from streamsde.config.file import Config, load_config
    from streamsde.config.overrides import overridden
    from streamsde.config.service import DiscoveryConfig
    from streamsde.ingest.discovery.inventory import Inventory

    duration = parse_duration(arguments.duration)
    topics = DiscoveryConfig(topics=tuple(arguments.topics)).topics
    config = load_config(arguments.config) if arguments.config else Config()
    written = load_config(arguments.config, secrets=False) if arguments.config else config
    broker = overridden(config.broker, arguments.broker)
    if broker.embedded:
        raise UsageError("an embedded broker runs inside a daemon; give its address, as --broker mqtt://127.0.0.1:1883")
    inventory = Inventory()
    _listen(broker, topics, duration, inventory)
    _show(inventory)
    if not inventory.entries:
        heard = f"none of {inventory.messages} messages held a signal" if inventory.messages else "no message came"
        raise StreamsdeError(f"{heard} on {', '.join(topics)}; check the topics, or listen longer with --duration")
    sys.stdout.buffer.write(draft_config(without_secrets(written.broker, arguments.broker), inventory).encode())


def _listen(broker: "BrokerConfig", topics: tuple[str, ...], duration: float, inventory: "Inventory") -> None:
    from rich.console import Console

    from streamsde.daemon.mqtt.listen import listen

    end = 0.0

    def go_on() -> bool:
        nonlocal end
        if not end:
            end = time.monotonic() + duration
            print(
                f"Listening to {broker.address()} for {format_duration(duration)}; Ctrl-C ends sooner.", file=sys.stderr
            )
        status.update(f"{len(inventory.entries)} signals in {inventory.messages} messages")
        return time.monotonic() < end

    with Console(stderr=True).status("connecting") as status, suppress(KeyboardInterrupt):
        listen(broker, topics, inventory.hear, go_on)
    inventory.conclude()


def _show(inventory: "Inventory") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from streamsde.config.draft import quoted

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("Readings", "Latest"))
    table = Table(Column("Stream", overflow="fold"), *numbers, "Unit", "Clock", box=None, pad_edge=False)
    for name, entry in sorted(inventory.entries.items()):
        clock = "device" if entry.is_stamped else "arrival"
        table.add_row(name, str(entry.count), f"{entry.latest:.6g}", entry.signal.unit, clock)
    if inventory.entries:
        console.print(table)
    for topic, reason in sorted(inventory.others.items()):
        console.print(f"No signal on {quoted(topic[:200])}: {reason}", style="dim", soft_wrap=True)
    if inventory.overflowed:
        console.print(f"The search stopped at {len(inventory.entries)} signals; name narrower topics to see the rest.")
