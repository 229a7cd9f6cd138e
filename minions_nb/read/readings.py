"""What a reader made of a file: which column it took for what, and what it did not use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from ..basics.errors import InputError, listed

_Result = TypeVar("_Result", pd.DataFrame, pd.Series)


@dataclass(frozen=True, repr=False)
class Reading:
    """Shows itself as a line of text. It describes a result, and no answer depends on it."""

    taken: Mapping[str, str]  # each heading that was used, and what for
    unused: tuple[str, ...] = ()  # the other headings
    notes: tuple[str, ...] = ()  # whole sentences, such as which rows were left out and why

    @property
    def table(self) -> pd.DataFrame:
        """A row for each of the file's columns."""
        rows = [*self.taken.items(), *((heading, "not used") for heading in self.unused)]
        return pd.DataFrame(rows, columns=["column", "read as"])

    def __repr__(self) -> str:
        uses = (heading if heading == use else f"{heading} as {use}" for heading, use in self.taken.items())
        unused = [f"Not used: {listed(self.unused, 12)}."] if self.unused else []
        return " ".join([f"Read {listed(uses, 30)}.", *unused, *self.notes])


def noted(
    result: _Result, taken: Mapping[str, str], unused: Iterable[str], notes: Iterable[str] = ()
) -> _Result:
    """The result, carrying its reading as plain data, which pandas can copy and save."""
    result.attrs["reading"] = {"taken": dict(taken), "unused": list(unused), "notes": list(notes)}
    return result


def reading(result: object) -> Reading:
    """How a fleet, a load, a table of scenarios or a Scenario's fleet was read."""
    source = getattr(result, "fleet", None) if not isinstance(result, pd.DataFrame | pd.Series) else result
    if source is None and hasattr(result, "fleet"):
        raise InputError("fleet: this scenario gives its Macs by their memory, so no inventory was read")
    if not isinstance(source, pd.DataFrame | pd.Series) or "reading" not in source.attrs:
        raise InputError(
            "expected what read_fleet, read_load or read_scenarios gave, or a Scenario with a fleet"
        )
    stored = source.attrs["reading"]
    return Reading(dict(stored["taken"]), tuple(stored["unused"]), tuple(stored["notes"]))
