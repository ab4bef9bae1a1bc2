"""Compare the optimizers, each with its default step sizes, under the Stream methods: docs/optimizers.md's table."""

import argparse
import itertools
import math
import time

import numpy as np

import tdlambda as td
from tdlambda.networks.mlp import STARTS

OPTIMIZERS = ("obgd", "max-norm", "intentional", "adaptive")
METHODS = ("stream-q", "stream-ac")
HEADING = "| task | method | optimizer | start | median | each seed | µs a step |\n|---|---|---|---|--:|---|--:|"


def score_of_run(algorithm: td.Algorithm, task: str, start: str, steps: int, seed: int) -> float:
    """The mean total reward of the episodes that end in the last tenth of the steps.

    It is NaN if none does, and -inf if the run diverges.
    """
    try:
        episodes = td.train(algorithm, task, steps=steps, seed=seed, features=td.MLP(start=start)).episodes
    except td.DivergenceError:
        return -math.inf
    return float(episodes.total_reward[episodes.steps.cumsum() > 0.9 * steps].mean())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.optimizers", description=__doc__)
    parser.add_argument("tasks", nargs="+", metavar="TASK", help="built-in names or Gymnasium ids")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="SEED")
    parser.add_argument("--steps", type=int, default=100_000, help="of each run")
    parser.add_argument("--methods", nargs="+", default=METHODS, help="continuous actions need stream-ac")
    parser.add_argument("--optimizers", nargs="+", choices=td.OPTIMIZERS, default=OPTIMIZERS)
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=STARTS)
    args = parser.parse_args()

    print(HEADING)
    for task, method, optimizer, start in itertools.product(args.tasks, args.methods, args.optimizers, args.starts):
        algorithm = td.ALGORITHMS[method](optimizer=optimizer)
        td.train(algorithm, task, steps=2, features=td.MLP(start=start))  # so that compiling is not timed
        began = time.process_time()
        scores = [score_of_run(algorithm, task, start, args.steps, seed) for seed in args.seeds]
        pace = 1e6 * (time.process_time() - began) / (args.steps * len(scores))
        each = ", ".join("diverged" if score == -math.inf else f"{score:.0f}" for score in scores)
        print(
            f"| {task} | {method} | {optimizer} | {start} | {np.median(scores):.0f} | {each} | {pace:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
