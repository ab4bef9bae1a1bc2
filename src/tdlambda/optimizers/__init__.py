"""How a method credits its weights with δz. Each class here that gives `stored_as` is found by itself."""

from tdlambda.core.pieces import kinds_in
from tdlambda.optimizers.base import Optimizer

OPTIMIZERS: dict[str, type[Optimizer]] = kinds_in(__name__, Optimizer)

__all__ = ["OPTIMIZERS", "Optimizer"]
