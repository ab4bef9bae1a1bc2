"""All that a rule reads and changes, as compiled code holds it."""

from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.structs import Static, struct


@struct
class RuleState(NamedTuple):
    """A stack of these, for many predictions, shares one `settings`; `part` picks one out."""

    store: Any  # the vectors
    records: np.ndarray  # the numbers, by name: the step's own, its variants', and the rule's as "rule.NAME"
    settings: Any  # a record of the rule's numeric settings, or None
    arrays: tuple[np.ndarray, ...]  # each with a leading axis for the stack
    history: Any  # or None
    block: Static

    def numbers(self) -> Any:
        return self.records[np.uintp(self.block)]

    def part(self, b: Any) -> Any:
        return RuleState(self.store.part(b), self.records, self.settings, self.arrays, self.history, b)
