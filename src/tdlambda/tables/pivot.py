"""The rows of a long log, each with one tag's values, as rows in time order with a column for each signal."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tdlambda.tables.chunk import Chunk
from tdlambda.tables.columns import find_name, name_key
from tdlambda.tables.sorting import BATCH_ROWS, sorted_on_disk
from tdlambda.tables.table import Rows, count
from tdlambda.tables.tags import ADVICE, signal_name
from tdlambda.tables.times import NO_TIME

MOST_TAGS = 2000
_CHUNK_CELLS = 1 << 18


class Pivot:
    """Call `sort` for files or `follow` for a stream. Either sets `columns` and returns the chunks."""

    def __init__(
        self, value_names: list[str], known: Sequence[str], needed: Sequence[str] | None, counts: Counter[str]
    ) -> None:
        self.columns: list[str] = []
        self.ignored: list[str] = []
        self._value_names, self._known, self._needed, self._counts = value_names, known, needed, counts
        self._numbers: dict[str, int] = {}  # of the tags, in the order in which they came
        self._places = np.empty((0, len(value_names)), np.int64)  # in `columns`, by tag and value; -1 if not there
        self._with_numbers, self._with_words = np.zeros((2, MOST_TAGS, len(value_names)), bool)
        fields = [("time", np.int64), ("tag", np.int16), ("file", np.int32), ("row", np.int64)]
        self._record = np.dtype(fields + [(f"value{index}", np.float64) for index in range(len(value_names))])
        self._rows, self._timed, self._live = 0, True, False

    def sort(self, files: Iterable[Iterable[Rows]], folder: Path) -> Iterator[Chunk]:
        records = (self._records(rows, number) for number, file in enumerate(files) for rows in file)
        ordered = sorted_on_disk(records, self._record, "time, file, row", folder)
        words = (self._with_words & ~self._with_numbers)[: len(self._numbers)].ravel()
        signals = self._signals(self._numbers)
        self.ignored = sorted({*itertools.compress(signals, words)} - {*self._known})
        self.columns = sorted({*signals, *self._known} - {*self.ignored})
        if self._needed is not None:
            self.columns = sorted({self.columns[find_name(name, self.columns)] for name in self._needed})
        return self._chunks(ordered)

    def follow(self, stream: Iterable[Rows], first_tags: list[str]) -> Iterator[Chunk]:
        self._live = True
        self.columns = sorted({*self._signals(filter(None, first_tags)), *self._known})
        if self._needed is not None:
            spellings = {name_key(name): name for name in self.columns}
            self.columns = sorted({spellings.get(name_key(name), name) for name in self._needed})
            if awaited := [name for name in self.columns if name_key(name) not in spellings]:
                warnings.warn(f"the stream has had no row of {', '.join(awaited)} so far", stacklevel=2)
        return self._chunks(self._checked(self._records(rows, 0) for rows in stream))

    def _signals(self, tags: Iterable[str]) -> list[str]:
        return [signal_name(tag, name, self._value_names) for tag in tags for name in self._value_names]

    def _records(self, rows: Rows, file: int) -> np.ndarray:
        assert rows.tags is not None
        self._timed = rows.times is not None
        timed = slice(None) if rows.times is None else rows.times != NO_TIME
        tags = rows.tags[timed].remove_unused_categories()
        numbers = [self._numbers.setdefault(tag, len(self._numbers)) if tag else -1 for tag in tags.categories]
        if len(self._numbers) > MOST_TAGS:
            raise ValueError(f"the log has more than {MOST_TAGS:,} tags, which is the limit. Export fewer. {ADVICE}")
        records = np.empty(len(tags), self._record)
        records["row"] = self._rows + np.arange(len(tags))
        records["time"] = records["row"] if rows.times is None else rows.times[timed]
        records["tag"], records["file"] = np.array(numbers, np.int16)[tags.codes], file
        self._rows += len(tags)
        tagged = records["tag"] >= 0
        count(self._counts, "rows skipped for lack of a tag", (~tagged).sum())
        if self._counts["rows skipped for lack of a tag"] > 10 + self._rows / 4:
            raise ValueError(f"over a quarter of the rows have no tag. Fill it in on every row. {ADVICE}")
        for index, values in enumerate(rows.values[timed].T):
            records[f"value{index}"] = values
            self._with_numbers[records["tag"][tagged & ~np.isnan(values)], index] = True
            self._with_words[records["tag"][tagged & rows.unreadable[timed, index]], index] = True
        return records[tagged]

    def _checked(self, stream: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """A stream's rows may come a little late, but its tags cannot come one after another."""
        first, latest, advances, checked = None, NO_TIME, 0, 0
        for records in filter(len, stream):
            times = records["time"]
            first = times[0] if first is None else first
            reached = np.maximum.accumulate(np.r_[max(first, latest), times])
            steps = advances + np.cumsum(np.diff(reached) > 0)
            if ((steps >= 5) & (reached[1:] - times > times - first)).any():
                raise ValueError("a stream's tags must come together, in time order. Give the file's name")
            latest, advances = reached[-1], steps[-1]
            if self._needed is None and len(self._numbers) > checked:
                checked = len(self._numbers)
                if late := sorted({*self._signals(self._numbers)} - {*self.columns}):
                    raise ValueError(
                        f"{late[0]!r} first came after the stream's signals were fixed. Name the signals with "
                        "--target and --inputs, or give the file's name"
                    )
            yield records

    def _chunks(self, batches: Iterable[np.ndarray]) -> Iterator[Chunk]:
        """The rows of the latest time are held back, since more of that time may follow."""
        held = np.empty(0, self._record)
        for batch in batches:
            if len(self._places) < len(self._numbers):
                self._place_tags()
            used = self._places.max(axis=1, initial=-1)[batch["tag"]] >= 0
            count(self._counts, "rows of other tags skipped", (~used).sum())
            records = np.concatenate([held, batch[used]])
            earlier = np.flatnonzero(records["time"] != records["time"][-1:])
            cut = earlier[-1] + 1 if len(earlier) else 0
            if len(records) - cut > BATCH_ROWS or not self._timed or self._is_whole_row(records[cut:]):
                cut = len(records)
            held = records[cut:]
            yield from self._joined(records[:cut])
        yield from self._joined(held)

    def _place_tags(self) -> None:
        signals = self._signals(self._numbers)
        # A name that was typed before its tag came may differ from it in case.
        spelling = name_key if self._live and len({*map(name_key, signals)}) == len(signals) else str
        places = {spelling(name): place for place, name in enumerate(self.columns)}
        self._places = np.reshape([places.get(spelling(name), -1) for name in signals], (len(self._numbers), -1))

    def _is_whole_row(self, records: np.ndarray) -> bool:
        """Whether a stream's row can be answered at once. In files, a later one may still repeat it."""
        return self._live and (self._places[np.unique(records["tag"])] >= 0).sum() == len(self.columns)

    def _joined(self, records: np.ndarray) -> Iterator[Chunk]:
        """Records of one time make one row. If a tag has that time again, a further row takes it."""
        if not len(records):
            return
        moments = np.cumsum(np.r_[0, np.diff(records["time"]) != 0])
        keys = moments * MOST_TAGS + records["tag"]
        order = np.argsort(keys, kind="stable")
        records, keys = records[order], keys[order]
        firsts = np.searchsorted(keys, keys)
        new = records["file"] == records["file"][firsts]
        count(self._counts, "rows skipped as they overlap the file before", (~new).sum())
        records, moments, turns = records[new], moments[new], (np.arange(len(keys)) - firsts)[new]
        _, starts, rows = np.unique(moments * len(keys) + turns, return_index=True, return_inverse=True)
        times, order = records["time"][starts], np.argsort(rows, kind="stable")
        records, rows = records[order], rows[order]
        size = max(1, _CHUNK_CELLS // len(self.columns))
        for start in range(0, len(times), size):
            part = slice(*np.searchsorted(rows, [start, start + size]))
            values = np.full((len(times[start : start + size]), len(self.columns)), np.nan)
            reported = np.zeros(values.shape, bool)
            for index, places in enumerate(self._places[records["tag"][part]].T):
                cells = rows[part][places >= 0] - start, places[places >= 0]
                values[cells], reported[cells] = records[f"value{index}"][part][places >= 0], True
            yield Chunk(times[start : start + size] if self._timed else None, values, reported)
