"""How the compiled loops call back into autograd."""

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np

from tdlambda.compiler.structs import struct
from tdlambda.networks.point import SLOTS
from tdlambda.networks.torch_copies import dtype_of, fixed_tensors, trainable, weights_of, with_weights
from tdlambda.numerics.arrays import add_scaled
from tdlambda.numerics.arrays import copy as copy_into

_FORWARD, _BACKWARD = range(2)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


def bridge_to(module: Any, shape: tuple[int, ...], outputs: int) -> "Bridge":
    """Each slot runs a copy of `module` with weights of its own. All read the fixed tensors of `module` itself."""
    weights = np.tile(weights_of(module), (SLOTS, 1))
    shapes: Any = (SLOTS, math.prod(shape)), weights.shape[1], (SLOTS, outputs), outputs
    inputs, gradient, values, seeds = (np.zeros(each) for each in shapes)
    autograd = _Autograd(module, weights, inputs.reshape(SLOTS, 1, *shape), gradient, values, seeds)
    autograd.forward(0)  # a module of the wrong shape fails here, not in the middle of a run
    autograd.graphs.clear()
    callback = _Callback(autograd)
    callback.autograd = autograd  # type: ignore[attr-defined]
    return Bridge(callback, weights, inputs, gradient, values, seeds, outputs)


class _Autograd:
    """The Python end of the bridge. An error cannot cross compiled code: it waits here, and outputs are NaN."""

    def __init__(self, module: Any, weights: Any, inputs: Any, gradient: Any, outputs: Any, seeds: Any) -> None:
        import torch

        self.torch, self.dtype, self.weights, self.outputs = torch, dtype_of(module), weights, outputs
        self.in_use = weights if self.dtype == torch.float64 else weights.astype(np.float32)
        self.modules = [with_weights(module, row) for row in self.in_use]
        for twin in self.modules:
            for tensor, shared in zip(fixed_tensors(twin).values(), fixed_tensors(module).values(), strict=True):
                tensor.data = shared.data
        self.parameters = [trainable(twin) for twin in self.modules]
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
        if self.in_use is not self.weights:
            self.in_use[slot] = self.weights[slot]
        try:
            result = self.modules[slot](self.inputs[slot].to(self.dtype, copy=True))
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
        self.graphs[slot] = result.reshape(-1).double()
        self.outputs[slot] = self.graphs[slot].detach().numpy()

    def backward(self, slot: int) -> None:
        parts = self.torch.autograd.grad(
            self.graphs[slot], self.parameters[slot], self.seeds, retain_graph=True, materialize_grads=True
        )
        self.torch.cat([part.reshape(-1) for part in parts], out=self.gradient)


@struct
class Bridge(NamedTuple):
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
