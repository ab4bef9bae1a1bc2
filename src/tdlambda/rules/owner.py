"""What algorithms and optimizers share: a rule, and the state that it declares."""

import dataclasses
import inspect
from typing import Any, ClassVar

from tdlambda.compiler.user_code import adopt
from tdlambda.core.fingerprint import plain
from tdlambda.core.pieces import Piece
from tdlambda.memory.declarations import State


class RuleOwner(Piece):
    rule: ClassVar[Any]
    state: ClassVar[State] = State()
    _parameters: ClassVar[tuple[str, ...]] = ("m", "t")

    def compilable_rule(self) -> Any:
        rule = plain(getattr(self, "rule", None))
        if not (inspect.isfunction(rule) and _takes(rule, len(self._parameters))):
            form = f"def rule({', '.join(self._parameters)})"
            raise TypeError(f"{type(self).__name__} needs an update rule: `{form}` under `@staticmethod`")
        return adopt(rule)

    @classmethod
    def _own_code(cls) -> tuple[Any, ...]:
        declared = cls.state.fget if isinstance(cls.state, property) else _spelt_out(cls.state)
        return super()._own_code() + ((declared,) if declared else ())


def _takes(function: Any, count: int) -> bool:
    positional = function.__code__.co_argcount
    is_open = bool(function.__code__.co_flags & inspect.CO_VARARGS)
    return positional - len(function.__defaults__ or ()) <= count and (count <= positional or is_open)


def _spelt_out(state: State) -> list[Any]:
    return [
        (name, type(declaration), *(getattr(declaration, field.name) for field in dataclasses.fields(declaration)))
        for name, declaration in state.items()
    ]
