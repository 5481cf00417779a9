"""What every picture shares: its style, and how it is shown and saved."""

import base64
import io
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from ..errors import InputError
from ..files import new_file

# Labels may hold users' text, in which a dollar sign is only a dollar sign.
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "",
}
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#777777"
DIVERGING = "RdBu_r"
_FORMATS = ("png", "svg", "pdf")


class Picture(Figure):
    """A matplotlib figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return encode(self, "png")


def encode(figure: Figure, form: str) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context(STYLE):
        figure.savefig(buffer, format=form, dpi=100, metadata={"Date": None} if form == "svg" else None)
    return buffer.getvalue()


def data_address(figure: Figure, form: str) -> str:
    kind = "svg+xml" if form == "svg" else form
    return f"data:image/{kind};base64,{base64.b64encode(encode(figure, form)).decode()}"


class Drawn:
    """A result that draws itself in a notebook."""

    def figure(self) -> Picture:
        raise NotImplementedError

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the figure as .png, .svg or .pdf."""
        form = Path(path).suffix.lower().lstrip(".")
        if form not in _FORMATS:
            raise InputError(
                f"Cannot tell how to save {path}. End its name in .png, .svg or .pdf; a circuit, .html too."
            )
        with new_file(Path(path), overwrite) as draft:
            draft.write_bytes(encode(self.figure(), form))

    def _repr_png_(self) -> bytes:
        return encode(self.figure(), "png")
