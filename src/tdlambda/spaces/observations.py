"""Observations as rows of numbers, in the order of their space."""

import functools
import itertools
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tdlambda.core import checks, nested
from tdlambda.core.pieces import Piece

TEXT_WIDTH = 64


class Dimension(NamedTuple):
    low: float
    high: float
    is_category: bool


class Layout(Piece, stored_as="Layout"):
    """For each part of a nested observation, the keys that lead to it and its shape, which is None for text.

    A key that is neither text nor a whole number is known by its repr.
    """

    parts: Any

    def __post_init__(self) -> None:
        parts = tuple((tuple(path), shape if shape is None else tuple(shape)) for path, shape in self.parts)
        self._normalise("parts", parts)

    @functools.cached_property
    def width(self) -> int:
        return sum(TEXT_WIDTH if shape is None else math.prod(shape) for _, shape in self.parts)

    @property
    def needs_its_space(self) -> bool:
        """Whether an observation alone does not show how to read it."""
        paths = [path for path, _ in self.parts]
        has_names = any(isinstance(key, str) for path in paths for key in path)
        return has_names or paths != sorted(paths) or any(shape is None for _, shape in self.parts)

    def places_in(self, row: np.ndarray) -> list[tuple[Any, np.ndarray, bool]]:
        """For `fill`: each part's keys, its view of `row`, and whether it is text."""
        shapes = [(TEXT_WIDTH,) if shape is None else shape for _, shape in self.parts]
        views = np.split(row, np.cumsum(list(map(math.prod, shapes)))[:-1])
        return [
            (path, view.reshape(shape), given is None)
            for (path, given), view, shape in zip(self.parts, views, shapes, strict=True)
        ]

    def flat(self, obs: Any) -> Any:
        """`obs` as a row. One that is flat already, or is missing at an episode's end, is left as it is."""
        if not any(isinstance(part, (Mapping, str)) for part in nested.nodes(obs)):
            return obs
        row = np.empty(self.width)
        try:
            fill(self.places_in(row), obs)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"the observation {obs!r:.200} does not fit its space: {error!r}") from None
        return row

    def in_sorted_order(self) -> "Layout":
        """How a learner that was never told the space reads the same observations."""
        tree: dict[Any, Any] = {}
        for path, shape in self.parts:
            keys = ("", *path)
            functools.reduce(lambda node, key: node.setdefault(key, {}), keys[:-1], tree)[keys[-1]] = slice(shape)
        return Layout(parts=[(path[1:], leaf.stop) for path, leaf in nested.leaves(tree)])


def fill(places: list[tuple[Any, np.ndarray, bool]], obs: Any) -> None:
    for path, place, is_text in places:
        part = obs
        for key in path:
            try:
                part = part[key]
            except KeyError:
                part = {repr(own): value for own, value in part.items()}[key]
        place[...] = _words(part) if is_text else part


@functools.lru_cache(4096)
def _words(text: str) -> np.ndarray:
    """How often its words, and its pairs of neighbouring words, fall into each of TEXT_WIDTH hashed cells."""
    words = re.findall(r"\w+|\S", text)
    terms = (*words, *map(" ".join, itertools.pairwise(words)))
    return np.bincount([zlib.crc32(term.encode()) % TEXT_WIDTH for term in terms], minlength=TEXT_WIDTH)


def layout_of(space: Any) -> Layout:
    if isinstance(space, Layout):
        return space
    if not isinstance(space, spaces.Space):
        raise TypeError(f"observation_space must be a Gymnasium space, got {space!r}")
    return Layout(
        parts=[
            ([key if type(key) in (str, int) else repr(key) for key in path], None if _is_text(part) else part.shape)
            for path, part in _parts(space)
        ]
    )


def dimensions_of(space: Any) -> Iterator[Dimension]:
    for _, part in _parts(space):
        if isinstance(part, spaces.Box):
            yield from (Dimension(low, high, False) for low, high in checks.ranges_of(part).tolist())
        elif _is_text(part):
            yield from [Dimension(0.0, math.inf, False)] * TEXT_WIDTH
        else:
            counts = np.full(part.shape, 2) if isinstance(part, spaces.MultiBinary) else getattr(part, "nvec", None)
            for start, n in np.broadcast(getattr(part, "start", 0), part.n if counts is None else counts):
                yield Dimension(int(start) - 0.5, int(start) + int(n) - 0.5, True)


def is_binary_image(space: Any) -> bool:
    """Whether it has three axes, and can hold only zeros and ones."""
    if len(space.shape or ()) != 3:
        return False
    if isinstance(space, spaces.Box):
        return bool(space.dtype.kind in "biu" and space.low.min() >= 0 and space.high.max() <= 1)
    return isinstance(space, spaces.MultiBinary)


def _parts(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(part, (*path, key))
    elif isinstance(space, (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)) or _is_text(space):
        yield path, space
    else:
        raise TypeError(
            f"observations must be Box, Discrete, MultiDiscrete, MultiBinary or Text, or a Tuple or Dict of these, "
            f"got {space}; turn it into numbers with gymnasium.wrappers.TransformObservation, or drop it with "
            "FilterObservation"
        )


def _is_text(space: Any) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"
