"""Opening format 1, which stored release 0.1.0's internal arrays by their paths. Its layout is all written out here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tdlambda.memory.stored import Arrays, inside

# Places in `memory.scalars`. The first four were the rule's own.
_NUMBERS = {
    "rule.follow_on": 0, "rule.discount": 0, "rule.y": 0, "rule.later_base": 0, "rule.later_reach": 1,
    "old_value": 4, "old_rho": 5, "gamma": 6, "lam": 7, "alpha": 8, "beta": 9, "average_reward": 10,
    "largest_reward": 11, "largest_norm": 12, "reward_unit": 13,
}  # fmt: skip
# The lazy store's ledger had a page for each of three traces, and then the weights' scales.
_SCALE, _TOP, _PEAK, _OWED, _INNER, _GRAM, _PAGE, _WEIGHT_SCALES = 0, 1, 2, 3, 5, 6, 9, 27
_LAMS = 5  # a row of the policy's table
_POSITION = ("seed", "run", "step", "episode", "length", "tally_steps", "tally_episodes", "total", "tally", "started")


def learner_from_format_1(
    old: Arrays, algorithm: dict[str, Any], weights: Sequence[str], traces: Sequence[str]
) -> dict[str, np.ndarray]:
    """Format 1 only numbered the vectors; `weights` and `traces` give their names in that order."""
    clock, scalars = old["clock"], _lanes_last(np.atleast_2d(old["memory.scalars"]))
    numbers = {name: scalars[:, place] for name, place in _NUMBERS.items()}
    numbers |= {name: clock[name][:, None] for name in ("reward_sum", "reward_mean", "reward_squares")}
    numbers["reward_alpha"] = np.full((1, 1), float(algorithm.get("reward_alpha") or 0))
    new = inside("clock", {name: clock[name] for name in ("steps", "episodes", "first")}) | inside("numbers", numbers)
    new["arrays/scalars"] = np.atleast_2d(old["memory.scalars"])[:, :4]
    new |= _lazy(old, weights, traces) if "memory.store.cells" in old else dense(old, "memory", [*weights, *traces])
    if "memory.workspace.slots" in old:
        new |= _swift(old)
    if "memory.history.rows" in old:
        new |= inside("history", _history(old))
    if "features.moments" in old:
        new |= inside("features", dict(zip(("count", "mean", "squares"), old["features.moments"].T, strict=True)))
    if "policy.table" in old:
        new |= {"policy/random": old["policy.rng.state"], "policy/lams": old["policy.table"][_LAMS]}
    return new | (inside("run", _run(old)) if "journey.position" in old else {})


def dense(old: Arrays, path: str, names: Sequence[str]) -> dict[str, np.ndarray]:
    """A dense store, with LSTD's matrix if it has one. A forecaster's learners were stored so too."""
    rows, scales = _lanes_last(old[f"{path}.store.rows"]), _lanes_last(old[f"{path}.store.scales"])
    new = {"store": np.frombuffer(b"scaled", np.uint8)}
    for k, name in enumerate(names[: scales.shape[-2]]):
        new |= {f"vectors/{name}/entries": rows[..., k, :, :], f"vectors/{name}/scale": scales[..., k, None, :]}
    if (inverse := old.get(f"{path}.workspace.inverse")) is not None:
        new["arrays/inverse"] = inverse.reshape(-1, *inverse.shape[-2:])
    return new


def _lazy(old: Arrays, weights: Sequence[str], traces: Sequence[str]) -> dict[str, np.ndarray]:
    cells, ledger = _lanes_last(old["memory.store.cells"]), _lanes_last(old["memory.store.ledger"])[..., None, :]
    lists = old["memory.store.live"].astype(np.int32)
    traces = [*traces, "scratch"][: lists.shape[-2]]  # QRC had a third, to which its weights may still owe
    new, names = {"store": np.frombuffer(b"lazy", np.uint8)}, [*weights, *traces]
    for k, name in enumerate(names):
        new[f"vectors/{name}/entries"] = cells[..., k :: len(names), :]
    for j, name in enumerate(weights):
        new[f"vectors/{name}/scale"] = ledger[..., _WEIGHT_SCALES + j, :, :]
    for k, name in enumerate(traces):
        places = {f"vectors/{name}/scale": _SCALE, f"lazy/{name}/top": _TOP, f"lazy/{name}/peak": _PEAK}
        places |= {f"vectors/{owner}/owes/{name}": _OWED + j for j, owner in enumerate(weights)}
        for second in weights[1:]:
            places |= {f"lazy/{name}/times/{second}": _INNER}
            places |= {f"lazy/{name}/times/{other}": _GRAM + j for j, other in enumerate(traces)}
        new |= {key: ledger[..., k * _PAGE + place, :, :] for key, place in places.items()}
        live = lists[..., k, 1:-1]
        new[f"lazy/{name}/live"] = np.where(np.arange(live.shape[-1]) < lists[..., k, :1], live, -1)
    return new


def _swift(old: Arrays) -> dict[str, np.ndarray]:
    """Live features had slots, which were emptied only when the next episode began. The others lay dormant."""
    slots, dormant = old["memory.workspace.slots"], old["memory.workspace.dormant"]
    places = old["memory.workspace.places"][..., :-1].astype(np.int64)
    step_size, h, h_old, z, z_bar, meta = (np.take_along_axis(slots[..., row, :], places - 1, -1) for row in range(6))
    fading = {"z": z, "z_bar": z_bar, "meta": meta, "h_change": h - h_old}
    vectors = {name: np.where((places > 0) & ~old["clock"]["first"], trace, 0.0) for name, trace in fading.items()}
    vectors |= {"step_size": np.where(places, step_size, dormant[..., 0]), "h": np.where(places, h, dormant[..., 1])}
    new = {f"vectors/{name}/entries": vector[..., None] for name, vector in vectors.items()}
    return new | {f"vectors/{name}/scale": np.ones(1) for name in vectors}


def _history(old: Arrays) -> dict[str, np.ndarray]:
    (oldest, split, end), steps = old["memory.history.cursor"][0].tolist(), old["memory.history.steps"]
    places = np.arange(oldest, end) % len(steps)
    fields = {name: steps[name][places] for name in steps.dtype.names or ()}
    return fields | {"rows": old["memory.history.rows"][places], "split": np.array(split - oldest)}


def _run(old: Arrays) -> dict[str, np.ndarray]:
    position = old["journey.position"]
    new = {name: position[name] for name in _POSITION}
    new |= {"obs": old["journey.obs"][position["slot"][0]], "action": old["journey.actions"][position["slot"][0]]}
    new |= {name: old[key] for name in ("task", "gym_actions", "gym_random") if (key := f"journey.{name}") in old}
    return new | {"random": old["journey.rng.state"]}


def _lanes_last(array: np.ndarray) -> np.ndarray:
    return array["lanes"] if array.dtype.names else array[..., None]
