"""Checks of users' arguments, with messages that name the argument."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float in [low, high]."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not (low <= float(value) <= high and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number in [{low:g}, {high:g}], got {value}")
    return float(value)


def fraction(name: str, value: Any) -> float:
    return number(name, value, 0, 1)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, got {value}")
    return float(value)


def count(name: str, value: Any, low: int = 1, high: int = 2**62) -> int:
    """`value` as an int in [low, high]."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, got {value}")
    if int(value) > high:
        raise ValueError(f"{name} must be at most {high:,}, got {int(value):,}")
    return int(value)


def length(name: str, batch: Any) -> int:
    """The number of rows in `batch`."""
    if isinstance(batch, Mapping) or not hasattr(batch, "__len__") or getattr(batch, "ndim", 1) == 0:
        raise TypeError(f"{name} must have a row for each step, got {batch!r:.80}")
    return len(batch)


def choice(kind: str, name: Any, known: Iterable[str], shown: str = "") -> str:
    """`name` if it is among `known`; otherwise an error that suggests the nearest."""
    names = list(known)
    if isinstance(name, str) and name in names:
        return name
    lowered = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    raise ValueError(f"unknown {kind} {name!r}.{hint} Choose from: {shown or ', '.join(names)}")


def array(name: str, value: Any, ndim: int | tuple[int, ...]) -> np.ndarray:
    """`value` as a read-only array of finite floats, with one of the given numbers of dimensions."""
    try:
        result = np.array(value, np.float64, order="C")
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a rectangular array of numbers, got {value!r:.80}") from None
    if result.ndim not in np.atleast_1d(ndim) or not result.size:
        raise ValueError(f"{name} must be a non-empty array of {ndim} dimensions, got shape {result.shape}")
    if not np.isfinite(result).all():
        raise ValueError(f"{name} must be finite, but holds {result[~np.isfinite(result)][0]}")
    result.flags.writeable = False
    return result


def distributions(name: str, value: Any, ndim: int | tuple[int, ...]) -> np.ndarray:
    """`value` as an array of probabilities whose last axis sums to 1."""
    result = array(name, value, ndim)
    if result.min() < 0:
        raise ValueError(f"{name} holds a negative probability, {result.min()}")
    totals = result.sum(axis=-1)
    if len(wrong := np.argwhere(np.atleast_1d(abs(totals - 1) > 1e-6))):
        where = wrong[0].tolist() if totals.ndim else ""
        raise ValueError(f"{name}{where} sums to {np.atleast_1d(totals)[tuple(wrong[0])]:.9g}, not to 1")
    return result


def signal(name: str, value: Any, high: float = 1, ndim: tuple[int, ...] = (1,)) -> Any:
    """A number in [0, high], a table of such numbers by state, or a function that gives one."""
    if callable(value):
        return value
    if np.ndim(value) == 0:
        return number(name, value, 0, high)
    table = array(name, value, ndim)
    for extreme in (table.min(), table.max()):
        number(f"each entry of {name}", extreme, 0, high)
    return table


def ranges_of(box: Any) -> np.ndarray:
    """The low and the high of each number of a Gymnasium Box, where wide integers mark no bound by their extremes."""
    pairs = np.stack([np.ravel(box.low), np.ravel(box.high)], axis=1)
    if pairs.dtype.kind not in "iu" or pairs.itemsize < 4:
        return pairs.astype(float)
    extreme = abs(pairs.astype(float)) >= 0.999 * np.iinfo(pairs.dtype).max
    return np.where(extreme, np.copysign(np.inf, pairs), pairs)


def bounds(value: Any, finite: bool = True) -> tuple[tuple[float, float], ...]:
    """One (low, high) for each dimension, from pairs or from a Gymnasium Box."""
    pairs = ranges_of(value) if hasattr(value, "low") else np.atleast_2d(np.array(value, np.float64))
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise ValueError(f"bounds must be one (low, high) pair for each dimension, got {value!r}")
    if finite and (unbounded := np.flatnonzero(~(abs(pairs) < 1e30).all(axis=1)).tolist()):
        raise ValueError(
            f"the observation is unbounded in dimensions {reprlib.repr(unbounded)}. Give the range that matters, as in "
            "features=td.Tiles([(low, high), ...]) or --bounds, or use a method that needs no bounds: "
            "td.StreamQ or td.StreamAC (--algorithm stream-q)"
        )
    if empty := np.flatnonzero(~(pairs[:, 0] < pairs[:, 1])).tolist():
        raise ValueError(f"bounds need low < high, which fails in dimensions {empty}")
    return tuple((low, high) for low, high in pairs.tolist())
