"""What a checkpoint holds of a PyTorch module, besides the weights that are learned."""

import contextlib
import copy
from typing import Any

import numpy as np

from tdlambda.memory.stored import Arrays, inside, under
from tdlambda.networks.torch_copies import (
    fixed_tensors,
    probed,
    registered_tensors,
    trainable,
    with_weights,
    working_copy,
)

_ROUNDING = 1e-4  # of float32, on another processor


def lasting(module: Any, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Views of its fixed tensors, and the signature by which another architecture is told from it."""
    registered, attributes = _views(module)
    return inside("fixed", registered) | inside("attributes", attributes) | {"signature": _signature(module, shape)}


def has_fixed_state(module: Any) -> bool:
    return bool(registered_tensors(module).keys() & module.state_dict().keys())


def restored(module: Any, shape: tuple[int, ...], saved: Arrays) -> Any:
    """A copy of `module`, frozen where the saved one was, and with that one's fixed tensors."""
    fixed, module = under("fixed", saved), copy.deepcopy(module)
    for name, parameter in module.named_parameters():
        # The parameters of a copy of TorchScript are not leaves until they are detached.
        parameter.detach_().requires_grad_(name not in fixed and parameter.is_floating_point())
    module = working_copy(module, shape)
    registered, attributes = _views(module)
    for name in sorted(fixed.keys() | registered.keys()):
        there, here = (f"of shape {each[name].shape}" if name in each else "absent" for each in (fixed, registered))
        if there != here:
            raise ValueError(f"its module has another architecture: {name} is {there} there, and {here} in this one")
        registered[name][...] = fixed[name]
    for name, array in under("attributes", saved).items():
        if name in attributes and attributes[name].shape == array.shape:  # the others may be left from a forward pass
            attributes[name][...] = array
    found, expected = _signature(module, shape), saved["signature"]
    tolerance = _ROUNDING * abs(expected[np.isfinite(expected)]).max(initial=0)
    if found.shape != expected.shape or not np.allclose(found, expected, 0, tolerance, equal_nan=True):
        raise ValueError(
            "its module has another architecture: given the same weights and inputs, this one gives other outputs; "
            "build it with the same layers, sizes, activations and constants"
        )
    return module


def _views(module: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Of the frozen parameters and buffers, and of the plain attributes."""
    views, registered = {}, registered_tensors(module)
    for name, tensor in fixed_tensors(module).items():
        with contextlib.suppress(TypeError):  # NumPy cannot view a sparse tensor, so only the signature guards it
            views[name] = tensor.detach().numpy()
    return {name: views.pop(name) for name in registered if name in views}, views


def _signature(module: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Its outputs at made-up weights. Unlike a digest of the code, they stay the same if that is only tidied."""
    random = np.random.RandomState(0)  # whose numbers NumPy never changes
    try:
        parts = [random.standard_normal(p.numel()) / np.sqrt(p.shape[1:].numel()) for p in trainable(module)]
        return probed(with_weights(module, np.concatenate(parts)), shape).detach().double().numpy()
    except Exception:  # the user's code may refuse made-up numbers, and that must not stop a save
        return np.full(1, np.nan)
