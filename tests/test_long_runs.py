"""Saving as a run goes, carrying on after a kill, and watching."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import tdlambda as td
from tdlambda.training import progress

SARSA = td.TrueOnlineSarsa()
TABLES = ("episodes", "curve", "evaluations")


def assert_same(result, expected):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name), check_exact=True)
    np.testing.assert_array_equal(result.learner.weights, expected.learner.weights)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr("tdlambda.training.folder.RunFolder.write_pictures", lambda *arguments, **keywords: None)


# The environment signals its own process at a given step. Saves are due after every slice.
SCRIPT = """
import os, sys, gymnasium, tdlambda as td, tdlambda.training.progress

class Killing(gymnasium.Wrapper):
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps == int(os.environ["AT"]):
            os.kill(os.getpid(), int(os.environ["SIGNAL"]))
        return super().step(action)

tdlambda.training.progress.SECONDS_BETWEEN_SAVES = float(os.environ["SECONDS"])
td.train(td.TrueOnlineSarsa(), Killing(gymnasium.make("CartPole-v1")), steps=30_000, out=sys.argv[1],
         evaluate_every=9000, evaluation_task="CartPole-v1", evaluation_episodes=2)
"""


def test_after_any_kills_the_same_call_gives_an_unbroken_run(tmp_path, monkeypatch):
    expected = td.train(SARSA, "CartPole-v1", steps=30_000, evaluate_every=9000, evaluation_episodes=2)
    for number, step, seconds, status in (
        (signal.SIGTERM, 700, 99, 143),
        (signal.SIGKILL, 12_000, 0, -9),
        (signal.SIGHUP, 19_000, 99, 129),
        (0, 0, 99, 0),
    ):
        for name, value in {"SIGNAL": int(number), "AT": step, "SECONDS": seconds}.items():
            monkeypatch.setenv(name, str(value))
        program = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n" + SCRIPT
        assert subprocess.run([sys.executable, "-c", program, tmp_path], check=False).returncode == status
        saved = td.load(tmp_path / "checkpoint.npz").steps
        assert 700 < saved < step if number == signal.SIGKILL else saved >= step
    for name in TABLES:
        written = pd.read_csv(tmp_path / f"{name}.csv")
        pd.testing.assert_frame_equal(written, getattr(expected, name), check_exact=True)
    for name, learner in (("checkpoint", expected.learner), ("best", expected.best)):
        np.testing.assert_array_equal(td.load(tmp_path / f"{name}.npz").weights, learner.weights)


class Crash(BaseException):
    pass


def crash_at_save(monkeypatch, count):
    """Between the journals and the checkpoint of that save."""
    save, left = td.Agent.save, iter(range(count, -(10**6), -1))

    def failing(learner, path):
        if next(left) == 0:
            raise Crash
        save(learner, path)

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(td.Agent, "save", failing)


@pytest.mark.parametrize(
    "settings",
    [
        {"episodes": 9},
        {"steps": 3000, "runs": 5},
        {"steps": 3000, "runs": 5, "jobs": 2, "keep_learners": True, "evaluate_every": 1000, "evaluation_episodes": 1},
    ],
)
def test_a_crash_at_any_save_loses_and_repeats_nothing(settings, tmp_path, monkeypatch):
    monkeypatch.setattr("tdlambda.training.training._STORED_STRETCHES", 2)
    expected, crashes = td.train(SARSA, "mountain-car", **settings), 0
    for count in (0, 1, 2, 1, 3, 2, 5, 4, 10**5):
        with monkeypatch.context() as patch:
            crash_at_save(patch, count)
            try:
                result = td.train(SARSA, "mountain-car", out=tmp_path, **settings)
            except Crash:
                crashes += 1
    assert crashes > 1
    assert_same(result, expected)
    for learner, other in zip(result.kept or (), expected.kept or (), strict=True):
        np.testing.assert_array_equal(learner.weights, other.weights)


def test_carrying_on_from_the_folders_checkpoint_keeps_its_goal_after_a_kill(tmp_path, monkeypatch):
    td.train(SARSA, "mountain-car", steps=1000, interval=100, out=tmp_path)
    more = {
        "algorithm": tmp_path / "checkpoint.npz",
        "task": "mountain-car",
        "steps": 9000,
        "interval": 100,
        "out": tmp_path,
    }
    with monkeypatch.context() as patch, pytest.raises(Crash):
        crash_at_save(patch, 1)
        td.train(**more)
    assert 1000 < td.load(tmp_path / "checkpoint.npz").steps < 10_000
    assert_same(td.train(**more), td.train(SARSA, "mountain-car", steps=10_000, interval=100))
    assert td.train(**more).learner.steps == 19_000


def test_a_learner_moved_to_another_task_reaches_the_same_total_after_a_kill(tmp_path, monkeypatch):
    agent = td.train(SARSA, gymnasium.make("FrozenLake-v1", is_slippery=False), steps=5).learner
    with pytest.warns(RuntimeWarning, match="differs"):
        expected = td.train(agent, "FrozenLake-v1", steps=2000)
        with monkeypatch.context() as patch, pytest.raises(Crash):
            crash_at_save(patch, 2)
            td.train(agent, "FrozenLake-v1", steps=2000, out=tmp_path)
    assert 10 < td.load(tmp_path / "checkpoint.npz").steps < 2000
    assert_same(td.train(agent, "FrozenLake-v1", steps=2000, out=tmp_path), expected)


def test_a_larger_total_goes_further_and_other_settings_are_refused(tmp_path):
    td.train(SARSA, "mountain-car", steps=700, interval=100, out=tmp_path)
    assert_same(
        td.train(SARSA, "mountain-car", steps=2000, out=tmp_path),
        td.train(SARSA, "mountain-car", steps=2000, interval=100),
    )
    stored = (tmp_path / "checkpoint.npz").read_bytes()
    for change in (
        {"algorithm": td.TrueOnlineSarsa(lam=0.5)}, {"task": "puddle-world"}, {"seed": 1}, {"runs": 2}, {"epsilon": 1},
        {"task": td.tasks.MountainCar(max_steps=9)}, {"interval": 7}, {"steps": 500}, {"initial_value": 1},
        {"evaluate_every": 100},
    ):  # fmt: skip
        with pytest.raises(ValueError, match="holds an earlier run"):
            td.train(**{"algorithm": SARSA, "task": "mountain-car", "steps": 3000, "out": tmp_path} | change)
    assert (tmp_path / "checkpoint.npz").read_bytes() == stored


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


EVALUATED = {"steps": 300, "evaluate_every": 100, "evaluation_episodes": 1, "task": "gridworld"}


@pytest.mark.parametrize(
    ("gone", "settings"),
    [([], {}), ([], {"runs": 2}), ([".progress/*"], {}), (["run.json"], {}), (["*.csv"], {}), (["*.csv", "best*"], {})],
)
def test_results_whose_checkpoint_was_moved_are_not_replaced(gone, settings, tmp_path):
    td.train(SARSA, out=tmp_path, **EVALUATED, **settings)
    for path in [path for pattern in ["checkpoint.npz", *gone] for path in tmp_path.glob(pattern)]:
        path.unlink()
    before = contents(tmp_path)
    for change in ({}, {"seed": 1}):
        with pytest.raises(ValueError, match=r"holds earlier results .* but no checkpoint"):
            td.train(SARSA, out=tmp_path, **EVALUATED, **settings, **change)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["best.npz", "episodes.csv", "learning.png", "learners/0.npz", "run.json"])
def test_a_users_own_file_is_not_replaced(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(ValueError, match=name.split("/")[0]):
        td.train(SARSA, out=tmp_path, **EVALUATED)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_a_start_that_was_killed_before_its_first_checkpoint_can_be_repeated(tmp_path, monkeypatch):
    def crash(*arguments):
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(progress.Progress, "save", crash)
        td.train(SARSA, out=tmp_path, **EVALUATED)
    with pytest.raises(ValueError, match=r"best\.npz"):
        td.train(SARSA, out=tmp_path, seed=1, **EVALUATED)
    assert_same(td.train(SARSA, out=tmp_path, **EVALUATED), td.train(SARSA, **EVALUATED))


def test_a_run_that_diverged_with_no_checkpoint_makes_way_for_another(tmp_path):
    for alpha in (0.9, 0.95):
        with pytest.raises(td.DivergenceError):
            td.train(td.TD(alpha=alpha, lam=1), "random-walk", episodes=200, out=tmp_path)
        assert (tmp_path / "episodes.csv").exists() and not (tmp_path / "checkpoint.npz").exists()
    td.train(td.TD(alpha=0.01), "random-walk", episodes=3, out=tmp_path)
    assert len(pd.read_csv(tmp_path / "episodes.csv")) == 3


def test_a_folder_is_not_carried_on_with_an_edited_environment(tmp_path):
    def lake(bonus, **options):
        return gymnasium.wrappers.TransformReward(
            gymnasium.make("FrozenLake-v1", **options), eval(f"lambda r: r + {bonus}")
        )

    td.train(SARSA, env := lake(1), steps=50, out=tmp_path)
    assert td.train(SARSA, env, steps=60, out=tmp_path).learner.steps == 60
    for edited in (lake(2), lake(1, is_slippery=False)):
        with pytest.raises(ValueError, match=r"holds .*task"):
            td.train(SARSA, edited, steps=70, out=tmp_path)


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    errors = []

    def second():
        with pytest.raises(ValueError, match="another train is writing") as caught:
            td.train(SARSA, "mountain-car", steps=10, out=tmp_path)
        errors.append(caught)

    def meanwhile(result):
        (thread := threading.Thread(target=second)).start()
        thread.join()

    td.train(SARSA, "mountain-car", steps=10, interval=10, out=tmp_path, callback=meanwhile)
    assert len(errors) == 1


def test_a_table_that_cannot_be_written_or_was_edited_costs_nothing(tmp_path):
    (tmp_path / "episodes.csv").mkdir()
    with pytest.raises(OSError, match=r"episodes\.csv.*The run is saved"):
        td.train(SARSA, "mountain-car", episodes=3, out=tmp_path)
    assert td.load(tmp_path / "checkpoint.npz").steps > 0
    (tmp_path / "episodes.csv").rmdir()
    (tmp_path / "curve.csv").write_text("saved;by;a spreadsheet")
    assert_same(td.train(SARSA, "mountain-car", episodes=5, out=tmp_path), td.train(SARSA, "mountain-car", episodes=5))
    shutil.rmtree(tmp_path / ".progress")
    assert_same(td.train(SARSA, "mountain-car", episodes=6, out=tmp_path), td.train(SARSA, "mountain-car", episodes=6))


def test_a_signal_during_an_evaluation_saves_and_the_evaluation_is_made_later(tmp_path):
    class Interrupting(gymnasium.Wrapper):
        def step(self, action):
            if os.environ.pop("INTERRUPT", None):
                signal.raise_signal(signal.SIGTERM)
            return super().step(action)

    def run(**settings):
        watched = Interrupting(gymnasium.make("CartPole-v1"))
        return td.train(SARSA, "CartPole-v1", steps=200, evaluate_every=100, evaluation_task=watched, **settings)

    os.environ["INTERRUPT"] = "once"
    with pytest.raises(SystemExit) as caught:
        run(out=tmp_path)
    assert td.load(tmp_path / "checkpoint.npz").steps == 100 and caught.value.result.evaluations.empty
    assert_same(run(out=tmp_path), run())


def test_a_folder_of_the_first_release_carries_on_with_its_rows(tmp_path):
    shutil.copy(Path(__file__).parent / "stored" / "1" / "train-walk.npz", tmp_path / "checkpoint.npz")
    earlier = td.train(td.TrueOnlineTD(), "random-walk", steps=130, seed=3)
    earlier.episodes.to_csv(tmp_path / "episodes.csv", index=False)
    earlier.curve.drop(columns="rms_td_error").to_csv(tmp_path / "curve.csv", index=False)
    result = td.train(tmp_path / "checkpoint.npz", "random-walk", steps=870, interval=1, out=tmp_path)
    whole = td.train(td.TrueOnlineTD(), "random-walk", steps=1000, seed=3, interval=1)
    pd.testing.assert_frame_equal(result.episodes, whole.episodes)
    assert result.curve.step.tolist() == list(range(1, 1001))


def test_exploration_does_not_die_in_a_run_made_in_parts():
    def score(seed):
        parts = [td.train(SARSA, "FrozenLake-v1", steps=5000, seed=seed)]
        for _ in range(19):
            parts.append(td.train(parts[-1].learner, "FrozenLake-v1", steps=5000))
        rewards = pd.concat(part.episodes for part in parts).total_reward
        return rewards.iloc[9 * len(rewards) // 10 :].mean()

    assert np.median([score(seed) for seed in range(3)]) > 0.45


def test_a_schedule_of_the_users_own_is_left_as_it_is():
    agent = td.train(SARSA, "FrozenLake-v1", steps=100, epsilon=td.Schedule(0.1, 0, steps=50)).learner
    seen = []
    td.train(agent, "FrozenLake-v1", steps=100, callback=lambda result: seen.append(result.learner.epsilon))
    assert seen == [0] * 100


@pytest.mark.parametrize("task", ["puddle-world", "CartPole-v1"])
def test_watching_changes_nothing_in_the_run(task, tmp_path):
    seen, settings = [], {"steps": 2000, "interval": 300, "runs": 2, "epsilon": 0.1}

    def look(result):
        seen.append((result.curve.run.unique().item(), result.curve.step.tolist(), result.learner.steps))
        result.learner.save(tmp_path / "latest.npz")
        result.learner.act(np.zeros(result.task.spaces.width))

    plain = td.train(SARSA, task, **settings)
    watched = td.train(
        SARSA, task, callback=look, evaluate_every=500, evaluation_episodes=2, keep_learners=True, **settings
    )
    plain.evaluations = watched.evaluations
    assert_same(watched, plain)
    assert seen == [(run, list(range(300, step + 1, 300)), step) for run in (0, 1) for step in range(300, 2000, 300)]
    resumed = td.train(tmp_path / "latest.npz", task, steps=200).learner
    np.testing.assert_array_equal(resumed.weights, watched.learners[1].weights)
    own = watched.evaluations.query("run == 0")
    assert own.step.tolist() == [500, 1000, 1500, 2000]
    assert td.evaluate(watched.best, task, episodes=2).total_reward.mean() == own.total_reward.max()


def test_a_true_answer_from_the_callback_stops_the_run():
    result = td.train(SARSA, "mountain-car", steps=10**6, interval=100, callback=lambda so_far: len(so_far.curve) == 3)
    assert result.learner.steps == 300 and len(result.curve) == 3


def test_evaluation_can_draw_actions_as_training_does():
    agent = td.train(SARSA, "gridworld", episodes=300, epsilon=0.3).learner
    greedy, drawn = (td.evaluate(agent, "gridworld", episodes=30, greedy=flag).steps for flag in (True, False))
    assert greedy.nunique() == 1 < drawn.nunique() and drawn.mean() > greedy.mean()


def test_a_budget_in_steps_is_plotted_over_steps():
    result = td.train(SARSA, "mountain-car", steps=20_000, interval=2000)
    x, y = result.plot(measure="steps").lines[0].get_data()
    ends = (result.episodes.steps.cumsum() - 1) // 2000
    assert list(x) == list(range(2000, 20_001, 2000))
    np.testing.assert_allclose(np.asarray(y)[ends.unique()], result.episodes.steps.groupby(ends).mean())
    assert td.train(SARSA, "mountain-car", episodes=3).plot().get_xlabel() == "episode"


def walk_reset(rng):
    return 2


def walk_step(state, action, rng):
    following = state + 2 * rng.integers(2) - 1
    return min(max(following, 0), 4), float(following) + rng.normal(0.0, 0.1), following < 0 or following > 4


WALK = td.CustomTask(walk_reset, walk_step, n_states=5, gamma=0.9, max_steps=12)


def test_without_true_values_predictions_are_scored_against_the_returns_that_came():
    """The callback reads each prediction as it was made, and each step's state and reward."""
    states, values = [], []

    def note(result):
        place = result.learner._snapshot()
        states.append(int(place["run/obs"][0]) if place["run/started"][0] else 2)
        values.append(result.learner.predict(states[-1]))

    endless = WALK.replace(max_steps=None)
    result = td.train(td.TD(alpha=0.2), endless, episodes=8, interval=1, callback=note)
    values, rewards = np.r_[0, values], result.curve.total_reward.to_numpy()
    for error, end, length in zip(
        result.episodes.rms_error, result.episodes.steps.cumsum(), result.episodes.steps, strict=True
    ):
        returns = [rewards[t:end] @ 0.9 ** np.arange(end - t) for t in range(end - length, end)]
        assert error == pytest.approx(np.sqrt(np.mean((returns - values[end - length : end]) ** 2)))
    whole = td.train(td.TD(alpha=0.2), endless, episodes=8, interval=len(rewards)).curve.rms_error.item()
    assert whole**2 == pytest.approx(np.average(result.episodes.rms_error**2, weights=result.episodes.steps))
    assert td.evaluate(result.learner, endless).rms_error.between(0.01, 30).all()


def test_a_sweep_ranks_predictions_by_their_error():
    result = td.sweep(td.Grid(td.TD, alpha=[1e-12, 0.05]), WALK, episodes=200, runs=3)
    assert result.metric.name == "rms_error" and result.best.alpha.item() == 0.05


def test_a_custom_task_can_give_its_true_values():
    result = td.train(td.TD(alpha=0.05), task := WALK.replace(true_values=lambda state: state**2), episodes=5)
    assert result.episodes.rms_error.iloc[-1] == pytest.approx(
        np.std(np.r_[(e := result.learner.weights - np.arange(5) ** 2), -e])
    )
    with pytest.raises(ValueError, match="its own gamma"):
        td.train(td.TD(), task, episodes=1, gamma=0.5)


def test_the_curve_has_the_rms_td_error_and_a_finite_task_its_reward_noise():
    task = td.FiniteTask([[0, 1], [1, 0]], [0, 0], gamma=0, reward_noise=[1, 7], start=0)
    curve = td.train(td.TD(alpha=1e-12), task, steps=4000, interval=1).curve
    np.testing.assert_allclose(curve.rms_td_error, curve.total_reward.abs(), atol=1e-6)
    assert curve.total_reward.groupby(curve.step % 2).std().tolist() == pytest.approx([7, 1], rel=0.05)
    whole = td.train(td.TD(alpha=1e-12), task, steps=4000, interval=4000).curve
    assert whole.rms_td_error.item() == pytest.approx(np.sqrt(np.mean(curve.total_reward**2)))
