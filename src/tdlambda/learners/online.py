"""Feeding a learner from the user's own loop: one transition at a time, or arrays of them."""

import contextlib
import functools
import struct
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tdlambda.compiler.kernels import specialise
from tdlambda.compiler.pinned import Pinned
from tdlambda.core import checks, status
from tdlambda.core.pacing import Pace
from tdlambda.engine import row_loop
from tdlambda.engine.assembly import Engine
from tdlambda.engine.row_loop import ACTION, COLUMNS
from tdlambda.engine.settings import Settings, matched
from tdlambda.engine.signals import tabulated
from tdlambda.learners.learner import Learner, exclusive
from tdlambda.learners.rows import Observations, column, numbers
from tdlambda.memory.stored import fill_from
from tdlambda.networks.base import Network
from tdlambda.spaces.observations import layout_of

_GIVEN = {
    "interest": row_loop.HAS_INTEREST,
    "gamma_next": row_loop.HAS_GAMMA,
    "lam_next": row_loop.HAS_LAM,
    "behaviour_prob": row_loop.HAS_BEHAVIOUR,
    "next_mask": row_loop.HAS_MASKS,
}
_CELLS_AT_ONCE = 81_920  # so that the table stays in the cache


def packer(table: np.ndarray) -> Callable[..., None]:
    """The quickest way to write a transition with one action and one λ' into a table of one row."""
    return functools.partial(struct.Struct(f"{ACTION + 2}d").pack_into, table.data, 0)


class OnlineLearner(Learner):
    """The base of `Predictor` and `Agent`."""

    def __init__(self, given: Settings, weights: Any, seed: Any, observation_space: Any) -> None:
        features, actions = matched(given.algorithm, given.features), len(given.actions)
        functions = {name: value for name, value in given.algorithm.settings().items() if callable(value)}
        tables = {name: tabulated(function, features, actions) for name, function in functions.items()}
        settings = given._replace(
            algorithm=given.algorithm.replace(**tables) if tables else given.algorithm,
            features=features,
            gamma=checks.signal("gamma", tabulated(given.gamma, features, actions)),
            interest=checks.signal("interest", tabulated(given.interest, features, actions), np.inf),
            initial_value=None if given.initial_value is None else checks.number("initial_value", given.initial_value),
        )
        seed, run = seed if isinstance(seed, (tuple, list)) else (seed, 0)
        super().__init__(Engine(settings, (checks.count("seed", seed, 0), run)))
        self._start_weights(weights)
        self._table, self._value = np.zeros((1, ACTION + settings.action_width + 1)), np.zeros(1)
        self._pack, self._one_value = packer(self._table), self._value[None]
        self._layout = None if observation_space is None else layout_of(observation_space)
        self._as_row = features.as_row if self._layout is None else self._as_laid_out
        self._buffer: Any = None  # the last array that was given as both ends of a transition, and what it held

    def _start_weights(self, weights: Any) -> None:
        features, engine = self.features, self._engine
        if weights is not None:
            if self.initial_value is not None:
                raise ValueError("give the first weights or initial_value, not both")
            if isinstance(features, Network) and features.has_hidden_units and np.size(weights) == 1:
                raise ValueError(
                    "a network whose weights are all alike cannot learn; to start its values at a number, "
                    "give initial_value="
                )
            engine.start_from(weights)
        elif self.initial_value is not None and isinstance(features, Network):
            engine.start_from(features.silenced(engine.vector("w").ravel(), self._settings.outputs))

    @property
    def initial_value(self) -> float | None:
        """Where every value started. The weights hold the distance from it."""
        return self._settings.initial_value

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        return super()._constructor_keywords | {"initial_value": self.initial_value, "observation_space": self._layout}

    @contextlib.contextmanager
    def _random_numbers_kept(self) -> Iterator[None]:
        policy = self.algorithm.family.lasting(self._engine.state.policy)
        before = {name: array.copy() for name, array in policy.items()}
        try:
            yield
        finally:
            fill_from(before, policy)

    def _as_laid_out(self, obs: Any, name: str = "obs") -> np.ndarray:
        return self.features.as_row(self._layout.flat(obs), name)  # type: ignore[union-attr]

    def _laid_out(self, batch: Any) -> Any:
        if self._layout is None or not (isinstance(batch, (list, tuple)) or getattr(batch, "dtype", None) == "O"):
            return batch
        return [self._layout.flat(obs) for obs in batch]

    def _updating(self, state: Pinned) -> Callable[..., tuple[int, int, float]]:
        flat, pieces = np.zeros(1, self.features.obs_dtype), (self._engine.operations, self._settings.action_width)
        return specialise(row_loop.update_loop, pieces, state, flat, flat, self._table, 0, 0, self._value)

    @exclusive
    def to_torch(self, critic: bool = False) -> Any:
        """An independent `torch.nn.Module` from raw observations to their values, with both scalers inside.

        An actor-critic's gives the policy's outputs, or with `critic` the values.
        """
        from tdlambda.export import to_torch

        return to_torch(self._engine, self._vector, critic=critic)

    @functools.cached_property
    def _update(self) -> Callable[..., tuple[int, int, float]]:
        return self._updating(self._engine.pinned)

    def _loop_for(self, given: int) -> tuple[Callable[..., tuple[int, int, float]], Pinned]:
        """The loop for a table with these columns, and the state that it takes."""
        return self._update, self._engine.pinned

    def _learn_row(self, obs: Any, next_obs: Any, terminated: Any, given: int, table: np.ndarray) -> float:
        """Learn from the transition in `table`, and return δ."""
        row = self._as_row(obs)
        next_row = row if terminated else self._as_row(next_obs, "next_obs")
        if obs is next_obs and not terminated:
            self._check_buffer(obs, row)
        if self._bookmark:  # the user's transitions do not continue the episode that `train` stopped in
            self.end_episode()
        loop, state = self._loop_for(given) if given else (self._update, self._engine.pinned)
        _, outcome, delta = loop(state, row, next_row, table, given, 0, self._value)
        if outcome:
            delta = self._learn_table(row[None], next_row[None], table, given, self._value, None, (0, outcome, delta))
        return delta

    def _check_buffer(self, obs: Any, row: np.ndarray) -> None:
        """One object as both ends is a state that leads to itself, unless it has changed since it was last seen."""
        if self._buffer and self._buffer[0] is obs and self._buffer[1] != row.tobytes():
            raise ValueError(
                "obs and next_obs are one object, which has been overwritten, so the state that was left is lost; "
                "keep a copy of it before the environment steps"
            )
        self._buffer = obs, row.tobytes()

    def _learn_table(
        self, obs: Any, next_obs: Any, table: Any, given: int, out: Any, first_row: int | None, result: Any = None
    ) -> float:
        def run(start: int) -> tuple[int, int, float]:
            loop, state = self._loop_for(given)
            return loop(state, obs.reshape(-1), next_obs.reshape(-1), table, given, start, out)

        done, outcome, delta = result or run(0)
        while outcome == status.HISTORY_FULL:
            self._engine.make_room(obs.shape[1] if self.features.obs_width is None else 0)
            done, outcome, delta = run(done)
        if outcome:
            where = "" if first_row is None else f"row {first_row + done}: "
            self._refuse_row(outcome, obs[done], next_obs[done], table[done], given, where)
        return delta

    def _refuse_row(self, outcome: int, obs: Any, next_obs: Any, row: np.ndarray, given: int, where: str) -> NoReturn:
        masks = 2 * self._settings.outputs * bool(given & row_loop.HAS_MASKS)
        actions, lams = np.split(row[ACTION : len(row) - masks], [self._settings.action_width])
        values = dict(zip(COLUMNS, row.tolist(), strict=False)) | {
            "action": actions.squeeze(),
            "lam_next": lams.squeeze(),
        }
        for name in ("action", "next_action") if self._settings.actions else ():
            values[name] = None if np.isnan(values[name]) else f"{values[name] + self._settings.actions[0]:g}"
        values |= {name: None for name, bit in _GIVEN.items() if not given & bit}
        observations = {"obs": obs} if row[row_loop.TERMINATED] else {"obs": obs, "next_obs": next_obs}
        if masks and outcome in (status.BAD_ACTION, status.BAD_NEXT_ACTION):
            name, flags = (
                ("action", row[-masks:]) if outcome == status.BAD_ACTION else ("next_action", row[-masks // 2 :])
            )
            allowed = [action for action, flag in zip(self._settings.actions, flags, strict=False) if flag]
            raise ValueError(f"{where}{name} = {values[name]} is not among those that its mask allows, {allowed}")
        self._refuse(outcome, observations, values, where)

    def _table_for(self, n: int | None, columns: dict[str, Any]) -> tuple[np.ndarray, int, dict[Any, np.ndarray]]:
        """A table filled with what is the same for all `n` rows, the bits of what is given, and the other columns."""
        width, rows = self._settings.action_width, () if n is None else (n,)
        given = {name: numbers(name, value) for name, value in columns.items() if value is not None}
        by_action = np.ndim(given.get("lam_next", 0)) > len(rows) and bool(self._settings.actions)
        lams = self._settings.outputs if by_action else 1
        masks, end = self._settings.outputs * ("next_mask" in given), ACTION + width + lams
        table = np.zeros((min(n or 1, 1 + _CELLS_AT_ONCE // (end + 2 * masks)), end + 2 * masks))
        table[:, row_loop.RHO], table[:, row_loop.NEXT_ACTION] = 1, np.nan
        places: dict[str, Any] = {name: (index, ()) for index, name in enumerate(COLUMNS)}
        places["action"] = (slice(ACTION, ACTION + width), (width,)) if self._settings.action_bounds else (ACTION, ())
        places["lam_next"] = (slice(ACTION + width, end), (lams,)) if by_action else (ACTION + width, ())
        places |= {"mask": (slice(end, end + masks), (masks,)), "next_mask": (slice(end + masks, None), (masks,))}
        varying = {}
        for name, value in given.items():
            place, entry = places[name]
            value = value[..., None] if entry == (1,) and value.shape == rows else value
            required = name in ("reward", "action", "next_action") or entry
            value = column(name, value, rows + entry, *[()] * (not required))
            if name.endswith("action") and self._settings.actions:
                value = value - float(self._settings.actions[0])
            if rows and value.shape:
                varying[name] = place, value
            else:
                table[:, place] = value
        return table, sum(bit for name, bit in _GIVEN.items() if name in given), varying  # type: ignore[return-value]

    @exclusive
    def _learn_one(self, obs: Any, next_obs: Any, **columns: Any) -> float:
        """The general way for one transition; it also explains why the quick way could not take it."""
        if columns["reward"] is None:
            raise TypeError("reward must be a number, got None")
        table, given, _ = self._table_for(None, columns)
        return self._learn_row(obs, next_obs, table[0, row_loop.TERMINATED], given, table)

    @exclusive
    def _learn_many(self, obs: Any, next_obs: Any, **columns: Any) -> np.ndarray:
        n = checks.length("rewards", columns["reward"])
        observations = Observations(self.features, self._laid_out(obs), self._laid_out(next_obs), n, "rewards")
        table, given, varying = self._table_for(n, columns)
        given, out = given | row_loop.CHAINED * observations.chained, np.empty(n)
        if self._bookmark:
            self.end_episode()
        for part, first, second in observations.slices(columns["terminated"], len(table), Pace()):
            rows = table[: part.stop - part.start]
            for place, values in varying.values():
                rows[:, place] = values[part]
            self._learn_table(first, second, rows, given, out[part], part.start)
        return out

    @functools.cached_property
    def _evaluate(self) -> Callable[..., int]:
        operations = self._engine.operations
        example = self._engine.pinned, np.zeros(1, self.features.obs_dtype), self._table
        return specialise(row_loop.value_loop, (operations.encoding, operations.worth), *example)

    def _values(self, flat: np.ndarray, out: np.ndarray) -> np.ndarray:
        """The caller holds the lock."""
        done = self._evaluate(self._engine.pinned, flat, out)
        if done < len(out):
            where = f"row {done}: " if len(out) > 1 else ""
            self._refuse(status.DIVERGED, {"obs": flat.reshape(len(out), -1)[done]}, {}, where)
        return out

    @exclusive
    def _many_values(self, batch: Any, outputs: int) -> np.ndarray:
        out = np.empty((checks.length("obs", batch), outputs))
        if self.features.obs_width is None and isinstance(batch, (list, tuple)):
            for t, obs in enumerate(batch):
                self._values(self._as_row(obs, f"row {t}: obs"), out[t : t + 1])
            return out
        return self._values(self.features.as_rows(self._laid_out(batch)).reshape(-1), out) if len(out) else out
