"""How the episode loop scores a prediction: against the true values, or against the returns that then came."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import nothing, op
from tdlambda.engine.state import LearnerState
from tdlambda.families.transition import Transition
from tdlambda.features.base import SPARE_SLOT, Encoding

# A run's running sums: the interval's squared TD errors, and then those of `_follow_returns`.
TD_SQUARES, _EPISODE, _INTERVAL, _REACH, _OWED, _GAMMA, _BOOTSTRAP, SUMS = range(8)


@op
def _no_errors(*arguments: Any) -> tuple[float, float]:
    return 0.0, 0.0


class Scorer(NamedTuple):
    # (s, sums, truth, probe, position, whether the episode ends, whether the interval does) -> their squared errors
    errors: Callable[..., Any] = _no_errors
    follow: Callable[..., Any] = nothing  # (sums, transition, value, δ), after each step that is learned
    watch: Callable[..., Any] = nothing  # (s, sums, transition), after each step that is not


@functools.cache
def against_truth(encoding: Encoding, worth: Callable[..., Any]) -> Scorer:
    """A row of `truth` is a true value, its weight in the error, and the observation."""
    encode, view = encoding.encode, encoding.view

    @op
    def errors(s: LearnerState, sums: Any, truth: np.ndarray, probe: Any, at: Any, ended: bool, due: bool) -> Any:
        error = 0.0
        for k in range(len(truth)):
            for d in range(len(probe)):
                probe[d] = truth[k, 2 + d]
            if not encode(s.features, probe, SPARE_SLOT):
                return error + np.nan, error + np.nan
            miss = worth(s.rule.numbers(), s.rule.store.value(0, view(s.features, probe, SPARE_SLOT))) - truth[k, 0]
            error += truth[k, 1] * miss * miss
        return error, error

    return Scorer(errors)


@functools.cache
def against_returns(worth: Callable[..., Any]) -> Scorer:
    @op
    def watch(s: LearnerState, sums: np.ndarray, t: Transition) -> None:
        n, store = s.rule.numbers(), s.rule.store
        value = worth(n, store.value(0, t.x))
        later = 0.0 if t.terminated else t.gamma_next * worth(n, store.value(0, t.x_next))
        _follow_returns(sums, t, value, t.reward + later - value)

    return Scorer(_errors_of_returns, _follow_returns, watch)


@op
def _follow_returns(sums: np.ndarray, t: Transition, value: float, delta: float) -> None:
    """Keep Σ(G - V)² over the predictions V so far, where each return G ends, for now, with the newest value.

    A step moves every earlier error by one `change`, discounted by that prediction's g. So two sums do for all of
    them: the reach Σg², and what is owed, Σg(G - V).
    """
    reach, owed, gamma = sums[_REACH], sums[_OWED], sums[_GAMMA]
    change = gamma * (value + delta) - sums[_BOOTSTRAP]
    growth = change * (2 * owed + reach * change) + delta * delta
    sums[_EPISODE] += growth
    sums[_INTERVAL] += growth
    sums[_REACH], sums[_OWED] = 1 + gamma * gamma * reach, delta + gamma * (owed + reach * change)
    sums[_GAMMA], sums[_BOOTSTRAP] = t.gamma_next, value + delta - t.reward


@op
def _errors_of_returns(s: LearnerState, sums: Any, truth: Any, probe: Any, at: Any, ended: bool, due: bool) -> Any:
    errors = max(sums[_EPISODE], 0.0) / at.length, max(sums[_INTERVAL], 0.0) / at.tally_steps
    if ended:
        forget_episode(sums)
    if due:
        sums[_INTERVAL] = 0.0
    return errors


@op
def forget_episode(sums: np.ndarray) -> None:
    sums[_EPISODE] = sums[_REACH] = sums[_OWED] = sums[_GAMMA] = sums[_BOOTSTRAP] = 0.0
