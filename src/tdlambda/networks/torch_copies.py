"""Copies of a user's PyTorch module, and ways to try them out that leave the module as it is."""

import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_RANDOM_STATE = threading.RLock()


def trainable(module: Any) -> list[Any]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def weights_of(module: Any) -> np.ndarray:
    """The trainable parameters as one flat vector."""
    return np.concatenate([parameter.detach().cpu().double().numpy().ravel() for parameter in trainable(module)])


def dtype_of(module: Any) -> Any:
    return next(parameter.dtype for parameter in module.parameters() if parameter.is_floating_point())


def registered_tensors(module: Any) -> dict[str, Any]:
    """The frozen parameters and the buffers."""
    frozen = {name: parameter for name, parameter in module.named_parameters() if not parameter.requires_grad}
    return frozen | dict(module.named_buffers())


def fixed_tensors(module: Any) -> dict[str, Any]:
    """Those, and the tensors that are plain attributes."""
    import torch

    return registered_tensors(module) | {
        f"{path}.{name}".lstrip("."): value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if torch.is_tensor(value)
    }


def working_copy(module: Any, shape: tuple[int, ...]) -> Any:
    """On the CPU and in eval mode. It is float64, unless `forward` works in float32 only."""
    double = copy.deepcopy(module).cpu().double().eval()
    if runs(double, shape):
        return double
    single = copy.deepcopy(double).float()
    return single if runs(single, shape) else double


def with_weights(module: Any, weights: np.ndarray) -> Any:
    """A copy. Its trainable parameters are views of the flat `weights`, if these are of its type."""
    import torch

    twin = copy.deepcopy(module)
    torch.nn.utils.vector_to_parameters(torch.from_numpy(weights).to(dtype_of(module)), trainable(twin))
    return twin


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """PyTorch's layers draw from its global generator, which is put back afterwards."""
    import torch

    with _RANDOM_STATE, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def probes(module: Any, shape: tuple[int, ...]) -> Any:
    """A few inputs, the same for ever. They are in [0, 1), so a module that takes them as indices can run too."""
    import torch

    return torch.from_numpy(np.random.RandomState(0).random_sample((4, *shape))).to(dtype_of(module))


def probed(module: Any, shape: tuple[int, ...]) -> Any:
    """The outputs for each probe, taken alone, a row each."""
    import torch

    with seeded(0):
        return torch.stack([module(probe[None]).reshape(-1) for probe in probes(module, shape)])


def runs(module: Any, shape: tuple[int, ...]) -> bool:
    try:
        probed(copy.deepcopy(module), shape)
    except Exception:  # the user's code may raise anything, and will do so again where it is really needed
        return False
    return True
