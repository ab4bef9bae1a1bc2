"""Which of a target's values were missing, dropped or surprising, told in hindsight."""

import enum
import math
from typing import NamedTuple

import numpy as np

from tdlambda.forecast.readings import READINGS, is_code, start_readings
from tdlambda.forecast.reporting.targets import Target
from tdlambda.forecast.reporting.tracks import Block, Track

SURPRISING_STEPS = 6  # usual ones
MOST_LISTED = 4  # stretches of each flaw


class Flaw(enum.IntEnum):
    NONE = 0
    SURPRISE = 1
    MISSING = 2
    CODE = 3
    SPIKE = 4


FLAWS = (Flaw.MISSING, Flaw.CODE, Flaw.SPIKE, Flaw.SURPRISE)


def is_kept(rows: np.ndarray) -> np.ndarray:
    return rows["flaw"] <= Flaw.SURPRISE


def mark_flaws(track: Track, target: Target) -> None:
    """Fills in each row's flaw. A real jump, which the forecaster held back for a row, gets its own value back."""
    _mark_held_rows(track, target)
    _drop_false_start(track, target)
    limit = SURPRISING_STEPS * _usual_step(track, target)
    for block in track.backwards():
        surprising = abs(changes(track, block, target)) > limit
        if surprising.any():
            block.rows["flaw"][surprising & is_kept(block.rows)] = Flaw.SURPRISE
            track.rewrite(block)


def changes(track: Track, block: Block, target: Target) -> np.ndarray:
    return np.nan_to_num(target.difference(block.rows["value"], track.values_before(block)))


def _mark_held_rows(track: Track, target: Target) -> None:
    following = math.nan  # the forecaster's value after the first reading of the blocks that are done
    for block in track.backwards():
        read, value, flaw = block.rows["read"], block.rows["value"], block.rows["flaw"]
        missing = ~np.isfinite(read)
        read[missing] = np.nan
        held = ~missing & ~(abs(target.difference(read, value)) <= 1e-9 * target.turn)
        flaw[missing], flaw[held] = Flaw.MISSING, np.where(_are_codes(read[held], target), Flaw.CODE, Flaw.SPIKE)

        readings = np.flatnonzero(~missing & (flaw != Flaw.CODE))
        values = np.append(value[readings], following)
        following, followed = values[0], abs(values[1:] - read[readings]) < abs(values[1:] - values[:-1])
        jumps = readings[followed & held[readings]]
        value[jumps], flaw[jumps] = read[jumps], Flaw.SURPRISE
        if flaw.any():
            track.rewrite(block)


def _drop_false_start(track: Track, target: Target) -> None:
    """A first value that proves nonsense would flatten every picture, and so would the forecasts made from it."""
    block = track.read(0)
    rows, kept = block.rows, np.flatnonzero(is_kept(block.rows))
    if len(kept) > 1 and rows["flaw"][kept[1]] == Flaw.SURPRISE and not target.is_plausible(rows["read"][kept[0]]):
        rows["flaw"][kept[:2]] = Flaw.SPIKE, Flaw.NONE
        rows["value"][: kept[1]] = rows["answers"][: kept[1] + 1] = np.nan
        track.rewrite(block)


def _are_codes(held: np.ndarray, target: Target) -> np.ndarray:
    """They were held for being far from the rest, as every value is from a column that has had none."""
    empty = np.zeros(1, READINGS).view(np.recarray)[0]
    start_readings(empty, "", target.signal.readings.keeps_codes)
    return np.isin(held, [value for value in np.unique(held) if is_code(empty, value)])


def _usual_step(track: Track, target: Target) -> float:
    """The RMS of the changes that are not 0, so that a switch's or a counter's ordinary step is no surprise."""
    squares, moves = 0.0, 0
    for block in track.backwards():
        steps = changes(track, block, target)
        squares, moves = squares + np.square(steps).sum(), moves + int(np.count_nonzero(steps))
    return math.sqrt(squares / max(moves, 1))


class Stretch(NamedTuple):
    """Rows on end with the same flaw. The greater is the more notable."""

    distance: float  # from the value before to the farthest reading; 0 where only the length matters
    length: int
    start: int
    first_time: int
    last_time: int
    read: float  # the farthest reading
    before: float  # the value before that

    def joined(self, later: "Stretch") -> "Stretch":
        return (later if later.distance > self.distance else self)._replace(
            length=self.length + later.length, start=self.start, first_time=self.first_time, last_time=later.last_time
        )


class Stretches:
    """Counts the rows with one flaw, and keeps its most notable stretches. It takes the last block first."""

    def __init__(self, flaw: Flaw, target: Target) -> None:
        self.rows, self._flaw, self._target = 0, flaw, target
        self._kept: list[Stretch] = []  # the earliest is the last, and may yet grow

    def add(self, block: Block, before: np.ndarray) -> None:
        flawed, times, read = block.rows["flaw"] == self._flaw, block.rows["time"], block.rows["read"]
        if not flawed.any():
            return
        self.rows += int(flawed.sum())
        starts, stops = np.flatnonzero(np.diff(flawed, prepend=False, append=False)).reshape(-1, 2).T
        by_distance = flawed & (self._flaw in (Flaw.SPIKE, Flaw.SURPRISE))
        distances = np.where(by_distance, np.nan_to_num(abs(self._target.difference(read, before))), 0)
        notable = np.lexsort((stops - starts, np.maximum.reduceat(distances, starts)))[-MOST_LISTED:]
        for k in sorted({0, len(starts) - 1, *notable}, reverse=True):  # the outer two may go on in other blocks
            start, stop = int(starts[k]), int(stops[k])
            peak = start + distances[start:stop].argmax()
            span = stop - start, block.start + start, int(times[start]), int(times[stop - 1])
            stretch = Stretch(distances[peak], *span, read[peak], before[peak])
            if self._kept and self._kept[-1].start == block.start + stop:
                stretch = stretch.joined(self._kept.pop())
            self._kept = [*sorted(self._kept)[-MOST_LISTED:], stretch]

    def notable(self) -> list[Stretch]:
        """In the order of their rows."""
        return sorted(sorted(self._kept)[-MOST_LISTED:], key=lambda stretch: stretch.start)
