"""The checkpoint file: NumPy's .npz, with one JSON entry and no pickle."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from tdlambda import __version__
from tdlambda.core.files import atomic_path
from tdlambda.core.pieces import describe

FORMAT = "tdlambda-checkpoint"
VERSION = 3


def write(path: str | os.PathLike[str], kind: str, arguments: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    settings = {name: describe(value) for name, value in arguments.items()}
    header = {"format": FORMAT, "version": VERSION, "package": __version__, "kind": kind, "settings": settings}
    entries: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, digest=_digest(entries), **entries)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays, in the format of the header's `version`."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                entries = {name: np.asarray(archive[name]) for name in archive}
            header = json.loads(entries["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it is some other archive")
            newer = header["version"] > VERSION
            if not newer and not np.array_equal(entries.pop("digest"), _digest(entries)):
                raise ValueError("its contents do not match their checksum")
        except Exception as error:  # zip, zlib, JSON and NumPy's header parser each have errors of their own
            raise ValueError(
                f"{path} is damaged or is not a checkpoint ({error}); restore it from a copy, or train again"
            ) from None
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this tdlambda reads up to {VERSION}; upgrade it"
        )
    del entries["header"]
    return header, entries


def _digest(entries: dict[str, np.ndarray]) -> np.ndarray:
    """Compiled code trusts the indices in a checkpoint, so any edit must be noticed."""
    digest = hashlib.sha256()
    for name, array in sorted(entries.items()):
        for part in [array[field] for field in array.dtype.names or ()] or [array]:  # not the padding
            digest.update(f"{name}{part.shape}{part.dtype.str}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).data)
    return np.frombuffer(digest.digest(), np.uint8)
