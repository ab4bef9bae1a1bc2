"""How a live stream ends: at a signal or at an error in the log, and always between batches."""

import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any, Self

from tdlambda.forecast.forecaster import Forecasts
from tdlambda.tables.reading import Log


class Stream:
    """Within its block, Ctrl-C and SIGTERM only end the batches, so nothing is left half done.

    An error in the log ends them too, and is kept in `error`: the rows before it cannot be read again, so they are
    to be saved first.
    """

    def __init__(self, batches: Iterator[Forecasts]) -> None:
        self._batches, self._stopped = batches, False
        self.error: ValueError | None = None

    def __enter__(self) -> Self:
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        self._handlers = {number: signal.signal(number, self._stop) for number in numbers}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def __iter__(self) -> Iterator[Forecasts]:
        try:
            for batch in self._batches:
                yield batch
                if self._stopped:
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            print("tdlambda: stopped before the end of the stream", file=sys.stderr)
        except ValueError as error:
            self.error = error

    def _stop(self, number: int, frame: Any) -> None:
        self._stopped = True
        while frame and frame.f_code is not Log.__iter__.__code__:
            frame = frame.f_back
        if frame:  # it is waiting for rows
            raise KeyboardInterrupt
