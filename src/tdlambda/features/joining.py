"""One encoder from several: each part reads its dimensions, and writes its stretch of a shared row."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import after, window
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import op
from tdlambda.features.base import (
    PADDING,
    SPARE_SLOT,
    Coded,
    Encoding,
    Features,
    constant,
    dense_view,
    sparse_view,
    varying_view,
)
from tdlambda.memory.feature_vectors import LISTED, Mixed
from tdlambda.numerics.arrays import copy, fill

LARGEST_WHOLE = 2.0**62
_REFUSED = -1


class Part(NamedTuple):
    """Features that are not made of others, and the dimensions of the whole observation that they see."""

    features: Features
    dimensions: tuple[int, ...]

    @property
    def entries(self) -> int:
        """The most indices or values that it gives. Those that are read in place have no rows of their own."""
        return self.features.compile(1)[1].rows.shape[1] or len(self.dimensions)


class _PartData(NamedTuple):
    coded: Any
    dimensions: np.ndarray
    obs: np.ndarray  # room for what it sees, in its own dtype
    largest: float  # that dtype holds anything smaller
    size: int
    first: int  # the index of its first feature


class _Tables(NamedTuple):
    parts: Any  # (the first, (the second, ... None))
    least_width: int
    places: np.ndarray  # as `Mixed` has them
    lengths: np.ndarray  # how much of each slot's row is filled


def joined(parts: Sequence[Part], sparse: bool, least_width: int) -> tuple[Encoding, Coded]:
    """Unless the whole is `sparse`, sparse parts are written out in full."""
    steps, data, places = [], [], list[int]()
    *firsts, size = itertools.accumulate((part.features.size for part in parts), initial=0)
    # Lists that vary in length come last in the row, so that every real value keeps its column.
    for part, first in sorted(zip(parts, firsts, strict=True), key=lambda pair: sparse and pair[0].features.varying):
        features, listed = part.features, sparse and part.features.sparse
        encoding, coded = features.compile(1)
        write = _list_indices if listed else _count_indices if features.sparse else _copy_values
        steps.append((encoding.encode, encoding.view, write))
        entries, obs = part.entries if listed else features.size, np.zeros(len(part.dimensions), features.obs_dtype)
        largest = np.inf if obs.dtype.kind == "f" else LARGEST_WHOLE
        data.append(_PartData(coded, constant(part.dimensions, np.int64), obs, largest, features.size, first))
        places += [LISTED] * entries if listed else range(first, first + entries)
    rows = allocate((SPARE_SLOT + 1, len(places)))
    varying = any(part.features.varying for part in parts)
    view: Callable[..., Any] = dense_view if not sparse else _varying_mixed_view if varying else _mixed_view
    if all(part.features.sparse for part in parts):
        rows, view = rows.view(np.int64), varying_view if varying else sparse_view(len(places))
    tables = _Tables(_chained(data), least_width, constant(places, np.int64), np.zeros(len(rows), np.int64))
    return Encoding(_encoder(_in_turn(tuple(steps))), view), Coded(rows, tables, size)


def _chained(data: Sequence[_PartData]) -> Any:
    return (data[0], _chained(data[1:])) if data else None


def in_full(rows: np.ndarray, data: Coded) -> np.ndarray:
    """Rows of `Mixed` vectors as full vectors."""
    places = data.tables.places[: rows.shape[1]]
    listed, full = places == LISTED, np.zeros((len(rows), data.block))
    full[:, places[~listed]] = rows[:, ~listed]
    np.add.at(full, (np.arange(len(rows))[:, None], rows[:, listed].astype(np.int64)), rows[:, listed] != PADDING)
    return full


@functools.cache
def _encoder(write_parts: Callable[..., int]) -> Callable[..., bool]:
    @op
    def encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
        if len(obs) < data.tables.least_width:
            return False
        length = write_parts(data.tables.parts, obs, data.rows[slot], 0)
        data.tables.lengths[slot] = max(length, 0)
        return length != _REFUSED

    return encode


@functools.cache
def _in_turn(steps: tuple[Any, ...]) -> Callable[..., int]:
    """A function that writes the parts from `column` on, and returns where they end."""
    if not steps:
        return _no_more
    (encode, view, write), write_rest = steps[0], _in_turn(steps[1:])

    @op
    def write_parts(parts: Any, obs: np.ndarray, row: np.ndarray, column: int) -> int:
        part, rest = parts
        if not (_gather(part, obs) and encode(part.coded, part.obs, 0)):
            return _REFUSED
        written = write(after(row, column), view(part.coded, part.obs, 0).row, part)
        return write_rest(rest, obs, row, column + written)

    return write_parts


@op
def _no_more(parts: None, obs: np.ndarray, row: np.ndarray, column: int) -> int:
    return column


@op
def _gather(part: _PartData, obs: np.ndarray) -> bool:
    """False if a number is not finite, or is a fraction where the part takes whole numbers."""
    for j in range(len(part.dimensions)):
        value = obs[np.uintp(part.dimensions[j])]
        if not abs(value) < part.largest:
            return False
        part.obs[j] = value
        if part.obs[j] != value:
            return False
    return True


@op
def _list_indices(out: np.ndarray, indices: np.ndarray, part: _PartData) -> int:
    for j in range(len(indices)):
        out[j] = part.first + indices[j]
    return len(indices)


@op
def _count_indices(out: np.ndarray, indices: np.ndarray, part: _PartData) -> int:
    fill(window(out, 0, part.size), 0.0)
    for j in range(len(indices)):
        out[np.uintp(indices[j])] += 1.0
    return part.size


@op
def _copy_values(out: np.ndarray, values: np.ndarray, part: _PartData) -> int:
    copy(out, values)
    return len(values)


@op
def _mixed_view(data: Coded, obs: np.ndarray, slot: int) -> Mixed:
    return Mixed(data.rows[slot], data.tables.places, data.block, 0)


@op
def _varying_mixed_view(data: Coded, obs: np.ndarray, slot: int) -> Mixed:
    return Mixed(window(data.rows[slot], 0, data.tables.lengths[slot]), data.tables.places, data.block, 0)
