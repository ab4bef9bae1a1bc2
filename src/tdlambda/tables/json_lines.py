"""JSON Lines, as columns of text cells. A nested key is named by its path, as in `pump.speed`."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from tdlambda.tables.text import Text

# Numbers stay text, so that a key may hold numbers and words, and a time in nanoseconds keeps its digits.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


class JsonLines:
    def __init__(self, text: Text) -> None:
        self._text = text
        frames = (frame for block in text.blocks(peek=True) if len(frame := _frame(block, Counter())))
        frames_to_name = itertools.islice(frames, 1 if text.live else None)
        self.names = list(dict.fromkeys(name for frame in frames_to_name for name in frame))
        if not self.names:
            raise ValueError("the log starts like JSON, but is not JSON Lines: write one whole object on each line")

    def blocks(self, counts: Counter[str], peek: bool) -> Iterator[list[pa.Array]]:
        for block in self._text.blocks(peek):
            frame = _frame(block, counts)
            for name in frame.columns.difference(self.names):
                counts[f"values skipped, as the stream began without the key {name!r}"] += int(frame[name].count())
            yield [pa.array(cells.astype("str")) for _, cells in frame.reindex(columns=self.names).items()]


def _frame(block: str, counts: Counter[str]) -> pd.DataFrame:
    records = []
    for line in filter(str.strip, block.split("\n")):
        try:
            record = _DECODER.decode(line.strip().removesuffix(","))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
        else:
            counts["lines skipped, as they are not JSON objects"] += 1
    nested = block.count("{") > len(records)
    return pd.json_normalize(records) if nested else pd.DataFrame(records)
