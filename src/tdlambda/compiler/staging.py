"""Running part of a function while it is being compiled.

The function is walked, statement by statement, in Numba's intermediate form. A statement on plain values is copied
to the output. One that involves a `Staged` value is carried out now, by that value, and emits what it likes in its
place. Calls that pass a staged value are inlined. Where paths meet with different staged values, the code that
follows is made once for each.
"""

import dataclasses
import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import ir

from tdlambda.compiler.emitter import Emitter, Runtime, Slip
from tdlambda.compiler.flow import Site, flow_of, rebuilt
from tdlambda.compiler.intrinsics import whole
from tdlambda.compiler.ops import written_op
from tdlambda.compiler.staged import (
    Group,
    Inline,
    Method,
    Staged,
    Turns,
    rewritten,
    runtimes_in,
    shape_key,
    with_runtimes,
)
from tdlambda.compiler.user_code import adopt, error_at, index_check
from tdlambda.core.fingerprint import is_users, plain

_MOST_VERSIONS, _DEEPEST = 40, 40


class _Unassigned(Exception):
    pass


class Stager(Emitter):
    """A subclass may hold statements back, and keep facts about the path so far in `path`."""

    def __init__(self, parameters: tuple[str, ...]) -> None:
        super().__init__(parameters)
        self.path: Any = frozenset()
        self._values: dict[tuple[Site | None, str], Any] = {}  # by the site that called the function, and name
        self._versions: dict[Site, dict[Any, tuple[int, list[Runtime]]]] = {}
        self._waiting: list[tuple[int, Site, dict[Any, Any], Any]] = []
        self._site: Site

    def flush(self) -> None:
        """Emit whatever was held back."""

    def finish(self) -> None:
        """Emit what comes last, on each path that returns."""

    def is_held_back(self, value: Runtime) -> bool:
        return False

    def rebinding(self, name: str, old: Any, new: Any) -> None:
        """Told when a variable that held a staged value is given another."""

    def walk(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._site = self._enter(Inline(function, arguments), None)
        self._waiting.append((self.first_label, self._site, self._values, self.path))
        while self._waiting:
            label, self._site, self._values, self.path = self._waiting.pop()
            self.start_block(label)
            try:
                while site := self._take(self._site.statement):
                    self._site = site
            except _Unassigned as unassigned:
                self.flush()
                self.raise_(UnboundLocalError, f"{self.place}: {unassigned} has no value here")
            except Slip as slip:
                raise error_at(*self.line, str(slip)) from None

    @property
    def line(self) -> tuple[str, int]:
        """The file and line being walked; inside our own code, the user's line that led there."""
        sites = list(self._site.stack())
        location = next((site for site in sites if is_users(site.flow.function)), sites[0]).statement.loc
        return location.filename, location.line

    @property
    def place(self) -> str:
        return "{}, line {}".format(*self.line)

    @property
    def statement_number(self) -> int:
        return hash(self._site)

    @property
    def in_own_code(self) -> bool:
        return not is_users(self._site.flow.function)

    def rewrite_variables(self, rewrite: Callable[[Staged], Staged]) -> None:
        """Pass each staged value that is still needed through `rewrite`."""
        self._values = {key: rewritten(value, rewrite) for key, value in self._needed(self._site).items()}

    def as_plain(self, value: Any, needed: str) -> Any:
        """`value` where only a plain one will do."""
        if isinstance(value, Staged) and isinstance(value := value.as_plain(self), Staged):
            raise Slip(f"{needed} is needed here, not {value.describe()}")
        return value

    def pick(self, options: tuple[Any, ...], index: Runtime, problem: str) -> Inline:
        """options[index], as a branch for each."""
        return Inline(_picker(len(options)), (Group(options), index, f"{self.place}: {problem}"))

    def _take(self, statement: Any) -> Site | None:
        """Carry out a statement. Returns the next, or None at the end of an output block."""
        self.location = ir.Loc(*self.line) if self.in_own_code else statement.loc
        read = [] if _only_renames(statement) else self._site.flow.reads(statement)
        if any(self.is_held_back(leaf) for name in read for leaf in runtimes_in(self._read(name))):
            self.flush()
        if isinstance(statement, ir.Assign):
            return self._assign(statement)
        if isinstance(statement, ir.Jump):
            return self._go(statement.target)
        if isinstance(statement, ir.Branch):
            return self._branch(statement)
        if isinstance(statement, ir.Return):
            return self._return(self._read(statement.value.name))
        if isinstance(statement, ir.SetAttr) and isinstance(owner := self._read(statement.target.name), Staged):
            owner.set_attribute(self, statement.attr, self._read(statement.value.name))
        elif isinstance(statement, ir.SetItem):
            self._apply(operator.setitem, [statement.target, statement.index, statement.value], statement)
        elif isinstance(statement, (ir.EnterWith, ir.PopBlock)):
            raise Slip("`with` cannot be compiled")
        elif statement.is_terminator:
            self.flush()
            self.append(self._copied(statement))
            return None
        else:
            self.append(self._copied(statement))
        return self._site.following

    def _assign(self, statement: Any) -> Site:
        if isinstance(statement.value, ir.Arg):  # `_enter` has bound it
            value = self._values[self._site.caller, f"argument {statement.value.index}"]
        elif isinstance(value := self._evaluate(statement.value), Inline):
            return self._enter(value, self._site)
        self._bind(self._site, value)
        return self._site.following

    def _bind(self, site: Site, value: Any) -> None:
        name = site.statement.target.name
        for earlier in site.flow.earlier_names(name):
            if isinstance(old := self._values.get((site.caller, earlier)), Staged):
                self.rebinding(name.partition(".")[0], old, value)
        self._values[site.caller, name] = value

    def _evaluate(self, value: Any) -> Any:
        if isinstance(value, ir.Var):
            return self._read(value.name)
        if isinstance(value, (ir.Const, ir.Global, ir.FreeVar)):
            if value.value is ir.UNDEFINED:
                raise Slip(f"`{value.name}` is not defined")
            return value.value
        if not isinstance(value, ir.Expr):
            raise Slip("a generator cannot be compiled")
        if value.op == "cast":
            return self._read(value.value.name)
        if value.op == "getattr":
            return self._attribute(self._read(value.value.name), value.attr)
        if value.op == "call":
            return self._call(value)
        if value.op in ("binop", "inplace_binop"):
            return self._apply(value.fn, [value.lhs, value.rhs], value)
        if value.op == "unary":
            return self._apply(value.fn, [value.value], value)
        if value.op == "getitem":
            return self._apply(operator.getitem, [value.value, value.index], value)
        if value.op in ("build_tuple", "build_list") and any(
            isinstance(self._read(item.name), Staged) for item in value.items
        ):
            return Group(tuple(self._read(item.name) for item in value.items))
        if value.op in ("getiter", "iternext", "pair_first", "pair_second"):
            return self._iterate(value)
        if value.op in ("exhaust_iter", "static_getitem") and isinstance(group := self._read(value.value.name), Staged):
            if value.op == "static_getitem":
                return group.apply(self, operator.getitem, group, value.index)
            if isinstance(length := group.apply(self, len, group), int):
                if length != value.count:
                    raise Slip(f"{length} values cannot be unpacked into {value.count}")
                return group
        return self.assign(self._copied(value))

    def _iterate(self, step: Any) -> Any:
        source = self._read(step.value.name)
        if isinstance(source, Turns) and step.op == "iternext":
            self._values[self._site.caller, step.value.name] = Turns(source.items[1:])
            return Group((source.items[0], True) if source.items else (None, False))
        if isinstance(source, Group):
            return Turns(source.items) if step.op == "getiter" else source.items[step.op == "pair_second"]
        return self.assign(self._copied(step))

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Staged):
            return owner.attribute(self, name)
        if not (inspect.ismodule(owner) or inspect.isclass(owner)):
            return self.attribute(owner, name)
        if not hasattr(owner, name):
            raise Slip(f"`{owner.__name__}` has no `{name}`")
        return getattr(owner, name)

    def _call(self, call: Any) -> Any:
        function, keywords = plain(self._read(call.func.name)), {k: self._read(v.name) for k, v in call.kws}
        arguments = [self._read(argument.name) for argument in call.args]
        if call.vararg and isinstance(rest := self._read(call.vararg.name), Group):
            arguments += rest.items
        elif call.vararg:
            return self.assign(self._copied(call))
        if isinstance(function, Method):
            arguments = [function.owner, self, *arguments]
            _bound(function.function, arguments, keywords)
            return function.function(*arguments, **keywords)
        if isinstance(function, Staged):
            raise Slip(f"{function.describe()} cannot be called")
        staged = any(isinstance(value, Staged) for value in (*arguments, *keywords.values()))
        if staged and inspect.isfunction(function) and not function.__module__.startswith("numpy"):
            return Inline(function, tuple(arguments), keywords)
        if function in (bool, slice) and all(value is None or isinstance(value, int) for value in arguments):
            return function(*arguments)
        return self._operate(function, arguments, keywords, call)

    def _apply(self, function: Any, operands: list[Any], source: Any) -> Any:
        values = [self._read(operand.name) for operand in operands]
        if function in (operator.is_, operator.is_not) and any(isinstance(value, Staged) for value in values):
            return function(*values)
        return self._operate(function, values, {}, source)

    def _operate(self, function: Any, arguments: list[Any], keywords: dict[str, Any], source: Any) -> Any:
        """Let the first staged operand do it; with none, copy `source` to the output."""
        if function not in (operator.getitem, operator.setitem, len):
            arguments = [value.as_plain(self) if isinstance(value, Staged) else value for value in arguments]
        for value in (*arguments, *keywords.values()):
            if isinstance(value, Staged):
                return value.apply(self, function, *arguments, **keywords)
        if function in (operator.getitem, operator.setitem) and not self.in_own_code:
            self.call(index_check(f"{self.place}: the index is out of range"), *arguments[:2])
        if function is np.clip and len(arguments) == 3 and not any(bound is None for bound in arguments):
            return self.call(np.minimum, self.call(np.maximum, *arguments[:2]), arguments[2])  # Numba's takes no number
        copied = self._copied(source)
        return self.assign(copied) if isinstance(source, ir.Expr) else self.append(copied)

    def _enter(self, call: Inline, caller: Site | None) -> Site:
        if caller and len(list(caller.stack())) > _DEEPEST:
            raise Slip(f"`{call.function.__name__}` calls itself, which cannot be compiled")
        flow = flow_of(adopt(call.function))
        for index, value in enumerate(_bound(call.function, call.arguments, call.keywords)):
            self._values[caller, f"argument {index}"] = Group(value) if index == flow.starred else value
        return Site(flow, min(flow.blocks), 0, caller)

    def _return(self, value: Any) -> Site | None:
        flow, caller = self._site.flow, self._site.caller
        if caller is None:
            self.flush()
            self.finish()
            self.return_()
            return None
        self._bind(caller, value)
        self._site = caller.following
        return self._site if flow.returns == 1 else self._merge()

    def _go(self, label: int) -> Site | None:
        self._site = dataclasses.replace(self._site, label=label, index=0)
        return self._merge() if label in self._site.flow.meeting_places else self._site

    def _branch(self, branch: Any) -> Site | None:
        if isinstance(condition := self._read(branch.cond.name), bool):
            return self._go(branch.truebr if condition else branch.falsebr)
        self.flush()
        labels = self.branch(self._read(branch.cond.name))
        here, values, path = self._site, self._values, self.path
        for label, target in zip(labels, (branch.truebr, branch.falsebr), strict=True):
            self.start_block(label)
            self._site, self._values, self.path = here, dict(values), path
            if site := self._go(target):
                self._waiting.append((label, site, self._values, self.path))
        return None

    def _merge(self) -> Any:
        """Jump to the version of the code from here on that was made for staged values like ours."""
        self.flush()
        given: list[Any] = []

        def blank(leaf: Any) -> Runtime:
            given.append(leaf)
            return Runtime("")

        needed = self._needed(self._site)
        shapes = {key: with_runtimes(value, blank, numbers=True) for key, value in needed.items()}
        key = self.path, *((name, shape_key(shape)) for name, shape in shapes.items())
        versions = self._versions.setdefault(self._site, {})
        if key not in versions:
            if len(versions) == _MOST_VERSIONS:
                raise Slip("a vector grows in a loop, or differs on too many paths; keep it in declared state")
            versions[key] = self.new_label(), [self.new_name() for _ in given]
            names = iter(versions[key][1])
            values = {name: with_runtimes(shape, lambda _: next(names)) for name, shape in shapes.items()}
            self._waiting.append((versions[key][0], self._site, values, self.path))
        self.jump(*versions[key], given)

    def _needed(self, site: Site) -> dict[Any, Any]:
        live = {site.caller: site.flow.live_before(site.label, site.index)}
        for call in list(site.stack())[1:]:
            live[call.caller] = call.flow.live_before(call.label, call.index + 1) - {call.statement.target.name}
        keys = ((caller, name) for caller, names in live.items() for name in sorted(names))
        return {key: self._values[key] for key in keys if key in self._values}

    def _read(self, name: str) -> Any:
        if (self._site.caller, name) not in self._values:
            if name.startswith("$"):  # Numba loses the value of such an expression
                raise Slip("`:=` cannot be compiled here; assign on a line of its own")
            raise _Unassigned(name.partition(".")[0])
        return self._values[self._site.caller, name]

    def _copied(self, node: Any) -> Any:
        def variable(original: Any) -> Any:
            return self.variable(self.as_plain(self._read(original.name), "a number, a tuple or an array"))

        return rebuilt(node, variable)


def _only_renames(statement: Any) -> bool:
    value = getattr(statement, "value", None)
    is_copy = isinstance(value, ir.Var) or (isinstance(value, ir.Expr) and value.op == "cast")
    return isinstance(statement, (ir.Assign, ir.Return)) and is_copy


def _picker(count: int) -> Callable[..., Any]:
    branches = "".join(f"    if whole(index) == {k}:\n        return options[{k}]\n" for k in range(count))
    return written_op(f"def pick(options, index, problem):\n{branches}    raise IndexError(problem)\n", whole=whole)


def _bound(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> list[Any]:
    try:
        bound = inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise Slip(f"`{function.__name__.lstrip('_')}` cannot be called so: {error}") from None
    bound.apply_defaults()
    return list(bound.arguments.values())
