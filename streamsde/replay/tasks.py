"""What `replay` and `fit` do with one record."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import structs

from streamsde.engine.messages import Status
from streamsde.engine.scorecard import Scorecard
from streamsde.engine.stream import Stream
from streamsde.errors import StreamsdeError
from streamsde.ingest.files.recording import Recording
from streamsde.replay.backtest import BackTester
from streamsde.replay.crossings import ThresholdScorecard
from streamsde.replay.feed import feed, nothing_usable
from streamsde.replay.job import Job
from streamsde.replay.outputs import writing
from streamsde.replay.parallel import Progress
from streamsde.replay.results import Result, Scores
from streamsde.store.model_file import save_model
from streamsde.zones import find_zone

if TYPE_CHECKING:
    from streamsde.web.report import Report

_ENCODER = msgspec.json.Encoder()


def replay_record(job: Job, progress: Progress) -> Result:
    recording, stream = job.open()
    report = _new_report(job, recording, stream)
    tester = BackTester(stream, recording.zone)
    with writing(job.out) if job.out else nullcontext() as out:
        scores = _score(recording, stream, report, progress, out, tester)
    failures = _write(job.events, lambda: _ENCODER.encode_lines(tester.events))
    if report:
        failures += _write(job.report, lambda: report.page(f"Replay of {Path(job.label).name}", None, recording.zone))
    return structs.replace(_result(recording, stream, scores), alarms=tester.results(), failures=failures)


def simulate_record(job: Job, progress: Progress) -> Result:
    from streamsde.engine.plans.simulation import simulate

    recording, stream = job.open()
    progress("simulating", 0.0)
    results, scores = simulate(stream, recording.whole(), job.simulate_after), []
    with writing(job.out) if job.out else nullcontext() as out:
        for channel, (outlook, values, accuracy) in zip(stream.channels, results, strict=True):
            scores.append(Scores(channel.name, dict(channel.counts), outlook.level, simulation=accuracy))
            keys = "stream", "time", "value", "mean", "sd", "lo", "hi"
            rows = np.column_stack([outlook.time, values, outlook.mean, outlook.sd, outlook.lo, outlook.hi]).tolist()
            if out:
                out.write(_ENCODER.encode_lines(dict(zip(keys, (channel.name, *row), strict=True)) for row in rows))
    return _result(recording, stream, scores)


def fit_record(job: Job, progress: Progress) -> Result:
    from streamsde.fit import fit

    assert job.out
    recording, stream = job.open()
    progress("reading", 0.0)
    record = recording.whole()
    if not np.isfinite(record.values + record.time[:, None]).any():
        raise nothing_usable(recording)
    fitted = fit(record, stream, progress)
    stream, found = fitted.stream, fitted.parameters
    parameters = msgspec.to_builtins(list(found), enc_hook=float)
    save_model(job.out.resolve(), stream, parameters)
    scores = [Scores(each.name, dict(each.counts), learned=each.status(each.time).model) for each in stream.channels]
    result = structs.replace(
        _result(recording, stream, scores),
        parameters=parameters,
        written=str(job.out),
        warnings=found.warnings,
        log_likelihood=found.log_likelihood,
        log_evidence=found.log_evidence,
    )
    if report := _new_report(job, recording, stream):
        stream.restart()
        stream.freeze()
        _score(recording, stream, report, progress)
        shown = {each["name"]: f"{each['value']:.4g} ({each['lo']:.4g} to {each['hi']:.4g})" for each in parameters}
        title = f"Fit of {Path(job.label).name}, scored on the same readings"
        result.failures = _write(job.report, lambda: report.page(title, shown, recording.zone))
    return result


def _score(
    recording: Recording,
    stream: Stream,
    report: "Report | None",
    progress: Progress,
    out: IO[bytes] | None = None,
    tester: BackTester | None = None,
) -> list[Scores]:
    cards = {channel.name: Scorecard(channel.options) for channel in stream.channels}
    limits = {
        channel.name: {
            name: ThresholdScorecard(name, threshold, find_zone(recording.zone))
            for name, threshold in channel.options.thresholds.items()
        }
        for channel in stream.channels
    }
    for chunk, predictions in feed(recording, stream):
        events = stream.alarms.take_events()
        if out:
            out.write(_ENCODER.encode_lines(predictions))
        if tester:
            tester.add(predictions, events)
        if report:
            report.add(predictions, events, dict(zip(chunk.time.tolist(), chunk.inputs.tolist(), strict=True)))
        for name, card in cards.items():
            card.add([each for each in predictions if each.stream == name] if len(cards) > 1 else predictions)
        for prediction in predictions:
            for name, crossing in prediction.thresholds.items():
                limits[prediction.stream][name].add(prediction.time, prediction.estimate, crossing)
        progress("replaying", recording.share_read)
    scores = []
    for channel in stream.channels:
        card = cards[channel.name]
        expected, *forecasts = card.accuracies()
        scores.append(Scores(channel.name, dict(channel.counts), channel.options.level, card.warm, expected, forecasts))
        scores[-1].thresholds = [each.score for each in limits[channel.name].values()]
        if report:
            whole = {key: getattr(expected, key) for key in ("scored", "coverage", "skill", "rmse")}
            status: Status = structs.replace(channel.status(channel.time), forecasts=forecasts, **whole)
            report.scores(status, card.warm)
    return scores


def _new_report(job: Job, recording: Recording, stream: Stream) -> "Report | None":
    if not job.report:
        return None
    from streamsde.web.report import Report

    sensors = zip(stream.channels, recording.units, strict=True)
    return Report({each.name: (unit, each.options.thresholds) for each, unit in sensors}, recording.input_names)


def _write(path: Path | None, content: Callable[[], bytes]) -> list[str]:
    """Write an output, if it was asked for. Gives its failure, which must not cost the user the scorecard."""
    try:
        if path:
            with writing(path) as file:
                file.write(content())
    except StreamsdeError as error:
        return [str(error)]
    return []


def _result(recording: Recording, stream: Stream, scores: list[Scores]) -> Result:
    columns = {"time": recording.time_names, "value": recording.value_names, "input": recording.input_names}
    return Result(recording.label, stream.model.kind, columns, recording.spelling, scores, recording.notes.lines())
