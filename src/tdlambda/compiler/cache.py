"""Compiled loops on disk: one file each, named by all that decides its machine code."""

import contextlib
import functools
import hashlib
import pickle
import shutil
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from tdlambda.core import sources
from tdlambda.core.files import atomic_path

MOST_BYTES = 256 * 2**20
_SWITCHES = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


class Cache(NullCache):
    """Stands in for a dispatcher's own cache. A full disk or a damaged file costs only a compilation."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (path := self._path(signature, context.codegen())):
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        if stored[:32] != _checksum(path, stored[32:]):
            return None
        with contextlib.suppress(OSError):
            path.touch()  # the least recently used go first
        rtsys.initialize(context)  # all that machine code needs of Numba; loading the rest takes a fifth of a second
        return CompileResult._rebuild(context, *pickle.loads(stored[32:]))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals or not (path := self._path(signature, result.codegen)):
            return
        payload = serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            with atomic_path(path) as draft:
                draft.write_bytes(_checksum(path, payload) + payload)
            _prune(path.parent)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder, digest = _folder(), sources.digest()
        if not (folder and digest):
            return None
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        key = self._name, str(signature), codegen.magic_tuple(), versions, [getattr(config, s) for s in _SWITCHES]
        return folder / digest / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.loop"


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the name too, so that a file in another's place is not taken for it."""
    return hashlib.sha256(f"{path.parent.name}{path.name}".encode() + payload).digest()


@functools.cache
def _folder() -> Path | None:
    """In the first of Numba's places that can be written. Each installation has a folder of its own."""
    try:
        return Path(FunctionCache(_checksum).cache_path, "loops")
    except RuntimeError:
        return None


def _prune(current: Path) -> None:
    """Delete what other versions of the sources left, and the least recently used files past `MOST_BYTES`."""
    for other in set(current.parent.iterdir()) - {current}:
        shutil.rmtree(other, ignore_errors=True)
    files = [(path.stat(), path) for path in current.iterdir()]
    kept = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        kept += status.st_size
        if kept > MOST_BYTES:
            path.unlink()
