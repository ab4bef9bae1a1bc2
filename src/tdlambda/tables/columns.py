"""Which columns of a log hold its time and which its signals, judged by its first rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tdlambda.core.checks import choice
from tdlambda.tables.header import Kind, cell_kind, column_kind
from tdlambda.tables.numerals import SWITCH_WORDS, is_text
from tdlambda.tables.times import DATE_WORDS, DOTTED_CLOCK, is_time_name, name_words, time_parts

SAMPLE_CELLS = 24  # of each column, to judge it by
_DATE_FIELDS = ("year|yy|yyyy|yr|jahr", "month|mm|mo|mon|monat", "day|dd|dy|tag")
_FIELDS = (*_DATE_FIELDS, "hour|hh|hr|stunde", "minute|mm|mn|mi|min", "second|ss|sec")
_EPOCH = re.compile(r"\s*1[2-9]\d{8}(\d{3})*([.,]\d+)?\s*")
_MAY_BE_EPOCH = re.compile(r"(?i).*(time|stamp|epoch|created|updated|[_ ]at$).*|t|clock|column1")


@dataclass(frozen=True)
class Roles:
    time: list[str]  # none, one, a date and a time of day, or the calendar fields
    signals: list[str]
    texts: list[str]
    others: list[str]  # the signals, the texts and further times: all but the time and row labels


def name_key(name: str) -> str:
    return " ".join(str(name).casefold().split())


def name_keys(names: Iterable[str]) -> set[str]:
    return {name_key(name) for name in names}


def find_name(name: str, names: Sequence[str], kind: str = "column") -> int:
    """The position of `name`, in any letter case and spacing unless that leaves a doubt."""
    alike = [known for known in names if name_key(known) == name_key(name)]
    return list(names).index(alike[0] if len(alike) == 1 else choice(kind, name, names))


def find_names(wanted: str | Sequence[str], names: Sequence[str]) -> list[str]:
    """`wanted`, as `names` spells them."""
    return [names[find_name(name, names)] for name in ([wanted] if isinstance(wanted, str) else wanted)]


def distinct_names(given: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        name = name.strip() or f"column{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def assign_roles(head: pa.RecordBatch, given_names: list[str], time: str | Sequence[str] | bool) -> Roles:
    names = head.column_names
    kinds = {name: _kind(head[name]) for name in names}
    dated = "time" in kinds.values()
    timelike = [n for n in names if is_time_name(n) and not (kinds[n] == "number" and _is_reading(n, head[n], dated))]
    if time is True:
        chosen = _find_time(head, kinds, [name for name in timelike if kinds[name] != "empty"])
    elif len(chosen := find_names(time or [], names)) > len(_FIELDS):
        raise ValueError(f"time names a column, a date and a time of day, or year to second, got {time}")
    unnamed = [name for name, given in zip(names, given_names, strict=True) if given in ("", "Unnamed: 0")]
    blank = [name for name in unnamed if kinds[name] == "empty"]
    row_labels = [n for n in (names[0], names[-1]) if n in unnamed and any(given_names) and _counts_up(head[n])]
    others = [name for name in names if name not in chosen + blank + row_labels]
    signals = [name for name in others if kinds[name] in ("number", "empty") and name not in timelike]
    return Roles(chosen, signals, [name for name in others if kinds[name] == "text"], others)


def in_doubt(head: pa.RecordBatch, needed: Sequence[str] | None) -> bool:
    """Whether a column that matters has only words so far, and too few to tell text from a sensor that is down."""
    keys = name_keys(head.column_names if needed is None else needed)
    names = [name for name in head.column_names if name_key(name) in keys]
    return len(head) < SAMPLE_CELLS and any(_kind(head[name]) == "text" for name in names)


def _is_reading(name: str, cells: pa.Array, beside_dates: bool) -> bool:
    """Whether numbers under a name for time are measured, as a supply temperature `Ts` or a response time is."""
    texts = pd.Series(cells.drop_null()[:1000].to_pylist(), dtype="str")
    if texts.empty or _EPOCH.fullmatch(texts[0]):
        return False
    steps = np.sign(pd.to_numeric(texts.str.replace(",", "."), errors="coerce").diff())
    wanders = min((steps > 0).sum(), (steps < 0).sum()) > len(steps) / 10
    if name_words(name) in ("ts", "t s"):
        return beside_dates or wanders or bool(re.fullmatch(r"T_?s", name))
    return beside_dates and wanders and not re.search(DATE_WORDS, name.lower())


def _calendar_fields(numeric: list[str], names: list[str]) -> list[str]:
    """The year, month, day and so on, as far as they go."""
    fields: list[str] = []
    for spellings in _FIELDS:
        full, *short = spellings.split("|")
        # Away from the hour, `min` and `mm` are a minimum and rainfall.
        near = numeric if len(fields) < 4 else names[names.index(fields[-1]) + 1 :][:1]
        found = [n for n in numeric if n not in fields and name_words(n) in [full, *(short if n in near else ())]]
        if not found:
            break
        fields.append(found[0])
    return fields


def _find_time(head: pa.RecordBatch, kinds: dict[str, Kind], named: list[str]) -> list[str]:
    timed = sorted((name for name in kinds if kinds[name] == "time"), key=lambda name: name not in named)
    dates, clocks, stamps = [], [], []
    for name in timed:
        cells = _sample(head[name])
        dotted = name != timed[0] and all(re.match(DOTTED_CLOCK, cell) for cell in cells)
        if dotted or not any(time_parts(cell)[0] for cell in cells):
            clocks.append(name)
        elif any(time_parts(cell)[1] and cell.split()[-1].strip("0:.") for cell in cells):
            stamps.append(name)
        else:
            dates.append(name)
    first_numbers = {name: "".join(_sample(head[name])[:1]) for name in kinds if kinds[name] == "number"}
    dates += [name for name in named if clocks and len(first_numbers.get(name, "")) in (5, 8)]  # 45362 or 20240311
    if dates and clocks and not stamps:
        return [dates[0], clocks[0]]
    if not stamps and not dates and len(fields := _calendar_fields([*first_numbers], [*kinds])) >= 3:
        return fields + clocks[:1] if len(fields) == 3 else fields
    epochs = [name for name, number in first_numbers.items() if _EPOCH.fullmatch(number)]
    epochs = [name for name in epochs if name in named or (len(first_numbers) > 1 and _MAY_BE_EPOCH.fullmatch(name))]
    named_dates = [name for name in dates if name in named]
    return (stamps or epochs or named_dates or clocks or named or dates)[:1]


def _sample(cells: pa.Array) -> list[str]:
    return [str(cell).strip() for cell in cells.drop_null()[:SAMPLE_CELLS].to_pylist()]


def _kind(cells: pa.Array) -> Kind:
    if is_text(cells) or pa.types.is_null(cells.type):
        kind = column_kind(_sample(cells))
        return "number" if kind == "text" and _words_stand_for_numbers(cells) else kind
    if pa.types.is_temporal(cells.type):
        return "time"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return "number" if any(test(cells.type) for test in numeric) else "text"


def _words_stand_for_numbers(cells: pa.Array) -> bool:
    """Whether they are on and off, or a word or two that fill the gaps between many different numbers."""
    spellings = {cell.lower() for cell in _sample(cells.unique())}
    words = {cell for cell in spellings if cell_kind(cell) == "text"}
    return words <= SWITCH_WORDS.keys() or sum(cell_kind(cell) == "number" for cell in spellings) >= len(words)


def _counts_up(cells: pa.Array) -> bool:
    """Row labels are distinct whole numbers, whatever was filtered out or sorted."""
    sample = _sample(cells)
    return all(cell.isdecimal() for cell in sample) and len(set(sample)) == len(sample)
