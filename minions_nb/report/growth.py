"""In which month do the Macs stop being enough, if the records keep growing?"""

import math
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from ..basics import human, moments, portable, units
from ..basics.errors import InputError
from ..scenario.scenario import Scenario
from .case import Case
from .flips import is_enough

if TYPE_CHECKING:
    from ..deadline.plans import Plan

_MOST_MONTHS = 120
_MONTHS = {"day": 12 / 365, "week": 7 * 12 / 365, "month": 1, "quarter": 3, "year": 12}
_SHORT = {"daily": "day", "wk": "week", "mo": "month", "yr": "year", "annum": "year", "annually": "year"}


@dataclass(frozen=True)
class Growth:
    words: str
    monthly_factor: float

    def after(self, s: Scenario, months: int) -> Scenario:
        factor = portable.as_typed(self.monthly_factor**months)
        arriving = factor * s.arriving_records_per_second
        return s.replace(records=round(factor * s.records), arriving_records_per_second=arriving)


def read_growth(value: object) -> Growth:
    match = re.fullmatch(
        r"\+?(.+?)\s*%\s*(?:/|per |an? |each |every )?\s*([a-z]+)", str(value).strip().lower()
    )
    period = match and _SHORT.get(match[2], match[2].removesuffix("ly"))
    if not match or period not in _MONTHS:
        raise InputError(
            f"cannot read {value!r:.60}; expected a percentage and its period, such as '7%/month'"
        )
    share = units.NUMBER.parse(match[1]) / 100
    if not 0 < math.log1p(max(share, 0)) / _MONTHS[period] <= math.log(100):
        raise InputError(f"must be above 0% and at most a hundredfold a month, not {value}")
    return Growth(f"{human.percent(share)} more records a {period}", (1 + share) ** (1 / _MONTHS[period]))


def _first_month(fails: Callable[[int, bool], bool]) -> int | None:
    """`fails` takes the months, and whether a guess will do. Whole runs settle what guesses find."""
    low, high = 0, 1
    while high < _MOST_MONTHS and not fails(high, True):  # doubling, so that no run is far too large
        low, high = high, min(2 * high, _MOST_MONTHS)
    month = guess = bisect_left(range(high), True, low + 1, key=lambda months: fails(months, True))
    while not fails(month, False):
        if (month := month + 1) > _MOST_MONTHS:
            return None
    if month == guess:
        while month > 1 and fails(month - 1, False):
            month -= 1
    return month


def _month(months: int, start: str) -> str:
    if not moments.is_dated(start):
        return f"month {months} from now"
    return f"month {months} ({pd.Period(start[:7], 'M') + months})"


def outlook(case: Case, growth: Growth) -> str:
    s, opening = case.scenario, f"With {growth.words}"
    if s.deadline_seconds is None:
        raise InputError("growth: needs deadline_seconds, to say when the Macs stop being enough")
    if case.verdict not in ("on time", "not ruled out"):
        return f"{opening}, it only gets worse: the Macs are not enough today"
    month = _first_month(lambda months, roughly: not is_enough(growth.after(s, months), roughly))
    if month is None:
        holds = "the Macs are still enough" if case.forecast else "transfers alone do not rule it out"
        return f"{opening}, {holds} in {_MOST_MONTHS // 12} years"
    when = f"in {_month(month, s.start)}, at {human.count(growth.after(s, month).records)} records"
    if case.forecast:
        return f"{opening}, the Macs stop being enough {when}"
    return f"{opening}, transfers alone miss the deadline {when}. Compute may bring that much sooner"


def plan_outlook(plan: "Plan", growth: Growth) -> str:
    from ..basics.running import Work  # Numba loads only for a review that needs it
    from ..deadline.choice import Judge

    opening = f"With {growth.words} in every job"
    if not plan.kept:
        return f"{opening}, nothing changes: the Macs take none today"
    if all(job.deadline_seconds == math.inf for job in plan.kept):
        raise InputError(
            "growth: needs a job on the Macs with deadline_seconds, to say when they stop being enough"
        )
    late: dict[int, str] = {}
    with Work("Growing", 8 * plan.runs, None) as work:
        judge = Judge(plan.lineup, plan.runs, plan.seed, work)

        def fails(months: int, roughly: bool) -> bool:
            jobs = [replace(job, scenario=growth.after(job.scenario, months)) for job in plan.kept]
            place = judge.run(jobs, at_a_glance=roughly)[0]
            late[months] = "" if place is None else jobs[place].name
            return place is not None

        month = _first_month(fails)
    if month is None:
        return f"{opening}, those on the Macs still all fit in {_MOST_MONTHS // 12} years"
    when = _month(month, plan.lineup.start)
    return f"{opening}, the Macs stop being enough in {when}, when {late[month]} is no longer on time"
