"""A learner as compiled code holds it: nested tuples of arrays, which it changes in place."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.structs import struct
from tdlambda.memory.history import History
from tdlambda.memory.rule_state import RuleState

CLOCK = np.dtype([("steps", np.int64), ("episodes", np.int64), ("first", np.bool_)], align=True)


@struct
class LearnerState(NamedTuple):
    """All but the first two are the data of one part, or None."""

    rule: RuleState
    clock: np.ndarray
    requirement: Any = None
    step_sizes: Any = None
    features: Any = None
    signals: Any = None  # of γ, λ and interest
    policy: Any = None
    trail: Any = None


def masked(state: LearnerState, masks: Any) -> LearnerState:
    """The same learner, sharing every array, for the loops that heed these masks."""
    return state._replace(policy=state.policy._replace(masks=masks))


def packed(state: LearnerState) -> tuple[LearnerState, np.ndarray]:
    """`state` moved into one block, so that a new run is one copy away."""
    sizes: list[int] = []
    _with_arrays(state, lambda array: sizes.append(-(-array.nbytes // 64) * 64))
    block, starts = allocate((sum(sizes) // 8,)).view(np.uint64), iter(np.cumsum([0, *sizes]).tolist())

    def move(array: np.ndarray) -> np.ndarray:
        moved = np.ndarray(array.shape, array.dtype, block, next(starts)).view(type(array))
        moved[...] = array
        return moved

    return _with_arrays(state, move), block


def _with_arrays(tree: Any, replace: Callable[[np.ndarray], Any]) -> Any:
    """With each writable array replaced. A history, which grows and which each episode starts afresh, is left."""
    if isinstance(tree, np.ndarray) and tree.flags.writeable:
        return replace(tree)
    if not isinstance(tree, tuple) or isinstance(tree, History):
        return tree
    branches = [_with_arrays(branch, replace) for branch in tree]
    return type(tree)(*branches) if hasattr(tree, "_fields") else tuple(branches)
