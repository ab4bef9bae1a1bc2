"""One file, stream or DataFrame, as rows of times and numbers in the order in which it has them."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables import tags
from tdlambda.tables.chunk import Chunk, count
from tdlambda.tables.columns import assign_roles, distinct_names, find_names, in_doubt, name_key, name_keys
from tdlambda.tables.numerals import MISSING, MissingCodes, Numerals, as_text, is_text, matches
from tdlambda.tables.options import Options
from tdlambda.tables.sources import open_cells
from tdlambda.tables.text import check_letters
from tdlambda.tables.times import NO_TIME, TIME_ADVICE, Clock, Timestamps
from tdlambda.tables.units import Units

_SUMMARY_ROW = r"(?i)^\s*((grand |sub)?totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?|合计):?\s*$"


class Table:
    """Opening it reads the first rows, to judge the columns by. It holds no file open."""

    def __init__(self, source: Any, options: Options) -> None:
        self.source, self._options = source, options
        self.cells = open_cells(source, options.encoding, options.sheet)
        self.names = distinct_names(self.cells.names)
        self.missing = MissingCodes(options.missing)
        head = self.head()
        self.roles = assign_roles(head, self.cells.names, options.time)
        check_letters(self.roles.time + self.roles.signals, self.cells.detected)
        self.time_name = " ".join(self.roles.time) or None
        self.numerals = Numerals(self.cells.decimal or options.decimal, self.cells.separator)
        self.timestamps = Timestamps(
            self.time_name or "", options.time_format, options.date_order, self.numerals, self._all_dates
        )
        self.numerals.read(head.select(self.roles.signals))  # settles the decimal mark
        times = self._known_times(head)
        if self.roles.time and not len(times):
            raise self._unreadable_times(head)
        self.clock: Clock | None = self.timestamps.clock if self.roles.time else None
        self.newest_first = not self.cells.live and bool(np.sign(np.diff(times)).sum() < 0)
        self._may_be_tags = tags.candidates(head, self.roles)

    def head(self) -> pa.RecordBatch:
        batches = self._batches()
        if (head := next(batches, None)) is None:
            raise ValueError("the log has no rows")
        while self.cells.live and self._must_wait(head) and (more := next(batches, None)):
            head = pa.concat_batches([head, more])
        return head

    def start(self) -> int:
        """Its earliest time, or 0 with no times."""
        self.timestamps.rewind()
        parts = map(self._known_times, self._batches() if self.newest_first else [self.head()])
        return min((int(times.min()) for times in parts if len(times)), default=0)

    def evidence(self) -> Iterator[pd.DataFrame]:
        """The first rows of the columns that may hold tags, and the rows where each first changes if that is later."""
        if not self._may_be_tags:
            return
        self.timestamps.rewind()
        yield self._evidence(head := self.head())
        steady = {name: labels for name in self._may_be_tags if len(labels := head[name].unique()) <= tags.FEW}
        later = itertools.islice(self._batches(), 1, None)
        while steady and not self.cells.live and (batch := next(later, None)):
            before = len(steady)
            steady = {name: labels for name, labels in steady.items() if pc.all(pc.is_in(batch[name], labels)).as_py()}
            if len(steady) < before:
                yield self._evidence(batch)
            elif self.clock == "elapsed":
                self._times(batch)  # times of day must see each midnight pass

    def value_names(self, tag: list[str]) -> list[str]:
        return tags.value_names(self.roles, find_names(tag, self.names)) if tag else self.roles.signals

    def rows(self, tag: list[str], names: list[str], units: Units, counts: Counter[str]) -> Iterator[Chunk]:
        """With a column for each of `names`, which are those of all the log's files."""
        self.timestamps.rewind()
        own = {name_key(name): name for name in self.value_names(tag)}
        spelled = [name if name in self.names else own.get(name_key(name)) for name in names]
        # A stream cannot be searched for a second tag beforehand.
        watching = self.cells.live and self._options.tag is True and not tag
        watched = tags.lone_labels(self.head(), self._may_be_tags) if watching else {}
        unit_names = [name for name in self.names if name_key(name) in ("unit", "units", "uom") and name not in tag]
        rows = untimed = 0
        for batch in self._batches(counts):
            cells = pa.record_batch([batch[n] if n else pa.nulls(len(batch)) for n in spelled], names)
            values, unreadable, written = self.numerals.read(cells)
            self.missing.blank_numbers(values)
            times, labels = self._times(batch), tags.labels(batch, tag) if tag else None
            keep = self._are_data(batch, times, values, unreadable)
            tags.check_unchanged(watched, batch, keep)
            if tag and unit_names and len(names) == 1:
                written[names[0]] = _with_stated_units(written.get(names[0]), batch[unit_names[0]])
            unreadable |= units.convert(values, names, written, labels)
            timeless = keep & (times == NO_TIME) & bool(self.roles.time)
            rows, untimed = rows + keep.sum(), untimed + timeless.sum()
            if untimed > 10 + rows / 4:
                raise self._unreadable_times(batch.filter(timeless))
            if not keep.all():
                times, values, unreadable = times[keep], values[keep], unreadable[keep]
                labels = None if labels is None else labels[keep]
            count(counts, "empty or text rows skipped", (~keep).sum())
            count(counts, "rows", len(values))
            count(counts, "missing values", np.count_nonzero(np.isnan(values) & ~unreadable))
            count(counts, "unreadable values", np.count_nonzero(unreadable))
            count(counts, "missing times", timeless.sum())
            if len(values):
                yield Chunk(times if self.roles.time else None, values, tags=labels)

    def _batches(self, counts: Counter[str] | None = None) -> Iterator[pa.RecordBatch]:
        """From the start. Without `counts` it is only a peek, and a stream will give the same rows again."""
        for columns in self.cells.blocks(Counter() if counts is None else counts, counts is None):
            if columns and len(columns[0]):
                plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns)
                yield pa.record_batch([self.missing.blank_words(cells) for cells in plain], self.names)

    def _must_wait(self, head: pa.RecordBatch) -> bool:
        tag, needed = self._options.tag, self._options.needed
        if needed is not None and not isinstance(tag, bool):
            return False
        if tag is False or (needed is not None and name_keys(needed) <= name_keys(self.names)):  # it is a wide log
            return in_doubt(head, needed)
        return in_doubt(head, None) or tags.more_may_come(head, [] if tag is True else find_names(tag, self.names))

    def _all_dates(self) -> Iterator[pa.Array]:
        return (batch[self.roles.time[0]] for batch in (() if self.cells.live else self._batches()))

    def _times(self, batch: pa.RecordBatch) -> np.ndarray:
        columns = batch.select(self.roles.time).columns
        return self.timestamps.read(columns) if columns else np.full(len(batch), NO_TIME)

    def _known_times(self, batch: pa.RecordBatch) -> np.ndarray:
        times = self._times(batch)
        return times[times != NO_TIME]

    def _evidence(self, batch: pa.RecordBatch) -> pd.DataFrame:
        """Labels as text and values as numbers, by time."""
        signals = [name for name in self.roles.signals if name not in self._may_be_tags]
        values, unreadable, _ = self.numerals.read(batch.select(signals))
        times = self._times(batch)
        keep = times != NO_TIME if self.roles.time else self._are_data(batch, times, values, unreadable)
        labels = {name: as_text(batch[name]).fill_null("").to_pandas() for name in self._may_be_tags}
        return pd.DataFrame(labels).join(pd.DataFrame(values, columns=signals)).set_index(times)[keep]

    def _are_data(self, batch: pa.RecordBatch, times: np.ndarray, values: np.ndarray, unreadable: np.ndarray) -> Any:
        """All but the empty rows, notes, repeated headers and totals. Each of those lacks a time or a number."""
        timed = bool(self.roles.time)
        only_numbers = not timed and self.roles.signals == self.roles.others
        suspect = np.isnan(values).any(axis=1) if only_numbers else times == NO_TIME
        if not self.cells.separator or not suspect.any():
            return np.ones(len(times), bool)
        texts = [cells for cells in batch.filter(suspect).columns if is_text(cells)]
        data = ~np.isnan(values[suspect]).all(axis=1)
        if not timed:  # rows are the only clock, so one that spells out its missing values counts
            spelled = [matches(cells, MISSING) & matches(cells, r"\S") for cells in texts]
            data |= np.any(spelled, axis=0) & ~unreadable[suspect].any(axis=1)
        summary = np.any([matches(cells, _SUMMARY_ROW) for cells in (texts if timed else texts[:1])], axis=0)
        keep = ~suspect
        keep[suspect] = data & ~summary
        return keep

    def _unreadable_times(self, batch: pa.RecordBatch) -> ValueError:
        example = " ".join(str(cell) for name in self.roles.time for cell in batch[name].drop_null()[:1].to_pylist())
        return ValueError(f"cannot read {example!r} in column {self.time_name!r} as a time. {TIME_ADVICE}")


def _with_stated_units(written: np.ndarray | None, column: pa.Array) -> np.ndarray:
    """A long log's column of units serves the values that are written without one."""
    stated = pc.replace_substring_regex(as_text(column).fill_null(""), MISSING, "").to_numpy(zero_copy_only=False)
    return stated if written is None else np.where(written == "", stated, written)
