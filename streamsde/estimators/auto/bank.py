"""Which members there are, and at which time scales."""

from functools import cache, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from streamsde.arrays import IntMatrix, Vector
from streamsde.estimators.auto.analog import Analog
from streamsde.estimators.auto.history import COSINE, INPUTS, LEADS, SINE, VALUE, History
from streamsde.estimators.auto.ladder import Ladder
from streamsde.estimators.auto.mixture import Mixture
from streamsde.estimators.auto.regressor import CONSTANT, LEVEL, Design, Regressor
from streamsde.estimators.auto.scale import PLAIN_MEMBERS, Scale
from streamsde.estimators.gp.self_tuning import SelfTuningFilter

Terms = dict[tuple[int, int, int], float]  # each term, with the prior sd of its weight

_MODELLED_INPUTS = 3


class Embedding(NamedTuple):
    """A regressor's recipe."""

    lags: int  # of the value's changes
    input_lags: int = 0  # shared out among the inputs
    far_lags: tuple[int, ...] = ()  # the ends of longer and longer stretches
    day: bool = False
    core: tuple[int, int] = (1, 1)  # the lags of value and inputs that the nonlinear features see
    core_levels: bool = False  # they see levels, not changes
    degree: int = 1
    units: int = 0  # random sigmoids
    sharpness: float = 1.0  # of those
    direct: bool = False  # learn each lead, instead of iterating the first
    column: int = VALUE
    memory: float = 2000  # this and the rest are as in `Design`
    selectivity: float = 0.3
    evenness: int = 1
    patience: int = 16


class Likeness(NamedTuple):
    """An analog's recipe."""

    lags: int
    spacing: int  # steps between the lags
    fading: float  # of each lag's importance, from the one before
    relative: bool
    nugget: float
    neighbours: int = 24


class Drift(NamedTuple):
    """A GP-drift filter's recipe."""

    order: int
    size: int
    memory: float = 2000


Recipes = dict[str, Embedding | Likeness | Drift]

FASTEST: Recipes = {
    "short linear": Embedding(3, 2, memory=300, selectivity=0, patience=2),
    "long linear": Embedding(
        32, 24, day=True, far_lags=(32, 40, 48, 60, 72, 96, 120), memory=3000, selectivity=0, evenness=0
    ),
    "sparse linear": Embedding(44, 28, day=True, memory=3000, evenness=2),
    "direct linear": Embedding(16, 12, far_lags=(16, 24, 32, 48, 64), day=True, direct=True, evenness=0),
    "own past": Embedding(8, far_lags=(8, 16, 32, 64), memory=500),
    "recent quadratic": Embedding(6, 4, core=(2, 1), degree=2, memory=100, patience=2),
    "cubic": Embedding(16, 12, core=(3, 1), core_levels=True, degree=3, memory=700, selectivity=0),
    "small network": Embedding(8, 6, core=(4, 2), units=24, sharpness=0.5, selectivity=0),
    "large network": Embedding(12, 8, core=(8, 3), core_levels=True, units=40, sharpness=0.7, selectivity=0),
    "direct network": Embedding(8, 6, core=(4, 2), units=40, direct=True, selectivity=0, evenness=0),
    "similar states": Likeness(8, 1, 0.8, False, 0.003),
    "similar shapes": Likeness(12, 3, 0.9, True, 0.03),
    "GP drift, order 1": Drift(1, 6),
    "GP drift, order 2": Drift(2, 6),
    "GP drift, order 3": Drift(3, 0),
}
SLOWER: Recipes = {
    "short linear": Embedding(2, 2, memory=300, selectivity=0, patience=2),
    "long linear": Embedding(16, 6, day=True, far_lags=(16, 24, 32, 48), memory=500),
    "direct network": Embedding(
        4, 2, day=True, core=(2, 1), units=8, direct=True, memory=500, selectivity=0, evenness=0
    ),
    "similar states": Likeness(8, 2, 0.85, False, 0.03, 12),
    "GP drift, order 2": Drift(2, 0),
}
SLOWEST = {name: SLOWER[name] for name in ("short linear", "long linear", "similar states")}


def assemble(inputs: int) -> Mixture:
    return Mixture(partial(_ladder, inputs), [*PLAIN_MEMBERS, *FASTEST], inputs)


def _ladder(inputs: int) -> Ladder:
    slower = [_scale(SLOWER, inputs, 320, 6, stacks=False) for _ in range(3)]
    slowest = [_scale(SLOWEST, inputs, 192, 6, stacks=False) for _ in range(3)]
    return Ladder([_scale(FASTEST, inputs, 2048, 24, stacks=True), *slower, *slowest], inputs)


def _scale(recipes: Recipes, inputs: int, length: int, input_order: int, stacks: bool) -> Scale:
    regressors = [Regressor(_design(r, inputs)) for r in recipes.values() if isinstance(r, Embedding)]
    analogs = [
        Analog(*_axes(r, inputs), r.relative, r.nugget, r.neighbours, length)
        for r in recipes.values()
        if isinstance(r, Likeness)
    ]
    input_models = [
        Regressor(_design(Embedding(input_order, column=INPUTS + i, evenness=0), 0))
        for i in range(min(inputs, _MODELLED_INPUTS))
    ]
    filters = [SelfTuningFilter(inputs, *r) for r in recipes.values() if isinstance(r, Drift)]
    return Scale(History(length, inputs), regressors, analogs, filters, input_models, stacks)


@cache
def _axes(recipe: Likeness, inputs: int) -> tuple[IntMatrix, Vector]:
    axes = {(VALUE, (j + recipe.relative) * recipe.spacing): recipe.fading**j for j in range(recipe.lags)}
    for j in range(max(4 // max(inputs, 1), 1)):
        axes |= {(INPUTS + i, 2 * j * recipe.spacing): 0.5 * recipe.fading**j for i in range(inputs)}
    return np.array(list(axes)), np.array(list(axes.values()))


@cache
def _design(recipe: Embedding, inputs: int) -> Design:
    core = _core_terms(recipe, inputs)
    terms = core | _linear_terms(recipe, inputs)
    pairs = list(combinations_with_replacement(range(len(core)), 2)) if recipe.degree > 1 else []
    triples = combinations_with_replacement(range(min(len(core), 3)), 3) if recipe.degree > 2 else ()
    products = pairs + [(len(terms) + pairs.index((i, j)), k) for i, j, k in triples]
    random = np.random.RandomState(recipe.units)  # the legacy generator's numbers never change
    hidden = recipe.sharpness * random.standard_normal((len(core) + 1 if recipe.units else 1, recipe.units))
    hidden[:-1] /= np.sqrt(len(core))
    prior = np.array([*terms.values(), *[0.2] * len(products), *[0.1] * recipe.units]) ** 2
    return Design(
        np.array(list(terms)), np.array(products, int).reshape(-1, 2), hidden, prior, recipe.column,
        LEADS if recipe.direct else 1, recipe.memory, recipe.selectivity, recipe.evenness, recipe.patience,
    )  # fmt: skip


def _core_terms(recipe: Embedding, inputs: int) -> Terms:
    own, (lags, input_lags) = recipe.column, recipe.core
    if recipe.degree == 1 and not recipe.units:
        return {}
    terms = {(own, 0, LEVEL): 0.5}
    for j in range(1, lags):
        terms |= {(own, j, LEVEL): 0.1} if recipe.core_levels else {(own, j - 1, j): 1.0}
    return terms | dict.fromkeys([(INPUTS + i, j, LEVEL) for j in range(input_lags) for i in range(inputs)][:3], 0.5)


def _linear_terms(recipe: Embedding, inputs: int) -> Terms:
    own, columns = recipe.column, range(INPUTS, INPUTS + inputs * (recipe.input_lags > 0))
    newest = 0 if recipe.direct else -1
    input_lags = min(recipe.input_lags, max(2 * recipe.input_lags // (inputs + 1), 2))
    terms = {(own, 0, 1): 1.0, (own, 0, LEVEL): 0.5, (own, 0, CONSTANT): 0.3}
    terms |= {(column, 0, LEVEL): 0.5 for column in columns}
    for j in range(max(recipe.lags, input_lags)):
        if j < recipe.lags:
            terms[own, j, j + 1] = (1 + j) ** -0.5
        if j < input_lags:
            terms |= {(column, newest + j, newest + j + 1): (1 + j) ** -0.5 for column in columns}
        if j == 1 and recipe.day:
            terms |= {(SINE, 0, LEVEL): 0.3, (COSINE, 0, LEVEL): 0.3}
    return terms | {(own, a, b): 0.3 * a**-0.5 for a, b in zip(recipe.far_lags, recipe.far_lags[1:], strict=False)}
