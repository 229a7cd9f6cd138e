"""An inventory's rows as one Mac each, with a name of its own."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from ...basics import units
from ...basics.arrays import Flags, Integers
from ...basics.errors import InputError, listed
from ...basics.fields import Field
from ..tables.cells import Table
from .matching import Source, Sources
from .memory import filled
from .parsers import known_texts, texts

MOST_HOSTS = 1_000_000
# A serial number mixes letters and digits, or is 10 to 12 of the letters that Apple uses, which lack I and O.
# Anything else, such as "Not Specified" or a row's number, may stand for several Macs.
_SERIAL = r"[A-Z-]+\d[A-Z\d-]*|\d[\d-]*[A-Z][A-Z\d-]*|[A-HJ-NP-Z]{10,12}"
_QUANTITY = Field[int]("quantity", units.COUNT, most=MOST_HOSTS)


def check_hosts(count: int) -> None:
    if not 0 < count <= MOST_HOSTS:
        raise InputError(f"the inventory lists {count:,} hosts; a fleet has 1 to {MOST_HOSTS:,}")


def _numbered(names: list[str]) -> list[str]:
    """Each name that several Macs share gets the next number that is not in use."""
    uses, last = Counter(names), Counter[str]()
    unique = []
    for name in names:
        numbered = name
        while uses[name] > 1 and numbered in uses:
            last[name] += 1
            numbered = f"{name} {last[name]}"
        unique.append(numbered)
    return unique


def _quantities(table: Table, sources: list[Source]) -> Integers:
    if len(sources) > 1:
        raise InputError(
            f"{listed(repr(source.heading) for source in sources)} could each be the number of Macs; "
            f"say which with columns={{'quantity': {sources[0].heading!r}}}"
        )
    if not sources:
        return np.ones(len(table.frame), int)
    counts = table.parsed(sources[0].heading, _QUANTITY.number, whole=True)
    return filled(counts, 1).astype(np.int64)


def _listed_before(names: "pd.Series[str]", serials: "pd.Series[str]") -> Flags:
    """The rows of Macs that an earlier row lists, under the same name or another."""
    serials = serials.str.upper()
    if serials.is_unique:
        return np.zeros(len(serials), bool)
    is_real = serials.str.fullmatch(_SERIAL, na=False) & ~serials.str.contains("XXXX", na=False)
    same_name = pd.concat([names, serials], axis=1).duplicated() & serials.notna()
    return (same_name | (is_real & serials.duplicated())).to_numpy()


def one_mac_each(table: Table, sources: Sources) -> tuple[Table, "pd.Series[str]", list[str]]:
    """The table with a row for each Mac, the Macs' names, and notes on what that changed."""
    names = pd.Series(texts(table, sources["host"]))
    if sources.keys().isdisjoint(("quantity", "serial")) and not names.hasnans and names.is_unique:
        return table, names, []
    counts, notes = _quantities(table, sources.get("quantity", [])), []
    serials = pd.Series(None, names.index, "str")
    if "serial" in sources:
        serials = known_texts(table, sources["serial"])
    if names.hasnans:
        notes.append(f"There is no host name in {table.rows(names.isna().to_numpy())}.")
        names = names.fillna(serials).fillna(pd.Series("row " + table.frame.index.astype("str")))
    again = _listed_before(names, serials.mask(counts == 0))
    for dropped, why in ((counts == 0, "a quantity of 0"), (again, "an earlier row's serial number")):
        if dropped.any():
            notes.append(f"Skipped {table.rows(dropped)}, with {why}.")
    counts[again] = 0
    if (counts == 1).all() and names.is_unique:
        return table, names, notes
    shared = names.mask(counts == 0).duplicated(keep=False) & (counts > 0)
    if shared.any():
        notes.append(f"Macs that share a name are told apart: {listed(names[shared].unique())}.")
        names = names.mask(shared & serials.notna(), names + " (" + serials + ")")
    check_hosts(counts.sum())
    each = np.repeat(np.arange(len(counts)), counts)
    frame = table.frame.iloc[each]
    for source in sources.get("serial", []):  # a row's serial number is that of only one of its Macs
        frame[source.heading] = frame[source.heading].mask(np.diff(each, prepend=-1) == 0)
    return replace(table, frame=frame), pd.Series(_numbered(names.iloc[each].tolist()), dtype="str"), notes
