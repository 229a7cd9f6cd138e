"""Charts of what-if sweeps: lines, heat maps, and which input matters most."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize

from .. import sweeps
from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..basics.fields import argument
from ..display import shower
from ..scenario.scenario import Scenario, as_scenario
from ..sizing import verdicts
from ..sizing.budget import BOUND
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import BLUE, INK, ORANGE, PALE, RED, SERIES, shorten

_MOST_DRAWN = 120  # values along an axis; more would be finer than the picture
# The lightest blues would not show as a key on white.
_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.12, 1, 256))).with_extremes(bad=PALE)


def _name(column: str) -> str:
    if column in Scenario.fields:
        return Scenario.fields[column].label
    words = column.removesuffix("_bytes").replace("_bytes_", "_").replace("_", " ").capitalize()
    return "Least transfer time" if column == BOUND else words


def _text(column: str, value: Any) -> str:
    return shorten(value, 22) if isinstance(value, str) else shower(column)(value)


def _levels(column: "pd.Series[Any]") -> tuple[Any, pd.Index]:
    """Each row's place among the column's values, in order. Text with a unit goes by its number."""
    field = Scenario.fields.get(str(column.name))
    if column.dtype == "str" and field and field.kind and not field.convert:
        column = pd.Series(field.column(column.tolist(), lambda _: str(column.name)))
    if column.hasnans:
        raise InputError(f"{column.name} has blank cells, so it cannot be an axis")
    return pd.factorize(column, sort=True)


def sweep(
    grid: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    deadline_seconds: float | str | None = None,
    *,
    by: str | None = None,
    value: str = BOUND,
    ax: Axes | None = None,
) -> Chart:
    """A sweep's bound (or another result, `value`): a heat map over fields `x` and `y`, or lines along
    `x`, one for each value of `by`. Over any other swept field it shows the worst case.

    The deadline defaults to that of the scenario that was swept.
    """
    expect(grid, pd.DataFrame, "the table that sweep() returns")
    absent = [name for name in (x, y, by, value) if name is not None and name not in grid]
    refuse([unknown(name, map(str, grid.columns), "column") for name in absent])
    if y is not None and y not in Scenario.fields:
        value = y
        y = None
    fields = [str(name) for name in grid if name in Scenario.fields and len(grid)]
    swept = [name for name in fields if (grid[name] != grid[name].iloc[0]).any()]
    if not len(grid) or (x is None and not swept):
        raise InputError("the grid has no swept field to draw")
    x = x or next((name for name in swept if name not in (y, by)), swept[0])
    others = [name for name in swept if name not in (x, y, by)]
    if y is None and by is None and others:
        by, y = (others.pop(0), None) if grid[others[0]].nunique() <= len(SERIES) else (None, others.pop(0))
    second = y or by
    if second == x:
        raise InputError(f"{x} cannot be on both axes")
    with located("deadline_seconds"):
        given = grid.attrs.get("deadline_seconds") if deadline_seconds is None else deadline_seconds
        deadline = units.DURATION.parse(given) if given is not None and value == BOUND else None
    if "deadline_seconds" in swept and deadline_seconds is None:
        deadline = None

    # A matrix of the second field by the first. NaN, an impossible case, is the worst of all.
    x_codes, xs = _levels(grid[x])
    y_codes, ys = _levels(grid[second]) if second else (np.zeros(len(grid), int), pd.Index([""]))
    if len(xs) * len(ys) > sweeps.MOST_ROWS:
        raise InputError(f"{x} and {second} do not form a grid; make one with sweep()")
    sign = -1 if value in ("min_headroom_bytes", "usable_workers", "fits") else 1
    cells: Any = np.full(len(ys) * len(xs), -np.inf)
    with np.errstate(invalid="ignore"):
        np.maximum.at(cells, y_codes * len(xs) + x_codes, sign * grid[value].to_numpy(float))
    present = (cells != -np.inf).reshape(len(ys), len(xs))  # a filtered grid has holes
    cells = np.where(present, sign * cells.reshape(present.shape), np.nan)
    data = pd.DataFrame(
        {**({second: ys.repeat(len(xs))} if second else {}), x: np.tile(xs, len(ys)), value: cells.ravel()}
    )[present.ravel()]

    known, show = cells[~np.isnan(cells)], shower(value)
    if not len(known):
        finding = "No case is possible: " + listed(
            grid["problem"].dropna().unique() if "problem" in grid else []
        )
    elif deadline is None:
        span = f"from {show(known.min())} to {show(known.max())}"
        finding = f"{_name(value)} runs {span} over these {len(data):,} cases"
    else:
        late = f"{(known > deadline).sum():,} of {len(data):,} cases"
        finding = f"Transfers alone miss the {show(deadline)} deadline in {late}"
    if 0 < len(known) < len(data):
        finding += f"; {len(data) - len(known):,} are impossible"
    footer = "Bound, not a finish time: compute is not included, and every usable Mac takes part."
    footer += f" Worst case over {listed(_name(name).lower() for name in others)}." * bool(others)
    footer += " " + grid.attrs.get("held", "")
    if y is not None:
        return Chart(finding, data, footer, [_heat_map(cells, present, x, xs, y, ys, value, deadline)], ax)
    if len(ys) > len(SERIES):
        raise InputError(f"by: {by} has {len(ys):,} values, too many for lines; pass y={by!r} for a heat map")
    return Chart(finding, data, footer, [_lines(cells, x, xs, by, ys, value, deadline)], ax)


def _fitting(label: str, values: Any, show: Any) -> scales.Axis:
    """Log where the values span decades; else linear, reaching below zero if they do."""
    low, high = (float(min(values)), float(max(values))) if len(values) else (0, 1)
    if low > 0 and high > 20 * low:
        return scales.logarithmic(f"{label} (log scale)", (low, high), show)
    unit = 1.25 if show is human.link else 1
    axis = scales.linear(label, max(high, -low) / unit, show)
    steps = [unit * at for at, _ in axis.ticks]
    ticks = [-at for at in steps[:0:-1] if -at > low - steps[1]] + [
        at for at in steps if at < max(high, 0) + steps[1]
    ]
    ticks = ticks if len(ticks) > 1 else steps[:2]
    return scales.Axis(label, ticks[0], ticks[-1], tuple((at, show(at) if at else "0") for at in ticks))


def _positions(column: str, values: pd.Index, most: int) -> scales.Axis:
    """One equal step per value, whatever its size."""
    texts = {i: _text(column, values[i]) for i in _thinned(len(values), most).tolist()}
    return scales.Axis(_name(column), -0.5, len(values) - 0.5, tuple(texts.items()), grid=False)


def _thinned(count: int, most: int = _MOST_DRAWN) -> Any:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _lines(
    cells: Any, x: str, xs: pd.Index, by: str | None, ys: pd.Index, value: str, deadline: float | None
) -> Part:
    numeric = xs.dtype.kind in "if"
    x_axis = _fitting(_name(x), xs[[0, -1]], shower(x)) if numeric else _positions(x, xs, 5)
    known = cells[~np.isnan(cells)]
    ends = [*([known.min(), known.max()] if len(known) else []), *([deadline] if deadline else [])]
    y_axis = _fitting(_name(value), ends, shower(value))
    kept = _thinned(len(xs), 1000)
    along = xs.to_numpy()[kept] if numeric else kept

    def draw(ax: Axes) -> None:
        lasts = {}
        for row, color in zip(range(len(ys)), SERIES, strict=False):
            series = cells[row, kept]
            marker = "o" if len(kept) <= 30 else ""
            marks.line(ax, along, series, color, marker=marker, markersize=4, label=str(ys[row]))
            if by and not np.isnan(series).all():
                lasts[row] = marks.share_along(y_axis, series[~np.isnan(series)][-1])
        for row, share in zip(lasts, marks.spread_apart(list(lasts.values()), 0.05), strict=True):
            marks.label(ax, 1, share, _text(by or "", ys[row]), SERIES[row], transform=ax.transAxes)
        if by:
            marks.label(ax, 1, 1, _name(by), transform=ax.transAxes, dy=14)
        if deadline:
            marks.level(ax, deadline, f"deadline {human.duration(deadline)}")

    return Part(Panel(x_axis, y_axis, right_inches=1.7 if by else 0.4), draw)


def _heat_map(
    cells: Any, present: Any, x: str, xs: pd.Index, y: str, ys: pd.Index, value: str, deadline: float | None
) -> Part:
    known = cells[~np.isnan(cells)]
    scale = _fitting("", [known.min(), known.max()] if len(known) else [], shower(value))
    norm = (LogNorm if scale.log else Normalize)(scale.low, scale.high)
    columns, rows = _thinned(len(xs)), _thinned(len(ys))
    drawn = cells[np.ix_(rows, columns)]
    numbered = len(xs) <= 10 and len(ys) <= 10

    def draw(ax: Axes) -> None:
        x_edges, y_edges = (
            np.linspace(-0.5, len(all_) - 0.5, len(some) + 1) for all_, some in ((xs, columns), (ys, rows))
        )
        ax.pcolormesh(x_edges, y_edges, drawn, norm=norm, cmap=_SHADES, rasterized=not numbered)
        if deadline and (drawn > deadline).any() and (drawn <= deadline).any():
            # Along the cells' edges: between two swept values, nothing is known.
            late = drawn > deadline
            (j, i), (m, k) = np.nonzero(late[:, 1:] != late[:, :-1]), np.nonzero(late[1:] != late[:-1])
            gaps = np.full(len(i) + len(k), np.nan)
            across = np.column_stack(
                [np.r_[x_edges[i + 1], x_edges[k]], np.r_[x_edges[i + 1], x_edges[k + 1]], gaps]
            )
            up = np.column_stack(
                [np.r_[y_edges[j], y_edges[m + 1]], np.r_[y_edges[j + 1], y_edges[m + 1]], gaps]
            )
            for color, width in (("white", 4.5), (RED, 2.2)):
                marks.line(ax, across.ravel(), up.ravel(), color, linewidth=width, label="deadline")
        for (row, column), cell in np.ndenumerate(cells) if numbered else ():
            dark = not math.isnan(cell) and marks.share_along(scale, cell) > 0.6
            words = "impossible" * bool(present[row, column]) if math.isnan(cell) else shower(value)(cell)
            marks.label(ax, column, row, words, "white" if dark else INK, dx=0, size=8.5)

    stops = scale.ticks[:: math.ceil(len(scale.ticks) / 6)]
    keys = [
        Key(text, "#{:02x}{:02x}{:02x}".format(*_SHADES(float(norm(at)), bytes=True)[:3]))
        for at, text in stops
    ]
    keys += [Key("impossible" if present.all() else "no result", PALE)] * (len(known) < cells.size)
    keys += [Key(f"deadline {human.duration(deadline)}", RED, "-")] if deadline else []
    return Part(
        Panel(
            _positions(x, xs, 10 if xs.dtype.kind in "if" and numbered else 7),
            _positions(y, ys, 10),
            tuple(keys),
            right_inches=0.5,
        ),
        draw,
    )


def sensitivity(scenario: Scenario, factor: float = 2, ax: Axes | None = None) -> Chart:
    """Which input matters most: the bound with each one divided and multiplied by `factor`."""
    b = verdicts.bound(s := as_scenario(scenario))
    if not b.usable_workers:
        raise InputError(b.finding)
    factor = argument("factor", factor, units.NUMBER)
    table = sweeps.sensitivity(s, factor)
    lows, highs = table["low_seconds"].to_numpy(), table["high_seconds"].to_numpy()
    x = scales.linear("Least transfer time", max(lows.max(), highs.max()), human.duration, 8)

    def draw(ax: Axes) -> None:
        for seconds, color in ((lows, ORANGE), (highs, BLUE)):
            marks.bars(ax, range(len(table)), b.seconds, seconds, color)
        marks.upright(ax, x, b.seconds, f"now {human.duration(b.seconds)}")
        for row, ends in enumerate(zip(lows, highs, strict=True)):
            words = (
                f"{human.duration(min(ends))} to {human.duration(max(ends))}"
                if ends[0] != ends[1]
                else "no effect"
            )
            marks.label(ax, max(ends), row, words)

    keys = Key(f"input ÷ {factor:g}", ORANGE), Key(f"input × {factor:g}", BLUE)
    panel = Panel(x, scales.rows([_name(name) for name in table.index]), keys, right_inches=1.4)
    ends = sorted((lows[0], highs[0]))
    finding = f"{_name(table.index[0])} matters most: a factor of {factor:g} either way moves the bound "
    finding += f"between {human.duration(ends[0])} and {human.duration(ends[1])}"
    return Chart(finding, table, footers.transfers(s), [Part(panel, draw)], ax)
