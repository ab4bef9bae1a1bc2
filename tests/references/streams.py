"""Every variant of every algorithm, and random transitions to feed both it and its transcription."""

import dataclasses

import numpy as np

import tdlambda as td
from references.base import Step

ACTIONS, EPSILON, GAMMA = 3, 0.3, 0.95
SIZES = {"sparse": 37, "dense": 11}  # no multiple of a vector register's width

# All differ from the defaults and from each other, so that a setting ignored or mixed up shows.
_SETTINGS = {
    "alpha": 0.004, "beta": 0.007, "lam": 0.85, "n": 5, "weights": (0.1, 0.0, 0.2, 0.3, 0.4), "decay": 0.6,
    "regularisation": 0.7, "rho_bar": 1.2, "kappa": 2.5, "actor_kappa": 3.5, "entropy": 0.05, "actor_lam": 0.65,
    "reward_alpha": 0.02,
}  # fmt: skip
_OWN_SETTINGS = {
    td.LSTD: {"alpha": None, "regularisation": 30.0},
    td.SwiftTD: {"alpha": 0.02, "theta": 0.002, "eta": 0.11, "eta_min": 0.012, "decay": 0.98},
    td.TreeBackup: {"target": 0.4},
    td.Retrace: {"target": 0.4},
    td.GQ: {"target": 0.4},
} | {kind: {"alpha": 0.02, "beta": 0.03} for kind in (td.StreamTD, td.StreamSarsa, td.StreamQ, td.StreamAC)}


def _variants():
    for kind in dict.fromkeys(td.ALGORITHMS.values()):
        defaults = kind().settings()
        settings = {k: v for k, v in (_SETTINGS | _OWN_SETTINGS.get(kind, {})).items() if k in defaults}
        rules = getattr(kind, "_rules", None)
        if rules is None:
            yield kind.label(), kind(**settings)
        else:
            (switch,) = (name for name, value in defaults.items() if isinstance(value, str) and value in rules)
            yield from ((f"{kind.label()}-{rule}", kind(**settings, **{switch: rule})) for rule in rules)


VARIANTS = dict(_variants())


def learner_for(algorithm, features, gamma, actions=ACTIONS, epsilon=EPSILON, **more):
    if algorithm.traits.family == "prediction":
        return td.Predictor(algorithm, features, gamma=gamma, **more)
    return td.Agent(algorithm, features, gamma=gamma, n_actions=actions, epsilon=epsilon, **more)


def assert_close(actual, expected, tolerance=1e-9, err_msg=""):
    """Relative to the largest entry, so that a tiny vector is held to as many digits as any other."""
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), err_msg=err_msg)


@dataclasses.dataclass
class Stream:
    """`columns` are the keywords of `update`, with a row for each step."""

    features: object
    gamma: float
    weights: np.ndarray
    columns: dict

    def __len__(self):
        return len(self.columns["reward"])

    def learner(self, algorithm):
        return learner_for(algorithm, self.features, self.gamma, weights=self.weights)

    def row(self, t):
        return {name: column[t].tolist() for name, column in self.columns.items()}

    def feed(self, learner, start=0, stop=None):
        plural = {"reward": "rewards", "action": "actions"}
        return learner.update_many(**{plural.get(k, k): column[start:stop] for k, column in self.columns.items()})

    def learned(self, algorithm):
        learner = self.learner(algorithm)
        self.feed(learner)
        return learner

    def without(self, *names):
        return dataclasses.replace(self, columns={k: v for k, v in self.columns.items() if k not in names})

    def changed(self, **columns):
        full = {k: np.broadcast_to(v, (len(self), *np.shape(v)[1:])) for k, v in columns.items()}
        return dataclasses.replace(self, columns=self.columns | full)

    def vector(self, obs):
        return np.bincount(obs, minlength=self.features.size) * 1.0 if self.features.sparse else np.array(obs)

    def steps(self, algorithm):
        """The same transitions as a transcription reads them."""
        gamma, lams = self.gamma, np.zeros(ACTIONS)
        rows = [self.row(t) for t in range(len(self))]
        for row, following in zip(rows, [*rows[1:], {}], strict=True):
            action, next_action = row.get("action", 0), row.get("next_action", following.get("action", 0))
            gamma_next = 0.0 if row["terminated"] else row.get("gamma_next", self.gamma)
            lams_next = np.broadcast_to(row.get("lam_next", getattr(algorithm, "lam", 1.0)), ACTIONS)
            yield Step(
                self.vector(row["obs"]), self.vector(row["next_obs"]), row["reward"], gamma, gamma_next, lams[action],
                lams_next[next_action], row["terminated"] or row["truncated"], row.get("rho", 1.0),
                row.get("interest", 1.0), action, next_action, row.get("behaviour_prob"), lams_next,
            )  # fmt: skip
            gamma, lams = gamma_next, lams_next


def _observations(rng, kind, binary, n):
    size = SIZES[kind]
    if kind == "dense":
        present = rng.random((n, size)) < 0.6
        return present * (1.0 if binary else rng.normal(0, 0.8, (n, size)))
    if binary:
        return rng.random((n, size)).argsort(axis=1)[:, :4]
    return (size * rng.random((n, 4)) ** 2).astype(int)  # low indices come up often, and are often repeated


def random_stream(algorithm, kind, varying=True, lengths=(1, 2, 1, 30, 250, 3, 1, 60, 17, 5, 120, 4, 90), seed=0):
    """Episodes of these lengths, which end by termination, truncation and both in turn.

    With `varying`, every signal that the algorithm takes changes from step to step, and often hits its limits.
    """
    rng, traits, n = np.random.default_rng(seed), algorithm.traits, sum(lengths)

    binary = getattr(algorithm, "trace", None) in ("replacing", "clearing")

    def mixed(usual, *special):
        return np.where(rng.random(usual.shape) < 0.12, rng.choice(special, usual.shape), usual)

    ends, episode = np.cumsum(lengths) - 1, np.arange(len(lengths))
    now = np.arange(n) + np.repeat(episode, lengths)  # each episode has a final state of its own
    obs, actions = _observations(rng, kind, binary, now[-1] + 2), rng.integers(ACTIONS, size=now[-1] + 2)
    columns = {
        "obs": obs[now],
        "reward": rng.normal(0.3, 1, n),
        "next_obs": obs[now + 1],
        "terminated": np.isin(np.arange(n), ends[episode % 3 != 1]),
        "truncated": np.isin(np.arange(n), ends[episode % 3 != 0]),
    }
    signals = {
        "action": (traits.family != "prediction", actions[now]),
        "next_action": (traits.family == "sarsa", actions[now + 1]),
        "gamma_next": (varying and algorithm.rewards.discounted, mixed(rng.uniform(0.7, 1, n), 0, 1, 1, 1)),
        "lam_next": (varying and hasattr(algorithm, "lam"), mixed(rng.uniform(0.5, 1, (n, ACTIONS)), 0, 1e-9, 1, 1)),
        "rho": (varying and traits.rho and traits.family == "prediction", mixed(rng.uniform(0.4, 1.5, n), 0, 1, 3)),
        "interest": (varying and traits.interest, mixed(rng.uniform(0, 2, n), 0, 1e-12)),
        "behaviour_prob": (varying and traits.family == "expected", mixed(rng.uniform(0.25, 0.6, n), 1)),
    }
    columns |= {name: column for name, (taken, column) in signals.items() if taken}
    if "lam_next" in columns and traits.family in ("prediction", "actor"):
        columns["lam_next"] = columns["lam_next"][:, 0]
    size = SIZES[kind]
    weights = rng.normal(0, 0.5, size if traits.family == "prediction" else (ACTIONS, size))
    features = td.Indices(size) if kind == "sparse" else td.Vector(size)
    return Stream(features, GAMMA if algorithm.rewards.discounted else 1.0, weights, columns)
