"""How fast each Mac in a task log computes, once its warm-up and its transfers are taken out."""

import warnings
from typing import NamedTuple

import numpy as np

from ..basics import human, portable
from ..basics.arrays import Flags, Floats
from ..basics.errors import InputError, listed
from ..read.logs import Log, uncovered_seconds
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario

_FULL_SHARE = 0.95  # on a link as busy as this, Macs wait for it however fast they are
_PARTS = 5  # of the log, whose paces show how far all Macs drift together


class Paces(NamedTuple):
    """For each host of the log. What the log cannot show is NaN."""

    records_per_second: Floats
    error: Floats  # the standard error of that, as a share
    drift: float  # the standard deviation of all Macs' pace together, over the parts of the log


def paces(s: Scenario, log: Log, macs: Hosts) -> Paces:
    """`macs` has a row for each host of the log."""
    seconds = log.end_seconds - log.start_seconds
    # Warm-up is each Mac's first task, and any that began beside it.
    warm_seconds = (log.start_seconds + seconds / 2)[log.first_rows]
    counts = log.is_done & (log.start_seconds > warm_seconds[log.host]) & (log.records > 0)
    records, spent_seconds = log.records * counts, seconds * counts
    tasks, all_records, all_seconds = (log.by_host(amounts) for amounts in (counts, records, spent_seconds))
    with np.errstate(divide="ignore", invalid="ignore"):
        slots = log.by_host(seconds) / log.by_host(log.fresh_seconds)  # tasks that overlap ran side by side
        task_pace = np.where(all_seconds > 0, all_seconds / all_records, np.nan)  # seconds for a record
        pace = task_pace / slots
        if np.isnan(pace).all():
            return Paces(pace, pace, np.nan)
        compute = _without_transfers(s, log, macs, counts, pace, all_records)
        expected_seconds = np.nan_to_num(task_pace)[log.host] * records
        # Tasks vary by the same share on every Mac, which a Mac with few tasks cannot show alone.
        misses = np.nan_to_num(
            log.by_host((spent_seconds - expected_seconds) ** 2) / (all_seconds / tasks) ** 2
        )
        variance = misses.sum() / np.maximum(tasks - 1, 0).sum() if tasks.max() > 1 else np.nan
        leverage = pace / compute  # an error in a task's time is a larger share of its computing
        drift = _drift(log.end_seconds[counts], seconds[counts], expected_seconds[counts])
        drift = drift * float(np.nanmean(leverage)) if tasks.max() > 2 else np.nan
        return Paces(1 / compute, np.sqrt(variance / tasks) * leverage, drift)


def _drift(end_seconds: Floats, spent_seconds: Floats, expected_seconds: Floats) -> float:
    span_seconds = np.ptp(end_seconds) * 1.000001 + 1e-9  # so that the last task is within the last part
    part = ((end_seconds - end_seconds.min()) * (_PARTS / span_seconds)).astype(int)
    spent, expected = np.bincount(part, spent_seconds), np.bincount(part, expected_seconds)
    ratios, weights = spent[expected > 0] / expected[expected > 0], expected[expected > 0]
    if len(ratios) < 2:
        return np.nan
    return float(np.sqrt(np.average((ratios - 1) ** 2, weights=weights) * len(ratios) / (len(ratios) - 1)))


def _without_transfers(
    s: Scenario, log: Log, macs: Hosts, counts: Flags, pace: Floats, records: Floats
) -> Floats:
    """Each Mac's seconds for a record, less those on its slowest link, where it met the others' transfers."""
    record_bytes, known = float(s.resolved.demand.record_bytes), np.isfinite(pace)
    alone = crowded = record_bytes / macs.link_bytes_per_second
    sites, first_macs = macs.by_site_link()
    links = [("the shared link", s.shared_bytes_per_second, known)]
    for site, first in enumerate(first_macs):
        links.append(
            (f"the link of {macs.site[first]}", macs.site_bytes_per_second[first], known & (sites == site))
        )
    for name, bytes_per_second, behind in links:
        each_seconds = record_bytes / bytes_per_second
        busy_seconds, link_seconds = (pace * records)[behind].sum(), each_seconds * records[behind].sum()
        alone = np.maximum(alone, each_seconds * behind)
        if link_seconds * behind.sum() <= 1e-3 * busy_seconds:  # too seldom in use for transfers to meet
            continue
        rows = np.flatnonzero(counts & behind[log.host])
        rows = rows[np.argsort(log.start_seconds[rows], kind="stable")]
        open_seconds = uncovered_seconds(log.start_seconds[rows], log.end_seconds[rows]).sum()
        if link_seconds > 1.05 * open_seconds:
            raise _too_fast(f"{name} would need {human.link(bytes_per_second * link_seconds / open_seconds)}")
        together = max(1, round(busy_seconds / open_seconds))
        use = together * link_seconds / busy_seconds
        if use > _FULL_SHARE:
            warnings.warn(
                f"In the log {name} was full, so the Macs may be faster than it shows.", stacklevel=2
            )
        crowded = np.maximum(crowded, each_seconds * behind * _slowdown(together, min(use, _FULL_SHARE)))
    if (beaten := alone >= pace).any():
        raise _too_fast(f"the tasks of {listed(np.array(log.names)[beaten])} took less than their transfers")
    return np.maximum(pace - np.maximum(crowded, alone), (1 - _FULL_SHARE) * (pace - alone))


def _too_fast(why: str) -> InputError:
    return InputError(
        f"the log is faster than the scenario's links allow: {why}. "
        "Give the links and the bytes per record that the logged run had"
    )


def _slowdown(macs: int, use: float) -> float:
    """How many times longer a transfer takes, on a link that so many Macs use for this share of the time.

    This is the finite-source queue, solved for the time between one Mac's transfers. One Mac gives 1.
    """
    between = np.linspace(0, macs / use, 2000)[1:]  # in transfers' own lengths
    slowdown, on_link = np.ones(len(between)), np.zeros(len(between))
    for count in range(1, macs + 1):  # mean value analysis: a transfer meets what one Mac fewer would leave
        slowdown = 1 + on_link
        on_link = count * slowdown / (slowdown + between)
    return float(portable.interpolate(macs / use, between + slowdown, slowdown))
