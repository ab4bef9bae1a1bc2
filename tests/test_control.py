"""Masks, softmax exploration, schedules, initial values, and slips in the user's own loop."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tdlambda as td

STATES, ACTIONS, GAMMA, ALPHA, LAM, EPSILON = 6, 4, 0.9, 0.1, 0.8, 0.3


def masked_stream(seed, n=300):
    """A state's mask is drawn anew at each visit, and an episode ends now and then."""
    rng = np.random.default_rng(seed)
    masks = rng.random((n + 1, ACTIONS)) < 0.5
    masks[np.arange(n + 1), actions := rng.integers(ACTIONS, size=n + 1)] = True
    return rng.integers(STATES, size=n + 1), actions, masks, rng.normal(size=n), rng.random(n) < 0.05


def greedy(q, mask, epsilon=0.0):
    best = mask & (q == q[mask].max())
    return epsilon * mask / mask.sum() + (1 - epsilon) * best / best.sum()


def softmax(q, mask, temperature=0.5):
    return (weights := mask * np.exp(q / temperature)) / weights.sum()


TABLE = np.tile([0.1, 0.2, 0.3, 0.4], (STATES, 1))
# Each with its agent's settings, its target policy, and the c of z = γcz + x from π(A|S) and b(A|S).
METHODS = {
    "watkins": (td.WatkinsQ, {}, greedy, lambda pi, b: LAM * (pi > 0)),
    "retrace": (td.Retrace, {}, greedy, lambda pi, b: LAM * min(1, pi / b)),
    "softmax": (td.ExpectedSarsa, {"temperature": 0.5, "epsilon": None}, softmax, lambda pi, b: LAM),
    "table": (
        lambda **settings: td.TreeBackup(target=TABLE, **settings), {},
        lambda q, mask: TABLE[0] * mask / (TABLE[0] @ mask), lambda pi, b: LAM * pi,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", METHODS)
def test_masked_actions_are_left_out_of_every_target(name, tmp_path):
    kind, settings, target, cut = METHODS[name]
    states, actions, masks, rewards, ends = masked_stream(0)
    q, z = np.random.default_rng(1).normal(size=(ACTIONS, STATES)), np.zeros((ACTIONS, STATES))
    settings = {"n_actions": ACTIONS, "gamma": GAMMA, "epsilon": EPSILON, "weights": q.copy()} | settings
    at_once, one_by_one = (td.Agent(kind(alpha=ALPHA, lam=LAM), td.OneHot(STATES), **settings) for _ in range(2))
    for t, (s, a, following) in enumerate(zip(states, actions, states[1:], strict=False)):
        z *= GAMMA * cut(target(q[:, s], masks[t])[a], greedy(q[:, s], masks[t], EPSILON)[a])
        z[a, s] += 1
        later = 0 if ends[t] else target(q[:, following], masks[t + 1]) @ q[:, following]
        q += ALPHA * (rewards[t] + GAMMA * later - q[a, s]) * z
        z *= not ends[t]
        if t == 100:
            one_by_one.save(tmp_path / "agent.npz")
            one_by_one = td.load(tmp_path / "agent.npz")
        one_by_one.update(s, a, rewards[t], following, terminated=ends[t], next_mask=masks[t + 1])
    at_once.update_many(states[:-1], actions[:-1], rewards, states[1:], terminated=ends, next_mask=masks[1:])
    np.testing.assert_allclose(at_once.weights, q, atol=1e-9)
    np.testing.assert_allclose(one_by_one.weights, q, atol=1e-9)


@pytest.mark.parametrize(
    ("algorithm", "settings", "policy"),
    [
        (td.WatkinsQ(), {"epsilon": EPSILON}, lambda q, mask: greedy(q, mask, EPSILON)),
        (td.ExpectedSarsa(), {"temperature": 0.5}, softmax),
        (td.ActorCritic(), {}, lambda q, mask: mask / mask.sum()),
    ],
)
def test_actions_are_drawn_from_the_policy_over_the_allowed_ones(algorithm, settings, policy):
    q, mask = np.array([9.0, 0.5, 0.5, -0.2]), np.array([False, True, True, True])
    agent = td.Agent(algorithm, td.OneHot(1), n_actions=4, gamma=1, weights=q[:, None], **settings)
    shares = np.bincount([agent.act(0, mask=mask) for _ in range(5000)], minlength=4) / 5000
    assert shares[0] == 0 and shares == pytest.approx(policy(q, mask), abs=0.025)
    assert {agent.act(0, greedy=True, mask=[0, 0, 0, 1]) for _ in range(9)} == {3}


def test_an_actor_learns_by_the_mask_that_it_acted_under():
    agent = td.Agent(td.ActorCritic(alpha=0.1, beta=1.0), td.OneHot(1), n_actions=4, gamma=1)
    agent.act(0, mask=[1, 0, 1, 0])
    agent.update(0, 2, 1.0, None, terminated=True)
    assert agent.second_weights.ravel().tolist() == [-0.5, 0, 0.5, 0]


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ({"next_mask": [0, 0, 0, 0]}, "next_mask allows no action"),
        ({"next_mask": [1, 1]}, r"shape \(4,\)"),
        ({"next_mask": [0, -np.inf, 0, 0]}, "1 for each allowed action"),
        ({"mask": [0, 1, 1, 1]}, r"action = 0 is not among those that its mask allows, \[1, 2, 3\]"),
    ],
)
def test_a_bad_mask_is_named_and_changes_nothing(masks, message):
    agent = td.Agent(td.WatkinsQ(), td.OneHot(2), n_actions=4, gamma=1)
    with pytest.raises(ValueError, match=message):
        agent.update(0, 0, 1.0, 1, **masks)
    assert agent.steps == 0 and not agent.weights.any()


class Strict(gymnasium.Wrapper):
    """Taxi, where a masked action is an error. The mask can be hidden from the first `info`, or under another key."""

    def __init__(self, key="action_mask", at_reset=True):
        super().__init__(gymnasium.make("Taxi-v4"))
        self.key, self.at_reset = key, at_reset

    def reset(self, **options):
        obs, info = super().reset(**options)
        self.mask = info["action_mask"] | (not self.at_reset)
        return obs, {self.key: self.mask} if self.at_reset else {}

    def step(self, action):
        assert self.mask[action]
        *outcome, info = super().step(action)
        self.mask = info["action_mask"]
        return *outcome, {self.key: self.mask}


def test_train_and_evaluate_heed_an_environments_mask():
    for task in (
        Strict(),
        Strict(at_reset=False),
        td.GymTask(Strict("legal"), action_mask="legal"),
        td.GymTask(Strict("legal"), action_mask=lambda env: env.mask),
    ):
        agent = td.train(td.TrueOnlineSarsa(), task, steps=500, epsilon=0.5).learner
        td.evaluate(td.train(agent, task, steps=50).learner, task, episodes=1)
    with pytest.warns(RuntimeWarning, match="trained with action masks"):
        agent.act(0)
    with pytest.raises(ValueError, match="had no 'legal' in its info"):
        td.train(td.TrueOnlineSarsa(), td.GymTask("Taxi-v4", action_mask="legal"), steps=500)
    with pytest.raises(AssertionError):
        td.train(td.TrueOnlineSarsa(), td.GymTask(Strict(), action_mask=False), steps=500)


def prediction_stream(n=200):
    rng = np.random.default_rng(0)
    return rng.random((n + 1, 3)), rng.normal(size=n)


@pytest.mark.parametrize("end", [0.02, 0.0])
def test_true_online_td_under_a_schedule_keeps_alpha_inside_its_trace(end):
    (x, rewards), w, e, old = prediction_stream(), np.zeros(3), np.zeros(3), 0.0
    for t, reward in enumerate(rewards):
        alpha, value, later = np.interp(t, [20, 120], [0.3, end]), w @ x[t], w @ x[t + 1]
        e = GAMMA * LAM * e + alpha * (1 - GAMMA * LAM * e @ x[t]) * x[t]
        w, old = w + (reward + GAMMA * later - value) * e + (value - old) * (e - alpha * x[t]), later
    algorithm = td.TrueOnlineTD(alpha=td.Schedule(0.3, end, steps=100, delay=20), lam=LAM)
    predictor, horde = (
        td.Predictor(algorithm, td.Vector(3), gamma=GAMMA),
        td.Horde(algorithm, td.Vector(3), gamma=GAMMA, n=3),
    )
    predictor.update_many(x[:70], rewards[:70], x[1:71])
    (predictor := predictor.copy()).update_many(x[70:-1], rewards[70:], x[71:])
    horde.update_many(x[:-1], rewards[:, None], x[1:])
    np.testing.assert_allclose(np.vstack([predictor.weights, horde.weights]), [w] * 4, atol=1e-7)
    assert predictor.alpha == pytest.approx(end, abs=1e-9)


def test_initial_value_gives_what_a_table_filled_with_it_does():
    by_value, by_weights = (
        td.train(td.TrueOnlineTD(), "random-walk", episodes=20, **start)
        for start in ({"initial_value": 3}, {"weights": 3})
    )
    np.testing.assert_allclose(by_value.episodes.rms_error, by_weights.episodes.rms_error)
    np.testing.assert_allclose(by_value.learner.copy().predict_many(range(19)), by_weights.learner.weights)


@pytest.mark.parametrize("features", [td.Vector(3), td.MLP(3, hidden=(4,))], ids=["vector", "network"])
def test_values_start_at_initial_value_and_leave_it(features):
    predictor, (x, _) = td.Predictor(td.TD(alpha=0.05), features, gamma=0, initial_value=-7), prediction_stream(3000)
    x[:, 0] = 1
    assert predictor.predict_many(x).tolist() == [-7] * len(x)
    predictor.update_many(x[:-1], np.ones(3000), x[1:])
    assert predictor.predict(x[0]) == pytest.approx(1, abs=0.1)


def test_a_network_of_equal_weights_is_refused():
    with pytest.raises(ValueError, match="initial_value"):
        td.train(td.StreamQ(), "CartPole-v1", steps=9, weights=1.0)


@pytest.mark.parametrize("algorithm", [td.TrueOnlineTD(alpha=0.1), td.TD(alpha=0.1), td.EmphaticTD(alpha=0.01)])
@pytest.mark.parametrize("features", [td.Vector(3), td.Indices(4)], ids=["vector", "indices"])
def test_a_gap_between_rows_cuts_the_trace_as_a_truncation_does(algorithm, features):
    (x, rewards), rng = prediction_stream(), np.random.default_rng(1)
    obs = x if isinstance(features, td.Vector) else np.array([[0, 1], [2, 1], [3, 2]])[np.arange(201) % 3]
    kept = np.flatnonzero(rng.random(200) < 0.8)
    kept = kept[np.r_[True, np.diff(kept) % 3 != 1] | np.r_[True, np.diff(kept) == 1]]
    now, then, rewards = obs[kept], obs[kept + 1], rewards[kept]
    gaps = np.r_[(then[:-1] != now[1:]).any(axis=1), False]
    then = then[:, ::-1] if isinstance(features, td.Indices) else then  # the order of indices says nothing
    told, untold, singly = (td.Predictor(algorithm, features, gamma=GAMMA) for _ in range(3))
    told.update_many(now, rewards, then, truncated=gaps)
    untold.update_many(now, rewards, then)
    for t, row in enumerate(zip(now, rewards, then, strict=True)):
        (singly := singly.copy() if t % 9 == 0 else singly).update(*row)
    assert 10 < gaps.sum() < 100
    np.testing.assert_allclose([untold.weights, singly.weights], [told.weights] * 2, atol=1e-12)


def test_a_horde_cuts_its_traces_at_a_gap_too():
    (x, rewards), kept = prediction_stream(), np.flatnonzero(np.arange(200) % 7)
    told, untold = (td.Horde(td.TrueOnlineTD(alpha=0.1), td.Vector(3), gamma=GAMMA, n=3) for _ in range(2))
    told.update_many(x[kept], rewards[kept, None], x[kept + 1], truncated=kept % 7 == 6)
    untold.update_many(x[kept], rewards[kept, None], x[kept + 1])
    np.testing.assert_allclose(untold.weights, told.weights, atol=1e-12)


def test_a_method_that_puts_updates_off_refuses_a_gap():
    predictor = td.Predictor(td.NStepTD(n=3), td.Indices(9), gamma=1)
    with pytest.raises(ValueError, match=r"row 1: obs is not the last transition's next_obs.*truncated=True"):
        predictor.update_many([[0], [5]], [1, 1], [[1], [6]])


def test_a_flag_in_the_place_of_the_next_action_is_refused():
    agent = td.Agent(td.WatkinsQ(), td.OneHot(2), n_actions=2, gamma=1)
    for flags in ([1], [0], [1.0], [np.int64(1)], [0, 1], [True], [False, True]):
        with pytest.raises(TypeError, match="by name"):
            agent.update(0, 0, 1.0, 1, *flags)
        with pytest.raises(TypeError, match="by name"):
            agent.update_many([0], [0], [1.0], [1], *([flag] for flag in flags))
    agent.update(0, 0, 1.0, 1, 1, True, False)  # a loop written for Sarsa serves every method
    assert agent.steps == 1


def test_one_overwritten_buffer_as_both_ends_is_refused_but_a_state_may_lead_to_itself():
    buffer, predictor = np.ones(3), td.Predictor(td.TD(), td.Vector(3), gamma=GAMMA)
    predictor.update(buffer, 1.0, buffer), predictor.update(buffer, 1.0, buffer)
    agent = td.Agent(td.WatkinsQ(), td.Tiles([(0, 2)] * 3), n_actions=2, gamma=1)
    action, buffer[0] = agent.act(buffer), 2
    for update in (lambda: predictor.update(buffer, 1.0, buffer), lambda: agent.update(buffer, action, 1.0, buffer)):
        with pytest.raises(ValueError, match="keep a copy"):
            update()
    assert (predictor.steps, agent.steps) == (2, 0)


def test_masks_of_each_dimension_allow_their_combinations():
    for space, masks, allowed in (
        (
            spaces.MultiDiscrete([2, 3], start=[1, -1]),
            [([0, 1], [1, 0, 1]), [0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1]],
            {(2, -1), (2, 1)},
        ),
        (spaces.MultiBinary(3), [[1, 2, 0]], {(1, 0, 0), (1, 1, 0)}),
    ):
        agent = td.Agent(td.WatkinsQ(), td.OneHot(1), action_space=space, gamma=1, epsilon=1)
        for mask in masks:
            assert {tuple(agent.act(0, mask=mask).tolist()) for _ in range(40)} == allowed


def test_a_horde_past_the_limit_is_refused_before_it_takes_memory():
    with pytest.raises(ValueError, match="predictions must be at most 10,000,000"):
        td.Horde(td.TD(), td.Vector(1), gamma=np.broadcast_to(0.5, 10**7 + 1))
