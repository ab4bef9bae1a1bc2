"""Nested observations, and the nested spaces that describe them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np


def leaves(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf with the keys that lead to it, in the order of the flat observation: mappings by sorted key."""
    if isinstance(tree, Mapping):
        keys: Any = sorted(tree)
    elif _is_sequence(tree):
        keys = range(len(tree))
    else:
        yield path, tree
        return
    for key in keys:
        yield from leaves(tree[key], (*path, key))


def _is_sequence(tree: Any) -> bool:
    if isinstance(tree, np.ndarray):
        return tree.ndim > 0 and tree.dtype == object
    return isinstance(tree, Sequence) and not isinstance(tree, (str, bytes))
