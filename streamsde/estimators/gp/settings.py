"""The model language. Every number left as None is found from the readings."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from msgspec import structs

from streamsde.durations import Seconds, parse_duration
from streamsde.errors import UsageError
from streamsde.estimators.contract import Model, Setup
from streamsde.estimators.gp.expressions import TIME, formula_of, parse
from streamsde.settings import Settings, suggest

Range: TypeAlias = tuple[float, float]
if TYPE_CHECKING:
    Formula: TypeAlias = str | float | Callable[..., Any]
else:
    Formula = str | float  # a function is turned into text at once

MOST_STATES = 32
MOST_WEIGHTS = 1024


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise UsageError(problem)


def _positive(**numbers: float | None) -> None:
    for key, number in numbers.items():
        _require(number is None or 0 < number < math.inf, f"{key} must be above zero, not {number}")


def _rising(key: str, ends: Range | None) -> None:
    _require(ends is None or -math.inf < ends[0] < ends[1] < math.inf, f"{key} must be [low, high], not {ends}")


class Term(Settings, frozen=True, kw_only=True):
    """A Gaussian process in a state's drift: a kernel over `over`, times one over time (equations 6 and 16)."""

    over: tuple[str, ...] = ()  # states, inputs or formulas; with none, the term depends on time alone
    kernel: Literal["squared-exponential", "matern12", "matern32", "matern52", "linear"] = "squared-exponential"
    sd: float | None = None  # of the term, in the state's units per second
    lengthscales: dict[str, float] = {}  # for each of `over`; linear: the change that moves the term by `sd`
    domain: dict[str, Range] = {}  # for each of `over`
    basis: Literal["cosine", "fourier"] = "cosine"
    size: int | None = None  # the number of basis functions
    interactions: int | None = None  # the most axes that one basis function varies along
    offset: bool = True  # linear: include a constant; without it the term is zero where all of `over` are
    slopes: dict[str, float] = {}  # linear: the prior mean of each coefficient
    time: Literal["constant", "ou", "matern32", "periodic"] = "constant"
    timescale: Seconds | None = None  # a periodic term without one repeats for ever
    period: Seconds | None = None
    harmonics: int = 2
    group: str | None = None  # `fit` gives the terms of a group one sd and one timescale

    def __post_init__(self) -> None:
        _positive(sd=self.sd, size=self.size, interactions=self.interactions, harmonics=self.harmonics)
        _positive(timescale=self.timescale, period=self.period)
        _require(len(set(self.over)) == len(self.over), "over names something twice")
        _require(len(self.over) <= MOST_STATES, f"over may have at most {MOST_STATES} entries")
        _require(max(self.size or 0, self.harmonics) <= MOST_WEIGHTS, f"a term has at most {MOST_WEIGHTS} weights")
        for key in ("lengthscales", "domain", "slopes"):
            for name in getattr(self, key):
                if name not in self.over:
                    raise UsageError(f"{key} has {name!r}, and over does not; {suggest(name, list(self.over))}")
        _positive(**{f"the lengthscale of {name}": length for name, length in self.lengthscales.items()})
        for name, ends in self.domain.items():
            _rising(f"the domain of {name}", ends)
        _require(
            self.kernel == "linear" or (self.offset and not self.slopes), 'offset and slopes need kernel = "linear"'
        )
        _require(self.offset or bool(self.over), "a term with no offset needs something in over")
        _require(self.period is None or self.time == "periodic", 'a period needs time = "periodic"')
        _require(self.timescale is None or self.time != "constant", 'a timescale needs a kernel such as time = "ou"')


class State(Settings, frozen=True, kw_only=True):
    """One row of dx = f(x, u, t) dt + dβ, where f is `known` plus the sum of `terms`."""

    known: Formula = 0.0
    terms: tuple[Term, ...] = ()
    diffusion: float | None = None  # the variance that β gains each second
    range: Range | None = None  # where the state usually lies

    def __post_init__(self) -> None:
        if callable(self.known):
            structs.force_setattr(self, "known", formula_of(self.known))
        _require(self.diffusion is None or 0 <= self.diffusion < math.inf, "diffusion must be zero or more")
        _rising("range", self.range)

    def formulas(self) -> list[str]:
        return [str(self.known), *(text for term in self.terms for text in term.over)]


class Input(Settings, frozen=True, kw_only=True):
    """How an input moves between readings: it holds, or follows a polynomial through its latest values."""

    interpolation: Literal["hold", "linear", "quadratic", "cubic", "quartic", "quintic"] = "hold"
    range: Range | None = None

    def __post_init__(self) -> None:
        _rising("range", self.range)


class Sensor(Settings, frozen=True, kw_only=True):
    """A reading is response(Hx) plus noise, clipped to `limits`."""

    reads: str | dict[str, float] | None = None  # a state, or a row of H
    response: Literal["linear", "log", "log10", "exp", "tanh"] = "linear"  # tanh bends smoothly into `limits`
    limits: Range | None = None
    noise: float | None = None  # its sd; with heavy tails, its scale
    degrees_of_freedom: float | None = None  # of Student's t; without it the noise is Gaussian

    def __post_init__(self) -> None:
        _positive(noise=self.noise)
        _require(
            self.degrees_of_freedom is None or 2 < self.degrees_of_freedom < 1e6, "degrees_of_freedom must exceed 2"
        )
        _require(self.limits is None or self.limits[0] < self.limits[1], "limits must be [low, high]")
        if self.response == "tanh":
            _require(self.limits is not None, 'response = "tanh" needs limits')
            _rising("limits", self.limits)

    @property
    def row(self) -> dict[str, float]:
        return {self.reads: 1.0} if isinstance(self.reads, str) else dict(self.reads or {})


class Description(Model, frozen=True, kw_only=True):
    """The settings of `gp-drift`. `GPDrift` adds how its estimators are built."""

    states: dict[str, State] = {}
    inputs: dict[str, Input] = {}
    sensors: dict[str, Sensor] = {}
    substeps: int = 1  # the fewest Runge-Kutta steps between two readings
    fit_horizon: str | float | None = None  # how far ahead `fit` makes the errors small: a duration, or "simulation"

    # Without states:
    order: int | None = None  # the number of states; 2 if unset
    size: int | None = None  # the number of basis functions; 6
    memory: int | None = None  # in readings; 2000
    cycle: Seconds | None = None  # a period that the signal is known to have

    def __post_init__(self) -> None:
        _require(1 <= self.substeps <= 1000, "substeps must lie between 1 and 1000")
        _require(len(self.states) <= MOST_STATES, f"a model has at most {MOST_STATES} states")
        _require(
            bool(self.states) or not (self.inputs or self.sensors or self.substeps > 1 or self.fit_horizon),
            "inputs, sensors, substeps and fit_horizon need states",
        )
        _require(self.aim != 0, "fit_horizon must be above zero")
        misplaced = ", ".join(self.self_tuning_settings()) if self.states else ""
        _require(not misplaced, f"{misplaced}: not for a model with states")
        _require(self.order in (None, 1, 2, 3), "order must be 1, 2 or 3")
        _require(0 <= (self.size or 0) <= 64, "size must lie between 0 and 64")
        _require(self.memory is None or self.memory >= 50, "memory must be at least 50 readings")
        _positive(cycle=self.cycle)
        _require(TIME not in self.states, f"{TIME!r} is the time; give the state another name")

    @property
    def aim(self) -> float | None:
        """`fit_horizon` in seconds; infinite for a simulation."""
        if self.fit_horizon is None:
            return None
        try:
            return math.inf if self.fit_horizon == "simulation" else parse_duration(self.fit_horizon)
        except UsageError as error:
            raise UsageError(f'fit_horizon: {error}, or "simulation"') from None

    def self_tuning_settings(self) -> dict[str, Any]:
        return {key: value for key in ("order", "size", "memory", "cycle") if (value := getattr(self, key)) is not None}

    @property
    def is_complete(self) -> bool:
        """Whether a bound model leaves nothing to be found."""
        return (
            all(state.range and state.diffusion is not None for state in self.states.values())
            and all(given.range for given in self.inputs.values())
            and all(sensor.noise for sensor in self.sensors.values())
            and all(
                term.sd
                and len(term.lengthscales) == len(term.domain) == len(term.over)
                and (term.time == "constant" or (term.period if term.time == "periodic" else term.timescale))
                for _, term in self.terms()
            )
        )

    def terms(self) -> Iterator[tuple[str, Term]]:
        """Every term, with its state's name."""
        return ((name, term) for name, state in self.states.items() for term in state.terms)

    def bound(self, setup: Setup) -> Self:
        """Checked against a stream's names, and with an entry for each of its inputs and sensors, in their order."""
        for name in self.inputs:
            _require(
                name in setup.inputs,
                f"model.inputs: the stream has no input {name!r}; {suggest(name, [*setup.inputs])}",
            )
        for name in setup.inputs:
            _require(name not in self.states, f"model.states: {name!r} is also an input; rename one of them")
        for name, state in self.states.items():
            try:
                for text in state.formulas():
                    parse(text, (*self.states, *setup.inputs))
            except UsageError as error:
                raise UsageError(f"model.states.{name}: {error}") from None
        outputs = setup.outputs or (next(iter(self.sensors), "value"),)
        for name in self.sensors:
            _require(name in outputs, f"model.sensors: the stream has no output {name!r}; {suggest(name, [*outputs])}")
        return structs.replace(
            self,
            inputs={name: self.inputs.get(name, Input()) for name in setup.inputs},
            sensors={name: self._sensor(name, len(outputs) == 1) for name in outputs},
        )

    def _sensor(self, name: str, alone: bool) -> Sensor:
        sensor = self.sensors.get(name, Sensor())
        if sensor.reads is None:
            _require(alone or name in self.states, f"model.sensors.{name}: say which state it reads, with reads = ...")
            sensor = structs.replace(sensor, reads=name if name in self.states else next(iter(self.states)))
        _require(any(sensor.row.values()), f"model.sensors.{name}.reads names no state")
        for state in sensor.row:
            problem = f"model.sensors.{name}.reads: there is no state {state!r}; {suggest(state, [*self.states])}"
            _require(state in self.states, problem)
        return sensor
