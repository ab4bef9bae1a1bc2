"""An algorithm on a task with every default filled in: the unit that `train` and sweeps repeat over runs."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.algorithms import Algorithm
from tdlambda.core import checks
from tdlambda.core.pieces import Default, is_torch_module
from tdlambda.engine.settings import check_algorithm
from tdlambda.learners.agent import Agent
from tdlambda.learners.online import OnlineLearner
from tdlambda.learners.predictor import Predictor
from tdlambda.spaces.actions import JointActions
from tdlambda.tasks import Task, as_task
from tdlambda.training import defaults
from tdlambda.training.budget import budget_for
from tdlambda.training.records import Records
from tdlambda.training.runner import Runner, Watcher

# What `train` and sweeps take besides the algorithm and the task.
OPTIONS = ("features", "epsilon", "gamma", "interest", "weights", "temperature", "initial_value")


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


def task_for(learner: OnlineLearner, task: Task) -> Task:
    """`task`, if a learner that already exists fits it."""
    check_pairing(learner.algorithm, task)
    defaults.check_fit(task, learner.features)
    if not isinstance(learner, Agent):
        return task
    if isinstance(own := learner._actions, JointActions) and task.spaces.action_bounds:
        task = task.with_action_levels(max(own.counts))
    has, needs = own.bounds or own.numbers, task.spaces.action_bounds or task.spaces.actions
    if has != needs:
        raise ValueError(f"the agent's actions are {has}, but those of {task.name} are {needs}")
    if isinstance(own, JointActions) and own != task.spaces.action_space:
        raise ValueError(f"the agent's actions are {own}, but those of {task.name} are {task.spaces.action_space}")
    return task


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
        temperature: Any = None,
        initial_value: float | None = None,
    ) -> None:
        self.task = task = as_task(task)
        check_pairing(algorithm, task)
        if lam is None and isinstance(getattr(algorithm, "lam", None), Default):
            lam = defaults.lam_for(task, algorithm, features)
        self.algorithm = algorithm if lam is None else algorithm.replace(lam=lam)
        self.budget, self.seed = budget_for(task, episodes, steps, interval), checks.count("seed", seed, 0)
        self.gamma = gamma if gamma is not None else task.gamma if algorithm.rewards.discounted else 1.0
        self.features, self.epsilon, self.interest, self.weights = features, epsilon, interest, weights
        self.temperature, self.initial_value = temperature, initial_value
        for name in () if algorithm.family.explores_by_values else ("epsilon", "temperature"):
            if getattr(self, name) is not None:
                raise ValueError(f"{type(algorithm).__name__} is not ε-greedy, and would ignore {name}")
        if interest is not None and not algorithm.traits.interest and not np.array_equal(interest, 1):
            raise ValueError(f"{type(algorithm).__name__} would ignore interest; use td.EmphaticTD")

    def learner(self, run: int) -> OnlineLearner:
        """The learner with which run number `run` starts."""
        task, spaces = self.task, self.task.spaces
        features = defaults.features_for(task, self.algorithm, self.features, self.seed, run)
        weights = self.weights
        if weights is None and self.initial_value is None and self.features is None and features.linear:
            weights = task.first_weights
        shared = {"gamma": self.gamma, "weights": weights, "seed": (self.seed, run)}
        shared |= {"initial_value": self.initial_value, "observation_space": spaces.layout}
        if not spaces.controlled:
            return Predictor(
                self.algorithm, features, interest=1.0 if self.interest is None else self.interest, **shared
            )
        if spaces.action_space:
            shared["action_space"] = spaces.action_space
        else:
            shared |= {"n_actions": len(spaces.actions or ()) or None, "action_bounds": spaces.action_bounds}
        if self.epsilon is not None or self.temperature is not None:
            return Agent(self.algorithm, features, epsilon=self.epsilon, temperature=self.temperature, **shared)
        return defaults.exploring_agent(self.algorithm, features, task, self.budget, shared)

    @functools.cached_property
    def spare_task(self) -> Task:
        """For runs that may not change the user's own environment. It is as that was when this was first read."""
        return self.task.untouched()

    @property
    def holds_the_gil(self) -> bool:
        """Whether more cores need processes; otherwise threads do."""
        return self.task.runs_in_python or is_torch_module(getattr(self.features, "module", self.features))

    def run(self, runs: range, watch: Watcher | None = None) -> Records:
        """The given runs, on this thread, noting those that diverge. Each depends on its number and the seed alone."""
        records = Records()
        for learner, batch in self.batches(runs):
            Runner(learner, self.spare_task, self.budget, self.seed, batch).run(records, keep_going=True, watch=watch)
        return records

    def batches(self, runs: range, singly: bool = False) -> Iterator[tuple[OnlineLearner, range]]:
        """Runs that start from the same learner go together."""
        while runs:
            learner = self.learner(runs[0])
            own_features = self.features is None and self.task.random_features
            alike = learner.features.linear and not (own_features or self.task.runs_in_python or singly)
            batch, runs = (runs, runs[:0]) if alike else (runs[:1], runs[1:])
            yield learner, batch
