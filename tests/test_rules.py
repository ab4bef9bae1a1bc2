"""Users' own rules: declared state, per-weight arithmetic and gradients, against NumPy and autograd."""

import dataclasses
import math

import numpy as np
import pytest
from references.own_rules import ROOT, QSigma, assert_same_as_numpy, written_in
from references.streams import EPSILON, assert_close, random_stream

import tdlambda as td
from tdlambda.compiler.kernels import specialise
from tdlambda.numerics.exponential import exp
from tdlambda.rules.passes import Pass

TIDBD, TIDBD_LINES = written_in(ROOT / "examples" / "tidbd.py", "TIDBD")
RMSpropTD, RMSPROP_LINES = written_in(ROOT / "docs" / "rules.md", "RMSpropTD")


class Rule(td.Algorithm):
    alpha: float = 0.01
    lam: float = 0.6
    limit: float = 0.05


class AutoTIDBD(Rule):
    state = td.State(step=td.PerWeight(start=0.01), h=td.PerWeight(), n=td.PerWeight(start=1))

    @staticmethod
    def rule(m, t):
        u = t.x - t.gamma_next * t.x_next
        m.z = t.gamma * t.lam * m.z + t.x
        m.n = np.maximum(abs(t.delta * u * m.h), m.n + m.step * u * m.z * (abs(t.delta * t.x * m.h) - m.n) / 10)
        m.n = np.maximum(m.n, 1e-8)
        m.step *= np.exp(0.01 * t.delta * u * m.h / m.n)
        m.step /= max(1.0, 20 * (m.step * u * m.z).sum())
        m.w += m.step * t.delta * m.z
        m.h = m.h * np.maximum(0, 1 - m.step * u * m.z) + m.step * t.delta * m.z


class Clipped(Rule):
    """Whether it leaves resting weights alone depends on a setting."""

    @staticmethod
    def rule(m, t):
        m.z = np.minimum(t.gamma * t.lam * m.z + t.x, 1.5)
        m.w = 0.999 * m.w + np.clip(t.alpha * t.delta * m.z, m.p.limit - 0.1, m.p.limit)


class Signs(Rule):
    """No trace is too small to matter."""

    @staticmethod
    def rule(m, t):
        m.z = t.gamma * t.lam * m.z + t.x
        m.w += t.alpha * np.sign(t.delta * m.z) / 10


class SignsOfACopy(Rule):
    state = td.State(update=td.PerWeight())

    @staticmethod
    def rule(m, t):
        m.z = t.gamma * t.lam * m.z + t.x
        m.update = t.delta * m.z
        m.w += t.alpha * np.sign(m.update) * ((m.z > 0) & ~(t.x > 1) | (m.z < -1)) / 10


def shorten(vector, limit):
    vector /= max(1.0, math.sqrt(vector @ vector) / limit)


class InPlace(Rule):
    """Every name for a vector sees it change, in a helper too."""

    state = td.State(slow=td.Trace())

    @staticmethod
    def rule(m, t):
        for z, rate in zip((m.z, m.slow), (t.lam, 0.9)):  # noqa: B905 (Numba's zip takes no keyword)
            z *= t.gamma * rate
            z += t.x
        update, twin = t.delta * m.z, t.delta * m.z
        same = update
        shorten(update, 2.0)
        update += 0.1 * twin * m.slow
        m.w += t.alpha * (same + 0.1 * twin)


class Momentum(Rule):
    """State of every kind and span, and a line that moves every weight."""

    state = td.State(
        mean=td.Trace(lasts="forever"), seen=td.PerWeight(start=1, lasts="episode"), slow=td.Weights(),
        steps=td.Number(), length=td.Number(start=lambda p: 2 * p.limit, lasts="episode"),
    )  # fmt: skip

    @staticmethod
    def rule(m, t):
        m.steps += 1
        m.length += 1
        m.seen += t.x != 0
        m.z = t.gamma * t.lam * m.z + t.x
        m.mean += 0.3 * (t.delta * m.z - m.mean)
        m.w += t.alpha * m.mean / (1 - 0.7**m.steps) / m.seen**0.5 / (1 + abs(m.z).max() - m.z.min())
        if t.last:
            m.slow += (m.w - m.slow) / m.length


class OldValues(Rule):
    """A vector that is computed before its inputs change keeps its value, as in NumPy."""

    @staticmethod
    def rule(m, t):
        before, earlier = t.alpha * m.z, m.w.copy()
        m.z *= t.gamma * t.lam
        m.z += t.x
        for part in (0.3 * m.z, 0.7 * m.z):
            m.w += t.alpha * t.delta * part
            m.z *= 0.9
        if m.z @ t.x > 1.2:
            m.w -= 0.1 * before * math.tanh((m.w - earlier) @ t.x)


class ManyVectors(Rule):
    """Linear, with more of each than the traits could ask for, and a choice among them made as it runs."""

    state = td.State(a=td.Weights(), b=td.Weights(), c=td.Trace(), d=td.Trace(), e=td.Trace(lasts="forever"))

    @staticmethod
    def rule(m, t):
        for k in range(4):
            z = m.trace(k)
            z *= t.gamma * t.lam / (k + 1)
            z += t.x
        either = m.a if t.delta > 0 else m.b
        either += t.alpha * (t.delta - either @ t.x) * (m.c + m.e / 2)
        m.w += t.alpha * (t.delta * m.z + (m.d @ m.b) * t.x - m.a @ t.x * t.x)


class Mixtures(Rule):
    traits = td.Traits(family="sarsa")
    state = td.State(energy=td.PerWeight())

    @staticmethod
    def rule(m, t):
        shares = np.full(t.n_actions, 0.1)
        spread = t.x.mix(shares)
        shares[0] = 5.0
        m.z = t.gamma * t.lam * m.z + t.x - spread * t.x.at(1)
        m.energy = np.maximum(0.9 * m.energy, np.square(m.z))
        m.w += t.alpha * t.delta * m.z / (1 + m.energy)


def spread_out(algorithm, kind, **options):
    """On sparse features, a stream in which weights go to rest and wake again many times."""
    stream = random_stream(algorithm, kind, varying=False, lengths=(3, 700, 1, 400), **options)
    if kind == "dense":
        return stream
    drift = np.arange(len(stream) + 1)[:, None] // 40 % 8 * 37
    columns = {"obs": stream.columns["obs"] + drift[:-1], "next_obs": stream.columns["next_obs"] + drift[1:]}
    return dataclasses.replace(
        stream.changed(**columns), features=td.Indices(8 * 37), weights=np.tile(stream.weights, 8)
    )


RULES = [
    TIDBD(alpha=0.01, lam=0.6), RMSpropTD(alpha=0.002, lam=0.6), AutoTIDBD(), Clipped(), Clipped(limit=0.1001), Signs(),
    SignsOfACopy(), InPlace(), Momentum(), OldValues(), ManyVectors(), Mixtures(),
]  # fmt: skip


@pytest.mark.parametrize("kind", ["sparse", "dense"])
@pytest.mark.parametrize("algorithm", RULES, ids=lambda algorithm: algorithm.label())
def test_a_rule_does_what_numpy_does_and_resumes_bit_for_bit(algorithm, kind, tmp_path):
    stream = spread_out(algorithm, kind)
    unbroken, resumed = assert_same_as_numpy(algorithm, stream), stream.learner(algorithm)
    for start, stop in ((0, 3), (3, 555), (555, -2)):
        resumed.save(tmp_path / "saved")
        resumed = td.load(tmp_path / "saved", algorithm=algorithm)
        stream.feed(resumed, start, stop)
    np.testing.assert_equal(resumed.state, unbroken.state)


def test_tidbd_and_rmsprop_are_short():
    assert TIDBD_LINES <= 20 and RMSPROP_LINES <= 20


@pytest.mark.parametrize("algorithm", [*RULES[:4], td.SwiftTD(lam=0.6), td.TD(lam=0.6, optimizer="max-norm")], ids=str)
def test_a_step_touches_the_live_traces_only(algorithm):
    indices = np.random.default_rng(0).integers(100_000, size=(2001, 2))
    predictor = td.Predictor(algorithm, td.Indices(100_000), gamma=0.9)
    predictor.update_many(indices[:-1], np.sin(np.arange(2000)), indices[1:])
    assert 2 < predictor._engine.state.rule.store.counts["awake"] < 250


def test_a_rule_without_per_weight_arithmetic_keeps_lazy_traces():
    for algorithm in (ManyVectors(), td.TD(optimizer="obgd"), td.QRC(), td.TrueOnlineGTD()):
        stream = random_stream(algorithm, "sparse")
        assert stream.learner(algorithm)._engine.rule.lowering.name == "lazy"


def test_consecutive_lines_run_as_one_pass(monkeypatch):
    class Sums(Rule):
        state = td.State(nu=td.PerWeight(), total=td.Number())

        @staticmethod
        def rule(m, t):
            m.z *= t.gamma * t.lam
            m.z += t.x
            m.nu += 0.1 * (m.z**2 - m.nu)
            first, second = (m.nu * m.z).sum(), abs(m.z).sum()
            m.w += t.alpha * t.delta * m.z / np.sqrt(m.nu + 1)
            m.total = first + second

    passes, compile_pass = [], Pass.compile
    monkeypatch.setattr(Pass, "compile", lambda self, *how: passes.append(self) or compile_pass(self, *how))
    for features in (td.Vector(3), td.Indices(3)):
        td.Predictor(Sums(), features, gamma=0.9)
    assert [len(one.lines) for one in passes] == [6, 6]


@pytest.mark.parametrize("kind", ["sparse", "dense"])
def test_q_sigma_can_be_written_from_the_manual(kind):
    algorithm = written_in(ROOT / "docs" / "rules.md", "QSigma")[0](alpha=0.01, sigma=0.3)
    stream = random_stream(algorithm, kind, varying=False)
    reference = QSigma(algorithm, stream.weights, EPSILON)
    for step in stream.steps(algorithm):
        reference.update(step)
    assert_close(stream.learned(algorithm).weights, reference.w)


def test_q_sigma_at_1_is_sarsa_in_train():
    ours = written_in(ROOT / "docs" / "rules.md", "QSigma")[0](alpha=0.1, lam=0.5, sigma=1.0)
    results = [td.train(algorithm, "gridworld", steps=3000) for algorithm in (ours, td.Sarsa(alpha=0.1, lam=0.5))]
    assert_close(*(result.learner.weights for result in results))


def test_a_checkpoint_opens_under_an_edited_rule_that_needs_another_store(tmp_path):
    class Linear(Rule):
        traits = td.Traits(weights=2)

        @staticmethod
        def rule(m, t):
            m.z = t.gamma * t.lam * m.z + t.x
            m.v += t.alpha * t.x
            m.w += t.alpha * (t.delta + math.tanh(m.z @ m.v)) * m.z

    class PerWeight(Linear):
        state = td.State(renamed=td.Weights(stored_as="v"))
        traits = td.Traits()

        @staticmethod
        def rule(m, t):
            m.z = t.gamma * t.lam * m.z + t.x
            m.renamed += t.alpha * t.x
            m.w += t.alpha * (t.delta + math.tanh((m.z * m.renamed).sum())) * m.z

    stream = spread_out(Linear(), "sparse")
    learner = stream.learner(Linear())
    for start, stop, following in ((0, 100, PerWeight()), (100, 500, Linear())):
        stream.feed(learner, start, stop)
        learner.save(tmp_path / "saved")
        learner = td.load(tmp_path / "saved", algorithm=following)
    stream.feed(learner, 500)
    assert_close(learner.weights, stream.learned(Linear()).weights)


def test_a_horde_of_a_per_weight_rule_is_so_many_predictors():
    rng, algorithm = np.random.default_rng(0), TIDBD()
    obs, signals, lams = rng.integers(30, size=(301, 3)), rng.normal(size=(300, 3)), [0.9, 0.2, 0.95]
    horde = td.Horde(algorithm, td.Indices(30), gamma=0.8, lam=lams)
    horde.update_many(obs[:-1], signals, obs[1:])
    for k, lam in enumerate(lams):
        predictor = td.Predictor(algorithm.replace(lam=lam), td.Indices(30), gamma=0.8)
        predictor.update_many(obs[:-1], signals[:, k], obs[1:])
        assert_close(horde.state["b"][k], predictor.state["b"])


def _exponentials():
    def exponentials(x, out):
        for i in range(len(x)):
            out[i] = exp(x[i])

    return exponentials


def test_the_vectorised_exp_is_numpys():
    rng = np.random.default_rng(0)
    x = np.r_[
        rng.uniform(-708, 709.78, 10**5), rng.normal(size=10**5), 0, 1e-300, 709.782, 710, np.inf, -np.inf, np.nan
    ]
    specialise(_exponentials, (), x, x)(x, out := np.empty_like(x))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(out, np.exp(x), rtol=7e-16)
