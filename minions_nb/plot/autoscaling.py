"""Charts of scaling: one run over time, policies side by side, and the cost of a shorter wait."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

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
_POINTS_PER_MARKER = 5  # closer markers would overlap
_MOST_ROWS = 16
_CUT_KEYS = (  # in the order of LIMITS
    Key("cut by stage maximum", INK, "^"),
    Key("cut by replica limit", INK, "v"),
    Key("cut by cores", INK, "d"),
    Key("cut by memory", INK, "s"),
)
_BREACH_KEY = Key("over a limit", RED, "x")


class _Points(NamedTuple):
    """A run, thinned to what a picture can show. Each array has a row per stretch of time.

    Attributes:
        stages: The stages' names. Arrays with two dimensions have a column for each.
        seconds: When the stretch starts.
        end_seconds: When the run ends.
        records_per_second: The mean load.
        fewest_replicas: The fewest replicas, ready or starting.
        replicas: The most of them.
        queue_depth: The longest queue.
        memory_bytes: The most memory that all stages held together.
        limited_by: The limit that cut a decision, as a position in LIMITS, or NO_LIMIT.
        breach: The limit that a decision broke, likewise.
    """

    stages: list[str]
    seconds: marks.Floats
    end_seconds: float
    records_per_second: marks.Floats
    fewest_replicas: NDArray[np.integer]
    replicas: NDArray[np.integer]
    queue_depth: marks.Floats
    memory_bytes: marks.Floats
    limited_by: NDArray[np.integer]
    breach: NDArray[np.integer]

    def table(self) -> pd.DataFrame:
        count = len(self.stages)
        stage = np.tile(np.arange(count), len(self.seconds))
        columns = {
            "seconds": self.seconds.repeat(count),
            "stage": pd.Categorical.from_codes(stage, pd.Index(self.stages)),
            "load_records_per_second": self.records_per_second.repeat(count),
            "replicas": self.replicas.ravel(),
            "queue_depth": self.queue_depth.ravel(),
            "total_memory_bytes": self.memory_bytes.repeat(count),
            "limited_by": pd.Categorical.from_codes(self.limited_by.ravel(), pd.Index(LIMITS)),
            "breach": pd.Categorical.from_codes(self.breach.ravel(), pd.Index(LIMITS)),
        }
        return pd.DataFrame(columns, copy=False)


def _thinned(run: "Simulation") -> _Points:
    records, step_seconds = unpack(run.load)
    starts = np.arange(0, len(records), math.ceil(len(records) / _POINTS))
    steps = np.diff(starts, append=len(records))
    alive, decided = run.by_stage("ready") + run.by_stage("starting"), run.by_stage("decided")
    replica_bytes = [float(stage.replica_memory_bytes) for stage in run.stages]
    return _Points(
        stages=[stage.name for stage in run.stages],
        seconds=starts * step_seconds,
        end_seconds=len(records) * step_seconds,
        records_per_second=np.add.reduceat(records, starts) / steps / step_seconds,
        fewest_replicas=np.minimum.reduceat(alive, starts),
        replicas=np.maximum.reduceat(alive, starts),
        queue_depth=np.maximum.reduceat(run.by_stage("queue_depth"), starts),
        memory_bytes=np.maximum.reduceat(alive @ replica_bytes, starts),
        limited_by=np.maximum.reduceat(np.where(decided, run.by_stage("limited_by"), NO_LIMIT), starts),
        breach=np.maximum.reduceat(np.where(decided, run.by_stage("breach"), NO_LIMIT), starts),
    )


def _load_part(points: _Points, x: scales.Axis) -> Part:
    def draw(ax: Axes) -> None:
        marks.line(ax, points.seconds, points.records_per_second, GREY, linewidth=1, label="load")

    y = scales.coarse("Load", max(points.records_per_second.max(), 1e-3), human.rate)
    return Part(Panel(x, y, height=0.7), draw)


def _replicas_part(points: _Points, x: scales.Axis, colors: dict[int, str]) -> Part:
    is_shown = np.array([stage in colors for stage in range(len(points.stages))])

    def mark(ax: Axes, chosen: NDArray[np.bool_], key: Key, name: str, size: float, edge: float) -> None:
        when, stage = np.nonzero(chosen & is_shown)
        if len(when):
            _, apart = np.unique(when // _POINTS_PER_MARKER * len(is_shown) + stage, return_index=True)
            seconds, replicas = points.seconds[when[apart]], points.replicas[when[apart], stage[apart]]
            marks.dots(ax, seconds, replicas, key.color, key.symbol, size, label=name, markeredgewidth=edge)

    def draw(ax: Axes) -> None:
        for stage, color in colors.items():
            fewest, most = points.fewest_replicas[:, stage], points.replicas[:, stage]
            marks.band(ax, points.seconds, fewest, most, color, alpha=0.3)  # swings within one stretch
            marks.line(ax, points.seconds, most, color, linewidth=1.2, label=points.stages[stage])
        for position, (limit, key) in enumerate(zip(LIMITS, _CUT_KEYS, strict=True)):
            mark(ax, points.limited_by == position, key, limit, size=3.5, edge=0)
        mark(ax, points.breach != NO_LIMIT, _BREACH_KEY, "breach", size=6, edge=1)

    y = scales.coarse("Replicas", max(points.replicas.max(), 10))
    return Part(Panel(x, y, (*_CUT_KEYS, _BREACH_KEY), height=1.3), draw)


def _queue_part(points: _Points, x: scales.Axis, colors: dict[int, str]) -> Part:
    def draw(ax: Axes) -> None:
        for stage, color in colors.items():
            depth = points.queue_depth[:, stage]
            marks.line(ax, points.seconds, depth, color, linewidth=1.2, label=points.stages[stage])

    def name(stage: int) -> str:
        if len(points.stages) < 5:
            return shorten(points.stages[stage], 24)
        return f"{stage + 1} {shorten(points.stages[stage], 8)}"

    keys = tuple(Key(name(stage), color, "-") for stage, color in colors.items())
    return Part(Panel(x, scales.coarse("Queue", max(points.queue_depth.max(), 10)), keys), draw)


def _memory_part(points: _Points, x: scales.Axis, limit_bytes: float | None) -> Part:
    def draw(ax: Axes) -> None:
        marks.line(ax, points.seconds, points.memory_bytes, GREY, linewidth=1.2, label="memory")
        if limit_bytes:
            marks.line(ax, [0, x.high], [limit_bytes] * 2, RED, linestyle="--", linewidth=1.2, label="limit")

    keys = [Key("in use", GREY, "-")]
    if limit_bytes:
        keys.append(Key("limit", RED, "--"))
    y = scales.coarse("Memory", max(points.memory_bytes.max(), limit_bytes or 1), human.memory)
    return Part(Panel(x, y, tuple(keys), height=0.8), draw)


def trace(run: "Simulation") -> Chart:
    """Load, replicas, queue and memory on one time axis. Markers say which limit cut a decision."""
    from ..scaling.runs import Simulation

    expect(run, Simulation, "a result of simulate()")
    points = _thinned(run)
    x = scales.linear("Time from the start", points.end_seconds, human.duration, 8)
    x = x._replace(
        high=points.end_seconds, ticks=tuple(tick for tick in x.ticks if tick[0] <= points.end_seconds)
    )
    # There are only so many colours, so a long pipeline shows the stages that queue the most.
    shown = np.argsort(-points.queue_depth.max(axis=0), kind="stable")[: len(SERIES)]
    colors = dict(zip(sorted(shown.tolist()), SERIES, strict=False))
    parts = [_load_part(points, x), _replicas_part(points, x, colors), _queue_part(points, x, colors)]
    if points.memory_bytes.any() or run.limits.memory_bytes:
        parts.append(_memory_part(points, x, run.limits.memory_bytes))

    notes = [run.setting]
    if len(shown) < len(points.stages):
        notes.append(f"Showing the {len(shown)} of {len(points.stages)} stages that queue most.")
    if len(points.seconds) < len(run.load):
        notes.append(f"Each point is the peak of {human.duration(points.seconds[1])}.")
    if run.policy.given:
        notes.append(f"{run.policy!r}.")
    return Chart(repr(run), points.table(), " ".join(notes), parts)


def _policies_finding(table: pd.DataFrame, holds: NDArray[np.bool_], target_seconds: float | None) -> str:
    aim = "within the limits"
    if target_seconds is not None:
        aim = f"that holds a p95 wait of {human.duration(target_seconds)}"
    if not holds.any():
        return f"There is no policy here {aim}"
    held = table[holds]
    hours, waits = held["replica_hours"].to_numpy(), held["p95_wait_seconds"].to_numpy()
    cheapest, quickest = int(hours.argmin()), int(waits.argmin())
    name, cost = shorten(held.index[cheapest], 40), human.number(hours[cheapest])
    if target_seconds is not None:
        return f"{name} is the cheapest policy {aim}: {cost} replica-hours"
    # With no target the cheapest may be of no use, so name the quickest too.
    finding = f"{name} costs least, {cost} replica-hours, at a p95 wait of {human.duration(waits[cheapest])}"
    if waits[quickest] < waits[cheapest]:
        finding += f"; {shorten(held.index[quickest], 40)} waits least, {human.duration(waits[quickest])}"
    return finding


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

    finding = _policies_finding(table, holds, target)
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
    footer = tunings[0].trials.attrs.get("setting", "Simulation.")
    footer += " A dot per trial; the chosen one keeps a margin for traffic that it has not seen."
    return Chart(tunings[best].reason, data, footer, [Part(Panel(x, y, keys, right_inches=1.6), draw)], ax)
