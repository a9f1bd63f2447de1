"""The paper's two GP-drift models, as streamsde runs them and as a user of filterpy or dynamax would write them.

Both have two states, Fourier bases and Ornstein-Uhlenbeck weights. The peers filter the same augmented state densely.
"""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM
from filterpy.kalman import ExtendedKalmanFilter

from streamsde.estimators.contract import Setup
from streamsde.estimators.gp import GPDrift, Input, Sensor, State, Term
from streamsde.estimators.gp.assembly import assemble
from streamsde.estimators.gp.basis import basis_functions

jax.config.update("jax_enable_x64", True)

STEP, TIMESCALE, NOISE, DIFFUSION, PERIOD = 0.05, 500.0, 0.01, 1e-3, 10.0
NAMES = ("a", "b", "u")


def term(*over, size):
    return Term(
        over=over, basis="fourier", size=size, sd=1.0, time="ou", timescale=TIMESCALE,
        lengthscales=dict.fromkeys(over, 2.0), domain=dict.fromkeys(over, (0.0, PERIOD)),
    )  # fmt: skip


@dataclass
class Case:
    """a' = known[0]·(a, b) + terms[0], and likewise b'. The sensor reads a."""

    known: list[list[float]]
    terms: list[list[Term]]

    @cached_property
    def model(self):
        states = {
            name: State(known=f"{a} * a + {b} * b", terms=tuple(terms), diffusion=DIFFUSION, range=(-0.5, 0.5))
            for name, (a, b), terms in zip(NAMES, self.known, self.terms, strict=False)
        }
        model = GPDrift(states=states, inputs={"u": Input(range=(-1, 1))}, sensors={"y": Sensor(noise=NOISE)})
        return model.bound(Setup(("u",)))

    def ours(self):
        built = assemble(self.model)
        built.settling = 0
        return built

    @cached_property
    def prior(self):
        """The variances of the states and weights before any reading."""
        return np.diag(self.ours().belief.covariance).copy()

    @cached_property
    def waves(self):
        """Each basis function is Π cos(frequency·variable − phase) over (a, b, u), and feeds one row."""
        indices, rows = [], []
        for row, terms in enumerate(self.terms):
            for each in terms:
                for function in basis_functions(each):
                    indices.append([dict(zip(each.over, function, strict=True)).get(name, 0) for name in NAMES])
                    rows.append(np.eye(2)[row])
        k = np.array(indices)
        return (k + 1) // 2 * 2 * np.pi / PERIOD, np.where((k > 0) & (k % 2 == 0), np.pi / 2, 0.0), np.array(rows).T

    def noise(self, prior):
        """Q over one step; for the states, to first order in the known drift."""
        states = DIFFUSION * STEP * (np.eye(2) + STEP / 2 * (np.array(self.known) + np.array(self.known).T))
        return jnp.diag(prior * (1 - np.exp(-2 * STEP / TIMESCALE))).at[:2, :2].set(states)

    def record(self, count=4096):
        """Times, readings and inputs of a forced, softening oscillator."""
        rng = np.random.default_rng(0)
        inputs, (a, b), values = np.repeat(rng.uniform(-1, 1, count // 32), 32), (0.0, 0.0), []
        for u in inputs:
            values.append(a + NOISE * rng.normal())
            for _ in range(10):
                a, b = a + STEP / 10 * b, b + STEP / 10 * (0.5 * u - np.sin(a) - 0.7 * b)
        return STEP * np.arange(count), np.array(values), inputs


CASES = {
    32: Case([[0.0, 1.0], [0.0, 0.0]], [[], [term("a", "b", size=25), term("u", size=5)]]),
    52: Case([[0.0, 1.0], [0.0, -1.0]], [[term("a", "b", size=25)], [term("b", "u", size=25)]]),
}


def integrate(rate, start, method):
    k1 = rate(start)
    if method == "Euler":
        return start + STEP * k1
    k2 = rate(start + STEP / 2 * k1)
    k3 = rate(start + STEP / 2 * k2)
    return start + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + rate(start + STEP * k3))


def dynamax_parameters(case, method, prior=None):
    """The input given with a reading is the one held before it."""
    prior = jnp.asarray(case.prior if prior is None else prior)
    frequencies, phases, rows = case.waves

    def transition(state, u):
        def rate(x):
            basis = jnp.cos(frequencies * jnp.concatenate([x, u]) - phases).prod(axis=1)
            return jnp.array(case.known) @ x + rows @ (basis * state[2:])

        return jnp.concatenate([integrate(rate, state[:2], method), np.exp(-STEP / TIMESCALE) * state[2:]])

    return ParamsNLGSSM(
        jnp.zeros(len(prior)), jnp.diag(prior), transition, case.noise(prior),
        lambda state, u: state[:1], jnp.array([[NOISE**2]]),
    )  # fmt: skip


class Filterpy(ExtendedKalmanFilter):
    """With the Jacobian written by hand: the states are integrated together with their sensitivities."""

    def __init__(self, case, method):
        size = len(case.prior)
        super().__init__(size, 1)
        self.known, self.waves, self.method = np.array(case.known), case.waves, method
        self.x, self.P, self.Q, self.R = np.zeros(size), np.diag(case.prior), np.array(case.noise(case.prior)), NOISE**2
        self.F, self.row = np.exp(-STEP / TIMESCALE) * np.eye(size), np.eye(1, size)
        self.start = np.eye(2, size + 1, 1)

    def predict_x(self, u=0.0):
        (frequencies, phases, rows), weights = self.waves, self.x[2:]

        def rate(packed):
            angles = frequencies * (packed[0, 0], packed[1, 0], u) - phases
            factors = np.cos(angles)
            basis = rows * factors.prod(axis=1)
            slopes = self.known - (basis * weights) @ (frequencies * np.tan(angles))[:, :2]
            rates = slopes @ packed
            rates[:, 0] = self.known @ packed[:, 0] + basis @ weights
            rates[:, 3:] += basis
            return rates

        self.start[:, 0] = self.x[:2]
        packed = integrate(rate, self.start, self.method)
        self.x = np.concatenate([packed[:, 0], self.F[2, 2] * weights])
        self.F[:2] = packed[:, 1:]

    def read(self, value):
        self.update(value, lambda _: self.row, lambda state: state[:1])
