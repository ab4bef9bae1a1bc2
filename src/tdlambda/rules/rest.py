"""What per-weight lines do to a weight at rest: one whose features, and perhaps traces, are all zero.

If they only decay it, a pass can leave it out. Where that depends on numbers not known yet, it is assumed, under a
condition that the rule tests when it runs.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdlambda.rules.functions import FUNCTIONS
from tdlambda.rules.passes import Assignment, Line, final_versions
from tdlambda.rules.vectors import Expression, FeatureVector, Stored, stored_in


@dataclasses.dataclass(frozen=True)
class IsZero:
    number: Any


@dataclasses.dataclass(frozen=True)
class StaysAbove:
    """`factor` times each resting entry of vector k is at least `limit`."""

    k: int
    factor: Any
    limit: Any


@dataclasses.dataclass(frozen=True)
class _Value:
    """A number, or a number times the weight's own entry of vector k. Anything else is None."""

    number: Any
    k: int | None = None
    conditions: tuple[Any, ...] = ()


@dataclasses.dataclass(frozen=True)
class Effect:
    """So long as the conditions hold, each vector in `decays` is multiplied by that, and nothing else changes."""

    decays: dict[int, Any]
    conditions: tuple[Any, ...]


class AtRest:
    def __init__(self, lines: Sequence[Line], zero: set[int]) -> None:
        """The vectors in `zero` are zero at rest, and must stay so."""
        self._zero, self._values = zero, dict[Any, _Value | None]()
        self.magnifies_traces = False  # so that no trace, however small, is negligible
        results = []
        for line in lines:
            if isinstance(line, Assignment):
                self._values[line.target] = self._value(line.value)
            else:
                results.append(_as_zero(self._value(line.value)))
        decays = {}
        for k, stored in final_versions(lines).items():
            value = self._values[stored]
            if k in zero or (value and value.k != k):
                value = _as_zero(value)
            if value and k not in zero and value.number != 1.0:
                decays[k] = value.number
            results.append(value)
        # Such a vector is a trace in all but name, and a later pass may magnify it.
        self.magnifies_traces |= 0.0 in decays.values()
        conditions = (condition for value in results if value for condition in value.conditions)
        self.effect = Effect(decays, tuple(dict.fromkeys(conditions))) if all(results) else None

    def _value(self, node: Any) -> _Value | None:
        if node not in self._values:
            self._values[node] = self._new_value(node)
        return self._values[node]

    def _new_value(self, node: Any) -> _Value | None:
        if isinstance(node, FeatureVector) or (isinstance(node, Stored) and node.k in self._zero):
            return _Value(0.0)
        if isinstance(node, Stored):
            return _Value(1.0, node.k)
        if not isinstance(node, Expression):
            return _Value(node)
        operands = [self._value(part) for part in node.operands]
        for place, (part, value) in enumerate(zip(node.operands, operands, strict=True)):
            sensitive = (node.function, place) == ("divide", 1) or FUNCTIONS[node.function].abrupt
            if sensitive and not (node.function == "where" and place) and _is(value, 0.0):
                self.magnifies_traces |= any(_is(self._value(stored), 0.0) for stored in stored_in(part))
        return _applied(node.function, operands)


def _applied(function: str, operands: list[Any]) -> _Value | None:
    first, last = operands[0], operands[-1]
    if function in ("multiply", "divide") and _is(first, 0.0):
        return first
    if function == "multiply" and _is(last, 0.0):
        return last
    if function == "where" and first and first.k is None and isinstance(first.number, float):
        chosen = operands[1 if first.number else 2]
        return chosen and _under(chosen, first.conditions)
    if not all(operands):
        return None
    conditions = tuple(condition for value in operands for condition in value.conditions)
    entries = [value for value in operands if value.k is not None]
    number = _folded(function, *(value.number for value in operands))
    if not entries:
        vanishing = function in ("maximum", "minimum", "power") and any(_is(value, 0.0) for value in operands)
        plain = _Value(number, None, conditions)
        return _as_zero(plain) if vanishing and not isinstance(number, float) else plain
    entry, other = entries[0], last if entries[0] is first else first
    if function == "negative" or (len(entries) == 1 and (function, entry) in (("divide", first), ("multiply", entry))):
        return _Value(number, entry.k, conditions)
    if function in ("add", "subtract") and other.k == entry.k:
        return _Value(number, entry.k, conditions)
    if function in ("add", "subtract") and (nothing := _as_zero(other)):
        number = _folded(function, *(value.number if value is entry else 0.0 for value in operands))
        return _Value(number, entry.k, conditions + nothing.conditions)
    if function in ("maximum", "minimum") and other.k is None:
        sign = 1.0 if function == "maximum" else -1.0
        bound = StaysAbove(entry.k, *(_folded("multiply", sign, value.number) for value in (entry, other)))
        return _Value(entry.number, entry.k, (*conditions, bound))
    return None


def _is(value: _Value | None, number: float) -> bool:
    return value is not None and value.k is None and value.number == number


def _under(value: _Value, conditions: tuple[Any, ...]) -> _Value:
    return dataclasses.replace(value, conditions=value.conditions + conditions)


def _as_zero(value: _Value | None) -> _Value | None:
    """`value` if it is zero, on condition if it may be, and otherwise None."""
    if value is None or value.k is not None or isinstance(value.number, float):
        return value if _is(value, 0.0) else None
    return _Value(0.0, None, (*value.conditions, IsZero(value.number)))


def _folded(function: str, *numbers: Any) -> Any:
    if all(isinstance(number, float) for number in numbers):
        with np.errstate(all="ignore"):
            return float(FUNCTIONS[function].fold(*numbers))
    neutral = {"add": 0.0, "subtract": 0.0, "multiply": 1.0, "divide": 1.0}
    if function in neutral and numbers[1] == neutral[function]:
        return numbers[0]
    if function in ("add", "multiply") and numbers[0] == neutral[function]:
        return numbers[1]
    return Expression(function, numbers)
