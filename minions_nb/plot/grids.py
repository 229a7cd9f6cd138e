"""Charts of what-if sweeps: lines, heat maps, and which input matters most."""

import math

import pandas as pd
from matplotlib.axes import Axes

from .. import sweeps
from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..basics.fields import argument
from ..display import formatter
from ..scenario.scenario import Scenario, as_scenario
from ..sizing import verdicts
from ..sizing.budget import BOUND
from . import footers, grid_parts, marks, scales
from .canvas import Key, Panel, Part
from .cells import Cells, as_cells, label_of, measure_of
from .chart import Chart
from .style import BLUE, ORANGE, SERIES


def sweep(
    grid: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    deadline_seconds: float | str | None = None,
    *,
    by: str | None = None,
    value: str = BOUND,
    current: Scenario | None = None,
    ax: Axes | None = None,
) -> Chart:
    """A sweep's bound (or another result, `value`): a heat map over fields `x` and `y`, or lines along
    `x`, one for each value of `by`. Over any other swept field it shows the worst case.

    Each row is judged against its own `deadline_seconds` column, unless one is given here for all.
    `current` is a scenario whose place on the chart is marked.
    """
    expect(grid, pd.DataFrame, "the table that sweep() returns")
    absent = [name for name in (x, y, by, value) if name is not None and name not in grid]
    refuse([unknown(name, map(str, grid.columns), "column") for name in absent])
    if y is not None and y not in Scenario.fields:
        value, y = y, None
    if not pd.api.types.is_numeric_dtype(grid[value]):
        raise InputError(f"{value} is not a column of numbers, so it cannot be drawn")
    swept = _swept_fields(grid)
    x, y, by = _choose_axes(grid, swept, x, y, by)
    cells = as_cells(grid, x, y or by, value, _limits(grid, value, deadline_seconds))
    if y is None and len(cells.worst) > len(SERIES):
        count = len(cells.worst)
        raise InputError(f"by: {by} has {count:,} values, too many for lines; pass y={by!r} for a heat map")

    notes = [measure_of(value).caveat]
    if others := [name for name in swept if name not in (x, y or by)]:
        notes.append(f"Worst case over {listed(label_of(name).lower() for name in others)}.")
    notes += _held(grid)
    place = None
    if current is not None:
        place, note = _locate(cells, as_scenario(current), on_both_axes=y is not None)
        notes.append(note)
    part = grid_parts.lines(cells, place) if y is None else grid_parts.heat_map(cells, place)
    return Chart(_finding(cells, grid), cells.table(), " ".join(notes), [part], ax)


def _swept_fields(grid: pd.DataFrame) -> list[str]:
    return [
        name for name in grid.columns.tolist() if name in Scenario.fields and len(grid[name].unique()) > 1
    ]


def _choose_axes(
    grid: pd.DataFrame, swept: list[str], x: str | None, y: str | None, by: str | None
) -> tuple[str, str | None, str | None]:
    """Fill in what the caller left out. A second field gets lines if there are colours enough."""
    if not len(grid) or (x is None and not swept):
        raise InputError("the grid has no swept field to draw")
    x = x or next((name for name in swept if name not in (y, by)), swept[0])
    if y is None and by is None:
        second = next((name for name in swept if name != x and not grid[name].hasnans), None)
        if second and grid[second].nunique() > len(SERIES):
            y = second
        else:
            by = second
    if x == (y or by):
        raise InputError(f"{x} cannot be on both axes")
    return x, y, by


def _limits(grid: pd.DataFrame, value: str, deadline_seconds: float | str | None) -> marks.Floats | float:
    """What each row's value is judged against. NaN where there is nothing."""
    with located("deadline_seconds"):
        given = None if deadline_seconds is None else units.DURATION.parse(deadline_seconds)
    limit = measure_of(value).limit
    if limit != "deadline":
        return math.nan if limit is None else limit
    if given is not None:
        return float(given)
    if "deadline_seconds" not in grid:
        return math.nan
    column = grid["deadline_seconds"]
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=math.nan)
    with located("deadline_seconds"):
        return column.map(units.DURATION.parse, na_action="ignore").to_numpy(float, na_value=math.nan)


def _held(grid: pd.DataFrame) -> list[str]:
    """The sweep's own sentence about the inputs that it did not vary."""
    sentences = grid["held"].unique() if "held" in grid else []
    held = [sentence for sentence in sentences if isinstance(sentence, str) and sentence]
    return held if len(held) <= 1 else ["The rows also differ in inputs that were not swept."]


def _locate(cells: Cells, s: Scenario, on_both_axes: bool) -> tuple[tuple[float, ...] | None, str]:
    """The scenario's place among the swept values, if it has one, and a sentence that says so."""
    fields = [cells.x, cells.y] if on_both_axes and cells.y else [cells.x]
    places = tuple(place for field in fields if (place := field.place(s)) is not None)
    words = ", ".join(
        f"{label_of(field.name).lower()} {field.text(value)}"
        for field in fields
        if isinstance(value := getattr(s, field.name, None), int | float | str)
    )
    subject = f"The current scenario ({words})" if words else "The current scenario"
    if len(places) < len(fields):
        return None, f"{subject} is outside the swept values."
    return places, f"{subject} is marked."


def _finding(cells: Cells, grid: pd.DataFrame) -> str:
    known, limits, cases = cells.known, cells.distinct_limits, cells.present.sum()
    measure, show = measure_of(cells.value), formatter(cells.value)
    if not len(known):
        problems = grid["problem"].dropna().unique() if "problem" in grid else []
        return f"No case is possible: {listed(problems)}" if len(problems) else "No case is possible"
    if len(limits):
        limit = f"the {show(limits[0])}" if len(limits) == 1 else "the case's own"
        missed = measure.missed.format(f"{limit} {measure.limit_name}")
        finding = f"{missed} in {cells.missed.sum():,} of {cases:,} cases"
    else:
        span = f"from {show(known.min())} to {show(known.max())}"
        finding = f"{label_of(cells.value)} runs {span} over these {cases:,} cases"
    if len(known) < cases:
        finding += f"; {cases - len(known):,} are impossible"
    return finding


def sensitivity(scenario: Scenario, factor: float = 2, ax: Axes | None = None) -> Chart:
    """Which input matters most: the bound with each one divided and multiplied by `factor`."""
    s = as_scenario(scenario)
    result = verdicts.bound(s)
    if not result.usable_workers:
        raise InputError(result.finding)
    factor = argument("factor", factor, units.NUMBER)
    table = sweeps.sensitivity(s, factor)
    least, most = map(human.duration, sorted(table[["low_seconds", "high_seconds"]].iloc[0]))
    finding = (
        f"{label_of(table.index[0])} matters most: a factor of {factor:g} either way moves the bound "
        f"between {least} and {most}"
    )
    return Chart(finding, table, footers.transfers(s), [_swings_part(table, result.seconds, factor)], ax)


def _swings_part(table: pd.DataFrame, now_seconds: float, factor: float) -> Part:
    lows, highs = table["low_seconds"].to_numpy(), table["high_seconds"].to_numpy()
    x = scales.linear(label_of(BOUND), max(lows.max(), highs.max()), human.duration, 8)

    def draw(ax: Axes) -> None:
        for seconds, color in ((lows, ORANGE), (highs, BLUE)):
            marks.bars(ax, range(len(table)), now_seconds, seconds, color)
        marks.upright(ax, x, now_seconds, f"now {human.duration(now_seconds)}")
        for row, ends in enumerate(zip(lows, highs, strict=True)):
            words = "no effect" if ends[0] == ends[1] else human.span(ends, human.duration)
            marks.label(ax, max(ends), row, words)

    keys = Key(f"input ÷ {factor:g}", ORANGE), Key(f"input × {factor:g}", BLUE)
    return Part(Panel(x, scales.rows([label_of(name) for name in table.index]), keys, right_inches=1.4), draw)
