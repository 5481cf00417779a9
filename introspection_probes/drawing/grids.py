"""Heatmaps by layer and token or head. Signed values get diverging colours, centred on zero."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import AsinhNorm, Normalize
from numpy.typing import NDArray

from .canvas import DIVERGING, STYLE, Picture

_MOST_LABELS = 130
_LONG_PROMPT = 40
_SIDE_BY_SIDE = 24
_LEAD_IN = 3  # tokens shown before the first that is not zero, in a long prompt
_MOST_NUMBERED = 600
_LONGEST_LABEL = 12


@dataclass(frozen=True)
class Grid:
    values: NDArray[Any]
    rows: Sequence[Any]
    columns: Sequence[str]
    across: str
    unit: str
    title: str = ""
    down: str = "layer"
    signed: bool = True
    reach: float | None = None  # the end of the colour scale; by default the largest value
    compressed: bool = False  # logarithmic, except near zero
    texts: Sequence[Sequence[str]] | None = None


def draw_nodes(heads: NDArray[Any], mlps: NDArray[Any], unit: str, title: str) -> Picture:
    """A row for each layer, with its heads and then its MLP."""
    values = np.column_stack([heads, mlps])
    columns = [*map(str, range(heads.shape[1])), "mlp"]
    return draw_grids([Grid(values, range(len(values)), columns, "head", unit)], title)


@mpl.rc_context(STYLE)
def draw_grids(grids: Sequence[Grid], title: str) -> Picture:
    """Grids of one shape: side by side if they are narrow, or else one above another."""
    grids = _without_idle_start(grids)
    first = grids[0]
    (rows, columns) = grids[0].values.shape
    cell = 0.72 if first.texts else 1.6 if columns <= 3 else max(0.125, min(0.44, 6 / columns))
    width = 2.2 + min(columns, _MOST_LABELS) * cell
    height = min(rows, _MOST_LABELS) * max(0.17, min(0.3, 4.5 / rows)) + (1.3 if first.across == "token" else 0.8)
    if len(grids) > 1 and columns <= _SIDE_BY_SIDE:
        across = 2
        width = 2.2 + columns * 0.19
    else:
        across = 1
    down = math.ceil(len(grids) / across)
    figure = Picture(figsize=(max(across * width, 6.8), 0.5 + down * height), layout="constrained")
    figure.suptitle(title, fontsize=11)
    for number, grid in enumerate(grids):
        _draw(figure.add_subplot(down, across, number + 1), grid)
    return figure


def _without_idle_start(grids: Sequence[Grid]) -> Sequence[Grid]:
    used = np.any([grid.values.any(axis=0) for grid in grids], axis=0)
    start = int(used.argmax()) - _LEAD_IN
    if len(used) <= _LONG_PROMPT or start <= 0 or grids[0].across != "token":
        return grids
    note = f"token (from position {start}; all is zero before it)"
    return [replace(grid, values=grid.values[:, start:], columns=grid.columns[start:], across=note) for grid in grids]


def _draw(axes: Any, grid: Grid) -> None:
    reach = grid.reach or float(np.abs(grid.values).max()) or 1.0
    least = -reach if grid.signed else 0
    norm = AsinhNorm(reach / 200, least, reach) if grid.compressed else Normalize(least, reach)
    colours = DIVERGING if grid.signed else "Greens"
    image = axes.imshow(grid.values, cmap=colours, norm=norm, aspect="auto", interpolation="nearest")
    bar = axes.figure.colorbar(image, ax=axes, label=grid.unit, fraction=0.04, pad=0.02, aspect=28, format="{x:z.3g}")
    if grid.compressed:
        ticks = [10.0 ** (math.floor(math.log10(reach)) - power) for power in range(3)]
        bar.set_ticks([0, *ticks, *(-tick for tick in ticks if grid.signed)])
        bar.minorticks_off()
    tokens = grid.across.startswith("token")
    slant = (
        {"rotation": 90}
        if tokens and len(grid.columns) > 20
        else {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    )
    _label(axes.xaxis, grid.columns, tokens, **(slant if tokens else {}))
    _label(axes.yaxis, grid.rows, grid.down == "query")
    axes.set(xlabel=grid.across, ylabel=grid.down)
    axes.set_title(grid.title, fontsize=10)
    axes.spines[:].set_visible(False)
    if grid.texts:
        texts = [[shown(text, 9) for text in row] for row in grid.texts]
    elif grid.signed and not grid.compressed and grid.values.shape[1] <= 17 and grid.values.size <= _MOST_NUMBERED:
        texts = [[f"{value:z.2f}" if abs(value) >= reach / 8 else "" for value in row] for row in grid.values]
    else:
        return
    for (row, column), value in np.ndenumerate(grid.values):
        if texts[row][column]:
            axes.text(
                column, row, texts[row][column], ha="center", va="center", fontsize=7.5, color=ink(image.to_rgba(value))
            )


def _label(axis: Any, labels: Sequence[Any], tokens: bool, **look: Any) -> None:
    places = range(len(labels))[:: -math.ceil(len(labels) / _MOST_LABELS)][::-1]
    texts = [shown(labels[place]) if tokens else str(labels[place]) for place in places]
    axis.set_ticks(places, texts, fontsize=8 if len(labels) > 20 else 9, **look)
    axis.set_tick_params(length=2)


def shown(token: str, longest: int = _LONGEST_LABEL) -> str:
    """A token as a label. White space on its own, and what cannot be printed, is spelt out."""
    text = "".join(
        char if char.isprintable() else repr(char)[1:-1] for char in token.strip(" ") or token.replace(" ", "␣")
    )
    return text if len(text) <= longest else text[: longest - 1] + "…"


def ink(background: Any) -> str:
    return "white" if np.mean(background[:3]) < 0.42 else "black"
