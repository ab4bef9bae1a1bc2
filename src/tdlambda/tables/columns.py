"""Which columns of a log hold its time and which its signals, judged by its first rows."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from tdlambda.core.checks import choice
from tdlambda.tables.header import Kind, column_kind
from tdlambda.tables.numerals import is_text, usual_unit
from tdlambda.tables.times import DOTTED_CLOCK, is_time_name, time_parts

SAMPLE_CELLS = 24  # of each column, to judge it by
_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_MAY_BE_EPOCH = re.compile(r"(?i).*(time|stamp|epoch|created|updated|[_ ]at$).*|t|column1")


@dataclass(frozen=True)
class Roles:
    names: list[str]
    time: list[int]  # none, one, a date and a time of day, or the calendar fields
    signals: list[int]
    units: list[str]
    ignored: list[str]


def find_name(name: str, names: Sequence[str], kind: str = "column") -> int:
    """The position of `name`, in any letter case and spacing unless that leaves a doubt."""
    alike = [known for known in names if known.casefold().split() == str(name).casefold().split()]
    return list(names).index(alike[0] if len(alike) == 1 else choice(kind, name, names))


def assign_roles(given: list[str], first: list[pa.Array], time: str | Sequence[str] | bool) -> Roles:
    names = _distinct(given)
    samples = [_sample(cells) for cells in first]
    kinds = [_kind(cells, sample) for cells, sample in zip(first, samples, strict=True)]
    if time is True:
        chosen = _find_time(names, kinds, samples)
    else:
        wanted = [] if time is False else [time] if isinstance(time, str) else list(time)
        if len(wanted) > len(_FIELDS):
            raise ValueError(f"time names a column, a date and a time of day, or year to second, got {wanted}")
        chosen = [find_name(name, names) for name in wanted]
    signals, ignored = [], []
    for index, (name, kind) in enumerate(zip(given, kinds, strict=True)):
        row_labels = any(given) and (not name or name == "Unnamed: 0") and index in (0, len(given) - 1)
        if index in chosen or (not name and kind == "empty") or (row_labels and _counts_up(samples[index])):
            continue
        if kind in ("number", "empty") and not is_time_name(name):
            signals.append(index)
        else:
            ignored.append(names[index])
    if not signals:
        raise ValueError(f"the log has no column of numbers to predict. Its columns are: {', '.join(names)}")
    return Roles(names, chosen, signals, [usual_unit(samples[index]) for index in signals], ignored)


def in_doubt(given: list[str], first: list[pa.Array], needed: Sequence[str] | None) -> bool:
    """Whether a column that matters has only words so far, and too few to tell text from a sensor that is down."""
    names = None if needed is None else [name.casefold().split() for name in needed]
    return len(first[0]) < SAMPLE_CELLS and any(
        _kind(cells, _sample(cells)) == "text" and (names is None or name.casefold().split() in names)
        for name, cells in zip(_distinct(given), first, strict=True)
    )


def _find_time(names: list[str], kinds: list[Kind], samples: list[list[str]]) -> list[int]:
    named = [index for index, name in enumerate(names) if is_time_name(name) and kinds[index] != "empty"]
    timed = sorted((index for index, kind in enumerate(kinds) if kind == "time"), key=lambda i: i not in named)
    dates, clocks, stamps = [], [], []
    for index in timed:
        cells = [cell.strip() for cell in samples[index]]
        dotted = index != timed[0] and all(re.match(DOTTED_CLOCK, cell) for cell in cells)
        if dotted or not any(time_parts(cell)[0] for cell in cells):
            clocks.append(index)
        elif any(time_parts(cell)[1] and cell.split()[-1].strip("0:.") for cell in cells):
            stamps.append(index)
        else:
            dates.append(index)
    numeric = [index for index, kind in enumerate(kinds) if kind == "number"]
    dates += [index for index in named if index in numeric and clocks and len(samples[index][0]) in (5, 8)]
    if dates and clocks and not stamps:
        return [dates[0], clocks[0]]
    lower = [name.lower() for name in names]
    fields = [lower.index(field) for field in itertools.takewhile(lower.__contains__, _FIELDS)]
    if len(fields) >= 3 and not timed and set(fields) <= set(numeric):
        return fields
    epochs = [
        index
        for index in numeric
        if (index in named or (len(numeric) > 1 and _MAY_BE_EPOCH.fullmatch(names[index])))
        and re.fullmatch(r"\s*1[2-9]\d{8}(\d{3})*([.,]\d+)?\s*", samples[index][0])
    ]
    named_dates = [index for index in dates if index in named]
    return (stamps or epochs or named_dates or clocks or named or dates)[:1]


def _sample(cells: pa.Array) -> list[str]:
    return [str(cell) for cell in cells.drop_null()[:SAMPLE_CELLS].to_pylist()]


def _kind(cells: pa.Array, sample: list[str]) -> Kind:
    if is_text(cells) or pa.types.is_null(cells.type):
        return column_kind(sample)
    if pa.types.is_temporal(cells.type):
        return "time"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return "number" if any(test(cells.type) for test in numeric) else "text"


def _counts_up(sample: list[str]) -> bool:
    """Row labels are distinct whole numbers, whatever was filtered out or sorted."""
    return all(cell.strip().isdecimal() for cell in sample) and len(set(sample)) == len(sample)


def _distinct(given: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        name = name.strip() or f"column{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
