"""Matplotlib figures, made without pyplot so that they leave a notebook's state alone."""

import math
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogFormatter, MaxNLocator

from ..drawing.canvas import BLUE, DIVERGING, GREY, ORANGE, STYLE, Picture, data_address, encode
from ..drawing.grids import ink
from ..evidence.exhibits import Curves, Heatmaps, Matrix, Scatter
from ..evidence.findings import Finding

_MARKS = ((BLUE, "^"), (ORANGE, "v"), (GREY, "o"), ("#009e73", "s"))
_MOST_NUMBERED_CELLS = 120
_MOST_POINTS = 2000
_MOST_NAMED_KINDS = 12


Drawable = Heatmaps | Matrix | Scatter | Curves | Finding


@mpl.rc_context(STYLE)
def draw(subject: Drawable) -> Picture:
    drawers: dict[type, Any] = {
        Finding: _ladder,
        Heatmaps: _heatmaps,
        Matrix: _matrix,
        Scatter: _scatter,
        Curves: _curves,
    }
    return drawers[type(subject)](subject)


def as_image(subject: Drawable) -> str:
    """The subject's figure, as an SVG data address."""
    return data_address(draw(subject), "svg")


def loss_curve(losses: pd.DataFrame, title: str) -> bytes:
    """A PNG of each column against `step`, as a running mean."""
    window = max(1, len(losses) // 20)
    with mpl.rc_context(STYLE):
        figure = Picture(figsize=(8.4, 3.9), layout="constrained")
        axes = figure.subplots()
        colours = ("black", *(colour for colour, _ in _MARKS))
        for (name, line), colour in zip(losses.set_index("step").items(), colours, strict=False):
            smooth = line.rolling(window, min_periods=1).mean().dropna()
            axes.plot(
                smooth, color=colour, linewidth=2 if name == "loss" else 1, label=name, marker="." * (window == 1)
            )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(title=title, xlabel="step", ylabel=f"KL from the targets, nats (mean of {window} steps)", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")  # the default is written as maths
        axes.yaxis.set_minor_formatter(LogFormatter())
        figure.legend(loc="outside right upper", frameon=False)
    return encode(figure, "png")


def _ladder(finding: Finding) -> Picture:
    """The estimate as one control after another is taken out."""
    steps = dict(finding.controls)
    if finding.naive:
        steps = {"naive": finding.naive} | {f"less {name}": estimate for name, estimate in steps.items()}
    figure = Picture(figsize=(8.4, 0.7 + 0.32 * len(steps)))
    height = figure.get_figheight()
    axes = figure.add_axes((0.42, 0.5 / height, 0.55, 1 - 0.55 / height))
    for place, (name, estimate) in enumerate(steps.items()):
        colour = ORANGE if name == "naive" else BLUE
        axes.plot([estimate.low, estimate.high], [place, place], color=colour, linewidth=2)
        axes.plot(estimate.value, place, "o", color=colour)
    axes.axvline(finding.about.null, color="black", linewidth=0.8)
    axes.axvline(finding.about.smallest, color=GREY, linestyle="--", linewidth=0.8)
    axes.set_yticks(range(len(steps)), list(steps))
    axes.set(ylim=(len(steps) - 0.5, -0.5), xlabel=f"{finding.about.unit} (dashed: the smallest effect of interest)")
    return figure


def _heatmaps(exhibit: Heatmaps) -> Picture:
    rows, columns = next(iter(exhibit.panels.values())).shape
    lines = math.ceil(len(exhibit.panels) / 2)
    figure = Picture(figsize=(8.4, lines * (1.1 + rows * (0.42 if rows <= 8 else 0.24))), layout="constrained")
    panels = figure.subplots(lines, min(len(exhibit.panels), 2), squeeze=False).ravel()
    reach = max(1.0, *(float(panel.abs().max(axis=None)) for panel in exhibit.panels.values()))
    for axes, (title, panel) in zip(panels, exhibit.panels.items(), strict=False):
        if exhibit.signed:
            mesh = axes.pcolormesh(panel.to_numpy(float), cmap=DIVERGING, vmin=-reach, vmax=reach)
        else:
            mesh = axes.pcolormesh(panel.to_numpy(float), cmap="Greens", vmin=0, vmax=max(1.0, panel.max(axis=None)))
        axes.set_xticks(
            np.arange(columns) + 0.5, [label if isinstance(label, str) else f"{label:g}" for label in panel.columns]
        )
        axes.set_yticks(np.arange(rows) + 0.5, [str(label) for label in panel.index])
        axes.set(title=title, xlabel=panel.columns.name, ylabel=panel.index.name)
        if panel.size <= _MOST_NUMBERED_CELLS:
            _number_cells(axes, mesh, panel)
        elif not exhibit.signed:
            figure.colorbar(mesh, ax=axes)
        if exhibit.marked:
            corner = panel.columns.get_loc(exhibit.marked[1]), panel.index.get_loc(exhibit.marked[0])
            axes.add_patch(Rectangle(corner, 1, 1, fill=False, linewidth=2, clip_on=False))
    for unused in panels[len(exhibit.panels) :]:
        unused.set_axis_off()
    if exhibit.signed:
        figure.colorbar(mesh, ax=list(panels), label=exhibit.unit)
    return figure


def _matrix(exhibit: Matrix) -> Picture:
    values = exhibit.values
    size = len(exhibit.values)
    figure = Picture(figsize=(8.4, min(2 + 0.36 * size, 12)), layout="constrained")
    axes = figure.subplots()
    reach = max(0.1, float(values.abs().max(axis=None)))
    mesh = axes.pcolormesh(values.to_numpy(float), cmap=DIVERGING, vmin=-reach, vmax=reach)
    names = [name if len(name) <= 32 else f"…{name[-31:]}" for name in values.index]
    axes.set_xticks(np.arange(size) + 0.5, names, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(size) + 0.5, names)
    axes.tick_params(labelsize=min(9, 280 / size))
    axes.set(xlabel=values.columns.name, ylabel=values.index.name, ylim=(size, 0))
    if values.size <= _MOST_NUMBERED_CELLS:
        _number_cells(axes, mesh, values)
    for place in range(size):
        axes.add_patch(Rectangle((place, place), 1, 1, fill=False, linewidth=1, clip_on=False))
    figure.colorbar(mesh, ax=axes, label=exhibit.unit)
    return figure


def _number_cells(axes: Any, mesh: Any, panel: pd.DataFrame) -> None:
    for (row, column), value in np.ndenumerate(panel.to_numpy(float)):
        if np.isnan(value):
            continue
        colour = ink(mesh.to_rgba(value))
        axes.text(column + 0.5, row + 0.5, f"{value:z.2f}", ha="center", va="center", fontsize=9, color=colour)


def _scatter(exhibit: Scatter) -> Picture:
    across, up, kind = exhibit.points.columns
    shown = exhibit.points[:: math.ceil(len(exhibit.points) / _MOST_POINTS)]
    figure = Picture(figsize=(8.4, 3.9), layout="constrained")
    axes = figure.subplots()
    look: dict[str, Any] = {"s": 28 if len(shown) < 300 else 12, "alpha": 0.8, "linewidths": 0}
    named: list[tuple[Any, str]] = []
    if pd.api.types.is_float_dtype(shown[kind]):
        figure.colorbar(axes.scatter(shown[across], shown[up], c=shown[kind], **look), label=kind)
    else:
        kinds = shown.groupby(kind, sort=False)
        marks = (
            _MARKS if len(kinds) <= len(_MARKS) else [(f"C{n % 10}", "o^vsD"[n // 10 % 5]) for n in range(len(kinds))]
        )
        for (name, points), (colour, marker) in zip(kinds, marks, strict=False):
            named.append((axes.scatter(points[across], points[up], color=colour, marker=marker, **look), str(name)))
        named = named[:_MOST_NAMED_KINDS]
    if exhibit.line:
        ends = np.array([shown[across].min(), shown[across].max()])
        named.append((axes.plot(ends, exhibit.line[0] + exhibit.line[1] * ends, "--", color=GREY)[0], "fit"))
    if exhibit.guide == "diagonal":
        middle = float(shown[across].median())
        named.append((axes.axline((middle, middle), slope=1, color="black", linewidth=0.8), exhibit.diagonal))
    elif exhibit.guide:
        axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel=across, ylabel=up)
    if len(shown) < len(exhibit.points):
        axes.set_title(f"{len(shown):,} of {len(exhibit.points):,} points", loc="right", fontsize=9)
    if named:
        handles, names = zip(*named, strict=True)
        figure.legend(handles, [fill(name[:72], 36) for name in names], loc="outside right upper", frameon=False)
    return figure


def _curves(exhibit: Curves) -> Picture:
    figure = Picture(figsize=(8.4, 3.9), layout="constrained")
    axes = figure.subplots()
    for (name, band), (colour, _) in zip(exhibit.bands.items(), _MARKS, strict=False):
        layers = band.index.to_numpy(float)
        (score, low, high) = band.to_numpy(float).T
        axes.plot(layers, score, "o-", color=colour, markersize=4, label=name)
        if len(band) > 1:
            axes.fill_between(layers, low, high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(layers, low, high, color=colour)
    for (name, line), style in zip(exhibit.baselines.items(), ("--", ":"), strict=False):
        across = line.index.to_numpy(float) + ([-0.5, 0.5] if len(line) == 1 else 0)
        axes.plot(across, np.resize(line.to_numpy(float), len(across)), style, color="#444444", label=name)
    axes.axvline(exhibit.marked, color=GREY, linewidth=0.8, label=f"chosen layer, {exhibit.marked}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="layer", ylabel=exhibit.unit)
    if exhibit.bounded:  # a badly overfitted R² has no floor, and would squeeze the rest
        axes.set_ylim(max(axes.get_ylim()[0], -0.5), 1.02)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
