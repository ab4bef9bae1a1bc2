"""Pictures of a run: its learning curve, and the values and policy that it learned."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap

from tdlambda.core import checks
from tdlambda.report import plots
from tdlambda.report.statistics import mean_and_interval
from tdlambda.tasks import Task

_MOST_POINTS = 300
_RESOLUTION = 120
_MOST_STATES = 5000


def learning_curve(result: Any, ax: Any, measure: str | None) -> Any:
    """Long curves are averaged in bins. It ends where the shortest run does, so every point has every run."""
    ax, by_episode = plots.axes_or_new(ax), len(result.episodes) > 1
    table, x = (result.episodes, "episode") if by_episode else (result.curve, "step")
    known = [name for name in plots.MEASURES if name in table]
    varying = (name for name in known if table[name].nunique() > 1)
    measure = checks.choice("measure", measure or next(varying, known[0]), known)
    wide = table.pivot(index=x, columns="run", values=measure).dropna()
    width = max(1, -(-len(wide) // _MOST_POINTS))
    bins = np.arange(len(wide)) // width
    binned, places = wide.groupby(bins).mean(), wide.index.to_series().groupby(bins).mean() + by_episode
    plots.band(ax, places, *mean_and_interval(binned.to_numpy(float)), label=result.learner.algorithm.label())
    notes = [f"mean of {wide.shape[1]} runs, 95% band"] * (wide.shape[1] > 1) + [f"in bins of {width}"] * (width > 1)
    unit = "" if measure == "rms_error" else " an episode" if by_episode else " an interval"
    ax.set(xlabel=x + (f" ({'; '.join(notes)})" if notes else ""), ylabel=plots.MEASURES[measure] + unit)
    ax.set_title(plots.literal(f"{result.learner.algorithm.label()} on {result.task.name}"))
    return ax


def can_draw(task: Task) -> bool:
    return (
        task.spaces.width <= 2
        and len(task.spaces.states or ()) <= _MOST_STATES
        and np.isfinite(task.spaces.bounds).all()
    )


def values_figure(learner: Any, task: Task, figure: Any = None) -> Any:
    if not can_draw(task):
        raise ValueError(f"values can be drawn only over one or two bounded dimensions, unlike those of {task.name}")
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    spaces = task.spaces
    figure.set_size_inches(6 + 6 * spaces.controlled, 4.4)
    panels = figure.subplots(1, 1 + spaces.controlled, squeeze=False)[0]
    if spaces.states:
        axes, observations = [np.array(spaces.states)], np.array(spaces.states)[:, None]
    else:
        axes = [np.linspace(low, high, _RESOLUTION) for low, high in spaces.bounds]
        observations = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, spaces.width)
    layers = {"learned value": _values(learner, observations)}
    if spaces.controlled:
        layers["greedy action"] = _policy(learner, observations)
    for ax, (title, layer) in zip(panels, layers.items(), strict=True):
        moves = (task.moves or spaces.actions) if title == "greedy action" else None
        if task.grid:
            shape, marks = task.grid
            _map(ax, layer.reshape(shape), moves, ("column", "row"))
            for mark, cell in marks.items():
                ax.text(*cell, mark, ha="center", va="center", bbox={"facecolor": "white"})
        elif len(axes) == 2:
            placing = {"extent": np.ravel(spaces.bounds), "origin": "lower", "aspect": "auto"}
            _map(ax, layer.reshape(_RESOLUTION, -1), moves, task.axes or ("obs[0]", "obs[1]"), **placing)
        else:
            _line(ax, axes[0], layer, moves, "state" if spaces.states else "obs[0]")
        ax.set_title(title)
    if task.knows_true_values:
        panels[0].plot(axes[0], task.truth(learner.gamma)[:, 0], "k--", linewidth=1, label="true")
        panels[0].legend()
    return figure


def _values(learner: Any, observations: np.ndarray) -> np.ndarray:
    return (
        learner.values_many(observations).max(axis=1) if hasattr(learner, "act") else learner.predict_many(observations)
    )


def _policy(agent: Any, observations: np.ndarray) -> np.ndarray:
    """NaN where the actions' values are all equal, as they are where the agent has never been."""
    if not agent.algorithm.family.values_each_action:
        spare = agent.copy()  # acting draws random numbers
        return np.array([np.ravel(spare.act(obs, greedy=True))[0] - agent._first_action for obs in observations], float)
    q = agent.values_many(observations)
    return np.where(np.ptp(q, axis=1) > 0, q.argmax(axis=1), np.nan)


def _map(ax: Any, layer: np.ndarray, moves: Any, names: Any, **placing: Any) -> None:
    palette = (
        {"cmap": ListedColormap(colormaps["tab10"](np.arange(len(moves)) % 10)), "vmin": -0.5, "vmax": len(moves) - 0.5}
        if moves
        else {}
    )
    bar = ax.figure.colorbar(ax.imshow(layer, interpolation="nearest", **placing, **palette), ax=ax)
    if moves:
        bar.set_ticks(range(len(moves)), labels=moves)
    ax.set(xlabel=names[0] + " (white: no preference)" * bool(moves and np.isnan(layer).any()), ylabel=names[1])


def _line(ax: Any, x: np.ndarray, layer: np.ndarray, moves: Any, name: str) -> None:
    ax.plot(x, layer, "." if moves else ".-" if len(x) < 100 else "-", label="learned")
    ax.set_xlabel(name)
    if moves:
        ax.set_yticks(range(len(moves)), labels=moves)
