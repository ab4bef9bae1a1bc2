"""One summary.csv, however the work is spread or stopped."""

import contextlib
import importlib
import json
import shutil
import socket
import subprocess
import sys
import time

import gymnasium
import pandas as pd
import pytest

import tdlambda as td
from tdlambda.cli import main
from tdlambda.sweeps.batches import run_batch

RUNS = 24 * 50
SWEEP = """
task = "random-walk"
episodes = 10
runs = 50
[[algorithm]]
name = "td"
alpha = { log = [0.05, 0.8, 8] }
lam = [0, 0.8, 1]
"""
DAWDLER = """
import sys, time
import tdlambda as td
td.sweep(**td.read_sweep(sys.argv[1]), out=sys.argv[2], jobs=1, progress=lambda done, total: time.sleep(0.3))
"""
OWN_CODE = """
import tdlambda as td

def reset(rng):
    return (rng.uniform(0.0, 0.5),)

def step(state, action, rng, p):
    x = min(max(state[0] + p.stride * (2 * action - 1) + rng.normal(0.0, 0.02), 0.0), 1.0)
    return (x,), -1.0, x >= 1

def cell(obs, out):
    out[0] = int(obs[0] * 9)

class Mine(td.Algorithm):
    traits = td.Traits(family="sarsa")

    @staticmethod
    def rule(m, t):
        w = m.w
        w += t.alpha * t.delta * t.x

line = td.CustomTask(reset, step, bounds=[(0, 1)], n_actions=2, params={"stride": 0.1}, max_steps=200)
cells = td.CustomFeatures(cell, inputs=1, n=10, active=1)
"""
OWN_SWEEP = """
task = { name = "own.py:line", stride = [0.1, 0.2] }
features = "own.py:cells"
episodes = 5
runs = 6
[[algorithm]]
name = "own.py:Mine"
alpha = 0.3
"""
PACKAGE = {
    "__init__": 'import gymnasium\ngymnasium.register("Maze-v0", "maze.envs:Maze", max_episode_steps=20)',
    "costs": "import maze.envs\nSCALE = 1\ndef cost(at):\n    return SCALE * (1 + at)",
    "late": "import pathlib\nFEE = float(pathlib.Path('fee.txt').read_text())",  # which a Dask worker's folder lacks
    "envs": """
import threading
import gymnasium
from . import costs

LOCK = threading.Lock()

class Walls:
    first = 0

class Maze(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)
    length = 3

    def reset(self, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        from .late import FEE
        with LOCK:
            self.at = max(Walls().first, self.at + 2 * action - 1)
        return self.at, -costs.cost(self.at) - FEE, self.at == self.length, False, {}

class Halved(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 2
""",
}


@contextlib.contextmanager
def process(*arguments, **options):
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL, **options)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def summary(file, out, *flags):
    assert main(["sweep", str(file), "--out", str(out), *flags]) == 0
    return (out / "summary.csv").read_bytes() if (out / "summary.csv").exists() else None


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "sweep.toml"
    path.write_text(SWEEP, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def expected(file):
    return summary(file, file.parent / "one", "--jobs", "1")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback, in a folder of their own."""
    distributed = pytest.importorskip("distributed")
    home = tmp_path_factory.mktemp("cluster")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "at.json"
    with contextlib.ExitStack() as stack:
        stack.enter_context(process("-m", "dask", "scheduler", "--port", 0, *local, cwd=home))
        worker = "-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *local
        wait_for(lambda: (home / "at.json").exists() and (home / "at.json").read_text().endswith("}"))
        workers = [stack.enter_context(process(*worker, cwd=home)) for _ in range(2)]
        address = json.loads((home / "at.json").read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_two_jobs(file, expected, tmp_path):
    assert summary(file, tmp_path, "--jobs", "2") == expected


def test_shards_copied_together(file, expected, tmp_path):
    for shard in (1, 2, 3):
        assert summary(file, tmp_path / str(shard), "--shard", f"{shard}/3") is None
        shutil.copytree(tmp_path / str(shard), tmp_path / "all", dirs_exist_ok=True)
    stored = pd.read_parquet(tmp_path / "all/runs", columns=["setting", "run"])
    assert len(stored) == len(stored.drop_duplicates()) == RUNS
    assert summary(file, tmp_path / "all") == expected


def test_the_last_shard_in_a_shared_folder_finishes_the_sweep(tmp_path):
    walk = {"algorithms": td.Grid(td.TD, lam=[0, 0.5, 0.8]), "task": "random-walk", "episodes": 3, "runs": 5}
    first, last = (td.sweep(**walk, out=tmp_path, shard=(index, 2)) for index in (0, 1))
    assert first.missing > 0 == last.missing
    pd.testing.assert_frame_equal(last.best, td.sweep(**walk).best, check_exact=True)


def test_killed_and_resumed(file, expected, tmp_path):
    with process("-c", DAWDLER, file, tmp_path):
        wait_for(lambda: any(tmp_path.glob("runs/*.parquet")))
    assert 0 < len(pd.read_parquet(tmp_path / "runs", columns=["run"])) < RUNS
    assert summary(file, tmp_path) == expected
    assert len(pd.read_parquet(tmp_path / "runs", columns=["run"])) == RUNS + 50


def test_a_registered_environment_on_processes():
    gymnasium.register("ShortLake-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", max_episode_steps=7)
    lake = td.Grid("ShortLake-v0", is_slippery=[True, False])
    one, two = (
        td.sweep(td.Sarsa(), lake, episodes=9, runs=4, metric="steps", better="lower", jobs=jobs).runs
        for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert one.score.nunique() > 2 and one.score.max() <= 7


def test_own_code_reaches_workers_that_cannot_import_it(cluster, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN_CODE)
    (file := tmp_path / "own.toml").write_text(OWN_SWEEP)
    assert summary(file, tmp_path / "far", "--scheduler", cluster[0]) == summary(file, tmp_path / "near", "--jobs", "1")
    monkeypatch.syspath_prepend(tmp_path)
    own = importlib.import_module("own")
    task = td.Grid(own.line, stride=[0.1, 0.2])
    imported = td.sweep(own.Mine(alpha=0.3), task, features=own.cells, episodes=5, runs=6, scheduler=cluster[0])
    assert imported.summary["mean"].tolist() == pytest.approx(
        pd.read_csv(tmp_path / "near/summary.csv")["mean"].tolist()
    )
    assert imported.summary["mean"].nunique() == 2

    (tmp_path / "own.py").write_text(OWN_CODE.replace("t.delta", "t.delta / 2"))
    with pytest.raises(ValueError, match="different experiment"):
        td.sweep(**td.read_sweep(file), out=tmp_path / "near")


@pytest.fixture
def mazes(tmp_path, monkeypatch):
    """Writes and imports a package, and gives tasks from it that a script has changed since."""

    def forget():
        for name in ("maze", "maze.costs", "maze.late", "maze.envs"):
            sys.modules.pop(name, None)
        for name in ("Maze-v0", "Inner-v0", "Outer-v0"):
            gymnasium.registry.pop(name, None)

    def load(fee):
        forget()
        for name, text in PACKAGE.items():
            (tmp_path / f"maze/{name}.py").write_text(text)
        (tmp_path / "fee.txt").write_text(fee)
        envs = importlib.import_module("maze.envs")
        envs.costs.SCALE, envs.Maze.length = 3, 4
        (tmp_path / "maze/costs.py").write_text(PACKAGE["costs"].replace("1 + at", "9 + at"))  # too late to count
        monkeypatch.setattr("__main__.ScriptsMaze", type("ScriptsMaze", (envs.Maze,), {}), raising=False)
        gymnasium.register("Inner-v0", "__main__:ScriptsMaze", max_episode_steps=9)
        gymnasium.register("Outer-v0", lambda: envs.Halved(gymnasium.make("Inner-v0")))
        return {"id": "maze:Maze-v0", "nested": "Outer-v0", "object": envs.Halved(gymnasium.make("Maze-v0"))}

    (tmp_path / "maze").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield load
    forget()


def maze_scores(tasks, **where):
    return td.sweep(td.Sarsa(), tasks, episodes=3, runs=2, rerun_best=False, **where).scores.tolist()


def test_own_environments_on_processes(mazes):
    tasks = mazes("0.5")
    assert maze_scores(tasks, jobs=2) == maze_scores(tasks, jobs=1)


def test_own_environments_on_a_cluster_that_has_run_their_earlier_code(mazes, cluster):
    found = []
    for fee in ("0.5", "1.5"):
        tasks = mazes(fee)
        found.append(maze_scores(tasks, scheduler=cluster[0]))
        assert found[-1] == maze_scores(tasks, jobs=1)
    assert found[0] != found[1]


def test_enough_is_submitted_for_an_adaptive_cluster_to_grow(cluster, monkeypatch):
    distributed, targets = pytest.importorskip("distributed"), []

    def nap(settings, runs, metric):
        time.sleep(0.25)  # as long as a batch is meant to take
        return run_batch(settings, runs, metric)

    def ask(done, total):
        if done:
            targets.append(client.sync(client.scheduler.adaptive_target))
        if done > 6:
            raise KeyboardInterrupt

    monkeypatch.setattr("tdlambda.sweeps.batches.run_batch", nap)
    monkeypatch.setattr("tdlambda.sweeps.batches._BATCH_RECORDS", 1)
    with distributed.Client(cluster[0], set_as_default=False) as client, pytest.raises(KeyboardInterrupt):
        td.sweep(td.TD(), "random-walk", episodes=1, runs=1000, scheduler=client, progress=ask)
    assert max(targets) > len(cluster[1])


def test_dask_with_a_worker_killed_midway(file, expected, cluster, tmp_path):
    address, (victim, _) = cluster

    def kill(done, total):
        if RUNS / 3 < done < RUNS:
            victim.kill()

    td.sweep(**td.read_sweep(file), out=tmp_path, scheduler=address, progress=kill).report(tmp_path)
    assert victim.wait(timeout=10) != 0
    assert (tmp_path / "summary.csv").read_bytes() == expected


def test_an_unreachable_scheduler(file, tmp_path, capsys, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("tdlambda.training.workers._CONNECT_SECONDS", 0.5)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert main(["sweep", str(file), "--out", str(tmp_path / "out"), "--scheduler", address]) == 1
    assert "no Dask scheduler answers" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
