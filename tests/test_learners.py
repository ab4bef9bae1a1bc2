"""The interfaces of Predictor, Agent and Horde; the algorithms themselves have their own suite."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import tdlambda as td

rng = np.random.default_rng(0)
STREAM, REWARDS = rng.integers(30, size=(20_001, 3)), rng.normal(size=20_000)


def predictor(**settings):
    return td.Predictor(td.TD(**settings), td.Indices(30), gamma=0.9)


@pytest.mark.parametrize(
    "form",
    [np.copy, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, lambda a: a.astype(np.uint8), lambda a: a * 1.0],
)
def test_any_layout_of_the_rows_gives_the_same_result(form):
    expected = predictor().update_many(STREAM[:-1], REWARDS, STREAM[1:])
    actual = predictor().update_many(form(STREAM[:-1]), pd.Series(REWARDS, index=range(5, 20_005)), form(STREAM[1:]))
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("algorithm", [td.TD(), td.NStepTD(n=100)])
def test_rows_may_differ_in_length_and_a_terminal_one_may_be_none(algorithm):
    rows = [list(STREAM[: t % 7, t % 3]) for t in range(301)]
    sparse, dense = (
        td.Predictor(algorithm.replace(alpha=0.01), kind(30), gamma=0.9) for kind in (td.Indices, td.Vector)
    )
    vectors, ends = np.array([np.bincount(row, minlength=30) for row in rows]), np.arange(300) == 299
    sparse.update_many(rows[:-1], REWARDS[:300], [*rows[1:-1], None], terminated=ends)
    dense.update_many(vectors[:-1], REWARDS[:300], vectors[1:], terminated=ends)
    np.testing.assert_allclose(sparse.predict_many(rows), dense.predict_many(vectors), atol=1e-9)


def test_update_many_stops_before_a_bad_row_and_names_it():
    rewards, stopped, clean = REWARDS.copy(), predictor(), predictor()
    rewards[12_345] = np.inf
    with pytest.raises(ValueError, match="row 12345: reward = inf must be finite"):
        stopped.update_many(STREAM[:-1], rewards, STREAM[1:])
    clean.update_many(STREAM[:12_345], REWARDS[:12_345], STREAM[1:12_346])
    np.testing.assert_array_equal(stopped.weights, clean.weights)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": np.zeros((4, 1))}, r"reward must have shape \(4,\)"),
        ({"rewards": 1.0}, "a row for each step"),
        ({"obs": STREAM[:3]}, "obs has 3 rows"),
        ({"rho": np.ones(1)}, r"rho must have shape \(4,\)"),
        ({"rho": -1}, "rho = -1.0 must be finite and not negative"),
        ({"terminated": [0, 2, 0, 0]}, "row 1: terminated"),
        ({"gamma_next": [1, 1, 1.5, 1]}, "row 2: gamma_next = 1.5"),
        ({"interest": 2}, "would ignore it"),
        ({"rewards": list("abcd")}, "numeric"),
    ],
)
def test_bad_arrays_are_named(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        predictor().update_many(**{"obs": STREAM[:4], "rewards": REWARDS[:4], "next_obs": STREAM[1:5]} | changes)


@pytest.mark.parametrize("scale", [1, 1e3, 1e6])
def test_a_step_size_left_out_is_safe_at_any_scale(scale):
    x = scale * rng.normal(size=(20_001, 20))
    learner = td.Predictor(td.TD(), td.Vector(20), gamma=0)
    learner.update_many(x[:-1], x[:-1, 0], x[1:])
    np.testing.assert_allclose(learner.weights, np.eye(20)[0], atol=0.01)


def test_a_schedule_runs_down_and_survives_pickling():
    agent = td.Agent(td.WatkinsQ(), td.Indices(3), n_actions=2, gamma=0.9, epsilon=td.Schedule(1, 0.2, steps=4))
    seen = []
    for _ in range(6):
        seen.append(agent.epsilon)
        agent.update([0], agent.act([0]), 1.0, [1])
        agent = pickle.loads(pickle.dumps(agent))
    assert seen == pytest.approx([1, 0.8, 0.6, 0.4, 0.2, 0.2])


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [
        (td.Sarsa(), {}, "next_action is missing"),
        (td.Sarsa(), {"next_action": 0, "behaviour_prob": 0.5}, "would ignore behaviour_prob"),
        (td.Retrace(), {"behaviour_prob": 0}, "behaviour_prob = 0.0 must be above 0"),
        (td.Retrace(), {"action": 2}, r"action = 2 is out of range \(allowed: range\(0, 2\)\)"),
        (td.Retrace(), {"action": 0.5}, "out of range"),
        (td.Retrace(), {"lam_next": [0.5, 1.5]}, r"lam_next = .* must be in \[0, 1\]"),
    ],
)
def test_bad_actions_are_named(algorithm, changes, message):
    agent = td.Agent(algorithm, td.Indices(3), n_actions=2, gamma=0.9)
    with pytest.raises(ValueError, match=message):
        agent.update(**{"obs": [0], "action": 0, "reward": 1.0, "next_obs": [1]} | changes)
    assert agent.steps == 0 and not agent.weights.any()


@pytest.mark.parametrize(
    ("algorithm", "sparse"),
    [
        (td.TrueOnlineTD(alpha=0.02), True),
        (td.TrueOnlineTD(alpha=0.02), False),
        (td.TDRC(alpha=0.01), True),
        (td.EmphaticTD(alpha=0.001), True),
        (td.SwiftTD(), True),
    ],
)
def test_a_horde_equals_separate_predictors(algorithm, sparse, tmp_path):
    steps, n = 600, 11
    features, obs = (td.Indices(30), STREAM) if sparse else (td.Vector(30), np.eye(30)[STREAM[:700]].sum(axis=1))
    gamma, lam, weights = np.r_[0, rng.random(n - 1)], rng.random(n), rng.normal(size=(n, 30))
    signals, ends = rng.normal(size=(steps, n)), rng.random(steps) < 0.02
    rho = rng.choice([0, 1, 1.5], (steps, n)) if algorithm.traits.rho else np.ones((steps, n))

    horde = td.Horde(algorithm, features, gamma=gamma, lam=lam, weights=weights)
    early = horde.update_many(obs[:599], signals[:599], obs[1:600], terminated=ends[:599], rho=rho[:599])
    horde.save(tmp_path / "horde.npz")
    horde = td.load(tmp_path / "horde.npz")
    with pytest.raises(ValueError, match=r"signals\[10\] = nan"):
        horde.update(obs[0], np.r_[np.ones(10), np.nan], obs[1])
    deltas = horde.update(obs[599], signals[599], obs[600], rho=rho[599])
    for k in range(n):
        single = td.Predictor(algorithm.replace(lam=lam[k]), features, gamma=gamma[k], weights=weights[k])
        expected = single.update_many(obs[:599], signals[:599, k], obs[1:600], terminated=ends[:599], rho=rho[:599, k])
        np.testing.assert_allclose(early[:, k], expected, atol=1e-9)
        assert deltas[k] == pytest.approx(single.update(obs[599], signals[599, k], obs[600], rho=rho[599, k]), abs=1e-9)
        np.testing.assert_allclose(horde.weights[k], single.weights, atol=1e-9)
        np.testing.assert_allclose(horde.trace[k], single.trace, atol=1e-9)
        assert horde.predict(obs[5])[k] == pytest.approx(single.predict(obs[5]), abs=1e-9)


def test_nested_observations_keep_their_rows():
    learner = td.Predictor(td.TD(alpha=0.1), td.Vector(3), gamma=0.9)
    flat = rng.random((5, 3))
    nested = [{"b": row[1:], "a": row[0]} for row in flat]
    twin = learner.copy()
    learner.update_many(nested[:-1], REWARDS[:4], [(row[0], row[1:]) for row in flat[1:]])
    twin.update_many(flat[:-1], REWARDS[:4], flat[1:])
    np.testing.assert_array_equal(learner.predict_many(nested), twin.predict_many(flat))
    with pytest.raises(TypeError, match="a row for each"):
        learner.predict_many({"x": flat})


def test_a_horde_takes_rows_of_different_lengths_as_a_predictor_does():
    learners = [kind(td.TD(), td.Indices(6), gamma=0.9) for kind in (td.Horde, td.Predictor)]
    for learner, rewards in zip(learners, (1.0, [1.0, 1.0]), strict=True):
        learner.update_many([[0], [1, 2, 3]], rewards, [[1, 2, 3], None], terminated=[False, True])
    np.testing.assert_array_equal(learners[0].weights, [learners[1].weights])
    assert learners[0].weights.any()


def test_flags_in_the_place_of_the_next_action_are_refused():
    agent = td.Agent(td.WatkinsQ(), td.Indices(3), n_actions=2, gamma=0.9)
    with pytest.raises(TypeError, match="flags by name"):
        agent.update([0], 0, 1.0, [1], True, False)


def test_threads_can_share_a_learner():
    learner = predictor(alpha=0.01, lam=0.5)

    def feed(offset):
        for t in range(offset, 20_000, 4):
            learner.update(STREAM[t], 1.0, STREAM[t + 1])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(feed, range(4)))
    assert learner.steps == 20_000 and learner.predict(STREAM[0]) == pytest.approx(10, abs=0.1)


def test_each_prediction_of_a_horde_gets_its_own_default_step_size():
    horde = td.Horde(td.TrueOnlineTD(), td.Indices(30), gamma=0.9, lam=[0.9, 0, 0.5])
    horde.update_many(STREAM[:50], REWARDS[:50, None], STREAM[1:51])
    single = td.Predictor(td.TrueOnlineTD(lam=0), td.Indices(30), gamma=0.9)
    single.update_many(STREAM[:50], REWARDS[:50], STREAM[1:51])
    np.testing.assert_allclose(horde.weights[1], single.weights, atol=1e-9)


def test_the_episode_that_train_stopped_in_does_not_run_on_into_the_users():
    learner = td.train(td.TD(), "random-walk", steps=5).learner
    assert np.count_nonzero(learner.trace) > 1
    learner.update(0, 0.0, 1)
    assert learner.trace.tolist() == [1] + [0] * 18
