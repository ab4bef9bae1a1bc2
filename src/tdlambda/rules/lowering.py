"""What a store must answer to serve a rule."""

from typing import Any, ClassVar

from tdlambda.compiler.emitter import Runtime
from tdlambda.memory.dense import DenseStore, dense_store
from tdlambda.rules.vectors import Stored


class Lowering:
    """Turns a rule's lines into the operations of one kind of store, by default dense, or raises `Unsuited`."""

    name: ClassVar[str]  # in checkpoints
    store: ClassVar[Any] = DenseStore
    lanes: ClassVar[bool] = False  # whether what it emits can run in vector lanes

    def __init__(self, stager: Any) -> None:
        self.stager = stager

    def allocate(self, state: Any, size: int, stack: tuple[int, ...], lanes: bool) -> Any:
        """A store for the rule, once all its lines have been seen."""
        return dense_store(size, self.stager.n_vectors, stack, lanes)

    def clearing(self, k: int, start: str) -> str:
        """A line of Python that puts vector k of `store` back to `start`."""
        return f"store.reset({k}, {start})"

    def read(self, k: int) -> Stored:
        raise NotImplementedError

    def assign(self, k: int, value: Any) -> None:
        raise NotImplementedError

    def dot(self, left: Any, right: Any) -> Any:
        raise NotImplementedError

    def reduce(self, kind: str, value: Any) -> Runtime:
        """The "sum", "max" or "min" over the weights."""
        raise NotImplementedError

    def is_held_back(self, value: Runtime) -> bool:
        return False

    def flush(self) -> None:
        """Emit the lines that were held back."""

    def end_step(self) -> None:
        pass
