"""How large a forecast's error is likely to be: a blend of cues, each scaled to the errors so far."""

import math
from typing import Any

from tdlambda.compiler.ops import op, subroutine
from tdlambda.forecast import layout as at
from tdlambda.forecast.analogues import LIKENESSES
from tdlambda.forecast.mixing import BLEND, blended, learn_blend
from tdlambda.forecast.prediction import blends_keep
from tdlambda.forecast.records import averaged, record, vector

_CUES = 7 + LIKENESSES
_SCALE_LESSONS, _RECENT_OVERLAPS, _RECENT_LESSONS = 1000.0, 2.0, 20.0
_LEAST_SHARE, _LARGEST_RATIO, _OUTLIER = 0.02, 100.0, 8.0

SPREAD = record("lessons usual recent", cues=vector(_CUES), blend=BLEND)  # mean sizes of errors and cues
SPREAD_DRAFT = record("spread", cues=vector(_CUES), experts=vector(_CUES))


@subroutine
def expected_spread(spread: Any, draft: Any, head: Any, target: Any, signal: Any, lesson: Any) -> float:
    """The expected size of the lesson's error."""
    cues, roughness = draft.cues, target.levels.roughness
    cues[0], cues[1], cues[2], cues[3] = 1.0, roughness[0], roughness[1], spread.recent
    cues[4], cues[5] = abs(lesson.change), abs(lesson.features[at.X_USUAL + 1])
    cues[6] = abs(_height(signal, lesson.change))
    for k in range(LIKENESSES):
        cues[7 + k] = head.recalled[k].spread
    most = min(_LARGEST_RATIO, 2 + spread.lessons / 10)  # at first a cue's mean may be far too small
    for k in range(_CUES):
        draft.experts[k] = spread.usual * (min(cues[k] / spread.cues[k], most) if spread.cues[k] > 0 else 1.0)
    draft.spread = max(blended(spread.blend, draft.experts), _LEAST_SHARE * spread.usual)
    if spread.lessons < head.overlap + 5:  # as for a random walk
        draft.spread = max(draft.spread, roughness[1] * math.sqrt(head.reach / 2))
    return draft.spread


@op
def _height(signal: Any, change: float) -> float:
    """Above the least value so far. Many errors grow with it."""
    return signal.value + change - signal.readings.least


@subroutine
def learn_spread(spread: Any, draft: Any, head: Any, error: float) -> None:
    size = min(abs(error), _OUTLIER * draft.spread) if draft.spread > 0 else abs(error)
    if draft.spread > 1e-140:
        learn_blend(spread.blend, draft.experts, size, 1 / draft.spread**2, blends_keep(head))
    spread.lessons += 1
    lessons = min(
        spread.lessons, _RECENT_LESSONS + head.overlap + spread.lessons / 4, max(_SCALE_LESSONS, head.memory / 3)
    )
    spread.usual = averaged(spread.usual, size, lessons)
    spread.recent = averaged(spread.recent, size, min(lessons, _RECENT_LESSONS + _RECENT_OVERLAPS * head.overlap))
    for k in range(_CUES):
        spread.cues[k] = averaged(spread.cues[k], draft.cues[k], lessons)
