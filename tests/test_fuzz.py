"""Whatever a command is given, it ends in a result or in one line of error. FUZZ_SCALE=20 tries more."""

import gzip
import json
import os
import random
import shutil
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from test_logs_forecasts import plant

from tdlambda.cli import main

SCALE = int(os.environ.get("FUZZ_SCALE", 1))
SWEEP = {"task": '"random-walk"', "episodes": "2", "runs": "2"}
VALUES = [
    *["0", "-1", "1", "0.5", "nan", "inf", "1e400", "1e300", "9" * 400, "true", '""', '"x"', '"a\\nb"', "2024-01-01"],
    *["[]", "[[]]", "[0.1, 'x']", "[[1, 2], [3]]", "[{}]", "{}", "{ name = 1 }", '"x.py:y"', "[" * 600 + "]" * 600],
    *["{ linear = [0, 1] }", "{ log = [0, 1, 2] }", "{ linear = [0, 1, 1e9] }", "{ start = 1 }", "{ name = 'tiles' }"],
    *["{ name = 'random-walk', states = 0 }", "{ name = 'one-hot', n = 'x' }", "{ name = 'fourier', bounds = {} }"],
]
WORDS = ["", " ", "0", "-1", "2", "0.5", "nan", "inf", "1e400", "1e30", "9" * 400, "x", "é\n", "%", ".", "a/b", "1/0"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant(30).to_csv("log.csv", index=False)
    write_sweep(SWEEP, {})
    # Drawing would take most of the time.
    monkeypatch.setattr("tdlambda.report.plots.save", lambda figure, path: Path(path).touch())
    monkeypatch.setattr("tdlambda.sweeps.result.SweepResult.report", lambda result, folder: result.curves([0]))


@pytest.fixture
def command(capsys):
    """Runs a command and returns its status. Every broken promise is listed when the test ends."""
    faults = {}

    def run(*words, given=""):
        try:
            with warnings.catch_warnings(action="ignore"):
                status = main(list(words))
        except SystemExit as usage:
            capsys.readouterr()
            return usage.code
        except Exception as error:
            faults.setdefault(f"{error!r:.120}", f"{words!r:.200} {given!r:.300}")
            return None
        said = [line for line in capsys.readouterr().err.splitlines() if "stored runs are kept" not in line]
        if status and not (len(said) == 1 and said[0].startswith("tdlambda: error: ")):
            faults.setdefault(f"{said!r:.200}", f"{words!r:.200} {given!r:.300}")
        return status

    yield run
    assert not faults, "\n".join(f"{fault} from {source}" for fault, source in faults.items())


def write_sweep(top, own):
    lines = [*map(" = ".join, top.items()), "[[algorithm]]", *map(" = ".join, ({"name": '"td"'} | own).items())]
    Path("sweep.toml").write_text("\n".join(lines), encoding="utf-8")
    return lines


def sweep(command, given=""):
    return command("sweep", "sweep.toml", "--out", "out", "--jobs", "1", given=given)


def damaged(rng, data):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        junk = [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b"e999", b"9" * 25, rng.randbytes(1)]
        data = data[:at] + rng.choice(junk) + data[at + rng.choice([0, 0, 1, 1, 1, 8, len(data)]) :]
    return data


def test_sweep_files(command):
    rng, statuses = random.Random(0), set()
    top = [*SWEEP, "steps", "interval", "seed", "metric", "over", "better", "features", "epsilon", "gamma", "weights"]
    own = ["name", "label", "alpha", "lam", "trace", "features", "interest", "beta_ratio"]
    cases = [({key: value}, {}) for key in top for value in VALUES]
    cases += [({}, {key: value}) for key in own for value in VALUES]
    for changed, settings in rng.sample(cases, min(len(cases), 100 * SCALE)):
        statuses.add(sweep(command, write_sweep(SWEEP | changed, settings)))
        shutil.rmtree("out", ignore_errors=True)
    write_sweep(SWEEP, {"alpha": "[0.1, 0.2]"})
    whole = Path("sweep.toml").read_bytes()
    for _ in range(20 * SCALE):
        Path("sweep.toml").write_bytes(text := damaged(rng, whole))
        statuses.add(sweep(command, text))
        shutil.rmtree("out", ignore_errors=True)
    assert statuses >= {0, 1}


def test_sweep_folders(command):
    rng = random.Random(0)
    assert sweep(command) == 0
    files = {path: path.read_bytes() for path in [Path("out/sweep.json"), *Path("out/runs").iterdir()]}
    manifest, runs = Path("out/sweep.json"), min(files, key=lambda path: path.suffix != ".parquet")
    table, stored = pq.read_table(runs), json.loads(files[manifest])
    cases = [(path, damaged(rng, files[path])) for path in (manifest, runs) for _ in range(15 * SCALE)]
    cases += [(manifest, json.dumps(stored | {"settings": odd}).encode()) for odd in (None, [], [[[], 1]], "ab")]
    cases += [(manifest, b"[" * 100_000)]
    others = [table[:0], table.drop_columns("run"), pa.table({"a": [1]})]
    for index, name in enumerate(table.column_names):
        others += [table.set_column(index, name, pa.array([odd] * len(table))) for odd in (None, "x", 0.5, [1.0])]
    for other in others:
        pq.write_table(other, runs)
        cases.append((runs, runs.read_bytes()))
    for path, data in cases:
        shutil.rmtree("out/runs")
        Path("out/runs").mkdir()
        for name, contents in (files | {path: data}).items():
            name.write_bytes(contents)
        sweep(command, path)


@pytest.mark.parametrize(
    ("line", "flags", "more"),
    [
        (
            "train random-walk --steps 20",
            "algorithm alpha beta lam trace n set steps episodes runs seed gamma epsilon bounds hidden resume evaluate",
            ["alpha=[", "lam={[]:1}", "alpha=" + "9" * 400, "lam=" + "-" * 5000 + "1", "lam=[1,'x']", "log.csv"],
        ),
        ("sweep sweep.toml --out out --jobs 1", "out shard", ["0/0", "3/2", "-1/2", "1/" + "9" * 30, "log.csv"]),
        (
            "predict log.csv",
            "target horizon ahead inputs out state time time-format date-order decimal encoding tag missing sheet",
            ["level", "time", "1e999h", "1e300w", "%Q", "%d%d", "%Y(", "excel", "d", "hex", "utf-16", "idna"],
        ),
        ("reproduce lambda-weights", "out", ["log.csv"]),
    ],
)
def test_options(command, line, flags, more):
    cases = [(f"--{flag}", word) for flag in flags.split() for word in WORDS + more]
    for flag, word in random.Random(0).sample(cases, min(len(cases), (3 if "reproduce" in line else 30) * SCALE)):
        if (flag, word) != ("--hidden", "2"):  # it would compile a network
            command(*line.split(), f"{flag}={word}")
    assert {command(line.split()[0], word, *line.split()[2:]) for word in ("", "x\ny", ".", "a:b:c")} == {1}


def test_logs(command):
    rng, text = random.Random(0), Path("log.csv").read_bytes()
    forms = [text[:200], text.replace(b",", b";").replace(b".", b","), gzip.compress(text), plant(30).to_parquet()]
    forms += [text.decode().encode("utf-16"), b"t y\n1700000000 1\n1700000001 2\n", b"date,y\n1/13/24,1\n1/14/24,2\n"]
    long = plant(8).melt("time", var_name="tag")
    forms += [long.to_csv(index=False).encode(), long.to_json(orient="records", lines=True, date_format="iso").encode()]
    plant(8).to_excel("log.xlsx", index=False)
    forms += [Path("log.xlsx").read_bytes()]
    statuses = set()
    for _ in range(50 * SCALE):
        Path("log").write_bytes(data := damaged(rng, rng.choice(forms)))
        statuses.add(command("predict", "log", given=data))
    assert statuses >= {0, 1}


def test_states(command):
    rng = random.Random(0)
    assert command("predict", "log.csv", "--state", "state") == 0
    whole = Path("state").read_bytes()
    for _ in range(30 * SCALE):
        Path("state").write_bytes(data := damaged(rng, whole))
        if command("predict", "log.csv", "--state", "state"):
            assert Path("state").read_bytes() == data
