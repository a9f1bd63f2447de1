"""`streamsde notify`: a test message to each URL under `[notify]`, with or without a daemon."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config", type=Path, required=True, metavar="FILE", help="the daemon's config")


def run(arguments: argparse.Namespace) -> int:
    import asyncio
    import socket
    from functools import partial

    from streamsde.config.file import load_config
    from streamsde.daemon.notify import heartbeat
    from streamsde.daemon.notify.recipients import Message, Undelivered, recipients
    from streamsde.errors import UsageError

    config = load_config(arguments.config).notify
    body = f"This is a test from streamsde on {socket.gethostname()}. Nothing is wrong, and alarms will come this way."
    attempts = {
        each.label: partial(each.send, Message("Test of streamsde", body, "info")) for each in recipients(config)
    }
    if url := config.heartbeat_url:
        attempts[heartbeat.LABEL] = partial(lambda: asyncio.run(heartbeat.send_heartbeat(url)))
    if not attempts:
        raise UsageError(f'{arguments.config} names nobody to notify; add [notify] with urls = ["..."]')
    failures = 0
    for label, attempt in attempts.items():
        try:
            attempt()
            print(f"{label}: sent", flush=True)
        except Undelivered as error:
            failures += 1
            print(f"{label}: FAILED: {error}", flush=True)
    return 1 if failures else 0
