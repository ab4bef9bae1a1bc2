"""What runs have recorded."""

import bisect
import dataclasses
from typing import Any

import numpy as np

from tdlambda.engine.episode_loop import EPISODE, INTERVAL

EVALUATION = np.dtype(
    [("run", int), ("step", int), ("episodes", int), ("steps", float), ("total_reward", float), ("rms_error", float)]
)
TABLES = {"episodes": EPISODE, "curve": INTERVAL, "evaluations": EVALUATION}


@dataclasses.dataclass
class Records:
    """Each table as structured arrays in the order of the runs, and the step at which each diverged run did so."""

    parts: dict[str, list[np.ndarray]] = dataclasses.field(default_factory=lambda: {name: [] for name in TABLES})
    diverged: dict[int, int] = dataclasses.field(default_factory=dict)

    @property
    def episodes(self) -> np.ndarray:
        return self.table("episodes")

    @property
    def intervals(self) -> np.ndarray:
        return self.table("curve")

    def table(self, name: str) -> np.ndarray:
        return _joined(self.parts[name], TABLES[name])

    def extend(self, other: "Records") -> None:
        for name, parts in self.parts.items():
            parts += other.parts[name]
        self.diverged |= other.diverged

    def of_run(self, run: int) -> "Records":
        """A view of the latest run's rows. The parts are joined on the way, so that asking often stays cheap."""
        own = Records()
        for name, parts in self.parts.items():
            parts[:] = [table := parts[0] if len(parts) == 1 else self.table(name)]
            own.parts[name].append(table[bisect.bisect_left(table["run"], run) :])
        return own

    def count(self) -> int:
        return sum(len(part) for parts in self.parts.values() for part in parts)


def _joined(parts: list[np.ndarray], dtype: np.dtype[Any]) -> np.ndarray:
    """NumPy joins plain bytes many times faster than records."""
    return np.concatenate([part.view(np.uint8) for part in parts] or [np.zeros(0, np.uint8)]).view(dtype)
