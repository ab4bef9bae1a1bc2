"""Finding the table among the first rows of a text file: its names, and where its data start."""

import re
from collections import Counter
from typing import Literal

from tdlambda.tables.numerals import MISSING, SWITCH, SWITCH_WORDS, split_unit
from tdlambda.tables.times import is_time_name, time_parts

Kind = Literal["empty", "number", "time", "text"]
_UNIT = re.compile(
    r"(?i)[\[(].*[\])]|-|.{0,4}[%°/²³].{0,4}|[kmµhd]?(s|m|g|v|a|w|wh|pa|hz|bar|l|k|c|f|b)|units?"
    r"|deg ?[cf]?|rpm|ppm|psi|volts|sec|min|utc|rn|avg|smp|[ymdhs]{2,4}[-/.:].*"
    r"|l?real|float\d*|double|d?word|[ud]?int(eger)?\d*|bool(ean)?|string|text|analog|digital|#?yr|mo|dy|hr|mn"
)


def cell_kind(cell: str) -> Kind:
    cell = cell.strip()
    if re.match(MISSING, cell):
        return "empty"
    if cell.lower() in SWITCH_WORDS:  # `open` and `running` are also names
        return "number" if cell.lower() in ("true", "false") else "text"
    return "number" if split_unit(cell) else "time" if any(time_parts(cell)) else "text"


def column_kind(cells: list[str]) -> Kind:
    """What most of the filled cells are. Status words may outnumber the readings of a sensor."""
    kinds = Counter(kind for kind in map(cell_kind, cells) if kind != "empty")
    votes: Counter[Kind] = Counter({"time": kinds["time"], "number": 3 * kinds["number"], "text": kinds["text"]})
    return votes.most_common(1)[0][0] if kinds else "empty"


def find_table(rows: list[list[str]]) -> tuple[list[str], int]:
    """The names of the columns ("" for none), and the index of the first data row."""
    valued = (row for row in reversed(rows) if any(cell_kind(cell) in ("number", "time") for cell in row))
    body = [row for row, _ in zip(valued, range(30), strict=False)]
    if not body:
        raise ValueError("the log has no rows with numbers")
    body = body[: (len(body) + 1) // 2]  # the earlier ones may be details of the export
    width = Counter(map(len, body)).most_common(1)[0][0]
    kinds = [column_kind([row[index] for row in body if len(row) == width]) for index in range(width)]

    units = {parts[1] for row in body for cell in row if (parts := split_unit(cell))}
    given, rows = rows, [[_as_word(cell, units) for cell in row] for row in rows]

    start = run = 0
    for index, row in enumerate(rows):
        if _is_data(row, kinds):
            start, run = start if run else index, run + 1
        elif _could_name(row, kinds):
            run = 0
        if run == 5:
            break
    candidates = [index for index in range(start) if _could_name(rows[index], kinds)]
    if not candidates:
        counted = [name for name in rows[start] if name]  # as pandas writes columns that have no names
        if counted == [str(n) for n in range(max(2, len(counted)))] and "." in "".join(body[0]):
            return rows[start], start + 1
        if any(len(row) > 1 and all(cell_kind(cell) == "text" for cell in row) for row in rows[:start][-1:]):
            raise _misfit(len(rows[start - 1]), width)
        return [""] * width, start
    best = max(candidates, key=lambda index: (*_merit(rows[index]), index))
    while start - 1 > best and _is_outage(rows[start - 1]):
        start -= 1
    names = [" ".join(name.split()) for name in given[best]]
    names[0] = names[0].lstrip("# ")
    if len(names) < width and kinds[-1] != "empty":
        if len(names) < width - 1 or (is_time_name(names[0]) and kinds[1] != "time"):
            raise _misfit(len(names), width)
        names.insert(0, "")  # R leaves its row names unnamed
    return names + [""] * (width - len(names)), start


def _as_word(cell: str, units: set[str]) -> str:
    """A cell like 12V is a name, unless the data have that unit."""
    parts = split_unit(cell) if cell[-1:].isalpha() else None
    return "word" if parts and parts[1] not in ("", SWITCH, *units) else cell


def _misfit(names: int, cells: int) -> ValueError:
    return ValueError(
        f"the header has {names} names but the rows have {cells} cells. Name every column, and if commas "
        "mark decimals, separate the cells with semicolons"
    )


def _is_data(row: list[str], kinds: list[Kind]) -> bool:
    if any(map(is_time_name, row)):
        return False
    pairs = [(kind, cell_kind(cell)) for kind, cell in zip(kinds, row, strict=False)]
    if "time" in kinds and pairs[kinds.index("time") :][:1] != [("time", "empty")]:
        return ("time", "time") in pairs
    return sum(found == "number" for _, found in pairs) > pairs.count(("number", "text"))


def _could_name(row: list[str], kinds: list[Kind]) -> bool:
    named = sum(bool(cell.strip()) for cell in row)
    used = sum(kind != "empty" for kind in kinds)
    indexed = len(row) == len(kinds) and not row[0].strip()
    worded = any(is_time_name(cell) or cell_kind(cell) == "text" for cell in row)
    return worded and 2 * (named + indexed) > used and not _is_data(row, kinds)


def _merit(row: list[str]) -> tuple[bool, bool, int]:
    """Tells the names from titles, groups of names and units."""
    filled = [cell.strip() for cell in row if cell.strip()]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in filled)
    timed = any(map(is_time_name, filled)) and not any(cell_kind(cell) == "time" for cell in filled)
    return timed, 2 * units < len(filled), len(set(filled))


def _is_outage(row: list[str]) -> bool:
    """A row of data in which no sensor gave a number."""
    return all(cell_kind(cell) == "empty" for cell in row) and any(cell.strip(" -") for cell in row)
