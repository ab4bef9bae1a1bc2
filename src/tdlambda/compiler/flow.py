"""A function in Numba's intermediate form, with what is known of its variables and its paths."""

import collections
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import ir
from numba.core.compiler import run_frontend

from tdlambda.core.fingerprint import codes_in


class Flow:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        has_closures = len(list(codes_in(function.__code__))) > 1
        self.blocks: dict[int, Any] = run_frontend(function, inline_closures=has_closures).blocks
        ends = [block.terminator for block in self.blocks.values()]
        arrivals = collections.Counter(label for end in ends for label in end.get_targets())
        self.meeting_places = {label for label, count in arrivals.items() if count > 1}
        self.returns = sum(isinstance(end, ir.Return) for end in ends)
        kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
        self.starred = (
            kinds.index(inspect.Parameter.VAR_POSITIONAL) if inspect.Parameter.VAR_POSITIONAL in kinds else -1
        )
        self._names = collections.defaultdict(list)
        for name in dict.fromkeys(s.target.name for block in self.blocks.values() for s in block.find_insts(ir.Assign)):
            self._names[name.partition(".")[0]].append(name)
        self._live: dict[int, list[frozenset[str]]] = {label: [frozenset()] for label in self.blocks}
        while any([self._find_live(label) for label in reversed(self.blocks)]):  # noqa: C419 (every block each round)
            pass

    def live_before(self, label: int, index: int) -> frozenset[str]:
        """The variables that may yet be read."""
        return self._live[label][index]

    def earlier_names(self, name: str) -> list[str]:
        """Numba calls the variable z by z, z.1, z.2 and so on. Its own temporaries start with $."""
        return [] if name.startswith("$") else self._names[name.partition(".")[0]]

    @staticmethod
    def reads(statement: Any) -> list[str]:
        source = statement.value if isinstance(statement, ir.Assign) else statement
        if isinstance(source, ir.Var):
            return [source.name]
        return [variable.name for variable in source.list_vars()] if isinstance(source, ir.Inst) else []

    def _find_live(self, label: int) -> bool:
        """Returns whether anything changed."""
        block, before = self.blocks[label], self._live[label][0]
        live = [frozenset[str]().union(*(self._live[target][0] for target in block.terminator.get_targets()))]
        for statement in reversed(block.body):
            assigned = {statement.target.name} if isinstance(statement, ir.Assign) else set()
            live.append(live[-1] - assigned | set(self.reads(statement)))
        self._live[label] = live[::-1]
        return live[-1] != before


flow_of = functools.cache(Flow)


@dataclasses.dataclass(frozen=True)
class Site:
    """Before a statement of a function, which `caller`'s statement called."""

    flow: Flow
    label: int
    index: int
    caller: "Site | None"

    @property
    def statement(self) -> Any:
        return self.flow.blocks[self.label].body[self.index]

    @property
    def following(self) -> "Site":
        return dataclasses.replace(self, index=self.index + 1)

    def stack(self) -> Iterator["Site"]:
        yield self
        yield from self.caller.stack() if self.caller else ()


def rebuilt(node: Any, variable: Callable[[Any], Any]) -> Any:
    """A copy of a statement or an expression, with `variable(v)` for each variable."""
    if isinstance(node, ir.Var):
        return variable(node)
    if type(node) in (list, tuple):
        return type(node)(rebuilt(item, variable) for item in node)
    if isinstance(node, ir.Expr):
        return ir.Expr(node.op, node.loc, **{name: rebuilt(part, variable) for name, part in node._kws.items()})
    if isinstance(node, ir.Stmt):
        node = copy.copy(node)
        vars(node).update({name: rebuilt(part, variable) for name, part in vars(node).items()})
    return node
