"""The task, the algorithm and the features that the flags of `train` name."""

import argparse
import inspect
import os
import sys
from pathlib import Path
from typing import Any

from tdlambda.algorithms import Algorithm, algorithm_named
from tdlambda.cli.values import Ends
from tdlambda.core.own_files import OwnFiles
from tdlambda.engine.settings import as_features
from tdlambda.learners.loading import load
from tdlambda.networks import MLP
from tdlambda.numerics.schedule import Schedule
from tdlambda.sweeps.grid import build
from tdlambda.sweeps.toml_file import features_named
from tdlambda.tasks import Task, as_task
from tdlambda.training import defaults

_SETTINGS = ("gamma", "epsilon", "temperature", "initial_value")


class Pieces:
    def __init__(self, args: argparse.Namespace, algorithm_settings: dict[str, Any]) -> None:
        self._args, self._files = args, OwnFiles(Path())
        self._own = {name: self._value(value) for name, value in algorithm_settings.items()}
        if ":" in args.task:  # MODULE:ID finds a module here, as it does under `python -m`
            sys.path.append(os.getcwd())
        self.task: Task = as_task(self._files.find(args.task) or args.task, **dict(args.task_option))

    def new(self) -> tuple[Algorithm, Task, dict[str, Any]]:
        """The algorithm, the task as it is to see it, and the other settings of `train`."""
        args, task, features = self._args, self.task, self._features()
        if args.algorithm:
            algorithm = self._algorithm(args.algorithm)
        else:
            linear = defaults.suits_linear_features(task) if features is None else as_features(features).linear
            algorithm, task = defaults.method_for(task, linear)
            algorithm = algorithm.replace(**self._own)
        settings = {name: self._value(getattr(args, name)) for name in _SETTINGS}
        return algorithm, task, settings | {"features": features}

    def saved(self, checkpoint: Path) -> Any:
        """The checkpoint's learner. It holds no code, so the user's own is named again."""
        args, own_code = self._args, {}
        if self._files.find(args.algorithm or ""):
            own_code["algorithm"] = self._algorithm(args.algorithm)
        if self._files.find(args.features or "") is not None:
            own_code["features"] = self._features()
        others = [args.bounds, args.hidden, *(getattr(args, name) for name in _SETTINGS)]
        others += [] if "algorithm" in own_code else [args.algorithm, self._own or None]
        others += [] if "features" in own_code else [args.features, args.feature_option or None]
        if any(given is not None for given in others):
            raise ValueError("a checkpoint brings its own settings; give only --steps or --episodes with it")
        return load(checkpoint, **own_code)

    def _algorithm(self, name: str) -> Algorithm:
        return algorithm_named(name, **self._own) if (own := self._files.find(name)) is None else build(own, self._own)

    def _features(self) -> Any:
        args, spaces, options = self._args, self.task.spaces, dict(self._args.feature_option)
        if sum(map(bool, (args.features, args.bounds, args.hidden))) > 1:
            raise ValueError("give only one of --features, --bounds and --hidden")
        if args.bounds:
            if len(args.bounds) != 2 * spaces.width:
                raise ValueError(f"--bounds takes a low and a high for each of the {spaces.width} dimensions")
            return spaces.tiles(list(zip(args.bounds[::2], args.bounds[1::2], strict=True))).replace(**options)
        if args.hidden:
            return MLP(hidden=args.hidden).replace(**options)
        if not args.features:
            return self.task.linear_features().replace(**options) if options else None
        if (own := self._files.find(args.features)) is None:
            return features_named(args.features, options, self.task)
        if inspect.isfunction(own) or inspect.isclass(own):
            return own(**options)
        return build(own, options) if options else own

    def _value(self, value: Any) -> Any:
        if isinstance(value, Ends):
            budget = {"steps": self._args.steps} if self._args.steps else {"episodes": self._args.episodes}
            return Schedule(value.start, value.end, **value.length or budget)
        if isinstance(value, str) and (own := self._files.find(value)) is not None:
            return own() if inspect.isclass(own) else own
        return value
