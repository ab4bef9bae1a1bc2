"""Made-up logs of many kinds. A seed draws each kind's periods, sizes and noise afresh."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Rng = np.random.Generator
KINDS: dict[str, Callable[[Rng], pd.Series]] = {}


def kind(make: Callable[[Rng], pd.Series]) -> Callable[[Rng], pd.Series]:
    KINDS[make.__name__] = make
    return make


def synthetic_logs(seed: int) -> dict[str, pd.Series]:
    return {name: make(np.random.default_rng([seed, *name.encode()])).rename("y") for name, make in KINDS.items()}


def timed(values: np.ndarray, step: str) -> pd.Series:
    return pd.Series(values, pd.date_range("2011-03-07", periods=len(values), freq=step, name="time"))


def filtered(inputs: np.ndarray, *coefficients: float) -> np.ndarray:
    """y[t] = inputs[t] + Σ coefficients[k] y[t-1-k]"""
    y = inputs.astype(float)
    for t in range(len(coefficients), len(y)):
        y[t] += sum(c * y[t - 1 - k] for k, c in enumerate(coefficients))
    return y


def red(rng: Rng, rows: int, memory: float) -> np.ndarray:
    """Noise of deviation 1 that takes `memory` rows to forget."""
    keep = np.exp(-1 / memory)
    return filtered(rng.normal(size=rows), keep) * np.sqrt(1 - keep**2)


def wave(rng: Rng, rows: int, period: float) -> np.ndarray:
    return np.sin(2 * np.pi * (np.arange(rows) / period + rng.random()))


@kind
def random_walk(rng: Rng) -> pd.Series:
    return timed(rng.normal(size=1000).cumsum(), "h")


@kind
def prices(rng: Rng) -> pd.Series:
    return pd.Series(100 * np.exp((0.005 * np.exp(0.5 * red(rng, 3000, 50)) * rng.standard_t(5, 3000)).cumsum()))


@kind
def steps(rng: Rng) -> pd.Series:
    return timed((rng.normal(size=4000) * (rng.random(4000) < 0.005)).cumsum() + 0.15 * rng.normal(size=4000), "5min")


@kind
def noise(rng: Rng) -> pd.Series:
    return timed(40 + rng.normal(size=2000), "min")


@kind
def slow_drift(rng: Rng) -> pd.Series:
    return timed(red(rng, 5000, rng.uniform(20, 100)) + 0.5 * rng.normal(size=5000), "10s")


@kind
def ringing(rng: Rng) -> pd.Series:
    return pd.Series(filtered(rng.normal(size=4000), 2 * 0.97 * np.cos(2 * np.pi / rng.uniform(15, 70)), -(0.97**2)))


@kind
def trend(rng: Rng) -> pd.Series:
    return timed(np.arange(2000) * rng.uniform(0.05, 0.3) + red(rng, 2000, 3), "D")


@kind
def bending_trend(rng: Rng) -> pd.Series:
    return pd.Series((0.2 * red(rng, 3000, 300)).cumsum() + 0.5 * rng.normal(size=3000))


@kind
def daily_weather(rng: Rng) -> pd.Series:
    return timed(11 + rng.uniform(4, 10) * wave(rng, 3650, 365.25) + 2.7 * red(rng, 3650, 2), "D")


@kind
def weekly_gas(rng: Rng) -> pd.Series:
    t = np.arange(2200)
    year = 3 * wave(rng, 2200, 52.18) + 0.8 * wave(rng, 2200, 26.09)
    return timed(315 + 0.015 * t + 5e-6 * t**2 + year + 0.4 * red(rng, 2200, 30) + 0.3 * rng.normal(size=2200), "7D")


@kind
def monthly_sales(rng: Rng) -> pd.Series:
    months = np.resize(rng.normal(0, 0.15, 12), 480)
    return timed(100 * np.exp((0.004 + rng.normal(0, 0.01, 480)).cumsum() + months + rng.normal(0, 0.03, 480)), "MS")


@kind
def daily_sales(rng: Rng) -> pd.Series:
    week = np.resize(rng.normal(0, 0.25, 7), 2000)
    return timed(rng.poisson(200 * np.exp(week + 0.2 * wave(rng, 2000, 365.25) + 0.08 * red(rng, 2000, 40))), "D")


@kind
def tide(rng: Rng) -> pd.Series:
    constituents = {12.4206: 1.0, 12.0: 0.35, 12.6583: 0.2, 23.9345: 0.3, 25.8193: 0.22, 6.2103: 0.05}
    height = sum(size * wave(rng, 8000, 2 * hours) for hours, size in constituents.items())
    return timed(height + 0.12 * red(rng, 8000, 60) + 0.02 * rng.normal(size=8000), "30min")


@kind
def stroke(rng: Rng) -> pd.Series:
    phase = np.arange(5000) / rng.uniform(20, 90) % 1
    return pd.Series(np.exp(-(((phase - 0.3) / 0.06) ** 2)) + 0.4 * (phase > 0.6) + 0.05 * rng.normal(size=5000))


@kind
def uneven_stroke(rng: Rng) -> pd.Series:
    phase = ((1 + 0.06 * red(rng, 6000, 200)) / rng.uniform(25, 70)).cumsum() % 1
    return pd.Series(np.exp(-(((phase - 0.5) / 0.08) ** 2)) - 0.5 * phase + 0.04 * rng.normal(size=6000))


@kind
def two_waves(rng: Rng) -> pd.Series:
    waves = wave(rng, 5000, rng.uniform(9, 30)) + 2 * wave(rng, 5000, rng.uniform(100, 400))
    return pd.Series(waves + 0.5 * rng.normal(size=5000))


@kind
def tank(rng: Rng) -> pd.Series:
    level, filling, levels = 50.0, False, []
    for use in 0.6 * np.exp(0.3 * red(rng, 6000, 60)):
        filling = level < 80 if filling else level < 30
        level += 3 * filling - use
        levels.append(level)
    return timed(levels + 0.3 * rng.normal(size=6000), "min")


def _office(rng: Rng, rows: int) -> np.ndarray:
    hour, day = np.arange(rows) / 2 % 24, np.arange(rows) // 48
    working = (day % 7 < 5) & (rng.random(day[-1] + 1) > 0.03)[day]
    busy = np.exp(-(((hour - 13) / 5) ** 4)) * (0.2 + working) + 0.3 * np.exp(-((hour - 8) ** 2)) * working
    return (30 + 100 * busy) * np.exp(0.06 * red(rng, rows, 40) + 0.02 * rng.normal(size=rows))


@kind
def office(rng: Rng) -> pd.Series:
    return timed(_office(rng, 7000), "30min")


@kind
def office_without_times(rng: Rng) -> pd.Series:
    return pd.Series(_office(rng, 7000))


@kind
def solar(rng: Rng) -> pd.Series:
    sun = np.maximum(0, wave(rng, 8000, 24) + 0.3 * wave(rng, 8000, 8766))
    return timed(800 * sun / (1 + np.exp(1.5 * red(rng, 8000, 12) - 1)), "h")


@kind
def dips(rng: Rng) -> pd.Series:
    down = np.convolve(rng.random(6000) < 0.004, np.ones(rng.integers(2, 6)))[:6000] > 0
    return timed((90 + rng.normal(size=6000)) * np.where(down, rng.uniform(0.1, 0.5, 6000), 1), "5min")


@kind
def bursts(rng: Rng) -> pd.Series:
    shocks = (rng.random(8000) < 0.006) * 100 * rng.lognormal(0, 1.2, 8000)
    return timed(rng.poisson(30 * np.exp(0.3 * red(rng, 8000, 50)) + filtered(shocks, rng.uniform(0.4, 0.8))), "5min")


@kind
def river(rng: Rng) -> pd.Series:
    rain = rng.exponential(size=4000) ** 2 * (rng.random(4000) < 0.15 + 0.1 * wave(rng, 4000, 365.25))
    return timed(1 + filtered(filtered(rain, 0.7), 0.3) + 0.1 * filtered(rain, 0.97), "D")


@kind
def pollution(rng: Rng) -> pd.Series:
    return timed(30 * np.exp(0.9 * red(rng, 7000, 20) + 0.3 * wave(rng, 7000, 24) + 0.1 * rng.normal(size=7000)), "h")


@kind
def regimes(rng: Rng) -> pd.Series:
    running = (rng.random(6000) < 0.015).cumsum() % 2
    return pd.Series(filtered(0.4 * 50 * running, 0.6) + (0.5 + 2 * running) * rng.normal(size=6000))
