"""Charts of a forecast: the burn-down, what takes the time, what to change, and how many Macs."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human, moments
from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.scenario import Scenario, as_scenario
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart, expect_table
from .sizing import rows_at_rates, times_part
from .style import BLUE, FAINT, GREY, ORANGE, PALE, RED, SKY

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..deadline.forecasts import Forecast

_MOST_ROWS = 16
_MOST_SHADED = 120
CAUSES = {
    "compute": "Compute",
    "link": "The link",
    "availability": "The Macs' availability",
    "task size": "The size of a task",
}


def calendar_axis(
    start: str, timezone: str | None, most_seconds: float, undated_seconds: float = WEEK_SECONDS
) -> scales.Axis:
    """Days and times from the start, on the zone's clock.

    A job of minutes, or one with no date that is longer than `undated_seconds`, has plain durations.
    """
    plain = scales.linear("Time from the start", most_seconds, human.duration, 6)
    step, start_seconds = plain.ticks[1][0], moments.seconds_from_monday(start, timezone)
    is_dated = moments.is_dated(start)
    if step < 600 or (plain.high > undated_seconds and not is_dated):
        return plain

    def tick(seconds: float) -> tuple[float, str]:
        if not is_dated:
            return seconds, moments.day_and_time(start_seconds + seconds)
        day, date, time = moments.after(start, seconds, timezone).split()
        if step < DAY_SECONDS:
            return seconds, f"{day} {time}"
        # Midnight moves when the clocks change, so it is found from the date at noon.
        day, date, _ = moments.after(start, seconds + DAY_SECONDS / 2, timezone).split()
        return moments.seconds_between(start, f"{date} 00:00", timezone) if seconds else 0, f"{day} {date}"

    marks_seconds = np.arange(-start_seconds % min(step, DAY_SECONDS), plain.high + 1, step).tolist()
    return plain._replace(label="", ticks=tuple(map(tick, marks_seconds)))


def as_forecast(value: "Forecast | Scenario") -> "Forecast":
    from ..deadline.forecasts import Forecast, forecast

    return value if isinstance(value, Forecast) else forecast(value)


def _office_hours(result: "Forecast", until_seconds: float) -> tuple[Floats, Floats]:
    """The stretches with fewer Macs than the week's mean: their starts, and their ends."""
    crew = result.progress.whole_crew if result.progress else result.crew
    edges, there = crew.calendar.edges_seconds, crew.by_stretch(np.ones(len(crew)))
    away = there < np.average(there, weights=np.diff(edges)) - 1e-6
    weeks = math.ceil(until_seconds / WEEK_SECONDS)
    offsets = np.arange(weeks if weeks * away.sum() <= _MOST_SHADED else 0)[:, None] * WEEK_SECONDS
    opens, closes = (offsets + edges[:-1][away]).ravel(), (offsets + edges[1:][away]).ravel()
    return opens[opens < until_seconds], closes[opens < until_seconds]


def burndown(result: "Forecast | Scenario", ax: Axes | None = None) -> Chart:
    """Records left over the calendar, with the P10 to P90 band, office hours shaded and the deadline.

    For a running job, it shows what was done, and the plan if there was one.
    """
    result = as_forecast(result)
    s, curve = result.scenario, result.backlog
    if curve.empty:
        raise InputError(f"there is no burn-down to draw. {result!r}")
    seconds = curve.index.to_numpy()
    low, middle, high = curve.to_numpy().T
    end_seconds, deadline_seconds = seconds[-1], s.deadline_seconds
    if result.summary["p50_seconds"] == math.inf:
        end_seconds = min(end_seconds, max(2 * (deadline_seconds or 0), WEEK_SECONDS))
    plan = result.plan.backlog["p50_records"] if result.plan else pd.Series()
    if len(plan):  # a plan that was far too slow runs off the chart
        end_seconds = max(end_seconds, min(plan.index[-1], 2 * end_seconds))
    now_seconds = result.progress.now_seconds if result.progress else 0
    # A deadline far past the end would squeeze the whole job into a sliver.
    marked = deadline_seconds if deadline_seconds and deadline_seconds <= 8 * end_seconds else None
    x = calendar_axis(s.start, s.timezone, max(end_seconds, 1.03 * (marked or 0)))
    y = scales.linear("Records left", high[seconds <= x.high].max())
    opens, closes = _office_hours(result, x.high)

    def draw(ax: Axes) -> None:
        marks.bars(ax, np.full(len(opens), y.high / 2), opens, closes, FAINT, y.high, label="office hours")
        marks.band(ax, seconds, low, high, SKY, alpha=0.45, label="P10 to P90")
        if len(plan):
            marks.line(ax, plan.index, plan, GREY, linestyle="--", label="plan")
        done, ahead = seconds <= now_seconds, seconds >= now_seconds
        marks.line(ax, seconds[ahead], middle[ahead], BLUE, linewidth=2, label="P50")
        if result.progress:
            marks.line(ax, seconds[done], middle[done], ORANGE, linewidth=3, label="done")
        marks.deadline(ax, x, marked)

    keys = [Key("P50", BLUE, "-"), Key("P10 to P90", SKY)] if len(result.results) > 1 else []
    if result.progress:
        keys.insert(0, Key("Done", ORANGE, "-"))
    if len(plan):
        keys.append(Key("The plan's P50", GREY, "--"))
    if len(opens):
        keys.append(Key("Macs are away, as in office hours", PALE))
    panel = Panel(x, y, tuple(keys), right_inches=0.5)
    footer = footers.forecast(s, len(result.results), from_a_log=result.progress is not None)
    return Chart(repr(result), curve, footer, [Part(panel, draw)], ax)


def _what_holds_it_back(result: "Forecast", compute_seconds: float) -> str:
    s, p50 = result.scenario, result.finish_seconds(0.5)
    outcome = f"takes {human.duration(p50)} at P50" if p50 < math.inf else "never finishes"
    if result.bottleneck == "task size":
        detail = f"a task has {human.plural(s.records_per_task, 'record')}"
    elif result.bottleneck == "link" and result.bound.seconds > 2 * result.bound.floor_seconds:
        detail = f"transfers take {human.duration(result.bound.seconds)} if every Mac downloads the model"
    else:
        detail = f"transfers need at least {human.duration(result.bound.floor_seconds)}"
    cause = CAUSES[str(result.bottleneck)]
    if result.binding_link and s.hosts.has_links:
        cause = result.usage.words(result.binding_link)
    finding = f"{cause} holds the job back: {detail}, and the job {outcome}"
    if result.bottleneck == "link" and compute_seconds > (s.deadline_seconds or math.inf):
        finding += f". Compute alone, at {human.duration(compute_seconds)}, would also miss the deadline"
    return finding


def times(result: "Forecast | Scenario", ax: Axes | None = None) -> Chart:
    """Compute time, transfers and the earliest finish beside the forecast, on a log axis."""
    result = as_forecast(result)
    s = result.whole_job("plot.times")
    if result.job is None:
        raise InputError(f"there are no times to draw. {result!r}")
    compute_seconds = s.records / result.job.rates.sum()
    new_ones = ", without the new records" if s.arriving_records_per_second else ""
    words = human.duration(compute_seconds) + new_ones
    rows = {"Compute alone, Macs always on": (compute_seconds, words, GREY)}
    rows |= rows_at_rates(result.bound)
    for name, share in (("P50", 0.5), ("P90", 0.9)):
        seconds = result.finish_seconds(share)
        is_late = seconds == math.inf or seconds > (s.deadline_seconds or math.inf)
        rows[f"Forecast, {name}"] = seconds, human.duration(seconds), RED if is_late else BLUE
    finding = _what_holds_it_back(result, compute_seconds)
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
            if not matters[row]:
                change = "as now" if likelier[row] else "no effect"
            words += f", {change}"
        return words + ("" if math.isnan(odds[row]) else f"; {human.odds(odds[row])} on time")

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
    panel = Panel(x, scales.rows(["As it is", *shown.index], 3), right_inches=2.7)
    return Chart(finding, table, footer, [Part(panel, draw)], ax)


def macs(scenario: pd.DataFrame | Scenario, runs: int = 20, seed: int = 0, ax: Axes | None = None) -> Chart:
    """Finish time against the number of Macs, marking the point past which more make the job slower.

    It draws the table of `finish_by_macs`, with the deadline if that has a column `deadline_seconds`.
    Given a Scenario, it first makes the table, with these `runs` and this `seed`.
    """
    if isinstance(scenario, pd.DataFrame):
        table, footer = scenario, "Forecast from the throughput given, for each number of Macs."
    else:
        table, footer = _finish_by_macs(as_scenario(scenario), runs, seed)
    for column in ("p50_seconds", "p90_seconds"):
        expect_table(table, column, "finish_by_macs")
    table = (table.set_index("workers") if "workers" in table else table).sort_index()
    counts, p50 = table.index.to_numpy(), table["p50_seconds"].to_numpy()
    if not np.isfinite(p50).any():
        raise InputError("the job never finishes, with any number of these Macs")
    # A lead of under 1% may be luck.
    more_are_slower = p50[-1] > 1.01 * p50.min()
    best = int(p50.argmin())
    most = human.plural(counts[-1], "Mac")
    # Its few runs would not give the forecast's own figure, so it states no time for all the Macs.
    if more_are_slower:
        outcome = f"take {p50[-1] / p50[best] - 1:,.0%} longer" if p50[-1] < math.inf else "never finish"
        finding = (
            f"The job is fastest on {human.plural(counts[best], 'Mac')}, at {human.duration(p50[best])}; "
            f"past that, more make it slower: all {counts[-1]:,} {outcome}"
        )
    elif (enough := counts[np.argmax(p50 <= 1.01 * p50.min())]) < counts[-1]:
        finding = f"The job is as fast on {human.plural(enough, 'Mac')} as on all {counts[-1]:,}"
    else:
        finding = f"The job is fastest on {most}, which is all that fit and have free hours"
    return Chart(finding, table, footer, [_macs_part(table, best)], ax)


def _finish_by_macs(s: Scenario, runs: int, seed: int) -> tuple[pd.DataFrame, str]:
    """The table with its deadline, and its footer."""
    from ..deadline.forecasts import prepare
    from ..deadline.inverse import finish_by_macs

    table = finish_by_macs(s, runs, seed).assign(deadline_seconds=float(s.deadline_seconds or math.nan))
    _, job = prepare(s, runs, seed, None)  # with nothing random, it makes one run
    return table, footers.forecast(s, job.runs) if job else ""


def _macs_part(table: pd.DataFrame, best: int) -> Part:
    counts = table.index.to_numpy()
    p50, p90 = table[["p50_seconds", "p90_seconds"]].to_numpy().T
    deadlines_seconds = table["deadline_seconds"].dropna().unique() if "deadline_seconds" in table else []
    x = scales.logarithmic("Macs, the most productive first (log scale)", [1, counts[-1]])
    ladder = (step * 10**power for power in range(6) for step in (1, 2, 5))
    sizes = counts.tolist() if counts[-1] < 10 else [size for size in ladder if size <= counts[-1]]
    x = x._replace(low=0.9, high=1.15 * counts[-1], ticks=tuple((size, f"{size:,}") for size in sizes))
    y = scales.logarithmic("Time to finish (log scale)", [*p50, *p90, *deadlines_seconds], human.duration)

    def draw(ax: Axes) -> None:
        marks.line(ax, counts, p90, SKY, linestyle=":", label="P90")
        marks.line(ax, counts, p50, BLUE, marker="o", markersize=4, label="P50")
        marks.dots(ax, [counts[best]], [p50[best]], BLUE, "*", 16, markeredgecolor="white")
        for seconds in deadlines_seconds:
            marks.level(ax, seconds, f"deadline {human.duration(seconds)}")

    lines = (Key("P50", BLUE, "-"), Key("P90", SKY, ":")) if (p50 != p90).any() else ()
    return Part(Panel(x, y, (*lines, Key("fastest", BLUE, "*"))), draw)
