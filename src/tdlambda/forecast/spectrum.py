"""Finding a target's cycles: the lines of its history's spectrum that stand out from the noise around them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tdlambda.forecast.cycles import LINES, SAMPLES, STRIDES
from tdlambda.forecast.signals import ANOMALY_SPANS
from tdlambda.tables.times import DAY

CALENDAR = (365.2425 * DAY, 7 * DAY, DAY)
_STANDS_OUT = 14.0  # times the power around it, which noise reaches at about one frequency in 20,000
_EXPECTED_STANDS_OUT, _EXPECTED_HARMONICS = 4.0, 8  # a line of the calendar is one of a few, and needs less
_NEIGHBOURS, _LONG_LINES = 25, 4
_FEWEST_TURNS, _FEWEST_EXPECTED_TURNS = 1.5, 0.9
_GROWTH, _MOST_ROWS_BETWEEN = 0.2, 16384


class Lines(NamedTuple):
    frequencies: np.ndarray  # radians for each unit of time
    phasors: np.ndarray  # at time 0
    persistence: float

    def at(self, times: np.ndarray) -> np.ndarray:
        return (_waves(times, self.frequencies) @ self.phasors).real


_NONE = Lines(np.empty(0), np.empty(0, complex), 0.0)


def search(cycles: Any, histories: Any, now: float, known_periods: tuple[float, ...]) -> None:
    """Replaces the lines that `cycles` follows. Those too long for the recent rows come from the coarse history."""
    values = int(histories["values"][0])
    cycles["search_at"] = values + min(int(_GROWTH * values), _MOST_ROWS_BETWEEN)
    times, levels = _samples(histories[0], STRIDES[0], now)
    if len(times) < 2:
        return
    long = _NONE
    if values > SAMPLES:
        three_turns = 3 * math.tau / np.ptp(times)
        long = _lines(*_samples(histories[1], STRIDES[1], now), _LONG_LINES, three_turns, known_periods)
    short = _lines(times, levels - long.at(times), LINES - len(long.phasors), math.inf, known_periods)
    lines = Lines(
        np.append(short.frequencies, long.frequencies), np.append(short.phasors, long.phasors), short.persistence
    )
    _follow(cycles, lines, times, levels, now)


def _samples(history: Any, stride: int, now: float) -> tuple[np.ndarray, np.ndarray]:
    """In order, with times counted from now, and without those that a long gap or a stray date sets apart."""
    count = min(history["values"] // stride, SAMPLES)
    times, first = np.unique(history["times"][:count] - now, return_index=True)
    step = np.median(np.diff(times)) if len(times) > 1 else 0.0
    near = (times >= -2 * SAMPLES * step) & (times <= _NEIGHBOURS * step)
    return times[near], history["levels"][first[near]]


def _follow(cycles: Any, lines: Lines, times: np.ndarray, levels: np.ndarray, now: float) -> None:
    count, recent = len(lines.phasors), slice(-3 * int(max(ANOMALY_SPANS)), None)
    cycles["lines"], cycles["anomalies"]["deviations"] = count, 0.0
    if not count:
        return
    cycles["frequencies"][:count], cycles["phasors"][:count] = lines.frequencies, lines.phasors
    cycles["step"] = _usual_step(times)
    turns = np.exp(1j * lines.frequencies * cycles["step"])
    cycles["usual_gains"][:count] = np.maximum(abs(1 - lines.persistence * turns) ** 2, 1e-4)
    cycles["time"] = now
    cycles["gap"] = math.nan
    cycles["persistence"] = lines.persistence
    cycles["rate"] = 1 / len(times)
    anomalies = levels[recent] - lines.at(times[recent])
    weights = (1 - 1 / np.array(ANOMALY_SPANS)[:, None]) ** np.arange(len(anomalies))[::-1]
    cycles["anomalies"]["means"] = weights @ anomalies / weights.sum(axis=1)
    cycles["anomalies"]["rows"] = len(anomalies)
    cycles["residual"] = anomalies[-1]


def _lines(times: np.ndarray, levels: np.ndarray, most: int, highest: float, known_periods: tuple[float, ...]) -> Lines:
    if len(times) < 16 or not (size := np.ptp(levels)):
        return _NONE
    step, levels = _usual_step(times), (levels - levels.mean()) / size
    even = np.interp(np.arange(times[0], times[-1] + step / 2, step), times, levels)
    known = [math.tau * step / period for period in known_periods if np.ptp(times) > _FEWEST_EXPECTED_TURNS * period]
    frequencies, shares, persistence = _peaks(even, most, highest * step, known)
    if not len(frequencies):
        return _NONE
    frequencies = frequencies / step
    phasors, persistence = _fit(times, levels, frequencies, persistence)
    return Lines(frequencies, size * shares * phasors, persistence)


def _usual_step(times: np.ndarray) -> float:
    """The mean of the ordinary steps: months differ, and a grid of the median would slide off them."""
    steps = np.diff(times)
    ordinary = steps[steps < 1.5 * np.median(steps)].mean()
    return float(max(ordinary, np.ptp(times) / (4 * len(times))))


def _peaks(even: np.ndarray, most: int, highest: float, known: list[float]) -> tuple[np.ndarray, np.ndarray, float]:
    """The largest lines' frequencies in radians a sample, the share of each that is not noise, and the persistence."""
    n, line = len(even), np.linspace(-1, 1, len(even))
    even = even - even.mean() - line * (line @ even) / (line @ line)
    if even @ even < 1e-12 * n:
        return np.empty(0), np.empty(0), 0.0
    persistence = _persistence(even)
    white = even[1:] - persistence * even[:-1]  # or a wandering level would drown the slow lines
    taper, size = np.sin(np.minimum(1, 2 * (1 - abs(line[1:]))) * math.pi / 2) ** 2, 4 << (n - 1).bit_length()
    power, fine = abs(np.fft.rfft((white - white.mean()) * taper, size)) ** 2 + 1e-300, size / n
    noise, power = _noise(power, fine), np.append(power, power[-2])
    places = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    harmonics, _ = _nearest_harmonics(math.tau * places / size, known, n)
    needed = np.zeros(len(power))
    needed[places] = np.where(harmonics <= _EXPECTED_HARMONICS, _EXPECTED_STANDS_OUT, _STANDS_OUT) * noise[places]
    possible = ((places > _FEWEST_TURNS * fine) | (harmonics == 1)) & (math.tau * places / size < highest)
    places = places[possible & (power[places] > needed[places])]
    sizes = power[places] / abs(1 - persistence * np.exp(-2j * math.pi * places / size)) ** 2
    places = places[np.argsort(-sizes)[: 3 * most]]
    apart = np.maximum(abs(places[:, None] - places) / fine, 1e-3)
    side_lobe = 0.3 * power[places] / apart**2 / np.maximum(1, (apart / 3) ** 3)  # the most that the taper leaks
    places = places[~np.tril((power[places, None] < side_lobe) | (apart <= 1), -1).any(axis=1)][:most]
    before, top, after = np.log(power[places + np.array([[-1], [0], [1]])])
    frequencies = math.tau * (places + (before - after) / (2 * (before - 2 * top + after))) / size
    return _nearest_harmonics(frequencies, known, n)[1], 1 - needed[places] / power[places] / 2, persistence


def _nearest_harmonics(frequencies: np.ndarray, known: list[float], samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Where so many samples cannot tell a frequency from a multiple of a known one: that number, and that multiple."""
    numbers = np.full(len(frequencies), np.inf)
    for base in known:
        number = np.maximum(1, np.round(frequencies / base))
        near = abs(frequencies - number * base) < 0.4 * math.tau / samples
        numbers, frequencies = np.where(near, number, numbers), np.where(near, number * base, frequencies)
    return numbers, frequencies


def _noise(power: np.ndarray, fine: float) -> np.ndarray:
    """The mean power around each frequency, from a running median, which a line does not raise."""
    apart = power[np.round(np.arange(fine, len(power) - 1, fine)).astype(int)]
    width = min(_NEIGHBOURS, len(apart))
    medians = np.sort(sliding_window_view(apart, width)[:: max(1, width // 4)])[:, width // 2]
    middles = 1 + width // 2 + max(1, width // 4) * np.arange(len(medians))
    return np.interp(np.arange(len(power)) / fine, middles, medians) / math.log(2)


def _fit(
    times: np.ndarray, levels: np.ndarray, frequencies: np.ndarray, persistence: float
) -> tuple[np.ndarray, float]:
    """Least squares beside a straight line, under noise whose persistence is then judged again."""
    waves = _waves(times, frequencies).view(float)
    columns = np.column_stack([waves, np.ones(len(times)), times / np.ptp(times)])
    for _ in range(2):
        white = columns[1:] - persistence * columns[:-1]
        products = white.T @ white
        products += np.diag(1e-6 * products.diagonal() + 1e-7)
        weights = np.linalg.solve(products, white.T @ (levels[1:] - persistence * levels[:-1]))
        residual = levels - columns @ weights
        persistence = min(_persistence(residual - residual.mean()), 0.999)
    return weights[:-2].view(complex).conj(), persistence


def _persistence(values: np.ndarray) -> float:
    return float(np.clip(values[1:] @ values[:-1] / (values @ values + 1e-300), 0, 1))


def _waves(times: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.outer(times, frequencies))
