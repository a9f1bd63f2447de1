"""What the history keeps of a stream's table, so that it can be read without the config."""

from streamsde.config.streams import StreamConfig
from streamsde.store.history.catalog import Description, Limit


def describe_sensors(config: StreamConfig) -> dict[str, Description]:
    return {
        output: Description(
            options.unit,
            options.range,
            {name: Limit(threshold.limit, threshold.sign) for name, threshold in options.thresholds.items()},
            options.on_change,
            options.stale_after and float(options.stale_after),
        )
        for output, options in config.options().items()
    }
