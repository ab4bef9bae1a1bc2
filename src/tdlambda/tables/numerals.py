"""Cells to numbers, however a logger or a spreadsheet has spelled them."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    r"(?i)^(|[-–—.?*_]+|[-+]?(nan|inf|infinity)|n[/.]?a\.?|nat|<na>|\(?(null|none|empty|blank)\)?|nil|missing|#\S+"
    r"|no[ _]?(data|value|sample|result|reading|signal)|bad([ _]?(input|data|value|quality))?|err(or)?|invalid"
    r"|(i/o )?time ?out|(comm|calc) fail(ed|ure)?|not (available|connect(ed)?)|unavailable|unknown|undefined"
    r"|off-?line|scan off|pt created|intf shut)$"
)
SWITCH = "on/off"  # stands as the unit of the words below
_SWITCHES = (
    "true/false on/off yes/no open/closed opened/close running/stopped run/stop started/stopped start/stop "
    "active/inactive enabled/disabled high/low up/down "
    "ein/aus ja/nein wahr/falsch"
)
SWITCH_WORDS = {word: digit for pair in _SWITCHES.split() for word, digit in zip(pair.split("/"), "10", strict=True)}
_GROUPED = r"[1-9]\d{0,2}(%s\d{3})+"
_POINT = rf"^[-+]?(({_GROUPED % ','}|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
_COMMA = r"^[-+]?((" + _GROUPED % r"\." + r"|\d+)(,\d*)?|,\d+)([eE][-+]?\d+)?$"
_QUANTITY = re.compile(
    r"([-+(]?)([$€£¥]?) ?([-+]?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?)([-)]?) ?"
    r"([^\d\s.,:_]{0,7}|[^\d\s.,:_]{0,4}m[23](?:/\w+)?)"
)


def split_unit(cell: str) -> tuple[str, str] | None:
    """The plain numeral in `cell` and its unit, such as ("-1.5", "°C"), or None for other text."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'").strip()
    if cell.lower() in SWITCH_WORDS:
        return SWITCH_WORDS[cell.lower()], SWITCH
    match = _QUANTITY.fullmatch(cell)
    if not match:
        return None
    before, currency, digits, after, unit = match.groups()
    negative = before in ("-", "(") or after == "-"
    numeral = "-" * negative + re.sub(r"[' ](?=\d{3}(\D|$))", "", digits.strip())
    return (numeral, currency + unit) if re.match(_POINT, numeral) or re.match(_COMMA, numeral) else None


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def as_text(cells: pa.Array) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
        return pa.nulls(len(cells), pa.string())


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


class MissingCodes:
    """The numbers and the words that a user has declared to mean "missing"."""

    def __init__(self, declared: Any) -> None:
        several = isinstance(declared, Iterable) and not isinstance(declared, str)
        self.codes = [str(code) for code in (declared if several else [declared]) if code is not None]
        self._numbers: list[float] = []
        self._words: list[str] = []  # as a word, a number would also blank an hour, a tag or a year
        for code in self.codes:
            try:
                self._numbers.append(float(code.replace(",", ".").replace("−", "-")))
            except ValueError:
                self._words.append(code.strip().lower())

    def blank_numbers(self, values: np.ndarray) -> None:
        if self._numbers:
            with np.errstate(over="ignore"):  # a column of float32 holds a code less exactly
                values[np.isin(values, np.r_[self._numbers, np.array(self._numbers, np.float32)])] = np.nan

    def blank_words(self, cells: pa.Array) -> pa.Array:
        if not self._words or not is_text(cells):
            return cells
        return pc.if_else(pc.is_in(pc.utf8_lower(as_text(cells)), pa.array(self._words)), "NaN", cells)


class Numerals:
    """Reads the columns of one log, which share a decimal mark.

    Only cells like 1.234 and 1,234 depend on the mark. The first cell that can be read one way only fixes it.
    """

    def __init__(self, decimal: str | None, separator: str | None) -> None:
        self.decimal = decimal
        self._separator = separator

    def read(self, batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """The values, NaN unless finite; a mask of the cells with other text; and the units, where a column has any."""
        values = np.empty(batch.shape)
        unreadable = np.zeros(values.shape, bool)
        spelled = {}
        for index, cells in enumerate(batch.columns):
            if not is_text(cells):
                values[:, index] = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            elif (plain := self._read_plain(cells)) is not None:
                values[:, index] = plain
            else:
                spelled[index] = _Spellings(cells)
        if self.decimal is None:
            self._find_mark(list(spelled.values()))
        for index, column in spelled.items():
            values[:, index], unreadable[:, index] = column.read(self.decimal or self._likely_mark(column))
        values[np.isinf(values)] = np.nan
        units = {batch.field(index).name: c.units for index, c in spelled.items() if c.units is not None}
        return values, unreadable, units

    def _read_plain(self, cells: pa.Array) -> np.ndarray | None:
        """The quick way, for a column of bare numbers."""
        if self.decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        if self.decimal == ",":
            cells = pc.replace_substring(cells, ",", ".")
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
        return None

    def _find_mark(self, columns: list["_Spellings"]) -> None:
        points = sum((column.point & ~column.comma & column.marked).sum() for column in columns)
        commas = sum((column.comma & ~column.point & column.marked).sum() for column in columns)
        if points != commas:
            self.decimal = "." if points > commas else ","

    def _likely_mark(self, column: "_Spellings") -> str:
        """Semicolons suggest decimal commas, and whole numbers beside 1,234 suggest thousands."""
        doubtful = column.point & column.comma & column.marked
        if not doubtful.any():
            return "."
        example = column.numerals[int(doubtful.argmax())].as_py()
        beside_whole = matches(column.numerals, r"^-?[1-9]\d{0,2}$").any()
        if "." in example and self._separator != ";":
            return "."
        if "," in example and self._separator == ("," if beside_whole else ";"):
            return "." if beside_whole else ","
        raise ValueError(
            f"cannot tell whether {example!r} has decimals or thousands. Give the decimal mark: "
            "--decimal . or --decimal , (decimal= in Python)"
        )


class _Spellings:
    """A column of text, and which of its cells are numbers under each decimal mark."""

    def __init__(self, cells: pa.Array) -> None:
        numerals = pc.utf8_trim_whitespace(cells).fill_null("")
        self.missing = matches(numerals, MISSING)
        odd = ~(self.missing | matches(numerals, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$"))
        self.units: np.ndarray | None = None
        if odd.any():
            distinct = numerals.filter(odd).dictionary_encode()
            tidy, units = zip(*(split_unit(cell) or ("", "") for cell in distinct.dictionary.to_pylist()), strict=True)
            if any(units):
                self.units = np.full(len(cells), "", object)
                self.units[odd] = np.array(units, object)[distinct.indices.to_numpy()]
            numerals = pc.replace_with_mask(numerals, odd, pa.array(tidy, cells.type).take(distinct.indices))
        self.numerals = numerals
        self.point, self.comma = matches(numerals, _POINT), matches(numerals, _COMMA)
        self.marked = matches(numerals, "[.,]")

    def read(self, decimal: str) -> tuple[np.ndarray, np.ndarray]:
        by_comma = self.comma & (~self.point | (decimal == ","))
        values = np.full(len(self.numerals), np.nan)
        for rows, thousands in ((self.point & ~by_comma, ","), (by_comma, ".")):
            digits = pc.replace_substring(self.numerals.filter(rows), thousands, "")
            values[rows] = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()).to_numpy()
        return values, ~(self.point | self.comma | self.missing)
