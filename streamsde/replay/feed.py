"""A recording through a stream, reading by reading, as the daemon would send it."""

from collections.abc import Iterator

from streamsde.engine.messages import Prediction
from streamsde.engine.stream import Stream
from streamsde.errors import StreamsdeError
from streamsde.ingest.files.recording import Recording
from streamsde.record import Record

_SKIPPED = {
    "late": "values older than one above them (sort the file, or give --timezone if the clocks went back)",
    "out_of_range": "values outside the stream's range",
}


def feed(recording: Recording, stream: Stream) -> Iterator[tuple[Record, list[Prediction]]]:
    """Each chunk, with its predictions. Raises if the file holds no usable reading."""
    channels = list(enumerate(stream.channels))
    noted = [dict(channel.counts) for channel in stream.channels]
    for chunk in recording:
        predictions = []
        rows = zip(chunk.time.tolist(), chunk.values.tolist(), chunk.inputs, strict=True)
        for row, (time, values, inputs) in enumerate(rows):
            for output, channel in channels:
                if chunk.refused and (row, output) in chunk.refused:
                    if fate := chunk.refused[row, output]:
                        channel.count(fate)
                        noted[output][fate] += 1
                    continue
                if row in chunk.set_back:
                    channel.set_back(time)
                if prediction := channel.update(time, values[output], inputs):
                    predictions.append(prediction)
                else:
                    for skipped, trouble in _SKIPPED.items():
                        if channel.counts[skipped] > noted[output][skipped]:
                            noted[output][skipped] += 1
                            recording.notes.add(trouble, chunk.lines[row], f"{values[output]:g}")
        yield chunk, predictions
    if not any(channel.seq for channel in stream.channels):
        raise nothing_usable(recording)


def nothing_usable(recording: Recording) -> StreamsdeError:
    causes = "; ".join(recording.notes.lines()) or "every value is missing"
    return StreamsdeError(f"{recording.label}: {', '.join(recording.value_names)} has no usable reading; {causes}")
