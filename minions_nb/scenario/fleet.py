"""A fleet inside a Scenario: a private copy of an inventory that compares by value."""

import hashlib
import inspect
import json
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..basics.arrays import Array, Flags, Floats
from ..basics.errors import refuse, unknown
from ..read.chips import chip_name
from ..read.fleets.machines import Machines
from ..read.fleets.memory import (
    DEFAULT_RESERVE_BYTES,
    available_bytes,
    default_gpu_limit_bytes,
    filled,
    numbers,
)
from ..read.inventory import read_fleet
from ..read.model import same_model
from .hosts import REASONS, Hosts


class Fleet:
    """`frame` is the inventory as it was read, and `hosts` is what the answers use of it."""

    def __init__(self, source: object) -> None:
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
        self._attrs, self.frame.attrs = frame.attrs, {}  # pandas would copy the reading at every step
        self._holders: dict[str, Flags] = {}  # by model
        self._filled_columns = set(self.frame.columns[self.frame.notna().any()])

    def as_read(self) -> pd.DataFrame:
        """A copy for the user, with its reading."""
        frame = self.frame.copy()
        frame.attrs = deepcopy(self._attrs)
        return frame

    @cached_property
    def hosts(self) -> Hosts:
        """The Macs as the inventory lists them, before any model, rate or schedule of a scenario."""
        frame = self.frame
        installed_bytes = numbers(frame, "memory_bytes")
        by_rule = ~np.isnan(numbers(frame, "derived_available_memory_bytes"))
        machines = Machines(frame)
        version, left_out = machines.macos_version, machines.left_out()
        default_limit_bytes = np.where(by_rule, default_gpu_limit_bytes(installed_bytes, version), np.nan)
        limit_bytes, reserve_bytes = numbers(frame, "gpu_limit_bytes"), numbers(frame, "reserve_bytes")
        on_26_bytes = available_bytes(installed_bytes, limit_bytes, reserve_bytes, macos_version=26)
        sizes_bytes = frame["available_memory_bytes"].to_numpy(np.int64, na_value=0)
        return replace(
            Hosts.of_sizes(sizes_bytes, count=np.ones(len(frame), np.int64)),
            name=self._texts("host"),
            chip=self._texts("chip"),
            site=self._texts("site"),
            schedule=self._texts("schedule", "always"),
            left_out=np.select(list(left_out.values()), [REASONS.index(reason) for reason in left_out], -1),
            memory_bytes=installed_bytes,
            gpu_limit_bytes=filled(limit_bytes, default_limit_bytes),
            macos_26_memory_bytes=np.where(by_rule & np.isnan(version), on_26_bytes, np.nan),
            reserve_bytes=filled(reserve_bytes, np.where(by_rule, DEFAULT_RESERVE_BYTES, np.nan)),
            disk_free_bytes=machines.disk_free_bytes(),
            records_per_second=numbers(frame, "records_per_second"),
            attendance=numbers(frame, "attendance"),
            link_bytes_per_second=filled(numbers(frame, "link_bytes_per_second"), np.inf),
            timezone=self._texts("timezone"),
        )

    def _texts(self, column: str, blank: str | None = None) -> Array:
        if column not in self.frame:
            return np.full(len(self), blank, object)
        return np.asarray(self.frame[column].to_numpy(object, na_value=blank))  # type: ignore[arg-type,unused-ignore]

    def holds(self, model: str | None) -> Flags:
        """Which hosts list this model as cached."""
        if model is None or "cached_models" not in self.frame:
            return self.hosts.has_model
        if model not in self._holders:
            cached = self.frame["cached_models"].tolist()
            has = {names: any(same_model(name, model) for name in names) for names in set(cached)}
            self._holders[model] = np.array([has[names] for names in cached])
        return self._holders[model]

    @cached_property
    def _chips(self) -> tuple[Array, list[str]]:
        codes, chips = pd.factorize(self.hosts.chip)
        return codes, [chip_name(chip) for chip in chips]

    def by_chip(self, rates: Mapping[str, float]) -> Floats:
        """Each host's rate from those given per chip, or NaN. The entry `other` is for the rest."""
        codes, chips = self._chips
        known = {chip_name(chip): rate for chip, rate in rates.items()}
        other = known.get("Other", np.nan)
        return np.array([*(known.get(chip, other) for chip in chips), other], float)[codes]

    def column(self, name: str) -> Floats:
        return numbers(self.frame, name)

    def has_any(self, column: str) -> bool:
        """Whether any Mac has a value in this column."""
        return column in self._filled_columns

    def has_every(self, column: str) -> bool:
        """Whether each Mac that could take part has its own figure."""
        return self.has_any(column) and not np.isnan(self.column(column)[self.hosts.are_eligible]).any()

    def has_edited(self, column: str, earlier: "Fleet") -> bool:
        """Whether these are the same Macs as an earlier fleet's, with this column changed or added."""
        if column not in self.frame or not self.frame["host"].equals(earlier.frame["host"]):
            return False
        return not self.frame[column].equals(earlier.frame.get(column, pd.Series()))

    def without(self, columns: Collection[str]) -> "Fleet":
        present = [name for name in columns if name in self.frame]
        return Fleet(self.frame.drop(columns=present)) if present else self

    def rows(self) -> list[dict[str, object]]:
        """Plain data that JSON and TOML can both hold: no blanks, and no type that they lack."""
        present = self.frame.notna().to_numpy().tolist()
        return [
            {
                str(name): _plain(cell)
                for (name, cell), has in zip(row.items(), is_filled, strict=True)
                if has and cell != ()
            }
            for row, is_filled in zip(self.frame.to_dict("records"), present, strict=True)
        ]

    @cached_property
    def _identity(self) -> str:
        return json.dumps(self.rows(), sort_keys=True)

    @cached_property
    def digest(self) -> str:
        """Of the contents, without the last bits of floats, in which platforms differ."""
        rows = json.loads(self._identity, parse_float=lambda text: f"{float(text):.9g}")
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:12]

    def __len__(self) -> int:
        return len(self.frame)

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, Fleet) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"<{len(self):,} hosts, contents {self.digest}>"


def _plain(cell: object) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell
    return cell if isinstance(cell, int | str | tuple) else str(cell)
