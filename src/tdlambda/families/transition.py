"""A transition as every loop hands it over, and what a family makes of it."""

from typing import Any, NamedTuple

from tdlambda.compiler.structs import struct


@struct
class Transition(NamedTuple):
    """At termination the next observation and its features are copies of the last."""

    x: Any
    x_next: Any
    reward: Any
    gamma_next: Any
    lam_next: Any
    terminated: bool = False
    truncated: bool = False
    rho: Any = 1.0
    interest: Any = 1.0
    obs: Any = None
    next_obs: Any = None
    action: Any = None  # an array, so that it can be continuous
    next_action: int = 0
    behaviour: float = 0.0  # b(A|S), or 0 if the agent's own policy chose
    just_chosen: bool = False  # the policy still has the values that it chose the latest action by
    after_gap: bool = False  # the episode's last transition did not arrive where this one starts


@struct
class Appraisal(NamedTuple):
    """The features and the values that the rule learns from; see `td.Step`."""

    x: Any
    x_next: Any
    value: Any
    next_value: Any
    lam: Any
    rho: Any = 1.0
    action: int = 0
    n_actions: int = 1
    choice: Any = None
    status: int = 0
    next_expected: Any = None
