"""Predictions as Parquet. Its index comes last, so a file is always written whole, and added to by copying it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from tdlambda.core.files import atomic_path

_GROUP_CELLS = 1 << 21
_GROUP_ARRAYS = 1 << 16  # a stream's rows come one by one, and each array has a cost of its own


class ParquetWriter:
    """Gathers batches into row groups that are large enough to read well, and small enough to hold."""

    def __init__(self, writer: pq.ParquetWriter) -> None:
        self._writer, self._rows = writer, 0
        self._waiting: list[pa.Table] = []

    def write(self, table: pa.Table) -> None:
        self._waiting.append(table)
        self._rows += len(table)
        if self._rows * table.num_columns >= _GROUP_CELLS:
            self.end_group()
        elif len(self._waiting) * table.num_columns >= _GROUP_ARRAYS:
            self._waiting = [pa.concat_tables(self._waiting).combine_chunks()]

    def end_group(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._rows = [], 0


@contextlib.contextmanager
def parquet_writer(file: IO[bytes], schema: pa.Schema) -> Iterator[ParquetWriter]:
    with pq.ParquetWriter(file, schema, use_dictionary=False) as parquet:
        yield (writer := ParquetWriter(parquet))
        writer.end_group()


def stored_names(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return list(pq.read_schema(file).names)
    except pa.ArrowInvalid:
        return []


class EarlierParquet:
    """A file with the right names."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._schema = path, schema
        with self._opened() as parquet:
            types = parquet.schema_arrow.types
        # Another program may have saved the times in another unit, which loses nothing.
        time = pa.timestamp("ns", types[0].tz) if pa.types.is_timestamp(types[0]) else types[0]
        if [time, *types[1:]] != schema.types:
            raise ValueError(
                f"{path} has times or numbers of another type than this run's, so it cannot be added to; "
                "give --out another name, or move it away"
            )
        self.last_row: pa.Table | None = None
        for table in self.rows(columns=1):
            self.last_row = table[-1:]

    def rows(self, columns: int | None = None) -> Iterator[pa.Table]:
        schema = pa.schema(list(self._schema)[:columns])
        with self._opened() as parquet:
            for batch in parquet.iter_batches(_GROUP_CELLS // len(schema), columns=schema.names, use_threads=False):
                yield pa.Table.from_batches([batch]).cast(schema)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with self._path.open("rb") as file:
            yield pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)

    @contextlib.contextmanager
    def writer(self, live: bool) -> Iterator[ParquetWriter]:
        """Live or not, the file changes only when the block has succeeded."""
        with (
            atomic_path(self._path.resolve()) as draft,
            draft.open("wb") as file,
            parquet_writer(file, self._schema) as writer,
        ):
            for table in self.rows():
                writer.write(table)
            yield writer
