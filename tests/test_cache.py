import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tdlambda as td

PROGRAM = """import tdlambda as td
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    print(td.returns.lambda_returns([1.0, 2.0], [3.0, 4.0]), td.returns.gae([1.0, 2.0], [5.0, 6.0], [3.0, 4.0]))
    print(td.returns.retrace([0, 8], [2, 0], next_q=[4, 0], next_rho=[0.5, 1]))
    print(td.returns.vtrace([0, 8], [2, 0], [4, 0], rho=[0.5, 1]))
    for trace in ("accumulating", "replacing"):
        print(td.train(td.TD(trace=trace), "random-walk", episodes=2).learner.weights)
print(bool(compiled.buffer))
"""


def test_a_second_process_compiles_nothing_and_a_damaged_cache_costs_only_time(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True).rsplit(maxsplit=1)

    results, compiled = run()
    assert compiled == "True" and run() == [results, "False"]
    for file in tmp_path.rglob("*.loop"):
        file.write_bytes(file.read_bytes()[:100])
    assert run() == [results, "True"]


SMALL = """import os, tdlambda as td
from numba.core import event
from tdlambda.compiler import cache
from tdlambda.returns import rules
{}
with event.install_recorder("numba:compile") as compiled:
    print(td.returns.lambda_returns([1.0], [10.0], gamma=0.5, lam=0.0)[0])
print(bool(compiled.buffer))
"""
DOUBLE_THE_REWARD = """source = open(rules.__file__, encoding="utf-8").read()
source = source.replace("return reward + weigh(gamma * (", "return 2 * reward + weigh(gamma * (")
open(rules.__file__, "w", encoding="utf-8").write(source)
"""


@pytest.fixture
def installed(tmp_path):
    """Runs `SMALL`, after `first`, on a copy of the package. It gives the return, and whether it had to compile."""
    shutil.copytree(Path(td.__file__).parent, tmp_path / "tdlambda", ignore=shutil.ignore_patterns("__pycache__"))

    def run(first="", **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)} | variables
        result, compiled = subprocess.check_output([sys.executable, "-c", SMALL.format(first)], env=environment).split()
        return float(result), compiled == b"True"

    run.files = lambda: sorted((tmp_path / "cache").rglob("*.loop"))
    return run


def test_code_that_was_imported_before_an_edit_is_not_cached_as_the_new(installed):
    assert installed(DOUBLE_THE_REWARD) == (6, True) and not installed.files()
    assert [installed(), installed()] == [(7, True), (7, False)]


def test_an_upgrade_leaves_nothing_of_the_old_cache(installed, tmp_path):
    assert installed() == (6, True)
    (old,) = installed.files()
    with (tmp_path / "tdlambda" / "exact.py").open("a") as file:
        file.write("# upgraded\n")
    assert installed() == (6, True) and len(installed.files()) == 1 and not old.parent.exists()


def test_two_kinds_of_processor_share_a_folder_and_a_wrong_file_is_replaced(installed):
    other = {"NUMBA_CPU_NAME": "generic"}
    assert [installed(), installed(**other), installed(), installed(**other)] == [(6, True)] * 2 + [(6, False)] * 2
    first, second = installed.files()
    second.write_bytes(first.read_bytes())
    first.write_bytes(b"")
    assert [installed(), installed(**other), installed(), installed(**other)] == [(6, True)] * 2 + [(6, False)] * 2


def test_the_least_recently_used_files_go_when_the_cache_is_full(installed):
    installed(NUMBA_CPU_NAME="generic")
    (old,) = installed.files()
    installed(f"cache.MOST_BYTES = {int(1.9 * old.stat().st_size)}")
    assert not old.exists() and installed() == (6, False)
