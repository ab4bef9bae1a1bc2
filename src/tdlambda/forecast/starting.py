"""The forecaster that a command starts from."""

from pathlib import Path
from typing import Any

from tdlambda.forecast.forecaster import DEFAULT_HORIZONS, Forecaster
from tdlambda.tables.columns import find_name


def starting_forecaster(state: Path | None, frozen: bool, targets: Any, horizons: Any, inputs: Any) -> Forecaster:
    """A new forecaster, or the saved one if the settings that were given agree with it."""
    asked = Forecaster(targets, horizons=horizons or DEFAULT_HORIZONS, inputs=inputs)
    if not (state and state.exists()):
        if frozen:
            raise ValueError("--frozen needs a model: give --state with a file that an earlier run wrote")
        return asked
    saved = Forecaster.load(state)
    for flag, given, kept in (
        ("--target", asked.targets, saved.targets),
        ("--inputs", asked.inputs, saved.inputs),
        ("--horizon", horizons and [h.label for h in asked.horizons], [h.label for h in saved.horizons]),
    ):
        if given is not None and not _same_names(given, kept or []):
            raise ValueError(
                f"{state} was learned with {flag} {' '.join(kept or [])}. Leave {flag} out, or name a new state file"
            )
    if frozen:
        saved.reset_scores()
    return saved


def _same_names(given: list[str], kept: list[str]) -> bool:
    try:
        return len({find_name(name, kept) for name in given}) == len(kept)
    except ValueError:
        return False
