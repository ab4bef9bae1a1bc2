"""Handing a learner's rule, with its optimizers, to be translated for its features."""

import numbers
from typing import Any

from tdlambda.engine.settings import Settings
from tdlambda.memory.declarations import Declaration, Weights, named
from tdlambda.optimizers.sgd import SGD
from tdlambda.rules.translation import CompiledRule, RuleSource, translate


def runs_in_lanes(settings: Settings) -> bool:
    algorithm = settings.algorithm
    return algorithm.traits.lanes and algorithm.chosen_optimizer.lanes and translated(settings)[2].lowering.lanes


def translated(settings: Settings) -> tuple[dict[str, Declaration], dict[str, Any], CompiledRule]:
    """The state and the numeric settings of the rule and of its optimizers, and the rule compiled for these."""
    algorithm, features = settings.algorithm, settings.features
    declared, optimizers = dict(algorithm.declared), algorithm.optimizers()
    # α, β and λ come with the step, so that rules with no other setting share their compiled code.
    constants = {name: value for name, value in algorithm.constants().items() if name not in ("alpha", "beta", "lam")}
    for weights, optimizer in optimizers.items():
        if named(optimizer.state, Weights):
            raise ValueError(f"{type(optimizer).__name__} declares td.Weights; an optimizer keeps td.PerWeight instead")
        declared |= {f"{weights}.{name}": declaration for name, declaration in optimizer.state.items()}
        constants |= {f"{weights}.{name}": value for name, value in optimizer.constants().items()}
    constants = {name: value for name, value in constants.items() if isinstance(value, numbers.Real)}
    source = RuleSource(
        rule=algorithm.compilable_rule(),
        optimizers=tuple((weights, optimizer.compilable_rule()) for weights, optimizer in optimizers.items()),
        state=tuple((name, declaration.for_compiling) for name, declaration in declared.items()),
        settings=tuple(constants),
        choices=algorithm.family.choices,
        features="sparse" if features.sparse else "dense" if features.linear else "network",
        one_output=settings.outputs == 1,
    )
    rule = translate(source)
    if not (rule.credited or isinstance(algorithm.chosen_optimizer, SGD)):
        raise ValueError(f"{type(algorithm).__name__}'s rule never calls m.credit, and so would ignore its optimizer")
    if not features.linear and any(declared[name].lasts == "episode" for name in named(declared, Weights)):
        raise ValueError("a network's weights cannot last only an episode, since it could not learn from zeros")
    return declared, constants, rule
