"""Charts of one budget: memory headroom, where the bytes go, and the bound."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..basics import human
from ..basics.arrays import Array
from ..basics.errors import listed
from ..scenario.scenario import Scenario, as_scenario
from ..sizing import headroom as hosts
from ..sizing import verdicts
from ..sizing.budget import BOUND, EARLIEST
from ..sizing.census import usable_and_cached
from ..sizing.links import link_bound
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import BLUE, GREEN, GREY, INK, ORANGE, PALE, RED, shorten

MOST_ROWS = 14
PARTS = {"Model downloads": "model_transfer_bytes", "Inputs": "input_bytes", "Outputs": "raw_output_bytes"}
_NEEDS = {
    "weights_memory_bytes": Key("weights", GREY),
    "kv_cache_memory_bytes": Key("KV cache", GREEN),
    "working_memory_bytes": Key("working memory", PALE),
}


class _Band(NamedTuple):
    """The Macs that share a row of the chart.

    Attributes:
        name: The row's label.
        macs: Their positions in the headroom table.
    """

    name: str
    macs: NDArray[np.intp]


def _commonest(reasons: list[str]) -> tuple[str, int]:
    """The reason that most of these Macs have, and how many have another."""
    [(reason, count)] = Counter(reasons).most_common(1)
    return reason, len(reasons) - count


def _band_words(table: dict[str, Array], macs: NDArray[np.intp]) -> str:
    """What a row's Macs have to spare, and why any of them cannot take the model."""
    fitting, others = macs[table["fits"][macs]], macs[~table["fits"][macs]]
    room = f"{human.memory(table['headroom_bytes'][fitting].min())} spare" if len(fitting) else ""
    if not len(others):
        return room
    reason, rest = _commonest(table["reason"][others].tolist())
    if room or rest:
        why = f"{len(others) - rest:,} {hosts.reason_words(reason)}" + (f", {rest:,} other" if rest else "")
        return f"{room}; {why}" if room else why
    lacks_bytes = table["lacks_bytes"][others]
    return hosts.lack_words(reason, lacks_bytes.max(), "by up to" if np.ptp(lacks_bytes) else "by")


def _left_out(table: pd.DataFrame) -> str:
    """For a chart that groups the Macs: some names for each reason."""
    if len(table) <= MOST_ROWS or table["fits"].all():
        return ""
    names, codes = table["host"].to_numpy(), table["reason"].cat.codes.to_numpy()
    groups = (
        f"{listed((shorten(name, 24) for name in names[codes == code]), 2)} ({hosts.reason_words(reason)})"
        for code, reason in enumerate(hosts.REASONS.categories)
        if code in codes
    )
    return f" Left out: {'; '.join(groups)}."


def _bands(table: pd.DataFrame, most_rows: int) -> list[_Band]:
    """A row per Mac; for more Macs, per memory size; for more sizes, per band of sizes. Smallest first."""
    available = table["available_memory_bytes"].to_numpy()
    order, names = np.argsort(available, kind="stable"), table["host"].array
    if len(order) <= most_rows:
        return [_Band(names[i], np.array([i])) for i in order]
    starts = np.flatnonzero(np.diff(available[order])) + 1
    if len(starts) >= most_rows:
        even = np.arange(1, most_rows - 1) * len(order) / (most_rows - 1)
        too_small = (table["headroom_bytes"] < 0).sum()  # one edge falls where the model starts to fit
        wanted = np.r_[even, too_small or even[0]]
        starts = np.unique(starts[np.minimum(np.searchsorted(starts, wanted), len(starts) - 1)])
    bands = []
    for macs in np.split(order, starts):
        who = shorten(names[macs[0]], 24) if len(macs) == 1 else human.plural(len(macs), "Mac")
        bands.append(_Band(f"{who}, {human.span(available[macs[[0, -1]]], human.memory)}", macs))
    return bands


def _headroom_part(s: Scenario, table: pd.DataFrame, most_rows: int = MOST_ROWS) -> Part:
    bands, required_bytes = _bands(table, most_rows), s.required_memory_bytes
    columns = {name: table[name].to_numpy() for name in ("fits", "headroom_bytes", "reason", "lacks_bytes")}
    spare_bytes, can_take = columns["headroom_bytes"], columns["fits"]
    least_bytes = np.array([spare_bytes[band.macs].min() for band in bands])
    fits = np.array([can_take[band.macs].any() for band in bands]) & (least_bytes >= 0)
    x = scales.linear("Available memory", required_bytes + max(least_bytes.max(), 0), human.memory)

    # With a KV cache the need has parts, and a row of its own, so that they show even where nothing fits.
    needs = {key: table[name].iloc[0] for name, key in _NEEDS.items() if name in table}
    first_rows = ["The job needs"] if needs else []
    needs = needs or {Key("model and working memory", PALE): required_bytes}

    def draw(ax: Axes) -> None:
        at, ends = np.arange(len(bands)) + len(first_rows), least_bytes + required_bytes
        marks.bars(ax, at, 0, ends, [BLUE if ok else ORANGE for ok in fits], label="available")
        rows, left_bytes = np.r_[: len(first_rows), at[fits]], 0
        for key, size_bytes in needs.items():
            name = key.label if first_rows else "needed"
            marks.bars(ax, rows, left_bytes, left_bytes + size_bytes, key.color, label=name)
            left_bytes += size_bytes
        if first_rows:
            marks.label(ax, required_bytes, 0, " + ".join(map(human.memory, needs.values())))
        marks.upright(ax, x, required_bytes, f"needs {human.memory(required_bytes)}")
        for row, end_bytes, band in zip(at.tolist(), ends, bands, strict=True):
            marks.row_label(ax, end_bytes, row, _band_words(columns, band.macs), line_at=required_bytes)

    keys = *needs, Key("headroom", BLUE), Key("cannot take the model", ORANGE)
    y = scales.rows([*first_rows, *(band.name for band in bands)], 3, above=1 / most_rows)
    return Part(Panel(x, y, keys, height=1.25, right_inches=3.2), draw)


def memory_finding(s: Scenario, table: pd.DataFrame) -> str:
    fits, need = table["fits"].to_numpy(), human.memory(s.required_memory_bytes)
    if not fits.any():
        reason, rest = _commonest(table["reason"].tolist())
        which = "most are" if rest else "each is"
        return f"No Mac can take the model, which needs {need}: {which} {hosts.reason_words(reason)}"
    spare = human.memory(table["headroom_bytes"].to_numpy()[fits].min())
    everyone = f"All {len(fits):,} Macs" if len(fits) > 1 else "The Mac"
    who = everyone if fits.all() else f"{fits.sum():,} of {len(fits):,} Macs"
    return f"{who} can take the model, with at least {spare} to spare"


def headroom(scenario: Scenario, ax: Axes | None = None) -> Chart:
    """Each Mac's available memory against what the model needs. Many Macs are grouped by size."""
    s = as_scenario(scenario)
    table = hosts.headroom(s)
    footer = footers.memory(s) + _left_out(table)
    return Chart(memory_finding(s, table), table, footer, [_headroom_part(s, table)], ax)


def _parts_seconds(result: verdicts.Bound) -> NDArray[np.float64]:
    """The least time for each of PARTS alone."""
    sizes_bytes = np.array([result.results[name] for name in PARTS.values()], float)
    resolved = result.scenario.resolved
    links = link_bound(resolved, *usable_and_cached(resolved))
    # With no usable Mac, no site's link is reached.
    seconds = sizes_bytes / float(links.reach_bytes_per_second or resolved.shared_bytes_per_second)
    seconds[0] = links.site_seconds.max(initial=seconds[0])  # the downloads wait for the slowest site
    return np.asarray(seconds)


def _transfers_table(result: verdicts.Bound) -> pd.DataFrame:
    sizes_bytes, seconds = [result.results[name] for name in PARTS.values()], _parts_seconds(result)
    return pd.DataFrame({"part": list(PARTS), "transfer_bytes": sizes_bytes, "link_seconds": seconds})


def transfer(scenario: Scenario, ax: Axes | None = None) -> Chart:
    """Where the bytes go: model downloads, inputs and outputs, as shares of the total."""
    s = as_scenario(scenario)
    table = _transfers_table(verdicts.bound(s))
    total_bytes = table["transfer_bytes"].sum()
    shares = table["transfer_bytes"].to_numpy() / total_bytes
    largest = int(shares.argmax())

    def draw(ax: Axes) -> None:
        marks.bars(ax, range(3), 0, shares, [BLUE if row == largest else PALE for row in range(3)])
        for row, (size_bytes, seconds) in enumerate(
            zip(table["transfer_bytes"], table["link_seconds"], strict=True)
        ):
            marks.label(ax, shares[row], row, f"{human.size(size_bytes)}, {human.duration(seconds)}")

    panel = Panel(
        scales.linear("Share of all bytes on the link", 1, human.percent),
        scales.rows(list(PARTS)),
        right_inches=1.3,
    )
    finding = f"{list(PARTS)[largest]} are {shares[largest]:.0%} of the {human.size(total_bytes)}"
    if s.has_throughput and table["transfer_bytes"].iloc[0]:
        finding += " that cross the link if every Mac downloads the model"
    else:
        finding += " that must cross the link"
    return Chart(finding, table, footers.transfers(s), [Part(panel, draw)], ax)


def times_part(
    rows: dict[str, tuple[float, str, str]], deadline_seconds: float | None, height: float = 1
) -> Part:
    """Durations on a log axis. Each row is its seconds, its words and its colour."""
    seconds = [value for value, _, _ in rows.values()]
    # The axis spans at least 1 s to a day, so that a moving slider seldom changes it.
    ends_seconds = [1, 86_400, deadline_seconds or 1, *(max(0.7 * s, 0.001) for s in seconds if s), *seconds]
    x = scales.logarithmic("Time (log scale)", [s for s in ends_seconds if s >= 0.001], human.duration)

    def draw(ax: Axes) -> None:
        marks.deadline(ax, x, deadline_seconds)
        ends = np.clip(np.nan_to_num(seconds), x.low, x.high)
        colors = [color for _, _, color in rows.values()]
        marks.bars(ax, range(len(rows)), x.low, ends, colors, 0.12)
        for color in dict.fromkeys(colors):
            at = [row for row in range(len(rows)) if colors[row] == color and 0 < seconds[row] < math.inf]
            marks.dots(ax, ends[at], at, color)
        for row, (_, words, _) in enumerate(rows.values()):
            marks.row_label(ax, ends[row], row, words, dx=8, line_at=deadline_seconds)

    return Part(Panel(x, scales.rows(list(rows)), height=height, right_inches=1.5), draw)


def rows_at_rates(result: verdicts.Bound) -> dict[str, tuple[float, str, str]]:
    """Rows for `times_part` beside a throughput, where only the floor is a time that no run can beat."""
    deadline_seconds = result.scenario.deadline_seconds or math.inf
    floor, earliest = result.floor_seconds, result.earliest_seconds
    rows = {}
    if result.seconds > floor:
        rows["Transfers if every Mac downloads"] = result.seconds, human.duration(result.seconds), GREY
    color = RED if floor > deadline_seconds else GREY
    rows["Transfers alone (bound)"] = floor, f"at least {human.duration(floor)}", color
    if result.has_rates:
        color = RED if earliest > deadline_seconds or earliest == math.inf else INK
        rows["Earliest finish at the given rates"] = earliest, human.duration(earliest), color
    return rows


def _earliest_column(result: verdicts.Bound) -> dict[str, float]:
    return {EARLIEST: result.earliest_seconds} if result.has_rates else {}


def _bound_part(result: verdicts.Bound) -> Part:
    rows = {}
    for (part, name), seconds in zip(PARTS.items(), _parts_seconds(result), strict=True):
        rows[part] = seconds, f"{human.duration(seconds)}, {human.size(result.results[name])}", GREY
    if result.scenario.has_throughput and result.usable_workers:
        return times_part(rows | rows_at_rates(result), result.scenario.deadline_seconds)
    late = result.verdict in ("ruled out", "use fewer Macs")
    total = (
        f"at least {human.duration(result.seconds)}" if result.usable_workers else "no Mac can take the model"
    )
    rows["All transfers"] = result.seconds, total, RED if late else BLUE
    if late and result.usable_workers and result.floor_seconds < result.seconds:
        rows["With the fewest Macs"] = (
            result.floor_seconds,
            f"at least {human.duration(result.floor_seconds)}",
            INK,
        )
    return times_part(rows, result.scenario.deadline_seconds)


def bound(scenario: Scenario, ax: Axes | None = None) -> Chart:
    """Transfer time and, with a throughput, the earliest finish, against the deadline."""
    s = as_scenario(scenario)
    result = verdicts.bound(s)
    table = _transfers_table(result).assign(
        bound_seconds=result.seconds,
        **_earliest_column(result),
        deadline_seconds=float(s.deadline_seconds or math.nan),
    )
    return Chart(result.finding, table, footers.bound(s), [_bound_part(result)], ax)


def budget(scenario: Scenario) -> Chart:
    """Headroom above and the bound below: the whole budget on one slide."""
    s = as_scenario(scenario)
    result, table = verdicts.bound(s), hosts.headroom(s)
    parts = [_headroom_part(s, table, 8), _bound_part(result)]
    finding = f"{memory_finding(s, table)}. {result.finding}" if result.usable_workers else result.finding
    totals = {name: result.results[name] for name in (*PARTS.values(), "total_transfer_bytes", BOUND)}
    totals |= _earliest_column(result)
    data = pd.DataFrame({str(name): table[name].array for name in table} | totals, copy=False)
    return Chart(finding, data, footers.bound(s), parts)
