"""Which columns of a log hold its time and which its signals, judged by its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tdlambda.core.checks import choice
from tdlambda.tables.header import Kind, cell_kind, column_kind
from tdlambda.tables.numerals import SWITCH_WORDS, is_text
from tdlambda.tables.times import DOTTED_CLOCK, is_time_name, name_words, time_parts

SAMPLE_CELLS = 24  # of each column, to judge it by
_FIELDS: tuple[str, ...] = (
    "year|yy|yyyy|yr|jahr",
    "month|mm|mo|mon|monat",
    "day|dd|dy|tag",
    "hour|hh|hr|stunde",
    "minute|mm|mn|mi|min",
)
_FIELDS += ("second|ss|sec",)
_EPOCH = re.compile(r"\s*1[2-9]\d{8}(\d{3})*([.,]\d+)?\s*")
_MAY_BE_EPOCH = re.compile(r"(?i).*(time|stamp|epoch|created|updated|[_ ]at$).*|t|column1")


@dataclass(frozen=True)
class Roles:
    time: list[int]  # none, one, a date and a time of day, or the calendar fields
    signals: list[int]
    texts: list[int]
    ignored: list[int]  # the texts, and further times


def name_key(name: str) -> str:
    return " ".join(str(name).casefold().split())


def find_name(name: str, names: Sequence[str], kind: str = "column") -> int:
    """The position of `name`, in any letter case and spacing unless that leaves a doubt."""
    alike = [known for known in names if name_key(known) == name_key(name)]
    return list(names).index(alike[0] if len(alike) == 1 else choice(kind, name, names))


def find_names(wanted: str | Sequence[str], names: Sequence[str]) -> list[int]:
    return [find_name(name, names) for name in ([wanted] if isinstance(wanted, str) else wanted)]


def assign_roles(given: list[str], first: list[pa.Array], time: str | Sequence[str] | bool) -> Roles:
    names = distinct_names(given)
    samples = [_sample(cells) for cells in first]
    kinds = [_kind(cells, sample) for cells, sample in zip(first, samples, strict=True)]
    named = [
        index
        for index, name in enumerate(names)
        if is_time_name(name) and not (kinds[index] == "number" and _is_reading(name, first[index], "time" in kinds))
    ]
    if time is True:
        chosen = _find_time(names, kinds, samples, [index for index in named if kinds[index] != "empty"])
    elif len(chosen := find_names(time or [], names)) > len(_FIELDS):
        raise ValueError(f"time names a column, a date and a time of day, or year to second, got {time}")
    signals, ignored = [], []
    for index, (name, kind) in enumerate(zip(given, kinds, strict=True)):
        row_labels = any(given) and (not name or name == "Unnamed: 0") and index in (0, len(given) - 1)
        if index in chosen or (not name and kind == "empty") or (row_labels and _counts_up(samples[index])):
            continue
        if kind in ("number", "empty") and index not in named:
            signals.append(index)
        else:
            ignored.append(index)
    return Roles(chosen, signals, [index for index in ignored if kinds[index] == "text"], ignored)


def in_doubt(names: list[str], first: list[pa.Array], needed: Sequence[str] | None) -> bool:
    """Whether a column that matters has only words so far, and too few to tell text from a sensor that is down."""
    return len(first[0]) < SAMPLE_CELLS and any(
        (needed is None or name_key(name) in map(name_key, needed)) and _kind(cells, _sample(cells)) == "text"
        for name, cells in zip(names, first, strict=True)
    )


def _is_reading(name: str, cells: pa.Array, beside_dates: bool) -> bool:
    """Whether numbers under a name for time are measured, as a supply temperature `Ts` or a response time is."""
    texts = pd.Series(cells.drop_null()[:1000].to_pylist(), dtype="str")
    if texts.empty or _EPOCH.fullmatch(texts[0]):
        return False
    steps = np.sign(pd.to_numeric(texts.str.replace(",", "."), errors="coerce").diff())
    wanders = min((steps > 0).sum(), (steps < 0).sum()) > len(steps) / 10
    if name_words(name) in ("ts", "t s"):
        return beside_dates or wanders or bool(re.fullmatch(r"T_?s", name))
    return beside_dates and wanders and not re.search("dat|fecha|日期", name.lower())


def _calendar_fields(names: list[str], kinds: list[Kind]) -> list[int]:
    """The year, month, day and so on, as far as they go."""
    fields: list[int] = []
    for spellings in _FIELDS:
        full, *short = spellings.split("|")
        # Away from the hour, `min` and `mm` are a minimum and rainfall.
        found = [
            index
            for index, words in enumerate(map(name_words, names))
            if index not in fields and kinds[index] == "number"
            if words == full or (words in short and (len(fields) < 4 or index == fields[-1] + 1))
        ]
        if not found:
            break
        fields.append(found[0])
    return fields


def _find_time(names: list[str], kinds: list[Kind], samples: list[list[str]], named: list[int]) -> list[int]:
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
    if not stamps and not dates and len(fields := _calendar_fields(names, kinds)) >= 3:
        return fields + clocks[:1] if len(fields) == 3 else fields
    epochs = [
        index
        for index in numeric
        if (index in named or (len(numeric) > 1 and _MAY_BE_EPOCH.fullmatch(names[index])))
        and _EPOCH.fullmatch(samples[index][0])
    ]
    named_dates = [index for index in dates if index in named]
    return (stamps or epochs or named_dates or clocks or named or dates)[:1]


def _sample(cells: pa.Array) -> list[str]:
    return [str(cell) for cell in cells.drop_null()[:SAMPLE_CELLS].to_pylist()]


def _kind(cells: pa.Array, sample: list[str]) -> Kind:
    if is_text(cells) or pa.types.is_null(cells.type):
        kind = column_kind(sample)
        return "number" if kind == "text" and _words_stand_for_numbers(cells) else kind
    if pa.types.is_temporal(cells.type):
        return "time"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return "number" if any(test(cells.type) for test in numeric) else "text"


def _words_stand_for_numbers(cells: pa.Array) -> bool:
    """Whether they are on and off, or a word or two that fill the gaps between many different numbers."""
    spellings = {cell.strip().lower() for cell in _sample(cells.unique())}
    words = {cell for cell in spellings if cell_kind(cell) == "text"}
    return words <= SWITCH_WORDS.keys() or sum(cell_kind(cell) == "number" for cell in spellings) >= len(words)


def _counts_up(sample: list[str]) -> bool:
    """Row labels are distinct whole numbers, whatever was filtered out or sorted."""
    return all(cell.strip().isdecimal() for cell in sample) and len(set(sample)) == len(sample)


def distinct_names(given: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        name = name.strip() or f"column{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
