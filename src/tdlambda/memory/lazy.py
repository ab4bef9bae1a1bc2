"""Weights and traces for sparse features, at O(active features) a step whatever λ and the number of weights.

Trace k is s_k ẑ_k, and weight vector j is s_j (ŵ_j + Σ_k c_jk ẑ_k). Decay changes only s; adding a trace to
the weights changes only c; adding features to a trace changes ẑ and takes the effect back out of ŵ. That
subtraction loses digits as s falls, so a trace is *settled* whenever s has fallen by 10^5: c and s are folded
into its live features, and those whose trace is below rounding leave the list.

For one *paired* weight vector v, the products ẑ_k·v̂ and ẑ_k·ẑ_l are kept up to date too, so z·v is O(1).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.hints import entry_in_line
from tdlambda.compiler.intrinsics import local_zeros
from tdlambda.compiler.lanes import allocate, floats, indicator, within
from tdlambda.compiler.ops import op
from tdlambda.compiler.structs import Static, struct
from tdlambda.memory.stored import fill_from

_SETTLE_AFTER = 1e-5
_ROUNDING = 1e-14
UNPAIRED = -1

# The ledger has a page for each vector, with its s. A trace's page goes on with the largest s and the largest mark
# since it was settled, ẑ·v̂, and an entry for each vector: c for weights, and ẑ·ẑ_l for a trace.
_SCALE, _TOP, _PEAK, _INNER, _WITH = range(5)


@struct
class LazyStore(NamedTuple):
    cells: np.ndarray  # for each feature its ŵ and then its ẑ, side by side in one cache line
    ledger: np.ndarray
    live: np.ndarray  # for each trace: the length of its list, then the features listed
    listed: np.ndarray
    n_weights: Static
    n_vectors: Static
    paired: Static

    def value(self, j: int, x: Any) -> Any:
        n, page = self.n_vectors, _WITH + self.n_vectors
        sums = local_zeros(self.ledger, self.n_vectors)
        for i in range(len(x.row)):
            feature, value = entry_in_line(x, i)
            first = feature * n
            sums[0] += self.cells[np.uintp(first + j)] * value
            for k in range(self.n_weights, n):
                sums[k] += self.cells[np.uintp(first + k)] * value
        for k in range(self.n_weights, n):
            sums[0] += self.ledger[k * page + _WITH + j] * sums[k]
        return self.ledger[j * page + _SCALE] * sums[0]

    def overlap(self, k: int, x: Any) -> Any:
        """Trace k · x."""
        total = 0.0
        for i in range(len(x.row)):
            feature, value = x.entry(i)
            total += self.cells[np.uintp(feature * self.n_vectors + k)] * value
        return self.ledger[k * (_WITH + self.n_vectors) + _SCALE] * total

    def product(self, k: int, j: int) -> Any:
        """Trace k · the paired weights j."""
        ledger, page = self.ledger, _WITH + self.n_vectors
        total = ledger[k * page + _INNER]
        for other in range(self.n_weights, self.n_vectors):
            total += ledger[other * page + _WITH + j] * ledger[k * page + _WITH + other]
        return ledger[k * page + _SCALE] * ledger[j * page + _SCALE] * total

    def l1_norm(self, k: int) -> Any:
        """Of a trace, at O(live features)."""
        live, total = self.live[k - self.n_weights], 0.0
        for place in range(1, live[0] + 1):
            total += abs(self.cells[np.uintp(live[place] * self.n_vectors + k)])
        return total * abs(self.ledger[k * (_WITH + self.n_vectors) + _SCALE])

    def add_vector(self, j: int, amount: Any, k: int) -> None:
        """Trace k, to the weights j."""
        ledger, page = self.ledger, _WITH + self.n_vectors
        ledger[k * page + _WITH + j] += amount * (ledger[k * page + _SCALE] / ledger[j * page + _SCALE])

    def add_features(self, j: int, amount: Any, x: Any) -> None:
        """To weights."""
        n, page = self.n_vectors, _WITH + self.n_vectors
        step, sums = amount / self.ledger[j * page + _SCALE], local_zeros(self.ledger, self.n_vectors)
        for i in range(len(x.row)):
            feature, value = x.entry(i)
            first = feature * n
            self.cells[np.uintp(first + j)] += step * value
            for k in range(self.n_weights, n):
                sums[k] += self.cells[np.uintp(first + k)] * value
        if j == self.paired:
            for k in range(self.n_weights, n):
                self.ledger[k * page + _INNER] += step * sums[k]

    def accumulate(self, k: int, amount: Any, x: Any) -> None:
        _mark(self, k, x, amount, True)

    def replace(self, k: int, x: Any, level: Any) -> None:
        """Set a trace's entries of the active features to `level`."""
        _mark(self, k, x, level, False)

    def decay(self, k: int, rate: Any) -> None:
        """Scale a trace."""
        ledger, own = self.ledger, k * (_WITH + self.n_vectors)
        scale = ledger[own + _SCALE] * rate
        top = max(ledger[own + _TOP], abs(scale))  # ρ can make a trace grow before it falls
        if within(_SETTLE_AFTER * top, abs(scale)) and within(scale, 1e50):
            ledger[own + _SCALE], ledger[own + _TOP] = scale, top
        else:
            self.settle(k, scale)

    def scale(self, j: int, rate: Any) -> None:
        """Scale weights."""
        ledger, page = self.ledger, _WITH + self.n_vectors
        scale = ledger[j * page + _SCALE] * rate
        if not (within(1e-100, abs(scale)) and within(scale, 1e100)):  # O(weights), but rare: nothing is subtracted
            for i in range(j, len(self.cells), self.n_vectors):
                self.cells[i] *= scale
            for k in range(self.n_weights, self.n_vectors):
                ledger[k * page + _WITH + j] *= scale
                if j == self.paired:
                    ledger[k * page + _INNER] *= scale
            scale = 1.0
        ledger[j * page + _SCALE] = scale

    def assign(self, j: int, other: int) -> None:
        """Weights to weights, at O(weights)."""
        ledger, page = self.ledger, _WITH + self.n_vectors
        for first in range(0, len(self.cells), self.n_vectors):
            self.cells[np.uintp(first + j)] = self.cells[np.uintp(first + other)]
        ledger[j * page + _SCALE] = ledger[other * page + _SCALE]
        for k in range(self.n_weights, self.n_vectors):
            ledger[k * page + _WITH + j] = ledger[k * page + _WITH + other]
            self.settle(k, ledger[k * page + _SCALE])  # recounts ẑ·v̂

    def settle(self, k: int, scale: Any) -> None:
        """Pay what trace k owes to the weights, and make `scale` part of ẑ."""
        cells, ledger, n, page = self.cells, self.ledger, self.n_vectors, _WITH + self.n_vectors
        own, paired, count = k * page, self.paired != UNPAIRED, 0
        live, listed = self.live[k - self.n_weights], self.listed[k - self.n_weights]
        owed, products = local_zeros(ledger, self.n_weights), local_zeros(ledger, self.n_vectors)
        for j in range(self.n_weights):
            owed[j], ledger[own + _WITH + j] = ledger[own + _WITH + j], 0.0
        peak = ledger[own + _PEAK] * abs(scale)
        floor = _ROUNDING * peak  # relative, because interest or ρ can make a whole trace tiny
        for place in range(1, live[0] + 1):
            feature = live[place]
            first = feature * n
            old = cells[np.uintp(first + k)]
            new = old * scale
            stays = not within(new, floor)
            new *= 1 - indicator(abs(new), floor)
            for j in range(self.n_weights):
                cells[np.uintp(first + j)] += owed[j] * old
            cells[np.uintp(first + k)] = new
            if paired:
                for other in range(n):
                    products[other] += new * cells[np.uintp(first + other)]
            live[np.uintp(count + 1)], listed[feature] = feature, stays
            count += stays
        live[0] = count
        ledger[own + _SCALE], ledger[own + _TOP], ledger[own + _PEAK] = 1.0, 1.0, peak
        if paired:
            for other in range(self.n_weights, n):
                ledger[other * page + _INNER] += owed[self.paired] * ledger[own + _WITH + other]
                ledger[own + _WITH + other] = ledger[other * page + _WITH + k] = products[other]
            ledger[own + _INNER] = products[self.paired]

    def part(self, b: int) -> Any:
        """Store b of a stack."""
        cells, ledger, live, listed = self.cells[b], self.ledger[b], self.live[b], self.listed[b]
        return LazyStore(cells, ledger, live, listed, self.n_weights, self.n_vectors, self.paired)

    # From Python, with any stacking axis first and the lanes last. Reading settles nothing.

    def read(self, k: int) -> np.ndarray:
        traces = range(self.n_weights, self.n_vectors) if k < self.n_weights else ()
        owed = (self._entry(trace, _WITH + k) * self._column(trace) for trace in traces)
        return self._entry(k, _SCALE) * (self._column(k) + sum(owed))

    def write(self, k: int, values: Any) -> None:
        """Only before the first step, and the vectors in their order."""
        column = self._column(k)
        column[...] = values
        if k < self.n_weights:
            return
        listed = self.listed[..., k - self.n_weights, :] = column.any(axis=-1)
        self.live[..., k - self.n_weights, 0] = listed.sum(axis=-1)
        self.live[..., k - self.n_weights, 1:-1] = np.argsort(~listed, kind="stable")
        self._entry(k, _PEAK)[...] = abs(column).max(axis=-2, keepdims=True)
        if self.paired != UNPAIRED:
            self._entry(k, _INNER)[...] = (column * self._column(self.paired)).sum(axis=-2, keepdims=True)
            for other in range(self.n_weights, k + 1):
                product = (column * self._column(other)).sum(axis=-2, keepdims=True)
                self._entry(k, _WITH + other)[...] = self._entry(other, _WITH + k)[...] = product

    def snapshot(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        saved = self._views(names)
        for name, live in zip(names[self.n_weights :], np.moveaxis(self.live, -2, 0), strict=True):
            in_list = np.arange(live.shape[-1] - 2) < live[..., :1]
            saved[f"lazy/{name}/live"] = np.where(in_list, live[..., 1:-1].astype(np.int32), -1)
        return saved

    def restore(self, names: Sequence[str], saved: Any) -> None:
        fill_from(saved, self._views(names))
        for trace, name in enumerate(names[self.n_weights :]):
            live = saved[f"lazy/{name}/live"]
            self.live[..., trace, 0], self.live[..., trace, 1:-1] = (live >= 0).sum(axis=-1), live.clip(0)
            self.listed[..., trace, :][(*np.nonzero(live >= 0)[:-1], live[live >= 0])] = True

    def _views(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        views: dict[str, np.ndarray] = {}
        for k, name in enumerate(names):
            views |= {f"vectors/{name}/entries": self._column(k), f"vectors/{name}/scale": self._entry(k, _SCALE)}
        for k, name in list(enumerate(names))[self.n_weights :]:
            views |= {f"lazy/{name}/top": self._entry(k, _TOP), f"lazy/{name}/peak": self._entry(k, _PEAK)}
            views |= {f"vectors/{names[j]}/owes/{name}": self._entry(k, _WITH + j) for j in range(self.n_weights)}
            if self.paired != UNPAIRED:
                places = {self.paired: _INNER} | {j: _WITH + j for j in range(self.n_weights, self.n_vectors)}
                views |= {f"lazy/{name}/times/{names[j]}": self._entry(k, place) for j, place in places.items()}
        return views

    def _column(self, k: int) -> np.ndarray:
        return floats(self.cells)[..., k :: self.n_vectors, :]

    def _entry(self, k: int, place: int) -> np.ndarray:
        return floats(self.ledger)[..., k * (_WITH + self.n_vectors) + place, None, :]


def lazy_store(size: int, weights: int, traces: int, paired: int, stack: tuple[int, ...], lanes: bool) -> LazyStore:
    n = weights + traces
    ledger = allocate((*stack, n * (_WITH + n)), lanes)
    for place in (_SCALE, _TOP):
        floats(ledger)[..., place :: _WITH + n, :] = 1
    live, listed = np.zeros((*stack, traces, size + 2), np.uint32), np.zeros((*stack, traces, size), np.bool_)
    cells = allocate((*stack, size * n), lanes)
    return LazyStore(cells, ledger, live, listed, Static(weights), Static(n), Static(paired))


@op
def _mark(m: LazyStore, k: int, x: Any, amount: Any, adding: bool) -> None:
    """Add `amount` times x to trace k, or set it to `amount` at each active feature. The weights stay as they are."""
    cells, ledger, n, page = m.cells, m.ledger, m.n_vectors, _WITH + m.n_vectors
    own, paired = k * page, m.paired != UNPAIRED
    live, listed = m.live[k - m.n_weights], m.listed[k - m.n_weights]
    step = amount / ledger[own + _SCALE]
    ledger[own + _PEAK] = max(ledger[own + _PEAK], abs(step))
    owed, products = local_zeros(ledger, m.n_weights), local_zeros(ledger, m.n_vectors)
    for j in range(m.n_weights):
        owed[j] = ledger[own + _WITH + j]
    count, squares = np.intp(live[0]), products[0]
    for i in range(len(x.row)):
        feature, value = x.entry(i)
        if value == 0:  # a real-valued feature that is not active
            continue
        first = feature * n
        live[np.uintp(count + 1)] = feature
        count += not listed[np.uintp(feature)]
        listed[np.uintp(feature)] = True
        old = cells[np.uintp(first + k)]
        change = step * value if adding else step - old
        for j in range(m.n_weights):
            cells[np.uintp(first + j)] -= owed[j] * change
        if paired:
            squares += change * (old + change)
            for other in range(n):
                products[other] += change * cells[np.uintp(first + other)]
        cells[np.uintp(first + k)] = old + change if adding else step
    live[0] = count
    if paired:
        ledger[own + _INNER] += products[m.paired]
        for other in range(m.n_weights, n):
            ledger[other * page + _INNER] -= owed[m.paired] * products[other]
            ledger[own + _WITH + other] += products[other]
            ledger[other * page + _WITH + k] = ledger[own + _WITH + other]
        ledger[own + _WITH + k] += squares
