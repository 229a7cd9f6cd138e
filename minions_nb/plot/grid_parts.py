"""The two ways to draw a sweep's cells: as lines, and as a heat map."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from ..display import formatter
from . import marks, scales
from .canvas import Key, Panel, Part, shading
from .cells import Cells, Swept, label_of, measure_of
from .style import INK, ORANGE, PALE, RED, SERIES

_MOST_CELLS = 120  # along an axis; more would be finer than the picture
_MOST_NUMBERED = 10  # cells along an axis that still have room for their figures
_MOST_POINTS = 1000


def _thinned(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spread positions among `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _even_axis(field: Swept, most_ticks: int) -> scales.Axis:
    """One equal step per value, whatever its size."""
    values = field.values.tolist()
    ticks = tuple((at, field.text(values[at])) for at in _thinned(len(values), most_ticks).tolist())
    return scales.Axis(label_of(field.name), -0.5, len(values) - 0.5, ticks, grid=False)


def _value_axis(cells: Cells, *others: float) -> scales.Axis:
    finite = cells.worst[np.isfinite(cells.worst)]
    ends = [finite.min(), finite.max()] if len(finite) else []
    return scales.fitting(label_of(cells.value), [*ends, *others], formatter(cells.value))


def lines(cells: Cells, current: tuple[float, ...] | None) -> Part:
    """A line along x for each value of the second field. `current` is a place among the values."""
    x, by = cells.x, cells.y
    if x.numeric:
        positions = x.values.to_numpy(float)
        x_axis = scales.fitting(label_of(x.name), positions[[0, -1]], formatter(x.name))
    else:
        positions, x_axis = np.arange(len(x.values), dtype=float), _even_axis(x, 5)
    y_axis = _value_axis(cells, *cells.distinct_limits)
    kept = _thinned(len(positions), _MOST_POINTS)
    limit_name = measure_of(cells.value).limit_name
    limits_are_level = all(len(np.unique(row[~np.isnan(row)])) <= 1 for row in cells.limits)
    along, marker = positions[kept], "o" if len(kept) <= 30 else ""

    def draw(ax: Axes) -> None:
        ends = {}
        for row, (series, color) in enumerate(zip(cells.worst[:, kept], SERIES, strict=False)):
            name = str(by.values[row]) if by else ""
            marks.line(ax, along, series, color, marker=marker, markersize=4, label=name)
            if np.isfinite(series).any():
                ends[row] = marks.share_along(y_axis, series[np.isfinite(series)][-1])
        if by:
            for row, share in zip(ends, marks.spread_apart(list(ends.values()), 0.05), strict=True):
                marks.label(ax, 1, share, by.text(by.values[row]), SERIES[row], transform=ax.transAxes)
            marks.label(ax, 1, 1, label_of(by.name), transform=ax.transAxes, dy=14)
        if limits_are_level:
            for limit in cells.distinct_limits:
                marks.level(ax, limit, f"{limit_name} {formatter(cells.value)(limit)}")
        else:
            for limits in cells.limits[:, kept]:
                marks.line(ax, along, limits, RED, linestyle="--", linewidth=1.2, label=limit_name)
        if current:
            at = float(np.interp(current[0], np.arange(len(positions)), positions))
            marks.upright(ax, x_axis, at, "current scenario")

    keys = () if limits_are_level else (Key(limit_name, RED, "--"),)
    return Part(Panel(x_axis, y_axis, keys, right_inches=1.7 if by else 0.4), draw)


def _draw_border(
    ax: Axes, missed: NDArray[np.bool_], met: NDArray[np.bool_], xs: marks.Floats, ys: marks.Floats
) -> None:
    """Between cells that miss and cells that meet, along the edges: nothing is known between two values."""
    rows, columns = np.nonzero(missed[:, 1:] & met[:, :-1] | met[:, 1:] & missed[:, :-1])
    upright = np.column_stack([xs[columns + 1], ys[rows], xs[columns + 1], ys[rows + 1]])
    rows, columns = np.nonzero(missed[1:] & met[:-1] | met[1:] & missed[:-1])
    level = np.column_stack([xs[columns], ys[rows + 1], xs[columns + 1], ys[rows + 1]])
    segments = np.concatenate([upright, level])
    if len(segments):
        pen_lifts = np.full((len(segments), 2), np.nan)
        x, y = np.hstack([segments, pen_lifts]).reshape(-1, 2).T
        for color, width in (("white", 4.5), (RED, 2.2)):
            marks.line(ax, x, y, color, linewidth=width, label="limit")


def _draw_numbers(ax: Axes, cells: Cells, scale: scales.Axis, current: tuple[float, ...] | None) -> None:
    for row, column in np.argwhere(cells.present).tolist():
        result = cells.worst[row, column]
        if math.isnan(result):
            words, color = "impossible", INK
        else:
            words = formatter(cells.value)(result)
            color = "white" if marks.share_along(scale, result) > 0.6 else INK
        dy = 0
        if current and abs(current[0] - column) < 0.5 and abs(current[1] - row) < 0.25:
            dy = 11 if current[1] < row else -11  # out from under the marker
        marks.label(ax, column, row, words, color, dx=0, dy=dy, size=8.5)


def _heat_map_keys(cells: Cells, current: tuple[float, ...] | None) -> tuple[Key, ...]:
    keys = []
    if len(cells.distinct_limits):  # the title has its figure; here, each new figure would need a new frame
        keys.append(Key(measure_of(cells.value).limit_name, RED, "-"))
    if np.isnan(cells.worst).any():
        keys.append(Key("impossible" if cells.present.all() else "no result", PALE))
    if current:
        keys.append(Key("current scenario", ORANGE, "D"))
    return tuple(keys)


def heat_map(cells: Cells, current: tuple[float, ...] | None) -> Part:
    """A shade for each cell, and a border where the limit is crossed. `current` is a place across and up."""
    assert cells.y
    height, width = cells.worst.shape
    scale, numbered = _value_axis(cells), max(height, width) <= _MOST_NUMBERED
    kept = np.ix_(_thinned(height, _MOST_CELLS), _thinned(width, _MOST_CELLS))
    drawn, missed = np.clip(cells.worst[kept], scale.low, scale.high), cells.missed[kept]
    xs = np.linspace(-0.5, width - 0.5, drawn.shape[1] + 1)
    ys = np.linspace(-0.5, height - 0.5, drawn.shape[0] + 1)

    def draw(ax: Axes) -> None:
        shades = shading(scale)
        if numbered:
            ax.pcolormesh(xs, ys, drawn, colorizer=shades)
            _draw_numbers(ax, cells, scale, current)
        else:  # one small image, where thousands of shapes would make SVG and PDF slow
            image = AxesImage(ax, interpolation="none", origin="lower", extent=(xs[0], xs[-1], ys[0], ys[-1]))
            image.set_data(shades.to_rgba(drawn, bytes=True))
            ax.add_image(image)
        _draw_border(ax, missed, ~missed & ~np.isnan(drawn), xs, ys)
        if current:
            marks.dots(ax, current[:1], current[1:], ORANGE, "D", 9, markeredgecolor=INK, label="current")

    x_axis = _even_axis(cells.x, 10 if cells.x.numeric and numbered else 7)
    keys = _heat_map_keys(cells, current)
    return Part(Panel(x_axis, _even_axis(cells.y, 10), keys, right_inches=1.25, shades=scale), draw)
