"""Pair features are the five kinds as written, wherever features can go, and they learn from a picture."""

import importlib.metadata
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tdlambda as td
from tdlambda.training import defaults
from tdlambda.training.experiment import Experiment

SHAPE = (3, 5, 4)
# From empty to full, with many lone cells between.
DENSITIES = np.r_[0, 1, np.linspace(0.02, 0.3, 60)]
IMAGES = np.random.default_rng(0).random((len(DENSITIES), *SHAPE)) < DENSITIES[:, None, None, None]


def transcribed(image):
    """The active features, each by a name."""
    cells = [tuple(cell) for cell in np.argwhere(image)]
    lone = [cell for cell in cells if image[..., cell[2]].sum() == 1]
    padded = np.pad(image, [(0, 0), (1, 1), (0, 0)])
    names = {"bias", *cells, *(("scene", copy, *lone) for copy in range(4))}
    for (row, column, channel), other in itertools.product(cells, cells):
        offset = other[0] - row, other[1] - column
        if channel < other[2]:
            names.add(("offset", channel, other[2], offset))
        if (row, column, channel) in lone:
            names.add(("cells", row, column, channel, other))
            names.add(("patch", channel, offset, padded[other[0], other[1] : other[1] + 3].tobytes()))
    return names


class Errand(gymnasium.Env):
    """Walk to the parcel or to the letter, as the lamp that the walker carries says. The other ends the episode too."""

    observation_space, action_space = spaces.Box(0, 1, (5, 5, 4), bool), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = [divmod(int(place), 5) for place in self.np_random.choice(25, 3, replace=False)]
        self.wanted, self.steps = int(self.np_random.integers(1, 3)), 0
        return self.picture(), {}

    def step(self, action):
        (row, column), (down, right) = self.places[0], [(0, 1), (1, 0), (0, -1), (-1, 0)][action]
        self.places[0] = here = min(max(row + down, 0), 4), min(max(column + right, 0), 4)
        self.steps += 1
        reward = (here == self.places[self.wanted]) - (here == self.places[3 - self.wanted])
        return self.picture(), reward, reward != 0, self.steps == 20, {}

    def picture(self):
        image = np.zeros((5, 5, 4), bool)
        for channel, place in enumerate(self.places):
            image[*place, channel] = True
        if self.wanted == 1:
            image[*self.places[0], 3] = True
        return image


def test_any_two_images_share_just_the_features_that_the_five_kinds_say():
    features = td.Pairs(SHAPE, hash_size=2**27)  # so large that none of these collide
    lists = [row[row >= 0] for row in features.transform(IMAGES)]
    found, expected = [set(row) for row in lists], [transcribed(image) for image in IMAGES]
    assert [len(row) for row in lists] == [len(names) for names in expected]
    assert [len(a & b) for a in found for b in found] == [len(a & b) for a in expected for b in expected]
    assert np.array_equal(features(IMAGES[30]), lists[30])


def test_features_that_collide_count_once_and_stay_in_range():
    features = td.Pairs(SHAPE, hash_size=1)
    vectors = features.vectors(IMAGES)
    assert np.array_equal(np.unique(vectors), [0, 1])
    assert np.array_equal(vectors.sum(axis=1), (features.transform(IMAGES) >= 0).sum(axis=1))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: td.Pairs((10, 10)), r"\(rows, columns, channels\)"),
        (lambda: td.Pairs((10, 0, 2)), "each entry of shape"),
        (lambda: td.Pairs((1000, 1000, 30)), "the number of features"),
        (lambda: td.Pairs()(IMAGES[0]), "give the image's rows"),
        (lambda: td.Pairs(SHAPE)(IMAGES[1] * 255), "255 at row 0, column 0, channel 0; td.Pairs takes only 0 and 1"),
        (lambda: td.Pairs(SHAPE)(np.full(SHAPE, np.nan)), "has nan at row 0"),
        (lambda: td.Pairs(SHAPE)(IMAGES[0].T), r"shape \(4, 5, 3\)"),
        (lambda: td.Pairs(SHAPE).transform(IMAGES.swapaxes(1, 3)), r"shape \(4, 5, 3\)"),
        (lambda: td.Pairs(SHAPE)(np.zeros(59)), "59 entries"),
        (lambda: td.Pairs(SHAPE, max_set=59)(IMAGES[1]), "60 set cells.*max_set=59"),
        (lambda: td.train(td.Sarsa(), "mountain-car", steps=1, features=td.Pairs()), r"have shape \(2,\)"),
        (lambda: td.train(td.Sarsa(), Errand, steps=1, features=td.Pairs((4, 5, 5))), r"have shape \(5, 5, 4\)"),
    ],
)
def test_what_is_not_a_small_binary_image_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_a_horde_on_pairs_beside_real_values_learns_what_the_full_vectors_would():
    pairs, gammas, rng = td.Pairs(SHAPE, hash_size=4000), np.array([0.5, 0.9]), np.random.default_rng(0)
    values, signals = rng.normal(size=(len(IMAGES), 2)), rng.normal(size=(len(IMAGES) - 1, 2))
    features = td.Select(pairs, range(60)) + td.Select(td.Vector(2), [60, 61])
    obs, x = np.c_[IMAGES.reshape(-1, 60), values], np.c_[pairs.vectors(IMAGES), values]
    horde = td.Horde(td.TD(alpha=0.01, lam=0.5), features, gamma=gammas)
    horde.update_many(obs[:-1], signals, obs[1:])
    w, z = np.zeros((2, 2, features.size))
    for t, signal in enumerate(signals):
        z = 0.5 * gammas[:, None] * z + x[t]
        w += 0.01 * (signal + gammas * (w @ x[t + 1]) - w @ x[t])[:, None] * z
    assert features.varying
    np.testing.assert_allclose(horde.weights, w, atol=1e-12)


def test_the_defaults_learn_an_errand_from_its_picture():
    result = td.train(td.TrueOnlineSarsa(), Errand, steps=40_000)
    assert result.learner.features == td.Pairs((5, 5, 4))
    assert result.episodes.total_reward.tail(500).mean() > 0.8  # ignoring the lamp gives 0


def test_an_exported_agent_gives_the_values_of_its_features():
    features = td.Pairs(SHAPE, hash_size=5000)
    weights = np.random.default_rng(0).normal(size=(2, features.size))
    exported = td.Agent(td.TrueOnlineSarsa(), features, n_actions=2, gamma=1, weights=weights).to_torch()
    np.testing.assert_allclose(exported(IMAGES), features.vectors(IMAGES) @ weights.T, atol=1e-10)
    with pytest.raises(ValueError, match="only 0 and 1"):
        exported(2 * IMAGES[1])


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    settings = {"features": td.Pairs(hash_size=1000), "epsilon": 0.1}
    whole = td.train(td.TrueOnlineSarsa(), Errand, steps=400, **settings).learner
    td.train(td.TrueOnlineSarsa(), Errand, steps=151, **settings).learner.save(tmp_path / "part.npz")
    resumed = td.train(td.load(tmp_path / "part.npz"), Errand, steps=249).learner
    assert whole.weights.any() and np.array_equal(resumed.weights, whole.weights)


def test_only_pairs_bring_their_own_lambda_and_exploration():
    agent = Experiment(td.TrueOnlineSarsa(), Errand, steps=1000).learner(0)
    assert (agent.algorithm.lam, agent._settings.epsilon) == (0.8, td.Schedule(0.1, 0.01, steps=200))
    assert Experiment(td.TrueOnlineSarsa(lam=0.9), Errand, steps=1).algorithm.lam == 0.9
    assert Experiment(td.TrueOnlineSarsa(), Errand, steps=1, features=td.Vector(100)).algorithm.lam == 0.9


@pytest.mark.parametrize(
    ("space", "linear"),
    [
        (spaces.Box(0, 1, (10, 10, 4), np.uint8), True),
        (spaces.MultiBinary((10, 10, 4)), True),
        (spaces.Box(0, 1, (10, 10, 4)), False),
        (spaces.Box(0, 255, (10, 10, 4), np.uint8), False),
        (spaces.Box(0, 1, (20, 20, 4), bool), False),
    ],
)
def test_the_command_takes_a_linear_method_for_small_binary_images(space, linear):
    env = Errand()
    env.observation_space = space
    assert defaults.suits_linear_features(td.GymTask(env)) is linear


def test_without_minatar_the_message_says_how_to_get_it(monkeypatch):
    def missing(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "distribution", missing)
    with pytest.raises(ImportError, match="pip install minatar"):
        td.tasks.as_task("MinAtar/Asterix-v1")
