"""What a task draws its picture on."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

INK, PALE, AGENT, GOAL, WATER = "#30343b", "#e4e6ea", "#f08a3c", "#57b97b", "#9cc7ec"
Point = Sequence[float]

_WIDTH, _HEIGHT, _CAPTION, _MARGIN = 480, 320, 24, 12
_FINE = 2  # Pillow does not smooth edges, so the picture is drawn this much larger and then reduced


class Canvas:
    """Points are in the task's own units, as set by `show`, with y upward. Widths and radii are in pixels."""

    def __init__(self) -> None:
        from PIL import Image, ImageDraw  # here, so that a task that is never drawn does not load it

        self._image = Image.new("RGB", (_FINE * _WIDTH, _FINE * _HEIGHT), "white")
        self._pen = ImageDraw.Draw(self._image)
        self.show((0, 1), (0, 1))

    def show(self, x: Point, y: Point) -> None:
        """Fit these ranges into the picture, at one `scale` for both: so many pixels to a unit."""
        room = _WIDTH - 2 * _MARGIN, _HEIGHT - _CAPTION - 2 * _MARGIN
        self.scale = min(room[0] / (x[1] - x[0]), room[1] / (y[1] - y[0]))
        self._middle = (x[0] + x[1]) / 2, (y[0] + y[1]) / 2

    def line(self, points: Iterable[Point], colour: str, width: float) -> None:
        self._pen.line([*map(self._pixel, points)], colour, round(_FINE * width))

    def polygon(self, points: Iterable[Point], colour: str) -> None:
        self._pen.polygon([*map(self._pixel, points)], colour)

    def box(self, corner: Point, opposite: Point, colour: str) -> None:
        self.polygon([corner, (corner[0], opposite[1]), opposite, (opposite[0], corner[1])], colour)

    def disc(self, centre: Point, radius: float, colour: str) -> None:
        (x, y), r = self._pixel(centre), _FINE * radius
        self._pen.ellipse((x - r, y - r, x + r, y + r), colour)

    def text(self, at: Point, words: str, size: float = 13, anchor: str = "mm") -> None:
        """`anchor` is Pillow's: the text is centred on the point, or starts there with "lm", or ends with "rm"."""
        self._pen.text(self._pixel(at), words, INK, _font(round(_FINE * size)), anchor)

    def states(self, places: Iterable[Point], current: int, radius: float = 14) -> None:
        """A numbered disc for each state."""
        for state, place in enumerate(places):
            self.disc(place, radius, AGENT if state == current else PALE)
            self.text(place, str(state), min(1.2 * radius, 15))

    def ending(self, at: Point, reward: str) -> None:
        """A square where an episode ends."""
        half = 11 / self.scale
        self.box((at[0] - half, at[1] - half), (at[0] + half, at[1] + half), GOAL)
        self.text(at, reward)

    def cells(self, columns: int, rows: int, count: int) -> None:
        """Show a board of `count` cells. The centre of each is (column, -row)."""
        self.show((-0.5, columns - 0.5), (0.5 - rows, 0.5))
        if self.scale < 6:  # too small to tell apart
            self.box((-0.5, 0.5), (columns - 0.5, 0.5 - rows), PALE)
            return
        for cell in range(count):
            self.cell(cell % columns, cell // columns, PALE)

    def cell(self, column: int, row: int, colour: str, label: str = "") -> None:
        half = max(0.46, 2 / self.scale)
        self.box((column - half, -row - half), (column + half, half - row), colour)
        if label and self.scale >= 20:
            self.text((column, -row), label, min(0.4 * self.scale, 18))

    def caption(self, left: str, middle: str, right: str) -> None:
        for words, x, anchor in ((left, _MARGIN, "lm"), (middle, _WIDTH / 2, "mm"), (right, _WIDTH - _MARGIN, "rm")):
            self._pen.text((_FINE * x, _FINE * 0.6 * _CAPTION), words, INK, _font(_FINE * 13), anchor)

    def pixels(self) -> np.ndarray:
        """[row, column, red green blue]"""
        return np.array(self._image.reduce(_FINE))

    def _pixel(self, point: Point) -> tuple[float, float]:
        right, up = (self.scale * (point[axis] - self._middle[axis]) for axis in range(2))
        return _FINE * (_WIDTH / 2 + right), _FINE * ((_HEIGHT + _CAPTION) / 2 - up)


@functools.cache
def _font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)
