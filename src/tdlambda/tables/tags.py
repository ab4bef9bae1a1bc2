"""Telling a long log, in which a column says whose value each row holds, from a wide one that has a text column."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables.columns import SAMPLE_CELLS, Roles, find_names
from tdlambda.tables.numerals import as_text, is_text, matches
from tdlambda.tables.times import DAY, NO_TIME, name_words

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


def candidates(head: pa.RecordBatch, roles: Roles) -> list[str]:
    """The columns of text, and of whole numbers under a name such as `device_id`, that may hold tags."""
    return [
        name
        for name in roles.others
        if not any(pattern.fullmatch(name_words(name)) for pattern in (_QUALITY, _CONDITION, _VALUE))
        if (name in roles.texts and is_text(head[name])) or (_is_named(name) and _are_whole(head[name]))
    ]


def find_tag(evidence: list[pd.DataFrame], names: list[str], live: bool) -> list[str]:
    """The columns that together tell the signals apart, or none for a wide log."""
    if not evidence or (rows := pd.concat(evidence, join="inner")).empty:
        return []
    rows = rows.reset_index(drop=True) if (rows.index == NO_TIME).all() else rows
    labels, values = rows.select_dtypes("str"), rows.select_dtypes(float)
    has_value_column = bool(_named_values(names, names))
    chosen: list[str] = []
    for name in sorted(labels, key=_rank):
        if _holds_tags(labels[name], labels[chosen], values, has_value_column):
            chosen.append(name)
    if live and has_value_column and not chosen:  # the other tags may be yet to come
        chosen = [name for name in labels if _rank(name) == 0][:1]
    return sorted(chosen, key=lambda name: (_rank(name) == 0, names.index(name)))


def _holds_tags(labels: pd.Series, chosen: pd.DataFrame, values: pd.DataFrame, has_value_column: bool) -> bool:
    """Whether it parts the rows further than the columns `chosen`. The less its name says, the more they must show."""
    name, codes, times = str(labels.name), pd.factorize(labels)[0], labels.index.to_numpy()
    finer = chosen.assign(**{name: codes})
    if len(finer.drop_duplicates()) == len(chosen.assign(**{name: 0}).drop_duplicates()):
        return False
    # Whole numbers called `sensor` may well be its readings, and a `name` may be the operator's.
    vague = name_words(name) in ("id", "name") or (labels.str.fullmatch(r"\d*").all() and not _is_id(name))
    named = _is_named(name) and (has_value_column or not vague)
    if named and _rank(name) == 0 and (has_value_column or values.shape[1] == 1):
        return True
    if 2 * codes.max() >= len(codes) or (labels == "").mean() > 0.2:
        return False  # a key for each row, or notes
    in_blocks, take_turns = _in_blocks(codes, times), _take_turns(codes)
    if named:
        return in_blocks or take_turns or _share_times(codes, times)
    if (repeats := _repeats(chosen)) > 0.05:
        return (in_blocks or take_turns) and _repeats(finer) < repeats / 8
    if len(chosen.columns):
        return False
    if in_blocks or (take_turns and has_value_column and _changes(codes).mean() > 0.9):
        return True
    smoother = take_turns and _smoother_apart(codes, values)
    if smoother and values.shape[1] == 1 and np.diff(times, 2).any():
        return True
    calendar = codes.max() >= 3 and np.abs(np.median(np.diff(times))) >= DAY  # weekdays, months or quarters
    if (smoother or _go_round(codes)) and not calendar:  # these may as well be the states of one machine
        raise ValueError(f"cannot tell whether column {name!r} says whose values each row holds. {ADVICE}")
    return False


def value_names(roles: Roles, tag: list[str]) -> list[str]:
    """Which of the columns beside the tag and the time hold the values."""
    others = [name for name in roles.others if name not in tag]
    numbers = [name for name in others if name in roles.signals and not _QUALITY.fullmatch(name_words(name))]
    if len(numbers) > 1:
        numbers = [name for name in numbers if not _is_id(name)]
    return _named_values(others, tag) or numbers or [name for name in others if name_words(name) == "state"]


def labels(batch: pa.RecordBatch, tag: list[str]) -> pd.Categorical:
    parts = [as_text(batch[name]).fill_null("") for name in find_names(tag, batch.column_names)]
    return pc.utf8_trim(pc.binary_join_element_wise(*parts, "."), ".").dictionary_encode().to_pandas().array


def signal_names(tags: Iterable[str], value_names: list[str]) -> list[str]:
    return [tag if len(value_names) == 1 else f"{tag}.{name}" for tag in tags for name in value_names]


def more_may_come(head: pa.RecordBatch, named: list[str]) -> bool:
    """Whether a stream has yet to go round its tags three times."""
    likely = named or [name for name in head.column_names if _promises_tags(name, head[name])]
    return any(len(head) < min(max(SAMPLE_CELLS, 3 * len(head[name].unique())), _LONGEST_WAIT) for name in likely)


def lone_labels(head: pa.RecordBatch, names: list[str]) -> dict[str, pa.Scalar]:
    """The columns that look like tags and have had one label so far, with that label."""
    found = {name: as_text(head[name]).drop_null().unique() for name in names if _promises_tags(name, head[name])}
    return {name: labels[0] for name, labels in found.items() if len(labels) == 1}


def check_unchanged(lone: dict[str, pa.Scalar], batch: pa.RecordBatch, rows: np.ndarray) -> None:
    for name, label in lone.items():
        if pc.any(pc.not_equal(as_text(batch[name]).filter(rows), label)).as_py():
            raise ValueError(f"the stream began with one label in column {name!r}, and has another. {ADVICE}")


def _promises_tags(name: str, cells: pa.Array) -> bool:
    return _rank(name) < 2 and (_is_id(name) or bool(matches(as_text(cells), r"^\pL|\pL\d|\d[-:._]\w+[-:._]").any()))


def _named_values(names: list[str], tag: Sequence[str]) -> list[str]:
    """Home Assistant calls an entity's value its state."""
    return [name for name in names if _VALUE.fullmatch(name_words(name)) or (name == "state" and "entity_id" in tag)]


def _is_named(name: str) -> bool:
    return _rank(name) < 2 or name_words(name) == "id"


def _is_id(name: str) -> bool:
    return _is_named(name) and bool(re.fullmatch(f".*{_NUMBERED}|tag|device|station", name_words(name)))


def _rank(name: str) -> int:
    """0 for a quantity, 1 for a source, and 2 if it says nothing. A bare `id` is often a key for each row."""
    words = name_words(name)
    return 0 if _QUANTITY.fullmatch(words) else 1 if _SOURCE.fullmatch(words) and words != "id" else 2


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


def _go_round(codes: np.ndarray) -> bool:
    """Whether the labels come in a fixed order, a row each, at least three times over."""
    size = codes.max() + 1
    return bool(len(codes) >= 3 * size and min((codes[size:] == codes[:-size]).mean(), _changes(codes).mean()) > 0.9)


def _repeats(labels: pd.DataFrame) -> float:
    """The share of the rows whose labels already have a row at that time."""
    return float(labels.reset_index().duplicated().mean())


def _smoother_apart(codes: np.ndarray, values: pd.DataFrame) -> bool:
    """Whether some values jump at most rows, but not from one row of a label to its next."""
    return bool((values.diff().abs().median() > 3 * values.groupby(codes).diff().abs().median()).any())
