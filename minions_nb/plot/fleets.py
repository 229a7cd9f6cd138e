"""Charts of a fleet: who can run which model, and where Ray would put a group."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..basics.arrays import Array
from ..basics.errors import InputError, expect
from ..placement.groups import Placement
from ..placement.scheduler import UNIT
from ..read.model import Model
from ..scenario.scenario import Scenario, as_scenario
from ..sizing.headroom import REASONS, headroom
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import BLUE, FAINT, GREEN, GREY, INK, ORANGE, PALE, PURPLE, RED, shorten

# The reasons that follow these are all gaps in the inventory, and share the last colour.
_OUTCOMES = {
    "can run it": BLUE,
    **dict(zip(REASONS.categories, (RED, ORANGE, PURPLE, GREY), strict=False)),
    "not reported": PALE,
}
_MOST_ROWS = 16


def _by_chip(s: Scenario, outcomes: Array) -> pd.DataFrame | None:
    """A count of each outcome for each chip. Rare chips share the last row."""
    if not s.hosts.chip.any():
        return None
    chips = pd.Series(s.hosts.chip, dtype="str").fillna("unknown")
    chips = chips.where(chips.isin(chips.value_counts().index[: _MOST_ROWS - 1]), "other chips")
    rows, names = pd.factorize(chips, sort=True)
    cells = np.bincount(rows * len(_OUTCOMES) + outcomes, minlength=len(names) * len(_OUTCOMES))
    return pd.DataFrame(cells.reshape(len(names), -1), names.rename("chip"), list(_OUTCOMES))


def _finding(counts: pd.DataFrame) -> str:
    can = counts["can run it"]
    most, fewest = int(can.argmax()), int(can.argmin())
    share = f"{can.iloc[most]:,} of {counts.iloc[most].sum():,} Macs can take"
    if len(counts) == 1:
        return f"{share} the model"
    if most == fewest:
        return f"{human.plural(can.iloc[0], 'Mac')} can take part with each of these {len(counts)} candidates"
    first, last = (shorten(counts.index[row], 40) for row in (most, fewest))
    return f"{share} part with {first}, and {can.iloc[fewest]:,} of {counts.iloc[fewest].sum():,} with {last}"


def fleet(
    scenarios: Scenario | Mapping[str, Scenario],
    models: Iterable[Model | str] | None = None,
    ax: Axes | None = None,
) -> Chart:
    """The Macs that can run each candidate, and why not the others.

    Give one scenario and the `models` to try in it, or `{name: Scenario}`. One candidate is shown by chip.
    """
    expect(scenarios, Scenario | Mapping, "a Scenario with a fleet, or several by name")
    if isinstance(scenarios, Scenario):
        models = [models] if isinstance(models, str | Model) else models
        tried = [scenarios] if models is None else [scenarios.replace(model=model) for model in models]
        scenarios = {s.model or "The model": s for s in tried}
    named = {name: as_scenario(s) for name, s in scenarios.items()}
    if not 0 < len(named) <= _MOST_ROWS:
        raise InputError(f"this chart takes 1 to {_MOST_ROWS} candidates, not {len(named)}")
    outcomes = [
        np.minimum(headroom(s)["reason"].cat.codes.to_numpy() + 1, len(_OUTCOMES) - 1) for s in named.values()
    ]
    each = [np.bincount(codes, minlength=len(_OUTCOMES)) for codes in outcomes]
    data = pd.DataFrame(each, pd.Index(list(named), name="candidate"), list(_OUTCOMES))
    finding, first = _finding(data), next(iter(named.values()))
    if len(named) == 1 and (chips := _by_chip(first, outcomes[0])) is not None:
        data = chips
        notes = [f"{row.iloc[0]:,} of {row.sum():,}" for _, row in data.iterrows()]
        finding += f", which needs {human.memory(first.required_memory_bytes)}"
    else:
        data["required_memory_bytes"] = [s.required_memory_bytes for s in named.values()]
        notes = [f"needs {human.memory(size_bytes)}" for size_bytes in data["required_memory_bytes"]]
    counts = data[list(_OUTCOMES)].to_numpy()
    ends, total = counts.cumsum(axis=1), counts.sum(axis=1).max()
    x = scales.whole("Macs", total, 8)._replace(high=total)
    x = x._replace(ticks=tuple(tick for tick in x.ticks if tick[0] <= total))

    def draw(ax: Axes) -> None:
        for column, (outcome, color) in enumerate(_OUTCOMES.items()):
            starts = ends[:, column] - counts[:, column]
            marks.bars(ax, range(len(data)), starts, ends[:, column], color, label=outcome)
        for (row, column), count in np.ndenumerate(counts):
            if count >= 0.012 * (1 + len(f"{count:,}")) * total:
                ink = INK if list(_OUTCOMES.values())[column] in (ORANGE, PURPLE, PALE) else "white"
                marks.label(ax, ends[row, column] - count / 2, row, f"{count:,}", ink, dx=0)
        for row, note in enumerate(notes):
            marks.label(ax, ends[row, -1], row, note)

    keys = tuple(
        Key(outcome if color == BLUE else f"no: {outcome}", color)
        for outcome, color in _OUTCOMES.items()
        if data[outcome].any()
    )
    panel = Panel(x, scales.rows(list(data.index), 3), keys, right_inches=1.1)
    cache = "the KV cache and " if any(s.context_tokens for s in named.values()) else ""
    footer = f"Bound. Needs are the model in memory (weights are a floor on that) plus {cache}working memory."
    return Chart(finding, data, f"{footer} {footers.memory_rule(first)}", [Part(panel, draw)], ax)


def _nodes_shown(placed: Placement) -> tuple[Array, Array, list[str]]:
    """The nodes to draw, what is asked of each by resource, and the numbers of the bundles on each."""
    asked = np.nan_to_num(placed.request.asked, nan=0, posinf=0)
    if placed.assignment is None:
        roomiest = np.lexsort(-placed.request.capacity[::-1])[:_MOST_ROWS]
        largest = asked[np.lexsort(-asked.T[::-1])[0]]
        return roomiest, np.tile(largest, (len(roomiest), 1)), [""] * len(roomiest)
    nodes, node_of = np.unique(placed.assignment, return_inverse=True)
    used = np.zeros((len(nodes), asked.shape[1]))
    np.add.at(used, node_of, asked)
    groups = np.split(np.argsort(node_of, kind="stable"), np.cumsum(np.bincount(node_of))[:-1])
    return nodes, used, [" ".join(map(str, group)) for group in groups]


def placement(placed: Placement, ax: Axes | None = None) -> Chart:
    """A map of the nodes that Ray would use, with the share of each resource that the group takes.

    For a group that stays pending, it shows the roomiest nodes and how much the largest bundle would take.
    """
    expect(placed, Placement, "a result of place()")
    request, capacity = placed.request, placed.request.capacity.T
    nodes, used, bundles = _nodes_shown(placed)
    names = [placed.node_names[node] for node in nodes]
    columns: dict[str, object] = {"node": names, "bundles": bundles}
    for r, resource in enumerate(request.resources):
        columns |= {f"{resource} asked": used[:, r] / UNIT, f"{resource} capacity": capacity[nodes, r] / UNIT}
    data = pd.DataFrame(columns, copy=False)
    shown, resources = min(len(nodes), _MOST_ROWS), request.resources[:5]
    ticks = tuple((r + 0.45, shorten(name, 22)) for r, name in enumerate(resources))

    def draw(ax: Axes) -> None:
        rows, lefts = np.indices((shown, len(resources))).reshape(2, -1)
        wants, haves = used[rows, lefts], capacity[nodes[rows], lefts]
        colors = [RED if short else BLUE if placed.placed else GREEN for short in wants > haves]
        marks.bars(ax, rows, lefts, lefts + 0.9, FAINT)
        marks.bars(
            ax, rows, lefts, lefts + 0.9 * np.minimum(1, wants / np.maximum(haves, 1)), colors, alpha=0.45
        )
        for row, r, want, have in zip(rows, lefts, wants, haves, strict=True):
            show = human.memory if resources[r] == "memory" else human.number
            words = f"{show(want / UNIT)} of {show(have / UNIT)}"
            marks.label(ax, r, row, f"{words}: short" if want > have else words)
        for row, text in enumerate(bundles[:shown]):
            if text:
                noun = "bundles" if " " in text else "bundle"
                marks.label(ax, len(resources) - 0.1, row, f"{noun} {shorten(text.replace(' ', ', '), 16)}")

    what = "Taken by the group" if placed.placed else "What the largest bundle alone would take"
    x = scales.Axis(f"{what}, of each node's capacity", 0, len(resources) - 0.1, ticks, grid=False)
    footer = (
        f"Bound, by the rules of Ray 2.61 with {request.strategy}; Ray breaks ties among nodes arbitrarily. "
    )
    footer += f"Showing {shown:,} of {len(placed.node_names):,} nodes" + (
        f"; the group uses {len(nodes):,}." if placed.placed else "."
    )
    panel = Panel(x, scales.rows(names[:shown], 3), right_inches=1.7)
    return Chart(placed.reason, data, footer, [Part(panel, draw)], ax)
