"""Any PyTorch module as a value function."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from tdlambda.core import checks
from tdlambda.core.pieces import added_later
from tdlambda.memory.stored import inside
from tdlambda.networks import torch_starts, torch_stored
from tdlambda.networks.base import Inputs, Network
from tdlambda.networks.torch_bridge import Bridge, bridge_to
from tdlambda.networks.torch_copies import trainable, weights_of, working_copy


class TorchModule(Network, stored_as="TorchModule"):
    """`module` maps a batch of one observation of `shape` to one value, or to one value an action.

    A copy is trained, on the CPU and in eval mode, and `module` is left as it is. The copy is float64, or float32
    if `forward` needs that. Left out, `shape` comes from the task or a first Linear layer, and `standardise` is on
    for the streaming methods only. The first run starts from the module's own weights. Each further run draws the
    trainable ones afresh, unless `pretrained`.
    """

    module: Any = field(kw_only=False)
    shape: tuple[int, ...] | None = None
    pretrained: bool | None = added_later()

    def __post_init__(self) -> None:
        try:
            import torch
        except ImportError:
            raise ImportError('PyTorch is not installed: pip install ".[torch]", or use td.MLP') from None
        if not isinstance(self.module, torch.nn.Module):
            raise TypeError(f"module must be a torch.nn.Module, got {self.module!r}")
        if not trainable(self.module):
            raise ValueError("the module has no trainable parameters")
        if self.shape is not None:
            self._normalise("shape", tuple(checks.count("shape", n) for n in np.atleast_1d(self.shape).tolist()))
        if self.pretrained not in (None, False, True):
            raise TypeError(f"pretrained must be True or False, got {self.pretrained!r}")

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> "TorchModule":
        return self if self.shape else self.replace(shape=shape)

    def suited(self, streaming: bool, bounded: bool) -> Network:
        """Each learner gets a module of its own, which nothing that is done to the user's can change."""
        return super().suited(streaming, bounded).replace(module=working_copy(self.module, self.input_shape))

    @property
    def input_shape(self) -> tuple[int, ...]:
        first = next(part for part in self.module.modules() if list(part.parameters(recurse=False)))
        if not self.shape and not hasattr(first, "in_features"):
            raise ValueError("give the shape of an observation, as in td.TorchModule(module, shape=(1, 8, 8))")
        return self.shape or (first.in_features,)

    @property
    def size(self) -> int:
        return math.prod(self.input_shape)

    @property
    def obs_width(self) -> int:
        return self.size

    def weight_shape(self, outputs: int) -> tuple[int, ...]:
        return (sum(parameter.numel() for parameter in trainable(self.module)),)

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        return weights_of(self.module)

    @property
    def has_hidden_units(self) -> bool:
        return sum(parameter.ndim > 1 for parameter in self.module.parameters()) > 1

    def weights_for_run(self, run: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
        if run == 0 or self.pretrained:
            return self.first_weights(outputs, rng)
        return torch_starts.drawn_afresh(self.module, rng)

    def silenced(self, weights: np.ndarray, outputs: int) -> np.ndarray:
        return torch_starts.silenced(working_copy(self.module, self.input_shape), self.input_shape, weights)

    def net(self, outputs: int) -> Bridge:
        return bridge_to(self.module, self.input_shape, outputs)

    def lasting(self, data: Inputs) -> dict[str, np.ndarray]:
        return super().lasting(data) | inside("module", torch_stored.lasting(self.module, self.input_shape))

    def raise_pending(self, data: Any) -> None:
        autograd = data.net.callback.autograd
        error, autograd.error = autograd.error, None
        if error:
            raise error
