"""A filter's posterior as plain data. These names and their meanings stay the same from one release to the next.

| Key | Meaning |
|---|---|
| `components` | The name of each entry of the augmented state: the states, and then the weights |
| `mean`, `covariance` | The Gaussian over those |
| `fixed` | The names of the weights that readings must not move |
| `time`, `weights_lag` | The time of the states, NaN between runs, and by how much the weights' time trails it |
| `time_of_restart`, `last_interval` | When the last run ended, and the latest time between readings |
| `readings` | How many have been learned since the state was last unknown |
| `diffusion`, `noise_variances` | For each state, and for each sensor |
| `noise_tuning` | For the noise levels that adapt: the readings behind them, their shares and their information |
| `inputs` | Newton's polynomial through each input's latest values |
"""

from typing import Any, TypeAlias

import numpy as np

from streamsde.estimators.gp.filter import Filter

Posterior: TypeAlias = dict[str, Any]


def posterior_of(filter: Filter) -> Posterior:
    belief, inputs, tuner = filter.belief, filter.integrator.inputs, filter.tuner
    return {
        "components": list(filter.names),
        "mean": belief.mean.copy(),
        "covariance": belief.covariance.copy(),
        "fixed": [name for name, fixed in zip(filter.names, belief.fixed, strict=True) if fixed],
        "time": filter.time,
        "weights_lag": belief.lag,
        "time_of_restart": filter.paused,
        "last_interval": filter.gap,
        "readings": filter.readings,
        "diffusion": filter.integrator.diffusion.copy(),
        "noise_variances": np.array([sensor.noise_variance for sensor in filter.sensors]),
        "noise_tuning": {
            "readings": tuner.count,
            "shares": tuner.shares.copy(),
            "information": tuner.information.copy(),
        },
        "inputs": {
            "divided_differences": inputs.differences.copy(),
            "ages": inputs.ages.copy(),
            "points": inputs.count,
            "previous": inputs.previous.copy(),
            "known": inputs.known,
            "complete": inputs.complete,
        },
    }


def adopt_posterior(filter: Filter, posterior: Posterior) -> None:
    """Raises `ValueError` for the posterior of another model."""
    belief, inputs, tuner = filter.belief, filter.integrator.inputs, filter.tuner
    order = component_order(filter, posterior)
    belief.mean[:], belief.covariance[:] = posterior["mean"][order], posterior["covariance"][np.ix_(order, order)]
    belief.fixed[:] = [name in posterior["fixed"] for name in filter.names]
    filter.time, belief.lag, filter.paused = posterior["time"], posterior["weights_lag"], posterior["time_of_restart"]
    filter.gap, filter.readings = posterior["last_interval"], posterior["readings"]
    filter.integrator.bounds.anchor[:] = belief.mean[: belief.states]
    filter.integrator.diffusion[:] = posterior["diffusion"]
    for sensor, variance in zip(filter.sensors, posterior["noise_variances"], strict=True):
        sensor.noise_variance = variance

    tuning, given = posterior["noise_tuning"], posterior["inputs"]
    tuner.count, tuner.shares[:], tuner.information[:] = tuning["readings"], tuning["shares"], tuning["information"]
    inputs.differences[:], inputs.ages[:], inputs.count = given["divided_differences"], given["ages"], given["points"]
    inputs.previous[:], inputs.known, inputs.complete = given["previous"], given["known"], given["complete"]


def component_order(filter: Filter, posterior: Posterior) -> list[int]:
    """Where each of the filter's components stands in the posterior."""
    places = {name: place for place, name in enumerate(posterior["components"])}
    if strange := sorted(places.keys() ^ set(filter.names)):
        raise ValueError(f"the posterior is of another model: only one of the two has {strange[0]}")
    return [places[name] for name in filter.names]
