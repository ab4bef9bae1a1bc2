"""Every algorithm: frozen settings and one update rule. Each class here that gives `stored_as` is found by itself."""

from typing import Any

from tdlambda.algorithms.base import Algorithm, Traits
from tdlambda.algorithms.gradient import GTD as TDC
from tdlambda.core import checks
from tdlambda.core.pieces import kinds_in

ALGORITHMS: dict[str, type[Algorithm]] = kinds_in(__name__, Algorithm) | {"tdc": TDC}


def algorithm_named(name: str, **settings: Any) -> Algorithm:
    return ALGORITHMS[checks.choice("algorithm", name, ALGORITHMS)].create(**settings)


__all__ = ["ALGORITHMS", "TDC", "Algorithm", "Traits", "algorithm_named"]
