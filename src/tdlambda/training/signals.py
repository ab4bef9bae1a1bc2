"""Putting off Ctrl-C, SIGTERM and SIGHUP until the work has been saved."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(BaseException):
    """Raised by the work itself, once it has seen a signal and saved."""


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether a signal has come. The signal takes effect as the block ends.

    A second Ctrl-C does not wait. Signals that are ignored, as under nohup, stay so.
    """
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in _STOPPING if on_main_thread}
    before = {number: handler for number, handler in before.items() if handler not in (signal.SIG_IGN, None)}

    def note(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    for number in before:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    except Stopped:
        if not received:
            raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        if callable(handler := before[received[0]]):
            handler(received[0], None)
        raise SystemExit(128 + received[0])
