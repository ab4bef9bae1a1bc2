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
_MOST_ACTIONS = 100


def learning_curve(result: Any, ax: Any, measure: str | None) -> Any:
    """Long curves are averaged in bins. It ends where the shortest run does, so every point has every run."""
    ax, has_episodes = plots.axes_or_new(ax), len(result.episodes) > 1
    by_episode = has_episodes and not (result.by_steps and len(result.curve)) and measure != "rms_td_error"
    table, x = (result.episodes, "episode") if by_episode else (result.curve, "step")
    if has_episodes and not by_episode:
        table = _per_episode(table, result.episodes)
    known = [name for name in (*plots.MEASURES, "rms_td_error") if name in table]
    varying = (name for name in known if table[name].nunique() > 1 and name in plots.MEASURES)
    measure = checks.choice("measure", measure or next(varying, known[0]), known)
    wide = table.pivot(index=x, columns="run", values=measure).dropna()
    width = max(1, -(-len(wide) // _MOST_POINTS))
    bins = np.arange(len(wide)) // width
    binned, places = wide.groupby(bins).mean(), wide.index.to_series().groupby(bins).mean() + by_episode
    plots.band(ax, places, *mean_and_interval(binned.to_numpy(float)), label=result.learner.algorithm.label())
    notes = [f"mean of {wide.shape[1]} runs, 95% band"] * (wide.shape[1] > 1) + [f"in bins of {width}"] * (width > 1)
    unit = "" if measure.startswith("rms") else " per episode" if has_episodes else " per interval"
    ax.set(
        xlabel=x + (f" ({'; '.join(notes)})" if notes else ""),
        ylabel=plots.MEASURES.get(measure, "RMS TD error") + unit,
    )
    if not by_episode and measure in result.evaluations and len(result.evaluations):
        ax.plot(result.evaluations.groupby("step")[measure].mean(), "k.", label="evaluation")
        ax.legend(frameon=False)
    ax.set_title(plots.literal(f"{result.learner.algorithm.label()} on {result.task.name}"))
    return ax


def _per_episode(curve: Any, episodes: Any) -> Any:
    """The curve with the means of the episodes that end in each interval; where none does, of the one under way."""
    means = {name: np.full(len(curve), np.nan) for name in ("steps", "total_reward")}
    of_run = episodes.groupby("run").indices
    for run, rows in curve.groupby("run").indices.items():
        own, counts = episodes.iloc[of_run.get(run, [])], curve["episodes"].to_numpy()[rows]
        # A run that was carried on may have begun inside an interval, whose first episodes it does not have.
        edges = np.r_[0, counts.cumsum()]
        edges = (edges - max(0, edges[-1] - len(own))).clip(0)
        first, last = edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)
        for name, column in means.items():
            sums = np.r_[0, own[name].cumsum(), np.nan]
            column[rows] = (sums[last] - sums[first]) / (last - first)
    return curve.assign(**means)


def can_draw(task: Task) -> bool:
    return (
        task.spaces.width <= 2
        and len(task.spaces.states or ()) <= _MOST_STATES
        and len(task.spaces.actions or ()) <= _MOST_ACTIONS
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
        moves = (task.moves or _move_names(spaces)) if title == "greedy action" else None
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
    if task.knows_true_values and len(axes) == 1:
        truth = task.truth(learner.gamma)
        panels[0].plot(*truth[truth[:, 2].argsort()][:, [2, 0]].T, "k--", linewidth=1, label="true")
        panels[0].legend()
    return figure


def _move_names(spaces: Any) -> Any:
    if not (spaces.action_space and spaces.actions):
        return spaces.actions
    members = (np.ravel(spaces.action_space.member(k)) for k in range(len(spaces.actions)))
    return [", ".join(f"{value:.3g}" for value in member) for member in members]


def _values(learner: Any, observations: np.ndarray) -> np.ndarray:
    return (
        learner.values_many(observations).max(axis=1) if hasattr(learner, "act") else learner.predict_many(observations)
    )


def _policy(agent: Any, observations: np.ndarray) -> np.ndarray:
    """NaN where the actions' values are all equal, as they are where the agent has never been."""
    if not agent.algorithm.family.values_each_action:
        spare, actions = agent.copy(), agent._actions  # acting draws random numbers
        chosen = actions.coded("action", np.array([spare.act(obs, greedy=True) for obs in observations]))
        return chosen.reshape(len(observations), -1)[:, 0] - float(actions.numbers.start)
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
