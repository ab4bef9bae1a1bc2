"""Several files as one log: their order, their common columns, and the rows that they share."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tdlambda.tables.chunk import Chunk
from tdlambda.tables.columns import name_key
from tdlambda.tables.options import Options
from tdlambda.tables.table import Rows, Table, count
from tdlambda.tables.times import NO_TIME

_REMEMBERED_CELLS = 1 << 18


def open_tables(sources: Sequence[Any], options: Options) -> list[Table]:
    """In time order. A file that leaves its date order or decimal mark open takes those of the others."""
    if not sources:
        raise ValueError("the list of logs is empty")
    if len(sources) == 1:
        return [Table(sources[0], options)]
    if any(hasattr(source, "read") or (isinstance(source, str) and source == "-") for source in sources):
        raise ValueError("a stream cannot be one of several logs. Give files, or the stream alone")
    opened: dict[int, Table] = {}
    for index, source in enumerate(sources):
        with contextlib.suppress(ValueError):  # it is tried again below
            opened[index] = Table(source, options)
    shared = dataclasses.replace(options, **spellings(opened.values(), options))
    tables = []
    for index, source in enumerate(sources):
        with _naming(source):
            table = opened.get(index) or Table(source, shared)
        table.numerals.decimal = table.numerals.decimal or shared.decimal
        tables.append(table)
        if table.cells.live:
            raise ValueError(f"{source} is a stream, and cannot be one of several logs")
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


def all_value_names(tables: list[Table], tag: Sequence[str]) -> list[str]:
    names = tables[0].value_names(tag)
    for table in tables[1:]:
        own, known = table.value_names(tag), {*map(name_key, names)}
        added = [name for name in own if name_key(name) not in known]
        if added == own:
            raise ValueError(
                f"{tables[0].source} and {table.source} have no signal in common, so they are not parts of one log"
            )
        names = names + added
    return names


def aligned(table: Table, tag: Sequence[str], names: list[str], parts: Iterable[Rows], alone: bool) -> Iterator[Rows]:
    """`parts` of `table` with a column for each of `names`."""
    own, keys = table.value_names(tag), [*map(name_key, names)]
    places = [names.index(name) if name in names else keys.index(name_key(name)) for name in own]
    with contextlib.nullcontext() if alone else _naming(table.source):
        for rows in parts:
            if own != names:
                values = np.full((len(rows.values), len(names)), np.nan)
                unreadable = np.zeros(values.shape, bool)
                values[:, places], unreadable[:, places] = rows.values, rows.unreadable
                rows = Rows(rows.times, values, unreadable, rows.tags)
            yield rows


def without_overlaps(files: Iterable[tuple[Table, Iterable[Chunk]]], counts: Counter[str]) -> Iterator[Chunk]:
    """Drops the rows at the start of each file that lie within the files before."""
    tail = None
    for table, chunks in files:
        before, rows, dropped, compared, repeated = tail, 0, 0, 0, 0
        for chunk in chunks:
            if chunk.times is None:
                yield chunk
                continue
            times, values, rows = chunk.times, chunk.values, rows + len(chunk.values)
            if before is not None:
                end = before[0].max()
                repeats = _repeats(times, values, *before)
                new = (times > end) | ((times == end) & ~repeats & ((before[0] == end).sum() > 1))
                new |= (times == NO_TIME) & (dropped == 0) & (times[times != NO_TIME][:1] > end).all()
                skip = int(new.argmax()) if new.any() else len(new)
                dropped, repeated = dropped + skip, repeated + repeats[:skip].sum()
                compared += (times[:skip] >= before[0][0]).sum()
                times, values, before = times[skip:], values[skip:], None if new.any() else before
            if len(times):
                kept = slice(-max(1, _REMEMBERED_CELLS // values.shape[1]), None)
                joined = (times, values) if tail is None else (np.r_[tail[0], times], np.r_[tail[1], values])
                timed = joined[0] != NO_TIME
                tail = (joined[0][timed][kept], joined[1][timed][kept]) if timed.any() else None
                yield Chunk(times, values)
        if compared > 1 and 2 * repeated < compared and 2 * dropped > rows:
            raise ValueError(
                f"{table.source} has other values for times that the file before it covers, so they are not parts of "
                "one log. If each file starts its own clock, give --no-time (time=False in Python)"
            )
        count(counts, "rows skipped as they overlap the file before", dropped)


def _repeats(times: np.ndarray, values: np.ndarray, old_times: np.ndarray, old_values: np.ndarray) -> np.ndarray:
    """Whether each row is among the old ones, in the columns for which both have values."""
    if not (times <= old_times.max()).any():
        return np.zeros(len(times), bool)
    shared = ~np.isnan(values).all(axis=0) & ~np.isnan(old_values).all(axis=0)
    old = set(zip(old_times.tolist(), map(bytes, old_values[:, shared]), strict=True))
    return np.array([row in old for row in zip(times.tolist(), map(bytes, values[:, shared]), strict=True)])


@contextlib.contextmanager
def _naming(source: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in {source!s:.200}: {error}") from None
