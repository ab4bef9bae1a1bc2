"""Linear features. Each kind says what an observation is, so nothing is guessed from a dtype."""

from tdlambda.features.bias import Bias
from tdlambda.features.composed import Concat, Select
from tdlambda.features.custom import CustomFeatures
from tdlambda.features.fourier import Fourier
from tdlambda.features.given import Indices, Vector
from tdlambda.features.pairs import Pairs
from tdlambda.features.rbf import RBF
from tdlambda.features.states import Aggregation, OneHot, Table
from tdlambda.features.tiles import Tiles

__all__ = [
    "RBF", "Aggregation", "Bias", "Concat", "CustomFeatures", "Fourier", "Indices", "OneHot", "Pairs", "Select",
    "Table", "Tiles", "Vector",
]  # fmt: skip
