"""Self-contained HTML pages. Every text is escaped."""

import base64
import dataclasses
import io
import os
from collections.abc import Sequence
from typing import Any

import jinja2

from tdlambda import __version__
from tdlambda.core.files import atomic_path


@dataclasses.dataclass(frozen=True)
class Section:
    """Shown in this order: the title, the opening, the pictures, the paragraphs, the table."""

    title: str
    paragraphs: Sequence[str] = ()
    pictures: Sequence[Any] = ()  # Matplotlib figures, or the bytes of PNG files
    table: Any = None  # a DataFrame
    opening: str = ""
    minor: bool = False  # a part of the section before it, and left out of the contents


def write_page(
    path: str | os.PathLike[str], title: str, sections: Sequence[Section], lead: str = "", ragged: bool = False
) -> None:
    """`ragged` sets the tables flush left, which suits those that hold more words than numbers."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("tdlambda.report", "."), autoescape=True)
    environment.filters |= {"base64_png": _base64_png, "cell": _cell}
    page = environment.get_template("page.html").render(
        title=title, lead=lead, sections=sections, ragged=ragged, version=__version__
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8")


def png(figure: Any) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def _base64_png(picture: Any) -> str:
    return base64.b64encode(picture if isinstance(picture, bytes) else png(picture)).decode()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.4g}"
    return "" if value is None else str(value)
