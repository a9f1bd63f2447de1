"""`streamsde demo`"""

from argparse import ArgumentParser, Namespace

from streamsde.durations import parse_duration


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--duration", metavar="S", help="stop after this many seconds of live predictions")
    parser.add_argument("--no-browser", action="store_true", help="do not open the dashboard")
    parser.add_argument(
        "--freezer", metavar="BROKER", help="only publish the tutorial's failing freezer to this broker"
    )


def run(arguments: Namespace) -> None:
    if arguments.freezer:
        from streamsde.config.overrides import overridden
        from streamsde.config.service import BrokerConfig
        from streamsde.demo.freezer import run_freezer

        run_freezer(overridden(BrokerConfig(), arguments.freezer))
        return
    duration = None if arguments.duration is None else parse_duration(arguments.duration)

    from streamsde.demo.show import run_demo

    run_demo(duration, browser=not arguments.no_browser)
