"""Opening a checkpoint as the learner that wrote it."""

import os
from typing import Any

from tdlambda.core import checks
from tdlambda.core.pieces import describe, rebuild
from tdlambda.engine.snapshot import stored_names
from tdlambda.learners.agent import Agent
from tdlambda.learners.horde import Horde
from tdlambda.learners.predictor import Predictor
from tdlambda.memory.declarations import Trace, Weights
from tdlambda.networks import TorchModule
from tdlambda.storage import checkpoint
from tdlambda.storage.migration import learner_from_format_1

_KINDS = {kind.stored_as: kind for kind in (Predictor, Agent, Horde)}
_OF_A_MODULE = ("piece", "module", "shape", "standardise")


def load(path: str | os.PathLike[str], **own_code: Any) -> Any:
    """The `Predictor`, `Agent` or `Horde` saved at `path`, which carries on exactly as it would have.

    A checkpoint holds no code. Pass your own again, under the constructor's name for it: `algorithm=`,
    `features=`, `gamma=` or `interest=`.
    """
    header, arrays = checkpoint.read(path)
    if header["kind"] == "Forecaster":
        raise ValueError(
            f"{path} is the state of a forecast; open it with td.Forecaster.load, or tdlambda predict --state"
        )
    arguments = {checks.choice("setting", name, header["settings"]): value for name, value in own_code.items()}
    for name, value in arguments.items():
        if _without_code(describe(value)) != _without_code(header["settings"][name]):
            raise ValueError(f"{name} differs from the one that {path} was made with; pass the same settings")
    for name in header["settings"].keys() - arguments.keys():
        try:
            arguments[name] = rebuild(header["settings"][name])
        except LookupError as missing:
            raise ValueError(
                f"{path} was made with your own {missing}; pass it again, as td.load(path, {name}=...)"
            ) from None
    if "features" in own_code and "module" in (stored := header["settings"]["features"]):
        module = getattr(arguments["features"], "module", arguments["features"])
        arguments["features"] = TorchModule(module, shape=stored["shape"], standardise=stored["standardise"])
    learner = _KINDS[checks.choice("kind of learner", header["kind"], _KINDS)](**arguments)
    try:
        if header["version"] == 1:
            names = (stored_names(learner._engine, kind) for kind in (Weights, Trace))
            arrays = learner_from_format_1(arrays, header["settings"]["algorithm"], *names)
        learner._restore(arrays)
    except (KeyError, ValueError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    return learner


def _without_code(settings: Any) -> Any:
    """Code may have been edited or renamed since. A network's open settings were filled in when it was first used."""
    if not isinstance(settings, dict):
        return settings
    if "code" in settings.get("module", settings) and not settings.keys() - {"code", "fingerprint", *_OF_A_MODULE}:
        return "code"
    return {name: _without_code(value) for name, value in settings.items() if name not in ("code", "fingerprint")}
