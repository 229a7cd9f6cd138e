"""The two ways to draw a sweep's cells: as lines, and as a heat map."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from ..display import formatter
from . import marks, scales
from .canvas import Key, Panel, Part, shading
from .cells import ODDS, Cells, Swept, label_of
from .style import INK, NEVER, ORANGE, PALE, RED, SERIES

_MOST_CELLS = 120  # along an axis; more would be finer than the picture
_MOST_NUMBERED = 10  # cells along an axis that still have room for their figures
_MOST_POINTS = 1000
_LETTERS_ACROSS = 90  # that the ticks of an x axis share


def _thinned(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` evenly spread positions among `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _even_axis(field: Swept, most_ticks: int, across: bool = True) -> scales.Axis:
    """One equal step per value, whatever its size."""
    values = field.values.tolist()
    places = _thinned(len(values), most_ticks).tolist()
    letters = _LETTERS_ACROSS // len(places) if across else 30
    ticks = tuple((at, field.text(values[at], letters)) for at in places)
    return scales.Axis(label_of(field.name), -0.5, len(values) - 0.5, ticks, grid=False)


def _value_axis(cells: Cells, *others: float) -> scales.Axis:
    if cells.value == ODDS:
        return scales.linear(cells.measure.label, 1, formatter(ODDS))
    finite = cells.worst[np.isfinite(cells.worst)]
    ends = [finite.min(), finite.max()] if len(finite) else []
    return scales.fitting(cells.measure.label, [*ends, *others], formatter(cells.value))


def _with_room_above(axis: scales.Axis, share: float) -> scales.Axis:
    """A strip past the last tick, for marks that have no value."""
    if axis.log:
        return axis._replace(high=axis.high * (axis.high / axis.low) ** share)
    return axis._replace(high=axis.high + (axis.high - axis.low) * share)


def _limit_words(cells: Cells, limit: float) -> str:
    name, figure = cells.measure.limit_name, formatter(cells.value)(limit)
    return f"{figure} {name}" if cells.value == ODDS else f"{name} {figure}"


def lines(cells: Cells, current: tuple[float, ...] | None) -> Part:
    """A line along x for each value of the second field. `current` is a place among the values."""
    x, by = cells.x, cells.y
    if x.numeric:
        positions = x.values.to_numpy(float)
        x_axis = scales.fitting(label_of(x.name), positions[[0, -1]], formatter(x.name))
    else:
        positions, x_axis = np.arange(len(x.values), dtype=float), _even_axis(x, 5)
    y_axis = _value_axis(cells, *cells.distinct_limits)
    if np.isinf(cells.worst).any():
        y_axis = _with_room_above(y_axis, 0.04 + 0.03 * len(cells.worst))
    kept = _thinned(len(positions), _MOST_POINTS)
    limit_name = cells.measure.limit_name
    limits_are_level = all(len(np.unique(row[~np.isnan(row)])) <= 1 for row in cells.limits)
    along, marker = positions[kept], "o" if len(kept) <= 30 else ""

    def draw(ax: Axes) -> None:
        ends = {}
        for row, (series, color) in enumerate(zip(cells.worst[:, kept], SERIES, strict=False)):
            name = str(by.values[row]) if by else ""
            marks.line(ax, along, series, color, marker=marker, markersize=4, label=name)
            at_edge = np.where(np.isinf(series), y_axis.high, series)
            if (never := np.isinf(series)).any():
                # Each line's crosses get their own height, or the last would hide the rest.
                heights, across = np.full(never.sum(), 0.98 - 0.025 * row), ax.get_xaxis_transform()
                marks.dots(ax, along[never], heights, color, "X", 7, label="never", transform=across)
            if not np.isnan(series).all():
                ends[row] = marks.share_along(y_axis, at_edge[~np.isnan(series)][-1])
        if by:
            for row, share in zip(ends, marks.spread_apart(list(ends.values()), 0.05), strict=True):
                marks.label(ax, 1, share, by.text(by.values[row], 22), SERIES[row], transform=ax.transAxes)
            marks.label(ax, 1, 1, label_of(by.name), transform=ax.transAxes, dy=14)
        if limits_are_level:
            for limit in cells.distinct_limits:
                marks.level(ax, limit, _limit_words(cells, limit))
        else:
            for limits in cells.limits[:, kept]:
                marks.line(ax, along, limits, RED, linestyle="--", linewidth=1.2, label=limit_name)
        if current:
            at = float(np.interp(current[0], np.arange(len(positions)), positions))
            marks.upright(ax, x_axis, at, "current scenario")

    keys: tuple[Key, ...] = () if limits_are_level else (Key(limit_name, RED, "--"),)
    if np.isinf(cells.worst).any():
        keys += (Key("never finishes", INK, "X"),)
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
            words, color = "no rate" if cells.unrated[row, column] else "impossible", INK
        elif math.isinf(result):
            words, color = "never", INK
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
        name = cells.measure.limit_name
        if cells.value == ODDS:
            name = _limit_words(cells, cells.distinct_limits[0])
        keys.append(Key(name, RED, "-"))
    if np.isinf(cells.worst).any():
        keys.append(Key("never finishes", NEVER))
    blanks = {"impossible": cells.impossible, "no rate": cells.unrated, "no result": ~cells.present}
    if names := [name for name, where in blanks.items() if where.any()]:
        keys.append(Key(" or ".join(names), PALE))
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
    drawn[np.isinf(cells.worst[kept])] = 2 * scale.high - scale.low  # past the scale is the colour of never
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
    return Part(
        Panel(x_axis, _even_axis(cells.y, 10, across=False), keys, right_inches=1.25, shades=scale), draw
    )
