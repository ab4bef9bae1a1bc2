"""Where a module comes from: the user's own files, or an installed package of some version."""

import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import os
import re
import site
import sys
import sysconfig
from pathlib import Path

# A release of ours is checked by itself, and the tools that it is built on do not define a task or a rule.
_UNVERSIONED = {"tdlambda", "numpy", "numba", "llvmlite"}
# These are too large to read for each sweep, and nobody edits them in place.
_KNOWN_BY_VERSION = {"gymnasium", "torch", "pandas", "scipy", "matplotlib"}
_STANDARD = tuple({os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "platstdlib")})
_SITES = tuple(os.path.join(folder, "") for folder in (*site.getsitepackages(), site.getusersitepackages()))


def is_own(module: str | None) -> bool:
    """Whether it is the user's. Code from a script, a notebook or `runpy` is, and so is an editable install."""
    package = (module or "__main__").partition(".")[0]
    if package == "tdlambda" or package in sys.builtin_module_names:
        return False
    if package == "__main__" or (place := _place(package)) is None:
        return package not in sys.stdlib_module_names
    return not place.startswith(_STANDARD + _SITES) and not _distributions(os.path.dirname(place), package)


def version_of(package: str) -> str | None:
    """Of an installed package, with a digest of its sources and of the versions of what it requires."""
    place = _place(package)
    if package in _UNVERSIONED or place is None or (place.startswith(_STANDARD) and not place.startswith(_SITES)):
        return None
    return _version_at(Path(place), package)


def _place(package: str) -> str | None:
    """The folder of a top-level package, or the file of a lone module. Nothing is imported."""
    if (module := sys.modules.get(package)) is not None:
        names = getattr(module, "__dict__", {})
        return next(iter(names.get("__path__") or ()), None) or names.get("__file__")
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    if spec is None:
        return None
    return next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)


@functools.cache
def _distributions(folder: str, package: str) -> list[importlib.metadata.Distribution]:
    """Those installed in `folder`, as by `pip install --target`, that have files in `package`."""
    listed = re.compile(rf"^{re.escape(package)}[/.]", re.MULTILINE)
    found = map(importlib.metadata.Distribution.at, sorted(Path(folder).glob("*.dist-info")))
    return [each for each in found if listed.search(each.read_text("RECORD") or "")]


@functools.cache
def _version_at(place: Path, package: str) -> str:
    distributions = _distributions(str(place.parent), package)
    version = " ".join(each.version for each in distributions)
    if version and package in _KNOWN_BY_VERSION:
        return version
    total = hashlib.sha256()
    for file in sorted(place.rglob("*.py")) if place.is_dir() else filter(Path.is_file, [place]):
        total.update(file.read_bytes())
    for requirement in (line for each in distributions for line in each.requires or () if "extra" not in line):
        if (name := re.split(r"[^\w.-]", requirement)[0].lower()) not in _UNVERSIONED:
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                total.update(importlib.metadata.version(name).encode())
    return f"{version} ({total.hexdigest()[:8]})".strip()
