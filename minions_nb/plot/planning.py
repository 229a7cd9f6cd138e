"""The chart of a plan: the fleet's calendar, and under it a row for each job."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb

from ..basics import human
from ..basics.arrays import Floats
from ..basics.errors import expect
from ..basics.schedules import WEEK_SECONDS
from . import marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .forecasting import calendar_axis
from .style import BLUE, FAINT, GREEN, GREY, INK, ORANGE, PALE, PURPLE, RED, SKY, shorten

if TYPE_CHECKING:  # importing them would load Numba for every chart
    from ..deadline.lineup import Booking
    from ..deadline.plans import Plan

_HUES = (BLUE, ORANGE, GREEN, PURPLE, SKY, GREY)  # red is for deadlines
_MOST_MARKS = 200  # more deadlines in a row would run into one line
_ELSEWHERE = {"rent": "Rent GPUs", "API": "Send to an API", "nowhere": "Nowhere to go"}


def _color(plan: "Plan", job: "Booking") -> str:
    """The hues as they are, then lighter, then darker. A job keeps its colour when the plan changes."""
    lap, hue = divmod(sorted(plan.rows, key=str).index(job.name), len(_HUES))
    mixed_with, share = (("white", 0), ("white", 0.5), (INK, 0.5), ("white", 0.7))[lap % 4]
    red, green, blue = (1 - share) * np.array(to_rgb(_HUES[hue])) + share * np.array(to_rgb(mixed_with))
    return to_hex((red, green, blue))


def _edges_seconds(plan: "Plan") -> Floats:
    """Where the calendar's rows start, and where its last one ends."""
    seconds = plan.calendar.index.to_numpy(float)
    if len(seconds) > 1:
        return np.append(seconds, 2 * seconds[-1] - seconds[-2])
    return np.array([0, *(plan.rows[job.name].p50_seconds for job in plan.kept[:1])], float)


def _dues_seconds(job: "Booking", worked_seconds: float) -> Floats:
    """The deadline of each round that was run."""
    if not job.recurs:
        return np.array([job.due_seconds], float)
    rounds = max(1, math.ceil((worked_seconds - job.start_seconds) / job.every_seconds))
    return job.due_seconds + job.every_seconds * np.arange(0, rounds, 1 + rounds // _MOST_MARKS, dtype=float)


def _time_axis(plan: "Plan") -> scales.Axis:
    lineup, worked_seconds = plan.lineup, _edges_seconds(plan)[-1]
    dues = [job.due_seconds for job in plan.kept or lineup.bookings if job.due_seconds < math.inf]
    # A deadline far past the end would squeeze all the work into a sliver.
    near = [due for due in dues if due <= 8 * worked_seconds or not plan.kept]
    near += [_dues_seconds(job, worked_seconds)[-1] for job in plan.kept if job.recurs]
    end_seconds = 1.02 * (max([worked_seconds, *near]) or WEEK_SECONDS)
    x = calendar_axis(lineup.start, lineup.timezone, end_seconds, undated_seconds=2 * WEEK_SECONDS)
    return x._replace(high=end_seconds, ticks=tuple(tick for tick in x.ticks if tick[0] <= end_seconds))


def _macs_there(plan: "Plan", until_seconds: float) -> tuple[Floats, Floats]:
    """The edges of the stretches of time, and the Macs that are free in each."""
    crew = plan.crew
    if not len(crew):
        return np.array([0, until_seconds]), np.zeros(1)
    weeks = np.arange(math.ceil(until_seconds / WEEK_SECONDS))
    opens = (weeks[:, np.newaxis] * WEEK_SECONDS + crew.calendar.edges_seconds[:-1]).ravel()
    there = np.tile(crew.by_stretch(np.ones(len(crew))), len(weeks))
    return np.append(opens[opens < until_seconds], until_seconds), there[opens < until_seconds]


def _steps(ax: Axes, edges: Floats, lows: Floats, highs: Floats, color: str, label: str) -> None:
    marks.band(ax, np.repeat(edges, 2)[1:-1], np.repeat(lows, 2), np.repeat(highs, 2), color, label=label)


def _fleet_part(plan: "Plan", x: scales.Axis) -> Part:
    edges, (stretches, there) = _edges_seconds(plan), _macs_there(plan, x.high)
    macs = plan.calendar.to_numpy()[: len(edges) - 1].T

    def draw(ax: Axes) -> None:
        _steps(ax, stretches, 0 * there, there, FAINT, "free")
        for job, own, top in zip(plan.kept, macs, macs.cumsum(axis=0), strict=True):
            _steps(ax, edges, top - own, top, _color(plan, job), job.name)
        marks.line(ax, np.repeat(stretches, 2)[1:-1], np.repeat(there, 2), PALE, linewidth=1)

    keys = [Key("Macs that are free", PALE, "-")]
    if any(job.deadline_seconds < math.inf for job in plan.kept):
        keys += [Key("Time allowed", GREY, ":"), Key("Deadline", RED, "d")]
    y = scales.whole("Macs", there.max(), 4)
    return Part(Panel(x, y._replace(high=1.03 * y.high), tuple(keys), right_inches=2), draw)


def _draw_deadlines(ax: Axes, job: "Booking", row: int, x: scales.Axis, worked_seconds: float) -> None:
    if job.deadline_seconds == math.inf:
        return
    dues = _dues_seconds(job, worked_seconds)
    starts = dues - job.deadline_seconds
    spans = np.column_stack([starts, dues, np.full(len(starts), np.nan)]).ravel()
    marks.line(ax, spans, np.full(len(spans), row), GREY, linestyle=":", linewidth=1, zorder=0.9)
    dues = dues[dues <= x.high]
    size = 7 if len(dues) <= 40 else 2.5
    marks.dots(ax, dues, np.full(len(dues), row), RED, "d", size, markeredgewidth=0, label=f"{job.name} due")


def _on_the_macs(plan: "Plan", job: "Booking") -> str:
    took = human.duration(plan.rows[job.name].p90_seconds)
    if job.deadline_seconds == math.inf:
        return f"{took}, no deadline"
    return f"{took} of {human.duration(job.deadline_seconds)}{' a round' if job.recurs else ''}"


def _jobs_part(plan: "Plan", x: scales.Axis) -> Part:
    edges = _edges_seconds(plan)
    others = [job for job in plan.lineup.bookings if job not in plan.kept]
    names = [shorten(job.name, 28) for job in (*plan.kept, *others)]

    def draw(ax: Axes) -> None:
        for row, job in enumerate(plan.kept):
            is_busy = plan.calendar[job.name].to_numpy()[: len(edges) - 1] > 1e-6
            if job.every_seconds < 3 * edges[1]:  # gaps between rounds would only be where samples fall
                is_busy = np.maximum.accumulate(is_busy)
            turns = edges[np.flatnonzero(np.diff(is_busy, prepend=False, append=False))]
            marks.bars(ax, row, turns[::2], turns[1::2], _color(plan, job))
            _draw_deadlines(ax, job, row, x, edges[-1])
            marks.label(ax, x.high, row, _on_the_macs(plan, job), dx=8)
        for row, job in enumerate(others, len(plan.kept)):
            result = plan.rows[job.name]
            price = "" if math.isnan(result.cost) else f", for {plan.money(result.cost)}"
            color = RED if result.where == "nowhere" else INK
            marks.label(ax, 0, row, f"Not on the Macs. {_ELSEWHERE[result.where]}{price}", color, dx=2)

    y = scales.rows(names, above=0)
    return Part(Panel(x, y, height=min(0.09 * len(names) + 0.04, 1) * max(1, len(names) / 7)), draw)


def _footer(plan: "Plan") -> str:
    lineup = plan.lineup
    zone = f" in {lineup.timezone}" if lineup.timezone else ""
    words = (
        f"Forecast from the rates given, from {lineup.start}{zone}. "
        "A free Mac takes a task of the highest job in the list that it can run. The colours show one run. "
        "At the right is each job's P90 finish against the time allowed."
    )
    if any(job.recurs for job in lineup.bookings):
        words += (
            " A recurring job's time is of its slowest round, and its cost is for "
            f"{human.duration(lineup.span_seconds)}."
        )
    return words


def plan(plan: "Plan") -> Chart:
    """The fleet's calendar, coloured by job. Under it are each job's deadlines, or where it went instead."""
    from ..deadline.plans import Plan

    expect(plan, Plan, "the result of plan()")
    x = _time_axis(plan)
    # A job's row goes with its Macs, so that the fingerprint also covers the jobs that went elsewhere.
    macs = plan.calendar.melt(var_name="job", value_name="macs", ignore_index=False).reset_index()
    jobs = plan.table[["where", "p90_seconds", "deadline_seconds", "cost"]].reset_index()
    data = pd.merge(jobs, macs, how="left", on="job")
    return Chart(plan.finding, data, _footer(plan), [_fleet_part(plan, x), _jobs_part(plan, x)])
