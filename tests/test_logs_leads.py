"""Values at a lead, bands and chances, against their definitions written out."""

import numpy as np
import pandas as pd
import pytest
from test_logs_forecasts import plant, returns, same

import tdlambda as td


def uneven_plant(rows=700):
    log = plant(rows)
    return log.assign(
        time=log.time[0] + pd.to_timedelta(np.random.default_rng(2).integers(1, 60, rows).cumsum(), "min")
    )


def value_at(log, lead):
    if isinstance(lead, int):
        return log.level.shift(-lead)
    due = log.time + pd.Timedelta(lead)
    return log.level.iloc[log.time.searchsorted(due, "right") - 1].reset_index(drop=True).where(due <= log.time.max())


@pytest.mark.parametrize("lead", [1, 7, "3h"])
def test_a_leads_scores_are_its_errors_against_the_last_value_by_then(lead):
    log, forecaster = uneven_plant(), td.Forecaster("level", ahead=lead, quantiles=[0.2, 0.8])
    table, outcome = forecaster.update_many(log), value_at(log, lead)
    score, (ours, low, high) = forecaster.scores().iloc[0], table.iloc[:, 1:].to_numpy().T
    assert score.rows == outcome.count()
    assert score.rms_error == pytest.approx(np.sqrt(((ours - outcome) ** 2).mean()))
    assert score.no_change == pytest.approx(np.sqrt(((log.level - outcome) ** 2).mean()))
    assert score.coverage == pytest.approx(((low <= outcome) & (outcome <= high)).sum() / score.rows)
    assert score.ratio == score.rms_error / score.best_baseline and score.best_baseline <= score.no_change


def test_on_even_rows_a_time_is_a_number_of_rows():
    forecaster = td.Forecaster("level", ahead=[6, "3h"], above={"level": 22}, inputs=[])
    table, scores = forecaster.update_many(plant()).iloc[:, 1:].to_numpy(), forecaster.scores()
    assert scores.no_change[0] == scores.no_change[1] and scores.best_baseline[2] == scores.best_baseline[3]
    np.testing.assert_allclose(table[:, ::2], table[:, 1::2], atol=0.05)  # their moving averages differ a little


@pytest.mark.parametrize("lead", [5, 600])
def test_a_lead_is_exact_on_a_ramp_and_on_a_wave(lead):
    t = np.arange(8000.0)
    table = td.predict(pd.DataFrame({"ramp": t, "wave": np.sin(t / 11.3)}), ahead=lead, inputs=[])[-100:]
    np.testing.assert_allclose(table[f"ramp+{lead}"], t[-100:] + lead, atol=0.01)
    np.testing.assert_allclose(table[f"wave+{lead}"], np.sin((t[-100:] + lead) / 11.3), atol=0.02)


def test_other_questions_change_no_prediction():
    log = plant(500)
    table = td.predict(log, horizons=[4, 9], ahead=[3, "2h"], quantiles=[0.3], below={"flow": 0})
    same(table[["level@9"]], td.predict(log, "level", horizons=9)[["level@9"]])
    same(table[["level+3"]], td.predict(log, "level", ahead=3)[["level+3"]])


def test_inputs_help_a_lead():
    log = plant(3000)
    alone, helped = (td.predict(log, "level", ahead=2, inputs=inputs)["level+2"] for inputs in ([], ["flow"]))
    assert ((helped - value_at(log, 2))[600:] ** 2).mean() < 0.6 * ((alone - value_at(log, 2))[600:] ** 2).mean()


def test_bands_never_cross_and_stay_calibrated_while_the_noise_grows_and_skews():
    rng, quantiles = np.random.default_rng(0), [0.02, 0.1, 0.11, 0.5, 0.9]
    y = np.append(rng.normal(size=4000), rng.exponential(size=4000) * np.linspace(1, 30, 4000))
    table = td.predict(pd.DataFrame({"y": y}), horizons=4, ahead=3, quantiles=quantiles)
    for name, outcome in {"y@4": returns(y, 3 / 4), "y+3": np.roll(y, -3)}.items():
        bands = table.filter(like=f"{name}:").to_numpy()
        assert (np.diff(bands) >= 0).all() and abs(bands).max() < 10 * abs(y).max()
        for half in (slice(500, 4000), slice(4500, -20)):
            np.testing.assert_allclose((outcome[half, None] < bands[half]).mean(axis=0), quantiles, atol=0.025)


def test_bands_are_narrow_at_the_hours_that_are_calm():
    rough = np.arange(4000) % 48 >= 24
    log = plant(4000).assign(level=np.random.default_rng(0).normal(size=4000) * np.where(rough, 5, 0.5))
    table = td.predict(log, "level", ahead=24, quantiles=[0.1, 0.9])[1000:]
    width = table["level+24:q0.9"] - table["level+24:q0.1"]
    assert width[rough[1000:]].mean() < width[~rough[1000:]].mean() / 2  # the lead is half a day


@pytest.mark.parametrize(("side", "level", "sign"), [("above", 22, 1), ("below", 18.5, -1)])
def test_a_chance_is_scored_by_its_definition_and_is_calibrated(side, level, sign):
    log, forecaster = plant(4000), td.Forecaster("level", ahead=6, **{side: {"level": level}})
    chance, beyond = forecaster.update_many(log).iloc[:-6, -1], sign * log.level > sign * level
    passed, score = beyond.rolling(6).max().shift(-6)[:-6], forecaster.scores().iloc[-1]
    assert score.brier == pytest.approx(((chance - passed) ** 2).mean())
    assert score.best_baseline == pytest.approx(min(passed.var(ddof=0), ((beyond - passed) ** 2).mean()))
    assert score.ratio < 0.7
    bins = passed.groupby(chance.round(0))
    np.testing.assert_allclose(bins.mean(), chance.groupby(chance.round(0)).mean(), atol=0.04)


def test_a_longer_lead_or_a_nearer_level_is_never_less_likely():
    table = td.predict(plant(), "level", ahead=[12, 2, 6], above={"level": [22, 21, 23]})
    chances = table[[f"level>{level}+{lead}" for level in (23, 22, 21) for lead in (2, 6, 12)]].to_numpy()
    assert chances.min() >= 0 and chances.max() <= 1
    assert all((np.diff(chances.reshape(-1, 3, 3), axis=axis) >= 0).all() for axis in (1, 2))


def test_a_level_that_was_never_passed_is_seen_coming():
    y = np.arange(1000) / 10 + np.random.default_rng(0).normal(0, 0.3, 1000)
    chance = td.predict(pd.DataFrame({"y": y}), ahead=50, above="y=90")["y>90+50"]
    assert chance[300:820].max() < 0.05 and chance[870:].min() > 0.9


def test_a_bound_that_the_signal_has_stood_at_is_not_passed_but_a_first_frost_can_come():
    noise, asked = np.random.default_rng(0).normal(size=600), {"ahead": 50, "below": "y=0"}
    assert td.predict(pd.DataFrame({"y": np.maximum(noise, 0)}), **asked)["y<0+50"][5:].max() == 0
    assert td.predict(pd.DataFrame({"y": np.linspace(30, 1, 600) + noise / 10}), **asked)["y<0+50"].iloc[-1] > 0.9


def test_bands_and_chances_are_sensible_before_any_outcome_is_in():
    log = pd.DataFrame({"y": np.random.default_rng(0).normal(50, 1, 250)})
    last = td.predict(log, ahead=300, quantiles=[0.1, 0.9], above={"y": [50, 60]}).iloc[-1]
    assert 48 < last["y+300:q0.1"] < 49.5 and 50.5 < last["y+300:q0.9"] < 52
    assert last["y>50+300"] > 0.95 and last["y>60+300"] < 0.01
