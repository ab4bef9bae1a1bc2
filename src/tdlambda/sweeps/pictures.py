"""A sweep's plots. What diverged is marked or named, never left out in silence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from tdlambda.core import checks
from tdlambda.report.plots import MEASURES, axes_or_new, band, literal
from tdlambda.sweeps.tables import SweepTables

_SYMBOLS = {"alpha": "α", "lam": "λ", "beta": "β", "beta_ratio": "β/α", "epsilon": "ε", "gamma": "γ"}
_LEGEND_LINES = 16


def measure_name(result: SweepTables) -> str:
    metric = result.metric
    name = MEASURES.get(metric.name, metric.name.replace("_", " "))
    if metric.name in ("rms_error", "reward_per_step"):
        return name
    per_interval = metric.name == "episodes" or metric.endless
    return f"{name} per {metric.budget.interval:,} steps" if per_interval else f"{name} per episode"


def score_name(result: SweepTables) -> str:
    over = {"all": "over the whole run", "last-tenth": "over the last tenth", "last": "at the end"}
    return f"{measure_name(result)}, {over[result.metric.over]}"


def label_of(values: dict[str, Any]) -> str:
    """The name of a method, then its settings, for a legend."""
    cells = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in values.items()}
    parts = (
        str(cell) if name in ("algorithm", "task") else f"{_SYMBOLS.get(name, name)} = {cell}"
        for name, cell in cells.items()
        if cell is not None and str(cell) not in ("nan", "<NA>")
    )
    return ", ".join(parts)


def varied(result: SweepTables, settings: Sequence[int]) -> list[str]:
    """The parameters that differ among the settings of a method, α first and then λ."""
    table = result.parameters.iloc[list(settings)]
    counts = table.groupby(["algorithm", *result.problem_columns], dropna=False).nunique().max()
    names = [name for name in counts.index if counts[name] > 1 and not (name == "beta" and "beta_ratio" in table)]
    return sorted(names, key=lambda name: (name != "alpha", name != "lam"))


def sensitivity_plot(
    result: SweepTables, parameter: str | None, by: Any, ax: Axes | None, settings: Sequence[int] | None = None
) -> Axes:
    """`by` is a column, or a list of them; by default the next one that varies, if there is one method."""
    settings = range(len(result.settings)) if settings is None else settings
    names = varied(result, settings)
    if parameter is None and not names:
        raise ValueError("no parameter varies within a method; use plot_curves or plot_differences")
    parameter = checks.choice("parameter", parameter or names[0], result.parameters)
    methods = [name for name in ("algorithm", *result.problem_columns) if name != parameter]
    methods = [name for name in methods if result.parameters[name].iloc[list(settings)].nunique(dropna=False) > 1]
    others = [name for name in names if name != parameter]
    by = np.atleast_1d(by).tolist() if by is not None else [] if methods else others[:1]
    table = result.sensitivity(parameter, by)
    table = table[table.index.isin(settings)].sort_values(parameter, key=_order, kind="stable")
    numeric = _is_numeric(table[parameter])
    table = table.assign(_x=table[parameter].astype(float) if numeric else table[parameter].map(literal))
    keys = list(dict.fromkeys([*methods, *by])) or ["algorithm"]
    shaded = keys == by and len(by) == 1 and _is_numeric(table[by[0]])
    lines = list(table.groupby(keys, dropna=False, sort=shaded))

    ax, edge = axes_or_new(ax), 1.0 if result.metric.lower_is_better else 0.0
    for number, (values, line) in enumerate(lines):
        colour = colormaps["viridis"](0.9 * number / max(1, len(lines) - 1)) if shaded else f"C{number}"
        label = literal(label_of(dict(zip(keys, values, strict=True))))
        shown = number % -(-len(lines) // _LEGEND_LINES) == 0
        style = {"color": colour, "label": label if shown else None, "marker": "o", "markersize": 3}
        band(ax, line["_x"], *_finite(line), **style, linestyle=("-", "--", ":")[0 if shaded else number // 10 % 3])
        if len(line) == 1:  # a band needs two points
            ax.vlines(line["_x"], *_finite(line)[1:], color=colour)
        for marker, lost in (("x", line["diverged"] > 0), ("s", (line["diverged"] == 0) & (line["failed"] > 0))):
            height = np.full(lost.sum(), abs(edge - 0.02 - 0.1 * number / max(4, len(lines))))
            ax.plot(line["_x"][lost], height, marker, color=colour, markersize=5, transform=ax.get_xaxis_transform())
    for marker, count in (("x", "diverged"), ("s", "failed")):
        if table[count].any():
            ax.plot([], [], marker, color="grey", markersize=5, label=f"some runs {count}")
    if numeric and _looks_geometric(np.unique(table["_x"])):
        _log_scale(ax, decades=np.log10(table["_x"].max() / table["_x"].min()))
    hidden = [_SYMBOLS.get(name, name) for name in others if name not in by]
    note = f" (each point at its best {', '.join(hidden)})" if hidden else ""
    ax.set(xlabel=literal(_SYMBOLS.get(parameter, parameter) + note), ylabel=score_name(result))
    _frame(ax, table["mean"].to_numpy(), result.metric.lower_is_better)
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def curves_plot(result: SweepTables, settings: Sequence[int] | None, ax: Axes | None, fresh: bool = False) -> Axes:
    if settings is None:
        settings, fresh = [index for index in result.winners if index is not None], result.fresh is not None
    ax, axis = axes_or_new(ax), result.metric.axis
    names = ["algorithm", *result.problem_columns, *varied(result, range(len(result.settings)))]
    for index, curve in result.curves(settings, fresh).groupby("setting", sort=False):
        label = label_of({name: result.settings[index].columns.get(name) for name in names})
        lost = " (diverged)" if np.isinf(curve["mean"]).any() else " (failed)" if curve["mean"].hasnans else ""
        marker = "o" if len(curve) == 1 else ""
        band(ax, curve[axis] + (axis == "episode"), *_finite(curve), label=literal(label + lost), marker=marker)
    ax.set(xlabel=f"{axis}s", ylabel=measure_name(result))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if len(settings):
        ax.legend(frameon=False, fontsize="small")
    return ax


def differences_plot(result: SweepTables, ax: Axes | None) -> Axes:
    table = result.differences
    ax, rows, (mean, low, high) = axes_or_new(ax), np.arange(len(table)), _finite(table)
    labels = [
        literal(label_of({"algorithm": f"{row['first']} − {row['second']}", **row[result.problem_columns]}))
        + ("" if np.isfinite(row["mean"]) else " (diverged or failed)")
        for _, row in table.iterrows()
    ]
    ax.axvline(0, color="grey", linewidth=1)
    ax.hlines(rows, low, high)
    ax.plot(mean, rows, "o")
    ax.set_yticks(rows, labels)
    side = "left" if result.metric.lower_is_better else "right"
    ax.set(xlabel=f"difference in {measure_name(result)}\n({side} of 0: the first is better)")
    ax.set_ylim(max(1, len(table)) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _finite(table: Any) -> np.ndarray:
    values = table[["mean", "ci_low", "ci_high"]].to_numpy(float).T
    return np.where(np.isfinite(values), values, np.nan)


def _is_numeric(column: Any) -> bool:
    return bool(column.dtype.kind in "iuf")


def _order(column: Any) -> Any:
    """Numbers in their order, and names as they came."""
    return column if _is_numeric(column) else column.isna()


def _looks_geometric(x: np.ndarray) -> bool:
    return bool(len(x) > 2 and x[0] > 0 and x[-1] >= 8 * x[0] and np.median(x) < 0.3 * x[-1])


def _log_scale(ax: Axes, decades: float) -> None:
    """Matplotlib labels the minor ticks of a narrow range, as 3 × 10⁻², and they run into each other."""
    ax.set_xscale("log")
    multiples = (1, 2, 5) if decades < 1.5 else (1, 3) if decades < 2.5 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=multiples, numticks=7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def _frame(ax: Axes, means: np.ndarray, lower_is_better: bool) -> None:
    """Settings on the brink of diverging score in the millions, and would flatten every other line."""
    sign = 1 if lower_is_better else -1
    loss = sign * means[np.isfinite(means)]
    if len(loss) > 3:
        best, middle = loss.min(), np.quantile(loss, 0.5, method="lower")
        reach = max(4 * (middle - best), abs(best))
        if loss.max() > best + 3 * reach > best:
            ax.set_ylim(*sorted(sign * (best + reach * np.array([-0.05, 1]))))
