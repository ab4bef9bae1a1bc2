"""One file, stream or DataFrame, as rows of times and numbers in the order in which it has them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables import tags
from tdlambda.tables.columns import assign_roles, distinct_names, find_names, in_doubt, name_key
from tdlambda.tables.numerals import MISSING, MissingCodes, Numerals, as_text, is_text, matches
from tdlambda.tables.options import Options
from tdlambda.tables.sources import open_cells
from tdlambda.tables.times import NO_TIME, Clock, Timestamps
from tdlambda.tables.units import Units

_SUMMARY_ROW = r"(?i)^\s*((grand |sub)?totals?|sum|summe|average|avg|mean|min(imum)?|max(imum)?|合计):?\s*$"
TIME_ADVICE = (
    "Give its format with --time-format (such as '%d.%m.%Y %H:%M'), another column with --time, or --no-time "
    "(time_format= and time= in Python)"
)


@dataclass(frozen=True)
class Rows:
    times: np.ndarray | None  # NO_TIME where a row has none
    values: np.ndarray
    unreadable: np.ndarray  # like `values`: whether the cell held other text
    tags: pd.Categorical | None


class Table:
    """Opening it reads the first rows, to judge the columns by. It holds no file open."""

    def __init__(self, source: Any, options: Options) -> None:
        self.source, self._options = source, options
        self.cells = open_cells(source, options.encoding, options.sheet)
        self.names = distinct_names(self.cells.names)
        self._missing = MissingCodes(options.missing)
        head = self._head()
        self.roles = assign_roles(self.cells.names, head, options.time)
        self.time_name = " ".join(self.names[index] for index in self.roles.time) or None
        self.numerals = Numerals(self.cells.decimal or options.decimal, self.cells.separator)
        self.timestamps = Timestamps(
            self.time_name or "", options.time_format, options.date_order, self.numerals, self._all_dates
        )
        self.numerals.read([head[index] for index in self.roles.signals], len(head[0]))  # settles the decimal mark
        times = self._times(head)
        times = times[times != NO_TIME]
        if self.roles.time and not len(times):
            raise self._unreadable_times(head)
        self.clock: Clock | None = self.timestamps.clock if self.roles.time else None
        self.newest_first = not self.cells.live and bool(np.sign(np.diff(times)).sum() < 0)
        self._may_be_tags = tags.candidates(self.names, head, self.roles)

    def start(self) -> int:
        """Its earliest time, or 0 with no times."""
        self.timestamps.rewind()
        parts = map(self._times, itertools.islice(self._columns(), None if self.newest_first else 1))
        return min((int(known.min()) for times in parts if len(known := times[times != NO_TIME])), default=0)

    def evidence(self) -> Iterator[tags.Evidence]:
        """The first rows of the columns that may hold tags, and the rows where each first changes if that is later."""
        if not self._may_be_tags:
            return
        first = self._head()
        self.timestamps.rewind()
        yield self._evidence(first)
        seen = {index: pc.unique(first[index]) for index in self._may_be_tags}
        steady = {index: labels for index, labels in seen.items() if len(labels) <= tags.FEW}
        for columns in itertools.islice(self._columns(), 1, None) if steady and not self.cells.live else ():
            if changed := [i for i, labels in steady.items() if not pc.all(pc.is_in(columns[i], labels)).as_py()]:
                yield self._evidence(columns)
                if not (steady := {index: labels for index, labels in steady.items() if index not in changed}):
                    return
            elif self.clock == "elapsed":
                self._times(columns)  # times of day must see each midnight pass

    def value_names(self, tag: Sequence[str]) -> list[str]:
        signals = [self.names[index] for index in self.roles.signals]
        keys = [self.names[index] for index in (*find_names(tag, self.names), *self.roles.time)]
        return tags.value_names([name for name in self.names if name not in keys], signals, tag) if tag else signals

    def first_tags(self, tag: Sequence[str]) -> list[str]:
        return list(self._tags(self._head(), tag).categories)

    def rows(self, tag: Sequence[str], known_units: dict[str, str], counts: Counter[str]) -> Iterator[Rows]:
        self.timestamps.rewind()
        names, units = self.value_names(tag), Units(known_units)
        places = [self.names.index(name) for name in names]
        # A stream cannot be searched for a second tag beforehand.
        watching = self.cells.live and self._options.tag is True and not tag
        watched = tags.lone_tags(self.names, self._head(), self._may_be_tags) if watching else {}
        unit_places = [index for index, name in enumerate(self.names) if name_key(name) in ("unit", "units", "uom")]
        unit_places = [index for index in unit_places if tag and len(names) == 1 and self.names[index] not in tag]
        rows = untimed = 0
        for columns in self._columns(counts, peek=False):
            values, unreadable, spelled = self.numerals.read([columns[index] for index in places], len(columns[0]))
            if self._missing.numbers:
                values[np.isin(values, self._missing.numbers)] = np.nan
            times, labels = self._times(columns), self._tags(columns, tag) if tag else None
            keep = self._are_data(columns, times, values, unreadable)
            tags.check_unchanged(watched, self.names, columns, keep)
            for index in unit_places:
                stated = pc.replace_substring_regex(as_text(columns[index]).fill_null(""), MISSING, "")
                own = spelled.get(0, np.array("", object))
                spelled[0] = np.where(own == "", stated.to_numpy(zero_copy_only=False), own)
            if spelled or tag or not all(map(units.is_settled, names)):
                unreadable |= _to_one_unit(values, spelled, names, labels, units)
            timeless = keep & (times == NO_TIME) & bool(self.roles.time)
            rows, untimed = rows + keep.sum(), untimed + timeless.sum()
            if untimed > 10 + rows / 4:
                raise self._unreadable_times([cells.filter(timeless) for cells in columns])
            if not keep.all():
                times, values, unreadable = times[keep], values[keep], unreadable[keep]
                labels = None if labels is None else labels[keep]
            count(counts, "empty or text rows skipped", (~keep).sum())
            count(counts, "rows", len(values))
            count(counts, "missing values", np.count_nonzero(np.isnan(values) & ~unreadable))
            count(counts, "unreadable values", np.count_nonzero(unreadable))
            count(counts, "missing times", timeless.sum())
            if len(values):
                yield Rows(times if self.roles.time else None, values, unreadable, labels)

    def _columns(self, counts: Counter[str] | None = None, peek: bool = True) -> Iterator[list[pa.Array]]:
        for table in self.cells.tables(Counter() if counts is None else counts, peek):
            if table.num_rows:
                columns = (column.combine_chunks() for column in table.columns)
                plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns)
                yield list(map(self._missing.blank_words, plain))

    def _head(self) -> list[pa.Array]:
        parts = self._columns()
        if (head := next(parts, None)) is None:
            raise ValueError("the log has no rows")
        while self.cells.live and self._must_wait(head) and (more := next(parts, None)):
            head = [pa.concat_arrays(pair) for pair in zip(head, more, strict=True)]
        return head

    def _must_wait(self, head: list[pa.Array]) -> bool:
        tag, needed = self._options.tag, self._options.needed
        if needed is not None and not isinstance(tag, bool):
            return False
        wide = tag is False or (needed is not None and {*map(name_key, needed)} <= {*map(name_key, self.names)})
        if wide:
            return in_doubt(self.names, head, needed)
        named = [] if isinstance(tag, bool) else find_names(tag, self.names)
        return in_doubt(self.names, head, None) or tags.more_may_come(self.names, head, named)

    def _all_dates(self) -> Iterator[pa.Array]:
        return (columns[self.roles.time[0]] for columns in (() if self.cells.live else self._columns()))

    def _times(self, columns: list[pa.Array]) -> np.ndarray:
        if not self.roles.time:
            return np.full(len(columns[0]), NO_TIME)
        return self.timestamps.read([columns[index] for index in self.roles.time])

    def _tags(self, columns: list[pa.Array], tag: Sequence[str]) -> pd.Categorical:
        parts = [as_text(columns[index]).fill_null("") for index in find_names(tag, self.names)]
        joined = pc.utf8_trim(pc.binary_join_element_wise(*parts, "."), ".").dictionary_encode()
        return pd.Categorical.from_codes(joined.indices.to_numpy(), joined.dictionary.to_pylist())

    def _evidence(self, columns: list[pa.Array]) -> tags.Evidence:
        signals = [index for index in self.roles.signals if index not in self._may_be_tags]
        values, unreadable, _ = self.numerals.read([columns[index] for index in signals], len(columns[0]))
        times = self._times(columns)
        keep = times != NO_TIME if self.roles.time else self._are_data(columns, times, values, unreadable)
        labels = pd.DataFrame({self.names[i]: as_text(columns[i]).to_pandas() for i in self._may_be_tags})
        return tags.Evidence(labels[keep], times[keep], pd.DataFrame(values[keep]))

    def _are_data(
        self, columns: list[pa.Array], times: np.ndarray, values: np.ndarray, unreadable: np.ndarray
    ) -> np.ndarray:
        """All but the empty rows, notes, repeated headers and totals. Each of those lacks a time or a number."""
        timed = bool(self.roles.time)
        suspect = times == NO_TIME if timed or self.roles.ignored else np.isnan(values).any(axis=1)
        if not self.cells.separator or not suspect.any():
            return np.ones(len(times), bool)
        texts = [cells.filter(suspect) for cells in columns if is_text(cells)]
        data = ~np.isnan(values[suspect]).all(axis=1)
        if not timed:  # rows are the only clock, so one that spells out its missing values counts
            spelled = [matches(cells, MISSING) & matches(cells, r"\S") for cells in texts]
            data |= np.any(spelled, axis=0) & ~unreadable[suspect].any(axis=1)
        keep = ~suspect
        keep[suspect] = data & ~np.any(
            [matches(cells, _SUMMARY_ROW) for cells in texts[: None if timed else 1]], axis=0
        )
        return keep

    def _unreadable_times(self, columns: list[pa.Array]) -> ValueError:
        cells = [cell for index in self.roles.time for cell in columns[index].drop_null()[:1].to_pylist()]
        example = " ".join(map(str, cells))
        return ValueError(f"cannot read {example!r} in column {self.time_name!r} as a time. {TIME_ADVICE}")


def count(counts: Counter[str], what: str, number: Any) -> None:
    if number:
        counts[what] += int(number)


def _to_one_unit(
    values: np.ndarray, spelled: dict[int, np.ndarray], names: list[str], labels: pd.Categorical | None, units: Units
) -> np.ndarray:
    """Converts `values` in place, and returns a mask of those that could not be."""
    known = ~np.isnan(values)
    for index, name in enumerate(names):
        signals = [name] if labels is None else [tags.signal_name(tag, name, names) for tag in labels.categories]
        for code, signal in enumerate(signals):
            if index in spelled or not units.is_settled(signal):
                rows = np.arange(len(values)) if labels is None else np.flatnonzero(labels.codes == code)
                found = spelled[index][rows] if index in spelled else np.array("")
                values[rows, index] = units.convert(signal, values[rows, index], found)
    return known & np.isnan(values)
