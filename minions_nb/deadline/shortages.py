"""What the Macs that cannot take a model lack."""

from collections.abc import Collection

import numpy as np

from ..basics import human
from ..basics.arrays import Integers
from ..scenario import hosts
from ..scenario.scenario import Scenario
from ..sizing.headroom import why_none

_MORE = {"memory": "more memory", "GPU limit": "more under its GPU limit", "disk": "more free disk"}


def lacking_bytes(s: Scenario, reasons: Collection[str]) -> Integers:
    """For each row of the hosts, what it lacks if it is left out for one of these reasons, or else 0."""
    codes, lacks_bytes = hosts.why_not(s.hosts, s.resolved.demand)
    return lacks_bytes * np.isin(codes, [hosts.REASONS.index(reason) for reason in reasons])


def nearest_reasons(s: Scenario) -> tuple[str, ...]:
    """Of the Macs that come nearest to fitting. One that is short only of disk has the memory."""
    return ("disk",) if why_none(s)[0] == "disk" else ("memory", "GPU limit")


def nearest_mac(s: Scenario) -> str:
    """Where no Mac can take the model, a sentence on what the nearest lacks; or else nothing."""
    if s.resolved.usable.any():
        return ""
    lacks_bytes = lacking_bytes(s, nearest_reasons(s))
    if not lacks_bytes.any():
        return ""
    # Of those that lack the least, one that also has the disk for the download.
    disk = hosts.requirements(s.hosts, s.resolved.demand)[-1]
    row = int(np.lexsort((~disk.is_met, np.where(lacks_bytes > 0, lacks_bytes, np.inf)))[0])
    reason = next(reason for reason in _MORE if lacking_bytes(s, [reason])[row])
    show = human.size if reason == "disk" else human.memory
    lacks = f"{show(lacks_bytes[row])} {_MORE[reason]}"
    if reason != "disk" and not disk.is_met[row]:
        lacks += f", and {human.size(s.model_download_bytes)} of free disk"
    return f"The nearest Mac, {s.hosts.names()[row]}, needs {lacks}"
