import functools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdlambda as td
from tdlambda.storage import checkpoint
from tdlambda.training.budget import Budget


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    predictor = td.Predictor(td.TD(), td.Indices(9), gamma=0.9)
    predictor.update_many([[1, 2], [3, 4]], [1, 2], [[3, 4], [5, 6]])
    path = tmp_path_factory.mktemp("saved") / "learner.npz"
    predictor.save(path)
    return predictor, path


@settings(max_examples=400)
@given(st.floats(0, 1, exclude_max=True), st.binary(max_size=4), st.sampled_from([0, 1, 4, 10**6]))
def test_any_damage_is_an_error_or_harmless(saved, place, inserted, removed):
    predictor, path = saved
    original, damaged = path.read_bytes(), path.with_name("damaged.npz")
    at = int(place * len(original))
    damaged.write_bytes(original[:at] + inserted + original[at + removed :])
    try:
        loaded = td.load(damaged)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_array_equal(loaded.weights, predictor.weights)


def rewritten(path, folder, **changes):
    with np.load(path) as archive:
        np.savez(folder / "edited.npz", **dict(archive) | changes)
    return folder / "edited.npz"


def test_an_edited_index_is_noticed(saved, tmp_path):
    with pytest.raises(ValueError, match="checksum"):
        td.load(rewritten(saved[1], tmp_path, **{"lazy/z/live": np.full(9, 10**9, np.int32)}))


def test_a_pickle_is_never_opened(saved, tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        td.load(rewritten(saved[1], tmp_path, extra=np.array([{}], object)))


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    header = json.dumps({"format": "tdlambda-checkpoint", "version": 99}).encode()
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        td.load(rewritten(saved[1], tmp_path, header=np.frombuffer(header, np.uint8)))


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    predictor, path = saved
    before = path.read_bytes()

    def full_disk(file, **entries):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="No space"):
        predictor.save(path)
    assert path.read_bytes() == before and not list(path.parent.glob(".*"))


def test_a_checkpoint_holds_lasting_state_by_name_and_no_scratch(tmp_path):
    agent = td.train(td.StreamQ(optimizer="max-norm"), "cart-pole", steps=30, features=td.MLP(hidden=(4,))).learner
    agent.save(tmp_path / "before")
    agent.values(np.ones(4)), agent.act(np.zeros(4), greedy=True)
    agent.save(tmp_path / "after")
    with np.load(tmp_path / "before") as before, np.load(tmp_path / "after") as after:
        assert json.loads(before["header"].tobytes())["version"] == 3
        assert {name.split("/")[1] for name in before if name.startswith("vectors/")} == {"w", "z", "w.largest"}
        np.testing.assert_array_equal(before["vectors/w/entries"].ravel(), agent.weights)
        np.testing.assert_equal(dict(before), dict(after))


def test_stored_names_and_sweep_keys_do_not_follow_class_names(tmp_path, request):
    def rename(kind, name):
        kind.__name__ = kind.__qualname__ = name

    def stored():
        td.Predictor(td.TD(), td.OneHot(2), gamma=1).save(tmp_path / "saved")
        swept = td.sweep(td.TD(), "boyan", episodes=1, runs=1, features=td.OneHot(13), jobs=1)
        return checkpoint.read(tmp_path / "saved")[0], swept.settings[0].key, swept.settings[0].columns["algorithm"]

    before = stored()
    for kind in (td.TD, td.OneHot, td.Predictor, td.tasks.Boyan, Budget):
        request.addfinalizer(functools.partial(rename, kind, kind.__name__))
        rename(kind, "Renamed")
    assert stored() == before
