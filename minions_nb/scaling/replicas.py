"""A stage's replicas: ordered, downloading the model, starting up, ready, and stopped."""

import numpy as np

from ..basics.running import inlined
from .flows import Cohorts, Flow, busy_replicas


@inlined
def count_decision(flow: Flow, change: float) -> None:
    flow.events += 1
    if change * flow.direction < 0:
        flow.reversals += 1
    flow.direction = np.sign(change)


@inlined
def resize(flow: Flow, cohorts: Cohorts, stage: int, target: float, startup_seconds: float) -> None:
    """Order or stop replicas. Those that are still starting are stopped first, newest first."""
    change = target - flow.ready - flow.starting
    while change < 0 and flow.cohorts:
        newest = cohorts[stage, flow.cohorts - 1]
        cancelled = min(newest.count, -change)
        newest.count -= cancelled
        flow.starting -= cancelled
        change += cancelled
        if newest.count == 0:
            flow.cohorts -= 1
    # A replica that was told to stop, but still works, just stays.
    at_once = min(change, max(0.0, busy_replicas(flow) - flow.ready))
    flow.ready += at_once
    change -= at_once
    warm = min(change, max(0.0, flow.cached - flow.ready - flow.starting))
    for count, download_seconds in ((warm, 0.0), (change - warm, flow.download_seconds)):
        if count > 0:
            cohort = cohorts[stage, flow.cohorts]
            cohort.count = count
            cohort.download_seconds = download_seconds
            cohort.startup_seconds = startup_seconds
            flow.cohorts += 1
            flow.starting += count


@inlined
def start_up(flow: Flow, cohorts: Cohorts, stage: int, seconds: float) -> float:
    """Let the starting replicas get on for so long. Returns the seconds until one next changes."""
    while True:
        downloading, soonest_seconds = 0.0, np.inf
        for i in range(flow.cohorts):
            if cohorts[stage, i].download_seconds > 0:
                downloading += cohorts[stage, i].count
        for i in range(flow.cohorts):
            cohort = cohorts[stage, i]
            if cohort.download_seconds:
                soonest_seconds = min(soonest_seconds, cohort.download_seconds * downloading)
            else:
                soonest_seconds = min(soonest_seconds, cohort.startup_seconds)
        if not flow.cohorts or (seconds <= 0 and soonest_seconds > 0):
            return soonest_seconds
        passed = min(seconds, soonest_seconds)
        seconds -= passed
        kept = 0
        for i in range(flow.cohorts):
            cohort = cohorts[stage, i]
            if cohort.download_seconds:
                cohort.download_seconds -= passed / downloading  # downloads share the link equally
                if cohort.download_seconds < 1e-9:
                    cohort.download_seconds = 0.0
                    flow.cached += cohort.count
            else:
                cohort.startup_seconds -= passed
            if cohort.download_seconds == 0 and cohort.startup_seconds < 1e-9:
                flow.ready += cohort.count
                flow.starting -= cohort.count
            else:
                cohorts[stage, kept] = cohort
                kept += 1
        flow.cohorts = kept
