"""Features made of others give their parts' vectors side by side, and learn what those full vectors would."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from references import transcription_of
from references.streams import EPSILON, SIZES, VARIANTS, Stream, assert_close, random_stream

import tdlambda as td

N, SQUARE, ANY = SIZES["sparse"], [(0, 1), (0, 2)], (-np.inf, np.inf)
# Four indices, of which some repeat, and then three values, of which some are zero.
MIXED = td.Select(td.Vector(3), [6, 4, 5]) + td.Select(td.Indices(N), range(4))


class MixedStream(Stream):
    def vector(self, obs):
        return np.r_[np.take(obs, [6, 4, 5]), np.bincount(np.array(obs[:4], int), minlength=N)]


def mixed_stream(algorithm):
    lengths = (1, 30, 120, 3, 40)
    sparse, dense = (random_stream(algorithm, kind, lengths=lengths) for kind in ("sparse", "dense"))
    columns = {name: np.c_[sparse.columns[name], dense.columns[name][:, :3]] for name in ("obs", "next_obs")}
    weights = np.concatenate([dense.weights[..., :3], sparse.weights], axis=-1)
    return MixedStream(MIXED, sparse.gamma, weights, sparse.columns | columns)


def transcribed(algorithm, stream):
    reference = transcription_of(algorithm)(algorithm, stream.weights, EPSILON)
    return reference, [reference.update(step)[0] for step in stream.steps(algorithm)]


@pytest.mark.parametrize(
    ("name", "store"), [("sarsa-replacing", "lazy"), ("swift-td", "live"), ("truncated-td", "scaled")]
)
def test_a_mix_learns_what_its_full_vectors_would_in_a_sparse_store(name, store, tmp_path):
    algorithm = VARIANTS[name]
    stream = mixed_stream(algorithm)
    reference, expected = transcribed(algorithm, stream)
    first = stream.learner(algorithm)
    predictions = stream.feed(first, 0, 50)
    first.save(tmp_path / "first.npz")
    second = td.load(tmp_path / "first.npz")
    assert_close(np.r_[predictions, stream.feed(second, 50)], expected)
    assert_close(second.weights, reference.w)
    assert second._engine.rule.lowering.name == store and MIXED.sparse


def test_a_horde_on_a_mix_learns_what_each_of_its_predictions_would():
    algorithm, gammas = VARIANTS["gtd"], [0.5, 0.7, 0.9, 0.95]
    stream = mixed_stream(algorithm).without("gamma_next", "lam_next", "rho")
    horde, columns = td.Horde(algorithm, MIXED, gamma=gammas, weights=stream.weights), dict(stream.columns)
    horde.update_many(signals=np.tile(columns.pop("reward")[:, None], len(gammas)), **columns)
    for weights, gamma in zip(horde.weights, gammas, strict=True):
        assert_close(weights, transcribed(algorithm, dataclasses.replace(stream, gamma=gamma))[0].w)


def test_parts_lie_side_by_side_however_they_are_nested():
    points = np.random.default_rng(0).uniform(-0.2, 2.2, (30, 2))
    tiles, waves, ones = td.Tiles(SQUARE), td.Fourier(SQUARE, order=1), np.ones((30, 1))
    sparse, dense, mixed = tiles + td.Bias(), td.Bias() + waves, td.Select(tiles + waves, [2, 0])
    np.testing.assert_array_equal(sparse.transform(points), np.c_[tiles.transform(points), ones * tiles.size])
    np.testing.assert_array_equal(dense.transform(points), np.c_[ones, waves.transform(points)])
    full = np.c_[np.eye(tiles.size)[tiles.transform(points)].sum(axis=1), waves.transform(points)]
    np.testing.assert_array_equal(mixed.transform(np.c_[points[:, 1], np.nan * ones, points[:, 0]]), full)
    np.testing.assert_array_equal(sparse.vectors(points), np.c_[full[:, : tiles.size], ones])

    def traits(f):
        return f.sparse, f.always_binary, f.can_be_binary, f.squared_norm, f.obs_width

    assert traits(sparse) == (True, True, True, 9, 2)
    assert traits(dense) == (False, False, False, 5, 2)
    assert traits(mixed) == (True, False, False, 12, None)
    assert traits(MIXED) == (True, False, True, None, None)
    assert (tiles + waves) + td.Bias() == td.Concat(tiles, waves, td.Bias()) != td.Concat(waves, tiles, td.Bias())


def test_limits_are_the_narrowest_of_any_part():
    features = td.Select(td.Tiles(SQUARE), [2, 0]) + td.Select(td.RBF([(-1, 1)]), [0]) + td.Vector(4)
    assert features.limits == ((0, 1), ANY, (0, 1), ANY)
    assert MIXED.limits is None


def test_compositions_of_states_take_tables_by_state_and_survive_a_new_process(tmp_path):
    features = td.OneHot(19) + td.Bias()
    result = td.train(td.TrueOnlineTD(alpha=0.02), "random-walk", episodes=300, features=features, lam=[0.5] * 19)
    assert result.episodes.rms_error.iloc[-1] < 0.2 < result.episodes.rms_error.iloc[0]
    assert pickle.loads(pickle.dumps(features)) == features == features.replace()
    result.learner.save(tmp_path / "walk.npz")
    code = "import sys, tdlambda as td; learner = td.load(sys.argv[1]); print(learner, learner.weights[-1])"
    shown = subprocess.check_output([sys.executable, "-c", code, tmp_path / "walk.npz"], text=True)
    assert shown.strip() == f"{result.learner} {result.learner.weights[-1]}"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: td.Concat(), "number of parts must be at least 1"),
        (lambda: td.Bias() + td.MLP(), "MLP is a network"),
        (lambda: td.Select(td.MLP(), [0]), "MLP is a network"),
        (lambda: td.Bias() + 1, "each part must be features"),
        (lambda: td.Vector(2) + td.Vector(3), r"takes 3 numbers and Vector\(n=2\) takes 2; td.Select"),
        (lambda: td.Vector(2) + td.Select(td.Vector(1), [2]), "takes 2 numbers and Select.* takes 3"),
        (lambda: td.OneHot(3) + td.OneHot(4), "the same states"),
        (lambda: td.Indices(9) + td.Bias(), "needs a fixed length"),
        (lambda: td.Select(td.Vector(2), [0]), "1 dimensions are selected"),
        (lambda: td.Select(MIXED, [0, 1]), "2 dimensions are selected.* takes 7"),
        (lambda: td.Select(td.Vector(1), 0), "must be a list of dimensions"),
        (lambda: td.Select(td.Vector(1), [-1]), "at least 0"),
        (lambda: MIXED([0] * 6), "has 6 entries.* reads dimension 6"),
        (lambda: MIXED([0, 0, 0, 0, 0, np.nan, 0]), "nan at position 5"),
        (lambda: MIXED([0, 0.5, 0, 0, 0, 0, 0]), "0.5 at position 1.* whole number"),
        (lambda: MIXED([0, 1e30, 0, 0, 0, 0, 0]), "at position 1.* whole number"),
        (lambda: MIXED([0, N, 0, 0, 0, 0, 0]), r"in dimensions \[0, 1, 2, 3\] has the index 37"),
        (lambda: td.train(td.Sarsa(), "mountain-car", steps=1, features=MIXED), "task's observation has 2 entries"),
        (lambda: td.train(td.Sarsa(), "mountain-car", steps=1, features=td.Vector(3) + td.Bias()), "takes 3"),
        (lambda: td.train(td.TD(), "random-walk", steps=1, features=td.OneHot(9) + td.Bias()), "does not cover"),
        (lambda: td.Predictor(td.TD(trace="replacing"), td.Bias() + td.RBF(SQUARE), gamma=1), "binary"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()
