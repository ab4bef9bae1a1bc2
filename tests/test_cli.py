import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tdlambda as td
from tdlambda.cli import main


def tdlambda(line, *more):
    return main([*line.split(), *map(str, more)])


def test_train_resume_and_evaluate(tmp_path, capsys):
    halves, whole = tmp_path / "halves", tmp_path / "whole"
    assert tdlambda("train mountain-car --alpha .05 --steps 2e4 --out", whole) == 0
    assert tdlambda("train mountain-car --alpha .05 --steps 7777 --out", halves) == 0
    assert tdlambda("train mountain-car --steps 5 --out", halves) == 1
    assert "holds an earlier run" in capsys.readouterr().err
    assert tdlambda("train MountainCar-v0 --steps 5 --out", halves, "--resume", halves / "checkpoint.npz") == 1
    assert "a task other than" in capsys.readouterr().err
    assert tdlambda("train mountain-car --steps 12223 --out", halves, "--resume", halves / "checkpoint.npz") == 0
    assert (halves / "episodes.csv").read_text() == (whole / "episodes.csv").read_text()
    expected = td.train(td.TrueOnlineSarsa(alpha=0.05), "mountain-car", steps=20_000).episodes
    pd.testing.assert_frame_equal(pd.read_csv(whole / "episodes.csv"), expected)
    assert {"learning.png", "values.png"} <= {file.name for file in whole.iterdir()}
    assert tdlambda("train mountain-car --episodes 7 --out", whole, "--evaluate", whole / "checkpoint.npz") == 0
    assert len(pd.read_csv(whole / "evaluation.csv")) == 7


@pytest.mark.parametrize("task", td.tasks.TASKS)
def test_every_task_trains_with_no_flags(task, tmp_path):
    assert tdlambda(f"train {task} --steps 3000 --out", tmp_path) == 0
    assert td.load(tmp_path / "checkpoint.npz").steps == 3000
    assert (tmp_path / "values.png").exists() == (task != "cart-pole")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train mountain-car --algorithm sarza", "Did you mean 'sarsa'"),
        ("train mountain-car --set lamda=0.5", "Did you mean 'lam'"),
        ("train mountain-car --lam 2", "lam must be"),
        ("train mountain-car --alpha nan", "alpha must be"),
        ("train mountain-car --alpha .5 --episodes 50", "alpha <= 1/8"),
        ("train mountain-car --bounds 0 1", "each of the 2 dimensions"),
        ("train mountain-car --resume nothing.npz", "nothing.npz"),
        ("train mountain-car --epsilon 2:0", "epsilon's schedule"),
        ("train mountain-car --task-option max_step=3", "Did you mean 'max_steps'"),
        ("train absent.py:make", "there is no file"),
        ("train CartPole-v9", "CartPole-v"),
    ],
)
def test_an_error_is_one_line(line, message, capsys):
    assert tdlambda(line) == 1
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed


OWN_FILE = """
import gymnasium, tdlambda as td
from neighbour import HOLES

def lake(slippery):
    return gymnasium.make("FrozenLake-v1", desc=HOLES, is_slippery=slippery)

gymnasium.register("Pond-v0", lake, kwargs={"slippery": False})

class Patient(td.TrueOnlineSarsa):
    lam: float = 0.7

features = td.OneHot(4)
"""


def test_the_command_takes_own_code_options_and_schedules(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(OWN_FILE)
    (tmp_path / "neighbour.py").write_text('HOLES = ["SF", "HG"]')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    task = "train mine.py:lake --task-option slippery=false --algorithm mine.py:Patient"
    flags = "--features mine.py:features --epsilon 1:0:20ep --initial-value 0.5 --evaluate-every 100 --out run"
    assert tdlambda(f"{task} {flags} --steps 200") == tdlambda(f"{task} {flags} --steps 300") == 0
    settings = {"steps": 300, "epsilon": td.Schedule(1, 0, episodes=20), "initial_value": 0.5}
    lake = td.GymTask("FrozenLake-v1", options={"desc": ["SF", "HG"], "is_slippery": False})
    expected = td.train(td.TrueOnlineSarsa(lam=0.7), lake, **settings).episodes
    pd.testing.assert_frame_equal(pd.read_csv("run/episodes.csv"), expected)
    assert tdlambda(f"{task} --evaluate run/best.npz --episodes 3 --stochastic --out run") == 0
    assert pd.read_csv("run/evaluation.csv").total_reward.tolist() == [1, 1, 1]
    assert tdlambda("train mine.py:Pond-v0 --steps 10") == 0


def test_flags_reach_the_task_and_the_features(tmp_path):
    line = (
        "train mountain-car --task-option max_steps=50 --features tiles --feature-option tiles=(3,4) --alpha 0.1:0.01"
    )
    assert tdlambda(f"{line} --steps 100 --out", tmp_path, "--video", tmp_path / "car.gif") == 0
    agent = td.load(tmp_path / "checkpoint.npz")
    assert (agent.features.tiles, agent.algorithm.alpha) == ((3, 4), td.Schedule(0.1, 0.01, steps=100))
    assert pd.read_csv(tmp_path / "episodes.csv").steps.tolist() == [50, 50] and (tmp_path / "car.gif").exists()


def test_list_names_everything(capsys):
    assert tdlambda("list") == 0
    assert {*td.ALGORITHMS, *td.tasks.TASKS} <= set(capsys.readouterr().out.split())


def test_help_imports_nothing_heavy():
    code = "import sys, tdlambda.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tdlambda.cli" in modules and not {"numba", "pandas", "matplotlib", "duckdb", "torch"} & set(modules)


def test_ctrl_c_keeps_a_checkpoint_that_resumes_exactly(tmp_path):
    td.train(td.TrueOnlineSarsa(), "mountain-car", steps=1)  # so that the command finds it compiled
    command = ["train", "mountain-car", "--steps", "1e9", "--out", str(tmp_path / "run")]
    announce = "import tdlambda.core.pacing as p, tdlambda.cli as c, signal, sys; n = p.Pace.next\n"
    announce += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job inherits SIG_IGN
    announce += "p.Pace.next = lambda self: print(flush=True) or n(self); sys.exit(c.main(sys.argv[1:]))"
    with subprocess.Popen([sys.executable, "-c", announce, *command], stdout=subprocess.PIPE) as process:
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    resumed = td.train(tmp_path / "run" / "checkpoint.npz", "mountain-car", steps=500).learner
    np.testing.assert_array_equal(
        resumed.weights, td.train(td.TrueOnlineSarsa(), "mountain-car", steps=resumed.steps).learner.weights
    )
