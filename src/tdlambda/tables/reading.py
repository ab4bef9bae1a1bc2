"""Any log as one stream of chunks, oldest row first."""

import contextlib
import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tdlambda.tables import files
from tdlambda.tables.chunk import Chunk
from tdlambda.tables.columns import find_name, find_names, name_key
from tdlambda.tables.options import Options
from tdlambda.tables.ordering import reversed_chunks, with_all_times
from tdlambda.tables.pivot import Pivot
from tdlambda.tables.table import Rows, Table
from tdlambda.tables.tags import find_tag

_FILES_SEARCHED_FOR_TAGS = 20


class Log:
    """An open log. Iterate over it once for its chunks; memory does not grow with its length.

    Args:
        source: A path to delimited text or JSON Lines (plain or gzipped), Parquet or a workbook; a list of paths,
            in any order; "-" for standard input; a binary stream; or a DataFrame. A stream's rows are handed on
            as they arrive.
        time: The time column, the columns of a date and a time of day, or those of year, month, day and
            so on. True finds them; False means none.
        time_format: A strptime pattern, the unit of a numeric time (ns, us, ms, s, min, h, d), or "excel".
        date_order: "dmy", "mdy" or "ymd", for dates like 01/02/2024.
        decimal: "." or ",", for numbers like 1,234.
        encoding: Needed for text that is neither Unicode nor Windows-1252.
        sheet: The sheet of a workbook; by default the longest.
        tag: The column or columns that say whose value each row holds. True finds them; False means none.
        missing: Numbers and words that stand for a missing value.
        units: The unit to which a signal's cells are brought, by its name; by default that of its first cells.
        signals: Those of earlier long logs. They are columns even if this log has no row of theirs.
        needed: The columns that will be used, if they are known. A stream does not wait to judge the others, and
            a long log leaves out the rows of other tags.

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

    def __init__(
        self,
        source: Any,
        *,
        time: str | Sequence[str] | bool = True,
        time_format: str | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        tag: str | Sequence[str] | bool = True,
        missing: str | float | Iterable[str | float] | None = None,
        units: Mapping[str, str] | None = None,
        signals: Sequence[str] = (),
        needed: Sequence[str] | None = None,
    ) -> None:
        codes = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
        declared = [str(code) for code in codes if code is not None]
        self._options = Options(time, time_format, date_order, decimal, encoding, sheet, tag, declared, needed)
        self._tables = files.open_tables(source if isinstance(source, list | tuple) else [source], self._options)
        self._units, self._signals = dict(units or {}), signals
        first = self._tables[0]
        self.counts: Counter[str] = Counter()
        self.time_name, self.clock, self.live = first.time_name, first.clock, first.cells.live
        self.newest_first = all(table.newest_first for table in self._tables)
        self.tag = self._find_tag()
        self.columns = files.all_value_names(self._tables, self.tag)
        if not self.columns:
            raise ValueError(f"the log has no column of numbers to predict. Its columns are: {', '.join(first.names)}")
        others = (t.names[i] for t in self._tables for i in t.roles.ignored + t.roles.signals)
        used = {*map(name_key, self.columns + self.tag)}
        self.ignored = [name for name in dict.fromkeys(others) if name_key(name) not in used]
        with contextlib.ExitStack() as stack:
            chunks = self._long_chunks(stack) if self.tag else self._wide_chunks()
            self._chunks = stack.enter_context(contextlib.closing(with_all_times(chunks, self.counts, self.live)))
            self._warn_of_doubtful_letters()
            self._resources = stack.pop_all()

    @property
    def settled(self) -> dict[str, Any]:
        """What has been declared or found so far, as options for a later log of the same source."""
        found: dict[str, Any] = {"missing": self._options.missing, "units": dict(self._units)}
        if self.tag:
            found |= {"tag": self.tag, "signals": sorted({*self._signals, *self.columns})}
        declined = {"tag": False} if self._options.tag is False else {}
        return files.spellings(self._tables, self._options) | {k: v for k, v in found.items() if v} | declined

    def index(self, name: str) -> int:
        """The position in `columns` of a name that a user typed."""
        if name not in self.columns and name_key(name) in map(name_key, self.ignored):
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
            return [names[index] for index in find_names(tag or [], names)]
        evidence = [part for table in self._tables[:_FILES_SEARCHED_FOR_TAGS] for part in table.evidence()]
        needs_columns = {*map(name_key, self._options.needed or ())} & {*map(name_key, names)}
        return find_tag(evidence, names, self.live and not needs_columns)

    def _rows(self, table: Table, names: list[str]) -> Iterator[Rows]:
        rows = table.rows(self.tag, self._units, self.counts)
        return files.aligned(table, self.tag, names, rows, alone=len(self._tables) == 1)

    def _long_chunks(self, stack: contextlib.ExitStack) -> Iterator[Chunk]:
        pivot = Pivot(self.columns, self._signals, self._options.needed, self.counts)
        parts = [self._rows(table, self.columns) for table in self._tables]
        if self.live:
            chunks = pivot.follow(parts[0], self._tables[0].first_tags(self.tag))
        else:
            chunks = pivot.sort(parts, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        if not pivot.columns:
            raise ValueError(f"no tag in column {' '.join(self.tag)!r} has numbers to predict")
        self.columns, self.ignored = pivot.columns, self.ignored + pivot.ignored
        return chunks

    def _wide_chunks(self) -> Iterator[Chunk]:
        def oldest_first(table: Table) -> Iterator[Chunk]:
            chunks = (Chunk(rows.times, rows.values) for rows in self._rows(table, self.columns))
            return reversed_chunks(chunks) if table.newest_first else chunks

        if len(self._tables) == 1:
            return oldest_first(self._tables[0])
        return files.without_overlaps(((table, oldest_first(table)) for table in self._tables), self.counts)

    def _warn_of_doubtful_letters(self) -> None:
        """Nothing in a file says which code page it is in, and one page's ś is another's œ."""
        unicode = all((table.cells.encoding or "utf").lower().startswith("utf") for table in self._tables)
        doubtful = "\ufffd" if unicode or self._options.encoding else r"[^\0-\x7f°µ²³]|[²³][a-z]"
        if name := next((name for name in self.columns if re.search(doubtful, name)), None):
            warnings.warn(
                f"the log is not Unicode, and a name was read as {name!r}. If its letters are wrong, give the code "
                "page with --encoding (encoding= in Python), such as cp1250, cp1251 or gbk",
                stacklevel=3,
            )
