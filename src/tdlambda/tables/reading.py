"""Any log as one stream of chunks, oldest row first."""

import contextlib
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.core.checks import choice
from tdlambda.tables.columns import assign_roles, find_name, in_doubt
from tdlambda.tables.numerals import MISSING, Numerals, is_text, matches
from tdlambda.tables.sources import open_cells
from tdlambda.tables.spill import Spill
from tdlambda.tables.times import DATE_ORDERS, NO_TIME, UNITS, Clock, Timestamps

_SUMMARY_ROW = r"(?i)^\s*((grand |sub)?totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?|合计):?\s*$"
_TIME_ADVICE = (
    "Give its format with --time-format (such as '%d.%m.%Y %H:%M'), another column with --time, or --no-time "
    "(time_format= and time= in Python)"
)


@dataclass(frozen=True)
class Chunk:
    """One or more consecutive rows."""

    times: np.ndarray | None  # int64 nanoseconds on the log's clock, or None with no time column
    values: np.ndarray  # float64, a column a signal; NaN is a missing value
    reported: np.ndarray | None = None  # like `values`: whether the row is one of that signal's own. None if all are


class Log:
    """An open log. Iterate over it once for its chunks; memory does not grow with its length.

    Args:
        source: A path to delimited text (plain or gzipped) or Parquet, "-" for standard input, a binary
            stream, or a DataFrame. A stream's rows are handed on as they arrive.
        time: The time column, the columns of a date and a time of day, or those of year, month, day and
            so on. True finds them; False means none.
        time_format: A strptime pattern, the unit of a numeric time (ns, us, ms, s, min, h, d), or "excel".
        date_order: "dmy", "mdy" or "ymd", for dates like 01/02/2024.
        decimal: "." or ",", for numbers like 1,234.
        encoding: Needed for text that is neither Unicode nor Windows-1252.
        needed: The columns that will be used, if they are known. A stream does not wait to judge the others.

    Attributes:
        columns: The names of the signals.
        ignored: The names of the other columns, which hold text or further times.
        time_name: The name of the time column, or None.
        clock: What times count from: 1970 on the wall clock ("local") or in UTC ("utc"), or some start
            ("elapsed"). "unitless" numbers of no stated unit are read as seconds. None with no time column.
        live: Whether it is a stream, whose rows may be yet to come.
        newest_first: Whether the rows are handed on in reverse.
        counts: The rows and the flaws met so far, by their description.
    """

    def __init__(
        self,
        source: Any,
        *,
        time: str | Sequence[str] | bool = True,
        time_format: str | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        needed: Sequence[str] | None = None,
    ) -> None:
        _check_options(time_format, date_order, decimal, encoding)
        self.counts: Counter[str] = Counter()
        self._source, self._encoding = source, encoding
        with contextlib.ExitStack() as stack:
            self._cells = stack.enter_context(open_cells(source, encoding, self.counts))
            tables = (_columns(table) for table in self._cells.tables if table.num_rows)
            if (first := next(tables, None)) is None:
                raise ValueError("the log has no rows")
            while self._cells.live and in_doubt(self._cells.names, first, needed) and (more := next(tables, None)):
                first = [pa.concat_arrays(parts) for parts in zip(first, more, strict=True)]
            self._roles = roles = assign_roles(self._cells.names, first, time)
            self.columns = [roles.names[index] for index in roles.signals]
            self.ignored = roles.ignored
            self.time_name = " ".join(roles.names[index] for index in roles.time) or None
            self._numerals = Numerals(decimal, self._cells.separator)
            self._timestamps = Timestamps(
                self.time_name or "", time_format, date_order, self._numerals, self._all_dates
            )
            head = self._convert(first)
            if head.times is not None and (head.times == NO_TIME).all():
                raise self._unreadable_times(first)
            self.clock: Clock | None = self._timestamps.clock if roles.time else None
            self.live = self._cells.live
            self.newest_first = not self._cells.live and _net_steps(head.times) < 0
            chunks = itertools.chain([head], map(self._convert, tables))
            self._chunks = self._in_order(_reversed(chunks) if self.newest_first else chunks)
            self._resources = stack.pop_all()

    @property
    def settled(self) -> dict[str, str | None]:
        """The date order and decimal mark found so far, as options for a later log of the same source."""
        return {"date_order": self._timestamps.order, "decimal": self._numerals.decimal}

    def index(self, name: str) -> int:
        """The position in `columns` of a name that a user typed."""
        if name not in self.columns and str(name).casefold() in map(str.casefold, self.ignored):
            raise ValueError(f"column {name!r} does not hold numbers. Choose from: {', '.join(self.columns)}")
        return find_name(name, self.columns)

    def __iter__(self) -> Iterator[Chunk]:
        with self:
            yield from self._chunks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def _all_dates(self) -> Iterator[pa.Array]:
        if not self._cells.live:
            with open_cells(self._source, self._encoding, Counter()) as cells:
                for table in cells.tables:
                    yield _columns(table)[self._roles.time[0]]

    def _convert(self, columns: list[pa.Array]) -> Chunk:
        roles, rows = self._roles, len(columns[0])
        values, unreadable = self._numerals.read([columns[i] for i in roles.signals], roles.units, rows)
        times = self._timestamps.read([columns[i] for i in roles.time]) if roles.time else None
        untimed = np.ones(rows, bool) if times is None else times == NO_TIME
        # Only text has rows that are not data, and each of them lacks a time or a number.
        suspect = untimed if roles.time or roles.ignored else np.isnan(values).any(axis=1)
        if self._cells.separator and suspect.any():
            keep = ~suspect
            suspects = [cells.filter(suspect) for cells in columns]
            keep[suspect] = _are_data(suspects, values[suspect], unreadable[suspect], bool(roles.time))
            self._count("empty or text rows skipped", (~keep).sum())
            values, unreadable, untimed = values[keep], unreadable[keep], untimed[keep]
            times = None if times is None else times[keep]
        self._count("rows", len(values))
        self._count("missing values", np.isnan(values).sum() - unreadable.sum())
        self._count("unreadable values", unreadable.sum())
        if roles.time:
            self._count("missing times", untimed.sum())
            if self.counts["missing times"] > 10 + self.counts["rows"] / 4:
                raise self._unreadable_times([cells.filter(suspect) for cells in columns])
        return Chunk(times, values)

    def _in_order(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Give a row without a time that of the row before, and count the steps that do not go forward."""
        last, net_steps = None, 0
        for chunk in chunks:
            if not len(chunk.values):
                continue
            if chunk.times is None:
                yield chunk
                continue
            known = chunk.times != NO_TIME
            steps = np.diff(chunk.times[known], prepend=np.array([] if last is None else [last], np.int64))
            self._count("repeated times", (steps == 0).sum())
            self._count("backward times", (steps < 0).sum())
            net_steps += np.sign(steps).sum()
            if net_steps < -3 and self._cells.live:
                raise ValueError("the newest row comes first, and a stream cannot be reversed. Give the file's name")
            times = np.append(chunk.times[known.argmax()] if last is None else last, chunk.times)
            times = times[np.maximum.accumulate(np.arange(1, len(times)) * known)]
            if times[-1] == NO_TIME:
                raise ValueError(f"the oldest rows have no time in column {self.time_name!r}. {_TIME_ADVICE}")
            last = times[-1]
            yield Chunk(times, chunk.values)

    def _count(self, what: str, number: Any) -> None:
        if number:
            self.counts[what] += int(number)

    def _unreadable_times(self, columns: list[pa.Array]) -> ValueError:
        cells = [cell for index in self._roles.time for cell in columns[index].drop_null()[:1].to_pylist()]
        example = " ".join(map(str, cells))
        return ValueError(f"cannot read {example!r} in column {self.time_name!r} as a time. {_TIME_ADVICE}")


def _check_options(time_format: Any, date_order: Any, decimal: Any, encoding: Any) -> None:
    if time_format is not None and "%" not in str(time_format):
        choice("time format", time_format, [*UNITS, "excel"])
    elif time_format is not None:
        try:
            pd.to_datetime(["0"], format=time_format, errors="coerce")
        except (ValueError, re.error) as error:
            raise ValueError(f"the time format {time_format!r} is not a strptime pattern: {error}") from None
    if date_order is not None:
        choice("date order", date_order, DATE_ORDERS)
    if decimal is not None:
        choice("decimal mark", decimal, ".,")
    try:
        "0".encode("utf-8" if encoding is None else encoding)  # unlike codecs.lookup, it refuses hex and zip
    except (LookupError, UnicodeError):
        raise ValueError(f"unknown encoding {encoding!r}. Give a name such as utf-8, cp1251 or gbk") from None


def _columns(table: pa.Table) -> list[pa.Array]:
    columns = [column.combine_chunks() for column in table.columns]
    return [cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells for cells in columns]


def _are_data(columns: list[pa.Array], values: np.ndarray, unreadable: np.ndarray, timed: bool) -> np.ndarray:
    """Among rows with no time: not the empty ones, notes, repeated headers or totals."""
    texts = [cells for cells in columns if is_text(cells)]
    data = ~np.isnan(values).all(axis=1)
    if not timed:  # rows are the only clock, so one that spells out its missing values counts
        spelled = [matches(cells, MISSING) & matches(cells, r"\S") for cells in texts]
        data |= np.any(spelled, axis=0) & ~unreadable.any(axis=1)
    labels = texts if timed else texts[:1]
    return data & ~np.any([matches(pc.utf8_trim_whitespace(cells), _SUMMARY_ROW) for cells in labels], axis=0)


def _net_steps(times: np.ndarray | None) -> int:
    return 0 if times is None else int(np.sign(np.diff(times[times != NO_TIME])).sum())


def _reversed(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    with tempfile.TemporaryFile() as file:
        spill = Spill(file)
        for chunk in chunks:
            spill.append(np.asarray(chunk.times)[::-1], chunk.values[::-1])
        yield from itertools.starmap(Chunk, spill.backwards())
