"""Users' own environments: how they are named, their spaces, and the method that these choose."""

import enum
import warnings

import gymnasium
import numpy as np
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
    assert defaults.method_for(task := td.GymTask(env), defaults.suits_linear_features(task))[0].label() == "stream-q"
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
    assert defaults.method_for(task := td.GymTask(env), defaults.suits_linear_features(task))[0].label() == method
