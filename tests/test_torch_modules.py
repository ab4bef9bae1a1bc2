import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn

import tdlambda as td
from tdlambda.storage import checkpoint

torch.set_num_threads(1)
rng = np.random.default_rng(0)
OBS, REWARDS = rng.normal(size=(21, 5)), rng.normal(size=20)


class Pretrained(nn.Module):
    """Each instance has other frozen weights, statistics and constants."""

    def __init__(self, width=4, activation=torch.tanh, norm=nn.BatchNorm1d, dtype=None):
        super().__init__()
        self.head = nn.Linear(width, 1)
        self.body = nn.Sequential(nn.Linear(5, width).requires_grad_(False), norm(width))
        self.body(torch.randn(8, 5))
        self.register_buffer("shift", torch.randn(5), persistent=False)
        self.gain, self.activation, self.dtype = torch.rand(5) + 1, activation, dtype

    def forward(self, x):
        return self.head(self.activation(self.body((x * self.gain + self.shift).to(self.dtype))))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def learned(features, obs=OBS):
    predictor = td.Predictor(td.TD(alpha=0.02), features, gamma=0.9)
    predictor.update_many(obs[:-1], REWARDS, obs[1:])
    return predictor


def shaped(module, **settings):
    return td.TorchModule(module, shape=(5,), **settings)


def start(features, run, seed=0):
    return td.Predictor(td.TD(), features, gamma=0.9, seed=(seed, run)).weights


@pytest.mark.parametrize("dtype", [None, torch.float32])
@pytest.mark.parametrize("frozen", [True, False])
def test_a_checkpoint_loads_into_a_new_module(dtype, frozen, tmp_path):
    predictor, new = learned(shaped(Pretrained(dtype=dtype), pretrained=True)), Pretrained(dtype=dtype)
    new.body[0].requires_grad_(not frozen)
    before = copy.deepcopy(new.state_dict())
    predictor.save(tmp_path / "saved")
    loaded = td.load(tmp_path / "saved", features=new)
    assert loaded.features.pretrained
    torch.testing.assert_close(new.state_dict(), before, rtol=0, atol=0)
    for each in (predictor, loaded):
        each.update(OBS[0], 1.0, OBS[1])
    np.testing.assert_array_equal(loaded.predict_many(OBS), predictor.predict_many(OBS))
    np.testing.assert_allclose(loaded.to_torch()(OBS), predictor.predict_many(OBS), atol=1e-6)


@pytest.mark.parametrize("change", [{"width": 3}, {"activation": torch.relu}, {"norm": nn.LayerNorm}])
def test_another_architecture_is_refused(change, tmp_path):
    learned(shaped(Pretrained())).save(tmp_path / "saved")
    with pytest.raises(ValueError, match="another architecture"):
        td.load(tmp_path / "saved", features=Pretrained(**change))


def test_an_older_checkpoint_needs_the_module_that_it_was_made_with(tmp_path):
    def saved_as_before(module):
        predictor = learned(shaped(module))
        arrays = {name: a for name, a in predictor._snapshot().items() if not name.startswith("features/module/")}
        settings = predictor._constructor_keywords | {"features": shaped(module, standardise=False)}
        checkpoint.write(path, "Predictor", settings, arrays)
        return predictor.predict_many(OBS)

    path, module = tmp_path / "saved", Pretrained()
    expected = saved_as_before(module)
    np.testing.assert_array_equal(td.load(path, features=module).predict_many(OBS), expected)
    with pytest.raises(ValueError, match="differs from the one that it was made with"):
        td.load(path, features=Pretrained())
    expected = saved_as_before(nn.Linear(5, 1))
    np.testing.assert_array_equal(td.load(path, features=nn.Linear(5, 1)).predict_many(OBS), expected)
    with pytest.raises(ValueError, match="6 trainable weights, and this one has 5"):
        td.load(path, features=nn.Linear(5, 1, bias=False))


def test_changing_the_module_changes_no_learner():
    module = Pretrained().double()
    predictor = learned(shaped(module))
    expected = predictor.predict_many(OBS)
    for tensor in (*module.state_dict().values(), module.shift, module.gain):
        tensor.zero_()
    module.activation = torch.relu
    for each in (predictor, predictor.copy(), pickle.loads(pickle.dumps(predictor))):
        np.testing.assert_array_equal(each.predict_many(OBS), expected)


def test_only_further_runs_start_afresh():
    module = nn.Sequential(nn.Linear(5, 8).requires_grad_(False), nn.Linear(8, 1))
    own, state = torch.cat([module[1].weight[0], module[1].bias]).detach(), torch.get_rng_state()
    for weights in (start(module, 0), start(module, 0, seed=7), start(td.TorchModule(module, pretrained=True), 3)):
        np.testing.assert_array_equal(weights, own)
    drawn = [start(module, 1), start(module, 2), start(module, 1, seed=7)]
    assert len(np.unique([own, *drawn])) == 4 * 9
    np.testing.assert_array_equal(start(module, 1), drawn[0])
    assert torch.equal(torch.get_rng_state(), state)


def test_an_actor_and_its_critic_are_drawn_separately():
    first, later = (td.Agent(td.ActorCritic(), nn.Linear(5, 2), n_actions=2, gamma=1, seed=(0, run)) for run in (0, 1))
    np.testing.assert_array_equal(first.weights, first.second_weights)
    assert (later.weights != later.second_weights).all()


def test_a_fresh_start_follows_a_custom_initialisation():
    class Custom(nn.Module):
        def __init__(self):
            super().__init__()
            self.raw, self.own = nn.Parameter(torch.randn(5)), nn.Parameter(torch.empty(5))
            self.layer = nn.Linear(5, 1)
            nn.init.normal_(self.layer.weight, std=1e-3), nn.init.zeros_(self.layer.bias)
            self.reset_parameters()

        def reset_parameters(self):
            nn.init.uniform_(self.own, 5, 6)

        def forward(self, x):
            return self.layer(x * self.raw + self.own)

    module = shaped(Custom())
    first, later = (np.split(start(module, run), [5, 10, 15]) for run in (0, 1))
    for shuffled in (0, 2):
        assert sorted(first[shuffled]) == sorted(later[shuffled]) and (first[shuffled] != later[shuffled]).any()
    assert (abs(later[1] - 5.5) <= 0.5).all() and not np.isin(later[1], first[1]).any() and later[3] == 0


@pytest.mark.parametrize(
    "narrow", [torch.Tensor.float, lambda x: x @ torch.eye(5), lambda x: torch.as_tensor(x, dtype=torch.float32)]
)
def test_float32_inside_forward(narrow):
    class Narrow(nn.Linear):
        def forward(self, x):
            return super().forward(narrow(x))

    module, plain = Narrow(5, 1), nn.Linear(5, 1)
    plain.load_state_dict(module.state_dict())
    np.testing.assert_allclose(learned(module).weights, learned(plain).weights, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_as_observations(dtype):
    obs = torch.tensor(OBS, dtype=dtype, requires_grad=True)
    expected, features = obs.detach().double().numpy(), td.Vector(5)
    forms = [obs, list(obs), [{"a": x[:2], "b": (x[2], x[3:])} for x in obs], [tuple(x) for x in obs]]
    for batch in forms:
        np.testing.assert_array_equal(features.as_rows(batch), expected)
        np.testing.assert_array_equal(features.as_row(batch[3]), expected[3])
    module = nn.Linear(5, 1)
    np.testing.assert_array_equal(learned(module, list(obs)).weights, learned(module, expected).weights)


@pytest.mark.parametrize("kind", ["mlp", "head first", "no biases"])
def test_a_silenced_network_gives_zeros_and_learns(kind):
    features, zeroed = td.MLP(5, hidden=(7, 6), sparsity=0, standardise=False), slice(-7, None)
    if kind != "mlp":
        module, zeroed = Pretrained(norm=nn.Identity), slice(5)
        module.body.requires_grad_()
        if kind == "no biases":
            module.head, zeroed = nn.Linear(4, 1, bias=False), slice(4)
        features = shaped(module)
    weights = features.first_weights(1, rng) + 0.1
    silenced = features.silenced(weights, 1)
    assert weights.all()
    weights[zeroed] = 0
    np.testing.assert_array_equal(silenced, weights)
    predictor = td.Predictor(td.TD(alpha=0.02), features, gamma=0.9, weights=silenced)
    assert not predictor.predict_many(OBS).any()
    predictor.update(OBS[0], 1.0, OBS[1])
    assert predictor.predict(OBS[0]) > 0


@pytest.mark.parametrize("end", [[nn.Sigmoid()], [nn.ReLU()], [nn.Linear(1, 1).requires_grad_(False)]])
def test_a_module_that_cannot_be_silenced_is_refused(end):
    features = td.TorchModule(nn.Sequential(nn.Linear(5, 1), *end))
    with pytest.raises(ValueError, match="cannot be made to start at 0"):
        features.silenced(features.first_weights(1, rng), 1)
