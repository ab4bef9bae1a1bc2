"""What the episode loop has recorded."""

import dataclasses
from typing import Any

import numpy as np

from tdlambda.engine.episode_loop import EPISODE, INTERVAL


@dataclasses.dataclass
class Records:
    """Structured arrays in the order of the runs, and the step at which each diverged run did so."""

    episode_parts: list[np.ndarray] = dataclasses.field(default_factory=list)
    interval_parts: list[np.ndarray] = dataclasses.field(default_factory=list)
    diverged: dict[int, int] = dataclasses.field(default_factory=dict)

    @property
    def episodes(self) -> np.ndarray:
        return _joined(self.episode_parts, EPISODE)

    @property
    def intervals(self) -> np.ndarray:
        return _joined(self.interval_parts, INTERVAL)

    def extend(self, other: "Records") -> None:
        self.episode_parts += other.episode_parts
        self.interval_parts += other.interval_parts
        self.diverged |= other.diverged


def _joined(parts: list[np.ndarray], dtype: np.dtype[Any]) -> np.ndarray:
    """NumPy joins plain bytes many times faster than records."""
    return np.concatenate([part.view(np.uint8) for part in parts] or [np.zeros(0, np.uint8)]).view(dtype)
