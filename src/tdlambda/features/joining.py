"""One encoder from several: each part reads its dimensions, and writes its stretch of a shared row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import window
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import op
from tdlambda.features.base import SPARE_SLOT, Coded, Encoding, Features, constant, dense_view, sparse_view
from tdlambda.memory.feature_vectors import LISTED, Mixed
from tdlambda.numerics.arrays import copy, fill

LARGEST_WHOLE = 2.0**62


class Part(NamedTuple):
    """Features that are not made of others, and the dimensions of the whole observation that they see."""

    features: Features
    dimensions: tuple[int, ...]

    @property
    def entries(self) -> int:
        """How many indices or values it gives. Those that are read in place have no rows of their own."""
        return self.features.compile(1)[1].rows.shape[1] or len(self.dimensions)


class _PartData(NamedTuple):
    coded: Any
    dimensions: np.ndarray
    obs: np.ndarray  # room for what it sees, in its own dtype
    largest: float  # that dtype holds anything smaller
    column: int  # where its stretch of the row starts
    entries: int
    first: int  # the index of its first feature


class _Tables(NamedTuple):
    parts: Any  # (the first, (the second, ... None))
    least_width: int
    places: np.ndarray  # as `Mixed` has them


def joined(parts: Sequence[Part], sparse: bool, least_width: int) -> tuple[Encoding, Coded]:
    """Unless the whole is `sparse`, sparse parts are written out in full."""
    steps, data, places, size = [], [], list[int](), 0
    for part in parts:
        features, listed = part.features, sparse and part.features.sparse
        encoding, coded = features.compile(1)
        write = _list_indices if listed else _count_indices if features.sparse else _copy_values
        steps.append((encoding.encode, encoding.view, write))
        entries, obs = part.entries if listed else features.size, np.zeros(len(part.dimensions), features.obs_dtype)
        largest = np.inf if obs.dtype.kind == "f" else LARGEST_WHOLE
        data.append(_PartData(coded, constant(part.dimensions, np.int64), obs, largest, len(places), entries, size))
        places += [LISTED] * entries if listed else range(size, size + entries)
        size += features.size
    rows = allocate((SPARE_SLOT + 1, len(places)))
    view: Callable[..., Any] = _mixed_view if sparse else dense_view
    if all(part.features.sparse for part in parts):
        rows, view = rows.view(np.int64), sparse_view(len(places))
    tables = _Tables(_chained(data), least_width, constant(places, np.int64))
    return Encoding(_encoder(_in_turn(tuple(steps))), view), Coded(rows, tables, size)


def _chained(data: Sequence[_PartData]) -> Any:
    return (data[0], _chained(data[1:])) if data else None


def in_full(rows: np.ndarray, data: Coded) -> np.ndarray:
    """Rows of `Mixed` vectors as full vectors."""
    places = data.tables.places
    listed, full = places == LISTED, np.zeros((len(rows), data.block))
    full[:, places[~listed]] = rows[:, ~listed]
    np.add.at(full, (np.arange(len(rows))[:, None], rows[:, listed].astype(np.int64)), 1.0)
    return full


@functools.cache
def _encoder(write_parts: Callable[..., bool]) -> Callable[..., bool]:
    @op
    def encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
        return len(obs) >= data.tables.least_width and write_parts(data.tables.parts, obs, data.rows[slot])

    return encode


@functools.cache
def _in_turn(steps: tuple[Any, ...]) -> Callable[..., bool]:
    if not steps:
        return _no_more
    (encode, view, write), write_rest = steps[0], _in_turn(steps[1:])

    @op
    def write_parts(parts: Any, obs: np.ndarray, row: np.ndarray) -> bool:
        part, rest = parts
        if not (_gather(part, obs) and encode(part.coded, part.obs, 0)):
            return False
        write(window(row, part.column, part.entries), view(part.coded, part.obs, 0).row, part.first)
        return write_rest(rest, obs, row)

    return write_parts


@op
def _no_more(parts: None, obs: np.ndarray, row: np.ndarray) -> bool:
    return True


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
def _list_indices(out: np.ndarray, indices: np.ndarray, first: int) -> None:
    for j in range(len(indices)):
        out[j] = first + indices[j]


@op
def _count_indices(out: np.ndarray, indices: np.ndarray, first: int) -> None:
    fill(out, 0.0)
    for j in range(len(indices)):
        out[np.uintp(indices[j])] += 1.0


@op
def _copy_values(out: np.ndarray, values: np.ndarray, first: int) -> None:
    copy(out, values)


@op
def _mixed_view(data: Coded, obs: np.ndarray, slot: int) -> Mixed:
    return Mixed(data.rows[slot], data.tables.places, data.block, 0)
