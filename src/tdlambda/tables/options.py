"""What a user, or an earlier log, has said about how a log is to be read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from tdlambda.core.checks import choice
from tdlambda.tables.times import DATE_ORDERS, UNITS


@dataclass(frozen=True)
class Options:
    """The keywords of `Log`. For `time` and `tag`, True finds the columns and False means that there are none."""

    time: str | Sequence[str] | bool = True  # one column; a date and a time of day; or year, month, day and so on
    time_format: str | None = None  # a strptime pattern, the unit of a numeric time, or "excel"
    date_order: str | None = None  # "dmy", "mdy" or "ymd", for dates like 01/02/2024
    decimal: str | None = None  # "." or ",", for numbers like 1,234
    encoding: str | None = None  # for text that is neither Unicode nor Windows-1252
    sheet: str | None = None  # of a workbook; by default the longest
    tag: str | Sequence[str] | bool = True  # the columns that say whose value each row holds
    missing: str | float | Iterable[str | float] | None = None  # numbers and words that stand for a missing value
    units: Mapping[str, str] | None = None  # to bring each signal to; by default that of its first cells
    signals: Sequence[str] = ()  # of earlier long logs. They are columns even if this log has no row of theirs
    # The signals that will be used, if known. A stream does not wait to judge others, and a long log leaves them out.
    needed: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.time_format is not None and "%" not in str(self.time_format):
            choice("time format", self.time_format, [*UNITS, "excel"])
        elif self.time_format is not None:
            try:
                pd.to_datetime(["0"], format=self.time_format, errors="coerce")
            except (ValueError, re.error) as error:
                raise ValueError(f"the time format {self.time_format!r} is not a strptime pattern: {error}") from None
        if self.date_order is not None:
            choice("date order", self.date_order, DATE_ORDERS)
        if self.decimal is not None:
            choice("decimal mark", self.decimal, ".,")
        try:
            "0".encode("utf-8" if self.encoding is None else self.encoding)  # unlike codecs.lookup, it refuses zip
        except (LookupError, UnicodeError):
            raise ValueError(f"unknown encoding {self.encoding!r}. Give a name such as utf-8, cp1251 or gbk") from None
