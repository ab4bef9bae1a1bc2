"""Giving a worker process the user's modules and Gymnasium registrations, as they are in this process."""

import __future__

import ast
import contextlib
import importlib.abc
import importlib.machinery
import inspect
import pickle
import secrets
import sys
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import gymnasium

from tdlambda.core.contents import digest
from tdlambda.core.origins import is_own
from tdlambda.core.pickling import this_process
from tdlambda.tasks.gym_code import GymWalk, behind
from tdlambda.tasks.gym_task import GymTask
from tdlambda.training.experiment import Experiment

_SCRIPTS = ("__main__", "__mp_main__")  # cloudpickle sends what they define


class _Source(NamedTuple):
    text: bytes
    file: str | None
    folders: list[str] | None  # of a package


def shipment_for(experiments: list[Experiment]) -> bytes:
    """The modules' sources, the values that the code reads from them now, and the registry's entries."""
    parts = {id(part): part for experiment in experiments for part in vars(experiment).values()}
    walk = GymWalk(()).over(tuple(behind(part) if isinstance(part, GymTask) else part for part in parts.values()))
    sources = dict(_sources())  # after the walk, which imports what functions import only when they run
    # A script can set `module.NAME`, and a file can be edited after it was imported.
    codes = [(function, "__code__", function.__code__) for function in walk.code if inspect.isfunction(function)]
    values = []
    for binding in (*codes, *walk.bindings.values()):
        if _is_in(sources, binding[0]):
            with contextlib.suppress(Exception):  # the worker's import makes its own lock or connection
                values.append(cloudpickle.dumps(binding))
    in_script = {
        name.partition(":")[2]: entry for name, entry in walk.entry_points.items() if name.startswith("__main__:")
    }
    registered = cloudpickle.dumps((walk.entries, in_script))
    return pickle.dumps((secrets.token_hex(8), this_process(), sources, values, registered))


def _sources() -> Iterator[tuple[str, _Source]]:
    for name, module in list(sys.modules.items()):
        names = vars(module) if type(module) is types.ModuleType else {}
        file, folders = names.get("__file__"), names.get("__path__")
        is_python = file.endswith(".py") if file else folders is not None
        if is_python and name not in _SCRIPTS and names.get("__name__") == name and is_own(name):
            with contextlib.suppress(OSError):
                text = Path(file).read_bytes() if file else b""
                yield name, _Source(text, file, None if folders is None else list(folders))


def _is_in(sources: dict[str, _Source], owner: Any) -> bool:
    """Whether a worker finds this module, class or function by importing."""
    if inspect.ismodule(owner):
        return owner.__name__ in sources
    found: Any = sys.modules.get(owner.__module__)
    for name in owner.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is owner and owner.__module__ in sources


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the latest shipment's modules, ahead of any of the same name on the worker's disk."""

    def __init__(self) -> None:
        self.shipment: str | None = None
        self.sources: dict[str, _Source] = {}
        self.failures: list[str] = []
        self.lock = threading.Lock()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = importlib.machinery.ModuleSpec(name, self, origin=source.file)
        spec.has_location = source.file is not None
        if source.folders is not None:  # compiled extensions are not sent, but the worker may have them
            local = importlib.machinery.PathFinder.find_spec(name, path)
            spec.submodule_search_locations = [*source.folders, *((local and local.submodule_search_locations) or ())]
        return spec

    def exec_module(self, module: types.ModuleType) -> None:
        """A statement may need a file or a package that the worker lacks. What runs need of its result is sent."""
        source = self.sources[module.__name__]
        file = source.file or module.__name__
        flags = compile(source.text, file, "exec", dont_inherit=True).co_flags & __future__.annotations.compiler_flag
        for statement in ast.parse(source.text, file).body:
            try:
                exec(compile(ast.Module([statement], []), file, "exec", flags, dont_inherit=True), vars(module))
            except (OSError, ImportError, NameError) as error:
                self.failures.append(f"{file}, line {statement.lineno}: {error}")


_importer = _Importer()


def receive(shipment: bytes) -> None:
    """On a worker, which may outlive a sweep and so hold the modules of an earlier one."""
    name, sender, sources, values, registered = pickle.loads(shipment)
    with _importer.lock:
        if sender == this_process() or name == _importer.shipment:
            return
        for module in (*_importer.sources, *sources):
            sys.modules.pop(module, None)
        _importer.shipment, _importer.sources, _importer.failures = None, sources, []
        if _importer not in sys.meta_path:
            sys.meta_path.insert(0, _importer)
        try:
            for binding in values:
                _set(*pickle.loads(binding))
            entries, in_script = pickle.loads(registered)
        except (ImportError, AttributeError) as error:
            causes = "; ".join([*_importer.failures, str(error)])
            raise ValueError(f"a worker cannot load your code ({causes}); install there what it needs") from error
        gymnasium.registry.update(entries)
        vars(sys.modules["__main__"]).update(in_script)
        _importer.shipment = name


def _set(owner: Any, name: str, value: Any) -> None:
    """An equal value is left alone, as other objects may know it by its identity."""
    present = {name: owner.__code__} if inspect.isfunction(owner) else vars(owner)
    if name not in present or (present[name] is not value and digest(present[name]) != digest(value)):
        setattr(owner, name, value)
