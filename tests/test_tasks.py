import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tdlambda as td
from tdlambda.tasks.gym_env import TaskEnv

IDS = {spec.kwargs["task"]: name for name, spec in gymnasium.registry.items() if name.startswith("tdlambda/")}


@pytest.mark.parametrize("name", td.tasks.TASKS)
@pytest.mark.filterwarnings("error")
def test_every_task_is_a_valid_gymnasium_environment(name):
    check_env(gymnasium.make(IDS[name]).unwrapped)


def drift(state, action, rng):
    return (state[0], state[1] + 1), 0.0, False


OWN_TASKS = [
    td.CustomTask(lambda rng: (0.5, -2.0), drift, bounds=[(0, 1), (-np.inf, np.inf)]),
    td.FiniteTask(np.full((30, 30), 1 / 30), np.zeros(30)),
]


@pytest.mark.parametrize("task", [*td.tasks.TASKS, *OWN_TASKS], ids=lambda task: getattr(task, "name", task))
def test_a_picture_shows_the_state(task):
    env = TaskEnv(task, render_mode="rgb_array")
    env.action_space.seed(0)
    pictures = {str(env.reset(seed=0)[0]): env.render()}
    for _ in range(12):
        obs, _, terminated, _, _ = env.step(env.action_space.sample())
        pictures[str(obs)] = env.render()
        if terminated:
            env.reset()
    assert {(picture.shape, picture.dtype.name) for picture in pictures.values()} == {((320, 480, 3), "uint8")}
    below_the_caption = {picture[28:].tobytes() for picture in pictures.values()}
    assert len(below_the_caption) > 1
    if env.task.spaces.states:
        assert len(below_the_caption) == len(pictures)


@pytest.mark.parametrize(("settings", "limit"), [({}, 5000), ({"max_steps": 7}, 7), ({"max_steps": 5003}, 5003)])
def test_the_spec_has_the_limit_at_which_episodes_stop(settings, limit):
    env = gymnasium.make("tdlambda/MountainCar-v0", **settings)
    env.reset(seed=0)
    assert [env.step(1)[3] for _ in range(limit)].index(True) + 1 == limit == env.spec.max_episode_steps
    assert gymnasium.make("tdlambda/MountainCar-v0", max_steps=None).spec.max_episode_steps is None


@pytest.mark.parametrize(("ours", "theirs"), [("cart-pole", "CartPole-v1"), ("mountain-car", "MountainCar-v0")])
def test_dynamics_equal_gymnasiums(ours, theirs):
    task, env, rng = td.tasks.as_task(ours), gymnasium.make(theirs).unwrapped, np.random.default_rng(0)
    low, high = np.transpose(task.spaces.bounds)
    for _ in range(300):
        env.reset()
        env.state, action = rng.uniform(0.6 * low, 0.6 * high), int(rng.integers(env.action_space.n))
        state, reward, terminated = task.advance(tuple(env.state), action, rng)
        assert (reward, terminated) == env.step(action)[1:3]
        np.testing.assert_allclose(state, env.state, atol=1e-12)


def test_puddles_cost_400_times_their_depth():
    task, rng = td.tasks.PuddleWorld(), np.random.default_rng(0)
    line = np.linspace(0, 1, 2001)[:, None]
    puddles = np.r_[(0.1, 0.75) + line * (0.35, 0), (0.45, 0.4) + line * (0, 0.4)]
    wet = 0
    for start in rng.random((300, 2)):
        state, reward, terminated = task.advance(tuple(start), 1, rng)
        depth = max(0, 0.1 - np.linalg.norm(puddles - state, axis=1).min())
        assert reward == pytest.approx(-1 - 400 * depth, abs=0.05) and terminated == (sum(state) > 1.9)
        wet += depth > 0
    assert wet > 20


def test_the_compiled_sampler_follows_the_tables():
    task = td.FiniteTask(
        [[0.2, 0.5, 0.3], [0.6, 0.0, 0.4], [0, 0, 1]], [[1, 2, 3], [4, 5, 6], [0, 0, 0]], start=0, terminal=[2], gamma=1
    )
    rewards = td.train(td.TD(), task, episodes=100_000).episodes.total_reward
    assert rewards.mean() == pytest.approx(td.exact.true_values(task)[0], abs=4 * rewards.sem())


def test_a_gymnasium_table_gives_known_values():
    cliff = td.FiniteTask.from_gymnasium("CliffWalking-v1", gamma=1)
    assert td.exact.optimal_action_values(cliff)[36].max() == pytest.approx(-13)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transitions": [[0.5, 0.4], [0, 1]]}, r"transitions\[0, 0\] sums to 0.9"),
        ({"transitions": [[1.5, -0.5], [0, 1]]}, "negative"),
        ({"rewards": [1, 2, 3]}, "rewards must have shape"),
        ({"rewards": [1, np.nan]}, "finite"),
        ({"start": [0.5, 0.4]}, "start sums to"),
        ({"terminal": [2]}, "terminal state"),
    ],
)
def test_bad_matrices_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        td.FiniteTask(**{"transitions": [[0, 1], [1, 0]], "rewards": [0, 1]} | settings)
