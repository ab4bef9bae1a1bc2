"""Telling a long log, in which a column says whose value each row holds, from a wide one that has a text column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables.columns import SAMPLE_CELLS, Roles
from tdlambda.tables.numerals import as_text, matches
from tdlambda.tables.times import NO_TIME, name_words

FEW = 3  # one label, an empty cell and a repeated header
ADVICE = "Give --tag COLUMN to make a signal of each tag, or --no-tag (tag= in Python)"
_LONGEST_WAIT = 600  # rows of a stream
_NUMBERED = " ?(id|no|nr|num|number|index|code|key)"
_SUFFIX = f"({_NUMBERED}| ?(name|path))?"
_QUANTITY = re.compile(
    "(tag|var|variable|signal|metric|param|parameter|channel|(data ?)?point|entity|field|series|item|topic|sensor"
    f"|quantity|measure|measurement|messstelle|kanal){_SUFFIX}"
)
_SOURCE = re.compile(
    f"(device|dev|station|site|node|host|machine|meter|logger|probe|asset|equipment|location|room|mote){_SUFFIX}"
    r"|\w+ id|id|name|key|serial( number)?"
)
_QUALITY = re.compile(r"(.* )?(quality|qual|qc|qa|flags?|validity|valid|questionable|substituted|annotated)( code)?")
_CONDITION = re.compile(
    r"(.* )?(status|state|mode|phase|step|stage|operator|user|shift|batch|lot|recipe|product|notes?|comments?"
    r"|remarks?|message|event|alarm|units?|uom|weather|direction|dir|result|label|class)( ?(id|name|code|text))?"
)
_VALUE = re.compile(r"(var|tag|real|mess|measured|sensor|numeric)? ?(value|val|reading|wert|valor|valeur|数?值)")


@dataclass(frozen=True)
class Evidence:
    labels: pd.DataFrame  # the columns that may hold tags
    times: np.ndarray
    values: np.ndarray | None  # if the log has just one column of them


def candidates(names: list[str], head: list[pa.Array], roles: Roles) -> list[int]:
    """The columns of text, and of whole numbers under a name such as `device_id`, that may hold tags."""
    found = []
    for index, words in enumerate(map(name_words, names)):
        if index in roles.time or any(pattern.fullmatch(words) for pattern in (_QUALITY, _CONDITION, _VALUE)):
            continue
        if index in roles.texts or (_is_named(words) and _are_whole(head[index])):
            found.append(index)
    return found


def find_tag(evidence: list[Evidence], names: list[str], live: bool) -> list[str]:
    """The columns that together tell the signals apart, or none for a wide log."""
    if not evidence:
        return []
    labels = pd.concat([part.labels for part in evidence], join="inner", ignore_index=True).fillna("")
    times = np.concatenate([part.times for part in evidence])
    times = np.arange(len(times)) if (times == NO_TIME).all() else times
    parts = [part.values for part in evidence if part.values is not None]
    values = np.concatenate(parts) if len(parts) == len(evidence) else None
    has_value_column = any(_VALUE.fullmatch(name_words(name)) for name in names)
    chosen: list[str] = []
    groups = np.zeros(len(times), np.int64)
    for name in sorted(labels, key=_rank) if len(times) else ():
        words, codes = name_words(name), pd.factorize(labels[name])[0]
        finer = pd.factorize(groups * len(times) + codes)[0]
        # A column of whole numbers called `sensor` or `signal` may well hold the readings.
        named = _is_named(words) and not (labels[name].str.fullmatch(r"-?\d*").all() and not _is_id(words))
        quantity = named and _QUANTITY.fullmatch(words) and (has_value_column or values is not None)
        if finer.max() == groups.max():
            is_tag = live and not chosen and quantity and has_value_column and not _varies(labels)
        elif quantity:
            is_tag = True
        elif 2 * codes.max() >= len(codes) or (labels[name] == "").mean() > 0.2:
            is_tag = False  # notes, or a key for each row
        elif named:
            is_tag = _in_blocks(codes, times) or _share_times(codes, times) or _take_turns(codes)
        elif _repeats(groups, times) > 0.05:
            is_tag = _repeats(finer, times) < _repeats(groups, times) / 8 and (
                _in_blocks(codes, times) or _take_turns(codes)
            )
        else:
            apart = _take_turns(codes) and values is not None and _smoother_apart(codes, values)
            is_tag = not chosen and (apart or _in_blocks(codes, times))
        if is_tag:
            chosen, groups = [*chosen, name], finer
    return sorted(chosen, key=lambda name: (bool(_QUANTITY.fullmatch(name_words(name))), names.index(name)))


def value_names(others: list[str], numeric: list[str], tag: Sequence[str]) -> list[str]:
    """Which of the columns beside the tag and the time hold the values."""
    named = [name for name in others if _VALUE.fullmatch(name_words(name))]
    states = [name for name in others if name_words(name) == "state"]
    numbers = [name for name in others if name in numeric and not _QUALITY.fullmatch(name_words(name))]
    if len(numbers) > 1:
        numbers = [name for name in numbers if not _is_id(name_words(name))]
    return named or (states if "entity_id" in tag else []) or numbers or states


def signal_name(tag: str, value_name: str, all_value_names: list[str]) -> str:
    return tag if len(all_value_names) == 1 else f"{tag}.{value_name}"


def more_may_come(names: list[str], head: list[pa.Array], named: list[int]) -> bool:
    """Whether a stream has yet to go round its tags three times."""
    rows = len(head[0])
    likely = named or [
        index
        for index, words in enumerate(map(name_words, names))
        if _is_named(words) and words != "id" and (_is_id(words) or matches(as_text(head[index]), r"^\pL").any())
    ]
    return any(rows < min(max(SAMPLE_CELLS, 3 * len(pc.unique(head[index]))), _LONGEST_WAIT) for index in likely)


def lone_tags(names: list[str], head: list[pa.Array], indices: list[int]) -> dict[int, pa.Array]:
    """The columns that are named like tags and have had one label so far, with that label."""
    labels = {index: pc.unique(as_text(head[index]).drop_null()) for index in indices}
    worded = [i for i in indices if _is_id(name_words(names[i])) or not _are_whole(head[i])]
    return {i: labels[i] for i in worded if len(labels[i]) == 1 and _rank(names[i]) < 2}


def check_unchanged(lone: dict[int, pa.Array], names: list[str], columns: list[pa.Array], rows: np.ndarray) -> None:
    for index, label in lone.items():
        if pc.any(pc.not_equal(as_text(columns[index]).filter(rows), label[0])).as_py():
            raise ValueError(f"the stream began with one label in column {names[index]!r}, and has another. {ADVICE}")


def _is_named(words: str) -> bool:
    return bool(_QUANTITY.fullmatch(words) or _SOURCE.fullmatch(words))


def _is_id(words: str) -> bool:
    return _is_named(words) and bool(re.fullmatch(f".*{_NUMBERED}|tag|device|station|channel", words))


def _rank(name: str) -> int:
    """A bare `id` is often a key for each row, so it comes with the names that say nothing."""
    words = name_words(name)
    return 0 if _QUANTITY.fullmatch(words) else 1 if _is_named(words) and words != "id" else 2


def _are_whole(cells: pa.Array) -> bool:
    return bool(matches(as_text(cells[:SAMPLE_CELLS]), r"^\d+$").all())


def _varies(labels: pd.DataFrame) -> bool:
    return any(labels[name].nunique() > 1 for name in labels if _rank(name) == 0)


def _changes(codes: np.ndarray) -> np.ndarray:
    return codes[1:] != codes[:-1]


def _in_blocks(codes: np.ndarray, times: np.ndarray) -> bool:
    """Whether labels that follow each other in the file run side by side in time."""
    return bool(_changes(codes[np.argsort(times, kind="stable")]).sum() > 2 * _changes(codes).sum())


def _share_times(codes: np.ndarray, times: np.ndarray) -> bool:
    changes = _changes(codes)
    return bool((changes & ~_changes(times)).sum() >= max(2, changes.sum() / 4))


def _take_turns(codes: np.ndarray) -> bool:
    """Whether the labels keep coming back, and often for a single row."""
    runs = np.diff(np.flatnonzero(np.r_[True, _changes(codes), True]))
    return bool(len(runs) >= 2 * (codes.max() + 1) and (runs == 1).mean() >= 0.4)


def _repeats(groups: np.ndarray, times: np.ndarray) -> float:
    """The share of the rows whose group already has a row at that time."""
    return float(pd.DataFrame({"group": groups, "time": times}).duplicated().mean())


def _smoother_apart(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether the values jump at most rows, but not from one row of a label to its next."""
    series = pd.Series(values)
    return bool(series.diff().abs().median() > 3 * series.groupby(codes).diff().abs().median())
