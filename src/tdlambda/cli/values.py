"""Values as they are typed on a command line."""

import argparse
import ast
from typing import Any, NamedTuple


class Ends(NamedTuple):
    """A schedule, whose length may be left to the budget."""

    start: float
    end: float
    length: dict[str, int]


def whole(text: str) -> int:
    """100000, 100_000 or 1e5."""
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def setting(text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is as in Python, or is true or false, or else is text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name.replace("-", "_"), ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return name.replace("-", "_"), {"true": True, "false": False}.get(value.lower(), value)


def number_or_schedule(text: str) -> float | Ends:
    """0.1; or 0.1:0 over the whole budget; or 0.1:0:50000 over so many steps; or 0.1:0:200ep over so many episodes."""
    try:
        start, *rest = text.split(":")
        if not rest:
            return float(start)
        end, length = rest if len(rest) > 1 else (*rest, "")
        unit = "episodes" if length.endswith("ep") else "steps"
        return Ends(float(start), float(end), {unit: whole(length.removesuffix("ep"))} if length else {})
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a number nor START:END, START:END:STEPS or START:END:EPISODESep"
        ) from None
