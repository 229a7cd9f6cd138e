"""A slide: its frame (axes, ticks, legends), and the marks, title and footer that go on it."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colorizer import Colorizer, ColorizingArtist
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from .scales import Axis
from .style import FAINT, GREY, INK, SHADES, columns, printable, wrap

WIDTH_INCHES, HEIGHT_INCHES = 10, 5.625  # a 16:9 slide
SCREEN_DPI = 96
_LETTER_INCHES = 0.082
_EDGE_INCHES = 0.22
_TITLE_INCHES, _FOOTER_INCHES = 0.68, 0.52


class Key(NamedTuple):
    """One entry of a legend.

    Attributes:
        label: Its words.
        color: The colour of its symbol.
        symbol: A matplotlib marker, or one of the line styles `-`, `--` and `:`.
    """

    label: str
    color: str
    symbol: str = "s"


class Panel(NamedTuple):
    """All of one plot but its data. Charts with equal panels can share a frame.

    Attributes:
        x: The axis across.
        y: The axis up.
        keys: The legend, which goes above.
        height: Its height, relative to the other panels of the chart.
        right_inches: Room past the axis for labels, or for the colour bar.
        shades: The scale of a heat map's colour bar.
    """

    x: Axis
    y: Axis
    keys: tuple[Key, ...] = ()
    height: float = 1
    right_inches: float = 0.3
    shades: Axis | None = None


class Part(NamedTuple):
    """A panel with its data.

    Attributes:
        panel: The frame.
        draw: Puts the data on axes that have that frame.
    """

    panel: Panel
    draw: Callable[[Axes], object]


def shading(scale: Axis) -> Colorizer:
    """The colour of each value on a scale, for a heat map and its colour bar alike."""
    norm = LogNorm(scale.low, scale.high) if scale.log else Normalize(scale.low, scale.high)
    return Colorizer(SHADES, norm)


def frame(ax: Axes, panel: Panel, x_labels: bool = True) -> None:
    """Give `ax` the panel's limits, ticks, legend and colour bar."""
    ax.set(xscale="log" if panel.x.log else "linear", yscale="log" if panel.y.log else "linear")
    x = panel.x if x_labels else panel.x._replace(label="", ticks=tuple((at, "") for at, _ in panel.x.ticks))
    for side, axis in ((ax.xaxis, x), (ax.yaxis, panel.y)):
        side.set_minor_locator(NullLocator())
        side.set_tick_params(
            length=0, pad=5, labelcolor=GREY if axis.grid else INK, gridOn=axis.grid, grid_color=FAINT
        )
        texts = [printable(text) for _, text in axis.ticks]
        side.set_ticks([at for at, _ in axis.ticks], texts, parse_math=False)
        side.set_label_text(printable(axis.label), parse_math=False)
    ax.set(xlim=(x.low, x.high), ylim=(panel.y.low, panel.y.high))
    ax.xaxis.set_tick_params(pad=13)
    for text in ax.get_xticklabels():
        text.set_verticalalignment("baseline")  # by their tops, "1 s" and "1 h" would not line up
    ax.spines[["top", "right", "left"]].set_visible(False)
    if panel.keys:
        _legend(ax, panel.keys)
    if panel.shades:
        _color_bar(ax, panel.shades)


def _legend(ax: Axes, keys: Sequence[Key]) -> None:
    def handle(key: Key) -> Line2D:
        if key.symbol in ("-", "--", ":"):
            return Line2D([], [], color=key.color, linestyle=key.symbol)  # type: ignore[arg-type,unused-ignore]
        return Line2D([], [], color=key.color, marker=key.symbol, linestyle="", markersize=7)

    ax.legend(
        [handle(key) for key in keys],
        [printable(key.label) for key in keys],
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=min(len(keys), 8),
        frameon=False,
        fontsize=8.5,
        borderaxespad=0,
        borderpad=0.1,
        handlelength=1.4,
        handletextpad=0.4,
        columnspacing=1.2,
    )


def _color_bar(ax: Axes, scale: Axis) -> None:
    bar = ax.figure.colorbar(ColorizingArtist(shading(scale)), cax=ax.inset_axes((1.02, 0, 0.022, 1)))
    bar.set_ticks([at for at, _ in scale.ticks], labels=[text for _, text in scale.ticks])
    bar.set_label(printable(scale.label), parse_math=False)
    bar.minorticks_off()
    bar.ax.tick_params(length=2, color=GREY, labelcolor=GREY)


class Canvas:
    """A slide-sized figure with these panels stacked between a title and a footer. Use it `styled()`.

    Attributes:
        figure: The matplotlib figure.
        marks: What `show` last put on the panels, in drawing order.
        title: The text above the panels.
        footer: The text below them.
    """

    def __init__(self, panels: Sequence[Panel], dpi: float = SCREEN_DPI) -> None:
        self.figure = Figure((WIDTH_INCHES, HEIGHT_INCHES), dpi)
        FigureCanvasAgg(self.figure)
        self.marks: list[Artist] = []
        self._stack(panels)
        edge = _EDGE_INCHES / WIDTH_INCHES
        self.title = self.figure.suptitle("", x=edge, y=1 - 0.16 / HEIGHT_INCHES, ha="left", size=13.5)
        self.footer = self.figure.text(edge, 0.1 / HEIGHT_INCHES, "", va="bottom", size=7.5, color=GREY)

    def _stack(self, panels: Sequence[Panel]) -> None:
        """Lay out in inches, from the lengths of texts: measuring them would double the cost of a frame."""
        letters = max([5, *(columns(text) for panel in panels for _, text in panel.y.ticks)])
        left = _EDGE_INCHES + 0.1 + letters * _LETTER_INCHES
        if any(panel.y.label for panel in panels):
            left += 0.22
        width = WIDTH_INCHES - _EDGE_INCHES - max(panel.right_inches for panel in panels) - left
        # Of panels that share an x axis, only the lowest labels it.
        labelled = [panel.x != below.x for panel, below in pairwise(panels)] + [True]
        above = [0.26 if panel.keys else 0.1 for panel in panels]
        under = [0.46 if panel.x.label else 0.26 for panel in panels]
        under = [inches if has_labels else 0 for inches, has_labels in zip(under, labelled, strict=True)]
        top = HEIGHT_INCHES - _TITLE_INCHES
        unit = (top - _FOOTER_INCHES - sum(above) - sum(under)) / sum(panel.height for panel in panels)
        for i, panel in enumerate(panels):
            height = unit * panel.height
            bottom = top - above[i] - height
            ax = self.figure.add_axes(
                (left / WIDTH_INCHES, bottom / HEIGHT_INCHES, width / WIDTH_INCHES, height / HEIGHT_INCHES)
            )
            frame(ax, panel, labelled[i])
            ax.yaxis.set_label_coords((_EDGE_INCHES + 0.14 - left) / width, 0.5)
            top = bottom - under[i]

    def show(self, parts: Sequence[Part], title: str, footer: str) -> None:
        """Put these marks in place of the last ones."""
        for artist in self.marks:
            artist.remove()
        self.marks = []
        for ax, part in zip(self.figure.axes, parts, strict=True):
            try:
                part.draw(ax)
            finally:  # the marks of a drawing that was interrupted must go next time too
                marks = [*ax.images, *ax.collections, *ax.patches, *ax.lines, *ax.texts]
                self.marks += sorted(marks, key=lambda artist: artist.get_zorder())
        self.title.set_text(wrap(title, 92, 2))
        text, size = wrap(footer, 172, 3), 7.5
        if text.endswith(" …"):  # smaller print loses no assumption
            text, size = wrap(footer, 184, 4), 6.4
        self.footer.set_text(text)
        self.footer.set_fontsize(size)
