"""Codes for "missing", angles, and bounds."""

import numpy as np
import pandas as pd
import pytest
from test_logs_forecasts import plant, same

import tdlambda as td


@pytest.mark.parametrize("code", [-999, -127, 99.0, 999.9, -999.25, 9999, -32768, 65535, np.float32(99.99), 9.96921e36])
@pytest.mark.parametrize(
    "rows", [[40], range(30, 45), range(10), range(2, 200, 3)], ids=["one", "run", "first", "many"]
)
def test_a_code_is_a_missing_value(code, rows):
    log, forecaster = plant(200), td.Forecaster(horizons=4)
    log.loc[rows, "level"] = float(code)
    same(forecaster.update_many(log), td.predict(log.replace(float(code), np.nan), horizons=4))
    assert forecaster.counts['codes for "missing"'] == len(rows)


@pytest.mark.parametrize(
    "values", [[1002, 1001, 999, 997], [100, 100, 99, 99], [-70, -90, -95, -99], [5, 200, 120, 99], [0, 12000, 9999]]
)
def test_a_code_among_its_neighbours_is_a_value(values):
    forecaster = td.Forecaster()
    forecaster.update_many(pd.DataFrame({"y": np.repeat(values, 2)}))
    assert 'codes for "missing"' not in forecaster.counts


def test_codes_can_be_kept():
    log = pd.DataFrame({"uptime": [99.9] * 5})
    assert td.predict(log).iloc[:, 1:].isna().all(axis=None)
    assert (td.predict(log, keep_codes=True).iloc[:, 1:] == 99.9).all(axis=None)


@pytest.mark.parametrize(
    ("name", "start", "turn"),
    [
        *((name, 0, 360) for name in ("wind_deg", "WDIR", "shipHeading", "x")),
        ("yaw (°)", -180, 360),
        ("angle_rad", 0, 2 * np.pi),
    ],
)
def test_an_angle_goes_round(name, start, turn):
    y = start + np.random.default_rng(0).normal(0, turn / 80, 200) % turn
    table = td.predict(pd.DataFrame({name: y}), horizons=4, ahead=2).iloc[20:, 1:]
    assert (table >= start).all(axis=None) and (table <= start + turn).all(axis=None)
    assert abs((table - start + turn / 2) % turn - turn / 2).max(axis=None) < turn / 30


@pytest.mark.parametrize(
    ("name", "high"), [("power", 350.0), ("oven_deg", 250.0), ("duty", 99.0), ("Phase A", 230.0), ("solar_rad", 4.0)]
)
def test_a_signal_that_switches_is_no_angle(name, high):
    y = high * (np.arange(300) % 2)
    assert td.predict(pd.DataFrame({name: y}), horizons=50).iloc[-1, 1] == pytest.approx(high / 2, rel=0.05)


def test_forecasts_keep_to_the_bounds_that_their_signal_has_kept_to():
    wave = np.sin(np.arange(2000) / 9) + np.random.default_rng(0).normal(0, 0.3, 2000)
    log = pd.DataFrame({"dust": 50 * np.maximum(wave, 0), "valve": np.clip(50 + 70 * wave, 0, 100).round()})
    table = td.predict(log, horizons=2, ahead=3, quantiles=[0.01, 0.99])
    assert table.iloc[:, 1:].min(axis=None) == 0 and table.filter(like="valve")[60:].max(axis=None) == 100
