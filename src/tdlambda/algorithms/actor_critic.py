"""Actor-critic with traces. The critic's weights are m.w and the actor's m.theta."""

from typing import Any

from tdlambda.algorithms.base import CreditingAlgorithm, Traits
from tdlambda.algorithms.rewards import Rewards, differential
from tdlambda.algorithms.td import accumulating
from tdlambda.core import checks
from tdlambda.memory.declarations import Number, State, Trace, Weights
from tdlambda.rules.arguments import Memory, Step


def actor_critic(m: Memory, t: Step) -> None:
    m.discount = 1.0 if t.first else t.gamma * m.discount
    gradient = m.discount * t.choice.x.mix(t.choice.score)
    m.z_theta = t.gamma * m.p.actor_lam * m.z_theta + gradient
    m.credit(m.theta, t.beta, t.delta, m.z_theta, gradient, importance=m.discount, lam=m.p.actor_lam)
    accumulating(m, t)


class ActorCritic(CreditingAlgorithm, stored_as="ActorCritic"):
    """Episodic actor-critic, with a softmax policy, or a Gaussian one for continuous actions.

        zw = γλ zw + ∇v;  zθ = γ actor_lam zθ + I ∇ln π(A|S);  I = γI
        w += αδ zw;  θ += βδ zθ

    Sutton and Barto (2018), section 13.5.
    """

    lam: float = 0.8
    actor_lam: float = 0.8
    beta: float | None = None

    traits = Traits(family="actor", networks=True, episodic=True)
    state = State(theta=Weights(), z_theta=Trace(), discount=Number(lasts="episode"))
    rule = staticmethod(actor_critic)
    beta_ratio = 0.1

    def __post_init__(self) -> None:
        checks.fraction("actor_lam", self.actor_lam)
        super().__post_init__()

    def check_decay(self, gamma: Any) -> None:
        super().check_decay(gamma)
        self.chosen_optimizer.check_decay(gamma, self.actor_lam)


class DifferentialActorCritic(ActorCritic, stored_as="DifferentialActorCritic"):
    """Actor-critic for continuing tasks, with no γ and no I.

        δ = R - R̄ + v(S') - v(S);  R̄ += reward_alpha·δ

    Sutton and Barto (2018), section 13.6.
    """

    reward_alpha: float = 0.001

    traits = Traits(family="actor", networks=True)
    safe_share = 0.02

    @property
    def rewards(self) -> Rewards:  # type: ignore[override]
        return differential(self.reward_alpha)

    def __post_init__(self) -> None:
        checks.positive("reward_alpha", self.reward_alpha)
        super().__post_init__()
