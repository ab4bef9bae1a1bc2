"""Opening a state of version 1 or 2, whose predictions were all discounted means.

Their learners saw standardised features, and these see the same ones in the target's units, among others that start
with no weight. Their blend's weights carry over with the standing that its record had earned.
"""

from typing import Any

import numpy as np

from tdlambda.engine.assembly import Engine
from tdlambda.forecast import layout as at
from tdlambda.forecast.inputs import BOUNDED_NOW, NOW, OWN
from tdlambda.forecast.model import ForecastModel
from tdlambda.forecast.scoring import AVERAGE, FINISHED, METHODS
from tdlambda.forecast.seasons import WAVES
from tdlambda.forecast.signals import SPANS
from tdlambda.memory.stored import Arrays, under, value_of
from tdlambda.storage import migration

# Their experts were no change, the moving averages, the two profiles and three learners.
_EXPERTS = [*range(len(SPANS)), at.E_SEASONS, at.E_SEASONS + 1, at.E_LARGE, at.E_LARGE, at.E_LARGE]
# Their features were the own deviations; each profile's change and three anomalies; the waves; 1; the screened inputs.
_SEASONAL = [at.X_SEASONS + season * at.PER_CYCLE + k for season in range(at.SEASONS) for k in (0, 2, 3, 4)]
_CALENDAR = [*_SEASONAL, *range(at.X_WAVES, at.FEATURES)]
_METHODS = AVERAGE + 1  # the baselines that they scored
_STANDING = 300.0  # the most lessons that the old record counts for
_NEW_FEATURES_FREEDOM = 0.03  # of the usual, or their first lessons would unsettle what was learned


def from_versions_1_and_2(model: ForecastModel, engines: dict[str, Engine], old: Arrays, version: int) -> None:
    _position(model.position, old["position"])
    model.anchor[...] = old["anchor"]
    _signals(model, old)
    _scores(model.scores, old["scores"])
    learners = {
        name: migration.dense(old, name, ("w", "z")) if version == 1 else under(name, old) for name in ("large", "wide")
    }
    units = old["signals"]["unit"][old["heads"]["target"]]
    errors = _errors(model.scores, units)
    _large(model, engines["large"], old, learners["large"], units, errors)
    _wide(model, engines["wide"], old, learners["wide"])
    _blends(model.heads, old, errors)


def _copy_shared(new: np.ndarray, old: np.ndarray, but: str = "") -> None:
    for name in {*(new.dtype.names or ())} & {*(old.dtype.names or ())} - {*but.split()}:
        new[name] = old[name]


def _position(new: np.ndarray, old: np.ndarray) -> None:
    _copy_shared(new, old)
    new["shortest"], new["earliest"] = old["step"], old["time"] - ((old["rows"] - 1) * old["step"]).astype(np.int64)


def _signals(model: ForecastModel, old: Arrays) -> None:
    signals, targets = model.signals, model.targets
    _copy_shared(signals, old["signals"])
    seen, own = signals["rows"] > 0, signals[: len(targets)]
    signals["readings"]["least"][seen], signals["readings"]["most"][seen] = signals["low"][seen], signals["high"][seen]
    for name in ("time", "earliest", "latest", "step", "steps", "shortest"):
        targets["position"][name] = model.position[name]
    targets["origin"], levels = model.position["time"], targets["levels"]
    # The moving averages stand in for the levels and the trends of about their spans.
    levels["usual"], levels["scatter"] = own["means"][:, [3, 5]], np.sqrt(own["squares"][:, [3, 5]])
    levels["trends"], levels["roughness"] = own["means"][:, [1, 3]], np.sqrt(own["squares"][:, :1])
    levels["fast"] = levels["slow"] = own["squares"][:, 1]
    _copy_shared(model.profiles, old["profiles"])
    anomalies = model.profiles["anomalies"]
    anomalies["rows"], anomalies["means"] = old["profiles"]["rows"], old["profiles"]["means"][..., [0, 0, 1, 2]]
    model.heads["gamma"], model.heads["seasons_changes"] = old["heads"]["gamma"], old["heads"]["ahead"]
    model.heads["weight"] = model.heads["row_weight"] = 1.0
    level_less_value = (own["level"] - own["value"])[model.heads["target"]]
    model.heads["average"] = model.heads["row_average"] = level_less_value + old["scores"]["average"]


def _scores(new: np.ndarray, old: np.ndarray) -> None:
    """The baselines that were not scored then are left out until the scores are reset."""
    _copy_shared(new, old, but="cohorts")
    cohorts, sums = new["cohorts"], old["cohorts"]
    cohorts["rows"], cohorts["discounts"], cohorts["squares"] = sums[..., 0], sums[..., 1], np.nan
    cohorts["errors"][..., :_METHODS], cohorts["squares"][..., :_METHODS] = np.split(sums[..., 2:], 2, axis=-1)
    new["guesses"], new["share"] = np.repeat(old["prediction"][:, None], METHODS, axis=1), 1.0


def _errors(scores: np.ndarray, units: np.ndarray) -> np.ndarray:
    """[prediction, ours and no change's], as root mean squares."""
    sums = scores["cohorts"][:, FINISHED]
    errors = np.sqrt(np.maximum(sums["squares"][:, :2], 0) / np.maximum(sums["rows"], 1)[:, None])
    return np.where(errors > 0, errors, units[:, None])


def _large(
    model: ForecastModel, engine: Engine, old: Arrays, learner: Arrays, units: np.ndarray, errors: np.ndarray
) -> None:
    places = [*range(len(SPANS)), *(_CALENDAR if len(model.waves) else []), at.X_CONSTANT, at.X_INPUTS + 1]
    weights, inverses = engine.vector("w"), engine.array("inverse")
    for p, (head, unit) in enumerate(zip(old["heads"], units, strict=True)):
        if unit > 0:
            sizes = _feature_sizes(head, unit, old)
            factors = np.divide(unit, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
            weights[p, places, 0] = factors * value_of(learner, "w")[p, :, 0]
            # An inverse of LSTD(λ) is not quite symmetric. Its nearest covariance says how sure the weights are.
            values, vectors = np.linalg.eigh((learner["arrays/inverse"][p] + learner["arrays/inverse"][p].T) / 2)
            covariance = (vectors * abs(values)) @ vectors.T * np.outer(factors, factors) * (errors[p, 0] / unit) ** 2
            inverses[p] *= _NEW_FEATURES_FREEDOM
            inverses[p][np.ix_(places, places)] = covariance + np.diag((sizes == 0) * inverses[p, 0, 0])
    engine.start_each_from(weights)
    model.heads["large"]["error"], model.heads["large"]["lessons"] = errors[:, 0], _standing(old)


def _feature_sizes(head: Any, unit: float, old: Arrays) -> np.ndarray:
    """What each of today's features was divided by."""
    own, scales = np.sqrt(old["signals"]["squares"][head["target"]]), np.sqrt(head["squares"])
    profiles = old["profiles"][head["target"]]
    seasonal = [size for k, profile in enumerate(profiles) for size in (scales[k], *np.sqrt(profile["squares"]))]
    return np.array([*own, *seasonal, *[own[1]] * (1 + WAVES * bool(len(profiles))), scales[-1] * unit])


def _wide(model: ForecastModel, engine: Engine, old: Arrays, learner: Arrays) -> None:
    """It keeps its weights for the target's own deviations, the constant, and the inputs."""
    width, others = old["features"].shape[-1], model.inputs.features.shape[-1] - OWN
    places = [*range(len(SPANS)), width - others - 2, *range(width - others, width)]
    engine.start_each_from(value_of(learner, "w")[:, places])
    model.inputs.features[:, [NOW, BOUNDED_NOW]] = old["features"][:, [NOW, BOUNDED_NOW]][..., places]
    model.inputs.evidence[...] = old["evidence"]


def _standing(old: Arrays) -> np.ndarray:
    return np.minimum(old["signals"]["rows"][old["heads"]["target"]], _STANDING)


def _blends(heads: np.ndarray, old: Arrays, errors: np.ndarray) -> None:
    lessons, blend, record, was = _standing(old), heads["blend"], heads["record"], old["records"][:, 0]
    heads["lessons"], blend["weights"] = lessons, 0.0
    heads["mean_square_error"], heads["mean_square"] = errors.T**2
    np.add.at(blend["weights"].T, _EXPERTS, old["blends"]["weights"].T)
    # As if the experts had erred independently, each as much as the blend did, and these weights had come out best.
    blend["products"] = lessons[:, None, None] * np.eye(blend["weights"].shape[1])
    blend["agreements"] = lessons[:, None] * blend["weights"]
    share = np.divide(lessons, was["energy"], out=np.zeros(len(heads)), where=was["energy"] > 0)
    record["agreement"], record["energy"] = share * was["agreement"], share * was["energy"]
    record["variance"] = share**2 * was["variance"] / 9  # trust was whole at a t-statistic of 3, and may now need 9
    _copy_shared(heads["jump_record"], old["records"][:, 1])
