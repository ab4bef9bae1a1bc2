"""Tile coding."""

import functools
import math
from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import window
from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.core.pieces import added_later
from tdlambda.features.base import (
    MAX_WEIGHTS,
    UNLIMITED,
    Coded,
    Encoding,
    Features,
    Limits,
    coded,
    constant,
    dimensions_in,
    sparse_view,
)
from tdlambda.numerics.arrays import all_finite, fill
from tdlambda.numerics.random import stream

_LARGEST_DIRECT = 2**20
_LARGEST_TABLE = 50_000_000


class Tiles(Features, stored_as="Tiles"):
    """`tilings` overlapping grids, each `tiles` across `bounds`, which has one (low, high) a dimension.

    Tiling k is shifted by k·(1, 3, 5, ...)/tilings of a tile. An observation past a bound gets the edge tile.
    `tiles` may give a number for each dimension. The dimensions listed in `categorical` are not shifted, so
    nothing is shared between their tiles. Tiles are hashed into `hash_size` cells if that is given, and into
    2^20 when there are more than that.

    With `groups`, such as [(0, 1), (2,)], each group of dimensions has `tilings` tilings of its own, and an equal
    share of `hash_size`.

        td.Tiles([(-1.2, 0.5), (-0.07, 0.07)])([-0.5, 0.0])    # the 8 active indices
    """

    bounds: Any = field(kw_only=False)
    tilings: int = 8
    tiles: Any = 8
    hash_size: int | None = None
    categorical: tuple[int, ...] = ()
    groups: Any = added_later()

    sparse = always_binary = True

    def __post_init__(self) -> None:
        self._normalise("bounds", checks.bounds(self.bounds))
        self._normalise("tilings", checks.count("tilings", self.tilings))
        dimensions = len(self.bounds)
        if np.ndim(self.tiles) == 0:
            self._normalise("tiles", checks.count("tiles", self.tiles))
        elif len(self.tiles) != dimensions:
            raise ValueError(f"tiles gives {len(self.tiles)} numbers for {dimensions} dimensions")
        else:
            self._normalise("tiles", tuple(checks.count("tiles", n) for n in self.tiles))
        exact = tuple(checks.count("a categorical dimension", d, 0, dimensions - 1) for d in self.categorical)
        self._normalise("categorical", exact)
        if self.groups is not None:
            if not np.iterable(self.groups) or not (groups := list(self.groups)):
                raise ValueError(f"groups must list groups of dimensions, such as [(0, 1), (2,)], got {self.groups!r}")
            self._normalise("groups", tuple(dimensions_in("a group", group, dimensions) for group in groups))
        if self.hash_size is not None:
            checks.count("hash_size", self.hash_size, self._active, MAX_WEIGHTS)
        across = self._across
        if sum(across[d] for d in self._tiled) * self.tilings**2 > _LARGEST_TABLE:
            raise ValueError(f"tilings² × tiles, summed over the dimensions, is limited to {_LARGEST_TABLE:,}")
        checks.count("the number of tiles", self.size, high=MAX_WEIGHTS)

    @property
    def _active(self) -> int:
        return self.tilings * len(self.groups or [()])

    @property
    def _tiled(self) -> list[int]:
        """The dimensions of each group in turn."""
        return [d for group in self.groups or [range(len(self.bounds))] for d in group]

    @functools.cached_property
    def _each_group(self) -> list["Tiles"]:
        across, share = self._across, self.hash_size and self.hash_size // len(self.groups)
        return [
            Tiles(
                [self.bounds[d] for d in group],
                tilings=self.tilings,
                tiles=[across[d] for d in group],
                hash_size=share,
                categorical=tuple(place for place, d in enumerate(group) if d in self.categorical),
            )
            for group in self.groups
        ]

    @property
    def _across(self) -> tuple[int, ...]:
        return self.tiles if isinstance(self.tiles, tuple) else (self.tiles,) * len(self.bounds)

    @property
    def _spans(self) -> list[int]:
        """A shifted grid needs one more tile to cover the bounds."""
        return [n + (d not in self.categorical) for d, n in enumerate(self._across)]

    @property
    def hashed(self) -> bool:
        if self.groups:
            return any(group.hashed for group in self._each_group)
        return self.hash_size is not None or self.tilings * math.prod(self._spans) > _LARGEST_DIRECT

    @property
    def size(self) -> int:
        if self.groups:
            return self.hash_size or sum(group.size for group in self._each_group)
        return (self.hash_size or _LARGEST_DIRECT) if self.hashed else self.tilings * math.prod(self._spans)

    @property
    def obs_width(self) -> int:
        return len(self.bounds)

    @property
    def squared_norm(self) -> float:
        return float(self._active)

    @property
    def limits(self) -> Limits:
        tiled = set(self._tiled)
        return tuple(pair if d in tiled else UNLIMITED for d, pair in enumerate(self.bounds))

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        view = sparse_view(self._active)
        encode, tables = (_encode_groups, self._grids) if self.groups else (_encoder(view), self._grid)
        return Encoding(encode, view), coded(self, tables, self._active)

    @functools.cached_property
    def _grids(self) -> "_Grids":
        """The groups' grids end to end, so that one loop serves any number of groups."""
        grids = [group._grid for group in self._each_group]
        axes, groups = np.concatenate([grid.axes for grid in grids]), []
        first_axis = first_part = first_index = 0
        for group, grid in zip(self._each_group, grids, strict=True):
            end = first_axis + len(grid.axes)
            axes["first_part"][first_axis:end] += first_part
            groups.append((first_axis, end, grid.buckets, first_index))
            first_axis, first_part, first_index = end, first_part + len(grid.parts), first_index + group.size
        parts = constant(np.concatenate([grid.parts for grid in grids]), np.uint32)
        return _Grids(constant(axes, _AXIS), parts, constant(self._tiled, np.int64), constant(groups, np.int64))

    @functools.cached_property
    def _grid(self) -> "_Grid":
        """Each dimension is cut into tiles × tilings cells, and each cell adds a fixed part to every index."""
        tiling, spans, axes = np.arange(self.tilings), self._spans, []
        parts: list[np.ndarray] = []
        for d, ((low, high), tiles) in enumerate(zip(self.bounds, self._across, strict=True)):
            cells = tiles * self.tilings
            axes.append((low, cells / (high - low), cells - 1, sum(map(len, parts))))
            shift = tiling * (2 * d + 1) % self.tilings * (d not in self.categorical)
            tile = (np.arange(cells)[:, None] + shift) // self.tilings
            if self.hashed:
                with np.errstate(over="ignore"):
                    parts.append(stream(d, tiling, tile) >> np.uint64(32))
            else:
                parts.append(tile * math.prod(spans[d + 1 :]) + (d == 0) * tiling * math.prod(spans))
        buckets = self.size // self.tilings if self.hashed else 0
        return _Grid(constant(axes, _AXIS), constant(np.concatenate(parts), np.uint32), buckets)


_AXIS = np.dtype([("low", float), ("density", float), ("last", float), ("first_part", np.int64)])


class _Grid(NamedTuple):
    axes: np.ndarray
    parts: np.ndarray
    buckets: int


class _Grids(NamedTuple):
    axes: np.ndarray
    parts: np.ndarray
    dimensions: np.ndarray  # of each axis
    groups: np.ndarray  # for each: its first axis and the one after its last, its buckets, and its first index


@op
def _add_part(out: np.ndarray, parts: np.ndarray, axis: Any, value: float) -> None:
    place = (value - axis.low) * axis.density
    cell = int(min(place if place > 0 else 0.0, axis.last))
    part = parts[np.uintp(axis.first_part + cell)]
    for k in range(len(out)):
        out[k] += part[k]


@op
def _hash(out: np.ndarray, buckets: int) -> None:
    if buckets:  # each tiling has its own buckets, so a collision never repeats an index
        for k in range(len(out)):
            out[k] = k * buckets + ((out[k] & 0xFFFFFFFF) * buckets >> 32)


@op
def _encode_groups(data: Coded, obs: np.ndarray, slot: int) -> bool:
    grids, row = data.tables, data.rows[slot]
    tilings = grids.parts.shape[1]
    fill(row, 0)
    for g in range(len(grids.groups)):
        group, out = grids.groups[g], window(row, g * tilings, tilings)
        for a in range(group[0], group[1]):
            _add_part(out, grids.parts, grids.axes[a], obs[grids.dimensions[a]])
        _hash(out, group[2])
        for k in range(tilings):
            out[k] += group[3]
    return all_finite(obs)


@functools.cache
def _encoder(view: Callable[..., Any]) -> Callable[..., bool]:
    @op
    def encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
        grid, out, finite = data.tables, view(data, obs, slot).row, True
        for k in range(len(out)):
            out[k] = 0
        for d in range(len(obs)):
            finite &= abs(obs[d]) < np.inf
            _add_part(out, grid.parts, grid.axes[d], obs[d])
        _hash(out, grid.buckets)
        return finite

    return encode
