"""What a call from Python costs: `train` on Gymnasium environments, and the user's own loop."""

import functools
import itertools
import tempfile
from collections.abc import Iterator

import gymnasium
import numpy as np

import tdlambda as td
from benchmarks.timing import Row, race

STEPS = 30_000


class Recording(gymnasium.Wrapper):
    def __init__(self, name: str) -> None:
        super().__init__(gymnasium.make(name))
        self.actions: list[int] = []
        self.first_seed: int | None = None

    def reset(self, *, seed: int | None = None, options: None = None) -> tuple[object, dict[str, object]]:
        self.first_seed = self.first_seed if seed is None else seed
        return super().reset(seed=seed)

    def step(self, action: int) -> tuple[object, ...]:
        self.actions.append(action)
        return super().step(action)


def added_to(name: str) -> Row:
    """Against the bare environment taking the very same steps."""
    td.train(td.TrueOnlineSarsa(), recording := Recording(name), steps=STEPS)
    env = gymnasium.make(name)

    def bare() -> None:
        env.reset(seed=recording.first_seed)
        for action in recording.actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    ours, alone = np.divide(race(lambda: td.train(td.TrueOnlineSarsa(), env, steps=STEPS), bare, seconds=1), STEPS)
    return Row(
        f"train on {name}: added to the environment's {alone * 1e6:.1f} µs", ours - alone, 5e-6, "the limit", target=1
    )


def own_loops() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    indices, points = list(rng.integers(1000, size=(STEPS + 1, 8))), list(rng.random((STEPS + 1, 2)))
    predictor = td.Predictor(td.TD(alpha=0.01), td.Indices(1000), gamma=0.9)
    agent = td.Agent(td.WatkinsQ(), td.Tiles([(0, 1)] * 2), n_actions=3, gamma=0.9)
    w, z = np.zeros((2, 1000))

    def plain() -> None:
        for x, x_next in itertools.pairwise(indices):
            z[:] *= 0.81
            z[x] += 1
            w[:] += 0.01 * (1.0 + 0.9 * w[x_next].sum() - w[x].sum()) * z

    def updates() -> None:
        for x, x_next in itertools.pairwise(indices):
            predictor.update(x, 1.0, x_next)

    def predictions() -> None:
        for x in indices:
            predictor.predict(x)

    def acts() -> None:
        for obs, next_obs in itertools.pairwise(points):
            agent.update(obs, agent.act(obs), 1.0, next_obs)

    *ours, reference = np.divide(race(updates, predictions, acts, plain), STEPS)
    for case, seconds in zip(
        ("Predictor.update", "Predictor.predict", "Agent.act and update, tiles"), ours, strict=True
    ):
        yield Row(
            case, seconds, reference, "a NumPy TD(λ) step on 1,000 weights", target=0.5 if "Pred" in case else None
        )


def with_masks() -> Row:
    rng = np.random.default_rng(0)
    points, masks = list(rng.random((STEPS + 1, 2))), list((rng.random((STEPS + 1, 6)) < 0.5) | (np.arange(6) == 0))
    plain, masked = (td.Agent(td.WatkinsQ(), td.Tiles([(0, 1)] * 2), n_actions=6, gamma=0.9) for _ in range(2))

    def without() -> None:
        for obs, next_obs in itertools.pairwise(points):
            plain.update(obs, plain.act(obs), 1.0, next_obs)

    def under_masks() -> None:
        for (obs, mask), (next_obs, next_mask) in itertools.pairwise(zip(points, masks, strict=True)):
            masked.update(obs, masked.act(obs, mask=mask), 1.0, next_obs, next_mask=next_mask)
        masked.end_episode()

    return Row("Agent.act and update, with masks", *np.divide(race(under_masks, without), STEPS), "without masks")


def watched() -> Iterator[Row]:
    train = functools.partial(td.train, td.TrueOnlineSarsa(), "CartPole-v1", steps=200_000)

    def saved() -> None:
        with tempfile.TemporaryDirectory() as folder:
            train(out=folder)

    *ours, plain = np.divide(race(saved, lambda: train(callback=lambda result: result.curve.empty), train), 200_000)
    for case, seconds in zip(("with out=", "with a callback that reads the curve"), ours, strict=True):
        yield Row(f"200,000 steps of CartPole-v1 {case}", seconds, plain, "without")


def measure() -> Iterator[Row]:
    yield from map(added_to, ("CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Taxi-v4", "Blackjack-v1"))
    yield from own_loops()
    yield with_masks()
    yield from watched()
