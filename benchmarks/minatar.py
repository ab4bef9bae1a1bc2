"""The scores and times of docs/minatar.md: each game with the defaults of `tdlambda train`, on one core."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import tdlambda as td
from tdlambda.report import plots

RECORDS = {"Asterix": 31.1, "Breakout": 17.5, "Freeway": 57.0, "Seaquest": 54.1, "SpaceInvaders": 185}


def last_tenth(result: td.Result) -> float:
    """The mean return of the episodes that ended in the last tenth of the steps."""
    ends = result.episodes.steps.cumsum()
    return result.episodes.total_reward[ends > 0.9 * result.curve.step.max()].mean()


def microseconds_a_step(game: str, agent: td.Agent, steps: int = 100_000) -> tuple[float, float]:
    """Of the game alone, and of all that training adds. A trained agent meets the busier screens, so it is timed."""
    env = td.GymTask(game).make()
    step, in_game, marks = env.unwrapped.step, [], []

    def timed_step(action: int) -> object:
        if len(in_game) in (0, steps):  # so that starting and ending the run are left out
            marks.append((time.process_time(), time.perf_counter()))
        began = time.perf_counter()
        outcome = step(action)
        in_game.append(time.perf_counter() - began)
        return outcome

    env.unwrapped.step = timed_step
    td.train(agent, env, steps=steps + 1)
    processor, wall = np.subtract(marks[1], marks[0])
    whole, share = 1e6 * processor / steps, sum(in_game[:steps]) / wall  # other programs add to neither
    return whole * share, whole * (1 - share)


def draw(folder: Path) -> None:
    """Every curve in the folder, beside the records."""
    figure, axes = plots.new_figure(1, len(RECORDS), (2.6, 2.8))
    for ax, (name, record) in zip(axes, RECORDS.items(), strict=True):
        for path in sorted(folder.glob(f"{name}-*.csv")):
            curve = pd.read_csv(path)
            ax.plot(curve.step / 1e6, curve.total_reward / curve.episodes, color="C0", linewidth=1)
        ax.axhline(record, color="grey", linestyle="--")
        ax.set(title=name, xlabel="million steps", ylim=(0, None))
    axes[0].set_ylabel("return while training")
    plots.save(figure, folder / "minatar.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.minatar", description=__doc__)
    parser.add_argument("games", nargs="*", metavar="GAME", help=", ".join(RECORDS))
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument(
        "--curves", type=Path, metavar="DIR", help="where to write each run's curve, and a picture of them"
    )
    args = parser.parse_args()
    print("| game | seed | score | record | minutes | game's µs | added µs |\n|---|--:|--:|--:|--:|--:|--:|")
    for name in args.games or RECORDS:
        for seed in args.seeds:
            game, began = f"MinAtar/{name}-v1", time.process_time()
            result = td.train(td.TrueOnlineSarsa(), game, steps=args.steps, seed=seed, interval=args.steps // 50)
            minutes = (time.process_time() - began) / 60
            if args.curves:
                args.curves.mkdir(parents=True, exist_ok=True)
                result.curve.to_csv(args.curves / f"{name}-{seed}.csv", index=False)
            print(
                f"| {name} | {seed} | {last_tenth(result):.1f} | {RECORDS[name]} | {minutes:.1f} |", end="", flush=True
            )
            own, added = microseconds_a_step(game, result.learner)
            print(f" {own:.0f} | {added:.0f} |", flush=True)
    if args.curves:
        draw(args.curves)


if __name__ == "__main__":
    main()
