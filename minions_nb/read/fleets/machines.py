"""What a fleet's rows say of each host: whether it is a Mac with Apple silicon, and its macOS."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from ...basics.arrays import Array, Flags, Floats
from ..chips import INTEL_MODELS, INTEL_SYSTEMS, OTHER_CHIPS, OTHER_DEVICES, OTHER_SYSTEMS
from ..tables.cells import NO_VALUE
from .matching import meaning
from .memory import numbers

_YES = r"^(?:y|yes|t|true|1|1\.0|x|✓|✔|✅|ja|oui|s[iíì]|sim|wahr|vrai|是)$"
_NO = r"^(?:n|no|f|false|0|0\.0|✗|✘|❌|nein|nee|non|não|falsch|faux|否)$"
_VERSION = re.compile(r"(?:mac ?os(?: x)?|os x)?[ a-z]*?(\d\d)(?!\d)")


def _major_version(text: str) -> float:
    if "tahoe" in text:
        return 26
    found = None if "darwin" in text else _VERSION.match(text)  # Darwin's numbers are not macOS's
    return int(found[1]) if found else np.nan


class Machines:
    """The columns that describe hosts, with each distinct cell read only once."""

    def __init__(self, fleet: pd.DataFrame) -> None:
        self._fleet = fleet
        self._columns: dict[str, list[tuple[Array, list[str]]]] = {}
        for heading in fleet.columns:
            name, _ = meaning(fleet, heading) or ("", 0)
            if name in ("architecture", "apple_silicon", "intel", "os_version", "model") or heading == "chip":
                cells = fleet[heading]
                codes, distinct = pd.factorize(cells.astype("str") if cells.dtype == object else cells)
                texts = [str(cell).lower()[:200] for cell in distinct.tolist()]
                self._columns.setdefault(name, []).append((codes, texts))

    def _each(self, name: str, read: Callable[[str], float]) -> Floats:
        """For each host, the least that the columns of this kind give, or NaN."""
        values = np.full(len(self._fleet), np.nan)
        for codes, texts in self._columns.get(name, ()):
            found = [np.nan if NO_VALUE.fullmatch(text) else read(text) for text in texts]
            values = np.fmin(values, np.array([*found, np.nan])[codes])
        return values

    def _says(self, name: str, pattern: str) -> Flags:
        if name not in self._columns:
            return np.zeros(len(self._fleet), bool)
        return np.asarray(self._each(name, lambda text: 1 if re.search(pattern, text) else np.nan) == 1)

    @cached_property
    def macos_version(self) -> Floats:
        return self._each("os_version", _major_version)

    @cached_property
    def are_others(self) -> Flags:
        """Hosts that are known not to be Macs with Apple silicon."""
        return np.asarray(
            self._says("chip", OTHER_CHIPS)
            | self._says("architecture", OTHER_CHIPS)
            | self._says("apple_silicon", _NO)
            | self._says("intel", _YES)
            | self._says("os_version", f"{OTHER_SYSTEMS}|{OTHER_CHIPS}")
            | self._says("os_version", INTEL_SYSTEMS)
            | self._says("model", OTHER_DEVICES)
            | (self._says("model", INTEL_MODELS) & ~self._says("chip", "."))
        )

    @cached_property
    def have_unknown_chips(self) -> Flags:
        """Only a file with no column about chips is taken to list Apple silicon."""
        if self._columns.keys().isdisjoint(("chip", "architecture", "apple_silicon")):
            return np.zeros(len(self._fleet), bool)
        is_silicon = self._says("apple_silicon", f"{_YES}|{_NO}|apple|^m\\d")
        # Where chips are named, an architecture such as "64-bit" does not make up for a blank one.
        is_arm = self._says("architecture", "arm|aarch" if "chip" in self._columns else ".")
        return ~(self._says("chip", ".") | is_arm | is_silicon)

    def left_out(self) -> dict[str, Flags]:
        """The hosts that can take no job, each under the first reason that it has."""
        installed, available = (
            numbers(self._fleet, name) for name in ("memory_bytes", "available_memory_bytes")
        )
        unreported = np.isnan(installed) & np.isnan(available) & ~self.are_others
        return {
            "not Apple silicon": self.are_others,
            "memory not reported": unreported,
            "unknown chip": self.have_unknown_chips & ~self.are_others & ~unreported,
        }

    def disk_free_bytes(self) -> Floats:
        """NaN where it is unknown. A file with no column of free disk sets no limit."""
        if "disk_free_bytes" not in self._fleet:
            return np.full(len(self._fleet), np.inf)
        free_bytes = numbers(self._fleet, "disk_free_bytes")
        return np.where(free_bytes < 0, np.nan, free_bytes)
