"""Names such as "mine.py:ClippedTD", in commands and in sweep files."""

import runpy
import sys
from pathlib import Path
from typing import Any

import gymnasium

from tdlambda.core import checks


class OwnFiles:
    """Finds them from `folder`, and runs each file once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._names = folder, dict[str, dict[str, Any]]()

    def find(self, name: str) -> Any:
        """What "file.py:name" points at: an object, or an id that the file registers. None for any other name."""
        file, _, attribute = name.rpartition(":")
        if not file.endswith(".py"):
            return None
        if file not in self._names:
            self._names[file] = _run(self._folder / file)
        names = self._names[file]
        if attribute not in names and attribute in gymnasium.registry:
            return attribute
        return names[checks.choice(f"name in {file}", attribute, (key for key in names if not key.startswith("__")))]


def _run(file: Path) -> dict[str, Any]:
    """The file is not left among the imported modules, so its code is sent to workers whole."""
    if not file.is_file():
        raise ValueError(f"there is no file {file.absolute()}")
    if (folder := str(file.resolve().parent)) not in sys.path:  # so that it can import its neighbours, as a script can
        sys.path.append(folder)
    return runpy.run_path(str(file), run_name="sweep_file_code")
