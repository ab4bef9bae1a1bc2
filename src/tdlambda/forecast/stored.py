"""A forecaster's lasting state as named arrays, and the migration of its first version."""

import numpy as np

from tdlambda.engine.assembly import Engine
from tdlambda.engine.snapshot import restore, snapshot
from tdlambda.forecast.loop import ForecastModel
from tdlambda.memory.stored import Arrays, fill_from, inside, under
from tdlambda.storage import migration

VERSION = 2


def model_snapshot(model: ForecastModel, engines: dict[str, Engine]) -> dict[str, np.ndarray]:
    learners = (inside(name, snapshot(engine)) for name, engine in engines.items())
    return _views(model) | {key: array for arrays in learners for key, array in arrays.items()}


def restore_model(model: ForecastModel, engines: dict[str, Engine], saved: Arrays, version: int) -> None:
    fill_from(saved, _views(model))
    for name, engine in engines.items():
        restore(engine, _from_version_1(saved, name, engine) if version == 1 else under(name, saved))


def _views(model: ForecastModel) -> dict[str, np.ndarray]:
    return {
        "position": model.position, "anchor": model.anchor, "signals": model.signals, "profiles": model.profiles,
        "heads": model.heads, "features": model.features, "evidence": model.evidence, "blends": model.blends,
        "records": model.records, "scores": model.scores,
    }  # fmt: skip


def _from_version_1(saved: Arrays, name: str, engine: Engine) -> dict[str, np.ndarray]:
    """Of a learner's numbers it kept only the one that outlasts a row."""
    old_value = {"numbers/old_value": saved[f"{name}.old_values"][:, None]}
    return snapshot(engine) | migration.dense(saved, name, ("w", "z")) | old_value
