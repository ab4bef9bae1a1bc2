"""What the transcriptions share: the transition that they read, and the rules for an episode's end."""

import dataclasses

import numpy as np


@dataclasses.dataclass
class Step:
    """A transition. `gamma` and `lam` belong to the state left, and `gamma_next` is 0 at termination."""

    x: np.ndarray
    x_next: np.ndarray
    reward: float
    gamma: float
    gamma_next: float
    lam: float
    lam_next: float
    last: bool
    rho: float = 1.0
    interest: float = 1.0
    action: int = 0
    next_action: int = 0
    behaviour: float | None = None  # b(A|S); None if the agent's own policy chose
    lams_next: np.ndarray | None = None  # λ(S', a) for each action


def pair(x, action, actions):
    """x(S, A): a row for each action, all zero but one."""
    return np.outer(np.arange(actions) == action, x)


def epsilon_greedy(q, epsilon):
    best = q == q.max()
    return epsilon / len(q) + (1 - epsilon) * best / best.sum()


class Reference:
    """`s` holds the algorithm's settings. A subclass's `learn` changes `w`, and `v` and `z` if it has them."""

    has_second_weights = False

    def __init__(self, settings, weights, epsilon=0.0):
        self.s, self.epsilon = settings, epsilon
        self.w = np.array(weights, float)
        self.v = self.zeros()
        self.start()
        self.clear()

    def zeros(self):
        return np.zeros_like(self.w)

    def start(self):
        """Set up what outlives an episode."""

    def clear(self):
        """Set up what an episode's end clears."""
        self.z, self.old_rho, self.old_value = self.zeros(), 0.0, 0.0

    def trace(self, t):
        """What a learner shows as its trace after the step."""
        return self.z

    def value(self, x):
        return float(np.vdot(self.w, x))

    def appraise(self, t):
        """The step as `learn` reads it, and the value to bootstrap from."""
        return t, self.value(t.x_next)

    def update(self, t):
        """Learn from a step, and return the value before it and δ."""
        t, next_value = self.appraise(t)
        value = self.value(t.x)
        delta = self.error(t, value, next_value)
        self.learn(t, delta)
        self.old_rho, self.old_value = t.rho, next_value
        if t.last:
            self.clear()
        return value, delta

    def error(self, t, value, next_value):
        return t.reward + t.gamma_next * next_value - value

    def learn(self, t, delta):
        raise NotImplementedError


class OnPairs(Reference):
    """Turns a method for state values into its Sarsa, by giving it x(S, A) and x(S', A')."""

    def appraise(self, t):
        self.state, n = t.x, len(self.w)
        t = dataclasses.replace(t, x=pair(t.x, t.action, n), x_next=pair(t.x_next, t.next_action, n))
        return t, self.value(t.x_next)


class Differential(Reference):
    """δ less the average reward, which follows it at the step size named by `reward_step`."""

    reward_step = "beta"

    def start(self):
        self.average_reward = 0.0

    def error(self, t, value, next_value):
        delta = super().error(t, value, next_value) - self.average_reward
        self.average_reward += getattr(self.s, self.reward_step) * delta
        return delta


class ScaledRewards(Reference):
    """Rewards are divided by the deviation of u = γ(1 - done)u + R. Results are in the rewards' own units."""

    def start(self):
        self.sums, self.peak, self.unit = [], 0.0, 1.0

    def update(self, t):
        self.sums.append(t.reward + (0 if t.last or not self.sums else t.gamma_next * self.sums[-1]))
        old_unit, self.peak = self.unit, max(self.peak, abs(t.reward))
        tiny = 0 < self.peak < 1e-3
        if len(self.sums) > 1:
            self.unit = max(np.sqrt(np.var(self.sums, ddof=1) + (0 if tiny else 1e-8)), self.peak / 10)
        else:
            self.unit = self.peak if tiny or self.peak > 1e3 else np.sqrt(1 + 1e-8)
        value, delta = super().update(dataclasses.replace(t, reward=t.reward / self.unit))
        return value * old_unit, delta * self.unit
