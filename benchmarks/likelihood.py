"""One log-likelihood with its gradient, over 4,096 samples of the paper's two models, beside dynamax.

The gradient is by each term's sd and lengthscales. streamsde takes one pass of the filter for each, and so also gets
the curvature; dynamax differentiates its filter in reverse. With the same Runge-Kutta step the two must agree. Euler's
step is cheaper and less exact, and the ratio is against the faster of the two.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import extended_kalman_filter
from gp_peers import CASES, PERIOD, dynamax_parameters
from msgspec.structs import replace

from streamsde.estimators.gp.basis import basis_functions
from streamsde.fit.hyperparameters import Space
from streamsde.fit.posterior import Posterior
from streamsde.record import Record

REPEATS = 5


def space_of(case):
    def unset(state):
        return replace(state, terms=tuple(replace(term, sd=None, lengthscales={}) for term in state.terms))

    requested = replace(case.model, states={name: unset(state) for name, state in case.model.states.items()})
    return Space(requested, case.model, 0.0)


def ours(case, times, values, inputs):
    runs, space = [Record(times, values[:, None], inputs[:, None], ("u",))], space_of(case)

    def evaluate(point):
        posterior = Posterior(space, runs, 0)
        return posterior.cost(point), posterior.gradient(point)

    return evaluate


def dynamax(case, method, values, inputs):
    medians, widths = np.array([(each.median, each.width) for each in space_of(case).free]).T
    readings, held = jnp.array(values)[:, None], jnp.roll(inputs, 1)[:, None]

    def cost(point):
        numbers, prior = iter(medians * jnp.exp(widths * point)), [case.prior[:2]]
        for term in (term for terms in case.terms for term in terms):
            sd, lengths, waves = next(numbers), jnp.array([next(numbers) for _ in term.over]), basis_functions(term)
            density = jnp.exp(-jnp.sum(((waves + 1) // 2 * 2 * np.pi / PERIOD * lengths) ** 2, axis=1) / 2)
            prior.append(sd**2 * density / density.sum() * 2.0 ** np.count_nonzero(waves, axis=1))
        parameters = dynamax_parameters(case, method, jnp.concatenate(prior))
        filtered = extended_kalman_filter(parameters, readings, held, output_fields=[])
        return point @ point / 2 - filtered.marginal_loglik

    compiled = jax.jit(jax.value_and_grad(cost))
    return lambda point: jax.block_until_ready(compiled(point))


def main():
    print("| States | Hyperparameters | Filter | CPU ms | Gradient differs by |")
    print("|---|---|---|---|---|")
    for size, case in CASES.items():
        times, values, inputs = case.record()
        runs = {"streamsde": ours(case, times, values, inputs)}
        runs |= {f"dynamax, {method}": dynamax(case, method, values, inputs) for method in ("Runge-Kutta", "Euler")}
        point = np.full(len(space_of(case).free), 0.1)
        costs, gradients = dict.fromkeys(runs, np.inf), {}
        for _ in range(REPEATS):  # in turn, so that all meet the same load; the best leaves out compilation
            for name, run in runs.items():
                start = time.process_time()
                gradients[name] = run(point)[1]
                costs[name] = min(costs[name], 1e3 * (time.process_time() - start))
        for name, cost in costs.items():
            difference = np.linalg.norm(gradients[name] - gradients["streamsde"]) / np.linalg.norm(gradients[name])
            print(f"| {size} | {len(point)} | {name} | {cost:.0f} | {difference:.1%} |")
            if "Euler" not in name and not difference < 0.1:
                raise SystemExit(f"{name} gives another gradient with {size} states")
        own = costs.pop("streamsde")
        print(f"| {size} | {len(point)} | **fastest peer / streamsde** | **{min(costs.values()) / own:.1f}** | |")


if __name__ == "__main__":
    main()
