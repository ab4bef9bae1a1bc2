import io

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import tdlambda as td

torch.set_num_threads(1)
rng = np.random.default_rng(0)
OBS = (rng.normal(size=(41, 5)) * [1, 1e-9, 0, 300, 1] + [0, 0, 0, 0, 7]).astype(np.float32).astype(float)
OBS[0] = 0  # on the edge of a tile
STATES, REWARDS, ACTIONS = rng.integers(9, size=41), rng.normal(0, 50, 40), rng.integers(2, size=40)
BOUNDS = [(-0.7, 0.7), (-1e-9, 1e-9), (-1, 1), (-500, 500), (6, 8)]
COMPOSED = td.Tiles(BOUNDS, groups=[(3, 0), (4,)]) + td.Select(td.RBF(BOUNDS[3:], centres=(2, 3)), [3, 4]) + td.Bias()
MLP = td.MLP(5, hidden=(7, 6), sparsity=0)


class OneAtATime(nn.Linear):
    def forward(self, x):
        return super().forward(x.view(1, -1))


def streamed(features, obs=OBS):
    predictor = td.Predictor(td.StreamTD(), features, gamma=0.9)
    predictor.update_many(obs[1:-1], REWARDS[1:], obs[2:])
    return predictor


def convolution():
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 3, (1, 2)), nn.BatchNorm2d(3), nn.LeakyReLU(), nn.Flatten(), nn.Linear(12, 1)
    return td.TorchModule(nn.Sequential(*layers), shape=(1, 1, 5))


def linear(features):
    """With the values that it must give, from the features alone."""
    weights = np.random.default_rng(0).normal(size=features.size)
    obs = {td.Indices: np.c_[STATES, STATES[::-1], STATES], td.OneHot: STATES - 3}.get(type(features))
    obs = obs if obs is not None else STATES if features.obs_width == 1 else OBS
    x = features.transform(obs)
    return (
        td.Predictor(td.TD(), features, gamma=1, weights=weights),
        obs,
        weights[x].sum(1) if x.dtype.kind == "i" else x @ weights,
    )


def through_onnx(module, obs, path, **options):
    example = torch.zeros_like(torch.tensor(obs[:1]))
    torch.onnx.export(module, (example,), path, input_names=["obs"], verbose=False, **options)
    return onnxruntime.InferenceSession(path).run(None, {"obs": obs})[0]


def assert_close(found, expected, rounding=1e-12):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=rounding * np.abs(expected).max())


@pytest.mark.parametrize(
    "features",
    [
        td.OneHot(9, start=-3), td.Aggregation(9, 4), td.Table(rng.normal(size=(9, 3))), td.Vector(5), td.Indices(9),
        td.Tiles(BOUNDS, tiles=2, categorical=(4,)), td.Tiles(BOUNDS, hash_size=1001), td.Fourier(BOUNDS, order=2),
        COMPOSED,
    ],
    ids=lambda features: features.label(),
)  # fmt: skip
def test_linear_features(features):
    predictor, obs, expected = linear(features)
    module = predictor.to_torch()
    assert_close(module(torch.tensor(obs)), expected)
    assert_close(module(torch.tensor(obs[3])), expected[3])
    assert_close(module(torch.tensor(obs).float()), expected)
    assert_close(module.float()(torch.tensor(obs).float()), expected, 1e-5)


@pytest.mark.parametrize("features", [MLP, convolution(), OneAtATime(5, 1)], ids=["mlp", "convolution", "batch of one"])
def test_a_network_with_both_scalers(features):
    predictor, state = streamed(features), torch.get_rng_state()
    module, expected = predictor.to_torch(), predictor.predict_many(OBS)
    assert not any(part.training for part in module.modules()) and torch.equal(torch.get_rng_state(), state)
    predictor.update(OBS[1], 1e3, OBS[2])
    obs = torch.tensor(OBS).float().reshape(-1, *getattr(features, "shape", None) or (5,))
    for found in (module(obs), module(obs.flatten(1)), torch.stack([module(each) for each in obs])):
        assert_close(found, expected)
    torch.save(module, file := io.BytesIO())
    assert_close(torch.load(io.BytesIO(file.getvalue()), weights_only=False)(obs), expected)
    example = obs if isinstance(features, OneAtATime) else obs[:1]
    assert_close(torch.jit.trace(module, example)(obs), expected)


def test_an_mlp_of_numbered_states():
    agent = td.Agent(td.Sarsa(), td.MLP(9, one_hot=True, hidden=(7, 6)), n_actions=2, gamma=1)
    assert_close(agent.to_torch()(torch.tensor(STATES)), agent.values_many(STATES))


def test_a_horde_and_an_initial_value():
    weights = rng.normal(size=(3, 5))
    horde = td.Horde(td.TD(), td.Vector(5), gamma=[0.9, 0.1, 0.5], weights=weights)
    assert_close(horde.to_torch()(torch.tensor(OBS)), OBS @ weights.T)
    assert td.Predictor(td.TD(), td.Vector(5), gamma=1, initial_value=20).to_torch()(OBS).tolist() == [20] * len(OBS)


def test_a_softmax_actor_and_its_critic():
    agent = td.Agent(td.ActorCritic(), td.Vector(5), n_actions=3, gamma=1, weights=rng.normal(size=(3, 5)))
    agent._engine.state.rule.store.write(1, (theta := rng.normal(size=(3, 5))).reshape(-1, 1))
    assert_close(agent.to_torch()(torch.tensor(OBS)), OBS @ theta.T)
    assert_close(agent.to_torch(critic=True)(torch.tensor(OBS)), OBS @ agent.weights[:1].T)


def test_a_gaussian_actor():
    agent = td.Agent(td.StreamAC(), MLP.replace(standardise=False), action_bounds=[(2.9, 3.1), (-np.inf, 0)], gamma=1)
    means, deviations = agent.to_torch()(torch.tensor(OBS)).split(2, dim=1)
    assert_close(means, [agent.act(obs, greedy=True) for obs in OBS])
    assert (means[:, 1] == 0).any()
    drawn = np.array([agent.act(OBS[1])[0] for _ in range(4000)])
    quantiles = np.quantile(drawn, [0.4013, 0.5987])  # half a deviation apart, and not clipped
    assert 2 * np.diff(quantiles).item() == pytest.approx(deviations[1, 0].item(), rel=0.1)


@pytest.mark.parametrize("kind", ["mlp", "mlp in float32", "convolution", "batch of one", "hashed", "fourier"])
def test_onnx_runtime_agrees(kind, tmp_path):
    if kind in ("hashed", "fourier"):
        predictor, _, expected = linear(
            td.Tiles(BOUNDS, hash_size=1001) if kind == "hashed" else td.Fourier(BOUNDS, order=2)
        )
    else:
        predictor = streamed({"convolution": convolution(), "batch of one": OneAtATime(5, 1)}.get(kind, MLP))
        expected = predictor.predict_many(OBS)
    module = predictor.to_torch().float() if kind.endswith("float32") else predictor.to_torch()
    found = through_onnx(module, OBS.astype(np.float32), tmp_path / "m.onnx", dynamic_shapes=({0: "batch"},))
    assert_close(found, expected, 1e-10 if kind in ("mlp", "hashed", "fourier") else 1e-5)


def test_bad_input_is_named():
    class Shifted(td.OneHot):
        def compile(self, outputs):
            return td.OneHot(self.n, start=1).compile(outputs)

    with pytest.raises(TypeError, match="cannot export Shifted; it takes Aggregation, "):
        td.Predictor(td.TD(), Shifted(3), gamma=1).to_torch()
    states, vectors = (td.Predictor(td.TD(), f, gamma=1).to_torch() for f in (td.OneHot(3), td.Vector(5)))
    for state in (-1, 3, 0.5):
        with pytest.raises(ValueError, match="whole numbers from 0 to 2"):
            states(torch.tensor([0, state]))
    with pytest.raises(ValueError, match=r"shape \(5, 4\), but must be an observation of 5"):
        vectors(torch.zeros(5, 4))
    with pytest.raises(ValueError, match="must be finite"):
        vectors(torch.full((5,), torch.nan))
