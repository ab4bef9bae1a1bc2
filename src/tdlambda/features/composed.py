"""Features made of other features."""

import functools
import math
from dataclasses import field
from typing import Any, Self

import numpy as np

from tdlambda.core import checks
from tdlambda.core.pieces import is_torch_module, rebuild
from tdlambda.features.base import MAX_WEIGHTS, UNLIMITED, Encoding, Features, Limits, StateFeatures, dimensions_in
from tdlambda.features.joining import LARGEST_WHOLE, Part, in_full, joined

_MOST_PARTS = 32  # each is compiled into the loop


class _Composed(Features):
    """However deeply they are nested, they come down to a list of parts, each on some of the dimensions."""

    @property
    def _parts(self) -> list[Part]:
        raise NotImplementedError

    @functools.cached_property
    def least_width(self) -> int:
        return max((d + 1 for part in self._parts for d in part.dimensions), default=0)

    @functools.cached_property
    def sparse(self) -> bool:  # type: ignore[override]
        """Dense arithmetic is the faster where real-valued parts make up much of the whole."""
        all_sparse = all(part.features.sparse for part in self._parts)
        return all_sparse or self.size > 2 * sum(part.entries for part in self._parts)

    @property
    def varying(self) -> bool:  # type: ignore[override]
        return self.sparse and any(part.features.varying for part in self._parts)

    @property
    def always_binary(self) -> bool:  # type: ignore[override]
        return all(part.features.always_binary for part in self._parts)

    @property
    def can_be_binary(self) -> bool:  # type: ignore[override]
        return all(part.features.can_be_binary for part in self._parts)

    @functools.cached_property
    def size(self) -> int:
        return sum(part.features.size for part in self._parts)

    @property
    def squared_norm(self) -> float | None:
        norms: list[Any] = [part.features.squared_norm for part in self._parts]
        return None if None in norms else float(sum(norms))

    @property
    def limits(self) -> Limits | None:
        """The narrowest of any part. With no `obs_width`, they end at the last dimension that is read."""
        limited = [(part.dimensions, limits) for part in self._parts if (limits := part.features.limits)]
        narrowest = [UNLIMITED] * self.least_width
        for dimensions, limits in limited:
            for d, (low, high) in zip(dimensions, limits, strict=True):
                narrowest[d] = max(narrowest[d][0], low), min(narrowest[d][1], high)
        return tuple(narrowest) if limited else None

    def compile(self, outputs: int) -> tuple[Encoding, Any]:
        return joined(self._parts, self.sparse, self.least_width)

    def fitted(self, shape: tuple[int, ...], states: int | None = None) -> Features:
        if self.obs_width is None and (shortfall := self._shortfall(math.prod(shape))):
            raise ValueError(f"the task's observation {shortfall}")
        return self

    def transform(self, batch: Any) -> np.ndarray:
        """The active indices if every part is sparse, and otherwise the full vectors."""
        rows = super().transform(batch)
        return in_full(rows, self.compile(1)[1]) if self.sparse and rows.dtype.kind == "f" else rows

    def complaint(self, obs: np.ndarray) -> str | None:
        return self._shortfall(len(obs)) or next(filter(None, (_complaint(part, obs) for part in self._parts)), None)

    def _shortfall(self, width: int) -> str | None:
        if width >= self.least_width:
            return None
        return f"has {width} entries, but {self!r} reads dimension {self.least_width - 1}, counting from 0"


class Select(_Composed, stored_as="Select"):
    """`features` of only these `dimensions` of the observation, in this order. The others are not read.

    For the third number as a category, and no other: `td.Select(td.OneHot(4), [2])`.
    """

    features: Features = field(kw_only=False)
    dimensions: Any = field(kw_only=False)

    def __post_init__(self) -> None:
        _check_linear(self.features)
        self._normalise("dimensions", dimensions_in("dimensions", self.dimensions))
        given = len(self.dimensions)
        takes = self.features.obs_width or max(given, self.features.least_width)
        if given != takes:
            raise ValueError(f"{given} dimensions are selected, but {self.features!r} takes {takes}")

    @functools.cached_property
    def _parts(self) -> list[Part]:
        inner = _parts_of(self.features, len(self.dimensions))
        return [Part(part.features, tuple(self.dimensions[d] for d in part.dimensions)) for part in inner]

    @property
    def obs_width(self) -> None:
        return None

    def __repr__(self) -> str:
        return f"Select({self.features!r}, {self.dimensions})"


class Concat(_Composed, stored_as="Concat"):
    """The features of each part in turn, all of the same observation. `a + b` is `Concat(a, b)`.

    A step costs only the active features of the sparse parts, and the features of the dense ones.
    """

    parts: tuple[Features, ...]

    def __new__(cls, *parts: Features) -> Any:
        numbered = cls is Concat and any(isinstance(part, StateFeatures) for part in parts)
        return super().__new__(_ConcatOfStates if numbered else cls)

    def __init__(self, *parts: Features) -> None:
        flat = (inner for part in parts for inner in (part.parts if isinstance(part, Concat) else [part]))
        self._normalise("parts", tuple(flat))
        self.__post_init__()

    @classmethod
    def create(cls, **settings: Any) -> Self:
        """From `parts=`, which a checkpoint gives as their descriptions."""
        for name in settings:
            checks.choice("Concat setting", name, cls._setting_names)
        concat: Any = Concat(*map(rebuild, settings.get("parts", ())))
        return concat

    def __post_init__(self) -> None:
        for part in self.parts:
            _check_linear(part)
        checks.count("the number of parts", len(self._parts), high=_MOST_PARTS)
        checks.count("the number of features", self.size, high=MAX_WEIGHTS)
        for inner in self._parts:
            if not inner.entries:
                raise ValueError(
                    f"{inner.features!r} takes lists of any length, and a part needs a fixed length; say which "
                    "entries it reads, as in td.Select(td.Indices(n), range(length))"
                )
        if widest := max(
            (part for part in self.parts if part.obs_width), key=lambda part: part.least_width, default=None
        ):
            for part in self.parts:
                takes = part.obs_width or max(part.least_width, widest.least_width)
                if takes != widest.obs_width:
                    raise ValueError(
                        f"the parts see the same observation, but {widest!r} takes {widest.obs_width} numbers and "
                        f"{part!r} takes {takes}; td.Select(features, dimensions) gives a part only some"
                    )

    @functools.cached_property
    def _parts(self) -> list[Part]:
        return [inner for part in self.parts for inner in _parts_of(part, 0)]

    @property
    def obs_width(self) -> int | None:
        return next((part.obs_width for part in self.parts if part.obs_width), None)

    def __repr__(self) -> str:
        return f"Concat({', '.join(map(repr, self.parts))})"


class _ConcatOfStates(Concat, StateFeatures, stored_as="ConcatOfStates"):  # type: ignore[misc]
    """What `Concat` makes when a part takes the number of a state, so that the whole does too."""

    __init__ = Concat.__init__  # or it would get a dataclass's

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in self.parts:
            if isinstance(part, StateFeatures) and part.states != self.states:
                raise ValueError(f"the parts must have the same states, but have {self.states} and {part.states}")

    @property
    def states(self) -> range:
        return next(part.states for part in self.parts if isinstance(part, StateFeatures))


def _check_linear(features: Any) -> None:
    if is_torch_module(features) or (isinstance(features, Features) and not features.linear):
        raise TypeError(f"{type(features).__name__} is a network, and only linear features can be parts of others")
    if not isinstance(features, Features):
        raise TypeError(f"each part must be features, such as td.Tiles(bounds) or td.Bias(), got {features!r}")


def _parts_of(features: Features, width: int) -> list[Part]:
    """Features that take any number of dimensions get `width`."""
    if isinstance(features, _Composed):
        return features._parts
    return [Part(features, tuple(range(features.obs_width or width)))]


def _complaint(part: Part, obs: np.ndarray) -> str | None:
    seen, whole = obs[list(part.dimensions)], np.dtype(part.features.obs_dtype).kind == "i"
    for d, value in zip(part.dimensions, seen, strict=True):
        if not np.isfinite(value):
            return f"has {value} at position {d}; every entry that is read must be finite"
        if whole and (value % 1 or abs(value) >= LARGEST_WHOLE):
            return f"has {value} at position {d}, where {part.features!r} takes the whole number of a feature or state"
    complaint = part.features.complaint(seen.astype(part.features.obs_dtype))
    if complaint and part.dimensions != tuple(range(len(obs))):
        return f"in dimensions {list(part.dimensions)} {complaint}"
    return complaint
