"""The self-tuning filter's posterior as plain data. These names stay the same from one release to the next.

It is the posterior of the filter inside, which is in scaled units, and these keys beside it:

| Key | Meaning |
|---|---|
| `scaling` | The filter sees (reading − centre) / width, and (input − origin) / unit |
| `prior` | For each component, its prior's precision and relevance; and the readings since the weights were unknown |
| `signal` | The range, the pace and the last reading of the stream |
| `errors` | Recent mean squares of the errors |
| `before_outage` | While an input is missing, the model that will be taken back when it returns; otherwise None |
"""

import numpy as np

from streamsde.estimators.gp.posterior import Posterior, adopt_posterior, component_order, posterior_of
from streamsde.estimators.gp.self_tuning.filter import SelfTuningFilter


def tuning_posterior(tuned: SelfTuningFilter) -> Posterior:
    scales, inputs, prior, saved = tuned.scales, tuned.input_scales, tuned.prior, tuned.checkpoint
    before_outage = {
        "mean": saved.belief.mean.copy(),
        "covariance": saved.belief.covariance.copy(),
        "diffusion": saved.diffusion.copy(),
        "noise_variance": saved.noise_variance,
        "scaling": {"centre": saved.centre, "width": saved.width, "input_units": saved.input_units.copy()},
        "prior": {"readings": saved.age, "precisions": saved.precisions.copy(), "relevance": saved.relevance.copy()},
    }
    return posterior_of(tuned.filter) | {
        "scaling": {
            "centre": scales.centre,
            "width": scales.width,
            "input_origins": inputs.origins.copy(),
            "input_units": inputs.units.copy(),
        },
        "prior": {"readings": prior.age, "precisions": prior.precisions.copy(), "relevance": prior.relevance.copy()},
        "signal": {
            "low": scales.low,
            "high": scales.high,
            "mean_square_change": scales.square_change,
            "resolution": scales.resolution.step,
            "interval": scales.cadence.interval,
            "first_interval": tuned.first_interval,
            "span": scales.span,
            "readings": scales.count,
            "unchanged_readings": scales.unchanged,
            "readings_without_input": inputs.missing,
            "last_time": tuned.last_time,
            "last_value": tuned.last_value,
        },
        "errors": {"model": tuned.error, "naive": tuned.naive_error, "normalised": tuned.noise_scale.recent_error},
        "before_outage": before_outage if saved.in_use else None,
    }


def adopt_tuning(tuned: SelfTuningFilter, posterior: Posterior) -> None:
    adopt_posterior(tuned.filter, posterior)
    scales, inputs, prior, saved = tuned.scales, tuned.input_scales, tuned.prior, tuned.checkpoint
    order = component_order(tuned.filter, posterior)
    scaling, learned, signal, errors = (posterior[key] for key in ("scaling", "prior", "signal", "errors"))
    scales.centre, scales.width = scaling["centre"], scaling["width"]
    inputs.origins[:], inputs.units[:] = scaling["input_origins"], scaling["input_units"]
    prior.age = learned["readings"]
    prior.precisions[:], prior.relevance[:] = learned["precisions"][order], learned["relevance"][order]

    scales.low, scales.high, scales.square_change = signal["low"], signal["high"], signal["mean_square_change"]
    scales.span, scales.count, scales.unchanged = signal["span"], signal["readings"], signal["unchanged_readings"]
    scales.resolution.add(signal["resolution"])
    for _ in range(min(scales.count + 1, len(scales.cadence.gaps))):
        scales.cadence.add(signal["interval"])
    tuned.first_interval, inputs.missing = signal["first_interval"], signal["readings_without_input"]
    tuned.last_time, tuned.last_value = signal["last_time"], signal["last_value"]
    tuned.error, tuned.naive_error = errors["model"], errors["naive"]
    tuned.noise_scale.recent_error = errors["normalised"]

    if before := posterior["before_outage"]:
        scaling, learned, saved.in_use = before["scaling"], before["prior"], True
        saved.belief.mean[:] = before["mean"][order]
        saved.belief.covariance[:] = before["covariance"][np.ix_(order, order)]
        saved.diffusion[:], saved.noise_variance = before["diffusion"], before["noise_variance"]
        saved.centre, saved.width, saved.input_units[:] = scaling["centre"], scaling["width"], scaling["input_units"]
        saved.age = learned["readings"]
        saved.precisions[:], saved.relevance[:] = learned["precisions"][order], learned["relevance"][order]
