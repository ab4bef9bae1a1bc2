"""Chronos-2's zero-shot forecasts, kept in a folder since each takes a tenth of a second."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

CONTEXT, STEPS, QUANTILES = 1024, 96, (0.1, 0.5, 0.9)


@functools.cache
def _pipeline() -> Any:
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", use_kernels=False)


def paths(y: np.ndarray, rows: np.ndarray, folder: Path) -> np.ndarray:
    """[row, step ahead, quantile], each from the values up to and including that row."""
    kept = folder / f"{hashlib.sha256(y.tobytes() + rows.tobytes()).hexdigest()[:16]}.npy"
    if not kept.exists():
        contexts = [y[max(0, row + 1 - CONTEXT) : row + 1].astype(np.float32) for row in rows]
        quantiles, _ = _pipeline().predict_quantiles(
            contexts, prediction_length=STEPS, quantile_levels=list(QUANTILES), batch_size=16
        )
        folder.mkdir(parents=True, exist_ok=True)
        np.save(kept, np.concatenate([path.float().numpy() for path in quantiles]))
    return np.load(kept).astype(float)
