"""Forward views equal backward views, and special cases reduce to the simpler method."""

import dataclasses

import numpy as np
import pytest
from references.base import epsilon_greedy, pair
from references.streams import ACTIONS, GAMMA, SIZES, VARIANTS, assert_close, random_stream

import tdlambda as td

ALPHA, BETA, LAM = 0.01, 0.02, 0.8
RATE = {"alpha": ALPHA}
TRACED = RATE | {"lam": LAM}
GRADIENT = TRACED | {"beta": BETA}

pytestmark = pytest.mark.parametrize("kind", SIZES)


def assert_same_learning(first, second, stream):
    one, other = stream.learner(first), stream.learner(second)
    assert_close(stream.feed(one), stream.feed(other))
    assert_close(one.weights, other.weights)
    assert abs(one.weights - stream.weights).max() > 0.01


@pytest.mark.parametrize("varying", [False, True], ids=["constant", "varying"])
@pytest.mark.parametrize(("alpha", "lam"), [(0.01, 0.5), (0.1, 0.9), (0.1, 1)])
def test_true_online_td_equals_the_online_lambda_return_algorithm(kind, varying, alpha, lam):
    algorithm = td.TrueOnlineTD(alpha=alpha, lam=lam)
    stream = random_stream(algorithm, kind, varying)
    assert_same_learning(algorithm, td.OnlineLambdaReturn(alpha=alpha, lam=lam), stream)


def test_true_online_sarsa_is_true_online_td_on_pairs(kind):
    algorithm = td.TrueOnlineSarsa(alpha=0.1, lam=0.9)
    stream = random_stream(algorithm, kind, varying=False)
    forward = td.Predictor(
        td.OnlineLambdaReturn(alpha=0.1, lam=0.9),
        td.Vector(stream.weights.size),
        gamma=GAMMA,
        weights=stream.weights.ravel(),
    )
    for t in stream.steps(algorithm):
        x, x_next = pair(t.x, t.action, ACTIONS), pair(t.x_next, t.next_action, ACTIONS)
        forward.update(x.ravel(), t.reward, x_next.ravel(), truncated=t.last, gamma_next=t.gamma_next)
    assert_close(stream.learned(algorithm).weights.ravel(), forward.weights)


def summed_updates(algorithm, stream):
    """The sum of the learner's updates over α, with its values held fixed.

    Each feature gets a twin whose weight starts at 0. At α = 1e-30 no value changes, and the twins' weights
    collect the updates with no rounding from the other weights.
    """
    n, sparse = stream.features.size, stream.features.sparse
    twinned = dataclasses.replace(
        stream.changed(**{k: np.c_[stream.columns[k], stream.columns[k] + n * sparse] for k in ("obs", "next_obs")}),
        features=stream.features.replace(n=2 * n),
        weights=np.concatenate([stream.weights, 0 * stream.weights], axis=-1),
    )
    return twinned.learned(algorithm.replace(alpha=1e-30)).weights[..., n:] * 1e30


@pytest.mark.parametrize("seed", range(3))
def test_off_policy_td_sums_to_the_control_variate_return(kind, seed):
    stream = random_stream(td.TD(), kind, seed=seed)
    total, later = 0, 0
    for t in list(stream.steps(td.TD()))[::-1]:
        value, next_value = stream.weights @ t.x, stream.weights @ t.x_next
        ahead = next_value if t.last else (1 - t.lam_next) * next_value + t.lam_next * later
        later = t.rho * (t.reward + t.gamma_next * ahead) + (1 - t.rho) * value
        total += (later - value) * t.x
    assert_close(summed_updates(td.TD(), stream), total)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("algorithm", "epsilon", "share"),
    [
        (td.ExpectedSarsa(), 0.3, lambda pi, b: pi / b),  # the agent's own ε
        (td.TreeBackup(target=0.5), 0.5, lambda pi, b: pi),
        (td.Retrace(target=0.5), 0.5, lambda pi, b: min(1, pi / b)),
        (td.WatkinsQ(), 0, lambda pi, b: pi > 0),
    ],
    ids=["expected-sarsa", "tree-backup", "retrace", "watkins-q"],
)
def test_action_value_methods_sum_to_the_action_value_return(kind, seed, algorithm, epsilon, share):
    stream = random_stream(algorithm, kind, seed=seed)
    total, correction = 0, 0
    for t in list(stream.steps(algorithm))[::-1]:
        q, q_next = stream.weights @ t.x, stream.weights @ t.x_next
        target = t.reward + t.gamma_next * (epsilon_greedy(q_next, epsilon) @ q_next + (not t.last) * correction)
        correction = t.lam * share(epsilon_greedy(q, epsilon)[t.action], t.behaviour) * (target - q[t.action])
        total += (target - q[t.action]) * pair(t.x, t.action, ACTIONS)
    assert_close(summed_updates(algorithm, stream), total)


@pytest.mark.parametrize("seed", range(3))
def test_peng_sums_to_the_lambda_return_of_greedy_values(kind, seed):
    stream = random_stream(td.PengQ(), kind, seed=seed)
    total, later = 0, 0
    for t in list(stream.steps(td.PengQ()))[::-1]:
        best = max(stream.weights @ t.x_next)
        later = t.reward + t.gamma_next * (best if t.last else (1 - t.lam_next) * best + t.lam_next * later)
        total += (later - stream.weights[t.action] @ t.x) * pair(t.x, t.action, ACTIONS)
    assert_close(summed_updates(td.PengQ(), stream), total)


@pytest.mark.parametrize(
    "name",
    [
        "offline-lambda-return-live",
        "offline-lambda-return-frozen",
        "online-lambda-return",
        "true-online-td",
        "td-dutch",
    ],
)
def test_with_fixed_values_every_lambda_return_method_is_td(kind, name):
    stream = random_stream(VARIANTS[name], kind)
    assert_close(summed_updates(VARIANTS[name], stream), summed_updates(td.TD(), stream))


@pytest.mark.parametrize("name", ["sarsa-accumulating", "differential-sarsa"])
def test_sarsa_sums_to_the_lambda_return(kind, name):
    algorithm = VARIANTS[name]
    if not algorithm.rewards.discounted:
        algorithm = algorithm.replace(beta=1e-30)  # so that the average reward stays fixed too, at 0
    stream = random_stream(algorithm, kind)
    total, later = 0, 0
    for t in list(stream.steps(algorithm))[::-1]:
        q_next = stream.weights[t.next_action] @ t.x_next
        later = t.reward + t.gamma_next * (q_next if t.last else (1 - t.lam_next) * q_next + t.lam_next * later)
        total += (later - stream.weights[t.action] @ t.x) * pair(t.x, t.action, ACTIONS)
    assert_close(summed_updates(algorithm, stream), total)


ONE_STEP = RATE | {"lam": 0}
TD_0, GTD_0 = td.TD(**ONE_STEP), td.GTD(**ONE_STEP, beta=BETA)
SARSA_0, Q_LEARNING = td.Sarsa(**ONE_STEP), td.WatkinsQ(**ONE_STEP)
IDLE_SWIFT = td.SwiftTD(**TRACED, theta=0, eta=100)
GEOMETRIC = [(1 - LAM) * LAM**n for n in range(5)] + [LAM**5]

# A method, the one that it becomes, and the signals that are left at their constant values.
REDUCTIONS = {
    "λ=0 dutch": (td.TD(**ONE_STEP, trace="dutch"), TD_0, "lam_next"),
    "λ=0 replacing": (td.TD(**ONE_STEP, trace="replacing"), TD_0, "lam_next"),
    "λ=0 true online": (td.TrueOnlineTD(**ONE_STEP), TD_0, "lam_next"),
    "λ=0 online λ-return": (td.OnlineLambdaReturn(**ONE_STEP), TD_0, "lam_next"),
    "λ=0 V-trace": (td.VTrace(**ONE_STEP), TD_0, "lam_next"),
    "λ=0 Swift": (IDLE_SWIFT.replace(lam=0), TD_0, "lam_next"),
    "λ=0 true online GTD": (td.TrueOnlineGTD(**ONE_STEP, beta=BETA), GTD_0, "lam_next"),
    "λ=0 true online ETD": (td.TrueOnlineEmphaticTD(alpha=1e-3, lam=0), td.EmphaticTD(alpha=1e-3, lam=0), "lam_next"),
    "λ=0 true online Sarsa": (td.TrueOnlineSarsa(**ONE_STEP), SARSA_0, "lam_next"),
    "λ=0 dutch Sarsa": (td.Sarsa(**ONE_STEP, trace="dutch"), SARSA_0, "lam_next"),
    "λ=0 replacing Sarsa": (td.Sarsa(**ONE_STEP, trace="replacing"), SARSA_0, "lam_next"),
    "λ=0 clearing Sarsa": (td.Sarsa(**ONE_STEP, trace="clearing"), SARSA_0, "lam_next"),
    "λ=0 Peng": (td.PengQ(**ONE_STEP), Q_LEARNING, "lam_next"),
    "λ=0 Retrace": (td.Retrace(**ONE_STEP, target=0.3), td.ExpectedSarsa(**ONE_STEP), "lam_next"),
    "λ=0 tree backup": (td.TreeBackup(**ONE_STEP, target=0.3), td.ExpectedSarsa(**ONE_STEP), "lam_next"),
    "n=1 TD": (td.NStepTD(**RATE, n=1), TD_0, ""),
    "n=1 Sarsa": (td.NStepSarsa(**RATE, n=1), SARSA_0, ""),
    "n=1 truncated": (td.TruncatedTD(**TRACED, n=1), TD_0, "lam_next"),
    "λ=1 truncated": (td.TruncatedTD(**RATE, lam=1, n=6), td.NStepTD(**RATE, n=6), "lam_next"),
    "λ=1 GTD": (td.GTD(alpha=1e-3, lam=1), td.TD(alpha=1e-3, lam=1), "lam_next"),
    "λ=1 ETD": (td.EmphaticTD(alpha=1e-3, lam=1), td.TD(alpha=1e-3, lam=1), "lam_next interest"),
    "λ=1 GQ": (td.GQ(alpha=1e-3, lam=1, target=0.3), td.ExpectedSarsa(alpha=1e-3, lam=1), "lam_next"),
    "λ=1 off-line": (td.DutchMonteCarlo(**RATE), td.OfflineLambdaReturn(**RATE, lam=1, targets="frozen"), ""),
    "λ=1 ρ=1 true online GTD": (td.TrueOnlineGTD(**RATE, lam=1), td.TrueOnlineTD(**RATE, lam=1), "lam_next rho"),
    "λ=1 ρ=1 true online ETD": (
        td.TrueOnlineEmphaticTD(**RATE, lam=1), td.TrueOnlineTD(**RATE, lam=1), "lam_next rho interest",
    ),
    "ρ=1 HTD": (td.HTD(**GRADIENT), td.TD(**TRACED), "rho"),
    "ρ=1 V-trace": (td.VTrace(**TRACED, rho_bar=1), td.TD(**TRACED), "rho"),
    "ρ=1 Retrace": (td.Retrace(**TRACED, target=0.3), td.ExpectedSarsa(**TRACED), "behaviour_prob"),
    "β=0 GTD": (td.GTD(**TRACED, beta=1e-30), td.TD(**TRACED), ""),
    "β=0 GQ": (td.GQ(**TRACED, beta=1e-30, target=0.3), td.ExpectedSarsa(**TRACED), ""),
    "β=0 ρ=1 true online GTD": (td.TrueOnlineGTD(**TRACED, beta=1e-30), td.TrueOnlineTD(**TRACED), "rho"),
    "c=0 TDRC": (td.TDRC(**GRADIENT, regularisation=0), td.GTD(**GRADIENT), ""),
    "decay=0 ETD": (td.EmphaticTDBeta(**TRACED, decay=0), td.TD(**TRACED), "interest"),
    "decay=γ ETD": (td.EmphaticTDBeta(alpha=1e-3, decay=GAMMA), td.EmphaticTD(alpha=1e-3), "gamma_next"),
    "θ=0 Swift": (IDLE_SWIFT, td.TrueOnlineTD(**TRACED), ""),
    "greedy tree backup": (td.TreeBackup(**TRACED), td.WatkinsQ(**TRACED), ""),
    "greedy Retrace": (td.Retrace(**TRACED), td.WatkinsQ(**TRACED), ""),
    "one compound share": (td.CompoundTD(**RATE, weights=[0, 0, 1]), td.NStepTD(**RATE, n=3), ""),
    "geometric compound shares": (td.CompoundTD(**RATE, weights=GEOMETRIC), td.TruncatedTD(**TRACED, n=6), ""),
}  # fmt: skip


@pytest.mark.parametrize("case", REDUCTIONS)
def test_special_cases_reduce(kind, case):
    general, special, constant = REDUCTIONS[case]
    assert_same_learning(general, special, random_stream(general, kind).without(*constant.split()))


def test_a_replacing_trace_is_a_dutch_trace_on_states_at_alpha_one(kind):
    stream = random_stream(td.TrueOnlineTD(), kind)
    states = np.random.default_rng(0).integers(SIZES[kind], size=len(stream) + 1)
    obs = states[:, None] if kind == "sparse" else np.eye(SIZES[kind])[states]
    stream = stream.changed(obs=obs[:-1], next_obs=obs[1:])
    assert_same_learning(td.TD(alpha=1, trace="replacing"), td.TD(alpha=1, trace="dutch"), stream)
