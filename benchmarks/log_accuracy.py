"""The default forecaster's accuracy, against simple baselines and against Chronos-2.

Each log's first fifth is left out, and its last 96 rows. The comparison with Chronos-2 is at random rows of the rest.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import tdlambda as td
from benchmarks import chronos_rival
from benchmarks.synthetic_logs import synthetic_logs

HORIZONS, LEADS, BAND = (4, 16), (6, 24), (0.1, 0.9)
NAMES = [*(f"@{horizon}" for horizon in HORIZONS), *(f"+{lead}" for lead in LEADS)]
RATES = np.geomspace(1e-4, 1, 30)  # of the moving averages; the last is "no change"
STEPS = chronos_rival.STEPS


def path_weights() -> np.ndarray:
    """[step ahead, prediction]: what makes each outcome of the values to come."""
    means = [(1 - 1 / horizon) ** np.arange(STEPS) / horizon for horizon in HORIZONS]
    weights = np.column_stack([*means, *(np.arange(1, STEPS + 1) == lead for lead in LEADS)])
    weights[-1] += 1 - weights.sum(axis=0)
    return weights


def pinball(outcomes: np.ndarray, bands: np.ndarray) -> np.ndarray:
    errors = outcomes[..., None] - bands
    return np.maximum(np.multiply(BAND, errors), np.subtract(BAND, 1) * errors).mean(axis=(0, -1))


def brier_ratio(chances: np.ndarray, beyond_now: np.ndarray, passed: np.ndarray) -> float:
    """Over the better of the base rate and "as it is now", if that is ever wrong."""
    baseline = min(passed.var(), np.mean(beyond_now != passed))
    return np.mean((chances - passed) ** 2) / baseline if baseline else np.nan


def figures(log: pd.Series, samples: int, rivals_folder: Path | None) -> dict[tuple[str, str], float]:
    y, level = log.to_numpy(float), float(log.quantile(0.9))
    table = td.predict(log.to_frame("y"), horizons=HORIZONS, ahead=LEADS, quantiles=BAND, above={"y": level})
    rows = np.arange(len(y) // 5, len(y) - STEPS)
    table, futures = table.iloc[rows], y[rows[:, None] + np.arange(1, STEPS + 1)]
    outcomes, ours = futures @ path_weights(), table[[f"y{name}" for name in NAMES]].to_numpy()
    bands = np.stack([table.filter(like=f"y{name}:") for name in NAMES], axis=1)
    averages = np.array([pd.Series(y).ewm(alpha=rate).mean()[rows] for rate in RATES])
    best = ((averages[..., None] - outcomes) ** 2).mean(axis=1).min(axis=0)
    chances, peaks = table.filter(like=">").to_numpy().T, [futures[:, :lead].max(axis=1) for lead in LEADS]
    found = {
        "over the best average": ((ours - outcomes) ** 2).mean(axis=0) / best,
        "coverage": ((bands[..., 0] <= outcomes) & (outcomes <= bands[..., 1])).mean(axis=0),
        "Brier": [brier_ratio(p, y[rows] > level, peak > level) for p, peak in zip(chances, peaks, strict=True)],
    }  # fmt: skip
    if rivals_folder:
        some = np.sort(np.random.default_rng(0).choice(len(rows), min(samples, len(rows)), replace=False))
        paths, leads = chronos_rival.paths(y, rows[some], rivals_folder), outcomes[some, -len(LEADS) :]
        errors = [((each - outcomes[some]) ** 2).mean(axis=0) for each in (ours[some], paths[..., 1] @ path_weights())]
        losses = [pinball(leads, each) for each in (bands[some, -len(LEADS) :], paths[:, np.subtract(LEADS, 1), ::2])]
        found |= {"over Chronos-2": errors[0] / errors[1], "pinball over Chronos-2": losses[0] / losses[1]}
    return {
        (what, name): value
        for what, values in found.items()
        for name, value in zip(NAMES[-len(values) :], values, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="CSV files of times first, and the target last")
    parser.add_argument("--synthetic", type=int, metavar="SEED", help="made-up logs of many kinds")
    parser.add_argument("--rival", type=Path, metavar="FOLDER", help="run Chronos-2 too, and keep its forecasts here")
    parser.add_argument("--samples", type=int, default=600, help="the rows of each log at which it forecasts")
    args = parser.parse_args()
    logs = {path.stem: pd.read_csv(path, index_col=0, parse_dates=True).iloc[:, -1] for path in args.logs}
    logs |= {} if args.synthetic is None else synthetic_logs(args.synthetic)
    if not logs:
        parser.error("give some logs, or --synthetic")
    table = pd.DataFrame({name: figures(log, args.samples, args.rival) for name, log in logs.items()}).T
    summary = {"geometric mean": np.exp(np.log(table).mean()), "least": table.min(), "most": table.max()}
    print(pd.concat([table, pd.DataFrame(summary).T]).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
