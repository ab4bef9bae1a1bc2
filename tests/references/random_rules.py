"""Properties over small generated rules: `python -m references.random_rules wrong|sound SEED [EXAMPLES]`."""

import collections
import json
import linecache
import math
import sys
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import tdlambda as td
from references.own_rules import assert_same_as_numpy
from references.streams import random_stream

OUTCOMES = collections.Counter()
STATE = td.State(h=td.PerWeight(start=0.5), y=td.Trace(), u=td.Weights(), n=td.Number())


def algorithm_from(lines, path, state=None, **traits):
    path.write_text("def rule(m, t):\n" + "".join(f"    {line}\n" for line in lines))
    linecache.checkcache(str(path))
    exec(compile(path.read_text(), str(path), "exec"), scope := {"np": np, "math": math, "__name__": "mine"})
    members = {"alpha": 0.01, "lam": 0.6, "width": 0.3}
    members |= {"__annotations__": dict.fromkeys(members, float), "state": state or td.State()}
    return type(
        "Mine", (td.Algorithm,), members | {"rule": staticmethod(scope["rule"]), "traits": td.Traits(**traits)}
    )()


def one_of(*texts):
    return st.sampled_from(texts)


def filled(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


# Indices that are right, wrong for certain, or wrong only on some steps.
INDEX = one_of(
    "0", "1", "t.action", "t.action + 1", "t.action - 1", "t.n_actions", "int(t.delta * 1e300)", "10**9", "int(t.last)",
    "int(t.reward * 3)", "int(np.nan * t.delta)", "t.action << 70", "-(2**63) // (t.action - 2)", "t.delta", "None",
)  # fmt: skip
FEATURES = st.one_of(
    one_of("t.x", "t.x_next", "t.choice.x", "m.u.gradient(t.x)", "(t.x if t.first else t.x_next)"),
    filled("t.x.at({})", INDEX),
    filled("t.x_next.mix(np.ones(abs({}) % 5))", INDEX),
    filled("t.x.mix(({}, 1.0, 2.0))", one_of("0.5", "t.delta")),
)
VECTOR = st.one_of(one_of("m.w", "m.z", "m.u", "m.y", "m.h", "m.v"), filled("m.trace({})", INDEX))
NUMBER = st.one_of(
    filled("m.scalars[{}]", INDEX),
    filled("np.ones(3)[{}]", INDEX),
    filled("np.ones(3)[np.array([{}])][0]", INDEX),
    filled("t.choice.next_pi[{}]", INDEX),
    filled("({} @ {})", VECTOR, st.one_of(VECTOR, FEATURES)),
    one_of("t.delta", "m.n", "np.inf", "m.z.l1_norm()", "t.choice", "m.p.width"),
)
WRONG_LINE = st.one_of(
    filled("m.z += 0.1 * {}", FEATURES),
    filled("m.h = np.maximum({}, {})", VECTOR, FEATURES),
    filled("a = {}; a {} {}", VECTOR, one_of("+=", "*=", "/="), st.one_of(VECTOR, FEATURES, NUMBER)),
    filled("{}.replace({}, 1.0)", VECTOR, FEATURES),
    filled("{}.assign({})", VECTOR, VECTOR),
    filled("m.scalars[{}] = {}", INDEX, NUMBER),
    filled("m.n = {}", NUMBER),
)
EVERY_VECTOR_CHANGES = ["m.z = t.gamma * t.lam * m.z + t.x", "m.y = 0.5 * m.y + t.x", "m.w += t.alpha * t.delta * m.z"]


def wrong(lines, family, kind):
    """Whatever the rule, it runs or raises an error that names its file. Numba checks an array of indices itself."""
    per_weight = any("m.h" in line for line in lines)
    state = td.State(**{name: declared for name, declared in STATE.items() if per_weight or name != "h"})
    lines = [*EVERY_VECTOR_CHANGES, *["m.h *= 0.9"] * per_weight, *lines]
    try:
        algorithm = algorithm_from(lines, Path(f"rule{OUTCOMES.total()}.py"), state, family=family, networks=True)
        stream = random_stream(algorithm, "dense" if kind == "network" else kind, lengths=(3, 150))
        if kind == "network":
            stream.features, stream.weights = td.MLP(stream.features.size, hidden=(3,)), None
        stream.learned(algorithm)
    except (td.CompileError, IndexError, td.DivergenceError) as error:
        own_array = any("[np.array(" in line for line in lines)
        assert isinstance(error, td.DivergenceError) or "rule" in str(error) or own_array, (lines, error)
        OUTCOMES[type(error).__name__] += 1
    else:
        OUTCOMES["ran"] += 1


# These keep every entry within bounds, and have no steep slope to magnify rounding.
TERM = st.recursive(
    one_of("m.w", "m.z", "m.u", "m.y", "m.h", "t.x", "t.x_next * t.gamma_next", "kept"),
    lambda term: st.one_of(
        filled("({} {} {})", term, one_of("+", "-", "*"), term),
        filled("({} {} {})", term, one_of("+", "*"), one_of("0.0", "0.5", "m.p.width", "m.n", "(t.action - 1)")),
        filled("np.{}({}, {})", one_of("maximum", "minimum"), term, st.one_of(term, one_of("0", "m.n", "-m.p.width"))),
        filled("{}({})", one_of("abs", "np.tanh", "np.square", "-"), term),
        filled("({} / (1 + abs({})))", term, term),
        filled("np.exp(-abs({}))", term),
    ),
    max_leaves=4,
)
SOUND_LINE = st.one_of(
    filled("m.{0} = 0.8 * m.{0} + 0.05 * np.tanh({1})", one_of(*"uyh"), TERM),
    filled("m.{} += 0.002 * m.z * np.tanh({})", one_of(*"wuh"), TERM),
    filled("m.{} *= {}", one_of(*"wuyh"), one_of("0.99", "-0.5", "0.0", "t.gamma_next", "np.exp(-abs(m.z))")),
    filled("m.{} += 0.01 * {}", one_of(*"wuy"), one_of("t.x", "m.z", "m.y", "t.x.at(0)")),
    filled("m.n = math.tanh(({}).{}() / 300)", TERM, one_of("sum", "max", "min")),
    filled("m.n = math.tanh(m.{} @ {} / 30)", one_of(*"wuyzh"), one_of("t.x", "m.u", "m.z")),
    filled("kept {} 0.5 * {}", one_of("=", "+="), TERM),
)
SOUND_LINES = st.lists(st.one_of(SOUND_LINE, filled("if t.reward > 1.5: {}", SOUND_LINE)), min_size=2, max_size=5)


def sound(lines, family, kind):
    lines = ["kept = 0.5 * m.z", *EVERY_VECTOR_CHANGES, "m.h += 0.01 * t.x", *lines]
    algorithm = algorithm_from(lines, Path(f"rule{OUTCOMES.total()}.py"), STATE, family=family)
    stream = random_stream(algorithm, kind, varying=False, lengths=(3, 300, 200))
    if kind == "sparse":  # so that weights go to rest
        half = (np.arange(len(stream) + 1)[:, None] // 150 % 2) * 18
        stream = stream.changed(
            obs=stream.columns["obs"] // 2 + half[:-1], next_obs=stream.columns["next_obs"] // 2 + half[1:]
        )
    assert_same_as_numpy(algorithm, stream, 1e-8)
    OUTCOMES["ran"] += 1


FAMILIES = one_of("prediction", "sarsa", "expected", "actor")
PROPERTIES = {
    "wrong": (wrong, 15, st.lists(WRONG_LINE, min_size=1, max_size=2), FAMILIES, one_of("sparse", "dense", "network")),
    "sound": (sound, 5, SOUND_LINES, one_of("prediction", "sarsa"), one_of("sparse", "sparse", "dense")),
}

if __name__ == "__main__":
    check, examples, *strategies = PROPERTIES[sys.argv[1]]
    options = settings(
        max_examples=int(sys.argv[3]) if sys.argv[3:] else examples, deadline=None, database=None,
        phases=[Phase.generate], suppress_health_check=list(HealthCheck),
    )  # fmt: skip
    seed(int(sys.argv[2]))(options(given(*strategies)(check)))()
    print(json.dumps(OUTCOMES))
