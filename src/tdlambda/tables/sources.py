"""Files, streams and DataFrames as one thing: names, and Arrow tables of cells."""

import contextlib
import csv
import functools
import gzip
import io
import itertools
import os
import re
import sys
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from tdlambda.core.checks import choice
from tdlambda.tables.delimited import DelimitedText
from tdlambda.tables.json_lines import JsonLines
from tdlambda.tables.text import Text
from tdlambda.tables.times import is_time_name

BATCH_CELLS = 1 << 18
BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Cells:
    names: list[str]
    # From the start at each call, given where to count flaws and whether this is only a peek.
    tables: Callable[[Counter[str], bool], Iterator[pa.Table]]
    separator: str | None = None  # None where no row can be a title or a note
    decimal: str | None = None  # where the format fixes it
    encoding: str | None = None
    live: bool = False  # rows are handed on as they come, and only what was peeked at can be read again


def open_cells(source: Any, encoding: str | None, sheet: str | None) -> Cells:
    if isinstance(source, pd.DataFrame | pd.Series):
        return _frame_cells(pd.DataFrame(source))
    if isinstance(source, str) and source == "-":
        source = sys.stdin
    if not isinstance(source, str | os.PathLike):
        stream = getattr(source, "buffer", source)
        if not hasattr(stream, "read1"):
            raise TypeError(f"a log is a path, '-', a binary stream or a DataFrame, got {type(source).__name__}")
        return _text_cells(Text(lambda: iter(lambda: stream.read1(BLOCK_BYTES), b""), encoding, live=True))
    path = Path(source)
    live = not path.is_file()
    start = b"" if live else next(_file_bytes(open, path), b"")
    if start.startswith(b"PAR1"):
        return _parquet_cells(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook_cells(path, sheet)
    opener = gzip.open if start.startswith(b"\x1f\x8b") else open
    return _text_cells(Text(functools.partial(_file_bytes, opener, path, live), encoding, live))


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException, CalamineError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or is not {kind}: {error}"
        raise ValueError(f"cannot read {path}: {cause}") from None


def _file_bytes(opener: Any, path: Path, live: bool = False) -> Iterator[bytes]:
    with _reading(path, "gzip"), opener(path, "rb") as file:
        while data := (file.read1 if live else file.read)(BLOCK_BYTES):
            yield data


def _text_cells(text: Text) -> Cells:
    start = next((block for block in text.blocks(peek=True) if block.strip()), "")
    first_lines = start.split("\n", 20)[:20]
    objects = sum(line.lstrip().startswith("{") for line in first_lines)
    if 2 * objects > sum(map(bool, map(str.strip, first_lines))) or re.match(r"\s*(\[\s*\{|\{\s*\n)", start):
        lines = JsonLines(text)
        return Cells(lines.names, lines.tables, None, ".", text.encoding, text.live)
    rows = DelimitedText(text)
    return Cells(rows.names, rows.tables, rows.separator, None, text.encoding, text.live)


def _workbook_cells(path: Path, sheet: str | None) -> Cells:
    """A sheet has titles, units and totals as a CSV file does, so it is read as one."""

    def as_csv() -> Iterator[bytes]:
        with _reading(path, "a workbook"), path.open("rb") as file:
            rows = CalamineWorkbook.from_filelike(file).get_sheet_by_name(chosen, load_merged_cells=False).iter_rows()
        while batch := list(itertools.islice(rows, 10_000)):
            cells = ([str(cell).removesuffix(".0" * isinstance(cell, float)) for cell in row] for row in batch)
            csv.writer(text := io.StringIO()).writerows(cells)
            yield text.getvalue().encode()

    with _reading(path, "a workbook"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        names = [about.name for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        heights = {name: book.get_sheet_by_name(name, load_merged_cells=False).height for name in names}
    chosen = max(names, key=heights.__getitem__, default="") if sheet is None else choice("sheet", sheet, names)
    if sheet is None and sum(height > 1 for height in heights.values()) > 1:
        warnings.warn(f"only the longest sheet of {path} is read, {chosen!r}. Name another with --sheet", stacklevel=2)
    table = DelimitedText(Text(as_csv, "utf-8", live=False), ",")
    return Cells(table.names, table.tables, ",", ".")


def _frame_cells(frame: pd.DataFrame) -> Cells:
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [level for level in levels if level.dtype.kind not in "iuf" or is_time_name(str(level.name))]
    names = ["" if level.name is None else str(level.name) for level in columns] + list(map(str, frame.columns))
    columns += [column.array for _, column in frame.items()]
    size = max(1, BATCH_CELLS // max(1, len(columns)))

    def tables(counts: Counter[str], peek: bool) -> Iterator[pa.Table]:
        for start in range(0, len(frame), size):
            yield pa.table([_arrow(pd.Series(column[start : start + size])) for column in columns], names=names)

    return Cells(names, tables)


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    # Arrow gives a column of objects the type of the first, and would cut times down to dates.
    mixed = column.dtype == object or column.dtype.kind == "c"
    return pa.array(column.astype("str") if mixed else column, from_pandas=True)


def _parquet_cells(path: Path) -> Cells:
    def tables(counts: Counter[str], peek: bool) -> Iterator[pa.Table]:
        with _reading(path, "Parquet"), path.open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(names))), use_threads=False):
                yield pa.Table.from_batches([batch])

    with _reading(path, "Parquet"), path.open("rb") as stream:
        stored = pyarrow.parquet.read_schema(stream).names
    names = ["" if name.startswith("__index_level_") else name for name in stored]
    return Cells(names, tables)
