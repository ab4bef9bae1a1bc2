import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlambda as td
from tdlambda.forecast.learners import LAM, Change, compiled, stacked, step_lstd, step_true_online, value_of
from tdlambda.storage import checkpoint

HORIZONS = [4, "3h"]
EVERYTHING = {"horizons": HORIZONS, "ahead": [3, "2h"], "quantiles": [0.1, 0.9], "above": "level=21", "below": "flow=0"}


def plant(rows=1500, seed=0):
    """`level` has a daily cycle, and follows `flow` two rows late."""
    rng = np.random.default_rng(seed)
    flow = pd.Series(rng.normal(size=rows)).ewm(alpha=0.2).mean() * 3
    level = 20 + 2 * np.sin(np.arange(rows) * np.pi / 24) + flow.shift(2, fill_value=0) + 0.1 * rng.normal(size=rows)
    return pd.DataFrame({"time": pd.date_range("2024-03-01", periods=rows, freq="30min"), "level": level, "flow": flow})


def rough_plant(rows=400):
    """With holes, a spike, a shift, a gap, repeated times, and a clock that goes back."""
    log = plant(rows)
    log.loc[::17, "level"] = np.nan
    log.loc[:30, "flow"] = np.nan
    log.loc[150, "level"] = 1e9
    log.loc[250:, "flow"] += 500
    log.loc[100:, "time"] += pd.Timedelta("2D")
    log.loc[201:203, "time"] = log.time[200]
    log.loc[300:, "time"] -= pd.Timedelta("4h")
    return log


def returns(y, gammas):
    """(1 - γ) Σ γ^k y[t+1+k], where gammas[t] discounts the step into row t."""
    y, gammas = np.asarray(y, float), np.broadcast_to(gammas, len(y))
    result = y.copy()
    for t in reversed(range(len(y) - 1)):
        result[t] = (1 - gammas[t + 1]) * y[t + 1] + gammas[t + 1] * result[t + 1]
    return result


def error(predictions, y, horizon):
    return np.mean((np.asarray(predictions) - returns(y, 1 - 1 / horizon))[len(y) // 5 : -5 * horizon] ** 2)


def same(a, b):
    pd.testing.assert_frame_equal(a.reset_index(drop=True), b.reset_index(drop=True), check_exact=True)


@pytest.fixture(scope="module")
def unbroken():
    forecaster = td.Forecaster(**EVERYTHING)
    return forecaster.update_many(rough_plant()), forecaster.scores()


@given(cut=st.integers(2, 399), future=st.floats(allow_nan=True))
def test_the_future_changes_no_earlier_prediction(unbroken, cut, future):
    log = rough_plant()
    same(td.predict(log[:cut], **EVERYTHING), unbroken[0][:cut])
    log.loc[cut:, ["level", "flow"]] = future
    same(td.predict(log, **EVERYTHING)[:cut], unbroken[0][:cut])


@pytest.mark.parametrize("cut", [1, 100, 151, 201, 203, 251, 301, 304, 307, 399])
@pytest.mark.parametrize("overlap", [0, 20, 400])
def test_a_resumed_run_equals_an_unbroken_one(unbroken, cut, overlap, tmp_path):
    log, today = rough_plant(), td.Forecaster(**EVERYTHING)
    before = today.update_many(log[:cut])
    today.save(tmp_path / "state")
    tomorrow = td.Forecaster.load(tmp_path / "state")
    same(pd.concat([before, tomorrow.update_many(log[max(0, cut - overlap) :])]), unbroken[0])
    same(tomorrow.scores(), unbroken[1])
    assert tomorrow.counts["rows skipped as already learned"] == min(cut, overlap)


@pytest.mark.parametrize("stray", ["1971-01-01", "2099-01-01"])
@pytest.mark.parametrize(("cut", "start"), [(51, 0), (51, 20), (80, 0), (80, 70), (80, 80)])
def test_a_stray_time_does_not_confuse_resuming(stray, cut, start):
    log, forecaster = plant(100), td.Forecaster()
    log.loc[50, "time"] = pd.Timestamp(stray)
    same(pd.concat([forecaster.update_many(log[:cut]), forecaster.update_many(log[start:])]), td.predict(log))


def test_revised_rows_are_skipped_by_their_times():
    log, forecaster = plant(100), td.Forecaster()
    forecaster.update_many(log[:60])
    log.loc[:59, "level"] += 1
    same(forecaster.update_many(log), td.predict(plant(100))[60:])


def test_a_stopwatch_that_starts_again_is_not_taken_for_old_rows():
    forecaster = td.Forecaster()
    forecaster.update_many(pd.DataFrame({"time_s": range(10), "y": 1.0}))
    with pytest.raises(ValueError, match="starts again"):
        forecaster.update_many(pd.DataFrame({"time_s": range(20), "y": 2.0}))


def test_rows_one_at_a_time_equal_a_table(unbroken):
    forecaster = td.Forecaster(**EVERYTHING)
    rows = [forecaster.update(row, time) for time, row in rough_plant().set_index("time").iterrows()]
    same(pd.DataFrame(rows), unbroken[0].drop(columns="time"))


@pytest.mark.parametrize(
    ("algorithm", "step"), [(td.LSTD(), step_lstd), (td.TrueOnlineTD(alpha=0.1), step_true_online)]
)
def test_the_learners_are_the_librarys(algorithm, step):
    import numba

    rng = np.random.default_rng(0)
    x, cumulants, gammas = rng.normal(size=(41, 3)), rng.normal(size=41), rng.random(41)
    ours, reference = (
        compiled(stacked(algorithm, 3, 2)),
        td.Predictor(algorithm.replace(lam=LAM), td.Vector(3), gamma=1.0),
    )

    @numba.njit
    def stepped(learners, before, now, change):
        step(learners, 1, before, now, change, 0.1)
        return value_of(learners, 1, now)

    for t in range(1, 41):
        value = stepped(ours, x[t - 1], x[t], Change(cumulants[t], gammas[t - 1], gammas[t]))
        reference.update(x[t - 1], cumulants[t], x[t], gamma_next=gammas[t])
        assert value == pytest.approx(reference.predict(x[t]))


@pytest.mark.parametrize("horizon", [1, 10, "3h"])
def test_scores_equal_errors_against_the_return_written_out(horizon):
    log = plant(600)
    minutes = np.random.default_rng(1).choice([0, 10, 10, 30, 80], 600)
    minutes[1] = 10
    log["time"] = log.time[0] + pd.to_timedelta(minutes.cumsum(), "min")
    log.loc[300:, "level"] += 200
    forecaster = td.Forecaster("level", horizons=horizon)
    ours, y = forecaster.update_many(log).iloc[:, 1], log.level.to_numpy()
    gammas = np.broadcast_to(np.exp(-minutes / 180) if horizon == "3h" else 1 - 1 / horizon, 600)
    # Each value holds until the next row: the same as a row at every shortest step.
    steps = minutes // 10 if horizon == "3h" else np.ones(600, int)
    rows = np.append(0, np.maximum(steps[1:], 1).cumsum())
    held = np.repeat(y, np.append(np.diff(rows), 1))
    even = np.full(len(held), np.exp(-10 / 180) if horizon == "3h" else gammas[0])
    even[rows[steps == 0]] = 1.0
    average = held.copy()
    for t in range(1, len(held)):
        average[t] += even[t] * (average[t - 1] - held[t])
    score, average = forecaster.scores().iloc[0], average[rows]
    outcome = returns(held[: rows[-2] + 1], even[: rows[-2] + 1])[rows[: score.rows]]
    for name, guess in {"rms_error": ours, "no_change": y, "moving_average": average}.items():
        assert score[name] == pytest.approx(np.sqrt(np.mean((guess[: score.rows] - outcome) ** 2)))
    assert np.prod(gammas[score.rows : -1]) < np.exp(-5)
    assert np.prod(gammas[score.rows + 1 : -1]) >= np.exp(-6) * (horizon != 1)


def test_a_ramp_is_predicted_by_the_definition():
    """Its return is H rows ahead, or Δt / (1 - exp(-Δt/H)) in time."""
    log = pd.DataFrame({"y": np.arange(20_000.0)}, index=pd.date_range("2024-01-01", periods=20_000, freq="s"))
    last = td.predict(log, horizons=[8, datetime.timedelta(seconds=5)]).iloc[-1]
    assert last["y@8"] - 19_999 == pytest.approx(8, rel=0.01)
    assert last["y@5s"] - 19_999 == pytest.approx(1 / (1 - np.exp(-1 / 5)), rel=0.01)


@pytest.mark.parametrize("horizon", [4, 16])
def test_it_beats_every_moving_average_on_a_cycle(horizon):
    log = plant(3000)
    best = min(error(log.level.ewm(alpha=a).mean(), log.level, horizon) for a in np.geomspace(1e-3, 1, 20))
    assert error(td.predict(log, "level", horizons=horizon).iloc[:, 1], log.level, horizon) < 0.6 * best


def test_inputs_help_and_can_be_limited():
    log = plant(3000)
    alone, helped = (td.predict(log, "LEVEL", horizons=2, inputs=inputs) for inputs in ([], ["Flow"]))
    same(alone, td.predict(log.assign(flow=0.0), "level", horizons=2, inputs=[]))
    assert error(helped["level@2"], log.level, 2) < 0.6 * error(alone["level@2"], log.level, 2)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_costs_little(seed):
    y = np.random.default_rng(seed).normal(size=5000).cumsum()
    predictions = td.predict(plant(5000).assign(level=y), "level")
    assert all(error(predictions[f"level@{h}"], y, h) < 1.05 * error(y, y, h) for h in (4, 16, 64))


@pytest.mark.parametrize("shift", [5, 50, 500])
def test_a_lone_level_shift_costs_little(shift):
    y = np.random.default_rng(0).normal(size=3000) + shift * (np.arange(3000) > 2000)
    y[:3] = 0.001, 1.0, 0.0  # a start that looks like a spike
    predictions = td.predict(pd.DataFrame({"y": y}))
    assert all(error(predictions[f"y@{h}"], y, h) < 1.05 * error(y, y, h) for h in (4, 16, 64))


@pytest.mark.parametrize("spike", [-12345.0, 1e12, 1e300])
@pytest.mark.parametrize("row", [0, 1, 50, 700])
@pytest.mark.parametrize("column", ["level", "flow"])
def test_a_spike_poisons_nothing(spike, row, column):
    log, clean, dirty = plant(), td.Forecaster("level", horizons=4), td.Forecaster("level", horizons=4)
    y = log.level.copy()
    expected = error(clean.update_many(log)["level@4"], y, 4)
    log.loc[row, column] = spike
    assert error(dirty.update_many(log)["level@4"], y, 4) < 1.1 * expected
    assert dirty.counts["spikes dropped"] == clean.counts["spikes dropped"] + 1
    assert dirty.scores().rms_error[0] < 1.1 * clean.scores().rms_error[0]


def test_units_offsets_and_idle_columns_change_nothing():
    log, forecaster = plant(), td.Forecaster(horizons=4)
    expected = td.predict(log, "level", horizons=4)["level@4"]
    table = forecaster.update_many(log.assign(level=log.level * 1e-6 + 1e-3, stuck=7.0, empty=np.nan))
    np.testing.assert_allclose((table["level@4"] - 1e-3) * 1e6, expected, rtol=1e-6)
    assert (table["stuck@4"] == 7).all() and table["empty@4"].isna().all()
    assert forecaster.counts["constant or empty columns"] == 2


@given(st.lists(st.floats() | st.sampled_from([0.0, 1.0, 2.0]), min_size=1, max_size=60), st.integers(1, 5))
def test_any_values_give_finite_predictions(values, repeats):
    y = np.array([1.0, *values * repeats])
    assert np.isfinite(td.predict(plant(len(y)).assign(level=y), **EVERYTHING).iloc[:, 1:]).all(axis=None)


def test_frozen_forecasts_follow_the_signal_and_learn_nothing(tmp_path):
    log, forecaster = plant(3000), td.Forecaster("level", horizons=4)
    forecaster.update_many(log[:2000])
    forecaster.save(tmp_path / "before")
    frozen, y = forecaster.update_many(log[2000:], learn=False), log.level[2000:]
    forecaster.save(tmp_path / "after")
    before, after = (checkpoint.read(tmp_path / name)[1] for name in ("before", "after"))
    learners = [f"{size}/vectors/w/entries" for size in ("small", "large", "wide")]
    for name in (*learners, "model/inputs/evidence/agreement", "model/heads/blend/weights"):
        np.testing.assert_array_equal(before[name], after[name])
    assert error(frozen["level@4"], y, 4) < 0.5 * error(y, y, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizons": 0.5}, "horizon in rows"),
        ({"horizons": "0min"}, "above 0"),
        ({"horizons": "1M"}, "cannot read the horizon"),
        ({"horizons": "1h", "time": False}, "needs times"),
        ({"targets": "levl"}, "Did you mean 'level'"),
        ({"horizons": []}, "at least one"),
        ({"ahead": 2.5}, "whole number"),
        ({"ahead": "1h", "time": False}, "needs times"),
        ({"quantiles": 1}, "between 0 and 1"),
        ({"ahead": 2, "above": {"levl": 3}}, "Did you mean 'level'"),
        ({"ahead": 2, "below": {"level": float("nan")}}, "cannot read the limit"),
        ({"targets": []}, "at least one"),
        ({"horizons": range(1, 20_000)}, "too many"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        td.predict(plant(10), **options)


def test_a_bad_row_changes_nothing():
    forecaster, reference = td.Forecaster(), td.Forecaster()
    for each in (forecaster, reference):
        each.update({"y": 1.0, "note": "text"}, "2024-01-01T00:00")
    for row, time, message in (
        ({"y": "high"}, "2024-01-01T00:01", "must hold a number"),
        ({"z": 2.0}, "2024-01-01T00:01", "none of the columns"),
        ({"y": 2.0}, "01/02/2024", "ISO 8601"),
        ({"y": 2.0}, None, "now there are no times"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            forecaster.update(row, time)
    assert forecaster.update({"y": None}, "2024-01-01T00:01") == reference.update({"y": np.nan}, "2024-01-01T00:01")


@pytest.mark.parametrize(("start", "stop"), [(18, 30), (18, 20), (12, 30), (0, 30)])
def test_a_log_may_start_where_summer_time_ends(start, stop):
    log, forecaster = plant(stop), td.Forecaster()
    log["time"] = pd.date_range("2024-10-27", periods=stop, freq="10min", tz="Europe/Berlin").tz_localize(None)
    assert log.time[18] < log.time[17]
    same(pd.concat([forecaster.update_many(log[:18]), forecaster.update_many(log[start:])]), td.predict(log))


def test_load_says_how_to_open_a_state(tmp_path):
    forecaster = td.Forecaster()
    forecaster.update({"level": 1.0})
    forecaster.save(tmp_path / "state")
    with pytest.raises(ValueError, match=r"td\.Forecaster\.load"):
        td.load(tmp_path / "state")


def test_a_stray_date_in_the_last_row_does_not_hold_up_the_next_log():
    log, forecaster = plant(100), td.Forecaster()
    log.loc[49, "time"] = pd.Timestamp("2035-01-01")
    same(pd.concat([forecaster.update_many(log[:50]), forecaster.update_many(log[50:])]), td.predict(log))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_its_own_way(unbroken, duplicate, tmp_path):
    log, forecaster = rough_plant(), duplicate(td.Forecaster(**EVERYTHING))
    forecaster.update_many(log[:100])
    twin = duplicate(forecaster)
    same(twin.update_many(log[100:200]), unbroken[0][100:200])
    twin.save(tmp_path / "state")
    same(td.Forecaster.load(tmp_path / "state").update_many(log[200:]), unbroken[0][200:])
    same(forecaster.update_many(log[100:]), unbroken[0][100:])
