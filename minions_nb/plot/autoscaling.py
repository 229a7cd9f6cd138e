"""Charts that compare autoscalers: policies side by side, and the cost of a shorter wait."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..basics import human, units
from ..basics.errors import InputError
from ..basics.fields import argument
from . import marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart, expect_table
from .style import BLUE, GREY, ORANGE, PALE, RED, SERIES, shorten, wrap

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..scaling.tuning import Tuning

_MOST_ROWS = 16


def _on_its_traffic(finding: str, table: pd.DataFrame) -> str:
    """`tune_all` tunes and scores on parts of a load, so its figures say which part they are of."""
    return f"{finding}, on {table.attrs['traffic']}" if "traffic" in table.attrs else finding


def _policies_finding(table: pd.DataFrame, holds: NDArray[np.bool_], target_seconds: float | None) -> str:
    aim = "within the limits"
    if target_seconds is not None:
        aim = f"that holds a p95 wait of {human.duration(target_seconds)}"
    elif "holds" in table:
        aim = "that holds"
    if not holds.any():
        is_over = aim.startswith("that") and table["limit_breaches"].all()
        return f"There is no policy here {aim}{' within the limits' if is_over else ''}"
    held = table[holds]
    hours, waits = held["replica_hours"].to_numpy().round(6), held["p95_wait_seconds"].to_numpy()
    cheapest, quickest = int(hours.argmin()), int(waits.argmin())
    name, cost = shorten(held.index[cheapest], 40), human.number(hours[cheapest])
    if target_seconds is not None or "holds" in table:
        equals = int((hours == hours[cheapest]).sum()) - 1
        tie = f", tied with {human.plural(equals, 'other')}" if equals else ""
        return f"{name} is the cheapest policy {aim}: {cost} replica-hours{tie}"
    # With no target the cheapest may be of no use, so name the quickest too.
    finding = f"{name} costs least, {cost} replica-hours, at a p95 wait of {human.duration(waits[cheapest])}"
    if waits[quickest] < waits[cheapest]:
        finding += f"; {shorten(held.index[quickest], 40)} waits least, {human.duration(waits[quickest])}"
    return finding


def _fault(row: "pd.Series[float]", target_seconds: float | None) -> str | None:
    """Why a policy does not hold, or None if it does."""
    if not row.get("holds", True):  # tune_all has judged it, by more than these figures
        return str(row.get("reason", "It does not hold"))
    if row["limit_breaches"]:
        return "It goes over a limit"
    if row.get("backlog_grows"):
        return "It does not keep up with the load"
    if target_seconds is not None and row["p95_wait_seconds"] > target_seconds:
        return "It waits too long"
    return None


def _row_words(row: "pd.Series[float]", fault: str | None, rows: int) -> str:
    idle_hours, wait = human.number(row["idle_replica_hours"]), human.duration(row["p95_wait_seconds"])
    words = f"{human.number(row['replica_hours'])} h, {idle_hours} idle; p95 wait {wait}"
    if np.isinf(row["replica_hours"] + row["p95_wait_seconds"]):
        words = "Some records are never served"
    spare_lines = min(3, 22 // rows - 1)  # the panel is some 22 lines high
    if not spare_lines:
        return f"{words}; does not hold" if fault else words
    reversals = human.plural(round(row["reversals"]), "reversal")
    left = human.plural(round(row["records_left"]), "record")
    return f"{words}\n{wrap(fault or f'{reversals}; {left} left', 48, spare_lines)}"


def policies(
    table: pd.DataFrame, p95_wait_seconds: float | str | None = None, ax: Axes | None = None
) -> Chart:
    """The rows of `compare` or of `tune_all`: each policy's replica-hours and wait, and why any fails."""
    expect_table(table, "idle_replica_hours", "compare")
    if not 0 < len(table) <= _MOST_ROWS:
        raise InputError(f"this chart takes 1 to {_MOST_ROWS} policies, not {len(table)}")
    target = (
        None if p95_wait_seconds is None else argument("p95_wait_seconds", p95_wait_seconds, units.DURATION)
    )
    hours, idle = table["replica_hours"].to_numpy(), table["idle_replica_hours"].to_numpy()
    # Replicas that wait for records which are never served idle without end, so their bar fills the axis.
    x = scales.linear("Replica-hours", hours[np.isfinite(hours)].max(initial=0) or 1)
    hours = np.minimum(hours, x.high)
    working = np.maximum(hours - idle, 0)
    faults = [_fault(row, target) for _, row in table.iterrows()]
    holds = np.array([fault is None for fault in faults])

    def draw(ax: Axes) -> None:
        marks.bars(ax, range(len(table)), 0, working, PALE, label="working")
        colors = [BLUE if held else ORANGE for held in holds]
        marks.bars(ax, range(len(table)), working, hours, colors, label="idle")
        for position, (_, row) in enumerate(table.iterrows()):
            marks.label(
                ax, hours[position], position, _row_words(row, faults[position], len(table)), size=8.5
            )

    finding = _policies_finding(table, holds, target)
    if holds.any():
        finding = _on_its_traffic(finding, table)
    keys = (
        Key("working", PALE),
        Key("idle or starting", BLUE),
        Key("idle, and does not hold", ORANGE),
    )
    panel = Panel(x, scales.rows(list(table.index), 3), keys, right_inches=3)
    return Chart(finding, table, table.attrs.get("setting", "Simulation."), [Part(panel, draw)], ax)


class _Curve(NamedTuple):
    """One tuning on the frontier, in the chart's own coordinates.

    Attributes:
        waits_seconds: The p95 wait of each trial that holds but for its wait, in order.
        idle_hours: Those trials' idle replica-hours.
        best: The wait and idle hours of the best trial, moved to the panel's edge if they are beyond it.
        end_hours: The height at which its line leaves the panel; with no line, that of `best`.
    """

    waits_seconds: marks.Floats
    idle_hours: marks.Floats
    best: tuple[float, float]
    end_hours: float


def _sound(tuning: "Tuning", most_seconds: float) -> pd.DataFrame:
    """The trials that would hold a longer or shorter wait: those with no other fault."""
    trials = tuning.trials
    keeps_up = (trials["limit_breaches"] == 0) & (trials["backlog_grows"] == 0)
    is_calm = trials["reversals_per_hour"] <= tuning.max_reversals_per_hour
    near = trials[keeps_up & is_calm & (trials["p95_wait_seconds"] <= most_seconds)]
    return near.sort_values(["p95_wait_seconds", "idle_replica_hours"])


def _curve(tuning: "Tuning", x: scales.Axis, y: scales.Axis) -> _Curve:
    trials, best = _sound(tuning, x.high), tuning.trials.iloc[0]
    idle_hours = np.maximum(trials["idle_replica_hours"].to_numpy(), y.low)
    best_hours = float(np.clip(best["idle_replica_hours"], y.low, y.high))
    return _Curve(
        waits_seconds=trials["p95_wait_seconds"].to_numpy(),
        idle_hours=idle_hours,
        best=(min(best["p95_wait_seconds"], x.high), best_hours),
        end_hours=idle_hours.min() if len(trials) else best_hours,
    )


def _best_key(tuning: "Tuning", x: scales.Axis) -> Key:
    if tuning.best is not None:
        return Key("chosen", GREY, "*")
    if tuning.trials["p95_wait_seconds"].iloc[0] > x.high:
        return Key("nearest miss, beyond the axis", GREY, ">")
    return Key("nearest miss", GREY, "X")


def _draw_curve(ax: Axes, x: scales.Axis, tuning: "Tuning", curve: _Curve, color: str) -> None:
    waits, idle = curve.waits_seconds, curve.idle_hours
    if len(waits):
        marks.dots(ax, waits, idle, color, size=3, alpha=0.3, markeredgewidth=0)
        least = np.minimum.accumulate(np.append(idle, idle[-1]))
        marks.line(
            ax, np.append(waits, x.high), least, color, drawstyle="steps-post", label=tuning.policy_name
        )
    symbol = _best_key(tuning, x).symbol
    size = 16 if symbol == "*" else 10
    wait, hours = curve.best
    marks.dots(ax, [wait], [hours], color, symbol, size, markeredgecolor="white", zorder=3)


def _frontier_words(tuning: "Tuning", most_lines: int) -> str:
    if tuning.best is None:
        return wrap(tuning.reason, 40, most_lines)
    best = tuning.trials.iloc[0]
    hours, idle_hours = human.number(best["replica_hours"]), human.number(best["idle_replica_hours"])
    return f"{shorten(tuning.policy_name, 30)}\nchosen: {hours} replica-hours, {idle_hours} idle"


def _frontier_finding(tunings: tuple["Tuning", ...], targets_seconds: list[float]) -> str:
    from ..scaling.tuning import by_cost

    holding = [tuning for tuning in tunings if tuning.best is not None]
    if holding:
        cheapest = min(holding, key=lambda tuning: by_cost(tuning, tuning.trials["replica_hours"].iloc[0]))
        return _on_its_traffic(cheapest.reason, cheapest.trials)
    if len(tunings) == 1:
        return tunings[0].reason
    if all(tuning.trials["limit_breaches"].all() for tuning in tunings):
        return f"None of these {len(tunings)} policies stays within the limits"
    wait = human.span(targets_seconds, human.duration)
    return f"None of these {len(tunings)} policies holds a p95 wait of {wait}"


def frontier(*tunings: "Tuning", ax: Axes | None = None) -> Chart:
    """Idle replica-hours against p95 wait for the trials of each `tune`, with the best that each can do.

    A trial that fails for more than its wait is left out. A policy that holds nothing shows its nearest
    miss, and the reason.
    """
    from ..scaling.tuning import Tuning

    if not 0 < len(tunings) <= len(SERIES) or not all(isinstance(tuning, Tuning) for tuning in tunings):
        raise InputError(f"this chart takes 1 to {len(SERIES)} results of tune(), each as its own argument")
    kept = ["p95_wait_seconds", "idle_replica_hours", "replica_hours", "limit_breaches", "holds"]
    data = pd.concat([t.trials[kept].assign(policy=t.policy_name) for t in tunings], ignore_index=True)
    targets = sorted({tuning.p95_wait_seconds for tuning in tunings})
    # Where no trial comes near the target, the axis goes on to the waits that can be had.
    reachable = pd.concat(_sound(tuning, np.inf)["p95_wait_seconds"] for tuning in tunings)
    most_seconds = max(2.5 * (targets[-1] or 10), 1.5 * min(reachable, default=0))
    x = scales.linear("p95 wait", most_seconds, human.duration, 6)
    shown = [trials for t in tunings for trials in (_sound(t, x.high), t.trials.iloc[:1])]
    idle_hours = np.concatenate([trials["idle_replica_hours"] for trials in shown])
    most = idle_hours[np.isfinite(idle_hours)].max(initial=1e-3)
    y = scales.logarithmic(
        "Idle replica-hours (log scale)", [most, np.clip(idle_hours.min(), most / 1e4, most)]
    )
    curves = [_curve(tuning, x, y) for tuning in tunings]
    words = [_frontier_words(tuning, 4 if len(tunings) <= 6 else 3) for tuning in tunings]

    def draw(ax: Axes) -> None:
        for target in targets:
            marks.upright(ax, x, target, f"target {human.duration(target)}", RED)
        ends = [marks.share_along(y, curve.end_hours) for curve in curves]
        gap = 0.012 + 0.037 * max(text.count("\n") + 1 for text in words)
        room = 1 - gap  # half a label stays free at each end
        places = marks.spread_apart([(end - gap / 2) / room for end in ends], gap / room)
        for i, tuning in enumerate(tunings):
            _draw_curve(ax, x, tuning, curves[i], SERIES[i])
            place, look = gap / 2 + places[i] * room, {"transform": ax.transAxes, "clip_on": False}
            marks.line(ax, [1, 1.04], [ends[i], place], SERIES[i], linewidth=0.7, **look)
            marks.label(ax, 1.04, place, words[i], SERIES[i], dx=3, transform=ax.transAxes, size=8)

    keys = [Key("a trial", GREY, "."), Key("least idle time at each wait", GREY, "-")]
    keys += sorted({_best_key(tuning, x) for tuning in tunings})
    footer = tunings[0].trials.attrs.get("setting", "Simulation.")
    footer += (
        " Trials that go over a limit, fall behind the load or reverse too often are left out."
        " The chosen setting may lie above its line, because it must also keep a margin."
    )
    panel = Panel(x, y, tuple(keys), right_inches=2.8)
    return Chart(_frontier_finding(tunings, targets), data, footer, [Part(panel, draw)], ax)
