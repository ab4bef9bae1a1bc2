"""A sweep's plots can be read."""

import itertools

import pytest

import tdlambda as td
from tdlambda.report.plots import new_figure


@pytest.mark.parametrize(("low", "high"), [(0.012, 0.18), (0.005, 0.08), (1.2e-6, 1.8e-5), (1e-4, 0.03), (1e-12, 1)])
def test_the_ticks_of_a_log_range_stand_apart(low, high):
    result = td.sweep(td.Grid(td.TD, alpha=td.log_range(low, high, 6)), "random-walk", episodes=1, runs=2, jobs=1)
    figure, ax = new_figure()
    result.plot("alpha", ax=ax)
    figure.draw_without_rendering()
    left, right = ax.get_xlim()
    labels = [each for each in ax.get_xticklabels(which="both") if left <= each.get_position()[0] <= right]
    boxes = sorted((each.get_window_extent().intervalx.tolist()) for each in labels if each.get_text())
    assert ax.get_xscale() == "log" and len(boxes) >= 3
    assert all(first[1] + 4 < second[0] for first, second in itertools.pairwise(boxes))
