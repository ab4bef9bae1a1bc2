"""Writing frames to a .gif or an .mp4, one at a time."""

import contextlib
import importlib.util
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FrameSink = Callable[[np.ndarray], None]

_LEAST_SIDE = 240  # smaller frames, such as a game's 10 × 10 cells, are enlarged
_MOST_GIF_PIXELS = 160_000


class VideoFormat(NamedTuple):
    writing: Callable[[Path, float], contextlib.AbstractContextManager[FrameSink]]  # (path, frames a second)
    most_frames: int
    needs: dict[str, str]  # each module, and what installs it


def format_of(path: str | os.PathLike[str]) -> VideoFormat:
    """The format that the suffix names, if its libraries are installed."""
    if (suffix := Path(path).suffix.lower()) not in _FORMATS:
        raise ValueError(f"a video's name must end in {' or '.join(_FORMATS)}, got {os.fspath(path)!r}")
    for module, package in _FORMATS[suffix].needs.items():
        if importlib.util.find_spec(module) is None:
            raise ImportError(f"writing {suffix} files needs {module}; install it with: pip install {package}")
    return _FORMATS[suffix]


@contextlib.contextmanager
def _gif(path: Path, fps: float) -> Iterator[FrameSink]:
    """Pillow holds every frame to the end, so they are kept few and small, at one byte a pixel."""
    from imageio.v3 import imopen

    duration = max(20, 10 * round(100 / fps))  # in ms; a GIF counts in tens, and viewers slow down anything faster
    options: dict[str, Any] = {"bits": 8, "duration": duration, "loop": 0}
    with imopen(path, "w", plugin="pillow") as file:
        yield _fitting(lambda frame: file.write(frame, **options), _MOST_GIF_PIXELS)


@contextlib.contextmanager
def _mp4(path: Path, fps: float) -> Iterator[FrameSink]:
    from imageio.v2 import get_writer

    with get_writer(path, "FFMPEG", fps=fps, macro_block_size=2) as writer:
        yield _fitting(writer.append_data, math.inf)


def _fitting(write: Callable[[np.ndarray], Any], most_pixels: float) -> FrameSink:
    """Gives `write` every frame as bytes of red, green and blue, at the size that suits the first."""
    from PIL import Image

    size = None

    def add_frame(frame: np.ndarray) -> None:
        nonlocal size
        if frame.dtype.kind == "f" and frame.max() <= 1:
            frame = 255 * frame
        image = Image.fromarray(frame[..., :3].clip(0, 255).astype(np.uint8))
        size = size or _size_for(image.size, most_pixels)
        method = Image.Resampling.NEAREST if size[0] > image.width else Image.Resampling.BOX
        write(np.asarray(image.resize(size, method)))

    return add_frame


def _size_for(size: tuple[int, int], most_pixels: float) -> tuple[int, int]:
    """Both sides are even, as H.264 needs."""
    factor = min(math.ceil(_LEAST_SIDE / max(size)), math.sqrt(most_pixels / math.prod(size)))
    width, height = (max(2, int(side * factor) // 2 * 2) for side in size)
    return width, height


_FORMATS = {
    ".gif": VideoFormat(_gif, 1000, {"imageio": "imageio"}),
    ".mp4": VideoFormat(_mp4, 2**60, {"imageio": "imageio", "imageio_ffmpeg": "imageio-ffmpeg"}),
}
