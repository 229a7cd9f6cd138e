"""Marks that several charts use. `look` is always further properties of the matplotlib artist."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform, Transform, TransformedPath, offset_copy
from numpy.typing import ArrayLike, NDArray

from ..basics import human
from .scales import Axis
from .style import INK, RED, printable

Floats = NDArray[np.floating]
# Labels are not clipped, but `add_artist` spends time making a clip path for any that has none.
_UNUSED_CLIP = TransformedPath(Path.unit_rectangle(), IdentityTransform())


def line(ax: Axes, x: ArrayLike, y: ArrayLike, color: str, **look: Any) -> None:
    # `add_artist` and its kin skip the autoscaling that `plot` pays for; the frame has set the limits.
    ax.add_artist(Line2D(x, y, color=color, **look))


def dots(
    ax: Axes, x: ArrayLike, y: ArrayLike, color: str, marker: str = "o", size: float = 8, **look: Any
) -> None:
    line(ax, x, y, color, marker=marker, markersize=size, linestyle="", clip_on=False, **look)


def band(ax: Axes, x: ArrayLike, lows: ArrayLike, highs: ArrayLike, color: str, **look: Any) -> None:
    outline = np.column_stack([np.append(x, np.flip(x)), np.append(lows, np.flip(highs))])
    ax.add_artist(Polygon(outline, facecolor=color, linewidth=0, **look))


def bars(
    ax: Axes,
    rows: ArrayLike,
    lefts: ArrayLike,
    rights: ArrayLike,
    colors: str | Sequence[str],
    height: float = 0.64,
    **look: Any,
) -> None:
    middles, lefts, rights = np.broadcast_arrays(np.asarray(rows, float), lefts, rights)
    x = np.stack([lefts, rights, rights, lefts], axis=-1)
    y = middles[:, None] + np.array([-0.5, -0.5, 0.5, 0.5]) * height
    corners = list(np.stack([x, y], axis=-1))
    ax.add_collection(PolyCollection(corners, facecolors=colors, linewidths=0, **look), autolim=False)


def label(
    ax: Axes,
    x: float,
    y: float,
    text: str,
    color: str = INK,
    *,
    dx: float = 6,
    dy: float = 0,
    transform: Transform | None = None,
    va: Literal["top", "center", "bottom"] = "center",
    size: float = 9,
    **look: Any,
) -> None:
    """Text beside a point: to its right, or to its left if `dx` is negative."""
    moved = offset_copy(transform or ax.transData, ax.get_figure(root=True), dx, dy, "points")
    side: Literal["left", "right", "center"] = "left" if dx > 0 else "right" if dx else "center"
    artist = Text(x, y, printable(text), color=color, verticalalignment=va, horizontalalignment=side, **look)
    artist.set_fontsize(size)  # through keywords, these three cost more than the rest together
    artist.set_transform(moved)
    artist.set_clip_on(False)
    artist.set_clip_path(_UNUSED_CLIP)
    ax.add_artist(artist)


def share_along(axis: Axis, value: float) -> float:
    """Where a value falls on an axis, from 0 to 1."""
    scale = math.log if axis.log else float
    return (scale(value) - scale(axis.low)) / (scale(axis.high) - scale(axis.low))


def upright(ax: Axes, axis: Axis, x: float, text: str, color: str = INK) -> None:
    """A dashed line across the panel, named at its top on the side that has room."""
    line(ax, [x, x], [0, 1], color, linestyle="--", linewidth=1.2, transform=ax.get_xaxis_transform())
    dx = -4 if share_along(axis, x) > 0.7 else 4
    label(ax, x, 1, text, color, dx=dx, dy=-2, transform=ax.get_xaxis_transform(), va="top")


def level(ax: Axes, y: float, text: str, color: str = RED) -> None:
    """A dashed line along the panel, named at its left end."""
    line(ax, [0, 1], [y, y], color, linestyle="--", linewidth=1.2, transform=ax.get_yaxis_transform())
    label(ax, 0, y, text, color, dx=3, dy=2, transform=ax.get_yaxis_transform(), va="bottom")


def deadline(ax: Axes, axis: Axis, seconds: float | None) -> None:
    if seconds is not None:
        upright(ax, axis, seconds, f"deadline {human.duration(seconds)}", RED)


def row_label(
    ax: Axes,
    x: float,
    row: float,
    text: str,
    color: str = INK,
    dx: float = 6,
    line_at: float | None = math.inf,
) -> None:
    """On a white ground, so that a dashed line behind it does not strike it through.

    The ground is slow to draw, so it is left out if the line's place, `line_at`, is None or to the left.
    """
    if line_at is None or line_at <= x:
        label(ax, x, row, text, color, dx=dx)
    else:
        label(ax, x, row, text, color, dx=dx, bbox={"facecolor": "white", "linewidth": 0, "pad": 1})


def spread_apart(shares: Sequence[float], gap: float) -> list[float]:
    """Positions from 0 to 1 for labels that want to be at `shares`, at least `gap` apart."""
    order = np.argsort(shares)
    steps = gap * np.arange(len(order))
    placed = np.maximum.accumulate(np.clip(np.asarray(shares, float)[order], 0, 1) - steps)
    placed = np.minimum(placed, 1 - steps[-1:]) + steps
    return [float(share) for share in placed[np.argsort(order)]]
