"""A new update rule: TD(λ) whose error is clipped, so that an outlier moves it only so far."""

import tdlambda as td
from tdlambda import Memory, Step


class ClippedTD(td.Algorithm):
    lam: float = 0.8
    limit: float = 0.5

    @staticmethod
    def rule(m: Memory, t: Step) -> None:
        m.z = t.gamma * t.lam * m.z + t.x
        m.w += t.alpha * min(max(t.delta, -m.p.limit), m.p.limit) * m.z


td.check(ClippedTD())
result = td.train(ClippedTD(alpha=0.3), "random-walk", episodes=20, runs=100)
print(result.episodes.groupby("episode").rms_error.mean().iloc[[0, -1]])
