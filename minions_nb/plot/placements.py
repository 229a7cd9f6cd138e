"""The chart of a placement group: where Ray would put it, or where it gets stuck."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..basics.arrays import Array, Flags, Floats
from ..basics.errors import expect
from ..placement.groups import Placement
from ..placement.scheduler import UNIT
from . import marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import BLUE, FAINT, INK, PALE, RED, shorten

_MOST_NODES, _MOST_RESOURCES = 16, 5
_PENDING_KEYS = Key("taken by earlier bundles", BLUE), Key("would fit", PALE), Key("short", RED)


class _Map(NamedTuple):
    """A row for each node to draw. The matrices have a column for each resource, in Ray's units."""

    nodes: Array
    asked: Floats  # by the bundles there or, for a pending group, by the one that found no place
    taken: Floats  # by the bundles that Ray had placed before that one
    short: Flags
    notes: list[str]
    label: str


def _placed_map(placed: Placement, assignment: list[int]) -> tuple[_Map, list[str]]:
    """Also the numbers of the bundles on each node."""
    nodes, node_of = np.unique(assignment, return_inverse=True)
    asked = np.zeros((len(nodes), len(placed.request.resources)))
    np.add.at(asked, node_of, placed.request.asked)
    groups = np.split(np.argsort(node_of, kind="stable"), np.cumsum(np.bincount(node_of))[:-1])
    notes = [
        f"{'bundles' if len(group) > 1 else 'bundle'} {shorten(', '.join(map(str, group)), 16)}"
        for group in groups[:_MOST_NODES]
    ]
    label = "Taken by the group, of each node's capacity"
    drawn = _Map(nodes, asked, np.zeros_like(asked), np.zeros(asked.shape, bool), notes, label)
    return drawn, [" ".join(map(str, group)) for group in groups]


def _pending_map(placed: Placement) -> _Map:
    """The nodes as they stand when Ray gives up, the roomiest first, each with why it is no use."""
    request, cluster = placed.request, placed.attempt
    bundle, device_node = cluster.stuck
    together = request.strategy == "STRICT_PACK" and device_node is None
    wanted = request.asked.sum(axis=0) if together else request.asked[bundle]
    free = cluster.free.T.copy()
    if device_node is None:
        nodes = np.lexsort(-free.T[::-1])[:_MOST_NODES]
        short = ~(wanted <= free[nodes])  # so that an amount that is NaN is short too
        notes = ["no room" if row.any() else "holds another bundle" for row in short]
    else:
        nodes, notes = np.array([device_node]), ["no one device has room"]
        free[device_node] += wanted
        short = np.isin(np.arange(len(wanted)), request.device_columns)[None] & (wanted > 0)
    who = "the whole group needs" if together else f"bundle {bundle} needs"
    taken = request.capacity.T[nodes] - free[nodes]
    asked = np.tile(wanted, (len(nodes), 1))
    return _Map(nodes, asked, taken, short, notes, f"What {who} when Ray gives up, of each node's capacity")


def _part(placed: Placement, drawn: _Map) -> Part:
    resources, nodes = placed.request.resources[:_MOST_RESOURCES], drawn.nodes[:_MOST_NODES]
    rows, columns = np.indices((len(nodes), len(resources))).reshape(2, -1)
    asked, taken, short = drawn.asked[rows, columns], drawn.taken[rows, columns], drawn.short[rows, columns]
    capacity = placed.request.capacity[columns, nodes[rows]]

    def along(amounts: Floats) -> Floats:
        return np.asarray(columns + 0.9 * np.fmin(1, amounts / np.maximum(capacity, 1)))

    def words(column: int, wants: float, has: float) -> str:
        show = human.memory if resources[column] == "memory" else human.number
        amount = show(wants / UNIT) if np.isfinite(wants) else str(wants)
        return (
            f"{amount} of {show(has / UNIT)}" if placed.placed else f"needs {amount}; {show(has / UNIT)} free"
        )

    def draw(ax: Axes) -> None:
        colors = [BLUE if placed.placed else RED if is_short else PALE for is_short in short]
        marks.bars(ax, rows, columns, columns + 0.9, FAINT)
        # A shortage fills its whole cell, or a node with nothing left would show no red.
        lefts = np.where(short, columns, along(taken))
        marks.bars(ax, rows, lefts, along(np.where(short, np.inf, taken + asked)), colors, alpha=0.5)
        if not placed.placed:
            marks.bars(ax, rows, columns, lefts, BLUE, alpha=0.5)
        for row, column, wants, has in zip(rows, columns, asked, capacity - taken, strict=True):
            marks.label(ax, column, row, words(column, wants, has))
        for row, note in enumerate(drawn.notes):
            marks.label(ax, len(resources) - 0.1, row, note, INK if placed.placed else RED)

    ticks = tuple((column + 0.45, shorten(name, 22)) for column, name in enumerate(resources))
    x = scales.Axis(drawn.label, 0, len(resources) - 0.1, ticks, grid=False)
    y = scales.rows([placed.node_names[node] for node in nodes], 3)
    return Part(Panel(x, y, () if placed.placed else _PENDING_KEYS, right_inches=1.7), draw)


def placement(placed: Placement, ax: Axes | None = None) -> Chart:
    """A map of the nodes that Ray would use, with the share of each resource that the group takes.

    For a group that stays pending, it shows the roomiest nodes at the moment when Ray gives up, and what
    each lacks for the bundle that is left.
    """
    expect(placed, Placement, "a result of place()")
    request = placed.request
    if placed.assignment is None:
        drawn = _pending_map(placed)
        bundles, uses = [""] * len(drawn.nodes), ""
    else:
        drawn, bundles = _placed_map(placed, placed.assignment)
        uses = f"; the group uses {len(drawn.nodes):,}"
    columns: dict[str, object] = {
        "node": [placed.node_names[node] for node in drawn.nodes],
        "bundles": bundles,
    }
    for column, name in enumerate(request.resources):
        columns[f"{name} asked"] = drawn.asked[:, column] / UNIT
        columns[f"{name} capacity"] = request.capacity[column, drawn.nodes] / UNIT
        if not placed.placed:
            columns[f"{name} taken"] = drawn.taken[:, column] / UNIT
    finding, remedy = placed.verdict, f"{placed.remedy}. " if placed.remedy else ""
    footer = (
        f"{remedy}Bound, by the rules of Ray 2.61 with {request.strategy}; "
        "Ray breaks ties among nodes arbitrarily. "
        f"Showing {min(len(drawn.nodes), _MOST_NODES):,} of {len(placed.node_names):,} nodes{uses}."
    )
    return Chart(finding, pd.DataFrame(columns, copy=False), footer, [_part(placed, drawn)], ax)
