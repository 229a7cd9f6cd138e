"""A sweep's table as the matrix that a chart draws, with each row judged against its own limit."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics.errors import InputError
from ..display import formatter
from ..scenario.scenario import Scenario
from ..sizing.budget import BOUND, EARLIEST
from ..sizing.levers import LINK_OF
from ..sweeps import MOST_ROWS
from .style import shorten

ODDS = "on_time_probability"
NO_RATE = "a usable worker has no rate"


class Measure(NamedTuple):
    """How a chart words and judges one result of a sweep.

    Attributes:
        label: Its name on an axis. By default, the column's name in words.
        more_is_better: Whether the worst case is the least value.
        limit: What a value must not be worse than: its row's deadline, a number, or nothing.
        limit_name: What the legend and the finding call that limit.
        missed: The finding's opening, where `{}` becomes such as "the 10 min deadline".
        caveat: The footer's opening.
    """

    label: str = ""
    more_is_better: bool = False
    limit: Literal["deadline"] | float | None = None
    limit_name: str = "deadline"
    missed: str = ""
    caveat: str = "From the budget, in which every usable Mac takes part and has to have the model."


_FORECAST = "Forecast from the throughput given"
_MEASURES = {
    BOUND: Measure(
        "Least transfer time",
        limit="deadline",
        missed="Transfers alone miss {}",
        caveat="Bound, not a finish time: compute is not included, and every usable Mac takes part.",
    ),
    EARLIEST: Measure(
        "Earliest finish",
        limit="deadline",
        missed="At the given rates, even the earliest finish misses {}",
        caveat="Bound, not a finish time: no run at the given rates ends sooner. It counts rates, "
        "schedules and the link, but no interruptions and no error in the rates.",
    ),
    "p50_seconds": Measure(
        "Finish, P50",
        limit="deadline",
        missed="The P50 finish misses {}",
        caveat=f"{_FORECAST}: half of each case's runs finish by this time.",
    ),
    "p90_seconds": Measure(
        "Finish, P90",
        limit="deadline",
        missed="The P90 finish misses {}",
        caveat=f"{_FORECAST}: nine in ten of each case's runs finish by this time.",
    ),
    ODDS: Measure(
        "Odds of meeting the deadline",
        more_is_better=True,
        limit=0.9,
        limit_name="line",
        missed="The odds of meeting the deadline are below {}",
        caveat=f"{_FORECAST}: the share of each case's runs that meet its deadline. On time means 90%.",
    ),
    "min_headroom_bytes": Measure(more_is_better=True),
    "usable_workers": Measure(more_is_better=True),
    "fits": Measure(more_is_better=True),
}
# A run need not wait for every download, so beside a throughput this time is not the least.
_BOUND_BESIDE_RATES = Measure(
    "Transfers if every Mac downloads",
    limit="deadline",
    missed="If every Mac downloads the model, transfers miss {}",
    caveat="Not a finish time: compute is not included, and a run need not wait for every download.",
)


def measure_of(column: str, has_throughput: bool = False) -> Measure:
    if column == BOUND and has_throughput:
        return _BOUND_BESIDE_RATES
    if column == "spare_seconds":
        taken = measure_of(EARLIEST if has_throughput else BOUND)
        return Measure(f"Deadline less {taken.label.lower()}", more_is_better=True, caveat=taken.caveat)
    measure = _MEASURES.get(column, Measure())
    words = column.removesuffix("_bytes").replace("_bytes_", "_").replace("_", " ").capitalize()
    return measure._replace(label=measure.label or words)


def label_of(column: str) -> str:
    """A field's or a result's name in words."""
    if column.startswith(LINK_OF):
        return column[0].upper() + column[1:]  # a site keeps its own spelling
    return Scenario.fields[column].label if column in Scenario.fields else measure_of(column).label


def lacks_rate(grid: pd.DataFrame) -> NDArray[np.bool_]:
    """For each row, whether it is possible but has no finish, because a Mac's rate is unknown."""
    if "problem" not in grid:
        return np.zeros(len(grid), bool)
    return (grid["problem"] == NO_RATE).to_numpy(bool, na_value=False)


class Swept(NamedTuple):
    """A field along one side of the matrix.

    Attributes:
        name: Its column.
        values: Its distinct values, in order.
    """

    name: str
    values: pd.Index

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "iuf"

    def text(self, value: Any, most_letters: int = 36) -> str:
        if self.numeric and not isinstance(value, str):
            return formatter(self.name)(value)
        return shorten(value, most_letters)

    def place(self, s: Scenario) -> float | None:
        """Where a scenario falls among the values, counting from 0, or None if it is not among them."""
        value = getattr(s, self.name, None)
        if not self.numeric:
            names = self.values.tolist()
            return names.index(str(value)) if str(value) in names else None
        values = self.values.to_numpy(float)
        if not isinstance(value, int | float) or not values[0] <= value <= values[-1]:
            return None
        return float(np.interp(value, values, np.arange(len(values))))


@dataclass(frozen=True)
class Cells:
    """One result over one or two swept fields. Each matrix has a row per `y` and a column per `x`.

    Attributes:
        x: The field across.
        y: The second field. Without one, the matrices have a single row.
        value: The result's column.
        measure: How it is worded and judged.
        worst: The worst result among each cell's rows; NaN if one has no result, or if it has no rows.
        unrated: Whether the cell lacks a result only because a Mac has no rate.
        present: Whether the cell has rows. A filtered sweep has holes.
        limits: The strictest limit among the cell's rows, or NaN.
        missed: Whether the cell is possible and one of its rows is worse than that row's own limit.
    """

    x: Swept
    y: Swept | None
    value: str
    measure: Measure
    worst: NDArray[np.float64]
    unrated: NDArray[np.bool_]
    present: NDArray[np.bool_]
    limits: NDArray[np.float64]
    missed: NDArray[np.bool_]

    @property
    def known(self) -> NDArray[np.float64]:
        """The results of the cells that are possible."""
        return self.worst[~np.isnan(self.worst)]

    @property
    def impossible(self) -> NDArray[np.bool_]:
        return self.present & np.isnan(self.worst) & ~self.unrated

    @property
    def distinct_limits(self) -> NDArray[np.float64]:
        return np.unique(self.limits[~np.isnan(self.limits)])

    def table(self) -> pd.DataFrame:
        rows, columns = np.nonzero(self.present)
        second = {self.y.name: self.y.values[rows]} if self.y else {}
        first = {self.x.name: self.x.values[columns], self.value: self.worst[self.present]}
        return pd.DataFrame(second | first, copy=False)


def _levels(grid: pd.DataFrame, name: str) -> tuple[NDArray[np.intp], Swept]:
    """Each row's place among the column's values. Text with a unit goes by its number."""
    column, field = grid[name], Scenario.fields.get(name)
    if isinstance(column.dtype, pd.StringDtype) and field and field.kind and not field.convert:
        column = pd.Series(field.column(column.tolist(), lambda _: name))
    places, values = pd.factorize(column, sort=True)
    if places.min() < 0:
        raise InputError(f"{name} has blank cells, so it cannot be an axis")
    return places, Swept(name, values)


def as_cells(
    grid: pd.DataFrame, x: str, y: str | None, value: str, limits: NDArray[np.floating] | float
) -> Cells:
    """The worst case over every other field. `limits` has one per row, or one for all; NaN is no limit."""
    cell, across = _levels(grid, x)
    up, shape = None, (1, len(across.values))
    if y is not None:
        rows, up = _levels(grid, y)
        cell, shape = rows * shape[1] + cell, (len(up.values), shape[1])
    size = shape[0] * shape[1]
    if size > MOST_ROWS:
        raise InputError(f"{x} and {y} do not form a grid; make one with sweep()")

    # With this sign more is always worse. NaN, an impossible case, is the worst of all.
    measure = measure_of(value, EARLIEST in grid)
    sign = -1 if measure.more_is_better else 1
    results, limits = sign * grid[value].to_numpy(float), sign * limits
    worst, strictest = np.full(size, -np.inf), np.full(size, np.nan)
    with np.errstate(invalid="ignore"):
        np.maximum.at(worst, cell, results)
    np.fmin.at(strictest, cell, limits)
    present, missed = np.zeros(size, bool), np.zeros(size, bool)
    present[cell] = True
    missed[cell[results > limits]] = True
    unrated, blank, no_rate = np.zeros(size, bool), np.isnan(results), lacks_rate(grid)
    unrated[cell[blank & no_rate]] = True
    unrated[cell[blank & ~no_rate]] = False
    return Cells(
        across,
        up,
        value,
        measure,
        unrated=unrated.reshape(shape),
        worst=np.where(present, sign * worst, np.nan).reshape(shape),
        present=present.reshape(shape),
        limits=(sign * strictest).reshape(shape),
        missed=(missed & ~np.isnan(worst)).reshape(shape),
    )
