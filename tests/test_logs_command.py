import gzip
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from test_logs_forecasts import plant, same

import tdlambda as td
from tdlambda.cli import main
from tdlambda.forecast import forecaster as forecaster_module
from tdlambda.forecast import parquet_output, paths


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant(300).to_csv("log.csv", index=False)
    return tmp_path


def predict(line):
    return main(["predict", *line.split()])


@pytest.fixture
def piped(monkeypatch):
    def run(data, line):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return predict(f"- {line}")

    return run


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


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


def test_names_stay_text_in_the_table():
    plant(50).rename(columns={"level": "=1+1", "flow": '<b>$"a,\\x$'}).to_csv("log.csv", index=False)
    assert predict("log.csv --horizon 4 --out out.csv") == 0
    assert list(pd.read_csv("out.csv")) == ["time", "'=1+1@4", '<b>$"a,\\x$@4']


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
        ("other.csv log.csv --out link.csv", "is the log itself"),
        ("log.csv --out out.xlsx", ".csv or .parquet"),
        ("log.csv --out out.csv --state new --horizon 5", "this run's columns"),
        ("log.csv --out out.csv --state new --inputs level", "other predictions"),
        ("log.csv --state log.csv", "is the log itself"),
        ("log.csv --state out.csv", "not a checkpoint"),
        ("log.csv --frozen --state absent", "needs a model"),
        ("log.csv --state state --horizon 5", "learned with --horizon 4 16 64"),
        ("log.csv --state state --target flow", "learned with --target level flow"),
        ("log.csv --state state --ahead 4", "learned without --ahead"),
        ("log.csv --state state --quantiles 0.5", "learned without --quantiles"),
        ("log.csv --state state --keep-codes", "learned without --keep-codes"),
        ("log.csv --above level=80", "give one with --ahead"),
        ("log.csv --ahead 4 --below 80", "such as level=80"),
        ("log.csv --ahead 4 --quantiles 10 90", "quantile"),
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
    assert predict("log.csv --out out.csv") == predict("log.csv --out new.csv --state state") == 1
    assert "as a time" in capsys.readouterr().err
    assert (folder / "out.csv").read_bytes() == before
    assert sorted(path.name for path in folder.iterdir()) == ["log.csv", "out.csv"]


@pytest.mark.parametrize("flags", ["--out log.csv", "--report log.csv", "--out log.csv --state state"])
@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("time_s,Füllstand\n0,1\n1,2\n", str.encode),
        ("time_s,Füllstand\n0,1\n1,2\n", lambda text: text.encode("utf-16")),
        ("time_s,y\n0,1\n1,2\n", lambda text: gzip.compress(text.encode())),
        ("time_s,y,y@4\n0,1,1\n1,2,1\n", str.encode),
        ("time_s,y@4\n0,1\n1,2\n", str.encode),
        ("time_s,tag,value\n0,a,1\n0,b,2\n1,a,1\n1,b,2\n", str.encode),
        ("1,2\n3,4\n", str.encode),
    ],
)
def test_a_piped_log_is_not_overwritten(folder, piped, capsys, text, stored, flags):
    (folder / "log.csv").write_bytes(stored(text))
    before = contents()
    assert piped(text.encode(), flags) == 1
    assert "may be the log itself" in capsys.readouterr().err
    assert contents() == before


def test_a_pipe_may_replace_an_earlier_output(folder, piped):
    (folder / "out.csv").write_text("row,'=y+6h,'=y@4:q0.1,'=y>80+6h\n1,1,1,1\n")
    assert piped(b"=y\n1\n2\n", "--horizon 4 --out out.csv") == 0
    assert list(pd.read_csv("out.csv")) == ["row", "'=y@4"]


def test_names_print_under_an_ascii_locale(folder):
    (folder / "dzień.csv").write_text("czas ż,ciśnienie\n2024-01-01,1\n2024-01-02,2\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    line = "-m tdlambda predict dzień.csv --horizon 4 --out ż.csv --report ż.html"
    done = subprocess.run([sys.executable, *line.split()], env=ascii_only, capture_output=True, check=True)
    assert rb"ci\u015bnienie@4" in done.stdout
    assert list(pd.read_csv("ż.csv")) == ["czas ż", "ciśnienie@4"]
    assert "dzień.csv" in (folder / "ż.html").read_text(encoding="utf-8")


STAMPS = pd.date_range("2024-10-27", periods=48, freq="10min")
CLOCKS = {
    "local": {"time": STAMPS},
    "utc": {"time": STAMPS.tz_localize("UTC")},
    "elapsed": {"time_s": np.arange(48) / 10},
    "none": {},
    "finer on day 1": {"time": STAMPS + pd.to_timedelta(500 * (np.arange(48) == 5), "ms")},
    "finer on day 2": {"time": STAMPS + pd.to_timedelta(500 * (np.arange(48) == 40), "us")},
    "summer ends": {"time": (STAMPS - pd.Timedelta("220min")).tz_localize("UTC").tz_convert("CET").tz_localize(None)},
}


def two_days(out="out.csv", clock="local"):
    """Writes the logs, runs the first day, and returns the output of an unbroken run."""
    log = pd.DataFrame(CLOCKS[clock] | {"level": plant(48).level})
    for name, rows in {"log": log, "day1": log[:28], "day2": log[28:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    assert predict(f"log.csv --out whole.{out}") == predict(f"day1.csv --state state --out {out}") == 0
    return Path(f"whole.{out}").read_bytes()


DAY_2 = "day2.csv --state state --out out.csv"


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_days_add_up_to_an_unbroken_run_even_if_the_state_was_not_saved(folder, out, clock):
    whole, state = two_days(out, clock), (folder / "state").read_bytes()
    for _ in range(2):
        (folder / "state").write_bytes(state)
        assert predict(f"day2.csv --state state --out {out}") == 0
        if out == "out.csv":
            assert (folder / out).read_bytes() == whole
        else:
            assert pq.read_table(out).equals(pq.read_table(f"whole.{out}"))


@pytest.mark.parametrize("missing_bytes", [1, 5, 30, 70, 500])
def test_the_same_command_mends_what_a_kill_left(folder, missing_bytes):
    whole = two_days()
    (folder / "out.csv").write_bytes(whole[:-missing_bytes])
    assert predict(DAY_2) == 0
    assert (folder / "out.csv").read_bytes() == whole


def test_a_csv_is_added_to_in_place_and_put_back_after_a_failure(folder, monkeypatch):
    whole, before, inode = two_days(), contents(), (folder / "out.csv").stat().st_ino
    monkeypatch.setattr(forecaster_module, "_BATCH_CELLS", 20)
    with monkeypatch.context() as patch:
        patch.setattr("tdlambda.forecast.resuming.Overlap.refuse_if_all_older", lambda self: int("broken"))
        assert predict(DAY_2) == 1
    assert contents() == before
    assert predict(DAY_2) == 0
    assert (folder / "out.csv").read_bytes() == whole and (folder / "out.csv").stat().st_ino == inode


@pytest.mark.parametrize(
    ("saved", "ending"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").replace(b"time", b'"time"'), b""),
        (lambda text: text, b"\n\n"),
        (lambda text: text, None),
    ],
)
def test_an_output_that_was_saved_again_is_added_to_in_its_own_style(folder, saved, ending):
    whole, text = two_days(), saved((folder / "out.csv").read_bytes())
    (folder / "out.csv").write_bytes(text.rstrip() if ending is None else text + ending)
    assert predict(DAY_2) == 0
    assert (folder / "out.csv").read_bytes() == saved(whole)


@pytest.mark.parametrize(
    ("old", "new"), [(b",", b";"), (b"2024-10-27", b"10/27/2024"), (b":00,", b","), (b"04:30:00,", b"a note\n")]
)
def test_an_output_that_a_spreadsheet_has_changed_is_refused(folder, capsys, old, new):
    two_days()
    (folder / "out.csv").write_bytes((folder / "out.csv").read_bytes().replace(old, new))
    before = contents()
    assert predict(DAY_2) == 1 and "give --out another name" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("clock", ["local", "none"])
def test_a_new_state_or_a_frozen_one_doubles_no_row(folder, clock):
    whole = two_days(clock=clock)
    assert predict(f"{DAY_2} --frozen") == 0
    before = contents()
    assert predict(f"{DAY_2} --frozen") == 0
    assert contents() == before and len(pd.read_csv("out.csv")) == 48
    assert predict("day1.csv --state a --out new.csv") == predict("log.csv --state b --out new.csv") == 0
    assert (folder / "new.csv").read_bytes() == whole


def test_a_stream_that_was_killed_goes_on_from_a_later_row(folder, piped):
    whole = two_days().splitlines(keepends=True)
    rows = (folder / "log.csv").read_bytes().splitlines(keepends=True)
    (folder / "out.csv").write_bytes(b"".join(whole[:40]) + whole[40][:9])
    assert piped(b"".join(rows[:1] + rows[35:]), "--state state --out out.csv") == 0
    assert (folder / "out.csv").read_bytes().startswith(b"".join(whole[:40]))
    assert pd.read_csv("out.csv").time.equals(pd.read_csv("log.csv").time)


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_a_stream_keeps_its_rows_and_state_at_an_error(folder, piped, capsys, out):
    good = "".join(f"{1_700_000_000 + row},1.{'0' * 200}\n" for row in range(10_000))
    assert piped(("time,y\n" + good + "broken,1\n" * 10_000).encode(), f"--state state --out {out}") == 1
    assert "as a time" in capsys.readouterr().err
    written = (pd.read_csv if out == "out.csv" else pd.read_parquet)(out)
    assert len(written) == td.Forecaster.load("state").last_time // 10**9 - 1_700_000_000 + 1 > 0


@pytest.mark.parametrize("name", ["state", "out.csv"])
def test_a_state_and_its_output_have_one_writer_at_a_time(folder, capsys, name):
    two_days()
    before = contents()
    with paths.locked(folder / name):
        assert predict(DAY_2) == 1
    assert "another predict is writing" in capsys.readouterr().err
    assert contents() == before


def test_a_device_is_only_written_to(folder):
    two_days()
    assert predict(f"day2.csv --state state --out {os.devnull}") == 0
    assert td.Forecaster.load("state").update_many("log.csv").empty


def test_parquet_holds_what_python_returns(folder, monkeypatch):
    monkeypatch.setattr(forecaster_module, "_BATCH_CELLS", 100)
    monkeypatch.setattr(parquet_output, "_GROUP_CELLS", 700)
    monkeypatch.setattr(parquet_output, "_GROUP_ARRAYS", 20)
    plant(300).assign(time=lambda log: log.time.dt.tz_localize("CET")).to_parquet("log.parquet")
    assert predict("log.parquet --out out.parquet") == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), td.predict("log.parquet"), check_exact=True)
    assert pq.read_metadata("out.parquet").num_row_groups == 3


def test_rows_older_than_the_state_are_called_so(folder, capsys):
    two_days()
    assert predict("day2.csv --state late --out late.csv") == 0
    before = contents()
    assert predict("day1.csv --state late --out late.csv") == 1
    assert "older than the state" in capsys.readouterr().err
    assert contents() == before
    assert predict("log.csv --state late --out late.csv") == 0
    assert "older than the state: 28; rows skipped as already learned: 20" in capsys.readouterr().out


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


def test_leads_bands_and_chances_have_their_columns_and_a_state_keeps_them(capsys):
    asked = "--target flow --ahead 24 6h --quantiles 0.9 .1 --above LEVEL=21.5 --below level=19"
    plant(300)[:100].to_csv("first.csv", index=False)
    assert predict(f"log.csv {asked} --out whole.csv") == predict(f"first.csv {asked} --state state --out out.csv") == 0
    assert predict("log.csv --state state --out out.csv --ahead 6h 24 --above Level=21.50") == 0
    leads = [f"flow+{lead}{band}" for lead in ("24", "6h") for band in ("", ":q0.1", ":q0.9")]
    chances = [f"level{limit}+{lead}" for limit in (">21.5", "<19") for lead in ("24", "6h")]
    assert list(pd.read_csv("out.csv")) == ["time", *leads, *chances]
    same(pd.read_csv("out.csv"), pd.read_csv("whole.csv"))
    assert {"brier", "coverage", "best_baseline"} <= set(capsys.readouterr().out.split())
