import sys

import numpy as np
import pytest
import torch
from references.own_rules import ROOT, written_in
from references.random_rules import algorithm_from
from torch import nn

import tdlambda as td

torch.set_num_threads(1)
rng = np.random.default_rng(0)
OBS, REWARDS, ACTIONS = rng.normal(size=(61, 5)), rng.normal(size=60), rng.integers(2, size=61)
ENDS = np.arange(60) % 25 == 24
MLP = td.MLP(5, hidden=(7, 6), sparsity=0, standardise=False)


def value(weights, obs, outputs):
    """The MLP in PyTorch, from the documented layout of its flat weights."""
    signal, start = torch.as_tensor(obs), 0
    for fan_in, fan_out in ((5, 7), (7, 6), (6, outputs)):
        layer = weights[start : (start := start + (fan_in + 1) * fan_out)].reshape(fan_in + 1, fan_out)
        signal = signal @ layer[:-1] + layer[-1]
        if start < len(weights):
            signal = nn.functional.leaky_relu(nn.functional.layer_norm(signal, (fan_out,)), 0.01)
    return signal


def gradient(function, weights):
    weights = torch.tensor(weights, requires_grad=True)
    return torch.autograd.grad(function(weights), weights)[0].numpy()


def test_values_and_gradients_equal_autograds():
    agent = td.Agent(td.Sarsa(alpha=0.01, lam=0), MLP, n_actions=2, gamma=0.9)
    for obs, action in zip(OBS[:10], ACTIONS, strict=False):
        weights = agent.weights
        np.testing.assert_allclose(agent.values(obs), value(torch.tensor(weights), obs, 2), atol=1e-12)
        agent.update(obs, action, 1.0, OBS[0], 0)
        np.testing.assert_allclose(agent.trace, gradient(lambda w: value(w, obs, 2)[action], weights), atol=1e-9)  # noqa: B023


@pytest.mark.parametrize(
    "first",
    [
        "m.scalars[0] = m.v @ t.x + m.v @ t.x_next",
        "m.w *= 0.5",
        "m.w += 0.3 * t.x_next; m.scalars[0] = m.w @ t.x",
        "if t.reward > 0: m.w = m.v",
        "m.w *= np.exp(-abs(m.v)); m.v *= 2; m.scalars[0] = m.w @ t.x_next",
    ],
)
def test_a_gradient_is_at_the_weights_that_the_step_began_with(first, tmp_path):
    lines = [first, "m.z += t.x", "m.z1 += t.x_next", "m.v *= 0.5", "m.z2 += m.v.gradient(t.x)"]
    algorithm = algorithm_from(lines, tmp_path / "mine.py", weights=2, traces=3, networks=True)
    predictor = td.Predictor(algorithm, MLP, gamma=0.9)
    before = predictor.state
    predictor.update(OBS[0], 1.0, OBS[1])
    for trace, weights, obs in (("z", "w", OBS[0]), ("z1", "w", OBS[1]), ("z2", "v", OBS[0])):
        expected = gradient(lambda w: value(w, obs, 1)[0], before[weights])  # noqa: B023
        np.testing.assert_allclose(predictor.state[trace], expected, atol=1e-9, err_msg=trace)


@pytest.mark.parametrize("kind", ["rmsprop", "max-norm"])
def test_per_weight_arithmetic_on_a_network_equals_numpy(kind):
    rmsprop = written_in(ROOT / "docs" / "rules.md", "RMSpropTD")[0]
    algorithm = rmsprop(alpha=1e-3) if kind == "rmsprop" else td.TD(alpha=1e-3, lam=0.8, optimizer="max-norm")
    w = td.Predictor(algorithm, MLP, gamma=0.9).weights
    z = scale = np.zeros_like(w)
    for obs, reward, next_obs, ends in zip(OBS, REWARDS, OBS[1:], ENDS, strict=False):
        now, then = (value(torch.tensor(w), point, 1).item() for point in (obs, next_obs))
        z = 0.72 * z + gradient(lambda w: value(w, obs, 1)[0], w)  # noqa: B023
        update = (reward + 0.9 * then * (1 - ends) - now) * z
        scale = 0.99 * scale + 0.01 * update**2 if kind == "rmsprop" else np.maximum(0.99995 * scale, abs(update))
        w, z = w + 1e-3 * update / ((np.sqrt(scale) if kind == "rmsprop" else scale) + 1e-8), z * (1 - ends)
    np.testing.assert_allclose(learned(algorithm, MLP).weights, w, atol=1e-9)


def test_qrc_takes_every_gradient_before_it_changes_any_weight():
    agent = td.Agent(td.QRC(alpha=0.01, beta=0.02, lam=0), MLP, n_actions=2, gamma=0.9)
    w, theta = agent.weights, agent.second_weights
    delta = agent.update(OBS[0], 1, 1.0, OBS[1])
    h = value(torch.tensor(theta), OBS[0], 2)[1].item()
    of_q, of_h = (gradient(lambda v: value(v, OBS[0], 2)[1], weights) for weights in (w, theta))
    of_delta = 0.9 * gradient(lambda v: value(v, OBS[1], 2).max(), w) - of_q
    np.testing.assert_allclose(agent.weights, w + 0.01 * ((delta - h) * of_q - h * of_delta), atol=1e-9)
    np.testing.assert_allclose(agent.second_weights, theta + 0.02 * ((delta - h) * of_h - theta), atol=1e-9)


@pytest.mark.parametrize("action", [0.7, -1.0, 3.0])
def test_the_gaussian_actor_follows_its_log_likelihood_and_entropy(action):
    agent = td.Agent(td.StreamAC(beta=1e-6, entropy=0.3), MLP, action_bounds=[(-1, 3)], gamma=0.9)
    theta = agent.second_weights
    delta = agent.update(OBS[0], [action], 1.0, OBS[1])

    def objective(weights):
        mean, spread = value(weights, OBS[0], 2)
        policy, a = (
            torch.distributions.Normal(1 + 2 * mean, 2 * nn.functional.softplus(spread)),
            torch.tensor(action).double(),
        )
        likelihood = {-1: policy.cdf(a).log(), 3: (1 - policy.cdf(a)).log()}.get(action, policy.log_prob(a))
        return likelihood + 0.3 * np.sign(delta) * policy.entropy()

    np.testing.assert_allclose(
        (agent.second_weights - theta) / (1e-6 * delta), gradient(objective, theta), rtol=1e-5, atol=1e-6
    )


def learned(algorithm, features, **settings):
    if algorithm.traits.family == "prediction":
        learner = td.Predictor(algorithm, features, gamma=0.9, **settings)
        learner.update_many(OBS[:-1], REWARDS, OBS[1:], terminated=ENDS)
    else:
        learner = td.Agent(algorithm, features, n_actions=2, gamma=0.9, **settings)
        learner.update_many(OBS[:-1], ACTIONS[:-1], REWARDS, OBS[1:], ACTIONS[1:], terminated=ENDS)
    return learner


@pytest.mark.parametrize("kind", [td.TD, td.TruncatedTD, td.OfflineLambdaReturn, td.Sarsa, td.WatkinsQ, td.TreeBackup])
def test_a_linear_module_reproduces_the_linear_learner(kind):
    algorithm = kind(alpha=0.02)
    module = nn.Linear(5, 1 if algorithm.traits.family == "prediction" else 2, bias=False)
    first = module.weight.detach().double().numpy().ravel().copy()
    expected = learned(algorithm, td.Vector(5), weights=first).weights
    np.testing.assert_allclose(learned(algorithm, module).weights, expected.ravel(), atol=1e-9)
    np.testing.assert_array_equal(module.weight.detach().ravel(), first)


@pytest.mark.parametrize("algorithm", [td.OnlineLambdaReturn(alpha=0.01), td.PengQ(alpha=0.01)])
def test_the_compiled_network_learns_what_the_same_module_does(algorithm):
    class Twin(nn.Module):
        def __init__(self, weights):
            super().__init__()
            self.weights = nn.Parameter(torch.tensor(weights))

        def forward(self, obs):
            return value(self.weights, obs[0], outputs)

    outputs = 1 if algorithm.traits.family == "prediction" else 2
    first = MLP.first_weights(outputs, rng)
    expected = learned(algorithm, td.TorchModule(Twin(first), shape=(5,))).weights
    np.testing.assert_allclose(learned(algorithm, MLP, weights=first).weights, expected, atol=1e-9)


def test_a_convolution_learns_and_resumes(tmp_path):
    torch.manual_seed(0)
    features = td.TorchModule(nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 1)), shape=(1, 4, 4))
    images = rng.normal(size=(401, 1, 4, 4))
    predictor = td.Predictor(td.TD(alpha=0.02), features, gamma=0)
    predictor.update_many(images[:-1], images[:-1, 0, 1, 1], images[1:])
    predictor.save(tmp_path / "conv.npz")
    loaded = td.load(tmp_path / "conv.npz", features=features)
    assert np.std(loaded.predict_many(images) - images[:, 0, 1, 1]) < 0.1
    assert loaded.to_torch()(torch.tensor(images[:1])).item() == pytest.approx(loaded.predict(images[0]))


def test_standardising_makes_learning_blind_to_the_units():
    predictions = []
    for scale, offset in ((1, 0), (1e3, 5e4)):
        predictor = td.Predictor(td.StreamTD(), td.MLP(5, sparsity=0), gamma=0.9)
        predictor.update_many(scale * OBS[:-1] + offset, REWARDS, scale * OBS[1:] + offset)
        predictions.append(predictor.predict_many(scale * OBS + offset))
    np.testing.assert_allclose(*predictions, atol=1e-5)


def test_stream_td_learns_the_long_walk():
    assert td.train(td.StreamTD(), "random-walk-1000", steps=30_000, interval=3000).curve.rms_error[5:].mean() < 0.25


NETWORK_CONTROL = [kind for kind in td.ALGORITHMS.values() if kind.streaming and kind is not td.StreamTD]


@pytest.mark.parametrize("kind", NETWORK_CONTROL)
def test_streaming_control_learns_cart_pole(kind):
    episodes = td.train(kind(), "CartPole-v1", steps=100_000, features=td.MLP(hidden=(32, 32))).episodes
    assert episodes.steps[-20:].mean() > 150


def test_bad_input_is_named(monkeypatch):
    with pytest.raises(ValueError, match=r"linear values only; with a network use td.TD"):
        td.Predictor(td.TrueOnlineTD(), MLP, gamma=1)
    with pytest.raises(ValueError, match=r"shape \(1, 3\), but must have shape \(1, 2\)"):
        td.Agent(td.Sarsa(), nn.Linear(5, 3), n_actions=2, gamma=1)
    with pytest.raises(ValueError, match="obs has nan at position 0"):
        td.Predictor(td.StreamTD(), td.MLP(5), gamma=1).update(OBS[0] * np.nan, 0, OBS[1])
    with pytest.raises(td.DivergenceError, match="gradients exploded"):
        learned(td.Sarsa(alpha=100), MLP)
    module = nn.Linear(5, 1)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="PyTorch is not installed"):
        td.TorchModule(module)


def test_an_error_inside_a_module_reaches_the_caller():
    class Picky(nn.Linear):
        def forward(self, obs):
            if obs.max() > 100:
                raise KeyError("too large")
            return super().forward(obs)

    predictor = td.Predictor(td.TD(), Picky(5, 1), gamma=0.9)
    with pytest.raises(KeyError, match="too large"):
        predictor.update(OBS[0], 1.0, np.full(5, 200))
    assert predictor.steps == 0 and np.isfinite(predictor.update(OBS[0], 1.0, OBS[1]))


def test_a_refused_step_leaves_the_input_scaler_alone():
    agent = td.Agent(td.Retrace(target=0.5), td.MLP(5, hidden=(8,)), n_actions=2, gamma=0.9, epsilon=0)
    agent.update_many(OBS[:-1], ACTIONS[:-1], REWARDS, OBS[1:], behaviour_prob=0.5)
    before = agent.values(OBS[0])
    with pytest.raises(ValueError, match="behaviour probability of 0"):
        agent.update(OBS[0], np.argmin(before), 1.0, OBS[1])
    np.testing.assert_array_equal(agent.values(OBS[0]), before)
