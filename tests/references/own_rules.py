"""Any rule, run as the plain NumPy that it reads as. Nothing here is shared with the compiler."""

import re
import types
from pathlib import Path

import numpy as np

import tdlambda as td
from references.base import OnPairs, Reference, epsilon_greedy, pair
from references.control import UnderTarget


class Vector(np.ndarray):
    def __array_wrap__(self, array, context=None, return_scalar=False):
        return array[()] if array.ndim == 0 else array.view(Vector)

    def l1_norm(self):
        return abs(self).sum()

    def assign(self, other):
        self[:] = other

    def replace(self, x, level):
        self[x != 0] = level

    def gradient(self, x):
        return x


class Features(Vector):
    """x(S, A), which remembers x(S)."""

    def at(self, action):
        return features(pair(self.state, action, self.actions), self.state)

    def mix(self, shares):
        return np.outer(shares, self.state).ravel().view(Vector)

    def __imul__(self, factor):
        return self * factor


def features(x, state):
    made = x.ravel().copy().view(Features)
    made.state, made.actions = state, x.size // len(state)
    return made


class Memory:
    def __init__(self, **state):
        vars(self).update(state)

    def __setattr__(self, name, value):
        old = getattr(self, name)
        vars(self)[name] = (np.zeros(len(old)) + value).view(Vector) if np.ndim(old) and value is not old else value

    def trace(self, k):
        return getattr(self, self.traces[k])

    def credit(self, w, alpha, delta, z, gradient=None):
        w += alpha * delta * z


class OwnRule(Reference):
    def start(self):
        traits, p = self.s.traits, types.SimpleNamespace(**self.s.settings())
        self.declared = {name: td.Weights() for name in "wv"[: traits.weights]}
        self.declared |= {f"z{k or ''}": td.Trace() for k in range(traits.traces)} | dict(self.s.state)
        traces = [name for name, declared in self.declared.items() if isinstance(declared, td.Trace)]
        self.m = Memory(p=p, traces=traces, **{name: self.first(name, p) for name in self.declared})
        self.m.w = self.w.ravel()
        self.is_first = True

    def first(self, name, p):
        start = getattr(self.declared[name], "start", 0.0)
        start = start(p) if callable(start) else start
        return start if isinstance(self.declared[name], td.Number) else np.full(self.w.size, start, float).view(Vector)

    def clear(self):
        super().clear()
        fleeting = (name for name, declared in self.declared.items() if declared.lasts == "episode")
        vars(self.m).update({name: self.first(name, self.m.p) for name in fleeting}, scalars=np.zeros(4))
        self.is_first = True

    def update(self, t):
        self.states = t.x, t.x_next
        return super().update(t)

    def learn(self, t, delta):
        x, x_next = (features(vector, state) for vector, state in zip((t.x, t.x_next), self.states, strict=True))
        known = vars(t) | {"x": x, "x_next": x_next, "delta": delta, "value": self.value(t.x), "first": self.is_first}
        known |= {"alpha": self.s.alpha, "n_actions": x.actions, "old_value": self.old_value, "old_rho": self.old_rho}
        self.s.rule(self.m, types.SimpleNamespace(**known))
        self.w, self.is_first = np.array(self.m.w).reshape(self.w.shape), False

    def declared_values(self):
        return {name: np.asarray(getattr(self.m, name)) for name in self.declared}


class OwnSarsa(OnPairs, OwnRule):
    pass


class QSigma(UnderTarget):
    """From its equations, with the agent's own ε-greedy policy as π."""

    def policy(self, q):
        return epsilon_greedy(q, self.epsilon)

    def learn(self, t, delta):
        sigma = self.s.sigma
        mixed = sigma * self.q_next[t.next_action] + (1 - sigma) * self.pi_next @ self.q_next
        self.z = t.gamma * t.lam * (sigma + (1 - sigma) * self.chance) * self.z + t.x
        self.w = self.w + self.s.alpha * (t.reward + t.gamma_next * mixed - self.q[t.action]) * self.z


def assert_same_as_numpy(algorithm, stream, tolerance=1e-9):
    """Every declared vector and number, after a stream that stops in the middle of an episode."""
    reference = (OwnSarsa if algorithm.traits.family == "sarsa" else OwnRule)(algorithm, stream.weights)
    for step in list(stream.steps(algorithm))[:-2]:
        reference.update(step)
    learner = stream.learner(algorithm)
    stream.feed(learner, stop=-2)
    for name, expected in reference.declared_values().items():
        assert np.isfinite(expected).all(), name
        limit = tolerance * abs(expected).max() + 1e-100
        np.testing.assert_allclose(np.ravel(learner.state[name]), np.ravel(expected), rtol=0, atol=limit, err_msg=name)
    return learner


ROOT = Path(__file__).parents[2]


def written_in(path, name):
    """The class of that name, as the manual or an example has it, and how many lines it takes."""
    source = re.search(rf"^class {name}\(.*\n(?:(?: .*)?\n)*", path.read_text(encoding="utf-8"), re.MULTILINE)[0]
    exec(source, scope := {"td": td, "np": np, "Memory": td.Memory, "Step": td.Step, "__name__": "manual"})
    return scope[name], len(source.strip().splitlines())
