"""Predictions as CSV. A file is added to in place, so a day costs the same however long the file is."""

import contextlib
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tdlambda.core.files import atomic_path
from tdlambda.forecast.adding import Seam
from tdlambda.report.tables import as_text
from tdlambda.tables.times import UNITS

_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_STAMP = re.compile(rb"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)(?:\.(\d+))?", re.MULTILINE)
_TORN_ROW = re.compile(rb"[-+\d:., eZinf\0]+")  # a power cut can leave zeros
_BLOCK_BYTES, _CELL_BYTES = 1 << 20, 40


class CsvWriter:
    """Flushes each batch, so that a reader sees whole rows as they come."""

    def __init__(self, file: IO[bytes], newline: bytes = b"\n", decimals: int | None = None) -> None:
        self._file, self._newline = file, newline
        self.decimals = decimals  # of a second, enough for every time so far
        self.is_uneven = False  # whether earlier times have fewer

    def write_header(self, schema: pa.Schema) -> None:
        csv.writer(header := io.StringIO()).writerow(map(as_text, schema.names))
        self._file.write(header.getvalue().removesuffix("\r\n").encode() + self._newline)

    def write(self, table: pa.Table) -> None:
        if pa.types.is_timestamp(table.schema[0].type):
            table = table.set_column(0, "", self._as_text(table.column(0)))
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(table, text := io.BytesIO(), options)
        self._file.write(text.getvalue().replace(b"\n", self._newline))
        self._file.flush()

    def _as_text(self, stamps: pa.ChunkedArray) -> pa.ChunkedArray:
        times = stamps.to_numpy().view("i8")
        unit = next(u for u, n in _DECIMALS.items() if n >= (self.decimals or 0) and not (times % UNITS[u]).any())
        self.is_uneven |= self.decimals not in (None, _DECIMALS[unit])
        self.decimals = _DECIMALS[unit]
        text = pa.array(times // UNITS[unit], pa.timestamp(unit)).cast(pa.string())
        return pc.binary_join_element_wise(text, "Z" if stamps.type.tz else "", "")


def stored_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return _read_header(file)


def _read_header(file: IO[bytes]) -> list[str]:
    """It leaves `file` at the first row."""
    try:
        return next(csv.reader(line.decode("utf-8-sig") for line in file), [])
    except (csv.Error, UnicodeError):
        return []


class EarlierCsv:
    """A file with the right header, which a spreadsheet may have saved again, or a kill have left with half a row."""

    def __init__(self, path: Path, schema: pa.Schema, seam: Seam) -> None:
        self._path, self._schema = path, schema
        with path.open("rb") as file:
            _read_header(file)
            self._start = file.tell()
            file.seek(self._start - 2)
            self._newline = b"\r\n" if file.read(2) == b"\r\n" else b"\n"
            offset = file.seek(max(self._start, path.stat().st_size - _BLOCK_BYTES - 2 * _CELL_BYTES * len(schema)))
            tail = file.read()
        unended = tail.rpartition(b"\n")[2]
        if _TORN_ROW.fullmatch(unended) and not self._is_whole(unended, seam):
            tail = tail.removesuffix(unended)
        tail = tail.rstrip(b"\r\n")
        line = tail.rpartition(b"\n")[2]
        self.last_row = self._parse(line) if line else None
        self._end = offset + len(tail)  # of the rows, without the last newline
        stamp = _STAMP.match(line.lstrip(b'"'))
        if line and pa.types.is_timestamp(schema[0].type) and not stamp:
            raise self._changed()
        self._decimals = min(9, len(stamp[2] or b"")) if stamp else None

    def _is_whole(self, line: bytes, seam: Seam) -> bool:
        """A row that lacks its newline may lack digits too, so it is kept only if this run will not give it again."""
        try:
            return seam.follows(self._parse(line))
        except ValueError:
            return False

    def rows(self) -> Iterator[pa.Table]:
        with self._path.open("rb") as file:
            file.seek(self._start)
            while (left := self._end - file.tell()) > 0:
                yield self._parse(b"".join(file.readlines(_BLOCK_BYTES))[:left])

    def _parse(self, lines: bytes) -> pa.Table:
        reading = pyarrow.csv.ReadOptions(column_names=self._schema.names, block_size=len(lines) + 1)
        converting = pyarrow.csv.ConvertOptions(column_types=self._schema)
        try:
            return pyarrow.csv.read_csv(pa.BufferReader(lines + b"\n"), reading, convert_options=converting)
        except pa.ArrowInvalid:
            raise self._changed() from None

    def _changed(self) -> ValueError:
        return ValueError(
            f"{self._path} has times or numbers in another form than this run's, as after a spreadsheet has saved it, "
            "so it cannot be added to; give --out another name, or move it away"
        )

    @contextlib.contextmanager
    def writer(self, live: bool) -> Iterator[CsvWriter]:
        """Unless the rows are those of a live stream, a failure puts the file back as it was."""
        with self._path.open("rb") as file:
            file.seek(self._end - 1)
            is_ended, ending = file.read(1) == b"\n", file.read()
        try:
            with _written_from(self._path, self._end) as file:
                file.write(b"" if is_ended else self._newline)
                yield (writer := CsvWriter(file, self._newline, self._decimals))
        except BaseException:
            if not live:
                with _written_from(self._path, self._end) as file:
                    file.write(ending)
            raise
        if not live:
            even_out_times(self._path, writer)


@contextlib.contextmanager
def _written_from(path: Path, offset: int) -> Iterator[IO[bytes]]:
    with path.open("rb+") as file:
        file.truncate(file.seek(offset))
        yield file


def even_out_times(path: Path, writer: CsvWriter) -> None:
    """Give all times as many decimals as the last, so that one format reads them. A file needs it thrice at most."""
    if not writer.is_uneven:
        return

    def padded(stamp: re.Match[bytes]) -> bytes:
        return stamp[1] + b"." + (stamp[2] or b"").ljust(writer.decimals or 0, b"0")

    with atomic_path(path.resolve()) as draft, path.open("rb") as old, draft.open("wb") as new:
        new.write(old.readline())
        while lines := old.readlines(_BLOCK_BYTES):
            new.write(_STAMP.sub(padded, b"".join(lines)))
