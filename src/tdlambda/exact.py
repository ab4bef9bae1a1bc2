"""Exact answers for finite tasks: what a method will converge to, and whether it will.

Every function takes a finite task or its name. `gamma`, `lam` and `interest` are numbers, tables by state or
functions of the state; `features` are features or a matrix with a row a state. Left out, they are the task's.

    K = XᵀD(I - PΓΛ)⁻¹;  A = K(I - PΓ)X;  b = Kr;  C = XᵀDX
"""

import functools
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.features.base import Features
from tdlambda.tasks import as_task
from tdlambda.tasks.finite import Finite
from tdlambda.tasks.markov import solve

_RANK_TOLERANCE = 1e-10
_SETTINGS = ("features", "gamma", "lam", "interest", "emphatic", "target", "behaviour")


def _finite(task: Any) -> Finite:
    task = as_task(task)
    if not isinstance(task, Finite):
        raise ValueError(f"exact answers need a finite task, unlike {task.name}; see td.FiniteTask.from_gymnasium")
    return task


def _by_state(name: str, value: Any, n: int, high: float = 1) -> np.ndarray:
    table = checks.signal(name, [value(state) for state in range(n)] if callable(value) else value, high)
    if np.shape(table) not in ((), (n,)):
        raise ValueError(f"{name} has {len(table)} entries for {n} states")
    return np.full(n, table, float)


class _Problem:
    """The matrices of one prediction problem. `target` and `behaviour` are policies [state, action].

    The behaviour matters only if the problem is `sampled`.
    """

    def __init__(
        self,
        task: Any,
        sampled: bool = True,
        /,
        features: Any = None,
        gamma: Any = None,
        lam: Any = None,
        interest: Any = 1.0,
        emphatic: bool = False,
        target: Any = None,
        behaviour: Any = None,
        **unknown: Any,
    ) -> None:
        for name in unknown:
            checks.choice("setting", name, _SETTINGS)
        self.task, self.features, self.emphatic = _finite(task), features, emphatic
        self.model = self.task.model
        if target is not None or behaviour is not None or self.model.target is None:
            own = self.model.behaviour if self.model.off_policy and sampled else None
            self.model = self.model.under(
                self.model.target if target is None else target, own if behaviour is None else behaviour
            )
        n = len(self.model.start)
        self.gamma = _by_state("gamma", self.task.gamma if gamma is None else gamma, n)
        self.lam = _by_state("lam", (self.task.lam or 0.0) if lam is None else lam, n)
        self.interest = _by_state("interest", interest, n, np.inf)
        if not emphatic and (self.interest != 1).any():
            raise ValueError("only emphatic methods use interest; pass emphatic=True")

    @functools.cached_property
    def x(self) -> np.ndarray:
        features, n = self.task.linear_features() if self.features is None else self.features, len(self.gamma)
        if isinstance(features, Features):
            return features.vectors(np.arange(n))
        matrix = checks.array("features", features, 2)
        if len(matrix) != n:
            raise ValueError(f"features has {len(matrix)} rows for {n} states")
        return matrix

    @functools.cached_property
    def system(self) -> tuple[np.ndarray, np.ndarray]:
        (p, r), weighting, eye = (self.model.chain(self.model.target), self.model.visits, np.eye(len(self.gamma)))
        endless = "with this gamma some episodes never end; use gamma < 1"
        one_step, traced = eye - p * self.gamma, eye - p * self.gamma * self.lam
        if self.emphatic:
            weighting = traced.T @ solve(one_step.T, weighting * self.interest, endless)
        k = solve(traced.T, weighting[:, None] * self.x, endless).T
        return k @ one_step @ self.x, k @ r

    def checked(self, weights: Any) -> np.ndarray:
        weights = checks.array("weights", weights, 1)
        if len(weights) != self.x.shape[1]:
            raise ValueError(f"weights has {len(weights)} entries for {self.x.shape[1]} features")
        return weights


def _pseudo_inverse(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(matrix, rtol=_RANK_TOLERANCE)


def true_values(task: Any, **settings: Any) -> np.ndarray:
    """v_π for each state."""
    problem = _Problem(task, False, **settings)
    return problem.model.values(problem.gamma).copy()


def action_values(task: Any, **settings: Any) -> np.ndarray:
    """q_π, [state, action]."""
    problem = _Problem(task, False, **settings)
    return _look_ahead(problem.model, problem.gamma * problem.model.values(problem.gamma))


def _look_ahead(model: Any, arrival: np.ndarray) -> np.ndarray:
    return np.sum(model.probability * (model.reward + ~model.terminated * arrival[model.next_state]), axis=2)


def optimal_action_values(task: Any, *, gamma: Any = None) -> np.ndarray:
    """q*, [state, action], by policy iteration from the uniform policy."""
    task = _finite(task)
    return _policy_iteration(task, lambda policy: action_values(task, gamma=gamma, target=policy))[1]


def optimal_gain(task: Any) -> float:
    """The best average reward a step of a continuing task."""
    model = _finite(task).model
    if model.terminated[model.probability > 0].any():
        raise ValueError("the gain is for continuing tasks, and this one ends; use optimal_action_values")

    def differential_values(policy: np.ndarray) -> np.ndarray:
        p, r = model.chain(policy)
        return _look_ahead(model, solve(np.eye(len(p)) - p + model.start, r, "the chain splits into separate parts"))

    policy, _ = _policy_iteration(_finite(task), differential_values)
    return float(model.under(policy).visits @ model.chain(policy)[1])


def _policy_iteration(task: Finite, evaluate: Any) -> tuple[np.ndarray, np.ndarray]:
    states, actions, _ = task.model.probability.shape
    policy = np.full((states, actions), 1 / actions)
    while True:
        q = evaluate(policy)
        better = q.max(axis=1) - (policy * q).sum(axis=1) > 1e-12 * abs(q).max()
        if not better.any():
            return policy, q
        policy[better] = np.eye(actions)[q.argmax(axis=1)[better]]


def stationary_distribution(task: Any, **settings: Any) -> np.ndarray:
    """The share of time that the behaviour policy spends in each state."""
    return _Problem(task, **settings).model.visits.copy()


def linear_system(task: Any, **settings: Any) -> tuple[np.ndarray, np.ndarray]:
    """A and b of the expected update w += α(b - Aw), of TD(λ) or, with `emphatic`, of ETD(λ)."""
    return _Problem(task, **settings).system


def td_fixed_point(task: Any, **settings: Any) -> np.ndarray:
    """The shortest w with Aw = b, which TD(λ), LSTD(λ) and the gradient methods approach."""
    a, b = linear_system(task, **settings)
    return _pseudo_inverse(a) @ b


def emphatic_fixed_point(task: Any, **settings: Any) -> np.ndarray:
    return td_fixed_point(task, emphatic=True, **settings)


def best_weights(task: Any, **settings: Any) -> np.ndarray:
    """The w of least VE."""
    problem = _Problem(task, **settings)
    root = np.sqrt(problem.model.visits)
    return _pseudo_inverse(root[:, None] * problem.x) @ (root * problem.model.values(problem.gamma))


def value_error(task: Any, weights: Any, **settings: Any) -> float:
    """VE: the squared error of the values, weighted by the stationary distribution."""
    problem = _Problem(task, **settings)
    return float(
        problem.model.visits @ (problem.x @ problem.checked(weights) - problem.model.values(problem.gamma)) ** 2
    )


def projected_bellman_error(task: Any, weights: Any, **settings: Any) -> float:
    """PBE = (b - Aw)ᵀC⁻¹(b - Aw)."""
    problem = _Problem(task, **settings)
    a, b = problem.system
    update = b - a @ problem.checked(weights)
    return max(0.0, float(update @ _pseudo_inverse(problem.x.T * problem.model.visits @ problem.x) @ update))


def error_bound(task: Any, **settings: Any) -> float:
    """(1 - γλ)/(1 - γ) · min VE, which bounds the VE of on-policy TD(λ)'s fixed point."""
    problem = _Problem(task, **settings)
    gamma, lam = problem.gamma[0], problem.lam[0]
    if problem.model.off_policy or gamma == 1 or np.ptp(problem.gamma) or np.ptp(problem.lam):
        raise ValueError("the bound holds only on-policy, with a constant lam and a constant gamma below 1")
    return float((1 - gamma * lam) / (1 - gamma) * value_error(task, best_weights(task, **settings), **settings))


def eigenvalues(task: Any, **settings: Any) -> np.ndarray:
    """Those of A, from the smallest real part up."""
    return np.sort(np.linalg.eigvals(linear_system(task, **settings)[0]))


def is_stable(task: Any, **settings: Any) -> bool:
    """Whether the expected update converges for a small enough α: no eigenvalue has a negative real part."""
    values = eigenvalues(task, **settings)
    return bool(values[0].real >= -_RANK_TOLERANCE * abs(values).max())
