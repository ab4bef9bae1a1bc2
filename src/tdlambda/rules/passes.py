"""Consecutive per-weight lines as the source of one loop."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tdlambda.compiler.emitter import Runtime
from tdlambda.compiler.hints import assume_no_overlap
from tdlambda.compiler.ops import written_op
from tdlambda.memory.live import SUBNORMAL_SOON
from tdlambda.numerics.arrays import add_in_any_order
from tdlambda.rules.functions import FUNCTIONS, SCOPE
from tdlambda.rules.vectors import Expression, Stored, leaves, stored_in


@dataclasses.dataclass(frozen=True)
class Assignment:
    target: Stored
    value: Any


@dataclasses.dataclass(frozen=True)
class Reduction:
    kind: str
    result: Runtime
    value: Any


Line = Assignment | Reduction
_GATHER = {"sum": "add_in_any_order({0}, {1})", "max": FUNCTIONS["maximum"].code, "min": FUNCTIONS["minimum"].code}


def leaves_of(lines: Sequence[Line], kind: type) -> list[Any]:
    return list(dict.fromkeys(leaf for line in lines for leaf in leaves(line.value) if isinstance(leaf, kind)))


def final_versions(lines: Sequence[Line]) -> dict[int, Stored]:
    return {line.target.k: line.target for line in lines if isinstance(line, Assignment)}


def can_be_cut(before: Sequence[Line], after: Sequence[Line]) -> bool:
    """Whether the later lines need nothing that the earlier ones overwrite."""
    final = final_versions(before)
    read = (stored for line in after for stored in stored_in(line.value))
    return all(stored.version >= final.get(stored.k, stored).version for stored in read)


class Source:
    """Lines of Python in which each expression is computed once."""

    def __init__(self, names: dict[Any, str]) -> None:
        self.names, self.lines = dict(names), list[str]()

    def of(self, node: Any) -> str:
        if isinstance(node, float):
            return f"({node!r})".replace("inf", "math.inf").replace("nan", "math.nan")
        if node not in self.names:
            assert isinstance(node, Expression)
            self.define(node, FUNCTIONS[node.function].code.format(*map(self.of, node.operands)))
        return self.names[node]

    def define(self, node: Any, code: str) -> None:
        self.names[node] = f"e{len(self.lines)}"
        self.lines.append(f"{self.names[node]} = {code}")

    def function(self, parameters: Sequence[str]) -> Callable[..., Any]:
        body = "".join(f"    {line}\n" for line in self.lines)
        return written_op(f"def per_weight({', '.join(parameters)}):\n{body}", **_SCOPE)


_SCOPE = SCOPE | {"add_in_any_order": add_in_any_order, "assume_no_overlap": assume_no_overlap}


@dataclasses.dataclass(frozen=True)
class Pass:
    """Lines, with the features and the numbers that they read, in the order in which the caller hands them over."""

    lines: Sequence[Line]
    features: Sequence[Any]
    numbers: Sequence[Runtime]

    @property
    def vectors(self) -> list[int]:
        return sorted({stored.k for stored in leaves_of(self.lines, Stored)} | final_versions(self.lines).keys())

    @property
    def reductions(self) -> list[Reduction]:
        return [line for line in self.lines if isinstance(line, Reduction)]

    def compile(self, header: str, flushed: set[int], used_up: set[Any]) -> Callable[..., Any]:
        """A function of (extent, the vectors, the features, the numbers, each reduction's start) to the reductions.

        `header` opens the loop, and sets `i` from `extent`. The vectors in `flushed` are kept from becoming
        subnormal, and the features in `used_up` are zeroed once they have been read.
        """
        body = Source({number: f"a{j}" for j, number in enumerate(self.numbers)})
        assigned = {line.target for line in self.lines if isinstance(line, Assignment)}
        for stored in leaves_of(self.lines, Stored):
            if stored not in assigned:
                body.define(stored, f"v{stored.k}[i]")
        for j, x in enumerate(self.features):
            body.define(x, f"x{j}[i]")
            body.lines += [f"x{j}[i] = 0.0"] * (x in used_up)
        results = [f"r{j}" for j in range(len(self.reductions))]
        for line in self.lines:
            if isinstance(line, Assignment):
                body.names[line.target] = body.of(line.value)
            else:
                result, term = results[self.reductions.index(line)], body.of(line.value)
                body.lines.append(f"{result} = {_GATHER[line.kind].format(result, term)}")
        for k, stored in final_versions(self.lines).items():
            value = body.names[stored]
            kept = f"select(abs({value}) < {SUBNORMAL_SOON}, 0.0, {value})" if k in flushed else value
            body.lines.append(f"v{k}[i] = {kept}")
        loop = [*header.splitlines(), *(f"    {line}" for line in body.lines)]
        body.lines = ["assume_no_overlap()", *loop, f"return ({''.join(f'{result}, ' for result in results)})"]
        arrays = *(f"v{k}" for k in self.vectors), *(f"x{j}" for j in range(len(self.features)))
        return body.function(["extent", *arrays, *(f"a{j}" for j in range(len(self.numbers))), *results])
