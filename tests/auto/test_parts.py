"""The model's numerics, each against an independent truth."""

import math

import numpy as np
import pytest

from streamsde import Forecaster
from streamsde.estimators.auto.errors import ErrorModel
from streamsde.estimators.auto.weights import Weights
from streamsde.store.codec import pack

ONE_LEAD = np.ones(1, np.int64)


def combined_errors(member_errors):
    weights, errors = Weights(ONE_LEAD, 1, member_errors.shape[1]), []
    for row in member_errors:
        weights.combine(row.reshape(-1, 1).copy())
        errors.append(weights.means[0])
        weights.settle(0.0, np.ones(1))
    return np.array(errors)


def test_independent_members_are_combined_nearly_by_their_precisions():
    sds = np.array([3, 1, 1.5, 2])
    errors = combined_errors(np.random.default_rng(0).normal(size=(4000, 4)) * sds)
    assert errors[1000:].std() < 1.06 / math.sqrt(np.sum(sds**-2))


@pytest.mark.parametrize("garbage", [math.nan, math.inf, 1e200, 1e9])
def test_a_leader_that_diverges_never_reaches_the_forecast(garbage):
    member_errors = np.random.default_rng(0).normal(size=(600, 3)) * [2, 1, 0.1]
    member_errors[400:, 2] = garbage
    assert np.abs(combined_errors(member_errors)[401:]).max() < 8


def test_the_error_model_follows_bursts_of_noise_and_stays_still_without_them():
    def sds(true_sds):
        model, found, zero = ErrorModel(ONE_LEAD, 1), [], np.zeros(1)
        for value in np.random.default_rng(0).normal(0, true_sds):
            model.issue(0.0, zero, zero, True)
            found.append(model.sd[0])
            model.settle(value, True)
        return np.array(found) / true_sds

    steady = sds(np.ones(4000))[1000:]
    assert (steady.mean(), steady.std()) == pytest.approx((1, 0), abs=0.05)
    bursts = sds(np.tile(np.repeat([1.0, 10.0], 100), 20)).reshape(-1, 100)[10:, 30:]
    assert np.abs(np.log(bursts)).mean() < 0.3


def test_a_saved_model_continues_bit_for_bit_across_a_change_of_domain(tmp_path):
    values = 10 ** (3 - np.arange(700) / 100 + np.random.default_rng(0).normal(0, 0.01, 700))
    for stop in (100, 500):
        first = Forecaster("auto", horizons=[10, 100])
        first.update_many(range(stop), values[:stop])
        first.save(tmp_path / "pump.model")
        second = Forecaster.load(tmp_path / "pump.model")
        ends = [
            forecaster.update_many(range(stop, 700), values[stop:]).forecast[1].hi for forecaster in (first, second)
        ]
        assert np.array_equal(*ends)
        assert second.status().model["logarithmic"]


@pytest.mark.parametrize(("inputs", "most"), [([], 220e3), (["a", "b", "c"], 400e3)])
def test_the_working_state_is_small(inputs, most):
    assert len(pack(Forecaster("auto", inputs=inputs).stream.channels[0].estimator.dump())) < most
