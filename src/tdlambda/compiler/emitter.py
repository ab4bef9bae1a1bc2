"""Writing a function in Numba's intermediate form, a statement at a time."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import ir, ir_utils
from numba.core.compiler import run_frontend

from tdlambda.compiler.flow import rebuilt
from tdlambda.compiler.ops import GUARDED, INLINED, register
from tdlambda.compiler.user_code import adopt
from tdlambda.core.fingerprint import is_users, plain


class Slip(Exception):
    """The function cannot mean what it says. The stager adds the line."""


@dataclasses.dataclass(frozen=True)
class Runtime:
    """A value that exists only when the function runs. Any other value is a constant."""

    name: str


class Emitter:
    """What is emitted first, and later under `at_entry`, runs before the block `first_label`."""

    def __init__(self, parameters: tuple[str, ...]) -> None:
        self.location = ir.Loc("<tdlambda>", 1)
        self._parameters, self._scope = parameters, ir.Scope(None, self.location)
        self._blocks: dict[int, list[Any]] = {}
        self._numbers = itertools.count()
        self.start_block(self.new_label())
        self.first_label = self.new_label()
        self.arguments = [self.assign(ir.Arg(name, index, self.location)) for index, name in enumerate(parameters)]

    def call(self, function: Any, *arguments: Any) -> Runtime:
        given = [self.variable(argument) for argument in arguments]
        return self.assign(ir.Expr.call(self.variable(function), given, (), self.location))

    def operate(self, function: Any, left: Any, right: Any) -> Runtime:
        return self.assign(ir.Expr.binop(function, self.variable(left), self.variable(right), self.location))

    def attribute(self, owner: Any, name: str) -> Runtime:
        return self.assign(ir.Expr.getattr(self.variable(owner), name, self.location))

    def set_attribute(self, owner: Runtime, name: str, value: Any) -> None:
        self.append(ir.SetAttr(self.variable(owner), name, self.variable(value), self.location))

    def item(self, owner: Runtime, index: Any) -> Runtime:
        return self.assign(ir.Expr.getitem(self.variable(owner), self.variable(index), self.location))

    def set_item(self, owner: Runtime, index: Any, value: Any) -> None:
        self.append(ir.SetItem(*map(self.variable, (owner, index, value)), self.location))

    def fulfil(self, promised: Runtime, value: Runtime) -> None:
        """Give a value to a name from `new_name`."""
        self.append(ir.Assign(self.variable(value), self.variable(promised), self.location))

    def jump(self, label: int, names: list[Runtime], values: list[Any]) -> None:
        """To a block that reads `values` under `names`. All are read before any is written, as in a swap."""
        copies = [self.assign(self.variable(value)) for value in values]
        for name, value in zip(names, copies, strict=True):
            self.fulfil(name, value)
        self.append(ir.Jump(label, self.location))

    def branch(self, condition: Any) -> tuple[int, int]:
        labels = self.new_label(), self.new_label()
        self.append(ir.Branch(self.variable(condition), *labels, self.location))
        return labels

    def return_(self) -> None:
        nothing = self.assign(ir.Expr.cast(self.variable(None), self.location))
        self.append(ir.Return(self.variable(nothing), self.location))

    def raise_(self, kind: type[Exception], message: str) -> None:
        self.append(ir.StaticRaise(kind, (message,), self.location))

    def new_label(self) -> int:
        return ir_utils.next_label()

    def new_name(self) -> Runtime:
        return Runtime(f"value_{next(self._numbers)}")

    def start_block(self, label: int) -> None:
        self._block = self._blocks.setdefault(label, [])

    @contextlib.contextmanager
    def at_entry(self) -> Iterator[None]:
        current = self._block
        self.start_block(min(self._blocks))
        yield
        self._block = current

    def append(self, statement: Any) -> None:
        self._block.append(statement)

    def assign(self, value: Any) -> Runtime:
        name = self.new_name()
        self.append(ir.Assign(value, self.variable(name), self.location))
        return name

    def variable(self, value: Any) -> Any:
        if isinstance(value, Runtime):
            return self._scope.get_or_define(value.name, self.location)
        if value is None or type(value) in (bool, int, float, str):
            return self.variable(self.assign(ir.Const(value, self.location)))
        if isinstance(value, slice):
            return self.variable(self.call(slice, value.start, value.stop, value.step))
        value = adopt(value) if is_users(plain(value)) else value
        if isinstance(value, (list, set, dict, functools.partial)):
            raise Slip(f"a {type(value).__name__} from outside cannot be compiled; use a number, a tuple or an array")
        return self.variable(
            self.assign(ir.Global(getattr(value, "__name__", type(value).__name__), value, self.location))
        )

    def as_op(self, name: str, module: str, guarded: bool) -> Callable[..., None]:
        """What has been emitted, for compiled code to call. It cannot be called from Python."""
        scope: dict[str, Any] = {"__name__": module}
        exec(f"def {name}({', '.join(self._parameters)}): raise NotImplementedError", scope)

        def build_ir() -> Any:
            function_ir = run_frontend(scope[name])
            function_ir.blocks = {label: ir.Block(self._scope, self.location) for label in sorted(self._blocks)}
            for label, block in function_ir.blocks.items():  # copies, since compiling changes them
                block.body = rebuilt(self._blocks[label], lambda variable: variable)
            function_ir.blocks[min(self._blocks)].append(ir.Jump(self.first_label, self.location))
            _name_lists_once(function_ir.blocks)
            function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
            return function_ir

        return register(scope[name], GUARDED if guarded else INLINED, build_ir)


def _name_lists_once(blocks: dict[int, Any]) -> None:
    """Use a list that starts empty in place of the copies that jumps make of it.

    Numba learns the list's type from an `append`, and passes it back along only one of the jumps into a block.
    """
    assignments = [statement for block in blocks.values() for statement in block.find_insts(ir.Assign)]
    for start in assignments:
        if not (isinstance(start.value, ir.Expr) and start.value.op == "build_list" and not start.value.items):
            continue
        copies = {a.target.name for a in assignments} - {start.target.name}
        while others := {
            a.target.name
            for a in assignments
            if a.target.name in copies
            and not (isinstance(a.value, ir.Var) and (a.value.name in copies or a.value.name == start.target.name))
        }:
            copies -= others
        renamed = dict.fromkeys(copies, start.target)
        for block in blocks.values():
            kept = [s for s in block.body if not (isinstance(s, ir.Assign) and s.target.name in copies)]
            block.body = rebuilt(kept, lambda variable, renamed=renamed: renamed.get(variable.name, variable))  # type: ignore[misc]
