"""What some methods ask of each transition, beyond what all do."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import nothing, op
from tdlambda.core import status
from tdlambda.features.base import Features


class Requirement(NamedTuple):
    check: Callable[..., int] = nothing  # (data, transition) -> status
    data: Any = None


def binary(features: Features, method: str) -> Requirement:
    if not features.can_be_binary:
        raise ValueError(f'this trace needs binary features, unlike {features!r}; use {method}(trace="dutch")')
    return Requirement() if features.always_binary else Requirement(_is_binary, np.zeros(features.size, bool))


@op
def _is_binary(marks: np.ndarray, t: Any) -> int:
    x, binary = t.x, True
    for j in range(len(x.row)):
        i, value = x.entry(j)
        binary &= (value == 0 or value == 1) and not marks[i]
        marks[i] = True
    for j in range(len(x.row)):
        marks[x.entry(j)[0]] = False
    return status.OK if binary else status.NOT_BINARY


@op
def _is_undiscounted(data: None, t: Any) -> int:
    return status.OK if t.gamma_next == 1 else status.DISCOUNTED


@op
def _has_no_gap(data: None, t: Any) -> int:
    return status.GAP if t.after_gap else status.OK


UNDISCOUNTED = Requirement(_is_undiscounted)
UNBROKEN = Requirement(_has_no_gap)  # for methods that put updates off, and learn of a gap too late to make them
