"""The rows of a long log, each with one tag's values, as rows in time order with a column for each signal."""

import itertools
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tdlambda.tables.chunk import Chunk, count
from tdlambda.tables.columns import find_names, name_key, name_keys
from tdlambda.tables.options import Options
from tdlambda.tables.sorting import BATCH_ROWS
from tdlambda.tables.tags import ADVICE, signal_names
from tdlambda.tables.times import NO_TIME

MOST_TAGS = 2000
_CHUNK_CELLS = 1 << 18


class Pivot:
    """A record is a row of the log: its time, the numbers of its tag, its file and itself, and then its values."""

    def __init__(self, value_names: list[str], options: Options, counts: Counter[str], timed: bool, live: bool) -> None:
        self.signals: list[str] = []  # of each tag so far, and each of its values
        self._value_names, self._options, self._counts = value_names, options, counts
        self._rows, self._timed, self._live = 0, timed, live
        self._numbers: dict[str, int] = {}  # of the tags, in the order in which they came
        self._have_numbers = np.full((MOST_TAGS, len(value_names)), live)  # a stream's may yet come

    def number(self, tags: Iterable[str]) -> np.ndarray:
        """The number of each tag, or -1 for an empty one."""
        numbers = [self._numbers.setdefault(tag, len(self._numbers)) if tag else -1 for tag in tags]
        if len(self._numbers) > MOST_TAGS:
            raise ValueError(f"the log has more than {MOST_TAGS:,} tags, which is the limit. Export fewer. {ADVICE}")
        self.signals = signal_names(self._numbers, self._value_names)
        return np.array(numbers, np.int16)

    def write(self, files: Iterable[Iterable[Chunk]], path: Path) -> None:
        records = (self._records(rows, file) for file, parts in enumerate(files) for rows in parts)
        tables = (pa.Table.from_pandas(frame, preserve_index=False, nthreads=1) for frame in records)
        if (first := next(tables, None)) is None:
            raise ValueError("the log has no rows")
        with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)

    def follow(self, stream: Iterable[Chunk], columns: list[str]) -> Iterator[pd.DataFrame]:
        """A stream's rows may come a little late, but its tags cannot come one after another."""
        first, latest, advances = None, NO_TIME, 0
        for records in filter(len, (self._records(rows, 0) for rows in stream)):
            times = records["time"].to_numpy()
            first = times[0] if first is None else first
            reached = np.maximum.accumulate(np.r_[max(first, latest), times])
            steps = advances + np.cumsum(np.diff(reached) > 0)
            if ((steps >= 5) & (reached[1:] - times > times - first)).any():
                raise ValueError("a stream's tags must come together, in time order. Give the file's name")
            latest, advances = reached[-1], steps[-1]
            if self._options.needed is None and (late := {*self.signals} - {*columns}):
                raise ValueError(
                    f"{min(late)!r} first came after the stream's signals were fixed. Name the signals with "
                    "--target and --inputs, or give the file's name"
                )
            yield records

    def choose_columns(self) -> list[str]:
        """The signals that are needed, or else those that have numbers or were in an earlier log."""
        met = sorted({*itertools.compress(self.signals, self._have_numbers.ravel()), *self._options.signals})
        if (needed := self._options.needed) is None:
            return met
        if awaited := sorted({name for name in needed if self._live and name_key(name) not in name_keys(met)}):
            warnings.warn(f"the stream has had no row of {', '.join(awaited)} so far", stacklevel=2)
        return sorted({*find_names(needed, met + awaited)})

    def chunks(self, batches: Iterable[pd.DataFrame], columns: list[str]) -> Iterator[Chunk]:
        """The records of the latest time are held back, since more of that time may follow."""
        held, places = None, np.empty((0, 0), np.int64)
        for batch in batches:
            places = places if places.size == len(self.signals) else self._places(columns)
            used = places.max(axis=1, initial=-1)[batch["tag"]] >= 0
            count(self._counts, "rows of other tags skipped", (~used).sum())
            records = pd.concat([held, batch[used]], ignore_index=True)
            times = records["time"].to_numpy()
            cut = np.flatnonzero(times != times[-1:]).max(initial=-1) + 1
            # A stream's row is answered once it is whole. In files, a later one may still repeat it.
            whole = self._live and (places[records["tag"][cut:].unique()] >= 0).sum() == len(columns)
            if whole or not self._timed or len(records) - cut > BATCH_ROWS:
                cut = len(records)
            held = records[cut:]
            yield from self._joined(records[:cut], places, len(columns))
        if held is not None:
            yield from self._joined(held, places, len(columns))

    def _records(self, rows: Chunk, file: int) -> pd.DataFrame:
        assert rows.tags is not None
        numbers = self._rows + np.arange(len(rows.values))
        self._rows += len(numbers)
        times = numbers if rows.times is None else rows.times
        timed = times != NO_TIME
        labels = rows.tags[timed].remove_unused_categories()
        tags = np.full(len(times), -1, np.int16)
        tags[timed] = self.number(labels.categories)[labels.codes]
        count(self._counts, "rows skipped for lack of a tag", (timed & (tags < 0)).sum())
        if self._counts["rows skipped for lack of a tag"] > 10 + self._rows / 4:
            raise ValueError(f"over a quarter of the rows have no tag. Fill it in on every row. {ADVICE}")
        row, value = np.nonzero(~np.isnan(rows.values) & (tags >= 0)[:, None])
        self._have_numbers[tags[row], value] = True
        columns = {f"value{index}": values for index, values in enumerate(rows.values.T)}
        return pd.DataFrame({"time": times, "tag": tags, "file": np.int32(file), "row": numbers} | columns)[tags >= 0]

    def _places(self, columns: list[str]) -> np.ndarray:
        """The column of each tag's each value, or -1 if it has none."""
        # A name that was typed before its tag came may differ from it in case.
        spelling = name_key if self._live and len(name_keys(self.signals)) == len(self.signals) else str
        places = {spelling(name): place for place, name in enumerate(columns)}
        return np.reshape([places.get(spelling(name), -1) for name in self.signals], (-1, len(self._value_names)))

    def _joined(self, records: pd.DataFrame, places: np.ndarray, width: int) -> Iterator[Chunk]:
        """Records of one time make one row. If a tag has that time again, a further row takes it."""
        if records.empty:
            return
        moments = np.cumsum(np.r_[0, np.diff(records["time"]) != 0])
        repeats = records.groupby(moments * MOST_TAGS + records["tag"].to_numpy(), sort=False)
        new = (records["file"] == repeats["file"].transform("first")).to_numpy()
        count(self._counts, "rows skipped as they overlap the file before", (~new).sum())
        _, rows = np.unique((moments * len(records) + repeats.cumcount())[new], return_inverse=True)
        size = max(1, _CHUNK_CELLS // width)
        for _, part in records[new].assign(row=rows % size).groupby(rows // size):
            row = part["row"].to_numpy()
            times = np.empty(row.max() + 1, np.int64)
            values = np.full((len(times), width + 1), np.nan)  # the last column takes the values that have no place
            reported = np.zeros(values.shape, bool)
            cells = row[:, None], places[part["tag"]]
            times[row], values[cells], reported[cells] = part["time"], part.filter(like="value"), True
            yield Chunk(times if self._timed else None, values[:, :-1], reported[:, :-1])
