"""A figure's frame (axes, ticks, legends), and drawing a chart's marks on it, fast.

The frame is most of the cost of a picture and seldom changes, so its pixels are kept.
"""

import io
import re
import struct
import textwrap
import zlib
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray
from PIL.PngImagePlugin import putchunk

from .lettering import Lettering
from .scales import Axis
from .style import FAINT, GREY, INK, columns

WIDTH_INCHES, HEIGHT_INCHES = 10, 5.625  # a 16:9 slide
SCREEN_DPI = 96
_LETTER_INCHES = 0.082
_EDGE_INCHES = 0.22
_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=(s|min|h|days|[kMGT]?i?B|[kMG]bit/s)\b)")


class Key(NamedTuple):
    label: str
    color: str
    symbol: str = "s"  # a marker, or a line style


class Panel(NamedTuple):
    x: Axis
    y: Axis
    keys: tuple[Key, ...] = ()
    height: float = 1  # relative to the other panels
    right_inches: float = 0.3  # room for labels past the axis


class Part(NamedTuple):
    """A panel, and the function that puts the data on it."""

    panel: Panel
    draw: Callable[[Axes], object]


def wrap(text: str, most_columns: int, most_lines: int) -> str:
    width = max(20, most_columns * len(text) // max(1, columns(text)))
    joined = _BEFORE_A_UNIT.sub("\xa0", text)  # a number keeps its unit
    lines = textwrap.fill(joined, width, max_lines=most_lines, placeholder=" …", break_on_hyphens=False)
    return lines.replace("\xa0", " ")


def frame(ax: Axes, panel: Panel, x_labels: bool = True) -> None:
    ax.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    for side, axis, labelled in ((ax.xaxis, panel.x, x_labels), (ax.yaxis, panel.y, True)):
        side.set_minor_locator(NullLocator())
        side.set_tick_params(
            length=0, pad=5, labelcolor=GREY if axis.grid else INK, gridOn=axis.grid, grid_color=FAINT
        )
        side.set_ticks(
            [at for at, _ in axis.ticks], [text * labelled for _, text in axis.ticks], parse_math=False
        )
        side.set_label_text(axis.label * labelled, parse_math=False)
    ax.set(xlim=(panel.x.low, panel.x.high), ylim=(panel.y.low, panel.y.high))
    ax.xaxis.set_tick_params(pad=13)
    for text in ax.get_xticklabels():
        text.set_verticalalignment("baseline")  # by their tops, "1 s" and "1 h" would not line up
    ax.spines[["top", "right", "left"]].set_visible(False)
    if panel.keys:
        handles = [
            Line2D([], [], color=key.color, linestyle=key.symbol)  # type: ignore[arg-type,unused-ignore]
            if key.symbol in ("-", "--", ":")
            else Line2D([], [], color=key.color, marker=key.symbol, linestyle="", markersize=7)
            for key in panel.keys
        ]
        labels = [key.label for key in panel.keys]
        spacing: Any = {"borderaxespad": 0, "borderpad": 0.1, "handletextpad": 0.4, "columnspacing": 1.2}
        place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": min(len(labels), 8)}
        ax.legend(handles, labels, frameon=False, handlelength=1.4, fontsize=8.5, **place, **spacing)


class Canvas:
    """A slide-sized figure with these panels stacked between a title and a footer. Use it `styled()`."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        self.figure = Figure((WIDTH_INCHES, HEIGHT_INCHES), SCREEN_DPI)
        FigureCanvasAgg(self.figure)
        self._marks: list[Artist] = []
        self._background: Any = None
        # The layout is worked out from text lengths: measuring text would double the cost of a frame.
        letters = max(columns(text) for panel in panels for _, text in (*panel.y.ticks, (0, "00000")))
        left = _EDGE_INCHES + 0.1 + letters * _LETTER_INCHES + 0.22 * any(panel.y.label for panel in panels)
        width = WIDTH_INCHES - _EDGE_INCHES - max(panel.right_inches for panel in panels) - left
        labelled = [one.x != below.x for one, below in pairwise(panels)] + [True]
        above = [0.1 + 0.16 * bool(panel.keys) for panel in panels]
        under = [
            (0.26 + 0.2 * bool(panel.x.label)) * own for panel, own in zip(panels, labelled, strict=True)
        ]
        top = HEIGHT_INCHES - 0.68
        unit = (top - 0.52 - sum(above) - sum(under)) / sum(panel.height for panel in panels)
        for i, panel in enumerate(panels):
            top -= above[i] + (height := unit * panel.height)
            ax = self.figure.add_axes(
                (left / WIDTH_INCHES, top / HEIGHT_INCHES, width / WIDTH_INCHES, height / HEIGHT_INCHES)
            )
            frame(ax, panel, labelled[i])
            ax.yaxis.set_label_coords((_EDGE_INCHES + 0.14 - left) / width, 0.5)
            top -= under[i]
        edge = _EDGE_INCHES / WIDTH_INCHES
        self._title = self.figure.suptitle(
            "", x=edge, y=1 - 0.16 / HEIGHT_INCHES, ha="left", va="top", size=13.5
        )
        self._footer = self.figure.text(edge, 0.1 / HEIGHT_INCHES, "", va="bottom", size=7.5, color=GREY)

    def keep_background(self) -> None:
        self._renderer = Lettering(*self.figure.canvas.get_width_height(), SCREEN_DPI)
        self.figure.draw(self._renderer)
        self._background = self._renderer.copy_from_bbox(self.figure.bbox)

    def show(self, parts: Sequence[Part], title: str, footer: str) -> None:
        """Put these marks in place of the last ones."""
        for artist in self._marks:
            artist.remove()
        self._marks = []
        for ax, part in zip(self.figure.axes, parts, strict=True):
            ax.containers.clear()
            try:
                part.draw(ax)
            finally:
                marks = [*ax.images, *ax.collections, *ax.patches, *ax.lines, *ax.texts]
                self._marks += sorted(marks, key=lambda artist: artist.get_zorder())
        self._title.set_text(wrap(title, 92, 2))
        self._footer.set_text(wrap(footer, 172, 3))

    def png(self) -> bytes:
        """The kept background, with only the marks and the two texts drawn anew."""
        self._renderer.restore_region(self._background)
        for artist in (*self._marks, self._title, self._footer):
            artist.draw(self._renderer)
        return _png(np.asarray(self._renderer.buffer_rgba()))


def _png(rgba: NDArray[np.uint8]) -> bytes:
    """With no row filters: Pillow tries them all, which takes three times as long for no smaller a file."""
    height, width, _ = rgba.shape
    rows = np.pad(rgba.reshape(height, -1), ((0, 0), (1, 0)))
    file = io.BytesIO()
    file.write(b"\x89PNG\r\n\x1a\n")
    putchunk(file, b"IHDR", struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0))
    putchunk(file, b"IDAT", zlib.compress(rows.data, 1))
    putchunk(file, b"IEND")
    return file.getvalue()
