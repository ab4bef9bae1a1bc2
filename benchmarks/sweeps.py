"""What a sweep adds to the learning that it does: time, memory, and the use of a second core."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib

import tdlambda as td
from benchmarks.timing import Row, command, race
from tdlambda.training.experiment import Experiment
from tdlambda.training.side_by_side import WIDTH, run_side_by_side

ALPHAS, LAMS = td.linear_range(0.01, 1, 50), td.linear_range(0, 0.95, 20)
MILLION = """task = "random-walk"
episodes = 10
runs = 1000
[[algorithm]]
name = "true-online-td"
alpha = { linear = [0.01, 1, 50] }
lam = { linear = [0, 0.95, 20] }
"""


def measure() -> Iterator[Row]:
    yield from _overhead("1,000 settings of 100 runs", ALPHAS, LAMS, 100)
    yield from _overhead("100 settings of 1,000 runs", ALPHAS[::5], LAMS[::2], 1000)
    if joblib.cpu_count() > 1:
        two, one = race(*(_car_sweep("mountain-car", runs=400, jobs=jobs) for jobs in (2, 1)))
        yield Row("mountain-car sweep on two cores", two, one, "one core", target=1 / 1.8)
    built_in = td.tasks.MountainCar()
    own = td.CustomTask(_reset, _step, bounds=built_in.spaces.bounds, n_actions=3, gamma=1.0, max_steps=5000)
    seconds = race(*(_car_sweep(task, runs=50, jobs=1) for task in (own, built_in)))
    yield Row("sweep of a user's own mountain car", *seconds, "the built-in one", target=1.2)
    yield Row("peak memory of 1,000,000 runs and their report", _peak_megabytes(), 1000, "1 GB", "MB", target=1)


def _overhead(case: str, alphas: list[float], lams: list[float], runs: int) -> Iterator[Row]:
    def swept() -> Any:
        with tempfile.TemporaryDirectory() as out:
            grid = td.Grid(td.TrueOnlineTD, alpha=alphas, lam=lams)
            return td.sweep(grid, "random-walk", episodes=10, runs=runs, jobs=1, out=out).summary

    rows = [[Experiment(td.TrueOnlineTD(alpha=a, lam=lam), "random-walk", episodes=10) for a in alphas] for lam in lams]

    def in_turn() -> None:
        for experiment in itertools.chain(*rows):
            experiment.run(range(runs))

    def side_by_side() -> None:
        for row, first in itertools.product(rows, range(0, len(alphas), WIDTH)):
            run_side_by_side(row[first : first + WIDTH], range(runs))

    ours, plain, in_lanes = race(swept, in_turn, side_by_side)
    yield Row(f"stored random-walk sweep, {case}", ours, plain, "its bare runs, one at a time", target=1.5)
    yield Row(f"stored random-walk sweep, {case}", ours, in_lanes, "its bare runs, side by side", target=1.5)


def _car_sweep(task: Any, runs: int, jobs: int) -> Callable[[], Any]:
    grid = td.Grid(td.TrueOnlineSarsa, alpha=[0.02, 0.04, 0.06, 0.08], lam=[0.8, 0.9])
    same = {"features": td.Tiles(td.tasks.MountainCar.spaces.bounds), "epsilon": 0.0, "episodes": 50}
    return lambda: td.sweep(grid, task, **same, runs=runs, jobs=jobs).summary


def _peak_megabytes() -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.toml").write_text(MILLION)
        return command(["sweep", "sweep.toml", "--out", "out"], folder)[1]


def _reset(rng: Any) -> tuple[float, float]:
    return rng.uniform(-0.6, -0.4), 0.0


def _step(state: Any, action: int, rng: Any) -> tuple[Any, float, bool]:
    position, velocity = state
    velocity = min(max(velocity + 0.001 * (action - 1) - 0.0025 * math.cos(3 * position), -0.07), 0.07)
    position = min(position + velocity, 0.5)
    if position <= -1.2:
        position, velocity = -1.2, 0.0
    return (position, velocity), -1.0, position >= 0.5
