"""The links, shared max-min fairly: no transfer can have more without one that has less giving some up.

A transfer crosses its Mac's own link, then a channel (its site's link), then the link that all share.
Those in one channel all move at the channel's level, so they are timed on one count of the bytes served,
and a change of level never reorders their ends. The exception is a transfer that its own link holds below
the level: it is `capped`, and is timed on the clock.
"""

import numpy as np

from ..basics.running import inlined, seldom
from .state import CAPPED, NOBODY, SHARING, STOPPED, Channel, State, Transfer
from .trees import ROOT, set_own, set_value


@inlined
def start(state: State, number: int, channel_number: int, size_bytes: float) -> None:
    transfer, channel = state.transfers[number], state.channels[channel_number]
    transfer.channel = channel_number
    _put(state, number, size_bytes, transfer.own_per_second < channel.level)


@inlined
def _put(state: State, number: int, size_bytes: float, is_capped: bool) -> None:
    transfer = state.transfers[number]
    channel, own_per_second = state.channels[transfer.channel], transfer.own_per_second
    if is_capped:
        transfer.status, transfer.ends_at = CAPPED, state.clock[0].now + size_bytes / own_per_second
        channel.capped += 1
        channel.capped_per_second += own_per_second
        channel.fastest_capped = max(channel.fastest_capped, own_per_second)
        set_own(state.capped_ends, number, transfer.ends_at)
    else:
        transfer.status, transfer.ends_at = SHARING, channel.served_bytes + size_bytes
        channel.sharing += 1
        channel.slowest_sharing = min(channel.slowest_sharing, own_per_second)
        set_value(state.ends, channel.first_node, transfer.leaf, number, transfer.ends_at)
    share_out(channel)


@inlined
def stop(state: State, number: int) -> float:
    """Take a transfer off its links. Returns the bytes that it had still to move."""
    transfer = state.transfers[number]
    channel = state.channels[transfer.channel]
    if transfer.status == CAPPED:
        left_bytes = (transfer.ends_at - state.clock[0].now) * transfer.own_per_second
        set_own(state.capped_ends, number, np.inf)
        channel.capped -= 1
        channel.capped_per_second -= transfer.own_per_second
        if not channel.capped:
            channel.capped_per_second = channel.fastest_capped = 0.0
    else:
        left_bytes = transfer.ends_at - channel.served_bytes
        set_value(state.ends, channel.first_node, transfer.leaf, number, np.inf)
        channel.sharing -= 1
        if not channel.sharing:
            channel.served_bytes, channel.slowest_sharing = 0.0, np.inf  # a small count keeps its last digits
    transfer.status = STOPPED
    share_out(channel)
    return left_bytes


@inlined
def share_out(channel: Channel) -> None:
    """The level that the channel's own link allows, whatever the shared link does."""
    left_per_second = channel.bytes_per_second - channel.capped_per_second
    if left_per_second < np.inf and channel.sharing:
        channel.own_level = max(left_per_second, 0.0) / channel.sharing
    else:
        channel.own_level = np.inf if left_per_second >= 0 else 0.0


@inlined
def _shared_level(state: State) -> float:
    """The rate at which the shared link holds each transfer that nothing else holds lower."""
    level, held_before = 0.0, -1
    while True:
        left_per_second, sharing, held = state.world[0].shared_bytes_per_second, 0, 0
        for number in range(state.world[0].shared_channels):
            channel = state.channels[number]
            is_held = channel.own_level <= level  # by its own link, which it then fills
            left_per_second -= channel.bytes_per_second if is_held else channel.capped_per_second
            sharing += 0 if is_held else channel.sharing
            held += is_held
        if held == held_before:
            return level
        if not sharing:
            return np.inf if left_per_second >= 0 else level
        # What the held channels leave over raises the level, and that may hold more of them.
        level, held_before = max(level, left_per_second / sharing), held


@seldom
def _sort_by_level(state: State, channel_number: int) -> bool:
    """Cap the transfers that the level has risen past, and free those that it has sunk below."""
    channel, moved = state.channels[channel_number], False
    channel.slowest_sharing, channel.fastest_capped = np.inf, 0.0
    for position in range(channel.first_own, channel.end_own):
        number = state.on_own_links[position]
        transfer = state.transfers[number]
        if transfer.status == STOPPED or transfer.channel != channel_number:
            continue
        if _is_misplaced(transfer, channel.level):
            was_sharing = transfer.status == SHARING
            _put(state, number, stop(state, number), was_sharing)
            moved = True
        elif transfer.status == CAPPED:
            channel.fastest_capped = max(channel.fastest_capped, transfer.own_per_second)
        else:
            channel.slowest_sharing = min(channel.slowest_sharing, transfer.own_per_second)
    return moved


@inlined
def _is_misplaced(transfer: Transfer, level: float) -> bool:
    if transfer.status == CAPPED:
        return transfer.own_per_second > level * (1 + 1e-9)
    return transfer.own_per_second < level * (1 - 1e-9)


@inlined
def next_end(state: State) -> tuple[float, int]:
    """Settle every level. Returns when the next transfer ends, and which."""
    if not state.world[0].has_one_link:
        return _next_end_on_any_links(state)
    # With one link, each transfer has an equal share. Most forecasts spend their time here.
    channel, first = state.channels[0], state.ends[ROOT]
    bytes_per_second, sharing = state.world[0].shared_bytes_per_second, max(channel.sharing, 1)
    channel.level = bytes_per_second / sharing
    left_bytes = max(first.value - channel.served_bytes, 0.0)
    return state.clock[0].now + left_bytes * sharing / bytes_per_second, first.owner


@seldom
def _next_end_on_any_links(state: State) -> tuple[float, int]:
    while True:
        shared_level, soonest_seconds, soonest, moved = _shared_level(state), np.inf, NOBODY, False
        for number in range(len(state.channels)):
            channel = state.channels[number]
            is_shared = number < state.world[0].shared_channels
            channel.level = min(channel.own_level, shared_level) if is_shared else channel.own_level
            if channel.slowest_sharing < channel.level or channel.fastest_capped > channel.level:
                moved |= _sort_by_level(state, number)
            if channel.sharing and channel.level > 0:
                first = state.ends[channel.first_node + ROOT]
                seconds = (first.value - channel.served_bytes) / channel.level
                if seconds < soonest_seconds:
                    soonest_seconds, soonest = seconds, first.owner
        if not moved:
            break
    ends_seconds, capped = state.clock[0].now + max(soonest_seconds, 0.0), state.capped_ends[ROOT]
    if capped.value < ends_seconds:
        return max(capped.value, state.clock[0].now), capped.owner
    return ends_seconds, soonest


@inlined
def finish(state: State, number: int) -> None:
    """End the transfer that is due."""
    transfer = state.transfers[number]
    if transfer.status == SHARING:
        channel = state.channels[transfer.channel]
        channel.served_bytes = max(channel.served_bytes, transfer.ends_at)
    stop(state, number)


@inlined
def advance(state: State, seconds: float) -> None:
    for number in range(len(state.channels)):
        channel = state.channels[number]
        if channel.sharing:
            channel.served_bytes += seconds * channel.level
