"""Bringing the cells of a signal to one unit, as when 995 W is followed by 1.02 kW."""

from collections import Counter

import numpy as np
import pandas as pd

from tdlambda.tables.numerals import SWITCH
from tdlambda.tables.tags import signal_names

_USUAL_OF = 24
_POWERS = {"": 0, "p": -12, "n": -9, "u": -6, "μ": -6, "µ": -6, "m": -3, "c": -2, "d": -1, "h": 2, "k": 3, "K": 3}
_PREFIXES = {prefix: 10.0**power for prefix, power in _POWERS.items()}
_PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


class Units:
    """A signal's unit is the commonest among its first cells. `known` is shared by the files of a log."""

    def __init__(self, known: dict[str, str]) -> None:
        self._known = known
        self._bare: set[str] = set()

    def convert(
        self, values: np.ndarray, names: list[str], written: dict[str, np.ndarray], tags: pd.Categorical | None
    ) -> np.ndarray:
        """Converts `values` in place, and returns a mask of those that make no sense beside the rest."""
        known = ~np.isnan(values)
        signals = names if tags is None else signal_names(tags.categories, names)
        for place, signal in enumerate(signals):
            tag, column = divmod(place, len(names))
            if names[column] in written or not self._is_settled(signal):
                rows = slice(None) if tags is None else tags.codes == tag
                units = written[names[column]][rows] if names[column] in written else np.array("")
                values[rows, column] = self._converted(signal, values[rows, column], units)
        return known & np.isnan(values)

    def _is_settled(self, signal: str) -> bool:
        return signal in self._known or signal in self._bare

    def _converted(self, signal: str, values: np.ndarray, units: np.ndarray) -> np.ndarray:
        units = np.where(np.isnan(values), "", units)
        telling = units[(units != "") | (np.abs(values) > 0)]  # a zero is often written without its unit
        if len(telling) and not self._is_settled(signal):
            if (~np.isnan(values) & ~np.isin(values, (0, 1))).any():  # then a word such as OPEN is no switch
                telling = np.where(telling == SWITCH, "", telling)
            if usual := Counter(telling[:_USUAL_OF]).most_common(1)[0][0]:
                self._known[signal] = str(usual)
            else:
                self._bare.add(signal)
        usual = self._known.get(signal, "")
        for unit in sorted(set(units) - {"", usual}):
            values = np.where(units == unit, values * _factor(signal, str(unit), usual), values)
        return values


def _factor(signal: str, unit: str, usual: str) -> float:
    if not usual or SWITCH in (unit, usual):  # among temperatures, OPEN is a broken wire
        return np.nan
    sizes, usual_sizes = _sizes(unit), _sizes(usual)
    if bases := sizes.keys() & usual_sizes.keys():
        base = max(bases, key=len)
        return sizes[base] / usual_sizes[base]
    if unit.lower() == usual.lower():
        return 1.0
    if usual.startswith(unit):  # a torn line
        return np.nan
    raise ValueError(f"{signal!r} has values in {usual} and in {unit}. Export it in one unit")


def _sizes(unit: str) -> dict[str, float]:
    """The size of `unit` in each base unit that it may be a multiple of."""
    bases = {unit.removeprefix(prefix): size for prefix, size in _PREFIXES.items() if unit.startswith(prefix)}
    # A milli-inch is not a minute, and the prefix of km² is squared too.
    return {base: size for base, size in bases.items() if base not in ("", "in") and base[1:2] not in ("2", "3")}
