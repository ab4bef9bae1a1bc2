import numpy as np
import pytest

import tdlambda as td
from tdlambda.training.experiment import Experiment
from tdlambda.training.side_by_side import company, run_side_by_side


@pytest.mark.parametrize(
    ("kind", "task", "budget", "diverges"),
    [
        (td.TD, "random-walk", {"episodes": 10}, True),
        (td.TrueOnlineTD, "random-walk", {"episodes": 10}, False),
        (td.GTD, "collision", {"steps": 2000}, True),
    ],
)
def test_each_lane_is_the_run_that_its_setting_has_alone(kind, task, budget, diverges):
    experiments = [Experiment(kind(alpha=alpha, lam=0.95), task, **budget) for alpha in (0.01, 0.3, 0.9)]
    assert company(experiments[0]) and len(set(map(company, experiments))) == 1
    runs = range(3, 9)
    together = run_side_by_side(experiments, runs)
    assert bool(together[-1].diverged) == diverges and not together[0].diverged
    for experiment, lane in zip(experiments, together, strict=True):
        plain, (alone,) = experiment.run(runs), run_side_by_side([experiment], runs)
        assert lane.diverged == plain.diverged
        errors = [
            part["rms_error"][~np.isin(part["run"], list(lane.diverged))]
            for part in (r.episodes for r in (lane, alone, plain))
        ]
        np.testing.assert_array_equal(errors[0], errors[1])
        np.testing.assert_allclose(errors[0], errors[2], rtol=1e-9)


def test_settings_that_differ_in_more_than_step_sizes_keep_apart():
    algorithms = td.TD(), td.TD(lam=0.5), td.TD(trace="dutch"), td.TrueOnlineTD()
    experiments = [Experiment(algorithm, "random-walk", episodes=1) for algorithm in algorithms]
    experiments.append(Experiment(td.TD(), "random-walk", episodes=1, gamma=0.9))
    assert len(set(map(company, experiments))) == 5
