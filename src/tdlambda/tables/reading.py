"""Any log as one stream of chunks, oldest row first."""

import contextlib
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from tdlambda.tables import files, tags
from tdlambda.tables.chunk import Chunk
from tdlambda.tables.columns import find_name, find_names, name_key, name_keys
from tdlambda.tables.options import Options
from tdlambda.tables.ordering import reversed_chunks, with_all_times
from tdlambda.tables.pivot import Pivot
from tdlambda.tables.sorting import in_time_order
from tdlambda.tables.table import Table
from tdlambda.tables.text import check_letters
from tdlambda.tables.units import Units

_FILES_SEARCHED_FOR_TAGS = 20


class Log:
    """An open log. Iterate over it once for its chunks; memory does not grow with its length.

    Args:
        source: A path to delimited text or JSON Lines (plain or gzipped), Parquet or a workbook; a list of paths,
            in any order; "-" for standard input; a binary stream; or a DataFrame. A stream's rows are handed on
            as they arrive.
        options: The fields of `Options`.

    Attributes:
        columns: The names of the signals.
        ignored: The names of the other columns and tags, which hold text or further times.
        time_name: The name of the time column, or None.
        tag: The columns that hold a long log's tags. It is empty for a wide log.
        clock: What times count from: 1970 on the wall clock ("local") or in UTC ("utc"), or some start
            ("elapsed"). "unitless" numbers of no stated unit are read as seconds. None with no time column.
        live: Whether it is a stream, whose rows may be yet to come.
        newest_first: Whether the rows are handed on in reverse.
        counts: The rows and the flaws met so far, by their description.
    """

    def __init__(self, source: Any, **options: Any) -> None:
        self._options = Options(**options)
        self._tables = files.open_tables(source if isinstance(source, list | tuple) else [source], self._options)
        self._units = dict(self._options.units or {})
        first = self._tables[0]
        self.counts: Counter[str] = Counter()
        self.time_name, self.clock, self.live = first.time_name, first.clock, first.cells.live
        self.newest_first = all(table.newest_first for table in self._tables)
        self.tag = self._find_tag()
        self.columns = files.all_value_names(self._tables, self.tag)
        if not self.columns:
            raise ValueError(f"the log has no column of numbers to predict. Its columns are: {', '.join(first.names)}")
        others = dict.fromkeys(name for table in self._tables for name in table.roles.others)
        used = name_keys(self.columns + self.tag)
        self.ignored = [name for name in others if name_key(name) not in used]
        with contextlib.ExitStack() as stack:
            chunks = self._long_chunks(stack) if self.tag else self._wide_chunks()
            self._chunks = stack.enter_context(contextlib.closing(with_all_times(chunks, self.counts, self.live)))
            self._resources = stack.pop_all()

    @property
    def settled(self) -> dict[str, Any]:
        """What has been declared or found so far, as options for a later log of the same source."""
        found: dict[str, Any] = {"missing": self._tables[0].missing.codes, "units": dict(self._units)}
        if self.tag:
            found |= {"tag": self.tag, "signals": sorted({*self._options.signals, *self.columns})}
        declined = {"tag": False} if self._options.tag is False else {}
        return files.spellings(self._tables, self._options) | {k: v for k, v in found.items() if v} | declined

    def index(self, name: str) -> int:
        """The position in `columns` of a name that a user typed."""
        if name not in self.columns and name_key(name) in name_keys(self.ignored):
            raise ValueError(f"column {name!r} does not hold numbers. Choose from: {', '.join(self.columns)}")
        return find_name(name, self.columns)

    def __iter__(self) -> Iterator[Chunk]:
        with self:
            yield from self._chunks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def _find_tag(self) -> list[str]:
        tag, names = self._options.tag, self._tables[0].names
        if tag is not True:
            return find_names(tag or [], names)
        evidence = [part for table in self._tables[:_FILES_SEARCHED_FOR_TAGS] for part in table.evidence()]
        needs_columns = name_keys(self._options.needed or ()) & name_keys(names)
        return tags.find_tag(evidence, names, self.live and not needs_columns)

    def _rows(self, table: Table, names: list[str]) -> Iterator[Chunk]:
        with files.naming(table.source) if len(self._tables) > 1 else contextlib.nullcontext():
            yield from table.rows(self.tag, names, Units(self._units), self.counts)

    def _long_chunks(self, stack: contextlib.ExitStack) -> Iterator[Chunk]:
        pivot = Pivot(self.columns, self._options, self.counts, self.clock is not None, self.live)
        parts = [self._rows(table, self.columns) for table in self._tables]
        if self.live:
            pivot.number(tags.labels(self._tables[0].head(), self.tag).categories)
        else:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "records.parquet"
            pivot.write(parts, path)
        for encoding in {table.cells.detected for table in self._tables}:
            check_letters(pivot.signals, encoding)
        self.columns = pivot.choose_columns()
        if self._options.needed is None:  # those left out have no numbers
            self.ignored += sorted({*pivot.signals} - {*self.columns})
        if not self.columns:
            raise ValueError(f"no tag in column {' '.join(self.tag)!r} has numbers to predict")
        if self.live:
            return pivot.chunks(pivot.follow(parts[0], self.columns), self.columns)
        return pivot.chunks(stack.enter_context(contextlib.closing(in_time_order(path))), self.columns)

    def _wide_chunks(self) -> Iterator[Chunk]:
        parts = (self._rows(table, self.columns) for table in self._tables)
        parts = (reversed_chunks(rows) if t.newest_first else rows for t, rows in zip(self._tables, parts, strict=True))
        if len(self._tables) == 1 or self.clock is None:
            return itertools.chain.from_iterable(parts)
        return files.without_overlaps(zip(self._tables, parts, strict=True), self.counts)
