"""Opening a checkpoint as the learner that wrote it."""

import os
from typing import Any

from tdlambda.core import checks
from tdlambda.core.pieces import describe, is_torch_module, rebuild
from tdlambda.engine.snapshot import stored_names
from tdlambda.learners.agent import Agent
from tdlambda.learners.horde import Horde
from tdlambda.learners.learner import Learner
from tdlambda.learners.predictor import Predictor
from tdlambda.memory.declarations import Trace, Weights
from tdlambda.memory.stored import Arrays, under
from tdlambda.networks import TorchModule, torch_stored
from tdlambda.storage import checkpoint
from tdlambda.storage.migration import learner_from_format_1

_KINDS = {kind.stored_as: kind for kind in (Predictor, Agent, Horde)}
_OF_A_MODULE = ("piece", "module", "shape", "standardise", "pretrained")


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
                + f" or --{name} FILE.py:NAME" * (name in ("algorithm", "features"))
            ) from None
    try:
        if "features" in own_code and "module" in (stored := header["settings"]["features"]):
            arguments["features"] = _as_it_was(arguments["features"], stored, under("features/module", arrays))
        learner = _KINDS[checks.choice("kind of learner", header["kind"], _KINDS)](**arguments)
        if header["version"] == 1:
            names = (stored_names(learner._engine, kind) for kind in (Weights, Trace))
            arrays = learner_from_format_1(arrays, header["settings"]["algorithm"], *names)
        learner._restore(_completed(arrays, learner))
    except (KeyError, ValueError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    return learner


def _as_it_was(given: Any, stored: dict[str, Any], saved: Arrays) -> TorchModule:
    """The user's module with the stored settings, frozen parameters and buffers."""
    settings = {name: value for name, value in stored.items() if name not in ("piece", "module")}
    features = TorchModule(given if is_torch_module(given) else getattr(given, "module", given), **settings)
    if saved:
        return features.replace(module=torch_stored.restored(features.module, features.input_shape, saved))
    # An older file has only a digest of the whole module, which cannot tell which part differs.
    if torch_stored.has_fixed_state(features.module) and describe(features.module) != stored["module"]:
        raise ValueError(
            "it is from before checkpoints held a module's frozen parameters and buffers, and this module differs "
            "from the one that it was made with; pass that one, with all the weights that it had, and save again"
        )
    return features


def _completed(arrays: Arrays, learner: Learner) -> Arrays:
    """A module's own arrays are in place already, and older files do not have the largest reward."""
    own = learner._snapshot()
    later = {name: array for name, array in own.items() if name == "numbers/reward_peak"}
    module = {name: array for name, array in own.items() if name.startswith("features/module/")}
    if module and (count := arrays["vectors/w/entries"].size) != learner.weights.size:
        raise ValueError(f"its module has {count:,} trainable weights, and this one has {learner.weights.size:,}")
    return {**later, **arrays, **module}


def _without_code(settings: Any) -> Any:
    """Code may have been edited or renamed since. A network's open settings were filled in when it was first used."""
    if isinstance(settings, list):
        return list(map(_without_code, settings))
    if not isinstance(settings, dict):
        return settings
    if "code" in settings.get("module", settings) and not settings.keys() - {"code", "fingerprint", *_OF_A_MODULE}:
        return "code"
    return {name: _without_code(value) for name, value in settings.items() if name not in ("code", "fingerprint")}
