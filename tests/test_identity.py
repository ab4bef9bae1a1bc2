"""Whatever can change a run changes what it is known by, and nothing else does."""

import importlib
import json
import os
import shutil
import subprocess
import sys

import gymnasium
import pytest

import tdlambda as td
from tdlambda.sweeps.identity import Describer
from tdlambda.tasks.gym_code import code_of
from tdlambda.tasks.gym_copies import Copies
from tdlambda.training.experiment import Experiment

HELPERS = """
import functools
COST = 1.0
@functools.cache
def toll(at):
    return 0.25 * at
class Base:
    def bonus(self):
        return 0.5
"""
LATE = "def fee():\n    return 0.125\n"
MINE = """
import dataclasses, enum, logging, threading
import gymnasium, numpy as np
import helpers

LOCK, LOG, NOISE, STEPS, VISITS = threading.Lock(), logging.getLogger("mine"), np.random.default_rng(), 0, []

class Floor(enum.Flag):
    DRY = 8
    WET = 16

@dataclasses.dataclass
class Rules:
    length: int = 4

RULES = Rules()

class Ghost:
    def scare(self):
        return 0.0625

class E(helpers.Base, gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)
    gain, resets = 3, 0

    def __init__(self, slope=0):
        self.slope, self.rng, self.floors = slope, np.random.default_rng(), set(Floor)

    @property
    def _extra(self):
        return 7 * self.slope

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        type(self).resets += 1
        self.at, self.ghost = 0, Ghost()
        self.haunt = lambda: seed
        return 0, {}

    def step(self, action):
        global STEPS
        from late import fee
        with LOCK:
            STEPS += 1
            VISITS.append(self.at)
        LOG.debug("%s %s", NOISE.random() + (Floor.DRY | ~Floor.DRY).value, "left" in {"left", "right", "up", "down"})
        self.at = max(0, self.at + 2 * action - 1)
        reward = -helpers.COST - helpers.toll(self.at) - self.bonus() - fee() - self.gain - self._extra
        return self.at, reward - self.ghost.scare(), self.at == RULES.length, False, {}

class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2.0 * reward

def scaled(by):
    seen = [0]
    def scale(reward):
        seen[0] += 1
        return by * reward
    return scale

SCALE = scaled(13)

def factory():
    return gymnasium.wrappers.TransformReward(Doubled(gymnasium.make("Edited-v0")), SCALE)

gymnasium.register("Edited-v0", "mine:E", kwargs={"slope": 17}, max_episode_steps=19)
"""
FILES = {"helpers": HELPERS, "late": LATE, "mine": MINE}
IN_THE_CLASS = {
    "2 * action": "3 * action",
    "COST = 1.0": "COST = 2.0",
    "0.25": "0.75",
    "0.5": "1.5",
    "0.125": "0.375",
    "0.0625": "0.1875",
    "= 3, 0": "= 4, 0",
    "7 * self": "8 * self",
    "int = 4": "int = 5",
    "WET = 16": "WET = 32",
}
IN_THE_ENTRY = {'"slope": 17': '"slope": 18', "steps=19": "steps=20"}
IN_THE_WRAPPERS = {"2.0 * reward": "4.0 * reward", "scaled(13)": "scaled(14)", "by * reward": "by + reward"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes modules, with one edit, and imports the last of them afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    written = set()

    def forget():
        gymnasium.registry.pop("Edited-v0", None)
        for name in written:
            sys.modules.pop(name, None)

    def load(old="", new="", files=FILES):
        assert any(old in text for text in files.values())
        written.update(files)
        forget()
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    forget()


def known_as(task, algorithm=None, **options):
    experiment = Experiment(algorithm or td.Sarsa(), task, episodes=1, **options)
    return Describer().experiment(experiment), Describer().provenance(experiment)


def swept(task, out, algorithm=None, **options):
    """The scores, and how many runs they took."""
    seen, short = [], {"episodes": 3, "runs": 2, "jobs": 1, "rerun_best": False}
    result = td.sweep(algorithm or td.Sarsa(), task, out=out, progress=lambda n, _: seen.append(n), **short | options)
    return result.scores.tolist(), seen[-1]


@pytest.mark.parametrize(
    ("identify", "edits"),
    [
        (lambda mine: known_as("Edited-v0")[0], IN_THE_CLASS | IN_THE_ENTRY),
        (lambda mine: known_as(mine.factory())[0], IN_THE_CLASS | IN_THE_ENTRY | IN_THE_WRAPPERS),
        (lambda mine: code_of(gymnasium.spec("Edited-v0")), IN_THE_CLASS | IN_THE_ENTRY),
        (lambda mine: code_of(mine.factory()), IN_THE_CLASS | IN_THE_WRAPPERS),
        (lambda mine: code_of(mine.factory), IN_THE_CLASS | IN_THE_ENTRY | IN_THE_WRAPPERS | {"(Doubled(": "(("}),
    ],
    ids=["id", "object", "code of a spec", "code of an object", "code of a factory"],
)
def test_each_edit_is_seen_and_a_comment_is_not(identify, edits, load):
    before = identify(load())
    assert identify(load("class ", "# a remark\nclass ")) == before
    assert [old for old, new in edits.items() if identify(load(old, new)) == before] == []


def test_code_is_the_same_after_stepping(load):
    env = load().factory()
    before = code_of(env)
    env.reset(seed=1)
    for _ in range(3):
        env.step(env.action_space.sample())
    assert code_of(env) == code_of(Copies(env)) == before


def test_an_object_is_known_to_any_depth_and_by_its_seeded_generators(load):
    def identify(value):
        env = mine.E()
        env.nest = [{"a": ([[[[mine.Rules(value)]]]],)}]
        return known_as(env)[0]

    mine = load()
    rng, legacy = mine.np.random.default_rng, mine.np.random.RandomState
    large = mine.np.zeros(5000)
    values = [1, 2, rng(1), rng(2), rng(), legacy(1), legacy(2), large, large + (mine.np.arange(5000) == 2500)]
    assert len(set(map(identify, values))) == len(values)
    assert identify(rng()) == identify(rng()) and identify(legacy()) == identify(legacy())


def test_another_process_agrees_even_on_code_that_is_run_as_a_script(load, tmp_path):
    ending = """
from tdlambda.core.fingerprint import fingerprint
from tdlambda.sweeps.identity import Describer
from tdlambda.tasks.gym_code import code_of
from tdlambda.training.experiment import Experiment
import tdlambda as td
gymnasium.registry["Edited-v0"].entry_point = E
experiments = [Experiment(td.Sarsa(), task, episodes=1) for task in ("Edited-v0", factory())]
FOUND = [*map(Describer().experiment, experiments), code_of(factory), code_of(factory()), fingerprint(E.step)]
print(FOUND)
"""
    here = load(files=FILES | {"mine": MINE + ending}).FOUND
    there = subprocess.check_output([sys.executable, tmp_path / "mine.py"], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert there.decode().strip() == str(here)


def test_a_folder_never_serves_an_edited_environment(load, tmp_path):
    load()
    scores, _ = swept("Edited-v0", tmp_path / "out")
    load()
    assert swept("Edited-v0", tmp_path / "out") == (scores, 0)
    load("COST = 1.0", "COST = 2.0")
    with pytest.raises(ValueError, match="different experiment"):
        swept("Edited-v0", tmp_path / "out")


def test_an_upgraded_package_is_named_even_in_a_folder_copied_in(load, tmp_path, monkeypatch):
    def install(version):
        (info := tmp_path / version / f"corridors-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: corridors\nVersion: {version}\n")
        (info / "RECORD").write_text("mine.py,,\n")
        shutil.copy(tmp_path / "mine.py", info.parent)
        monkeypatch.syspath_prepend(info.parent)
        load()
        return code_of(gymnasium.spec("Edited-v0"))

    load()
    old = install("1.0")
    assert [swept("Edited-v0", tmp_path / "old")[1] for _ in range(2)] == [2, 0]
    (setting,) = json.loads((tmp_path / "old/sweep.json").read_text())["settings"].values()
    assert setting["provenance"]["libraries"]["gymnasium"] == gymnasium.__version__
    assert install("1.1") != old
    swept("Edited-v0", tmp_path / "new")
    shutil.copytree(tmp_path / "old/runs", tmp_path / "new/runs", dirs_exist_ok=True)
    for folder in ("old", "new"):
        with pytest.raises(ValueError, match=r"computed with mine 1\.0 .* not 1\.1"):
            swept("Edited-v0", tmp_path / folder)


def test_runs_that_rest_on_an_unreadable_object_are_not_reused(load, tmp_path):
    edit = "threading.Lock()", "__import__('sqlite3').connect(':memory:', check_same_thread=False)"
    load(*edit)
    assert swept("Edited-v0", tmp_path / "out")[1] == 2
    load(*edit)
    with pytest.raises(ValueError, match="holds a Connection"):
        swept("Edited-v0", tmp_path / "out")


RULE = """
import tdlambda as td

class Shrink:
    def factor(self):
        return 0.5

SHRINK = Shrink()

class Mine(td.Algorithm):
    traits, state = td.Traits(family="sarsa"), td.State(h=td.PerWeight())

    def _share(self):
        return 0.25 * SHRINK.factor()

    def constants(self):
        return self.settings() | {"share": self._share()}

    @staticmethod
    def rule(m, t):
        w = m.w
        w += m.p.share * t.alpha * t.delta * t.x
"""


@pytest.mark.parametrize("edit", [("0.5", "0.75"), ("0.25", "0.75"), ('"sarsa"', '"sarsa", weights=2')])
def test_all_of_a_rules_class_counts(edit, load):
    first, again, edited = (load(*each, files={"rule": RULE}).Mine() for each in ((), (), edit))
    Experiment(first, "mountain-car", episodes=1).learner(0)  # which fills caches
    assert known_as("mountain-car", first) == known_as("mountain-car", again) != known_as("mountain-car", edited)
    describer = Describer()
    texts = {describer.experiment(Experiment(each, "mountain-car", episodes=1)) for each in (first, again, edited)}
    assert len(texts) == 2


NETWORK = """
import torch

class Inner(torch.nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.inner, self.slope = Inner(2, 3), 5

    def squash(self, x):
        return torch.tanh(self.slope * x)

    def forward(self, x):
        return self.inner(self.squash(x))
"""


@pytest.mark.parametrize("edit", [("2 * s", "3 * s"), ("tanh", "relu"), (", 5", ", 6")])
def test_all_of_a_torch_module_counts(edit, load):
    pytest.importorskip("torch")
    first, again, edited = (
        known_as("mountain-car", td.StreamQ(), features=td.TorchModule(load(*each, files={"net": NETWORK}).Net()))
        for each in ((), (), edit)
    )
    assert first == again != edited
    assert first[1].unreadable == []
