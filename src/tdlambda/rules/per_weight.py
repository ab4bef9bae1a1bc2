"""Rules with per-weight arithmetic. Lines are held back until a result is needed, and then run as one pass."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tdlambda.compiler.emitter import Runtime
from tdlambda.compiler.staged import Staged
from tdlambda.memory.declarations import PerWeight, Trace, Weights, named
from tdlambda.memory.live import LiveStore, live_store
from tdlambda.rules.lowering import Lowering
from tdlambda.rules.passes import Assignment, Line, Pass, Reduction, Source, can_be_cut, leaves_of
from tdlambda.rules.rest import AtRest, Effect, IsZero
from tdlambda.rules.vectors import (
    Expression,
    FeatureVector,
    Stored,
    is_linear,
    leaves,
    stored_in,
    terms,
    times,
    total,
    with_leaves,
)

NEGLIGIBLE = 1e-20  # rounding's 1e-12 still, after a division by the usual 1e-8
_EACH, _EACH_ACTIVE = "for i in range(extent):", "for j in range(extent.n_active()):\n    i = extent.active(j)"
_NEUTRAL = {"sum": 0.0, "max": -math.inf, "min": math.inf}


class _Fusing(Lowering):
    def __init__(self, stager: Any) -> None:
        super().__init__(stager)
        self._lines: list[Line] = []
        self._versions: dict[int, int] = {}
        self._feature_rows: list[int] = []  # scratch, and all zero between passes

    def read(self, k: int) -> Stored:
        return Stored(k, self._versions.get(k, 0))

    def assign(self, k: int, value: Any) -> None:
        self._versions[k] = self._versions.get(k, 0) + 1
        self._lines.append(Assignment(self.read(k), value))

    def dot(self, left: Any, right: Any) -> Any:
        stager, (vector, x) = self.stager, (right, left) if stored_in(right) else (left, right)
        if isinstance(vector, Stored) and vector == self.read(vector.k) and is_linear(x) and not stored_in(x):
            k, features = vector.k, [leaf for leaf in leaves(x) if isinstance(leaf, FeatureVector)]
            ready = k not in self._versions or stager.access.is_network_value(k)
            if ready and all(stager.access.can_multiply(k, leaf) for leaf in features):
                if k in self._versions:
                    self.flush()
                values = [
                    times(stager, a, stager.access.value(self.store.value, k, leaf)) for a, leaf in terms(stager, x)
                ]
                return total(stager, values)
        return self.reduce("sum", Expression("multiply", (left, right)))

    def reduce(self, kind: str, value: Any) -> Runtime:
        self._lines.append(Reduction(kind, result := self.stager.new_name(), value))
        return result

    def is_held_back(self, value: Runtime) -> bool:
        return any(isinstance(line, Reduction) and line.result == value for line in self._lines)

    def flush(self) -> None:
        if not self._lines:
            return
        self.stager.rewrite_variables(self._as_after_the_pass)
        lines, written = self._lines, self._versions
        self._lines, self._versions = [], {}
        self._emit(lines)
        for k in written:
            self.stager.access.note_written(k)

    def _as_after_the_pass(self, value: Staged) -> Staged:
        """A vector computed from values that the pass overwrites is kept in scratch; any other is computed again."""
        if all(stored == self.read(stored.k) for stored in stored_in(value)):
            return with_leaves(value, lambda leaf: Stored(leaf.k) if isinstance(leaf, Stored) else leaf)
        self.assign(k := self.stager.new_scratch(), value)
        return Expression("multiply", (1.0, Stored(k)), getattr(value, "made_at", 0))

    def _emit(self, lines: Sequence[Line]) -> None:
        raise NotImplementedError

    def _load(self, features: Sequence[FeatureVector]) -> list[int]:
        """Put each feature vector in a scratch vector."""
        while len(self._feature_rows) < len(features):
            self._feature_rows.append(self.stager.new_scratch())
        for k, x in zip(self._feature_rows, features, strict=False):
            self.stager.access.add(self.store.add_features, k, 1.0, x)
        return self._feature_rows[: len(features)]

    def _row(self, k: int) -> Runtime:
        return self.stager.item(self.stager.attribute(self.stager.store, "rows"), k)

    def _run(
        self, one: Pass, loop: Callable[..., Any], extent: Any, features: list[Runtime], starts: list[Any]
    ) -> None:
        stager = self.stager
        results = stager.call(loop, extent, *map(self._row, one.vectors), *features, *one.numbers, *starts)
        for place, reduction in enumerate(one.reductions):
            stager.fulfil(reduction.result, stager.item(results, place))


def _pass_of(lines: Sequence[Line]) -> Pass:
    return Pass(lines, leaves_of(lines, FeatureVector), leaves_of(lines, Runtime))


class Full(_Fusing):
    """For dense features and networks: each pass goes over every weight."""

    name = "full"

    def _emit(self, lines: Sequence[Line]) -> None:
        stager, one = self.stager, _pass_of(lines)
        loaded = [x for x in one.features if x.shares is not None or not stager.features_fill_the_weights]
        rows = dict(zip(loaded, map(self._row, self._load(loaded)), strict=True))
        features = [rows.get(x) or stager.attribute(x.compiled(stager), "row") for x in one.features]
        loop = one.compile(_EACH, {k for k in one.vectors if not stager.is_weights(k)}, set(loaded))
        self._run(one, loop, stager.call(len, self._row(0)), features, [_NEUTRAL[r.kind] for r in one.reductions])


class Live(_Fusing):
    """For sparse features: a pass goes over the active weights, or the awake ones, or else wakes them all."""

    name = "live"
    store = LiveStore

    def __init__(self, stager: Any) -> None:
        super().__init__(stager)
        self._lasting = len(named(stager.state, Weights, PerWeight))
        self._negligible = NEGLIGIBLE

    def allocate(self, state: Any, size: int, stack: tuple[int, ...], lanes: bool) -> Any:
        asked = [state[name].negligible for name in named(state, Trace)]
        floors = [self._negligible if floor is None else floor for floor in asked]
        scratch = self.stager.n_vectors - self._lasting - len(floors)
        return live_store(size, self._lasting, floors + [math.inf] * scratch, stack)

    def clearing(self, k: int, start: str) -> str:
        return super().clearing(k, start) if k < self._lasting else f"store.clear({k})"

    def end_step(self) -> None:
        self.stager.call(LiveStore.end_step, self.stager.store)

    def _emit(self, lines: Sequence[Line]) -> None:
        cuts = (n for n in range(len(lines), 0, -1) if can_be_cut(lines[:n], lines[n:]) and _is_local(lines[:n]))
        cut = next(cuts, 0)
        if cut:
            self._over_active(_pass_of(lines[:cut]))
        if lines[cut:]:
            self._over_awake(_pass_of(lines[cut:]))
        rest = AtRest(lines, self._zero_at_rest)
        self._negligible = 0.0 if rest.magnifies_traces else self._negligible

    @property
    def _zero_at_rest(self) -> set[int]:
        return set(range(self._lasting, self.stager.n_vectors))

    def _over_active(self, one: Pass) -> None:
        stager, loaded = self.stager, self._load(one.features)
        self._run(
            one,
            one.compile(_EACH_ACTIVE, set(), set()),
            stager.store,
            [*map(self._row, loaded)],
            [0.0] * len(one.reductions),
        )
        self._unload(loaded)

    def _over_awake(self, one: Pass) -> None:
        stager, loaded = self.stager, self._load(one.features)
        effect = AtRest(one.lines, self._zero_at_rest).effect
        if effect is None:
            stager.call(LiveStore.wake_all, stager.store)
        elif effect.conditions or effect.decays:
            stager.call(_tending(effect, one.numbers), stager.store, *one.numbers)
        awake = stager.attribute(stager.item(stager.attribute(stager.store, "counts"), 0), "awake")
        starts = [
            0.0 if r.kind == "sum" else stager.call(LiveStore.of_resting, stager.store, _NEUTRAL[r.kind])
            for r in one.reductions
        ]
        flushed = {k for k in one.vectors if k < self._lasting and effect and k in effect.decays}
        self._run(one, one.compile(_EACH, flushed, set()), awake, [*map(self._row, loaded)], starts)
        self._unload(loaded)

    def _unload(self, loaded: list[int]) -> None:
        if loaded:
            self.stager.call(LiveStore.unload, self.stager.store, tuple(loaded))


def _is_local(lines: Sequence[Line]) -> bool:
    """Whether the lines do nothing where no feature is active."""
    only_sums = all(isinstance(line, Assignment) or line.kind == "sum" for line in lines)
    return only_sums and AtRest(lines, set()).effect == Effect({}, ())


def _tending(effect: Effect, numbers: Sequence[Runtime]) -> Callable[..., None]:
    """A function of the store and `numbers` that does a pass's work on the resting weights, or else wakes them."""
    source = Source({number: f"a{j}" for j, number in enumerate(numbers)})
    tests = [
        f"({source.of(c.number)} == 0)"
        if isinstance(c, IsZero)
        else f"store.rest_above({c.k}, {source.of(c.factor)}, {source.of(c.limit)})"
        for c in effect.conditions
    ]
    decays = [f"store.decay_resting({k}, {source.of(rate)})" for k, rate in effect.decays.items()]
    source.lines += [f"if not ({' & '.join(tests)}):", "    store.wake_all()"] * bool(tests) + decays
    return source.function(["store", *(f"a{j}" for j in range(len(numbers)))])
