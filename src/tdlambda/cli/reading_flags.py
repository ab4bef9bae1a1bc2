"""The flags that say how a log is to be read."""

import argparse
from typing import Any

_OPTIONS = ("time", "time_format", "date_order", "decimal", "encoding", "sheet", "tag", "missing")


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the log", "Needed only where a message asks for them.")
    times, add = group.add_mutually_exclusive_group(), group.add_argument
    times.add_argument("--time", nargs="+", metavar="COLUMN", help="the time column, or a date and a time of day")
    times.add_argument("--no-time", dest="time", action="store_const", const=False, help="count rows only")
    add("--time-format", metavar="FORMAT", help="a strptime pattern, a unit (ns, us, ms, s, min, h, d), or excel")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates like 01/02/2024")
    add("--decimal", metavar="MARK", help="a point or a comma, for numbers like 1,234")
    add("--encoding", help="for text that is neither Unicode nor Windows-1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the longest)")
    tags = group.add_mutually_exclusive_group()
    tags.add_argument("--tag", nargs="+", metavar="COLUMN", help="the column that says whose value each row holds")
    tags.add_argument("--no-tag", dest="tag", action="store_const", const=False, help="make no signals of tags")
    add(
        "--missing",
        nargs="+",
        action="extend",
        metavar="CODE",
        help="numbers or words that stand for a missing value; write one like -1e30 as --missing=-1e30",
    )


def options(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, as keywords of `Log`."""
    return {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}
