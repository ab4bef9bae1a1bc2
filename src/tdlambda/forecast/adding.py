"""Adding to an output that may already hold the run's first rows.

It does if it is ahead of the state: after a kill, after `--frozen`, or with a state that is new or was restored.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa


@dataclasses.dataclass(frozen=True)
class Seam:
    """Where a run joins the earlier ones. Times are as in the output's first column."""

    last_learned: np.generic | None  # None for a new state
    first_new: np.generic

    def follows(self, row: pa.Table) -> bool:
        """Whether the run's rows come after that one, though their clock may stand or go back."""
        time = row.column(0).to_numpy()[0]
        return bool(time < self.first_new or time == self.last_learned)


class Repeats:
    """Cuts from the start of a run the rows that are among those `held` by the file at `path`.

    Other rows for the same times are refused, unless the run is `live`. A stream that was killed cannot go back to
    where its state was saved, so it may predict otherwise, and it must go on: the rows that it gave before stand.
    """

    def __init__(self, path: Path, held: Iterator[pa.Table], live: bool) -> None:
        self._path, self._held, self._live = path, held, live
        self._ahead: pa.Table | None = None  # the next of the rows that are held
        self._over, self.rows = False, 0

    def cut_from(self, table: pa.Table) -> pa.Table:
        if self._ahead is None and not self._over:
            self._ahead = self._find(table[:1])
        while not self._over and len(table):
            if not self._ahead:
                self._ahead = next(filter(len, self._held), None)
            if self._ahead is None:
                self._over = True
                break
            same = self._same(self._ahead[: len(table)], table[: len(self._ahead)])
            rows = len(list(itertools.takewhile(bool, same)))
            if rows < len(same):
                self._differ()
            table, self._ahead, self.rows = table[rows:], self._ahead[rows:], self.rows + rows
        return table

    def _find(self, row: pa.Table) -> pa.Table | None:
        for table in self._held:
            if (same := self._same(table, row)).any():
                return table[int(same.argmax()) :]
        self._differ()
        return None

    def _same(self, held: pa.Table, new: pa.Table) -> np.ndarray:
        has_times = not pa.types.is_integer(new.schema[0].type)
        columns = range(1 if self._live and has_times else new.num_columns)
        pairs = ((held.column(i).to_numpy(), new.column(i).to_numpy()) for i in columns)
        return np.all([(old == given) | (np.isnan(old) & np.isnan(given)) for old, given in pairs], axis=0)

    def _differ(self) -> None:
        if not self._live:
            raise ValueError(
                f"{self._path} already holds other predictions for these rows or for later ones, and with --state "
                "it is only added to; give --out another name, or move it away"
            )
        self._over = True
