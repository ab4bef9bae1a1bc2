"""Every algorithm's step against TD(λ)'s, or Sarsa(λ)'s, on one stream; then each kind of features."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import tdlambda as td
from benchmarks.timing import Row, race

STEPS, SIZE, ACTIVE = 50_000, 10_000, 16
rng = np.random.default_rng(0)
INDICES = rng.integers(SIZE // ACTIVE, size=(STEPS + 1, ACTIVE)) + np.arange(ACTIVE) * (SIZE // ACTIVE)
REWARDS, ACTIONS, ENDS = rng.normal(size=STEPS), rng.integers(3, size=STEPS + 1), np.arange(STEPS) % 500 == 499
RHO = rng.choice([0.0, 1.0, 1.25], STEPS, p=[0.1, 0.5, 0.4])
PAIRS = [(0, 1), (2, 3), (4, 5), (6, 7)]

# A step of these costs more than O(active features), by their definition.
BEYOND_ACTIVE = {
    td.OfflineLambdaReturn: "O(the return's length)",
    td.OnlineLambdaReturn: "O(episode)",
    td.LSTD: "O(features²); 100 features here",
    td.SwiftTD: "O(live traces)",
}


def run(algorithm: td.Algorithm, features: Any, obs: np.ndarray) -> None:
    n, traits = len(obs) - 1, algorithm.traits
    gamma = 1.0 if algorithm.label().startswith("differential") else 0.99
    if traits.family == "prediction":
        predictor = td.Predictor(algorithm, features, gamma=gamma)
        predictor.update_many(obs[:-1], REWARDS[:n], obs[1:], terminated=ENDS[:n], rho=RHO[:n] if traits.rho else 1)
    else:
        agent = td.Agent(algorithm, features, n_actions=3, gamma=gamma)
        agent.update_many(obs[:-1], ACTIONS[:n], REWARDS[:n], obs[1:], ACTIONS[1 : n + 1], terminated=ENDS[:n])


def measure() -> Iterator[Row]:
    baseline = functools.partial(run, td.TD(), td.Indices(SIZE), INDICES)
    for kind in dict.fromkeys(td.ALGORITHMS.values()):
        note = BEYOND_ACTIVE.get(kind) or ("O(live traces)" if issubclass(kind, td.StreamTD) else None)
        size, obs = 100 if kind is td.LSTD else SIZE, INDICES[:2001] if note else INDICES
        ours, reference = race(functools.partial(run, kind(), td.Indices(size), obs % size), baseline, seconds=0.15)
        case = kind.label() + (f", {note}" if note else "")
        yield Row(case, ours / (len(obs) - 1), reference / STEPS, "TD(λ)", target=None if note else 3)

    states, points = INDICES[:, :1] % 100, rng.random((STEPS + 1, 8))
    for name, features, obs in (
        ("OneHot", td.OneHot(100), states),
        ("Aggregation", td.Aggregation(100, 10), states),
        ("Table, 20 features", td.Table(rng.random((100, 20))), states),
        ("Tiles, 2 dimensions, 16 tilings", td.Tiles([(0, 1)] * 2, tilings=16), points[:, :2].copy()),
        ("Tiles, 8 dimensions, 16 tilings, hashed", td.Tiles([(0, 1)] * 8, tilings=16), points),
        ("Fourier, 256 features", td.Fourier([(0, 1)] * 4), points[:, :4].copy()),
        ("RBF, 256 features", td.RBF([(0, 1)] * 4, centres=4), points[:, :4].copy()),
        ("Tiles, 4 groups of 2 dimensions, 4 tilings", td.Tiles([(0, 1)] * 8, tilings=4, groups=PAIRS), points),
        ("hashed Tiles + Vector + Bias", td.Tiles([(0, 1)] * 8, tilings=16) + td.Vector(8) + td.Bias(), points),
    ):
        times = race(functools.partial(run, td.TD(), features, obs), baseline, seconds=0.15)
        yield Row(f"TD(λ) on {name}", *np.divide(times, STEPS), "TD(λ) on 16 given indices")
