"""A stream as format 1 dumped it, in a snapshot or a `.model` file, as the present stored form."""

import math
from collections.abc import Callable, Sequence

from streamsde.compiled import State
from streamsde.estimators.contract import Model, Setup
from streamsde.estimators.registry import model_from_table
from streamsde.store.entries import Entry
from streamsde.store.migration import gp_drift, level, rbsmc
from streamsde.store.migration.past import past_from_format1

_IDENTITY = ("model", "inputs", "outputs", "seed")
_POSTERIORS: dict[str, Callable[[State, Model, Setup], State]] = {
    "gp-drift": gp_drift.posterior_from_format1,
    "level": level.posterior_from_format1,
    "rbsmc": rbsmc.posterior_from_format1,
}
_BUILT_IN = ("auto", "gp-drift", "level", "rbsmc")


def migrate_model_file(saved: State) -> State:
    stream = _stream({key: saved[key] for key in _IDENTITY}, saved["state"], [], fitted=True)
    return {key: saved[key] for key in ("name", "requested", "options", "fit")} | {"stream": stream}


def migrate_snapshot(snapshot: State, journal: Sequence[Entry]) -> State:
    identity, model_file = {key: snapshot["identity"][key] for key in _IDENTITY}, snapshot["identity"]["from"]
    stream = _stream(identity, snapshot["state"], journal, fitted=bool(model_file))
    return {"from": model_file, "stream": stream, "error": snapshot["error"]}


def _stream(identity: State, state: State, journal: Sequence[Entry], fitted: bool) -> State:
    channels = {}
    for output, old in zip(identity["outputs"] or [""], state["channels"], strict=True):
        learner = _learner(identity, output, old, journal, fitted)
        channels[output] = _facts(identity, old) | {"learner": learner}
    return {"identity": identity, "channels": channels}


def _facts(identity: State, old: State) -> State:
    line = old["timeline"]
    gap = old["learner"]["referee"]["interval"] if old["learner"]["referee"]["interval"] > 0 else 0.0
    last = {"time": line["time"], "value": line["value"]}
    return {
        "seq": old["seq"],
        "counts": old["counts"],
        "inputs": dict(zip(identity["inputs"], old["inputs"].tolist(), strict=True)),
        "concern": old["concern"],
        "admission": last | {"usable": old["seq"], "gap": gap, "earlier_gap": gap},
        "repeats": last | {"time": line["clock"], "changed": line["time"], "gaps": line["gaps"], "pace": line["pace"]},
        "bad_runs": {},
        "health": old["vitals"] | {"stuck": {"value": line["value"], "since": line["changed"], "readings": 1}},
    }


def _learner(identity: State, output: str, old: State, journal: Sequence[Entry], fitted: bool) -> State:
    """`auto` is rebuilt from the past, the other built-in models keep their posterior, and a plugin its dump."""
    kind, dump = identity["model"]["kind"], old["learner"]["estimator"]
    past = past_from_format1(dump if kind == "auto" else None, journal, output, identity["inputs"], old["timeline"])
    posterior = None
    if kind in _POSTERIORS:
        setup = Setup(tuple(identity["inputs"]), tuple(identity["outputs"]), seed=identity["seed"])
        posterior = _POSTERIORS[kind](dump, model_from_table(identity["model"]), setup)
    return {
        "known": old["learner"]["known"],
        "learning": bool(dump.get("learning", True)),
        "new_run": old["timeline"]["time"] == -math.inf,
        "past": past.dump(),
        "screened": False,
        "backlog": [],
        "directions": {},
        "offset": 0.0,
        "posterior": posterior,
        "fitted": {"time": past.end, "posterior": posterior} if fitted and posterior else None,
        "working": {} if kind in _BUILT_IN else {"estimator_revision": "", "estimator": dump},
    }
