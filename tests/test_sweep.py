"""Grids, scores and statistics, against `train` and plain transcriptions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import tdlambda as td
from tdlambda.report.statistics import mean_and_interval
from tdlambda.sweeps.ledger import FRESH
from tdlambda.sweeps.metrics import metric_for

WALK = {"task": "random-walk", "episodes": 10, "runs": 20, "jobs": 1}


@pytest.fixture(scope="module")
def walk():
    grids = {"short": td.Grid(td.TD, alpha=[0.1, 0.4, 1.5], lam=[0, 0.4]), "long": td.Grid("td", alpha=[0.1, 0.2])}
    return td.sweep(grids, **WALK)


def test_each_run_is_that_of_train(walk):
    episodes = td.train(td.TD(alpha=0.4, lam=0.4), "random-walk", episodes=10, runs=20).episodes
    assert walk.summary.loc[3, ["algorithm", "alpha", "lam", "runs"]].tolist() == ["short", 0.4, 0.4, 20]
    np.testing.assert_allclose(walk.runs.query("setting == 3").score, episodes.groupby("run").rms_error.mean())
    np.testing.assert_allclose(walk.curves([3])["mean"], episodes.groupby("episode").rms_error.mean())


def test_settings_share_random_numbers():
    scores = td.sweep(td.Grid(td.TD, alpha=[0.1, 0.2]), **WALK, metric="steps").scores
    assert (scores[0] == scores[1]).all() and len(set(scores[0])) > 10


@pytest.mark.parametrize(("over", "first"), [("all", 0), ("last-tenth", 1080), ("last", 1199)])
def test_windows_and_grouped_curves(over, first):
    result = td.sweep(td.TD(), "random-walk", episodes=1200, runs=2, over=over, jobs=1)
    errors = td.train(td.TD(), "random-walk", episodes=1200, runs=2).episodes.rms_error.to_numpy().reshape(2, -1)
    np.testing.assert_allclose(result.scores[0], errors[:, first:].mean(axis=1))
    np.testing.assert_allclose(result.run_curves()[0], errors.reshape(2, 600, 2).mean(axis=2))


@given(st.integers(1, 40), st.integers(1, 25), st.sampled_from(["steps", "total_reward"]))
def test_episodes_within_a_budget_of_steps(interval, length, metric):
    budget = {"steps": interval * length, "interval": interval, "runs": 4}
    result = td.sweep(td.TD(), "random-walk", **budget, metric=metric, jobs=1, rerun_best=False)
    episodes = td.train(td.TD(), "random-walk", **budget).episodes
    for run in range(4):
        own = episodes[episodes.run == run]
        values, ends = own[metric].tolist(), own.steps.cumsum().tolist()
        cut_short = budget["steps"] - own.steps.sum()
        if cut_short > [0, *own.steps][-1]:
            values.append(cut_short if metric == "steps" else 0)  # the walk pays only at the end
            ends.append(budget["steps"])
        assert result.scores[0, run] == pytest.approx(np.mean(values))
        for end, point in zip(result.metric.positions, result.run_curves()[0, run], strict=True):
            within = [value for value, at in zip(values, ends, strict=True) if end - interval < at <= end]
            later = [value for value, at in zip(values, ends, strict=True) if at > end]
            assert point == pytest.approx(np.mean(within or later[:1] or values[-1:]))


@pytest.mark.parametrize("metric", ["rms_error", "episodes", "reward_per_step"])
def test_measures_of_intervals(metric):
    budget = {"steps": 1000, "interval": 250, "runs": 3}
    curve = td.train(td.TD(), "random-walk", **budget).curve.eval("reward_per_step = total_reward / steps")
    result = td.sweep(td.TD(), "random-walk", **budget, metric=metric)
    np.testing.assert_allclose(result.run_curves().ravel(), curve[metric])
    assert result.curves().step.tolist() == [250, 500, 750, 1000]


def test_long_episodes_win_on_cart_pole():
    grid = td.Grid(td.Sarsa, alpha=0.05, epsilon=[1.0, 0.05])
    for metric in ("steps", "episodes", "total_reward"):
        assert td.sweep(grid, "cart-pole", steps=20_000, runs=3, metric=metric).best.epsilon.item() == 0.05


def test_one_diverged_run_ranks_a_setting_last():
    result = td.sweep(td.Grid(td.TD, alpha=[0.1, 0.3], lam=1), **WALK, metric="total_reward")
    row = result.summary.iloc[1]
    assert 0 < row.diverged < row.runs == 20
    assert row["mean"] == row.ci_high == -np.inf and result.winners == [0]
    assert result.runs.diverged.sum() == result.runs.diverged_at.count() == result.summary.diverged.sum()
    assert (result.curves([1])["mean"] == -np.inf).all()


def test_a_sweep_where_everything_diverges_still_reports(tmp_path):
    result = td.sweep(td.Grid(td.TD, alpha=[5, 9]), **WALK, out=tmp_path)
    result.report(tmp_path)
    assert result.best.empty and "has no best setting" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_the_best_is_scored_on_fresh_runs(walk):
    chosen = walk.summary.groupby("algorithm", sort=False)["mean"].idxmin()
    assert walk.best.setting.tolist() == chosen.tolist()
    np.testing.assert_allclose(walk.best.selection_mean, walk.summary["mean"][chosen])
    fresh = [walk.settings[i].experiment.run(range(FRESH, FRESH + 20)).episodes["rms_error"].mean() for i in chosen]
    np.testing.assert_allclose(walk.best["mean"], fresh)
    assert (walk.best["mean"] != walk.best.selection_mean).all()
    assert walk.differences["mean"].item() == pytest.approx(fresh[0] - fresh[1])
    assert "mean" not in td.sweep(td.TD(), **WALK, rerun_best=False).best


def test_pairing_narrows_a_difference():
    result = td.sweep(td.Grid(td.TD, alpha=[0.2, 0.21], lam=0.8), **WALK)
    _, low, high = result.difference(0, 1)
    assert 0 < high - low < (result.summary.ci_high - result.summary.ci_low).min() / 3


def test_sensitivity_keeps_the_best_of_the_rest(walk):
    expected = walk.summary.groupby(["algorithm", "lam"])["mean"].min()
    pd.testing.assert_series_equal(
        walk.sensitivity("lam").set_index(["algorithm", "lam"])["mean"].sort_index(), expected
    )


@pytest.mark.parametrize("runs", [100, 2500])
def test_intervals_cover_the_true_mean(runs):
    values = np.random.default_rng(1).exponential(size=(1000, runs))
    mean, low, high = mean_and_interval(values)
    assert 0.92 < ((low < 1) & (high > 1)).mean() < 0.975
    assert np.median((high - low) / values.std(axis=1) * runs**0.5) == pytest.approx(2 * 1.96, rel=0.03)
    np.testing.assert_array_equal(mean, values.mean(axis=1))


def test_intervals_of_equal_runs_and_of_one():
    assert np.ravel(mean_and_interval(np.full((1, 5), 2.0))).tolist() == [2, 2, 2]
    np.testing.assert_array_equal(np.ravel(mean_and_interval(np.array([[2.0]]))), [2, np.nan, np.nan])


def test_ranges_meet_typed_numbers():
    assert td.linear_range(0, 1, 11)[3] == 0.3
    assert td.log_range(0.001, 1, 4) == [0.001, 0.01, 0.1, 1]


def test_grids_over_features_tasks_and_first_weights():
    tasks = td.Grid("random-walk", reach=[1, 2])
    features = td.Grid(td.Aggregation, n=19, groups=[3, 5])
    result = td.sweep(td.TD(), tasks, features=features, weights=[0, 1], episodes=3, runs=2)
    assert len(result.summary) == 8 and result.best["task.reach"].tolist() == [1, 2]
    row = result.summary.query("`task.reach` == 2 and `features.groups` == 5 and weights == 1")
    alone = td.train(
        td.TD(), td.tasks.RandomWalk(reach=2), features=td.Aggregation(19, 5), weights=1, episodes=3, runs=2
    )
    assert row["mean"].item() == pytest.approx(alone.episodes.rms_error.mean())


def test_beta_as_a_ratio():
    result = td.sweep(td.Grid(td.GTD, alpha=[0.01, 0.02], beta_ratio=[1, 4]), "baird", steps=100, runs=2)
    assert result.summary.beta.tolist() == [0.01, 0.04, 0.02, 0.08]
    alone = td.train(td.GTD(alpha=0.02, beta=0.08), "baird", steps=100, runs=2)
    assert result.summary["mean"][3] == pytest.approx(alone.curve.rms_error.mean())


def test_plots_show_the_numbers_and_the_divergence(walk):
    ax = walk.plot("alpha", by="lam", ax=Figure().subplots())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [*walk.summary["mean"][[0, 2]], np.nan])
    assert ax.lines[1].get_xdata().tolist() == [1.5]
    assert "some runs diverged" in ax.get_legend_handles_labels()[1]
    curve = walk.plot_curves(ax=Figure().subplots()).lines[0].get_ydata()
    assert np.mean(curve) == pytest.approx(walk.best["mean"][0])
    assert isinstance(walk.plot_differences(Figure().subplots()), Axes)


@pytest.mark.parametrize(
    ("algorithms", "changes", "message"),
    [
        (td.Grid(td.TD, alpah=[0.1]), {}, "Did you mean 'alpha'"),
        (td.Grid("true-online-dt"), {}, "Did you mean 'true-online-td'"),
        (td.Grid(td.TD, alpha=[]), {}, "empty: alpha"),
        ([], {}, "empty"),
        (td.Grid(td.TD, lam=[0.5, 1.5]), {}, "lam = 1.5"),
        (td.Grid(td.TD, alpha=range(1, 1001), lam=td.linear_range(0, 1, 1000)), {}, "limit is 100,000"),
        (td.Grid(td.TD, alpha=range(1, 1001)), {"runs": 100_000}, "limit is 200"),
        (td.Grid(td.GTD, beta=1, beta_ratio=1), {}, "not both"),
        (td.TD(), {"task": ["random-walk", td.tasks.RandomWalk(states=5)]}, "same name"),
        (td.Sarsa(), {}, "control method"),
        (td.TD(), {"metric": "rms"}, "unknown metric"),
        (td.TD(), {"episode": 3}, "Did you mean 'episodes'"),
        (td.TD(), {"steps": 100}, "not both"),
        (td.TD(), {"steps": 100, "episodes": None, "interval": 30}, "multiple"),
        (td.TD(), {"shard": (3, 2)}, "at most 2"),
        (td.Sarsa(), {"task": "mountain-car", "metric": "rms_error"}, "scores predictions"),
    ],
)
def test_bad_input_is_refused_before_any_work(algorithms, changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        td.sweep(algorithms, **WALK | changes, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_only_built_in_tasks_say_whether_long_episodes_are_good():
    def lower(task, better=None):
        return metric_for([td.tasks.as_task(task)], "steps", "all", better, None, 100, None).lower_is_better

    assert lower("mountain-car") and not lower("cart-pole") and not lower("CartPole-v1", "higher")
    with pytest.raises(ValueError, match='better = "higher" if they end in failure'):
        lower("CartPole-v1")


def test_a_file_can_compose_features_and_mix_schedules_with_numbers(tmp_path):
    (tmp_path / "sweep.toml").write_text(
        'task = "random-walk"\nepisodes = 3\nruns = 2\nfeatures = { name = "concat", parts = ["one-hot", "bias"] }\n'
        '[[algorithm]]\nname = "td"\nalpha = [0.01, 0.02, { start = 0.03, end = 0.01, steps = 50 }]'
    )
    result = td.sweep(**td.read_sweep(tmp_path / "sweep.toml"))
    result.report(tmp_path)
    falling = td.TD(alpha=td.Schedule(0.03, 0.01, steps=50))
    expected = td.train(falling, "random-walk", episodes=3, runs=2, features=td.OneHot(19) + td.Bias()).episodes
    assert result.scores[2].mean() == pytest.approx(expected.rms_error.mean())
    assert "schedule" in (tmp_path / "index.html").read_text(encoding="utf-8")
