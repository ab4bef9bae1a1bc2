"""An algorithm on a task with every default filled in: the unit that `train` and sweeps repeat over runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.core import checks
from tdlambda.core.pieces import Default
from tdlambda.engine.settings import check_algorithm
from tdlambda.learners.agent import Agent
from tdlambda.learners.learner import Learner
from tdlambda.learners.predictor import Predictor
from tdlambda.tasks import Task, as_task
from tdlambda.training import defaults
from tdlambda.training.records import Records
from tdlambda.training.runner import Budget, Runner, Watcher


def budget_for(task: Task, episodes: int | None, steps: int | None, interval: int | None) -> Budget:
    if episodes is None and steps is None:
        raise ValueError("say how long to run, with episodes= or steps=")
    if steps is None and task.continuing and task.max_steps is None:
        raise ValueError(f"{task.name} never ends an episode; give steps= instead of episodes=")
    given = {"episodes": episodes, "steps": steps, "interval": interval}
    episodes, steps, interval = (None if n is None else checks.count(name, n, high=2**60) for name, n in given.items())
    return Budget(episodes, steps, interval or (max(1, steps // 100) if steps else 1000))


def check_pairing(algorithm: Algorithm, task: Task) -> None:
    check_algorithm(algorithm)
    name, predicts = type(algorithm).__name__, not algorithm.family.acts
    if predicts and task.spaces.controlled:
        raise ValueError(
            f"{name} is a prediction method, but {task.name} is a control task; use td.TrueOnlineSarsa, or feed "
            "your own policy's steps to a td.Predictor"
        )
    if not predicts and not task.spaces.controlled:
        raise ValueError(
            f"{name} is a control method, but {task.name} is a prediction task; use td.TD or td.TrueOnlineTD"
        )
    if algorithm.traits.episodic and task.continuing and task.max_steps is None:
        usable = "td.TrueOnlineTD" if predicts else "td.DifferentialActorCritic"
        raise ValueError(f"{name} needs episodes, and {task.name} never ends; use {usable}")
    if predicts and task.off_policy and not algorithm.traits.rho:
        raise ValueError(f"{task.name} is off-policy, and {algorithm!r} would ignore rho; use td.GTD or td.EmphaticTD")


def check_learner(learner: Learner, task: Task) -> None:
    """Whether a learner that already exists fits the task."""
    check_pairing(learner.algorithm, task)
    defaults.check_fit(task, learner.features)
    settings, spaces = learner._settings, task.spaces
    has, needs = settings.action_bounds or settings.actions, spaces.action_bounds or spaces.actions
    if spaces.controlled and has != needs:
        raise ValueError(f"the agent's actions are {has}, but those of {task.name} are {needs}")


class Experiment:
    """Takes the settings of `train`. `learner(run)` raises if they do not go together."""

    def __init__(
        self,
        algorithm: Algorithm,
        task: Any,
        *,
        episodes: int | None = None,
        steps: int | None = None,
        interval: int | None = None,
        seed: int = 0,
        features: Any = None,
        gamma: Any = None,
        lam: Any = None,
        epsilon: Any = None,
        interest: Any = None,
        weights: Any = None,
    ) -> None:
        self.task = task = as_task(task)
        check_pairing(algorithm, task)
        if lam is None and isinstance(getattr(algorithm, "lam", None), Default):
            lam = task.lam
        self.algorithm = algorithm if lam is None else algorithm.replace(lam=lam)
        self.budget, self.seed = budget_for(task, episodes, steps, interval), checks.count("seed", seed, 0)
        self.gamma = gamma if gamma is not None else task.gamma if algorithm.rewards.discounted else 1.0
        self.features, self.epsilon, self.interest, self.weights = features, epsilon, interest, weights
        if epsilon is not None and not algorithm.family.is_epsilon_greedy:
            raise ValueError(f"{type(algorithm).__name__} is not ε-greedy, and would ignore epsilon")
        if interest is not None and not algorithm.traits.interest and not np.array_equal(interest, 1):
            raise ValueError(f"{type(algorithm).__name__} would ignore interest; use td.EmphaticTD")

    def learner(self, run: int) -> Learner:
        """The learner with which run number `run` starts."""
        task, spaces = self.task, self.task.spaces
        features = defaults.features_for(task, self.algorithm, self.features, self.seed, run)
        weights = self.weights
        if weights is None and self.features is None and features.linear:
            weights = task.first_weights
        shared = {"gamma": self.gamma, "weights": weights, "seed": (self.seed, run)}
        if not spaces.controlled:
            return Predictor(
                self.algorithm, features, interest=1.0 if self.interest is None else self.interest, **shared
            )
        epsilon = self.epsilon
        if epsilon is None:
            epsilon = defaults.epsilon_for(task, features, self.budget.episodes, self.budget.steps)
        if spaces.actions:
            shared |= {"n_actions": len(spaces.actions), "first_action": spaces.actions[0]}
        return Agent(self.algorithm, features, action_bounds=spaces.action_bounds, epsilon=epsilon, **shared)

    @property
    def holds_the_gil(self) -> bool:
        """Whether more cores need processes; otherwise threads do."""
        return self.task.runs_in_python or hasattr(getattr(self.features, "module", self.features), "state_dict")

    def run(
        self, runs: range, records: Records | None = None, *, keep_going: bool = True, watch: Watcher | None = None
    ) -> Records:
        """The given runs, on this thread. Each one's result depends on its number and the seed alone."""
        records = Records() if records is None else records
        for learner, batch in self.batches(runs):
            Runner(learner, self.task, self.budget, self.seed, batch).run(records, keep_going=keep_going, watch=watch)
        return records

    def batches(self, runs: range) -> Iterator[tuple[Learner, range]]:
        """Runs that start from the same learner go together."""
        while runs:
            learner = self.learner(runs[0])
            own_features = self.features is None and self.task.random_features
            alike = learner.features.linear and not own_features and not self.task.runs_in_python
            batch, runs = (runs, runs[:0]) if alike else (runs[:1], runs[1:])
            yield learner, batch
