"""Files written by released versions keep opening. Never rewrite those in tests/stored; add a migration instead."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import releases
from test_logs_forecasts import returns

import tdlambda as td

STORED = Path(__file__).parent / "stored"
GROUPS = 2
# The key of a user's own code is a digest of its bytecode, which each version of Python writes differently.
PINNED_BYTECODE = sys.version_info[:2] == (3, 11)


@pytest.mark.parametrize("group", range(GROUPS))
@pytest.mark.parametrize(
    "folder", sorted({path.parent for path in STORED.glob("*/*.npz")}), ids=lambda folder: folder.name
)
def test_stored_files_carry_on_and_seeded_runs_repeat_in_a_fresh_process(folder, group, tmp_path):
    names = [name for name in releases.cases(folder) if PINNED_BYTECODE or not name.startswith("sweep-own")]
    names = [name for name in names if not (folder / f"{name}.state").exists()][group::GROUPS]
    subprocess.run([sys.executable, "-P", releases.__file__, "replay", folder, tmp_path / "out", *names], check=True)
    with np.load(folder / "carried-on.expected") as expected, np.load(tmp_path / "out") as found:
        assert {key.partition("/")[0] for key in found} == set(names)
        for key in found:
            np.testing.assert_allclose(found[key], expected[key], rtol=1e-9, atol=1e-9, err_msg=key)


@pytest.mark.parametrize(
    "features",
    [td.Tiles([(0, 1)]), td.OneHot(3), td.Vector(1), td.Fourier([(0, 1)]), td.Table([[1], [2]]), td.MLP(1)],
    ids=lambda features: features.label(),
)
def test_load_works_as_a_processs_first_call(features, tmp_path):
    td.Agent(td.Sarsa(), features, n_actions=2, gamma=1, epsilon=td.Schedule(1, 0, steps=9)).save(tmp_path / "saved")
    program = "import sys, tdlambda as td; print(td.load(sys.argv[1]).features.label())"
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path / "saved"], text=True).split() == [
        features.label()
    ]


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_checkpoints_open_whole(path):
    learner, expected = td.load(path.with_suffix(".npz")), json.loads(path.read_text())
    assert learner.steps == expected["steps"]
    for name in ("weights", "trace"):
        np.testing.assert_allclose(getattr(learner, name), expected[name], rtol=1e-9, atol=1e-12)


def test_a_checkpoint_carries_on_in_the_middle_of_its_episode():
    resumed = td.train(STORED / "1" / "agent.npz", "mountain-car", episodes=1).episodes
    assert resumed.episode.tolist() == [0] and resumed.steps[0] > 50


@pytest.mark.parametrize("path", sorted(STORED.glob("[12]/calendar.state")), ids=lambda path: path.parent.name)
@pytest.mark.parametrize("learn", [True, False])
def test_an_earlier_forecaster_carries_on_with_what_it_had_learned(path, learn, tmp_path):
    log, forecaster = releases.log(slice(300, None)), td.Forecaster.load(path)
    assert (forecaster.scores().rows > 250).all() and (forecaster.scores().ratio < 0.8).all()
    forecaster.save(tmp_path / "state")
    outcomes = np.column_stack([returns(log.y, gamma) for gamma in (1 / 2, np.exp(-1 / 6))])
    with np.load(path.parent / "carried-on.expected") as expected:
        forecasts = [
            expected["calendar/forecasts"],
            td.Forecaster.load(tmp_path / "state").update_many(log, learn=learn).iloc[:, 1:].to_numpy(),
            td.predict(log, "y", horizons=(2, "6h")).iloc[:, 1:].to_numpy(),
        ]
    theirs, ours, afresh = (((each - outcomes)[:70] ** 2).mean(axis=0) for each in forecasts)
    assert (ours < 1.3 * theirs).all() and (ours < afresh / 10).all()


def test_a_forecaster_carries_on_as_it_did():
    """Its analogues are compared in float32, whose last digits differ among processors."""
    with np.load(STORED / "4" / "carried-on.expected") as expected:
        found = releases.forecast(STORED / "4" / "calendar.state")["forecasts"]
        np.testing.assert_allclose(found, expected["calendar/forecasts"], atol=1e-4)


def test_a_forecasters_state_opens():
    assert td.Forecaster.load(STORED / "1" / "forecaster.state").update({"y": 3.0})["y@2"] == pytest.approx(3, abs=2)


def test_a_sweep_opens_in_a_later_release_but_is_not_added_to(tmp_path, monkeypatch):
    monkeypatch.setattr("tdlambda.sweeps.folder.__version__", "99")
    out, grid = shutil.copytree(STORED / "1" / "sweep", tmp_path / "sweep"), td.Grid(td.TD, alpha=[0.1, 0.2], lam=0.5)
    stored = pd.read_parquet(out / "runs").query("run < 4")["all"]
    assert sorted(td.sweep(grid, "random-walk", episodes=3, runs=4, out=out).runs.score) == sorted(stored)
    with pytest.raises(ValueError, match=r"computed by tdlambda 0\.1\.0"):
        td.sweep(grid, "random-walk", episodes=3, runs=5, out=out)
