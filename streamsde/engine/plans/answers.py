"""Answers a question to a running stream."""

import numpy as np

from streamsde.engine.plans.planner import Planner
from streamsde.engine.questions import Answer, Question
from streamsde.errors import UsageError
from streamsde.estimators.core.bands import z_score
from streamsde.settings import suggest

_BEYOND = 4  # a crossing is looked for over so many horizons, if the past is as many times longer still


def answer(planner: Planner, question: Question, now: float) -> Answer:
    """With no input set and no plan since the last reading, it agrees with the published forecasts.

    `now` is by the receiver's clock.
    """
    channel, past = planner.channel, planner.channel.past
    if unknown := [name for name in question.inputs if name not in channel.input_names]:
        choices = suggest(unknown[0][:100], list(channel.input_names)) if channel.input_names else "it has none"
        raise UsageError(f"{channel.name} has no input {unknown[0][:100]!r}; {choices}")
    channel.learner.finish_rebuild()
    postprocessor, options = channel.learner.tracker.postprocessor, channel.options
    if not (past.size and postprocessor.interval > 0 and postprocessor.time > -np.inf):
        raise UsageError(f"{channel.name} has had too few readings to forecast from")

    if channel.fault:
        raise UsageError(f"{channel.name} cannot be forecast while its sensor is at fault: {channel.fault}")

    start, leads = postprocessor.time, np.linspace(0, question.horizon, question.points + 1)[1:]
    replanned = options.thresholds and channel.foresight.plans != channel.learner.plans.version
    if question.inputs or replanned:
        reach = min(_BEYOND * question.horizon, (past.end - past.times.item(0)) / _BEYOND) if options.thresholds else 0
        within = max(question.horizon, reach)
        plan = channel.learner.plans.ahead(start, postprocessor.interval, question.inputs)
        outlook = planner.forecast(start + np.r_[leads, within], plan)
        mean, lo, hi, thresholds = outlook.mean[:-1], outlook.lo[:-1], outlook.hi[:-1], outlook.thresholds
    else:
        mean, _, lo, hi = channel.bands_at(leads).T
        thresholds, within = channel.foresight.crossings(), postprocessor.horizons.item(-1)

    estimate, status = postprocessor.estimate, channel.status(now, {})
    doubt = z_score(options.level) * postprocessor.estimate_sd
    return Answer(
        stream=channel.name,
        status=status.status,
        reason=status.reason,
        unit=options.unit,
        level=options.level,
        time=[start, *(start + leads).tolist()],
        mean=[estimate, *mean.tolist()],
        lo=[estimate - doubt, *lo.tolist()],
        hi=[estimate + doubt, *hi.tolist()],
        thresholds=thresholds,
        within=within,
    )
