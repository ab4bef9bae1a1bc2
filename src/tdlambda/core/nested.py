"""Nested observations whose space is not known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np


def leaves(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf with the keys that lead to it, in the order that Gymnasium's `Dict` has by default."""
    if (keys := _keys(tree)) is None:
        yield path, tree
        return
    for key in keys:
        yield from leaves(tree[key], (*path, key))


def nodes(tree: Any) -> Iterator[Any]:
    """The tree, its branches and its leaves."""
    yield tree
    for key in _keys(tree) or ():
        yield from nodes(tree[key])


def _keys(tree: Any) -> Any:
    if isinstance(tree, Mapping):
        try:
            return sorted(tree)
        except TypeError:  # keys of mixed types stay as they came
            return list(tree)
    if isinstance(tree, np.ndarray):
        return range(len(tree)) if tree.ndim > 0 and tree.dtype == object else None
    return range(len(tree)) if isinstance(tree, Sequence) and not isinstance(tree, (str, bytes)) else None
