"""Charts that compare autoscalers: policies side by side, and the cost of a shorter wait."""

import math
from typing import TYPE_CHECKING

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
from .style import BLUE, GREY, ORANGE, PALE, RED, SERIES, shorten

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..scaling.tuning import Tuning

_MOST_ROWS = 16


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
