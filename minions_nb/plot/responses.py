"""Several simulations of one load, laid over each other: what a setting changes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..basics.errors import InputError
from . import marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import SERIES, shorten
from .thinning import Points, thinned
from .traces import load_part

if TYPE_CHECKING:  # importing them would load Numba for every chart
    from ..scaling.policies.base import Policy
    from ..scaling.runs import Simulation

_MOST_RUNS = 4


def _overlay(
    label: str, x: scales.Axis, points: Mapping[str, Points], pick: Callable[[Points], marks.Floats]
) -> Part:
    def draw(ax: Axes) -> None:
        for (name, run), color in zip(points.items(), SERIES, strict=False):
            marks.line(ax, run.seconds, pick(run), color, linewidth=1.4, label=name)

    y = scales.coarse(label, max(10, *(pick(run).max() for run in points.values())))
    keys = tuple(Key(shorten(name, 30), color, "-") for name, color in zip(points, SERIES, strict=False))
    return Part(Panel(x, y, keys, height=1.8), draw)


def _finding(runs: Mapping[str, "Simulation"]) -> str:
    totals = {shorten(name, 30): run.totals for name, run in runs.items()}
    quickest = min(totals, key=lambda name: totals[name].p95_wait_seconds)
    slowest = max(totals, key=lambda name: totals[name].p95_wait_seconds)
    idlest = max(totals, key=lambda name: totals[name].idle_replica_hours)
    low, high = (human.duration(totals[name].p95_wait_seconds) for name in (quickest, slowest))
    waits = f"is {low} in every run"
    if low != high:
        waits = f"runs from {low} with {quickest} to {high} with {slowest}"
    hours = human.number(totals[idlest].idle_replica_hours)
    return f"The p95 wait {waits}; {idlest} idles most, {hours} replica-hours"


def _difference(policy: "Policy", first: "Policy") -> str:
    """Only the settings that differ from the first run's, where the two policies are of one kind."""
    if type(policy) is not type(first) or policy == first:
        return repr(policy)
    changed = [name for name in policy.fields if getattr(policy, name) != getattr(first, name)]
    return ", ".join(f"{name}={getattr(policy, name)}" for name in changed)


def responses(runs: Mapping[str, "Simulation"]) -> Chart:
    """`{name: simulate(...)}` on one load: each run's replicas and queue, over all its stages."""
    from ..scaling.runs import Simulation

    given = list(runs.values()) if isinstance(runs, Mapping) else []
    if not 2 <= len(given) <= _MOST_RUNS or not all(isinstance(run, Simulation) for run in given):
        raise InputError(f"this chart takes a dict of 2 to {_MOST_RUNS} results of simulate(), by name")
    if not all(run.load.equals(given[0].load) for run in given):
        raise InputError("this chart draws one load, and these runs had different ones")
    points = {str(name): thinned(run) for name, run in runs.items()}
    first = next(iter(points.values()))
    x = first.time_axis()
    parts = [
        load_part(first, x),
        _overlay("Replicas", x, points, lambda run: run.total_replicas),
        _overlay("Queue", x, points, lambda run: run.queue_depth.sum(axis=1)),
    ]
    data = pd.concat([run.table().assign(run=name) for name, run in points.items()], ignore_index=True)
    notes = [*dict.fromkeys(run.setting for run in given)]
    (name, run), *others = runs.items()
    notes.append(f"{name}: {run.policy!r}.")
    notes += [f"{name}: {_difference(other.policy, run.policy)}." for name, other in others]
    return Chart(_finding(runs), data, " ".join(notes), parts)
