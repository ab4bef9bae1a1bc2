"""Each kind of features, with its weights, as a module from a matrix of observations to a matrix of outputs."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from torch import nn

from tdlambda.export import stages
from tdlambda.export.own_module import OwnModule
from tdlambda.export.pairs import SumOverPairs
from tdlambda.features import (
    RBF,
    Aggregation,
    Bias,
    Concat,
    Fourier,
    Indices,
    OneHot,
    Pairs,
    Select,
    Table,
    Tiles,
    Vector,
)
from tdlambda.features.base import Features
from tdlambda.networks import MLP, TorchModule, layers
from tdlambda.networks.torch_copies import with_weights


def unsupported(features: Features) -> TypeError:
    kinds = sorted(kind.__name__ for kind in function_of.registry if kind is not object)
    return TypeError(f"to_torch cannot export {type(features).__name__}; it takes {', '.join(kinds)}")


@functools.singledispatch
def function_of(features: Features, weights: np.ndarray, outputs: int) -> nn.Module:
    """`weights` has a row for each output of linear features, and is flat for a network of so many `outputs`.

    The observations come in the type that the user gave them.
    """
    raise unsupported(features)


@function_of.register
def _one_hot(features: OneHot, weights: np.ndarray, outputs: int) -> nn.Module:
    return stages.SumOfRows(weights.T, features.start)


@function_of.register
def _aggregation(features: Aggregation, weights: np.ndarray, outputs: int) -> nn.Module:
    groups = features.compile(1)[1].tables[:, 0]
    return stages.SumOfRows(weights.T[groups])


@function_of.register
def _table(features: Table, weights: np.ndarray, outputs: int) -> nn.Module:
    return stages.SumOfRows(features.matrix @ weights.T)


@function_of.register
def _indices(features: Indices, weights: np.ndarray, outputs: int) -> nn.Module:
    return stages.SumOfRows(weights.T)


@function_of.register
def _vector(features: Vector, weights: np.ndarray, outputs: int) -> nn.Module:
    return stages.Affine(weights.T)


@function_of.register
def _tiles(features: Tiles, weights: np.ndarray, outputs: int) -> nn.Module:
    if features.groups:
        return _sum_of_parts(list(map(Select, features._each_group, features.groups)), weights, outputs)
    return nn.Sequential(stages.ActiveTiles(*features.compile(1)[1].tables), stages.SumOfRows(weights.T))


@function_of.register
def _pairs(features: Pairs, weights: np.ndarray, outputs: int) -> nn.Module:
    return SumOverPairs(features, weights.T)


@function_of.register
def _fourier(features: Fourier, weights: np.ndarray, outputs: int) -> nn.Module:
    coefficients = np.indices([features.order + 1] * features.obs_width).reshape(features.obs_width, -1)
    return nn.Sequential(stages.Cosines(np.array(features.bounds), math.pi * coefficients), stages.Affine(weights.T))


@function_of.register
def _rbf(features: RBF, weights: np.ndarray, outputs: int) -> nn.Module:
    return nn.Sequential(stages.Bumps(features.points, features.sigmas), stages.Affine(weights.T))


@function_of.register
def _bias(features: Bias, weights: np.ndarray, outputs: int) -> nn.Module:
    return stages.Constant(weights.T)


@function_of.register
def _select(features: Select, weights: np.ndarray, outputs: int) -> nn.Module:
    return nn.Sequential(stages.Column(list(features.dimensions)), function_of(features.features, weights, outputs))


@function_of.register
def _concat(features: Concat, weights: np.ndarray, outputs: int) -> nn.Module:
    return _sum_of_parts(features.parts, weights, outputs)


def _sum_of_parts(parts: Sequence[Features], weights: np.ndarray, outputs: int) -> nn.Module:
    shares = np.split(weights, np.cumsum([part.size for part in parts]), axis=1)
    return stages.Sum(function_of(part, share, outputs) for part, share in zip(parts, shares, strict=False))


@function_of.register
def _mlp(features: MLP, weights: np.ndarray, outputs: int) -> nn.Module:
    parts = nn.Sequential()
    for layer in features.layers(outputs):
        own, weights = np.split(weights, [layer.n_weights()])
        if isinstance(layer, layers.Linear):
            matrix, biases = np.split(own.reshape(-1, layer.outputs), [-1])
            of_states = features.one_hot and not parts
            parts.append(stages.SumOfRows(matrix + biases) if of_states else stages.Affine(matrix, biases[0]))
        elif isinstance(layer, layers.LayerNorm):
            parts.append(nn.LayerNorm(layer.outputs, layers.NORM_EPSILON, elementwise_affine=False))
        elif isinstance(layer, layers.LeakyReLU):
            parts.append(stages.LeakyReLU(layers.LEAK))
        else:
            raise TypeError(f"to_torch cannot export the layer {type(layer).__name__}")
    return parts


@function_of.register
def _torch_module(features: TorchModule, weights: np.ndarray, outputs: int) -> nn.Module:
    return OwnModule(with_weights(features.module, weights), features.input_shape, outputs)
