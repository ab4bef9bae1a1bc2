"""Rules whose every line is a sum of vectors, each times a number. A term is one operation of the store."""

from typing import Any, ClassVar

from tdlambda.compiler.emitter import Runtime
from tdlambda.memory.declarations import PerWeight, Trace, Weights, named
from tdlambda.memory.lazy import UNPAIRED, LazyStore, lazy_store
from tdlambda.rules.lowering import Lowering
from tdlambda.rules.vectors import (
    AnyVector,
    Expression,
    FeatureVector,
    Outdated,
    Stored,
    Unsuited,
    is_linear,
    stored_in,
    terms,
    times,
    total,
)


class Scaled(Lowering):
    """For dense features and networks."""

    name: ClassVar[str] = "scaled"
    lanes = True

    def read(self, k: int) -> Stored:
        return Stored(k)

    def assign(self, k: int, value: Any) -> None:
        if _is_replacement(k, value):
            self._replace(k, *value.operands[:2])
        elif is_linear(value):
            self._combine(k, terms(self.stager, value))
        else:
            raise Unsuited
        self.stager.access.note_written(k)
        self.stager.rewrite_variables(lambda other: Outdated(None) if Stored(k) in stored_in(other) else other)

    def dot(self, left: Any, right: Any) -> Any:
        if not (is_linear(left) and is_linear(right)):
            raise Unsuited
        stager = self.stager
        pairs = [(times(stager, a, b), u, v) for a, u in terms(stager, left) for b, v in terms(stager, right)]
        return total(stager, [times(stager, factor, self._dot(u, v)) for factor, u, v in pairs])

    def reduce(self, kind: str, value: Any) -> Runtime:
        is_norm = kind == "sum" and isinstance(value, Expression) and value.function == "abs"
        if not (is_norm and isinstance(value.operands[0], Stored)):
            raise Unsuited
        return self._l1_norm(value.operands[0].k)

    def _combine(self, k: int, summands: list[tuple[Any, Any]]) -> None:
        if len(summands) == 1 and summands[0][0] == 1.0 and isinstance(summands[0][1], Stored):
            self._copy(k, summands[0][1].k)
            return
        own = [factor for factor, vector in summands if vector == Stored(k)]
        if own != [1.0]:
            self._scale(k, total(self.stager, own))
            self.stager.access.note_written(k)
        for factor, vector in (term for term in summands if term[1] != Stored(k)):
            if isinstance(vector, FeatureVector):
                self._add_features(k, factor, vector)
            else:
                self._add_vector(k, factor, vector.k)
            self.stager.access.note_written(k)

    def _dot(self, left: Any, right: Any) -> Runtime:
        left, right = (right, left) if isinstance(left, FeatureVector) else (left, right)
        if isinstance(right, Stored):
            return self._product(left.k, right.k)
        if isinstance(left, FeatureVector) or not self.stager.access.can_multiply(left.k, right):
            raise Unsuited
        return self._value(left.k, right)

    def _call(self, function: Any, *arguments: Any) -> Runtime:
        return self.stager.call(function, self.stager.store, *arguments)

    def _scale(self, k: int, rate: Any) -> None:
        self._call(self.store.scale, k, rate)

    def _add_features(self, k: int, amount: Any, x: FeatureVector) -> None:
        self.stager.access.add(self.store.add_features, k, amount, x)

    def _add_vector(self, k: int, amount: Any, other: int) -> None:
        self._call(self.store.add_vector, k, amount, other)

    def _copy(self, k: int, other: int) -> None:
        self._call(self.store.assign, k, other)

    def _replace(self, k: int, x: FeatureVector, level: Any) -> None:
        if self.stager.access.is_network_value(0):
            raise Unsuited
        self._call(self.store.replace, k, x.compiled(self.stager), level)

    def _value(self, k: int, x: FeatureVector) -> Runtime:
        return self.stager.access.value(self.store.value, k, x)

    def _product(self, k: int, other: int) -> Runtime:
        return self._call(self.store.product, k, other)

    def _l1_norm(self, k: int) -> Runtime:
        return self._call(self.store.l1_norm, k)


def _is_replacement(k: int, value: Any) -> bool:
    """where(x, a number, the vector itself)"""
    if not (isinstance(value, Expression) and value.function == "where"):
        return False
    x, level, rest = value.operands
    return isinstance(x, FeatureVector) and x.shares is None and not isinstance(level, AnyVector) and rest == Stored(k)


class ScaledOnSparse(Scaled):
    """For sparse features, when no line goes over a whole vector but to copy it."""

    def _add_vector(self, k: int, amount: Any, other: int) -> None:
        raise Unsuited

    def _product(self, k: int, other: int) -> Runtime:
        raise Unsuited

    def _l1_norm(self, k: int) -> Runtime:
        raise Unsuited


class Lazy(Scaled):
    """For sparse features, when traces take in features, and weights take in features and traces."""

    name = "lazy"
    store = LazyStore

    def __init__(self, stager: Any) -> None:
        super().__init__(stager)
        self._paired = UNPAIRED
        if named(stager.state, PerWeight) or not named(stager.state, Trace):
            raise Unsuited

    def allocate(self, state: Any, size: int, stack: tuple[int, ...], lanes: bool) -> Any:
        return lazy_store(size, len(named(state, Weights)), len(named(state, Trace)), self._paired, stack, lanes)

    def clearing(self, k: int, start: str) -> str:
        return f"store.scale({k}, 0.0)" if self.stager.is_weights(k) else f"store.settle({k}, 0.0)"

    def _require(self, weights: tuple[int, ...] = (), traces: tuple[int, ...] = ()) -> None:
        if not all(map(self.stager.is_weights, weights)) or any(map(self.stager.is_weights, traces)):
            raise Unsuited

    def _scale(self, k: int, rate: Any) -> None:
        self._call(LazyStore.scale if self.stager.is_weights(k) else LazyStore.decay, k, rate)

    def _add_features(self, k: int, amount: Any, x: FeatureVector) -> None:
        function = LazyStore.add_features if self.stager.is_weights(k) else LazyStore.accumulate
        self.stager.access.add(function, k, amount, _sparse(x))

    def _add_vector(self, k: int, amount: Any, other: int) -> None:
        self._require(weights=(k,), traces=(other,))
        super()._add_vector(k, amount, other)

    def _copy(self, k: int, other: int) -> None:
        self._require(weights=(k, other))
        super()._copy(k, other)

    def _replace(self, k: int, x: FeatureVector, level: Any) -> None:
        self._require(traces=(k,))
        super()._replace(k, _sparse(x), level)

    def _value(self, k: int, x: FeatureVector) -> Runtime:
        return self.stager.access.value(
            LazyStore.value if self.stager.is_weights(k) else LazyStore.overlap, k, _sparse(x)
        )

    def _product(self, k: int, other: int) -> Runtime:
        weights, trace = sorted((k, other))
        self._require(weights=(weights,), traces=(trace,))
        if self._paired not in (UNPAIRED, weights):
            raise Unsuited
        self._paired = weights
        return super()._product(trace, weights)

    def _l1_norm(self, k: int) -> Runtime:
        self._require(traces=(k,))
        return super()._l1_norm(k)


def _sparse(x: FeatureVector) -> FeatureVector:
    if x.taken == "as an array":
        raise Unsuited
    return x
