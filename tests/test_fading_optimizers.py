"""The intentional and adaptive optimizers, whose statistics fade by γλ, against their equations."""

import copy
import math

import numpy as np
import pytest
from references import optimizers, transcription_of
from references.streams import EPSILON, VARIANTS, assert_close, random_stream

import tdlambda as td
from tdlambda.cli import main

# The clip is tight, so that it acts on many steps.
INTENTIONAL, ADAPTIVE = td.Intentional(decay=0.97, error_decay=0.9, clip=1.2), td.Adaptive(epsilon=0.03)


def step_of(optimizer, importance, alpha, delta, z, gradient, gamma_lam):
    divisor = importance or 1.0  # at ρ = 0 the trace is empty
    return optimizer(importance * alpha, delta, z / divisor, gradient / divisor, gamma_lam)


def transcribed(algorithm, stream, kind, gamma_lams):
    """The method's own transcription gives δ and the traces, and the optimizer's the step.

    `gamma_lams` has the critic's and the actor's for each step. Where a step's gradient is weighted by ρ or I, the
    optimizer gets the same method with that factor moved from the trace to the step size.
    """
    critic, actor = (kind(algorithm.optimizer, is_actor) for is_actor in (False, True))
    gamma_lams = iter(gamma_lams)

    class WithOptimizer(transcription_of(algorithm)):
        def learn(self, t, delta):
            w, v, (gamma_lam, actors_gamma_lam) = self.w, self.v, next(gamma_lams)
            rho = t.rho if type(algorithm) is td.TD else 1.0
            discount = getattr(self, "discount", 1.0)
            gradients = copy.copy(self)  # what a step adds is all that it leaves in empty traces
            gradients.z = gradients.actor_trace = self.zeros()
            for reference in (gradients, self):
                super(WithOptimizer, reference).learn(t, delta)
            self.w = w + step_of(critic, rho, algorithm.alpha, delta, self.z, gradients.z, gamma_lam)
            if self.has_second_weights:
                traces = self.actor_trace, gradients.actor_trace
                self.v = v + step_of(actor, discount, algorithm.beta, delta, *traces, actors_gamma_lam)

    reference = WithOptimizer(algorithm, stream.weights, EPSILON)
    for step in stream.steps(algorithm):
        reference.update(step)
    return reference


def assert_learned_alike(algorithm, stream, reference):
    learner = stream.learned(algorithm)
    assert_close(learner.weights, reference.w)
    if reference.has_second_weights:
        assert_close(learner.second_weights, reference.v)


# Each pair is one compiled loop. Watkins's Q cuts its trace, and this actor has a λ of its own.
@pytest.mark.parametrize(
    ("name", "features", "optimizer", "kind"),
    [
        ("watkins-q", "dense", INTENTIONAL, optimizers.Intentional),
        ("actor-critic", "dense", INTENTIONAL, optimizers.Intentional),
        ("td-accumulating", "sparse", ADAPTIVE, optimizers.Adaptive),
    ],
)
def test_no_cut_and_no_episodes_end_changes_the_gamma_lambda_of_the_statistics(name, features, optimizer, kind):
    algorithm = VARIANTS[name].replace(optimizer=optimizer)
    stream = random_stream(algorithm, features, varying=False, lengths=(1, 2, 1, 30, 90, 3, 1, 60, 17, 5))
    gamma_lams = stream.gamma * algorithm.lam, stream.gamma * getattr(algorithm, "actor_lam", 0)
    assert_learned_alike(algorithm, stream, transcribed(algorithm, stream, kind, [gamma_lams] * len(stream)))


@pytest.mark.parametrize(
    ("optimizer", "kind"), [(INTENTIONAL, optimizers.VaryingIntentional), (ADAPTIVE, optimizers.Adaptive)]
)
def test_a_varying_gamma_lambda_is_that_of_the_state_left_or_on_a_first_step_the_next(optimizer, kind):
    algorithm = VARIANTS["td-accumulating"].replace(optimizer=optimizer)
    stream = random_stream(algorithm, "sparse")
    columns = stream.columns
    arrived_in = columns["gamma_next"] * columns["lam_next"]
    first = np.r_[True, (columns["terminated"] | columns["truncated"])[:-1]]
    gamma_lams = [(each, None) for each in np.where(first, arrived_in, np.roll(arrived_in, 1))]
    assert_learned_alike(algorithm, stream, transcribed(algorithm, stream, kind, gamma_lams))


def test_without_a_trace_or_a_clip_the_intentional_step_moves_the_value_by_alpha_delta():
    algorithm = td.TD(alpha=0.3, lam=0, optimizer=td.Intentional(clip=math.inf))
    stream = random_stream(algorithm, "sparse", varying=False, lengths=(1, 20, 9))
    predictor = stream.learner(algorithm)
    for t, obs in enumerate(stream.columns["obs"]):
        before = predictor.predict(obs)
        delta = predictor.update(**stream.row(t))
        assert predictor.predict(obs) - before == pytest.approx(0.3 * delta, rel=1e-9)


@pytest.mark.parametrize("optimizer", ["intentional", "adaptive"])
def test_off_policy_values_are_those_of_the_target_policy(optimizer):
    """The rewarded action is taken half the time, and by the target policy nine times in ten."""
    rewarded, obs = np.arange(4000) % 2 == 0, np.zeros((4000, 1), int)
    predictor = td.Predictor(td.TD(alpha=0.005, lam=0, optimizer=optimizer), td.Indices(1), gamma=0)
    predictor.update_many(obs, 1.0 * rewarded, obs, rho=np.where(rewarded, 1.8, 0.2))
    assert predictor.predict([0]) == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize(
    ("optimizer", "critic", "actor", "action_values"),
    [("intentional", 0.5, 0.05, 0.25), ("adaptive", 4.6e-4, 4.6e-4, 4.6e-4)],
)
def test_the_default_step_sizes(optimizer, critic, actor, action_values):
    assert td.StreamAC(optimizer=optimizer).step_sizes(None) == pytest.approx((critic, actor))
    assert td.StreamQ(optimizer=optimizer).step_sizes(None)[0] == action_values
    assert td.StreamQ(optimizer=optimizer, alpha=0.1).step_sizes(None)[0] == 0.1


@pytest.mark.parametrize("optimizer", ["intentional", "adaptive"])
def test_a_trace_that_never_fades_is_refused(optimizer, capsys):
    makers = (
        lambda: td.Predictor(td.TD(lam=1, optimizer=optimizer), td.OneHot(2), gamma=[1, 1]),
        lambda: td.Agent(td.ActorCritic(actor_lam=1, optimizer=optimizer), td.OneHot(2), gamma=1, n_actions=2),
        lambda: td.Horde(td.TD(optimizer=optimizer), td.OneHot(2), gamma=[0.5, 1], lam=1),
    )
    for make in makers:
        with pytest.raises(ValueError, match=f"{optimizer} optimizer needs γλ < 1"):
            make()
    assert main(["train", "random-walk", "--algorithm=td", f"--optimizer={optimizer}", "--lam=1", "--episodes=1"])
    assert "needs γλ < 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: td.Intentional(decay=1), "decay must be below 1"),
        (lambda: td.Intentional(error_decay=-1), "error_decay must be"),
        (lambda: td.Intentional(clip=0), "clip must be above 0"),
        (lambda: td.Intentional(relative="no"), "relative must be True or False"),
        (lambda: td.Adaptive(epsilon=0), "epsilon must be above 0"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
