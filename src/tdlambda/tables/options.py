"""What a user, or an earlier log, has said about how a log is to be read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from tdlambda.core.checks import choice
from tdlambda.tables.times import DATE_ORDERS, UNITS


@dataclass(frozen=True)
class Options:
    """See `Log` for their meanings."""

    time: str | Sequence[str] | bool
    time_format: str | None
    date_order: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None
    tag: str | Sequence[str] | bool
    missing: list[str]
    needed: Sequence[str] | None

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
