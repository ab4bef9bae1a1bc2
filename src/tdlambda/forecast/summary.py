"""What a run says of itself."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tdlambda.forecast.writing import Output
from tdlambda.tables.reading import Log


def describe(log: Log) -> str:
    time = f"times from {log.time_name!r}" if log.time_name else "no time column"
    lines = [f"Read {log.counts['rows']:,} rows{', newest first' * log.newest_first}, with {time}."]
    if log.tag:
        lines.append(f"Each tag in {' and '.join(map(repr, log.tag))} is a signal.")
    if flaws := [f"{what}: {number:,}" for what, number in log.counts.items() if what != "rows"]:
        lines.append(f"Found {'; '.join(flaws)}.")
    if log.ignored:
        lines.append(f"Columns left out, as they are not signals: {', '.join(log.ignored)}.")
    return "\n".join(lines)


def judgements(coded: Sequence[str], angles: Sequence[str]) -> list[str]:
    """What the forecaster made of its columns, where a user might disagree."""
    codes = (
        f"Codes such as -999 or 99 were taken as missing in {', '.join(coded)}. If they are values, give --keep-codes."
    )
    return [codes] * bool(coded) + [f"Taken for angles: {', '.join(angles)}."] * bool(angles)


def files_written(output: Output, *others: Path | None) -> list[str]:
    lines = []
    if output.is_added_to:
        repeats = f" It already had {output.repeated_rows:,} of this run's." * bool(output.repeated_rows)
        lines.append(f"Added {output.rows:,} rows to {output.path}.{repeats}")
    if paths := [str(path) for path in (None if output.is_added_to else output.path, *others) if path]:
        lines.append(f"Wrote {', '.join(paths)}")
    return lines


def title(sources: Sequence[str]) -> str:
    names = ["standard input" if source == "-" else Path(source).name for source in sources]
    span = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
    # A name that the locale cannot spell comes as surrogates, which no page can hold.
    return f"Predictions for {os.fsencode(span).decode(errors='replace')}"


def printable(lines: Sequence[str]) -> str:
    """With escapes for the characters that standard output cannot show."""
    encoding = sys.stdout.encoding or "utf-8"
    return "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)
