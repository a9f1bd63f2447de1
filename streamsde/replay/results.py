"""What `replay` and `fit` report of one record, and its form as text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from streamsde.durations import format_duration
from streamsde.engine.messages import Accuracy
from streamsde.replay.backtest import BackTest, describe_back_test
from streamsde.replay.crossings import ThresholdScore

_MOST_LISTED = 20  # crossings of one threshold, in the text


class Scores(Struct, omit_defaults=True):
    """Of one sensor. A fit has the counts and `learned`; a replay has the rest."""

    stream: str
    counts: dict[str, int]
    level: float | None = None
    warm: bool | None = None  # whether the scores leave out the predictions made while warming
    expected: Accuracy | None = None
    forecasts: list[Accuracy] = []
    thresholds: list[ThresholdScore] = []
    simulation: Accuracy | None = None
    learned: dict[str, Any] = {}  # the estimator's own account


class Result(Struct, omit_defaults=True):
    file: str
    model: str
    columns: dict[str, tuple[str, ...]]
    times: str  # how they were read
    streams: list[Scores]
    notes: list[str]
    parameters: list[dict[str, Any]] = []
    log_likelihood: float | None = None
    log_evidence: float | None = None
    warnings: list[str] = []
    written: str | None = None
    alarms: list[BackTest] = []
    failures: list[str] = []  # of outputs that could not be written, though the scores stand


def describe(result: Result) -> Iterator[str]:
    facts = [("file", result.file), *((role, ", ".join(names)) for role, names in result.columns.items())]
    for role, text in [*facts, ("model", result.model)]:
        if text := f"{text} ({result.times})".strip() if role == "time" else text:
            yield f"{role:<7}{text}"
    for scores in result.streams:
        counts = [f"{count:,} {fate.replace('_', ' ')}" for fate, count in scores.counts.items() if count]
        yield f"\n{scores.stream}: {counts[0] if counts else 'no readings'}{''.join(f', {c}' for c in counts[1:])}"
        if scores.expected:
            yield from _scorecard(scores, scores.expected)
        for threshold in scores.thresholds:
            yield from _crossings(scores.stream, threshold)
        if each := scores.simulation:
            yield from _table([(f"simulation of {format_duration(each.horizon)}", each)], scores.level or 0)
            yield "The simulation saw only the inputs. Skill is the share of RMSE saved against holding its start."
        for name, fact in scores.learned.items():
            if not isinstance(fact, dict):  # curves are for the report
                yield f"  {name.replace('_', ' ')}: {_plain(fact)}"
    for test in result.alarms:
        yield from describe_back_test(test)
    if result.parameters:
        rows = [[each["name"], *(_figure(each[key]) for key in ("value", "lo", "hi"))] for each in result.parameters]
        yield ""
        yield from _aligned([["parameter", "value", "95% from", "to"], *rows])
    if result.log_evidence is not None:
        yield f"\nLog-likelihood {result.log_likelihood:.1f}, log evidence {result.log_evidence:.1f}"
    yield from (f"\nWarning: {warning}" for warning in result.warnings)
    if result.notes:
        yield "\nNot used as written:"
        yield from (f"  {note}" for note in result.notes)
    if result.written:
        yield f"\nWrote {result.written}"


def _table(scored: Sequence[tuple[str, Accuracy]], level: float) -> Iterator[str]:
    rows = [["", "scored", "RMSE", "MAE", "skill", f"in {100 * level:g}% band"]]
    for name, each in scored:
        shares = _figure(each.skill, "+.1%"), _figure(each.coverage, ".1%")
        rows.append([name, f"{each.scored:,}", _figure(each.rmse), _figure(each.mae), *shares])
    return _aligned(rows)


def _scorecard(scores: Scores, expected: Accuracy) -> Iterator[str]:
    ahead = [(f"{format_duration(each.horizon)} ahead", each) for each in scores.forecasts]
    yield from _table([("next reading", expected), *ahead], scores.level or 0)
    scope = "Scored after the warm-up" if scores.warm else "The record ended during the warm-up, so these are rough"
    yield f"{scope}. Skill is the share of RMSE saved against repeating the last reading."


def _crossings(stream: str, threshold: ThresholdScore) -> Iterator[str]:
    crossed = {0: "never crossed", 1: "crossed once"}.get(threshold.count, f"crossed {threshold.count:,} times")
    withdrawn = f"; times given and then withdrawn: {threshold.withdrawn:,}" if threshold.withdrawn else ""
    yield f"\n{stream}, {threshold.name}: {crossed}{withdrawn}."
    rows = [["crossing", "foreseen", "with half left, said", "typically off by", "within bounds"]]
    for each in threshold.crossings[:_MOST_LISTED]:
        if not each.notice:
            rows.append([each.when, "no", "-", "-", "-"])
            continue
        said = f"{format_duration(each.halfway)} for {format_duration(each.notice / 2)}"
        shares = f"{each.factor - 1:.0%}", f"{each.held:.0%}"
        rows.append([each.when, f"{format_duration(each.notice)} ahead", said, *shares])
    if threshold.crossings:
        yield from _aligned(rows)
    if threshold.count > _MOST_LISTED:
        yield f"  These are the first {_MOST_LISTED}; --json gives {len(threshold.crossings)}."


def _figure(number: float, style: str = ".4g") -> str:
    return "-" if math.isnan(number) else format(number, style)


def _plain(fact: Any) -> str:
    if isinstance(fact, list | tuple):
        return ", ".join(map(_plain, fact)) or "none"
    return _figure(fact) if isinstance(fact, float) else str(fact)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  " + name.ljust(widths[0]) + "".join(c.rjust(w + 3) for c, w in zip(cells, widths[1:], strict=True))
