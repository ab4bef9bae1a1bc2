"""The page's pictures, as PNG. Names stay in the headings, where a browser has fonts for every script."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from tdlambda.forecast.cells import shown_times
from tdlambda.forecast.questions import Limit
from tdlambda.forecast.reporting import words
from tdlambda.forecast.reporting.flaws import FLAWS, Flaw
from tdlambda.forecast.reporting.review import QuestionReview
from tdlambda.forecast.reporting.targets import Target
from tdlambda.forecast.reporting.views import Envelope, View
from tdlambda.report import plots
from tdlambda.report.page import png
from tdlambda.tables.times import SECOND, Clock

_SIGNAL, _OUTCOME, _FORECAST, _ERROR, _ALARM = "#a8a8a8", "#1a1a1a", "#e8710a", "#3b6ea5", "#c5221f"
_BAND, _BAND_EDGE, _QUANTILE, _PASSED = "#fadfc8", "#f3b98a", "#2e8b57", "#f6cfcd"
_FLAW_COLOURS = {Flaw.MISSING: "#555555", Flaw.CODE: _ERROR, Flaw.SPIKE: "#8e44ad", Flaw.SURPRISE: _ALARM}
_AXIS_NAMES = {None: "row", "elapsed": "seconds", "utc": "UTC", "unitless": "time"}
_SPANS = ("The whole run", "The latest rows")
_WIDTH, _MANY_DOTS = 11.0, 250
_GAP_COLUMNS, _GAP_STEPS = 5, 10  # a line is broken at a gap of more than both


def prediction_picture(
    review: QuestionReview, target: Target, clock: Clock | None, quantiles: Sequence[float]
) -> bytes:
    """For each view, a panel with the signal, above one with the error or the chance."""
    question, count = review.question, len(review.views)
    heights = (1.0, 1.0) if question.limit else (2.6, 1.0)
    figure, axes = plots.new_figure(2 * count, size=(_WIDTH, 1.65), height_ratios=heights * count)
    for view, span, upper_ax, lower_ax in zip(review.views, _SPANS, axes[::2], axes[1::2], strict=False):
        upper, lower = _stacked(upper_ax, lower_ax, view, clock, span)
        if question.limit:
            _draw_chance(upper, lower, question.limit, target)
        else:
            _draw_value(upper, lower, question.kind == "lead", target, quantiles)
    return _finished(figure)


def flaws_picture(view: View, target: Target, clock: Clock | None) -> bytes:
    """The signal, above a lane of marks for each flaw."""
    figure, (upper_ax, lower_ax) = plots.new_figure(2, size=(_WIDTH, 1.6), height_ratios=(1.7, 1.0))
    upper, lower = _stacked(upper_ax, lower_ax, view, clock, _SPANS[0])
    upper.curve("signal", "signal", _SIGNAL, dotted=bool(target.turn))
    upper.dots(view[Flaw.SURPRISE.name], label="surprising", color=_ALARM, marker="o", markersize=6, fillstyle="none")
    for lane, flaw in enumerate(FLAWS):
        x = lower.x(view[flaw.name].columns)
        lower.ax.plot(x, np.full(len(x), lane), "|", color=_FLAW_COLOURS[flaw], markersize=9, markeredgewidth=1.5)
    lower.ax.set_yticks(range(len(FLAWS)), [words.FLAW_NAMES[flaw] for flaw in FLAWS])
    lower.ax.set_ylim(len(FLAWS) - 0.4, -0.6)
    return _finished(figure)


class _Panel:
    def __init__(self, ax: Axes, view: View, clock: Clock | None) -> None:
        self.ax, self.view, self._clock = ax, view, clock
        ax.spines[["top", "right"]].set_visible(False)
        ax.ticklabel_format(axis="y", useOffset=False)

    def at(self, times: np.ndarray) -> Any:
        return shown_times(np.clip(times, -words.LAST_TIME, words.LAST_TIME), self._clock)

    def x(self, columns: np.ndarray) -> Any:
        return self.at(self.view.times(columns))

    def dots(self, envelope: Envelope, **style: Any) -> None:
        if len(envelope.columns):
            x, y = self.x(np.tile(envelope.columns, 2)), np.append(envelope.least, envelope.most)
            size = 2 if len(envelope.columns) > _MANY_DOTS else 5
            style = {"marker": ".", "markersize": size, **style}
            self.ax.plot(x, y, linestyle="none", **style)

    def curve(
        self, name: str, label: str, colour: str, dotted: bool = False, alpha: float = 1.0, width: float = 1.3
    ) -> None:
        """A line that runs through the least and the greatest value of each column."""
        envelope = self.view[name]
        if dotted:
            self.dots(envelope, label=label, color=colour, alpha=alpha)
        elif len(envelope.columns):
            columns, least, most = _broken(envelope)
            crowded = np.mean(envelope.least < envelope.most) > 0.5
            style: dict[str, Any] = {
                "color": colour,
                "linewidth": 0.6 if crowded else width,
                "alpha": alpha if crowded else 1.0,
            }
            falling = np.diff(least + most, append=np.nan) < 0
            y = np.where(falling, (most, least), (least, most)).T.ravel()
            self.ax.plot(self.x(columns.repeat(2)), y, label=label, **style)
            has_none = np.isnan(np.pad(least, 1, constant_values=np.nan))
            alone = has_none[:-2] & has_none[2:]
            self.dots(Envelope(columns[alone], least[alone], most[alone]), color=colour)

    def area(self, envelope: Envelope, **style: Any) -> None:
        if len(envelope.columns):
            columns, least, most = _broken(envelope)
            self.ax.fill_between(self.x(columns), least, most, **style)


def _broken(envelope: Envelope) -> Envelope:
    """With NaN in each gap, so that no line is drawn across it."""
    columns, steps = envelope.columns, np.diff(envelope.columns)
    usual = float(np.median(steps)) if len(steps) else 0.0
    gaps = 1 + np.flatnonzero(steps > max(_GAP_COLUMNS, _GAP_STEPS * usual))
    return Envelope(np.insert(columns, gaps, columns[gaps]), *(np.insert(y, gaps, np.nan) for y in envelope[1:]))


def _stacked(upper: Axes, lower: Axes, view: View, clock: Clock | None, title: str) -> tuple[_Panel, _Panel]:
    """Two panels with one axis of time."""
    panels = _Panel(upper, view, clock), _Panel(lower, view, clock)
    upper.sharex(lower)
    upper.tick_params(labelbottom=False)
    upper.set_title(title, loc="left", fontsize=11, fontweight="bold")
    upper.set_title(f"from {words.moment(view.earliest, clock)}", loc="right", fontsize=10)
    margin = view.width / 100 or (SECOND if clock else 1)
    lower.set_xlim(*panels[1].at(view.earliest + np.array([-margin, view.width + margin])))
    lower.set_xlabel(_AXIS_NAMES.get(clock, ""))
    if clock in ("local", "utc"):
        lower.xaxis.set_major_formatter(ConciseDateFormatter(lower.xaxis.get_major_locator(), show_offset=False))
    else:
        lower.ticklabel_format(axis="x", useOffset=False, scilimits=(-6, 12))
    return panels


def _draw_value(upper: _Panel, lower: _Panel, is_lead: bool, target: Target, quantiles: Sequence[float]) -> None:
    dotted = bool(target.turn)
    if is_lead:
        upper.curve("signal", "signal, which is the outcome", _OUTCOME, dotted)
        upper.curve("forecast", "forecast, at the moment that it is for", _FORECAST, dotted, alpha=0.75)
        now = upper.at(np.array([target.time]))[0]
        upper.ax.axvline(now, color="0.4", linewidth=0.8, linestyle=":", label="last row")
    else:
        upper.curve("signal", "signal", _SIGNAL, dotted, width=2.8)  # to show where a forecast of no change covers it
        upper.curve("outcome", "outcome: the average of what followed", _OUTCOME, dotted)
        upper.curve("forecast", "forecast of that average", _FORECAST, dotted, alpha=0.75)
    if len(quantiles) > 1:
        _draw_band(upper, target, words.band(quantiles))
    elif quantiles:
        upper.curve("high", words.band(quantiles), _QUANTILE, dotted, alpha=0.5)
    lower.ax.axhline(0, color="0.6", linewidth=0.6)
    lower.curve("error", "error: forecast − outcome", _ERROR)
    lower.ax.set_ylabel("error")


def _draw_band(panel: _Panel, target: Target, label: str) -> None:
    low, high, (bottom, top) = panel.view["low"], panel.view["high"], panel.ax.get_ylim()
    for shift in (0, -target.turn, target.turn) if target.turn else (0,):  # what leaves at one edge enters at the other
        band = Envelope(low.columns, low.least + shift, high.most + shift)
        panel.area(band, label=label, color=_BAND, linewidth=0, zorder=1)
        panel.area(band, facecolor="none", edgecolor=_BAND_EDGE, linewidth=0.5, zorder=3)  # over a noisy signal too
    if len(low.columns):
        room = 0 if target.turn else (top - bottom) / 3  # one wild band must not flatten the signal
        panel.ax.set_ylim(np.clip(low.least.min(), bottom - room, bottom), np.clip(high.most.max(), top, top + room))


def _draw_chance(upper: _Panel, lower: _Panel, limit: Limit, target: Target) -> None:
    upper.curve("signal", "signal", _OUTCOME, dotted=bool(target.turn), alpha=0.6)
    upper.ax.axhline(limit.level, color=_ALARM, linewidth=1, linestyle="--", label=f"level, {limit.level:.15g}")
    upper.dots(upper.view["beyond"], label=f"{words.side(limit)} it", color=_ALARM)
    outcome = lower.view["outcome"]
    passed = outcome._replace(least=np.zeros(len(outcome.columns)), most=np.where(outcome.most > 0, 1.0, np.nan))
    lower.area(passed, label="it was then passed within the lead", color=_PASSED, linewidth=1.5)
    lower.curve("forecast", "forecast chance", _ERROR)
    lower.ax.set(ylim=(-0.04, 1.04), ylabel="chance")
    lower.ax.yaxis.set_major_formatter(PercentFormatter(1))


def _finished(figure: Figure) -> bytes:
    """With one legend for all its panels."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    if entries:
        legend = figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=len(entries), frameon=False, fontsize=9.5
        )
        for line in legend.get_lines():
            line.set(linewidth=1.5, alpha=1, markersize=7)
    return png(figure)
