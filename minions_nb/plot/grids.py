"""Charts of what-if sweeps: lines, heat maps, and which input matters most."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..basics.fields import argument
from ..display import formatter
from ..scenario.scenario import Scenario, as_scenario
from ..sensitivity import sensitivity as swings
from ..sizing import verdicts
from ..sizing.budget import BOUND, EARLIEST
from ..sizing.solve import solve
from . import footers, grid_parts, marks, scales
from .canvas import Key, Panel, Part
from .cells import ODDS, Cells, as_cells, label_of, lacks_rate, measure_of
from .chart import Chart
from .style import BLUE, GREEN, ORANGE, SERIES

# For inputs whose label cannot open a sentence.
_SUBJECTS = {
    "records": "The number of records",
    "workers": "The number of Macs",
    "arriving_records_per_second": "The rate of new records",
    "throughput_scale": "Throughput",
    "input_tokens_per_record": "The number of tokens in",
    "output_tokens_per_record": "The number of tokens out",
    "concurrent_records": "The number of records at once",
}


def sweep(
    grid: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    deadline_seconds: float | str | None = None,
    *,
    by: str | None = None,
    value: str | None = None,
    current: Scenario | None = None,
    ax: Axes | None = None,
) -> Chart:
    """A sweep's result, `value`: a heat map over fields `x` and `y`, or lines along `x`, one for each
    value of `by`. Over any other swept field it shows the worst case.

    By default the value is the nearest to a finish that the grid has: the odds, the earliest finish,
    or the transfer bound.

    Each row is judged against its own `deadline_seconds` column, unless one is given here for all.
    `current` is a scenario whose place on the chart is marked. Where the chart is of its bound, the
    title also gives the most records that it leaves possible.
    """
    expect(grid, pd.DataFrame, "the table that sweep() returns")
    absent = [name for name in (x, y, by, value) if name is not None and name not in grid]
    refuse([unknown(name, map(str, grid.columns), "column") for name in absent])
    if y is not None and y not in Scenario.fields:
        value, y = y, None
    why_this_value = ""
    if value is None:
        value, why_this_value = _default_value(grid, has_new_deadline=deadline_seconds is not None)
    if not pd.api.types.is_numeric_dtype(grid[value]):
        raise InputError(f"{value} is not a column of numbers, so it cannot be drawn")
    swept = _swept_fields(grid)
    x, y, by = _choose_axes(grid, swept, x, y, by)
    cells = as_cells(grid, x, y or by, value, _limits(grid, value, deadline_seconds))
    if y is None and len(cells.worst) > len(SERIES):
        count = len(cells.worst)
        raise InputError(f"by: {by} has {count:,} values, too many for lines; pass y={by!r} for a heat map")

    notes = [cells.measure.caveat, why_this_value]
    if others := [name for name in swept if name not in (x, y or by)]:
        notes.append(f"Worst case over {listed(label_of(name).lower() for name in others)}.")
    notes += _held(grid)
    place, finding = None, _finding(cells, grid)
    if current is not None:
        place, note = _locate(cells, s := as_scenario(current), on_both_axes=y is not None)
        notes.append(note)
        finding += _most_records(cells, s)
    part = grid_parts.lines(cells, place) if y is None else grid_parts.heat_map(cells, place)
    return Chart(finding, cells.table(), " ".join(filter(None, notes)), [part], ax)


def _default_value(grid: pd.DataFrame, has_new_deadline: bool) -> tuple[str, str]:
    """The column to draw, and a sentence where a reader would expect another."""
    if ODDS in grid and grid[ODDS].notna().any() and not has_new_deadline:
        return ODDS, ""
    if "p90_seconds" in grid:  # it meets a deadline just when the odds reach 90%
        return "p90_seconds", ""
    unrated = int(lacks_rate(grid).sum())
    if EARLIEST in grid and not (unrated and BOUND in grid):
        return EARLIEST, ""
    if BOUND not in grid:
        raise InputError(unknown(BOUND, map(str, grid.columns), "column"))
    if unrated:
        return (
            BOUND,
            f"The earliest finish is not shown: a usable Mac has no rate in {human.plural(unrated, 'row')}.",
        )
    return BOUND, ""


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
    if value == ODDS and given is not None and not np.all(grid.get("deadline_seconds") == given):
        raise InputError(
            "deadline_seconds: the odds are those of the sweep's own deadline; "
            "sweep again with this one, or pass value='p90_seconds'"
        )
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


def _most_records(cells: Cells, s: Scenario) -> str:
    """A sentence to follow the finding, if the chart judges the scenario's own bound and deadline."""
    own_bound = EARLIEST if s.has_throughput else BOUND
    if cells.value != own_bound or s.deadline_seconds not in cells.distinct_limits.tolist():
        return ""
    if cells.unrated.any() or not len(cells.known):
        return ""
    most = solve(s, "records").value
    if most is None:
        return ". In the current scenario, not even one record fits"
    return f". In the current scenario, at most {units.COUNT.limit(most, up=False)} records fit"


def _finding(cells: Cells, grid: pd.DataFrame) -> str:
    known, limits, cases = cells.known, cells.distinct_limits, cells.present.sum()
    measure, show = cells.measure, formatter(cells.value)
    if not len(known) and cells.unrated.any():
        return "No case has a finish time: a usable Mac has no rate"
    if not len(known) and cells.value == ODDS and "deadline_seconds" not in grid:
        raise InputError(f"{ODDS}: needs a deadline; give the scenario one, or pass value='p90_seconds'")
    if not len(known):
        problems = grid["problem"].dropna().unique() if "problem" in grid else []
        return f"No case is possible: {listed(problems)}" if len(problems) else "No case is possible"
    if len(limits):
        limit = f"the {show(limits[0])}" if len(limits) == 1 else "the case's own"
        missed = measure.missed.format(f"{limit} {measure.limit_name}")
        finding = f"{missed} in {cells.missed.sum():,} of {cases:,} cases"
    elif np.isinf(known).all():
        finding = f"The job never finishes in {len(known):,} of {cases:,} cases"
    else:
        finite = known[np.isfinite(known)]
        span = f"from {show(finite.min())} to {show(finite.max())}"
        finding = f"{measure.label} runs {span} over these {cases:,} cases"
    if np.isfinite(known).any() and (never := np.isinf(known).sum()):
        finding += f"; in {never:,} the job never finishes"
    if impossible := cells.impossible.sum():
        finding += f"; {impossible:,} {'is' if impossible == 1 else 'are'} impossible"
    if unrated := cells.unrated.sum():
        finding += f"; {unrated:,} {'has' if unrated == 1 else 'have'} no rate"
    return finding


def sensitivity(scenario: Scenario, factor: float = 2, ax: Axes | None = None) -> Chart:
    """Which input matters most: the result with each one divided and multiplied by `factor`.

    With a throughput the result is the earliest finish, and without one the transfer bound.
    """
    s = as_scenario(scenario)
    result = verdicts.bound(s)
    if not result.usable_workers:
        raise InputError(result.finding)
    if s.has_throughput and not result.has_rates:
        s.resolved.check_throughput()
    factor = argument("factor", factor, units.NUMBER)
    table = swings(s, factor)
    if result.has_rates:
        finding = _what_matters(table, factor, "the earliest finish at the given rates")
        part = _swings_part(table, "Earliest finish at the given rates", result.earliest_seconds, factor)
    else:
        finding = _what_matters(table, factor, "the bound")
        part = _swings_part(table, label_of(BOUND), result.seconds, factor)
    return Chart(finding, table, footers.bound(s), [part], ax)


def _what_matters(table: pd.DataFrame, factor: float, result: str) -> str:
    name = table.index[0]
    least, most = sorted(table[["low_seconds", "high_seconds"]].iloc[0])
    if least == math.inf:
        return f"At the given rates the job never finishes, even with one input changed {factor:g}-fold"
    opening = f"{_SUBJECTS.get(name, label_of(name))} matters most"
    soonest, latest = human.duration(least), human.duration(most)
    if name == "schedule":
        return f"{opening}: Macs that are always free move {result} from {latest} to {soonest}"
    return f"{opening}: a factor of {factor:g} either way moves {result} between {soonest} and {latest}"


def _swings_part(table: pd.DataFrame, label: str, now_seconds: float, factor: float) -> Part:
    seconds = table[["low_seconds", "high_seconds"]].to_numpy()
    times = np.append(seconds, now_seconds)
    # A bar that never ends runs to the edge, well past the others.
    room = 1.25 if np.isinf(times).any() else 1
    x = scales.linear(label, room * times[np.isfinite(times)].max(initial=0), human.duration, 8)
    if np.isinf(times).all():
        x = x._replace(ticks=())
    ends, now = np.minimum(seconds, x.high), min(now_seconds, x.high)
    rows, high_colors = range(len(table)), [GREEN if name == "schedule" else BLUE for name in table.index]

    def draw(ax: Axes) -> None:
        marks.bars(ax, rows, now, ends[:, 0], ORANGE, label="low")
        marks.bars(ax, rows, now, ends[:, 1], high_colors, label="high")
        marks.upright(ax, x, now, f"now {human.duration(now_seconds)}")
        for row, (low, high) in enumerate(seconds):
            words = "no effect" if low == high else human.span((low, high), human.duration)
            marks.label(ax, max(now, *ends[row]), row, words)

    keys = [Key(f"input ÷ {factor:g}", ORANGE), Key(f"input × {factor:g}", BLUE)]
    if "schedule" in table.index:
        keys.append(Key("Macs always free", GREEN))
    y = scales.rows([label_of(name) for name in table.index])
    return Part(Panel(x, y, tuple(keys), right_inches=1.4), draw)
