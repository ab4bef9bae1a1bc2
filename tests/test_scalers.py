import numpy as np
import pytest
from torch import nn

import tdlambda as td

rng = np.random.default_rng(0)
OBS, SIGNS = rng.normal(size=(301, 5)), rng.choice([-1.0, 1.0], 300)
MLP = td.MLP(5, hidden=(7, 6), sparsity=0)


def predictions(obs, rewards, gamma=0.9):
    predictor = td.Predictor(td.StreamTD(), MLP, gamma=gamma)
    predictor.update_many(obs[:-1], rewards, obs[1:])
    return predictor.predict_many(obs)


@pytest.mark.parametrize("reward", [1, -250, 1e-9, 1e9])
@pytest.mark.parametrize("gamma", [0, 0.5])
def test_a_constant_reward_is_predicted(reward, gamma):
    found = predictions(np.ones((1001, 5)), np.full(1000, reward), gamma)
    np.testing.assert_allclose(found, reward / (1 - gamma), rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-20, 1e-9, 1e-5, 1e9, np.array([1e-9, 1, 1e9, 1e-6, 1e3])])
def test_the_scale_of_the_inputs_does_not_matter(scale):
    np.testing.assert_allclose(predictions(scale * OBS, SIGNS), predictions(OBS, SIGNS), atol=1e-4)


@pytest.mark.parametrize("scale", [1e-20, 1e-9, 1e-5, 1e9])
@pytest.mark.parametrize("zeros", [0, 20])
def test_the_scale_of_the_rewards_does_not_matter(scale, zeros):
    rewards = np.r_[np.zeros(zeros), SIGNS[zeros:]]
    np.testing.assert_allclose(predictions(OBS, scale * rewards) / scale, predictions(OBS, rewards), atol=1e-4)


@pytest.mark.parametrize(("level", "move"), [(0, 1), (5, -1), (0, 1e-9), (1e9, 1e9)])
def test_a_constant_input_that_moves_is_clipped(level, move):
    predictor = td.Predictor(td.StreamTD(), nn.Linear(5, 1, bias=False), gamma=0, weights=1.0)
    still, moved = np.full((400, 5), float(level)), level + move * np.eye(5)[0]
    predictor.update_many(still, np.zeros(400), still)
    value = 10 * np.sign(move) * 1e-4  # the unit of rewards that have all been zero
    assert predictor.predict(moved) == pytest.approx(value)
    assert predictor.update(moved, 0.0, moved) == pytest.approx(-value)
    with pytest.raises(ValueError, match="obs has inf"):
        predictor.predict(moved + np.inf)


def test_inputs_that_are_not_standardised_are_not_clipped():
    assert td.Predictor(td.TD(), nn.Linear(5, 1, bias=False), gamma=0, weights=1.0).predict(np.full(5, 100)) == 500


def test_a_rare_reward_is_bounded_by_its_unit_and_not_clipped(tmp_path):
    predictor, still = td.Predictor(td.StreamTD(), MLP, gamma=0), np.ones((10_000, 5))
    predictor.update_many(still, np.zeros(10_000), still)
    assert predictor.update(still[0], 3.0, still[0]) == pytest.approx(3)
    predictor.save(tmp_path / "saved")
    loaded = td.load(tmp_path / "saved")
    loaded.update(still[0], 0.0, still[0])
    assert loaded._engine.number("reward_unit") == pytest.approx(0.3)
