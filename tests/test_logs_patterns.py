"""What a forecaster learns from made-up logs, against the best that can be done or a simple rule."""

import numpy as np
import pandas as pd
import pytest
from test_logs_forecasts import error, returns, same

import tdlambda as td


def forecasts(y, step=None, **asked):
    index = pd.date_range("2001-01-01", periods=len(y), freq=step) if step else None
    return td.predict(pd.DataFrame({"y": np.asarray(y, float)}, index), **asked)


def waves(rows, *periods):
    return sum(np.sin(2 * np.pi * np.arange(rows) / period + k) / (1 + k) for k, period in enumerate(periods))


@pytest.mark.parametrize(
    ("clean", "step", "lead"),
    [
        pytest.param(waves(3650, 365.25), "D", 60, id="a year in days"),
        pytest.param(waves(3650, 365.25), None, 60, id="a year with no times"),
        pytest.param(waves(6000, 24.84, 24.0, 51.6), "30min", 30, id="a tide"),
        pytest.param(2.0 * (np.arange(4000) % 37 < 6), None, 10, id="a stroke"),
        pytest.param(np.arange(2000) / 20, "D", 30, id="a trend"),
        pytest.param(waves(60_000, 7000), None, 1500, id="a cycle longer than the recent rows"),
    ],
)
def test_a_pattern_is_learned_nearly_down_to_its_noise(clean, step, lead):
    y = clean + np.random.default_rng(0).normal(0, 0.3, len(clean))
    misses = forecasts(y, step, ahead=lead).iloc[:-lead, 1] - clean[lead:]
    assert (misses[len(y) // 2 :] ** 2).mean() < 0.3**2 / 3


@pytest.mark.parametrize("seed", range(10))
def test_a_short_random_walk_costs_little(seed):
    y = np.random.default_rng(seed).normal(size=1000).cumsum()
    table = forecasts(y, "h" if seed % 2 else None, horizons=[4, 16, 64], ahead=24)
    assert all(error(table[f"y@{h}"], y, h) < 1.05 * error(y, y, h) for h in (4, 16, 64))
    assert np.mean((table["y+24"][:-24] - y[24:]) ** 2) < 1.05 * np.mean((y[:-24] - y[24:]) ** 2)


@pytest.mark.parametrize("noise", [2.0, 0.2, 0.0])
@pytest.mark.parametrize("event", [[-80.0] * 3, [-80.0], 3000 * 0.6 ** np.arange(12)], ids=["dips", "blips", "bursts"])
def test_a_level_that_comes_back_is_forecast_as_well_as_by_a_slow_average(noise, event):
    rng, starts = np.random.default_rng(1), np.zeros(8000)
    starts[rng.choice(np.arange(200, 8000, 20), 30, replace=False)] = rng.uniform(0.6, 1.2, 30)
    y = 100 + noise * rng.normal(size=8000) + np.convolve(starts, event)[:8000]
    table, slow = forecasts(y, horizons=[4, 16]), pd.Series(y).ewm(span=1000).mean()
    assert all(error(table[f"y@{h}"], y, h) < 1.05 * error(slow, y, h) for h in (4, 16))


def test_a_frozen_forecaster_keeps_up_with_a_trend():
    y = np.arange(2000) / 5 + np.random.default_rng(0).normal(size=2000)
    log, forecaster = pd.DataFrame({"y": y}, pd.date_range("2001", periods=2000)), td.Forecaster(horizons=16)
    forecaster.update_many(log[:1000])
    misses = forecaster.update_many(log[1000:], learn=False)["y@16"] - returns(y, 15 / 16)[1000:]
    assert (misses[:-100] ** 2).mean() < 0.2


@pytest.mark.parametrize(("on", "period"), [(1, 10), (8, 9), (2, 30)])
def test_a_value_holds_until_the_next_row(on, period):
    """A heater logged only when it switches is forecast as if it were logged each minute."""
    minutes = np.arange(100 * period)
    log = pd.DataFrame({"y": 2000.0 * (minutes % period < on)}, pd.date_range("2025", periods=len(minutes), freq="min"))
    log["y"] += 1e-3 * (minutes % period == 0)  # so that the shortest step is a minute
    switches = log.y.diff() != 0
    outcome = returns(log.y, np.exp(-1 / 60))[switches]
    misses = td.predict(log[switches], horizons="1h")["y@1h"] - outcome
    assert abs(misses[len(misses) // 3 : len(misses) // 2]).max() < 100  # the mean of the rows is far off


def test_each_tag_of_a_long_log_is_forecast_from_its_own_rows():
    rng, asked = np.random.default_rng(0), {"horizons": 4, "ahead": 3, "inputs": []}
    often, seldom = pd.date_range("2025", periods=300, freq="10min"), pd.date_range("2025", periods=90, freq="33min")
    tags = {
        "a": pd.DataFrame({"time": often, "a": rng.normal(40, 1, 300)}),
        "b": pd.DataFrame({"time": seldom + pd.Timedelta("2s"), "b": rng.normal(900, 1, 90)}),
    }
    table = td.predict(pd.concat(log.melt("time", var_name="tag") for log in tags.values()), **asked)
    assert len(table) == 390 and table["b@4"][1:].notna().all()
    for log in tags.values():
        alone = td.predict(log, **asked)
        same(table.loc[table.time.isin(log.time), alone.columns], alone)


def test_a_long_lead_learns_and_is_scored_at_every_phase_of_a_cycle():
    y, forecaster = (
        100.0 * (np.arange(15_000) % 60 == 0) + np.random.default_rng(0).normal(size=15_000),
        td.Forecaster(ahead=610),
    )
    misses = forecaster.update_many(pd.DataFrame({"y": y}))["y+610"][:-610] - y[610:]
    assert misses[-3000:].std() < 2
    assert forecaster.scores().rms_error[0] == pytest.approx(np.sqrt((misses**2).mean()), rel=0.15)


@pytest.mark.parametrize("standby", [0.0, 0.05, 2.0, 30.0])
def test_pulses_become_data_however_small_the_standby(standby):
    last = forecasts(np.where(np.arange(2000) % 10 == 9, 2000, standby), horizons=30, ahead=30, above="y=1000").iloc[-1]
    assert last["y@30"] == pytest.approx(200, rel=0.25) and last["y>1000+30"] > 0.95


@pytest.mark.parametrize("seed", range(6))
def test_short_noise_is_forecast_nearly_as_well_as_by_its_mean(seed):
    y = np.random.default_rng(seed).normal(size=1000)
    assert error(forecasts(y, horizons=16)["y@16"], y, 16) < 1.05 * error(pd.Series(y).expanding().mean(), y, 16)
