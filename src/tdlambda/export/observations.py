"""The exported module itself, which takes observations in any of their forms."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from tdlambda.features import Indices
from tdlambda.features.base import Features, StateFeatures
from tdlambda.networks import MLP, TorchModule


class Exported(nn.Module):
    """From a batch of raw observations, flat or in their own shape, or from a single one, to a learner's outputs."""

    def __init__(self, features: Features, stages: Sequence[nn.Module]) -> None:
        super().__init__()
        self.stages, self.width, self.indices = nn.Sequential(*stages), features.obs_width, _indices(features)
        self.shape = (
            features.input_shape if isinstance(features, TorchModule) else () if self.indices else (self.width,)
        )

    def forward(self, obs: Any) -> Any:
        if not torch.is_tensor(obs):
            obs = torch.from_numpy(np.array(obs))
        if torch.jit.is_tracing():
            with warnings.catch_warnings(action="ignore", category=torch.jit.TracerWarning):
                single = self._is_single(obs.shape)  # a trace is meant to keep this answer
        else:
            single = self._is_single(obs.shape)
            if not torch.compiler.is_compiling():
                self._check(obs)
        batch = obs[None] if single else obs
        outputs = self.stages(batch.reshape(-1, self.width) if self.width else batch)
        return outputs[0] if single else outputs

    def _is_single(self, shape: Any) -> bool:
        """For a batch this does not look at the first axis, which an export must be free to vary."""
        if self.width is None:
            if len(shape) in (1, 2):
                return len(shape) == 1
        elif len(shape) == len(self.shape) != 2 and tuple(shape) == self.shape:
            return True
        elif len(shape) and math.prod(shape[1:]) == self.width:
            return False
        elif math.prod(shape) == self.width:
            return True
        entries = self.width or "a list of"
        raise ValueError(f"obs has shape {tuple(shape)}, but must be an observation of {entries} numbers, or a batch")

    def _check(self, obs: Any) -> None:
        if self.indices is None:
            if not obs.isfinite().all():
                raise ValueError("every entry of obs must be finite")
            return
        whole = obs.long()
        if (bad := obs[(whole != obs) | (whole < self.indices[0]) | (whole > self.indices[-1])]).numel():
            raise ValueError(
                f"obs has {bad[0]}, but must hold whole numbers from {self.indices[0]} to {self.indices[-1]}"
            )


def _indices(features: Features) -> range | None:
    """What an observation may hold, if it is a state's number or a list of features."""
    if isinstance(features, StateFeatures):
        return features.states
    numbered = isinstance(features, Indices) or (isinstance(features, MLP) and features.one_hot)
    return range(features.size) if numbered else None
