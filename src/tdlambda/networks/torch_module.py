"""Any PyTorch module as a value function. The compiled loops call back into autograd."""

import copy
import ctypes
import math
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.structs import struct
from tdlambda.core import checks
from tdlambda.networks.base import Network
from tdlambda.networks.point import SLOTS
from tdlambda.numerics.arrays import add_scaled
from tdlambda.numerics.arrays import copy as copy_into

_FORWARD, _BACKWARD = range(2)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


class TorchModule(Network, stored_as="TorchModule"):
    """`module` maps a batch of one observation of `shape` to one value, or to one value an action.

    A float64 copy on the CPU, in eval mode, is trained, and `module` is left as it is. Left out, `shape` comes
    from the task or a first Linear layer, and `standardise` is on for the streaming methods only.
    """

    module: Any = field(kw_only=False)
    shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        try:
            import torch
        except ImportError:
            raise ImportError('PyTorch is not installed: pip install ".[torch]", or use td.MLP') from None
        if not isinstance(self.module, torch.nn.Module):
            raise TypeError(f"module must be a torch.nn.Module, got {self.module!r}")
        if not _trainable(self.module):
            raise ValueError("the module has no trainable parameters")
        if self.shape is not None:
            self._normalise("shape", tuple(checks.count("shape", n) for n in np.atleast_1d(self.shape).tolist()))

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> "TorchModule":
        return self if self.shape else self.replace(shape=shape)

    @property
    def _shape(self) -> tuple[int, ...]:
        first = next(part for part in self.module.modules() if list(part.parameters(recurse=False)))
        if not self.shape and not hasattr(first, "in_features"):
            raise ValueError("give the shape of an observation, as in td.TorchModule(module, shape=(1, 8, 8))")
        return self.shape or (first.in_features,)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def obs_width(self) -> int:
        return self.size

    def weight_shape(self, outputs: int) -> tuple[int, ...]:
        return (sum(parameter.numel() for parameter in _trainable(self.module)),)

    def first_weights(self, outputs: int, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([p.detach().cpu().double().numpy().ravel() for p in _trainable(self.module)])

    def with_weights(self, weights: np.ndarray) -> Any:
        """A float64 copy of the module whose parameters are views of a learner's flat `weights`."""
        import torch

        module = copy.deepcopy(self.module).cpu().double().eval()
        torch.nn.utils.vector_to_parameters(torch.from_numpy(weights), _trainable(module))
        return module

    def net(self, outputs: int) -> "_Bridge":
        (size,) = self.weight_shape(outputs)
        shapes: Any = (SLOTS, size), (SLOTS, self.size), size, (SLOTS, outputs), outputs
        weights, inputs, gradient, values, seeds = (np.zeros(shape) for shape in shapes)
        weights[:] = self.first_weights(outputs, np.random.default_rng(0))
        modules = [self.with_weights(row) for row in weights]
        autograd = _Autograd(modules, inputs.reshape(SLOTS, 1, *self._shape), gradient, values, seeds)
        autograd.forward(0)  # a module of the wrong shape fails here, not in the middle of a run
        autograd.graphs.clear()
        callback = _Callback(autograd)
        callback.autograd = autograd  # type: ignore[attr-defined]
        return _Bridge(callback, weights, inputs, gradient, values, seeds, outputs)

    def raise_pending(self, data: Any) -> None:
        autograd = data.net.callback.autograd
        error, autograd.error = autograd.error, None
        if error:
            raise error


def _trainable(module: Any) -> list[Any]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


class _Autograd:
    """The Python end of the bridge. An error cannot cross compiled code: it waits here, and outputs are NaN."""

    def __init__(self, modules: list[Any], inputs: Any, gradient: Any, outputs: Any, seeds: Any) -> None:
        import torch

        self.torch, self.modules, self.outputs = torch, modules, outputs
        self.parameters = [_trainable(module) for module in modules]
        self.inputs, self.gradient, self.seeds = map(torch.from_numpy, (inputs, gradient, seeds))
        self.graphs: dict[int, Any] = {}
        self.error: BaseException | None = None

    def __call__(self, job: int, slot: int) -> None:
        try:
            if not self.error:
                with self.torch.enable_grad():
                    self.forward(slot) if job == _FORWARD else self.backward(slot)
        except BaseException as error:
            self.error = error
        if self.error:
            self.outputs[slot] = np.nan
            self.gradient.zero_()

    def forward(self, slot: int) -> None:
        try:
            result = self.modules[slot](self.inputs[slot].clone())
        except RuntimeError as error:
            raise ValueError(
                f"the module fails on an input of shape {tuple(self.inputs[slot].shape)}: {error}"
            ) from error
        if not self.torch.is_tensor(result) or result.numel() != len(self.seeds):
            found = f"shape {tuple(result.shape)}" if self.torch.is_tensor(result) else type(result).__name__
            raise ValueError(
                f"the module's output has {found}, but must have shape (1, {len(self.seeds)}): one value for a "
                "prediction, one for each discrete action, or two for each dimension of a continuous action"
            )
        self.graphs[slot] = result.reshape(-1)
        self.outputs[slot] = self.graphs[slot].detach().numpy()

    def backward(self, slot: int) -> None:
        parts = self.torch.autograd.grad(
            self.graphs[slot], self.parameters[slot], self.seeds, retain_graph=True, materialize_grads=True
        )
        self.torch.cat([part.reshape(-1) for part in parts], out=self.gradient)


@struct
class _Bridge(NamedTuple):
    callback: Any
    weights: np.ndarray
    inputs: np.ndarray
    gradient: np.ndarray
    values: np.ndarray
    seeds: np.ndarray
    outputs: int

    def forward(self, slot: int, weights: np.ndarray, scale: float, row: np.ndarray) -> None:
        for i in range(len(weights)):
            self.weights[slot, i] = scale * weights[i]
        copy_into(self.inputs[slot], row)
        self.callback(_FORWARD, slot)

    def output(self, slot: int, j: int) -> Any:
        return self.values[slot, j]

    def seed(self, j: int, share: float) -> None:
        self.seeds[j] = share

    def backward(self, slot: int, weights: np.ndarray, scale: float, gradient: np.ndarray) -> None:
        """The slot's graph has its own copy of the weights."""
        self.callback(_BACKWARD, slot)
        add_scaled(gradient, 0, 1.0, self.gradient)
