"""A fleet inside a Scenario: a private copy of an inventory that compares by value."""

import inspect
import json
import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics.errors import refuse, unknown
from ..read.chips import OTHER_CHIPS
from ..read.inventory import read_fleet
from ..read.model import same_model
from ..read.table import key

if TYPE_CHECKING:
    from .scenario import Scenario


class Fleet:
    def __init__(self, source: Any) -> None:
        """`source` is what `read_fleet` takes, or its arguments by name."""
        options = source if isinstance(source, Mapping) and "path" in source else {"path": source}
        known = inspect.signature(read_fleet).parameters
        refuse([unknown(name, known, "option") for name in options if name not in known])
        frame = read_fleet(**options)
        for name in frame.columns[frame.dtypes == "object"].drop("cached_models", errors="ignore"):
            # A list or a dict in a cell would be shared with the caller.
            frame[name] = frame[name].map(
                lambda cell: str(cell) if isinstance(cell, list | tuple | dict | set) else cell
            )
        self.frame: pd.DataFrame = frame.copy()
        self.available_bytes: NDArray[np.int64] = frame["available_memory_bytes"].to_numpy(
            np.int64, copy=True
        )
        self.disk_free_bytes = self.numbers("disk_free_bytes", np.inf)
        self.apple_silicon = _apple_silicon(frame)
        self._holders: dict[str | None, NDArray[np.bool_]] = {}

    def numbers(self, column: str, blank: Any) -> NDArray[np.float64]:
        """A column as floats, with `blank` wherever the inventory does not say."""
        values = self.frame.get(column, pd.Series(np.nan, self.frame.index)).to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(values), blank, values)

    def holds(self, model: str | None) -> NDArray[np.bool_]:
        """Which hosts have this model cached."""
        if model not in self._holders:
            cached = (
                self.frame["cached_models"].tolist() if "cached_models" in self.frame else [()] * len(self)
            )
            has = {
                names: bool(model) and any(same_model(n, str(model)) for n in names) for names in set(cached)
            }
            self._holders[model] = np.array([has[names] for names in cached])
        return self._holders[model]

    def room_for_download_bytes(self, model: str | None) -> NDArray[np.float64]:
        """The largest download that each host can take. One that has the model needs no disk."""
        return np.where(self.holds(model), np.inf, self.disk_free_bytes)

    def usable(self, s: "Scenario") -> NDArray[np.bool_]:
        return (
            self.apple_silicon
            & (self.available_bytes >= s.required_memory_bytes)
            & (self.room_for_download_bytes(s.model) >= s.model_download_bytes)
            & (np.arange(len(self)) < s.workers)
        )

    def without_throughput(self) -> "Fleet":
        return (
            Fleet(self.frame.drop(columns="records_per_second"))
            if "records_per_second" in self.frame
            else self
        )

    def rows(self) -> list[dict[str, Any]]:
        """Plain data that JSON and TOML can both hold: no blanks, and no type that they lack."""
        present = self.frame.notna().to_numpy().tolist()
        return [
            {
                str(name): _plain(cell)
                for (name, cell), has in zip(row.items(), filled, strict=True)
                if has and cell != ()
            }
            for row, filled in zip(self.frame.to_dict("records"), present, strict=True)
        ]

    @cached_property
    def _identity(self) -> str:
        return json.dumps(self.rows(), sort_keys=True)

    def __len__(self) -> int:
        return len(self.frame)

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, Fleet) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"<{len(self):,} hosts>"


def _apple_silicon(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Each Mac counts, unless its chip or, with none, its model's name says that it is something else."""
    described = frame.get("chip", pd.Series(None, frame.index, "str"))
    for name in frame.columns:
        if re.search(r"(^|_)(model(_name)?|architecture)$", key(name)):
            described = described.fillna(frame[name].astype("str"))
    return ~described.str.contains(OTHER_CHIPS, na=False).to_numpy()


def _plain(cell: object) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell
    return cell if isinstance(cell, int | str | tuple) else str(cell)
