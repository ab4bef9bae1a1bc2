"""A forecaster's lasting state as named arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tdlambda.engine.assembly import Engine
from tdlambda.engine.snapshot import restore, snapshot
from tdlambda.engine.state import LearnerState
from tdlambda.forecast.migration import from_versions_1_and_2
from tdlambda.forecast.model import ForecastModel
from tdlambda.memory.stored import Arrays, fill_from, inside, under

VERSION = 3


def model_snapshot(model: ForecastModel, engines: dict[str, Engine]) -> dict[str, np.ndarray]:
    learners = (inside(name, snapshot(engine)) for name, engine in engines.items())
    return dict(_views("model", model)) | {key: array for arrays in learners for key, array in arrays.items()}


def restore_model(model: ForecastModel, engines: dict[str, Engine], saved: Arrays, version: int) -> None:
    if version < VERSION:
        from_versions_1_and_2(model, engines, saved, version)
        return
    fill_from(saved, dict(_views("model", model)))
    for name, engine in engines.items():
        restore(engine, under(name, saved))


def _views(path: str, part: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Each field of each record by its path, so that the file holds plain arrays. Engines store the learners."""
    if isinstance(part, np.ndarray) and not part.dtype.names:
        yield path, part
    elif not isinstance(part, LearnerState):
        for name in part.dtype.names if isinstance(part, np.ndarray) else part._fields:
            yield from _views(f"{path}/{name}", part[name] if isinstance(part, np.ndarray) else getattr(part, name))
