"""Where a target usually is, where it is drifting, and how rough it has lately been."""

from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.records import averaged, clipped, record, vector

USUAL_SPANS, TREND_SPANS = (20.0, 300.0), (60.0, 1000.0)
ROUGHNESS_SPANS = (4.0, 32.0)
_CLIP, _ORDINARY = 2.5, 3.0  # in mean deviations
_FAST_ROWS, _SLOW_ROWS = 6.0, 300.0
_JUMP, _WARY_ROWS = 5.0, 300.0

LEVELS = record(
    "fast slow "  # mean squares of the recent deviations
    "jump wary "  # the size of a jump to where it had never been, and for how many more rows it is fresh
    "values still",  # the rows that had a value; those since the last change
    usual=vector(len(USUAL_SPANS)), scatter=vector(len(USUAL_SPANS)),
    trends=vector(len(TREND_SPANS)), slopes=vector(len(TREND_SPANS)), roughness=vector(len(ROUGHNESS_SPANS)),
)  # fmt: skip


@deferred_subroutine
def follow_levels(levels: Any, signal: Any, rows: float) -> None:
    for k in range(len(USUAL_SPANS)):  # a burst moves these little
        away = signal.level - levels.usual[k]
        if rows > 8:
            limit = _CLIP * max(levels.scatter[k], signal.unit / 100)
            away = clipped(away, -limit, limit)
        levels.usual[k] += away / min(USUAL_SPANS[k], rows)
        levels.scatter[k] = averaged(levels.scatter[k], abs(away), min(2 * USUAL_SPANS[k], rows))
    for k in range(len(TREND_SPANS)):  # the least-squares line through the last n rows, recursively
        n, miss = min(TREND_SPANS[k], rows), signal.level - levels.trends[k] - levels.slopes[k]
        levels.trends[k] += levels.slopes[k] + miss * 2 * (2 * n - 1) / (n * (n + 1))
        levels.slopes[k] += miss * 6 / (n * (n + 1)) if rows > 1 else 0.0
    for k in range(len(ROUGHNESS_SPANS)):
        levels.roughness[k] = averaged(levels.roughness[k], abs(signal.change), min(ROUGHNESS_SPANS[k], rows))
    square = signal.deviations[1] ** 2
    levels.fast = averaged(levels.fast, square, min(_FAST_ROWS, rows))
    levels.slow = averaged(levels.slow, square, min(_SLOW_ROWS, rows))
    levels.values += signal.present
    levels.still = 0.0 if signal.change else levels.still + 1
    levels.wary = max(0.0, levels.wary - 1)
    if abs(signal.features[0]) > _JUMP and signal.record:
        levels.jump, levels.wary = max(abs(signal.change), levels.jump if levels.wary else 0.0), _WARY_ROWS


@op
def excess(levels: Any, level: float) -> tuple[float, float]:
    """How far the level is above its ordinary range, and how far below. A burst dies away unlike the noise."""
    away, ordinary = level - levels.usual[-1], _ORDINARY * levels.scatter[-1]
    return max(0.0, away - ordinary), min(0.0, away + ordinary)


@op
def turbulence(levels: Any) -> float:
    """Near 0 in a calm, 1/4 usually, and near 1 while the signal is much rougher than usual."""
    return (levels.fast / (levels.fast + levels.slow)) ** 2 if levels.slow > 0 else 0.0
