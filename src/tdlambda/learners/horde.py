"""Many predictions over one stream of features."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.lanes import WIDTH, allocate
from tdlambda.core import checks, status
from tdlambda.core.pacing import Pace
from tdlambda.engine import horde_loop
from tdlambda.engine.assembly import Engine
from tdlambda.engine.horde_loop import INPUTS, Rows
from tdlambda.engine.settings import Settings, fitted_weights, matched
from tdlambda.engine.translating import runs_in_lanes
from tdlambda.learners.learner import Learner, exclusive
from tdlambda.learners.rows import Observations, column
from tdlambda.memory.declarations import RecentSteps, named

_ONE, _ONGOING = np.ones((1, 1)), np.zeros((1, 2))
_ROWS_AT_ONCE = 64


class Horde(Learner):
    """Predictions that share their features, each with its own signal, γ, λ and ρ.

    `gamma` and `lam` are numbers, or have an entry for each prediction; `n` is needed if both are numbers.
    `lam` is by default the algorithm's. Each prediction learns what a `Predictor` of its own would.

        horde = td.Horde(td.TrueOnlineTD(), td.Vector(3), gamma=[0.0, 0.9, 0.99])
        horde.update([1, 0, 0], [0.5, 0.5, 0.5], [0, 1, 0])
    """

    stored_as = "Horde"

    def __init__(
        self,
        algorithm: Algorithm,
        features: Any,
        *,
        gamma: Any,
        lam: Any = None,
        n: int | None = None,
        weights: Any = None,
    ) -> None:
        features, looks_back = matched(algorithm, features), named(algorithm.declared, RecentSteps)
        if algorithm.family.acts or looks_back or algorithm.streaming or not features.linear:
            raise ValueError(
                "a Horde needs linear features and a prediction method with a trace, such as td.TrueOnlineTD"
            )
        if (lam is None and np.ndim(lam := getattr(algorithm, "lam", 1.0))) or callable(lam):
            raise ValueError("in a Horde, give each prediction's λ as Horde(lam=...), and a varying one as lam_next")
        rates = [np.atleast_1d(checks.signal(name, value)) for name, value in (("gamma", gamma), ("lam", lam))]
        self.n = checks.count("the number of predictions", max(map(len, rates)) if n is None else n, high=10**7)
        if any(np.ndim(rate) and len(rate) != self.n for rate in (gamma, lam)):
            raise ValueError(
                f"gamma and lam must be numbers or have {self.n} entries, got {len(rates[0])} and {len(rates[1])}"
            )
        self._gamma, self._lam = (np.broadcast_to(rate, (1, self.n)).astype(float) for rate in rates)
        slowest = np.argmax(self._gamma[0] * self._lam[0])
        algorithm.chosen_optimizer.check_decay(self._gamma[0, slowest], self._lam[0, slowest])
        self._algorithm = algorithm
        settings = Settings(
            algorithm.replace(lam=self._lam.max()) if hasattr(algorithm, "lam") else algorithm, features, 0.0
        )

        # Predictions that decay alike share a block, because its traces are settled together.
        self._lanes = self.n > 2 and runs_in_lanes(settings)
        width = WIDTH if self._lanes else 1
        blocks = -(-self.n // width)
        ranked = np.argsort(self._gamma[0] * self._lam[0], kind="stable")
        self._order = np.pad(ranked, (0, blocks * width - self.n), "edge").reshape(blocks, width)
        self._places, self._by_lane = np.argsort(ranked), allocate((horde_loop.LANE_ROWS, width))
        self._room: tuple[tuple[int, ...], tuple[np.ndarray, ...]] = (), ()

        step_sizes = None
        if algorithm.alpha is None and hasattr(algorithm, "lam"):  # the default α depends on λ
            lams, which = np.unique(self._lam[0], return_inverse=True)
            sizes = np.array([algorithm.replace(lam=lam).step_sizes(features.squared_norm or 1.0) for lam in lams])
            step_sizes = sizes[which[self._order]]
        super().__init__(Engine(settings, blocks=blocks, lanes=self._lanes, step_sizes=step_sizes))
        if weights is not None:
            self._engine.start_each_from(
                fitted_weights(weights, (self.n, features.size))[self._order].transpose(0, 2, 1)
            )

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        return super()._constructor_keywords | {"algorithm": self._algorithm, "lam": self._lam[0]}

    @property
    def gamma(self) -> Any:
        return self._gamma[0]

    def end_episode(self) -> None:
        if not self._engine.state.clock["first"][0]:
            raise TypeError("end a Horde's episode with terminated=True or truncated=True")

    def _arranged(self, vector: np.ndarray) -> np.ndarray:
        return vector.transpose(0, 2, 1).reshape(self._order.size, -1)[self._places]

    def _arranged_number(self, number: np.ndarray) -> Any:
        return number.reshape(-1)[self._places]

    @exclusive
    def predict(self, obs: Any) -> np.ndarray:
        """Every prediction for `obs`."""
        row, state, out = self.features.as_row(obs), self._engine.state, np.empty(self.n)
        if not self._values(state.rule.store, state.features, self._by_lane, self._order, row, out):
            self._refuse(status.DIVERGED, {"obs": row}, {})
        return out

    @exclusive
    def to_torch(self) -> Any:
        """An independent `torch.nn.Module` from raw observations to every prediction."""
        from tdlambda.export import to_torch

        return to_torch(self._engine, self._vector)

    def update(
        self,
        obs: Any,
        signals: Any,
        next_obs: Any,
        terminated: bool = False,
        truncated: bool = False,
        rho: Any = None,
        interest: Any = None,
        gamma_next: Any = None,
        lam_next: Any = None,
    ) -> np.ndarray:
        """Learn from one transition, and return each δ. The numbers are shared, or have an entry a prediction."""
        row = self.features.as_row(obs)[None]
        next_row = row if terminated else self.features.as_row(next_obs, "next_obs")[None]
        inputs = self._inputs((), signals, gamma_next, lam_next, rho, interest)
        return self._learn(row, next_row, _ends((), terminated, truncated), inputs, np.empty((1, self.n)), None)

    def update_many(
        self,
        obs: Any,
        signals: Any,
        next_obs: Any,
        terminated: Any = False,
        truncated: Any = False,
        rho: Any = None,
        interest: Any = None,
        gamma_next: Any = None,
        lam_next: Any = None,
    ) -> np.ndarray:
        """`update` for each row in turn; returns the predictions made before each update, [rows, predictions].

        Per-step arrays are [rows, predictions], or [rows, 1] if the predictions share them.
        """
        n = checks.length("obs", obs)
        observations, out = Observations(self.features, obs, next_obs, n, "obs"), np.empty((n, self.n))
        ends, inputs = (
            _ends((n,), terminated, truncated),
            self._inputs((n,), signals, gamma_next, lam_next, rho, interest),
        )
        for part, first, second in observations.slices(ends[:, 0], _ROWS_AT_ONCE, Pace(1)):
            self._learn(
                first, second, ends[part], tuple(a[part] if len(a) > 1 else a for a in inputs), out[part], part.start
            )
        return out

    def _inputs(self, rows: tuple[int, ...], *given: Any) -> tuple[np.ndarray, ...]:
        inputs = [None, self._gamma, self._lam, _ONE, _ONE]
        for k, value in enumerate(given):
            if value is not None or k == horde_loop.SIGNAL:
                array = np.asarray(column(INPUTS[k], value, (), (*rows, self.n), (*rows, 1)), np.float64, order="C")
                inputs[k] = array if array.ndim == 2 else array.reshape(1, -1)
        return tuple(inputs)  # type: ignore[arg-type]

    @exclusive
    def _learn(self, obs: Any, next_obs: Any, ends: Any, inputs: Any, out: Any, first_row: int | None) -> np.ndarray:
        """Returns each δ of the last row."""
        encoded, next_encoded, lengths = self._room_for(obs.shape[1], next_obs.shape[1])
        rows = Rows(obs, next_obs, ends, inputs, encoded, next_encoded, lengths, out, np.empty(self.n))
        done, outcome = self._update(self._engine.pinned, self._by_lane, self._order, rows)
        if outcome:
            self._refuse_row(outcome, rows, done, "" if first_row is None else f"row {first_row + done}: ")
        return rows.deltas

    def _room_for(self, *widths: int) -> tuple[np.ndarray, ...]:
        """Where the features of observations of these widths go, and their lengths."""
        if self._room[0] != widths:
            rows = self._engine.state.features.rows
            encoded = (allocate((_ROWS_AT_ONCE, rows.shape[1] or n)).view(rows.dtype) for n in widths)
            self._room = widths, (*encoded, np.zeros((_ROWS_AT_ONCE, 2), np.int64))
        return self._room[1]

    def _refuse_row(self, outcome: int, rows: Rows, t: int, where: str) -> NoReturn:
        given = {name: values[min(t, len(values) - 1)] for name, values in zip(INPUTS, rows.inputs, strict=True)}
        if outcome == status.BAD_REWARD:
            worst = np.argmax(abs(given["signals"]))
            raise ValueError(f"{where}signals[{worst}] = {given['signals'][worst]} must be finite")
        observations = {"obs": rows.obs[t]} | ({} if rows.ends[t, 0] else {"next_obs": rows.next_obs[t]})
        self._refuse(outcome, observations, {k: np.array2string(v, threshold=20) for k, v in given.items()}, where)

    @functools.cached_property
    def _update(self) -> Callable[..., tuple[int, int]]:
        state, pieces = self._engine.state, (self._engine.operations, self._lanes)
        obs, encoded = np.zeros((1, 1), self.features.obs_dtype), state.features.rows
        example = Rows(
            obs, obs, _ONGOING, (_ONE,) * len(INPUTS), encoded, encoded, np.zeros((1, 2), np.int64), _ONE, _ONE[0]
        )
        return specialise(horde_loop.horde_loop, pieces, self._engine.pinned, self._by_lane, self._order, example)

    @functools.cached_property
    def _values(self) -> Callable[..., bool]:
        state, row = self._engine.state, np.zeros(1, self.features.obs_dtype)
        example = state.rule.store, state.features, self._by_lane, self._order, row, np.zeros(1)
        return specialise(horde_loop.horde_values, (self._engine.operations.encoding, self._lanes), *example)


def _ends(rows: tuple[int, ...], terminated: Any, truncated: Any) -> np.ndarray:
    """The two flags of each row."""
    if not rows and terminated is False and truncated is False:
        return _ONGOING
    ends = np.empty((*(rows or (1,)), 2))
    ends[:, 0], ends[:, 1] = column("terminated", terminated, (), rows), column("truncated", truncated, (), rows)
    return ends
