"""One run of `tdlambda predict`: from a log to the predictions, the report, the state and a summary."""

import contextlib
import itertools
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tdlambda.forecast import writing
from tdlambda.forecast.forecaster import Forecaster, Forecasts
from tdlambda.forecast.scoring import scores_in_words
from tdlambda.tables.reading import Log

_SAVE_SECONDS = 60


def run(
    forecaster: Forecaster, source: str, reading: dict[str, Any], *,
    out: Path | None, report: Path | None, state: Path | None, frozen: bool,
) -> str:  # fmt: skip
    """Returns the summary. `out` is None for standard output. The state is saved after the rows that it covers."""
    writing.check_paths(source, {"--out": out, "--report": report, "--state": state})
    resumed, saving = bool(forecaster.names), None if frozen else state
    with forecaster.open(source, **reading) as log, contextlib.ExitStack() as stack:
        live = writing.is_piped() if source == "-" else log.live
        batches = forecaster.batches(log, learn=not frozen)
        if live:
            for path in (out, report):
                writing.check_not_piped_in(path, forecaster.targets or [])
            batches = _until_stopped(batches, forecaster, saving)
        first = list(itertools.islice(batches, 1))
        if not first and out and out.is_file():
            return f"{_describe(log)}\nNo row is new, so {out} is left as it was."
        if report:
            from tdlambda.forecast.outcomes import Outcomes

            outcomes = Outcomes(forecaster, stack.enter_context(tempfile.TemporaryFile()))
        with writing.opened(out, live) as file:
            writer = writing.CsvWriter(file, [log.time_name or "row", *forecaster.names], log.clock)
            for batch in itertools.chain(first, batches):
                writer.write(batch)
                if report:
                    outcomes.add(batch)
        lines = [_describe(log)]
        if report:
            title = "standard input" if source == "-" else Path(source).name
            outcomes.write(report.resolve(), f"Predictions for {title}", lines[0])
    if saving:
        forecaster.save(saving.resolve())
    if resumed and log.clock is None:
        lines.append("With no times, every row was taken as new.")
    lines += ["", scores_in_words(forecaster.scores(), with_earlier_runs=resumed and not frozen)]
    if written := [str(path) for path in (out, report, saving) if path]:
        lines.append(f"Wrote {', '.join(written)}")
    return "\n".join(lines)


def _until_stopped(batches: Iterator[Forecasts], forecaster: Forecaster, state: Path | None) -> Iterator[Forecasts]:
    """Ctrl-C and SIGTERM are how a live stream ends. They take effect between batches, so nothing is half done."""
    stopped, saved_at = False, time.monotonic()

    def stop(number: int, frame: Any) -> None:
        nonlocal stopped
        stopped = True
        while frame and frame.f_code is not Log.__iter__.__code__:
            frame = frame.f_back
        if frame:  # it is waiting for rows
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        for batch in batches:
            yield batch
            if state and time.monotonic() > saved_at + _SAVE_SECONDS:
                forecaster.save(state.resolve())
                saved_at = time.monotonic()
            if stopped:
                raise KeyboardInterrupt
    except KeyboardInterrupt:
        print("tdlambda: stopped before the end of the stream", file=sys.stderr)
    except ValueError:
        if state:  # the rows so far are in the output, and cannot be read again
            forecaster.save(state.resolve())
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _describe(log: Log) -> str:
    time = f"times from {log.time_name!r}" if log.time_name else "no time column"
    lines = [f"Read {log.counts['rows']:,} rows{', newest first' * log.newest_first}, with {time}."]
    if flaws := [f"{what}: {number:,}" for what, number in log.counts.items() if what != "rows"]:
        lines.append(f"Found {'; '.join(flaws)}.")
    if log.ignored:
        lines.append(f"Columns left out, as they hold text or times: {', '.join(log.ignored)}.")
    return "\n".join(lines)
