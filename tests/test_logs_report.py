import contextlib
import html
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from test_logs_forecasts import plant, returns

import tdlambda as td
from tdlambda.cli import main
from tdlambda.forecast import forecaster as forecaster_module
from tdlambda.forecast.reporting import pictures, report, tracks, views, words
from tdlambda.forecast.reporting.flaws import Flaw
from tdlambda.forecast.reporting.outcomes import outcomes_for
from tdlambda.forecast.reporting.review import review
from tdlambda.forecast.reporting.targets import targets_of

HOUR = pd.Timedelta("1h")


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(forecaster_module, "_BATCH_CELLS", 300)
    monkeypatch.setattr(tracks, "_BLOCK_ROWS", 23)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a page's time."""
    monkeypatch.setattr(pictures, "png", lambda figure: b"")


def reviewed(log, target, **asked):
    """The target's review, each prediction's outcomes by its name, and the scores."""
    forecaster = td.Forecaster(target, **asked)
    with forecaster.open(log) as opened, contextlib.ExitStack() as files:
        batches = forecaster.batches(opened)
        kept = report.Report(forecaster, files)
        for batch in batches:
            kept.add(batch)
        track, known = kept.tracks[target], targets_of(forecaster)[target]
        result, outcomes = review(track, known, forecaster.questions), {}
        for question in forecaster.questions:
            blocks = list(map(outcomes_for(question, track, known).of, track.backwards()))[::-1]
            outcomes[question.name] = np.concatenate([block.values for block in blocks])
    return result, outcomes, forecaster.scores().set_index("prediction")


def page(log, flags):
    """Its text, with | between cells and [picture] for each of those."""
    log.to_csv("log.csv", index=False)
    assert main(["predict", "log.csv", "--out", "out.csv", "--report", "page.html", *flags.split()]) == 0
    text = re.sub("<img[^>]*>", "[picture]", Path("page.html").read_text(encoding="utf-8"))
    return html.unescape(re.sub("<[^>]*>", "", text.replace("</td>", "|")))


def uneven_plant():
    """With holes, a gap, a repeated time and a clock that goes back. Returns the hours that have passed too."""
    log = plant(200)
    steps = np.random.default_rng(1).choice([0.5, 0.5, 0.5, 1, 2.5], len(log))
    steps[[0, 1, 46, 90, 130]] = 0, 0.5, 40, 0, -3
    log["time"] = log.time[0] + np.cumsum(steps) * HOUR
    log.loc[5::17, "level"] = np.nan
    return log, np.cumsum(np.maximum(steps, 0))


def test_the_outcome_of_a_mean_is_the_discounted_future():
    log, hours = uneven_plant()
    _, outcomes, _ = reviewed(log, "level", horizons=[1, 8, "2h"])
    y = log.level.ffill().to_numpy()
    np.testing.assert_allclose(outcomes["level@1"], np.append(y[1:], np.nan))
    np.testing.assert_allclose(outcomes["level@8"], np.where(np.arange(200) < 162, returns(y, 7 / 8), np.nan))
    # A value holds until one shortest step before the next row.
    starts = np.maximum(hours[1:] - 0.5, hours[:-1])
    in_time = [y[t] + np.diff(y[t:]) @ np.exp((hours[t] - starts[t:]) / 2) for t in range(200)]
    np.testing.assert_allclose(outcomes["level@2h"], np.where(hours[-1] - hours > 10, in_time, np.nan))


def test_the_outcome_of_a_lead_is_the_last_value_by_then():
    log, hours = uneven_plant()
    _, outcomes, _ = reviewed(log, "level", ahead=[1, 60, 500, "10min", "3h", "2d"])
    y = log.level.ffill()
    for rows in (1, 60, 500):
        np.testing.assert_array_equal(outcomes[f"level+{rows}"], y.shift(-rows))
    for name, lead in {"10min": 1 / 6, "3h": 3, "2d": 48}.items():
        expected = [y[hours <= due].iloc[-1] if due <= hours[-1] else np.nan for due in hours + lead]
        np.testing.assert_array_equal(outcomes[f"level+{name}"], expected)


@pytest.mark.parametrize(("side", "sign", "mark"), [("above", 1, ">"), ("below", -1, "<")])
def test_the_outcome_of_a_chance_is_whether_any_value_was_beyond(side, sign, mark):
    log = plant(200).round({"level": 0})  # so that some values equal the level
    _, outcomes, _ = reviewed(log, "level", ahead=[2, 30, "100min"], **{side: {"level": 20 + 2 * sign}})
    beyond = sign * (log.level - 20) > 2
    for name, rows in {"2": 2, "30": 30, "100min": 3}.items():
        last_known = 199 - rows - (name == "100min")
        expected = [1 if beyond[t + 1 : t + 1 + rows].any() else 0 if t <= last_known else np.nan for t in range(200)]
        np.testing.assert_array_equal(outcomes[f"level{mark}{20 + 2 * sign}+{name}"], expected)


def test_the_outcomes_are_those_that_are_scored():
    log, hours = uneven_plant()
    log = log.assign(time=log.time[0] + hours * HOUR).drop_duplicates("time")
    log.loc[[110, 111], "level"], log.loc[160, "level"] = -999, 400
    asked = {"ahead": [3, "10min", "2h"], "above": {"level": 21}}
    _, outcomes, scores = reviewed(log, "level", **asked)
    forecasts = td.predict(log, "level", **asked)
    for name, outcome in outcomes.items():
        errors = (forecasts[name] - outcome)[log.level.fillna(-999).to_numpy() != -999][: scores.rows[name]]
        scored = scores.brier[name] if ">" in name else scores.rms_error[name] ** 2
        assert np.mean(errors.to_numpy() ** 2) == pytest.approx(scored), name


def test_a_long_logs_leads_count_each_signals_own_rows():
    wide = plant(120)
    level, flow = wide.level[::3], wide.flow
    parts = [pd.DataFrame({"tag": y.name, "time": wide.time[y.index], "value": y}) for y in (level, flow)]
    pd.concat(parts).sort_values("time").to_csv("long.csv", index=False)
    result, outcomes, _ = reviewed("long.csv", "level", ahead=2)
    np.testing.assert_allclose(outcomes["level+2"], level.shift(-2))
    assert result.rows == 40 and result.flaws[Flaw.MISSING].rows == 0


def test_an_angle_takes_the_short_way_round():
    turning = 340.0 + 7 * np.arange(150)
    result, outcomes, _ = reviewed(pd.DataFrame({"heading": turning % 360}), "heading", horizons=2, ahead=3)
    np.testing.assert_allclose(outcomes["heading@2"][:100], (returns(turning, 0.5) % 360)[:100], atol=1e-9)
    assert not any(stretches.rows for stretches in result.flaws.values())
    assert result.questions[1].worst.size < 45


def flawed_plant():
    log = plant(300)
    log.loc[40:75, "level"], log.loc[[3, 9, 12, 15, 20], "level"] = np.nan, np.nan
    log.loc[114:116, "level"], log.loc[137, "level"] = -999, 5e5
    log.loc[206:, "level"] += 50  # at the last row of a block
    return log


def test_flaws_are_told_apart_and_joined_across_blocks():
    log = flawed_plant()
    result, outcomes, _ = reviewed(log, "level", ahead=1)
    found = {flaw: [(s.start, s.length) for s in stretches.notable()] for flaw, stretches in result.flaws.items()}
    assert found == {
        Flaw.MISSING: [(12, 1), (15, 1), (20, 1), (40, 36)],
        Flaw.CODE: [(114, 3)],
        Flaw.SPIKE: [(137, 1)],
        Flaw.SURPRISE: [(206, 1)],
    }
    assert result.flaws[Flaw.MISSING].rows == 41
    assert outcomes["level+1"][[136, 205]].tolist() == log.level[[136, 206]].tolist()


def test_a_first_value_that_proves_nonsense_is_a_spike():
    log = plant(50)
    log.loc[0, "level"] = 4e8
    result, _, _ = reviewed(log, "level", ahead=1)
    assert [result.flaws[flaw].rows for flaw in (Flaw.SPIKE, Flaw.SURPRISE)] == [1, 0]
    assert result.view["signal"].most.max() < 30 and result.questions[0].views[0]["forecast"].most.max() < 30


def test_thinning_hides_no_burst_and_no_flaw(monkeypatch):
    monkeypatch.setattr(views, "_COLUMNS", 10)
    log = flawed_plant()
    result, _, _ = reviewed(log, "level", ahead=1)
    kept = log.level[log.level.between(0, 100)]
    columns = kept.groupby(np.rint(kept.index * 10 / 299))
    np.testing.assert_array_equal(result.view["signal"][1:], [columns.min(), columns.max()])
    assert result.view["SPIKE"].columns.tolist() == [5] and result.view["MISSING"].columns.tolist() == [0, 1, 2, 3]


def test_a_lead_is_drawn_at_the_moment_that_it_is_for():
    log = plant(60)
    result, _, _ = reviewed(log, "level", ahead=[4, "2h"])
    forecasts = td.predict(log, "level", ahead=[4, "2h"])
    for own in result.questions:
        (view,) = own.views
        drawn = view["forecast"]
        np.testing.assert_array_equal(drawn.least, forecasts[own.question.name])
        assert abs(pd.to_datetime(view.times(drawn.columns)) - pd.DatetimeIndex(log.time + 2 * HOUR)).max() < HOUR / 50


def test_the_page_has_the_latest_forecasts_and_the_flaws_in_words():
    text = page(flawed_plant(), "--target level --horizon 2h --ahead 4 --quantiles 0.1 0.9 --above level=70")
    latest = pd.read_csv("out.csv").iloc[-1]
    cells = re.search(r"level\+4\|level in 4 rows\|about 2024-03-07 07:30\|(.*?)\|(.*?) to (.*?)\|", text).groups()
    assert list(map(float, cells)) == pytest.approx(latest[["level+4", "level+4:q0.1", "level+4:q0.9"]].tolist(), 1e-3)
    assert "level@2h|average of level over roughly the next 2h|from 2024-03-07 05:30 on|" in text
    assert f"within 4 rows|up to about 2024-03-07 07:30|{words.chance(latest['level>70+4'])}|" in text
    assert "It is not the value 2h later" in text and "80% band" in text
    assert "dropped code|2024-03-03 09:00|2024-03-03 10:00|3|" in text
    assert text.count("[picture]") == 4


@pytest.mark.parametrize(
    ("rows", "ratio", "coverage", "verdict", "band"),
    [
        (500, 0.7, 0.75, 'gain: 30% less error than "no change"', "75% of outcomes: on aim"),
        (500, 0.98, 0.6, 'no gain over "no change"', "60% of outcomes: too narrow"),
        (500, 1.2, 0.95, 'worse: 20% more error than "no change"', "95% of outcomes: too wide"),
        (5, 0.1, np.nan, "too few rows to judge", ""),
    ],
)
def test_verdicts(rows, ratio, coverage, verdict, band):
    score = SimpleNamespace(rows=rows, ratio=ratio, coverage=coverage, baseline="no change", best_baseline=1.0)
    assert (words.verdict(score), words.coverage_verdict(score, [0.1, 0.5, 0.9])) == (verdict, band)


@pytest.mark.parametrize(
    ("value", "unit", "text"), [(1013.27, 3, "1,013.3"), (123456.7, 900, "123,457"), (0.00123456, 0, "0.001235")]
)
def test_numbers_show_the_signals_usual_changes(value, unit, text):
    assert words.number(value, unit) == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("columns", "when"),
    [
        ({"y": [1.0]}, "2 rows later"),
        ({"time": ["2024-01-01T01:00Z"], "y": [1.0]}, "2 rows later"),
        ({"y": [1.0, 2.0, 4.0]}, "row 5"),
        ({"time_ms": [0, 250, 500], "y": [1.0, 1.0, 1.0]}, "about 1 s"),
    ],
)
def test_short_logs_with_any_clock_have_a_page(columns, when):
    text = page(pd.DataFrame(columns), "--ahead 2 --quantiles 0.1 0.9")
    assert f"y+2|y in 2 rows|{when}|" in text and text.count("[picture]") == 1


def test_names_stay_text_and_an_empty_target_is_not_drawn(undrawn):
    text = page(plant(50).rename(columns={"flow": '<b>$"a,\\x$'}).assign(level=-999.0), "--horizon 4")
    assert "<b>" not in Path("page.html").read_text() and '<b>$"a,\\x$@4|' in text
    assert "||none|" in text and '50 rows had a code for "missing"' in text and text.count("[picture]") == 1


def test_the_pictures_are_capped_and_the_tables_are_not(undrawn, monkeypatch):
    monkeypatch.setattr(report, "_MOST_DRAWN", 1)
    text = page(plant(50), "--horizon 2 4")
    assert "Only the first 1 of the 4 predictions are drawn" in text
    assert text.count("[picture]") == 1 and text.count("flow@4|") == 2


def test_a_resumed_run_says_what_it_covers(undrawn):
    log, flags = plant(60), "--target level --ahead 1h --state state"
    assert "earlier runs" not in page(log[:40], flags)
    frozen = page(log[:50], f"{flags} --frozen")
    Path("out.csv").unlink()
    resumed = page(log, flags)
    Path("out.csv").unlink()
    again = page(log, flags)
    assert "earlier runs" not in frozen and "its 10 rows" in frozen
    assert "earlier runs" in resumed and "its 20 rows" in resumed
    assert "no new rows" in again and re.search(r"level\+1h\|.*", resumed)[0] in again
