"""Going back over a long log through the disk, so that memory stays flat."""

from collections.abc import Iterator
from typing import IO

import numpy as np


class Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._groups: list[tuple[int, int]] = []

    def append(self, *arrays: np.ndarray) -> None:
        self._groups.append((self._file.tell(), len(arrays)))
        for array in arrays:
            np.save(self._file, np.ascontiguousarray(array))

    def backwards(self) -> Iterator[list[np.ndarray]]:
        for start, count in reversed(self._groups):
            self._file.seek(start)
            yield [np.load(self._file) for _ in range(count)]
