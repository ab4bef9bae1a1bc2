"""A slip in a rule is an error at the user's line. No rule can crash Python or reach memory that is not its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from references.random_rules import algorithm_from

import tdlambda as td

SOUND = ["z, w = m.z, m.w", "z *= t.gamma * t.lam", "z += t.x", "w += t.alpha * t.delta * z"]


def learn(lines, folder, features=None, **traits):
    """The rule's first line is line 2 of its file."""
    algorithm, features = algorithm_from(lines, folder / "mine.py", **traits), features or td.OneHot(3)
    obs = 0 if features.obs_width == 1 else np.ones(features.obs_width)
    if algorithm.traits.family == "prediction":
        return td.Predictor(algorithm, features, gamma=0.9).update(obs, 1.0, obs)
    return td.Agent(algorithm, features, n_actions=2, gamma=0.9).update(obs, 1, 1.0, obs, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.trace(1).assign(m.z)", r"k from 0 to 0.*traces="),
        ("m.trace(-1).assign(m.z)", "k from 0 to 0"),
        ("w += m.v", r"second weight vector.*weights=2"),
        ("m.h += t.x", r"no `h`.*td.State\(h="),
        ("m.count = 1", "no `count`"),
        ("a = m.store", "no `store`"),
        ("a = t.x.row", "no `row`"),
        ("a = t.x.compiled", "no `compiled`"),
        ("a = t.detla", r"Did you mean t.delta\?"),
        ("a = m.p.widht", r"Did you mean m.p.width\?"),
        ("a = m.p.alpha", "use t.alpha"),
        ("t.delta = 0.0", "cannot be changed"),
        ("a = t.choice.pi", "depends on `td.Traits"),
        ("w[0] = 1.0", "no entries to index"),
        ("a = 1.0 if z > 0 else 0.0", "not one number"),
        ("m.scalars[0] = z", "a number is needed"),
        ("w += np.ones(3)", "a number is needed here, not array"),
        ("w += np.cumsum(z)", "`cumsum` cannot be applied"),
        ("w += t.x.at(0.5)", "a whole number is needed"),
        ("z.replace(1.0, t.x)", "takes features and a number"),
        ("z.l1_norm(2)", "cannot be called so"),
        ("a = {0: z}", "is needed here, not m.z"),
        ("if (size := z @ z) > 4: z /= size", "on a line of its own"),
        ("a = t.delta ^ 2", r"xor\(float64"),
        ("a = math.__dict__['pi']", "a dict from outside"),
        ("a = t.next_expected", "no `next_expected`"),
        ("a = np.zeros(2).flat[9]", "checks no index"),
        ("a = undefined + 1", "`undefined` is not defined"),
        ("rule(m, t)", "calls itself"),
        ("w = w + t.alpha * z", r"`w = ...` makes a new vector.*`w \+= ...`"),
        ("z = t.gamma * z + t.x", "makes a new vector"),
    ],
)
def test_a_slip_is_named_at_its_line(line, message, tmp_path):
    with pytest.raises(td.CompileError, match=rf"(?s)mine.py, line 6:\n    \S.*\n.*{message}"):
        learn([*SOUND, line], tmp_path)


@pytest.mark.parametrize(
    ("lines", "where", "message"),
    [
        ([SOUND[0], "z = t.gamma * t.lam * z", *SOUND[2:]], 3, "makes a new vector"),
        ([SOUND[0], "z += t.x", "z = t.gamma * t.lam * z", SOUND[3]], 4, "makes a new vector"),
        (["trace = t.gamma * t.lam * m.z + t.x", "m.w += t.alpha * t.delta * trace"], 2, "never changes it"),
        ([SOUND[0], "m.z = t.gamma * t.lam * z + t.x", SOUND[3]], 4, r"before `m.z = ...`"),
        (["g = t.x", "for k in range(3): g = g + t.x", "m.w += g"], 3, "grows in a loop"),
    ],
)
def test_state_that_would_not_change_as_meant_is_an_error(lines, where, message, tmp_path):
    with pytest.raises(td.CompileError, match=rf"(?s)mine.py, line {where}:.*{message}"):
        learn(lines, tmp_path)


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("z += t.x.at(t.action + 1)", IndexError),
        ("z += t.x.mix(np.ones(3))", IndexError),
        ("z += m.trace(t.action)", IndexError),
        ("z += t.x.at(-1)", IndexError),
        ("m.scalars[7] = 1.0", IndexError),
        ("m.scalars[t.action << 2] = 1.0", IndexError),
        ("w *= t.choice.next_pi[t.n_actions]", IndexError),
        ("if t.last: x = t.x\n    z += x", UnboundLocalError),
    ],
)
def test_what_only_a_run_can_tell_is_an_error_at_its_line_too(line, error, tmp_path):
    with pytest.raises(error, match=rf"mine.py, line {6 + line.count(chr(10))}: "):
        learn([*SOUND, line], tmp_path, family="sarsa")


@pytest.mark.parametrize(
    "lines",
    [
        ["m.z *= t.gamma * t.lam", "m.z += t.x", "m.w += t.alpha * t.delta * m.z"],
        ["z = m.z", "z = t.gamma * t.lam * z + t.x", "m.z = z", "m.w[:] = m.w + z * t.delta * t.alpha"],
        [*SOUND[:3], "z = t.alpha * z", "w -= -t.delta * z"],
        ["for k, (z, x) in enumerate(zip([m.z], (t.x,))): z *= t.gamma * t.lam; z += x", "w = m.w", SOUND[3]],
        [*SOUND[:3], "size = z @ z", "if size > 0: w += t.alpha * np.clip(t.delta, -9, 9) * z * size / (z @ z)"],
        [*SOUND[:3], "w += t.alpha * t.delta * z * sum([0.5 for _ in range(2)])"],
        [
            "def decayed(z): return t.gamma * t.lam * z",
            "m.z = t.x + decayed(m.z)",
            "m.credit(m.w, t.alpha, t.delta, m.z)",
        ],
    ],
)
def test_other_spellings_of_td_are_td(lines, tmp_path):
    algorithms = algorithm_from(lines, tmp_path / "mine.py"), td.TD(alpha=0.01, lam=0.6)
    mine, ours = (td.train(algorithm, "random-walk", episodes=5).learner.weights for algorithm in algorithms)
    np.testing.assert_allclose(mine, ours, atol=1e-12)


def test_lists_that_start_empty_compile_whatever_was_compiled_before(tmp_path):
    """Numba's labels run on from one compilation to the next, and their order decides how it infers types."""
    ours = td.train(td.TD(alpha=0.01, lam=0.6), "random-walk", episodes=5).learner.weights
    for n in range(3, 7):
        lines = [
            *SOUND[:3],
            f"halves = [0.5 for k in range({n}) if k < 2]",
            "ones = []",
            f"for k in range({n}):\n        if k == 1: ones.append(1.0)",
            "w += t.alpha * t.delta * z * sum(halves) * sum(ones)",
        ]
        mine = td.train(algorithm_from(lines, tmp_path / f"mine{n}.py"), "random-walk", episodes=5).learner.weights
        np.testing.assert_allclose(mine, ours, atol=1e-12)


def test_the_checker_reports_slips_and_tries_a_network(tmp_path):
    with pytest.raises(IndexError, match="line 6"):
        td.check(algorithm_from([*SOUND, "z += t.x.at(t.action + 1)"], tmp_path / "a.py", family="sarsa"))
    replacing = [*SOUND[:2], "z.replace(t.x, 1.0)", SOUND[3]]
    with pytest.raises(td.CompileError, match="a network does not have"):
        td.check(algorithm_from(replacing, tmp_path / "b.py", networks=True))
    td.check(td.QRC())


def test_bad_declarations_are_named():
    with pytest.raises(TypeError, match=r"must be td.Weights\(\)"):
        td.State(h=td.PerWeight)
    with pytest.raises(ValueError, match="Did you mean 'forever'"):
        td.Number(lasts="for ever")
    for members, message in (
        ({"state": {"h": td.PerWeight()}}, "must be a td.State"),
        ({"state": td.State(w=td.Trace())}, "m.w is taken"),
        ({"rule": lambda m, t: None}, r"`def rule\(m, t\)` under `@staticmethod`"),
        ({"rule": staticmethod(lambda m, t: None)}, "never changes the weights"),
        ({"state": td.State(n=td.Number(start=lambda p: p.alfa))}, "reads p.alfa"),
        ({"optimizer": "obgd"}, "never calls m.credit"),
    ):
        kind = type("Mine", (td.CreditingAlgorithm,), {"rule": staticmethod(one_step)} | members)
        with pytest.raises((TypeError, ValueError), match=message):
            td.Predictor(kind(), td.OneHot(2), gamma=1)
    with pytest.raises(ValueError, match="weights of its own"):
        td.check(type("Mine", (td.Algorithm,), {"rule": staticmethod(one_step), "traits": td.Traits(family="actor")})())
    with pytest.raises(TypeError, match="stored_as is for"):
        type("Mine", (td.TD,), {}, stored_as="TD")


def one_step(m, t):
    m.w += t.alpha * t.delta * t.x


def test_a_subclass_changes_a_default_with_or_without_an_annotation_and_may_use_any_name():
    class Mine(td.TD):
        lam = 0.1

    class Own(td.Algorithm):
        optimizer: str = "of my own"
        rule = staticmethod(one_step)

    assert Mine().lam == 0.1 and td.Predictor(Own(alpha=1), td.OneHot(1), gamma=0).update(0, 2.0, 0) == 2


@pytest.mark.parametrize(("kind", "seed"), [("wrong", 0), ("sound", 0)])
def test_random_rules_never_crash_or_stray_and_sound_ones_equal_numpy(kind, seed, tmp_path):
    """In a process of its own, where the engine's every index is checked too."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-X", "faulthandler", "-m", "references.random_rules", kind, str(seed)]
    done = subprocess.run(command, env=environment, cwd=Path(tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    outcomes = json.loads(done.stdout.splitlines()[-1])
    assert outcomes["ran"] >= 3 and (
        kind == "sound" or outcomes.get("CompileError", 0) + outcomes.get("IndexError", 0) >= 3
    )
