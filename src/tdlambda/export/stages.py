"""The stages of an exported module. Each takes a matrix, with a row for each observation.

They use only what ONNX Runtime has in float64, which leaves out LeakyRelu, Softplus and Cos. Their constants are
vectors, because the ONNX exporter rounds a Python number to float32, and drops the addition of a tiny scalar.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from tdlambda.networks.base import LARGEST_STANDARDISED


def _tensor(values: Any, dtype: Any = np.float64) -> Any:
    return torch.from_numpy(np.array(values, dtype, order="C", ndmin=1))


def _clipped(x: Any, low: Any, high: Any) -> Any:
    return torch.minimum(torch.maximum(x, low), high)


class _Stage(nn.Module):
    def __init__(self, **constants: Any) -> None:
        super().__init__()
        for name, values in constants.items():
            self.register_buffer(name, _tensor(values))


class Standardise(_Stage):
    def __init__(self, mean: np.ndarray, deviation: np.ndarray) -> None:
        super().__init__(mean=mean, deviation=deviation, limit=LARGEST_STANDARDISED)

    def forward(self, x: Any) -> Any:
        return _clipped((x.to(self.mean.dtype) - self.mean) / self.deviation, -self.limit, self.limit)


class Affine(nn.Module):
    """`matrix` is [inputs, outputs]. Making an `nn.Linear` would draw from the global random numbers."""

    def __init__(self, matrix: np.ndarray, biases: np.ndarray | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(_tensor(matrix.T))
        self.bias = None if biases is None else nn.Parameter(_tensor(biases))

    def forward(self, x: Any) -> Any:
        return nn.functional.linear(x.to(self.weight.dtype), self.weight, self.bias)


class LeakyReLU(_Stage):
    def __init__(self, leak: float) -> None:
        super().__init__(leak=leak)

    def forward(self, x: Any) -> Any:
        return torch.maximum(x, self.leak * x)


class SumOfRows(nn.Module):
    """Of `table`, whose rows are numbered from `start`, those that an observation lists."""

    def __init__(self, table: np.ndarray, start: int = 0) -> None:
        super().__init__()
        self.weight, self.start = nn.Parameter(_tensor(table)), int(start)

    def forward(self, x: Any) -> Any:
        return nn.functional.embedding(x.long() - self.start, self.weight).sum(1)


class ActiveTiles(nn.Module):
    """The indices that `Tiles` gives, from its own tables."""

    def __init__(self, axes: np.ndarray, parts: np.ndarray, buckets: int) -> None:
        super().__init__()
        # Not buffers, which `.float()` would round: an observation near an edge would then change tiles.
        self.low, self.density, self.last = (_tensor(axes[name]) for name in ("low", "density", "last"))
        self.buckets = int(buckets)
        self.register_buffer("first_part", _tensor(axes["first_part"], np.int64))
        self.register_buffer("parts", _tensor(parts, np.int64))
        self.register_buffer("first_bucket", torch.arange(parts.shape[1]) * self.buckets)

    def forward(self, x: Any) -> Any:
        low, density, last = (constant.to(x.device) for constant in (self.low, self.density, self.last))
        cells = torch.minimum(((x.double() - low) * density).relu(), last).long()
        sums = nn.functional.embedding(cells + self.first_part, self.parts).sum(1)
        return self.first_bucket + sums % 2**32 * self.buckets // 2**32 if self.buckets else sums


class Cosines(_Stage):
    def __init__(self, bounds: np.ndarray, frequencies: np.ndarray) -> None:
        low, high = bounds.T
        super().__init__(low=low, high=high, frequencies=frequencies / (high - low)[:, None], quarter=math.pi / 2)

    def forward(self, x: Any) -> Any:
        inside = _clipped(x.to(self.low.dtype), self.low, self.high) - self.low
        return torch.sin(inside @ self.frequencies + self.quarter)


class Bumps(_Stage):
    def __init__(self, centres: np.ndarray, sigmas: np.ndarray) -> None:
        super().__init__(centres=centres, sigmas=sigmas, factor=-0.5)

    def forward(self, x: Any) -> Any:
        distances = (x.to(self.centres.dtype)[:, None] - self.centres) / self.sigmas
        return torch.exp(self.factor * (distances * distances).sum(2))


class Constant(_Stage):
    def __init__(self, row: np.ndarray) -> None:
        super().__init__(row=row)

    def forward(self, x: Any) -> Any:
        return self.row.expand(x.shape[0], -1)


class Sum(nn.ModuleList):
    def forward(self, x: Any) -> Any:
        return torch.stack([part(x) for part in self]).sum(0)


class Column(nn.Module):
    def __init__(self, which: int | slice | list[int]) -> None:
        super().__init__()
        self.which = which

    def forward(self, x: Any) -> Any:
        return x[:, self.which]


class Rescale(_Stage):
    """From learned values to the rewards' own units."""

    def __init__(self, unit: float, offset: float) -> None:
        super().__init__(unit=unit, offset=offset)

    def forward(self, x: Any) -> Any:
        return x.to(self.unit.dtype) * self.unit + self.offset


class Gaussian(_Stage):
    """The mean actions and then their deviations, in the actions' units. `units` has each centre and half-width."""

    def __init__(self, bounds: np.ndarray, units: np.ndarray) -> None:
        super().__init__(low=bounds[:, 0], high=bounds[:, 1], centre=units[:, 0], unit=units[:, 1], least=1e-8)
        self.dimensions = len(bounds)

    def forward(self, x: Any) -> Any:
        mean, spread = x.to(self.unit.dtype).split(self.dimensions, dim=1)
        deviation = spread.relu() + torch.log1p(torch.exp(-spread.abs())) + self.least
        return torch.cat([_clipped(self.centre + self.unit * mean, self.low, self.high), self.unit * deviation], dim=1)
