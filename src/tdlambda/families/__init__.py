"""The families of methods. Each says how a transition is valued and how an action is chosen; a rule does the rest."""

from tdlambda.families.action_values import Expected, OnPolicy
from tdlambda.families.actor import Actor
from tdlambda.families.base import Family
from tdlambda.families.prediction import Prediction

FAMILIES: dict[str, Family] = {
    "prediction": Prediction(),
    "sarsa": OnPolicy(),
    "expected": Expected(),
    "actor": Actor(),
}

__all__ = ["FAMILIES", "Family"]
