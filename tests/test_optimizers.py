"""Each optimizer with each method that takes one, against its equations."""

import numpy as np
import pandas as pd
import pytest
from references import transcription_of
from references.own_rules import ROOT, written_in
from references.prediction import bounded_step
from references.streams import EPSILON, VARIANTS, assert_close, random_stream

import tdlambda as td
from tdlambda.cli import main

# Without their own κ, the Stream methods take any optimizer.
CREDITING = {
    name: algorithm.replace(**{k: v for k, v in td.ObGD().settings().items() if hasattr(algorithm, k)})
    for name, algorithm in VARIANTS.items()
    if "optimizer" in algorithm.settings()
}


def max_norm_step(memory, alpha, delta, z, is_actor):
    memory["largest"] = np.maximum(0.9 * memory.get("largest", 0), abs(delta * z))
    return alpha * delta * z / (memory["largest"] + 1e-3)


def obgd_step(memory, alpha, delta, z, is_actor):
    return bounded_step(alpha, 70.0 if is_actor else 50.0, delta, z)


STEPS = {td.MaxNorm(decay=0.9, epsilon=1e-3): max_norm_step, td.ObGD(kappa=50, actor_kappa=70): obgd_step}


def transcription_with(optimizer, algorithm, stream):
    """The method's own transcription gives δ and the traces; its step is then replaced by the optimizer's."""

    class WithOptimizer(transcription_of(algorithm)):
        def learn(self, t, delta):
            w, v = self.w, self.v
            super().learn(t, delta)
            delta *= min(algorithm.rho_bar, t.rho) if isinstance(algorithm, td.VTrace) else 1
            self.w = w + STEPS[optimizer](memories[0], algorithm.alpha, delta, self.z, False)
            if self.has_second_weights:
                self.v = v + STEPS[optimizer](memories[1], algorithm.beta, delta, self.actor_trace, True)

    memories = {}, {}
    return WithOptimizer(algorithm, stream.weights, EPSILON)


# Max-norm meets each method, and ObGD one of each kind.
@pytest.mark.parametrize(
    ("name", "optimizer", "kind"),
    [
        (name, optimizer, ("sparse", "dense")[(i + j) % 2])
        for i, name in enumerate(CREDITING)
        for j, optimizer in enumerate(STEPS)
        if j == 0 or name in ("td-dutch", "retrace", "v-trace", "emphatic-td", "actor-critic", "stream-ac")
    ],
    ids=lambda value: value if isinstance(value, str) else value.label(),
)
def test_a_method_with_an_optimizer_equals_their_transcriptions(name, optimizer, kind):
    algorithm, stream = CREDITING[name], random_stream(CREDITING[name], kind)
    reference = transcription_with(optimizer, algorithm, stream)
    for step in stream.steps(algorithm):
        reference.update(step)
    learner = stream.learned(algorithm.replace(optimizer=optimizer))
    assert_close(learner.weights, reference.w)
    if reference.has_second_weights:
        assert_close(learner.second_weights, reference.v)


def test_names_objects_and_defaults_agree():
    stream = random_stream(td.StreamTD(), "dense")
    same = td.StreamTD(kappa=4), td.StreamTD(kappa=4, optimizer="obgd"), td.StreamTD(optimizer=td.ObGD(kappa=4))
    first, *others = (stream.learned(algorithm).weights for algorithm in same)
    np.testing.assert_array_equal(others, [first, first])
    np.testing.assert_array_equal(*(stream.learned(td.TD(optimizer=name)).weights for name in (None, "sgd")))
    alphas = {None: 1.0, "obgd": 1.0, "max-norm": 3e-4, "sgd": 1e-3}
    for name, alpha in alphas.items():
        assert td.Predictor(td.StreamTD().replace(optimizer=name), td.MLP(2), gamma=1).alpha == alpha


@pytest.mark.parametrize("optimizer", ["max-norm", "obgd", "sgd"])
def test_each_learns_cart_pole_with_its_default_step_size(optimizer):
    result = td.train(
        td.StreamQ(optimizer=optimizer), "cart-pole", steps=60_000, runs=5, features=td.MLP(hidden=(32, 32))
    )
    assert result.episodes.groupby("run").steps.max().median() > 300  # acting at random lasts about 22


def test_the_manuals_own_optimizer_serves_a_built_in_method():
    normalised = written_in(ROOT / "docs" / "optimizers.md", "Normalised")[0]
    stream, nu = random_stream(td.TD(), "sparse", varying=False), 0

    class Expected(transcription_of(td.TD())):
        def learn(self, t, delta):
            nonlocal nu
            self.z, nu = t.gamma * t.lam * self.z + t.x, 0.99 * nu + 0.01 * t.x**2
            self.w = self.w + 0.001 * delta * self.z / (np.sqrt(nu) + 0.1)

    algorithm = td.TD(alpha=0.001, optimizer=normalised())
    reference = Expected(algorithm, stream.weights)
    for step in stream.steps(algorithm):
        reference.update(step)
    assert_close(stream.learned(algorithm).weights, reference.w)


def test_the_command_line_and_sweep_files_take_optimizers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not main(["train", "boyan", "--algorithm=td", "--optimizer=max-norm", "--episodes=3", "--out=run"])
    assert td.load("run/checkpoint.npz").algorithm == td.TD(optimizer="max-norm")
    (tmp_path / "sweep.toml").write_text(
        'task = "boyan"\nepisodes = 3\nruns = 2\n[[algorithm]]\nname = "td"\nalpha = 0.5\n'
        'optimizer = ["sgd", "max-norm", { name = "obgd", kappa = [1, 9] }]\n'
    )
    assert not main(["sweep", "sweep.toml", "--out=sweep"])
    summary = pd.read_csv("sweep/summary.csv")
    assert summary.optimizer.tolist() == ["sgd", "max-norm", "obgd", "obgd"] and summary["mean"].nunique() == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.TD(optimizer="maxnorm"), "Did you mean 'max-norm'"),
        (lambda: td.TD(optimizer=td.MaxNorm), "must be a name"),
        (lambda: td.GTD().replace(optimizer="obgd"), "not δz alone"),
        (lambda: td.StreamQ(kappa=3, optimizer="max-norm"), "kappa is ObGD's"),
        (lambda: td.MaxNorm(decay=2), "decay must be"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
