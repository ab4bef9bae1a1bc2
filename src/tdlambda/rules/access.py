"""How a rule's features are multiplied by a vector, and added to one: linear features, and networks."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from tdlambda.compiler.emitter import Runtime, Slip
from tdlambda.compiler.ops import op
from tdlambda.rules.vectors import FeatureVector


class LinearAccess:
    def __init__(self, stager: Any) -> None:
        self._stager = stager

    def is_network_value(self, k: int) -> bool:
        """Whether vector k `@` features runs a network, rather than summing products."""
        return False

    def can_multiply(self, k: int, x: FeatureVector) -> bool:
        return x.shares is None

    def value(self, function: Any, k: int, x: FeatureVector) -> Runtime:
        """`function` is the store's own operation, as it is in `add`."""
        return self._stager.call(function, self._stager.store, k, x.compiled(self._stager))

    def add(self, function: Any, k: int, amount: Any, x: FeatureVector) -> None:
        arguments = self._stager.store, k, amount, x.compiled(self._stager)
        if x.shares is None:
            self._stager.call(function, *arguments)
        else:
            self._stager.call(_for_each_output(function), *arguments, x.shares)

    def note_written(self, k: int) -> None:
        pass

    def end_block(self) -> None:
        pass


@functools.cache
def _for_each_output(add: Callable[..., None]) -> Callable[..., None]:
    @op
    def add_mixture(store: Any, k: int, amount: Any, x: Any, shares: Any) -> None:
        for output in range(len(shares)):
            if shares[output] != 0:
                add(store, k, amount * shares[output], x.at(output))

    return add_mixture


class NetworkAccess(LinearAccess):
    """No order of lines can change a gradient.

    What a rule evaluates runs in a slot of its own, so the step's activations stay as they are. If some path
    changes the weights before it takes a gradient, they are copied when the step begins.
    """

    def __init__(self, stager: Any) -> None:
        super().__init__(stager)
        self._copies: dict[int, int] = {}
        self._stamps: dict[int, int] = {}
        self._clock = itertools.count(1)
        self._in_slot: Any = None  # what the rule's slot is known to have been run on

    def is_network_value(self, k: int) -> bool:
        return bool(self._stager.is_weights(k))

    def can_multiply(self, k: int, x: FeatureVector) -> bool:
        if self.is_network_value(k) and x.shares is not None:
            raise Slip("a network's value is taken one action at a time, as in `m.w @ t.x.at(a)`")
        return self.is_network_value(k)

    def value(self, function: Any, k: int, x: FeatureVector) -> Runtime:
        self._in_slot = x.source, k, self._stamp(k)
        return self._stager.call(function, self._stager.store, k, self._aside(x))

    def add(self, function: Any, k: int, amount: Any, x: FeatureVector) -> None:
        stager, now = self._stager, x.taken == "when used"
        weights, stamp = (x.weights, self._stamp(x.weights)) if now else (self._at_start(x.weights), 0)
        point = x.compiled(stager) if x.taken == "already" else self._aside(x)
        if x.taken != "already" and self._in_slot != (x.source, x.weights, stamp):
            stager.call(stager.attribute(point, "value_in"), stager.store, weights)
            self._in_slot = x.source, x.weights, stamp
        if x.shares is None:
            stager.call(stager.attribute(point, "add_gradient"), stager.store, weights, k, amount)
        else:
            stager.call(stager.attribute(point, "add_gradients"), stager.store, weights, k, amount, x.shares)

    def note_written(self, k: int) -> None:
        if self._stager.is_weights(k):
            self._stager.path |= {k}
            self._stamps[k] = next(self._clock)

    def end_block(self) -> None:
        self._in_slot = None

    def _stamp(self, k: int) -> int:
        """0 while the weights are those that the step began with, and a new number after each change."""
        return self._stamps[k] if k in self._stager.path else 0

    def _aside(self, x: FeatureVector) -> Runtime:
        return self._stager.call(self._stager.attribute(x.compiled(self._stager), "aside"))

    def _at_start(self, k: int) -> int:
        stager = self._stager
        if k not in stager.path:
            return k
        if k not in self._copies:
            self._copies[k] = stager.new_scratch()
            with stager.at_entry():
                stager.call(stager.attribute(stager.store, "assign"), self._copies[k], k)
        return self._copies[k]
