"""Files, streams and DataFrames as one thing: names, and Arrow tables of cells."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tdlambda.tables.delimited import DelimitedText
from tdlambda.tables.times import is_time_name

BATCH_CELLS = 1 << 18


@dataclass(frozen=True)
class Cells:
    names: list[str]
    tables: Iterator[pa.Table]
    separator: str | None = None  # None where the cells have types of their own
    live: bool = False  # it can be read only once, and rows are handed on as they come


@contextlib.contextmanager
def open_cells(source: Any, encoding: str | None, counts: Counter[str]) -> Iterator[Cells]:
    if isinstance(source, pd.DataFrame | pd.Series):
        yield _frame_cells(pd.DataFrame(source))
        return
    with contextlib.ExitStack() as stack:
        live = True
        if isinstance(source, str) and source == "-":
            source = sys.stdin
        elif isinstance(source, str | os.PathLike):
            path = Path(source)
            try:
                source = stack.enter_context(path.open("rb"))
            except OSError as error:
                raise ValueError(f"cannot read {path}: {error.strerror}") from None
            live = not path.is_file()
        stream = getattr(source, "buffer", source)
        if not hasattr(stream, "read1"):
            raise TypeError(f"a log is a path, '-', a binary stream or a DataFrame, got {type(source).__name__}")
        read = stream.read1
        if not live:
            if stream.peek(4).startswith(b"PAR1"):
                yield _parquet_cells(stream)
                return
            read = _gunzip(stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream.read
        text = DelimitedText(read, encoding, counts, live)
        yield Cells(text.names, iter(text), text.separator, live)


def _gunzip(stream: Any) -> Callable[[int], bytes]:
    unpacked = pa.CompressedInputStream(stream, "gzip")

    def read(size: int) -> bytes:
        try:
            return unpacked.read(size)
        except OSError as error:
            raise ValueError(f"the gzip file is damaged: {error}") from None

    return read


def _frame_cells(frame: pd.DataFrame) -> Cells:
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [level for level in levels if level.dtype.kind not in "iuf" or is_time_name(str(level.name))]
    names = ["" if level.name is None else str(level.name) for level in columns] + list(map(str, frame.columns))
    columns += [column.array for _, column in frame.items()]
    size = max(1, BATCH_CELLS // max(1, len(columns)))
    tables = (
        pa.table([_arrow(pd.Series(column[start : start + size])) for column in columns], names=names)
        for start in range(0, len(frame), size)
    )
    return Cells(names, tables)


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    # Arrow gives a column of objects the type of the first, and would cut times down to dates.
    mixed = column.dtype == object or column.dtype.kind == "c"
    return pa.array(column.astype("str") if mixed else column, from_pandas=True)


def _parquet_cells(stream: Any) -> Cells:
    import pyarrow.parquet

    def tables() -> Iterator[pa.Table]:
        with _parquet_errors():
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(names))), use_threads=False):
                yield pa.Table.from_batches([batch])

    with _parquet_errors():
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        names = ["" if name.startswith("__index_level_") else name for name in file.schema_arrow.names]
    return Cells(names, tables())


@contextlib.contextmanager
def _parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, UnicodeError) as error:
        raise ValueError(f"the Parquet file is damaged: {error}") from None
