"""Tile coding."""

import functools
import math
from collections.abc import Callable
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features.base import MAX_WEIGHTS, Coded, Encoding, Features, coded, constant, sparse_view
from tdlambda.numerics.random import stream

_LARGEST_DIRECT = 2**20
_LARGEST_TABLE = 50_000_000


class Tiles(Features, stored_as="Tiles"):
    """`tilings` overlapping grids, each `tiles` across `bounds`, which has one (low, high) a dimension.

    Tiling k is shifted by k·(1, 3, 5, ...)/tilings of a tile. An observation past a bound gets the edge tile.
    `tiles` may give a number for each dimension. The dimensions listed in `categorical` are not shifted, so
    nothing is shared between their tiles. Tiles are hashed into `hash_size` cells if that is given, and into
    2^20 when there are more than that.

        td.Tiles([(-1.2, 0.5), (-0.07, 0.07)])([-0.5, 0.0])    # the 8 active indices
    """

    bounds: Any = field(kw_only=False)
    tilings: int = 8
    tiles: Any = 8
    hash_size: int | None = None
    categorical: tuple[int, ...] = ()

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
        if self.hash_size is not None:
            checks.count("hash_size", self.hash_size, self.tilings, MAX_WEIGHTS)
        if sum(self._across) * self.tilings**2 > _LARGEST_TABLE:
            raise ValueError(f"tilings² × tiles, summed over the dimensions, is limited to {_LARGEST_TABLE:,}")

    @property
    def _across(self) -> tuple[int, ...]:
        return self.tiles if isinstance(self.tiles, tuple) else (self.tiles,) * len(self.bounds)

    @property
    def _spans(self) -> list[int]:
        """A shifted grid needs one more tile to cover the bounds."""
        return [n + (d not in self.categorical) for d, n in enumerate(self._across)]

    @property
    def hashed(self) -> bool:
        return self.hash_size is not None or self.tilings * math.prod(self._spans) > _LARGEST_DIRECT

    @property
    def size(self) -> int:
        return (self.hash_size or _LARGEST_DIRECT) if self.hashed else self.tilings * math.prod(self._spans)

    @property
    def obs_width(self) -> int:
        return len(self.bounds)

    @property
    def squared_norm(self) -> float:
        return float(self.tilings)

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return Encoding(_encoder(view := sparse_view(self.tilings)), view), coded(self, self._grid, self.tilings)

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


@functools.cache
def _encoder(view: Callable[..., Any]) -> Callable[..., bool]:
    @op
    def encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
        grid, out, finite = data.tables, view(data, obs, slot).row, True
        for k in range(len(out)):
            out[k] = 0
        for d in range(len(obs)):
            axis, finite = grid.axes[d], finite & (abs(obs[d]) < np.inf)
            place = (obs[d] - axis.low) * axis.density
            cell = int(min(place if place > 0 else 0.0, axis.last))
            part = grid.parts[np.uintp(axis.first_part + cell)]
            for k in range(len(out)):
                out[k] += part[k]
        if grid.buckets:  # each tiling has its own buckets, so a collision never repeats an index
            for k in range(len(out)):
                out[k] = k * grid.buckets + ((out[k] & 0xFFFFFFFF) * grid.buckets >> 32)
        return finite

    return encode
