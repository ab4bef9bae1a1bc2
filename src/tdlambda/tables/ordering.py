"""Putting rows oldest first, each with a time, and counting the steps that do not go forward."""

import itertools
import tempfile
from collections import Counter
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from tdlambda.tables.chunk import Chunk, count
from tdlambda.tables.spill import Spill
from tdlambda.tables.times import NO_TIME, TIME_ADVICE


def reversed_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    with tempfile.TemporaryFile() as file:
        spill = Spill(file)
        for chunk in chunks:
            spill.append(np.asarray(chunk.times)[::-1], chunk.values[::-1])
        yield from itertools.starmap(Chunk, spill.backwards())


def with_all_times(chunks: Iterable[Chunk], counts: Counter[str], live: bool) -> Generator[Chunk, None, None]:
    """A row without a time takes that of the row before."""
    last, net_steps = np.empty(0, np.int64), 0
    for chunk in chunks:
        if chunk.times is None:
            yield chunk
            continue
        known = chunk.times != NO_TIME
        steps = np.diff(chunk.times[known], prepend=last)
        count(counts, "repeated times", (steps == 0).sum())
        count(counts, "backward times", (steps < 0).sum())
        net_steps += np.sign(steps).sum()
        if net_steps < -3 and live:
            raise ValueError("the newest row comes first, and a stream cannot be reversed. Give the file's name")
        times = np.append(last if len(last) else chunk.times[known.argmax()], chunk.times)
        times = times[1:] if known.all() else times[np.maximum.accumulate(np.arange(1, len(times)) * known)]
        if times[-1] == NO_TIME:
            raise ValueError(f"the oldest rows have no time. {TIME_ADVICE}")
        last = times[-1:]
        yield Chunk(times, chunk.values, chunk.reported)
