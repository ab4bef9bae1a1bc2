"""What every kind of features, and every network, gives to the learning loops."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import of_width, window
from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import nothing, op
from tdlambda.core import checks, nested
from tdlambda.core.pieces import Piece, kinds_of
from tdlambda.memory.feature_vectors import Dense, Sparse
from tdlambda.numerics.arrays import copy

MAX_WEIGHTS = 200_000_000

# Slots 0 and 1 take turns as S and S'. Look-ups between steps use the spare, so they disturb nothing.
SPARE_SLOT = 2
PADDING = -1  # ends the shorter lists of indices in a matrix of them

Limits = tuple[tuple[float, float], ...]
UNLIMITED = (-np.inf, np.inf)


class Encoding(NamedTuple):
    """Compiled functions, each called with the features' data first."""

    encode: Callable[..., bool]  # (data, obs, slot): do the work; false if obs is not acceptable
    view: Callable[..., Any]  # (data, obs, slot): the feature vector that `encode` left in the slot
    absorb: Callable[..., Any] = nothing  # (data, obs, slot): learn from obs, and encode it again
    keep: Callable[..., Any] = nothing  # (data): note what has been learned so far
    revert: Callable[..., Any] = nothing  # (data): unlearn what has been absorbed since


class Coded(NamedTuple):
    """The data of linear features."""

    rows: np.ndarray
    tables: Any
    block: int


def coded(features: "Features", tables: Any = None, width: int = 0) -> Coded:
    rows = allocate((SPARE_SLOT + 1, width))
    return Coded(rows.view(np.int64) if features.sparse else rows, tables, features.size)


def constant(array: Any, dtype: Any = np.float64) -> np.ndarray:
    """A read-only copy, for what follows from the settings and never changes."""
    frozen = np.array(array, dtype, order="C")
    frozen.flags.writeable = False
    return frozen


def sparse_view(active: int) -> Callable[..., Sparse]:
    """For so many active features. A small number gets loops of its own, unrolled."""
    return _sparse_view(active if active <= 16 else 0)


@functools.cache
def _sparse_view(unrolled: int) -> Callable[..., Sparse]:
    @op
    def view(data: Coded, obs: np.ndarray, slot: int) -> Sparse:
        return Sparse(of_width(data.rows, unrolled or data.rows.shape[1])[np.uintp(slot)], data.block, 0)

    return view


@op
def varying_view(data: Coded, obs: np.ndarray, slot: int) -> Sparse:
    """For `varying` features, whose tables have the `lengths` that are filled of each slot's row."""
    return Sparse(window(data.rows[slot], 0, data.tables.lengths[slot]), data.block, 0)


@op
def dense_view(data: Coded, obs: np.ndarray, slot: int) -> Dense:
    return Dense(data.rows[slot], 0)


class Features(Piece):
    """A map from observations to features. Calling it gives the vector, or the active indices if sparse and binary."""

    sparse: ClassVar[bool] = False  # a step touches only the active features
    varying: ClassVar[bool] = False  # its rows have room for the most active features, and are partly filled
    linear: ClassVar[bool] = True
    obs_dtype: ClassVar[Any] = np.float64
    always_binary: ClassVar[bool] = False
    can_be_binary: ClassVar[bool] = True

    @property
    def size(self) -> int:
        """The number of features."""
        raise NotImplementedError

    @property
    def obs_width(self) -> int | None:
        """How many numbers an observation has; None if that varies."""
        return 1

    @property
    def least_width(self) -> int:
        """How many it must have at least."""
        return self.obs_width or 0

    @property
    def squared_norm(self) -> float | None:
        """The largest x·x; None if only the data can tell."""
        return None

    @property
    def limits(self) -> Limits | None:
        """For each dimension, the range past which it is clipped or not covered; None if no dimension has one."""
        return None

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        """The compiled functions, and fresh data for them."""
        raise NotImplementedError

    def weight_shape(self, outputs: int) -> tuple[int, ...]:
        return (self.size,) if outputs == 1 else (outputs, self.size)

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        """For networks; linear weights start at zero."""
        raise NotImplementedError

    def suited(self, streaming: bool, bounded: bool) -> "Features":
        """These features with whatever was left open filled in to suit a method."""
        return self

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> "Features":
        """These features with whatever was left open filled in from a task's observations."""
        return self

    def lasting(self, data: Any) -> dict[str, np.ndarray]:
        """The parts of `data` that a checkpoint holds, by their stored names."""
        return {}

    def raise_pending(self, data: Any) -> None:
        """Raise what went wrong inside a call from compiled code back into Python."""

    def complaint(self, obs: np.ndarray) -> str | None:
        """Why `obs`, of the right shape, is not acceptable."""
        bad = np.flatnonzero(~np.isfinite(obs))
        return f"has {obs[bad[0]]} at position {bad[0]}; every entry must be finite" if len(bad) else None

    @functools.cached_property
    def _row_kind(self) -> tuple[Any, int | None]:
        return np.dtype(self.obs_dtype), self.obs_width

    def as_row(self, obs: Any, name: str = "obs") -> np.ndarray:
        """One observation as a flat array of `obs_dtype`."""
        dtype, width = self._row_kind
        row = (obs if type(obs) is np.ndarray and obs.dtype is dtype else self._as_numbers(obs, name)).ravel()
        if len(row) != width and width is not None:
            raise ValueError(f"{name} has {len(row)} entries, but {self!r} takes {self.obs_width}")
        return row

    def as_rows(self, batch: Any, name: str = "obs") -> np.ndarray:
        """Observations along the first axis, as a matrix of `obs_dtype`."""
        dtype, width = self._row_kind
        if type(batch) is np.ndarray and batch.dtype is dtype and batch.ndim == 2 and width in (None, batch.shape[1]):
            return np.ascontiguousarray(batch)
        checks.length(name, batch)
        if (rows := _numeric(batch)) is None:
            listed = [self.as_row(obs, f"row {t}: {name}") for t, obs in enumerate(batch)]
            if len(set(map(len, listed))) > 1:
                raise ValueError(f"the rows of {name} differ in length; pass them one at a time")
            rows = np.array(listed)
        rows = self._as_numbers(rows, name)
        rows = rows.reshape(len(rows), rows.size // max(1, len(rows)))
        if len(rows):
            self.as_row(rows[0], f"each row of {name}")
        return rows

    def _as_numbers(self, obs: Any, name: str) -> np.ndarray:
        if (array := _numeric(obs)) is None:
            array = np.concatenate([np.zeros(0, bool), *(_numbers_in(leaf, name) for _, leaf in nested.leaves(obs))])
        if array.dtype == self._row_kind[0]:
            return array
        if self.obs_dtype is np.int64 and array.dtype.kind == "f" and not np.all(np.floor(array) == array):
            raise ValueError(f"{name} must hold whole numbers for {self!r}, got {obs!r:.80}")
        with np.errstate(invalid="ignore"):
            return array.astype(self.obs_dtype)

    def __add__(self, other: "Features") -> "Features":
        """`Concat(self, other)`, which is found by its label because it is built on this class."""
        return kinds_of(Features)["concat"](self, other)

    def __call__(self, obs: Any) -> np.ndarray:
        return self.transform(self.as_row(obs)[None])[0]

    def transform(self, batch: Any) -> np.ndarray:
        """The features of many observations, a row each. Lists of indices that differ in length are padded with -1."""
        if not self.linear:
            raise TypeError("a network has no fixed features; give it to td.Predictor, td.Agent or td.train")
        rows, (encoding, data) = self.as_rows(batch), self.compile(1)
        if not self.varying:
            return self._encoded(rows, encoding, data)
        # One at a time, since the room that a row has is far more than it usually needs.
        each = [self._encoded(row[None], encoding, data)[0, : data.tables.lengths[0]].copy() for row in rows]
        padded = np.full((len(rows), max(map(len, each), default=0)), PADDING, data.rows.dtype)
        for target, entries in zip(padded, each, strict=True):
            target[: len(entries)] = entries
        return padded

    def _encoded(self, rows: np.ndarray, encoding: Encoding, data: Any) -> np.ndarray:
        shape = len(rows), data.rows.shape[1] or rows.shape[1]
        out = np.empty(shape, data.rows.dtype)
        done = specialise(_transform_loop, encoding[:2], data, rows, out)(data, rows, out)
        complaints = (self.complaint(row) for row in (rows[done : done + 1] if data.rows.size else rows))
        if complaint := next(filter(None, complaints), None):
            raise ValueError(f"obs {complaint}")
        return out

    def vectors(self, batch: Any) -> np.ndarray:
        """`transform`, with each row as a full vector of `size` numbers even if the features are sparse."""
        rows = self.transform(batch)
        if rows.dtype.kind == "f":
            return rows
        full = np.zeros((len(rows), self.size))
        np.add.at(full, (np.arange(len(rows))[:, None], rows), rows != PADDING)
        return full


class StateFeatures(Features):
    """Features whose observation is the number of a state."""

    obs_dtype = np.int64

    @property
    def states(self) -> range:
        raise NotImplementedError

    @property
    def squared_norm(self) -> float:
        return 1.0

    def complaint(self, obs: np.ndarray) -> str | None:
        if int(obs[0]) in self.states:
            return None
        return f"is state {obs[0]}, out of range: states run from {self.states[0]} to {self.states[-1]}"


def by_state(name: str, table: Any, features: Features) -> tuple[np.ndarray, int]:
    """The table as a matrix, and the number of the state in its first row."""
    if not isinstance(features, StateFeatures):
        raise ValueError(f"a table of {name} needs numbered states (td.OneHot, Aggregation or Table); use a function")
    if len(table) != len(features.states):
        raise ValueError(f"{name} has {len(table)} entries for {len(features.states)} states")
    return constant(checks.array(name, table, (1, 2)).reshape(len(table), -1)), features.states[0]


def dimensions_in(name: str, listed: Any, width: int = 2**31) -> tuple[int, ...]:
    """`listed` as distinct dimensions of an observation of `width` numbers."""
    if isinstance(listed, str) or not np.iterable(listed):
        raise TypeError(f"{name} must be a list of dimensions, such as (0, 1), got {listed!r}")
    dimensions = tuple(checks.count(f"a dimension in {name}", d, 0, width - 1) for d in listed)
    if not dimensions or len(set(dimensions)) < len(dimensions):
        raise ValueError(f"{name} must list at least one dimension, and none twice, got {listed!r}")
    return dimensions


def as_array(value: Any) -> np.ndarray:
    """`np.asarray`, which by itself refuses a tensor that requires grad, is on a GPU or is of a type like bfloat16."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.double() if value.is_floating_point() else value
    return np.asarray(value, order="C")


def _numeric(value: Any) -> np.ndarray | None:
    """None unless `value` is a rectangular array of numbers."""
    try:
        array = as_array(value)
    except (ValueError, TypeError, RuntimeError):  # ragged, or a sequence of tensors that must be taken one by one
        return None
    return array if array.dtype.kind in "biuf" else None


def _numbers_in(leaf: Any, name: str) -> np.ndarray:
    if (array := _numeric(leaf)) is None:
        raise TypeError(f"{name} must hold numbers, got {leaf!r}")
    return array.ravel()


def _transform_loop(encode: Any, view: Any) -> Any:
    def transform(data: Any, rows: np.ndarray, out: np.ndarray) -> int:
        for t in range(len(rows)):
            if not encode(data, rows[t], 0):
                return t
            copy(out[t], view(data, rows[t], 0).row)
        return len(rows)

    return transform
