"""Where a run's predictions go: to standard output, a device, a new file or the end of an earlier one."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa

from tdlambda.core.files import atomic_path
from tdlambda.forecast import csv_output, parquet_output
from tdlambda.forecast.adding import Repeats, Seam
from tdlambda.forecast.cells import shown_times
from tdlambda.forecast.csv_output import CsvWriter, EarlierCsv
from tdlambda.forecast.forecaster import Forecasts
from tdlambda.forecast.parquet_output import EarlierParquet, ParquetWriter
from tdlambda.report.tables import as_text
from tdlambda.tables.times import Clock


class Output:
    """Use it in a `with` block. `path` is None for standard output, and `names` begin with that of the time.

    A file is replaced unless `add_to_earlier` is called. It appears only when complete, but for a live stream's CSV.
    """

    def __init__(self, path: Path | None, names: Sequence[str], clock: Clock | None, live: bool) -> None:
        self.path, self._clock, self._live = path, clock, live
        time = (names[0], self._times(np.empty(0, np.int64)).type)
        self._schema = pa.schema([time, *((name, pa.float64()) for name in names[1:])])
        self._stack = contextlib.ExitStack()
        self._earlier: EarlierCsv | EarlierParquet | None = None
        self._repeats: Repeats | None = None
        self._writer: CsvWriter | ParquetWriter | None = None
        self.rows = 0

    def add_to_earlier(self, last_learned: int | None, first_new: int) -> None:
        """Keep what the file holds, or refuse if it cannot be added to. It takes the times around the join."""
        if not ((path := self.path) and path.is_file() and path.stat().st_size):
            return
        wanted = self._schema.names if _is_parquet(path) else list(map(as_text, self._schema.names))
        if stored_names(path) != wanted:
            raise ValueError(
                f"{path} does not start with this run's columns ({','.join(wanted):.200}), and with --state it is "
                "only added to; give --out another name, or move it away"
            )
        times = self._times(np.array([last_learned or 0, first_new])).to_numpy()
        seam = Seam(None if last_learned is None else times[0], times[1])
        earlier = EarlierParquet(path, self._schema) if _is_parquet(path) else EarlierCsv(path, self._schema, seam)
        self._earlier = earlier
        if earlier.last_row and not seam.follows(earlier.last_row):
            self._repeats = Repeats(path, earlier.rows(), self._live)

    @property
    def is_added_to(self) -> bool:
        return self._earlier is not None

    @property
    def repeated_rows(self) -> int:
        """How many were not written, as the file had them."""
        return self._repeats.rows if self._repeats else 0

    @property
    def grows(self) -> bool:
        """Whether rows are there to be read as soon as they are written."""
        return self._live and not (self.path and _is_parquet(self.path))

    def __enter__(self) -> Self:
        if not self._earlier:
            self._writer = self._stack.enter_context(self._new_writer())
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def write(self, batch: Forecasts) -> None:
        columns = [self._times(batch.times), *(pa.array(values, from_pandas=True) for values in batch.predictions.T)]
        table = pa.table(columns, schema=self._schema)
        if not len(table := self._repeats.cut_from(table) if self._repeats else table):
            return
        self._writer = self._writer or self._stack.enter_context(self._adding_writer())
        self._writer.write(table)
        self.rows += len(table)

    def sync(self) -> None:
        """Put the rows on the disk, so that not even a power cut leaves the state ahead of them."""
        if self.rows and self.path and self.path.is_file():
            with self.path.open("rb+") as file:
                os.fsync(file.fileno())

    def _times(self, times: np.ndarray) -> pa.Array:
        if self._clock in ("local", "utc"):
            return pa.array(times, pa.timestamp("ns", "UTC" if self._clock == "utc" else None))
        return pa.array(shown_times(times, self._clock))

    def _adding_writer(self) -> contextlib.AbstractContextManager[CsvWriter | ParquetWriter]:
        """Opened at the first new row, so that a file that gains none is not touched."""
        assert self._earlier
        return self._earlier.writer(self._live)

    @contextlib.contextmanager
    def _new_writer(self) -> Iterator[CsvWriter | ParquetWriter]:
        if (path := self.path) and _is_parquet(path):
            with self._new_file() as file, parquet_output.parquet_writer(file, self._schema) as parquet:
                yield parquet
            return
        with self._new_file() as file:
            (writer := CsvWriter(file)).write_header(self._schema)
            yield writer
        if path and path.is_file() and not self._live:
            csv_output.even_out_times(path, writer)

    @contextlib.contextmanager
    def _new_file(self) -> Iterator[IO[bytes]]:
        if (path := self.path) is None:
            yield sys.stdout.buffer
        elif self.grows or is_device(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                yield file
        else:
            with atomic_path(path.resolve()) as draft, draft.open("wb") as file:
                yield file


def stored_names(path: Path) -> list[str]:
    """The columns of a file, if it is in the format that its name would be written in."""
    return (parquet_output if _is_parquet(path) else csv_output).stored_names(path)


def is_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")
