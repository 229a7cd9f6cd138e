"""Charts of scaling: one run over time, policies side by side, and the cost of a shorter wait."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human, units
from ..basics.errors import InputError, expect
from ..basics.fields import argument
from ..read.steps import unpack
from ..scaling.pipeline import LIMITS, NO_LIMIT
from . import marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart, expect_table
from .style import BLUE, GREY, INK, ORANGE, PALE, RED, SERIES, shorten

if TYPE_CHECKING:  # importing them would load Numba for every chart
    from ..scaling.runs import Simulation
    from ..scaling.tuning import Tuning

_POINTS = 480  # along the time axis; each stands for the peak of its stretch
_MOST_ROWS = 16
_CUTS = dict(
    zip(
        LIMITS, (("stage maximum", "^"), ("replica limit", "v"), ("cores", "d"), ("memory", "s")), strict=True
    )
)


def _coarse(label: str, most: float, show: Any = human.count) -> scales.Axis:
    """A few round heights only, so that a moving slider seldom changes the axis."""
    top = (
        2.0 ** math.ceil(math.log2(most))
        if show is human.memory
        else scales.round_up(most, (1, 2, 3, 4, 6, 8))
    )
    return scales.Axis(label, 0, top * 1.04, ((0, "0"), (top / 2, show(top / 2)), (top, show(top))))


def trace(run: "Simulation") -> Chart:
    """Load, replicas, queue and memory on one time axis. Markers say which limit cut a decision."""
    from ..scaling.runs import Simulation

    expect(run, Simulation, "a result of simulate()")
    records, step_seconds = unpack(run.load)
    starts = np.arange(0, len(records), math.ceil(len(records) / _POINTS))
    seconds, stages = starts * step_seconds, run.stages
    rate = np.add.reduceat(records, starts) / np.diff(np.r_[starts, len(records)]) / step_seconds
    alive = run.by_stage("ready") + run.by_stage("starting")
    decisions = (
        np.where(run.by_stage("decided"), run.by_stage(name), NO_LIMIT) for name in ("limited_by", "breach")
    )
    replicas, queue, cut, breach = (
        np.maximum.reduceat(values, starts) for values in (alive, run.by_stage("queue_depth"), *decisions)
    )
    memory_bytes = np.maximum.reduceat(
        alive @ [float(stage.replica_memory_bytes) for stage in stages], starts
    )
    count, limit_bytes = len(stages), run.limits.memory_bytes
    data = pd.DataFrame(
        {
            "seconds": seconds.repeat(count),
            "stage": pd.Categorical.from_codes(
                np.tile(np.arange(count), len(starts)), pd.Index([s.name for s in stages])
            ),
            "load_records_per_second": rate.repeat(count),
            "replicas": replicas.ravel(),
            "queue_depth": queue.ravel(),
            "total_memory_bytes": memory_bytes.repeat(count),
            "limited_by": pd.Categorical.from_codes(cut.ravel(), pd.Index(LIMITS)),
            "breach": pd.Categorical.from_codes(breach.ravel(), pd.Index(LIMITS)),
        },
        copy=False,
    )
    end_seconds = len(records) * step_seconds
    x = scales.linear("Time from the start", end_seconds, human.duration, 8)
    x = x._replace(high=end_seconds, ticks=tuple(tick for tick in x.ticks if tick[0] <= end_seconds))
    # There are only so many colours, so a long pipeline shows the stages that queue the most.
    shown = np.sort(np.argsort(-queue.max(axis=0), kind="stable")[: len(SERIES)])
    fewest = np.minimum.reduceat(alive, starts)

    def per_stage(ax: Axes, values: Any) -> None:
        for i, color in zip(shown, SERIES, strict=False):
            marks.line(ax, seconds, values[:, i], color, linewidth=1.2, label=stages[i].name)

    def draw_replicas(ax: Axes) -> None:
        for i, color in zip(shown, SERIES, strict=False):  # swings within one point's stretch
            marks.band(ax, seconds, fewest[:, i], replicas[:, i], color, alpha=0.3)
        per_stage(ax, replicas)
        kinds = [(cut == code, INK, symbol, name) for code, (name, (_, symbol)) in enumerate(_CUTS.items())]
        for chosen, color, symbol, name in (*kinds, (breach != NO_LIMIT, RED, "x", "breach")):
            when, which = np.nonzero(chosen & np.isin(np.arange(count), shown))
            _, apart = np.unique(when // 5 * count + which, return_index=True)  # closer ones would overlap
            if len(apart):
                at = seconds[when[apart]], replicas[when[apart], which[apart]]
                size, edge = (6, 1) if name == "breach" else (3.5, 0)
                marks.dots(ax, *at, color, symbol, size, label=name, markeredgewidth=edge)

    def draw_memory(ax: Axes) -> None:
        marks.line(ax, seconds, memory_bytes, GREY, linewidth=1.2, label="memory")
        if limit_bytes:
            marks.line(
                ax, [0, end_seconds], [limit_bytes] * 2, RED, linestyle="--", linewidth=1.2, label="limit"
            )

    cuts = [Key(f"cut by {words}", INK, symbol) for words, symbol in _CUTS.values()]
    names = tuple(
        Key(shorten(stages[i].name, 24) if count < 5 else f"{i + 1} {shorten(stages[i].name, 8)}", color, "-")
        for i, color in zip(shown, SERIES, strict=False)
    )
    parts = [
        Part(
            Panel(x, _coarse("Load", max(rate.max(), 1e-3), human.rate), height=0.7),
            lambda ax: marks.line(ax, seconds, rate, GREY, linewidth=1, label="load"),
        ),
        Part(
            Panel(
                x, _coarse("Replicas", max(replicas.max(), 10)), (*cuts, Key("over a limit", RED, "x")), 1.3
            ),
            draw_replicas,
        ),
        Part(Panel(x, _coarse("Queue", max(queue.max(), 10)), names), lambda ax: per_stage(ax, queue)),
    ]
    if memory_bytes.any() or limit_bytes:
        y = _coarse("Memory", max(memory_bytes.max(), limit_bytes or 1), human.memory)
        parts.append(
            Part(
                Panel(x, y, (Key("in use", GREY, "-"), *[Key("limit", RED, "--")] * bool(limit_bytes)), 0.8),
                draw_memory,
            )
        )
    footer = run.setting + f" Showing the {len(shown)} of {count} stages that queue most." * (
        count > len(shown)
    )
    footer += (
        f" Each point is the peak of {human.duration(seconds[1])}." if len(starts) < len(records) else ""
    )
    return Chart(repr(run), data, footer + f" {run.policy!r}." * bool(run.policy.given), parts)


def policies(
    table: pd.DataFrame, p95_wait_seconds: float | str | None = None, ax: Axes | None = None
) -> Chart:
    """The rows of `compare`: replica-hours, working and idle, with each policy's wait."""
    expect_table(table, "idle_replica_hours", "compare")
    if not 0 < len(table) <= _MOST_ROWS:
        raise InputError(f"this chart takes 1 to {_MOST_ROWS} policies, not {len(table)}")
    target = (
        None if p95_wait_seconds is None else argument("p95_wait_seconds", p95_wait_seconds, units.DURATION)
    )
    hours, idle, waits, breaches = (
        table[name].to_numpy()
        for name in ("replica_hours", "idle_replica_hours", "p95_wait_seconds", "limit_breaches")
    )
    holds = (waits <= (math.inf if target is None else target)) & (breaches == 0)

    def draw(ax: Axes) -> None:
        marks.bars(ax, range(len(table)), 0, hours - idle, PALE, label="working")
        colors = [BLUE if held else ORANGE for held in holds]
        marks.bars(ax, range(len(table)), hours - idle, hours, colors, label="idle")
        for row in range(len(table)):
            fault = "" if holds[row] else ", over a limit" if breaches[row] else ", too long"
            words = f"{human.number(idle[row])} h idle; p95 wait {human.duration(waits[row])}{fault}"
            if len(table) <= _MOST_ROWS // 2:
                left, reversals = table["records_left"].iloc[row], table["reversals"].iloc[row]
                words += (
                    f"\n{human.plural(reversals, 'reversal')}; {human.plural(round(left), 'record')} left"
                )
            marks.label(ax, hours[row], row, words)

    aim = "within the limits" if target is None else f"that holds a p95 wait of {human.duration(target)}"
    finding = f"There is no policy here {aim}"
    if holds.any():
        best = int(np.where(holds, hours, np.inf).argmin())
        name, cost = shorten(table.index[best], 40), human.number(hours[best])
        finding = f"{name} is the cheapest policy {aim}: {cost} replica-hours"
        if target is None:  # then the cheapest may be of no use
            quickest = int(np.where(holds, waits, np.inf).argmin())
            finding = (
                f"{name} costs least, {cost} replica-hours, at a p95 wait of {human.duration(waits[best])}"
            )
            least = f"; {shorten(table.index[quickest], 40)} waits least, {human.duration(waits[quickest])}"
            finding += least * bool(waits[quickest] < waits[best])
    keys = (
        Key("working", PALE),
        Key("idle or starting", BLUE),
        Key("idle, and misses the wait or a limit", ORANGE),
    )
    panel = Panel(
        scales.linear("Replica-hours", hours.max()), scales.rows(list(table.index), 3), keys, right_inches=2.6
    )
    return Chart(finding, table, table.attrs.get("setting", "Simulation."), [Part(panel, draw)], ax)


def frontier(*tunings: "Tuning", ax: Axes | None = None) -> Chart:
    """Idle replica-hours against p95 wait for every trial of each `tune`, with the best that each can do."""
    from ..scaling.tuning import Tuning

    if not 0 < len(tunings) <= len(SERIES) or not all(isinstance(tuning, Tuning) for tuning in tunings):
        raise InputError(f"this chart takes 1 to {len(SERIES)} results of tune(), each as its own argument")
    kept = ["p95_wait_seconds", "idle_replica_hours", "replica_hours", "limit_breaches", "holds"]
    data = pd.concat([t.trials[kept].assign(policy=t.policy_name) for t in tunings], ignore_index=True)
    target = tunings[0].p95_wait_seconds
    x = scales.linear("p95 wait", 2.5 * (target or 10), human.duration, 6)
    near = data[data["p95_wait_seconds"] <= x.high]
    most = max(near["idle_replica_hours"].max(), 1e-3) if len(near) else 1
    y = scales.logarithmic(
        "Idle replica-hours (log scale)", [most, max(near["idle_replica_hours"].min(), most / 1e4)]
    )
    chosen = {i: t.trials.iloc[0] for i, t in enumerate(tunings) if t.best is not None}

    def draw(ax: Axes) -> None:
        marks.upright(ax, x, target, f"target {human.duration(target)}", RED)
        for tuning, color in zip(tunings, SERIES, strict=False):
            trials = tuning.trials[tuning.trials["limit_breaches"] == 0].sort_values(kept[:2])
            waits = trials["p95_wait_seconds"].to_numpy()
            idle = np.maximum(trials["idle_replica_hours"].to_numpy(), y.low)
            marks.line(
                ax, waits, idle, color, marker="o", markersize=3, linestyle="", alpha=0.3, markeredgewidth=0
            )
            least = np.minimum.accumulate(idle)
            marks.line(ax, waits, least, color, drawstyle="steps-post", label=tuning.policy_name)
        shares = [marks.share_along(y, max(row["idle_replica_hours"], y.low)) for row in chosen.values()]
        for (i, row), share in zip(chosen.items(), marks.spread_apart(shares, 0.05), strict=True):
            at = [row["p95_wait_seconds"]], [max(row["idle_replica_hours"], y.low)]
            marks.dots(ax, *at, SERIES[i], "*", 16, markeredgecolor="white")
            words = f"{shorten(tunings[i].policy_name, 14)}: {human.number(row['idle_replica_hours'])} h"
            marks.label(ax, 1, share, words, SERIES[i], transform=ax.transAxes)

    best = min(chosen, key=lambda i: chosen[i]["idle_replica_hours"], default=0)
    keys = (
        *(Key(shorten(t.policy_name, 14), color, "-") for t, color in zip(tunings, SERIES, strict=False)),
        Key("chosen", GREY, "*"),
    )
    footer = tunings[0].trials.attrs["setting"]
    footer += " A dot per trial; the chosen one keeps a margin for traffic that it has not seen."
    return Chart(tunings[best].reason, data, footer, [Part(Panel(x, y, keys, right_inches=1.6), draw)], ax)
