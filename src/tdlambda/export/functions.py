"""Each kind of features, with its weights, as a module from a matrix of observations to a matrix of outputs."""

import functools
import math

import numpy as np
from torch import nn

from tdlambda.export import stages
from tdlambda.export.own_module import OwnModule
from tdlambda.features import Aggregation, Fourier, Indices, OneHot, Table, Tiles, Vector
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
    return nn.Sequential(stages.ActiveTiles(*features.compile(1)[1].tables), stages.SumOfRows(weights.T))


@function_of.register
def _fourier(features: Fourier, weights: np.ndarray, outputs: int) -> nn.Module:
    coefficients = np.indices([features.order + 1] * features.obs_width).reshape(features.obs_width, -1)
    return nn.Sequential(stages.Cosines(np.array(features.bounds), math.pi * coefficients), stages.Affine(weights.T))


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
