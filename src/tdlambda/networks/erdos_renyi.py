"""The Erdős-Rényi sparse start, which spreads the kept weights over all the layers together."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def kept_shares(shapes: Sequence[tuple[int, ...]], density: float) -> np.ndarray:
    """For matrices of these shapes, the share of each to keep, so that `density` of all their weights are.

    Each keeps a number in proportion to the sum of its sides. One that would then overflow is dense.
    """
    sizes, sides = np.array([math.prod(shape) for shape in shapes]), np.array([sum(shape) for shape in shapes])
    shares, sparse = np.ones(len(shapes)), np.ones(len(shapes), bool)
    while sparse.any():
        to_keep = density * sizes.sum() - sizes[~sparse].sum()
        shares[sparse] = to_keep * sides[sparse] / sides[sparse].sum() / sizes[sparse]
        if shares.max() <= 1:
            break
        sparse &= shares <= 1
        shares[~sparse] = 1
    return shares


def erdos_renyi_weights(layers: Sequence[Any], sparsity: float, rng: np.random.Generator) -> np.ndarray:
    """The layers' dense first weights, with the share `sparsity` of all their matrices zeroed."""
    weighted = [layer for layer in layers if layer.n_weights()]
    shapes, parts = [layer.matrix_shape() for layer in weighted], [layer.first_weights(rng, 0.0) for layer in weighted]
    for weights, shape, share in zip(parts, shapes, kept_shares(shapes, 1 - sparsity), strict=True):
        size = math.prod(shape)
        weights[rng.permutation(size)[round(share * size) :]] = 0
    return np.concatenate(parts)
