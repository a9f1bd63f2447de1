"""The self-tuning model, written in the model language.

    x₁' = x₂ + b₁·u,  …,  xₙ' = a·x + bₙ·u + c·ū + g(x₁) + cycle(t),  y = x₁ + v

where g is a GP, u holds each input's last value, and ū moves evenly to its next. The weights decide between the two.
"""

from typing import TypeAlias

from streamsde.estimators.contract import Setup
from streamsde.estimators.gp.expressions import TIME
from streamsde.estimators.gp.settings import Description, Input, Sensor, State, Term

CONSTANT, STATE, INPUT, WAVE, CYCLE = range(5)  # what a weight multiplies
HARMONICS = 3
_UNIT = (-1.0, 1.0)

Role: TypeAlias = tuple[int, int, int]  # of a weight: its kind, its row, and which state or input it takes


def structure(inputs: int, order: int, size: int, cycle: float | None) -> tuple[Description, list[Role]]:
    """The model with priors of unit size, and the role of each weight."""
    names = [f"x{i}" for i in range(order)]
    held, moving = [f"held{i}" for i in range(inputs)], [f"moving{i}" for i in range(inputs)]
    states, roles = {}, []
    for row, name in enumerate(names[:-1]):
        states[name] = State(known=names[row + 1], terms=_linear(held), diffusion=1.0, range=_UNIT)
        roles += [(INPUT, row, i) for i in range(inputs)]

    last = order - 1
    curve = Term(over=("x0",), size=1 + size, sd=1.0, lengthscales={"x0": 0.4}, domain={"x0": _UNIT})
    terms = [*_linear(names + held + moving), curve]
    roles += [(STATE, last, i) for i in range(order)] + [(INPUT, last, i) for i in range(inputs)] * 2
    roles += [(CONSTANT, last, 0)] + [(WAVE, last, 0)] * size
    if cycle:
        lengths, domain = {TIME: cycle / 10}, {TIME: (0.0, float(cycle))}
        terms.append(
            Term(over=(TIME,), basis="fourier", size=1 + 2 * HARMONICS, sd=1.0, lengthscales=lengths, domain=domain)
        )
        roles += [(CYCLE, last, 0)] * (1 + 2 * HARMONICS)
    states[names[last]] = State(terms=tuple(terms), diffusion=1.0, range=_UNIT)

    given = dict.fromkeys(held, Input(range=_UNIT)) | dict.fromkeys(moving, Input(interpolation="linear", range=_UNIT))
    model = Description(states=states, inputs=given, sensors={"y": Sensor(noise=1.0)})
    return model.bound(Setup(tuple(given))), roles


def _linear(over: list[str]) -> tuple[Term, ...]:
    if not over:
        return ()
    lengths, domain = dict.fromkeys(over, 1.0), dict.fromkeys(over, _UNIT)
    return (Term(over=tuple(over), kernel="linear", offset=False, sd=1.0, lengthscales=lengths, domain=domain),)
