"""What a forecaster is asked, and the columns of its answers."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tdlambda.core import checks
from tdlambda.forecast.horizons import Horizon, as_horizon, as_lead

DEFAULT_HORIZONS = (4, 16, 64)
_MOST_QUANTILES = 99


class Limit(NamedTuple):
    column: str
    level: float
    sign: int  # 1 for above, -1 for below

    def __str__(self) -> str:
        return f"{self.column}={self.level:.15g}"


class Question(NamedTuple):
    """One prediction. Its quantiles, if it has any, take the columns after its own."""

    kind: Literal["mean", "lead", "chance"]
    target: str
    horizon: Horizon
    limit: Limit | None = None

    @property
    def name(self) -> str:
        passing = f"{'>' if self.limit.sign > 0 else '<'}{self.limit.level:.15g}" if self.limit else ""
        return f"{self.target}{passing}{'@' if self.kind == 'mean' else '+'}{self.horizon.label}"


@dataclasses.dataclass(frozen=True)
class Asked:
    horizons: list[Horizon]
    leads: list[Horizon]
    quantiles: list[float]
    limits: list[Limit]

    def questions(self, targets: Sequence[str]) -> list[Question]:
        """By target. A column that has limits and is no target is asked only for its chances."""
        limits: dict[str, list[Limit]] = {target: [] for target in targets}
        for limit in self.limits:
            limits.setdefault(limit.column, []).append(limit)
        questions = []
        for place, (target, own) in enumerate(limits.items()):
            if place < len(targets):
                questions += [Question("mean", target, horizon) for horizon in self.horizons]
                questions += [Question("lead", target, lead) for lead in self.leads]
            questions += [Question("chance", target, lead, limit) for limit in own for lead in self.leads]
        return questions

    def columns(self, question: Question) -> list[str]:
        return [question.name, *(f"{question.name}:q{q:.15g}" for q in self.quantiles if not question.limit)]

    def keywords(self) -> dict[str, list[Any]]:
        """As `Forecaster` takes them."""
        return {
            "horizons": [horizon.label for horizon in self.horizons],
            "ahead": [lead.label for lead in self.leads],
            "quantiles": self.quantiles,
            "above": [f"{limit.column}={limit.level!r}" for limit in self.limits if limit.sign > 0],
            "below": [f"{limit.column}={limit.level!r}" for limit in self.limits if limit.sign < 0],
        }


def asked(
    horizons: Any = None, ahead: Any = None, quantiles: Any = None, above: Any = None, below: Any = None
) -> Asked:
    leads = list({lead.label: lead for lead in map(as_lead, listed(ahead))}.values())
    means = map(as_horizon, listed(DEFAULT_HORIZONS if horizons is None and not leads else horizons))
    result = Asked(
        list({horizon.label: horizon for horizon in means}.values()),
        leads,
        as_quantiles(quantiles),
        as_limits(above, 1) + as_limits(below, -1),
    )
    if result.limits and not leads:
        raise ValueError("a chance is that of passing a level within a lead; give one with --ahead (ahead= in Python)")
    if not (result.horizons or leads):
        raise ValueError("give at least one horizon or lead, or leave them out for the defaults")
    return result


def as_quantiles(given: Any) -> list[float]:
    quantiles = sorted({checks.number("a quantile", quantile, 0, 1) for quantile in listed(given)})
    if {0, 1} & set(quantiles):
        raise ValueError("a quantile must lie between 0 and 1, as 0.1 and 0.9 do")
    checks.count("the number of quantiles", len(quantiles), 0, _MOST_QUANTILES)
    return quantiles


def as_limits(given: Any, sign: int) -> list[Limit]:
    """From {"level": 80}, {"level": [80, 90]}, "level=80", or a list of such texts."""
    if isinstance(given, Mapping):
        pairs = [(str(column), level) for column, levels in given.items() for level in listed(levels)]
    else:
        pairs = [str(text).rpartition("=")[::2] for text in listed(given)]
    return list(dict.fromkeys(_limit(column.strip(), level, sign) for column, level in pairs))


def _limit(column: str, level: Any, sign: int) -> Limit:
    try:
        number = float(level)
    except (TypeError, ValueError):
        number = math.nan
    if not (column and math.isfinite(number)):
        given = f"{column}={level}".removeprefix("=")
        raise ValueError(f"cannot read the limit {given!r}. Give a column and a number, such as level=80 or ph=6.5")
    return Limit(column, number, sign)


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
