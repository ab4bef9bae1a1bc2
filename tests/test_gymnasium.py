"""The state of users' own environments: their copies, and finding a run's place in them again."""

import collections
import dataclasses
import enum
import itertools
import threading
import time
import uuid
import warnings

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces, wrappers

import tdlambda as td

SARSA = td.TrueOnlineSarsa()


def test_every_run_starts_from_the_environment_as_it_was_passed():
    def normalised():
        return wrappers.NormalizeReward(gymnasium.make("CartPole-v1"))

    expected = td.train(SARSA, normalised, episodes=4, runs=4).episodes
    for jobs in (1, 2):
        pd.testing.assert_frame_equal(
            td.train(SARSA, env := normalised(), episodes=4, runs=4, jobs=jobs).episodes, expected
        )
        assert env.return_rms.count == pytest.approx(expected.query("run == 0").steps.sum(), abs=0.01)
    swept = td.sweep(SARSA, normalised(), episodes=4, runs=4, jobs=1, rerun_best=False)
    np.testing.assert_allclose(swept.scores[0], expected.groupby("run").total_reward.mean())


class Drift(gymnasium.Env):
    """Not registered. Its goal moves on at each reset, and it draws from a generator of its own."""

    observation_space, action_space = spaces.Discrete(9), spaces.Discrete(2)

    def __init__(self, length=25):
        self.length, self.goal, self.noise = length, 0, np.random.RandomState(0)

    def draw(self):
        return self.noise.randint(-1, 2)

    def reset(self, *, seed=None, options=None):
        self.goal, self.place, self.time = (self.goal + 1) % 9, np.array([4]), 0
        return 4, {}

    def step(self, action):
        self.place, self.time = (self.place + 2 * action - 1 + self.draw()) % 9, self.time + 1
        return int(self.place[0]), float(self.place[0] == self.goal), False, self.time == self.length, {}


class GlobalDrift(Drift):
    def draw(self):
        return np.random.randint(-1, 2)


@dataclasses.dataclass
class Gust:
    strength: int


class ObjectDrift(Drift):
    def draw(self):
        self.gusts.append(Gust(super().draw()))
        return self.gusts.pop(0).strength

    def reset(self, *, seed=None, options=None):
        self.gusts = [Gust(0), Gust(1)]
        return super().reset()


class Season(enum.Enum):
    WET, DRY = 0, 1


class WornDrift(Drift):
    """With state that outlasts episodes in objects, in its class, and from its constructor's chance."""

    resets = 0

    def __init__(self):
        super().__init__()
        type(self).resets, self.gusts, self.visits = 0, [Gust(0)], collections.defaultdict(int)
        self.season, self.made = Season.WET, time.perf_counter()
        self.label, self.slope = uuid.uuid4().hex, np.random.random()

    def reset(self, *, seed=None, options=None):
        type(self).resets += 1
        self.gusts, self.season = [*self.gusts[-2:], Gust(self.resets)], Season(1 - self.season.value)
        return super().reset()

    def step(self, action):
        obs, reward, *rest = super().step(action)
        self.visits[obs] += 1
        return obs, reward + self.gusts[0].strength + self.season.value + self.slope / self.visits[obs], *rest


def scaled_cart_pole():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(gymnasium.make("CartPole-v1")))


SCALED_TILES = td.Tiles([(-3, 3)] * 4, tilings=16, tiles=4)


@pytest.mark.parametrize(
    "make",
    [
        Drift,
        GlobalDrift,
        ObjectDrift,
        lambda: WornDrift,
        lambda: Drift(length=None),
        scaled_cart_pole,
        lambda: "Taxi-v4",
    ],
)
@pytest.mark.parametrize("parts", [(7, 493), (250, 1, 249)])
def test_a_run_goes_on_exactly_in_a_new_copy_of_its_environment(make, parts, tmp_path):
    settings = {"epsilon": 0.2, "interval": 50, "features": SCALED_TILES if make is scaled_cart_pole else None}
    whole, results = (
        td.train(SARSA, make(), steps=500, **settings),
        [td.train(SARSA, make(), steps=parts[0], **settings)],
    )
    for steps in parts[1:]:
        results[-1].learner.save(tmp_path / "part.npz")
        np.random.seed(1)
        with warnings.catch_warnings(action="error"):
            results.append(td.train(tmp_path / "part.npz", make(), steps=steps, interval=50))
    np.testing.assert_array_equal(results[-1].learner.weights, whole.learner.weights)
    pd.testing.assert_frame_equal(pd.concat([result.curve for result in results], ignore_index=True), whole.curve)


def test_state_that_cannot_be_stored_is_named():
    def cycling():
        (env := Drift()).days = itertools.cycle(range(7))
        env.draw = lambda: next(env.days)
        return env

    agent = td.train(SARSA, cycling, steps=25).learner
    with pytest.warns(RuntimeWarning, match=r"env\.days of Drift could not be restored"):
        td.train(agent, cycling, steps=3)


def test_an_environment_that_draws_from_global_generators_depends_on_its_run_alone():
    np.random.seed(5)
    three = td.train(SARSA, GlobalDrift(), episodes=3, runs=3).episodes
    assert np.random.random() == np.random.RandomState(5).random_sample()
    swept = td.sweep(SARSA, GlobalDrift, episodes=3, runs=3, jobs=1, rerun_best=False)
    np.testing.assert_allclose(swept.scores[0], three.groupby("run").total_reward.mean())


def test_one_object_never_serves_two_runs():
    expected = td.train(SARSA, Drift(), steps=100, runs=2).episodes
    env, other = Drift(), Drift()
    pd.testing.assert_frame_equal(td.train(SARSA, lambda: env, steps=100, runs=2).episodes, expected)
    evaluated = td.train(SARSA, other, steps=100, evaluate_every=30, evaluation_task=gymnasium.Wrapper(other))
    pd.testing.assert_frame_equal(evaluated.episodes, expected.query("run == 0"))
    with pytest.raises(ValueError, match="in the middle of a run"):
        td.train(SARSA, env, steps=100, callback=lambda result: td.evaluate(result.learner, env))


def test_an_environment_that_holds_a_connection_is_not_made_to_repeat_its_actions():
    def connected():
        (env := Drift()).port = threading.Lock()
        return env

    agent, env = td.train(SARSA, connected(), steps=30).learner, connected()
    with pytest.warns(RuntimeWarning, match="cannot go on, since it is not registered.*new episode"):
        td.train(agent, env, steps=3)
    assert env.time == 3
    with pytest.raises(ValueError, match="function that makes"):
        td.train(SARSA, connected(), steps=3, runs=2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda: gymnasium.make("FrozenLake-v1", is_slippery=False), lambda: "FrozenLake-v1"),
        (lambda: "FrozenLake-v1", lambda: gymnasium.make("FrozenLake-v1", max_episode_steps=7)),
        (lambda: "FrozenLake-v1", lambda: wrappers.ClipReward(gymnasium.make("FrozenLake-v1"), 0, 0.5)),
        (lambda: Drift(25), lambda: Drift(20)),
        (lambda: td.tasks.MountainCar(max_steps=50), lambda: td.tasks.MountainCar(max_steps=20)),
    ],
)
def test_another_task_starts_a_new_episode_and_says_so(before, after):
    agent = td.train(SARSA, before(), steps=60).learner
    with pytest.warns(RuntimeWarning, match="differs from the one that the learner stopped on.*new episode"):
        assert td.train(agent, after(), episodes=1).episodes.episode.tolist() == [0]


class Centred(gymnasium.Wrapper):
    """A user's own running statistics, in a wrapper that does not say that it changes observations."""

    def __init__(self, env):
        super().__init__(env)
        self.peak = np.full(4, 1e-9)

    def scaled(self, obs, *rest):
        self.peak = np.maximum(self.peak, abs(obs))
        return 3 * obs / self.peak, *rest

    def reset(self, **options):
        return self.scaled(*super().reset(**options))

    def step(self, action):
        return self.scaled(*super().step(action))


@pytest.mark.parametrize("wrapper", [wrappers.NormalizeObservation, Centred])
def test_evaluating_on_a_new_wrapper_restores_its_statistics(wrapper, tmp_path):
    trained_on, new = (wrapper(gymnasium.make("CartPole-v1")) for _ in range(2))
    td.train(SARSA, trained_on, steps=3000, features=SCALED_TILES).learner.save(tmp_path / "agent.npz")
    expected = td.evaluate(tmp_path / "agent.npz", trained_on, episodes=5)
    pd.testing.assert_frame_equal(td.evaluate(tmp_path / "agent.npz", new, episodes=5), expected)
    if wrapper is wrappers.NormalizeObservation:
        assert new.obs_rms.count < 1 < trained_on.obs_rms.count and trained_on.update_running_mean
        with pytest.raises(ValueError, match="trained through a NormalizeObservation wrapper"):
            td.evaluate(tmp_path / "agent.npz", "CartPole-v1")


def test_evaluate_keeps_an_environments_own_limit():
    agent = td.train(SARSA, Drift(), steps=9).learner
    for env in (Drift(length=27_000), wrappers.TimeLimit(Drift(length=None), 27_000)):
        assert td.evaluate(agent, env, episodes=1).steps.tolist() == [27_000]
    assert td.evaluate(agent, Drift(length=27_000), episodes=1, max_steps=50).steps.tolist() == [50]
    with pytest.warns(RuntimeWarning, match="did not end"):
        assert td.evaluate(agent, Drift(length=None), episodes=1).steps.tolist() == [10_000]
