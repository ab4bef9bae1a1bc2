"""What a forecaster holds after the last row."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.forecast.forecaster import Forecaster
from tdlambda.forecast.horizons import Horizon
from tdlambda.forecast.readings import is_angle, wound
from tdlambda.forecast.signals import is_plausible


class Target(NamedTuple):
    time: int  # of its own last row
    step: float  # the usual time between its rows; 0 until there are two
    value: float  # the last one accepted; NaN if it has had none
    is_held: bool  # whether that is older than its last row
    unit: float  # its usual deviation
    signal: Any  # the forecaster's record of it

    @property
    def turn(self) -> float:
        """A full circle if it is an angle, and 0 otherwise."""
        return float(self.signal.readings.turn) if is_angle(self.signal.readings) else 0.0

    def difference(self, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """For an angle, the short way round."""
        plain = later - earlier
        return plain - self.turn * np.rint(plain / self.turn) if self.turn else plain

    def wound(self, values: Any) -> Any:
        """For an angle, as the column writes it."""
        return wound(self.signal.readings, values)

    def is_plausible(self, values: Any) -> Any:
        return is_plausible(self.signal, values)

    def length(self, horizon: Horizon) -> float:
        """In time, which for a horizon in rows is a guess."""
        return horizon.duration or horizon.rows * self.step


def latest_row(forecaster: Forecaster) -> dict[str, float]:
    """Of the output, by column. A run with no new rows has that of the run before."""
    return dict(zip(forecaster.names, forecaster.model.latest.tolist(), strict=True))


def targets_of(forecaster: Forecaster) -> dict[str, Target]:
    model = forecaster.model
    positions, signals = model.targets["position"].view(np.recarray), model.signals.view(np.recarray)
    return {
        name: Target(
            time=int(position.time),
            step=float(position.step),
            value=float(wound(signal.readings, signal.value)) if signal.rows else math.nan,
            is_held=bool(signal.waiting or not signal.present),
            unit=float(signal.unit),
            signal=signal,
        )
        for name, position, signal in zip(forecaster.columns, positions, signals, strict=False)
    }
