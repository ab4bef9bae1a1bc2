"""A user's own module, inside an exported one."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from tdlambda.networks.torch_copies import dtype_of, probed, probes, runs, seeded


class OwnModule(nn.Module):
    def __init__(self, module: nn.Module, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        for parameter in module.parameters():
            parameter.detach_().data = parameter.data.clone()  # some file formats refuse views of one vector
        self.module, self.shape, self.outputs = module, shape, outputs
        self.takes_batches = _takes_batches(copy.deepcopy(module), shape)
        self.takes_float32 = runs(copy.deepcopy(module).float(), shape)

    def forward(self, rows: Any) -> Any:
        # ONNX Runtime has no convolution in float64, and few activations.
        narrowed = self.takes_float32 and torch.onnx.is_in_onnx_export()
        batch = rows.to(torch.float32 if narrowed else dtype_of(self.module), copy=True).reshape(-1, *self.shape)
        with _in_float32(self.module) if narrowed else contextlib.nullcontext():
            if self.takes_batches:
                return self.module(batch).reshape(-1, self.outputs)
            if isinstance(batch.shape[0], torch.SymInt):  # an export of the loop would keep the example's length
                return torch.vmap(self._alone, randomness="different")(batch)
            return torch.stack([self._alone(obs) for obs in batch.unbind()])

    def _alone(self, obs: Any) -> Any:
        return self.module(obs[None]).reshape(-1)


def _takes_batches(module: nn.Module, shape: tuple[int, ...]) -> bool:
    """Learning only ever gave it a batch of one, so it may fail on more, or mix their rows."""
    try:
        with torch.no_grad(), seeded(0):
            alone, together = probed(module, shape), module(probes(module, shape))
        rounding = torch.finfo(alone.dtype).eps ** 0.75 * alone.abs().max().item()
        return bool(torch.allclose(together.reshape(alone.shape), alone, rtol=0, atol=rounding))
    except Exception:  # the user's code may raise anything
        return False


@contextlib.contextmanager
def _in_float32(module: nn.Module) -> Iterator[None]:
    """As `torch.func.functional_call` would do it, but that refuses to be traced."""
    wide = [
        (held, name, tensor)
        for part in module.modules()
        for held in (part._parameters, part._buffers)
        for name, tensor in held.items()
        if tensor is not None and tensor.dtype == torch.float64
    ]
    try:
        for held, name, tensor in wide:
            held[name] = tensor.float()
        yield
    finally:
        for held, name, tensor in wide:
            held[name] = tensor
