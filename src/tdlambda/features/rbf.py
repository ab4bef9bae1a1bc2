"""Radial basis functions (Sutton and Barto, 2018, section 9.5.5)."""

import functools
import itertools
import math
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.compiler.ops import op
from tdlambda.core import checks
from tdlambda.features.base import Coded, Encoding, Features, Limits, coded, constant, dense_view
from tdlambda.numerics.arrays import all_finite

_MOST_FEATURES = 1_000_000
_NEGLIGIBLE = 1e-100  # anything smaller is 0, since arithmetic on subnormals is slow


class RBF(Features, stored_as="RBF"):
    """A Gaussian bump, exp(-½ Σ ((s - centre) / σ)²), at each centre.

    `centres` is how many lie on a grid from each low bound to each high one, as one number or one for each dimension;
    the last dimension varies fastest. Or it is a matrix, with a point in each row. `width` is σ as a share of a
    dimension's range, as one number or one for each dimension. By default it is the spacing of the centres.

        td.RBF([(-1.2, 0.5), (-0.07, 0.07)], centres=6)([-0.5, 0.0])    # 36 values
    """

    bounds: Any = field(kw_only=False)
    centres: Any = 5
    width: Any = None

    can_be_binary = False

    def __post_init__(self) -> None:
        self._normalise("bounds", checks.bounds(self.bounds))
        dimensions = len(self.bounds)
        if _is_list(self.centres) and any(map(_is_list, self.centres[:1])):
            checks.count("the number of centres", len(self.centres), high=_MOST_FEATURES)
            self._normalise("centres", checks.array("centres", self.centres, 2))
            if self.centres.shape[1] != dimensions:
                raise ValueError(f"each centre has {self.centres.shape[1]} numbers, for {dimensions} dimensions")
        else:
            hint = "; to place the centres yourself, give a matrix with a point in each row"
            self._normalise("centres", self._for_each_dimension("centres", checks.count, hint))
            if self.size > _MOST_FEATURES:
                raise ValueError(
                    f"this grid has over {_MOST_FEATURES:,} centres; use fewer, td.Select to see fewer dimensions, "
                    "or td.Tiles"
                )
        if self.width is not None:
            self._normalise("width", self._for_each_dimension("width", checks.positive))

    def _for_each_dimension(self, name: str, check: Any, hint: str = "") -> Any:
        if not _is_list(value := getattr(self, name)):
            return check(name, value)
        if len(value) != len(self.bounds):
            raise ValueError(f"{name} gives {len(value)} numbers for {len(self.bounds)} dimensions{hint}")
        return tuple(check(name, number) for number in value)

    @property
    def _across(self) -> list[int] | None:
        """The grid's centres in each dimension; None if the centres are given."""
        if isinstance(self.centres, np.ndarray):
            return None
        return np.broadcast_to(self.centres, len(self.bounds)).tolist()

    @property
    def _widths(self) -> np.ndarray:
        across = self._across or self.size ** (1 / len(self.bounds))  # given centres count as evenly spread
        spacing = 1 / np.maximum(np.subtract(across, 1), 1)
        return np.broadcast_to(spacing if self.width is None else self.width, len(self.bounds))

    @property
    def size(self) -> int:
        return math.prod(self._across or [len(self.centres)])

    @property
    def obs_width(self) -> int:
        return len(self.bounds)

    @functools.cached_property
    def squared_norm(self) -> float | None:
        return math.prod(map(_largest_sum_of_squares, self._across, self._widths)) if self._across else None

    @property
    def limits(self) -> Limits:
        return self.bounds

    @property
    def sigmas(self) -> np.ndarray:
        return constant(self._widths * np.ptp(self.bounds, axis=1))

    @property
    def points(self) -> np.ndarray:
        """Each centre, as a row."""
        return np.array(list(itertools.product(*self._lines))) if self._across else self.centres

    @property
    def _lines(self) -> list[np.ndarray]:
        return [low + _line(n) * (high - low) for (low, high), n in zip(self.bounds, self._across or (), strict=False)]

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        if not self._across:
            return Encoding(_at_points, dense_view), coded(self, (self.centres, self.sigmas), self.size)
        tables = constant(np.concatenate(self._lines)), self.sigmas, constant(self._across, np.int64)
        return Encoding(_on_grid, dense_view), coded(self, tables, self.size)


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or np.ndim(value) > 0


def _line(n: int) -> np.ndarray:
    """Where `n` centres lie between 0 and 1."""
    return np.linspace(0, 1, n) if n > 1 else np.array([0.5])


def _largest_sum_of_squares(n: int, width: float) -> float:
    """Of one dimension's bumps. It is found between the middle of the line and the nearest centre."""
    line = _line(n)
    return max(float(np.exp(-(((s - line) / width) ** 2)).sum()) for s in np.linspace(0.5, line[n // 2], 33))


@op
def _unless_negligible(value: float) -> float:
    return value if value > _NEGLIGIBLE else 0.0


@op
def _on_grid(data: Coded, obs: np.ndarray, slot: int) -> bool:
    """A bump is the product of one for each dimension, so there are few exponentials to take."""
    (lines, sigmas, across), out = data.tables, data.rows[slot]
    out[0], known, first = 1.0, 1, len(lines)
    for d in range(len(obs) - 1, -1, -1):
        first -= across[d]
        for c in range(across[d] - 1, -1, -1):  # the first overwrites what the others read
            bump = _unless_negligible(math.exp(-0.5 * ((obs[d] - lines[first + c]) / sigmas[d]) ** 2))
            for i in range(known):
                out[np.uintp(c * known + i)] = _unless_negligible(out[i] * bump)
        known *= across[d]
    return all_finite(obs)


@op
def _at_points(data: Coded, obs: np.ndarray, slot: int) -> bool:
    (centres, sigmas), out = data.tables, data.rows[slot]
    for i in range(len(out)):
        distance = 0.0
        for d in range(len(obs)):
            distance += ((obs[d] - centres[i, d]) / sigmas[d]) ** 2
        out[i] = _unless_negligible(math.exp(-0.5 * distance))
    return all_finite(obs)
