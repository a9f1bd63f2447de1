"""The `level` model's format 1 dump, as its posterior."""

from streamsde.compiled import State
from streamsde.estimators.contract import Model, Setup

_KEPT = ("time", "mean", "variance", "diffusion", "changes", "last_time", "last_value", "last_change")
_RENAMED = {"noise": "noise_variance", "square": "mean_square_change", "product": "mean_product_of_changes"}


def posterior_from_format1(dump: State, model: Model, setup: Setup) -> State:
    renamed = {new: dump[old] for old, new in _RENAMED.items()}
    return {name: dump[name] for name in _KEPT} | renamed | {"interval": dump["cadence"]["interval"]}
