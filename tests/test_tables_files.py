"""Several files are one log."""

import io

import numpy as np
import pandas as pd
import pytest
from log_samples import CLEAN, FRAME, TIMES, VALUES, assert_clean, drain, saved

from tdlambda.tables.reading import Log

OVERLAP = "rows skipped as they overlap the file before"


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        texts = (part.to_csv(index=False) if isinstance(part, pd.DataFrame) else part for part in contents)
        return drain(Log([saved(tmp_path, text, f"part{n}") for n, text in enumerate(texts)], **options))

    return read


def test_each_file_has_its_own_form_and_any_place_in_the_list(read):
    last = FRAME[8:][["level", "time", "flow"]].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    assert_clean(*read(last, FRAME[:4][::-1], FRAME[4:8].to_parquet()))


def test_a_list_of_one_is_that_one(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_clean(*drain(Log(["-"])))


@pytest.mark.parametrize("shape", [lambda part: part, lambda part: part.melt("time", var_name="tag")])
def test_overlaps_are_dropped_and_counted(read, shape):
    log, times, values = read(shape(FRAME[5:]), shape(FRAME[:8]), shape(FRAME[6:7]))
    np.testing.assert_array_equal(times, TIMES.asi8)
    np.testing.assert_array_equal(values, VALUES)
    assert log.counts[OVERLAP] == len(shape(FRAME[:4]))


def test_a_file_for_each_tag(read):
    log, _, values = read(*(part for _, part in FRAME.melt("time", var_name="tag").groupby("tag")))
    assert log.columns == ["flow", "level"]
    np.testing.assert_array_equal(values, VALUES)


def test_a_column_that_one_file_lacks_is_missing_there(read):
    _, _, values = read(FRAME[:6].drop(columns="level"), FRAME[6:])
    np.testing.assert_array_equal(values[:, 1], [np.nan] * 6 + [*VALUES[6:, 1]])


def test_one_file_settles_the_spellings_of_another(read):
    _, times, values = read("date\ty\n01/02/2024\t1,234\n", "date\ty\n31/01/2024\t1,5\n")
    assert list(pd.to_datetime(times).strftime("%m-%d")) == ["01-31", "02-01"]
    assert values.tolist() == [[1.5], [1.234]]


def test_files_without_times_keep_the_given_order(read):
    assert read("y\n3\n4\n", "y\n1\n2\n")[2].tolist() == [[3], [4], [1], [2]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (FRAME.drop(columns="time"), "do not tell the time alike"),
        (FRAME.set_axis(["time", "a", "b"], axis=1), "no signal in common"),
        (FRAME.assign(flow=0.5), "other values for times"),
        ("", "part1: the log has no rows"),
    ],
)
def test_files_that_are_not_one_log(read, other, message):
    with pytest.raises(ValueError, match=message):
        read(FRAME, other)
