"""Several step sizes of one prediction method at once, in vector lanes over one shared trajectory.

No lane's result depends on its neighbours, down to the last bit, so a sweep may group them as it likes.
"""

from typing import Any

import numpy as np

from tdlambda.compiler.lanes import WIDTH
from tdlambda.engine import divergence
from tdlambda.engine.assembly import Engine
from tdlambda.engine.settings import Settings
from tdlambda.engine.translating import runs_in_lanes
from tdlambda.memory.declarations import Weights, named
from tdlambda.numerics.schedule import Schedule
from tdlambda.training import defaults
from tdlambda.training.experiment import OPTIONS, Experiment
from tdlambda.training.records import Records
from tdlambda.training.runner import Runner, Watcher


def company(experiment: Experiment) -> tuple[Any, ...] | None:
    """What experiments must share to run side by side; None if this one cannot."""
    algorithm = experiment.algorithm
    if not (algorithm.traits.lanes and experiment.task.knows_true_values) or isinstance(algorithm.alpha, Schedule):
        return None
    features = defaults.features_for(experiment.task, algorithm, experiment.features, experiment.seed, 0)
    # With two weight vectors, a lazy memory's rounding depends on the order of its list, which the lanes share.
    if not (features.linear and features.squared_norm) or (
        features.sparse and len(named(algorithm.declared, Weights)) > 1
    ):
        return None
    if not runs_in_lanes(Settings(algorithm, features, experiment.gamma)):
        return None
    own = (value for name, value in algorithm.settings().items() if name not in ("alpha", "beta"))
    shared = (experiment.task, *(getattr(experiment, name) for name in OPTIONS), *own)
    return type(algorithm), *(value if isinstance(value, (int, float, str)) else (id(value),) for value in shared)


def run_side_by_side(experiments: list[Experiment], runs: range, watch: Watcher | None = None) -> list[Records]:
    """`Experiment.run` for up to WIDTH experiments of one `company`."""
    leader, records = experiments[0], [Records() for _ in experiments]
    for learner, batch in leader.batches(runs):
        sizes = [experiment.algorithm.step_sizes(learner.features.squared_norm) for experiment in experiments]
        engine = Engine(
            learner._settings,
            lanes=True,
            step_sizes=np.resize(sizes, (WIDTH, 2)),
            on_divergence=divergence.NOTE_EACH_LANE,
        )
        engine.start_from(learner.weights)
        learner._engine = engine
        Runner(learner, leader.task, leader.budget, leader.seed, batch).run(*records, watch=watch)
    return records
