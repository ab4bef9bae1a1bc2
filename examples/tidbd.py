"""A rule with state of its own: TIDBD, which learns a step size for each weight (Kearney and others, 2018)."""

import numpy as np

import tdlambda as td
from tdlambda import Memory, Step


class TIDBD(td.Algorithm):
    lam: float = 0.9
    theta: float = 0.01

    state = td.State(b=td.PerWeight(start=lambda p: np.log(p.alpha)), h=td.PerWeight())

    @staticmethod
    def rule(m: Memory, t: Step) -> None:
        m.b += m.p.theta * t.delta * t.x * m.h
        alpha = np.exp(m.b)
        m.z = t.gamma * t.lam * m.z + t.x
        m.w += alpha * t.delta * m.z
        m.h = m.h * np.maximum(0, 1 - alpha * t.x * m.z) + alpha * t.delta * m.z


td.check(TIDBD())
result = td.train(TIDBD(alpha=0.05, lam=0.8), "random-walk", episodes=30, runs=100)
print(result.episodes.groupby("episode").rms_error.mean().iloc[[0, -1]])
print("step sizes:", np.exp(result.learner.state["b"]).round(4))
