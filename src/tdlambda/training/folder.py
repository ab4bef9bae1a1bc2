"""The folder that `train` saves into: whose run it holds, who may write to it, and its tables and pictures."""

import contextlib
import dataclasses
import json
import os
import time
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from tdlambda.core.errors import DivergenceError
from tdlambda.core.files import atomic_path
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.reopening import load_like
from tdlambda.training import identity
from tdlambda.training.budget import Counts
from tdlambda.training.course import Course
from tdlambda.training.progress import BEST, CHECKPOINT, HIDDEN, Progress
from tdlambda.training.records import TABLES
from tdlambda.training.result import Result
from tdlambda.training.runner import counted_from, stopped_at, stopped_on

FORMAT = 1
_MANIFEST = "run.json"
_LEARNERS = (BEST, "learners/*.npz")
_EXPORTS = (*(f"{name}.csv" for name in TABLES), "learning.png", "values.png")
_EXPORTS_SHARE = 20  # rewriting the tables takes at most one part in so many of the time


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._next_export = Path(path), 0.0
        self.first_run, self._is_claimed = Progress(self.path, range(1)), False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of the lock when the process ends, however that happens."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file; give a folder for the results")
        if not (self.path / _MANIFEST).exists() and not (self.path / CHECKPOINT).exists():
            self._refuse_to_lose(self._files(*_LEARNERS, *_EXPORTS))  # before the lock leaves a file among them
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise ValueError(
                f"another train is writing to {self.path}; wait for it, or choose another folder"
            ) from None
        with contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            stack.push(lambda kind, error, traceback: self._note_ending(error))
            self.first_run.stop_file.unlink(missing_ok=True)
            yield

    def _note_ending(self, error: BaseException | None) -> None:
        """So that a later call can tell a checkpoint that was taken away from one that there never was."""
        if not self._is_claimed:
            return
        with contextlib.suppress(OSError):  # which must not hide how the run ended
            if (self.path / CHECKPOINT).exists():
                self._write(self._manifest() | {"saved": True})
            elif isinstance(error, DivergenceError):
                self._write(self._manifest() | {"diverged": self._files(*_LEARNERS, *_EXPORTS)})

    def holds(self, learner: OnlineLearner) -> bool:
        """Whether that is the learner in the folder's checkpoint."""
        if not (path := self.path / CHECKPOINT).exists():
            return False
        try:
            stored, given = load_like(path, learner)._snapshot(), learner._snapshot()
        except ValueError:
            return False
        return stored.keys() == given.keys() and all(stored[name].tobytes() == given[name].tobytes() for name in given)

    def claim(self, course: Course, runs: int, own_interval: bool) -> None:
        """For a call that names where it starts. It carries on an earlier one only if that started the same."""
        asked = {
            "format": FORMAT,
            "start": identity.of_start(course),
            "task": identity.of_task(course),
            "seed": course.seed,
            "runs": runs,
        }
        asked |= {"evaluations": identity.of_evaluations(course)}
        if runs > 1:  # whose finished learners are gone, and so cannot go further
            asked |= {"length": [course.budget.steps, course.budget.episodes], "keep_learners": course.keep_learners}
        stored = self._manifest()
        if not (self.path / CHECKPOINT).exists():
            self._refuse_to_lose(self._earlier_results(stored, asked))
        if not self._files(CHECKPOINT, f"{HIDDEN}/*.npz"):
            for name in self._files(*_LEARNERS, *_EXPORTS, f"{HIDDEN}/*"):
                (self.path / name).unlink()
            stored = asked | {"interval": course.budget.interval, "first_weights": identity.of_first_weights(course)}
        asked |= {"interval": course.budget.interval} if own_interval else {}
        if changed := next((name for name, value in asked.items() if stored.get(name) != value), None):
            raise ValueError(
                f"{self.path} holds an earlier run{f', with {_DIFFERENCES[changed]}' * bool(stored)}; choose another "
                f"folder, or carry on from its checkpoint with --resume {self.path / CHECKPOINT}"
            )
        course.budget = dataclasses.replace(course.budget, interval=stored["interval"])
        course.origin = Counts() if course.experiment else None
        if (self.path / CHECKPOINT).exists():
            self._check_checkpoint(course)
            self._adopt_tables(only_first_run=True)
        if stored["first_weights"] != identity.of_first_weights(course):
            message = f"{self.path} holds a run that began with other first weights than this module has. It goes on"
            warnings.warn(f"{message}; to start from these, choose another folder", RuntimeWarning, stacklevel=4)
        self._begin(stored | {"more": None})

    def _earlier_results(self, stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
        """Of a folder with no checkpoint: the files that are more than the remains of a start that failed."""
        files = self._files(*_LEARNERS, *_EXPORTS)
        if stored.get("saved"):
            return [*files, *[HIDDEN] * bool(self._files(f"{HIDDEN}/*"))]
        if "start" not in stored:
            return [*files, *self._files(_MANIFEST)]
        remains = stored.get("diverged", {})
        if all(stored.get(name) == value for name, value in asked.items()):  # killed early: it makes them again
            remains = remains | self._files(*_LEARNERS)
        return [name for name, size in files.items() if remains.get(name) != size]

    def _refuse_to_lose(self, names: Collection[str]) -> None:
        if names:
            shown = ", ".join(dict.fromkeys(Path(name).parts[0] for name in names))
            raise ValueError(
                f"{self.path} holds earlier results ({shown}) but no {CHECKPOINT}, and a new run would replace them; "
                "put the checkpoint back, move them away, or choose another folder"
            )

    def _files(self, *patterns: str) -> dict[str, int]:
        """The size of each, by its name within the folder."""
        paths = (path for pattern in patterns for path in self.path.glob(pattern) if path.is_file())
        return {path.relative_to(self.path).as_posix(): path.stat().st_size for path in paths}

    def _begin(self, manifest: dict[str, Any]) -> None:
        (self.path / HIDDEN).mkdir(exist_ok=True)
        self._write(manifest)
        self._is_claimed = True

    def _check_checkpoint(self, course: Course) -> None:
        latest = load_like(self.path / CHECKPOINT, course.first)
        if latest.algorithm != course.first.algorithm or not stopped_on(latest, course.task):
            raise ValueError(f"{self.path / CHECKPOINT} has been replaced by another learner; choose another folder")
        done, goal = stopped_at(latest), course.budget.goal(course.origin or counted_from(latest))
        if done.steps > goal.steps or done.episodes > goal.episodes:
            raise ValueError(
                f"{self.path} holds an earlier run that is longer, with {done.steps:,} steps and "
                f"{done.episodes:,} episodes; give the total that it is to reach, or choose another folder"
            )

    def claim_for_more(self, course: Course) -> None:
        """For a call that starts from the folder's own checkpoint. Repeated after a kill, it keeps its first goal."""
        learner, budget, stored = course.first, course.budget, self._manifest()
        if not stopped_on(learner, course.task):
            raise ValueError(f"{self.path} holds a run on a task other than {course.task.name}; choose another folder")
        asked, course.origin = [budget.steps, budget.episodes], stopped_at(learner)
        if (more := stored.get("more")) and more["length"] == asked:
            earlier = Counts(*more["origin"])
            course.origin = course.origin if course.origin.has_reached(budget.goal(earlier)) else earlier
        self._adopt_tables(only_first_run=False)
        self._begin({"format": FORMAT} | stored | {"more": {"length": asked, "origin": list(course.origin)}})

    @property
    def runs(self) -> int:
        return int(self._manifest().get("runs", 1))

    def _manifest(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / _MANIFEST).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{self.path / _MANIFEST} is damaged, or is not tdlambda's; choose another folder"
            ) from error

    def _write(self, manifest: dict[str, Any]) -> None:
        with atomic_path(self.path / _MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    def _adopt_tables(self, only_first_run: bool) -> None:
        """From the CSV files, where there are no journals: in a folder of release 0.1.0, or one copied without them."""
        import pandas as pd

        for name, dtype in TABLES.items():
            if (path := self.path / f"{name}.csv").exists() and not self.first_run.journal(name).exists():
                table = pd.read_csv(path)
                if not {"run", dtype.names[1]} <= set(table):  # type: ignore[index]
                    raise ValueError(f"{path} is no longer as it was written; move it away, or choose another folder")
                table = table[table.run == 0] if only_first_run else table
                with atomic_path(self.first_run.journal(name)) as draft:
                    np.rec.fromarrays(table.reindex(columns=dtype.names).to_numpy().T, dtype).tofile(draft)

    def refresh_tables(self, result: Result) -> None:
        """For watching a run. A file that a spreadsheet has locked can wait."""
        if (began := time.monotonic()) > self._next_export:
            with contextlib.suppress(OSError):
                self.write_tables(result)
            self._next_export = began + _EXPORTS_SHARE * (time.monotonic() - began)

    def write_tables(self, result: Result) -> None:
        from tdlambda.report.tables import write_csv

        for name in TABLES:
            if name != "evaluations" or len(result.evaluations):
                try:
                    write_csv(getattr(result, name), path := self.path / f"{name}.csv")
                except OSError as error:
                    raise type(error)(
                        f"cannot write {path} ({error.strerror}). The run is saved: free that file, and repeat the "
                        "same call to get it"
                    ) from error

    def write_pictures(self, result: Result, with_values: bool) -> None:
        from matplotlib.figure import Figure

        from tdlambda.report import plots
        from tdlambda.training import pictures

        if len(result.episodes) + len(result.curve):
            plots.save(result.plot(plots.new_figure()[1]).figure, self.path / "learning.png")
        has_masks = "mask" in result.learner._bookmark  # whose actions' values mean nothing, and would show as the best
        if with_values and pictures.can_draw(result.task) and not has_masks:
            figure = pictures.values_figure(result.learner, result.task, Figure(layout="constrained"))
            plots.save(figure, self.path / "values.png")


_DIFFERENCES = {
    "format": "a format that this release does not know",
    "start": "another algorithm, other features, settings or schedules, or other code",
    "task": "another task, or other code for it",
    "seed": "another seed",
    "runs": "another number of runs",
    "evaluations": "other evaluations",
    "length": "another length, which only a single run can change",
    "keep_learners": "another keep_learners",
    "interval": "another interval",
}
