"""Slips that show only once the whole rule has been seen: state that was meant to change, and never does."""

from typing import Any

from tdlambda.compiler.user_code import error_at
from tdlambda.rules.vectors import AnyVector, Expression, StateVector, is_linear, leaves, stored_in


class Slips:
    def __init__(self, stager: Any) -> None:
        self._stager = stager
        self._first_read: dict[StateVector, tuple[str, int]] = {}
        self._written: set[StateVector] = set()
        self._scaled: set[StateVector] = set()
        self._assigned: set[StateVector] = set()
        self._rebound: dict[str, tuple[StateVector, tuple[str, int], bool]] = {}  # and whether it is a mere multiple

    def note_read(self, vector: StateVector) -> None:
        self._first_read.setdefault(vector, self._stager.line)

    def note_written(self, vector: StateVector, value: Any) -> None:
        self._written.add(vector)
        if _is_multiple(value, vector):
            self._scaled.add(vector)

    def note_assigned(self, vector: StateVector) -> None:
        self._assigned.add(vector)

    def note_rebinding(self, name: str, old: Any, new: Any) -> None:
        if isinstance(old, StateVector) and isinstance(new, Expression):
            if any(stored.k == old.k for stored in stored_in(new)):
                self._rebound.setdefault(name, (old, self._stager.line, _is_multiple(new, old)))
        elif name in self._rebound and isinstance(new, Expression):
            self._rebound[name] = *self._rebound[name][:2], False

    def check(self) -> None:
        for name, (vector, line, multiple) in self._rebound.items():
            if not (vector in self._assigned or (multiple and vector in self._scaled)):
                raise error_at(
                    *line,
                    f"`{name} = ...` makes a new vector, and leaves {vector.describe()} as it was. Change it in "
                    f"place, as in `{name} *= ...` or `{name} += ...`",
                )
        for vector, line in self._first_read.items():
            if vector not in self._written and not self._stager.is_weights(vector.k):
                name = vector.describe()
                raise error_at(*line, f"{name} is read, but the rule never changes it; write `{name} = ...`")
        if not any(self._stager.is_weights(vector.k) for vector in self._written):
            raise ValueError("the rule never changes the weights; update them, as in `m.w += t.alpha * t.delta * m.z`")


def _is_multiple(value: Any, vector: StateVector) -> bool:
    vectors = [leaf for leaf in leaves(value) if isinstance(leaf, AnyVector)]
    return is_linear(value) and [stored.k for stored in stored_in(value)] == [vector.k] and len(vectors) == 1
