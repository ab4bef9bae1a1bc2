"""What a function's bytecode says that it reads, imports and changes."""

import dataclasses
import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import Any

_BY_DOT = ("LOAD_ATTR", "LOAD_METHOD")
_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME")
_ADDING = {"add", "append", "appendleft", "extend", "extendleft", "insert", "put", "setdefault", "update", "write"}
_MUTATORS = _ADDING | {"clear", "discard", "fill", "pop", "popitem", "popleft", "remove", "reverse", "rotate", "sort"}


@dataclasses.dataclass
class Usage:
    """`changed` has "name" for a variable, ".name" for an attribute, and "self.name" for one only assigned on self."""

    paths: set[tuple[str, ...]] = dataclasses.field(default_factory=set)  # a global, and what follows it by dots
    imports: list[tuple[str, tuple[str, ...]]] = dataclasses.field(default_factory=list)  # from `.a` import `b, c`
    changed: set[str] = dataclasses.field(default_factory=set)


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


@functools.lru_cache(maxsize=4096)
def usage_of(function_code: types.CodeType) -> Usage:
    usage = Usage()
    for code in codes_in(function_code):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if step.opname in _GLOBALS:
                dotted = itertools.takewhile(lambda later: later.opname in _BY_DOT, steps[at + 1 :])
                usage.paths.add((step.argval, *(later.argval for later in dotted)))
            elif step.opname == "IMPORT_NAME":
                usage.imports.append(("." * steps[at - 2].argval + step.argval, steps[at - 1].argval or ()))
        if {"import_module", "__import__"} & set(code.co_names):
            usage.imports += [(text, ()) for text in code.co_consts if isinstance(text, str)]
        usage.changed.update(_changed(code, steps))
    return usage


def _changed(code: types.CodeType, steps: list[dis.Instruction]) -> Iterator[str]:
    """The steps of `a.b[i] = x` or `a.b.append(x)` all start at one place in the source, which ties them together."""
    latest: dict[Any, str] = {}
    for step in steps:
        place = step.positions and (step.positions.lineno, step.positions.col_offset)
        name, holder = step.argval, latest.get(place)
        if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and name in code.co_freevars):
            yield name
        elif step.opname == "STORE_ATTR" and holder != "self":
            yield f".{name}"
        elif step.opname == "STORE_ATTR" and code.co_name not in ("__init__", "__post_init__"):
            yield f"self.{name}"
        elif step.opname in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR") or (
            step.opname in _BY_DOT and name in _MUTATORS
        ):
            yield holder or ""
        elif step.opname in _BY_DOT:
            latest[place] = f".{name}"
        elif step.opname in (*_GLOBALS, "LOAD_DEREF") or step.opname.startswith("LOAD_FAST"):
            latest[place] = name if name == "self" or not step.opname.startswith("LOAD_FAST") else ""
