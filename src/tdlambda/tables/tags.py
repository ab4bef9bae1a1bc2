"""Telling a long log, in which a column says whose value each row holds, from a wide one that has a text column."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables.columns import SAMPLE_CELLS, Roles
from tdlambda.tables.numerals import as_text, is_text, matches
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
_QUALITY = re.compile(
    r"(.* )?(quality|qual|qc|qa|flags?|validity|valid|dataintegrity|questionable|substituted|annotated)( code)?"
)
_CONDITION = re.compile(
    r"(.* )?(status|state|mode|phase|step|stage|operator|user|shift|batch|lot|recipe|product|notes?|comments?"
    r"|remarks?|message|event|alarm|units?|uom|weather|direction|dir|result|label|class)( ?(id|name|code|text))?"
)
_VALUE = re.compile(r"(var|tag|real|mess|measured|sensor|numeric|float)? ?(value|val|reading|wert|valor|valeur|数?值)")


@dataclass(frozen=True)
class Evidence:
    labels: pd.DataFrame  # the columns that may hold tags
    times: np.ndarray
    values: pd.DataFrame


def candidates(names: list[str], head: list[pa.Array], roles: Roles) -> list[int]:
    """The columns of text, and of whole numbers under a name such as `device_id`, that may hold tags."""
    found = []
    for index, words in enumerate(map(name_words, names)):
        if index in roles.time or any(pattern.fullmatch(words) for pattern in (_QUALITY, _CONDITION, _VALUE)):
            continue
        if (index in roles.texts and is_text(head[index])) or (_is_named(words) and _are_whole(head[index])):
            found.append(index)
    return found


def find_tag(evidence: list[Evidence], names: list[str], live: bool) -> list[str]:
    """The columns that together tell the signals apart, or none for a wide log."""
    if not any(len(part.times) for part in evidence):
        return []
    labels = pd.concat([part.labels for part in evidence], join="inner", ignore_index=True).fillna("")
    values = pd.concat([part.values for part in evidence], ignore_index=True)
    times = np.concatenate([part.times for part in evidence])
    times = np.arange(len(times)) if (times == NO_TIME).all() else times
    has_value_column = bool(_named_values(names, names))
    chosen: list[str] = []
    groups = np.zeros(len(times), np.int64)
    for name in sorted(labels, key=_rank):
        finer = pd.factorize(groups * len(times) + pd.factorize(labels[name])[0])[0]
        if finer.max() > groups.max() and _holds_tags(labels[name], times, values, groups, finer, has_value_column):
            chosen, groups = [*chosen, name], finer
    if live and has_value_column and not chosen:  # the other tags may be yet to come
        chosen = [name for name in labels if _rank(name) == 0][:1]
    return sorted(chosen, key=lambda name: (_rank(name) == 0, names.index(name)))


def _holds_tags(
    labels: pd.Series,
    times: np.ndarray,
    values: pd.DataFrame,
    groups: np.ndarray,
    finer: np.ndarray,
    has_value_column: bool,
) -> bool:
    """The less its name says, the more its rows must show. It would part the `groups` so far into `finer` ones."""
    words, codes = name_words(str(labels.name)), pd.factorize(labels)[0]
    # Whole numbers called `sensor` may well be its readings, and a `name` may be the operator's.
    vague = words in ("id", "name") or (labels.str.fullmatch(r"\d*").all() and not _is_id(words))
    named = _is_named(words) and (has_value_column or not vague)
    if named and _QUANTITY.fullmatch(words) and (has_value_column or values.shape[1] == 1):
        return True
    if 2 * codes.max() >= len(codes) or (labels == "").mean() > 0.2:
        return False  # a key for each row, or notes
    in_blocks, take_turns = _in_blocks(codes, times), _take_turns(codes)
    if named:
        return in_blocks or take_turns or _share_times(codes, times)
    if (repeats := _repeats(groups, times)) > 0.05:
        return (in_blocks or take_turns) and _repeats(finer, times) < repeats / 8
    if groups.any():
        return False
    if in_blocks or (take_turns and has_value_column and _changes(codes).mean() > 0.9):
        return True
    if not (take_turns and _smoother_apart(codes, values)):
        return False
    if values.shape[1] == 1 and np.diff(times, 2).any():
        return True
    # Evenly spaced rows may as well be the states of one machine.
    warnings.warn(f"column {labels.name!r} is left out, though it may hold tags. {ADVICE}", stacklevel=2)
    return False


def value_names(others: list[str], numeric: list[str], tag: Sequence[str]) -> list[str]:
    """Which of the columns beside the tag and the time hold the values."""
    states = [name for name in others if name_words(name) == "state"]
    numbers = [name for name in others if name in numeric and not _QUALITY.fullmatch(name_words(name))]
    if len(numbers) > 1:
        numbers = [name for name in numbers if not _is_id(name_words(name))]
    return _named_values(others, tag) or numbers or states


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


def _named_values(names: list[str], tag: Sequence[str]) -> list[str]:
    """Home Assistant calls an entity's value its state."""
    return [name for name in names if _VALUE.fullmatch(name_words(name)) or (name == "state" and "entity_id" in tag)]


def _is_named(words: str) -> bool:
    return bool(_QUANTITY.fullmatch(words) or _SOURCE.fullmatch(words))


def _is_id(words: str) -> bool:
    return _is_named(words) and bool(re.fullmatch(f".*{_NUMBERED}|tag|device|station", words))


def _rank(name: str) -> int:
    """A bare `id` is often a key for each row, so it comes with the names that say nothing."""
    words = name_words(name)
    return 0 if _QUANTITY.fullmatch(words) else 1 if _is_named(words) and words != "id" else 2


def _are_whole(cells: pa.Array) -> bool:
    return bool(matches(as_text(cells[:SAMPLE_CELLS]), r"^\d+$").all())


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


def _smoother_apart(codes: np.ndarray, values: pd.DataFrame) -> bool:
    """Whether some values jump at most rows, but not from one row of a label to its next."""
    return bool((values.diff().abs().median() > 3 * values.groupby(codes).diff().abs().median()).any())
