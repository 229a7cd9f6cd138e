"""Measurements written into a scenario, so that nothing older hides them."""

import unicodedata
from collections.abc import Mapping

import numpy as np

from ..basics.arrays import Array, Floats, Integers
from ..basics.errors import refuse, unknown
from .demand import RATES
from .hosts import Hosts
from .resolved import for_each_host
from .scenario import Scenario


def inventory(s: Scenario) -> Hosts | None:
    """Every Mac of the fleet, offered the job or not, or None where Macs have no names."""
    if "fleet" not in s.given:
        return None
    return (s.replace(workers=None) if "workers" in s.given else s).hosts


def _folded(name: str) -> str:
    """macOS may write an accent apart from its letter."""
    return unicodedata.normalize("NFKC", name).casefold()


def rows_of(names: list[str], hosts: Hosts) -> Integers:
    """Each name's row. Case does not matter, nor a domain such as `.local` where that leaves no doubt."""
    rows = {_folded(name): row for row, name in enumerate(hosts.name)}
    short: dict[str, list[int]] = {}
    for name, row in rows.items():
        short.setdefault(name.partition(".")[0], []).append(row)
    found: list[int] = []
    problems: list[str] = []
    for name in names:
        matches = short.get(_folded(name).partition(".")[0], [])
        if _folded(name) in rows:
            found.append(rows[_folded(name)])
        elif len(matches) == 1 and not ("." in name and "." in hosts.name[matches[0]]):
            found.append(matches[0])
        elif len(problems) < 10:
            problems.append(f"not in the fleet: {unknown(name, hosts.name, 'host')}")
    refuse(problems)
    twice = np.flatnonzero(np.bincount(found) > 1)
    refuse([f"{hosts.name[row]!r} is written in several ways; keep one" for row in twice])
    return np.array(found)


def with_columns(s: Scenario, columns: Mapping[str, Array], dropped: tuple[str, ...] = ()) -> Scenario:
    """These columns in the fleet, in place of the fields and columns of those names and of `dropped`."""
    fleet = s.fleet
    assert fleet is not None
    fleet = fleet.drop(columns=list(dropped), errors="ignore").assign(**columns)
    return s.replace(fleet=fleet, **dict.fromkeys([*columns, *dropped]))


def with_rates(s: Scenario, records_per_second: Floats) -> Scenario:
    """A rate for each Mac of the fleet, or one for all. Token rates keep their ratio."""
    hosts = inventory(s)
    listed = s.hosts[:1] if hosts is None else hosts
    factor = records_per_second / listed.records_per_second
    rates = {"records_per_second": records_per_second}
    if np.isfinite(factor[np.isfinite(records_per_second)]).all():
        tokens = [name for name in s.resolved.rate_fields if name not in rates]
        rates = {name: for_each_host(listed, s._values, name) * factor for name in tokens} or rates
    s = s.replace(throughput_scale=None)
    if hosts is None:
        return s.replace(**{name: float(rate[0]) for name, rate in rates.items()})
    return with_columns(s, rates, tuple(name for name in RATES if name not in rates))
