"""Predictions as CSV, to places where no harm is done."""

import contextlib
import csv
import io
import itertools
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tdlambda.core.files import atomic_path
from tdlambda.forecast.cells import shown_times
from tdlambda.forecast.forecaster import Forecasts
from tdlambda.report.tables import as_text
from tdlambda.tables.times import UNITS, Clock


def check_paths(log: str, outputs: dict[str, Path | None]) -> None:
    """Refuse outputs, by their flags, that would overwrite the log or each other."""
    given = {flag: path for flag, path in outputs.items() if path and not _is_device(path)}
    for flag, path in given.items():
        if path.is_dir():
            raise ValueError(f"{flag} {path} is a folder; give the name of a file")
        if flag == "--out" and path.suffix.lower() in (".parquet", ".xlsx", ".xls", ".gz", ".zip"):
            raise ValueError(f"--out writes plain CSV, not {path.suffix}; give a name that ends in .csv")
        with contextlib.suppress(OSError):  # one of them does not exist
            if os.path.samestat(os.fstat(sys.stdin.fileno()) if log == "-" else os.stat(log), path.stat()):
                raise ValueError(f"{flag} {path} is the log itself; give another name")
    for (flag, path), (other_flag, other) in itertools.combinations(given.items(), 2):
        if path.resolve() == other.resolve():
            raise ValueError(f"{flag} and {other_flag} both name {path}; give each its own file")


def check_not_piped_in(path: Path | None, columns: Sequence[str]) -> None:
    """A pipe does not tell which file feeds it, so go by the names at the top of `path`."""
    if path and path.is_file():
        with path.open(errors="replace") as file:
            top = file.read(1 << 16)
        named = (name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", top))
        if any(f"{name}@" not in top for name in named) and not top.startswith("<!doctype"):
            raise ValueError(f"{path} has the log's columns, and may be the log itself; give another name")


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def is_piped() -> bool:
    """Whether standard input is anything but a file that is all there."""
    try:
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    except OSError:
        return True


@contextlib.contextmanager
def opened(path: Path | None, live: bool) -> Iterator[IO[bytes]]:
    """Standard output for None. A file appears only when complete, unless it follows a live stream."""
    if path is None:
        yield sys.stdout.buffer
    elif live or _is_device(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            yield file
    else:
        with atomic_path(path.resolve()) as draft, draft.open("wb") as file:
            yield file


class CsvWriter:
    """Flushes each batch, so that a reader sees whole rows as they come."""

    def __init__(self, file: IO[bytes], names: Sequence[str], clock: Clock | None) -> None:
        self._file, self._clock = file, clock
        self._units = ["s", "ms", "us", "ns"]  # those that are fine enough for every time so far
        csv.writer(header := io.StringIO()).writerow(map(as_text, names))
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

    def write(self, batch: Forecasts) -> None:
        columns = [self._times(batch.times), *(pa.array(values, from_pandas=True) for values in batch.predictions.T)]
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns, names=[""] * len(columns)), text := io.BytesIO(), options)
        self._file.write(text.getbuffer())
        self._file.flush()

    def _times(self, times: np.ndarray) -> pa.Array:
        if self._clock not in ("local", "utc"):
            return pa.array(shown_times(times, self._clock))
        self._units = [unit for unit in self._units if not (times % UNITS[unit]).any()]
        stamps = pa.array(times // UNITS[self._units[0]], pa.timestamp(self._units[0]))
        return pc.binary_join_element_wise(stamps.cast(pa.string()), "Z" if self._clock == "utc" else "", "")
