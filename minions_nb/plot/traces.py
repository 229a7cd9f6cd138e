"""Charts of simulations over time."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from ..basics import human
from ..basics.errors import InputError, expect, listed
from ..scaling.pipeline import MEMORY, NO_LIMIT
from . import cuts, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import GREY, INK, RED, SERIES, SKY, shorten
from .thinning import Points, thinned

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..scaling.runs import Simulation

_MARGIN_INCHES = 1.35  # for the limits' names
_TERM_KEYS = {
    "feed_forward_replicas": Key("feed-forward: arrivals", GREY, "-"),
    "p_replicas": Key("P: the backlog now", RED, "-"),
    "i_replicas": Key("I: the backlog so far", INK, "--"),
    "d_replicas": Key("D: its trend", SKY, "-"),
}


def load_part(points: Points, x: scales.Axis) -> Part:
    def draw(ax: Axes) -> None:
        marks.line(ax, points.seconds, points.records_per_second, GREY, linewidth=1, label="load")

    y = scales.coarse("Load", max(points.records_per_second.max(), 1e-3), human.rate)
    return Part(Panel(x, y, height=0.7), draw)


def _stage_keys(points: Points, colors: dict[int, str]) -> tuple[Key, ...]:
    def name(stage: int) -> str:
        if len(points.stages) < 5:
            return shorten(points.stages[stage], 24)
        return f"{stage + 1} {shorten(points.stages[stage], 8)}"

    return tuple(Key(name(stage), color, "-") for stage, color in colors.items())


def _replicas_part(
    run: "Simulation", points: Points, x: scales.Axis, colors: dict[int, str], found: cuts.Cuts
) -> Part:
    is_shown = np.array([stage in colors for stage in range(len(points.stages))])
    shared = cuts.shared_ceilings(run, found)
    ceilings = shared + [cuts.stage_ceiling(run, stage) for stage in found.full_stages if stage in colors]
    has_total = bool(shared) and len(points.stages) > 1  # it is the total that meets a shared limit
    top_line = points.total_replicas if has_total else points.replicas.max(axis=1)
    y = scales.coarse("Replicas", max(top_line.max(), 10, *(ceiling.value for ceiling in ceilings)))

    def draw(ax: Axes) -> None:
        if has_total:
            marks.line(ax, points.seconds, points.total_replicas, GREY, linewidth=1, label="all stages")
        for stage, color in colors.items():
            fewest, most = points.fewest_replicas[:, stage], points.replicas[:, stage]
            marks.band(ax, points.seconds, fewest, most, color, alpha=0.3)  # swings within one stretch
            marks.line(ax, points.seconds, most, color, linewidth=1.2, label=points.stages[stage])
        cuts.draw_ceilings(ax, y, ceilings)
        for limit in found.shares:
            where = (points.limited_by == limit) & is_shown
            cuts.draw_markers(ax, points.seconds, points.replicas, where, cuts.KEYS[limit])
        is_over = (points.breach != NO_LIMIT).any(axis=1, keepdims=True)  # it is no one stage's doing
        cuts.draw_markers(ax, points.seconds, top_line[:, None], is_over, cuts.BREACH_KEY)

    keys = (Key("all stages", GREY, "-"), *found.keys()) if has_total else found.keys()
    return Part(Panel(x, y, keys, height=1.4, right_inches=_MARGIN_INCHES), draw)


def _queue_part(points: Points, x: scales.Axis, colors: dict[int, str]) -> Part:
    def draw(ax: Axes) -> None:
        for stage, color in colors.items():
            depth = points.queue_depth[:, stage]
            marks.line(ax, points.seconds, depth, color, linewidth=1.2, label=points.stages[stage])

    y = scales.coarse("Queue", max(points.queue_depth.max(), 10))
    return Part(Panel(x, y, _stage_keys(points, colors), height=0.8), draw)


def _terms_part(run: "Simulation", points: Points, x: scales.Axis, stage: int) -> Part:
    from ..scaling.policies.nv_ingest import NvIngestPID

    terms = {_TERM_KEYS[name]: values[:, stage] for name, values in points.terms.items()}
    meaning = "replicas wanted"
    if isinstance(run.policy, NvIngestPID):
        meaning = "change each tick"
        terms = {key: terms[key] for key in (_TERM_KEYS["p_replicas"], _TERM_KEYS["i_replicas"])}
    every = np.nan_to_num(list(terms.values()))
    y = scales.coarse("Terms", max(every.max(), -every.min(), 1))
    # Room below zero comes in two sizes, so that an explorer seldom needs a new frame.
    top = y.ticks[-1][0]
    low = -top if every.min() < -top / 4 else -top / 4
    ticks = [(at, human.count(at)) for at in (-top, 0, top) if at >= low]
    y = y._replace(low=low * 1.04, ticks=tuple(ticks))

    def draw(ax: Axes) -> None:
        for key, values in terms.items():
            look = {"linestyle": key.symbol, "linewidth": 1.2, "label": key.label}
            marks.line(ax, points.seconds, values, key.color, **look)
        words = f"Their sum is the\n{meaning}\nfor {shorten(points.stages[stage], 14)}"
        marks.label(ax, 1, 0.5, words, GREY, transform=ax.transAxes, size=8.5)

    return Part(Panel(x, y, tuple(terms), height=1.3, right_inches=_MARGIN_INCHES), draw)


def _explained_stage(points: Points, name: str | None) -> int:
    """The position of the stage whose terms are shown: the one named, or that with the most replicas."""
    if name is None:
        return int(points.replicas.max(axis=0).argmax())
    if name not in points.stages:
        raise InputError(f"stage: {name!r} is not one of {listed(points.stages)}")
    if not points.terms:
        raise InputError("stage: chooses whose P, I and D terms are shown, and this policy has none")
    return points.stages.index(name)


def _memory_part(run: "Simulation", points: Points, x: scales.Axis) -> Part:
    y = scales.coarse("Memory", max(points.memory_bytes.max(), run.limits.memory_bytes or 1), human.memory)

    def draw(ax: Axes) -> None:
        marks.line(ax, points.seconds, points.memory_bytes, GREY, linewidth=1.2, label="memory")
        cuts.draw_ceilings(ax, y, cuts.memory_ceilings(run))
        for key, limits in ((cuts.KEYS[MEMORY], points.limited_by), (cuts.BREACH_KEY, points.breach)):
            where = (limits == MEMORY).any(axis=1, keepdims=True)
            cuts.draw_markers(ax, points.seconds, points.memory_bytes[:, None], where, key)

    return Part(Panel(x, y, (Key("in use", GREY, "-"),), height=0.9), draw)


def trace(run: "Simulation", stage: str | None = None) -> Chart:
    """Load, queue, the controller's terms, replicas and memory on one time axis.

    Markers say which limit cut a decision. The terms are those of `stage`, by default the largest.
    """
    from ..scaling.runs import Simulation

    expect(run, Simulation, "a result of simulate()")
    points, found = thinned(run), cuts.find(run)
    # The trace names one limit for each decision, and the totals count every limit that it passed.
    found = found._replace(breached=list(run.totals.breaches_by_limit()))
    x = points.time_axis()
    # There are only so many colours, so a long pipeline shows the stages that queue the most.
    shown = np.argsort(-points.queue_depth.max(axis=0), kind="stable")[: len(SERIES)]
    colors = dict(zip(sorted(shown.tolist()), SERIES, strict=False))
    explained = _explained_stage(points, stage)
    parts = [load_part(points, x), _queue_part(points, x, colors)]
    if points.terms:
        parts.append(_terms_part(run, points, x, explained))
    parts.append(_replicas_part(run, points, x, colors, found))
    if points.memory_bytes.any() or run.limits.memory_bytes:
        parts.append(_memory_part(run, points, x))

    notes = [run.setting]
    if len(shown) < len(points.stages):
        notes.append(f"Showing the {len(shown)} of {len(points.stages)} stages that queue most.")
    if len(points.seconds) < len(run.load):
        notes.append(
            f"Each point is the peak of {human.duration(points.seconds[1])}, and for the load its mean."
        )
    if run.policy.own_limits and found.shares:
        notes.append("This policy applies the limits in its own way, so it may cut far from a limit's line.")
    if run.policy.given:
        notes.append(f"{run.policy!r}.")
    finding = cuts.finding(run, found)
    if len(found.breached) > 1 and found.shares:  # the breaches fill the title, so the cuts go below
        notes.insert(1, f"{finding.removeprefix(f'{run!r}. ')}.")
        finding = repr(run)
    return Chart(finding, points.table(), " ".join(notes), parts)
