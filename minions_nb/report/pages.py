"""What goes on each kind of page, and in what order: one job, candidates, or a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from .. import plot
from ..basics.errors import located
from ..scenario.scenario import Scenario
from . import changes, decisions, sections
from .case import Actions, Case
from .decisions import Decision
from .flips import flips
from .growth import Growth, outlook, plan_outlook
from .previous import Previous
from .sections import Section

if TYPE_CHECKING:
    from ..deadline.plans import Plan


class Answer(NamedTuple):
    """All that is said of one scenario that has the fleet to itself."""

    case: Case
    decision: Decision
    flips: list[str]
    shown: list[Section]
    folded: list[Section]


@dataclass
class Page:
    decision: Decision
    verdict: str  # in a line, for CI
    scenarios: Mapping[str, Scenario]
    outlook: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None  # a row for each candidate or job
    note: str = ""
    shown: list[Section] = field(default_factory=list)
    folded: list[Section] = field(default_factory=list)
    answers: Sequence[Answer] = ()
    inputs: Sequence[Section] = ()  # other than the scenarios'
    order: list[str] | None = None  # of a plan, for next time's `previous=`


def _answer(case: Case) -> Answer:
    parts = [section for make in sections.SECTIONS for section in make(case)]
    shown, folded = [part for part in parts if part.bears], [part for part in parts if not part.bears]
    return Answer(case, decisions.decide(case), flips(case), shown, folded)


def cases_page(
    scenarios: Mapping[str, Scenario],
    actions: Actions | None,
    previous: Previous | None,
    growth: Growth | None,
) -> Page:
    answers, outlooks, since = [], [], []
    are_several = len(scenarios) > 1
    for name, s in scenarios.items():
        with located(name or "scenario"):
            case, prefix = Case(name, s, actions), f"{name}: " if are_several else ""
            if growth:
                outlooks.append(prefix + outlook(case, growth))
            if previous and name in previous.scenarios:
                since.append(changes.since(previous.scenarios[name], case))
                since[-1].title = prefix + since[-1].title
            answers.append(_answer(case))
    if are_several:
        page = _candidates_page(answers, scenarios, previous)
    else:
        decision = answers[0].decision
        page = Page(decision, f"{decision.headline}. {case.headline}", scenarios, answers=answers)
    return replace(page, outlook=outlooks, shown=since + page.shown)


def _candidates_page(
    answers: list[Answer], scenarios: Mapping[str, Scenario], previous: Previous | None
) -> Page:
    cases = [answer.case for answer in answers]
    decision = decisions.pick(cases)
    note = (
        "Each candidate gets the whole fleet, so these are alternatives. To run them together, review a plan."
    )
    if any(case.forecast is None for case in cases):
        note += " A bound can rule a job out. It is not a finish time, as it leaves out compute."
    if previous:
        note += "".join(
            f" {name} is new since last time." for name in scenarios if name not in previous.scenarios
        )
        note += "".join(
            f" {name} is gone since last time." for name in previous.scenarios if name not in scenarios
        )
    fleet = [Section("Which Macs can run which", "Bound", [plot.fleet(scenarios)])]
    fits_differ = len({case.bound.usable_workers for case in cases}) > 1
    return Page(
        decision=decision,
        verdict=f"{decision.headline}. " + "; ".join(f"{case.name}: {case.verdict}" for case in cases),
        scenarios=scenarios,
        table=decisions.candidates_table(cases),
        note=note,
        shown=fleet if fits_differ else [],
        folded=[] if fits_differ else fleet,
        answers=answers,
    )


def plan_page(plan: "Plan", previous: Previous | None, growth: Growth | None) -> Page:
    shown = [changes.plan_since(previous, plan)] if previous else []
    if plan.kept:
        shown.append(Section("The fleet's calendar", "Forecast", [plot.plan(plan)]))
    return Page(
        decision=decisions.decide_plan(plan),
        verdict=". ".join(plan.decision),
        scenarios=plan.scenarios,
        outlook=[plan_outlook(plan, growth)] if growth else [],
        table=decisions.jobs_table(plan),
        note="The jobs share one fleet. Times are forecasts from the rates given, from each job's start.",
        shown=shown,
        order=changes.given_order(plan),
    )
