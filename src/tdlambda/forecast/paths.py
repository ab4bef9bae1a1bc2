"""Which files a run may write: none of its logs, none twice, and none that another run is writing."""

import contextlib
import itertools
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import filelock

from tdlambda.forecast.writing import is_device, stored_names
from tdlambda.report.tables import as_text

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".gz", ".bz2", ".xz", ".zst", ".zip")
_PAGE_START = b"<!doctype html>"


def check_paths(sources: Sequence[str], out: Path | None, report: Path | None, state: Path | None) -> None:
    """Refuse outputs that would overwrite a log or each other."""
    flags = {"--out": out, "--report": report, "--state": state}
    given = {flag: path for flag, path in flags.items() if path and not is_device(path)}
    logs = [_file_id(sys.stdin if source == "-" else Path(source)) for source in sources]
    if out is None and (redirected := _file_id(sys.stdout)) and redirected in logs:
        raise ValueError("standard output goes to the log itself; send it elsewhere, or give --out")
    for flag, path in given.items():
        if path.is_dir():
            raise ValueError(f"{flag} {path} is a folder; give the name of a file")
        if path.exists() and _file_id(path) in logs:
            raise ValueError(f"{flag} {path} is the log itself; give another name")
        if flag == "--out" and path.suffix.lower() in _OTHER_FORMATS:
            raise ValueError(f"--out does not write {path.suffix}; give a name that ends in .csv or .parquet")
    for (flag, path), (other_flag, other) in itertools.combinations(given.items(), 2):
        if (_file_id(path) or path.resolve()) == (_file_id(other) or other.resolve()):
            raise ValueError(f"{flag} and {other_flag} both name {path}; give each its own file")


def check_not_piped_in(out: Path | None, report: Path | None, targets: Sequence[str]) -> None:
    """A pipe does not tell which file feeds it, so only a file that is plainly an earlier output may be written."""
    for path, is_output in ((out, lambda path: _holds_predictions(path, targets)), (report, _is_page)):
        if path and path.is_file() and path.stat().st_size and not is_output(path):
            raise ValueError(
                f"{path} is not an earlier output for these targets, and may be the log itself; "
                "give another name, or remove it"
            )


def _holds_predictions(path: Path, targets: Sequence[str]) -> bool:
    """No log passes: it has a column with a target's own name, or else columns of tags and values."""
    spellings = {*targets, *map(as_text, targets)}
    names = stored_names(path)[1:]
    return bool(names) and all(
        name not in spellings and any(name[: mark.start()] in spellings for mark in re.finditer("[@+<>]", name))
        for name in names
    )


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PAGE_START)) == _PAGE_START


def is_piped() -> bool:
    """Whether standard input is anything but a file that is all there."""
    return _file_id(sys.stdin) is None


def _file_id(file: Path | IO[str]) -> tuple[int, int] | None:
    """The same under all of a regular file's names. None for anything else."""
    try:
        status = os.stat(file if isinstance(file, Path) else file.fileno())
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextlib.contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """Keep other commands from writing `path`. The system lets go when the process ends, however that happens."""
    if path is None or is_device(path):
        yield
        return
    real = path.resolve()
    lock = filelock.FileLock(real.with_name(f".{real.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"another predict is writing {path}; wait for it, or name another file") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows refuses, and there filelock removes it
            os.unlink(lock.lock_file)
        lock.release()
