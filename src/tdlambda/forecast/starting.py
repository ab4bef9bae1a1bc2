"""The forecaster that a command starts from."""

from pathlib import Path
from typing import Any

from tdlambda.forecast.forecaster import Forecaster
from tdlambda.forecast.horizons import as_horizon, as_lead
from tdlambda.forecast.questions import Limit, as_limits, as_quantiles
from tdlambda.tables.columns import find_name


def starting_forecaster(state: Path | None, frozen: bool, settings: dict[str, Any]) -> Forecaster:
    """A new forecaster, or the saved one if the settings that were given agree with it. They are `Forecaster`'s."""
    if not (state and state.exists()):
        if frozen:
            raise ValueError("--frozen needs a model: give --state with a file that an earlier run wrote")
        return Forecaster(**settings)
    saved = Forecaster.load(state)
    kept: dict[str, Any] = {"targets": saved.targets, "inputs": saved.inputs, **saved.asked.keywords()}
    for name, given in settings.items():
        flag = f"--{name.removesuffix('s') if name in ('targets', 'horizons') else name.replace('_', '-')}"
        if name == "keep_codes" and not saved.keep_codes:
            raise ValueError(f"{state} was learned without {flag}. Leave it out, or name a new state file")
        if name in kept and _meant(name, given, saved.columns) != _meant(name, kept[name], saved.columns):
            learned = f"with {flag} {' '.join(map(str, kept[name]))}" if kept[name] else f"without {flag}"
            raise ValueError(f"{state} was learned {learned}. Leave {flag} out, or name a new state file")
    if frozen:
        saved.reset_scores()
    return saved


def _meant(name: str, values: Any, columns: list[str]) -> set[Any]:
    """A setting's values, whatever their order and spelling."""
    match name:
        case "horizons" | "ahead":
            return {(as_lead if name == "ahead" else as_horizon)(value).label for value in values}
        case "quantiles":
            return set(as_quantiles(values))
        case "above" | "below":
            return {Limit(_column(limit.column, columns), limit.level, 1) for limit in as_limits(values, 1)}
    return {_column(value, columns) for value in values}


def _column(name: str, columns: list[str]) -> str:
    try:
        return columns[find_name(name, columns)]
    except ValueError:
        return name
