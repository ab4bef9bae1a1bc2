"""Sorting more records than fit in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

BATCH_ROWS = 1 << 15
_MEMORY = "64MB"


def sorted_on_disk(batches: Iterable[np.ndarray], record: np.dtype, order: str, folder: Path) -> Iterator[np.ndarray]:
    """It takes in all of `batches` before it returns. `order` lists the fields to sort by, as SQL does."""
    import duckdb  # slow to import, and only long logs need it

    names = list(record.names or ())
    schema = pa.schema([(name, pa.from_numpy_dtype(record[name])) for name in names])
    given, ordered = folder / "given.parquet", folder / "ordered.parquet"
    with pyarrow.parquet.ParquetWriter(given, schema, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            writer.write_table(pa.table([batch[name] for name in names], schema))
    config: dict = {"threads": 1, "memory_limit": _MEMORY, "temp_directory": str(folder)}
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            database.read_parquet(str(given)).order(order).write_parquet(str(ordered), row_group_size=BATCH_ROWS)
    except duckdb.Error as error:
        raise OSError(f"cannot sort the log in {folder}: {error}") from None
    given.unlink()

    def read() -> Iterator[np.ndarray]:
        with pyarrow.parquet.ParquetFile(ordered, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                yield np.rec.fromarrays([np.asarray(column) for column in batch.columns], record).view(
                    record, np.ndarray
                )

    return read()
