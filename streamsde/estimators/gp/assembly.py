"""From a model's settings to its filter."""

import math
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from streamsde.errors import UsageError
from streamsde.estimators.gp.basis import basis_functions, basis_variances
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.divergence import Recovery
from streamsde.estimators.gp.drift import Drift
from streamsde.estimators.gp.expressions import TIME, Tree, names_in, parse
from streamsde.estimators.gp.filter import Filter
from streamsde.estimators.gp.inputs import DEGREES, Inputs
from streamsde.estimators.gp.integrator import Integrator
from streamsde.estimators.gp.noise_tuning import NoiseTuner
from streamsde.estimators.gp.sensors import RESPONSES, SensorModel
from streamsde.estimators.gp.settings import MOST_WEIGHTS, Description, Range, Sensor, Term
from streamsde.estimators.gp.tape import TapeWriter
from streamsde.estimators.gp.temporal import Weights, modes

# With all weights at zero, a hidden state would move nothing, and so nothing would ever be learned of it. The weights
# of terms over such a state therefore start at random, with this share of their prior sd.
_RANDOM_START = 0.3


class Feature(NamedTuple):
    """A basis function, as the product of two formulas, with the prior of its weight."""

    name: str
    left: Tree
    right: Tree
    variance: float
    mean: float = 0.0


class Component(NamedTuple):
    """One entry of the augmented state ξ."""

    name: str
    row: int  # of the drift
    variance: float = 0.0
    starts_at_random: bool = False


def assemble(model: Description, seed: int = 0) -> Filter:
    """A new filter for a model that is bound to its stream and complete."""
    drift, weights, names = _drift(model, seed)
    n, size = len(model.states), len(names)
    usual = [sum(cast(Range, given.range)) / 2 for given in model.inputs.values()]
    inputs = Inputs([DEGREES[given.interpolation] for given in model.inputs.values()], usual)
    integrator = Integrator(drift, weights, inputs, np.array([state.diffusion for state in model.states.values()]))
    integrator.substeps = model.substeps
    low, high = np.array([state.range for state in model.states.values()], float).T
    built = Filter(
        belief=Belief(n, size),
        integrator=integrator,
        sensors=[sensor_model(sensor, model) for sensor in model.sensors.values()],
        tuner=NoiseTuner(n, []),
        recovery=Recovery(initial_mean=(low + high) / 2, initial_sd=high - low),
        settling=2 * n,
        names=names,
        _ahead=Belief(n, size),
    )
    built.belief.mean[:], built.belief.covariance[:] = weights.prior_mean, np.diag(weights.prior_variance)
    built.restart()
    return built


def weight_name(state: str, place: int, feature: str) -> str:
    """The name in a posterior of a term's weight, such as `level.terms[0].slope(pump)`."""
    return f"{state}.terms[{place}].{feature}"


def features(term: Term, names: tuple[str, ...]) -> list[Feature]:
    """A term's basis functions, each with the prior of its weight."""
    variance, axes = cast(float, term.sd) ** 2, {text: parse(text, names) for text in term.over}
    if term.kernel == "linear":
        return [Feature("offset", 1.0, 1.0, variance)] * term.offset + [
            Feature(
                f"slope({text})",
                ("subtract", axis, middle) if (middle := term.offset * sum(term.domain[text]) / 2) else axis,
                1.0,
                variance / term.lengthscales[text] ** 2,
                term.slopes.get(text, 0.0),
            )
            for text, axis in axes.items()
        ]
    functions, waves = basis_functions(term), []
    for (text, axis), count in zip(axes.items(), functions.max(axis=0).tolist(), strict=True):
        low, high = term.domain[text]
        waves.append(("wave", term.basis, ("multiply", ("subtract", axis, low), 1 / (high - low)), count))
    found = []
    for function, share in zip(functions.tolist(), basis_variances(term).tolist(), strict=True):
        factors: list[Tree] = [(*wave, k) for wave, k in zip(waves, function, strict=True) if k]
        *others, last = [1.0] * (2 - len(factors)) + factors
        product = reduce(lambda a, b: ("multiply", a, b), others)
        found.append(Feature(f"{term.basis}({','.join(map(str, function))})", product, last, variance * share))
    return found


def sensor_model(sensor: Sensor, model: Description) -> SensorModel:
    row = [sensor.row.get(name, 0.0) for name in model.states]
    built = SensorModel(row=row, response=RESPONSES[sensor.response], noise_variance=(sensor.noise or 0.0) ** 2)
    sizes = [max(map(abs, state.range or (0.0,))) for state in model.states.values()]
    built.floor = 1e-12 * float(np.abs(row) @ sizes)
    if sensor.limits:
        built.low, built.high = sensor.limits
    if freedom := sensor.degrees_of_freedom:
        from scipy.special import stdtrit  # slow to import, and seldom needed

        built.freedom, built.quantile = freedom, stdtrit(freedom, 0.975)
        built.normaliser = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    return built


def _drift(model: Description, seed: int) -> tuple[Drift, Weights, tuple[str, ...]]:
    """The drift, its weights' kernels over time, and the names of the components of ξ."""
    names, n = (*model.states, *model.inputs), len(model.states)
    writer, hidden = TapeWriter((*names, TIME)), _unanchored(model)
    components = [Component(name, row) for row, name in enumerate(model.states)]
    starts, table, known, groups, rates = [0], [], [], [], []
    for row, (name, state) in enumerate(model.states.items()):
        if formula := parse(str(state.known), names):
            table.append((writer.node(formula), writer.node(1.0), -1))
            known.append(1.0)
        for place, term in enumerate(state.terms):
            at_random = not term.slopes and any(names_in(parse(text, names)) & hidden for text in term.over)
            basis = features(term, names)
            for harmonic, mode in enumerate(modes(term)):
                first = len(components)
                for feature in basis:
                    table.append((writer.node(feature.left), writer.node(feature.right), len(components)))
                    known.append(0.0 if harmonic else feature.mean)
                    label = weight_name(name, place, feature.name) + (f".harmonic({harmonic})" if harmonic else "")
                    for suffix in ("", ".rate")[: mode.size]:
                        components.append(Component(label + suffix, row, mode.share * feature.variance, at_random))
                if len(components) - n > MOST_WEIGHTS:
                    raise UsageError(f"the model has over {MOST_WEIGHTS} weights; lower a term's size or harmonics")
                groups.append((first, len(components), mode.kind))
                rates.append((mode.decay, mode.frequency))
        starts.append(len(table))

    labels, rows, variances, random = zip(*components, strict=True)
    drift = Drift(
        tape=writer.tape(n),
        starts=starts,
        features=np.reshape(table, (-1, 3)),
        known=known,
        rows=rows,
        detail=[_detail(model, name) for name in model.states],
        timed=any(TIME in names_in(tree) for tree in _formulas(model)),
    )
    draws = np.random.default_rng(seed).normal(size=len(labels))
    weights = Weights(
        fastest_rate=np.max(rates, initial=0.0),
        prior_mean=_RANDOM_START * np.sqrt(variances) * np.array(random) * draws,
        prior_variance=variances,
        groups=np.reshape(groups, (-1, 3)),
        rates=np.reshape(rates, (-1, 2)),
        _factors=np.ones(len(labels)),
    )
    return drift, weights, labels


def _formulas(model: Description) -> list[Tree]:
    return [parse(text, (*model.states, *model.inputs)) for state in model.states.values() for text in state.formulas()]


def _unanchored(model: Description) -> set[str]:
    """The states that reach no sensor through what is known of the drift."""
    names = (*model.states, *model.inputs)
    anchored = {name for sensor in model.sensors.values() for name in sensor.row}
    for _ in model.states:
        for state in [state for name, state in model.states.items() if name in anchored]:
            for text in (str(state.known), *(text for term in state.terms for text in term.slopes)):
                anchored |= names_in(parse(text, names))
    return model.states.keys() - anchored


def _detail(model: Description, state: str) -> float:
    """One over the shortest distance along a state in which a term can bend."""
    details = [0.0]
    for _, term in model.terms():
        if term.kernel != "linear" and state in term.over:
            low, high = term.domain[state]
            waves = basis_functions(term)[:, term.over.index(state)].max()
            details.append(min(1 / term.lengthscales[state], waves / (high - low)) / 2)
    return max(details)
