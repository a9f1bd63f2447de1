"""Trains the network of `auto`'s seasonal member on simulated signals alone, and writes its weights into the package.

pip install torch==2.13.0
python training/seasonal.py

It takes about ten minutes on one core, and 3 GB of memory. Run it after any change to the features. It is seeded, but
another processor or release of torch rounds differently, and so gives other weights of about the same skill.
"""

import argparse
import itertools

import numpy as np
import torch
from signals import DAY, HOUR, Simulator

from streamsde.compiled import kernel
from streamsde.estimators.auto.seasonal.clock_grid import CELL, LONGEST_LEAD
from streamsde.estimators.auto.seasonal.features import CANDIDATES, FEATURES, TRENDS, Features
from streamsde.estimators.auto.seasonal.model import SeasonalModel
from streamsde.estimators.auto.seasonal.network import OUTPUTS, TREND_LIMIT, WEIGHTS, WIDEST
from streamsde.estimators.auto.seasonal.sampler import Sampler

HIDDEN = (96, 64)  # a network three times the size does no better on recorded streams
HORIZONS, MOMENTS = 8, 12  # for each signal; a group is one horizon's moments
GROUPS = 128  # in a batch
JITTER = 0.1  # noise on the standardised inputs, which keeps the network from leaning on the simulator's details
TREND_GAIN = 0.1  # slows the learning of the trends' gains, whose gradients are large


@kernel
def collect(sampler, model, features, times, values, rows, targets, inputs, terms, scales, changes):
    """Replay a signal, and describe the forecast from each of the rising `rows` to its target."""
    grid, asked = model.grid, 0
    for row in range(rows[-1] + 1):
        if sampler.add(times[row], values[row]) and model.record(sampler, True):
            model.study(True)
        while asked < len(rows) and rows[asked] == row:
            features.look_back(grid)
            scale = features.describe(grid, model.variograms, grid.position(times[targets[asked]]) - grid.now)
            scales[asked], changes[asked] = scale, (values[targets[asked]] - grid.latest) / scale
            for i in range(FEATURES):
                inputs[asked, i] = features.inputs[i]
            for i in range(CANDIDATES + TRENDS):
                terms[asked, i] = min(max(features.values[i] / scale, -1e4), 1e4)
            asked += 1


def draw_horizon(simulator):
    """Mostly up to a few days, and often whole days."""
    choices = [
        simulator.between(600, 4 * DAY),
        simulator.between(6 * HOUR, 3 * DAY),
        simulator.random.integers(1, 4) * DAY,
        simulator.between(DAY, LONGEST_LEAD * CELL),
    ]
    horizon = simulator.random.choice(choices, p=[0.75, 0.08, 0.1, 0.07])
    return max(round(horizon / simulator.interval), 1) * simulator.interval


def examples(seed, features):
    """By group and moment: the inputs; the candidates and trends, and the true change, in scales; and the scale."""
    simulator = Simulator(seed)
    times, values = simulator.draw()
    pairs = []
    for _ in range(HORIZONS if len(times) > 2 * MOMENTS else 0):
        due = times + draw_horizon(simulator)
        targets = np.searchsorted(times, due - 2).clip(max=len(times) - 1)
        usable = np.flatnonzero((abs(times[targets] - due) < 3) & (times > max(times[0] + DAY, times[2])))
        if len(usable) > MOMENTS:
            pairs += [(row, targets[row]) for row in simulator.random.choice(usable, MOMENTS)]
    if not pairs:
        return None
    rows, targets = np.array(pairs).T
    order, count = np.argsort(rows, kind="stable"), len(rows)
    tables = np.zeros((count, FEATURES)), np.zeros((count, CANDIDATES + TRENDS)), np.zeros(count), np.zeros(count)
    collect(Sampler(), SeasonalModel(None), features, times, values, rows[order], targets[order], *tables)
    inputs, terms, scales, changes = (t[np.argsort(order)].reshape(-1, MOMENTS, *t.shape[1:]) for t in tables)
    kept = (scales > 1e-6).all(axis=1)
    scales = scales[kept] / scales[kept].mean(axis=1, keepdims=True)
    return inputs[kept].astype("f2"), terms[kept].astype("f2"), changes[kept].astype("f4"), scales.astype("f4")


class Network(torch.nn.Module):
    """The twin of `seasonal/network.py`, with gradients."""

    def __init__(self, inputs):
        super().__init__()
        self.centre, self.spread = inputs.mean(0), inputs.std(0) + 0.05
        sizes = itertools.pairwise((FEATURES, *HIDDEN))
        self.hidden = torch.nn.ModuleList(torch.nn.Linear(*size) for size in sizes)
        self.last = torch.nn.Linear(HIDDEN[-1], OUTPUTS)
        self.last.weight.data *= 0.1
        self.last.bias.data = torch.cat([torch.zeros(OUTPUTS - 2), torch.ones(2)])

    def forward(self, inputs, terms):
        units = (inputs - self.centre) / self.spread
        units = units + JITTER * torch.randn(len(units), 1, FEATURES)
        for layer in self.hidden:
            units = layer(units).relu()
        logits, gains, sides = self.last(units).split([CANDIDATES, TRENDS, 2], -1)
        candidates, trends = terms.split([CANDIDATES, TRENDS], -1)
        median = (logits.softmax(-1) * candidates).sum(-1)
        median = median + TREND_GAIN * (gains * trends / (1 + trends.abs() / TREND_LIMIT)).sum(-1)
        below, above = sides.clamp(max=WIDEST).exp().unbind(-1)
        return median, median - below, median + above

    def arrays(self):
        """Each layer's weights and biases, with the standardisation and the trends' gain folded in."""
        layers = [torch.cat([layer.weight.T, layer.bias[None]]).detach() for layer in (*self.hidden, self.last)]
        layers[0][:-1] /= self.spread[:, None]
        layers[0][-1] -= self.centre @ layers[0][:-1]
        layers[-1][:, CANDIDATES:-2] *= TREND_GAIN
        return [layer.numpy().astype("f2") for layer in layers]


def loss(network, inputs, terms, changes, scales):
    """The quantile loss, relative to each group's mean band, so that easy and hard signals count alike."""
    median, lo, hi = network(inputs.float(), terms.float())
    interval_score = hi - lo + 40 * ((lo - changes).relu() + (changes - hi).relu())
    losses = (scales * ((median - changes).abs() + interval_score / 8)).mean(1)
    return (losses / ((scales * (hi - lo)).mean(1).detach() / 4 + 0.1)).mean()


def train(tables, steps):
    network = Network(tables[0][:10_000].float().flatten(0, 1))
    matrices = [layer.weight for layer in network.hidden]
    others = [*(layer.bias for layer in network.hidden), *network.last.parameters()]
    optimisers = [torch.optim.Muon(matrices, lr=0.01, weight_decay=0.03), torch.optim.AdamW(others, lr=0.004)]
    rates = [torch.optim.lr_scheduler.LambdaLR(o, lambda n: min((n + 1) / 50, 1 - n / steps)) for o in optimisers]
    for _ in range(steps):
        batch = torch.randint(len(tables[0]), (GROUPS,))
        network.zero_grad()
        loss(network, *(table[batch] for table in tables)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for part in (*optimisers, *rates):
            part.step()
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--signals", type=int, default=25_000)
    parser.add_argument("--steps", type=int, default=16_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    features = Features()
    drawn = filter(None, (examples(seed, features) for seed in range(arguments.signals)))
    tables = [torch.from_numpy(np.concatenate(parts)) for parts in zip(*drawn, strict=True)]
    np.savez(WEIGHTS, *train(tables, arguments.steps).arrays())
