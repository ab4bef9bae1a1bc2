"""Train an algorithm on a task, carry on from a checkpoint, or evaluate one."""

import argparse
from pathlib import Path
from typing import Any

from tdlambda.cli.values import number_or_schedule, setting, whole

_ALGORITHM_FLAGS: dict[str, Any] = {
    "alpha": number_or_schedule,
    "beta": float,
    "lam": float,
    "trace": str,
    "n": int,
    "optimizer": str,
}
_SCHEDULE = "or a schedule: START:END over the whole run, START:END:50000 over steps, START:END:200ep over episodes"


def configure(parser: argparse.ArgumentParser) -> None:
    def add_settings(flag: str, of: str) -> None:
        add(flag, type=setting, action="append", default=[], metavar="NAME=VALUE", help=f"a setting of the {of}")

    add = parser.add_argument
    add(
        "task",
        help="a built-in task (see `tdlambda list`), a Gymnasium id, or FILE.py:NAME for your own task or environment",
    )
    add_settings("--task-option", "task, or an argument of gymnasium.make")
    add("--algorithm", metavar="NAME", help="or FILE.py:NAME; by default one that suits the task's spaces")
    for name, kind in _ALGORITHM_FLAGS.items():
        add(f"--{name}", type=kind, help=f"the algorithm's {name}" + f", {_SCHEDULE}" * (name == "alpha"))
    add_settings("--set", "algorithm that has no flag")
    add("--features", metavar="NAME", help="tiles, fourier, mlp and so on, or FILE.py:NAME (default: to suit the task)")
    add_settings("--feature-option", "features")
    add("--bounds", type=float, nargs="+", metavar="LOW HIGH", help="the range of each observation, for tile coding")
    add("--hidden", type=int, nargs="+", metavar="WIDTH", help="use a network with these hidden layers")
    add("--steps", type=whole, help="how long to train (default: 100000, unless --episodes is given)")
    add("--episodes", type=whole)
    add("--runs", type=whole, default=1, help="independent repeats, on all cores")
    add("--seed", type=int, default=0)
    add("--gamma", type=float, help="the discount (default: the task's)")
    add("--epsilon", type=number_or_schedule, help=f"the exploration rate, {_SCHEDULE}")
    add("--temperature", type=number_or_schedule, help="explore by a softmax of the values; a number or a schedule")
    add("--initial-value", type=float, metavar="VALUE", help="where every value starts")
    add("--evaluate-every", type=whole, metavar="STEPS", help="play greedily so often, and keep the best checkpoint")
    add("--evaluation-episodes", type=whole, default=10, metavar="N", help="how many episodes each time (default: 10)")
    add("--keep-learners", action="store_true", help="save every run's learner, and not only the first's")
    add("--resume", type=Path, metavar="CHECKPOINT", help="carry on from a checkpoint, for --steps more")
    add("--evaluate", type=Path, metavar="CHECKPOINT", help="play --episodes (100) greedily, without learning")
    add("--stochastic", action="store_true", help="draw the actions of --evaluate and --video as in training")
    add("--video", type=Path, metavar="FILE", help="record an episode of the trained agent, as .gif or .mp4")
    add("--out", type=Path, metavar="DIR", help="where to save as it goes; the same command then carries on")


def run(args: argparse.Namespace) -> None:
    import tdlambda as td
    from tdlambda.cli.train_pieces import Pieces
    from tdlambda.report.tables import write_csv
    from tdlambda.training import defaults, summary, video

    own = dict(args.set) | {name: value for name in _ALGORITHM_FLAGS if (value := getattr(args, name)) is not None}
    args.steps = defaults.USUAL_STEPS if (args.steps, args.episodes, args.evaluate) == (None,) * 3 else args.steps
    pieces = Pieces(args, own)
    if args.video:
        video.check_recordable(pieces.task, args.video)
    if args.evaluate:
        if args.resume or args.steps or args.runs != 1 or args.evaluate_every:
            raise ValueError("--evaluate plays whole episodes and learns nothing; give only --episodes with it")
        learner, count = pieces.saved(args.evaluate), 100 if args.episodes is None else args.episodes
        episodes = td.evaluate(learner, pieces.task, episodes=count, seed=args.seed, greedy=not args.stochastic)
        if args.out:
            write_csv(episodes, args.out / "evaluation.csv")
        print(summary.of_evaluation(episodes))
    else:
        if args.resume and args.seed:
            raise ValueError("a checkpoint carries on with its own random numbers; leave --seed out")
        start, task, settings = (pieces.saved(args.resume), pieces.task, {}) if args.resume else pieces.new()
        try:
            result = td.train(
                start, task, episodes=args.episodes, steps=args.steps, runs=args.runs, seed=args.seed, jobs=-1,
                out=args.out, evaluate_every=args.evaluate_every, evaluation_episodes=args.evaluation_episodes,
                keep_learners=args.keep_learners, progress=True, **settings,
            )  # fmt: skip
        except (KeyboardInterrupt, SystemExit, td.DivergenceError) as stop:
            if args.out and hasattr(stop, "result"):
                print(summary.of_training(stop.result, args.out))
            raise
        print(summary.of_training(result, args.out))
        learner = result.learner
    if args.video:
        video.record(learner, pieces.task, args.video, seed=args.seed, greedy=not args.stochastic)
        print(f"Wrote {args.video}")
