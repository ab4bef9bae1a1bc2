"""Vectors as a rule sees them: its state, the features, and expressions of these."""

import dataclasses
import functools
import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from tdlambda.compiler.emitter import Runtime, Slip
from tdlambda.compiler.staged import Method, Staged
from tdlambda.rules.functions import FUNCTIONS, IN_PLACE, NAMES, REDUCTIONS


class Unsuited(Exception):
    """The store being tried cannot do this at the cost that it promises."""


class AnyVector(Staged):
    """Its operations are carried out by `stager`, the translation under way."""

    def describe(self) -> str:
        return "a vector"

    def as_operand(self, stager: Any) -> Any:
        """Its value at this line."""
        return self

    def methods(self) -> tuple[Callable[..., Any], ...]:
        return AnyVector.sum, AnyVector.max, AnyVector.min, AnyVector.l1_norm, AnyVector.dot, AnyVector.copy

    def attribute(self, stager: Any, name: str) -> Any:
        methods = {method.__name__: method for method in self.methods()}
        if name not in methods:
            raise Slip(f"{self.describe()} has no `{name}`; it has {', '.join(methods)}")
        return Method(self, methods[name])

    def update(self, stager: Any, value: Any) -> Any:
        """Change it in place: every name for it sees the new value."""
        value = dataclasses.replace(value, made_at=self.made_at) if isinstance(self, Expression) else value
        stager.rewrite_variables(lambda other: value if self.is_same_object(other) else other)
        return value

    def is_same_object(self, other: Any) -> bool:
        return bool(self == other)

    def sum(self, stager: Any) -> Runtime:
        return stager.lowering.reduce("sum", self.as_operand(stager))

    def max(self, stager: Any) -> Runtime:
        return stager.lowering.reduce("max", self.as_operand(stager))

    def min(self, stager: Any) -> Runtime:
        return stager.lowering.reduce("min", self.as_operand(stager))

    def l1_norm(self, stager: Any) -> Runtime:
        return expression(stager, "abs", self).sum(stager)

    def dot(self, stager: Any, other: Any) -> Runtime:
        if not isinstance(other, AnyVector):
            raise Slip("`@` needs a vector on each side, such as m.w and t.x")
        return stager.lowering.dot(self.as_operand(stager), other.as_operand(stager))

    def copy(self, stager: Any) -> Any:
        return expression(stager, "multiply", 1.0, self)

    def apply(self, stager: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        name = getattr(function, "__name__", function)
        if keywords:
            raise Slip(f"with vectors, `{name}` takes its arguments by position")
        if function in (operator.matmul, np.dot) and len(arguments) == 2:
            return self.dot(stager, arguments[1] if self is arguments[0] else arguments[0])
        if function in REDUCTIONS and len(arguments) == 1:
            return stager.lowering.reduce(REDUCTIONS[function], self.as_operand(stager))
        if function in IN_PLACE:
            target, value = arguments[0], expression(stager, IN_PLACE[function], *arguments)
            return target.update(stager, value) if isinstance(target, AnyVector) else value
        if function is np.clip and len(arguments) == 3:
            value, low, high = arguments
            value = value if low is None else expression(stager, "maximum", value, low)
            return value if high is None else expression(stager, "minimum", value, high)
        if function in (max, min):
            return functools.reduce(functools.partial(_either, stager, function), arguments)
        if function is operator.pos:
            return self.copy(stager)
        if function is operator.pow and isinstance(arguments[1], numbers.Real) and arguments[1] in (2, 0.5):
            return expression(stager, "square" if arguments[1] == 2 else "sqrt", self)
        if function in NAMES and len(arguments) == FUNCTIONS[NAMES[function]].arity:
            return expression(stager, NAMES[function], *arguments)
        if function in (bool, float, int, operator.not_):
            raise Slip("a vector is not one number; use `@` or `.sum()`, or np.where to choose weight by weight")
        if function is operator.setitem and self is not arguments[0]:
            raise Slip("a number is needed here, not a vector")
        if function in (operator.getitem, operator.setitem):
            raise Slip("a vector has no entries to index; work on the whole of it, as in `m.z += t.x` or `m.w @ t.x`")
        raise Slip(f"`{name}` cannot be applied to a vector in this way; the manual lists what can")


def _either(stager: Any, function: Any, a: Any, b: Any) -> Any:
    vectors = isinstance(a, AnyVector) or isinstance(b, AnyVector)
    return expression(stager, NAMES[function], a, b) if vectors else stager.call(function, a, b)


@dataclasses.dataclass(frozen=True)
class StateVector(AnyVector):
    """Vector k of the store itself, whatever it holds by the time that it is read."""

    k: int
    name: str

    def describe(self) -> str:
        return f"m.{self.name}"

    def as_operand(self, stager: Any) -> Any:
        stager.slips.note_read(self)
        return stager.lowering.read(self.k)

    def methods(self) -> tuple[Callable[..., Any], ...]:
        return *super().methods(), StateVector.assign, StateVector.replace, StateVector.gradient

    def update(self, stager: Any, value: Any) -> "StateVector":
        stager.slips.note_written(self, value)
        stager.lowering.assign(self.k, value)
        return self

    def assign(self, stager: Any, other: Any) -> None:
        self.update(stager, operand(stager, other))

    def replace(self, stager: Any, x: Any, level: Any) -> None:
        if not isinstance(x, FeatureVector) or x.shares is not None or isinstance(level, Staged):
            raise Slip("`replace` takes features and a number, as in `m.z.replace(t.x, 1.0)`")
        if stager.access.is_network_value(0):
            raise Slip("`replace` is for binary features, which a network does not have; leave out `networks=True`")
        self.update(stager, expression(stager, "where", x, level, self))

    def gradient(self, stager: Any, x: Any) -> "FeatureVector":
        if not (stager.is_weights(self.k) and isinstance(x, FeatureVector)):
            raise Slip("`gradient` takes weights and features, as in `m.v.gradient(t.x)`")
        return dataclasses.replace(x, weights=self.k, taken="at the start")

    def apply(self, stager: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if function is operator.setitem and self is arguments[0] and _is_everything(arguments[1]):
            return None if arguments[2] is self else self.assign(stager, arguments[2])
        if function is operator.getitem and _is_everything(arguments[1]):
            return self
        return super().apply(stager, function, *arguments, **keywords)


def _is_everything(index: Any) -> bool:
    return isinstance(index, slice) and index == slice(None)


@dataclasses.dataclass(frozen=True)
class Stored(AnyVector):
    """What vector k holds after so many assignments that have yet to be emitted."""

    k: int
    version: int = 0


@dataclasses.dataclass(frozen=True)
class FeatureVector(AnyVector):
    """A feature vector; for a network, the gradient of its output with respect to `weights`."""

    source: Any  # a path in the appraisal, or the compiled vector itself
    output: Any = None
    shares: Any = None  # of every output, in place of one
    weights: int = 0
    # At which weights: those that the step began with, where the network has been run already or has not, or
    # those of the line that uses it. An array is not a gradient at all.
    taken: Literal["already", "at the start", "when used", "as an array"] = "already"

    def describe(self) -> str:
        return "a feature vector"

    def methods(self) -> tuple[Callable[..., Any], ...]:
        return *super().methods(), FeatureVector.at, FeatureVector.mix

    def attribute(self, stager: Any, name: str) -> Any:
        if stager.in_own_code and name == "compiled":
            return self.compiled(stager)
        if stager.in_own_code and name == "recalled":
            return Method(self, FeatureVector.recalled)
        return super().attribute(stager, name)

    def at(self, stager: Any, action: Any) -> "FeatureVector":
        return dataclasses.replace(self, output=stager.checked_action(action), shares=None)

    def mix(self, stager: Any, shares: Any) -> "FeatureVector":
        return dataclasses.replace(self, output=None, shares=stager.checked_shares(shares))

    def recalled(self, stager: Any, history: Runtime, time: Any) -> "FeatureVector":
        """Those of an earlier step."""
        return FeatureVector(
            stager.call(stager.attribute(history, "x_at"), time, self.compiled(stager)), taken="when used"
        )

    def compiled(self, stager: Any) -> Runtime:
        x = self.source
        if isinstance(x, str):
            x = functools.reduce(stager.attribute, x.split("."), stager.appraisal)
        return x if self.output is None else stager.call(stager.attribute(x, "at"), self.output)


@dataclasses.dataclass(frozen=True)
class Expression(AnyVector):
    """One of `FUNCTIONS`, weight by weight, of vectors and numbers."""

    function: str
    operands: tuple[Any, ...]
    made_at: int = dataclasses.field(default=0, compare=False)  # the statement, which stands for its identity

    def is_same_object(self, other: Any) -> bool:
        return isinstance(other, Expression) and other.made_at == self.made_at


@dataclasses.dataclass(frozen=True)
class Outdated(AnyVector):
    """What a variable holds once it can no longer be used; with no `slip`, only by the store being tried."""

    slip: str | None

    def as_operand(self, stager: Any) -> Any:
        raise Slip(self.slip) if self.slip else Unsuited


def expression(stager: Any, function: str, *operands: Any) -> Expression:
    if function in ("maximum", "minimum") and not isinstance(operands[0], AnyVector):
        operands = operands[::-1]  # a NaN comes through from the first, and must not be hidden
    return Expression(function, tuple(operand(stager, value) for value in operands), stager.statement_number)


def operand(stager: Any, value: Any) -> Any:
    """A vector's value, a constant float, or a number known when the rule runs."""
    if isinstance(value, AnyVector):
        return value.as_operand(stager)
    return float(value) if isinstance(value, numbers.Real) else stager.checked_number(value)


def leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, Expression):
        for part in node.operands:
            yield from leaves(part)
    else:
        yield node


def with_leaves(node: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(node, Expression):
        return dataclasses.replace(node, operands=tuple(with_leaves(part, replace) for part in node.operands))
    return replace(node)


def stored_in(node: Any) -> list[Stored]:
    return [leaf for leaf in leaves(node) if isinstance(leaf, Stored)]


def is_linear(node: Any) -> bool:
    """Whether it is a sum of vectors, each times a number."""
    if not isinstance(node, Expression):
        return isinstance(node, AnyVector)
    vectors = [part for part in node.operands if isinstance(part, AnyVector)]
    if node.function in ("add", "subtract", "negative"):
        return all(map(is_linear, node.operands))
    scaled = node.function == "multiply" or (node.function == "divide" and vectors[0] is node.operands[0])
    return scaled and len(vectors) == 1 and is_linear(vectors[0])


def terms(stager: Any, node: Any, factor: Any = 1.0) -> list[tuple[Any, Any]]:
    """The factor and the vector of each term of a linear expression."""
    if not isinstance(node, Expression):
        return [(factor, node)]
    first, last = node.operands[0], node.operands[-1]
    if node.function == "add":
        return terms(stager, first, factor) + terms(stager, last, factor)
    if node.function == "subtract":
        return terms(stager, first, factor) + terms(stager, last, times(stager, -1.0, factor))
    if node.function == "negative":
        return terms(stager, first, times(stager, -1.0, factor))
    if node.function == "divide":
        return terms(stager, first, stager.operate(operator.truediv, factor, last))
    number, vector = (last, first) if isinstance(first, AnyVector) else (first, last)
    return terms(stager, vector, times(stager, factor, number))


def times(stager: Any, a: Any, b: Any) -> Any:
    if not (isinstance(a, Runtime) or isinstance(b, Runtime)):
        return a * b
    return b if a == 1.0 else a if b == 1.0 else stager.operate(operator.mul, a, b)


def total(stager: Any, values: list[Any]) -> Any:
    return functools.reduce(functools.partial(stager.operate, operator.add), values) if values else 0.0
