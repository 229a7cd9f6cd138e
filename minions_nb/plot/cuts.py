"""The limits that bind in a simulation: their markers, their lines, and their names in a title."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..basics import human
from ..scaling.pipeline import CORES, LIMITS, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX
from . import marks, scales
from .canvas import Key
from .style import INK, RED, shorten

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..scaling.runs import Simulation

# None of these colours is that of a pipeline's first five stages.
KEYS = {
    STAGE_MAX: Key("cut by stage maximum", "#6A3D9A", "^"),
    MAX_REPLICAS: Key("cut by replica limit", "#8C510A", "v"),
    CORES: Key("cut by cores", "#C51B7D", "D"),
    MEMORY: Key("cut by memory", RED, "s"),
}
BREACH_KEY = Key("over a limit", INK, "X")
_NAMES = {
    STAGE_MAX: "a stage's maximum",
    MAX_REPLICAS: "the replica limit",
    CORES: "the core limit",
    MEMORY: "the memory limit",
}
_POINTS_PER_MARKER = 16  # closer markers would hide their line


class Ceiling(NamedTuple):
    """A limit as a line along a panel.

    Attributes:
        value: Its height.
        words: Its name, which goes at its right end.
        color: That of its markers.
        linestyle: Dashed for a limit, and dotted for the buffer under one.
    """

    value: float
    words: str
    color: str
    linestyle: str = "--"


class Cuts(NamedTuple):
    """What the limits did in a whole run.

    Attributes:
        shares: For each limit that cut any, the share of decisions that it cut; the largest is first.
        breached: The limits that a decision went over.
        full_stages: The positions of the stages that their own maximum cut.
    """

    shares: dict[int, float]
    breached: list[int]
    full_stages: list[int]

    def keys(self) -> tuple[Key, ...]:
        cut_keys = tuple(key for limit, key in KEYS.items() if limit in self.shares)
        return (*cut_keys, BREACH_KEY) if self.breached else cut_keys


def find(run: "Simulation") -> Cuts:
    decided = run.by_stage("decided").any(axis=1)
    limited_by, breach = run.by_stage("limited_by")[decided], run.by_stage("breach")[decided]
    counts = {limit: int((limited_by == limit).any(axis=1).sum()) for limit in range(len(LIMITS))}
    binding = sorted((limit for limit in counts if counts[limit]), key=lambda limit: -counts[limit])
    return Cuts(
        shares={limit: counts[limit] / len(limited_by) for limit in binding},
        breached=np.unique(breach[breach != NO_LIMIT]).tolist(),
        full_stages=np.flatnonzero((limited_by == STAGE_MAX).any(axis=0)).tolist(),
    )


def finding(run: "Simulation", cuts: Cuts) -> str:
    """The run's totals, then each limit that it went over or was cut by."""
    names = dict(_NAMES)
    if len(cuts.full_stages) == 1:
        names[STAGE_MAX] = f"the maximum of {shorten(run.stages[cuts.full_stages[0]].name, 16)}"
    sentences = [repr(run)]
    if cuts.shares:
        (first, share), *others = cuts.shares.items()
        clauses = [f"{names[first]} cut {_percent(share)} of decisions"]
        clauses += [f"{names[limit]} {_percent(share)}" for limit, share in others]
        sentence = ", ".join(clauses)
        sentences.append(sentence[0].upper() + sentence[1:])
    return ". ".join(sentences)


def _percent(share: float) -> str:
    return human.percent(round(share, 2)) if share >= 0.01 else "under 1%"


def shared_ceilings(run: "Simulation", cuts: Cuts) -> list[Ceiling]:
    """The limits on all stages' replicas together, where they bind."""
    binding, limits = {*cuts.shares, *cuts.breached}, run.limits
    ceilings = []
    if MAX_REPLICAS in binding and limits.max_replicas:
        words = f"replica limit, {human.count(limits.max_replicas)}"
        ceilings.append(Ceiling(limits.max_replicas, words, KEYS[MAX_REPLICAS].color))
    if CORES in binding and limits.cores:
        cores = math.floor(limits.cores)
        ceilings.append(Ceiling(cores, f"core limit, {human.count(cores)}", KEYS[CORES].color))
    return ceilings


def stage_ceiling(run: "Simulation", position: int) -> Ceiling:
    stage = run.stages[position]
    words = f"{shorten(stage.name, 10)} maximum, {human.count(stage.max_replicas)}"
    return Ceiling(stage.max_replicas, words, KEYS[STAGE_MAX].color)


def memory_ceilings(run: "Simulation") -> list[Ceiling]:
    """The memory limit and, if the policy keeps a buffer free, the lower line at which it is cut."""
    limit_bytes = run.limits.memory_bytes
    if not limit_bytes:
        return []
    ceilings = [Ceiling(limit_bytes, f"limit, {human.memory(limit_bytes)}", RED)]
    usable_bytes = run.by_stage("usable_memory_bytes")[-1, 0]
    if usable_bytes < limit_bytes:
        words = f"less its {human.percent(1 - usable_bytes / limit_bytes)} buffer"
        ceilings.append(Ceiling(usable_bytes, words, RED, ":"))
    return ceilings


def draw_ceilings(ax: Axes, y: scales.Axis, ceilings: Sequence[Ceiling]) -> None:
    line_share = 0.14 / (ax.get_position().height * ax.figure.bbox.height / ax.figure.dpi)
    shares = marks.spread_apart([marks.share_along(y, ceiling.value) for ceiling in ceilings], line_share)
    for (value, words, color, linestyle), share in zip(ceilings, shares, strict=True):
        look = {"linestyle": linestyle, "linewidth": 1.2, "label": words}
        marks.line(ax, [0, 1], [value, value], color, transform=ax.get_yaxis_transform(), **look)
        marks.label(ax, 1, share, words, color, transform=ax.transAxes, size=8.5)


def draw_markers(
    ax: Axes, seconds: marks.Floats, heights: NDArray[np.number], chosen: NDArray[np.bool_], key: Key
) -> None:
    """A marker where `chosen` holds. It and `heights` have a row per time and a column per line."""
    when, line = np.nonzero(chosen)
    if len(when):
        _, apart = np.unique(when // _POINTS_PER_MARKER * chosen.shape[1] + line, return_index=True)
        x, y = seconds[when[apart]], heights[when[apart], line[apart]]
        look = {"markeredgecolor": "white", "markeredgewidth": 0.6, "label": key.label, "zorder": 3}
        marks.dots(ax, x, y, key.color, key.symbol, 9 if key.symbol in "^vX" else 7, **look)
