"""The places of a prediction's features and experts, and the records that hold them."""

import itertools

from tdlambda.forecast.analogues import DIFFERENCES, LIKENESSES, RECALLED
from tdlambda.forecast.cycles import LINES, PROBES
from tdlambda.forecast.learners import FIT
from tdlambda.forecast.levels import TREND_SPANS, USUAL_SPANS
from tdlambda.forecast.mixing import BLEND, JUMP_RECORD, TRACK_RECORD
from tdlambda.forecast.records import record, vector
from tdlambda.forecast.seasons import BINS, WAVES
from tdlambda.forecast.signals import ANOMALY_SPANS, SPANS
from tdlambda.forecast.waiting import QUEUE

SEASONS = len(BINS)
PER_CYCLE = 1 + len(ANOMALY_SPANS)  # the change that it expects, then the anomaly's deviations
PER_LIKENESS = 1 + DIFFERENCES

# Where each group of features ends and the next begins. All are in the target's units. The small learner reads
# up to X_CONSTANT, and a log with no calendar stops at X_SEASONS.
(
    X_USUAL, X_EXCESS, X_CONSTANT, X_TURBULENT, X_CYCLES, X_ANALOGUES, X_SCALED, X_INPUTS, X_SEASONS, X_SCALED_WEEK,
    X_WAVES, FEATURES,
) = itertools.accumulate((
    len(SPANS), len(USUAL_SPANS), 2, 1, 2, PER_CYCLE, LIKENESSES * PER_LIKENESS, LIKENESSES - 1, 2, SEASONS * PER_CYCLE,
    1, WAVES,
))  # fmt: skip
# The same for the experts, each of which is a forecast of the change. The first is "no change", and the moving
# averages follow.
E_AVERAGE, E_USUAL, E_BASE, E_SEASONS, E_TRENDS, E_CYCLES, E_ANALOGUES, E_INPUTS, E_SMALL, E_LARGE, EXPERTS = (
    itertools.accumulate((len(SPANS), 1, len(USUAL_SPANS), 1, SEASONS, len(TREND_SPANS), 2, LIKENESSES, 1, 1, 1))
)

# A forecast, with all that is needed to learn from it and to score it once its outcome is known.
LESSON = record(
    "blend trusted change "  # the forecast change at each stage; see `prediction.forecast`
    "jump values belief",  # the target's, at that row
    present=bool, features=vector(FEATURES), experts=vector(EXPERTS), anomalies=vector(SEASONS),
)  # fmt: skip

HEAD = record(
    "rows duration "  # of the horizon or the lead, one of which is 0
    "reach length "  # the same in rows and in nanoseconds, at the usual step
    "gamma own_value "  # the last discount, and the small learner's last forecast
    "average weight "  # of the level over the horizon, and of its past rows: it nears 1
    "row_average row_weight "  # the same, with all rows counted alike however long they held
    "unevenness "  # how far the first average is above the second
    "lessons mean_square mean_square_error "  # of their outcomes, and of the blend
    "overlap memory "  # how many lessons share their future, and how many are remembered
    "reversion cycles_change",  # the changes that these expect
    target=int, column=int, seasons_changes=vector(SEASONS), responses=vector(PROBES, LINES, of=complex),
    recalled=vector(LIKENESSES, of=RECALLED), small=FIT, large=FIT, queue=QUEUE,
    blend=BLEND, record=TRACK_RECORD, jump_record=JUMP_RECORD,
)  # fmt: skip
