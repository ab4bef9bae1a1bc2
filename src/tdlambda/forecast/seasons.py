"""Daily and weekly cycles: waves of the clock, and each target's profile over past cycles."""

import math
from typing import Any

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast.records import record, vector
from tdlambda.forecast.signals import deviation, standardised
from tdlambda.tables.times import DAY

_BIN = DAY // 96
BINS = (96, 7 * 96)  # in each cycle
_RATES = (0.15, 0.3)  # the weight of the latest cycle in a profile
_HARMONICS = (3, 2)
_SPANS = (3.0, 27.0, 243.0)
WAVES = 2 * sum(_HARMONICS)
ANOMALIES = len(_SPANS)

PROFILE = record(
    "total count "  # of the levels seen in the present bin
    "rows",
    bin=int, entered=bool, levels=vector(max(BINS)), cycles=vector(max(BINS)),
    means=vector(ANOMALIES), squares=vector(ANOMALIES), counts=vector(ANOMALIES), features=vector(ANOMALIES),
)  # fmt: skip


@op
def fill_waves(waves: Any, time: int) -> None:
    place = 0
    for cycle in range(len(BINS)):
        period = BINS[cycle] * _BIN
        angle = 2 * math.pi * (time % period) / period
        wave = turn = complex(math.cos(angle), math.sin(angle))
        for _ in range(_HARMONICS[cycle]):
            waves[place], waves[place + 1] = wave.imag, wave.real
            wave *= turn
            place += 2


@subroutine
def follow(profile: Any, cycle: int, signal: Any, time: int, learning: bool) -> None:
    """The features are the signal's departure from the profile, less that departure's moving averages."""
    here, left = time // _BIN % BINS[cycle], profile.bin
    profile.entered, profile.bin = here != left, here
    if profile.entered and profile.count:
        profile.cycles[left] += 1
        rate = max(_RATES[cycle], 1 / profile.cycles[left])
        profile.levels[left] += rate * (profile.total / profile.count - profile.levels[left])
        profile.total = profile.count = 0.0
    if signal.present and learning:
        profile.total += signal.level
        profile.count += 1
    known = profile.cycles[here] > 0
    profile.rows += known
    for k in range(ANOMALIES):
        away = 0.0
        if known:
            away = deviation(profile.means, k, signal.level - profile.levels[here], _SPANS[k], profile.rows)
        profile.features[k] = standardised(profile, k, away, signal.change != 0)


@subroutine
def change_ahead(profile: Any, cycle: int, horizon: float) -> float:
    """The discounted change that the profile shows from here, for a horizon in nanoseconds."""
    if not profile.cycles[profile.bin]:
        return 0.0
    gamma, weight, total, weights, place = math.exp(-_BIN / horizon), 1.0, 0.0, 0.0, profile.bin
    for _ in range(BINS[cycle]):
        place = place + 1 if place + 1 < BINS[cycle] else 0
        if profile.cycles[place]:
            total += weight * (profile.levels[place] - profile.levels[profile.bin])
            weights += weight
        weight *= gamma
        if weight < 1e-3 * weights + 1e-200:
            break
    return total / weights if weights else 0.0
