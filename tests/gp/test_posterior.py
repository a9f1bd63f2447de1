"""A posterior carries what a model learned to a new estimator, from this release and from format 1."""

import lzma
from pathlib import Path

import numpy as np
import pytest

from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift
from streamsde.estimators.registry import model_from_table
from streamsde.store.codec import pack, unpack
from streamsde.store.migration.gp_drift import posterior_from_format1

# Written by the release of format 1: dumps after 300 simulated readings, and its bands for the next 30.
CASES = unpack(lzma.decompress((Path(__file__).parents[1] / "stored" / "format1-gp-drift.msgpack.xz").read_bytes()))


def adopting(case, posteriors):
    model, setup = model_from_table(case["model"]), Setup(("u",), tuple(case["outputs"]))
    estimators = model.build_joint(setup) or [model.build(setup)]
    for estimator, posterior in zip(estimators, posteriors, strict=True):
        estimator.adopt(unpack(pack(posterior)))
    return estimators


def migrated(case):
    model, setup = model_from_table(case["model"]), Setup(("u",), tuple(case["outputs"]))
    return [posterior_from_format1(dump, model, setup) for dump in case["dumps"]]


def next_bands(case, estimators):
    bands = []
    for time, values, level in zip(case["times"], case["values"], case["inputs"], strict=True):
        for estimator, value in zip(estimators, values, strict=True):
            bands.append(estimator.predict(time, np.array([level])))
            estimator.update(value)
    return np.array(bands)


@pytest.mark.parametrize("name", CASES)
def test_format_1_carries_over(name):
    case = CASES[name]
    posteriors = migrated(case)
    estimators = adopting(case, posteriors)
    for key in ("mean", "covariance"):
        assert np.array_equal(estimators[0].posterior()[key], posteriors[0][key])
    differences = np.abs(next_bands(case, estimators) - case["bands"]) / case["bands"][:, 1:2]
    assert differences[0].max() < 1e-3
    assert differences.max() < (1e-3 if "fitted" in name else 0.2)  # noise levels that adapt lose their derivatives


@pytest.mark.parametrize("name", CASES)
def test_a_posterior_is_adopted_whole(name):
    first = adopting(CASES[name], migrated(CASES[name]))
    next_bands(CASES[name], first)
    posteriors = [estimator.posterior() for estimator in first]
    assert pack([estimator.posterior() for estimator in adopting(CASES[name], posteriors)]) == pack(posteriors)


def test_components_are_matched_by_name():
    case = CASES["fitted"]
    (posterior,) = migrated(case)
    flipped = posterior | {key: np.flip(posterior[key]) for key in ("mean", "covariance")}
    flipped["components"] = posterior["components"][::-1]
    assert np.array_equal(next_bands(case, adopting(case, [flipped])), next_bands(case, adopting(case, [posterior])))
    with pytest.raises(ValueError, match="of another model"):
        GPDrift().build(Setup(("u",))).adopt(posterior)
