"""Learning state values in the user's own loop."""

import struct
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.engine.row_loop import HAS_GAMMA, HAS_INTEREST, HAS_LAM
from tdlambda.engine.settings import Settings, check_algorithm
from tdlambda.learners.online import OnlineLearner


class Predictor(OnlineLearner):
    """Learns the value of each observation from the transitions that you feed it.

    `gamma` and `interest` are numbers, tables by state, or functions of the observation. `weights` are where
    learning starts, or every value starts at `initial_value`; `seed` draws a network's first weights. Dict
    observations are read in the order of `observation_space`, or else by their sorted keys.

        predictor = td.Predictor(td.TrueOnlineTD(alpha=0.1, lam=0.9), td.OneHot(19), gamma=1.0)
        predictor.update(9, 0.0, 10)
    """

    stored_as = "Predictor"

    def __init__(
        self,
        algorithm: Algorithm,
        features: Any,
        *,
        gamma: Any,
        interest: Any = 1.0,
        weights: Any = None,
        initial_value: float | None = None,
        observation_space: Any = None,
        seed: Any = 0,
    ) -> None:
        check_algorithm(algorithm)
        if algorithm.family.acts:
            raise ValueError(
                f"{type(algorithm).__name__} is a control method; give it to td.Agent, or predict with td.TrueOnlineTD"
            )
        super().__init__(
            Settings(algorithm, features, gamma, interest, initial_value=initial_value),
            weights,
            seed,
            observation_space,
        )

    @property
    def _constructor_keywords(self) -> dict[str, Any]:
        return super()._constructor_keywords | {"interest": self._settings.interest}

    def predict(self, obs: Any) -> float:
        with self._lock:
            return self._values(self._as_row(obs), self._one_value).item()

    def predict_many(self, obs: Any) -> np.ndarray:
        return self._many_values(obs, 1)[:, 0]

    def update(
        self,
        obs: Any,
        reward: float,
        next_obs: Any,
        terminated: bool = False,
        truncated: bool = False,
        rho: float = 1.0,
        interest: float | None = None,
        gamma_next: float | None = None,
        lam_next: float | None = None,
    ) -> float:
        """Learn from one transition and return δ. A transition that is refused changes nothing.

        `gamma_next` and `lam_next` belong to `next_obs`, which is not read when `terminated`.
        """
        given = (
            (interest is not None and HAS_INTEREST)
            + (gamma_next is not None and HAS_GAMMA)
            + (lam_next is not None and HAS_LAM)
        )
        with self._lock:
            try:
                self._pack(reward, terminated, truncated, rho, interest or 0, gamma_next or 0, 0, 0, 0, lam_next or 0)
            except (struct.error, TypeError, ValueError):
                pass
            else:
                return self._learn_row(obs, next_obs, terminated, given, self._table)
        return self._learn_one(
            obs, next_obs, reward=reward, terminated=terminated, truncated=truncated, rho=rho,
            interest=interest, gamma_next=gamma_next, lam_next=lam_next,
        )  # fmt: skip

    def update_many(
        self,
        obs: Any,
        rewards: Any,
        next_obs: Any,
        terminated: Any = False,
        truncated: Any = False,
        rho: Any = 1.0,
        interest: Any = None,
        gamma_next: Any = None,
        lam_next: Any = None,
    ) -> np.ndarray:
        """`update` for each row in turn; returns each prediction made before its update.

        It stops before a bad row and names it; the earlier rows stay learned.
        """
        return self._learn_many(
            obs, next_obs, reward=rewards, terminated=terminated, truncated=truncated, rho=rho,
            interest=interest, gamma_next=gamma_next, lam_next=lam_next,
        )  # fmt: skip
