"""`Pairs` in PyTorch. The number of active features depends on the image, so images are taken one at a time."""

import functools
from typing import Any

import numpy as np
import torch
from torch import nn

from tdlambda.export.stages import SumOfRows
from tdlambda.features.pairs import CHANNEL, SCENE, SCENE_COPIES, WITH_CELL, WITH_PATCH, Pairs
from tdlambda.numerics.random import GOLDEN, MULTIPLIERS


class SumOverPairs(nn.Module):
    """`table` has a row for each feature."""

    def __init__(self, features: Pairs, table: np.ndarray) -> None:
        super().__init__()
        self.layout, self.sum_of_rows = features.layout, SumOfRows(table)

    def forward(self, x: Any) -> Any:
        if ((x != 0) & (x != 1)).any() or ((x != 0).sum(1) > self.layout.max_set).any():
            raise ValueError(f"obs must hold only 0 and 1, with at most {self.layout.max_set} cells set")
        images = (x != 0).reshape(-1, self.layout.rows, self.layout.columns, self.layout.channels)
        no_rows = self.sum_of_rows.weight[:0]
        return torch.cat([no_rows, *(self.sum_of_rows(self._active(image)[None]) for image in images)])

    def _active(self, image: Any) -> Any:
        layout, count_to = self.layout, functools.partial(torch.arange, device=image.device)
        channel, row, column = image.permute(2, 0, 1).nonzero().T
        number, position = (
            (channel * layout.rows + row) * layout.columns + column,
            row * (2 * layout.columns - 1) + column,
        )
        offset, own = layout.offsets // 2 + position - position[:, None], channel[:, None]
        pair = own * (2 * layout.channels - own - 1) // 2 + channel - own - 1

        keys = image * _stream(CHANNEL, count_to(layout.channels), 0)
        contents = nn.functional.pad(functools.reduce(torch.bitwise_xor, keys.unbind(2)), (1, 1))
        patch = _stream(*(contents[row, column + step] for step in range(3)))
        lone = image.sum((0, 1))[channel] == 1
        scene = functools.reduce(torch.bitwise_xor, _stream(SCENE, number[lone], 0), number.new_zeros(()))

        kinds = (
            number.new_zeros(1),
            1 + number,
            (layout.first_pair + pair * layout.offsets + offset)[own < channel],
            self._hashed(WITH_CELL, number[lone, None], 0) + number,
            self._hashed(SCENE, count_to(SCENE_COPIES), scene),
            self._hashed(WITH_PATCH, own[lone], patch) + offset[lone],
        )
        return torch.cat([kind.flatten() for kind in kinds]).unique()

    def _hashed(self, kind: int, first: Any, second: Any) -> Any:
        return self.layout.first_hashed + (_shifted(_stream(kind, first, second), 32) * self.layout.hash_size >> 32)


def _stream(seed: Any, run: Any, number: Any) -> Any:
    """`numerics.random.stream` on signed integers, since PyTorch has little arithmetic for unsigned ones."""
    return _scramble(_scramble(_scramble(torch.as_tensor(seed) + _signed(GOLDEN)) + run) + number)


def _scramble(bits: Any) -> Any:
    bits = (bits ^ _shifted(bits, 30)) * _signed(MULTIPLIERS[0])
    bits = (bits ^ _shifted(bits, 27)) * _signed(MULTIPLIERS[1])
    return bits ^ _shifted(bits, 31)


def _shifted(bits: Any, places: int) -> Any:
    """To the right, with zeros coming in."""
    return (bits >> places) & (2 ** (64 - places) - 1)


def _signed(bits: np.uint64) -> int:
    return int(bits.astype(np.int64))
