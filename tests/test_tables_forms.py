"""A log as people save it reads as the clean one does, or the message says what to do."""

import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from log_samples import BODY, CLEAN, FRAME, HEADER, TIMES, VALUES, Trickle, assert_clean, drain, saved

from tdlambda.tables import sources
from tdlambda.tables.reading import Log


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: drain(Log(saved(tmp_path, content), **options))


SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(" ", "T").replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands": FRAME.assign(level=FRAME.level.map("{:,.1f}".format)).to_csv(index=False),
    "units in cells": FRAME.assign(flow=FRAME.flow.map("{} l/s".format)).to_csv(index=False),
    "typographic minus": FRAME.assign(flow=FRAME.flow.astype(str).str.replace("-", "−")).to_csv(index=False),
    "row numbers": FRAME.to_csv(),
    "titles": "Plant 7\nExported,2024-04-01\nInterval,360\n\n" + CLEAN,
    "groups and units": f"When,Readings,\n{HEADER}\nUTC,l/s,mm\n{BODY}",
    "commented header": "# " + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "torn last line": CLEAN + "2024\n",
    "totals": CLEAN + "Total,40.5,14906\n",
    "joined files": FRAME[:6].to_csv(index=False) + FRAME[6:].to_csv(index=False),
    "trailing separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "text column": FRAME.assign(note='said "a,b"\nthen c').to_csv(index=False),
    "semicolons in notes": FRAME.assign(note="valve; 2; open").to_csv(index=False),
    "commas in notes": FRAME.assign(note="a, b, c, d, e").to_csv(index=False, sep=";"),
    "row names of R": HEADER + "\n" + FRAME.to_csv(header=False),
    "calendar fields": FRAME.drop(columns="time")
    .assign(Year=TIMES.year, Month=TIMES.month, Day=TIMES.day, Hour=TIMES.hour)
    .to_csv(index=False),
    "dotted clock": FRAME.assign(time=TIMES.date, clock=TIMES.strftime("%H.%M.%S")).to_csv(index=False),
    "epoch by another name": FRAME.assign(time=TIMES.asi8 // 10**6).to_csv(header=["created_at", "flow", "level"]),
    "calendar fields of a buoy": "#YY MM DD hh mm flow level\n#yr mo dy hr mn l/s mm\n"
    + "".join(f"{t:%y %m %d %H %M} {a} {b}\n" for t, a, b in FRAME[::-1].values),
    "stacked header": f",Unit 7,Unit 7\n,flow,level\n,Real,Word\ndd.mm.yyyy hh:mm,[l/s],[mm]\n{BODY}",
    "prefixes": FRAME.assign(level=[f"{v} W" for v in VALUES[:-1, 1]] + ["1.321 kW"]).to_csv(index=False),
    "lost power": CLEAN.replace("\n2024-03-12 00", "\n" + "\0" * 512 + "2024-03-12 00"),
    "json lines": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "json above the table": '{"site": "north"}\n' + CLEAN,
    "newest first": FRAME[::-1].to_csv(index=False),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_read_as_the_clean_file(read, form):
    assert_clean(*read(SAVED_AS[form]))


@pytest.mark.parametrize("form", ["clean", "titles", "text column", "newest first", "decimal commas"])
def test_block_boundaries_change_nothing(read, monkeypatch, form):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 37)
    assert_clean(*read(SAVED_AS[form]))


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S,000",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M %p",
        "%a %b %d %H:%M:%S UTC %Y",
        "%Y%m%d %H:%M",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M",
    ],
)
def test_date_spellings(read, pattern):
    assert_clean(*read(FRAME.assign(time=TIMES.strftime(pattern)).to_csv(index=False)))


@pytest.mark.parametrize("divisor", [1, 10**3, 10**6, 10**9, 1e9])
def test_epochs(read, divisor):
    frame = FRAME.assign(time=TIMES.asi8 // divisor)
    assert_clean(*read(frame.to_csv(index=False)))
    assert_clean(*drain(Log(frame)))


def test_epoch_nanoseconds_keep_every_digit(read):
    assert read("ts,y\n1710000000000000001,1\n1710000000000000002,2\n")[1].tolist() == [
        1710000000000000001,
        1710000000000000002,
    ]


def test_spreadsheet_days(read):
    _, times, _ = read("Timestamp,y\n45362.75,1\n45362.7916666667,2\n")
    assert list(pd.to_datetime(times)) == [TIMES[0], TIMES[0] + pd.Timedelta("1h")]


def test_date_and_time_in_two_columns(read):
    frame = FRAME.drop(columns="time").assign(Day=TIMES.date, Clock=TIMES.time)
    assert_clean(*read(frame.to_csv(index=False)))
    assert_clean(*read(frame.to_parquet()))
    assert_clean(*drain(Log(frame, time=["day", "clock"])))


def test_offsets_give_even_steps_through_a_change_of_clocks(read):
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin", unit="ns")
    frame = pd.DataFrame({"at": times, "y": range(6)})
    named = frame.assign(at=times.strftime("%F %T %Z"))
    for log, found, _ in read(frame.to_csv()), read(named.to_csv()), drain(Log(frame)):
        assert log.clock == "utc"
        np.testing.assert_array_equal(found, times.asi8)


@pytest.mark.parametrize(
    ("text", "clock", "steps"),
    [
        ("Time,y\n23:59:30,1\n00:00:00,2\n00:00:45.5,3\n", "elapsed", [30, 45.5]),
        ("Time,y\n00:00:45,3\n00:00:00,2\n23:59:30,1\n", "elapsed", [30, 45]),
        ("Time (ms),y\n0,1\n20,2\n50,3\n", "elapsed", [0.02, 0.03]),
        ("time,y\n0,1\n0.5,2\n2,3\n", "unitless", [0.5, 1.5]),
    ],
)
def test_times_without_dates(read, text, clock, steps):
    log, times, values = read(text)
    assert (log.clock, values[:, 0].tolist()) == (clock, [1, 2, 3])
    np.testing.assert_allclose(np.diff(times) / 1e9, steps)


def test_a_far_later_date_settles_day_and_month(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    days = pd.date_range("2024-02-01", periods=13, unit="ns")
    log, times, _ = read(pd.DataFrame({"date": days.strftime("%d/%m/%Y"), "y": 1}).to_csv(index=False))
    np.testing.assert_array_equal(times, days.asi8)
    assert log.settled == {"date_order": "dmy", "decimal": None}


@pytest.mark.parametrize(
    ("text", "flag", "options", "time", "value"),
    [
        ("t,y\n01/02/2024,1\n02/02/2024,2\n", "--date-order", {"date_order": "mdy"}, "2024-01-02", 1),
        ("t,y\n24-03-14,1\n24-03-15,2\n", "--date-order ymd", {"date_order": "ymd"}, "2024-03-14", 1),
        ("t;y\n2024-01-02;1.234\n2024-01-03;950\n", "--decimal", {"decimal": ","}, "2024-01-02", 1234),
        ("t\ty\n2024-01-02\t1,234\n", "--decimal", {"decimal": ","}, "2024-01-02", 1.234),
        ("date,y\n2024_002,1\n2024_003,1\n", "--time-format", {"time_format": "%Y_%j"}, "2024-01-02", 1),
    ],
)
def test_doubt_names_the_flag_that_settles_it(read, text, flag, options, time, value):
    with pytest.raises(ValueError, match=flag):
        read(text)
    _, times, values = read(text, **options)
    assert (pd.Timestamp(times[0]), values[0, 0]) == (pd.Timestamp(time), value)


def test_flaws_are_kept_as_rows_and_counted(read):
    log, times, values = read(
        "time,a,b\n2024-01-01,1,NA\n2024-01-02,#DIV/0!,inf\n2024-01-02,about 3,4\n,5,6\n"
        "2024-01-01,7\n2024-01-05,8,5,9\n2024-01-06,1,2\n2024-01-07,1,2\n2024-01-08,1,2\n"
    )
    nan = np.nan
    np.testing.assert_array_equal(values[:6], [[1, nan], [nan, nan], [nan, 4], [5, 6], [7, nan], [nan, nan]])
    assert list(pd.to_datetime(times).day) == [1, 2, 2, 2, 1, 5, 6, 7, 8]
    assert log.counts == {
        "rows": 9,
        "missing values": 6,
        "unreadable values": 1,
        "missing times": 1,
        "repeated times": 1,
        "backward times": 1,
        "rows with too many cells": 1,
    }


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("a,b\nNA,NA\n1,2\n\nNA,NA\n3,4\nSum,6\n", ["a", "b"], [[np.nan] * 2, [1, 2], [np.nan] * 2, [3, 4]]),
        ("1,2\n3,4\n", ["column1", "column2"], [[1, 2], [3, 4]]),
        ("a\n1,5\n2\n2,5\n", ["a"], [[1.5], [2], [2.5]]),
        ("on,on\nTRUE,1\nfalse,2\n", ["on", "on_2"], [[1, 1], [0, 2]]),
        ("5V,12V\n4.9,12\n5,12\n", ["5V", "12V"], [[4.9, 12], [5, 12]]),
        (",0,1\n0,4.9,12\n1,5.0,12\n", ["0", "1"], [[4.9, 12], [5, 12]]),
        ("a,late\n1,\n2,\n", ["a", "late"], [[1, np.nan], [2, np.nan]]),
    ],
)
def test_logs_without_times(read, text, columns, expected):
    log, times, values = read(text)
    assert (log.columns, times) == (columns, None)
    np.testing.assert_array_equal(values, expected)


def test_a_decimal_after_many_whole_numbers_is_not_rounded(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 256)
    assert read("a;b\n" + "1;2\n" * 600 + "0,4;2\n")[2][-1, 0] == 0.4


@pytest.mark.parametrize("name", ["ab", "T°C", "1µC", "éC", "温度"])
def test_a_short_first_line_of_utf8_is_not_taken_for_another_encoding(name):
    assert Log(Trickle(f"{name},b\n1,2\n")).columns == [name, "b"]


def test_names_in_other_encodings_and_cases(read):
    log, _, _ = read(CLEAN.replace("flow", "Température °C").encode("cp1252"))
    assert log.index(" température °c") == 0
    with pytest.raises(ValueError, match="Did you mean 'level'"):
        log.index("levl")
    assert read(CLEAN.replace("flow", "流量").encode("gbk"), encoding="gbk")[0].columns[0] == "流量"


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.set_index("time"), FRAME[::-1], FRAME.astype(str), FRAME.astype({"level": "Int64"})]
)
def test_frames_and_parquet(read, monkeypatch, frame):
    monkeypatch.setattr(sources, "BATCH_CELLS", 15)
    assert_clean(*drain(Log(frame)))
    assert_clean(*read(frame.to_parquet()))


def test_a_stream_hands_on_each_row_before_it_reads_the_next():
    stream = Trickle("Plant 7\n" + CLEAN)
    assert [(len(chunk.values), stream.reads) for chunk in Log(stream)] == [(1, n) for n in range(3, 15)]


@pytest.mark.parametrize(
    "form", ["clean", "titles", "groups and units", "decimal commas", "empty rows", "totals", "json lines"]
)
def test_streams_read_as_files_do(form):
    assert_clean(*drain(Log(Trickle(SAVED_AS[form]))))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_clean(*drain(Log("-")))


def test_a_stream_cannot_be_newest_first():
    with pytest.raises(ValueError, match="newest row comes first"):
        drain(Log(Trickle(SAVED_AS["newest first"])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER + "\n", "no rows"),
        ("time,note\n2024-01-01,fine\n", "no column of numbers"),
        (CLEAN.replace(".", ","), "3 names but the rows have 5"),
        (CLEAN + '2024-04-01,"1,2\n' + BODY, "unpaired quote"),
        (CLEAN + '2024-04-01,1,"2\n' + BODY + '2024-04-02,1,2"\n', "unpaired quote"),
        (b"PK\x03\x04...", "workbook"),
        (b"PAR1...", "damaged"),
        (FRAME.to_json(orient="records", date_format="iso"), "one whole object on each line"),
        ("t,y\n2024-01-01,20 °C\n2024-01-02,70 °F\n", "in °C and in °F"),
        (gzip.compress(CLEAN.encode())[:-30], "damaged"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(*[st.floats(-1e12, 1e12) | st.just(np.nan)] * 2), min_size=1, max_size=12),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (",", ",")]),
)
def test_written_numbers_come_back_exactly(rows, dialect):
    frame = pd.DataFrame(rows, columns=["a", "b"], index=TIMES[: len(rows)])
    text = frame.to_csv(sep=dialect[0], decimal=dialect[1])
    _, times, values = drain(Log(io.BytesIO(text.encode()), decimal=dialect[1]))
    np.testing.assert_array_equal(values, rows)
    np.testing.assert_array_equal(times, frame.index.asi8)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [(name, "cp1250") for name in ("Ciśnienie", "Przepływ", "Prąd", "Wilgotność", "Natężenie", "Moc źródła", "Průtok")]
    + [("Расход", "cp1251"), ("Тн", "cp1251"), ("Ροή_νερού", "cp1253"), ("流量", "gbk"), ("温度", "shift_jis")],
)
def test_another_alphabet_is_refused_without_its_code_page(read, name, encoding):
    for text in CLEAN, FRAME.melt("time", var_name="tag").to_csv(index=False):
        data = text.replace("flow", name).encode(encoding)
        with pytest.raises(ValueError, match="--encoding"):
            read(data, needed=[name])
        assert name in read(data, encoding=encoding)[0].columns


def test_a_stream_that_starts_in_ascii_goes_on_in_utf8():
    text = FRAME.melt("time", var_name="tag").sort_values("time").to_csv(index=False).replace("flow", "Füllstand")
    assert Log(Trickle(text.replace(",", " , "))).columns == ["Füllstand", "level"]
    stream = Trickle(text)
    stream.lines = iter(text.encode("cp1252").splitlines(keepends=True))
    with pytest.raises(ValueError, match="--encoding"):
        Log(stream)


def test_letters_that_may_stand_for_others_are_warned_of(read):
    with pytest.warns(UserWarning, match="'Sýcaklýk'.*--encoding"):
        read(CLEAN.replace("flow", "Sıcaklık").encode("cp1254"))


def test_a_stream_waits_to_see_whether_a_word_starts_a_column_of_numbers(read):
    text = CLEAN.replace("-3.5", "warming").replace("-2.25", "warming")
    log, _, values = drain(Log(Trickle(text)))
    assert log.columns == ["flow", "level"]
    np.testing.assert_array_equal(values, read(text)[2])
    assert [len(chunk.values) for chunk in Log(Trickle(text), needed=["Level"])] == [1] * 12


@pytest.mark.filterwarnings("error")
def test_western_names_in_windows_1252_need_no_flag(read):
    names = ["Füllstand", "Température °C", "m³/h", "Nm³h", "µg/m³", "Größe", "Cœur", "Presión ºC", "Päästö", "£/kWh"]
    assert read(f"{','.join(names)}\n{'1,' * 9}1\n".encode("cp1252"))[0].columns == names


@pytest.mark.parametrize(
    ("cells", "missing", "expected"),
    [
        (["No Data", "Bad Input", "I/O Timeout", "---", "#N/A", "7.4"], None, [np.nan] * 5 + [7.4]),
        (["asleep"] * 30 + ["7.4", "7.5"], None, [np.nan] * 30 + [7.4, 7.5]),
        (["k.A.", "-999.0", "1", "99"], [-999, "K.A."], [np.nan, np.nan, 1, 99]),
        (["-999", "1"], "-999", [np.nan, 1]),
        (["ON", "off", "", "On"], None, [1, 0, np.nan, 1]),
        (["Running", "Stopped"], None, [1, 0]),
        (["OPEN", "OPEN", "OPEN", "21.5"], None, [np.nan] * 3 + [21.5]),
        (["0", "2 mA", "0.5 A", "250 µA"], None, [0, 2, 500, 0.25]),
    ],
)
def test_words_codes_and_units(read, cells, missing, expected):
    frame = pd.DataFrame({"y": cells}, index=pd.date_range("2024-03-11", periods=len(cells)))
    np.testing.assert_allclose(read(frame.to_csv(), missing=missing)[2][:, 0], expected)


def test_a_later_log_keeps_the_units_and_the_codes(read):
    first, _, _ = read("t,y\n2024-01-01,995 W\n", missing=[-1])
    later = read("t,y\n2024-01-02,1.02 kW\n2024-01-03,-1\n", **json.loads(json.dumps(first.settled)))
    np.testing.assert_allclose(later[2][:, 0], [1020, np.nan])


def test_a_declared_code_is_found_among_float32():
    _, _, values = drain(Log(pd.DataFrame({"y": np.float32([-999.9, 1])}), missing=-999.9))
    np.testing.assert_array_equal(values[:, 0], [np.nan, 1])


@pytest.mark.parametrize(
    ("text", "time", "columns"),
    [
        ("timestamp,Ts,y\n2024-01-01,70.1,1\n2024-01-02,70.9,2\n", "timestamp", ["Ts", "y"]),
        ("Ts,y\n60.1,1\n60.3,2\n", None, ["Ts", "y"]),
        ("ts,y\n60.1,1\n60.3,2\n60.2,2\n", None, ["ts", "y"]),
        ("ts,y\n0,1\n0.5,2\n", "ts", ["y"]),
        ("date,elapsed\n2024-01-01 09:00,70\n2024-01-01 10:00,95\n2024-01-01 11:00,60\n", "date", ["elapsed"]),
    ],
)
def test_a_reading_may_be_named_like_a_time(read, text, time, columns):
    log, _, _ = read(text)
    assert (log.time_name, log.columns) == (time, columns)


@pytest.mark.parametrize("zone", ["CST", "IST", "BST", "PST"])
def test_an_ambiguous_zone_shifts_nothing(read, zone):
    log, times, values = read(CLEAN.replace(":00,", f":00 {zone},"))
    assert_clean(log, times, values)
    assert log.clock == "local"


def test_year_day_and_hhmm_without_leading_zeros(read):
    text = "7,2025,62,2350,1\n7,2025,62,2400,2\n7,2025,63,10,3\n7,2025,63,110,4\n"
    _, times, _ = read(text, time=["column2", "column3", "column4"], time_format="%Y %j %H%M")
    assert list(pd.to_datetime(times).strftime("%m-%d %H:%M")) == [
        "03-03 23:50", "03-04 00:00", "03-04 00:10", "03-04 01:10",
    ]  # fmt: skip


def test_json_keys_may_nest_come_late_and_mix_words_with_numbers(read, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 40)
    log, _, values = read('{"a": 1.234, "p": {"on": true}}\n{"a": "No Data"}\n{"a": NaN, "z": 5}\n{"a": 3', decimal=",")
    assert log.columns == ["a", "p.on", "z"]
    np.testing.assert_array_equal(values, [[1.234, 1, np.nan], [np.nan] * 3, [np.nan, np.nan, 5]])
    assert log.counts["lines skipped, as they are not JSON objects"] == 1


def test_a_workbook_with_a_title_and_a_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in ["y"], [1], [2]:
        book.active.append(row)
    sheet = book.create_sheet("Data")
    for row in [["Plant 7"], [], list(FRAME), *FRAME.values.tolist(), ["Total", 1, 2]]:
        sheet.append([None, *row])
    book.save(path := tmp_path / "log.xlsx")
    with pytest.warns(UserWarning, match="--sheet"):
        assert_clean(*drain(Log(path)))
    assert drain(Log(path, sheet="Sheet"))[2].tolist() == [[1], [2]]
