"""Vectors for per-weight arithmetic on sparse features, at O(live traces) a step.

Every vector is kept in one shared order, with the *awake* weights first, so that a pass over them is a plain loop.
A weight wakes when its feature is active, and goes back to *rest* when all its traces are negligible. At rest its
traces are zero, and all that can happen to its other entries is a decay, which one scale for each vector takes up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.intrinsics import select, window
from tdlambda.compiler.lanes import allocate
from tdlambda.compiler.ops import op, subroutine
from tdlambda.compiler.structs import Static, struct
from tdlambda.memory.stored import fill_from
from tdlambda.numerics.arrays import fill

SUBNORMAL_SOON = 1e-150  # the square of anything smaller is subnormal, and slow
_LONGEST_WAIT = 128  # steps between two searches for weights that can rest

# The rows of `order`: each feature's place, each place's feature, the places of the loaded features, and marks.
_PLACES, _OWNERS, _ACTIVE, _MARKS = range(4)
# Of the resting entries of a vector: their scale, and bounds on them before it. Of a trace: what is negligible.
_NOTES = np.dtype([(name, np.float64) for name in ("scale", "low", "high", "negligible")])
_COUNTS = np.dtype([(name, np.int64) for name in ("awake", "kept", "waited", "active")])


@struct
class LiveStore(NamedTuple):
    rows: np.ndarray
    notes: np.ndarray
    order: np.ndarray
    counts: np.ndarray
    n_lasting: Static  # the vectors before the traces
    n_vectors: Static

    def value(self, k: int, x: Any) -> float:
        entries, places, awake, total = self.rows[k], self.order[_PLACES], self.counts[0].awake, 0.0
        for j in range(len(x.row)):
            feature, value = x.entry(j)
            place = places[np.uintp(feature)]
            total += entries[place] * value * select(place < awake, 1.0, self.notes[k].scale)
        return total

    def add_features(self, k: int, amount: float, x: Any) -> None:
        """Load features into the scratch vector k, until `unload`."""
        counts, order = self.counts[0], self.order
        for j in range(len(x.row)):
            feature, value = x.entry(j)
            place = np.uintp(order[_PLACES, np.uintp(feature)])
            if np.intp(place) >= counts.awake:
                place = _wake(self, place)
            self.rows[k, place] += amount * value
            order[_ACTIVE, np.uintp(counts.active)] = place
            counts.active += order[_MARKS, place] == 0
            order[_MARKS, place] = 1

    def n_active(self) -> Any:
        return self.counts[0].active

    def active(self, j: int) -> Any:
        """The place of a loaded feature; each comes up once."""
        return self.order[_ACTIVE, j]

    def unload(self, loaded: Any) -> None:
        for j in range(self.n_active()):
            place = self.active(j)
            self.order[_MARKS, place] = 0
            for k in loaded:
                self.rows[k, place] = 0.0
        self.counts[0].active = 0

    def rest_above(self, k: int, factor: float, limit: float) -> bool:
        """Whether `factor` times each resting entry of vector k is at least `limit`."""
        note = self.notes[k]
        return (factor * note.scale * note.low >= limit) & (factor * note.scale * note.high >= limit)

    def of_resting(self, if_none: float) -> float:
        """What the resting weights give to a max or a min."""
        return 0.0 if self.counts[0].awake < self.order.shape[1] - 1 else if_none

    def decay_resting(self, k: int, rate: float) -> None:
        self.notes[k].scale *= rate
        if not 1e-100 < abs(self.notes[k].scale) < 1e100:
            _unscale(self, k)

    def wake_all(self) -> None:
        """For a pass that does more than that to resting weights."""
        for k in range(self.n_lasting):
            _unscale(self, k)
        self.counts[0].awake = self.counts[0].kept = self.order.shape[1] - 1

    def end_step(self) -> None:
        counts = self.counts[0]
        counts.waited += 1
        if counts.awake - counts.kept > counts.kept // 6 + 16 or counts.waited >= _LONGEST_WAIT:
            _put_to_rest(self)

    def clear(self, k: int) -> None:
        """Zero a trace. The next step then looks for weights that can rest."""
        fill(window(self.rows[k], 0, self.counts[0].awake), 0.0)
        self.counts[0].waited = _LONGEST_WAIT

    def reset(self, k: int, start: float) -> None:
        fill(self.rows[k], start)
        self.notes[k].scale, self.notes[k].low, self.notes[k].high = 1.0, start, start

    def part(self, b: int) -> Any:
        """Store b of a stack."""
        return LiveStore(self.rows[b], self.notes[b], self.order[b], self.counts[b], self.n_lasting, self.n_vectors)

    # From Python, with any stacking axis first, and one lane last.

    def read(self, k: int) -> np.ndarray:
        return self._entries(k) * self._scales(k)

    def write(self, k: int, values: Any) -> None:
        """Only before the first step."""
        entries = self.rows[..., k, : self._places.shape[-1]]
        entries[..., None] = values
        self.notes["low"][..., k], self.notes["high"][..., k] = entries.min(axis=-1), entries.max(axis=-1)
        if k >= self.n_lasting and entries.any():
            self.counts["awake"], self.counts["waited"] = entries.shape[-1], _LONGEST_WAIT

    def snapshot(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        saved = self._views(names)
        for k, name in enumerate(names):
            saved |= {f"vectors/{name}/entries": self._entries(k), f"vectors/{name}/scale": self._scales(k)}
        return saved

    def restore(self, names: Sequence[str], saved: Any) -> None:
        fill_from(saved, self._views(names))
        owners = self.order[..., _OWNERS, :-1] = np.argsort(self._places)
        for k, name in enumerate(names):
            entries = saved[f"vectors/{name}/entries"][..., 0]
            self.rows[..., k, : owners.shape[-1]] = np.take_along_axis(entries, owners, -1)

    def _views(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        views = {"live/places": self._places} | {f"live/{n}": self.counts[n] for n in ("awake", "kept", "waited")}
        for k, name in enumerate(names[: self.n_lasting]):
            views |= {f"live/{name}/{note}": self.notes[note][..., k, None] for note in ("scale", "low", "high")}
        return views

    @property
    def _places(self) -> np.ndarray:
        return self.order[..., _PLACES, :-1]

    def _entries(self, k: int) -> np.ndarray:
        return np.take_along_axis(self.rows[..., k, :], self._places, -1)[..., None]

    def _scales(self, k: int) -> np.ndarray:
        return np.where(self._places < self.counts["awake"], 1.0, self.notes["scale"][..., k, None])[..., None]


def live_store(size: int, lasting: int, negligible: Sequence[float], stack: tuple[int, ...]) -> LiveStore:
    """`negligible` has an entry for each trace, and then an infinity for each scratch vector."""
    n = lasting + len(negligible)
    notes, order = np.zeros((*stack, n), _NOTES), np.zeros((*stack, 4, size + 1), np.uint32)
    notes["scale"], notes["negligible"][..., lasting:] = 1, negligible
    order[..., _PLACES, :] = order[..., _OWNERS, :] = np.arange(size + 1)
    lines = -(-size // 8) | 1  # an odd number of cache lines, so that the rows do not compete for the same sets
    rows = allocate((*stack, n, 8 * lines))
    return LiveStore(rows, notes, order, np.zeros((*stack, 1), _COUNTS), Static(lasting), Static(n))


@op
def _exchange(order: np.ndarray, place: Any, other: Any) -> None:
    first, second = order[_OWNERS, place], order[_OWNERS, other]
    order[_OWNERS, place], order[_OWNERS, other] = second, first
    order[_PLACES, first], order[_PLACES, second] = other, place


@op
def _wake(m: LiveStore, place: Any) -> Any:
    """Trade places with the first resting weight. Returns the new place."""
    new = np.uintp(m.counts[0].awake)
    for k in range(m.n_lasting):
        entry = m.rows[k, place] * m.notes[k].scale
        m.rows[k, place] = m.rows[k, new]
        m.rows[k, new] = entry
    _exchange(m.order, place, new)
    m.counts[0].awake += 1
    return new


@subroutine
def _unscale(m: LiveStore, k: int) -> None:
    note, awake = m.notes[k], m.counts[0].awake
    resting, scale = window(m.rows[k], awake, m.order.shape[1] - 1 - awake), note.scale
    note.scale, note.low, note.high = 1.0, np.inf, -np.inf
    for i in range(len(resting)):
        resting[i] = select(abs(resting[i] * scale) < SUBNORMAL_SOON, 0.0, resting[i] * scale)
        note.low, note.high = min(note.low, resting[i]), max(note.high, resting[i])


@subroutine
def _put_to_rest(m: LiveStore) -> None:
    counts, rows = m.counts[0], m.rows
    needed, awake = m.order[_MARKS], counts.awake
    for k in range(m.n_lasting, m.n_vectors):
        trace = window(rows[k], 0, awake)
        if m.notes[k].negligible == np.inf:
            fill(trace, 0.0)
            continue
        floor = max(m.notes[k].negligible * _largest(trace), SUBNORMAL_SOON)
        for i in range(len(trace)):
            trace[i] = select(abs(trace[i]) < floor, 0.0, trace[i])
            needed[i] |= trace[i] != 0
    for i in range(awake - 1, -1, -1):
        place = np.uintp(i)
        if not needed[place]:
            awake -= 1
            last = np.uintp(awake)
            for k in range(m.n_lasting):
                note = m.notes[k]
                entry = rows[k, place] / note.scale
                rows[k, place] = rows[k, last]
                rows[k, last] = entry
                note.low, note.high = min(note.low, entry), max(note.high, entry)
            for k in range(m.n_lasting, m.n_vectors):
                rows[k, place] = rows[k, last]
                rows[k, last] = 0.0
            _exchange(m.order, place, last)
        needed[place] = 0
    counts.awake, counts.kept, counts.waited = awake, awake, 0


@op
def _largest(values: np.ndarray) -> float:
    """max |v|, found among the bits, which order as the numbers do and let the loop vectorise."""
    largest: Any = 0
    for i in range(len(values)):
        largest = max(largest, np.float64(abs(values[i])).view(np.int64))
    return np.int64(largest).view(np.float64)
