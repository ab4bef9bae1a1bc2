"""A sweep's folder: `sweep.json` says what is computed, and `runs/*.parquet` has a row a run."""

import dataclasses
import json
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tdlambda import __version__
from tdlambda.core.files import atomic_path
from tdlambda.sweeps.identity import Describer
from tdlambda.sweeps.ledger import FAILED, FINISHED, MISSING, Batch, Ledger
from tdlambda.sweeps.metrics import WINDOWS, Metric
from tdlambda.sweeps.plan import Setting

FORMAT = 1
REPORTS = ("summary.csv", "runs.csv", "best.csv", "differences.csv", "index.html")
_PAUSES = (0.5, 30.0)  # seconds between files: short at first, and longer as the sweep goes on
_HELD_BYTES = 32_000_000


class Folder:
    """Files are added whole and never changed, so several writers, or folders copied together, cannot clash."""

    def __init__(self, path: str | os.PathLike[str], settings: list[Setting], metric: Metric, seed: int) -> None:
        """Raises, and writes nothing, if the folder holds something else."""
        self.path, self._settings = Path(path), settings
        budget = vars(metric.budget) | ({"interval": None} if metric.budget.episodes else {})
        self._experiment = {"format": FORMAT, "version": __version__, "seed": seed, "metric": metric.name, **budget}
        self._version = __version__  # of the release that computed the stored runs
        describer = Describer()
        self._provenance = {
            setting.key: dataclasses.asdict(found)
            for setting in settings
            if (found := describer.provenance(setting.experiment))
        }
        self._stored = self._stored_settings()
        self._held: list[Batch] = []
        self._held_bytes = 0
        self._opened = self._written = time.monotonic()

    def _stored_settings(self) -> dict[str, Any]:
        manifest = self.path / "sweep.json"
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file; give a folder for the results")
        taken = [name for name in (*REPORTS, "runs") if (self.path / name).exists()]
        if not manifest.exists():
            if taken:
                raise ValueError(f"{self.path} already has {taken[0]}, but no sweep.json; choose another folder")
            return {}
        try:
            stored = json.loads(manifest.read_bytes())
            settings = dict(stored["settings"])
            recorded = {key: entry["provenance"] for key, entry in settings.items() if "provenance" in entry}
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise ValueError(f"{manifest} is damaged, or is not a sweep's; choose another folder") from error
        refusal = f"{self.path} holds a different experiment"
        for name, value in self._experiment.items():
            if stored.get(name) != value and name != "version":
                raise ValueError(f"{refusal}: its {name} is {stored.get(name)}, not {value}. Choose another folder")
        if not any(setting.key in settings for setting in self._settings):
            raise ValueError(
                f"{refusal}: none of its settings is in this grid, so the task, the features, the values or your "
                "code have changed. Choose another folder, or keep the earlier values in the grid"
            )
        self._check(recorded, self.path)
        for key in recorded.keys() & self._provenance.keys():
            if unreadable := self._provenance[key]["unreadable"]:
                raise ValueError(
                    f"the runs in {self.path} cannot be shown to be those of this sweep, as your code holds a "
                    f"{unreadable[0]}, whose state cannot be read. Choose another folder; if the environment's "
                    "constructor makes that object, and you pass an id or a function, the next sweep can carry on"
                )
        self._version = stored.get("version")
        return settings

    def _check(self, recorded: dict[str, Any], where: Path) -> None:
        """Raise unless the code and the packages behind each stored key are still the same."""
        for key, then in recorded.items():
            if (now := self._provenance.get(key, then)) != then:
                was = then.get("libraries", {})
                upgrades = (
                    f"it was computed with {name} {was[name]}, not {version}"
                    for name, version in now["libraries"].items()
                    if was.get(name, version) != version
                )
                cause = next(upgrades, "your code, or a value that it reads, has changed")
                raise ValueError(f"{where} holds a different experiment: {cause}. Choose another folder")

    def claim(self) -> None:
        """Record the settings, before any of their runs. Another release's folder can be read, but not added to."""
        if self._version != __version__:
            raise ValueError(
                f"{self.path} was computed by tdlambda {self._version}, whose runs are not mixed with those of "
                f"{__version__}. Ask only for the runs that it has, or choose another folder"
            )
        new = {
            setting.key: {"columns": setting.columns, **json.loads(setting.description)}
            | ({"provenance": self._provenance[setting.key]} if setting.key in self._provenance else {})
            for setting in self._settings
            if setting.key not in self._stored
        }
        if new:
            with atomic_path(self.path / "sweep.json") as draft:
                draft.write_text(json.dumps(self._experiment | {"settings": self._stored | new}), encoding="utf-8")
            self._stored |= new

    def add(self, batch: Batch | None) -> None:
        if batch:
            self._held.append(batch)
            self._held_bytes += batch.curves.nbytes + 2 * batch.scores.nbytes
        now = time.monotonic()
        pause = min(max(_PAUSES[0], (now - self._opened) / 50), _PAUSES[1])
        if now - self._written > pause or self._held_bytes > _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._held:
            # Each file has its own record, since copying folders together keeps only one sweep.json.
            recorded = {batch.key: self._provenance[batch.key] for batch in self._held if batch.key in self._provenance}
            metadata = {"tdlambda": json.dumps(self._experiment), "provenance": json.dumps(recorded)}
            table = _table(self._held).replace_schema_metadata(metadata)
            with atomic_path(self.path / "runs" / f"{secrets.token_hex(8)}.parquet") as draft:
                pq.write_table(
                    table, draft, use_dictionary=["setting", "error"], write_statistics=False, write_page_checksum=True
                )
            self._held, self._held_bytes, self._written = [], 0, time.monotonic()

    def fill(self, ledger: Ledger) -> None:
        """Enter the stored runs that the ledger asks for. A run that worked replaces one that failed."""
        window = ledger.metric.over
        wanted = [window, "diverged_at", "error", *["curve"] * (ledger.curves is not None)]
        for table, rows, columns in self._tables(ledger, wanted):
            failed = table["error"].is_valid().to_numpy()
            for at in np.flatnonzero(failed & (ledger.status[rows, columns] == MISSING)).tolist():
                place = int(rows[at]), int(columns[at])
                ledger.status[place], ledger.errors[place] = FAILED, table["error"][at].as_py()
            table, rows, columns = table.filter(~failed), rows[~failed], columns[~failed]
            ledger.status[rows, columns], ledger.scores[rows, columns] = FINISHED, table[window].to_numpy()
            diverged = table["diverged_at"].is_valid().to_numpy()
            ledger.note_divergence(rows[diverged], columns[diverged], table["diverged_at"].drop_null().to_numpy())
            if ledger.curves is not None:
                points = table["curve"].combine_chunks().flatten().to_numpy()
                ledger.curves[rows, columns] = points.reshape(-1, ledger.curves.shape[2])

    def _tables(self, ledger: Ledger, names: list[str]) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        schema = _schema(len(ledger.metric.positions))
        for path in sorted(self.path.glob("runs/[!.]*.parquet")):
            try:
                with pq.ParquetFile(path, read_dictionary=["setting"], page_checksum_verification=True) as file:
                    if not file.schema_arrow.equals(schema):
                        raise ValueError("its columns are not those of this sweep")
                    self._check(json.loads((file.schema_arrow.metadata or {}).get(b"provenance", "{}")), path)
                    index = file.read(["setting", "run"])
                    keys = index["setting"].combine_chunks()
                    known = np.array([ledger.row.get(key, -1) for key in keys.dictionary.to_pylist()], int)
                    rows, columns = known[keys.indices.to_numpy()], index["run"].to_numpy() - ledger.runs.start
                    wanted = (rows >= 0) & (columns >= 0) & (columns < len(ledger.runs))
                    if wanted.any():
                        yield file.read(names).filter(wanted), rows[wanted], columns[wanted]
            except (pa.ArrowException, OSError, KeyError, ValueError) as error:
                raise ValueError(f"cannot read {path} ({error}); delete it, and its runs will be done again") from error


def _schema(points: int) -> Any:
    """Of a file as `_tables` opens it."""
    scores = dict.fromkeys(WINDOWS, pa.float64())
    index = {"setting": pa.dictionary(pa.int32(), pa.string()), "run": pa.int64()}
    return pa.schema(
        index | scores | {"diverged_at": pa.int64(), "error": pa.string(), "curve": pa.list_(pa.float64(), points)}
    )


def _table(batches: list[Batch]) -> Any:
    sizes = [len(batch.runs) for batch in batches]
    scores, curves = np.concatenate([b.scores for b in batches]), np.concatenate([b.curves for b in batches])
    steps, errors = np.full(len(scores), -1), np.full(len(scores), None)
    for batch, start in zip(batches, np.cumsum([0, *sizes]).tolist(), strict=False):
        for column, entries in ((steps, batch.diverged), (errors, batch.errors)):
            for run, entry in entries.items():
                column[start + run - batch.runs.start] = entry
    return pa.table(
        {
            "setting": pa.array([batch.key for batch in batches]).take(np.repeat(np.arange(len(sizes)), sizes)),
            "run": np.concatenate([np.arange(batch.runs.start, batch.runs.stop) for batch in batches]),
            **dict(zip(WINDOWS, scores.T, strict=True)),
            "diverged_at": pa.array(steps, mask=steps < 0),
            "error": pa.array(errors, pa.string()),
            "curve": pa.FixedSizeListArray.from_arrays(curves.ravel(), curves.shape[1]),
        }
    )
