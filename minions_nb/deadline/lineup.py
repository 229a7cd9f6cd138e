"""A queue of jobs on one fleet and one clock, in order of precedence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..basics import moments
from ..basics.arrays import Array
from ..basics.errors import InputError, expect, located, refuse, unknown
from ..basics.schedules import WEEK_SECONDS
from ..read.model import same_model
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from .costs import records_to_pay_for
from .crew import Crew
from .forecasts import forecast
from .job import MOST_TASKS
from .on_time import allowed_seconds
from .prices import check_pairs, records_by_the_deadline
from .simulation import rounds_before

MOST_JOBS = 20
_MOST_OPEN_ROUNDS = 10_000
# What every job must say alike, with the words for it.
_FIELDS = ("shared_bytes_per_second", "timezone", "mean_seconds_between_interruptions")
_COLUMNS = {
    **dict.fromkeys(("name", "chip", "site", "left_out"), "the Macs or their order"),
    "available_memory_bytes": "the Macs' available memory",
    "disk_free_bytes": "the Macs' free disk",
    "schedule": "the schedule",
    "attendance": "attendance",
    **dict.fromkeys(
        ("link_bytes_per_second", "site_bytes_per_second", "cache_bytes_per_second"), "the links"
    ),
    "timezone": "the Macs' time zones",
}


@dataclass(frozen=True, eq=False)
class Booking:
    """One job in a plan."""

    name: str
    scenario: Scenario
    start_seconds: float  # from the plan's start

    @property
    def every_seconds(self) -> float:
        return self.scenario.every_seconds or math.inf

    @property
    def deadline_seconds(self) -> float:
        """From each round's own start."""
        return allowed_seconds(self.scenario)

    @property
    def due_seconds(self) -> float:
        """Of its first round, from the plan's start."""
        return self.start_seconds + self.deadline_seconds

    @property
    def recurs(self) -> bool:
        return self.scenario.every_seconds is not None

    def has_the_model_of(self, other: "Booking") -> bool:
        one, another = self.scenario, other.scenario
        if one.model is None or another.model is None:
            return self is other
        return (
            same_model(one.model, another.model) and one.model_download_bytes == another.model_download_bytes
        )


@dataclass(frozen=True, eq=False)
class Lineup:
    bookings: tuple[Booking, ...]  # in running order
    macs: Hosts
    start: str
    timezone: str | None
    currency: str | None

    @property
    def span_seconds(self) -> float:
        """What a recurring job's cost covers: its first week, or until the last deadline of the others."""
        ends = [job.start_seconds + WEEK_SECONDS if job.recurs else job.due_seconds for job in self.bookings]
        return max((end for end in ends if end < math.inf), default=WEEK_SECONDS)

    def crew(self, rows: Array | slice = slice(None)) -> Crew:
        """These Macs on the plan's clock."""
        start_seconds = moments.seconds_from_monday(self.start, self.timezone)
        return Crew(self.bookings[0].scenario, self.macs[rows], start_seconds)

    def rounds(self, job: Booking) -> int:
        return rounds_before(self.span_seconds, job.start_seconds, job.every_seconds)

    def records(self, job: Booking) -> float:
        """All that the job's cost is for."""
        s = job.scenario
        if not s.arriving_records_per_second:
            return s.records * self.rounds(job)
        # As `cost` counts them, so that a plan and a review of the same job decide alike.
        return records_to_pay_for(forecast(s)) if s.has_throughput else records_by_the_deadline(s)


def line_up(scenarios: Mapping[str, Scenario], order: Sequence[str] | None) -> Lineup:
    for name, s in scenarios.items():
        with located(name):
            _check_job(s)
    widest = max(scenarios, key=lambda name: scenarios[name].workers)
    fleet = scenarios[widest]
    refuse(
        [
            f"{name} and {widest} differ in {difference}; a plan's jobs share one fleet"
            for name, s in scenarios.items()
            if (difference := _difference(s, fleet))
        ]
    )
    currencies = sorted({s.currency for s in scenarios.values() if s.currency})
    if len(currencies) > 1:
        raise InputError(f"currency: the jobs' prices are in {' and '.join(currencies)}; convert them to one")
    start, starts_seconds = _starts(list(scenarios.values()), fleet.timezone)
    bookings = [Booking(*job) for job in zip(scenarios, scenarios.values(), starts_seconds, strict=True)]
    return Lineup(
        bookings=_in_order(bookings, order),
        macs=fleet.replace(start=start, deadline_seconds=None).resolved.macs,
        start=start,
        timezone=fleet.timezone,
        currency=next(iter(currencies), None),
    )


def _check_job(s: Scenario) -> None:
    check_pairs(s)
    if s.every_seconds is None:
        return
    if s.arriving_records_per_second:
        raise InputError("give every_seconds or arriving_records_per_second, not both")
    if (s.deadline_seconds or 0) > _MOST_OPEN_ROUNDS * s.every_seconds:
        raise InputError(
            f"every_seconds: over {_MOST_OPEN_ROUNDS:,} rounds would start before the first is due"
        )
    if s.records / s.records_per_task * WEEK_SECONDS / s.every_seconds > MOST_TASKS:
        raise InputError(f"a week has over {MOST_TASKS:,} tasks; raise records_per_task")


def _difference(s: Scenario, widest: Scenario) -> str | None:
    """A job may take only the first Macs of a list, and has its own rates and cached models."""
    if (s.listed_macs or s.workers) != (widest.listed_macs or widest.workers):
        return "the number of Macs"
    if field := next((name for name in _FIELDS if getattr(s, name) != getattr(widest, name)), None):
        return field
    ours, theirs = s.hosts, widest.hosts
    if len(ours) != len(theirs):
        ours, theirs = s.resolved.macs, widest.resolved.macs[: s.workers]
    for name, words in _COLUMNS.items():
        one, other = getattr(ours, name), getattr(theirs, name)
        if not ((one == other) | (pd.isna(one) & pd.isna(other))).all():
            return words
    return None


def _starts(scenarios: list[Scenario], timezone: str | None) -> tuple[str, list[float]]:
    """The plan's start, and each job's from it. A recurring job with no date has always been running."""
    starts = np.array(moments.from_the_first([s.start for s in scenarios], timezone), float)
    first = scenarios[int(starts.argmin())].start
    ongoing = [
        (place, s.every_seconds, allowed_seconds(s))
        for place, s in enumerate(scenarios)
        if s.every_seconds and not moments.is_dated(s.start)
    ]
    # The plan opens early enough to hold any round that is under way at the first start.
    back_seconds = max(
        (ago for place, every, due in ongoing if (ago := -starts[place] % every) < due), default=0.0
    )
    starts += back_seconds
    for place, every_seconds, _ in ongoing:
        starts[place] %= every_seconds
    return moments.earlier(first, float(back_seconds), timezone), starts.tolist()


def _in_order(bookings: list[Booking], order: Sequence[str] | None) -> tuple[Booking, ...]:
    """Those that `order` names come first, and then the others by deadline."""
    with located("order"):
        expect(order, list | tuple | pd.Index | None, "a list of the jobs' names")
        named, names = [] if order is None else list(order), [job.name for job in bookings]
        refuse([unknown(name, names, "job") for name in named if name not in names])
        refuse([f"names {name!r} twice" for name in dict.fromkeys(named) if named.count(name) > 1])
    places = {name: place for place, name in enumerate(named)}
    return tuple(sorted(bookings, key=lambda job: (places.get(job.name, len(named)), job.due_seconds)))
