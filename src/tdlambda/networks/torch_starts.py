"""First weights for a PyTorch module: drawn afresh, or with its outputs at zero."""

import copy
import math
from typing import Any

import numpy as np

from tdlambda.networks.torch_copies import probed, seeded, trainable, weights_of, with_weights


def drawn_afresh(module: Any, rng: np.random.Generator) -> np.ndarray:
    """By each part's `reset_parameters`, the outermost last.

    A parameter that none of these sets, or that was evidently given other values, gets its own entries shuffled,
    which keeps the scale and the constants of a custom initialisation.
    """
    fresh = with_weights(module, np.full_like(weights_of(module), np.nan))
    with seeded(int(rng.integers(2**63))):
        fresh.apply(_reset)
    own, drawn = ([p.detach().double().numpy().ravel() for p in trainable(each)] for each in (module, fresh))
    return np.concatenate([b if _alike(a, b) else rng.permutation(a) for a, b in zip(own, drawn, strict=True)])


def _reset(part: Any) -> None:
    import torch

    # The attention layers keep theirs private.
    if reset := getattr(part, "reset_parameters", None) or getattr(part, "_reset_parameters", None):
        with torch.no_grad():
            reset()


def _alike(own: np.ndarray, drawn: np.ndarray) -> bool:
    """Whether both could come from one distribution: their sizes differ by no more than chance explains."""
    if len(own) > 1 and np.ptp(own) == 0:
        return False
    chance, own_size, drawn_size = math.exp(4 / math.sqrt(len(own) or 1)), np.linalg.norm(own), np.linalg.norm(drawn)
    return bool(own_size / chance <= drawn_size <= own_size * chance)


def silenced(module: Any, shape: tuple[int, ...], weights: np.ndarray) -> np.ndarray:
    """`weights` with zeros for the last layer that makes every output 0, and leaves the module able to learn."""
    import torch

    for name in reversed(_layers_as_run(module, shape)):
        trial = with_weights(module, np.array(weights, np.float64))
        for parameter in dict(trial.named_modules())[name].parameters(recurse=False):
            if parameter.requires_grad:
                parameter.data.zero_()
        with torch.enable_grad():
            outputs = probed(trial, shape)
            if outputs.any() or not outputs.requires_grad:
                continue
            unequal = torch.arange(1, outputs.numel() + 1, dtype=outputs.dtype).view_as(outputs)  # so none cancel
            gradients = torch.autograd.grad(outputs, trainable(trial), unequal, materialize_grads=True)
        if any(gradient.any() for gradient in gradients):
            return np.where(weights_of(trial) == 0, 0.0, weights)
    raise ValueError(
        "the module's outputs cannot be made to start at 0 by zeroing its last trainable layer; end it with one "
        "trainable layer, such as nn.Linear, with no activation or constant after that"
    )


def _layers_as_run(module: Any, shape: tuple[int, ...]) -> list[str]:
    """The names of the parts with parameters. They need not have been defined in the order that they are run."""
    import torch

    twin = copy.deepcopy(module)
    layers = {part: name for name, part in twin.named_modules() if list(part.parameters(recurse=False))}
    order = list(layers.values())
    for part in layers:
        if not isinstance(part, torch.jit.ScriptModule):  # which takes no hooks
            part.register_forward_pre_hook(lambda part, inputs: order.append(layers[part]))
    probed(twin, shape)
    return list(dict.fromkeys(reversed(order)))[::-1]
