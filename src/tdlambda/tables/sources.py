"""Files, streams and DataFrames as one thing: names, and Arrow columns of cells."""

import contextlib
import csv
import gzip
import io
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
    # The columns of each block of rows from the start, given where to count flaws and whether this is only a peek.
    blocks: Callable[[Counter[str], bool], Iterator[list[pa.Array]]]
    separator: str | None = None  # None where no row can be a title or a note
    decimal: str | None = None  # where the format fixes it
    detected: str = ""  # the encoding of text, unless it was given
    live: bool = False  # rows are handed on as they come, and only what was peeked at can be read again


def is_stream(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return source == "-" or (os.path.exists(source) and not os.path.isfile(source) and not os.path.isdir(source))
    return hasattr(source, "read")


def open_cells(source: Any, encoding: str | None, sheet: str | None) -> Cells:
    if isinstance(source, pd.DataFrame | pd.Series):
        return _frame_cells(pd.DataFrame(source))
    if isinstance(source, str) and source == "-":
        source = sys.stdin
    if not isinstance(source, str | os.PathLike):
        stream = getattr(source, "buffer", source)
        if not hasattr(stream, "read1"):
            raise TypeError(f"a log is a path, '-', a binary stream or a DataFrame, got {type(source).__name__}")
        return _text_cells(Text(lambda: _blocks(stream.read1), encoding, live=True))
    path, live = Path(source), is_stream(source)
    start = b"" if live else next(_file_bytes(open, path), b"")
    if start.startswith(b"PAR1"):
        return _parquet_cells(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook_cells(path, sheet)
    opener = gzip.open if start.startswith(b"\x1f\x8b") else open
    return _text_cells(Text(lambda: _file_bytes(opener, path, live), encoding, live))


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException, CalamineError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or is not {kind}: {error}"
        raise ValueError(f"cannot read {path}: {cause}") from None


def _file_bytes(opener: Any, path: Path, live: bool = False) -> Iterator[bytes]:
    with _reading(path, "gzip"), opener(path, "rb") as file:
        yield from _blocks(file.read1 if live else file.read)


def _blocks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    return iter(lambda: read(BLOCK_BYTES), b"")


def _text_cells(text: Text) -> Cells:
    start = next((block for block in text.blocks(peek=True) if block.strip()), "")
    first_lines = start.split("\n", 20)[:20]
    objects = sum(line.lstrip().startswith("{") for line in first_lines)
    if 2 * objects > sum(map(bool, map(str.strip, first_lines))) or re.match(r"\s*(\[\s*\{|\{\s*\n)", start):
        lines = JsonLines(text)
        return Cells(lines.names, lines.blocks, None, ".", text.detected, text.live)
    rows = DelimitedText(text)
    return Cells(rows.names, rows.blocks, rows.separator, None, text.detected, text.live)


def _workbook_cells(path: Path, sheet: str | None) -> Cells:
    """A sheet has titles, units and totals as a CSV file does, so it is read as one."""

    with _reading(path, "a workbook"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        names = [about.name for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    longest = max(names, key=lambda name: sheets[name].height, default="")
    chosen = choice("sheet", longest if sheet is None else sheet, names)
    if sheet is None and sum(other.height > 1 for other in sheets.values()) > 1:
        warnings.warn(f"only the longest sheet of {path} is read, {chosen!r}. Name another with --sheet", stacklevel=2)
    rows = ([str(c).removesuffix(".0") if isinstance(c, float) else c for c in r] for r in sheets[chosen].iter_rows())
    csv.writer(text := io.StringIO()).writerows(rows)
    data = text.getvalue().encode()
    table = DelimitedText(Text(lambda: _blocks(io.BytesIO(data).read), "utf-8", live=False), ",")
    return Cells(table.names, table.blocks, ",", ".")


def _frame_cells(frame: pd.DataFrame) -> Cells:
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    columns = [level for level in levels if level.dtype.kind not in "iuf" or is_time_name(str(level.name))]
    names = ["" if level.name is None else str(level.name) for level in columns] + list(map(str, frame.columns))
    columns += [column.array for _, column in frame.items()]
    size = max(1, BATCH_CELLS // max(1, len(columns)))

    def blocks(counts: Counter[str], peek: bool) -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), size):
            yield [_arrow(pd.Series(column[start : start + size])) for column in columns]

    return Cells(names, blocks)


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    # Arrow gives a column of objects the type of the first, and would cut times down to dates.
    mixed = column.dtype == object or column.dtype.kind == "c"
    cells = pa.array(column.astype("str") if mixed else column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _parquet_cells(path: Path) -> Cells:
    def blocks(counts: Counter[str], peek: bool) -> Iterator[list[pa.Array]]:
        with _reading(path, "Parquet"), path.open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(names))), use_threads=False):
                yield batch.columns

    with _reading(path, "Parquet"), path.open("rb") as stream:
        stored = pyarrow.parquet.read_schema(stream).names
    names = ["" if name.startswith("__index_level_") else name for name in stored]
    return Cells(names, blocks)
