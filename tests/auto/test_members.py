"""The members of the ensemble: how they rest, and how they may be changed."""

import numpy as np
import pytest
from scipy.signal import lfilter

from streamsde import Forecaster
from streamsde.estimators.auto.estimator import prototype
from streamsde.estimators.auto.members import catalogue
from streamsde.estimators.auto.members.autoregression import Terms

RINGING = lfilter([1], [1, -1.6, 0.9], np.random.default_rng(0).normal(size=1500))


@pytest.fixture
def use_members(monkeypatch):
    """Replaces the fastest scale's members, as a new release might."""

    def use(recipes):
        monkeypatch.setattr(catalogue, "FAST", recipes)
        prototype.cache_clear()

    yield use
    prototype.cache_clear()


def awake(forecaster):
    ensemble = forecaster.stream.channels[0].estimator.scales.fastest
    return {name for name, rest in zip(ensemble.names, ensemble.schedule.rest_left, strict=True) if not rest}


def henon(count):
    values = np.full(count, 0.3)
    for n in range(2, count):
        values[n] = 1 - 1.4 * values[n - 1] ** 2 + 0.3 * values[n - 2]
    return values


def reshaped(recipes):
    return recipes | {"long linear": catalogue.autoregression(Terms(20, 8), cost=2, memory=3000)}


def reordered(recipes):
    """Two members of the same shape change places."""
    names = list(recipes)
    first, second = names.index("quick trend"), names.index("slow trend")
    names[first], names[second] = names[second], names[first]
    return {name: recipes[name] for name in names}


@pytest.mark.parametrize("change", [reshaped, reordered])
def test_a_stream_is_rebuilt_from_its_past_when_a_member_changes(change, use_members, tmp_path):
    before = Forecaster(horizons=[10])
    before.update_many(range(1200), RINGING[:1200])
    before.save(tmp_path / "rig.model")
    stale = before.stream.channels[0].estimator.dump()

    use_members(change(catalogue.FAST))
    after, fresh = Forecaster.load(tmp_path / "rig.model"), Forecaster(horizons=[10])
    found = after.update_many(range(1200, 1500), RINGING[1200:])
    assert after.stream.channels[0].estimator.scales.fastest.names == tuple(catalogue.FAST)
    assert (found.seq[0], found.status[0]) == (1201, "ok")
    assert found.expected == pytest.approx(fresh.update_many(range(1500), RINGING).expected[1200:], abs=0.01)
    with pytest.raises(ValueError, match="other fields"):
        fresh.stream.channels[0].estimator.load(stale)


def test_members_that_add_nothing_rest_and_wake_when_the_signal_needs_them():
    forecaster, counts = Forecaster(horizons=[5]), []
    walk = 0.05 * np.random.default_rng(0).normal(size=3000).cumsum()
    for start in range(0, 3000, 100):
        forecaster.update_many(range(start, start + 100), walk[start : start + 100])
        counts.append(len(awake(forecaster)))
    assert np.mean(counts[10:]) < 0.6 * len(catalogue.FAST)

    chaos = walk[-1] + henon(2500)
    found = forecaster.update_many(range(3000, 5500), chaos)
    assert np.std((chaos - found.expected)[-500:]) < 0.02 * chaos.std()


@pytest.mark.parametrize(("kind", "values", "most"), [("gp-drift", RINGING, 0.6), ("particles", henon(1500), 0.3)])
def test_each_of_the_two_methods_can_carry_the_forecast_alone(kind, values, most, use_members):
    """No linear model gets below 0.5 on Hénon's map."""
    use_members({name: each for name, each in catalogue.FAST.items() if each.kind == kind or name == "last reading"})
    found = Forecaster().update_many(range(len(values)), values)
    assert np.std((values - found.expected)[700:]) < most * np.std(np.diff(values))
