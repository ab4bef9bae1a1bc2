"""How large a forecast's error is likely to be: a blend of cues, each scaled to the errors so far."""

import cmath
import math
from typing import Any

from tdlambda.compiler.ops import deferred_subroutine, op
from tdlambda.forecast import layout as at
from tdlambda.forecast.analogues import LIKENESSES
from tdlambda.forecast.lessons import blends_keep
from tdlambda.forecast.mixing import BLEND, blended, learn_blend
from tdlambda.forecast.records import averaged, record, vector
from tdlambda.tables.times import DAY

_PHASES, _PHASE_LESSONS = (48, 16), 20.0  # of the day, and of the largest cycle
_BY_ANALOGUES = 7
_BY_PHASE = _BY_ANALOGUES + LIKENESSES
_CUES = _BY_PHASE + len(_PHASES)
_SCALE_LESSONS, _RECENT_OVERLAPS, _RECENT_LESSONS = 1000.0, 2.0, 20.0
_LEAST_SHARE, _LARGEST_RATIO, _OUTLIER = 0.02, 100.0, 8.0

SPREAD = record(
    "lessons usual recent",  # all but the counts are mean sizes, of errors or of cues
    by_phase=vector(len(_PHASES), max(_PHASES)), counts=vector(len(_PHASES), max(_PHASES)), cues=vector(_CUES),
    blend=BLEND,
)  # fmt: skip
SPREAD_DRAFT = record("spread", cues=vector(_CUES), experts=vector(_CUES), phases=vector(len(_PHASES), of=int))


@deferred_subroutine
def expected_spread(spread: Any, draft: Any, head: Any, target: Any, signal: Any, lesson: Any) -> float:
    """The expected size of the lesson's error."""
    cues, roughness = draft.cues, target.levels.roughness
    cues[0], cues[1], cues[2], cues[3] = 1.0, roughness[0], roughness[1], spread.recent
    cues[4], cues[5] = abs(lesson.change), abs(lesson.features[at.X_USUAL + 1])
    cues[6] = abs(_height(signal, lesson.change))
    for k in range(LIKENESSES):
        cues[_BY_ANALOGUES + k] = head.recalled[k].spread
    draft.phases[0] = target.position.time % DAY * _PHASES[0] // DAY
    draft.phases[1] = int(_PHASES[1] * (1 + cmath.phase(target.cycles.phasors[0]) / math.tau)) % _PHASES[1]
    for k in range(len(_PHASES)):
        cues[_BY_PHASE + k] = spread.by_phase[k, draft.phases[k]]
    most = min(_LARGEST_RATIO, 2 + spread.lessons / 10)  # at first a cue's mean may be far too small
    for k in range(_CUES):
        draft.experts[k] = spread.usual * (min(cues[k] / spread.cues[k], most) if spread.cues[k] > 0 else 1.0)
    draft.spread = max(blended(spread.blend, draft.experts), _LEAST_SHARE * spread.usual)
    if spread.lessons < head.overlap + 5:  # with few errors to go by, as for a random walk or else for noise
        draft.spread = max(draft.spread, roughness[1] * math.sqrt(0.5 + target.reversion.walk * head.reach / 2))
    draft.spread = min(draft.spread, max((signal.high - signal.low) / 3, spread.usual, spread.recent))
    return draft.spread


@op
def _height(signal: Any, change: float) -> float:
    """Above the least value so far. Many errors grow with it."""
    return signal.value + change - signal.readings.least


@deferred_subroutine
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
    for k in range(len(_PHASES)):
        sizes, counts, phase = spread.by_phase[k], spread.counts[k], draft.phases[k]
        counts[phase] = min(counts[phase] + 1, _PHASE_LESSONS * max(1.0, head.overlap / 10))
        sizes[phase] = averaged(sizes[phase], size, counts[phase])
