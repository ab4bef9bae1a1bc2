"""Users' own environments: their spaces, their copies, and finding a run's place in them again."""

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
from tdlambda.training import defaults

SARSA = td.TrueOnlineSarsa()


class Echo(gymnasium.Env):
    """Episodes of one step, which pays what `reward` makes of the observation and the action."""

    def __init__(self, observations, actions=spaces.Discrete(2), reward=lambda obs, action: 0.0):  # noqa: B008
        self.observation_space, self.action_space, self.reward = observations, actions, reward
        observations.seed(0)

    def reset(self, *, seed=None, options=None):
        self.obs = self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        assert action in self.action_space
        return self.obs, self.reward(self.obs, action), True, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([3, 2], start=[-1, 5]),
        spaces.MultiDiscrete([[2, 2], [1, 3]], np.int8),
        spaces.MultiBinary([1, 3]),
        spaces.Discrete(3, start=125, dtype=np.int8),
    ],
)
def test_discrete_actions_of_any_kind_are_learned_and_come_back_as_members(space, tmp_path):
    space.seed(0)
    best = [space.sample(), space.sample()]
    env = Echo(spaces.Discrete(2), space, lambda obs, action: float(np.array_equal(action, best[obs])))
    td.train(SARSA, env, steps=600, epsilon=0.5).learner.save(tmp_path / "agent.npz")
    agent = td.load(tmp_path / "agent.npz")
    for obs in range(2):
        assert (action := agent.act(obs, greedy=True)) in space and np.array_equal(action, best[obs])
        assert agent.update(obs, action, 5.0, None, terminated=True) == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(
    "space", [spaces.Box(-3, 3, (2, 2), int), spaces.Box(-0.1, 0.7, (2, 2)), spaces.Box(0, 255, (4,), np.uint8)]
)
def test_continuous_actions_are_members_of_their_space(space):
    agent = td.train(td.ActorCritic(), Echo(spaces.Discrete(2), space), steps=50).learner.copy()
    actions = [agent.act(0) for _ in range(200)]
    assert all(action in space and action.dtype == space.dtype for action in actions)
    assert abs(np.mean(actions) - (space.low.mean() + space.high.mean()) / 2) < 0.05 * np.ptp([space.low, space.high])
    agent.update_many([0, 0], actions[:2], [1.0, 1.0], [0, 0])


def test_action_levels_serve_any_control_method_and_follow_the_agent():
    env = Echo(spaces.Discrete(2), spaces.Box(-3, 3, (1,)), lambda obs, action: -abs(action[0] - 1))
    agent = td.train(SARSA, td.GymTask(env, action_levels=4), steps=300).learner
    assert agent.act(0, greedy=True) == 1 and td.evaluate(agent, env, episodes=3).total_reward.eq(0).all()


Side = enum.Enum("Side", "LEFT RIGHT")


@pytest.mark.parametrize("keys", [("z", "a"), (2, "a"), (Side.RIGHT, Side.LEFT), (1, 0)])
def test_dict_observations_are_read_in_their_spaces_order(keys, tmp_path):
    space = spaces.Dict(
        dict(zip(keys, (spaces.Box(0, 1, (1,)), spaces.Box(50, 90, (1,))), strict=True)), sort_keys=False
    )
    env = Echo(space, reward=lambda obs, action: float(action == (obs[keys[0]][0] > 0.5)))
    tiles = td.Tiles(spaces.flatten_space(space))
    td.train(SARSA, env, steps=3000, features=tiles, epsilon=0.5).learner.save(tmp_path / "agent.npz")
    agent, samples = td.load(tmp_path / "agent.npz"), [dict(reversed(space.sample().items())) for _ in range(100)]
    assert np.mean([env.reward(obs, agent.act(obs, greedy=True)) for obs in samples]) > 0.9
    np.testing.assert_array_equal(
        agent.values_many(samples), [agent.values(spaces.flatten(space, obs)) for obs in samples]
    )


def test_an_agent_that_was_not_told_the_space_reads_dicts_the_same_way_in_train():
    space = spaces.Dict({"z": spaces.Box(0, 1, (1,)), "a": spaces.Box(50, 90, (1,))}, sort_keys=False)
    env = Echo(space, reward=lambda obs, action: float(action == (obs["z"][0] > 0.5)))
    agent = td.Agent(SARSA, td.Tiles([(50, 90), (0, 1)]), n_actions=2, gamma=1, epsilon=0.5)
    agent = td.train(agent, env, steps=3000).learner
    assert np.mean([env.reward(obs, agent.act(obs, greedy=True)) for obs in (space.sample() for _ in range(100))]) > 0.9


class Orders(spaces.Text):
    def sample(self):
        return ["put red on blue", "put blue on red"][self.np_random.integers(2)]


def test_text_in_an_observation_is_learned_from():
    space = spaces.Dict({"mission": Orders(20), "level": spaces.Box(0, 1, (1,))})
    env = Echo(space, reward=lambda obs, action: float(action == obs["mission"].endswith("red")))
    assert defaults.method_for(task := td.GymTask(env), defaults.suits_tiles(task))[0].label() == "stream-q"
    agent = td.train(td.StreamQ(), env, steps=1500).learner
    assert all(env.reward(obs, agent.act(obs, greedy=True)) for obs in (space.sample() for _ in range(20)))


@pytest.mark.parametrize("dtype", [np.int64, np.int32])
def test_an_integer_box_without_bounds_is_unbounded(dtype):
    for space in (spaces.Box(-np.inf, np.inf, (1,), dtype), spaces.Box(0, np.iinfo(dtype).max, (1,), dtype)):
        with pytest.raises(ValueError, match="unbounded"):
            td.train(SARSA, Echo(space), steps=1)
        with pytest.raises(ValueError, match="unbounded"):
            td.Tiles(space)


def test_spaces_at_the_edge_of_their_dtype_do_not_overflow():
    assert td.GymTask(Echo(spaces.Discrete(100, start=28, dtype=np.int8))).spaces.states == range(28, 128)
    assert td.GymTask(Echo(spaces.MultiDiscrete([100], np.int8, start=[28]))).spaces.bounds == ((27.5, 127.5),)


def test_a_wrapper_that_declares_its_own_space_has_its_own_bounds():
    env = gymnasium.Wrapper(gymnasium.make("CartPole-v1"))
    env.observation_space = spaces.Box(-100, 100, (4,))
    assert td.GymTask(env).spaces.bounds == ((-100, 100),) * 4


def test_a_task_can_be_an_id_without_a_version_a_spec_or_a_function():
    tasks = "CartPole-v1", "CartPole", gymnasium.spec("CartPole-v1"), lambda: gymnasium.make("CartPole-v1")
    tasks += (wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: np.array([reward])),)
    first, *others = (td.train(SARSA, task, steps=300).episodes for task in tasks)
    assert all(map(first.equals, others))


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (Echo(spaces.Sequence(spaces.Discrete(2))), "TransformObservation"),
        (Echo(spaces.Discrete(2), spaces.Tuple([spaces.Discrete(2)])), "TransformAction"),
        (Echo(spaces.Discrete(2), reward=lambda obs, action: np.ones(2)), "not one number.*TransformReward"),
        (Echo(spaces.Discrete(2), spaces.MultiBinary(40)), "combinations.*at most 1,000,000"),
        ("Nowhere-Maze-v0", "MODULE:Nowhere-Maze-v0"),
        (lambda: 3, "a function that makes one"),
    ],
)
def test_what_cannot_be_trained_on_gives_the_step_to_take(task, message):
    with pytest.raises((TypeError, ValueError), match=message):
        td.train(SARSA, task, steps=3)


def test_an_installed_package_of_environments_is_found_by_its_ids(tmp_path, monkeypatch):
    (tmp_path / "mazes.py").write_text(
        "import gymnasium\ngymnasium.register('Mazes-Small-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv')"
    )
    (tmp_path / "mazes-1.dist-info").mkdir()
    (tmp_path / "mazes-1.dist-info" / "METADATA").write_text("Name: mazes\nVersion: 1\nRequires-Dist: gymnasium\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert td.tasks.as_task("Mazes-Small-v0").spaces.states == range(16)


def test_clipping_of_nearly_every_observation_is_reported():
    with pytest.warns(RuntimeWarning, match=r"nearly every observation .* obs\[0\] ran from -0\.\d+"):
        td.train(SARSA, "MountainCar-v0", steps=200, features=td.Tiles([(0, 1)] * 2))
    with warnings.catch_warnings(action="error"):
        td.train(SARSA, "MountainCar-v0", steps=600, features=td.Tiles([(-1, 0.4), (-0.05, 0.05)]))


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


@pytest.mark.parametrize(
    ("env", "method"),
    [
        (Echo(spaces.Box(0, 1, (6,))), "true-online-sarsa"),
        (Echo(spaces.Box(0, 1, (7,))), "stream-q"),
        (Echo(spaces.Box(0, np.inf, (1,))), "stream-q"),
        (Echo(spaces.MultiBinary(40)), "stream-q"),
        (Echo(spaces.Box(0, 1, (2,)), spaces.Box(-1, 1, (1,))), "true-online-sarsa"),
        (Echo(spaces.Box(0, 1, (2,)), spaces.Box(-1, 1, (2,))), "stream-ac"),
        (Echo(spaces.Box(0, 1, (2,)), spaces.Box(-np.inf, np.inf, (1,))), "stream-ac"),
    ],
)
def test_the_spaces_alone_choose_the_default_method(env, method):
    assert defaults.method_for(task := td.GymTask(env), defaults.suits_tiles(task))[0].label() == method
