"""What the status says of the members."""

from typing import Any

import numpy as np

from streamsde.arrays import Vector
from streamsde.estimators.auto.ensemble import Ensemble
from streamsde.estimators.auto.members.drift import GpDrift
from streamsde.estimators.auto.next_reading import NextReading

_MOST_SHOWN, _LEAST_SHARE = 4, 0.05


def describe_members(ensemble: Ensemble, next_reading: NextReading, logarithmic: bool) -> dict[str, Any]:
    names, members = ensemble.names, ensemble.members
    awake = np.isfinite(ensemble.paths[:, 0])
    near, far = next_reading.weights.shares()[0], ensemble.weights.shares()[-1]
    filters = [member for m in np.argsort(-far, kind="stable") if isinstance(member := members[m], GpDrift)]
    return {
        "members": _leaders(names, near * awake),
        "members_ten_steps_ahead": _leaders(names, far * awake),
        "drift": filters[0].describe().get("drift") if filters and not logarithmic else None,
    }


def _leaders(names: tuple[str, ...], weights: Vector) -> dict[str, float]:
    shares = weights / (weights.sum() or 1.0)
    first = np.argsort(-shares, kind="stable")[:_MOST_SHOWN]
    return {names[m]: round(shares[m].item(), 2) for m in first if shares[m] >= _LEAST_SHARE}
