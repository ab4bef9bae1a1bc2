"""The day and the week: waves of the clock, and each target's profile over past days and weeks."""

import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast.records import record, vector
from tdlambda.forecast.signals import ANOMALIES, follow_anomaly
from tdlambda.numerics.arrays import fill
from tdlambda.tables.times import DAY

_BIN = DAY // 96
BINS = (96, 7 * 96)  # in each season
_RATES = (0.25, 0.35)  # the weight of the latest day or week in its profile
_HARMONICS = (3, 2)
WAVES = 2 * sum(_HARMONICS)

PROFILE = record(
    "total count",  # of the levels seen in the present bin
    bin=int, entered=bool, levels=vector(max(BINS)), cycles=vector(max(BINS)), anomalies=ANOMALIES,
)  # fmt: skip


@op
def fill_waves(waves: Any, time: int) -> None:
    place = 0
    for season in range(len(BINS)):
        period = BINS[season] * _BIN
        angle = 2 * math.pi * (time % period) / period
        wave = turn = complex(math.cos(angle), math.sin(angle))
        for _ in range(_HARMONICS[season]):
            waves[place], waves[place + 1] = wave.imag, wave.real
            wave *= turn
            place += 2


@deferred_subroutine
def follow_profile(profile: Any, season: int, signal: Any, time: int) -> None:
    here, left = time // _BIN % BINS[season], profile.bin
    profile.entered, profile.bin = here != left, here
    if profile.entered and profile.count:
        profile.cycles[left] += 1
        rate = max(_RATES[season], 1 / profile.cycles[left])
        profile.levels[left] += rate * (profile.total / profile.count - profile.levels[left])
        profile.total = profile.count = 0.0
    if signal.present:
        profile.total += signal.level
        profile.count += 1
    if profile.cycles[here]:
        follow_anomaly(profile.anomalies, signal.level - profile.levels[here])
    else:
        fill(profile.anomalies.deviations, 0.0)


@op
def anomaly(profile: Any, level: float) -> float:
    return level - profile.levels[profile.bin] if profile.cycles[profile.bin] else 0.0


@deferred_subroutine
def mean_change(profile: Any, season: int, gamma: float, step: float) -> float:
    """The change that the profile shows from here, discounted by `gamma` for each `step` of nanoseconds."""
    if not profile.cycles[profile.bin]:
        return 0.0
    stride = math.gcd(int(step / _BIN + 0.5) or 1, BINS[0])  # the bins between rows are empty
    gamma, weight, total, weights, place = gamma ** (stride * _BIN / step) if step else 0.0, 1.0, 0.0, 0.0, profile.bin
    for _ in range(BINS[season] // stride):
        place = place + stride if place + stride < BINS[season] else place + stride - BINS[season]
        if profile.cycles[place]:
            total += weight * (profile.levels[place] - profile.levels[profile.bin])
            weights += weight
        weight *= gamma
        if weight < 1e-3 * weights + 1e-200:
            break
    return total / weights if weights else 0.0


@deferred_subroutine
def change_at(profile: Any, season: int, time: int, lead: float, step: float) -> float:
    """To the last bin that had a row by then, within a step."""
    later = int((time % (BINS[season] * _BIN) + lead) // _BIN % BINS[season])
    for back in range(min(int(step / _BIN) + 1, BINS[0]) if profile.cycles[profile.bin] else 0):
        place = (later - back) % BINS[season]
        if profile.cycles[place]:
            return profile.levels[place] - profile.levels[profile.bin]
    return 0.0


@deferred_subroutine
def extreme_change(profile: Any, season: int, lead: float, sign: float) -> float:
    """The greatest within the lead, or for a negative sign the least."""
    extreme, place = -math.inf, profile.bin
    for _ in range(int(min(lead / _BIN + 0.5, BINS[season])) if profile.cycles[place] else 0):
        place = place + 1 if place + 1 < BINS[season] else 0
        if profile.cycles[place]:
            extreme = max(extreme, sign * (profile.levels[place] - profile.levels[profile.bin]))
    return sign * extreme if extreme > -math.inf else 0.0
