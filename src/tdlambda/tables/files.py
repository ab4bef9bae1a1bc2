"""Several files as one log: their order, their common columns, and the rows that they share."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tdlambda.tables.chunk import Chunk, count
from tdlambda.tables.columns import name_key, name_keys
from tdlambda.tables.options import Options
from tdlambda.tables.sources import is_stream
from tdlambda.tables.table import Table
from tdlambda.tables.times import NO_TIME

_REMEMBERED_CELLS = 1 << 18


def open_tables(sources: Sequence[Any], options: Options) -> list[Table]:
    """In time order. A file that leaves its date order or decimal mark open takes those of the others."""
    if not sources:
        raise ValueError("the list of logs is empty")
    if len(sources) == 1:
        return [Table(sources[0], options)]
    if any(map(is_stream, sources)):
        raise ValueError("a stream cannot be one of several logs. Give files, or the stream alone")
    opened: dict[int, Table] = {}
    for index, source in enumerate(sources):
        with contextlib.suppress(ValueError):  # it is tried again below
            opened[index] = Table(source, options)
    shared = dataclasses.replace(options, **spellings(opened.values(), options))
    tables = []
    for index, source in enumerate(sources):
        with naming(source):
            tables.append(table := opened.get(index) or Table(source, shared))
        table.numerals.decimal = table.numerals.decimal or shared.decimal
        if table.clock != tables[0].clock:
            raise ValueError(
                f"{sources[0]} and {source} do not tell the time alike ({tables[0].clock or 'no'} times and "
                f"{table.clock or 'no'} times). Export them in the same way"
            )
    return sorted(tables, key=Table.start)


def spellings(tables: Iterable[Table], options: Options) -> dict[str, Any]:
    """The date order and the decimal mark: as given, or else of the first table that has settled each."""
    order, decimal = options.date_order, options.decimal
    for table in tables:
        order = order or table.timestamps.order
        decimal = decimal or (None if table.cells.decimal else table.numerals.decimal)
    return {"date_order": order, "decimal": decimal}


def all_value_names(tables: list[Table], tag: list[str]) -> list[str]:
    names = tables[0].value_names(tag)
    for table in tables[1:]:
        own, known = table.value_names(tag), name_keys(names)
        if not known & name_keys(own):
            raise ValueError(
                f"{tables[0].source} and {table.source} have no signal in common, so they are not parts of one log"
            )
        names = names + [name for name in own if name_key(name) not in known]
    return names


def without_overlaps(files: Iterable[tuple[Table, Iterable[Chunk]]], counts: Counter[str]) -> Iterator[Chunk]:
    """Drops the rows at the start of each file that lie within the files before."""
    tail = pd.DataFrame()
    for table, chunks in files:
        for chunk in chunks if tail.empty else _after(tail, chunks, table.source, counts):
            yield chunk
            rows = pd.DataFrame(chunk.values, chunk.times)
            tail = pd.concat([tail, rows[rows.index != NO_TIME]]).tail(1 + _REMEMBERED_CELLS // rows.shape[1])


def _after(tail: pd.DataFrame, chunks: Iterable[Chunk], source: Any, counts: Counter[str]) -> Iterator[Chunk]:
    end = tail.index.max()
    coarse = (tail.index == end).sum() > 1  # then a file may well start amid the rows of one time
    rows = dropped = compared = repeated = 0
    for chunk in chunks:
        times, skip = np.asarray(chunk.times), 0
        if dropped == rows:
            repeats = _repeats(pd.DataFrame(chunk.values, times), tail)
            skip = int(np.append((times > end) | ((times == end) & coarse & ~repeats), True).argmax())
            compared, repeated = compared + (times[:skip] >= tail.index[0]).sum(), repeated + repeats[:skip].sum()
        rows, dropped = rows + len(times), dropped + skip
        if skip < len(times):
            yield Chunk(times[skip:], chunk.values[skip:])
    if compared > 1 and 2 * repeated < compared and 2 * dropped > rows:
        raise ValueError(
            f"{source} has other values for times that the file before it covers, so they are not parts of "
            "one log. If each file starts its own clock, give --no-time (time=False in Python)"
        )
    count(counts, "rows skipped as they overlap the file before", dropped)


def _repeats(new: pd.DataFrame, old: pd.DataFrame) -> np.ndarray:
    """Whether each new row is among the old ones, by its time and the columns for which both have values."""
    shared = new.notna().any() & old.notna().any()
    new_rows, old_rows = (pd.util.hash_pandas_object(rows.loc[:, shared].reset_index(), False) for rows in (new, old))
    return new_rows.isin(old_rows).to_numpy()


@contextlib.contextmanager
def naming(source: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in {source!s:.200}: {error}") from None
