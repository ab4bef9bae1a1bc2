"""A long log is a signal for each tag, and a wide log with a text column is not."""

import argparse
import io
import json

import numpy as np
import pandas as pd
import pytest
from log_samples import FRAME, TIMES, VALUES, Trickle, assert_clean, drain, saved

from tdlambda.cli import reading_flags
from tdlambda.tables import pivot, sorting, sources
from tdlambda.tables.reading import Log

BLOCKS = FRAME.melt("time", var_name="tag")
MIXED = BLOCKS.sort_values("time", kind="stable")
STAGGERED = MIXED.assign(time=MIXED.time + pd.to_timedelta(2 * (MIXED.tag == "level"), "s"))
FORMS = {
    "blocks": BLOCKS,
    "interleaved": MIXED,
    "newest first": MIXED[::-1],
    "blocks in both directions": pd.concat([BLOCKS[:12], BLOCKS[12:][::-1]]),
    "other columns": BLOCKS.assign(quality=192, unit="m", note=BLOCKS.tag + "!")[
        ["value", "quality", "note", "unit", "tag", "time"]
    ],
    "unknown names, in blocks": BLOCKS.set_axis(["hora", "equipo", "medida"], axis=1),
    "unknown names, interleaved": MIXED.set_axis(["hora", "equipo", "medida"], axis=1),
    "home assistant": BLOCKS.set_axis(["last_changed", "entity_id", "state"], axis=1),
    "a unit for each tag": MIXED.assign(value=MIXED.value.astype(str) + MIXED.tag.map({"flow": " l", "level": " m"})),
    "a column of units": BLOCKS.assign(unit=["l"] * 12 + ["W"] * 11 + ["kW"], value=[*BLOCKS.value[:-1], 1.321]),
    "zabbix": MIXED.assign(time=MIXED.time.astype("int64") // 10**9).set_axis(["clock", "item", "value"], axis=1),
    "a tag without values": pd.concat([FRAME[["time"]].assign(tag="spare"), BLOCKS]),
    "a tag of words": pd.concat([FRAME[["time"]].assign(tag="mode", value="auto"), BLOCKS]),
}


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("form", FORMS)
def test_long_forms_read_as_the_wide_log(tmp_path, form):
    log, times, values = drain(Log(saved(tmp_path, csv(FORMS[form]))))
    assert log.columns == ["flow", "level"]
    np.testing.assert_array_equal(times, TIMES.asi8)
    np.testing.assert_array_equal(values, VALUES)


@pytest.mark.parametrize("names", [["time", "tag", "value"], ["hora", "equipo", "medida"]])
def test_each_tag_reports_on_its_own_rows(names):
    frame = STAGGERED.assign(value=STAGGERED.value.mask(STAGGERED.index == 5)).set_axis(names, axis=1)
    (*chunks,) = log = Log(frame)
    values, reported = (np.concatenate([getattr(c, part) for c in chunks]) for part in ("values", "reported"))
    assert reported.tolist() == [[True, False], [False, True]] * 12
    np.testing.assert_array_equal(values[reported], frame[names[2]])
    assert np.isnan(values[~reported]).all()
    assert log.counts == {"rows": 24, "missing values": 1}


def test_a_late_tag_is_found_and_batch_boundaries_change_nothing(monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 15)
    monkeypatch.setattr(sorting, "BATCH_ROWS", 3)
    monkeypatch.setattr(pivot, "_CHUNK_CELLS", 2)
    np.testing.assert_array_equal(drain(Log(BLOCKS))[2], VALUES)


def test_a_repeated_time_of_one_tag_is_a_further_row():
    log, _, values = drain(Log(pd.concat([MIXED, MIXED[:1].assign(value=7.0)])))
    np.testing.assert_array_equal(values[:3], [VALUES[0], [7, np.nan], VALUES[1]])
    assert log.counts["repeated times"] == 1


@pytest.mark.parametrize("arrange", [lambda f: f, lambda f: f[::-1], lambda f: f.sort_index(kind="stable")])
def test_the_hour_that_ends_summer_time_is_gone_through_twice(arrange):
    times = pd.date_range("2024-10-27", periods=30, freq="10min", tz="Europe/Berlin", unit="ns").tz_localize(None)
    wide = pd.DataFrame({"time": times, "a": np.arange(30.0), "b": np.arange(30.0) + 100})
    log, found, values = drain(Log(arrange(wide.melt("time", var_name="tag", ignore_index=False))))
    np.testing.assert_array_equal(found, times.asi8)
    np.testing.assert_array_equal(values, wide[["a", "b"]])
    assert log.counts == {"rows": 60, "backward times": 1}


def test_shuffled_rows_of_a_sunday_night_are_only_sorted():
    times = pd.date_range("2024-10-26", periods=4 * 24 * 30, freq="15min", unit="ns")
    long = pd.DataFrame({"time": times, "a": 1.0, "b": 2.0}).melt("time", var_name="tag")
    np.testing.assert_array_equal(drain(Log(long.sample(frac=1, random_state=0)))[1], times.asi8)


def test_devices_with_many_values_are_sorted_within_the_memory_limit():
    values = np.random.default_rng(0).random((100_000, 60))
    frame = pd.DataFrame(values).add_prefix("v").assign(device=["a", "b"] * 50_000)
    frame.index = pd.date_range("2024-01-01", periods=50_000, freq="s").repeat(2)
    log, _, found = drain(Log(frame))
    np.testing.assert_array_equal(found[:, log.index("b.v7")], values[1::2, 7])


def test_days_of_the_week_are_no_tags():
    days = pd.date_range("2024-01-01", periods=70)
    assert Log(pd.DataFrame({"date": days, "day": days.day_name(), "sold": days.day_of_week * 9})).columns == ["sold"]


def test_devices_with_several_values():
    devices = pd.concat([FRAME.assign(device_id=1), FRAME.assign(device_id=2, flow=0.5)]).sort_values("time")
    for frame in devices, devices.melt(["time", "device_id"], var_name="metric"):
        log, _, values = drain(Log(frame))
        assert log.columns == ["1.flow", "1.level", "2.flow", "2.level"]
        np.testing.assert_array_equal(values, np.column_stack([VALUES, [0.5] * 12, VALUES[:, 1]]))


@pytest.mark.parametrize("name", ["mode", "pump status", "operator", "name", "Bediener"])
@pytest.mark.parametrize("labels", ["aaaabbbbaaaa", "abcabcaabcbc", "abcdefghijkl"])
def test_a_text_column_does_not_make_a_log_long(name, labels):
    assert_clean(*drain(Log(FRAME.assign(**{name: list(labels)}))))
    assert Log(FRAME[["time", "flow"]].assign(**{name: list(labels)})).columns == ["flow"]


def test_lists_and_bytes_in_parquet_are_no_tags(tmp_path):
    assert_clean(*drain(Log(saved(tmp_path, FRAME.assign(sensor=[[1]] * 12, raw=b"\xff").to_parquet()))))


def test_doubt_is_refused_and_the_flags_settle_it():
    frame = pd.DataFrame({"time": TIMES, "heater": ["heat", "idle"] * 6, "power": [2000, 0] * 6})
    for doubtful in frame, frame.assign(power=VALUES[:, 0]), frame.assign(fan=1.5):
        with pytest.raises(ValueError, match=r"'heater'.*--tag.*--no-tag"):
            Log(doubtful)
    assert Log(frame, tag=False).columns == ["power"]
    assert Log(frame, tag="Heater").columns == ["heat", "idle"]
    declined = Log(MIXED, tag=False)
    assert declined.columns == Log(MIXED, **declined.settled).columns == ["value"]


@pytest.mark.parametrize("source", [lambda frame: frame, lambda frame: Trickle(csv(frame))])
def test_a_later_log_may_lack_a_tag(source):
    settled = json.loads(json.dumps(Log(MIXED).settled))
    (*chunks,) = log = Log(source(BLOCKS[12:]), needed=["flow", "level"], **settled)
    assert log.columns == ["flow", "level"]
    assert np.concatenate([chunk.reported for chunk in chunks]).tolist() == [[False, True]] * 12


def test_the_flags_become_keywords():
    reading_flags.configure(parser := argparse.ArgumentParser())
    given = parser.parse_args(["--no-tag", "--missing", "-999", "No Data", "--missing=-1e30"])
    assert reading_flags.options(given) == {"tag": False, "missing": ["-999", "No Data", "-1e30"]}


def test_only_needed_tags_make_rows():
    assert drain(Log(STAGGERED, needed=["Level"]))[2].tolist() == VALUES[:, 1:].tolist()
    with pytest.raises(ValueError, match="Did you mean 'level'"):
        Log(MIXED, needed=["levl"])


def test_too_many_tags_are_refused():
    with pytest.raises(ValueError, match="more than 2,000 tags"):
        Log(pd.DataFrame({"time": TIMES[0], "tag": [f"t{n}" for n in range(2001)], "value": 1.0}))


@pytest.mark.parametrize("frame", [MIXED, STAGGERED])
def test_a_stream_reads_as_the_file_does(frame):
    for streamed, read in zip(drain(Log(Trickle(csv(frame))))[1:], drain(Log(frame))[1:], strict=True):
        np.testing.assert_array_equal(streamed, read)


def test_a_stream_answers_a_row_once_all_its_tags_have_come():
    stream = Trickle(csv(MIXED))
    assert [stream.reads for _ in Log(stream, **Log(MIXED).settled, needed=["flow", "level"])] == [*range(3, 26, 2)]


def test_a_stream_refuses_what_it_cannot_merge():
    with pytest.raises(ValueError, match="file's name"):
        drain(Log(io.BytesIO(csv(BLOCKS).encode())))
    with pytest.raises(ValueError, match="'late' first came after"):
        drain(Log(Trickle(csv(pd.concat([MIXED, MIXED[-1:].assign(tag="late")])))))
    with pytest.raises(ValueError, match="--tag"):
        drain(Log(Trickle(csv(pd.concat([FRAME.assign(site="a")] * 2 + [FRAME.assign(site="b")])))))
