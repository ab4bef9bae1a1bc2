"""Putting a long log's records in time order, when there are more than fit in memory."""

from collections.abc import Generator
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from tdlambda.tables.times import UNITS

BATCH_ROWS = 1 << 15  # of five columns
_HOUR = UNITS["h"]
# Summer time ends in the night to a Sunday. If a tag's times then turn back once, by most of an hour, its rows from
# there on are a second pass through that hour, and come after the first pass of every tag.
_IN_TIME_ORDER = f"""
    WITH records AS NOT MATERIALIZED (
        SELECT *, time // {_HOUR} AS hour, hour - 71 AS since_saturday_night FROM given
    ), steps AS (
        SELECT *, since_saturday_night // 168 AS week,
            time - lag(time) OVER (PARTITION BY tag, file, week ORDER BY row) AS step
        FROM records WHERE since_saturday_night % 168 < 5
    ), turns AS (
        SELECT tag, file, hour, row AS turn, step < 0 AS oldest_first FROM steps
        QUALIFY count(*) OVER (PARTITION BY tag, file, week, sign(step)) = 1
            AND sign(step) * sum(sign(step)) OVER (PARTITION BY tag, file, week) < 0
            AND abs(step) BETWEEN {_HOUR // 2} AND {_HOUR - 1}
    )
    SELECT records.* EXCLUDE (hour, since_saturday_night) FROM records LEFT JOIN turns USING (tag, file, hour)
    ORDER BY hour, coalesce((row >= turn) = oldest_first, false), time, row
"""


def in_time_order(path: Path) -> Generator[pd.DataFrame, None, None]:
    """`path` is Parquet with a time, tag, file and row for each record. DuckDB spills into its folder."""
    import duckdb  # slow to import, and only long logs need it

    width = len(pyarrow.parquet.read_schema(path))
    memory = f"{60 + width}MB"  # DuckDB holds some blocks of every column at once
    config: dict = {"threads": 1, "memory_limit": memory, "temp_directory": str(path.parent)}
    try:
        with duckdb.connect(config=config) as db:
            db.execute("SET enable_progress_bar = false")
            db.read_parquet(str(path)).create_view("given")
            for batch in db.sql(_IN_TIME_ORDER).to_arrow_reader(1 + BATCH_ROWS * 5 // width):
                yield batch.to_pandas()
    except duckdb.Error as error:
        raise OSError(f"cannot sort the log in {path.parent}: {error}") from None
