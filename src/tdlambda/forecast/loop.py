"""The compiled pass over a log's rows."""

import math
from collections.abc import Callable
from typing import Any

from tdlambda.compiler.ops import op
from tdlambda.forecast.analogues import MEMORY, find_analogues
from tdlambda.forecast.chances import step_chance
from tdlambda.forecast.cycles import follow_cycles, keep_history
from tdlambda.forecast.leads import step_lead
from tdlambda.forecast.levels import follow_levels
from tdlambda.forecast.means import step_mean
from tdlambda.forecast.model import ForecastModel
from tdlambda.forecast.position import advance, advance_log
from tdlambda.forecast.readings import wound
from tdlambda.forecast.reversion import follow_reversion
from tdlambda.forecast.seasons import fill_waves, follow_profile
from tdlambda.forecast.signals import observe
from tdlambda.numerics.arrays import copy


def row_loop() -> Callable[..., int]:
    def run(
        pinned: Any, start: int, times: Any, values: Any, reported: Any, learning: bool, out: Any, cleaned: Any
    ) -> int:
        """Fills `out` [rows, columns], and `cleaned` [rows, targets] with the values that they start from.

        `reported` is empty if every row is every signal's own. It returns 0 at the end, or stops after a row at which
        a search for cycles falls due, and returns the next row's number.
        """
        model = pinned[0]
        for t in range(start, len(values)):
            advance_log(model.position[0], model.anchor, times[t], values[t])
            if len(model.waves):
                fill_waves(model.waves, times[t])
            search_is_due = False
            for j in range(len(model.signals)):
                signal, own = model.signals[j], len(reported) == 0 or reported[t, j]
                if own:
                    observe(signal, values[t, j])
                if j < len(model.targets):
                    cleaned[t, j] = wound(signal.readings, signal.value) if signal.rows else math.nan
                    model.targets[j].stepped = own and signal.rows > 0
                    search_is_due |= model.targets[j].stepped and _follow_target(model, j, times[t])
            for p in model.means:
                if model.targets[model.heads[p].target].stepped:
                    step_mean(model, p, learning)
            for p in model.leads:
                if model.targets[model.heads[p].target].stepped:
                    step_lead(model, p, learning)
            for c in range(len(model.chances.records)):
                if model.targets[model.heads[model.chances.records[c].head].target].stepped:
                    step_chance(model, c, learning)
            copy(out[t], model.latest)
            if search_is_due:
                return t + 1
        return 0

    return run


@op
def _follow_target(model: ForecastModel, j: int, time: int) -> bool:
    """Returns whether a search for its cycles is due."""
    target, signal = model.targets[j], model.signals[j]
    if not target.position.rows:
        target.origin = time
    target.recent[target.position.rows % MEMORY] = signal.level
    advance(target.position, time)
    follow_levels(target.levels, signal, signal.rows)
    follow_reversion(target.reversion, target.levels, signal)
    for season in range(model.profiles.shape[1]):
        follow_profile(model.profiles[j, season], season, signal, time)
    find_analogues(target.analogues, model.likenesses[j], signal)
    follow_cycles(target.cycles, signal, float(time - target.origin))
    if signal.present:
        keep_history(model.histories[j], float(time - target.origin), signal.level)
    return model.histories[j, 0].values >= target.cycles.search_at
