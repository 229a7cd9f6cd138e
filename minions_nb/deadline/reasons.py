"""Why a job is not on the Macs, and what would bring it back. Each remedy is checked by a plan's own runs."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..basics import human
from ..basics.errors import listed
from ..basics.schedules import WEEK_SECONDS
from ..scenario.scenario import Scenario
from . import state
from .choice import Judge
from .forecasts import forecast, run_forecast
from .lineup import Booking
from .on_time import ON_TIME_ODDS, quantile
from .shortages import nearest_mac
from .together import LONGEST_SECONDS

_SHARES = (0.75, 0.5, 0.25, 0.1, 0.05, 0.01)  # of a job's records, that are tried


def why_it_cannot_run(s: Scenario) -> str | None:
    """For a job that no run can be made of, whatever else is on the Macs."""
    macs = s.resolved.usable_macs
    if s.has_throughput and macs.are_ever_free().any():
        s.resolved.check_throughput()
        return None
    why = (
        repr(forecast(s.replace(every_seconds=None)))
        .removeprefix("Never finishes: ")
        .removeprefix("Ruled out: ")
    )
    why = why[0].upper() + why[1:]
    if len(macs):
        return f"{why}. Give the Macs some free hours" if s.has_throughput else why
    return ". ".join(filter(None, [why, nearest_mac(s)]))


def why_it_is_late(job: Booking, kept: Sequence[Booking], judge: Judge) -> str:
    """`kept` are the jobs on the Macs, with the least valuable first."""
    is_late_alone = not kept or judge.is_plainly_late((job,))
    later = _later(job, kept, judge)
    if is_late_alone and not later:
        alone = run_forecast(job.scenario.replace(every_seconds=None), 1, judge.seed, judge.work)
        if alone.median_run.outcome in (state.STALLED, state.INTERRUPTED):
            return repr(alone)  # its tasks are cut short, and it says what to change
    remedies = [later or _smaller(job, kept, judge)]
    if is_late_alone:
        why = f"Not on time at {human.percent(ON_TIME_ODDS)} odds, even with the Macs to itself"
    else:
        why = f"No room beside {listed([other.name for other in _in_order(kept, judge)], 4)}"
        if not later:  # each remedy costs a whole plan's runs
            remedies.append(_instead(job, kept, judge))
    if not any(remedies) and job.recurs and job.deadline_seconds < job.every_seconds:
        remedies.append(_by_the_next_round(job, kept, judge))
    if not any(remedies):
        return f"{why}. It does not fit even with {human.percent(_SHARES[-1])} of its records"
    return f"{why}. It would fit {', or '.join(filter(None, remedies))}"


def _in_order(jobs: Sequence[Booking], judge: Judge) -> list[Booking]:
    names = [job.name for job in judge.lineup.bookings]
    return sorted(jobs, key=lambda job: names.index(job.name))


def _later(job: Booking, kept: Sequence[Booking], judge: Judge) -> str | None:
    if job.recurs or job.scenario.deadline_seconds is None:
        fits = kept and judge.run([*_in_order(kept, judge), job])[0] is None
        return "last in the order" if fits else None
    patience_seconds = min(max(20 * job.deadline_seconds, 4 * WEEK_SECONDS), LONGEST_SECONDS)
    patient = replace(job, scenario=job.scenario.replace(deadline_seconds=patience_seconds))
    late, outcomes = judge.run([*_in_order(kept, judge), patient])
    if late is not None:
        return None
    p90_seconds = quantile([outcome.finish_seconds[-1] for outcome in outcomes], ON_TIME_ODDS)
    if p90_seconds <= job.deadline_seconds:
        return "last in the order"
    return f"{'last in the order, ' if kept else ''}with a deadline of {_rounded_up(p90_seconds)}"


def _rounded_up(seconds: float) -> str:
    """To two figures, in the unit that it is shown in."""
    unit = next(unit for unit in (86_400, 3600, 60, 1) if seconds >= 4 * unit or unit == 1)
    step = unit * 10 ** (math.floor(math.log10(seconds / unit)) - 1)
    return human.duration(math.ceil(seconds / step) * step)


def _smaller(job: Booking, kept: Sequence[Booking], judge: Judge) -> str | None:
    s = job.scenario
    for share in _SHARES:
        less = s.replace(
            records=math.ceil(share * s.records),
            arriving_records_per_second=share * s.arriving_records_per_second,
        )
        if judge.run(_in_order([*kept, replace(job, scenario=less)], judge))[0] is None:
            arrivals = " and of its rate of new ones" if s.arriving_records_per_second else ""
            return f"with {human.percent(share)} of its records{arrivals}"
    return None


def _by_the_next_round(job: Booking, kept: Sequence[Booking], judge: Judge) -> str | None:
    patient = replace(job, scenario=job.scenario.replace(deadline_seconds=None))
    fits = judge.run(_in_order([*kept, patient], judge))[0] is None
    return f"with a deadline of {human.duration(job.every_seconds)}" if fits else None


def _instead(job: Booking, kept: Sequence[Booking], judge: Judge) -> str | None:
    for other in kept:
        rest = [each for each in kept if each is not other]
        if judge.run(_in_order([*rest, job], judge))[0] is None:
            return f"in place of {other.name}"
    return None
