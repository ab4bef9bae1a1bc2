"""Finding an id in Gymnasium's registry, which knows only the packages that have been imported."""

import importlib
import importlib.metadata
import re
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

_EXTRAS = ("minatar",)  # packages of environments, each of which is also an extra of ours


def registration(name: str) -> Any:
    """The entry for "Id-v1", "Id" (its latest version) or "module:Id-v1"; None if there is none."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    elif _entry(name) is None:
        _import_its_package(name)
    return _entry(name)


def package_of(name: str) -> str:
    """By custom an id starts with its package's name, as in MiniGrid-Empty-5x5-v0 and MinAtar/Asterix-v1."""
    return re.split(r"[/-]", name)[0].lower()


def _entry(name: str) -> Any:
    try:
        namespace, own, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    version = find_highest_version(namespace, own) if version is None else version
    return gymnasium.registry.get(name) or gymnasium.registry.get(get_env_id(namespace, own, version))


def _import_its_package(name: str) -> None:
    """Only one that is installed and is made for Gymnasium. Gymnasium itself no longer calls their entry points."""
    try:
        package = importlib.metadata.distribution(package_of(name) or "-")
    except importlib.metadata.PackageNotFoundError:
        if (extra := package_of(name)) in _EXTRAS:
            raise ImportError(f"{name} needs the extra `{extra}`; install it with: pip install {extra}") from None
        return
    plugins = package.entry_points.select(group="gymnasium.envs")
    for plugin in plugins:
        if callable(register := plugin.load()) and not _has_ids_of(package_of(name)):
            register()
    if not plugins and any(need.lower().startswith("gymnasium") for need in package.requires or ()):
        importlib.import_module(package_of(name))


def _has_ids_of(package: str) -> bool:
    return any(package_of(name) == package for name in gymnasium.registry)
