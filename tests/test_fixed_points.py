"""Learners fed sampled experience approach the exact answers."""

import bisect
import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references.streams import VARIANTS, learner_for

import tdlambda as td
from tdlambda import exact

STEPS, STATES, ACTIONS = 600_000, 5, 2
_rng = np.random.default_rng(7)  # a task whose fixed points are far apart
P, R = _rng.dirichlet(np.full(STATES, 0.3), (STATES, ACTIONS)), _rng.normal(0, 1, (STATES, ACTIONS))
X = _rng.normal(0, 0.7, (STATES, 2))
BEHAVIOUR = np.array([[0.5, 0.5], [0.7, 0.3], [0.4, 0.6], [0.3, 0.7], [0.6, 0.4]])
TARGET = np.array([[0.8, 0.2], [0.4, 0.6], [0.1, 0.9], [0.6, 0.4], [0.9, 0.1]])
GAMMA, LAM = np.array([0.9, 0.8, 0.5, 0.9, 0.7]), np.array([0.1, 0.7, 0.5, 0.0, 0.6])
INTEREST = np.array([1, 0.1, 2, 0, 0.5])
TASK = td.FiniteTask(P, R, target=TARGET, behaviour=BEHAVIOUR, features=X, gamma=GAMMA)
ON_POLICY = TASK.replace(target=BEHAVIOUR)


@functools.cache
def experience():
    """S, A, S' and A' for each step of one long run of the behaviour policy."""
    chances, state, pairs = (BEHAVIOUR[:, :, None] * P).reshape(STATES, -1).cumsum(axis=1).tolist(), 0, []
    for u in np.random.default_rng(0).random(STEPS + 1).tolist():
        action, following = divmod(bisect.bisect(chances[state], u), STATES)
        pairs.append((state, action))
        state = following
    states, actions = np.array(pairs).T
    return states[:-1], actions[:-1], states[1:], actions[1:]


def averaged(learner, read, **columns):
    """The mean of what `read` gives over the last two thirds of the run, which removes most of the noise."""
    readings = []
    for start in range(0, STEPS, 2000):
        learner.update_many(**{name: column[start : start + 2000] for name, column in columns.items()})
        readings.append(read(learner))
    return np.mean(readings[len(readings) // 3 :], axis=0)


def learned_weights(algorithm, lam=LAM, episode=None, **more):
    s, a, s_next, _ = experience()
    columns = {"obs": X[s], "rewards": R[s, a], "next_obs": X[s_next], "gamma_next": GAMMA[s_next]}
    if hasattr(algorithm, "lam"):
        columns["lam_next"] = lam[s_next]
    if algorithm.traits.rho:
        columns["rho"] = (TARGET / BEHAVIOUR)[s, a]
    if algorithm.traits.interest:
        columns["interest"] = INTEREST[s]
    if episode:
        columns["truncated"] = np.arange(STEPS) % episode == episode - 1
    learner = td.Predictor(algorithm, td.Vector(2), gamma=1.0, weights=[1, -1])
    return averaged(learner, lambda learner: learner.predict_many(np.eye(2)), **columns)


TOLERANCE = 0.02
SMALL = {"alpha": 0.001}
GRADIENT = SMALL | {"beta": 0.002}


def test_the_fixed_points_are_far_enough_apart_to_tell():
    points = [
        exact.td_fixed_point(TASK, lam=LAM),
        exact.td_fixed_point(TASK, lam=0),
        exact.td_fixed_point(TASK, lam=1),
        exact.td_fixed_point(ON_POLICY, lam=LAM),
        exact.emphatic_fixed_point(TASK, lam=LAM, interest=INTEREST),
        exact.emphatic_fixed_point(TASK, lam=LAM),
    ]
    assert min(abs(p - q).max() for i, p in enumerate(points) for q in points[:i]) > 3 * TOLERANCE


@pytest.mark.parametrize(
    "algorithm",
    [td.TD(**SMALL), td.LSTD(), *(kind(**GRADIENT) for kind in (td.GTD, td.GTD2, td.TDRC, td.HTD, td.TrueOnlineGTD))],
    ids=lambda algorithm: algorithm.label(),
)
def test_off_policy_methods_reach_the_td_fixed_point(algorithm):
    assert_allclose(learned_weights(algorithm), exact.td_fixed_point(TASK, lam=LAM), atol=TOLERANCE)


@pytest.mark.parametrize("kind", [td.EmphaticTD, td.TrueOnlineEmphaticTD])
def test_emphatic_methods_reach_their_own_fixed_point(kind):
    expected = exact.emphatic_fixed_point(TASK, lam=LAM, interest=INTEREST)
    assert_allclose(learned_weights(kind(alpha=0.0003)), expected, atol=TOLERANCE)


def test_v_trace_evaluates_the_clipped_policy():
    clipped = np.minimum(BEHAVIOUR, TARGET)
    s, a, s_next, _ = experience()
    for rho_bar, policy in ((np.inf, TARGET), (1, clipped / clipped.sum(axis=1, keepdims=True))):
        learner = td.Predictor(td.VTrace(**SMALL, rho_bar=rho_bar), td.Indices(STATES), gamma=0.8)
        columns = {
            "obs": s[:, None],
            "rewards": R[s, a],
            "next_obs": s_next[:, None],
            "rho": (TARGET / BEHAVIOUR)[s, a],
        }
        values = averaged(learner, lambda learner: learner.weights, **columns)
        assert_allclose(
            values, exact.true_values(TASK, target=policy, behaviour=BEHAVIOUR, gamma=0.8), atol=2 * TOLERANCE
        )


@pytest.mark.parametrize(
    "algorithm",
    [
        td.TD(**SMALL, trace="dutch"),
        td.TrueOnlineTD(**SMALL),
        td.TruncatedTD(**SMALL),
        td.SwiftTD(**SMALL, theta=1e-7, eta_min=5e-4, eta=0.005),
        td.StreamTD(**SMALL),
    ],
    ids=lambda algorithm: algorithm.label(),
)
def test_on_policy_methods_reach_the_td_fixed_point(algorithm):
    assert_allclose(learned_weights(algorithm), exact.td_fixed_point(ON_POLICY, lam=LAM), atol=TOLERANCE)


def test_monte_carlo_reaches_the_least_error():
    weights = learned_weights(td.DutchMonteCarlo(**SMALL), episode=1000)
    assert_allclose(weights, exact.best_weights(ON_POLICY), atol=TOLERANCE)


def learned_action_values(algorithm, gamma=0.8, epsilon=0.1):
    s, a, s_next, a_next = experience()
    more = {"behaviour_prob": BEHAVIOUR[s, a]} if algorithm.traits.family == "expected" else {"next_action": a_next}
    agent = learner_for(algorithm, td.Indices(STATES), gamma, ACTIONS, epsilon)
    columns = {"obs": s[:, None], "actions": a, "rewards": R[s, a], "next_obs": s_next[:, None]}
    return averaged(agent, lambda agent: agent.values_many(np.arange(STATES)[:, None]), **columns, **more), agent


TABULAR = {"alpha": 0.003, "lam": 0.5}


@pytest.mark.parametrize(
    "name", [n for n, a in VARIANTS.items() if a.traits.family == "sarsa" and a.rewards.discounted]
)
def test_sarsa_learns_the_values_of_its_own_policy(name):
    q, _ = learned_action_values(VARIANTS[name].replace(alpha=0.003))
    assert_allclose(q, exact.action_values(ON_POLICY, gamma=0.8), atol=2 * TOLERANCE)


@pytest.mark.parametrize(
    "algorithm",
    [td.ExpectedSarsa(**TABULAR), *(kind(**TABULAR, target=1.0) for kind in (td.TreeBackup, td.Retrace, td.GQ))],
    ids=lambda algorithm: algorithm.label(),
)
def test_off_policy_methods_learn_the_values_of_the_target(algorithm):
    q, _ = learned_action_values(algorithm, epsilon=1.0)
    assert_allclose(q, exact.action_values(TASK, gamma=0.8, target=np.full((STATES, ACTIONS), 0.5)), atol=2 * TOLERANCE)


@pytest.mark.parametrize(
    "algorithm",
    [
        td.GQ(**TABULAR, beta=0.003),
        *(kind(**TABULAR) for kind in (td.WatkinsQ, td.TreeBackup, td.Retrace, td.StreamQ, td.QRC)),
    ],
    ids=lambda algorithm: algorithm.label(),
)
def test_greedy_methods_learn_the_optimal_values(algorithm):
    q, _ = learned_action_values(algorithm)
    assert_allclose(q, exact.optimal_action_values(TASK, gamma=0.8), atol=2 * TOLERANCE)


def test_peng_learns_a_mixture_of_the_greedy_and_the_behaviour_policy():
    expected = np.zeros((STATES, ACTIONS))
    for _ in range(200):
        expected = R + 0.8 * P @ (0.5 * expected.max(axis=1) + 0.5 * (BEHAVIOUR * expected).sum(axis=1))
    assert_allclose(learned_action_values(td.PengQ(**TABULAR))[0], expected, atol=2 * TOLERANCE)


@pytest.mark.parametrize("lam", [0, 0.5, 0.9])
def test_differential_sarsa_learns_the_gain_and_the_differential_values(lam):
    chain, r = np.einsum("sa,sat->st", BEHAVIOUR, P), (BEHAVIOUR * R).sum(axis=1)
    d = exact.stationary_distribution(TASK)
    expected = R - d @ r + P @ np.linalg.solve(np.eye(STATES) - chain + d, r - d @ r)
    q, agent = learned_action_values(td.DifferentialSarsa(alpha=0.001, beta=0.0001, lam=lam), gamma=1.0)
    assert agent.average_reward == pytest.approx(d @ r, abs=TOLERANCE)
    assert_allclose(q - q.mean(), expected - expected.mean(), atol=2 * TOLERANCE)  # defined up to a constant


def test_differential_sarsa_nears_the_optimal_gain_of_access_control():
    task, epsilon = td.tasks.AccessControl(), td.Schedule(0.2, 0.02, steps=2_000_000)
    agent = td.train(td.DifferentialSarsa(alpha=0.002, beta=0.0001), task, steps=4_000_000, epsilon=epsilon).learner
    greedy = np.eye(2)[agent.weights.argmax(axis=0)]
    earned = greedy[:, 1] * 2.0 ** (np.arange(44) % 4) * (np.arange(44) >= 4)
    assert exact.stationary_distribution(task, target=greedy) @ earned > 0.99 * exact.optimal_gain(task)


@pytest.mark.parametrize("lam", [0, 0.8])
def test_train_reaches_the_weights_of_boyan(lam):
    weights = td.train(td.TD(alpha=0.001, lam=lam), "boyan", steps=1_000_000).learner.weights
    assert_allclose(weights, [-24, -16, -8, 0], atol=0.3)


def test_train_reaches_the_fixed_point_of_a_finite_task():
    task = TASK.replace(gamma=0.8)
    weights = td.train(td.TD(alpha=2e-5, lam=0.5), task, steps=3_000_000).learner.weights
    assert_allclose(weights, exact.td_fixed_point(task, lam=0.5), atol=TOLERANCE)


def test_sampled_td_diverges_on_baird():
    with pytest.raises(td.DivergenceError):
        td.train(td.TD(alpha=0.01, lam=0), "baird", steps=100_000)


def on_baird(algorithm, steps=20_000):
    task, states = td.tasks.Baird(), np.random.default_rng(0).integers(7, size=steps + 1)
    x = task.feature_matrix(None)[states]
    learner = td.Predictor(algorithm, td.Vector(8), gamma=0.99, weights=task.first_weights)
    learner.update_many(x[:-1], np.zeros(steps), x[1:], rho=7.0 * (states[1:] == 6))
    return learner.weights


@pytest.mark.parametrize("kind", [td.GTD, td.GTD2, td.TDRC, td.TrueOnlineGTD])
def test_gradient_methods_settle_on_baird(kind):
    weights = on_baird(kind(alpha=0.002, beta=0.01, lam=0))
    assert exact.projected_bellman_error("baird", weights) ** 0.5 < 0.02


def on_yu(algorithm, steps=200_000):
    task, states = td.tasks.Yu(), np.arange(steps + 1) % 2
    x = task.feature_matrix(None)[states]
    learner = td.Predictor(algorithm, td.Vector(2), gamma=0.95, weights=task.first_weights)
    learner.update_many(x[:-1], np.zeros(steps), x[1:], lam_next=np.array(task.lam)[states[1:]])
    return learner.weights


@pytest.mark.parametrize("kind", [td.TD, td.TrueOnlineTD])
def test_td_diverges_on_yu(kind):
    with pytest.raises(td.DivergenceError):
        on_yu(kind(alpha=0.005))


@pytest.mark.parametrize(
    "algorithm",
    [
        td.EmphaticTD(alpha=0.005),
        td.TrueOnlineEmphaticTD(alpha=0.005),
        *(kind(alpha=0.005, beta=0.02) for kind in (td.GTD, td.TrueOnlineGTD)),
    ],
    ids=lambda algorithm: algorithm.label(),
)
def test_emphasis_and_gradient_corrections_converge_on_yu(algorithm):
    assert abs(on_yu(algorithm)).max() < 0.01
