"""Cells to nanoseconds: dates in any common spelling, times of day, epochs and elapsed times."""

import contextlib
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tdlambda.tables.numerals import Numerals, as_text, matches

Clock = Literal["local", "utc", "elapsed", "unitless"]
NO_TIME = np.iinfo(np.int64).min
SECOND = 10**9
DAY = 86_400 * SECOND
DATE_ORDERS = ("dmy", "mdy", "ymd")
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY}
DOTTED_CLOCK = r"^(\d\d?)\.(\d\d)\.(\d\d)$"
DATE_WORDS = "dat|fecha|日期"
TIME_ADVICE = (
    "Give its format with --time-format (such as '%d.%m.%Y %H:%M'), another column with --time, or --no-time "
    "(time_format= and time= in Python)"
)

_SPREADSHEET_1970 = 25_569
_UNIT_WORDS = {
    "ns": "ns|nanos|nanoseconds",
    "us": "us|µs|micros|microseconds",
    "ms": "ms|msec|millis|milliseconds",
    "s": "s|secs?|seconds",
    "min": "mins?|minutes",
    "h": "h|hrs?|hours",
    "d": "d|days",
}
_TIME_NAME = re.compile(
    r"((unix|epoch|utc|local|elapsed|sample|log) ?)?"
    r"(date ?time|time ?stamp|time|date|epoch|unix|ts|elapsed|millis|micros|zeit|datum|fecha|时间|日期)"
    rf"( (utc|unix|epoch|{'|'.join(_UNIT_WORDS.values())}))?|t (s|ms|us)"
)
_ZONES = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
_ZONES |= {"JST": 9, "EST": -5, "EDT": -4}
_AFTER_GMT = {"BST": 1, "IST": 1}  # British and Irish summer time; alone, they may be Bangladesh's and India's
_DIGITS = {"%Y": 4, "%j": 3} | dict.fromkeys(["%y", "%m", "%d", "%H", "%M", "%S"], 2)
_STAMP = (
    r"^(?P<date>|.*?[^\d:])(?P<h>\d{1,6}):(?P<m>[0-5]?\d)(?::(?P<s>[0-5]?\d|60)(?:[.,:](?P<f>\d{1,9})\d*)?)?"
    r"\s*(?P<half>[aApP]\.?[mM]\.?)?\s*(?P<zone>[A-Z]{0,4}\s*(?:[-+]\d\d?(?::?\d\d)?)?)(?P<year> \d{4})?$"
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.年])\s?(\d\d?)[-/.月]\s?(\d{1,4})[.日]?")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_OTHER_DATE = re.compile(rf"(?i)(?=.*\b({_MONTHS}))(?=.*(\d{{4}}|\d\D+\d\d)).{{8,32}}|\d{{4}}-\d\d|\d{{8}}T\d+Z?")


def name_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name_words(name)))


def time_parts(cell: str) -> tuple[bool, bool]:
    """Whether `cell` has a date, and whether it has a time of day."""
    match = re.match(_STAMP, cell)
    date = _trim(match["date"] + (match["year"] or "") if match else cell)
    dated = bool(_NUMERIC_DATE.fullmatch(date) or (_OTHER_DATE.fullmatch(date) and _date(date) != NO_TIME))
    dated = dated or bool(match and re.fullmatch(r"\d{8}", date))
    return dated, bool(match) and (dated or not date)


class Timestamps:
    """Reads the time of one log from one column, from a date and a time of day, or from year, month, day...

    `later_dates` yields the time cells of the whole file. It is called if the first rows leave open whether
    the day or the month comes first.
    """

    def __init__(
        self,
        name: str,
        time_format: str | None,
        date_order: str | None,
        numerals: Numerals,
        later_dates: Callable[[], Iterable[pa.Array]],
    ) -> None:
        self.clock: Clock = "local"
        self._name, self._format, self.order = name, time_format, date_order
        self._numerals, self._later_dates = numerals, later_dates
        self._numeric: bool | None = None
        self._zoned: bool | None = None
        self._last_time_of_day: int | None = None

    def rewind(self) -> None:
        """The next cells are the log's first again."""
        self._last_time_of_day = None

    def read(self, columns: list[pa.Array]) -> np.ndarray:
        """Nanoseconds, and NO_TIME for the cells that hold none."""
        if self._format and "%" in self._format and len(columns) > 1 and len(self._format.split()) == len(columns):
            return self._read_pattern(columns, self._format)
        cells = columns[0] if len(columns) == 1 else _joined(columns)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            self.clock = "utc" if getattr(cells.type, "tz", None) else "local"
            return _integers(pc.cast(cells, pa.timestamp("ns")))
        if pa.types.is_duration(cells.type):
            self.clock = "elapsed"
            return _integers(pc.cast(cells, pa.duration("ns")))
        if self._format and "%" in self._format:
            return self._read_pattern([cells], self._format)
        if pa.types.is_time(cells.type):
            cells = pc.cast(cells, pa.string())
        if self._numeric is None:
            filled = pc.cast(cells.drop_null()[:100], pa.string())
            self._numeric = 2 * matches(filled, r"^\s*-?\d+([.,]\d+)?([eE].?\d+)?\s*$").sum() > len(filled)
        return self._read_numbers(cells) if self._numeric else self._read_text(cells)

    def _read_pattern(self, columns: list[pa.Array], pattern: str) -> np.ndarray:
        self.clock = "utc" if "%z" in pattern.lower() else "local"
        texts, next_day = [], np.zeros(len(columns[0]), bool)
        for cells, piece in zip(map(as_text, columns), pattern.split() if columns[1:] else [pattern], strict=True):
            if re.fullmatch(f"({'|'.join(_DIGITS)})+", piece):  # as a number, 01:10 is 110, which reads as 11:00
                cells = pc.utf8_lpad(cells, sum(_DIGITS[field] for field in re.findall("%.", piece)), "0")
            if piece.startswith("%H"):  # loggers end a day at 2400
                next_day = matches(cells, "^24[0:]*$")
                cells = pc.replace_substring_regex(cells, "^24([0:]*)$", r"00\1")
            texts.append(cells)
        joined = pc.binary_join_element_wise(*texts, " ").to_pandas()
        parsed = pd.to_datetime(joined, format=pattern, errors="coerce", utc=True)
        times = _integers(pa.array(parsed.where(parsed.dt.year.between(1678, 2261)), pa.timestamp("ns", "UTC")))
        return np.where(next_day & (times != NO_TIME), times + DAY, times)

    def _read_numbers(self, cells: pa.Array) -> np.ndarray:
        numbers = self._numerals.read(pa.record_batch({"time": cells}))[0][:, 0]
        known = ~np.isnan(numbers)
        if not known.any():
            return np.full(len(cells), NO_TIME)
        first = numbers[known][0]
        self._format = self._format or self._guess_format(numbers[known])
        if "%" in self._format:
            return self.read([pa.array(np.nan_to_num(numbers).astype(np.int64))])
        if self._format == "excel":  # days, which spreadsheets keep to the millisecond
            numbers, unit = np.round((numbers - _SPREADSHEET_1970) * 86_400_000), UNITS["ms"]
        else:
            unit = UNITS[self._format]
            if self.clock == "local":
                self.clock = "utc" if first * unit > 1e8 * SECOND else "elapsed"
        with contextlib.suppress(pa.ArrowInvalid):  # a float cannot hold an epoch in nanoseconds
            if self._format != "excel":
                return _integers(pc.multiply_checked(pc.cast(cells, pa.int64()), unit))
        known &= np.abs(numbers) < 9e18 / unit
        fraction, whole = np.modf(np.where(known, numbers, 0))
        fraction = np.round(fraction * unit, -3 if self.clock == "utc" else 0)
        return np.where(known, whole.astype(np.int64) * unit + fraction.astype(np.int64), NO_TIME)

    def _guess_format(self, numbers: np.ndarray) -> str:
        first, words = numbers[0], name_words(self._name)
        for unit, spellings in _UNIT_WORDS.items():
            if re.search(rf"\b({spellings})$", words):
                return unit
        digits = f"{first:.0f}"
        if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?", digits):
            return "%Y%m%d%H%M%S"[: len(digits) - 2]
        for unit in ("s", "ms", "us", "ns"):
            if 3e8 < first * UNITS[unit] / SECOND < 4.2e9:  # 1979 to 2103
                return unit
        # A spreadsheet's days have long decimals that come to whole seconds.
        in_days = _are_whole(numbers * 86_400) and not _are_whole(numbers * 100_000)
        if 20_000 < first < 80_000 and (in_days or re.search(DATE_WORDS, words)):
            return "excel"
        self.clock = "unitless"
        return "s"

    def _read_text(self, cells: pa.Array) -> np.ndarray:
        with contextlib.suppress(pa.ArrowInvalid):  # ISO 8601 throughout
            return _integers(pc.cast(cells, pa.timestamp("ns")))
        parts = _split(cells)
        dates = parts["date"].dictionary_encode()
        spellings = [_trim(date) for date in dates.dictionary.to_pylist()]
        order = self.order or self._settle_order(spellings)
        days = np.array([_date(date, order) for date in spellings], np.int64)[dates.indices.to_numpy()]

        hours, minutes, seconds = (_integers(pc.cast(pc.utf8_lpad(parts[key], 1, "0"), pa.int64())) for key in "hms")
        hours = np.where(matches(parts["half"], "."), hours % 12 + 12 * matches(parts["half"], "[pP]"), hours)
        since_midnight = ((hours * 60 + minutes) * 60 + seconds) * SECOND
        since_midnight += _integers(pc.cast(pc.utf8_rpad(parts["f"], 9, "0"), pa.int64()))

        undated = matches(parts["h"], ".") & ~matches(parts["date"], r"\S")
        if undated.any() and (days == NO_TIME).all():
            return self._count_days(since_midnight, undated)
        zones = parts["zone"].dictionary_encode()
        names = zones.dictionary.to_pylist()
        if self._zoned is None and any(names):  # CST is Chicago's and China's, so such times stay as they are written
            first = next(filter(None, names))
            self._zoned = first.strip() in _ZONES or first[-1].isdigit()
        offsets = np.array([_offset(zone) if self._zoned else 0 for zone in names], np.int64)[zones.indices.to_numpy()]
        if self._zoned:
            self.clock = "utc"
        known = (days != NO_TIME) & (offsets != NO_TIME) & (hours <= 24)
        return np.where(known, days + since_midnight - offsets, NO_TIME)

    def _count_days(self, times: np.ndarray, known: np.ndarray) -> np.ndarray:
        """With no date, a jump of more than twelve hours is a passing of midnight."""
        self.clock = "elapsed"
        last = times[known][0] if self._last_time_of_day is None else self._last_time_of_day
        midnights = np.round(np.diff(times[known], prepend=last) / DAY).astype(np.int64).cumsum()
        times[known] -= midnights * DAY
        self._last_time_of_day = times[known][-1]
        return np.where(known, times, NO_TIME)

    def _settle_order(self, dates: list[str]) -> str:
        doubtful = [match for date in dates if (match := _NUMERIC_DATE.fullmatch(date)) and len(match[1]) < 3]
        if not doubtful:
            return "ymd"
        seen, more = dict.fromkeys(doubtful), iter(self._later_dates())
        while len(orders := _possible_orders(list(seen))) > 1 and (cells := next(more, None)) is not None:
            later = (_NUMERIC_DATE.fullmatch(_trim(date)) for date in _split(cells)["date"].unique().to_pylist())
            seen |= dict.fromkeys(match for match in later if match and len(match[1]) < 3)
        if doubtful[0][2] == "." and "dmy" in orders and "ymd" not in orders:
            orders = ["dmy"]  # no country writes month.day.year
        if len(orders) == 1:
            self.order = orders[0]
        elif example := next((m[0] for m in seen if len({_date(m[0], order) for order in orders}) > 1), None):
            raise ValueError(
                f"cannot tell which number is the day in {example!r} (column {self._name!r}). Give "
                f"{' or '.join(f'--date-order {order}' for order in orders)} (date_order= in Python)"
            )
        return orders[0]


def _possible_orders(dates: list[re.Match[str]]) -> list[str]:
    """The orders under which the most of `dates` exist."""
    firsts, lasts = {date[1] for date in dates}, {date[4] for date in dates}
    # 16-07-01 may start with its year, unless that number changes more often than the last.
    year_first = len(dates[0][4]) < 3 and len(lasts) + (dates[0][2] == "-") > len(firsts)
    valid = {o: sum(_date(date[0], o) != NO_TIME for date in dates) for o in DATE_ORDERS[: 2 + year_first]}
    return [order for order, count in valid.items() if count == max(valid.values())]


def _joined(columns: list[pa.Array]) -> pa.Array:
    texts = list(map(as_text, columns))
    if len(texts) == 2:
        date = pc.replace_substring_regex(texts[0], r" 0?0:00[:0.]*$", "")
        time = pc.replace_substring_regex(texts[1], DOTTED_CLOCK, r"\1:\2:\3")
    else:
        year = pc.replace_substring_regex(texts[0], r"^(69|[7-9]\d)$", r"19\1")
        date = pc.binary_join_element_wise(pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1"), *texts[1:3], "-")
        time = pc.binary_join_element_wise(*[*texts, "0", "0", "0"][3:6], ":")
        if len(texts) == 4:  # the fourth may be a whole time of day
            time = pc.if_else(pc.match_substring(texts[3], ":"), texts[3], time)
    return pc.binary_join_element_wise(date, time, " ")


def _split(cells: pa.Array) -> dict[str, pa.Array]:
    """The fields of _STAMP, where a cell with no time of day is all date."""
    cells = as_text(cells).fill_null("")
    found = pc.extract_regex(cells, _STAMP)
    parts = {field.name: column for field, column in zip(found.type, found.flatten(), strict=True)}
    parts["date"] = pc.coalesce(pc.binary_join_element_wise(parts["date"], parts["year"], ""), cells)
    return {name: column.fill_null("") for name, column in parts.items()}


def _trim(date: str) -> str:
    return re.sub(r"(?<=\d)T$", "", date.strip(" ,_-["))


def _date(text: str, order: str = "ymd") -> int:
    if re.fullmatch(r"[2-7]\d{4}", text):
        return (int(text) - _SPREADSHEET_1970) * DAY
    with contextlib.suppress(ValueError, OverflowError):
        if match := _NUMERIC_DATE.fullmatch(text):
            pattern = " ".join(f"%{field}" for field in ("ymd" if len(match[1]) > 2 else order))
            pattern = pattern.replace("y", "Y") if max(len(match[1]), len(match[4])) > 2 else pattern
            return pd.Timestamp(datetime.strptime(" ".join(match.group(1, 3, 4)), pattern)).as_unit("ns").value
        if _OTHER_DATE.fullmatch(text) or re.fullmatch(r"\d{8}", text):
            return pd.Timestamp(text).as_unit("ns").value
    return NO_TIME


def _offset(zone: str) -> int:
    match = re.fullmatch(r"([A-Z]*)\s*(?:([-+])(\d\d??):?(\d\d)?)?", zone)
    if match and match[2]:
        return int(match[2] + "1") * (int(match[3]) * 60 + int(match[4] or 0)) * UNITS["min"]
    hours = (_ZONES | _AFTER_GMT).get(zone.strip())
    return NO_TIME if hours is None else hours * UNITS["h"]


def _are_whole(numbers: np.ndarray) -> bool:
    return bool(np.abs(numbers - np.round(numbers)).max() < 0.01)


def _integers(cells: pa.Array) -> np.ndarray:
    return pc.cast(cells, pa.int64()).fill_null(NO_TIME).to_numpy(zero_copy_only=False, writable=True)
