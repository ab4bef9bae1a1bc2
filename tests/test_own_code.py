import runpy
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import tdlambda as td
from tdlambda.core.fingerprint import fingerprint

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("script", "measure"), [("new_rule.py", "rms_error"), ("tidbd.py", "rms_error"), ("new_task.py", "steps")]
)
def test_the_examples_learn(script, measure):
    curve = runpy.run_path(str(EXAMPLES / script))["result"].episodes.groupby("episode")[measure].mean()
    assert curve.iloc[-1] < curve.iloc[0] / 2


def test_a_redefined_helper_or_constant_takes_effect():
    notebook = {}
    exec("SCALE = 1.0\ndef helper(v): return v\ndef encode(obs, out): out[0] = SCALE * helper(obs[0])", notebook)
    features = td.CustomFeatures(notebook["encode"], inputs=1, n=1)
    assert features([3]) == 3
    exec("def helper(v): return v * v", notebook)
    assert features([3]) == 9
    exec("SCALE = 2.0", notebook)
    assert features([3]) == 18


def test_own_rule_equals_the_built_in_one_and_is_asked_for_on_loading(tmp_path):
    class Mine(td.Algorithm):
        lam: float = 0.9

        @staticmethod
        def rule(m, t):
            w, z = m.w, m.z
            z *= t.gamma * t.lam
            z += t.x
            w += z * t.alpha * t.delta

    mine = td.train(Mine(alpha=0.1), "random-walk", episodes=5).learner
    np.testing.assert_allclose(mine.weights, td.train(td.TD(alpha=0.1), "random-walk", episodes=5).learner.weights)
    mine.save(tmp_path / "mine.npz")
    with pytest.raises(ValueError, match=r"your own Mine; .*algorithm="):
        td.load(tmp_path / "mine.npz")
    with pytest.raises(ValueError, match="algorithm differs"):
        td.load(tmp_path / "mine.npz", algorithm=Mine(alpha=0.2))
    np.testing.assert_array_equal(td.load(tmp_path / "mine.npz", algorithm=Mine(alpha=0.1)).weights, mine.weights)


def test_functions_of_a_continuous_observation_equal_per_step_values():
    rng = np.random.default_rng(0)
    obs, actions, rewards = rng.random((101, 2)), rng.integers(2, size=100), rng.normal(size=100)
    shared = {"n_actions": 2, "weights": [[1, 2], [3, 1]]}
    varying = td.GQ(alpha=0.05, lam=lambda s, a: s[a], target=lambda s: (0.25, 0.75))
    by_function = td.Agent(varying, td.Vector(2), gamma=lambda s: s[0] / 2, **shared)
    by_step = by_function.copy()
    by_function.update_many(obs[:-1], actions, rewards, obs[1:], behaviour_prob=0.5)
    by_step.update_many(
        obs[:-1], actions, rewards, obs[1:], behaviour_prob=0.5, gamma_next=obs[1:, 0] / 2, lam_next=obs[1:]
    )
    np.testing.assert_allclose(by_function.weights, by_step.weights, atol=1e-12)
    with pytest.raises(ValueError, match=r"gamma_next must be in \[0, 1\]"):
        by_function.update([0, 0], 0, 1.0, [3, 0])


def reset(rng):
    return 0


def test_code_that_cannot_compile_is_pointed_at():
    def step(state, action, rng):
        reward = np.loadtxt("rewards.txt")[state]
        return 1, reward, True

    with pytest.raises(td.CompileError, match=r"test_own_code.py, line \d+:\n    reward = np.loadtxt") as caught:
        td.train(td.TD(), td.CustomTask(reset, step, n_states=2), episodes=1)
    assert len(str(caught.value).splitlines()) < 6


def test_an_index_out_of_range_in_own_code_is_an_error_not_a_crash():
    def overruns(obs, out):
        out[10**7] = 1

    def too_large(obs, out):
        out[0] = 5

    with pytest.raises(IndexError):
        td.CustomFeatures(overruns, inputs=1, n=2)([0])
    with pytest.raises(ValueError, match="too_large give 5"):
        td.CustomFeatures(too_large, inputs=1, n=2, active=1)([0])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, action, rng: (0, 1.0), "must return"),
        (lambda state, action, rng: (2, 1.0, False), "state 2"),
        (lambda state, action, rng: (0, np.nan, False), "reward nan"),
        (lambda state, action, rng: (0, np.random.random(), False), "from `rng`"),
    ],
)
def test_the_checker_finds_faults_in_tasks(step, message):
    with pytest.raises((ValueError, TypeError), match=message):
        td.check(td.CustomTask(reset, step, n_states=2))


def test_the_checker_passes_a_sound_task_and_finds_an_idle_rule():
    class Idle(td.Algorithm):
        @staticmethod
        def rule(m, t):
            z = m.z
            z += t.x

    td.check(td.tasks.MountainCar())
    with pytest.raises(ValueError, match="never changes the weights"):
        td.check(Idle())


def test_a_constant_changed_in_a_module_takes_effect_and_the_observation_is_left_alone():
    config = types.ModuleType("config")

    def encode(obs, out):
        obs[0] *= config.SCALE
        out[0] = obs[0]

    obs = np.array([3.0])
    for config.SCALE in (1.0, 2.0):
        assert td.CustomFeatures(encode, inputs=1, n=1)(obs) == 3 * config.SCALE and obs == 3


@pytest.mark.parametrize(
    "read", ["config.SCALE", "config.inner.SCALE", "config.TABLE[0]", "(lambda: config.SCALE)()", "helper()"]
)
def test_a_task_sees_a_constant_of_another_module_change(read):
    config = types.ModuleType("config")
    config.inner, config.TABLE = types.ModuleType("config.inner"), np.zeros(1)
    mine = {"config": config, "__name__": "mine"}
    exec(f"def helper(): return config.inner.SCALE\ndef step(state, action, rng): return 1, {read}, True", mine)
    task = td.CustomTask(reset, mine["step"], n_states=2)
    for config.SCALE in (1.0, 2.0):
        config.inner.SCALE = config.TABLE[0] = config.SCALE
        assert td.train(td.TD(), task, episodes=1).episodes.total_reward[0] == config.SCALE


def test_functions_that_differ_in_a_keywords_default_are_told_apart():
    def scaling(scale):
        def encode(obs, out):
            out[0] = times(obs[0])

        def times(value, *, scale=scale):
            return scale * value

        return fingerprint(encode)

    assert scaling(1.0) == scaling(1.0) != scaling(2.0)


def test_a_rule_sees_a_constant_of_a_class_change():
    class Constants:
        pass

    class Mine(td.Algorithm):
        @staticmethod
        def rule(m, t):
            m.w += Constants.SIZE * t.x

    for Constants.SIZE in (1.0, 2.0):
        predictor = td.Predictor(Mine(), td.OneHot(1), gamma=0)
        predictor.update(0, 1.0, 0)
        assert predictor.weights == Constants.SIZE


USERS_NUMBA = """import collections, numba, numpy as np, tdlambda as td
td.train(td.StreamQ(), "cart-pole", steps=3, features=td.MLP(hidden=(2,)))
td.Horde(td.TD(), td.Indices(3), gamma=[0, 0.5, 0.9]).update([0], 1.0, [1])
names = "z w v p trace step at mix value scale part random forward row".split()
for title in ("Mine", "Sparse", "Random"):
    mine = collections.namedtuple(title, names)(*range(len(names)))
    assert numba.njit(eval(f"lambda t: ({', '.join('t.' + name for name in names)})"))(mine) == mine
assert numba.njit(lambda a: max(-abs(a[0]), a[1], 0.5) + (2 * a).sum())(np.ones(2)) == 5
try:
    numba.njit(lambda t: t.z * t)(mine)
except numba.TypingError:
    print("unchanged")
"""


def test_the_users_own_numba_code_is_untouched():
    assert subprocess.check_output([sys.executable, "-c", USERS_NUMBA], text=True) == "unchanged\n"
