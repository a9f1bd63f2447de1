"""`streamsde schema`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = "config", "prediction", "status", "event", "alarms"
    parser.add_argument("what", choices=choices, help="the config, or a kind of message")


def run(arguments: argparse.Namespace) -> None:
    import json

    from streamsde.config.schema import config_schema, message_schema
    from streamsde.engine.alarms.events import Event
    from streamsde.engine.messages import Prediction, Status
    from streamsde.store.alarms import Alarm

    message = {"prediction": Prediction, "status": Status, "event": Event, "alarms": list[Alarm]}.get(arguments.what)
    print(json.dumps(message_schema(message) if message else config_schema(), indent=2))
