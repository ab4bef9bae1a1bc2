"""The HTML page of predictions against outcomes."""

import os
from typing import IO, Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter

from tdlambda.forecast.cells import shown_times
from tdlambda.forecast.forecaster import Forecaster, Forecasts
from tdlambda.forecast.horizons import Horizon, discount
from tdlambda.forecast.score_table import legend
from tdlambda.forecast.scoring import TAIL
from tdlambda.report import plots
from tdlambda.report.page import Section, write_page
from tdlambda.returns import lambda_returns
from tdlambda.tables.spill import Spill

_SPANS = ("the whole run", "the latest rows")
_MOST_PLOTS = 36
_POINTS, _CLOSE_ROWS, _CLOSE_HORIZONS = 2000, 200, 12


class Outcomes:
    """Keeps a run's rows in the temporary `file`, and works out their returns from the last row backwards."""

    def __init__(self, forecaster: Forecaster, file: IO[bytes]) -> None:
        self._forecaster, self._spill = forecaster, Spill(file)
        self._horizons = forecaster.asked.horizons
        self._shown = min(len(forecaster.names), _MOST_PLOTS)
        self._rows, self._elapsed, self._last = 0, 0.0, np.empty(0, np.int64)

    def add(self, batch: Forecasts) -> None:
        before = self._last if self._rows else batch.times[:1]
        elapsed = np.maximum(np.diff(batch.times, prepend=before), 0).astype(float)
        targets = np.arange(self._shown) // len(self._horizons)
        self._spill.append(batch.times, elapsed, batch.predictions[:, : self._shown], batch.cleaned[:, targets])
        self._rows, self._elapsed, self._last = (
            self._rows + len(elapsed),
            self._elapsed + elapsed.sum(),
            batch.times[-1:],
        )

    def write(self, path: str | os.PathLike[str], title: str, lead: str) -> None:
        names, clock = self._forecaster.names, self._forecaster.clock
        notes = [legend(self._forecaster.scores(), [])] + [f"The first {self._shown} predictions are drawn."] * (
            self._shown < len(names)
        )
        sections = [Section("Scores", notes, table=self._forecaster.scores())]
        for name, (whole, close) in zip(names, self._samples(), strict=False):
            figure, axes = plots.new_figure(2, size=(11, 2.7))
            for ax, (times, signal, outcome, prediction), span in zip(axes, (whole, close), _SPANS, strict=True):
                x = shown_times(times, clock)
                ax.plot(x, signal, color="0.78", linewidth=0.8, label="signal")
                ax.plot(x, outcome, color="black", linewidth=1.2, label="outcome")
                ax.plot(x, prediction, color="tab:orange", linewidth=1.2, label="prediction")
                ax.set_title(f"{plots.literal(name)}, {span}", loc="left")
                ax.set_xlabel({None: "row", "elapsed": "seconds", "utc": "UTC"}.get(clock, ""))
                if clock in ("local", "utc"):
                    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
                ax.spines[["top", "right"]].set_visible(False)
            figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
            sections.append(Section(name, pictures=[figure]))
        write_page(path, title, sections, lead)

    def _samples(self) -> list[list[list[np.ndarray]]]:
        """For each prediction and each span: the times, the signal, the outcome and the prediction."""
        horizons = [self._horizons[p % len(self._horizons)] for p in range(self._shown)]
        spans = [(self._rows, self._close_rows(horizon)) for horizon in horizons]
        pieces: list[list[list[Any]]] = [[[], []] for _ in horizons]
        later, after = None, 0  # the return of the last row of the next batch to visit; the rows visited
        left = np.ones(self._shown)  # the weight of the unknown future in that return
        for times, elapsed, predictions, signals in self._spill.backwards():
            gammas = np.column_stack(
                np.broadcast_arrays(elapsed, *(discount(h.rows, h.duration, elapsed) for h in horizons))[1:]
            )
            later = np.nan_to_num(signals[-1]) if later is None else later
            rewards, ends = (1 - gammas) * np.nan_to_num(signals), np.broadcast_to(later, gammas.shape)
            outcomes = np.vstack([lambda_returns(rewards, ends, gamma=gammas, lam=1.0), later])
            unknown = np.vstack([np.cumprod(gammas[::-1], axis=0)[::-1] * left, left])
            later, left = outcomes[0], unknown[0]
            outcomes = np.where((unknown[1:] < np.exp(-TAIL)) & ~np.isnan(signals), outcomes[1:], np.nan)
            age, after = after + np.arange(len(times))[::-1], after + len(times)
            for p, lengths in enumerate(spans):
                for piece, rows in zip(pieces[p], lengths, strict=True):
                    if (keep := (age < rows) & (age % -(-rows // _POINTS) == 0)).any():
                        piece.append((times[keep], signals[keep, p], outcomes[keep, p], predictions[keep, p]))
        return [[list(map(np.concatenate, zip(*s[::-1], strict=True))) for s in both] for both in pieces if self._rows]

    def _close_rows(self, horizon: Horizon) -> int:
        rows = horizon.rows or horizon.duration * self._rows / max(self._elapsed, 1)
        return int(min(self._rows, _CLOSE_ROWS + _CLOSE_HORIZONS * rows))
