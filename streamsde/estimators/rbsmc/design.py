"""Chooses the embedding (section 5.1.1 of the paper) and the prior from a stream's history.

With the hidden layer fixed the model is Bayesian linear regression, so a design's evidence has a closed form.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from streamsde.arrays import Cube, IntMatrix, IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.blas import one_blas_thread
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine
from streamsde.estimators.core.embedding import LARGEST, LEVEL, Embedding
from streamsde.estimators.core.regression import Regression
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.extent import Extent
from streamsde.estimators.rbsmc.perceptron import squash
from streamsde.estimators.rbsmc.priors import Prior, adaptive_prior, published_prior
from streamsde.estimators.rbsmc.rejuvenation import gibbs_sweep

_ORDERS = (1, 2, 3, 4, 6, 8, 12, 16)
_CHOICES: dict[str, Sequence[Any]] = {
    "order": _ORDERS,
    "input_order": (0, *_ORDERS),
    "lag": (1, 2, 4),
    "gain": (0.25, 0.5, 1.0, 2.0, 4.0),
    "fade": (1.0, 0.75, 0.5),
    "on_changes": (False, True),
    "on_inputs": (False, True),
}
_DEPARTURE_COST = 2.0  # log evidence that each departure from the plain shape must earn
_FURTHEST = 32  # steps back that are tried unasked
_DEPTH_QUANTILE = 0.35  # the share of targets that a long embedding may lose to gaps
_INPUT_TAPS = 48  # the most past values of all inputs together
_PAPER_ORDER = 4
_BIAS_SD = 0.7  # of a hidden unit, in the sd of its input or 1 if that is more
_LINEAR_DOUBT = 3.0  # times the linear model's noise variance: how far from it the truth may lie
_SPARE_UNITS = 128  # fresh from the prior, that a layer's units may be exchanged for in a sweep
# Prior variances over the noise's: of the hidden units' output weights, and of the skip connection's.
_RATIOS = np.array(list(product(10.0 ** np.arange(-4, 8), (0.1, 10, 1e4))))


class Architecture(NamedTuple):
    """What is fixed beforehand. An `order` or `lag` of None is chosen from the data."""

    variant: str
    particles: int
    hidden: int
    order: int | None = None
    lag: int | None = None
    islands: int = 0  # in `adaptive`, that each get a rejuvenated input layer; with none, all share a random one


class Shape(NamedTuple):
    """What a design chooses."""

    order: int = 1  # τ
    lag: int = 1
    input_order: int = 1  # past values of each input, beside its present one
    gain: float = 0.5  # the sd of a hidden unit's input: the higher, the more nonlinear
    fade: float = 1.0  # the weight that the hidden units give each older value, relative to the last
    on_changes: bool = False  # whether the hidden units see successive changes, rather than levels
    on_inputs: bool = True  # whether they see the inputs

    def lags(self, row: int) -> list[int]:
        past = [1 + k * self.lag for k in range(self.order if row == VALUE else self.input_order)]
        return past if row == VALUE else [0, *past]


class Output(Struct):
    """The perceptron's output is the next value, less the last or less a centre, in `unit`s."""

    is_change: bool
    centre: float
    unit: float  # zero while nothing has changed

    @kernel
    def to_value(self, output: float, last: float) -> float:
        return (last if self.is_change else self.centre) + self.unit * output

    @kernel
    def at(self, line: DelayLine, place: int) -> float:
        """What the perceptron should have given for a step."""
        output = (line.series[VALUE, place] - self.to_value(0.0, line.series[VALUE, place - 1])) / self.unit
        return float(min(max(output, -LARGEST), LARGEST))

    @kernel
    def tabulate(self, embedding: Embedding, line: DelayLine, places: IntVector, table: Matrix) -> None:
        """A row for each place: its point, then its output."""
        for n in range(len(places)):
            embedding.embed(line, places[n], table[n])
            table[n, -1] = self.at(line, places[n]) if self.unit > 0 else 0.0


class Design(NamedTuple):
    shape: Shape
    embedding: Embedding
    output: Output
    extent: Extent
    prior: Prior


class _Fit(NamedTuple):
    log_evidence: float
    variances: Vector  # the prior's
    noise_variance: float
    weights: Vector


def blank_design(architecture: Architecture, taps: IntMatrix, rows: int) -> Design:
    """One that has seen nothing, with arrays of the sizes that the taps call for."""
    width = 1 + len(taps)
    prior = published_prior(width, architecture.hidden, skips=width if architecture.variant == "adaptive" else 1)
    return Design(Shape(), Embedding(taps, rows), Output(), Extent(rows, width), prior)


@one_blas_thread()
def design(
    architecture: Architecture,
    line: DelayLine,
    across_gaps: bool,
    start: Shape,
    draws: Draws,
) -> Design:
    """Improve the shape `start`, on a line with at least one target.

    If `across_gaps`, a step is learned even though its lags reach steps that were filled in.
    """
    targets = line.weights[: line.now + 1] > 0
    inputs = range(FIRST_INPUT, len(line.series))
    rows = [VALUE] + [row for row in inputs if _informative(line.series[row, : line.now + 1][targets])]
    if architecture.variant == "adaptive":
        return _adaptive(architecture, line, _depths(line, rows, across_gaps), rows, start, draws)
    order = architecture.order or _PAPER_ORDER
    shape = Shape(order, architecture.lag or 1, order)
    embedding = _standardised([(row, lag, LEVEL) for row in rows for lag in shape.lags(row)], line)
    output = Output(centre=embedding.centres[VALUE], unit=line.scale(VALUE, 0, embedding.centres[VALUE]))
    extent = Extent(len(line.series), 1 + len(embedding.taps))
    extent.measure(line)
    return Design(shape, embedding, output, extent, published_prior(len(extent.linear), architecture.hidden))


@one_blas_thread()
def design_among(
    architecture: Architecture, shapes: Sequence[Shape], line: DelayLine, rows: list[int], draws: Draws
) -> Design:
    """The best of a few shapes with the same lags. It is quick, and its arrays always have the same sizes."""
    embedding, hidden = _standardised(level_and_changes(shapes[0], rows), line), architecture.hidden
    output = Output(is_change=True, unit=line.scale(VALUE, 1, 0.0))
    places = np.flatnonzero(_depths(line, [VALUE], across_gaps=True) >= embedding.taps[:, 1:].max())
    table, normals = np.zeros((len(places), len(embedding.taps) + 2)), draws.normal(1 + len(embedding.taps), hidden)
    output.tabulate(embedding, line, places, table)
    layers = {shape: _layer(shape, embedding, normals) for shape in shapes}
    fits = {shape: _best_fit(_with_units(table, layer), hidden) for shape, layer in layers.items()}
    best = max(shapes, key=lambda shape: fits[shape].log_evidence)
    return _completed(architecture, best, embedding, output, line, table, layers[best], fits[best], draws)


def _informative(values: Vector) -> bool:
    """An input is left out while it has never moved, or has mostly been unknown."""
    known = values[np.isfinite(values)]
    return len(known) > len(values) / 4 and bool(np.ptp(known) > 0)


def _depths(line: DelayLine, rows: list[int], across_gaps: bool) -> IntVector:
    """How far back the lags of each step may reach; zero for one that is no target."""
    held = slice(line.now + 1)
    places, targets = np.arange(line.now + 1), line.weights[held] > 0
    known = np.isfinite(line.series[rows, held]).all(axis=0)
    sound = known & np.roll(known, 1) & (line.ages[held] > 0 if across_gaps else targets)
    depths: IntVector = np.where(targets, places - np.maximum.accumulate(np.where(sound, 0, places)), 0)
    return depths


def _standardised(taps: list[tuple[int, ...]], line: DelayLine) -> Embedding:
    embedding = Embedding(np.array(taps, np.int64), len(line.series))
    embedding.standardise(line)
    return embedding


def _adaptive(
    architecture: Architecture,
    line: DelayLine,
    depths: IntVector,
    rows: list[int],
    start: Shape,
    draws: Draws,
) -> Design:
    """Improve the last shape, one choice at a time. All are judged on the same steps, so none looks back past them."""
    order, lag, hidden = architecture.order, architecture.lag, architecture.hidden
    least = Shape(order=order or 1, lag=lag or 1)
    usual_depth = int(np.quantile(depths[depths > 0], _DEPTH_QUANTILE)) if depths.any() else 0
    furthest = max(min(usual_depth, _FURTHEST), least.lags(VALUE)[-1])
    places = np.flatnonzero(depths >= furthest)
    normals = draws.normal(1 + len(rows) * (1 + max(order or 0, *_ORDERS)), hidden)

    def fits(shape: Shape) -> bool:
        narrow = shape.input_order * len(rows[1:]) <= _INPUT_TAPS
        return narrow and all(shape.lags(row)[-1] <= furthest for row in rows)

    def table_of(embedding: Embedding) -> Matrix:
        table = np.zeros((len(places), len(embedding.taps) + 2))
        output.tabulate(embedding, line, places, table)
        return table

    @cache
    def tried(shape: Shape) -> tuple[_Fit, Embedding, Matrix]:
        embedding = _standardised(level_and_changes(shape, rows), line)
        table, layer = table_of(embedding), _layer(shape, embedding, normals)
        return _best_fit(_with_units(table, layer), hidden), embedding, layer

    def plain(shape: Shape) -> Shape:
        """Choices that make no difference yet are best left where they will notice a pattern."""
        return least._replace(order=shape.order, input_order=shape.input_order)

    def merit(shape: Shape) -> float:
        departures = sum(a != b for a, b in zip(shape, plain(shape), strict=True))
        return tried(shape)[0].log_evidence - _DEPARTURE_COST * departures

    output = Output(is_change=True, unit=line.scale(VALUE, 1, 0.0))
    settled = {"order": order, "lag": lag, "input_order": len(rows) == 1, "on_inputs": len(rows) == 1}
    best = start._replace(order=order or start.order, lag=lag or start.lag)
    best = max(best, plain(best), key=merit) if fits(best) else least
    for name, values in _CHOICES.items():
        if not settled.get(name):
            best = max([best, *filter(fits, (best._replace(**{name: value}) for value in values))], key=merit)

    fit, embedding, layer = tried(best)
    return _completed(architecture, best, embedding, output, line, table_of(embedding), layer, fit, draws)


def _completed(
    architecture: Architecture,
    shape: Shape,
    embedding: Embedding,
    output: Output,
    line: DelayLine,
    table: Matrix,
    layer: Matrix,
    fit: _Fit,
    draws: Draws,
) -> Design:
    """The design for a chosen shape, whose random `layer` gave this `fit` to the table."""
    hidden, layers = architecture.hidden, layer[None]
    if architecture.islands and len(table) > hidden:
        layers = _rejuvenated_layers(architecture, shape, embedding, table, fit, draws)
        fit = _best_fit(_with_units(table, layers[0]), hidden)
    extent, linear = Extent(len(line.series), len(layer)), _best_fit(table, 0)
    extent.measure(line)
    extent.linear, extent.linear_variance = linear.weights, _LINEAR_DOUBT * linear.noise_variance
    prior = adaptive_prior(layers, fit.variances, fit.noise_variance, fit.weights)
    return Design(shape, embedding, output, extent, prior)


def _rejuvenated_layers(
    architecture: Architecture, shape: Shape, embedding: Embedding, table: Matrix, fit: _Fit, draws: Draws
) -> Cube:
    """An input layer for each island: a draw from the prior, moved toward the posterior given the table."""
    hidden, candidates = architecture.hidden, architecture.hidden + _SPARE_UNITS
    penalties = fit.noise_variance / np.append(np.full(candidates, fit.variances[0]), fit.variances[hidden:])
    layers = []
    for _ in range(architecture.islands):
        units = _layer(shape, embedding, draws.normal(1 + len(embedding.taps), candidates))
        layers.append(units[:, gibbs_sweep(_with_units(table, units), penalties, np.arange(hidden), candidates, draws)])
    return np.array(layers)


def _with_units(table: Matrix, layer: Matrix) -> Matrix:
    """The table, after a column for each hidden unit's output."""
    units = table[:, :-1] @ layer
    squash(units.reshape(-1), units.size)
    return np.hstack([units, table])


def level_and_changes(shape: Shape, rows: list[int]) -> list[tuple[int, ...]]:
    """Taps for each row's latest level and its successive changes, which a smooth signal keeps apart."""
    return [(row, *lags) for row in rows for lags in [(shape.lags(row)[0], LEVEL), *pairwise(shape.lags(row))]]


def _layer(shape: Shape, embedding: Embedding, normals: Matrix) -> Matrix:
    """Random input weights. Those on levels are turned into the same function of the embedding's changes."""
    row, _, base = embedding.taps.T
    first = np.searchsorted(row, row)  # of the taps on each tap's row
    seen = ((row == VALUE) | shape.on_inputs) * shape.fade ** (np.arange(len(row)) - first)
    weights = normals[1 : 1 + len(row)] * (seen * shape.gain / np.linalg.norm(seen))[:, None]
    if not shape.on_changes:
        ratios = np.divide(embedding.gains[first], embedding.gains, out=np.zeros(len(row)), where=embedding.gains > 0)
        weights = np.triu(row[:, None] == row) @ weights * np.where(base == LEVEL, 1, -ratios)[:, None]
    return np.vstack([_BIAS_SD * max(shape.gain, 1) * normals[0], weights])


def _best_fit(table: Matrix, hidden: int) -> _Fit:
    """Regress the last column on the rest, under the prior with the most evidence."""
    count, size = len(table), table.shape[1] - 1
    least_noise = np.append(np.zeros(size), math.sqrt(1 / (1 + count) + 1e-8 * count))  # a row, so that it is never nil
    regression = Regression(size)
    regression.add_all(np.vstack([table, least_noise]))

    def log_evidence(penalties: Vector) -> float:
        regression.solve(penalties, 0.0)
        return regression.log_evidence

    penalties = max(
        1 / np.repeat(_RATIOS if hidden else _RATIOS[:3], [hidden, size - hidden], axis=1), key=log_evidence
    )
    best, noise_variance = log_evidence(penalties), regression.residual / regression.rows
    return _Fit(best, noise_variance / penalties, noise_variance, regression.weights[0])
