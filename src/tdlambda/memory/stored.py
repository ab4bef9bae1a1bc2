"""Vectors as a checkpoint holds them, in one form for every store.

A vector is `scale` × (`entries` + Σ `owes/TRACE` × that trace's `entries`). Each array has any stacking axis first,
then the weights (or 1), then the lanes. A store adds what it needs to carry on bit for bit, under its own name.
"""

from collections.abc import Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]


def value_of(saved: Arrays, name: str) -> np.ndarray:
    prefix = f"vectors/{name}/owes/"
    owed = (saved[key] * saved[f"vectors/{key[len(prefix) :]}/entries"] for key in saved if key.startswith(prefix))
    return saved[f"vectors/{name}/scale"] * (saved[f"vectors/{name}/entries"] + sum(owed))


def fill_from(saved: Arrays, targets: Arrays) -> None:
    """Copy each saved array into the target of its name."""
    for name, target in targets.items():
        target[...] = fitting(saved, name, target)


def fitting(saved: Arrays, name: str, like: np.ndarray) -> np.ndarray:
    if name not in saved:
        raise ValueError(f"it has no {name}")
    if (saved[name].shape, saved[name].dtype) != (like.shape, like.dtype):
        raise ValueError(f"its {name} does not fit these settings")
    return saved[name]


def under(prefix: str, saved: Arrays) -> dict[str, np.ndarray]:
    """The arrays in the folder `prefix`, by the rest of their names."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in saved.items() if name.startswith(f"{prefix}/")}


def inside(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}
