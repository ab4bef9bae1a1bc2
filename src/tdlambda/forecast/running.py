"""One run of `tdlambda predict`: from logs to the predictions, the report, the state and a summary."""

import contextlib
import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tdlambda.forecast import paths, summary
from tdlambda.forecast.forecaster import Forecaster
from tdlambda.forecast.score_table import scores_in_words
from tdlambda.forecast.streams import Stream
from tdlambda.forecast.writing import Output

_SAVE_SECONDS = 60


def run(
    forecaster: Forecaster, sources: Sequence[str], reading: dict[str, Any], *,
    out: Path | None, report: Path | None, state: Path | None, frozen: bool,
) -> str:  # fmt: skip
    """Returns the summary. `out` is None for standard output. The state is saved after the rows that it covers."""
    last_learned, saving = forecaster.last_time, None if frozen else state
    with contextlib.ExitStack() as stack:
        stack.enter_context(paths.locked(out if state else None))
        log = stack.enter_context(forecaster.open(list(sources), **reading))
        live = paths.is_piped() if "-" in sources else log.live
        batches = forecaster.batches(log, learn=not frozen)
        stream = stack.enter_context(Stream(batches)) if live else None
        batches = iter(stream or batches)
        first = list(itertools.islice(batches, 1))
        if stream and stream.error:
            raise stream.error
        if live:
            paths.check_not_piped_in(out, report, [question.target for question in forecaster.questions])
        if not first and out and out.is_file():
            return summary.printable([summary.describe(log), f"No row is new, so {out} is left as it was."])

        output = Output(out, [log.time_name or "row", *forecaster.names], log.clock, live)
        if state and first:
            output.add_to_earlier(last_learned, int(first[0].times[0]))
        if report:
            from tdlambda.forecast.reporting.report import Report

            page = Report(forecaster, stack)
        saved_at = time.monotonic()
        with output:
            for batch in itertools.chain(first, batches):
                output.write(batch)
                if report:
                    page.add(batch)
                if output.grows and time.monotonic() > saved_at + _SAVE_SECONDS:
                    _save(forecaster, saving, output)
                    saved_at = time.monotonic()
        if stream:  # its rows cannot be read again, whatever fails next
            _save(forecaster, saving, output)
            if stream.error:
                raise stream.error
        if report:
            with_earlier_runs = last_learned is not None and not frozen
            page.write(report.resolve(), summary.title(sources), summary.describe(log), with_earlier_runs)
        if not stream:  # last, so that after any failure the same command does it all
            _save(forecaster, saving, output)

    resumed, lines = last_learned is not None, [summary.describe(log)]
    lines += summary.judgements(*forecaster.doubtful_columns())
    if resumed and log.clock is None:
        lines.append("With no times, every row was taken as new.")
    lines += [
        "",
        scores_in_words(forecaster.scores(), forecaster.asked.quantiles, with_earlier_runs=resumed and not frozen),
    ]
    return summary.printable(lines + summary.files_written(output, report, saving))


def _save(forecaster: Forecaster, state: Path | None, output: Output) -> None:
    if state:
        output.sync()
        forecaster.save(state.resolve())
