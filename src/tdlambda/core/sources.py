"""Whether the package's source files are still those that this process imported, and their digest."""

import functools
import hashlib
import os

_ROOT = os.path.dirname(os.path.dirname(__file__))


def _stamps() -> list[tuple[str, int, int]]:
    found = []
    for folder, inner, names in os.walk(_ROOT):
        inner[:] = [name for name in inner if name != "__pycache__"]
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            status = os.stat(path)
            found.append((path, status.st_mtime_ns, status.st_size))
    return sorted(found)


_AT_IMPORT = _stamps()


def digest() -> str | None:
    """None once a file has changed: modules load on first use, so the process may then hold code of either age."""
    try:
        contents = _contents_digest()
        return contents if _stamps() == _AT_IMPORT else None
    except OSError:  # a file has gone, as in the middle of an upgrade
        return None


@functools.cache
def _contents_digest() -> str:
    total = hashlib.sha256()
    for path, _, _ in _AT_IMPORT:
        with open(path, "rb") as file:
            total.update(file.read())
    return total.hexdigest()[:16]
