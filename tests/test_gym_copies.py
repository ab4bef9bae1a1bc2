"""A copy of an environment is the environment as it was, or there is none."""

import pickle
import socket
import threading

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium.utils import EzPickle
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TransformReward

from tdlambda.tasks.gym_copies import Copies

SCRIPT = """
import gymnasium
GAIN, CALLS = 1, []
class Gained(gymnasium.RewardWrapper):
    def reward(self, reward):
        return GAIN * reward
env = gymnasium.wrappers.TransformReward(Gained(gymnasium.make("CartPole-v1")), lambda r: CALLS.append(r) or len(CALLS))
"""


class World:
    """Stands for a simulator written in C."""

    gravity = 10

    def __reduce__(self):
        raise TypeError("cannot pickle a World")


class Lander(gymnasium.Env, EzPickle):
    def __init__(self, wind=0):
        EzPickle.__init__(self, wind=wind)
        self.wind, self.world, self.state = wind, World(), np.zeros(4)
        self.position, self.world.listener = self.state[1:3], [self]


class Forgetful(gymnasium.Env):
    def __getstate__(self):
        return {}


def played(env):
    return [(obs.tolist(), reward) for obs, reward, *_ in map(env.step, (0, 1, 0))]


def test_copies_carry_on_from_the_moment_of_the_snapshot_and_share_nothing():
    total = 0

    def running(reward):
        nonlocal total
        total += reward
        return total

    env = NormalizeObservation(NormalizeReward(TransformReward(gymnasium.make("CartPole-v1"), running)))
    env.reset(seed=0)
    env.step(1)
    copies = Copies(env)
    first = played(copies.make())
    assert total == 1
    assert first == played(env) == played(copies.make()) == played(pickle.loads(cloudpickle.dumps(copies)).make())


def test_a_scripts_class_is_left_alone_and_its_lambdas_globals_are_copied():
    exec(SCRIPT, script := {"__name__": "__main__"})
    method = script["Gained"].reward
    script["env"].reset(seed=0)
    copies = Copies(script["env"])
    for env in (copies.make(), pickle.loads(cloudpickle.dumps(copies)).make()):
        assert [reward for _, reward in played(env)] == [1, 2, 3]
        assert type(env.env) is script["Gained"]
    assert script["Gained"].reward is method and script["CALLS"] == []


def test_what_was_set_after_the_constructor_is_carried_over():
    env = Lander(wind=1)
    env.wind, env.added = 5, [env]
    copy = Copies(env).make()
    assert (copy.wind, copy.added) == (5, [copy]) and copy.world is not env.world
    copy.state += 1
    assert (copy.position.tolist(), env.position.tolist()) == ([1, 1], [0, 0])


def test_a_changed_simulator_is_refused():
    env = Lander()
    env.world.gravity = 5
    with pytest.raises(ValueError, match=r"Lander\.world .* has been changed.* a function that makes"):
        Copies(env)


def test_an_attribute_that_pickle_would_lose_is_refused():
    env = Forgetful()
    env.level = 3
    with pytest.raises(ValueError, match=r"does not keep Forgetful\.level"):
        Copies(env)


@pytest.mark.parametrize("holder", [lambda: gymnasium.make("CartPole-v1"), Lander])
@pytest.mark.parametrize("opened", [threading.Lock, socket.socket, lambda: open(__file__)])  # noqa: SIM115
def test_locks_sockets_and_files_are_refused_by_name(opened, holder):
    env, resource = holder(), opened()
    env.unwrapped.link = {"to": resource}
    with resource, pytest.raises(ValueError, match=r"\.link cannot be copied.* Pass its id, or a function"):
        Copies(env)
