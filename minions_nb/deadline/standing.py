"""Where a running job stands, from the log of its tasks so far."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..basics import moments
from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..read.logs import LOCAL, Log
from ..scenario import measured
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from ..sizing.budget import BOUND, EARLIEST
from ..sizing.verdicts import Bound, bound
from .calibration import warn_of, with_paces
from .crew import Crew
from .habits import start_zone

_POINTS = 200  # of the curve of what was done


@dataclass(frozen=True, eq=False)
class Standing:
    """Times count from the log's first start."""

    planned: Scenario  # as the user gave it, from that start
    whole: Scenario  # and with the log's rates
    rest: Scenario  # what is left, as a job of its own that starts at `rest_seconds`
    rest_seconds: float
    now_seconds: float  # the last time in the log
    done_records: float
    is_finished: bool
    left: "pd.Series[float]"  # the records left, by seconds
    macs: Hosts  # that do the rest
    ready_seconds: Floats  # when each takes its next task, from `rest_seconds`

    @property
    def whole_crew(self) -> Crew:
        """The same Macs, with their hours counted from the first start."""
        return Crew(self.whole, self.macs)

    def bound(self) -> Bound:
        """The bound on the rest, on the whole job's clock."""
        rest = bound(self.rest)

        def later(seconds: float) -> float:
            return (
                self.now_seconds if self.is_finished else max(seconds + self.rest_seconds, self.now_seconds)
            )

        times = {name: later(rest.results[name]) for name in (BOUND, EARLIEST) if name in rest.results}
        return Bound(self.whole, rest.results | times, later(rest.floor_seconds), rest.binding_link)


def standing(s: Scenario, log: Log) -> Standing:
    planned = _from_first_start(s, log)
    whole = _without_unrated(with_paces(planned, log, is_running=True))
    if "records_per_task" not in s.given:
        whole = whole.replace(records_per_task=max(1, round(np.median(log.records[log.is_done]))))
    now_seconds, done = float(log.end_seconds.max()), float(log.records.sum())
    if done > (total := s.records + s.arriving_records_per_second * now_seconds):
        raise InputError(f"the log has {done:,.0f} records done, but the job has only {total:,.0f}")
    macs, ready_seconds = _next_tasks(whole, log)
    rest_seconds = float(ready_seconds.min(initial=now_seconds))
    left = s.records + s.arriving_records_per_second * rest_seconds - done
    rest = whole.replace(
        records=max(1, math.ceil(left)),
        start=_later_start(whole, rest_seconds),
        deadline_seconds=whole.deadline_seconds and max(whole.deadline_seconds - rest_seconds, 1e-9),
        cached_workers=int(macs.has_model.sum()),
    )
    return Standing(
        planned=planned,
        whole=whole,
        rest=rest,
        rest_seconds=rest_seconds,
        now_seconds=now_seconds,
        done_records=done,
        is_finished=done == total,
        left=_left_over_time(s, log),
        macs=macs,
        ready_seconds=ready_seconds - rest_seconds,
    )


def _left_over_time(s: Scenario, log: Log) -> "pd.Series[float]":
    seconds = np.linspace(0, log.end_seconds.max(), _POINTS + 1)
    done = np.bincount(np.searchsorted(seconds, log.end_seconds), log.records, len(seconds)).cumsum()
    return pd.Series(s.records + s.arriving_records_per_second * seconds - done, seconds)


def _from_first_start(s: Scenario, log: Log) -> Scenario:
    """A dated log says when the job began, unless its clock cannot be matched to the scenario's."""
    if not isinstance(first := log.first, pd.Timestamp):
        return s
    if log.written_zone == LOCAL:
        raise InputError("timezone: a running job's times must all be on one clock; name its zone")
    if first.tzinfo is None:
        _check_one_clock(s, log)
        offset = pd.Timestamp(s.start).tzinfo if s.start[0].isdigit() and not s.timezone else None
        return s.replace(start=first.tz_localize(offset).floor("s").isoformat())
    if clock := start_zone(s):
        return s.replace(start=first.floor("s").tz_convert(clock).isoformat())
    if log.written_zone is None and "start" in s.given:
        return s
    first = first.floor("s")
    if not isinstance(log.written_zone, str):
        first = first.tz_convert(log.written_zone)
    return s.replace(start=first.tz_localize(None).isoformat())


def _check_one_clock(s: Scenario, log: Log) -> None:
    """Refuse times with no zone if each zone's last task ends at the same moment only on its own clock."""
    if (fleet := measured.inventory(s)) is None or not s.hosts.clock_ahead_seconds.any():
        return
    ahead = pd.Series(s.hosts.clock_ahead_seconds, s.hosts.place).reindex(measured.rows_of(log.names, fleet))
    last = pd.Series(np.maximum.reduceat(log.end_seconds, log.first_rows)).groupby(ahead.to_numpy()).max()
    if len(last) > 1 and np.ptp(last.to_numpy() - last.index.to_numpy()) < np.ptp(last.to_numpy()) / 4:
        raise InputError(
            "the times state no zone, and each Mac seems to have written its own; put them on one clock, "
            "or give {'path': ..., 'timezone': ...} with the log's zone if they are"
        )


def _later_start(s: Scenario, seconds: float) -> str:
    if not s.start[0].isdigit():
        return moments.day_and_time(s.resolved.start_seconds + seconds)
    return (pd.Timestamp(s.start) + pd.Timedelta(seconds=round(seconds))).isoformat()


def _without_unrated(s: Scenario) -> Scenario:
    """A Mac of which no rate is known cannot be counted on."""
    fleet = measured.inventory(s)
    if fleet is None or not (unrated := np.isnan(fleet.records_per_second)).any():
        return s
    return measured.with_columns(s, {"schedule": np.where(unrated, "never", fleet.schedule)})


def _next_tasks(s: Scenario, log: Log) -> tuple[Hosts, Floats]:
    """The Macs that go on, and when each takes the first task that the log does not show as done."""
    crew, now_seconds = Crew(s), log.end_seconds.max()
    macs = crew.macs
    if (fleet := measured.inventory(s)) is not None:
        places = measured.rows_of(log.names, fleet)
        outside = np.isin(fleet.place, np.setdiff1d(places, macs.place))
        warn_of(fleet, outside, "The scenario gives these Macs no work, so only what they did counts: {}.")
    elif len(log.names) > len(macs):
        raise InputError(f"the log has {len(log.names):,} hosts, but {len(macs):,} Macs can take the job")
    else:
        places = macs.place[: len(log.names)]
        macs = replace(macs, name=np.array([*log.names, *macs.name[len(places) :]], object))

    def for_each_mac(by_host: Floats) -> Floats:
        """NaN for a Mac that is not in the log."""
        return np.asarray(pd.Series(by_host, places).reindex(macs.place), float)

    spans_seconds = log.end_seconds - log.start_seconds
    last_seconds = for_each_mac(np.maximum.reduceat(log.end_seconds, log.first_rows))
    longest_seconds = for_each_mac(np.maximum.reduceat(spans_seconds, log.first_rows))
    done_tasks = np.maximum(log.by_host(log.is_done), 1)
    usual_seconds = for_each_mac(log.by_host(spans_seconds * log.is_done) / done_tasks)
    seen = np.isfinite(last_seconds)
    # A Mac is part of the way through a task that the log does not show yet.
    ready_seconds = np.where(seen, np.maximum(last_seconds, now_seconds - usual_seconds), now_seconds)

    open_seconds, left_seconds = _in_window_seconds(crew, now_seconds)
    by_then_seconds = crew.calendar.present_seconds(np.nan_to_num(last_seconds))
    present_seconds = (
        crew.present_seconds(now_seconds) - by_then_seconds[crew.schedule_rows, np.arange(len(macs))]
    )
    task_seconds = np.fmax(
        s.records_per_task / (macs.records_per_second * s.throughput_scale), longest_seconds
    )
    is_quiet = np.minimum(present_seconds, open_seconds) > s.task_timeout_seconds + 2 * task_seconds
    has_stopped = is_quiet & seen
    warn_of(macs, has_stopped, "These Macs have stopped, and are taken to miss the rest of their window: {}.")
    warn_of(macs, is_quiet & ~seen, "These Macs are not in the log yet, and are taken to join now: {}.")
    ready_seconds = np.where(has_stopped, now_seconds + np.minimum(left_seconds, DAY_SECONDS), ready_seconds)
    return replace(macs, has_model=macs.has_model | seen), ready_seconds


def _in_window_seconds(crew: Crew, seconds: float) -> Floats:
    """For each Mac, how long its window has been open at this time, and how long it will be. Else zeros."""
    spans = np.zeros((2, len(crew.weeks)))
    for row, week in enumerate(crew.weeks):
        into_seconds = np.where(np.isinf(week[:, 1]), seconds, (seconds - week[:, 0]) % WEEK_SECONDS)
        left_seconds = week[:, 1] - week[:, 0] - into_seconds
        if left_seconds.max() > 0:
            spans[:, row] = into_seconds[left_seconds.argmax()], left_seconds.max()
    return spans[:, crew.schedule_rows]
