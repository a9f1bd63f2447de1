"""A record through a stream, row by row."""

from collections.abc import Iterator

from streamsde.engine.messages import Prediction
from streamsde.engine.stream import Stream
from streamsde.record import Record


def predictions_for(record: Record, stream: Stream) -> Iterator[tuple[int, int, Prediction]]:
    """The row, the sensor's column and the prediction, for each usable reading."""
    for row, time in enumerate(record.time.tolist()):
        for column, value in enumerate(record.values[row].tolist()):
            if prediction := stream.channels[column].update(time, value, record.inputs[row]):
                yield row, column, prediction
