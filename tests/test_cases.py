"""Small inputs that are easy to get wrong, with answers worked out by hand."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references.streams import VARIANTS, learner_for

import tdlambda as td

A, B = [0], [1]  # one active index is a one-hot state
TWO = td.Indices(2)


def step(learner, obs, reward, next_obs, **more):
    """The same transition for a predictor and, with action 0, for an agent."""
    if isinstance(learner, td.Predictor):
        return learner.update(obs, reward, next_obs, **more)
    return learner.update(obs, 0, reward, next_obs, 0, **{"terminated": False} | more)


def tabular(name, gamma, weights=None, **settings):
    """A learner of two states that has only one action, so that q is v."""
    algorithm = VARIANTS[name]
    algorithm = algorithm.replace(**{k: v for k, v in settings.items() if hasattr(algorithm, k)})
    return learner_for(algorithm, TWO, gamma, actions=1, weights=weights)


# The methods whose first updates are those of plain TD(λ). The others rescale them, or wait for a second estimate.
PLAIN = [
    name
    for name, algorithm in VARIANTS.items()
    if not (algorithm.streaming or not algorithm.rewards.discounted or name in ("lstd", "gtd2", "swift-td"))
]


@pytest.mark.parametrize("name", PLAIN)
def test_a_trace_ends_with_its_episode(name):
    learner = tabular(name, 1.0, alpha=0.5, lam=1)
    step(learner, A, 0, A, terminated=True)
    step(learner, B, 1, B, terminated=True)
    assert_allclose(learner.weights, [0, 0.5], atol=1e-12)


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
@pytest.mark.parametrize("name", VARIANTS)
def test_no_method_credits_an_earlier_episode(name, ending):
    learner = tabular(name, 1.0, lam=0.99)
    step(learner, A, 0, A, **{ending: True})
    for _ in range(3):
        step(learner, B, 1, B, terminated=True)
    assert learner.weights[0] == 0 < learner.weights[1]


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_bootstraps_unless_the_episode_also_terminates(name, terminated, value):
    learner = tabular(name, 0.9, [0, 10], alpha=1)
    step(learner, A, 1, B, terminated=terminated, truncated=True)
    assert_allclose(learner.weights, [value, 10])


@pytest.mark.parametrize("name", [name for name in PLAIN if name != "compound-td"])
def test_a_trace_decays_by_the_gamma_of_the_state_left(name):
    learner = tabular(name, 0.9, alpha=0.1, lam=1)
    step(learner, A, 0, B)
    step(learner, B, 1, B, terminated=True)
    assert_allclose(learner.weights, [0.09, 0.1])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("true-online-td", 0.25), ("td-dutch", 0.125), ("td-accumulating", 0)),
        *(("true-online-sarsa", 0.25), ("sarsa-dutch", 0.125), ("sarsa-accumulating", 0)),
    ],
)
def test_a_dutch_trace_is_not_true_online(name, value):
    learner = tabular(name, 1.0, alpha=0.5, lam=1)
    step(learner, A, 1, A)
    step(learner, A, 0, A, terminated=True)
    assert learner.weights[0] == pytest.approx(value)


@pytest.mark.parametrize("kind", [td.WatkinsQ, td.TreeBackup, td.Retrace])
def test_an_exploratory_action_is_learned_and_reaches_no_earlier_pair(kind):
    agent = td.Agent(kind(alpha=0.5, lam=1), TWO, n_actions=2, gamma=1.0, weights=[[1, 1], [0, 0]])
    agent.update(A, 0, 0, B)
    agent.update(B, 1, -10, B, terminated=True)
    assert_allclose(agent.weights, [[1, 1], [0, -5]])


@pytest.mark.parametrize("kind", [td.WatkinsQ, td.StreamQ, td.QRC])
@pytest.mark.parametrize(("rival", "kept"), [(0, 0.9), (1, 0)], ids=["tied", "better"])
def test_an_action_tied_for_best_keeps_the_trace(kind, rival, kept):
    agent = td.Agent(kind(alpha=1e-30, lam=0.9), TWO, n_actions=2, gamma=1.0, weights=[[0, rival], [0, 0]])
    agent.update(A, 0, 0, B)
    agent.update(B, 1, 0, B)
    assert_allclose(agent.trace, [[kept, 0], [0, 1]])


@pytest.mark.parametrize(
    "algorithm",
    [
        td.EmphaticTD(alpha=1, lam=0),
        td.EmphaticTDBeta(alpha=1, lam=0, decay=0.5),
        td.TrueOnlineEmphaticTD(alpha=1, lam=0),
    ],
    ids=repr,
)
def test_the_follow_on_uses_the_previous_rho(algorithm):
    learner = td.Predictor(algorithm, TWO, gamma=0.5)
    learner.update(A, 0, B, rho=2)
    learner.update(B, 0, A, rho=0.5)
    assert learner.trace[1] / 0.5 == pytest.approx(2)  # at λ = 0 the trace is ρFx


@pytest.mark.parametrize(("trace", "kept"), [("replacing", 0.9), ("clearing", 0)])
def test_replacing_is_not_clearing(trace, kept):
    agent = td.Agent(td.Sarsa(lam=0.9, trace=trace), TWO, n_actions=2, gamma=1.0)
    agent.update(A, 0, 0, A, 1)
    agent.update(A, 1, 0, B, 0)
    assert_allclose(agent.trace[:, 0], [kept, 1])


@pytest.mark.parametrize("greedy", [False, True])
def test_ties_are_broken_evenly_by_the_seed(greedy):
    def actions(seed):
        agent = td.Agent(td.Sarsa(), td.Indices(1), n_actions=3, gamma=1, epsilon=0, weights=[[1], [0], [1]], seed=seed)
        return [agent.act(A, greedy) for _ in range(2000)]

    assert set(actions(0)) == {0, 2}
    assert actions(0).count(0) == pytest.approx(1000, abs=90)  # four standard deviations
    assert actions(0) == actions(0) != actions(1)


@pytest.mark.parametrize(
    ("features", "good", "bad", "message"),
    [(TWO, A, [2], "index 2"), (TWO, A, [-1], "index -1"), (td.Vector(2), [1, 0], [1], "obs.* 2")],
)
def test_a_bad_observation_is_named_and_changes_nothing(features, good, bad, message):
    learner = td.Predictor(td.TD(alpha=0.5), features, gamma=0.9)
    learner.update(good, 1, good)
    for call in (
        lambda: learner.update(bad, 1, good),
        lambda: learner.update(good, 1, bad),
        lambda: learner.predict(bad),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    np.testing.assert_equal((learner.weights, learner.trace, learner.steps), ([0.5, 0], [1, 0], 1))


@pytest.mark.parametrize("name", [name for name, algorithm in VARIANTS.items() if hasattr(algorithm, "lam")])
def test_lam_out_of_range_is_named(name):
    with pytest.raises(ValueError, match=r"lam.*1\.5"):
        VARIANTS[name].replace(lam=1.5)


def test_a_known_task_with_unbounded_observations_has_built_in_bounds():
    features = td.train(td.Sarsa(), "CartPole-v1", steps=50).learner.features
    assert np.abs(features.bounds).max() < 10


@pytest.mark.parametrize("huge", [np.inf, 3.4e38])
def test_unbounded_dimensions_are_named(huge):
    high = np.array([4.8, huge, 0.4, huge], np.float32)
    with pytest.raises(ValueError, match=r"1, 3.*bounds"):
        td.Tiles(gymnasium.spaces.Box(-high, high))


def test_an_observation_on_or_past_a_bound_gets_the_edge_tiles():
    tiles = td.Tiles([(0, 1), (-2, 2)], tilings=8, tiles=4)
    for inside, bound, past in (([1 - 1e-9, 0], [1, 0], [2, 0]), ([0.5, -2 + 1e-9], [0.5, -2], [0.5, -1e300])):
        assert len(set(tiles(bound))) == 8
        assert list(tiles(inside)) == list(tiles(bound)) == list(tiles(past))
    with pytest.raises(ValueError, match=r"(?i)nan"):
        tiles([np.nan, 0])


def test_tilings_are_shifted_by_odd_numbers_of_units():
    tiles = td.Tiles([(0, 16)] * 3, tilings=8, tiles=2)  # a unit is 1, and a tile 8
    for dimension, odd in enumerate((1, 3, 5)):
        indices = tiles.transform(np.outer(np.arange(9) + 0.5, np.eye(3)[dimension]))
        first_edges = (indices != indices[0]).argmax(axis=0)
        assert list(-first_edges % 8) == list(np.arange(8) * odd % 8)


def test_integer_bounds_act_like_floats():
    points = np.random.default_rng(0).uniform(0, 3, (200, 2))
    integers, floats = (td.Tiles(np.array([(0, 3), (0, 1)], dtype)) for dtype in (int, float))
    np.testing.assert_array_equal(integers.transform(points), floats.transform(points))


def test_a_raw_alpha_with_many_tilings_suggests_the_right_one():
    with pytest.raises(td.DivergenceError, match="alpha <= 1/8"):
        td.train(td.TrueOnlineSarsa(alpha=0.5, lam=0.9), "mountain-car", episodes=50)


def test_a_vector_environment_is_refused_by_name():
    with pytest.raises(TypeError, match="vector environment"):
        td.train(td.Sarsa(), gymnasium.make_vec("CartPole-v1", 2, "sync", max_episode_steps=2), steps=4)
