import io
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
from test_logs_forecasts import plant, returns, same

import tdlambda as td
from tdlambda.cli import main
from tdlambda.forecast import forecaster as forecaster_module
from tdlambda.forecast.outcomes import Outcomes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant(300).to_csv("log.csv", index=False)
    return tmp_path


def predict(line):
    return main(["predict", *line.split()])


def start(line):
    command = [sys.executable, "-m", "tdlambda", "predict", *line.split()]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_the_file_holds_what_python_returns(capsys):
    assert predict("log.csv --target LEVEL --horizon 4 --horizon 2h --out new/out.csv") == 0
    written = pd.read_csv("new/out.csv", parse_dates=["time"])
    assert list(written) == ["time", "level@4", "level@2h"]
    same(written.astype({"time": "M8[ns]"}), td.predict(plant(300), "level", horizons=[4, "2h"]))
    assert "no_change" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("y\n1\n2\n", ["row", "1", "2"]),
        ("time_ms,y\n0,1\n250,2\n", ["time_ms", "0", "0.25"]),
        ("t,y\n2024-01-01T01:00+01:00,1\n", ["t", "2024-01-01 00:00:00Z"]),
        (
            "t,y\n2024-01-01 00:00:00.5,1\n2024-01-01 00:00:00.0,1\n",
            ["t", "2024-01-01 00:00:00.000", "2024-01-01 00:00:00.500"],
        ),
    ],
)
def test_standard_output_has_the_times_and_no_summary(folder, capsys, text, first_column):
    (folder / "log.csv").write_text(text)
    assert predict("log.csv") == 0
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()] == first_column


def test_names_stay_text_in_the_table_and_the_page(folder):
    plant(50).rename(columns={"level": "=1+1", "flow": '<b>$"a,\\x$'}).to_csv("log.csv", index=False)
    assert predict("log.csv --horizon 4 --out out.csv --report page.html") == 0
    assert list(pd.read_csv("out.csv")) == ["time", "'=1+1@4", '<b>$"a,\\x$@4']
    page = (folder / "page.html").read_text()
    assert "<b>" not in page and page.count("<img") == 2


def test_the_reports_outcomes_are_the_returns(monkeypatch):
    monkeypatch.setattr(forecaster_module, "_BATCH_CELLS", 100)
    log, forecaster = plant(300), td.Forecaster("level", horizons=[8, "2h"])
    with forecaster.open(log) as opened, tempfile.TemporaryFile() as file:
        batches = forecaster.batches(opened)
        outcomes = Outcomes(forecaster, file)
        for batch in batches:
            outcomes.add(batch)
        for (whole, _), gamma in zip(outcomes._samples(), (7 / 8, np.exp(-1 / 4)), strict=True):
            np.testing.assert_allclose(whole[2][:250], returns(log.level, gamma)[:250])
            assert np.isnan(whole[2][-20:]).all()


def test_state_carries_on_and_frozen_leaves_it_alone(folder, capsys):
    plant(300)[:200].to_csv("today.csv", index=False)
    predict("log.csv --target level --out whole.csv")
    predict("today.csv --target level --out first.csv --state state")
    saved = (folder / "state").read_bytes()
    assert predict("log.csv --out frozen.csv --state state --frozen") == 0
    assert (folder / "state").read_bytes() == saved
    for _ in range(2):  # the second run finds nothing new, and must not empty the output
        assert predict("log.csv --target Level --out second.csv --state state") == 0
        same(pd.concat([pd.read_csv("first.csv"), pd.read_csv("second.csv")]), pd.read_csv("whole.csv"))
    assert "already learned: 300" in capsys.readouterr().out
    frozen, learned = pd.read_csv("frozen.csv"), pd.read_csv("second.csv")
    assert frozen.time.equals(learned.time) and not frozen.equals(learned)


def test_state_remembers_whether_the_day_comes_first(folder, capsys):
    (folder / "a.csv").write_text("date,y\n30/01/2024,1\n31/01/2024,2\n")
    (folder / "b.csv").write_text("date,y\n01/02/2024,3\n")
    assert predict("b.csv") == 1 and "--date-order" in capsys.readouterr().err
    assert predict("a.csv --state state") == predict("b.csv --state state") == 0
    assert "2024-02-01" in capsys.readouterr().out


def test_state_remembers_the_time_column(folder, capsys):
    (folder / "a.csv").write_text("sent,taken,y\n2024-01-01 10:00,2024-01-01 09:00,1\n")
    (folder / "b.csv").write_text("sent,taken,y\n2024-01-02 10:00,2024-01-02 09:00,1\n")
    assert predict("a.csv --state state --time taken") == predict("b.csv --state state") == 0
    assert "2024-01-02 09:00" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("log.csv --out ./log.csv", "is the log itself"),
        ("log.csv --report link.csv", "is the log itself"),
        ("log.csv --out a --state a", "both name"),
        ("log.csv --out .", "is a folder"),
        ("log.csv --out out.parquet", "plain CSV"),
        ("log.csv --state log.csv", "not a checkpoint"),
        ("log.csv --frozen --state absent", "needs a model"),
        ("log.csv --state state --horizon 5", "learned with --horizon 4 16 64"),
        ("log.csv --state state --target flow", "learned with --target level flow"),
        ("log.csv --state state --no-time", "now there are no times"),
        ("log.csv --out out.csv --target nothing", "unknown column"),
    ],
)
def test_a_refusal_names_its_cause_and_touches_nothing(folder, capsys, line, message):
    (folder / "link.csv").symlink_to("log.csv")
    predict("log.csv --state state --out out.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert predict(line) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_failure_halfway_leaves_the_old_output(folder, capsys):
    predict("log.csv --out out.csv")
    before = (folder / "out.csv").read_bytes()
    good = "".join(f"{1_700_000_000 + row},1.{'0' * 200}\n" for row in range(10_000))
    (folder / "log.csv").write_text("time,y\n" + good + "broken,1\n" * 10_000)
    assert predict("log.csv --out out.csv --state state") == 1
    assert "as a time" in capsys.readouterr().err
    assert (folder / "out.csv").read_bytes() == before
    assert sorted(path.name for path in folder.iterdir()) == ["log.csv", "out.csv"]


def test_a_piped_log_is_not_overwritten(folder, monkeypatch, capsys):
    text = (folder / "log.csv").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert predict("- --out log.csv") == 1
    assert "may be the log itself" in capsys.readouterr().err
    assert (folder / "log.csv").read_bytes() == text


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_a_stream_is_answered_row_by_row_and_saved_when_stopped(folder):
    predict("log.csv --out whole.csv")
    rows, expected = ((folder / name).read_text().splitlines(keepends=True) for name in ("log.csv", "whole.csv"))
    with start("- --state state") as process:
        process.stdin.write(rows[0])
        for t in range(1, 30):
            process.stdin.write(rows[t])
            process.stdin.flush()
            if t == 1:
                assert process.stdout.readline() == expected[0]
            assert process.stdout.readline() == expected[t]
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    predict("log.csv --state state --out rest.csv")
    assert (folder / "rest.csv").read_text() == "".join(expected[:1] + expected[30:])
