"""Recursive least-squares TD(λ)."""

from typing import Any

import numpy as np

from tdlambda.algorithms.base import TraceAlgorithm, Traits
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.memory.declarations import Array, State
from tdlambda.numerics.arrays import add_scaled
from tdlambda.rules.arguments import Memory, Step

_MOST_FEATURES = 10_000


@op
def _add_rows(total: np.ndarray, factor: float, x: Any, matrix: np.ndarray) -> None:
    """total += factor · xᵀ matrix"""
    for j in range(len(x.row)):
        i, value = x.entry(j)
        add_scaled(total, 0, factor * value, matrix[i])


def lstd(m: Memory, t: Step) -> None:
    """`inverse` is A⁻¹, `gain` is A⁻¹z, and `row` is (x - γ'x')ᵀA⁻¹."""
    inverse, gain, row = m.inverse, m.work[0], m.work[1]
    m.z = t.rho * t.gamma * t.lam * m.z + t.rho * t.x
    for i in range(len(gain)):
        gain[i], row[i] = m.z @ m.as_vector(inverse[i]), 0.0
    _add_rows(row, 1.0, t.x.compiled, inverse)
    if t.gamma_next:
        _add_rows(row, -t.gamma_next, t.x_next.compiled, inverse)
    scale = 1 / (1 + m.z @ m.as_vector(row))
    m.w += scale * t.delta * m.as_vector(gain)
    for i in range(len(gain)):
        add_scaled(inverse[i], 0, -scale * gain[i], row)


class LSTD(TraceAlgorithm, stored_as="LSTD"):
    """LSTD(λ): TD(λ)'s fixed point for the data so far, at O(features²) a step and with no step size.

        z = ρ(γλz + x);  A += z(x - γ'x')ᵀ;  b += Rz;  w = A⁻¹b

    A starts as `regularisation`·I, which pulls towards the first weights. Boyan (2002).
    """

    regularisation: float = 1.0

    traits = Traits(rho=True)
    rule = staticmethod(lstd)

    def __post_init__(self) -> None:
        if self.alpha is not None:
            raise ValueError("LSTD has no step size; leave alpha out")
        checks.positive("regularisation", self.regularisation)
        super().__post_init__()

    @property
    def state(self) -> State:  # type: ignore[override]
        return State(inverse=Array(make=self._first_inverse), work=Array(make=lambda n: allocate((2, n)), lasts="step"))

    def step_sizes_follow_norm(self) -> bool:
        return False

    def _first_inverse(self, n_weights: int) -> np.ndarray:
        checks.count("the number of features for LSTD", n_weights, high=_MOST_FEATURES)
        inverse = allocate((n_weights, n_weights))
        np.fill_diagonal(inverse, 1 / self.regularisation)
        return inverse
