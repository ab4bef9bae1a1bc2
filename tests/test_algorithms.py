"""The checks that every algorithm passes, in each of its variants, on sparse and on dense features."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import transcription_of
from references.streams import ACTIONS, EPSILON, SIZES, VARIANTS, assert_close, random_stream

import tdlambda as td


def shown(learner):
    vectors = {"weights": learner.weights, "trace": learner.trace}
    return vectors | ({"second_weights": learner.second_weights} if hasattr(learner, "second_weights") else {})


def assert_identical(first, second):
    assert first.steps == second.steps
    np.testing.assert_equal(shown(first), shown(second))


def assert_follows_transcription(algorithm, stream, every=7):
    learner = stream.learner(algorithm)
    reference = transcription_of(algorithm)(algorithm, stream.weights, EPSILON)
    deltas, expected = [], []
    for t, step in enumerate(stream.steps(algorithm)):
        deltas.append(learner.update(**stream.row(t)))
        expected.append(reference.update(step))
        if t % every == 0 or step.last:
            assert_close(learner.weights, reference.w, err_msg=f"weights at step {t}")
            assert_close(learner.trace, reference.trace(step), err_msg=f"trace at step {t}")
            if reference.has_second_weights:
                assert_close(learner.second_weights, reference.v, err_msg=f"second weights at step {t}")
    assert_close(deltas, np.array(expected)[:, 1], err_msg="δ")
    assert_close(stream.feed(stream.learner(algorithm)), np.array(expected)[:, 0], err_msg="predictions")
    return reference


def bad_rows(row, stream):
    size = stream.features.size
    for name in ("obs", "next_obs"):
        start = row[name][:-1]
        wrong = (
            ([*start, size], [*start, -1]) if stream.features.sparse else ([*start, np.nan], [*start, np.inf], start)
        )
        yield from ((name, value) for value in wrong)
    yield from (("reward", np.nan), ("reward", np.inf), ("gamma_next", 1.5), ("gamma_next", np.nan))
    yield from (("lam_next", 1.5), ("lam_next", -0.1))
    if "action" in row:
        yield from (("action", ACTIONS), ("action", -1), ("behaviour_prob", 0.0))
    else:
        yield from (("rho", -1.0), ("rho", np.inf), ("interest", -1.0))
        yield from ((name, 2.0) for name in ("rho", "interest") if name not in row)  # it would be ignored
    if "next_action" in row:
        yield from (("next_action", ACTIONS), ("next_action", None))


# Class scope keeps the tests of one compiled loop together, so that parallel workers seldom compile it twice.
@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name in VARIANTS for kind in SIZES], scope="class")
class TestEveryAlgorithm:
    @pytest.mark.parametrize("varying", [False, True], ids=["constant", "varying"])
    def test_equals_its_transcription(self, name, kind, varying):
        stream = random_stream(VARIANTS[name], kind, varying)
        reference = assert_follows_transcription(VARIANTS[name], stream)
        assert abs(reference.w - stream.weights).max() > 0.01

    def test_update_many_equals_updates_and_reading_changes_nothing(self, name, kind):
        algorithm, stream = VARIANTS[name], random_stream(VARIANTS[name], kind, seed=1)
        watched, at_once = stream.learner(algorithm), stream.learner(algorithm)
        read = watched.predict if isinstance(watched, td.Predictor) else watched.values
        for t in range(len(stream) - 3):
            watched.update(**stream.row(t))
            if t % 5 == 0:
                read(stream.columns["obs"][t // 2])
                for vector in shown(watched).values():
                    vector.fill(7)
        stream.feed(at_once, stop=-3)
        assert_identical(watched, at_once)

    def test_a_checkpoint_resumes_bit_for_bit(self, name, kind, tmp_path):
        algorithm, stream = VARIANTS[name], random_stream(VARIANTS[name], kind, seed=2)
        unbroken, resumed = stream.learner(algorithm), stream.learner(algorithm)
        expected = stream.feed(unbroken, stop=500)
        for start, stop in ((0, 4), (4, 200), (200, 500)):  # between episodes, then deep inside one
            resumed.save(tmp_path / "learner.npz")
            resumed = td.load(tmp_path / "learner.npz")
            np.testing.assert_array_equal(stream.feed(resumed, start, stop), expected[start:stop])
        assert_identical(resumed, unbroken)

    def test_a_refused_step_changes_nothing(self, name, kind):
        algorithm, stream = VARIANTS[name], random_stream(VARIANTS[name], kind, lengths=(9, 40), seed=3)
        pestered, undisturbed = stream.learner(algorithm), stream.learner(algorithm)
        for t in range(len(stream) - 3):
            for argument, value in bad_rows(stream.row(t), stream) if t in (0, 9, 20) else ():
                with pytest.raises(ValueError, match=argument):
                    pestered.update(**stream.row(t) | {argument: value})
            pestered.update(**stream.row(t))
        stream.feed(undisturbed, stop=-3)
        assert_identical(pestered, undisturbed)


def test_an_algorithm_without_a_transcription_is_noticed():
    class Novel(td.TD):
        pass

    with pytest.raises(LookupError, match="Novel"):
        transcription_of(Novel())


@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize("name", [name for name, algorithm in VARIANTS.items() if algorithm.traits.interest])
def test_tiny_interest_is_not_taken_for_zero(name, kind):
    algorithm, stream = VARIANTS[name], random_stream(VARIANTS[name], kind)
    tiny = stream.changed(interest=stream.columns["interest"] * 1e-30)
    assert_close(
        tiny.learned(algorithm.replace(alpha=algorithm.alpha * 1e30)).weights, stream.learned(algorithm).weights
    )


@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize("name", ["tree-backup", "retrace", "gq"])
@pytest.mark.parametrize("varying", [False, True], ids=["constant", "varying"])
def test_a_greedy_target_equals_the_transcription(name, kind, varying):
    algorithm = VARIANTS[name].replace(target="greedy")
    assert_follows_transcription(algorithm, random_stream(algorithm, kind, varying))


@pytest.mark.parametrize(
    "name", ["td-accumulating", "true-online-td", "gtd", "tdrc", "htd", "true-online-gtd", "swift-td"]
)
@pytest.mark.parametrize("lam", [0, 0.3, 0.99])
def test_lazy_traces_do_not_drift_in_a_long_episode(name, lam):
    algorithm = VARIANTS[name].replace(lam=lam)
    assert_follows_transcription(algorithm, random_stream(algorithm, "sparse", False, lengths=(4000,)), every=499)


@pytest.mark.parametrize("kind", SIZES)
def test_swift_step_sizes_stop_at_eta(kind):
    algorithm = td.SwiftTD(alpha=0.02, eta=0.05, decay=1.0, theta=0.1, eta_min=0.01)
    stream = random_stream(algorithm, kind)
    ends = {name: stream.columns[name] for name in ("obs", "next_obs")}
    small = {name: x[:, :2] if kind == "sparse" else x / 3 for name, x in ends.items()}
    reference = assert_follows_transcription(algorithm, stream.changed(**small))
    assert np.ptp(reference.log_alpha) > 0.01


RUNS = st.lists(
    st.tuples(
        st.integers(1, 12), st.sampled_from([0, 1e-200, 1e-7, 0.01, 0.5, 1]), st.sampled_from([0, 1e-6, 1, 2, 4])
    ),
    min_size=1,
    max_size=5,
)


@pytest.mark.parametrize(
    "name", [n for n, a in VARIANTS.items() if a.traits.rho and a.traits.family == "prediction" and a.alpha]
)
@settings(max_examples=25)
@given(runs=RUNS, seed=st.integers(0, 99))
def test_lazy_traces_survive_runs_of_extreme_decay_and_growth(name, runs, seed):
    lengths, lams, rhos = zip(*runs, strict=True)
    lams, rhos = np.repeat(lams, lengths), np.repeat(rhos, lengths) * 1.0
    step_size = 0.01 / np.maximum(rhos, 1).prod()  # so that the weights stay bounded however the trace grows
    algorithm = VARIANTS[name].replace(**{k: step_size for k in ("alpha", "beta") if hasattr(VARIANTS[name], k)})
    stream = random_stream(algorithm, "sparse", lengths=(len(lams),), seed=seed)
    assert_follows_transcription(algorithm, stream.changed(gamma_next=1.0, lam_next=lams, rho=rhos), every=1)
