"""Train an algorithm on a task, carry on from a checkpoint, or evaluate one."""

import argparse
import ast
from pathlib import Path
from typing import Any

_ALGORITHM_FLAGS = {"alpha": float, "beta": float, "lam": float, "trace": str, "n": int, "optimizer": str}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", help="a built-in task (see `tdlambda list`) or a Gymnasium id")
    add(
        "--algorithm",
        metavar="NAME",
        help="by default true-online-sarsa, true-online-td, gtd or stream-ac, to suit the task",
    )
    for name, kind in _ALGORITHM_FLAGS.items():
        add(f"--{name}", type=kind, help=f"the algorithm's {name}")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="any other setting of the algorithm",
    )
    add("--steps", type=_whole, help="how long to train (default: 100000, unless --episodes is given)")
    add("--episodes", type=_whole)
    add("--runs", type=_whole, default=1, help="independent repeats, on all cores")
    add("--seed", type=int, default=0)
    add("--gamma", type=float, help="the discount (default: the task's)")
    add("--epsilon", type=float, help="a constant exploration rate (default: a schedule, or the task's)")
    add("--bounds", type=float, nargs="+", metavar="LOW HIGH", help="the range of each observation, for tile coding")
    add("--hidden", type=int, nargs="+", metavar="WIDTH", help="use a network with these hidden layers")
    add("--resume", type=Path, metavar="CHECKPOINT", help="carry on from a checkpoint, for --steps more")
    add("--evaluate", type=Path, metavar="CHECKPOINT", help="play --episodes (100) greedily, without learning")
    add("--out", type=Path, metavar="DIR", help="where to write episodes.csv, the plots and checkpoint.npz")


def run(args: argparse.Namespace) -> None:
    import tdlambda as td
    from tdlambda.algorithms import algorithm_named
    from tdlambda.training import defaults, outputs

    task = td.tasks.as_task(args.task)
    own = dict(args.set) | {name: value for name in _ALGORITHM_FLAGS if (value := getattr(args, name)) is not None}
    saved = args.resume or args.evaluate
    if saved and (own or args.algorithm or args.bounds or args.hidden or (args.gamma, args.epsilon) != (None, None)):
        raise ValueError("a checkpoint brings its own settings; give only --steps or --episodes with it")
    if args.resume and args.seed:
        raise ValueError("a checkpoint carries on with its own random numbers; leave --seed out")
    if args.evaluate:
        if args.resume or args.steps or args.runs != 1:
            raise ValueError("--evaluate plays whole episodes and learns nothing; give only --episodes with it")
        episodes = td.evaluate(saved, task, episodes=100 if args.episodes is None else args.episodes, seed=args.seed)
        print(outputs.write_evaluation(episodes, args.out))
        return

    outputs.prepare_folder(args.out, args.resume, task)
    algorithm = saved or algorithm_named(args.algorithm or defaults.algorithm_for(task), **own)
    steps = 100_000 if args.steps is None and args.episodes is None else args.steps
    try:
        result = td.train(
            algorithm, task, episodes=args.episodes, steps=steps, runs=args.runs, seed=args.seed, jobs=-1,
            progress=True, features=_features(args, task), gamma=args.gamma, epsilon=args.epsilon,
        )  # fmt: skip
    except (KeyboardInterrupt, td.DivergenceError) as stop:
        if args.out and (result := getattr(stop, "result", None)):  # type: ignore[assignment]
            print(outputs.write_training(result, args.out, args.resume, stop))
        raise
    print(outputs.write_training(result, args.out, args.resume))


def _features(args: argparse.Namespace, task: Any) -> Any:
    from tdlambda.networks import MLP

    if not args.bounds:
        return MLP(hidden=args.hidden) if args.hidden else None
    if args.hidden or len(args.bounds) != 2 * task.spaces.width:
        raise ValueError(
            f"--bounds takes a low and a high for each of the {task.spaces.width} dimensions, and no --hidden"
        )
    return task.spaces.tiles(list(zip(args.bounds[::2], args.bounds[1::2], strict=True)))


def _whole(text: str) -> int:
    """100000, 100_000 or 1e5."""
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.replace("-", "_"), ast.literal_eval(value)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return name.replace("-", "_"), value
