"""The chart of a fleet: who can run which model, and why not the others."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..basics import human
from ..basics.arrays import Array
from ..basics.errors import InputError, expect
from ..scenario.scenario import Scenario, as_scenario
from ..sizing.headroom import REASONS, Models, headroom, with_each_model
from . import footers, marks, scales
from .canvas import Key, Panel, Part
from .chart import Chart
from .style import BLUE, GREY, INK, ORANGE, PALE, PURPLE, RED, shorten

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
    shares = [f"{can.iloc[row]:,} of {counts.iloc[row].sum():,}" for row in (most, fewest)]
    if len(counts) == 1:
        return f"{shares[0]} Macs can take the model"
    if not can.any():
        return f"No Mac can take the model of any of these {len(counts)} candidates"
    if most == fewest:
        return (
            f"{human.plural(can.iloc[0], 'Mac')} can take the model of each of these {len(counts)} candidates"
        )
    first, last = (shorten(counts.index[row], 40) for row in (most, fewest))
    return f"With “{first}”, {shares[0]} Macs can take the model; with “{last}”, {shares[1]}"


def fleet(
    scenarios: Scenario | Mapping[str, Scenario],
    models: Models | None = None,
    ax: Axes | None = None,
) -> Chart:
    """The Macs that can run each candidate, and why not the others.

    Give one scenario and the `models` to try in it, or `{name: Scenario}`. One candidate is shown by chip.
    None among the `models` stands for the scenario's own.
    """
    expect(scenarios, Scenario | Mapping, "a Scenario with a fleet, or several by name")
    if isinstance(scenarios, Scenario):
        scenarios = with_each_model(scenarios, [None] if models is None else models)
    elif models is not None:
        raise InputError("models: are tried in one scenario; with several by name, give each its own model")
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
