"""An engine's lasting state as named arrays, which is what a checkpoint holds. Scratch is left out."""

import numpy as np

from tdlambda.engine.assembly import Engine
from tdlambda.memory.declarations import VECTORS, Array, Declaration, Scalars, named
from tdlambda.memory.stored import Arrays, fill_from, fitting, inside, under, value_of


def snapshot(engine: Engine) -> dict[str, np.ndarray]:
    """Some of the arrays are views."""
    rule, store = engine.state.rule, np.frombuffer(engine.rule.lowering.name.encode(), np.uint8)
    history = inside("history", rule.history.snapshot()) if rule.history else {}
    return _views(engine) | {"store": store} | rule.store.snapshot(stored_names(engine, *VECTORS)) | history


def restore(engine: Engine, saved: Arrays) -> None:
    """Into an engine that has taken no step."""
    fill_from(saved, _views(engine))
    rule, names = engine.state.rule, stored_names(engine, *VECTORS)
    if rule.history:
        engine.set_history(rule.history.restored(under("history", saved)))
    own = rule.store.snapshot(names)
    for name in names:
        fitting(saved, f"vectors/{name}/entries", own[f"vectors/{name}/entries"])
    same_vectors = under("vectors", saved).keys() == under("vectors", own).keys()
    if saved["store"].tobytes().decode() == engine.rule.lowering.name and same_vectors and own.keys() <= saved.keys():
        rule.store.restore(names, saved)
    else:  # the rule has been edited, or is now served by another store: the same values, to rounding
        for k, name in enumerate(names):
            rule.store.write(k, value_of(saved, name))


def stored_names(engine: Engine, *kinds: type[Declaration]) -> list[str]:
    return [_stored(name, engine.declared[name]) for name in named(engine.declared, *kinds)]


def _views(engine: Engine) -> dict[str, np.ndarray]:
    settings, state = engine.settings, engine.state
    clock = {"steps": state.clock["steps"], "episodes": state.clock["episodes"], "first": state.clock["first"]}
    numbers = {
        _stored(name, kind): engine.number(name) for name, kind in engine.numbers.items() if kind.lasts != "step"
    }
    lasting = (name for name in named(engine.declared, Array, Scalars) if engine.declared[name].lasts != "step")
    return (
        inside("clock", clock)
        | inside("numbers", numbers)
        | inside("arrays", {_stored(name, engine.declared[name]): np.asarray(engine.array(name)) for name in lasting})
        | inside("features", settings.features.lasting(state.features))
        | inside("policy", settings.algorithm.family.lasting(state.policy))
    )


def _stored(name: str, declaration: Declaration) -> str:
    owner, dot, own = name.rpartition(".")
    return owner + dot + (declaration.stored_as or own)
