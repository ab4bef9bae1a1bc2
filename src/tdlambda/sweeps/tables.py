"""A sweep's runs as tables, which its pictures and its report are made from."""

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlambda.core import checks
from tdlambda.report.statistics import mean_and_interval
from tdlambda.sweeps.ledger import DIVERGED, FAILED, MISSING, Ledger
from tdlambda.sweeps.plan import Setting

if TYPE_CHECKING:
    import pandas as pd

    from tdlambda.sweeps.folder import Folder

_ESTIMATE = ("mean", "ci_low", "ci_high")


class SweepTables:
    """Each is made when first asked for. A setting's number is its row in `summary`.

    A diverged run scores the worst that there is, an infinity, and so does its setting. A setting with a run
    that failed has no mean. Neither can be the best.
    """

    def __init__(self, settings: list[Setting], ledger: Ledger, folder: "Folder | None") -> None:
        self.settings, self.ledger, self.metric, self._folder = settings, ledger, ledger.metric, folder
        self.fresh: Ledger | None = None  # the runs of the best settings on fresh seeds
        self._rows = [ledger.row[setting.key] for setting in settings]

    @property
    def scores(self) -> np.ndarray:
        """An array [setting, run]."""
        return self.ledger.scores[self._rows]

    @property
    def missing(self) -> int:
        """How many runs other shards have yet to store."""
        return int((self.ledger.status == MISSING).sum())

    @property
    def failures(self) -> str:
        """A sentence about the runs that raised an error, if any did."""
        errors = [
            (ledger.settings[row].columns["algorithm"], ledger.runs[column], message)
            for ledger in filter(None, (self.ledger, self.fresh))
            for (row, column), message in sorted(ledger.errors.items())
            if ledger.status[row, column] == FAILED
        ]
        return "{:,} of the runs failed; the first was {}, run {}: {}".format(len(errors), *errors[0]) if errors else ""

    @functools.cached_property
    def parameters(self) -> "pd.DataFrame":
        """A row a setting: the algorithm and its parameters."""
        import pandas as pd

        rows = [setting.columns for setting in self.settings]
        table = pd.DataFrame(rows).dropna(axis=1, how="all")
        whole = (name for name in table if all(type(row.get(name)) in (int, type(None)) for row in rows))
        return table.astype({name: "Int64" for name in whole if table[name].hasnans})

    @functools.cached_property
    def summary(self) -> "pd.DataFrame":
        """A row a setting: its parameters, runs, diverged, failed, mean, ci_low and ci_high."""
        return self.parameters.assign(**_statistics(self.ledger, self._rows))

    @functools.cached_property
    def runs(self) -> "pd.DataFrame":
        """A row a run: its setting and parameters, run, score, diverged, diverged_at (the step) and error."""
        return self.runs_of(range(len(self.settings)))

    def runs_of(self, settings: Sequence[int]) -> "pd.DataFrame":
        """The part of `runs` for some settings."""
        import pandas as pd

        ledger, rows = self.ledger, [self._rows[setting] for setting in settings]
        status, n = ledger.status[rows].ravel(), len(ledger.runs)
        errors = np.full(len(status), None)
        for at in np.flatnonzero(status == FAILED).tolist():
            errors[at] = ledger.errors[rows[at // n], at % n]
        return self._repeated(settings, n).assign(
            run=np.tile(np.arange(n), len(rows)),
            score=ledger.scores[rows].ravel(),
            diverged=status == DIVERGED,
            diverged_at=pd.arrays.IntegerArray(ledger.diverged_at[rows].ravel(), status != DIVERGED),
            error=pd.array(errors, "str"),
        )

    @functools.cached_property
    def problem_columns(self) -> list[str]:
        """The columns that vary and change what a score means, so that settings compete only where these agree."""
        rows = [setting.columns for setting in self.settings]
        names = dict.fromkeys(name for row in rows for name in row if name.partition(".")[0] == "task")
        names |= {"gamma": None} if self.metric.name == "rms_error" else {}
        return [name for name in names if len({row.get(name) for row in rows}) > 1]

    @functools.cached_property
    def methods(self) -> dict[tuple[Any, ...], list[int]]:
        """The settings of each algorithm on each problem."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for index, setting in enumerate(self.settings):
            groups.setdefault(tuple(map(setting.columns.get, ("algorithm", *self.problem_columns))), []).append(index)
        return groups

    @functools.cached_property
    def winners(self) -> list[int | None]:
        """The best setting of each of `methods`; None if each of its settings has a run that diverged or failed."""
        loss = self.ledger.scores.mean(axis=1)[self._rows] * np.sign(self.metric.worst)
        usable = ([index for index in group if np.isfinite(loss[index])] for group in self.methods.values())
        return [min(group, key=loss.__getitem__, default=None) for group in usable]

    @functools.cached_property
    def best(self) -> "pd.DataFrame":
        """A row a method: its best setting, with the statistics of the fresh runs.

        `selection_mean` is the mean by which it was chosen. With `rerun_best=False` there is no other.
        """
        table = self._repeated(self._chosen, 1)
        if self.fresh:
            table = table.assign(
                **_statistics(self.fresh, [self.fresh.row[self.settings[i].key] for i in self._chosen])
            )
        return table.assign(selection_mean=self.scores[self._chosen].mean(axis=1))

    @functools.cached_property
    def differences(self) -> "pd.DataFrame":
        """A row for each pair of methods: the first one's score less the second's, run for run on the fresh seeds."""
        import pandas as pd

        if not self.fresh:
            raise ValueError("a fair comparison of the best settings needs their fresh runs; leave rerun_best on")
        won = [(method, index) for method, index in zip(self.methods, self.winners, strict=True) if index is not None]
        scores = {index: self.fresh.scores[self.fresh.row[self.settings[index].key]] for _, index in won}
        rows = [
            (first[0], second[0], *first[1:], *_paired(scores[i], scores[j]))
            for (first, i), (second, j) in itertools.combinations(won, 2)
            if first[1:] == second[1:]
        ]
        return pd.DataFrame(rows, columns=["first", "second", *self.problem_columns, *_ESTIMATE])

    def difference(self, first: int, second: int) -> tuple[float, ...]:
        """The mean, ci_low and ci_high of one setting's score less another's, run for run."""
        return _paired(*(self.ledger.scores[self._rows[index]] for index in self._numbers([first, second])))

    def sensitivity(self, parameter: str = "alpha", by: str | Sequence[str] = ()) -> "pd.DataFrame":
        """The rows of `summary` that are best for each method, value of `parameter`, and value of the columns `by`."""
        names = [checks.choice("parameter", name, self.parameters) for name in (*np.atleast_1d(by).tolist(), parameter)]
        keys = list(dict.fromkeys(["algorithm", *self.problem_columns, *names]))
        table = self.summary.dropna(subset=parameter)
        ranked = table.sort_values("mean", ascending=self.metric.lower_is_better, kind="stable")
        return ranked.drop_duplicates(keys).sort_index()

    def run_curves(self, settings: Sequence[int] | None = None, fresh: bool = False) -> np.ndarray:
        """An array [setting, run, point] of the metric at `metric.positions`, for all settings or the given ones."""
        ledger = self.fresh if fresh else self.ledger
        wanted = [self.settings[index] for index in self._numbers(settings, fresh)]
        if ledger is None or any(setting.key not in ledger.row for setting in wanted):
            raise ValueError("only the best settings have fresh runs, and only with rerun_best")
        if self._folder:
            self._folder.fill(ledger := Ledger(wanted, ledger.runs, self.metric, keep_curves=True))
        assert ledger.curves is not None
        rows = [ledger.row[setting.key] for setting in wanted]
        curves = ledger.curves[rows]
        curves[ledger.status[rows] == DIVERGED] = self.metric.worst
        return curves

    def curves(self, settings: Sequence[int] | None = None, fresh: bool = False) -> "pd.DataFrame":
        """Learning curves: a row for each setting and episode (or step), with mean, ci_low and ci_high.

        `fresh` gives those of the best settings' fresh runs.
        """
        numbers, positions = self._numbers(settings, fresh), self.metric.positions
        values = self.run_curves(numbers, fresh).swapaxes(1, 2).reshape(-1, len(self.ledger.runs))
        estimates = dict(zip(_ESTIMATE, mean_and_interval(values), strict=True))
        axis = {self.metric.axis: np.tile(positions, len(numbers))}
        return self._repeated(numbers, len(positions)).assign(**axis, **estimates)

    @property
    def _chosen(self) -> list[int]:
        return [index for index in self.winners if index is not None]

    def _numbers(self, settings: Sequence[int] | None, fresh: bool = False) -> list[int]:
        if settings is None:
            return self._chosen if fresh else list(range(len(self.settings)))
        return [checks.count("a setting's number", index, 0, len(self.settings) - 1) for index in settings]

    def _repeated(self, settings: Sequence[int], times: int) -> "pd.DataFrame":
        return self.parameters.take(np.repeat(np.array(settings, int), times)).reset_index(names="setting")

    def __repr__(self) -> str:
        return (
            f"<SweepResult: {self.metric.name} of {len(self.settings):,} settings, {len(self.ledger.runs):,} runs each>"
        )


def _statistics(ledger: Ledger, rows: list[int]) -> dict[str, np.ndarray]:
    status = ledger.status[rows]
    counts = {"runs": status != MISSING, "diverged": status == DIVERGED, "failed": status == FAILED}
    estimates = dict(zip(_ESTIMATE, mean_and_interval(ledger.scores[rows]), strict=True))
    return {name: flags.sum(axis=1) for name, flags in counts.items()} | estimates


def _paired(first: np.ndarray, second: np.ndarray) -> tuple[float, ...]:
    with np.errstate(invalid="ignore"):
        return tuple(float(value[0]) for value in mean_and_interval((first - second)[None]))
