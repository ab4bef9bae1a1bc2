"""Values that exist only while a function is being compiled; see `staging`."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

from tdlambda.compiler.emitter import Runtime, Slip


class Staged:
    """A value that exists only while compiling. Subclasses are frozen dataclasses; `stager` is the one at work."""

    def describe(self) -> str:
        raise NotImplementedError

    def attribute(self, stager: Any, name: str) -> Any:
        raise Slip(f"{self.describe()} has no `{name}`")

    def set_attribute(self, stager: Any, name: str, value: Any) -> None:
        raise Slip(f"`{name}` of {self.describe()} cannot be set")

    def apply(self, stager: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        """An operator, or a function that cannot be inlined, of arguments among which this is the first staged one."""
        raise Slip(f"`{getattr(function, '__name__', function)}` cannot be applied to {self.describe()}")

    def as_plain(self, stager: Any) -> Any:
        """What it stands for among plain values, if anything; otherwise itself."""
        return self


@dataclasses.dataclass(frozen=True)
class Method(Staged):
    """`function(owner, stager, ...)`, once it is called."""

    owner: Staged
    function: Callable[..., Any]

    def describe(self) -> str:
        return f"the method `{self.function.__name__.lstrip('_')}`, which has not been called,"


@dataclasses.dataclass(frozen=True)
class Group(Staged):
    """A tuple with something staged in it."""

    items: tuple[Any, ...]

    def describe(self) -> str:
        return "a tuple of vectors"

    def apply(self, stager: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        if function is len:
            return len(self.items)
        if function is enumerate and len(arguments) == 1 and not keywords:
            return Group(tuple(map(Group, enumerate(self.items))))
        if function is zip:
            columns = [part.items if isinstance(part, Group) else self._as_long(stager, part) for part in arguments]
            return Group(tuple(map(Group, zip(*columns, strict=False))))
        if function is operator.getitem and isinstance(index := arguments[1], int):
            if not -len(self.items) <= index < len(self.items):
                raise Slip(f"the tuple has no item {index}")
            return self.items[index]
        if function is operator.getitem and isinstance(index, Runtime):
            return stager.pick(self.items, index, "the tuple has no such item")
        return super().apply(stager, function)

    def _as_long(self, stager: Any, plain: Any) -> Any:
        if isinstance(plain, tuple):
            return plain
        return [stager.item(plain, k) for k in range(len(self.items))]


@dataclasses.dataclass(frozen=True)
class Turns(Staged):
    """What is left of a loop over a `Group`. It differs on each turn, so the loop is unrolled."""

    items: tuple[Any, ...]

    def describe(self) -> str:
        return "a loop over vectors"


@dataclasses.dataclass(frozen=True)
class Inline:
    """What a staged operation returns to have a function walked in its place."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any] = dataclasses.field(default_factory=dict)


def rewritten(value: Any, rewrite: Callable[[Staged], Staged]) -> Any:
    """`value`, or what it holds if it is a container, passed through `rewrite`."""
    if isinstance(value, (Group, Turns)):
        return type(value)(tuple(rewritten(item, rewrite) for item in value.items))
    if isinstance(value, Method):
        return Method(rewritten(value.owner, rewrite), value.function)
    return rewrite(value) if isinstance(value, Staged) else value


def with_runtimes(value: Any, replace: Callable[[Any], Any], numbers: bool = False) -> Any:
    """`value` with each `Runtime` in it replaced, and with `numbers` also itself if it is a number."""
    if isinstance(value, Runtime) or (numbers and isinstance(value, (int, float))):
        return replace(value)
    if type(value) is tuple:
        return tuple(with_runtimes(item, replace) for item in value)
    if isinstance(value, Staged):
        fields: Any = vars(value)
        return type(value)(**{name: with_runtimes(field, replace) for name, field in fields.items()})
    return value


def runtimes_in(value: Any) -> list[Runtime]:
    found: list[Runtime] = []
    with_runtimes(value, found.append)
    return found


def shape_key(value: Any) -> Any:
    """A key that is equal for values that compile alike. Arrays and the like count by who they are."""
    if isinstance(value, Staged):
        return type(value), *map(shape_key, vars(value).values())
    if type(value) is tuple:
        return tuple(map(shape_key, value))
    return (type(value), value) if isinstance(value, (Runtime, int, float, str)) else id(value)
