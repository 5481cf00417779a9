"""A circuit as a picture. Graphviz lays it out; matplotlib draws it, so that one drawing serves every format."""

import re
from collections import defaultdict

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from numpy.typing import NDArray

from .canvas import BLUE, DIVERGING, ORANGE, STYLE, Picture
from .grids import ink

Points = NDArray[np.float64]
_POINTS_PER_INCH = 72
_WIDEST = 11  # inches; a wider graph is squeezed sideways


def box_of(node: str) -> str:
    """The heads of a layer read the stream together, so they share a box."""
    return f"attn {node.partition('.')[0]}" if node[0].isdigit() else node


def element(node: str) -> str:
    """The id of a node's element in the SVG. An edge's is `edge-` and its rank."""
    return "node-" + re.sub(r"\W", "-", node)


def lay_out(edges: pd.DataFrame) -> tuple[dict[str, Points], list[Points]]:
    """Each node's corners, and each edge's Bézier points, from the sources at the bottom to the logits on top."""
    from pygraphviz import AGraph

    cells: dict[str, list[str]] = defaultdict(list)
    for writer in sorted(set(edges["writer"]), key=lambda node: (len(node), node)):
        cells[box_of(writer)].append(writer)
    cells |= {reader: [reader] for reader in edges["reader"] if reader not in cells}
    graph = AGraph(directed=True, strict=False, rankdir="BT", ranksep=0.3, nodesep=0.14)
    for box, nodes in sorted(cells.items()):
        label = "|".join(f"<p{number}>{node}" for number, node in enumerate(nodes))
        width = sum(0.2 + 0.075 * len(node) for node in nodes)
        graph.add_node(box, shape="record", label=label, width=width, height=0.26, fontsize=9, margin=0)
    strongest = edges["score"].abs().max() or 1
    for rank, (writer, reader, score) in enumerate(edges.itertuples(index=False)):
        port = f"p{cells[box_of(writer)].index(writer)}:n"
        graph.add_edge(
            box_of(writer), reader, str(rank), tailport=port, dir="none", weight=1 + int(9 * abs(score) / strongest)
        )
    graph.add_subgraph([box for box in cells if box == "logits"], rank="sink")
    graph.layout("dot")
    corners = {
        node: corner
        for box, nodes in cells.items()
        for node, corner in zip(nodes, _numbers(graph.get_node(box).attr["rects"]).reshape(-1, 2, 2), strict=True)
    }
    curves = {int(edge.name): _numbers(edge.attr["pos"]).reshape(-1, 2) for edge in graph.edges()}
    return corners, [curves[rank] for rank in range(len(edges))]


def _numbers(text: str) -> Points:
    return np.array(re.split("[ ,]", text), dtype=float)


@mpl.rc_context(STYLE)
def draw_graph(edges: pd.DataFrame, scores: pd.Series, title: str) -> Picture:
    corners, curves = lay_out(edges)
    every = np.concatenate([*corners.values(), *curves])
    low = every.min(axis=0) - 6
    high = every.max(axis=0) + 6
    width, height = (high - low) / _POINTS_PER_INCH
    squeeze = min(1, _WIDEST / width)
    above = 0.45 + 0.2 * title.count("\n")
    whole = np.array([max(width * squeeze, 7.6), height + above + 0.85])
    figure = Picture(figsize=tuple(whole))
    figure.text(0.5, 1 - 0.1 / whole[1], title, ha="center", va="top")
    across = width * squeeze / whole[0]
    axes = figure.add_axes(((1 - across) / 2, 0.85 / whole[1], across, height / whole[1]))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()

    strongest = edges["score"].abs().max() or 1
    for rank, (curve, score) in reversed(list(enumerate(zip(curves, edges["score"], strict=True)))):
        path = Path(curve, [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1))
        strength = (abs(score) / strongest) ** 0.7
        look = {
            "linewidth": 0.5 + 5 * strength,
            "alpha": 0.35 + 0.55 * strength,
            "color": ORANGE if score > 0 else BLUE,
        }
        axes.add_artist(PathPatch(path, fill=False, gid=f"edge-{rank}", **look))
    # A source's score is the whole gap, and would wash out the rest.
    inner = {node: scores[node] for node in corners if node[0].isdigit() or node.startswith("mlp")}
    reach = max(map(abs, inner.values()), default=1) or 1
    colours = ScalarMappable(Normalize(-reach, reach), DIVERGING)
    for node, (corner, opposite) in corners.items():
        fill = colours.to_rgba(np.array(inner[node])) if node in inner else (0.87, 0.87, 0.87, 1.0)
        box = Rectangle(
            tuple(corner), *(opposite - corner), facecolor=fill, edgecolor="#333333", linewidth=0.7, zorder=2
        )
        box.set_gid(element(node))
        axes.add_artist(box)
        x, y = (corner + opposite) / 2
        axes.text(
            x,
            y,
            node,
            ha="center",
            va="center_baseline",
            fontsize=9 * squeeze**0.7,
            color=ink(fill),
        )
    bar = figure.add_axes((0.3, 0.62 / whole[1], 0.4, 0.1 / whole[1]))
    figure.colorbar(colours, bar, orientation="horizontal", format="{x:z.2g}").ax.tick_params(labelsize=8)
    key = "Edges run upward, and into all heads of a box. Orange ones add to the gap, and blue ones take from it."
    bar.set_xlabel(f"a node's estimated share of the gap\n{key}", fontsize=8)
    return figure
