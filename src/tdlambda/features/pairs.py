"""Sparse features of a binary image: its set cells, and how they lie to one another."""

import math
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import window
from tdlambda.compiler.ops import op, subroutine
from tdlambda.compiler.structs import struct
from tdlambda.core import checks
from tdlambda.features.base import MAX_WEIGHTS, SPARE_SLOT, Coded, Encoding, Features, coded, varying_view
from tdlambda.numerics.arrays import fill
from tdlambda.numerics.random import stream

_MOST_SET = 10_000
SCENE_COPIES = 4  # so that the most specific feature takes a larger share of each step
WITH_CELL, SCENE, WITH_PATCH, CHANNEL = range(4)  # these keep the hashes of different kinds apart


class Pairs(Features, stored_as="Pairs"):
    """Binary features of an image of zeros and ones, whose `shape` is (rows, columns, channels). `train` fills that in.

    A set cell is *lone* if it is the only one of its channel, as a player or a ball is. There is a feature for:

    1. the bias, and each set cell;
    2. two set cells of different channels: the channels and their offset;
    3. a lone cell and a set cell: both cells;
    4. all the lone cells together, in four copies;
    5. a lone cell and an occupied place: the lone channel, the offset, and the channels at that place and beside it.

    The last three kinds are hashed into `hash_size` features. The work grows with the square of the number of set
    cells, so an image with more than `max_set` is refused. After Liang, Machado, Talvitie and Bowling (2016).
    """

    shape: Any = field(default=None, kw_only=False)
    hash_size: int = 2**20
    max_set: int = 512

    sparse = always_binary = varying = True

    def __post_init__(self) -> None:
        self._normalise("hash_size", checks.count("hash_size", self.hash_size, high=MAX_WEIGHTS))
        self._normalise("max_set", checks.count("max_set", self.max_set, high=_MOST_SET))
        if self.shape is None:
            return
        if np.shape(self.shape) != (3,):
            raise ValueError(f"shape must be (rows, columns, channels), such as (10, 10, 4), got {self.shape!r}")
        self._normalise("shape", tuple(checks.count("each entry of shape", n) for n in self.shape))
        checks.count("the number of features", self.size, high=MAX_WEIGHTS)

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> "Pairs":
        if len(shape) == 3 and self.shape in (None, shape):
            return self.replace(shape=shape)
        if self.shape is None or len(shape) > 1:
            wanted = self.shape or "(rows, columns, channels)"
            raise ValueError(f"td.Pairs takes images of shape {wanted}, but the task's observations have shape {shape}")
        return self

    @property
    def layout(self) -> "_Layout":
        if self.shape is None:
            raise ValueError("give the image's rows, columns and channels, as in td.Pairs((10, 10, 4))")
        rows, columns, channels = self.shape
        offsets, first_pair = (2 * rows - 1) * (2 * columns - 1), 1 + rows * columns * channels
        first_hashed = first_pair + math.comb(channels, 2) * offsets
        return _Layout(rows, columns, channels, offsets, first_pair, first_hashed, self.hash_size, self.max_set)

    @property
    def obs_width(self) -> int:
        return self.layout.first_pair - 1

    @property
    def size(self) -> int:
        """A stretch that starts at the last hashed place runs on past it."""
        return self.layout.first_hashed + self.hash_size + max(self.obs_width, self.layout.offsets) - 1

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        layout, most_set = self.layout, min(self.max_set, self.obs_width)
        pairs = min(math.comb(most_set, 2), layout.first_hashed - layout.first_pair)
        most_active = 1 + most_set + pairs + SCENE_COPIES + 2 * min(layout.channels, most_set) * most_set
        tables = _Tables(
            layout,
            cells=np.zeros(most_set, _CELL),
            starts=np.zeros(layout.channels + 1, np.int64),
            contents=np.zeros((layout.rows, layout.columns + 2), np.uint64),
            listed=np.zeros(self.size // 8 + 1, np.uint8),
            lengths=np.zeros(SPARE_SLOT + 1, np.int64),
        )
        return Encoding(_encode, varying_view), coded(self, tables, most_active + 1)  # `add` writes one ahead

    def as_row(self, obs: Any, name: str = "obs") -> np.ndarray:
        self._check_shape(name, getattr(obs, "shape", ()))
        return super().as_row(obs, name)

    def as_rows(self, batch: Any, name: str = "obs") -> np.ndarray:
        self._check_shape(f"each row of {name}", getattr(batch, "shape", ())[1:])
        return super().as_rows(batch, name)

    def _check_shape(self, name: str, shape: Any) -> None:
        """An image with its channels first has the right number of entries, in the wrong order."""
        if len(shape) > 1 and self.shape and tuple(shape[-3:]) != self.shape:
            raise ValueError(f"{name} has shape {tuple(shape)}, but {self!r} takes rows, columns and then channels")

    def complaint(self, obs: np.ndarray) -> str | None:
        if len(bad := np.flatnonzero((obs != 0) & (obs != 1))):
            row, column, channel = np.unravel_index(bad[0], self.shape)
            return f"has {obs[bad[0]]:g} at row {row}, column {column}, channel {channel}; td.Pairs takes only 0 and 1"
        if (count := np.count_nonzero(obs)) > self.max_set:
            return (
                f"has {count} set cells, and td.Pairs takes at most max_set={self.max_set}, since its work grows with "
                "their square; raise max_set, leave out a channel of background, or use a network"
            )
        return None


class _Layout(NamedTuple):
    """The features are the bias, the cells, the offsets of each pair of channels, and then the hashed ones."""

    rows: int
    columns: int
    channels: int
    offsets: int
    first_pair: int
    first_hashed: int
    hash_size: int
    max_set: int


# `number` counts the cells channel by channel. The difference of two cells' `position` identifies their offset.
_CELL = np.dtype([("row", int), ("column", int), ("number", int), ("position", int), ("patch", np.uint64)], align=True)


class _Tables(NamedTuple):
    layout: _Layout
    cells: np.ndarray  # the set ones, channel by channel
    starts: np.ndarray  # where each channel's are among those, and where they end
    contents: np.ndarray  # for each place, a hash of its channels; there is an empty column at each side
    listed: np.ndarray  # a bit for each feature, all clear between calls
    lengths: np.ndarray


@struct
class _Active(NamedTuple):
    """A list of features in which none is repeated."""

    row: np.ndarray
    listed: np.ndarray

    def add(self, length: int, feature: int) -> int:
        """Returns the new length."""
        byte, bit = np.uintp(feature >> 3), feature & 7
        is_new = 1 - (self.listed[byte] >> bit & 1)
        self.row[np.uintp(length)] = feature
        self.listed[byte] |= 1 << bit
        return length + is_new

    def unmark(self, length: int) -> None:
        for j in range(length):
            self.listed[np.uintp(self.row[j] >> 3)] = 0


@subroutine
def _encode(data: Coded, obs: np.ndarray, slot: int) -> bool:
    tables, active = data.tables, _Active(data.rows[slot], data.tables.listed)
    if not _find_cells(tables, obs):
        return False
    cells = window(tables.cells, 0, tables.starts[tables.layout.channels])
    _hash_patches(tables, cells)
    length = active.add(0, 0)
    for i in range(len(cells)):
        length = active.add(length, 1 + cells[i].number)
    length = _add_offsets(tables, active, length)
    length = _add_around_lone_cells(tables, cells, active, length)
    active.unmark(length)
    tables.lengths[slot] = length
    return True


@op
def _find_cells(tables: _Tables, obs: np.ndarray) -> bool:
    """False if the image is not binary, or has too many set cells."""
    layout, count = tables.layout, 0
    places = layout.rows * layout.columns
    for channel in range(layout.channels):
        for place in range(places):
            value = obs[np.uintp(place * layout.channels + channel)]
            if value == 0:
                continue
            if value != 1 or count == layout.max_set:
                return False
            cell = tables.cells[np.uintp(count)]
            cell.row, cell.column = divmod(place, layout.columns)
            cell.number, cell.position = channel * places + place, cell.row * (2 * layout.columns - 1) + cell.column
            count += 1
        tables.starts[channel + 1] = count
    return True


@op
def _hash_patches(tables: _Tables, cells: np.ndarray) -> None:
    """A cell's patch is the channels at its place, and at its left and right."""
    contents, starts = tables.contents, tables.starts
    for row in range(len(contents)):
        fill(contents[row], 0)
    for channel in range(tables.layout.channels):
        key = stream(CHANNEL, channel, 0)
        for i in range(starts[channel], starts[channel + 1]):
            contents[cells[i].row, cells[i].column + 1] ^= key
    for i in range(len(cells)):
        line, left = contents[cells[i].row], cells[i].column
        cells[i].patch = stream(line[left], line[left + 1], line[left + 2])


@op
def _add_offsets(tables: _Tables, active: _Active, length: int) -> int:
    layout, cells, starts = tables.layout, tables.cells, tables.starts
    no_offset = layout.first_pair + layout.offsets // 2
    for one in range(layout.channels):
        for other in range(one + 1, layout.channels):
            for i in range(starts[one], starts[one + 1]):
                origin = no_offset - cells[np.uintp(i)].position
                for j in range(starts[other], starts[other + 1]):
                    length = active.add(length, origin + cells[np.uintp(j)].position)
            no_offset += layout.offsets
    return length


@op
def _add_around_lone_cells(tables: _Tables, cells: np.ndarray, active: _Active, length: int) -> int:
    """Only where a stretch of features starts is hashed, so that neighbouring cells share lines of the cache."""
    layout, starts, scene = tables.layout, tables.starts, np.uint64(0)
    for channel in range(layout.channels):
        if starts[channel + 1] - starts[channel] != 1:
            continue
        lone = cells[starts[channel]]
        scene ^= stream(SCENE, lone.number, 0)
        with_cells = _hashed(layout, WITH_CELL, lone.number, 0)
        for i in range(len(cells)):
            length = active.add(length, with_cells + cells[i].number)
        for i in range(len(cells)):
            offset = layout.offsets // 2 + cells[i].position - lone.position
            length = active.add(length, _hashed(layout, WITH_PATCH, channel, cells[i].patch) + offset)
    for copy in range(SCENE_COPIES):
        length = active.add(length, _hashed(layout, SCENE, copy, scene))
    return length


@op
def _hashed(layout: _Layout, kind: int, first: Any, second: Any) -> Any:
    return layout.first_hashed + (np.int64(stream(kind, first, second) >> np.uint64(32)) * layout.hash_size >> 32)
