"""Which members there are. Their sizes and memories are tuned constants; docs/auto.md gives what each kind adds."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from streamsde.estimators.auto.members.analog import Analog, analog_taps
from streamsde.estimators.auto.members.autoregression import Autoregression, Terms
from streamsde.estimators.auto.members.cycle import Cycle
from streamsde.estimators.auto.members.drift import GpDrift
from streamsde.estimators.auto.members.particles import Particles
from streamsde.estimators.auto.members.smoothing import Smoother
from streamsde.estimators.rbsmc.design import Architecture, Shape

AnyMember: TypeAlias = Smoother | Cycle | Autoregression | Analog | GpDrift | Particles


class Recipe(NamedTuple):
    """How to make a member."""

    kind: str
    cost: float  # roughly the microseconds of a step; a member that costs nothing never rests
    build: Callable[[int], AnyMember]  # from the number of inputs


def smoother(level_gain: float, slope_gain: float = 0.0, damping: float = 1.0, cost: float = 0.0) -> Recipe:
    return Recipe("smoother", cost, lambda _: Smoother(level_gain, slope_gain, damping))


def autoregression(terms: Terms, cost: float, **settings: Any) -> Recipe:
    kind = "linear" if terms.degree == 1 else "polynomial"
    return Recipe(kind, cost, lambda inputs: Autoregression(terms, inputs, **settings))


def analog(
    lags: int, spacing: int, fading: float, relative: bool, nugget: float, neighbours: int, cost: float
) -> Recipe:
    def build(inputs: int) -> AnyMember:
        return Analog(*analog_taps(lags, spacing, fading, relative, inputs), 1 + inputs, nugget, neighbours)

    return Recipe("analog", cost, build)


def gp_drift(order: int, size: int, cost: float) -> Recipe:
    return Recipe("gp-drift", cost, lambda inputs: GpDrift(inputs, order, size))


def particles(count: int, hidden: int, order: int, gains: tuple[float, ...], cost: float) -> Recipe:
    architecture = Architecture("adaptive", count, hidden, order, lag=1)
    shapes = [Shape(order, input_order=2, gain=gain) for gain in gains]
    return Recipe("particles", cost, lambda inputs: Particles(architecture, shapes, inputs))


def input_model(row: int, lags: int, inputs: int) -> Autoregression:
    """Carries an input on by its own past."""
    return Autoregression(Terms(lags, row=row), inputs, memory=2000, selectivity=0.3, evenness=0)


CYCLE = Recipe("cycle", 0.0, lambda _: Cycle())

FAST: dict[str, Recipe] = {
    "last reading": smoother(1.0),
    "quick trend": smoother(1.0, 0.6, 0.95, cost=0.3),
    "trend": smoother(0.5, 0.1, 0.95),
    "slow trend": smoother(0.15, 0.008, cost=0.3),
    "steady trend": smoother(0.02, 0.0002, cost=0.3),
    "cycle": CYCLE,
    # Learns within tens of readings, and follows a change.
    "short linear": autoregression(Terms(3, 2), cost=0, memory=300, patience=2),
    # Goes on learning while an input is unknown, and is not misled by an input's first moves.
    "own past": autoregression(Terms(8, 0, (8, 16, 32, 64)), cost=1, memory=500, selectivity=0.3),
    # For resonances and delayed inputs.
    "long linear": autoregression(Terms(44, 28), cost=3, memory=3000, selectivity=0.3, evenness=2),
    # Where a one-step model is wrong, iterating it multiplies the fault.
    "direct linear": autoregression(
        Terms(16, 12, (16, 24, 32, 48, 64), direct=True), cost=2, memory=2000, selectivity=0.3, evenness=0
    ),
    "cubic": autoregression(Terms(16, 12, degree=3, core_lags=3), cost=2, memory=700),
    # A curved drift with one hidden state, and a linear one with two.
    "GP drift, order 2": gp_drift(2, 6, cost=3),
    "GP drift, order 3": gp_drift(3, 0, cost=3),
    # Each particle holds a covariance of all output weights, so the bank is small.
    "particle bank": particles(2, 20, 6, gains=(0.5, 2.0), cost=4),
    # For chaos, and for a shape that recurs at any level, such as a heartbeat.
    "similar states": analog(8, 1, 0.8, relative=False, nugget=0.003, neighbours=24, cost=6),
    "similar shapes": analog(12, 3, 0.9, relative=True, nugget=0.03, neighbours=24, cost=7),
}
# A slow scale steps seldom, so its members' costs are lower. What limits them is memory.
SLOW: dict[str, Recipe] = {
    "last reading": smoother(1.0),
    "level": smoother(0.02),
    "trend": smoother(0.5, 0.1, 0.95),
    "cycle": CYCLE,
    # Its evenness keeps it to the quiet spells, so it knows how the signal recovers when it is left alone.
    "short linear": autoregression(Terms(3, 4), cost=0, memory=300, evenness=2, patience=2),
    "own past": autoregression(Terms(8, 0, (8, 16, 32)), cost=0.3, memory=500, selectivity=0.3),
    "similar states": analog(8, 2, 0.85, relative=False, nugget=0.03, neighbours=12, cost=0.5),
}
FAST_INPUT_LAGS, SLOW_INPUT_LAGS = 24, 6
