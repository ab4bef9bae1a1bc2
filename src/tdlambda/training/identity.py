"""Digests by which a folder knows the call whose run it holds."""

import sys
from collections.abc import Collection
from typing import Any

from tdlambda.core.contents import Walk, digest
from tdlambda.core.pieces import Piece
from tdlambda.networks import TorchModule
from tdlambda.tasks import GymTask
from tdlambda.tasks.gym_code import code_of
from tdlambda.training.course import Course
from tdlambda.training.experiment import OPTIONS


def of_start(course: Course) -> str:
    """The algorithm and its settings, or the learner that the call starts from."""
    if experiment := course.experiment:
        return _digest(
            (
                experiment.algorithm,
                *((name, value) for name in OPTIONS if (value := getattr(experiment, name)) is not None),
            )
        )
    return _digest((course.first._constructor_keywords, sorted(course.first._snapshot().items())))


def of_first_weights(course: Course) -> str:
    return digest(course.first.weights)


def of_evaluations(course: Course) -> list[Any] | None:
    if not course.evaluate_every:
        return None
    return [course.evaluate_every, course.evaluation_episodes, _digest(course.evaluation_task)]


def of_task(course: Course) -> str:
    return _digest(course.task)


def _digest(value: Any) -> str:
    return _Lasting(_Lasting(()).over(value).changed).over(value).digest


class _Lasting(Walk):
    """Leaves out what the same script makes anew each time, and what the run itself changes.

    That is a module's trainable weights, and an environment's attributes, which the checkpoint compares.
    """

    def __init__(self, changing: Collection[str] | None = None) -> None:
        super().__init__(changing)
        self._pretrained = False

    def parts(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, Piece) and value._stored_as:
            settings = {name: setting for name, setting in value.settings().items() if setting is not None}
            if isinstance(value, GymTask):
                settings["env"] = code_of(value.registration or value.env)
            self._pretrained |= isinstance(value, TorchModule) and bool(value.pretrained)
            return value._stored_as, *sorted(settings.items())
        if (
            (torch := sys.modules.get("torch"))
            and isinstance(value, torch.Tensor)
            and value.requires_grad
            and not self._pretrained
        ):
            return tuple(value.shape)
        return super().parts(value)
