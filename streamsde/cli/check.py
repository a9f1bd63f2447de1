"""`streamsde check`: everything that can be known of a config without a broker."""

import argparse
from pathlib import Path

from streamsde.cli.records import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", type=Path, required=True, metavar="FILE", help="the config to check")


def run(arguments: argparse.Namespace) -> None:
    from streamsde.config.file import load_config
    from streamsde.config.streams import open_stream
    from streamsde.daemon.importing.history_key import HistoryFiles
    from streamsde.daemon.notify.recipients import recipients
    from streamsde.errors import StreamsdeError, UsageError
    from streamsde.ingest.reader import Reader

    config, files = load_config(arguments.config), HistoryFiles()
    for name, settings in config.streams.items():
        try:
            stream = open_stream(name, settings)
            for source in (*settings.sensors().values(), *settings.input_sources().values()):
                Reader(source)
            history = files.check(config, name) if settings.history else []
        except StreamsdeError as error:
            raise UsageError(f"{arguments.config}: streams.{name}: {error}") from error
        topics = ", ".join(dict.fromkeys(sensor.topic for sensor in settings.sensors().values()))
        print(f"{name}: {stream.model.kind} on {topics}" + "".join(f", input {each}" for each in stream.inputs))
        for line in history:
            print(f"  {printable(line)}")
    for recipient in recipients(config.notify):
        print(f"{recipient.label}: try it with `streamsde notify`")
    print(f"{arguments.config} is valid")
