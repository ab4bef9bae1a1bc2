"""The stored progress of a stretch of runs: a checkpoint of the latest, and a journal for each table.

A journal is rows of fixed size, only ever added to, and written before the checkpoint. The rows that a kill leaves
beyond the checkpoint are dropped, since the run makes them again.
"""

import os
import time
from pathlib import Path

import numpy as np

from tdlambda.core.files import atomic_path
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.reopening import load_like
from tdlambda.training.records import TABLES, Records
from tdlambda.training.runner import stopped_at

SECONDS_BETWEEN_SAVES = 20.0
HIDDEN, CHECKPOINT, BEST = ".progress", "checkpoint.npz", "best.npz"


class Progress:
    def __init__(self, folder: Path, runs: range) -> None:
        self.folder, self._runs = folder, runs
        self.checkpoint = folder / HIDDEN / f"{runs[0]}.npz" if runs[0] else folder / CHECKPOINT
        self._written, self._saved = dict.fromkeys(TABLES, 0), time.monotonic()

    def journal(self, name: str) -> Path:
        return self.folder / HIDDEN / f"{self._runs[0]}.{name}"

    def final_checkpoint(self, run: int) -> Path:
        return self.folder / "learners" / f"{run}.npz"

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved > SECONDS_BETWEEN_SAVES

    @property
    def stop_file(self) -> Path:
        """While this is there, workers save and stop."""
        return self.folder / HIDDEN / "stop"

    def load(self, like: OnlineLearner, records: Records) -> OnlineLearner | None:
        """The latest learner, with the own code of one `like` it. Its rows are added to the empty `records`."""
        learner = load_like(self.checkpoint, like) if self.checkpoint.exists() else None
        for name, dtype in TABLES.items():
            if (path := self.journal(name)).exists():
                rows = np.fromfile(path, dtype, path.stat().st_size // dtype.itemsize)
                rows = rows[self._precede(name, rows, learner)] if learner else rows[:0]
                if rows.nbytes != path.stat().st_size:
                    with atomic_path(path) as draft:
                        rows.tofile(draft)
                records.parts[name].append(rows)
                self._written[name] = len(rows)
        return learner

    def _precede(self, name: str, rows: np.ndarray, learner: OnlineLearner) -> np.ndarray:
        run, counts = run_of(learner, self._runs[0]), stopped_at(learner)
        earlier = rows["episode"] < counts.episodes if name == "episodes" else rows["step"] <= counts.steps
        return np.where(rows["run"] == run, earlier, (rows["run"] < run) | (rows["run"] > self._runs[-1]))

    def save(self, learner: OnlineLearner, records: Records) -> None:
        self._saved = time.monotonic()
        for name, parts in records.parts.items():
            with self.journal(name).open("ab") as file:
                rows = 0
                for part in parts:
                    file.write(part[max(0, self._written[name] - rows) :].tobytes())
                    rows += len(part)
                file.flush()
                os.fsync(file.fileno())
            self._written[name] = rows
        learner.save(self.checkpoint)


def run_of(learner: OnlineLearner, otherwise: int) -> int:
    return int(learner._bookmark["run"][0]) if learner._bookmark else otherwise
