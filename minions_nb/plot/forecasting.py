"""Charts of a forecast: the burn-down, what takes the time, what to change, and how many Macs."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.moments import day_and_time
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.scenario import Scenario, as_scenario
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart, expect_table
from .sizing import times_part
from .style import BLUE, FAINT, GREY, ORANGE, PALE, RED, SKY

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..deadline.forecasts import Forecast

_MOST_ROWS = 16
_MOST_SHADED = 120


def _calendar(start_seconds: float, most_seconds: float) -> scales.Axis:
    """Days and times from the start; for a job of minutes or of months, plain durations."""
    plain = scales.linear("Time from the start", most_seconds, human.duration, 6)
    step = plain.ticks[1][0]
    if not 600 <= step <= 2 * DAY_SECONDS:
        return plain
    marks_seconds = np.arange(-start_seconds % min(step, DAY_SECONDS), plain.high + 1, step).tolist()
    return plain._replace(
        label="", ticks=tuple((at, day_and_time(start_seconds + at)) for at in marks_seconds)
    )


def _as_forecast(value: "Forecast | Scenario") -> "Forecast":
    from ..deadline.forecasts import Forecast, forecast

    return value if isinstance(value, Forecast) else forecast(value)


def _office_hours(result: "Forecast", until_seconds: float) -> tuple[Floats, Floats]:
    """The stretches with fewer Macs than the week's mean: their starts, and their ends."""
    crew = result.crew
    edges, there = crew.calendar.edges_seconds, crew.by_stretch(np.ones(len(crew)))
    away = there < np.average(there, weights=np.diff(edges)) - 1e-6
    weeks = math.ceil(until_seconds / WEEK_SECONDS)
    offsets = np.arange(weeks if weeks * away.sum() <= _MOST_SHADED else 0)[:, None] * WEEK_SECONDS
    opens, closes = (offsets + edges[:-1][away]).ravel(), (offsets + edges[1:][away]).ravel()
    return opens[opens < until_seconds], closes[opens < until_seconds]


def burndown(result: "Forecast | Scenario", ax: Axes | None = None) -> Chart:
    """Records left over the calendar, with the P10 to P90 band, office hours shaded and the deadline."""
    result = _as_forecast(result)
    s, curve, start_seconds = result.scenario, result.backlog, result.crew.start_seconds
    if curve.empty:
        raise InputError(f"there is no burn-down to draw. {result!r}")
    seconds = curve.index.to_numpy()
    low, middle, high = curve.to_numpy().T
    end_seconds, deadline_seconds = seconds[-1], s.deadline_seconds
    if result.summary["p50_seconds"] == math.inf:
        end_seconds = min(end_seconds, max(2 * (deadline_seconds or 0), WEEK_SECONDS))
    # A deadline far past the end would squeeze the whole job into a sliver.
    marked = deadline_seconds if deadline_seconds and deadline_seconds <= 8 * end_seconds else None
    x = _calendar(start_seconds, max(end_seconds, 1.03 * (marked or 0)))
    y = scales.linear("Records left", high[seconds <= x.high].max())
    opens, closes = _office_hours(result, x.high)

    def draw(ax: Axes) -> None:
        marks.bars(ax, np.full(len(opens), y.high / 2), opens, closes, FAINT, y.high, label="office hours")
        marks.band(ax, seconds, low, high, SKY, alpha=0.45, label="P10 to P90")
        marks.line(ax, seconds, middle, BLUE, linewidth=2, label="P50")
        marks.deadline(ax, x, marked)

    keys = [Key("P50", BLUE, "-"), Key("P10 to P90", SKY)] if len(result.results) > 1 else []
    if len(opens):
        keys.append(Key("Macs are away, as in office hours", PALE))
    panel = Panel(x, y, tuple(keys), right_inches=0.4)
    return Chart(repr(result), curve, footers.forecast(s, len(result.results)), [Part(panel, draw)], ax)


def times(result: "Forecast | Scenario", ax: Axes | None = None) -> Chart:
    """The transfer bound beside compute time and the forecast, on a log axis."""
    result = _as_forecast(result)
    s, summary = result.scenario, result.summary
    if result.job is None:
        raise InputError(f"there are no times to draw. {result!r}")
    compute_seconds = s.records / result.job.rates.sum()
    rows = {
        "Transfers alone (bound)": (
            result.bound.seconds,
            f"at least {human.duration(result.bound.seconds)}",
            GREY,
        ),
        "Compute alone, Macs always on": (compute_seconds, human.duration(compute_seconds), GREY),
    }
    for name in ("p50", "p90"):
        seconds = summary[f"{name}_seconds"]
        rows[f"Forecast, {name.upper()}"] = (
            seconds,
            human.duration(seconds),
            RED if seconds > (s.deadline_seconds or 1e300) else BLUE,
        )
    cause = {"compute": "Compute", "link": "The link", "availability": "The Macs' availability"}[
        summary["bottleneck"]
    ]
    p50 = summary["p50_seconds"]
    finding = f"{cause} holds the job back: transfers need at least {human.duration(result.bound.seconds)}, "
    finding += (
        f"and the job takes {human.duration(p50)} at P50" if p50 < math.inf else "and the job never finishes"
    )
    data = pd.DataFrame({"time": list(rows), "seconds": [seconds for seconds, _, _ in rows.values()]})
    data["deadline_seconds"] = float(s.deadline_seconds or math.nan)
    return Chart(
        finding, data, footers.forecast(s, len(result.results)), [times_part(rows, s.deadline_seconds)], ax
    )


def actions(table: pd.DataFrame, ax: Axes | None = None) -> Chart:
    """The rows of `rank`: the P50 finish under each change, best first."""
    expect_table(table, "unchanged_p50_seconds", "rank")
    if table.empty:
        raise InputError("there are no actions to draw")
    shown, first = table.iloc[:_MOST_ROWS], table.iloc[0]
    deadline_seconds = None if math.isnan(first["deadline_seconds"]) else first["deadline_seconds"]
    now = first["unchanged_p50_seconds"]
    finishes, saved = np.r_[now, shown["p50_seconds"]], np.r_[0, shown["saved_seconds"]]
    odds = np.r_[first["unchanged_on_time_probability"], shown["on_time_probability"]]
    x = scales.linear(
        "Time to finish, P50",
        max([deadline_seconds or 0, *finishes[np.isfinite(finishes)]]),
        human.duration,
        6,
    )
    matters = (abs(saved) > 0.01 * now) | np.isinf(saved)
    likelier = odds > odds[0] + 0.05  # as with a later deadline, which saves no time

    def effect(row: int) -> str:
        if math.isnan(finishes[row]):
            return "unknown: measure its throughput"
        words = human.duration(finishes[row])
        if row and math.isfinite(saved[row]) and math.isfinite(finishes[row]):
            change = f"{'saves' if saved[row] > 0 else 'costs'} {human.duration(abs(saved[row]))}"
            words += f", {change if matters[row] else 'as now' if likelier[row] else 'no effect'}"
        return words + ("" if math.isnan(odds[row]) else f"; {odds[row]:.0%} on time")

    def draw(ax: Axes) -> None:
        ends = np.nan_to_num(finishes, posinf=x.high)
        colors = np.select([matters & (saved > 0) | likelier, matters], [BLUE, ORANGE], PALE).tolist()
        marks.bars(ax, range(len(ends)), 0, ends, [GREY, *colors[1:]])
        marks.deadline(ax, x, deadline_seconds)
        for row, end in enumerate(ends):
            marks.row_label(ax, end, row, effect(row))

    finding = "None of these changes brings the finish forward by more than 1%"
    if np.isnan(saved[1:]).all():
        finding = "What these changes do is unknown until throughput is measured"
    elif (matters[1] and saved[1] > 0) or likelier[1]:
        finding = f"Change this first: {shown.index[0]} ({effect(1)})"
    footer = "Forecast. Each change is applied alone, on the same random draws. Under 1% counts as no effect."
    panel = Panel(x, scales.rows(["As it is", *shown.index], 3), right_inches=2.4)
    return Chart(finding, table, footer, [Part(panel, draw)], ax)


def macs(scenario: Scenario, runs: int = 20, seed: int = 0, ax: Axes | None = None) -> Chart:
    """Finish time against the number of Macs, marking the point past which more make the job slower."""
    from ..deadline.inverse import finish_by_macs

    table = finish_by_macs(s := as_scenario(scenario), runs, seed)
    counts, p50, p90 = (
        table.index.to_numpy(),
        table["p50_seconds"].to_numpy(),
        table["p90_seconds"].to_numpy(),
    )
    if not np.isfinite(p50).any():
        raise InputError("the job never finishes, with any number of these Macs")
    best = int(p50.argmin())
    x = scales.logarithmic("Macs, the most productive first (log scale)", [1, counts[-1]])
    sizes = [
        size for size in (step * 10**power for power in range(6) for step in (1, 2, 5)) if size <= counts[-1]
    ]
    sizes = counts.tolist() if counts[-1] < 10 else sizes
    x = x._replace(low=0.9, high=1.15 * counts[-1], ticks=tuple((size, f"{size:,}") for size in sizes))
    y = scales.logarithmic(
        "Time to finish (log scale)", [*p50, *p90, s.deadline_seconds or p50[best]], human.duration
    )

    def draw(ax: Axes) -> None:
        marks.line(ax, counts, p90, SKY, linestyle=":", label="P90")
        marks.line(ax, counts, p50, BLUE, marker="o", markersize=4, label="P50")
        marks.dots(ax, [counts[best]], [p50[best]], BLUE, "*", 16, markeredgecolor="white")
        if s.deadline_seconds:
            marks.level(ax, s.deadline_seconds, f"deadline {human.duration(s.deadline_seconds)}")

    finding = f"The job is fastest on {human.plural(counts[best], 'Mac')}, at {human.duration(p50[best])}"
    if p50[-1] > 1.01 * p50[best]:
        finding += f"; past that, more make it slower: all {counts[-1]:,} take {human.duration(p50[-1])}"
    chancy = s.throughput_spread or s.mean_seconds_between_interruptions
    lines = (Key("P50", BLUE, "-"), Key("P90", SKY, ":")) if chancy else ()
    keys = *lines, Key("fastest", BLUE, "*")
    return Chart(
        finding, table, footers.forecast(s, runs if chancy else 1), [Part(Panel(x, y, keys), draw)], ax
    )
