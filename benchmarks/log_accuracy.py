"""The default forecaster's squared error, over that of the best moving average in hindsight and of "no change".

python benchmarks/log_accuracy.py LOG[:COLUMN] ...

The column is by default the last. The first fifth of each log is left out, and so are the last five horizons.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tdlambda as td
from tdlambda.tables.reading import Log

HORIZONS = (4, 16, 64)
RATES = np.geomspace(1e-4, 1, 201)  # the last is "no change"


def ratios(path: str, column: str) -> pd.DataFrame:
    with Log(path) as log:
        place = log.index(column) if column else -1
        target = log.columns[place]
        y = pd.Series(np.concatenate([chunk.values[:, place] for chunk in log])).ffill().bfill()
    predictions = td.predict(path, target, horizons=HORIZONS)
    averages = pd.concat([y.ewm(alpha=rate, adjust=False).mean() for rate in RATES], axis=1)
    rows = []
    for horizon in HORIZONS:
        outcome = y[::-1].ewm(alpha=1 / horizon, adjust=False).mean()[::-1].shift(-1)
        outcome = outcome.iloc[len(y) // 5 : -5 * horizon]
        ours = ((predictions[f"{target}@{horizon}"] - outcome) ** 2).mean()
        theirs = (averages.sub(outcome, axis=0) ** 2).mean()
        rows.append((Path(path).stem, target, horizon, ours / theirs.min(), ours / theirs.iloc[-1]))
    return pd.DataFrame(rows, columns=["log", "column", "horizon", "over_best_average", "over_no_change"])


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    cases = [(given, "") if Path(given).exists() else given.rsplit(":", 1) for given in arguments]
    table = pd.concat(ratios(*case) for case in cases)
    print(table.to_string(index=False, float_format="{:.3f}".format))
    print(f"geometric mean over the best average: {np.exp(np.log(table['over_best_average']).mean()):.3f}")
    print(f"worst case over no change: {table['over_no_change'].max():.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
