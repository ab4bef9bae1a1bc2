"""What a release must go on giving: its stored files when they carry on, and its seeded runs.

This uses documented names only, so that it runs under later releases. To pin one, install it and run
`python tests/references/releases.py store tests/stored/N`, delete what an earlier folder covers, and run the same with
`pin`. The tests run `replay` in a fresh process.
"""

import functools
import shutil
import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

import tdlambda as td

ROWS, SAVED_AT = 160, 75
CONTROL = ("sarsa", "-q", "gq", "qrc", "retrace", "tree-backup", "actor", "-ac")


class OwnRule(td.Algorithm):
    """Everything that the first manual shows of `m` and `t`."""

    lam: float = 0.7
    width: float = 0.3

    traits = td.Traits(weights=2, traces=3)

    @staticmethod
    def rule(m, t):
        w, v, z = m.w, m.v, m.z
        if t.first:
            v.assign(w)
        m.scalars[2] = 0.5 * m.scalars[2] + t.delta
        for k in range(3):
            trace = m.trace(k)
            trace *= t.gamma * t.lam / (k + 1)
            trace += t.x
        z.replace(t.x_next, 0.5)
        either = t.x if t.delta > 0 else t.x_next
        v -= t.alpha * (v @ either) * either
        w *= 0.999
        w += t.alpha * m.scalars[2] / (m.p.width + z.l1_norm() + abs(m.trace(2) @ v)) * m.trace(1)


def own_reset(rng):
    return (rng.uniform(0.0, 0.1),)


def own_step(state, action, rng, p):
    position = min(max(state[0] + rng.normal(p.stride * (2 * action - 1), 0.01), 0.0), 1.0)
    return (position,), -1.0, position == 1.0


def fed(learner, rows):
    """What the learner predicts for some rows of one fixed stream, and what it then holds."""
    rng, features = np.random.default_rng(0), learner.features
    points, rewards = rng.normal(0, 0.5, (ROWS + 1, 6)), rng.normal(size=ROWS)
    obs = points.argsort(axis=1)[:, :2] if isinstance(features, td.Indices) else points
    actions, ends = rng.integers(2, size=ROWS + 1), np.isin(np.arange(ROWS), (9, 50, 130))
    now, then = obs[:-1][rows], obs[1:][rows]
    if isinstance(learner, td.Agent):
        seen = learner.update_many(now, actions[:-1][rows], rewards[rows], then, actions[1:][rows], ends[rows])
        seen = np.r_[seen, [learner.act(row) for row in now[:20]]]
    elif isinstance(learner, td.Horde):
        seen = learner.update_many(now, rewards[rows, None], then, terminated=ends[rows])
    else:
        seen = learner.update_many(now, rewards[rows], then, terminated=ends[rows])
    return {"seen": seen, "weights": learner.weights, "trace": learner.trace}


def trained(result):
    tables = {
        name: getattr(result, name).drop(columns="rms_td_error", errors="ignore").to_numpy(float)
        for name in ("episodes", "curve")
    }
    return tables | {"weights": result.learner.weights, "trace": result.learner.trace}


def learner_for(name, features):
    algorithm, gamma = td.ALGORITHMS[name](), 1.0 if name.startswith("differential") else 0.9
    if any(part in name for part in CONTROL):
        return td.Agent(algorithm, features, n_actions=2, gamma=gamma, epsilon=td.Schedule(0.9, 0.2, steps=120))
    return td.Predictor(algorithm, features, gamma=gamma)


def learners():
    """One of each kind of state, by the name of its file."""
    sparse, dense, network = td.Indices(6), td.Vector(6), td.MLP(6, hidden=(5,), sparsity=0)
    for kind, features, names in (
        ("sparse", sparse, "true-online-gtd htd emphatic-td truncated-td swift-td stream-td stream-ac qrc gq"),
        ("sparse", sparse, "differential-sarsa differential-actor-critic dutch-monte-carlo n-step-sarsa"),
        ("dense", dense, "true-online-emphatic-td tdrc swift-td online-lambda-return compound-td peng-q actor-critic"),
        ("network", network, "stream-td qrc"),
    ):
        for name in names.split():
            yield f"{name}-{kind}", learner_for(name, features)
    yield "own-rule", td.Predictor(OwnRule(alpha=0.05), sparse, gamma=0.9)
    for name, features in (("gtd", sparse), ("td", dense), ("swift-td", sparse), ("lstd", dense)):
        yield f"horde-{name}", td.Horde(td.ALGORITHMS[name](), features, gamma=np.linspace(0.95, 0, 10))


SMALL = td.MLP(hidden=(16, 16), sparsity=0)
# Each is stopped in the middle of an episode and saved, and is also run whole from its seed.
RUNS = {
    "walk": (td.TrueOnlineTD(), "random-walk", {}),
    "collision": (td.GTD(), "collision", {}),
    "car": (td.TrueOnlineSarsa(), "mountain-car", {}),
    "grid": (td.ExpectedSarsa(), "gridworld", {}),
    "access": (td.DifferentialSarsa(), "access-control", {}),
    "pole": (td.ActorCritic(), "cart-pole", {}),
    "gym-tiles": (td.WatkinsQ(), "CartPole-v1", {}),
    "gym-network": (td.StreamQ(), "CartPole-v1", {"features": SMALL}),
    "gym-gaussian": (td.StreamAC(), "Pendulum-v1", {"features": SMALL}),
}


def later_runs():
    """Like RUNS, with what format 3 added. Each task is made anew."""
    scaled = gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    falling = td.TrueOnlineSarsa(alpha=td.Schedule(0.3, 0.1, steps=200, delay=20))
    return {
        "masked": (td.TrueOnlineSarsa(), "Taxi-v4", {}),
        "wrapped": (td.TrueOnlineSarsa(), scaled, {"features": td.Tiles([(-3, 3)] * 4, tilings=16, tiles=4)}),
        "levels": (
            falling,
            td.GymTask("MountainCarContinuous-v0", action_levels=3),
            {"temperature": 1, "initial_value": 2},
        ),
    }


def in_folder(path, steps):
    return trained(
        td.train(td.TrueOnlineSarsa(), "mountain-car", steps=steps, evaluate_every=100, evaluation_episodes=1, out=path)
    )


def folder_carried_on(path):
    with tempfile.TemporaryDirectory() as scratch:
        return in_folder(shutil.copytree(path, Path(scratch, "run")), 330)


def sweeps():
    """The arguments of each stored sweep."""
    corridor = td.CustomTask(own_reset, own_step, bounds=[(0, 1)], n_actions=2, params={"stride": 0.2})
    shared = {"episodes": 3, "runs": 4}
    streaming = {"features": SMALL, "epsilon": td.Schedule(1, 0.1, steps=50)}
    yield "sweep", shared | {"algorithms": td.Grid(td.TD, alpha=[0.1, 0.2], lam=0.5), "task": "random-walk"}
    yield "sweep-own-rule", shared | {"algorithms": td.Grid(OwnRule, alpha=[0.01, 0.05]), "task": "boyan"}
    yield "sweep-own-task", shared | {"algorithms": [td.Sarsa(), td.NStepSarsa(n=2)], "task": corridor}
    yield "sweep-gym", {"algorithms": td.StreamQ(), "task": "CartPole-v1", "steps": 100, "runs": 2, **streaming}


def log(rows):
    rng, hours = np.random.default_rng(0), np.arange(400)
    level, flow = np.sin(hours / 24 * 2 * np.pi) + rng.normal(0, 0.1, 400), rng.normal(size=400).cumsum()
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=400, freq="h"), "y": level, "flow": flow})[rows]


def store(folder):
    """Write the files, but for the sweeps that are there already."""
    for name, learner in learners():
        fed(learner, slice(SAVED_AT))
        learner.save(folder / f"{name}.npz")
    for name, (algorithm, task, settings) in (RUNS | later_runs()).items():
        td.train(algorithm, task, steps=130, seed=3, **settings).learner.save(folder / f"train-{name}.npz")
    in_folder(folder / "run", 130)
    forecaster = td.Forecaster("y", horizons=2, ahead=3, quantiles=(0.1, 0.9), above={"y": 0.5})
    forecaster.update_many(log(slice(300)))
    forecaster.save(folder / "calendar.state")
    for name, arguments in sweeps():
        if not (folder / name).exists():
            td.sweep(**arguments, out=folder / name)


def carried_on(path):
    if path.stem.startswith("train-") or path.stem in ("agent", "network"):
        task = {"agent": "mountain-car", "network": "CartPole-v1"}.get(path.stem) or (RUNS | later_runs())[
            path.stem[6:]
        ][1]
        return trained(td.train(path, task, steps=200))
    own = {"algorithm": OwnRule(alpha=0.05)} if path.stem == "own-rule" else {}
    return fed(td.load(path, **own), slice(SAVED_AT, None))


def forecast(path):
    rows = log(slice(300, None))
    table = td.Forecaster.load(path).update_many(rows if path.stem == "calendar" else rows[["y"]])
    return {"forecasts": table.iloc[:, 1:].to_numpy()}


def swept(path, arguments):
    """The stored runs must all be found again, and equal new ones."""
    with tempfile.TemporaryDirectory() as scratch:
        out, to_do = shutil.copytree(path, Path(scratch, "sweep")), [0]
        stored = td.sweep(**arguments, out=out, progress=lambda done, total: to_do.append(total))
        return {"stored": stored.scores, "repeated": max(to_do), "again": td.sweep(**arguments, jobs=1).scores}


def seeded(algorithm, task, settings):
    return trained(td.train(algorithm, task, steps=300, runs=3, seed=5, **settings))


def cases(folder):
    """Functions by name, each of which gives arrays by name."""
    found = {path.stem: functools.partial(carried_on, path) for path in sorted(folder.glob("*.npz"))}
    found |= {path.stem: functools.partial(forecast, path) for path in sorted(folder.glob("*.state"))}
    found |= {
        name: functools.partial(swept, folder / name, arguments)
        for name, arguments in sweeps()
        if (folder / name).exists()
    }
    found |= {path.name: functools.partial(folder_carried_on, path) for path in folder.glob("run")}
    pinned = (name for name in RUNS if (folder / f"train-{name}.npz").exists())
    return found | {f"seeded-{name}": functools.partial(seeded, *RUNS[name]) for name in pinned}


def replay(folder, out, names=()):
    results = {name: case() for name, case in cases(folder).items() if name in names or not names}
    with open(out, "wb") as file:
        np.savez_compressed(file, **{f"{name}/{key}": a for name, parts in results.items() for key, a in parts.items()})


if __name__ == "__main__":
    command, folder = sys.argv[1], Path(sys.argv[2])
    if command == "store":
        store(folder)
    elif command == "pin":
        replay(folder, folder / "carried-on.expected")
    else:
        replay(folder, sys.argv[3], sys.argv[4:])
