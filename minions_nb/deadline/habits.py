"""Weekly schedules and attendance, from a log of when Macs were free."""

from datetime import UTC, tzinfo
from itertools import groupby

import numpy as np
import pandas as pd

from ..basics.arrays import Flags, Floats
from ..basics.errors import InputError
from ..basics.schedules import DAYS, WEEK_SECONDS
from ..basics.zones import zone
from ..read.logs import LOCAL, Log
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario

SLOT_SECONDS = 900
_SLOTS = WEEK_SECONDS // SLOT_SECONDS
_HABIT_SHARE = 1 / 3  # a time at which a Mac is free less often than this, against its usual, is a one-off
_A_MONDAY = pd.Timestamp("1970-01-05")


def start_zone(s: Scenario) -> tzinfo | None:
    """The clock that the scenario's start is on, if it says."""
    if s.timezone:
        return zone(s.timezone)
    if s.start[0].isdigit() and (offset := pd.Timestamp(s.start).tzinfo):
        return offset
    zones = set(s.hosts.timezone) - {None}
    return zone(zones.pop()) if zones and not np.isnan(s.hosts.clock_ahead_seconds).any() else None


def _local_seconds(s: Scenario, log: Log, macs: Hosts) -> tuple[Floats, Floats]:
    """Each row's fresh part, and each host's view of the whole log, in seconds from a Monday on its clock."""
    spans = np.column_stack([log.end_seconds - log.fresh_seconds, log.end_seconds])
    whole = np.tile([0, log.end_seconds.max()], (len(macs), 1))
    needs_start_zone = isinstance(log.first, pd.Timedelta) or (
        log.written_zone != LOCAL and not macs.timezone.all()
    )
    if needs_start_zone and np.isnan(s.hosts.clock_ahead_seconds).any():
        raise InputError(
            "timezone: is missing; the Macs are not all in one zone, so say which the start is in"
        )
    if isinstance(log.first, pd.Timedelta):  # times with no date count from the scenario's start
        ahead = s.resolved.start_seconds + log.first.total_seconds() + macs.clock_ahead_seconds
        return spans + ahead[log.host, np.newaxis], whole + ahead[:, np.newaxis]
    zones = [name or s.timezone for name in macs.timezone]
    if log.first.tzinfo is None and log.written_zone != LOCAL and len({*zones, s.timezone} - {None}) > 1:
        raise InputError(
            "the times state no zone, and the Macs are in several; give {'path': ..., 'timezone': ...} "
            f"with the log's zone, or with {LOCAL!r} if each Mac wrote its own time"
        )
    written = zone(log.written_zone) if isinstance(log.written_zone, str) and log.first.tzinfo else None
    otherwise = (
        start_zone(s) or written or (log.written_zone if isinstance(log.written_zone, tzinfo) else UTC)
    )
    for name in set(zones):
        here = np.array([each == name for each in zones])
        for seconds, rows in ((spans, here[log.host]), (whole, here)):
            moments = log.first + pd.to_timedelta(np.rint(seconds[rows].ravel()), "s")
            if moments.tz is not None:
                moments = moments.tz_convert(zone(name) if name else otherwise).tz_localize(None)
            seconds[rows] = (moments - _A_MONDAY).total_seconds().to_numpy().reshape(-1, 2)
    return spans, whole


def _by_slot(spans: Floats, hosts: np.typing.NDArray[np.int64], count: int) -> Floats:
    """Host by slot of the week: how many times these spans cover it."""
    weeks, slots = np.divmod(spans / SLOT_SECONDS, _SLOTS)
    covered = np.zeros((count, _SLOTS))
    for side, sign in ((0, -1), (1, 1)):  # all that comes before the end, less all before the start
        cell = hosts * _SLOTS + slots[:, side].astype(int)
        ending = np.bincount(cell, minlength=covered.size).reshape(covered.shape)
        parts = np.bincount(cell, slots[:, side] % 1, covered.size).reshape(covered.shape)
        later = ending.sum(axis=1, keepdims=True) - ending.cumsum(axis=1)
        covered += sign * (np.bincount(hosts, weeks[:, side], count)[:, np.newaxis] + later + parts)
    return np.maximum(covered, 0)


def free_and_watched(s: Scenario, log: Log, macs: Hosts) -> tuple[Floats, Floats]:
    """Host by slot of its own week: how often it was free, and how often the log would have shown that."""
    spans, whole = _local_seconds(s, log, macs)
    free = _by_slot(spans[log.is_done], log.host[log.is_done], len(macs))
    return free, _by_slot(whole, np.arange(len(macs)), len(macs))


def habit(free: Floats, watched: Floats) -> tuple[str, float, float]:
    """The schedule, the attendance, and the share of the free time that lies outside that schedule."""
    share = np.minimum(free / np.maximum(watched, 1), 1)
    if free.sum() < 1e-6:
        return "never", 1, 0
    usual = share > _HABIT_SHARE * np.average(share, weights=free)
    attendance = min(1, free[usual].sum() / watched[usual].sum())
    return _as_text(usual), max(round(attendance, 3), 0.001), 1 - free[usual].sum() / free.sum()


def _as_text(is_free: Flags) -> str:
    """Such as `Mon-Fri 00:00-07:00; Mon-Fri 19:00-24:00; Sat-Sun`."""
    if is_free.all():
        return "always"
    days_by_hours: dict[str, list[int]] = {}
    for day, slots in enumerate(is_free.reshape(7, -1)):
        minutes = np.flatnonzero(np.diff(slots, prepend=False, append=False)) * SLOT_SECONDS // 60
        clocks = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
        for opens, closes in zip(clocks[::2], clocks[1::2], strict=True):
            days_by_hours.setdefault("" if slots.all() else f" {opens}-{closes}", []).append(day)
    clauses = []
    for hours, days in days_by_hours.items():
        for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0]):
            names = [DAYS[day][:3] for _, day in run]
            clauses.append("-".join(dict.fromkeys([names[0], names[-1]])) + hours)
    return "; ".join(clauses)
