"""Loops over flat arrays. Unsigned indices spare the test for a negative one, which would stop them vectorising."""

from typing import Any

import numpy as np

from tdlambda.compiler.ops import op, summing_op


@summing_op
def dot(long: np.ndarray, start: int, short: np.ndarray) -> Any:
    """long[start : start + len(short)] · short"""
    result = 0.0
    for i in range(len(short)):
        result += long[np.uintp(start + i)] * short[i]
    return result


@summing_op
def two_dots(long: np.ndarray, start: int, a: np.ndarray, b: np.ndarray) -> tuple[Any, Any]:
    """`dot` with two arrays in one pass."""
    with_a = with_b = 0.0
    for i in range(len(a)):
        with_a += long[np.uintp(start + i)] * a[i]
        with_b += long[np.uintp(start + i)] * b[i]
    return with_a, with_b


@op
def add_scaled(long: np.ndarray, start: int, factor: Any, short: np.ndarray) -> None:
    """long[start : start + len(short)] += factor * short"""
    for i in range(len(short)):
        long[np.uintp(start + i)] += factor * short[i]


@summing_op
def summed(row: np.ndarray, absolute: bool) -> Any:
    result = 0.0
    for i in range(len(row)):
        result += abs(row[i]) if absolute else row[i]
    return result


@summing_op
def add_in_any_order(total: float, term: float) -> float:
    """For a sum in a loop whose other arithmetic must stay in order."""
    return total + term


@op
def copy(target: np.ndarray, source: np.ndarray) -> None:
    """target[: len(source)] = source"""
    for i in range(len(source)):
        target[i] = source[i]


@op
def fill(target: np.ndarray, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@op
def all_finite(row: np.ndarray) -> bool:
    finite = True
    for i in range(len(row)):
        finite &= abs(row[i]) < np.inf
    return finite


@op
def all_below(row: np.ndarray, limit: int) -> bool:
    """0 <= row[i] < limit for every i."""
    inside: Any = True
    for i in range(len(row)):
        inside &= np.uintp(row[i]) < np.uintp(limit)
    return inside
