"""The shared link: transfers start and stop, and share it equally in between."""

import numpy as np

from ..basics.running import inlined
from .state import State
from .trees import ROOT, set_value, value_of


@inlined
def start(state: State, mac: int, size_bytes: float) -> None:
    link = state.link[0]
    link.transfers += 1
    set_value(state.ends, mac, link.served_bytes + size_bytes)


@inlined
def stop(state: State, mac: int) -> float:
    """Take a Mac's transfer off the link. Returns the bytes that it had still to move."""
    link = state.link[0]
    left_bytes = value_of(state.ends, mac) - link.served_bytes
    set_value(state.ends, mac, np.inf)
    link.transfers -= 1
    if not link.transfers:
        link.served_bytes = 0.0  # a small count keeps its last digits
    return left_bytes


@inlined
def finish_next(state: State) -> int:
    """End the transfer that is due. Returns whose it was."""
    link, first = state.link[0], state.ends[ROOT]
    mac = first.mac
    link.served_bytes = max(link.served_bytes, first.value)
    stop(state, mac)
    return mac


@inlined
def seconds_to_next_end(state: State) -> float:
    link = state.link[0]
    if not link.transfers:
        return np.inf
    return max(0.0, state.ends[ROOT].value - link.served_bytes) * link.transfers / link.bytes_per_second


@inlined
def advance(state: State, seconds: float) -> None:
    link = state.link[0]
    if link.transfers:
        link.served_bytes += seconds * link.bytes_per_second / link.transfers
